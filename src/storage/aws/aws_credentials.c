/*
 * aws_credentials.c
 *		The AWS keys of a user mapping: its own, or those that the server's process can find.
 *
 * In the token cache, ambient keys are the key id, the secret and the session token, a line each.
 */
#include "postgres.h"

#include <time.h>

#include "access/xact.h"
#include "miscadmin.h"

#include "storage/aws/aws_ambient.h"
#include "storage/aws/aws_credentials.h"
#include "storage/http/http.h"
#include "storage/http/token_cache.h"

/* Keys that do not expire are looked for again after this long, since a file may change. */
#define STATIC_LIFE_MS (5 * 60 * 1000.0)

/* EC2 goes on serving expired keys while it cannot get new ones, and they go on working. */
#define EXPIRED_LIFE_MS (60 * 1000.0)

void
aws_credentials_check(const ServerOptions *server, const MappingOptions *mapping)
{
	if (mapping->use_ambient_credentials && !superuser_arg(server->owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to use option \"use_ambient_credentials\" on server \"%s\"",
				   server->name),
			errdetail("The server's owner decides where credentials are sent, so that must be a "
					  "superuser."),
			errhint("Give the server to one with ALTER SERVER ... OWNER TO."));
}

/* In the order of AWS's client for Java, which other engines use. */
static AwsKeys
ambient_find(const ServerOptions *server)
{
	AwsKeys keys = {aws_environment("AWS_ACCESS_KEY_ID"), aws_environment("AWS_SECRET_ACCESS_KEY"),
					aws_environment("AWS_SESSION_TOKEN")};
	const char *role = aws_environment("AWS_ROLE_ARN");
	const char *token_file = aws_environment("AWS_WEB_IDENTITY_TOKEN_FILE");

	if (keys.access_key_id != NULL && keys.secret_access_key != NULL)
		return keys;
	if (role != NULL && token_file != NULL)
		return aws_keys_of_web_identity(server, role, aws_environment("AWS_ROLE_SESSION_NAME"),
										token_file);
	if (!aws_keys_of_profile(server, &keys) && !aws_keys_of_container(&keys) &&
		!aws_keys_of_instance(&keys))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
			errmsg("no ambient AWS credentials were found for server \"%s\"", server->name),
			errdetail("The environment names no keys, web identity or container, no profile has "
					  "keys, and the instance metadata service is disabled."),
			errhint("Set them up for the system user that runs PostgreSQL, or give keys in the "
					"user mapping."));
	return keys;
}

static Token
ambient_fetch(const ServerOptions *server, const MappingOptions *mapping, void *arg)
{
	double asked_at_ms = (double) time(NULL) * 1000;
	AwsKeys keys = ambient_find(server);
	const char *session_token = keys.session_token != NULL ? keys.session_token : "";
	double life_ms = (double) keys.expiration / 1000 - asked_at_ms;

	(void) http_header("Authorization", psprintf("%s%s%s", keys.access_key_id,
												 keys.secret_access_key, session_token));
	if (life_ms <= 0)
		life_ms = keys.expiration == 0 ? STATIC_LIFE_MS : EXPIRED_LIFE_MS;
	return (Token){
		psprintf("%s\n%s\n%s", keys.access_key_id, keys.secret_access_key, session_token), life_ms};
}

bool
aws_credentials_get(const ServerOptions *server, const MappingOptions *mapping, AwsSigner *signer)
{
	char *lines;

	signer->access_key_id = mapping->aws_access_key_id;
	signer->secret_access_key = mapping->aws_secret_access_key;
	signer->session_token = mapping->aws_session_token;
	if (!mapping->use_ambient_credentials)
		return signer->access_key_id != NULL;

	/* A transaction that aborts only deletes files, through a storage that has been checked. */
	if (IsTransactionState())
		aws_credentials_check(server, mapping);
	lines = token_cache_get(server, mapping, AWS_AMBIENT_PURPOSE, ambient_fetch, NULL);
	signer->access_key_id = strsep(&lines, "\n");
	signer->secret_access_key = strsep(&lines, "\n");
	signer->session_token = lines != NULL && lines[0] != '\0' ? lines : NULL;
	return true;
}

bool
aws_credentials_discard(const ServerOptions *server, const MappingOptions *mapping)
{
	if (mapping->use_ambient_credentials)
		token_cache_discard(server, mapping, AWS_AMBIENT_PURPOSE, "");
	return mapping->use_ambient_credentials;
}

char *
aws_service_url(const char *service, const char *region)
{
	const char *ending = "com";

	if (strncmp(region, "cn-", strlen("cn-")) == 0)
		ending = "com.cn";
	else if (strncmp(region, "eusc-", strlen("eusc-")) == 0)
		ending = "eu";
	return psprintf("https://%s.%s.amazonaws.%s", service, region, ending);
}
