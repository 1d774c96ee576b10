/*
 * aws_credentials.h
 *		The AWS keys of a user mapping, for S3, Glue and signed REST calls.
 */
#ifndef ICE_AWS_CREDENTIALS_H
#define ICE_AWS_CREDENTIALS_H

#include "storage/aws/sigv4.h"

#define AWS_DEFAULT_REGION "us-east-1"

/* Under which the token cache has ambient keys, with the key id first. */
#define AWS_AMBIENT_PURPOSE "aws"

/*
 * Gives the signer keys that are valid now; false if the mapping has none.  This may make
 * requests, and is cheap otherwise, so ask for each request.
 */
extern bool aws_credentials_get(const ServerOptions *server, const MappingOptions *mapping,
								AwsSigner *signer);

/* For keys that were refused.  True if asking again may give others. */
extern bool aws_credentials_discard(const ServerOptions *server, const MappingOptions *mapping);

/* An error if the mapping asks for ambient credentials, and the server may not have them. */
extern void aws_credentials_check(const ServerOptions *server, const MappingOptions *mapping);

/* Amazon's own endpoint of a service. */
extern char *aws_service_url(const char *service, const char *region);

#endif
