/*
 * ice_table.c
 *		Opening a foreign table: its options, its server's and its user mapping's.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "resolve/ice_table.h"

static const char *
relation_name(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return psprintf("%s.%s", get_namespace_name(get_rel_namespace(relid)), name);
}

static IceTable *
ice_table_make(Oid server, Oid user)
{
	IceTable *table = palloc0(sizeof(IceTable));

	table->user = user;
	table->server = server_options_get(server);
	table->mapping = mapping_options_get(server, user);
	return table;
}

IceTable *
ice_table_open(Oid relid, Oid user)
{
	const char *name = relation_name(relid);
	const TableOptions *options;
	IceTable *table;

	if (!relation_is_iceberg(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not an Iceberg foreign table", name));
	options = table_options_get(relid);
	if (options->metadata_view != VIEW_NONE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is a metadata view, not an Iceberg table", name),
				errhint("Name the table that it belongs to."));

	table = ice_table_make(GetForeignTable(relid)->serverid, user);
	table->relid = relid;
	table->name = name;
	table->options = options;
	return table;
}

void
ice_table_require_select(Oid relid, Oid user)
{
	AclResult result = pg_class_aclcheck(relid, user, ACL_SELECT);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, get_relkind_objtype(get_rel_relkind(relid)), get_rel_name(relid));
}

IceTable *
ice_table_open_checked(Oid relid)
{
	LockRelationOid(relid, AccessShareLock);
	ice_table_require_select(relid, GetUserId());
	return ice_table_open(relid, GetUserId());
}

static IceTable *
ice_table_named(Oid server, Oid user, const List *namespace_levels, const char *name)
{
	IceTable *table = ice_table_make(server, user);
	TableOptions *options = palloc0(sizeof(TableOptions));
	ListCell *cell;

	foreach (cell, namespace_levels)
		options->namespace_levels = lappend(options->namespace_levels, pstrdup(lfirst(cell)));
	options->owner = user;
	options->table = pstrdup(name);
	options->metadata_cache_ttl = -1;
	options->freshness = NO_FRESHNESS_OPTIONS;
	options->time_travel = true;
	options->metadata_views = -1;
	options->metadata_view = VIEW_NONE;

	table->name = string_from_utf8(psprintf("%s.%s", namespace_format(namespace_levels), name));
	table->options = options;
	return table;
}

IceTable *
ice_table_for_name(Oid server, List *namespace_levels, const char *table)
{
	return ice_table_named(server, GetUserId(), namespace_levels, table);
}

IceTable *
ice_table_reopen(const IceTable *table)
{
	if (OidIsValid(table->relid))
		return ice_table_open(table->relid, table->user);
	return ice_table_named(table->server->oid, table->user, table->options->namespace_levels,
						   table->options->table);
}

const char *
ice_table_literal(const IceTable *table)
{
	const char *name = OidIsValid(table->relid) ? get_rel_name(table->relid) : NULL;

	if (name == NULL)
		return quote_literal_cstr(table->name);
	return quote_literal_cstr(
		quote_qualified_identifier(get_namespace_name(get_rel_namespace(table->relid)), name));
}

/* Locks the relation of that name, following any rename or drop that the lock waited for. */
static Oid
relation_lock_by_name(const char *name, Oid namespace)
{
	for (;;)
	{
		Oid relid = get_relname_relid(name, namespace);

		if (!OidIsValid(relid))
			return InvalidOid;
		LockRelationOid(relid, AccessShareLock);
		if (get_relname_relid(name, namespace) == relid)
			return relid;
		UnlockRelationOid(relid, AccessShareLock);
	}
}

Oid
ice_table_behind_view(Oid relid, MetadataView *view)
{
	const TableOptions *options = table_options_get(relid);
	Oid table = InvalidOid;

	*view = options->metadata_view;
	if (*view == VIEW_NONE)
		return InvalidOid;
	if (options->metadata_of != NULL)
		table = relation_lock_by_name(options->metadata_of, get_rel_namespace(relid));
	if (!OidIsValid(table))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the table of metadata view \"%s\" does not exist", relation_name(relid)),
				errhint("Set the view's option \"metadata_of\" to the name of a foreign table in "
						"the same schema."));
	return table;
}

/* Whether a table that this one is a partition or child of, at any depth, hides rows. */
static bool
ancestor_has_row_security(Oid relid, Oid role)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Oid parent = ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent;

		found = check_enable_rls(parent, role, true) == RLS_ENABLED ||
				ancestor_has_row_security(parent, role);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

static bool
role_needs_proxy(const IceTable *table, Oid role)
{
	return pg_class_aclcheck(table->relid, role, ACL_SELECT) != ACLCHECK_OK &&
		   (role != table->user || ancestor_has_row_security(table->relid, role));
}

bool
ice_table_is_read_by_proxy(const IceTable *table)
{
	return OidIsValid(table->relid) &&
		   (role_needs_proxy(table, GetUserId()) || role_needs_proxy(table, GetOuterUserId()));
}
