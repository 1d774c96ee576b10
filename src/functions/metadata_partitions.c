/*
 * metadata_partitions.c
 *		The $partitions view: a snapshot's data files, summed up by partition.
 *
 * Partitions are collected in a hash table.  When that outgrows its memory, the manifests are
 * walked several times, each time for a range of the partitions' hash values.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "common/int.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/value_text.h"
#include "functions/metadata_view_kind.h"

/*
 * Another walk may mean downloading every manifest again, so a small work_mem does not force one.
 */
#define MIN_MEMORY_LIMIT ((size_t) 32 * 1024 * 1024)

#define HASH_VALUE_COUNT (UINT64CONST(1) << 32)

enum
{
	PARTITIONS_PARTITION,
	PARTITIONS_RECORD_COUNT,
	PARTITIONS_FILE_COUNT,
	PARTITIONS_TOTAL_SIZE,
	PARTITIONS_DATA
};

static const ViewColumn partitions_columns[] = {
	[PARTITIONS_PARTITION] = {"partition", JSONBOID},
	[PARTITIONS_RECORD_COUNT] = {"record_count", INT8OID},
	[PARTITIONS_FILE_COUNT] = {"file_count", INT8OID},
	[PARTITIONS_TOTAL_SIZE] = {"total_size", INT8OID},
	[PARTITIONS_DATA] = {"data", JSONBOID},
};

/* The lowest or highest bound so far, in the binary single-value form. */
typedef struct Extreme
{
	uint8 *bound; /* or NULL */
	uint32 length;
	bool is_unknown;
} Extreme;

/* Here and below, a total is -1 once a file has not told its part. */
typedef struct ColumnTotals
{
	Extreme min;
	Extreme max;
	int64 nulls;
	int64 nans;
} ColumnTotals;

typedef struct PartitionTotals
{
	struct PartitionTotals *next; /* in the order of discovery */
	const char *json;
	int32 spec_id;
	int64 records;
	int64 files;
	int64 size;
	ColumnTotals columns[FLEXIBLE_ARRAY_MEMBER];
} PartitionTotals;

typedef struct PartitionSlot
{
	Bytes key;
	PartitionTotals *totals;
	char status;
} PartitionSlot;

/* The seed differs from that of the hash that picks a range, which would crowd the table. */
#define SH_PREFIX partition_table
#define SH_ELEMENT_TYPE PartitionSlot
#define SH_KEY_TYPE Bytes
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) hash_bytes_extended((key).data, (int) (key).length, 1))
#define SH_EQUAL(table, a, b) bytes_equal(a, b)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct PartitionsState
{
	ViewState view;
	Readable readable;
	int field_count; /* 0 unless `data` is needed */
	const IceField **fields;

	/* The next walk collects the partitions with `range_width` hash values from `range_start`. */
	uint64 range_start;
	uint64 range_width;

	MemoryContext totals_context;
	partition_table_hash *table;
	PartitionTotals **list_end;
	PartitionTotals *upcoming;
	const PartitionTotals *current;
	StringInfoData buffer;
} PartitionsState;

/* A guess between one partition and one for each file. */
static double
partitions_estimate(const TableState *table, const IceSnapshot *snapshot)
{
	return ceil(sqrt(file_count_estimate(table, snapshot)));
}

static void
partitions_begin(ViewState *state)
{
	PartitionsState *partitions = (PartitionsState *) state;
	Readable readable = readable_of(state->table);
	const IceField *schema = readable.schema;

	partitions->readable = readable;
	partitions->fields = palloc(sizeof(IceField *) * schema->child_count);
	for (int i = 0; i < schema->child_count && (state->needed & 1U << PARTITIONS_DATA); i++)
	{
		if (!ice_type_is_nested(schema->children[i].type))
			partitions->fields[partitions->field_count++] = &schema->children[i];
	}
	partitions->range_width = HASH_VALUE_COUNT;
	partitions->totals_context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg partitions", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&partitions->buffer);
}

static void
total_add(int64 *total, int64 part)
{
	if (*total < 0 || part < 0 || pg_add_s64_overflow(*total, part, total))
		*total = -1;
}

static IceValue
extreme_value(const Extreme *extreme, IceType type)
{
	return extreme->is_unknown ? ICE_NULL
							   : bound_value(type, bytes_make(extreme->bound, extreme->length));
}

/* `direction` is -1 for a minimum and 1 for a maximum. */
static void
extreme_add(Extreme *extreme, IceType type, Bytes bound, int direction)
{
	IceValue offered = bound_value(type, bound);
	IceValue held = extreme_value(extreme, type);

	extreme->is_unknown |= offered.is_null;
	if (extreme->is_unknown ||
		(!held.is_null && (int64) ice_value_compare(type, &offered, &held) * direction <= 0))
		return;
	if (extreme->bound != NULL)
		pfree(extreme->bound);
	extreme->bound = (uint8 *) bytes_to_string(bound);
	extreme->length = (uint32) bound.length;
}

static void
column_totals_add(ColumnTotals *totals, const IceField *field, const ContentFile *file)
{
	ColumnMetrics metrics = NO_COLUMN_METRICS;

	content_file_metrics(file, field->id, &metrics);
	total_add(&totals->nulls, metrics.nulls);
	total_add(&totals->nans, metrics.nans);

	/* A file of only NULLs and NaNs has no bounds, and needs none. */
	if (metrics.values >= 0 && metrics.values - Max(metrics.nulls, 0) == Max(metrics.nans, 0))
		return;
	extreme_add(&totals->min, field->type, metrics.lower, -1);
	extreme_add(&totals->max, field->type, metrics.upper, 1);
}

static PartitionTotals *
partition_create(PartitionsState *partitions, const FileWalk *walk)
{
	PartitionTotals *totals = palloc0(offsetof(PartitionTotals, columns) +
									  sizeof(ColumnTotals) * partitions->field_count);

	totals->spec_id = walk->spec->id;
	if ((partitions->view.needed & 1U << PARTITIONS_PARTITION) &&
		readable_has_partitions(&partitions->readable, walk->spec))
	{
		resetStringInfo(&partitions->buffer);
		content_file_append_partition_json(&partitions->buffer, &walk->file, walk->spec);
		totals->json = pstrdup(partitions->buffer.data);
	}
	*partitions->list_end = totals;
	partitions->list_end = &totals->next;
	return totals;
}

static void
partition_add_file(PartitionsState *partitions, Bytes key, const FileWalk *walk)
{
	MemoryContext outer = MemoryContextSwitchTo(partitions->totals_context);
	bool found;
	PartitionSlot *slot = partition_table_insert(partitions->table, key, &found);

	if (!found)
	{
		slot->key = bytes_copy(key);
		slot->totals = partition_create(partitions, walk);
	}
	slot->totals->files++;
	total_add(&slot->totals->records, walk->file.record_count);
	total_add(&slot->totals->size, walk->file.file_size);
	for (int i = 0; i < partitions->field_count; i++)
		column_totals_add(&slot->totals->columns[i], partitions->fields[i], &walk->file);
	MemoryContextSwitchTo(outer);
}

/* Collects the partitions of the next range.  False if they do not fit, and can be split. */
static bool
collect_range(PartitionsState *partitions)
{
	size_t limit = Max(get_hash_memory_limit(), MIN_MEMORY_LIMIT);
	StringInfo buffer = &partitions->buffer;
	FileWalk walk;

	MemoryContextReset(partitions->totals_context);
	partitions->table = partition_table_create(partitions->totals_context, 64, NULL);
	partitions->upcoming = NULL;
	partitions->list_end = &partitions->upcoming;
	file_walk_begin(&walk, &partitions->view, false);
	while (file_walk_next(&walk))
	{
		uint64 hash;

		resetStringInfo(buffer);
		content_file_append_partition_key(buffer, &walk.file, walk.spec);
		hash = hash_bytes((const uint8 *) buffer->data, buffer->len);
		if (hash - partitions->range_start >= partitions->range_width)
			continue;
		partition_add_file(partitions, bytes_make(buffer->data, buffer->len), &walk);
		if (partitions->table->members > 1 && partitions->range_width > 1 &&
			MemoryContextMemAllocated(partitions->totals_context, false) > limit)
			return false;
	}
	return true;
}

static bool
partitions_next(ViewState *state)
{
	PartitionsState *partitions = (PartitionsState *) state;

	while (partitions->upcoming == NULL && partitions->range_start < HASH_VALUE_COUNT)
	{
		MemoryContext walk_context = AllocSetContextCreate(
			CurrentMemoryContext, "iceberg file walk", ALLOCSET_DEFAULT_SIZES);
		MemoryContext outer = MemoryContextSwitchTo(walk_context);

		if (collect_range(partitions))
			partitions->range_start += partitions->range_width;
		else
		{
			partitions->range_width /= 2;
			partitions->upcoming = NULL;
		}
		MemoryContextSwitchTo(outer);
		MemoryContextDelete(walk_context);
	}
	if (partitions->upcoming == NULL)
		return false;
	partitions->current = partitions->upcoming;
	partitions->upcoming = partitions->upcoming->next;
	return true;
}

static bool
is_identity_source(const IcePartitionSpec *spec, int32 field_id)
{
	for (int i = 0; i < spec->field_count; i++)
	{
		if (spec->fields[i].source_id == field_id &&
			spec->fields[i].transform == TRANSFORM_IDENTITY)
			return true;
	}
	return false;
}

static void
add_extreme(StringInfo out, const char *key, IceType type, const Extreme *extreme)
{
	IceValue value = extreme_value(extreme, type);

	json_begin_member(out, key);
	ice_value_append_json(out, type, &value);
}

/* As in Trino, a column whose value the partition gives is left out. */
static char *
data_json(const PartitionsState *partitions)
{
	const IcePartitionSpec *spec =
		table_metadata_spec(partitions->view.table->metadata, partitions->current->spec_id);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '{');
	for (int i = 0; i < partitions->field_count; i++)
	{
		const IceField *field = partitions->fields[i];
		const ColumnTotals *totals = &partitions->current->columns[i];

		if (is_identity_source(spec, field->id))
			continue;
		json_begin_member(&out, field->name);
		appendStringInfoChar(&out, '{');
		add_extreme(&out, "min", field->type, &totals->min);
		add_extreme(&out, "max", field->type, &totals->max);
		json_add_count(&out, "null_count", totals->nulls);
		json_add_count(&out, "nan_count", totals->nans);
		appendStringInfoChar(&out, '}');
	}
	appendStringInfoChar(&out, '}');
	return out.data;
}

static NullableDatum
partitions_value(ViewState *state, int column)
{
	const PartitionsState *partitions = (PartitionsState *) state;

	switch (column)
	{
		case PARTITIONS_PARTITION:
			return jsonb_cell(partitions->current->json);
		case PARTITIONS_RECORD_COUNT:
			return int64_cell(partitions->current->records);
		case PARTITIONS_FILE_COUNT:
			return int64_cell(partitions->current->files);
		case PARTITIONS_TOTAL_SIZE:
			return int64_cell(partitions->current->size);
		default:
			return jsonb_cell(data_json(partitions));
	}
}

const ViewKind partitions_view = {
	.columns = partitions_columns,
	.column_count = lengthof(partitions_columns),
	.state_size = sizeof(PartitionsState),
	.follows_time_travel = true,
	.count = partitions_estimate,
	.begin = partitions_begin,
	.next = partitions_next,
	.value = partitions_value,
};
