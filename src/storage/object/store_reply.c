/*
 * store_reply.c
 *		Parsing the listings and errors of object stores.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "storage/object/store_reply.h"
#include "storage/object/xml.h"

static bool
element_is(const XmlElement *element, int depth, const char *name)
{
	return element->depth == depth && strcmp(element->name, name) == 0;
}

StoreError
store_error_parse(Bytes reply)
{
	List *elements = xml_parse(reply);

	if (!xml_root_is(elements, "Error") && !xml_root_is(elements, "ErrorResponse"))
		return (StoreError){0};
	return (StoreError){xml_find_text(elements, "Code"), xml_find_text(elements, "Message"),
						xml_find_text(elements, "Details"), xml_find_text(elements, "Region")};
}

char *
store_error_text(StoreError error)
{
	if (error.code == NULL)
		return NULL;
	return psprintf("%s: %s%s%s", error.code, error.message != NULL ? error.message : "no message",
					error.details != NULL ? " " : "", error.details != NULL ? error.details : "");
}

/* "Sun, 06 Nov 1994 08:49:37 GMT" in ISO 8601, or "". */
static const char *
http_date_to_iso(const char *text)
{
	static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";

	if (strlen(text) != strlen("Sun, 06 Nov 1994 08:49:37 GMT"))
		return "";
	for (size_t month = 0; month < 12; month++)
		if (strncmp(text + 8, months + 3 * month, 3) == 0)
			return psprintf("%.4s-%02zu-%.2sT%.8s", text + 12, month + 1, text + 5, text + 17);
	return "";
}

int64
store_time_parse(const char *text)
{
	IceValue value;

	if (strchr(text, ',') != NULL)
		text = http_date_to_iso(text);
	if (!ice_value_parse(ICE_TYPE(ICE_TIMESTAMP_NS), bytes_make(text, strcspn(text, "Z+")), &value))
		return 0;
	return (int64) value.integer / 1000;
}

static List *
objects_add(List *objects, ListedObject found)
{
	ListedObject *object = palloc(sizeof(ListedObject));

	*object = found;
	object->etag = found.etag != NULL ? found.etag : "";
	return lappend(objects, object);
}

static const char *
child_text_or_empty(const List *elements, const char *name)
{
	const char *text = xml_child_text(elements, name);

	return text != NULL ? text : "";
}

bool
s3_listing_parse(Bytes reply, ListingPage *page)
{
	List *elements = xml_parse(reply);
	ListedObject found = {0};
	ListCell *cell;

	*page = (ListingPage){NIL, strcmp(child_text_or_empty(elements, "IsTruncated"), "true") == 0,
						  child_text_or_empty(elements, "NextContinuationToken"),
						  strcmp(child_text_or_empty(elements, "EncodingType"), "url") == 0};
	foreach (cell, elements)
	{
		const XmlElement *element = lfirst(cell);

		if (element_is(element, 2, "Key") || element_is(element, 2, "Prefix"))
			found.key = element->text;
		else if (element_is(element, 2, "ETag"))
			found.etag = element->text;
		else if (element_is(element, 2, "Size"))
			found.size = strtoll(element->text, NULL, 10);
		else if (element_is(element, 2, "LastModified"))
			found.modified = store_time_parse(element->text);
		else if (found.key != NULL &&
				 (element_is(element, 1, "Contents") || element_is(element, 1, "CommonPrefixes")))
			page->objects = objects_add(page->objects, found);
		if (element->depth == 1)
			found = (ListedObject){0};
	}
	return xml_root_is(elements, "ListBucketResult");
}

/* A hierarchical account lists its directories as blobs, and Hadoop marks folders with blobs. */
static bool
element_marks_folder(const XmlElement *element)
{
	return (element_is(element, 4, "ResourceType") && strcmp(element->text, "directory") == 0) ||
		   (element->depth == 4 && pg_strcasecmp(element->name, "hdi_isfolder") == 0 &&
			pg_strcasecmp(element->text, "true") == 0);
}

bool
azure_listing_parse(Bytes reply, ListingPage *page)
{
	List *elements = xml_parse(reply);
	const char *marker = child_text_or_empty(elements, "NextMarker");
	ListedObject found = {0};
	bool is_folder = false;
	ListCell *cell;

	*page = (ListingPage){NIL, marker[0] != '\0', marker};
	foreach (cell, elements)
	{
		const XmlElement *element = lfirst(cell);

		is_folder = is_folder || element_marks_folder(element);
		if (element_is(element, 3, "Name"))
			found.key = element->text;
		else if (element_is(element, 4, "Etag"))
			found.etag = element->text;
		else if (element_is(element, 4, "Content-Length"))
			found.size = strtoll(element->text, NULL, 10);
		else if (element_is(element, 4, "Last-Modified"))
			found.modified = store_time_parse(element->text);
		else if (found.key != NULL &&
				 (element_is(element, 2, "Blob") || element_is(element, 2, "BlobPrefix")))
		{
			if (is_folder && element_is(element, 2, "Blob"))
				found.key = psprintf("%s/", found.key);
			page->objects = objects_add(page->objects, found);
		}
		if (element->depth == 2)
		{
			found = (ListedObject){0};
			is_folder = false;
		}
	}
	return xml_root_is(elements, "EnumerationResults");
}
