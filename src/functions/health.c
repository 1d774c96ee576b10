/*
 * health.c
 *		iceberg_health(): signs that a table needs maintenance.
 *
 * Files are counted in the manifests, since writers get a snapshot's summary wrong.
 */
#include "postgres.h"

#include "common/int.h"
#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "evidence/served.h"
#include "functions/monitoring.h"
#include "resolve/attempt.h"
#include "resolve/manifests.h"

#define MIN_AVERAGE_FILE_SIZE (INT64CONST(64) * 1024 * 1024)
#define MAX_SNAPSHOTS 1000
#define MAX_MANIFESTS 100
#define MAX_DELETE_FILES 100

PGDLLEXPORT Datum iceberg_health(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_health);

typedef struct Census
{
	TableVersion version;
	MemoryContext context; /* for the pins */
	int64 snapshots;
	int64 manifests;
	int64 data_files;
	int64 data_bytes;
	int64 delete_files;
} Census;

static void
census_add_manifest(Census *census, const Manifest *manifest, const ManifestFile *listed)
{
	for (int i = 0; i < manifest_file_count(manifest); i++)
	{
		ContentFile file;

		manifest_get_file(manifest, listed, i, &file);
		if (file.content != CONTENT_DATA)
		{
			census->delete_files++;
			continue;
		}
		census->data_files++;
		if (pg_add_s64_overflow(census->data_bytes, Max(file.file_size, 0), &census->data_bytes))
			census->data_bytes = PG_INT64_MAX;
	}
}

static void
census_count_files(Census *census)
{
	const TableState *state = census->version.state;
	const ManifestFile *files;
	int count = manifest_list_files(manifest_list_load(state, census->version.snapshot), &files);
	const ManifestFile **listed = palloc(count * sizeof(ManifestFile *));
	ManifestStream *stream;
	const Manifest *manifest;
	const ManifestFile *loaded;

	census->manifests = count;
	for (int i = 0; i < count; i++)
		listed[i] = &files[i];
	stream = manifest_stream_open(state, listed, count);
	while ((manifest = manifest_stream_next(stream, &loaded)) != NULL)
		census_add_manifest(census, manifest, loaded);
}

static void
census_take(void *arg)
{
	Census *census = arg;
	MemoryContext caller_context = MemoryContextSwitchTo(census->context);
	const IceSnapshot *snapshots;

	census->snapshots = table_metadata_snapshots(census->version.state->metadata, &snapshots);
	if (census->version.snapshot != NULL)
		census_count_files(census);
	MemoryContextSwitchTo(caller_context);
}

/* Of the snapshot that the table's own options choose, whatever the time-travel settings say. */
static Census
census_begin(const IceTable *table, MemoryContext context)
{
	const TableState *state = resolve_state(table, GetActiveSnapshot());
	int64 id = served_snapshot(table->options, state->metadata).id;

	return (Census){{state, table_metadata_snapshot(state->metadata, id)}, context};
}

static void
check_return(const ReturnSetInfo *result, const char *name, NullableDatum value, int64 threshold,
			 bool is_healthy, const char *advice)
{
	NullableDatum cells[] = {cell_text(name), value, cell_int64(threshold, true),
							 cell_bool(is_healthy, true),
							 cell_text(is_healthy ? "Nothing to do." : advice)};

	cells_return(result, cells, lengthof(cells));
}

static void
limit_return(const ReturnSetInfo *result, const char *name, int64 count, int64 limit,
			 const char *advice)
{
	check_return(result, name, cell_int64(count, true), limit, count <= limit, advice);
}

static void
checks_return(const ReturnSetInfo *result, const Census *census)
{
	int64 average = census->data_bytes / Max(census->data_files, 1);

	/* No compaction improves on a single file. */
	check_return(result, "average_file_size", cell_int64(average, census->data_files > 0),
				 MIN_AVERAGE_FILE_SIZE, average >= MIN_AVERAGE_FILE_SIZE || census->data_files <= 1,
				 "Compact the data files with iceberg_optimize(), or commit larger "
				 "batches: each file costs a scan a request.");
	limit_return(result, "snapshots", census->snapshots, MAX_SNAPSHOTS,
				 "Expire old snapshots with iceberg_expire_snapshots(): each commit has them "
				 "all read again.");
	limit_return(result, "manifests", census->manifests, MAX_MANIFESTS,
				 "Merge the manifests with iceberg_optimize(): each costs the first "
				 "scan a request.");
	limit_return(result, "delete_files", census->delete_files, MAX_DELETE_FILES,
				 "Compact the data files that have deletes with iceberg_optimize(): "
				 "each scan has to apply them.");
}

Datum
iceberg_health(PG_FUNCTION_ARGS)
{
	const IceTable *table = ice_table_open_checked(PG_GETARG_OID(0));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_health", ALLOCSET_DEFAULT_SIZES);
	Census census = census_begin(table, context);

	if (!attempt_on_version(table, GetActiveSnapshot(), &census.version, context, census_take,
							&census))
	{
		census = census_begin(table, context);
		census_take(&census);
	}
	resolve_mark_read(census.version.state);
	MemoryContextDelete(context);
	InitMaterializedSRF(fcinfo, 0);
	checks_return((ReturnSetInfo *) fcinfo->resultinfo, &census);
	return (Datum) 0;
}
