/*
 * objects.c
 *		Creating, altering and dropping a link's schemas and tables.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/command.h"
#include "ddl/local_names.h"
#include "ddl/schema_sync.h"
#include "ddl/table_create.h"
#include "ddl/view_tables.h"
#include "link/names.h"
#include "link/objects.h"
#include "link/step.h"

Oid
schema_by_name(const char *name)
{
	return name != NULL ? get_namespace_oid(name, true) : InvalidOid;
}

/* `known` is the name in the namespace's row. */
static Oid
schema_create(const Link *link, const Namespace *namespace, const char *known)
{
	const char *wanted = known != NULL ? known : namespace->wanted_schema;
	const char *flattened = schema_name_flatten(&link->settings, namespace->levels);
	const char *name = schema_name_choose(server_options_get(link->server), wanted, flattened);

	command_run(psprintf("CREATE SCHEMA %s", quote_identifier(name)));
	namespace_set_schema(link, namespace->key, name);
	if (wanted != NULL && strcmp(name, wanted) != 0)
		ereport(NOTICE, errmsg("namespace \"%s\" is linked as schema \"%s\"", namespace->key, name),
				errdetail("The name \"%s\" is that of a schema or a user.", wanted));
	step_count_relation();
	return get_namespace_oid(name, false);
}

/* Also counts that many more tables for the namespace. */
static Oid
schema_take(const Link *link, const Namespace *namespace, int tables)
{
	const char *known = namespace_add_tables(link, namespace->key, tables);
	Oid schema = schema_by_name(known);

	return OidIsValid(schema) ? schema : schema_create(link, namespace, known);
}

Oid
schema_ensure(const Link *link, const Namespace *namespace)
{
	const LinkedNamespace *known = namespace_find(link, namespace->key);
	Oid schema = schema_by_name(known != NULL ? known->schema_name : NULL);

	return OidIsValid(schema) ? schema : schema_take(link, namespace, 0);
}

void
schema_drop(const char *name)
{
	if (!OidIsValid(schema_by_name(name)))
		return;
	step_limit_lock_waits();
	command_run(psprintf("DROP SCHEMA %s RESTRICT", quote_identifier(name)));
}

static bool
relation_is_member(const Link *link, const Member *member)
{
	const TableOptions *options;

	if (!relation_is_iceberg(member->rel) || GetForeignTable(member->rel)->serverid != link->server)
		return false;
	options = table_options_get(member->rel);
	return options->linked && options->location == NULL &&
		   strcmp(string_from_utf8(options->table), member->name) == 0 &&
		   strcmp(string_from_utf8(namespace_format(options->namespace_levels)),
				  member->namespace) == 0;
}

Oid
member_open(const Link *link, const Member *member)
{
	if (member == NULL || !OidIsValid(member->rel))
		return InvalidOid;
	step_limit_lock_waits();
	step_count_relation();
	LockRelationOid(member->rel, AccessShareLock);
	return relation_is_member(link, member) ? member->rel : InvalidOid;
}

/* Options can be changed under a lock that readers share, so they are looked at again. */
static void
member_lock_to_change(const Link *link, const Member *member)
{
	relation_require_owner(member->rel);
	LockRelationOid(member->rel, AccessExclusiveLock);
	if (!relation_is_member(link, member))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the options of foreign table %s have just been changed",
					   relation_sql_name(member->rel)));
}

Oid
linked_table_create(const Link *link, const FoundTable *found)
{
	const IceTable *table =
		ice_table_for_name(link->server, list_copy(found->namespace->levels), found->name);
	NewTable target = {schema_take(link, found->namespace, 1), NULL, link->settings.views, true};
	Oid relid;

	target.name = table_name_choose(table->server, found->wanted_name, found->name, target.schema,
									InvalidOid);
	relid = table_create(table, found->metadata, target);
	if (target.views != 0)
		view_tables_create(relid, target.views, WARNING);
	step_count_relation();
	return relid;
}

bool
linked_table_differs(Oid relid, const TableMetadata *metadata)
{
	return schema_drift_describe(schema_drift_find(ice_table_open(relid, GetUserId()), metadata)) !=
		   NIL;
}

void
linked_table_update(const Link *link, const Member *member, const TableMetadata *metadata)
{
	IceTable *table;

	member_lock_to_change(link, member);

	/* PostgreSQL would alter those too, and drop their data with a column. */
	if (find_inheritance_children(member->rel, NoLock) != NIL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot alter foreign table %s because other tables inherit from it",
					   relation_sql_name(member->rel)),
				errhint("iceberg_sync_schema alters it, and them."));
	table = ice_table_open(member->rel, GetUserId());
	schema_sync_apply(member->rel, schema_drift_find(table, metadata));

	/* A cached state may be older than the columns are now. */
	(void) resolve_flush(list_make1(table));
}

static void
table_rename(Oid relid, const char *name)
{
	if (strcmp(get_rel_name(relid), name) != 0)
		command_alter(relid, psprintf("RENAME TO %s", quote_identifier(name)));
}

void
linked_table_move(const Link *link, const Member *member, const FoundTable *found)
{
	const ServerOptions *server = server_options_get(link->server);
	Oid relid = member->rel;
	Oid from;
	Oid home;
	Oid to;
	const char *name;

	member_lock_to_change(link, member);
	from = get_rel_namespace(relid);
	home = schema_by_name(namespace_add_tables(link, member->namespace, -1));
	to = schema_take(link, found->namespace, 1);
	if (from != home)
		to = from;
	name = get_rel_name(relid);
	if (local_name_stands_for(name, string_to_utf8(member->name)))
		name = table_name_choose(server, found->wanted_name, found->name, to, relid);

	/* Its old name may be taken in the new schema, and its new name in the old one. */
	if (to != from)
	{
		table_rename(relid, psprintf("being moved %u", relid));
		command_alter(relid, psprintf("SET SCHEMA %s", quote_identifier(get_namespace_name(to))));
	}
	table_rename(relid, name);
	table_option_set(relid, "namespace", found->namespace->key);
	table_option_set(relid, "table", string_from_utf8(found->name));
	(void) resolve_flush(list_make1(ice_table_open(relid, GetUserId())));
}

void
linked_table_drop(const Link *link, const Member *member)
{
	const char *name;

	member_lock_to_change(link, member);
	name = relation_sql_name(member->rel);

	/* PostgreSQL would let that go without a word. */
	if (has_superclass(member->rel))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop foreign table %s because it is part of another table", name));
	command_run(psprintf("DROP FOREIGN TABLE %s RESTRICT", name));
	(void) namespace_add_tables(link, member->namespace, -1);
}

void
linked_table_release(const Link *link, const Member *member)
{
	member_lock_to_change(link, member);
	table_option_set(member->rel, "linked", NULL);
}
