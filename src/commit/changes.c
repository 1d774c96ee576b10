/*
 * changes.c
 *		What one write does to a table's files, and what several do together.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "commit/changes.h"

typedef struct Netting
{
	NetChanges net; /* `added` is still to be filled */
	int64 snapshot_id;
	List *added;
	BytesMap *live;			   /* a file's key to its NewFile, or to NULL once it is dropped */
	BytesMap *deletes_by_path; /* a data file's path to a List of the NewFiles that name only it */
} Netting;

FileSet *
file_changes_touched(const FileChanges *changes)
{
	FileSet *set = file_set_create();
	ListCell *cell;

	foreach (cell, changes->deleted_from)
		file_set_add(set, lfirst(cell));
	foreach (cell, changes->removed)
		if (((FileRef *) lfirst(cell))->content == CONTENT_DATA)
			file_set_add(set, lfirst(cell));
	return set;
}

static void **
live_slot(Netting *netting, const NewFile *file)
{
	return bytes_map_slot(netting->live, file_key(file->path, file->format, file->content_offset));
}

static void
net_clear_deletes(Netting *netting, const FileRef *data_file)
{
	void **deletes = bytes_map_slot(netting->deletes_by_path, data_file->key);
	ListCell *cell;

	foreach (cell, (List *) *deletes)
		*live_slot(netting, lfirst(cell)) = NULL;
	*deletes = NIL;
	if (data_file->snapshot_id != netting->snapshot_id)
		netting->net.cleared = lappend(netting->net.cleared, (void *) data_file);
}

static void
net_remove(Netting *netting, const FileRef *file)
{
	if (file->snapshot_id == netting->snapshot_id)
		*bytes_map_slot(netting->live, file->key) = NULL;
	else
		netting->net.removed = lappend(netting->net.removed, (void *) file);
	if (file->content == CONTENT_DATA)
		net_clear_deletes(netting, file);
}

static void
net_add(Netting *netting, NewFile *file, const FileSet *touched)
{
	if (file->referenced_data_file != NULL)
	{
		Bytes target = bytes_of_string(file->referenced_data_file);
		const FileRef *data_file = touched != NULL ? file_set_get(touched, target) : NULL;
		void **deletes;

		if (data_file == NULL)
			elog(ERROR, "a delete file names a data file that its write has not declared");
		net_clear_deletes(netting, data_file);
		deletes = bytes_map_slot(netting->deletes_by_path, target);
		*deletes = lappend(*deletes, file);
	}
	*live_slot(netting, file) = file;
	netting->added = lappend(netting->added, file);
}

NetChanges
net_changes_of(const List *changes, int64 snapshot_id)
{
	Netting netting = {.snapshot_id = snapshot_id,
					   .live = bytes_map_create(),
					   .deletes_by_path = bytes_map_create()};
	ListCell *cell;
	ListCell *file;

	foreach (cell, changes)
	{
		const FileChanges *one = lfirst(cell);
		const FileSet *touched = one->deleted_from != NIL ? file_changes_touched(one) : NULL;

		CHECK_FOR_INTERRUPTS();
		foreach (file, one->removed)
			net_remove(&netting, lfirst(file));
		foreach (file, one->added)
			net_add(&netting, lfirst(file), touched);
	}
	foreach (file, netting.added)
		if (*live_slot(&netting, lfirst(file)) != NULL)
			netting.net.added = lappend(netting.net.added, lfirst(file));
	return netting.net;
}

static void *
array_copy(const void *elements, int count, size_t size)
{
	return (void *) bytes_copy(bytes_make(elements, count * size)).data;
}

static Bytes
bound_copy(Bytes bound)
{
	return bound.data != NULL ? bytes_copy(bound) : bound;
}

NewFile *
new_file_copy(const NewFile *file, const IcePartitionSpec *spec)
{
	NewFile *copy = array_copy(file, 1, sizeof(NewFile));
	IceValue *partition = palloc(sizeof(IceValue) * spec->field_count);
	ColumnMetrics *metrics = array_copy(file->metrics, file->metrics_count, sizeof(ColumnMetrics));

	if (file->partition_count != spec->field_count)
		elog(ERROR, "a new file's partition tuple does not fit its spec");
	for (int i = 0; i < spec->field_count; i++)
		partition[i] = ice_value_copy(spec->fields[i].result_type, file->partition[i]);
	for (int i = 0; i < file->metrics_count; i++)
	{
		metrics[i].lower = bound_copy(metrics[i].lower);
		metrics[i].upper = bound_copy(metrics[i].upper);
	}
	copy->path = pstrdup(file->path);
	copy->partition = partition;
	copy->metrics = metrics;
	copy->split_offsets = array_copy(file->split_offsets, file->split_offset_count, sizeof(int64));
	if (file->referenced_data_file != NULL)
		copy->referenced_data_file = pstrdup(file->referenced_data_file);
	return copy;
}
