/*
 * hive.c
 *		The Hive Metastore as a catalog: listing, and loading a table's pointer.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/hive/hive.h"

/* Tables per call when a database is listed.  Each comes with all its columns. */
#define LISTING_BATCH 100

/* Without this ClientCapability, Hive 3 fails a whole call that meets an insert-only table. */
#define CAPABILITY_INSERT_ONLY_TABLES 2

/* Hive 3 reads a database's name that starts with "@" as that of one of its catalogs. */
const char *
hive_database_of(const List *namespace_levels)
{
	const char *name = list_length(namespace_levels) == 1 ? linitial(namespace_levels) : NULL;

	return name != NULL && name[0] != '@' ? name : NULL;
}

/*
 * Calls a method whose arguments are a database and `names`, an encoded field 2.  Its newer form
 * takes them in a struct, and wraps its result in one.
 */
static HiveCall *
call_in_form(const ServerOptions *server, const char *method, const char *subject,
			 const char *database, const StringInfoData *names)
{
	bool is_request = hive_has_request_methods(server);
	HiveCall *call =
		hive_call_create(server, is_request ? psprintf("%s_req", method) : method, subject);
	StringInfo out = &call->arguments;

	if (is_request)
		wire_put_field(out, 1, WIRE_STRUCT);
	wire_put_text_field(out, 1, database);
	appendBinaryStringInfo(out, names->data, names->len);
	if (is_request)
	{
		wire_put_field(out, 3, WIRE_STRUCT);
		wire_put_list_field(out, 1, WIRE_I32, 1);
		wire_put_integer(out, WIRE_I32, CAPABILITY_INSERT_ONLY_TABLES);
		wire_put_stop(out);
		wire_put_stop(out);
	}
	if (hive_call_try(call) && is_request)
		call->result = wire_field(call->result, 1);
	return call;
}

static HiveCall *
call_in_known_form(const ServerOptions *server, const char *method, const char *subject,
				   const char *database, const StringInfoData *names)
{
	HiveCall *call = call_in_form(server, method, subject, database, names);

	if (call->outcome == HIVE_UNKNOWN_CALL)
		call = call_in_form(server, method, subject, database, names);
	return call;
}

HiveCall *
hive_get_table(const Catalog *catalog, const TableOptions *table)
{
	const char *subject = catalog_load_subject(catalog, table);
	StringInfoData name;
	HiveCall *call;

	initStringInfo(&name);
	wire_put_text_field(&name, 2, table->table);
	call = call_in_known_form(catalog->server, "get_table", subject,
							  hive_database_of(table->namespace_levels), &name);
	call->absence = 2;
	return call;
}

HiveCall *
hive_get_database(const ServerOptions *server, const char *database)
{
	HiveCall *call = hive_call_create(server, "get_database",
									  psprintf("look for namespace \"%s\" on server \"%s\"",
											   string_for_message(database), server->name));

	wire_put_text_field(&call->arguments, 1, database);
	call->absence = 1;
	(void) hive_call_try(call);
	return call;
}

bool
hive_call_found(const HiveCall *call)
{
	if (call->outcome == HIVE_THREW && call->exception == call->absence)
		return false;
	if (call->outcome != HIVE_ANSWERED)
		hive_call_refuse(call);
	if (call->result.type != WIRE_STRUCT)
		hive_call_refuse_result(call, "a result");
	return true;
}

static void __attribute__((noreturn))
refuse_missing_table(const Catalog *catalog, const TableOptions *table, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_FDW_TABLE_NOT_FOUND),
			errmsg("Iceberg table \"%s\" does not exist on server \"%s\"",
				   catalog_table_label(table), catalog->server->name),
			errdetail("%s", reason),
			errhint("Check the foreign table's options \"namespace\" and \"table\"."));
}

static TablePointer
hive_load_pointer(const Catalog *catalog, const TableOptions *table, const TablePointer *known)
{
	const HiveCall *call;
	HiveTable found;

	if (hive_database_of(table->namespace_levels) == NULL)
		refuse_missing_table(catalog, table, HIVE_NAMESPACE_RULE);
	call = hive_get_table(catalog, table);
	if (!hive_call_found(call))
		refuse_missing_table(catalog, table, psprintf("The metastore says: %s.", call->message));
	found = hive_table_read(call->result);
	if (found.other_kind != NULL)
		catalog_refuse_other_table(catalog, table, found.other_kind);
	return (TablePointer){found.metadata_location, found.version, "catalog"};
}

/* The entries for a result that is a list of names. */
static List *
names_of_result(const HiveCall *call)
{
	WireCursor names = wire_cursor(call->result);
	List *entries = NIL;

	if (call->result.type != WIRE_LIST)
		hive_call_refuse_result(call, "a list");
	while (wire_next(&names))
	{
		const char *name = wire_text(names.value);

		if (name == NULL || name[0] == '\0')
			hive_call_refuse_result(call, "a name in UTF-8");
		entries = lappend(entries, catalog_entry_make(name, NULL));
	}
	return entries;
}

static const char *
database_to_list(const Catalog *catalog, const List *levels)
{
	if (hive_database_of(levels) == NULL)
		catalog_refuse_missing_namespace(catalog, levels, HIVE_NAMESPACE_RULE);
	return hive_database_of(levels);
}

static void
database_require(const Catalog *catalog, const List *levels)
{
	if (!hive_call_found(hive_get_database(catalog->server, database_to_list(catalog, levels))))
		catalog_refuse_missing_namespace(catalog, levels, NULL);
}

static List *
hive_list_namespaces(const Catalog *catalog, const List *parent_levels)
{
	HiveCall *call;

	if (parent_levels != NIL)
	{
		database_require(catalog, parent_levels);
		return NIL;
	}
	call = hive_call_create(catalog->server, "get_all_databases",
							catalog_listing_subject(catalog, NIL));
	if (!hive_call_try(call))
		hive_call_refuse(call);
	return names_of_result(call);
}

/* The Tables of some names (CatalogEntry), but for those that were dropped meanwhile. */
static HiveCall *
call_for_tables(const Catalog *catalog, const List *levels, const List *names, int first)
{
	int count = Min(LISTING_BATCH, list_length(names) - first);
	StringInfoData batch;
	HiveCall *call;

	initStringInfo(&batch);
	wire_put_list_field(&batch, 2, WIRE_STRING, count);
	for (int i = first; i < first + count; i++)
		wire_put_bytes(&batch, bytes_of_string(((CatalogEntry *) list_nth(names, i))->name));
	call = call_in_known_form(catalog->server, "get_table_objects_by_name",
							  catalog_listing_subject(catalog, levels), hive_database_of(levels),
							  &batch);
	if (call->outcome != HIVE_ANSWERED)
		hive_call_refuse(call);
	if (call->result.type != WIRE_LIST)
		hive_call_refuse_result(call, "a list");
	return call;
}

static List *
entries_add_tables(List *entries, const HiveCall *call)
{
	WireCursor tables = wire_cursor(call->result);

	while (wire_next(&tables))
	{
		HiveTable table = hive_table_read(tables.value);

		if (table.name == NULL || table.name[0] == '\0')
			hive_call_refuse_result(call, "a name in UTF-8");
		entries = lappend(entries, catalog_entry_make(table.name, table.other_kind));
	}
	return entries;
}

static List *
hive_list_tables(const Catalog *catalog, const List *levels)
{
	HiveCall *call = hive_call_create(catalog->server, "get_all_tables",
									  catalog_listing_subject(catalog, levels));
	MemoryContext scratch = catalog_work_context();
	List *entries = NIL;
	const List *names = NIL;

	/* For a missing database, some versions list nothing and others throw a MetaException. */
	wire_put_text_field(&call->arguments, 1, database_to_list(catalog, levels));
	if (hive_call_try(call))
		names = names_of_result(call);
	if (names == NIL && (call->outcome == HIVE_ANSWERED || call->outcome == HIVE_THREW))
		database_require(catalog, levels);
	if (call->outcome != HIVE_ANSWERED)
		hive_call_refuse(call);

	for (int first = 0; first < list_length(names); first += LISTING_BATCH)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		call = call_for_tables(catalog, levels, names, first);
		MemoryContextSwitchTo(caller);
		entries = entries_add_tables(entries, call);
		MemoryContextReset(scratch);
	}
	return entries;
}

const CatalogOps hive_catalog_ops = {.list_namespaces = hive_list_namespaces,
									 .list_tables = hive_list_tables,
									 .has_one_level = true,
									 .load_pointer = hive_load_pointer,
									 .swap_pointer = hive_swap_pointer,
									 .create_namespace = hive_create_namespace};
