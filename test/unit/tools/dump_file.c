/*
 * dump_file.c
 *		Prints Parquet, ORC and Avro files as JSON lines, read through file_reader.h.
 *
 * dump_file [OPTION]... FILE...      A file's format is told by the end of its name.
 *
 *   --column NAME        read this column; may be repeated (default: all that Iceberg can hold)
 *   --where NAME:OP:X    skip groups of rows; OP is lt, le, gt, ge, eq, ne, null or notnull
 *   --rows FIRST:COUNT   select only these rows
 *   --sample SEED        select rows at random, at a density that changes from batch to batch
 *   --integers           print dates, times and timestamps as the integers that vectors hold
 *   --int96 TYPE         read INT96 and ORC timestamps as this Iceberg type
 *   --portable           do not use SIMD kernels
 *   --no-skipping        use neither the statistics of pages, nor bloom filters, nor dictionaries
 *   --max-memory MB      iceberg_fdw.max_read_memory
 *   --max-ratio N        iceberg_fdw.max_compression_ratio
 *   --quiet              decode the rows, but do not print them
 *
 * For each file it prints {"schema": ...}, then [position, value, ...] for each row, and then
 * {"batches": ...} or else {"error": ...}.
 */
#include "postgres.h"

#include <getopt.h>

#include "utils/memutils.h"

#include "base/fast_paths.h"
#include "base/limits.h"
#include "base/value_text.h"
#include "format/file_reader.h"
#include "format/vector_json.h"
#include "shim/shim.h"

#define MAX_COLUMN_OPTIONS 64

static struct
{
	int column_count;
	const char *columns[MAX_COLUMN_OPTIONS];
	const char *where;
	int64 first_row;
	int64 row_count;
	bool sample;
	unsigned seed;
	bool integers;
	IceType int96;
	bool quiet;
} options = {.row_count = PG_INT64_MAX};

/* A copy in whose types the values are printed. */
static IceField
field_for_printing(const IceField *field)
{
	IceField copy = *field;

	if (options.integers && field->type.kind >= ICE_DATE && field->type.kind <= ICE_TIMESTAMPTZ_NS)
		copy.type = ICE_TYPE(ICE_LONG);
	copy.children = palloc(sizeof(IceField) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
		copy.children[i] = field_for_printing(&field->children[i]);
	return copy;
}

static void
append_stored_fields(StringInfo out, const FileField *parent)
{
	appendStringInfoChar(out, '[');
	for (int i = 0; i < parent->child_count; i++)
	{
		const FileField *field = &parent->children[i];

		appendStringInfo(out, "%s{\"id\": %d, \"name\": ", i > 0 ? ", " : "", field->id);
		json_append_string(out, bytes_of_string(field->name != NULL ? field->name : ""));
		appendStringInfoString(out, field->unsupported ? ", \"unsupported\": " : ", \"type\": ");
		json_append_string(out, bytes_of_string(field->unsupported ? field->unsupported
																   : ice_type_name(field->type)));
		appendStringInfoString(out, ", \"children\": ");
		append_stored_fields(out, field);
		appendStringInfoChar(out, '}');
	}
	appendStringInfoChar(out, ']');
}

static const IceField *
column_by_name(const IceField *schema, const char *name)
{
	for (int i = 0; i < schema->child_count; i++)
		if (strcmp(schema->children[i].name, name) == 0)
			return &schema->children[i];
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("no column \"%s\"", name));
}

static const Predicate *
parse_predicate(const IceField *schema)
{
	static const char *const names[] = {
		[PRED_IS_NULL] = "null", [PRED_NOT_NULL] = "notnull",
		[PRED_LT] = "lt",		 [PRED_LE] = "le",
		[PRED_GT] = "gt",		 [PRED_GE] = "ge",
		[PRED_IN] = "eq",		 [PRED_NOT_IN] = "ne",
	};
	char *rest = pstrdup(options.where);
	const IceField *field = column_by_name(schema, strsep(&rest, ":"));
	const char *name = rest != NULL ? strsep(&rest, ":") : "";
	IceValue value = ICE_NULL;

	if (rest != NULL && !ice_value_parse(field->type, bytes_of_string(rest), &value))
		elog(ERROR, "\"%s\" is not of type %s", rest, ice_type_name(field->type));
	for (PredicateOp op = PRED_IS_NULL; op <= PRED_NOT_IN; op++)
		if (strcmp(name, names[op]) == 0)
			return predicate_leaf(op, field->id, field->type, &value, rest != NULL);
	elog(ERROR, "no operator \"%s\"", name);
}

/* Prints the first line. */
static ReadRequest
describe_file(const FileReader *reader)
{
	const FormatReader *info = file_reader_info(reader);
	IceField schema;
	ReadRequest request = {0};
	const IceField **columns;
	StringInfoData line;

	initStringInfo(&line);
	appendStringInfoString(&line, "{\"schema\": ");
	append_stored_fields(&line, &info->schema);
	schema = shim_mirror_schema(reader, options.int96);

	request.column_count = options.column_count > 0 ? options.column_count : schema.child_count;
	request.columns = columns = palloc(sizeof(IceField *) * request.column_count);
	request.predicate = options.where != NULL ? parse_predicate(&schema) : NULL;
	appendStringInfoString(&line, ", \"columns\": [");
	for (int i = 0; i < request.column_count; i++)
	{
		columns[i] = options.column_count > 0 ? column_by_name(&schema, options.columns[i])
											  : &schema.children[i];
		appendStringInfoString(&line, i > 0 ? ", " : "");
		json_append_string(&line, bytes_of_string(columns[i]->name));
	}
	printf("%s], \"row_count\": " INT64_FORMAT "}\n", line.data, info->row_count);
	return request;
}

static void
select_rows(RowSpan span, Selection *selection)
{
	/* One row in so many is kept; 0 keeps none. */
	static const int densities[] = {0, 0, 1, 2, 20, 500};
	int density = options.sample ? densities[rand_r(&options.seed) % lengthof(densities)] : 1;
	int64 first = Max(options.first_row - span.first, 0);

	selection->count = 0;
	for (int64 row = first; density > 0 && row < span.count; row++)
	{
		if (span.first + row - options.first_row >= options.row_count)
			break;
		if (density == 1 || rand_r(&options.seed) % density == 0)
			selection->rows[selection->count++] = (uint16) row;
	}
}

static void
dump_batch(FileReader *reader, int column_count, const IceField *fields, RowSpan span)
{
	const Vector **vectors = palloc(sizeof(Vector *) * column_count);
	Selection selection;
	StringInfoData line;

	select_rows(span, &selection);
	for (int i = 0; selection.count > 0 && i < column_count; i++)
		vectors[i] = file_reader_column(reader, i, &selection);

	initStringInfo(&line);
	for (int n = 0; !options.quiet && n < selection.count; n++)
	{
		resetStringInfo(&line);
		appendStringInfo(&line, "[" INT64_FORMAT, span.first + selection.rows[n]);
		for (int i = 0; i < column_count; i++)
		{
			appendStringInfoString(&line, ", ");
			vector_append_json(&line, &fields[i], vectors[i], selection.rows[n]);
		}
		appendStringInfoChar(&line, ']');
		puts(line.data);
	}
}

static FileFormat
format_of(const char *path)
{
	const char *extension = strrchr(path, '.');

	if (extension != NULL && strcmp(extension, ".orc") == 0)
		return FORMAT_ORC;
	return extension != NULL && strcmp(extension, ".avro") == 0 ? FORMAT_AVRO : FORMAT_PARQUET;
}

static void
dump_file(void *path)
{
	ShimFile *file = shim_file_open(path);
	FileReader *reader = file_reader_open(format_of(path), &file->source);
	const FormatReader *info = file_reader_info(reader);
	ReadRequest request = describe_file(reader);
	IceField *fields = palloc(sizeof(IceField) * request.column_count);
	int64 batches = 0;
	RowSpan span;

	for (int i = 0; i < request.column_count; i++)
		fields[i] = field_for_printing(request.columns[i]);
	file_reader_start(reader, &request);

	MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "printing", ALLOCSET_DEFAULT_SIZES));
	for (; file_reader_next(reader, &span); batches++)
	{
		MemoryContextReset(CurrentMemoryContext);
		dump_batch(reader, request.column_count, fields, span);
	}
	printf("{\"batches\": " INT64_FORMAT ", \"groups\": " INT64_FORMAT
		   ", \"groups_pruned\": " INT64_FORMAT ", \"bytes_read\": " INT64_FORMAT
		   ", \"peak_memory\": %zu}\n",
		   batches, info->group_count, info->groups_pruned, file->bytes_read, shim_peak_memory);
}

static bool
apply_option(int letter)
{
	char *rest;

	switch (letter)
	{
		case 'c':
			if (options.column_count == MAX_COLUMN_OPTIONS)
				return false;
			options.columns[options.column_count++] = optarg;
			return true;
		case 'w':
			options.where = optarg;
			return true;
		case 'r':
			options.first_row = strtoll(optarg, &rest, 10);
			options.row_count = *rest == ':' ? strtoll(rest + 1, NULL, 10) : -1;
			return options.first_row >= 0 && options.row_count >= 0;
		case 's':
			options.sample = true;
			options.seed = strtoul(optarg, NULL, 10);
			return true;
		case 'i':
			options.integers = true;
			return true;
		case 't':
			return ice_type_parse(optarg, &options.int96) && ice_type_is_timestamp(options.int96);
		case 'p':
			fast_paths.simd = false;
			return true;
		case 'n':
			fast_paths.page_skipping = fast_paths.bloom_filters = false;
			fast_paths.dictionary_pruning = false;
			return true;
		case 'm':
			read_limits.memory = atoi(optarg) * 1024;
			return true;
		case 'z':
			read_limits.compression_ratio = atoi(optarg);
			return true;
		case 'q':
			options.quiet = true;
			return true;
		default:
			return false;
	}
}

int
main(int argc, char **argv)
{
	static const struct option known[] = {
		{"column", required_argument, NULL, 'c'},
		{"where", required_argument, NULL, 'w'},
		{"rows", required_argument, NULL, 'r'},
		{"sample", required_argument, NULL, 's'},
		{"integers", no_argument, NULL, 'i'},
		{"int96", required_argument, NULL, 't'},
		{"portable", no_argument, NULL, 'p'},
		{"no-skipping", no_argument, NULL, 'n'},
		{"max-memory", required_argument, NULL, 'm'},
		{"max-ratio", required_argument, NULL, 'z'},
		{"quiet", no_argument, NULL, 'q'},
		{0},
	};
	int letter;

	while ((letter = getopt_long(argc, argv, "", known, NULL)) != -1)
	{
		if (!apply_option(letter))
		{
			fprintf(stderr, "dump_file: invalid option; see the top of dump_file.c\n");
			return EXIT_FAILURE;
		}
	}
	for (int i = optind; i < argc; i++)
		shim_run(dump_file, argv[i]);
	return EXIT_SUCCESS;
}
