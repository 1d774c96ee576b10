/*
 * sigv4.h
 *		AWS Signature Version 4.
 */
#ifndef ICE_SIGV4_H
#define ICE_SIGV4_H

#include "storage/http.h"

typedef struct AwsSigner
{
	const char *service;
	const char *region;
	const char *access_key_id;
	const char *secret_access_key;
	const char *session_token; /* or NULL */
} AwsSigner;

/*
 * Has each attempt of a GET request signed, and keeps the keys out of its messages.  The URL must
 * be canonical: encoded by url_encode(), and with its query in order.
 */
extern void sigv4_attach(HttpRequest *request, const AwsSigner *signer);

#endif
