/*
 * view_tables.c
 *		The foreign tables that are a table's `$` views.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ddl/column_plan.h"
#include "ddl/command.h"
#include "ddl/local_names.h"
#include "ddl/view_tables.h"
#include "options/foreign_tables.h"

static char *
view_name(const char *table_name, MetadataView view)
{
	return local_name_fit(table_name, psprintf("$%s", metadata_view_name(view)));
}

/* The table that a view's option names; InvalidOid if there is none, or `relid` is no view. */
static Oid
view_named_table(Oid relid)
{
	const char *name;
	Oid table;

	if (!relation_is_iceberg(relid))
		return InvalidOid;
	name = option_list_value(GetForeignTable(relid)->options, "metadata_of");
	if (name == NULL || strlen(name) >= NAMEDATALEN)
		return InvalidOid;
	table = get_relname_relid(name, get_rel_namespace(relid));
	if (!relation_is_iceberg(table) ||
		option_list_value(GetForeignTable(table)->options, "metadata_of") != NULL)
		return InvalidOid;
	return table;
}

/* The views that are linked to a table. */
static List *
views_linked(Oid table)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	List *views = NIL;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend link = (Form_pg_depend) GETSTRUCT(tuple);

		if (link->classid == RelationRelationId && link->deptype == DEPENDENCY_AUTO &&
			relation_is_iceberg(link->objid) &&
			option_list_value(GetForeignTable(link->objid)->options, "metadata_of") != NULL)
			views = list_append_unique_oid(views, link->objid);
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return views;
}

void
view_table_link(Oid relid)
{
	Oid table = view_named_table(relid);
	ObjectAddress view_address;
	ObjectAddress table_address;

	/* A partition's only dependency of this kind is on its parent. */
	if (get_rel_relispartition(relid))
		return;
	deleteDependencyRecordsForClass(RelationRelationId, relid, RelationRelationId, DEPENDENCY_AUTO);

	/* Or else anyone could get in the way of a table's owner. */
	if (OidIsValid(table) && relation_is_own(table))
	{
		LockRelationOid(table, AccessShareLock);
		ObjectAddressSet(view_address, RelationRelationId, relid);
		ObjectAddressSet(table_address, RelationRelationId, table);
		if (view_named_table(relid) == table)
			recordDependencyOn(&view_address, &table_address, DEPENDENCY_AUTO);
	}
	CommandCounterIncrement();
}

void
view_table_link_if_owned_alike(Oid relid)
{
	Oid table = view_named_table(relid);

	if (OidIsValid(table) && relation_owner(table) == relation_owner(relid))
		view_table_link(relid);
}

/* The table's views, if all that its option lists have their usual names; else its schema's. */
static List *
view_candidates(Oid table, const char *table_name, const List *linked)
{
	const char *listed = option_list_value(GetForeignTable(table)->options, "metadata_views");
	MetadataViewSet missing = listed != NULL ? metadata_views_parse(listed) : 0;
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, linked)
		missing &= ~(1 << table_options_get(lfirst_oid(cell))->metadata_view);
	for (MetadataView view = 0; view < METADATA_VIEW_COUNT; view++)
	{
		Oid relid = get_relname_relid(view_name(table_name, view), get_rel_namespace(table));

		if (view_named_table(relid) != table)
			continue;
		relids = lappend_oid(relids, relid);
		missing &= ~(1 << view);
	}
	return missing == 0 ? relids
						: foreign_tables_find(get_rel_namespace(table), "metadata_of", NIL);
}

void
view_tables_relink(Oid table)
{
	const char *table_name = get_rel_name(table);
	List *linked = views_linked(table);
	List *candidates = table_name != NULL ? view_candidates(table, table_name, linked) : NIL;
	ListCell *cell;

	foreach (cell, candidates)
	{
		Oid relid = lfirst_oid(cell);

		CHECK_FOR_INTERRUPTS();
		if (list_member_oid(linked, relid) ||
			get_rel_namespace(relid) != get_rel_namespace(table) ||
			view_named_table(relid) != table || !relation_is_own(relid))
			continue;
		LockRelationOid(relid, ShareUpdateExclusiveLock);
		if (view_named_table(relid) == table)
			view_table_link_if_owned_alike(relid);
	}
}

/* The result of the function that gives the view's rows, which lies beside the handler. */
static TupleDesc
view_columns(Oid server, MetadataView view)
{
	Oid handler = GetForeignDataWrapper(GetForeignServer(server)->fdwid)->fdwhandler;
	const char *name = psprintf("iceberg_%s", metadata_view_name(view));
	Oid argument = REGCLASSOID;
	HeapTuple function = SearchSysCache3(PROCNAMEARGSNSP, CStringGetDatum(name),
										 PointerGetDatum(buildoidvector(&argument, 1)),
										 ObjectIdGetDatum(get_func_namespace(handler)));
	TupleDesc columns = NULL;

	if (HeapTupleIsValid(function))
	{
		columns = build_function_result_tupdesc_t(function);
		ReleaseSysCache(function);
	}
	if (columns == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function %s(regclass) of iceberg_fdw is missing", name));
	return columns;
}

/* The view's column definitions, each after `prefix`, with commas between them. */
static char *
view_column_list(Oid server, MetadataView view, const char *prefix)
{
	TupleDesc columns = view_columns(server, view);
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		appendStringInfo(&list, "%s%s%s %s", i > 0 ? ", " : "", prefix,
						 quote_identifier(NameStr(column->attname)),
						 sql_type_name((SqlType){column->atttypid, column->atttypmod}));
	}
	return list.data;
}

/* The scan requires SELECT on the view's table, so this gives nothing away. */
static void
view_grant(Oid relid)
{
	command_run(psprintf("GRANT SELECT ON TABLE %s TO PUBLIC", relation_sql_name(relid)));
}

void
view_table_fill(Oid relid, MetadataView view)
{
	command_alter(relid, view_column_list(GetForeignTable(relid)->serverid, view, "ADD COLUMN "));
	view_grant(relid);
}

static void
view_follow_owner(Oid relid, Oid table)
{
	Oid owner = relation_owner(table);

	if (relation_owner(relid) != owner)
		command_alter(relid,
					  psprintf("OWNER TO %s", quote_identifier(GetUserNameFromId(owner, false))));
}

static void
view_create(Oid table, MetadataView view, const char *name)
{
	Oid schema = get_rel_namespace(table);
	Oid server = GetForeignTable(table)->serverid;
	Oid relid;

	command_run(psprintf(
		"CREATE FOREIGN TABLE %s (%s) SERVER %s OPTIONS (metadata_view '%s', metadata_of %s)",
		quote_qualified_identifier(get_namespace_name(schema), name),
		view_column_list(server, view, ""), quote_identifier(GetForeignServer(server)->servername),
		metadata_view_name(view), quote_literal_cstr(get_rel_name(table))));
	relid = get_relname_relid(name, schema);
	view_grant(relid);
	view_follow_owner(relid, table);
}

/* Whether the table has the view afterwards. */
static bool
view_ensure(Oid table, MetadataView view, int conflict_level)
{
	const char *name = view_name(get_rel_name(table), view);
	Oid existing = get_relname_relid(name, get_rel_namespace(table));

	if (!OidIsValid(existing))
		view_create(table, view, name);
	else if (view_named_table(existing) != table ||
			 table_options_get(existing)->metadata_view != view)
	{
		ereport(conflict_level, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("cannot create metadata view \"%s\": a relation of that name exists", name),
				errhint("Function iceberg_%s() gives the same rows.", metadata_view_name(view)));
		return false;
	}
	return true;
}

void
view_tables_create(Oid table, MetadataViewSet views, int conflict_level)
{
	MetadataViewSet made = Max(table_options_get(table)->metadata_views, 0);

	for (MetadataView view = 0; view < METADATA_VIEW_COUNT; view++)
	{
		if ((views & (1 << view)) == 0)
			continue;
		if (view_ensure(table, view, conflict_level))
			made |= 1 << view;
		else
			made &= ~(1 << view);
	}
	table_option_set(table, "metadata_views", metadata_views_format(made));
}

void
view_tables_follow_name(Oid table)
{
	const char *table_name = get_rel_name(table);
	List *views = views_linked(table);
	ListCell *cell;

	foreach (cell, views)
	{
		Oid relid = lfirst_oid(cell);
		const TableOptions *options = table_options_get(relid);
		const char *old_name = view_name(options->metadata_of, options->metadata_view);
		const char *new_name = view_name(table_name, options->metadata_view);

		table_option_set(relid, "metadata_of", table_name);

		/* A view that was given a name of its own keeps it. */
		if (strcmp(get_rel_name(relid), old_name) == 0 && strcmp(old_name, new_name) != 0)
			command_alter(relid, psprintf("RENAME TO %s", quote_identifier(new_name)));
	}
}

void
view_tables_follow_schema(Oid table)
{
	const char *schema = get_namespace_name(get_rel_namespace(table));
	List *views = views_linked(table);
	ListCell *cell;

	foreach (cell, views)
		command_alter(lfirst_oid(cell), psprintf("SET SCHEMA %s", quote_identifier(schema)));
}

void
view_tables_follow_owner(Oid table)
{
	List *views = views_linked(table);
	ListCell *cell;

	foreach (cell, views)
		view_follow_owner(lfirst_oid(cell), table);
}
