/*
 * request.h
 *		What the requests to all catalogs that speak HTTP have in common.
 */
#ifndef ICE_CATALOG_REQUEST_H
#define ICE_CATALOG_REQUEST_H

#include "catalog/catalog_internal.h"
#include "catalog/reply.h"
#include "storage/http/http.h"

/* A GET without credentials. */
extern HttpRequest *catalog_request(const Catalog *catalog, const char *url, const char *subject);

/* Signs a request that is otherwise complete, for the server's `sigv4_service`. */
extern void catalog_request_sign(const Catalog *catalog, HttpRequest *request);

/* What a finished request's refusal says. */
extern ServiceError catalog_request_error(HttpRequest *request);

/* Whether AWS did not accept the keys or their signature, as opposed to forbidding the action. */
extern bool aws_error_is_about_keys(ServiceError error);

#define AWS_KEYS_HINT                                                                              \
	"Check the AWS keys in the user mapping, the server's \"sigv4_region\", and this machine's "   \
	"clock."

/* The JSON object in a reply of 200; `hint` is for a reply that is none. */
extern JsonNode *catalog_request_json(HttpRequest *request, const char *hint);

/* The same as text to be sliced, of which only the two ends have been checked. */
extern Bytes catalog_request_json_text(HttpRequest *request, const char *hint);

/* Waits for any reply at all, and says what it was.  For CatalogOps.connect. */
extern const char *catalog_request_probe(HttpRequest *request);

#endif
