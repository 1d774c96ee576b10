/*
 * batch_scan.c
 *		Reading one data file after another, and narrowing each batch to its live, passing rows.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/scan_task.h"

struct BatchScan
{
	ScanSpec spec;
	MemoryContext context;
	MemoryContext batch_context; /* for the values of metadata columns */
	TaskQueue *queue;
	BatchFilter *filter;

	/* The columns that are asked of a file, and each scan column's place among them, or -1. */
	const IceField **fields;
	int field_count;
	int *field_of_column;

	/* The file being read: */
	ScanTask *task;
	FileReader *reader;
	int64 groups_pruned; /* that are in the counters already */
	int64 rows_skipped;	 /* likewise */
	DeletedRows deleted;
	EqualityCheck *equality;

	RowSpan span;
	Selection rows;
	const Vector **vectors; /* of the columns that have been asked for, else NULL */
};

BatchScan *
batch_scan_begin(const ScanSpec *spec)
{
	BatchScan *scan = palloc0(sizeof(BatchScan));
	const ScanColumns *columns = spec->columns;

	scan->spec = *spec;
	scan->context = CurrentMemoryContext;
	scan->batch_context =
		AllocSetContextCreate(scan->context, "iceberg_fdw batch", ALLOCSET_DEFAULT_SIZES);
	scan->fields = palloc(sizeof(IceField *) * columns->count);
	scan->vectors = palloc0(sizeof(Vector *) * columns->count);
	scan->field_of_column = palloc(sizeof(int) * columns->count);
	for (int i = 0; i < columns->count; i++)
	{
		const IceField *field = columns->columns[i].field;

		scan->field_of_column[i] = field->id != ICE_NO_FIELD_ID ? scan->field_count : -1;
		if (field->id != ICE_NO_FIELD_ID)
			scan->fields[scan->field_count++] = field;
	}
	scan->filter = batch_filter_create(spec->predicate, scan->fields, scan->field_count);
	return scan;
}

static void
open_file(BatchScan *scan)
{
	const TaskQueue *queue = scan->queue;
	const ScanFile *file = &scan->task->file;
	MemoryContext caller = MemoryContextSwitchTo(scan->task->context);
	ReadRequest request = {.column_count = scan->field_count,
						   .columns = scan->fields,
						   .name_mapping = queue->store.name_mapping,
						   .predicate = scan->spec.predicate,
						   .part = scan->task->part,
						   .part_count = scan->task->part_count};
	const ScanAdvisor *advisor = scan->spec.advisor;
	const FormatReader *info;

	if (advisor != NULL && advisor->bar != NULL)
		request.predicate =
			predicate_combine(PRED_AND, request.predicate, advisor->bar(advisor->arg));
	scan->equality = NULL;
	if (queue->equality_deletes != NULL)
		scan->equality = equality_check_create(queue->equality_deletes, file, &request);
	scan->reader = scan_file_read(file, scan->task->source, request);
	info = file_reader_info(scan->reader);
	scan->deleted = (DeletedRows){0};
	if (queue->position_deletes != NULL)
		scan->deleted = position_deletes_collect(
			queue->position_deletes, file, info->row_count >= 0 ? info->row_count : PG_INT64_MAX,
			request.part_count > 1);

	scan->span = (RowSpan){0};
	scan->groups_pruned = scan->rows_skipped = 0;
	if (request.part == 0)
	{
		scan->spec.counters->files_read++;
		scan->spec.counters->row_groups += info->group_count;
	}
	MemoryContextSwitchTo(caller);
}

/* Moves to the file's next batch, or else closes the file. */
static bool
advance_in_file(BatchScan *scan)
{
	int64 position = scan->span.first + scan->span.count;
	bool found = file_reader_next(scan->reader, &scan->span);
	int64 pruned = file_reader_info(scan->reader)->groups_pruned;
	int64 skipped = file_reader_info(scan->reader)->rows_skipped;
	MemoryContext context = scan->task->context;

	scan->spec.counters->row_groups_pruned += pruned - scan->groups_pruned;
	scan->groups_pruned = pruned;
	scan->spec.counters->rows_in_skipped_pages += skipped - scan->rows_skipped;
	scan->rows_skipped = skipped;
	if (found)
		return true;
	scan_file_check_end(&scan->task->file, position);
	scan->task = NULL;
	MemoryContextDelete(context);
	return false;
}

static bool
advance(BatchScan *scan)
{
	if (scan->queue == NULL)
		scan->queue = task_queue_create(&scan->spec);
	while (scan->task == NULL || !advance_in_file(scan))
	{
		scan->task = task_queue_take(scan->queue);
		if (scan->task == NULL)
			return false;
		open_file(scan);
	}
	return true;
}

/* The cheapest test comes first, and the one that may have to load delete files last. */
static void
select_rows(BatchScan *scan)
{
	ScanCounters *counters = scan->spec.counters;
	Selection *rows = &scan->rows;
	int undeleted;
	int passing;

	deleted_rows_select(&scan->deleted, scan->span, rows);
	undeleted = rows->count;
	batch_filter_apply(scan->filter, scan->reader, rows);
	passing = rows->count;
	if (scan->equality != NULL)
		equality_check_apply(scan->equality, scan->reader, rows);
	counters->rows_examined += scan->span.count;
	counters->rows_deleted += scan->span.count - undeleted + passing - rows->count;
	counters->rows_filtered += undeleted - passing;
}

Selection *
batch_scan_next(BatchScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	IoCounters before = io_counters;

	MemoryContextReset(scan->batch_context);
	memset(scan->vectors, 0, sizeof(Vector *) * scan->spec.columns->count);
	scan->rows.count = 0;
	while (scan->rows.count == 0 && advance(scan))
		select_rows(scan);
	io_counters_charge(&scan->spec.counters->io, &before);
	MemoryContextSwitchTo(caller);
	return scan->rows.count > 0 ? &scan->rows : NULL;
}

/* first, first + step, ... in the rows where `stored` (may be NULL) has no value. */
static const Vector *
fill_in_longs(const BatchScan *scan, const Vector *stored, int64 first, int64 step)
{
	Vector *vector = vector_create(ICE_TYPE(ICE_LONG), scan->span.count);
	int64 *values = vector->values;

	for (int i = 0; i < scan->rows.count; i++)
	{
		int row = scan->rows.rows[i];

		if (stored == NULL || vector_is_null(stored, row))
			values[row] = first + step * row;
		else
			values[row] = ((const int64 *) stored->values)[vector_slot(stored, row)];
	}
	return vector;
}

/* Row lineage is stored only for rows that were rewritten; the others inherit it. */
static const Vector *
metadata_column(const BatchScan *scan, const ScanColumn *column, const Vector *stored)
{
	const ScanTask *task = scan->task;
	IceValue value;

	switch (column->metadata)
	{
		case METADATA_COLUMN_POS:
			return fill_in_longs(scan, NULL, scan->span.first, 1);
		case METADATA_COLUMN_ROW_ID:
			if (task->first_row_id < 0)
				return stored;
			return fill_in_longs(scan, stored, task->first_row_id + scan->span.first, 1);
		case METADATA_COLUMN_LAST_UPDATED_SEQUENCE_NUMBER:
			if (task->first_row_id < 0)
				return stored;
			return fill_in_longs(scan, stored, task->file.sequence_number, 0);
		case METADATA_COLUMN_FILE:
			value = ICE_BYTES(bytes_of_string(task->file.path));
			break;
		case METADATA_COLUMN_PARTITION:
			value = ICE_BYTES(task->partition_json);
			break;
		default:
			value =
				task->snapshot_id != ICE_NO_SNAPSHOT ? ICE_INTEGER(task->snapshot_id) : ICE_NULL;
	}
	return vector_constant(column->field->type, value, scan->span.count);
}

const Vector *
batch_scan_column(BatchScan *scan, int index)
{
	const ScanColumn *column = &scan->spec.columns->columns[index];
	IoCounters before = io_counters;
	const Vector *vector = NULL;

	if (scan->vectors[index] != NULL)
		return scan->vectors[index];
	if (scan->field_of_column[index] >= 0)
		vector = file_reader_column(scan->reader, scan->field_of_column[index], &scan->rows);
	if (column->metadata != METADATA_COLUMN_NONE)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->batch_context);

		vector = metadata_column(scan, column, vector);
		MemoryContextSwitchTo(caller);
	}
	io_counters_charge(&scan->spec.counters->io, &before);
	scan->vectors[index] = vector;
	return vector;
}

const char *
batch_scan_file(const BatchScan *scan, int64 *first)
{
	*first = scan->span.first;
	return scan->task->file.path;
}

BatchFilter *
batch_scan_compile_filter(const BatchScan *scan, const Predicate *predicate)
{
	return batch_filter_create(predicate, scan->fields, scan->field_count);
}

void
batch_scan_apply_filter(BatchScan *scan, BatchFilter *filter, Selection *rows)
{
	IoCounters before = io_counters;

	batch_filter_decode(filter, scan->reader, &scan->rows);
	batch_filter_apply(filter, scan->reader, rows);
	io_counters_charge(&scan->spec.counters->io, &before);
}

void
batch_scan_push_table(const BatchScan *scan, ErrorScope *scope)
{
	error_scope_push(scope, "foreign table", scan->spec.table->name);
}

void
batch_scan_report_place(const BatchScan *scan, const ScanColumn *column)
{
	const IceSnapshot *snapshot = scan->spec.version.snapshot;

	if (column != NULL && scan->task != NULL)
		errcontext("column \"%s\" in file \"%s\"", column->name, scan->task->file.path);
	if (geterrcode() == ERRCODE_UNDEFINED_FILE && snapshot != NULL)
		errhint("Snapshot " INT64_FORMAT " needs this file. If that snapshot has been expired "
				"meanwhile, run the statement again.",
				snapshot->id);
}
