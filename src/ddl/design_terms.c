/*
 * design_terms.c
 *		A new table's partition spec and sort order, from terms such as `bucket(16, id) DESC`.
 *
 * PostgreSQL's grammar parses a term, so names are folded and quoted as anywhere else in SQL.
 * Nothing of it is analyzed or run.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"

#include "ddl/table_design.h"
#include "options/options.h"
#include "table/transform.h"

#define TERM_HINT                                                                                  \
	"Give a column, or one of year(column), month(column), day(column), hour(column), "            \
	"bucket(n, column) and truncate(n, column)."

/* Where terms come from, and what they can name. */
typedef struct TermSource
{
	const NewTable *table;
	Oid relid;
	const List *attributes;
	const char *parameter;
	const char *text; /* of the term at hand */
} TermSource;

typedef struct Term
{
	const IceField *field;
	TransformKind transform;
	int32 argument;
	SortByDir direction;
	SortByNulls nulls;
} Term;

static void __attribute__((noreturn)) refuse_term(const TermSource *source, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid term in %s: \"%s\"", source->parameter, source->text),
			detail != NULL ? errdetail_internal("%s", detail) : errhint(TERM_HINT));
}

/* The position of a syntax error would point into the caller's statement. */
static void
term_error_context(void *arg)
{
	const TermSource *source = arg;

	errposition(0);
	errcontext("term \"%s\" of %s", source->text, source->parameter);
}

static const SortBy *
term_parse(const TermSource *source)
{
	ErrorContextCallback context = {error_context_stack, term_error_context, (void *) source};
	const SelectStmt *select;
	List *statements;

	error_context_stack = &context;
	statements = raw_parser(psprintf("SELECT ORDER BY %s", source->text), RAW_PARSE_DEFAULT);
	error_context_stack = context.previous;
	select = (const SelectStmt *) linitial_node(RawStmt, statements)->stmt;
	if (list_length(statements) != 1 || list_length(select->sortClause) != 1 ||
		select->limitCount != NULL || select->limitOffset != NULL || select->lockingClause != NIL)
		refuse_term(source, NULL);
	return linitial(select->sortClause);
}

static const IceField *
term_field(const TermSource *source, const Node *node)
{
	const List *names = IsA(node, ColumnRef) ? ((const ColumnRef *) node)->fields : NIL;
	AttrNumber number;
	ListCell *cell;

	if (list_length(names) != 1 || !IsA(linitial(names), String))
		refuse_term(source, NULL);
	number = get_attnum(source->relid, strVal(linitial(names)));
	foreach (cell, source->attributes)
		if (lfirst_int(cell) == number)
			return &source->table->schema.children[foreach_current_index(cell)];
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" named in %s does not exist", strVal(linitial(names)),
				   source->parameter));
}

static bool
is_integer(const Node *node)
{
	return IsA(node, A_Const) && !((const A_Const *) node)->isnull &&
		   IsA(&((const A_Const *) node)->val, Integer);
}

/* Spark writes the number first and `days`; Trino writes it last and `day`. */
static void
term_read_call(const TermSource *source, const FuncCall *call, Term *term)
{
	char *name = pstrdup(strVal(llast(call->funcname)));
	int count = list_length(call->args);
	int column = count == 2 && is_integer(linitial(call->args));

	if (list_length(call->funcname) != 1 || count < 1 || count > 2 || call->agg_order != NIL ||
		call->agg_filter != NULL || call->over != NULL || call->agg_distinct ||
		call->func_variadic || (count == 2 && !is_integer(list_nth(call->args, 1 - column))))
		refuse_term(source, NULL);
	if (count == 2)
		name =
			psprintf("%s[%d]", name, intVal(&((A_Const *) list_nth(call->args, 1 - column))->val));
	else if (name[strlen(name) - 1] == 's')
		name[strlen(name) - 1] = '\0';
	term->transform = transform_parse(name, &term->argument);
	if (term->transform == TRANSFORM_UNKNOWN || term->transform == TRANSFORM_VOID)
		refuse_term(source, NULL);
	term->field = term_field(source, list_nth(call->args, column));
}

static Term
term_read(TermSource *source, const char *text)
{
	Term term = {.transform = TRANSFORM_IDENTITY};
	const SortBy *parsed;

	source->text = text;
	parsed = term_parse(source);
	if (parsed->sortby_dir == SORTBY_USING)
		refuse_term(source, NULL);
	if (IsA(parsed->node, FuncCall))
		term_read_call(source, (const FuncCall *) parsed->node, &term);
	else
		term.field = term_field(source, parsed->node);
	if (transform_result_type(term.transform, term.field->type).kind == ICE_UNKNOWN)
		refuse_term(source, psprintf("Iceberg does not define that for the type %s.",
									 ice_type_name(term.field->type)));
	term.direction = parsed->sortby_dir;
	term.nulls = parsed->sortby_nulls;
	return term;
}

/* As other engines name it. */
static const char *
partition_field_name(const Term *term)
{
	static const char *const suffixes[TRANSFORM_UNKNOWN] = {
		[TRANSFORM_IDENTITY] = "",	[TRANSFORM_BUCKET] = "_bucket", [TRANSFORM_TRUNCATE] = "_trunc",
		[TRANSFORM_YEAR] = "_year", [TRANSFORM_MONTH] = "_month",	[TRANSFORM_DAY] = "_day",
		[TRANSFORM_HOUR] = "_hour",
	};

	return psprintf("%s%s", term->field->name, suffixes[term->transform]);
}

static bool
is_of_time(TransformKind transform)
{
	return transform >= TRANSFORM_YEAR && transform <= TRANSFORM_HOUR;
}

/* Iceberg's library refuses to load a table with any of these. */
static void
check_partition_field(const TermSource *source, const PartitionField *earlier,
					  const PartitionField *field)
{
	const IceField *schema = &source->table->schema;

	for (; earlier < field; earlier++)
		if (strcmp(earlier->name, field->name) == 0 ||
			(earlier->source_id == field->source_id && is_of_time(earlier->transform) &&
			 is_of_time(field->transform)))
			refuse_term(source, "An earlier term already partitions by that column in this way.");
	for (int i = 0; i < schema->child_count; i++)
		if (schema->children[i].id != field->source_id &&
			strcmp(schema->children[i].name, field->name) == 0)
			refuse_term(source,
						psprintf("Its partition field would have the name of column \"%s\".",
								 string_for_message(field->name)));
}

void
design_partitioning(NewTable *table, Oid relid, const List *attributes, const List *terms)
{
	TermSource source = {table, relid, attributes, "partition_by"};
	PartitionField *fields = palloc(sizeof(PartitionField) * list_length(terms));

	for (int i = 0; i < list_length(terms); i++)
	{
		Term term = term_read(&source, list_nth(terms, i));

		if (term.direction != SORTBY_DEFAULT || term.nulls != SORTBY_NULLS_DEFAULT)
			refuse_term(&source, "Partitions have no order.");
		fields[i] = (PartitionField){FIRST_PARTITION_FIELD_ID + i, partition_field_name(&term),
									 term.field->id, term.transform, term.argument};
		check_partition_field(&source, fields, &fields[i]);
	}
	table->spec = (IcePartitionSpec){0, list_length(terms), fields};
}

void
design_sort_order(NewTable *table, Oid relid, const List *attributes, const List *terms)
{
	TermSource source = {table, relid, attributes, "sorted_by"};
	SortField *fields = palloc(sizeof(SortField) * list_length(terms));

	for (int i = 0; i < list_length(terms); i++)
	{
		Term term = term_read(&source, list_nth(terms, i));
		bool descending = term.direction == SORTBY_DESC;

		fields[i] = (SortField){
			term.field->id, term.transform, term.argument, descending,
			term.nulls == SORTBY_NULLS_DEFAULT ? descending : term.nulls == SORTBY_NULLS_FIRST};
	}
	table->sort_order = (IceSortOrder){terms != NIL, list_length(terms), fields};
}
