/*
 * decode_table.c
 *		Decodes table metadata, manifest lists or manifests, and reads all of each blob back.
 *
 *		decode_table metadata|list|manifest FILE...
 *
 * Prints a line for each file: its snapshots, manifests or live files, and the memory it took.
 */
#include "postgres.h"

#include "shim/shim.h"
#include "table/manifest.h"

static const char *kind;

static int
read_metadata(Bytes blob)
{
	const TableMetadata *metadata = table_metadata_of(blob);
	const IceSnapshot *snapshots;
	int count = table_metadata_snapshots(metadata, &snapshots);

	table_metadata_current_schema(metadata);
	table_metadata_name_mapping(metadata);
	for (int i = 0; i < count; i++)
	{
		char *summary = snapshot_summary_json(&snapshots[i]);

		if (summary != NULL)
			pfree(summary);
		if (table_metadata_snapshot(metadata, snapshots[i].id) != &snapshots[i])
			elog(ERROR, "snapshot %d is not found by its id", i);
	}
	return count;
}

static int
read_list(Bytes blob)
{
	const ManifestFile *files;
	int count = manifest_list_files(manifest_list_of(blob), &files);

	for (int i = 0; i < count; i++)
	{
		if (strlen(flat_array(&files[i].path)) != files[i].path.count)
			elog(ERROR, "path of manifest %d has the wrong length", i);
	}
	return count;
}

static int
read_manifest(Bytes blob)
{
	const Manifest *manifest = manifest_of(blob);
	ManifestFile listed = {.first_row_id = -1};

	for (int i = 0; i < manifest_file_count(manifest); i++)
	{
		ContentFile file;
		FieldStats stats;

		manifest_get_file(manifest, &listed, i, &file);
		for (int column = 0; column < manifest_metrics_count(manifest); column++)
			content_file_stats(&file, manifest_metrics_field_id(manifest, column),
							   ICE_TYPE(i % 2 == 0 ? ICE_LONG : ICE_UUID), &stats);
	}
	return manifest_file_count(manifest);
}

static void
decode_file(void *path)
{
	ByteSource *source = &shim_file_open(path)->source;
	Bytes file = byte_source_fetch(source, 0, byte_source_size(source));
	bool is_metadata = strcmp(kind, "metadata") == 0;
	bool is_list = strcmp(kind, "list") == 0;
	Bytes blob = is_metadata ? table_metadata_decode(file, path)
				 : is_list	 ? manifest_list_decode(file, path)
							 : manifest_decode(file, path);
	Bytes moved = bytes_copy(blob);
	size_t peak_memory = shim_peak_memory;
	int count;

	pfree((void *) blob.data);
	count = is_metadata ? read_metadata(moved) : is_list ? read_list(moved) : read_manifest(moved);
	printf("{\"count\": %d, \"blob_size\": %zu, \"peak_memory\": %zu}\n", count, blob.length,
		   peak_memory);
}

int
main(int argc, char **argv)
{
	kind = argv[1];
	for (int i = 2; i < argc; i++)
		shim_run(decode_file, argv[i]);
	return EXIT_SUCCESS;
}
