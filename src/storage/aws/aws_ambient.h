/*
 * aws_ambient.h
 *		The places where the server's process may find AWS keys of its own.
 *
 * They are named by the environment and by the files that AWS's own tools read.  Only
 * aws_credentials.c calls this, after checking that the user mapping may.
 */
#ifndef ICE_AWS_AMBIENT_H
#define ICE_AWS_AMBIENT_H

#include "options/options.h"
#include "storage/credential_text.h"

/* A variable of the environment; NULL also if it is empty. */
extern const char *aws_environment(const char *name);

/* A small file, whole.  Empty if it is missing and that is allowed. */
extern Bytes aws_read_file(const char *path, bool missing_ok);

/* A file's content without the white space at its end. */
extern char *aws_read_token_file(const char *path);

/* aws_profile.c: false if no profile applies. */
extern bool aws_keys_of_profile(const ServerOptions *server, AwsKeys *keys);

/* aws_services.c.  The last two are false if the environment rules the service out. */
extern AwsKeys aws_keys_of_web_identity(const ServerOptions *server, const char *role,
										const char *session_name, const char *token_file);
extern AwsKeys aws_keys_of_role(const ServerOptions *server, const char *role,
								const char *session_name, const char *external_id, AwsKeys source);
extern bool aws_keys_of_container(AwsKeys *keys);
extern bool aws_keys_of_instance(AwsKeys *keys);

#endif
