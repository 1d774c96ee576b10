/*
 * store.c
 *		Queries on the tables in which links are stored.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ddl/command.h"
#include "link/store.h"
#include "options/extension.h"
#include "options/text_array.h"

#define LINKS_TABLE "iceberg_linked_servers"
#define MAX_PARAMETERS 12
#define MAX_ERROR_LENGTH 2000

typedef struct Parameters
{
	Datum values[MAX_PARAMETERS];
	char nulls[MAX_PARAMETERS];
} Parameters;

/* As last found. */
static Oid links_table;

static bool
links_table_lock(void)
{
	if (!OidIsValid(links_table))
		return false;
	LockRelationOid(links_table, AccessShareLock);
	return get_rel_relkind(links_table) != '\0';
}

bool
store_exists(void)
{
	if (links_table_lock())
		return true;
	links_table = get_relname_relid(LINKS_TABLE, extension_schema());

	/* Once the extension is dropped, anyone who may create in its schema can take its names. */
	if (links_table_lock() && get_rel_namespace(links_table) == extension_schema())
		return true;
	links_table = InvalidOid;
	return false;
}

static Oid
parameter_type(char letter)
{
	static const Oid types[] = {INT8OID,		INT4OID, BOOLOID,	  OIDOID,
								TIMESTAMPTZOID, TEXTOID, TEXTARRAYOID};
	static const char letters[] = "liboTta";

	return types[strchr(letters, letter) - letters];
}

static Datum
parameter_take(char letter, va_list *arguments)
{
	const void *pointer;

	if (letter == 'l' || letter == 'T')
		return Int64GetDatum(va_arg(*arguments, int64));
	if (letter == 'o')
		return ObjectIdGetDatum(va_arg(*arguments, Oid));
	if (letter == 'i' || letter == 'b')
		return Int32GetDatum(va_arg(*arguments, int));
	pointer = va_arg(*arguments, const void *);
	if (pointer == NULL)
		return (Datum) 0;
	return letter == 't' ? CStringGetTextDatum(pointer) : text_array_from_list(pointer);
}

static void
query_prepare(StoreQuery *query, const char *schema)
{
	int count = (int) strlen(query->types);
	Oid types[MAX_PARAMETERS];
	StringInfoData sql;
	SPIPlanPtr plan;

	initStringInfo(&sql);
	for (const char *c = query->sql; *c != '\0'; c++)
	{
		if (*c == '@')
			appendStringInfo(&sql, "%s.", quote_identifier(schema));
		else
			appendStringInfoChar(&sql, *c);
	}
	for (int i = 0; i < count; i++)
		types[i] = parameter_type(query->types[i]);
	plan = SPI_prepare_cursor(sql.data, count, types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\": %s", sql.data, SPI_result_code_string(SPI_result));
	if (query->plan != NULL)
		SPI_freeplan(query->plan);
	query->plan = plan;
	namestrcpy(&query->planned_for, schema);
}

static StoreRows
query_execute(StoreQuery *query, Parameters *parameters)
{
	MemoryContext caller = CurrentMemoryContext;
	const char *schema = get_namespace_name(get_rel_namespace(links_table));
	StoreRows rows;
	int result;

	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	if (strcmp(NameStr(query->planned_for), schema) != 0)
		query_prepare(query, schema);
	result = SPI_execute_snapshot(query->plan, parameters->values, parameters->nulls,
								  GetLatestSnapshot(), InvalidSnapshot, false, true, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", query->sql, SPI_result_code_string(result));
	rows = (StoreRows){(int) SPI_processed, SPI_tuptable};
	if (rows.tuples != NULL)
		MemoryContextSetParent(rows.tuples->tuptabcxt, caller);
	SPI_finish();
	return rows;
}

StoreRows
store_run(StoreQuery *query, ...)
{
	Parameters parameters;
	va_list arguments;
	StoreRows rows;
	Oid own_user;
	int security;

	va_start(arguments, query);
	for (int i = 0; query->types[i] != '\0'; i++)
	{
		parameters.values[i] = parameter_take(query->types[i], &arguments);
		parameters.nulls[i] =
			parameters.values[i] == (Datum) 0 && strchr("oTta", query->types[i]) ? 'n' : ' ';
	}
	va_end(arguments);

	if (!store_exists())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"iceberg_fdw\" has been dropped"));
	GetUserIdAndSecContext(&own_user, &security);
	SetUserIdAndSecContext(relation_owner(links_table), security);
	rows = query_execute(query, &parameters);
	SetUserIdAndSecContext(own_user, security);
	return rows;
}

Datum
store_value(StoreRows rows, int row, int column)
{
	bool is_null;
	Datum value = SPI_getbinval(rows.tuples->vals[row], rows.tuples->tupdesc, column + 1, &is_null);

	return is_null ? (Datum) 0 : value;
}

char *
store_text(StoreRows rows, int row, int column)
{
	Datum value = store_value(rows, row, column);

	if (value == (Datum) 0)
		return NULL;
	if (SPI_gettypeid(rows.tuples->tupdesc, column + 1) == NAMEOID)
		return pstrdup(NameStr(*DatumGetName(value)));
	return TextDatumGetCString(value);
}

List *
store_texts(StoreRows rows, int row, int column)
{
	Datum value = store_value(rows, row, column);

	return value != (Datum) 0 ? text_array_to_list(value) : NIL;
}

const char *
error_to_store(const ErrorData *error)
{
	const char *text =
		error->detail != NULL ? psprintf("%s: %s", error->message, error->detail) : error->message;

	return pnstrdup(text, pg_mbcliplen(text, (int) strlen(text), MAX_ERROR_LENGTH));
}
