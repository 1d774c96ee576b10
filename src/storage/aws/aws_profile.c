/*
 * aws_profile.c
 *		AWS keys from a profile in the files of the system user that runs the server.
 */
#include "postgres.h"

#include "storage/aws/aws_ambient.h"

/* How many roles may be assumed one through another. */
#define MAX_ROLE_CHAIN 4

typedef struct Profile
{
	Bytes credentials;
	Bytes config;
	const char *name;
} Profile;

/* Debian starts the server without HOME, so the system user's entry must do as well. */
static Bytes
profile_file(const char *variable, const char *name)
{
	const char *path = aws_environment(variable);
	char home[MAXPGPATH];

	if (path == NULL && !get_home_path(home))
		return (Bytes){0};
	return aws_read_file(path != NULL ? path : psprintf("%s/.aws/%s", home, name), true);
}

static const char *
profile_value(const Profile *profile, const char *key)
{
	const char *value = aws_profile_value(profile->credentials, false, profile->name, key);

	return value != NULL ? value : aws_profile_value(profile->config, true, profile->name, key);
}

static bool
profile_own_keys(const Profile *profile, AwsKeys *keys)
{
	*keys = (AwsKeys){profile_value(profile, "aws_access_key_id"),
					  profile_value(profile, "aws_secret_access_key"),
					  profile_value(profile, "aws_session_token")};
	return keys->access_key_id != NULL && keys->secret_access_key != NULL;
}

/* Going on to the instance's role would silently be another identity. */
static void
profile_check_supported(const Profile *profile)
{
	static const char *const unsupported[] = {"credential_process", "sso_session", "sso_start_url",
											  "credential_source", "mfa_serial"};

	for (size_t i = 0; i < lengthof(unsupported); i++)
		if (profile_value(profile, unsupported[i]) != NULL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("\"%s\" in AWS profile \"%s\" is not supported", unsupported[i],
						   string_for_message(profile->name)),
					errhint("Give the profile keys, or a \"role_arn\" with a \"source_profile\" or "
							"a \"web_identity_token_file\"."));
}

static void __attribute__((noreturn)) profile_refuse(const Profile *profile)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
			errmsg("AWS profile \"%s\" leads to no credentials", string_for_message(profile->name)),
			errhint("Check the files in ~/.aws of the system user that runs PostgreSQL."));
}

/* The keys of a profile that is a role's source count before its own role. */
static bool
profile_keys(const ServerOptions *server, const Profile *profile, int depth, AwsKeys *keys)
{
	const char *role = profile_value(profile, "role_arn");
	const char *session_name = profile_value(profile, "role_session_name");
	const char *token_file = profile_value(profile, "web_identity_token_file");
	Profile source = {profile->credentials, profile->config,
					  profile_value(profile, "source_profile")};

	if ((role == NULL || depth > 0) && profile_own_keys(profile, keys))
		return true;
	profile_check_supported(profile);
	if (role == NULL)
		return false;
	if (token_file != NULL)
		*keys = aws_keys_of_web_identity(server, role, session_name, token_file);
	else if (source.name != NULL && depth < MAX_ROLE_CHAIN &&
			 profile_keys(server, &source, depth + 1, keys))
		*keys = aws_keys_of_role(server, role, session_name, profile_value(profile, "external_id"),
								 *keys);
	else
		profile_refuse(profile);
	return true;
}

bool
aws_keys_of_profile(const ServerOptions *server, AwsKeys *keys)
{
	const char *name = aws_environment("AWS_PROFILE");
	Profile profile = {profile_file("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
					   profile_file("AWS_CONFIG_FILE", "config"), name != NULL ? name : "default"};

	if (profile_keys(server, &profile, 0, keys))
		return true;
	if (name != NULL && profile_value(&profile, NULL) == NULL)
		profile_refuse(&profile);
	return false;
}
