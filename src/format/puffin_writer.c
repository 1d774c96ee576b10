/*
 * puffin_writer.c
 *		Writing deletion vectors into a Puffin file.
 */
#include "postgres.h"

#include "base/append.h"
#include "base/value_text.h"
#include "format/codec.h"
#include "format/puffin.h"
#include "format/puffin_writer.h"

#define FILE_MAGIC "PFA1"

/* The field that a vector is said to be computed for: _pos. */
#define ROW_POSITION_FIELD_ID 2147483645

struct PuffinWriter
{
	ByteSink *sink;
	StringInfoData blob;
	StringInfoData descriptions; /* the elements of the footer's "blobs" */
};

PuffinWriter *
puffin_writer_create(ByteSink *sink)
{
	PuffinWriter *writer = palloc(sizeof(PuffinWriter));

	writer->sink = sink;
	initStringInfo(&writer->blob);
	initStringInfo(&writer->descriptions);
	byte_sink_write(sink, bytes_of_string(FILE_MAGIC));
	return writer;
}

static void
describe_vector(StringInfo out, const char *data_file, ByteRange range, int64 cardinality)
{
	appendStringInfo(
		out,
		"%s{\"type\":\"deletion-vector-v1\",\"fields\":[%d],\"snapshot-id\":-1,"
		"\"sequence-number\":-1,\"offset\":" INT64_FORMAT ",\"length\":" INT64_FORMAT
		",\"properties\":{\"cardinality\":\"" INT64_FORMAT "\",\"referenced-data-file\":",
		out->len > 0 ? "," : "", ROW_POSITION_FIELD_ID, range.offset, range.length, cardinality);
	json_append_string(out, bytes_of_string(data_file));
	appendStringInfoString(out, "}}");
}

ByteRange
puffin_writer_add_vector(PuffinWriter *writer, const char *data_file, const uint64 *words,
						 int64 word_count)
{
	StringInfo blob = &writer->blob;
	ByteRange range = {writer->sink->size};
	int64 cardinality;
	Bytes content;

	resetStringInfo(blob);
	append_space(blob, sizeof(uint32));
	append_bytes(blob, bytes_of_string(DELETION_VECTOR_MAGIC));
	cardinality = roaring_encode(blob, words, word_count);
	content = bytes_make(blob->data + sizeof(uint32), blob->len - sizeof(uint32));

	int128_to_big_endian(content.length, (uint8 *) blob->data, sizeof(uint32));
	append_big_endian(blob, codec_crc32(content), sizeof(uint32));

	byte_sink_write(writer->sink, bytes_of_buffer(blob));
	range.length = blob->len;
	describe_vector(&writer->descriptions, data_file, range, cardinality);
	return range;
}

void
puffin_writer_finish(PuffinWriter *writer)
{
	StringInfo footer = &writer->blob;

	resetStringInfo(footer);
	appendStringInfo(
		footer, FILE_MAGIC "{\"blobs\":[%s],\"properties\":{\"created-by\":\"iceberg_fdw %s\"}}",
		writer->descriptions.data, ICEBERG_FDW_VERSION);
	append_uint(footer, footer->len - strlen(FILE_MAGIC), sizeof(uint32));
	append_uint(footer, 0, sizeof(uint32)); /* the flags: it is not compressed */
	append_bytes(footer, bytes_of_string(FILE_MAGIC));
	byte_sink_write(writer->sink, bytes_of_buffer(footer));
	byte_sink_finish(writer->sink);
}
