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

#include "format/puffin.h"
#include "shim/shim.h"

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
