/*
 * azure.h
 *		What the files for Azure Blob Storage share.
 *
 * azure.c decides where a request goes and with whose credentials, azure_auth.c puts those on it,
 * and azure_protocol.c spells listings and uploads.
 */
#ifndef ICE_AZURE_H
#define ICE_AZURE_H

#include "storage/object/object_store.h"

/* At most one is used, in this order. */
typedef struct AzureCredentials
{
	const char *sas;
	const char *account_key;
	const char *bearer_token;
} AzureCredentials;

/* For a request that has its URL.  It must get the headers of any request, even without any. */
extern void azure_authorize(ObjectRequest *request, const char *account,
							AzureCredentials credentials);

/* Those of the user mapping, after logging in as its service principal if it has one. */
extern AzureCredentials azure_mapping_credentials(ObjectRequest *request);

extern const ObjectProtocol azure_protocol;

#endif
