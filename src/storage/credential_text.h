/*
 * credential_text.h
 *		The replies and files that hold credentials.  This needs no server.
 *
 * Nothing here raises an error for bad input, since a message could quote a secret: what is
 * missing, empty or malformed is NULL or 0.
 */
#ifndef ICE_CREDENTIAL_TEXT_H
#define ICE_CREDENTIAL_TEXT_H

#include "base/bytes.h"

typedef struct TokenReply
{
	const char *token;
	double life_ms;
	const char *error; /* only from the documented members: other text could repeat a secret */
} TokenReply;

/* The reply of an OAuth2 server. */
extern TokenReply token_reply_parse(Bytes reply);

typedef struct AwsKeys
{
	const char *access_key_id;
	const char *secret_access_key;
	const char *session_token;
	int64 expiration; /* microseconds since 1970 */
	const char *error;
} AwsKeys;

/* The JSON of a container's or an instance's credentials, and the XML of STS. */
extern AwsKeys aws_keys_parse_json(Bytes reply);
extern AwsKeys aws_keys_parse_sts(Bytes reply);

/*
 * A value in AWS's `credentials` file or, with `is_config`, in its `config` file.  With `key` NULL,
 * the profile's name if the file has that profile.
 */
extern char *aws_profile_value(Bytes file, bool is_config, const char *profile, const char *key);

typedef struct ServiceAccountKey
{
	const char *email;
	const char *private_key;
	const char *private_key_id;
	const char *token_uri;
} ServiceAccountKey;

/* The JSON key of a Google service account. */
extern ServiceAccountKey service_account_key_parse(Bytes text);

#endif
