/*
 * store_reply.c
 *		Fuzzes the listings and errors of S3, Azure and Google Cloud Storage.
 *
 * Links: src/storage/object/store_reply.c src/storage/object/xml.c
 */
#include "postgres.h"

#include "fuzz/fuzz.h"
#include "storage/object/store_reply.h"
#include "storage/object/xml.h"

static void
use_listing(bool (*parse)(Bytes reply, ListingPage *page), Bytes input)
{
	ListingPage page;
	ListCell *cell;

	if (!parse(input, &page))
		return;
	fuzz_use_bytes(bytes_of_string(page.next_token));
	foreach (cell, page.objects)
	{
		const ListedObject *object = lfirst(cell);

		fuzz_use_bytes(bytes_of_string(object->key));
		fuzz_use_string(xml_escape(object->etag));
	}
}

void
fuzz_target(Bytes input)
{
	StoreError error = store_error_parse(input);

	fuzz_use_string(store_error_text(error));
	fuzz_use_string(error.region);
	fuzz_use_string(xml_child_text(xml_parse(input), "UploadId"));
	use_listing(s3_listing_parse, input);
	use_listing(azure_listing_parse, input);
	store_time_parse(bytes_to_string(input));
}
