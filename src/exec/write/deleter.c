/*
 * deleter.c
 *		From marked rows to position delete files, deletion vectors and dropped files.
 *
 * Each data file gets one delete file or vector, which also has its earlier position deletes and
 * replaces those that were for it alone.  A data file that has no row left is dropped instead.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "exec/deletes/position_deletes.h"
#include "exec/write/deleter.h"
#include "exec/write/output_file.h"
#include "format/puffin_writer.h"

#define WORD_BITS 64

typedef struct Deleter
{
	MemoryContext context;
	TableWrite *write;
	TableVersion version;
	RowMarks *marks;
	DeleteStore store;
	PositionDeletes *earlier;
	FileSettings *settings;

	/* In version 3, from the first vector on: */
	const char *puffin_path;
	ByteSink *sink;
	PuffinWriter *puffin;
	List *vectors; /* of NewFile, which lack the file's size until it is finished */
} Deleter;

static IceField delete_fields[] = {
	{ICE_FIELD_DELETE_FILE_PATH, "file_path", {ICE_STRING}, true},
	{ICE_FIELD_DELETE_POS, "pos", {ICE_LONG}, true},
};
static const IceField delete_schema = {
	ICE_NO_FIELD_ID, "", {ICE_STRUCT}, true, .child_count = lengthof(delete_fields), delete_fields};

static bool
is_touched(const MarkedFile *file)
{
	return file != NULL && (file->is_whole || file->count > 0);
}

static void
refuse_second_change(void)
{
	ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
			errmsg("row to be changed was already changed by another part of the current command"),
			errhint("Change a row only once in a statement, with its WITH queries, functions and "
					"BEFORE triggers."));
}

static void
gather_earlier_deletes(Deleter *deleter)
{
	PruneCounters ignored = {0};
	FilePlan *plan = file_plan_begin(&deleter->version, deleter->marks->filter, true, &ignored);
	const IcePartitionSpec *spec;
	ContentFile entry;
	MemoryContext caller;

	deleter->store.context =
		AllocSetContextCreate(deleter->context, "iceberg_fdw deletes", ALLOCSET_START_SMALL_SIZES);
	deleter->store.state = deleter->version.state;
	deleter->store.files_read = palloc0(sizeof(int64));
	caller = MemoryContextSwitchTo(deleter->store.context);
	deleter->earlier = position_deletes_create(&deleter->store);
	while (file_plan_next(plan, &entry, &spec))
	{
		delete_store_reserve(&deleter->store, 0);
		if (entry.content == CONTENT_POSITION_DELETES)
			position_deletes_add(deleter->earlier, &entry, spec);
	}
	MemoryContextSwitchTo(caller);
}

/* Adds the marked rows to those that were deleted before, and returns how many there are in all. */
static int64
merge_rows(DeletedRows *deleted, const MarkedFile *file)
{
	int64 count = 0;

	deleted_rows_extend(deleted, file->rows.word_count);
	for (int64 i = 0; i < deleted->word_count; i++)
	{
		uint64 marked = i < file->rows.word_count ? file->rows.words[i] : 0;

		if ((deleted->words[i] & (file->is_whole ? PG_UINT64_MAX : marked)) != 0)
			refuse_second_change();
		deleted->words[i] |= marked;
		count += pg_popcount64(deleted->words[i]);
	}
	return count;
}

/* A manifest's count is believed only if exactly the positions below it are deleted. */
static bool
covers_file(const DeletedRows *deleted, int64 count, int64 record_count)
{
	int64 last = deleted->word_count - 1;

	if (count != record_count)
		return false;
	while (deleted->words[last] == 0)
		last--;
	return last * WORD_BITS + pg_leftmost_one_pos64(deleted->words[last]) == count - 1;
}

static IceValue *
partition_of(const ContentFile *entry, const IcePartitionSpec *spec)
{
	IceValue *values = palloc(sizeof(IceValue) * spec->field_count);

	for (int i = 0; i < spec->field_count; i++)
	{
		const PartitionField *field = &spec->fields[i];

		if (field->transform == TRANSFORM_UNKNOWN)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot delete from a file with partition field \"%s\"",
						   string_for_message(field->name)),
					errdetail("Its transform is not known, or its source column is gone."));
		values[i] =
			ice_value_copy(field->result_type, content_file_partition_value(entry, spec, i));
	}
	return values;
}

static void
add_vector(Deleter *deleter, const MarkedFile *file, const ContentFile *entry,
		   const IcePartitionSpec *spec, DeletedRows deleted, int64 count)
{
	MemoryContext caller = MemoryContextSwitchTo(deleter->context);
	NewFile *vector = palloc(sizeof(NewFile));
	ByteRange range;

	if (deleter->puffin == NULL)
	{
		deleter->sink = file_settings_create_file(deleter->settings, NULL, NULL, "puffin",
												  &deleter->puffin_path);
		deleter->puffin = puffin_writer_create(deleter->sink);
	}
	range =
		puffin_writer_add_vector(deleter->puffin, file->path, deleted.words, deleted.word_count);
	*vector = (NewFile){.content = CONTENT_POSITION_DELETES,
						.format = FORMAT_PUFFIN,
						.path = deleter->puffin_path,
						.record_count = count,
						.spec_id = spec->id,
						.partition_count = spec->field_count,
						.partition = partition_of(entry, spec),
						.sort_order_id = -1,
						.referenced_data_file = file->path,
						.content_offset = range.offset,
						.content_size = range.length};
	deleter->vectors = lappend(deleter->vectors, vector);
	MemoryContextSwitchTo(caller);
}

static void
finish_vectors(Deleter *deleter)
{
	ListCell *cell;

	puffin_writer_finish(deleter->puffin);
	foreach (cell, deleter->vectors)
	{
		((NewFile *) lfirst(cell))->file_size = deleter->sink->size;
		table_write_add_file(deleter->write, lfirst(cell));
	}
}

static void
add_position_file(const Deleter *deleter, const ContentFile *entry, const IcePartitionSpec *spec,
				  DeletedRows deleted)
{
	OutputFile *file = output_file_create(deleter->settings, spec, partition_of(entry, spec));
	Vector *positions = vector_create(ICE_TYPE(ICE_LONG), ICE_BATCH_ROWS);
	const Vector *columns[] = {vector_constant(ICE_TYPE(ICE_STRING),
											   ICE_BYTES(bytes_of_string(entry->path)),
											   ICE_BATCH_ROWS),
							   positions};
	Selection rows = {0};

	for (int64 i = 0; i < deleted.word_count; i++)
	{
		for (uint64 word = deleted.words[i]; word != 0; word &= word - 1)
		{
			((int64 *) positions->values)[rows.count] =
				i * WORD_BITS + pg_rightmost_one_pos64(word);
			rows.rows[rows.count] = (uint16) rows.count;
			rows.count++;
		}
		if (rows.count > ICE_BATCH_ROWS - WORD_BITS || i == deleted.word_count - 1)
		{
			parquet_writer_add(file->parquet, columns, rows.rows, rows.count);
			rows.count = 0;
		}
	}
	file->entry.referenced_data_file = entry->path;
	output_file_finish(file);
}

static void
look_up(const RowMarks *marks, MarkedFile *file, const ContentFile *entry,
		const IcePartitionSpec *spec)
{
	MemoryContext caller = MemoryContextSwitchTo(marks->context);

	ice_check(!file->is_found, "data file \"%s\" is listed twice", entry->path);
	file->is_found = true;
	file->first_row_id = entry->first_row_id;
	scan_file_init(&file->file, entry, spec);
	MemoryContextSwitchTo(caller);
}

static void
delete_from_file(Deleter *deleter, MarkedFile *file, const ContentFile *entry,
				 const IcePartitionSpec *spec)
{
	DeletedRows deleted;
	int64 count;

	look_up(deleter->marks, file, entry, spec);
	deleted = position_deletes_collect(deleter->earlier, &file->file, PG_UINT32_MAX, false);
	count = merge_rows(&deleted, file);
	if (file->is_whole || covers_file(&deleted, count, entry->record_count))
	{
		table_write_remove_file(deleter->write, entry);
		return;
	}
	table_write_deletes_from(deleter->write, entry);
	if (table_metadata_format_version(deleter->version.state->metadata) >= 3)
		add_vector(deleter, file, entry, spec, deleted, count);
	else
		add_position_file(deleter, entry, spec, deleted);
}

static void
delete_from_files(Deleter *deleter, int file_count)
{
	PruneCounters ignored = {0};
	FilePlan *plan = file_plan_begin(&deleter->version, deleter->marks->filter, false, &ignored);
	MemoryContext scratch =
		AllocSetContextCreate(deleter->context, "iceberg_fdw delete file", ALLOCSET_DEFAULT_SIZES);
	const IcePartitionSpec *spec;
	ContentFile entry;

	while (file_plan_next(plan, &entry, &spec))
	{
		MarkedFile *file =
			bytes_map_get(deleter->marks->files_by_path, bytes_of_string(entry.path));

		if (!is_touched(file))
			continue;
		MemoryContextSwitchTo(scratch);
		delete_from_file(deleter, file, &entry, spec);
		MemoryContextSwitchTo(deleter->context);
		MemoryContextReset(scratch);
		file_count--;
	}
	if (file_count > 0)
		refuse_second_change();
}

void
delete_marked_rows(TableWrite *write, RowMarks *marks)
{
	Deleter deleter = {.write = write, .marks = marks};
	MemoryContext caller;
	int file_count = 0;
	ListCell *cell;

	foreach (cell, marks->files)
		file_count += is_touched(lfirst(cell));
	if (file_count == 0)
		return;
	deleter.context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw deleter", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(deleter.context);
	table_write_set_filter(write, marks->filter);
	deleter.version = table_write_catch_up(write);
	deleter.settings = file_settings_create(write, CONTENT_POSITION_DELETES, &delete_schema);
	gather_earlier_deletes(&deleter);
	delete_from_files(&deleter, file_count);
	if (deleter.puffin != NULL)
		finish_vectors(&deleter);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(deleter.context);
}
