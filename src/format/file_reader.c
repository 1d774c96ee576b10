/*
 * file_reader.c
 *		Drives a file format, and hands out its columns as the table's schema has them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "format/projection.h"

struct GroupFilter
{
	const FileReader *reader;
};

struct FileReader
{
	const FormatOps *ops;
	FormatReader *format;
	const char *path;
	MemoryContext context;
	MemoryContext batch_context;
	ReadMemory *memory;

	ReadRequest request;
	Projection *projections;
	GroupFilter filter;

	RowSpan span;
	const Vector **stored;	/* this batch's, by the file's top-level field; NULL until read */
	const Vector **columns; /* likewise, by requested column */

	const char *current_field; /* for errors */
};

/* What is put aside while a reader's function runs. */
typedef struct ReaderCall
{
	ErrorContextCallback callback;
	MemoryContext caller;
} ReaderCall;

typedef struct GroupQuestion
{
	const FileReader *reader;
	GroupStatsLookup lookup;
	void *group;
} GroupQuestion;

static void
report_place(void *arg)
{
	const FileReader *reader = arg;

	if (reader->current_field != NULL)
		errcontext("field \"%s\" of file \"%s\"", reader->current_field, reader->path);
	else
		errcontext("file \"%s\"", reader->path);
}

static void
call_enter(ReaderCall *call, FileReader *reader, MemoryContext context, const char *field)
{
	reader->current_field = field;
	call->callback = (ErrorContextCallback){error_context_stack, report_place, reader};
	error_context_stack = &call->callback;
	call->caller = MemoryContextSwitchTo(context);
	read_memory_focus(reader->memory);
}

static void
call_leave(const ReaderCall *call)
{
	read_memory_focus(NULL);
	read_memory_check(0);
	MemoryContextSwitchTo(call->caller);
	error_context_stack = call->callback.previous;
}

FileReader *
file_reader_open(FileFormat format, ByteSource *source)
{
	static const FormatOps *const formats[FORMAT_OTHER + 1] = {
		[FORMAT_PARQUET] = &parquet_format,
		[FORMAT_ORC] = &orc_format,
		[FORMAT_AVRO] = &avro_format,
	};
	FileReader *reader = palloc0(sizeof(FileReader));
	ReaderCall call;

	if (formats[format] == NULL)
		ice_unsupported("file \"%s\" is not Parquet, ORC or Avro", source->path);
	reader->ops = formats[format];
	reader->path = source->path;
	reader->context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw file", ALLOCSET_DEFAULT_SIZES);
	reader->batch_context =
		AllocSetContextCreate(reader->context, "iceberg_fdw batch", ALLOCSET_DEFAULT_SIZES);
	reader->memory = read_memory_watch(reader->context);
	call_enter(&call, reader, reader->context, NULL);
	reader->format = reader->ops->open(source);
	call_leave(&call);
	return reader;
}

const FormatReader *
file_reader_info(const FileReader *reader)
{
	return reader->format;
}

void
file_reader_start(FileReader *reader, const ReadRequest *request)
{
	bool filters = request->predicate != NULL && request->predicate->op != PRED_TRUE;
	ReaderCall call;

	call_enter(&call, reader, reader->context, NULL);
	reader->request = *request;
	if (request->predicate == NULL)
		reader->request.predicate = predicate_constant(true);
	reader->projections = projection_build(&reader->format->schema, &reader->request);
	reader->stored = palloc0(sizeof(Vector *) * reader->format->schema.child_count);
	reader->columns = palloc0(sizeof(Vector *) * request->column_count);
	reader->filter.reader = reader;
	reader->ops->start(reader->format, filters || request->part_count > 1 ? &reader->filter : NULL);
	call_leave(&call);
}

static bool
is_stored(const Projection *projections, int count, int32 id)
{
	for (int i = 0; i < count; i++)
	{
		const Projection *projection = &projections[i];

		if (projection->stored != NULL &&
			(projection->field->id == id ||
			 is_stored(projection->children, projection->field->child_count, id)))
			return true;
	}
	return false;
}

bool
file_reader_has_field(const FileReader *reader, int32 id)
{
	return is_stored(reader->projections, reader->request.column_count, id);
}

bool
file_reader_next(FileReader *reader, RowSpan *span)
{
	ReaderCall call;
	bool found;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(reader->batch_context);
	for (int i = 0; i < reader->request.column_count; i++)
	{
		reader->columns[i] = NULL;
		if (reader->projections[i].stored != NULL)
			reader->stored[reader->projections[i].stored_index] = NULL;
	}
	call_enter(&call, reader, reader->batch_context, NULL);
	found = reader->ops->next(reader->format, &reader->span);
	call_leave(&call);
	*span = reader->span;
	return found;
}

const Vector *
file_reader_column(FileReader *reader, int column, const Selection *rows)
{
	const Projection *projection = &reader->projections[column];
	const Vector *stored = NULL;
	ReaderCall call;

	if (reader->columns[column] != NULL)
		return reader->columns[column];

	/* A selection says nothing about the rows of a nested vector's children. */
	if (rows != NULL &&
		(rows->count == reader->span.count || ice_type_is_nested(projection->field->type)))
		rows = NULL;

	call_enter(&call, reader, reader->batch_context, projection->field->name);
	if (projection->stored != NULL)
	{
		int index = projection->stored_index;

		if (reader->stored[index] == NULL)
			reader->stored[index] = reader->ops->column(reader->format, index, rows);
		stored = reader->stored[index];
	}
	reader->columns[column] = projection_apply(projection, stored, reader->span.count, rows);
	call_leave(&call);
	return reader->columns[column];
}

static void
group_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const GroupQuestion *question = arg;
	const FileReader *reader = question->reader;

	for (int i = 0; i < reader->request.column_count; i++)
	{
		const Projection *projection = &reader->projections[i];
		const FileField *stored = projection->stored;

		if (projection->field->id != leaf->field_id)
			continue;
		if (stored == NULL)
			*stats = field_stats_of_value(leaf->type, projection->constant);
		else
		{
			question->lookup(stored, question->group, stats);
			stats->has_lower =
				stats->has_lower && ice_value_cast(&stats->lower, stored->type, leaf->type);
			stats->has_upper =
				stats->has_upper && ice_value_cast(&stats->upper, stored->type, leaf->type);
		}
		return;
	}
}

bool
group_filter_owns(const GroupFilter *filter, int64 index)
{
	const FileReader *reader = filter != NULL ? filter->reader : NULL;

	return reader == NULL || reader->request.part_count <= 1 ||
		   index * reader->request.part_count / reader->format->group_count == reader->request.part;
}

bool
group_filter_might_match(const GroupFilter *filter, GroupStatsLookup lookup, void *group)
{
	GroupQuestion question = {filter->reader, lookup, group};

	return predicate_might_match(filter->reader->request.predicate, group_stats, &question);
}

/* Whether a value is the same IceValue in both types. */
static bool
values_are_alike(IceType stored, IceType wanted)
{
	if (stored.kind == wanted.kind)
		return stored.kind != ICE_DECIMAL || stored.scale == wanted.scale;
	return (stored.kind == ICE_INT && wanted.kind == ICE_LONG) ||
		   (stored.kind == ICE_BINARY && wanted.kind == ICE_STRING) ||
		   (stored.kind == ICE_FIXED && wanted.kind == ICE_UUID);
}

static bool
might_hold(const FileReader *reader, const Predicate *predicate, GroupValueProbe probe)
{
	bool decisive = predicate->op == PRED_OR;

	if (predicate->op == PRED_AND || predicate->op == PRED_OR)
	{
		for (int i = 0; i < predicate->child_count; i++)
			if (might_hold(reader, predicate->children[i], probe) == decisive)
				return decisive;
		return !decisive;
	}
	for (int i = 0; predicate->op == PRED_IN && i < reader->request.column_count; i++)
	{
		const FileField *stored = reader->projections[i].stored;

		if (reader->projections[i].field->id == predicate->field_id)
			return stored == NULL || !values_are_alike(stored->type, predicate->type) ||
				   probe(stored, predicate->values, predicate->value_count);
	}
	return true;
}

bool
group_filter_might_hold(const GroupFilter *filter, GroupValueProbe probe)
{
	return might_hold(filter->reader, filter->reader->request.predicate, probe);
}
