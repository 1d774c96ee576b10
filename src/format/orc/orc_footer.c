/*
 * orc_footer.c
 *		Parsing an ORC file's postscript and footer, and its stripes' footers.
 */
#include "postgres.h"

#include "common/int.h"

#include "base/limits.h"
#include "format/orc/orc_footer.h"
#include "format/orc/orc_proto.h"

#define MAGIC "ORC"
#define TAIL_LENGTH ((size_t) 64 * 1024)
#define DEFAULT_BLOCK_SIZE ((size_t) 256 * 1024)
#define MAX_BLOCK_SIZE ((size_t) 64 * 1024 * 1024)

/* Field numbers, by message. */
enum
{
	POSTSCRIPT_FOOTER_LENGTH = 1,
	POSTSCRIPT_COMPRESSION = 2,
	POSTSCRIPT_BLOCK_SIZE = 3,
	POSTSCRIPT_VERSION = 4,
	POSTSCRIPT_METADATA_LENGTH = 5,
	POSTSCRIPT_WRITER_VERSION = 6,

	FOOTER_STRIPES = 3,
	FOOTER_ROWS = 6,
	FOOTER_WRITER = 9,

	STRIPE_OFFSET = 1,
	STRIPE_INDEX_LENGTH = 2,
	STRIPE_DATA_LENGTH = 3,
	STRIPE_FOOTER_LENGTH = 4,
	STRIPE_ROWS = 5,

	LAYOUT_STREAMS = 1,
	LAYOUT_ENCODINGS = 2,
	LAYOUT_TIME_ZONE = 3,

	LOCATION_KIND = 1,
	LOCATION_COLUMN = 2,
	LOCATION_LENGTH = 3,

	ENCODING_KIND = 1,
	ENCODING_DICTIONARY_SIZE = 2
};

static Codec
codec_by_number(int64 number)
{
	static const Codec codecs[] = {CODEC_NONE,		CODEC_DEFLATE, CODEC_SNAPPY, CODEC_LZO,
								   CODEC_LZ4_BLOCK, CODEC_ZSTD,	   CODEC_BROTLI};

	if (number >= lengthof(codecs))
		ice_unsupported("ORC codec " INT64_FORMAT " is not supported", number);
	return codecs[number];
}

/* The postscript ends with the magic, except in files of Hive 0.11, which only begin with it. */
static Bytes
find_postscript(OrcInput *input)
{
	Bytes tail = input->held;
	size_t length = tail.length > 0 ? tail.data[tail.length - 1] : 0;
	size_t magic_length = strlen(MAGIC);

	ice_check(length >= magic_length && length + 1 + magic_length <= tail.length &&
				  (memcmp(tail.data + tail.length - 1 - magic_length, MAGIC, magic_length) == 0 ||
				   bytes_equal(byte_source_fetch(input->source, 0, (int64) magic_length),
							   bytes_of_string(MAGIC))),
			  "file is not an ORC file, or is cut short: it does not end with a postscript");
	return bytes_make(tail.data + tail.length - 1 - length, length);
}

static void
check_format_version(Bytes postscript)
{
	ProtoReader reader = proto_reader(postscript, "ORC postscript");
	ByteReader parts;
	uint64 major;

	if (!proto_find(&reader, POSTSCRIPT_VERSION))
		return;
	parts = proto_varints(&reader);
	major = byte_reader_varint(&parts);
	if (major != 0)
		ice_unsupported("ORC format version " UINT64_FORMAT ".x is not supported", major);
}

/* Returns where the footer lies. */
static ByteRange
read_postscript(OrcFile *file)
{
	const char *what = "ORC postscript";
	OrcInput *input = &file->input;
	Bytes postscript = find_postscript(input);
	ByteRange footer = {0, proto_get_size(postscript, POSTSCRIPT_FOOTER_LENGTH, what)};
	ByteRange *statistics = &file->stripe_statistics;

	check_format_version(postscript);
	input->codec = codec_by_number(proto_get_size(postscript, POSTSCRIPT_COMPRESSION, what));
	input->block_size = proto_get_size(postscript, POSTSCRIPT_BLOCK_SIZE, what);
	if (input->block_size == 0)
		input->block_size = DEFAULT_BLOCK_SIZE;
	if (input->codec != CODEC_NONE && input->block_size > MAX_BLOCK_SIZE)
		ice_too_large("ORC compression block passes the limit of %zu MB",
					  MAX_BLOCK_SIZE / ICE_MEGABYTE);
	file->writer_version = proto_get_size(postscript, POSTSCRIPT_WRITER_VERSION, what);

	footer.offset = input->source->size - 1 - (int64) postscript.length - footer.length;
	statistics->length = proto_get_size(postscript, POSTSCRIPT_METADATA_LENGTH, what);
	statistics->offset = footer.offset - statistics->length;
	ice_check(statistics->offset >= 0, "ORC footer is longer than its file");
	return footer;
}

static OrcStripe
parse_stripe(Bytes message)
{
	const char *what = "ORC footer";

	return (OrcStripe){.offset = proto_get_size(message, STRIPE_OFFSET, what),
					   .streams_length = proto_get_size(message, STRIPE_INDEX_LENGTH, what) +
										 proto_get_size(message, STRIPE_DATA_LENGTH, what),
					   .footer_length = proto_get_size(message, STRIPE_FOOTER_LENGTH, what),
					   .row_count = proto_get_size(message, STRIPE_ROWS, what)};
}

static void
read_stripes(OrcFile *file)
{
	Bytes *messages;
	int64 end = 0;
	int64 rows = 0;

	file->stripe_count =
		proto_collect(proto_reader(file->footer, "ORC footer"), FOOTER_STRIPES, &messages);
	file->stripes = read_memory_allocate(sizeof(OrcStripe) * file->stripe_count);
	for (int i = 0; i < file->stripe_count; i++)
	{
		OrcStripe stripe = parse_stripe(messages[i]);

		ice_check(stripe.offset >= end, "ORC stripe %d overlaps the one before it", i);
		end = stripe.offset + stripe.streams_length + stripe.footer_length;
		ice_check(end <= file->stripe_statistics.offset, "ORC stripe %d lies outside its file", i);
		ice_check(!pg_add_s64_overflow(rows, stripe.row_count, &rows),
				  "ORC stripes have too many rows");
		file->stripes[i] = stripe;
	}
	ice_check(rows == file->row_count,
			  "ORC stripes have the wrong count of rows: expected " INT64_FORMAT
			  ", found " INT64_FORMAT,
			  file->row_count, rows);
}

void
orc_footer_read(OrcFile *file, ByteSource *source)
{
	Bytes tail = byte_source_tail(source, TAIL_LENGTH);
	int64 writer;

	file->input = (OrcInput){.source = source,
							 .held_offset = source->size - (int64) tail.length,
							 .held = tail,
							 .context = CurrentMemoryContext};
	file->footer = orc_input_section(&file->input, read_postscript(file));
	file->row_count = proto_get_size(file->footer, FOOTER_ROWS, "ORC footer");
	writer = proto_get_size(file->footer, FOOTER_WRITER, "ORC footer");
	file->writer = (OrcWriter) Min(writer, ORC_WRITER_OTHER);
	read_stripes(file);
}

/* Streams lie one behind the other, in the order in which they are listed. */
static void
locate_stream(const OrcFile *file, OrcColumnLayout *columns, Bytes message, ByteRange *unclaimed)
{
	const char *what = "ORC stripe footer";
	int64 kind = proto_get_size(message, LOCATION_KIND, what);
	int64 column = proto_get_size(message, LOCATION_COLUMN, what);
	int64 length = proto_get_size(message, LOCATION_LENGTH, what);

	ice_check(length <= unclaimed->length, "ORC stream lies outside its stripe");
	if (kind < STREAM_KINDS)
	{
		ice_check(column < file->column_count && columns[column].streams[kind].length == 0,
				  "ORC stripe has a stray stream for column " INT64_FORMAT, column);
		columns[column].streams[kind] = (ByteRange){unclaimed->offset, length};
	}
	unclaimed->offset += length;
	unclaimed->length -= length;
}

static void
parse_encoding(OrcColumnLayout *column, Bytes message)
{
	int64 kind = proto_get_size(message, ENCODING_KIND, "ORC stripe footer");

	if (kind > 3)
		ice_unsupported("ORC column encoding " INT64_FORMAT " is not supported", kind);
	column->has_dictionary = kind & 1;
	column->is_version_2 = kind & 2;
	column->dictionary_size =
		proto_get_size(message, ENCODING_DICTIONARY_SIZE, "ORC stripe footer");
}

OrcStripeLayout
orc_stripe_layout(OrcFile *file, const OrcStripe *stripe)
{
	ByteRange unclaimed = {stripe->offset, stripe->streams_length};
	ByteRange footer = {stripe->offset + stripe->streams_length, stripe->footer_length};
	ProtoReader reader = proto_reader(orc_input_section(&file->input, footer), "ORC stripe footer");
	OrcStripeLayout layout = {.columns = palloc0(sizeof(OrcColumnLayout) * file->column_count)};
	int encoded = 0;

	while (proto_next(&reader))
	{
		if (reader.field == LAYOUT_STREAMS)
			locate_stream(file, layout.columns, proto_bytes(&reader), &unclaimed);
		else if (reader.field == LAYOUT_ENCODINGS && encoded < file->column_count)
			parse_encoding(&layout.columns[encoded++], proto_bytes(&reader));
		else if (reader.field == LAYOUT_TIME_ZONE)
			layout.time_zone = proto_bytes(&reader);
	}
	ice_check(encoded == file->column_count,
			  "ORC stripe lacks encodings of columns: expected %d, found %d", file->column_count,
			  encoded);
	return layout;
}
