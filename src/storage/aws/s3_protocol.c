/*
 * s3_protocol.c
 *		How S3 spells listings and uploads.  The XML API of Google Cloud Storage does the same.
 */
#include "postgres.h"

#include "storage/http/url.h"
#include "storage/object/object_store.h"
#include "storage/object/xml.h"

static char *
s3_listing_query(const PageRequest *page)
{
	StringInfoData query;

	initStringInfo(&query);
	if (page->token != NULL)
		appendStringInfo(&query, "continuation-token=%s&", url_encode(page->token, ""));
	if (!page->is_recursive)
		appendStringInfoString(&query, "delimiter=%2F&");
	if (page->wants_encoded_keys)
		appendStringInfoString(&query, "encoding-type=url&");
	appendStringInfoString(&query, "list-type=2");
	if (page->limit > 0)
		appendStringInfo(&query, "&max-keys=%d", page->limit);
	appendStringInfo(&query, "&prefix=%s", url_encode(page->prefix, ""));
	if (page->after != NULL && page->token == NULL)
		appendStringInfo(&query, "&start-after=%s", url_encode(page->after, ""));
	return query.data;
}

static char *
s3_upload_query(const char *upload)
{
	return psprintf("uploadId=%s", url_encode(upload, ""));
}

static char *
s3_part_query(const char *upload, int number)
{
	return psprintf("partNumber=%d&%s", number, s3_upload_query(upload));
}

static ObjectCall
s3_completion(const char *upload, const List *etags)
{
	StringInfoData body;
	ListCell *cell;

	initStringInfo(&body);
	appendStringInfoString(&body, "<CompleteMultipartUpload>");
	foreach (cell, etags)
		appendStringInfo(&body, "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>",
						 foreach_current_index(cell) + 1, xml_escape(lfirst(cell)));
	appendStringInfoString(&body, "</CompleteMultipartUpload>");
	return (ObjectCall){OBJECT_WRITE, HTTP_POST, s3_upload_query(upload),
						.body = bytes_of_string(body.data), .content_type = XML_TYPE};
}

const ObjectProtocol s3_protocol = {
	.has_suffix_ranges = true,
	.listing_query = s3_listing_query,
	.listing_parse = s3_listing_parse,
	.open_query = "uploads",
	.part_query = s3_part_query,
	.completion = s3_completion,
	.abort_query = s3_upload_query,
};
