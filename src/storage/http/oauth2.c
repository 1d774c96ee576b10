/*
 * oauth2.c
 *		Asking an OAuth2 server for an access token.
 */
#include "postgres.h"

#include "storage/credential_text.h"
#include "storage/http/oauth2.h"

#define MAX_TOKEN_REPLY ((size_t) 4 * 1024 * 1024)

Token
oauth2_fetch(HttpRequest *request, const char *form, const char *credentials_hint,
			 const char *address_hint)
{
	const HttpReply *reply;
	TokenReply answer;
	const char *message;

	request->max_body = MAX_TOKEN_REPLY;

	/* The token before may still serve, and other processes wait for this one. */
	request->outwaits_503 = false;
	http_set_post(request, HTTP_FORM_TYPE, form);
	reply = http_wait(request);
	answer = token_reply_parse(reply->body);
	if (reply->status == HTTP_OK && answer.token != NULL)
	{
		(void) http_header("Authorization", answer.token);
		return (Token){answer.token, answer.life_ms};
	}
	message = answer.error;
	if (message == NULL)
		message = reply->status == HTTP_OK ? "the reply holds no access token" : "";
	if (reply->status == HTTP_BAD_REQUEST || reply->status == HTTP_UNAUTHORIZED)
		http_refuse(request, ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, message,
					credentials_hint);
	http_refuse(request, 0, message,
				reply->status < 500 && reply->redirect == NULL ? address_hint : NULL);
}
