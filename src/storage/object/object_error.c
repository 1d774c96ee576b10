/*
 * object_error.c
 *		What the refusals of object stores mean.  No code means one thing here and another there.
 */
#include "postgres.h"

#include "storage/object/object_store.h"

/* With these, a 404 does not say whether the object exists. */
static const char *const no_bucket_codes[] = {"NoSuchBucket", "ContainerNotFound",
											  "ResourceNotFound", NULL};

static const char *const bad_credential_codes[] = {"InvalidAccessKeyId",
												   "SignatureDoesNotMatch",
												   "ExpiredToken",
												   "InvalidToken",
												   "InvalidTokenId",
												   "TokenRefreshRequired",
												   "InvalidSecurity",
												   "AuthenticationRequired",
												   "AuthenticationFailed",
												   "InvalidAuthenticationInfo",
												   NULL};

static bool
code_is_among(const char *code, const char *const *codes)
{
	for (; code != NULL && *codes != NULL; codes++)
		if (strcmp(code, *codes) == 0)
			return true;
	return false;
}

/* Whether a reply says only that the object does not exist. */
bool
reply_is_missing(const HttpReply *reply)
{
	return reply->status == HTTP_NOT_FOUND &&
		   !code_is_among(store_error_parse(reply->body).code, no_bucket_codes);
}

/*
 * For HttpRequest.is_throttled.  With the last three, S3 asks to repeat a conditional write that
 * met another and a part that paused while this process was busy, and STS a login for which it
 * could not reach the token's issuer.
 */
bool
reply_is_throttled(const HttpReply *reply)
{
	static const char *const marks[] = {
		"<Code>SlowDown",		 "<Code>ServerBusy<",
		"<Code>Throttling<",	 "<Code>ConditionalRequestConflict<",
		"<Code>RequestTimeout<", "<Code>IDPCommunicationError<"};

	for (size_t i = 0; i < lengthof(marks); i++)
		if (strstr((const char *) reply->body.data, marks[i]) != NULL)
			return true;
	return false;
}

/* Whether the credentials themselves are at fault, rather than what they allow. */
bool
reply_rejects_credentials(const HttpReply *reply)
{
	return reply->status == HTTP_UNAUTHORIZED ||
		   code_is_among(store_error_parse(reply->body).code, bad_credential_codes);
}

/* Only the code and the message are shown: the other elements repeat the request's headers. */
void
object_refuse(ObjectRequest *request, const HttpReply *reply)
{
	StoreError error = store_error_parse(reply->body);
	const char *code = either(error.code, "");
	const char *message = store_error_text(error);

	if (reply_rejects_credentials(reply))
		http_refuse(request->http, ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, message,
					request->key_hint);

	/* Azure hides what is private from a request without credentials. */
	if (reply->status == HTTP_NOT_FOUND)
	{
		storage_note_missing(&request->location);
		http_refuse(request->http, ERRCODE_UNDEFINED_FILE, message,
					strcmp(code, "ResourceNotFound") == 0 ? request->key_hint : NULL);
	}
	if (reply->status == HTTP_FORBIDDEN || strcmp(code, "PublicAccessNotPermitted") == 0)
		http_refuse(request->http, ERRCODE_INSUFFICIENT_PRIVILEGE, message, request->key_hint);
	http_refuse(request->http, 0, message, NULL);
}
