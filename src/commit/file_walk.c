/*
 * file_walk.c
 *		Visiting the files in some of a snapshot's manifests.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "commit/file_walk.h"

void
manifests_visit(const TableState *state, const IceSnapshot *snapshot,
				bool (*wants)(const ManifestFile *listed, void *arg),
				void (*visit)(const OpenManifest *manifest, void *arg), void *arg)
{
	const ManifestFile *listed;
	const ManifestFile **wanted;
	ManifestStream *stream;
	MemoryContext scratch;
	OpenManifest open;
	int wanted_count = 0;
	int count;

	if (snapshot == NULL)
		return;
	count = manifest_list_files(manifest_list_load(state, snapshot), &listed);
	wanted = palloc(sizeof(ManifestFile *) * count);
	for (int i = 0; i < count; i++)
		if (wants == NULL || wants(&listed[i], arg))
			wanted[wanted_count++] = &listed[i];
	stream = manifest_stream_open(state, wanted, wanted_count);
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw visit", ALLOCSET_DEFAULT_SIZES);
	while ((open.manifest = manifest_stream_next(stream, &open.listed)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		open.spec =
			table_metadata_spec(state->metadata, manifest_spec_id(open.manifest, open.listed));
		open.file_count = manifest_file_count(open.manifest);
		visit(&open, arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}
