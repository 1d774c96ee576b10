/*
 * file_set.c
 *		Files of a table that must be found again in a later snapshot.
 */
#include "postgres.h"

#include "commit/file_set.h"
#include "table/prune.h"

/* What the set's files of one spec have in common. */
typedef struct SpecFilter
{
	const IcePartitionSpec *spec;
	const Predicate *partitions;
	int64 least_sequence_number;
} SpecFilter;

Bytes
file_key(const char *path, FileFormat format, int64 content_offset)
{
	size_t length = strlen(path) + 1;
	char *key;

	if (format != FORMAT_PUFFIN)
		return bytes_of_string(path);
	key = palloc(length + sizeof(int64));
	memcpy(key, path, length);
	memcpy(key + length, &content_offset, sizeof(int64));
	return bytes_make(key, length + sizeof(int64));
}

FileRef *
file_ref_make(const ContentFile *file, const IcePartitionSpec *spec)
{
	FileRef *ref = palloc(sizeof(FileRef));
	StringInfoData partition_key;

	initStringInfo(&partition_key);
	content_file_append_partition_key(&partition_key, file, spec);
	*ref = (FileRef){.path = pstrdup(file->path),
					 .content = file->content,
					 .snapshot_id = file->snapshot_id,
					 .data_sequence_number = file->data_sequence_number,
					 .spec_id = spec->id,
					 .partition_key = bytes_copy(bytes_make(partition_key.data, partition_key.len)),
					 .partition_count = spec->field_count,
					 .partition = palloc0(sizeof(PartitionValue) * spec->field_count)};
	pfree(partition_key.data);
	ref->key = file_key(ref->path, file->format, file->content_offset);
	for (int i = 0; i < spec->field_count; i++)
	{
		IceType type = spec->fields[i].result_type;
		IceValue value;

		if (type.kind != ICE_UNKNOWN && content_file_try_partition_value(file, spec, i, &value))
			ref->partition[i] = (PartitionValue){type, ice_value_copy(type, value)};
	}
	return ref;
}

Bytes
delete_file_target(const ContentFile *file)
{
	ColumnMetrics paths;

	if (file->content != CONTENT_POSITION_DELETES)
		return bytes_make(NULL, 0);
	if (file->referenced_data_file != NULL)
		return bytes_of_string(file->referenced_data_file);
	if (content_file_metrics(file, ICE_FIELD_DELETE_FILE_PATH, &paths) && paths.lower.length > 0 &&
		bytes_equal(paths.lower, paths.upper))
		return paths.lower;
	return bytes_make(NULL, 0);
}

FileSet *
file_set_create(void)
{
	FileSet *set = palloc(sizeof(FileSet));

	*set = (FileSet){CurrentMemoryContext, NIL, bytes_map_create()};
	return set;
}

void
file_set_add(FileSet *set, const FileRef *file)
{
	void **slot = bytes_map_slot(set->by_key, file->key);

	if (*slot != NULL)
		return;
	*slot = (void *) file;
	set->files = lappend(set->files, *slot);
}

const FileRef *
file_set_get(const FileSet *set, Bytes key)
{
	return key.data != NULL ? bytes_map_get(set->by_key, key) : NULL;
}

const FileRef *
file_set_find(const FileSet *set, const ContentFile *file)
{
	return file_set_get(set, file_key(file->path, file->format, file->content_offset));
}

/* Holds for the value that each of the files has in one field of their tuples. */
static const Predicate *
field_filter(const List *files, const IcePartitionSpec *spec, int index)
{
	const PartitionField *field = &spec->fields[index];
	IceValue *values = palloc(sizeof(IceValue) * list_length(files));
	const Predicate *filter = predicate_constant(false);
	int count = 0;
	ListCell *cell;

	if (field->transform == TRANSFORM_VOID || field->result_type.kind == ICE_UNKNOWN)
		return predicate_constant(true);
	foreach (cell, files)
	{
		const FileRef *file = lfirst(cell);

		if (index >= file->partition_count ||
			!ice_type_equal(file->partition[index].type, field->result_type))
			return predicate_constant(true);
		if (!file->partition[index].value.is_null)
			values[count++] = file->partition[index].value;
	}
	if (count > 0)
		filter = predicate_leaf(PRED_IN, field->id, field->result_type, values, count);
	if (count < list_length(files))
		filter = predicate_combine(
			PRED_OR, filter, predicate_leaf(PRED_IS_NULL, field->id, field->result_type, NULL, 0));
	return filter;
}

static SpecFilter *
spec_filter_make(const FileSet *set, const IcePartitionSpec *spec)
{
	SpecFilter *filter = palloc(sizeof(SpecFilter));
	List *files = NIL;
	ListCell *cell;

	*filter = (SpecFilter){spec, predicate_constant(true), PG_INT64_MAX};
	foreach (cell, set->files)
	{
		FileRef *file = lfirst(cell);

		if (file->spec_id != spec->id)
			continue;
		files = lappend(files, file);
		filter->least_sequence_number =
			Min(filter->least_sequence_number, file->data_sequence_number);
	}
	for (int i = 0; i < spec->field_count; i++)
		filter->partitions =
			predicate_combine(PRED_AND, filter->partitions, field_filter(files, spec, i));
	return filter;
}

static const SpecFilter *
spec_filter(FileSet *set, int32 spec_id, const TableMetadata *metadata)
{
	MemoryContext caller;
	ListCell *cell;

	foreach (cell, set->filters)
		if (((SpecFilter *) lfirst(cell))->spec->id == spec_id)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(set->context);
	set->filters =
		lappend(set->filters, spec_filter_make(set, table_metadata_spec(metadata, spec_id)));
	MemoryContextSwitchTo(caller);
	return llast(set->filters);
}

bool
file_set_might_meet(FileSet *set, const ManifestFile *listed, const TableMetadata *metadata)
{
	const SpecFilter *filter;

	if (set->files == NIL || listed->spec_id < 0)
		return set->files != NIL;
	filter = spec_filter(set, listed->spec_id, metadata);
	return listed->sequence_number >= filter->least_sequence_number &&
		   manifest_might_match(listed, filter->spec, filter->partitions);
}
