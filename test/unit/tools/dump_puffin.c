/*
 * dump_puffin.c
 *		Prints a line of JSON, or an error, for each bitmap, deletion vector or Puffin file.
 *
 * dump_puffin bitmap FILE...      {"runs": [[first, count], ...], "cardinality": ...}
 * dump_puffin vector FILE...      likewise
 * dump_puffin file FILE...        {"footer": ..., "blobs": [hex, ...]}
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "base/json.h"
#include "format/codec.h"
#include "format/puffin.h"
#include "shim/shim.h"

#define FILE_MAGIC "PFA1"
#define MAGIC_LENGTH 4

/* The footer's length, the flags and the magic. */
#define TRAILER_LENGTH 12
#define FLAG_FOOTER_COMPRESSED 1

#define MAX_FOOTER_BYTES ((size_t) 64 * 1024 * 1024)
#define MAX_BLOB_BYTES ((size_t) 512 * 1024 * 1024)

static int64 (*decode)(Bytes bytes, PositionRunCallback callback, void *arg);

static void
append_run(void *arg, int64 first, int64 count)
{
	StringInfo runs = arg;

	appendStringInfo(runs, "%s[" INT64_FORMAT ", " INT64_FORMAT "]", runs->len > 0 ? ", " : "",
					 first, count);
}

static void
dump_positions(void *path)
{
	ByteSource *source = &shim_file_open(path)->source;
	StringInfoData runs;
	int64 cardinality;

	initStringInfo(&runs);
	cardinality = decode(byte_source_fetch(source, 0, byte_source_size(source)), append_run, &runs);
	printf("{\"runs\": [%s], \"cardinality\": " INT64_FORMAT "}\n", runs.data, cardinality);
}

static bool
read_magic(ByteReader *reader, const char *magic)
{
	return bytes_equal(byte_reader_take(reader, MAGIC_LENGTH), bytes_of_string(magic));
}

/* Only this tool reads footers: a manifest tells a scan where each vector lies. */
static JsonNode *
puffin_read_footer(ByteSource *source)
{
	ByteReader reader = byte_reader(byte_source_tail(source, TRAILER_LENGTH), "Puffin footer");
	uint64 length = byte_reader_uint(&reader, 4);
	uint64 flags = byte_reader_uint(&reader, 4);
	Bytes payload;

	ice_check(read_magic(&reader, FILE_MAGIC),
			  "file is not a Puffin file: it does not end with \"%s\"", FILE_MAGIC);
	if ((flags & ~FLAG_FOOTER_COMPRESSED) != 0)
		ice_unsupported("Puffin flags 0x%x are not supported", (unsigned) flags);
	if (length > MAX_FOOTER_BYTES)
		ice_too_large("Puffin footer passes the limit of %zu bytes", MAX_FOOTER_BYTES);

	reader = byte_reader(byte_source_tail(source, MAGIC_LENGTH + length + TRAILER_LENGTH),
						 "Puffin footer");
	ice_check(read_magic(&reader, FILE_MAGIC) &&
				  byte_reader_left(&reader) == length + TRAILER_LENGTH,
			  "Puffin footer does not have the length that it states");
	payload = byte_reader_take(&reader, length);
	if (flags & FLAG_FOOTER_COMPRESSED)
		payload = codec_decompress_all(CODEC_LZ4_FRAME, payload, MAX_FOOTER_BYTES);
	return json_tree_parse(payload, "Puffin footer");
}

static Bytes
puffin_read_blob(ByteSource *source, const JsonNode *blob)
{
	const char *codec = json_get_string_or(blob, "compression-codec", NULL);
	Bytes stored =
		byte_source_fetch(source, json_get_int64(blob, "offset"), json_get_int64(blob, "length"));

	if (codec == NULL)
		return stored;
	if (strcmp(codec, "lz4") == 0)
		return codec_decompress_all(CODEC_LZ4_FRAME, stored, MAX_BLOB_BYTES);
	if (strcmp(codec, "zstd") == 0)
		return codec_decompress_all(CODEC_ZSTD, stored, MAX_BLOB_BYTES);
	ice_unsupported("Puffin codec \"%s\" is not supported", error_printable(codec, strlen(codec)));
}

static void
dump_blobs(void *path)
{
	ByteSource *source = &shim_file_open(path)->source;
	const JsonNode *footer = puffin_read_footer(source);
	const JsonNode *blobs = json_node_get(footer, "blobs");
	StringInfoData hex;

	initStringInfo(&hex);
	for (int i = 0; i < json_node_length(blobs, "blobs"); i++)
	{
		Bytes blob = puffin_read_blob(source, json_node_at(blobs, i));

		appendStringInfoString(&hex, i > 0 ? ", \"" : "\"");
		for (size_t n = 0; n < blob.length; n++)
			appendStringInfo(&hex, "%02x", blob.data[n]);
		appendStringInfoChar(&hex, '"');
	}
	printf("{\"footer\": %s, \"blobs\": [%s]}\n", json_node_text(footer), hex.data);
}

int
main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "bitmap") == 0)
		decode = roaring_decode;
	else if (argc > 1 && strcmp(argv[1], "vector") == 0)
		decode = deletion_vector_decode;
	else if (argc <= 1 || strcmp(argv[1], "file") != 0)
	{
		fprintf(stderr, "usage: dump_puffin bitmap|vector|file FILE...\n");
		return EXIT_FAILURE;
	}
	for (int i = 2; i < argc; i++)
		shim_run(decode != NULL ? dump_positions : dump_blobs, argv[i]);
	return EXIT_SUCCESS;
}
