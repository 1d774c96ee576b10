/*
 * sigv4.h
 *		AWS Signature Version 4.
 */
#ifndef ICE_SIGV4_H
#define ICE_SIGV4_H

#include "storage/http/http.h"

typedef struct AwsSigner
{
	const char *service;
	const char *region;
	const char *access_key_id;
	const char *secret_access_key;
	const char *session_token; /* or NULL */
} AwsSigner;

/*
 * Has each attempt of a request signed, and keeps the keys out of its messages.  The request must
 * have its method, URL, body and headers by now, and its path be encoded by url_encode().  With
 * headers of Google Cloud Storage, it gets Google's form of the signature.
 */
extern void sigv4_attach(HttpRequest *request, const AwsSigner *signer);

#endif
