/*
 * summary_writer.c
 *		A new snapshot's summary, counted from the files that it adds and removes.
 */
#include "postgres.h"

#include "base/bytes_map.h"
#include "base/value_encode.h"
#include "table/packed.h"
#include "table/summary_writer.h"

typedef enum Figure
{
	DATA_FILES,
	RECORDS,
	FILES_SIZE,
	DELETE_FILES,
	POSITION_DELETE_FILES,
	DELETION_VECTORS,
	EQUALITY_DELETE_FILES,
	POSITION_DELETES,
	EQUALITY_DELETES,
	FIGURE_COUNT
} Figure;

static const struct
{
	const char *name;
	const char *removal; /* the prefix of what was removed */
	bool has_total;
} figures[FIGURE_COUNT] = {
	[DATA_FILES] = {"data-files", "deleted", true},
	[RECORDS] = {"records", "deleted", true},
	[FILES_SIZE] = {"files-size", "removed", true},
	[DELETE_FILES] = {"delete-files", "removed", true},
	[POSITION_DELETE_FILES] = {"position-delete-files", "removed"},
	[DELETION_VECTORS] = {"dvs", "removed"},
	[EQUALITY_DELETE_FILES] = {"equality-delete-files", "removed"},
	[POSITION_DELETES] = {"position-deletes", "removed", true},
	[EQUALITY_DELETES] = {"equality-deletes", "removed", true},
};

struct SummaryWriter
{
	int64 added[FIGURE_COUNT];
	int64 removed[FIGURE_COUNT];
	BytesMap *partitions;
	int partition_count;
};

SummaryWriter *
summary_writer_create(void)
{
	SummaryWriter *summary = palloc0(sizeof(SummaryWriter));

	summary->partitions = bytes_map_create();
	return summary;
}

static void
count_partition(SummaryWriter *summary, const NewFile *file, const IcePartitionSpec *spec)
{
	StringInfoData key;
	void **slot;

	initStringInfo(&key);
	pack_number(&key, (uint32) spec->id);
	for (int i = 0; i < Min(spec->field_count, file->partition_count); i++)
	{
		pack_number(&key, file->partition[i].is_null);
		if (!file->partition[i].is_null)
			pack_bytes(&key, ice_value_encode(spec->fields[i].result_type, &file->partition[i]));
	}
	slot = bytes_map_slot(summary->partitions, bytes_make(key.data, key.len));
	summary->partition_count += *slot == NULL;
	*slot = summary;
	pfree(key.data);
}

void
summary_count_file(SummaryWriter *summary, const ManifestRecord *record,
				   const IcePartitionSpec *spec)
{
	const NewFile *file = &record->file;
	int64 *counts = record->status == STATUS_ADDED ? summary->added : summary->removed;
	bool is_vector = file->format == FORMAT_PUFFIN;
	int64 records = Max(file->record_count, 0);

	counts[FILES_SIZE] += Max(is_vector ? file->content_size : file->file_size, 0);
	counts[file->content == CONTENT_DATA ? DATA_FILES : DELETE_FILES]++;
	if (file->content == CONTENT_DATA)
		counts[RECORDS] += records;
	else if (file->content == CONTENT_POSITION_DELETES)
	{
		counts[is_vector ? DELETION_VECTORS : POSITION_DELETE_FILES]++;
		counts[POSITION_DELETES] += records;
	}
	else
	{
		counts[EQUALITY_DELETE_FILES]++;
		counts[EQUALITY_DELETES] += records;
	}
	count_partition(summary, file, spec);
}

static const char *
operation_of(const SummaryWriter *summary)
{
	bool deletes = summary->removed[DATA_FILES] > 0 || summary->added[DELETE_FILES] > 0 ||
				   summary->removed[DELETE_FILES] > 0;

	if (!deletes)
		return "append";
	return summary->added[DATA_FILES] > 0 ? "overwrite" : "delete";
}

static void
append_count(StringInfo out, const char *prefix, const char *name, int64 count)
{
	appendStringInfo(out, ",\"%s-%s\":\"" INT64_FORMAT "\"", prefix, name, count);
}

/* A total that the parent lacks, or has wrong, is left out. */
static void
append_totals(StringInfo out, const SummaryWriter *summary, const IceSnapshot *parent)
{
	for (Figure i = DATA_FILES; i < FIGURE_COUNT; i++)
	{
		int64 before = parent != NULL
						   ? snapshot_summary_count(parent, psprintf("total-%s", figures[i].name))
						   : 0;
		int64 total = before + summary->added[i] - summary->removed[i];

		if (figures[i].has_total && before >= 0 && total >= 0)
			append_count(out, "total", figures[i].name, total);
	}
}

char *
summary_writer_json(const SummaryWriter *summary, bool is_replace, ManifestTally manifests,
					const IceSnapshot *parent)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "{\"operation\":\"%s\"", is_replace ? "replace" : operation_of(summary));
	for (Figure i = DATA_FILES; i < FIGURE_COUNT; i++)
	{
		if (summary->added[i] > 0)
			append_count(&out, "added", figures[i].name, summary->added[i]);
		if (summary->removed[i] > 0)
			append_count(&out, figures[i].removal, figures[i].name, summary->removed[i]);
	}
	append_count(&out, "changed", "partition-count", summary->partition_count);
	append_totals(&out, summary, parent);
	append_count(&out, "manifests", "created", manifests.created);
	append_count(&out, "manifests", "kept", manifests.kept);
	append_count(&out, "manifests", "replaced", manifests.replaced);
	appendStringInfoString(&out, ",\"engine-name\":\"iceberg_fdw\"}");
	return out.data;
}
