/*
 * records.c
 *		Reading the records of a manifest or a manifest list.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/limits.h"
#include "table/records.h"

void
records_open(RecordReader *reader, StringInfo blob, Bytes file, const char *what, const char *path)
{
	reader->context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg manifest", ALLOCSET_DEFAULT_SIZES);
	reader->caller = MemoryContextSwitchTo(reader->context);
	reader->blob = blob;
	reader->what = what;
	reader->path = error_printable(path, strlen(path));
	reader->file = file_reader_open(FORMAT_AVRO, byte_source_in_memory(file, reader->path));
	error_scope_push(&reader->scope, what, reader->path);
}

/* Java long called the three counts of files "added_data_files_count" and so on. */
static const char *
older_name(const char *name)
{
	const char *suffix = strstr(name, "_files_count");

	return suffix != NULL ? psprintf("%.*s_data%s", (int) (suffix - name), name, suffix) : name;
}

static void
map_names(NameMapping *parent, const IceField *fields, int count)
{
	parent->child_count = count;
	parent->children = palloc0(sizeof(NameMapping) * count);
	for (int i = 0; i < count; i++)
	{
		NameMapping *node = &parent->children[i];

		node->id = fields[i].id;
		node->name_count = 2;
		node->names = palloc(sizeof(char *) * node->name_count);
		node->names[0] = fields[i].name;
		node->names[1] = older_name(fields[i].name);
		map_names(node, fields[i].children, fields[i].child_count);
	}
}

void
records_start(RecordReader *reader, const IceField *fields, int count)
{
	const IceField **columns = palloc(sizeof(IceField *) * count);
	NameMapping *mapping = palloc0(sizeof(NameMapping));
	ReadRequest *request = palloc(sizeof(ReadRequest));

	for (int i = 0; i < count; i++)
		columns[i] = &fields[i];
	map_names(mapping, fields, count);
	*request = (ReadRequest){.column_count = count, .columns = columns, .name_mapping = mapping};
	reader->field_count = count;
	reader->columns = palloc(sizeof(Vector *) * count);
	error_scope_pop(&reader->scope);
	file_reader_start(reader->file, request);
	error_scope_push(&reader->scope, reader->what, reader->path);
}

/* The file reader names the file in its own errors, so our line of context steps aside. */
bool
records_next_batch(RecordReader *reader)
{
	size_t decoded = MemoryContextMemAllocated(reader->context, false);
	RowSpan span;
	bool found;

	/* Compressed records can stand for any number of entries. */
	limit_check_metadata(decoded + reader->blob->len, "decoded metadata");
	read_memory_check(decoded + reader->blob->maxlen);

	error_scope_pop(&reader->scope);
	found = file_reader_next(reader->file, &span);
	reader->row_count = found ? span.count : 0;
	for (int i = 0; found && i < reader->field_count; i++)
		reader->columns[i] = file_reader_column(reader->file, i, NULL);
	error_scope_push(&reader->scope, reader->what, reader->path);
	return found;
}

void
records_close(RecordReader *reader)
{
	error_scope_pop(&reader->scope);
	MemoryContextSwitchTo(reader->caller);
	MemoryContextDelete(reader->context);
}

const FileField *
stored_member(const FileField *parent, const IceField *field)
{
	const FileField *by_name = NULL;

	for (int i = 0; parent != NULL && i < parent->child_count; i++)
	{
		const FileField *child = &parent->children[i];

		if (child->id == field->id)
			return child;
		if (by_name == NULL && child->id == ICE_NO_FIELD_ID && child->name != NULL &&
			strcmp(child->name, field->name) == 0)
			by_name = child;
	}
	return by_name;
}

int64
record_required(const Vector *vector, int row, const IceField *field)
{
	ice_check(!vector_is_null(vector, row), "required field \"%s\" is missing", field->name);
	return record_integer(vector, row, 0);
}

int32
record_int32(const Vector *vector, int row, const IceField *field)
{
	int64 value = record_required(vector, row, field);

	ice_check(value == (int32) value, "field \"%s\" is out of range", field->name);
	return (int32) value;
}

Bytes
record_text(const Vector *vector, int row, const IceField *field)
{
	Bytes text = record_bytes(vector, row);

	ice_check(text.length > 0, "required field \"%s\" is missing", field->name);
	ice_check(bytes_are_text(text), "field \"%s\" is not UTF-8 text", field->name);
	return text;
}
