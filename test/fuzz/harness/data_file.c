/*
 * data_file.c
 *		Reads a Parquet, ORC or Avro file in each of the ways that a scan can.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "base/fast_paths.h"
#include "format/vector_json.h"
#include "fuzz/data_file.h"
#include "shim/shim.h"

/* A few bytes can hold any number of rows, and rightly take any time to read. */
#define MAX_BATCHES 12
#define MAX_COLUMNS 24
#define MAX_PRINTED_ROWS 6
#define MAX_PRINTED_ELEMENTS 2000

typedef enum Pass
{
	PASS_WHOLE,
	PASS_SPARSE, /* skips rows and batches, without SIMD, in wider types, as if large */
	PASS_EQUAL,
	PASS_CACHED, /* the same again */
	PASS_RANGE	 /* in two parts */
} Pass;

typedef struct Piece
{
	PieceKind kind;
	int64 offset;
	Bytes bytes;
} Piece;

/* What lasts from pass to pass. */
typedef struct Run
{
	PieceCache cache;
	List *pieces;
	MemoryContext context;
	FileFormat format;
	Bytes input;
	Pass pass;
	bool is_open;
	IceValue seen[MAX_COLUMNS]; /* a value of each column, or zero */
} Run;

static KeptPiece
cache_recall(PieceCache *cache, PieceKind kind, int64 offset)
{
	ListCell *cell;

	foreach (cell, ((Run *) cache)->pieces)
	{
		Piece *piece = lfirst(cell);

		if (piece->kind == kind && piece->offset == offset)
			return (KeptPiece){piece->bytes, piece};
	}
	return (KeptPiece){0};
}

static void
cache_keep(PieceCache *cache, PieceKind kind, int64 offset, Bytes bytes)
{
	const int max_pieces = 32;
	const size_t max_length = 64 * 1024;
	Run *run = (Run *) cache;
	MemoryContext caller;
	Piece *piece;

	if (list_length(run->pieces) == max_pieces || bytes.length > max_length)
		return;
	caller = MemoryContextSwitchTo(run->context);
	piece = palloc(sizeof(Piece));
	*piece = (Piece){kind, offset, bytes_copy(bytes)};
	run->pieces = lappend(run->pieces, piece);
	MemoryContextSwitchTo(caller);
}

static void
cache_release(void *pin)
{
}

static void
take_ranges(ByteSource *source, const ByteRange *ranges, int count)
{
	fuzz_use_bytes(bytes_make(ranges, sizeof(ByteRange) * count));
}

/* Less than was asked for, so that a small file is read in parts, as a large one is. */
static Bytes
short_tail(ByteSource *source, size_t length)
{
	const int64 most = 260;
	int64 given = Min(Min((int64) length, source->size), most);

	return byte_source_fetch(source, source->size - given, given);
}

/* As after a change of the table's schema. */
static IceType
promoted(IceType type)
{
	if (type.kind == ICE_INT || type.kind == ICE_FLOAT)
		return ICE_TYPE(type.kind == ICE_INT ? ICE_LONG : ICE_DOUBLE);
	if (type.kind == ICE_DATE || type.kind == ICE_TIMESTAMP)
		return ICE_TYPE(type.kind == ICE_DATE ? ICE_TIMESTAMP : ICE_TIMESTAMP_NS);
	if (type.kind == ICE_DECIMAL)
		type.precision = ICE_MAX_DECIMAL_PRECISION;
	return type;
}

static const Predicate *
column_predicate(const Run *run, const IceField *field, int column)
{
	static const PredicateOp ops[] = {PRED_GE, PRED_LT, PRED_IS_NULL, PRED_NOT_IN, PRED_NOT_NULL};
	PredicateOp op = ops[(column + run->input.length) % lengthof(ops)];

	if (ice_type_layout(field->type) == LAYOUT_NONE || field->type.kind >= ICE_GEOMETRY)
		return predicate_leaf(PRED_NOT_NULL, field->id, field->type, NULL, 0);
	if (run->pass != PASS_RANGE)
		op = PRED_IN;
	return predicate_leaf(op, field->id, field->type, &run->seen[column],
						  op != PRED_IS_NULL && op != PRED_NOT_NULL);
}

static ReadRequest
make_request(const Run *run, const IceField *schema)
{
	int count = Min(schema->child_count, MAX_COLUMNS);
	const IceField **columns = palloc(sizeof(IceField *) * count);
	const Predicate **leaves = palloc(sizeof(Predicate *) * count);
	ReadRequest request = {.column_count = count, .columns = columns};

	for (int i = 0; i < count; i++)
	{
		if (run->pass == PASS_SPARSE)
			schema->children[i].type = strcmp(schema->children[i].name, "uuid") == 0
										   ? ICE_TYPE(ICE_UUID)
										   : promoted(schema->children[i].type);
		columns[i] = &schema->children[i];
		if (run->pass >= PASS_EQUAL)
			leaves[i] = column_predicate(run, columns[i], i);
	}
	if (run->pass >= PASS_EQUAL)
		request.predicate =
			predicate_join(run->pass == PASS_RANGE ? PRED_OR : PRED_AND, leaves, count);
	if (run->pass == PASS_RANGE)
		request.part_count = 2;
	return request;
}

/* Follows all that a row refers to.  Returns how many values it has. */
static int64
use_row(const Vector *vector, int row)
{
	bool is_struct = vector->type.kind == ICE_STRUCT;
	int64 count = 1;

	if (row < 0 || row >= vector->count)
		elog(ERROR, "row %d lies outside a vector of %d", row, vector->count);
	if (vector_is_null(vector, row))
		return count;
	if (vector->codes != NULL && vector->codes[row] >= vector->dictionary_size)
		elog(ERROR, "code lies outside its dictionary");
	if (ice_type_layout(vector->type) == LAYOUT_BYTES)
	{
		Bytes bytes = vector_value(vector, row).bytes;

		fuzz_use_bytes(bytes);
		return count + (int64) bytes.length / 16;
	}
	if (!ice_type_is_nested(vector->type))
		return count + vector_value(vector, row).is_null;
	for (int i = 0; i < vector->child_count; i++)
	{
		int end = is_struct ? row + 1 : vector->offsets[row + 1];
		int start = is_struct ? row : vector->offsets[row];

		if (start > end)
			elog(ERROR, "offsets descend");
		for (int n = end - 1; n >= start && count <= MAX_PRINTED_ELEMENTS; n--)
			count += use_row(vector->children[i], n);
	}
	return count;
}

void
fuzz_use_column(const IceField *field, const Vector *vector, const Selection *rows)
{
	int step = 1 + rows->count / 64;
	StringInfoData text;

	initStringInfo(&text);
	for (int n = rows->count - 1, printed = 0; n >= 0; n -= step)
	{
		if (use_row(vector, rows->rows[n]) > MAX_PRINTED_ELEMENTS)
			break;
		if (printed++ < MAX_PRINTED_ROWS || field->type.kind == ICE_VARIANT)
			vector_append_json(&text, field, vector, rows->rows[n]);
		resetStringInfo(&text);
	}
	pfree(text.data);
}

static void
remember_value(Run *run, int column, const Vector *vector)
{
	const size_t max_length = 100;
	IceValue value = ice_type_is_nested(vector->type) ? ICE_NULL : vector_value(vector, 0);
	MemoryContext caller;

	if (value.is_null ||
		(ice_type_layout(vector->type) == LAYOUT_BYTES && value.bytes.length > max_length))
		return;
	caller = MemoryContextSwitchTo(run->context);
	run->seen[column] = ice_value_copy(vector->type, value);
	MemoryContextSwitchTo(caller);
}

static void
read_batch(Run *run, FileReader *reader, const ReadRequest *request, int count, int batch)
{
	static const int strides[] = {3, 17, 0, 2};
	int stride = run->pass == PASS_WHOLE ? 1 : strides[(batch + run->pass) % lengthof(strides)];
	Selection rows;

	rows.count = 0;
	for (int row = (count - 1) % Max(stride, 1); stride > 0 && row < count; row += stride)
		rows.rows[rows.count++] = (uint16) row;
	for (int i = 0; rows.count > 0 && i < request->column_count; i++)
	{
		const Vector *vector = file_reader_column(reader, i, &rows);

		fuzz_use_column(request->columns[i], vector, &rows);
		if (run->pass == PASS_WHOLE)
			remember_value(run, i, vector);
	}
}

static void
read_file(void *arg)
{
	Run *run = arg;
	ByteSource *source = byte_source_in_memory(run->input, "input");
	FileReader *reader;
	IceField schema;
	ReadRequest request;
	RowSpan span;

	source->cache = &run->cache;
	source->expect = source->foresee = take_ranges;
	if (run->pass == PASS_SPARSE)
		source->tail = short_tail;
	fast_paths.simd = run->pass != PASS_SPARSE;
	reader = file_reader_open(run->format, source);
	run->is_open = true;
	schema = shim_mirror_schema(reader, ICE_TYPE(ICE_UNKNOWN));
	request = make_request(run, &schema);
	file_reader_start(reader, &request);
	for (int batch = 0; batch < MAX_BATCHES && file_reader_next(reader, &span); batch++)
	{
		if (span.count < 1 || span.count > ICE_BATCH_ROWS)
			elog(ERROR, "batch has %d rows", span.count);
		read_batch(run, reader, &request, span.count, batch);
	}
}

void
fuzz_data_file(FileFormat format, Bytes input)
{
	Run run = {.cache = {cache_recall, cache_keep, cache_release},
			   .context = CurrentMemoryContext,
			   .format = format,
			   .input = input};

	for (run.pass = PASS_WHOLE; run.pass <= PASS_RANGE; run.pass++)
	{
		/* Only Parquet uses the cache, and Avro has nothing for a predicate. */
		if ((run.pass == PASS_CACHED && run.pieces == NIL) ||
			(run.pass >= PASS_EQUAL && format == FORMAT_AVRO))
			continue;
		fuzz_step(read_file, &run);
		if (!run.is_open)
			break;
	}
}
