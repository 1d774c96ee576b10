/*
 * equality_deletes.c
 *		Which equality deletes apply to a data file, and reading their keys.
 *
 * The files that share a partition and key columns form a group with one hash table, so a row is
 * looked up once per group, however many files there are.  A file's rank is its place in the
 * group by sequence number: a row is deleted if its key has the rank of a newer file than its own.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/bytes_map.h"
#include "exec/deletes/equality_deletes.h"
#include "exec/deletes/key_table.h"

/* Key columns, each as a top-level field that is cut down to the structs that lead to it. */
typedef struct KeyFields
{
	int count;
	const int32 *ids;
	const IceField **fields;
} KeyFields;

typedef struct EqualityFile
{
	DeleteFile base;
	uint32 rank;
} EqualityFile;

typedef struct DeleteGroup
{
	const KeyFields *key;
	List *files; /* of EqualityFile; by sequence number once `keys` exists */
	KeyTable *keys;
	int first_loaded; /* all files from this one on are in `keys` */
} DeleteGroup;

struct EqualityDeletes
{
	const DeleteStore *store;
	BytesMap *key_fields;		   /* ids to KeyFields */
	BytesMap *groups_by_partition; /* partition key to a List of DeleteGroup */
	List *global_groups;
};

typedef struct GroupCheck
{
	const DeleteStore *store;
	DeleteGroup *group;
	int first_file; /* that is newer than the data file */
	int first_column;
} GroupCheck;

struct EqualityCheck
{
	List *groups; /* of GroupCheck */
	MemoryContext scratch;
};

EqualityDeletes *
equality_deletes_create(const DeleteStore *store)
{
	EqualityDeletes *deletes = palloc(sizeof(EqualityDeletes));

	*deletes = (EqualityDeletes){store, bytes_map_create(), bytes_map_create(), NIL};
	return deletes;
}

/* The child of the struct that is the key or leads to it through structs; NULL if none does. */
static IceField *
path_to_key(const IceField *parent, int32 id)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		const IceField *child = &parent->children[i];
		IceField *inner = child->type.kind == ICE_STRUCT ? path_to_key(child, id) : NULL;
		bool is_key =
			child->id == id && !ice_type_is_nested(child->type) && child->type.kind != ICE_VARIANT;
		IceField *copy;

		if (!is_key && inner == NULL)
			continue;
		copy = palloc(sizeof(IceField));
		*copy = *child;
		copy->children = inner;
		copy->child_count = inner != NULL;
		return copy;
	}
	return NULL;
}

static const KeyFields *
key_fields_of(EqualityDeletes *deletes, const ContentFile *entry)
{
	Bytes ids = bytes_make(entry->equality_ids, sizeof(int32) * entry->equality_id_count);
	KeyFields *key;

	ice_check(entry->equality_id_count > 0, "equality delete file \"%s\" has no key columns",
			  entry->path);
	key = bytes_map_get(deletes->key_fields, ids);
	if (key != NULL)
		return key;
	key = palloc(sizeof(KeyFields));
	*key = (KeyFields){entry->equality_id_count, (const int32 *) bytes_copy(ids).data,
					   palloc(sizeof(IceField *) * entry->equality_id_count)};
	for (int i = 0; i < key->count; i++)
	{
		const IceField *schema =
			table_metadata_schema_with_field(deletes->store->state->metadata, key->ids[i]);

		key->fields[i] = schema != NULL ? path_to_key(schema, key->ids[i]) : NULL;
		ice_check(
			key->fields[i] != NULL,
			"equality delete file \"%s\" has key field %d, which no schema of the table has as a primitive",
			entry->path, key->ids[i]);
	}
	*bytes_map_slot(deletes->key_fields, ids) = key;
	return key;
}

static DeleteGroup *
find_group(List **groups, const KeyFields *key)
{
	DeleteGroup *group;
	ListCell *cell;

	foreach (cell, *groups)
	{
		group = lfirst(cell);
		if (group->key == key)
			return group;
	}
	group = palloc0(sizeof(DeleteGroup));
	group->key = key;
	*groups = lappend(*groups, group);
	return group;
}

void
equality_deletes_add(EqualityDeletes *deletes, const ContentFile *entry,
					 const IcePartitionSpec *spec)
{
	EqualityFile *file = palloc0(sizeof(EqualityFile));
	const KeyFields *key = key_fields_of(deletes, entry);
	List **groups = &deletes->global_groups;
	DeleteGroup *group;

	scan_file_init(&file->base.file, entry, spec);
	if (!partition_spec_is_unpartitioned(spec))
		groups =
			(List **) bytes_map_slot(deletes->groups_by_partition, file->base.file.partition_key);
	group = find_group(groups, key);
	group->files = lappend(group->files, file);
}

static int64
sequence_number_of(const ListCell *cell)
{
	return ((const EqualityFile *) lfirst(cell))->base.file.sequence_number;
}

static int
compare_by_sequence_number(const ListCell *a, const ListCell *b)
{
	return (sequence_number_of(a) > sequence_number_of(b)) -
		   (sequence_number_of(a) < sequence_number_of(b));
}

static void
group_prepare(const DeleteStore *store, DeleteGroup *group)
{
	list_sort(group->files, compare_by_sequence_number);
	for (int i = 0; i < list_length(group->files); i++)
		((EqualityFile *) list_nth(group->files, i))->rank = i + 1;
	group->first_loaded = list_length(group->files);
	group->keys = key_table_create(store, group->key->count);
}

static int
first_file_after(const DeleteGroup *group, int64 sequence_number)
{
	int low = 0;
	int high = list_length(group->files);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (sequence_number_of(list_nth_cell(group->files, middle)) <= sequence_number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
append_columns(ReadRequest *request, const KeyFields *key)
{
	const IceField **columns = palloc(sizeof(IceField *) * (request->column_count + key->count));

	for (int i = 0; i < request->column_count; i++)
		columns[i] = request->columns[i];
	for (int i = 0; i < key->count; i++)
		columns[request->column_count++] = key->fields[i];
	request->columns = columns;
}

/* The groups that have a file that is newer than the data file. */
static List *
applying_groups(EqualityDeletes *deletes, const ScanFile *data)
{
	List *groups = list_concat_copy(
		deletes->global_groups, bytes_map_get(deletes->groups_by_partition, data->partition_key));
	ListCell *cell;

	foreach (cell, groups)
	{
		DeleteGroup *group = lfirst(cell);

		if (group->keys == NULL)
			group_prepare(deletes->store, group);
		if (first_file_after(group, data->sequence_number) == list_length(group->files))
			groups = foreach_delete_current(groups, cell);
	}
	return groups;
}

bool
equality_deletes_may_apply(EqualityDeletes *deletes, const ScanFile *data)
{
	List *groups = applying_groups(deletes, data);
	bool has_groups = groups != NIL;

	list_free(groups);
	return has_groups;
}

EqualityCheck *
equality_check_create(EqualityDeletes *deletes, const ScanFile *data, ReadRequest *request)
{
	EqualityCheck *check = palloc0(sizeof(EqualityCheck));
	List *groups = applying_groups(deletes, data);
	ListCell *cell;

	foreach (cell, groups)
	{
		DeleteGroup *group = lfirst(cell);
		GroupCheck *applying = palloc(sizeof(GroupCheck));

		*applying =
			(GroupCheck){deletes->store, group, first_file_after(group, data->sequence_number),
						 request->column_count};
		append_columns(request, group->key);
		check->groups = lappend(check->groups, applying);
	}
	if (check->groups == NIL)
		return NULL;
	check->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw keys", ALLOCSET_DEFAULT_SIZES);
	return check;
}

/* Follows the structs down to the key, gathering their NULLs. */
static KeyColumn
key_column(const Vector *vector)
{
	KeyColumn column = {vector, vector->nulls};

	while (column.vector->type.kind == ICE_STRUCT && column.vector->child_count > 0)
	{
		const Vector *child = column.vector->children[0];
		bool *nulls = palloc(child->count);

		for (int row = 0; row < child->count; row++)
			nulls[row] = (column.nulls != NULL && column.nulls[row]) || vector_is_null(child, row);
		column = (KeyColumn){child, nulls};
	}
	return column;
}

static KeyColumn *
read_keys(const KeyFields *key, FileReader *reader, int first_column, const Selection *rows)
{
	KeyColumn *columns = palloc(sizeof(KeyColumn) * key->count);

	for (int i = 0; i < key->count; i++)
		columns[i] = key_column(file_reader_column(reader, first_column + i, rows));
	return columns;
}

/* Read as NULL, a missing key column would delete other rows than were meant. */
static void
require_key_columns(const KeyFields *key, const ScanFile *file, const FileReader *reader)
{
	for (int i = 0; i < key->count; i++)
	{
		bool found = file_reader_has_field(reader, key->ids[i]);

		for (int c = 0; c < file->constant_count; c++)
			found |= file->constants[c].id == key->ids[i];
		ice_check(found, "equality delete file \"%s\" lacks its key field %d", file->path,
				  key->ids[i]);
	}
}

static void
load_file(void *arg, DeleteFile *file)
{
	const GroupCheck *check = arg;
	const KeyFields *key = check->group->key;
	ReadRequest request = {key->count, key->fields, check->store->name_mapping};
	FileReader *reader = scan_file_read(&file->file, file->source, request);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw keys", ALLOCSET_DEFAULT_SIZES);
	int64 position = 0;
	RowSpan span;

	require_key_columns(key, &file->file, reader);
	MemoryContextSwitchTo(scratch);
	while (file_reader_next(reader, &span))
	{
		key_table_add(check->group->keys, read_keys(key, reader, 0, NULL), span.count,
					  ((EqualityFile *) file)->rank);
		position = span.first + span.count;
		MemoryContextReset(scratch);
	}
	scan_file_check_end(&file->file, position);
}

static void
group_check_apply(GroupCheck *check, FileReader *reader, Selection *rows)
{
	DeleteGroup *group = check->group;

	if (check->first_file < group->first_loaded)
	{
		delete_files_load(check->store, list_copy_tail(group->files, check->first_file), load_file,
						  check);
		group->first_loaded = check->first_file;
	}
	key_table_remove_matches(group->keys, read_keys(group->key, reader, check->first_column, rows),
							 check->first_file, rows);
}

void
equality_check_apply(EqualityCheck *check, FileReader *reader, Selection *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(check->scratch);

	for (int i = 0; i < list_length(check->groups) && rows->count > 0; i++)
		group_check_apply(list_nth(check->groups, i), reader, rows);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(check->scratch);
}
