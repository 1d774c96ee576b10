/*
 * oauth2.h
 *		Asking an OAuth2 server for an access token.
 */
#ifndef ICE_OAUTH2_H
#define ICE_OAUTH2_H

#include "storage/http/http.h"
#include "storage/http/token_cache.h"

/*
 * Posts the form with a request that has its URL, subject and secrets.  The hints are for refused
 * credentials, and for a reply that does not look like an OAuth2 server's.
 */
extern Token oauth2_fetch(HttpRequest *request, const char *form, const char *credentials_hint,
						  const char *address_hint);

#endif
