/*
 * azure_protocol.c
 *		How Azure Blob Storage spells listings and uploads.
 *
 * Blocks that are never committed need no abort: Azure drops them after a week.
 */
#include "postgres.h"

#include "storage/azure/azure.h"
#include "storage/crypto.h"
#include "storage/http/url.h"

/* A listing cannot start after a name, so one that should is asked for in full pages. */
static char *
azure_listing_query(const PageRequest *page)
{
	StringInfoData query;

	initStringInfo(&query);
	appendStringInfoString(&query, "restype=container&comp=list&include=metadata");
	if (!page->is_recursive)
		appendStringInfoString(&query, "&delimiter=%2F");
	if (page->prefix[0] != '\0')
		appendStringInfo(&query, "&prefix=%s", url_encode(page->prefix, ""));
	if (page->limit > 0 && page->after == NULL)
		appendStringInfo(&query, "&maxresults=%d", page->limit);
	if (page->token != NULL)
		appendStringInfo(&query, "&marker=%s", url_encode(page->token, ""));
	return query.data;
}

/* All ids of a blob must have one length. */
static char *
block_id(int number)
{
	return base64_of(bytes_of_string(psprintf("%06d", number)));
}

static char *
azure_part_query(const char *upload, int number)
{
	return psprintf("comp=block&blockid=%s", url_encode(block_id(number), ""));
}

static ObjectCall
azure_completion(const char *upload, const List *etags)
{
	StringInfoData body;

	initStringInfo(&body);
	appendStringInfoString(&body, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
	for (int number = 1; number <= list_length(etags); number++)
		appendStringInfo(&body, "<Latest>%s</Latest>", block_id(number));
	appendStringInfoString(&body, "</BlockList>");
	return (ObjectCall){OBJECT_WRITE, HTTP_PUT, "comp=blocklist",
						.body = bytes_of_string(body.data), .content_type = XML_TYPE};
}

const ObjectProtocol azure_protocol = {
	.listing_query = azure_listing_query,
	.listing_parse = azure_listing_parse,
	.whole_file_header = "x-ms-blob-type: BlockBlob",
	.part_query = azure_part_query,
	.completion = azure_completion,
};
