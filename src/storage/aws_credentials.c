/*
 * aws_credentials.c
 *		The AWS keys of a user mapping.
 */
#include "postgres.h"

#include "storage/aws_credentials.h"

bool
aws_credentials_get(const ServerOptions *server, const MappingOptions *mapping, AwsSigner *signer)
{
	signer->access_key_id = mapping->aws_access_key_id;
	signer->secret_access_key = mapping->aws_secret_access_key;
	signer->session_token = mapping->aws_session_token;
	return signer->access_key_id != NULL;
}

bool
aws_credentials_discard(const ServerOptions *server, const MappingOptions *mapping)
{
	return false;
}
