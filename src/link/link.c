/*
 * link.c
 *		A link: its settings, whose it is, and how its passes over the catalog went.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "common/pg_prng.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "ddl/command.h"
#include "link/link.h"
#include "link/locks.h"
#include "link/members.h"
#include "link/store.h"

#if PG_VERSION_NUM >= 160000
#define pg_database_aclcheck(...) object_aclcheck(DatabaseRelationId, __VA_ARGS__)
#endif

/* Needs the links' table as `l`. */
#define ORIGIN "@iceberg_log_origin(l.tableoid::regclass)"

static void
link_save_role(int64 id, Oid role)
{
	static StoreQuery query = {"lot", "UPDATE @iceberg_linked_servers l"
									  " SET origin = " ORIGIN ", role_id = $2, role_name = $3"
									  " WHERE link = $1"};

	(void) store_run(&query, id, role, GetUserNameFromId(role, false));
}

/* Follows a role that was renamed, and finds one that was restored. */
static void
link_settle_role(Link *link, bool has_valid_oid)
{
	const char *name;

	if (!has_valid_oid)
		link->role = get_role_oid(link->role_name, true);
	name = GetUserNameFromId(link->role, true);
	if (name == NULL)
		link->role = InvalidOid;
	else if (!has_valid_oid || strcmp(name, link->role_name) != 0)
	{
		link_save_role(link->id, link->role);
		link->role_name = name;
	}
}

static void
link_take_up(const Link *link)
{
	static StoreQuery query = {
		"l", "INSERT INTO @iceberg_link_passes (link) VALUES ($1) ON CONFLICT DO NOTHING"};

	if (store_run(&query, link->id).count > 0)
		members_adopt(link);
}

/* The server's link, made ready if it was restored; NULL if there is none. */
static Link *
link_find(Oid server)
{
	static StoreQuery query = {
		"t", "SELECT link, role_id, role_name, include, exclude, schema_prefix, separator,"
			 " sync_interval_ms, metadata_views, is_unlinking, origin = " ORIGIN ","
			 " (SELECT true FROM @iceberg_link_passes p WHERE p.link = l.link)"
			 " FROM @iceberg_linked_servers l WHERE server_name = $1::name"};
	const char *name = GetForeignServer(server)->servername;
	StoreRows rows = store_run(&query, name);
	Link *link;

	if (rows.count == 0)
		return NULL;
	link = palloc(sizeof(Link));
	*link = (Link){.id = DatumGetInt64(store_value(rows, 0, 0)),
				   .server = server,
				   .server_name = name,
				   .role = DatumGetObjectId(store_value(rows, 0, 1)),
				   .role_name = store_text(rows, 0, 2),
				   .settings = {store_texts(rows, 0, 3), store_texts(rows, 0, 4),
								store_text(rows, 0, 5), store_text(rows, 0, 6),
								DatumGetInt64(store_value(rows, 0, 7)),
								metadata_views_parse(store_text(rows, 0, 8))},
				   .is_unlinking = DatumGetBool(store_value(rows, 0, 9))};
	link_settle_role(link, DatumGetBool(store_value(rows, 0, 10)));
	if (!DatumGetBool(store_value(rows, 0, 11)))
		link_take_up(link);
	return link;
}

static const char *
link_literal(Oid server)
{
	return quote_literal_cstr(GetForeignServer(server)->servername);
}

Link *
link_require(Oid server)
{
	Link *link = link_find(server);

	if (link == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("server \"%s\" is not linked", GetForeignServer(server)->servername),
				errhint("CALL iceberg_link(%s) links it.", link_literal(server)));
	return link;
}

static void
caller_require_link_rights(Oid server)
{
	AclResult result = pg_database_aclcheck(MyDatabaseId, GetUserId(), ACL_CREATE);

	server_require_usage(server, GetUserId());
	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_DATABASE, get_database_name(MyDatabaseId));
}

/* The server's owner must not steer a role that has more rights, but may clear up after one. */
void
link_require_control(const Link *link)
{
	bool has_role = OidIsValid(link->role);

	if (!has_privs_of_role(GetUserId(),
						   has_role ? link->role : GetForeignServer(link->server)->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for the link of server \"%s\"", link->server_name),
				has_role ? errhint("It needs the privileges of role \"%s\", which made the link.",
								   link->role_name)
						 : errhint("Its role is gone, so it needs the server's owner."));
}

void
link_require_usable(const Link *link)
{
	if (!OidIsValid(link->role))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("role \"%s\", which linked server \"%s\", does not exist", link->role_name,
					   link->server_name),
				errhint("The server's owner can take the link over by calling iceberg_link."));
	server_require_usage(link->server, link->role);
}

void
link_require_active(const Link *link)
{
	static StoreQuery query = {
		"l", "SELECT FROM @iceberg_linked_servers WHERE link = $1 AND NOT is_unlinking"};

	if (store_run(&query, link->id).count == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the link of server \"%s\" is being removed", link->server_name),
				errhint("If that was interrupted, call iceberg_unlink again."));
}

static void
link_insert(Oid server, const LinkSettings *settings)
{
	static StoreQuery query = {
		"ltaattlt",
		"INSERT INTO @iceberg_linked_servers VALUES ($1, $2, 0, 0, '', $3, $4, $5, $6, $7, $8)"};
	int64 id = pg_prng_int64(&pg_global_prng_state);

	(void) store_run(&query, id, GetForeignServer(server)->servername, settings->include,
					 settings->exclude, settings->schema_prefix, settings->separator,
					 settings->interval_ms, metadata_views_format(settings->views));
	link_save_role(id, GetUserId());
}

static void
link_change(const Link *link, const LinkSettings *settings)
{
	static StoreQuery query = {
		"laalt", "UPDATE @iceberg_linked_servers"
				 " SET (include, exclude, sync_interval_ms, metadata_views) = ($2, $3, $4, $5)"
				 " WHERE link = $1 AND (include, exclude, sync_interval_ms, metadata_views)"
				 " IS DISTINCT FROM ($2, $3, $4, $5)"};

	if (strcmp(link->settings.schema_prefix, settings->schema_prefix) != 0 ||
		strcmp(link->settings.separator, settings->separator) != 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("server \"%s\" is linked with schema_prefix %s and separator %s",
					   link->server_name, quote_literal_cstr(link->settings.schema_prefix),
					   quote_literal_cstr(link->settings.separator)),
				errhint("Give the same ones, or call iceberg_unlink first."));
	if (store_run(&query, link->id, settings->include, settings->exclude, settings->interval_ms,
				  metadata_views_format(settings->views))
			.count > 0)
		ereport(NOTICE, errmsg("the link of server \"%s\" has new settings", link->server_name),
				errdetail("Tables that are linked already stay as they are."));
}

bool
link_define(Oid server, const LinkSettings *settings)
{
	const Link *link;

	caller_require_link_rights(server);
	(void) lock_link(server, true, true);
	link = link_find(server);
	if (link == NULL)
	{
		link_insert(server, settings);
		return true;
	}
	link_require_control(link);
	link_require_active(link);
	link_change(link, settings);
	if (!OidIsValid(link->role))
		link_save_role(link->id, GetUserId());
	return false;
}

void
link_mark_unlinking(const Link *link)
{
	static StoreQuery query = {
		"l", "UPDATE @iceberg_linked_servers SET is_unlinking = true WHERE link = $1"};

	(void) store_run(&query, link->id);
}

void
link_forget(int64 id)
{
	static StoreQuery query = {"l",
							   "WITH t AS (DELETE FROM @iceberg_linked_tables WHERE link = $1),"
							   " n AS (DELETE FROM @iceberg_linked_namespaces WHERE link = $1),"
							   " p AS (DELETE FROM @iceberg_link_passes WHERE link = $1)"
							   " DELETE FROM @iceberg_linked_servers WHERE link = $1"};

	(void) store_run(&query, id);
}

void
link_note_attempt(const Link *link)
{
	static StoreQuery query = {"lT",
							   "UPDATE @iceberg_link_passes SET attempted_at = $2 WHERE link = $1"};

	(void) store_run(&query, link->id, GetCurrentTimestamp());
}

void
link_note_outcome(const Link *link, const ErrorData *error)
{
	static StoreQuery succeeded = {
		"lT", "UPDATE @iceberg_link_passes"
			  " SET (succeeded_at, attempts, error_code, error) = ($2, 0, NULL, NULL)"
			  " WHERE link = $1"};
	static StoreQuery failed = {"ltt", "UPDATE @iceberg_link_passes"
									   " SET (attempts, error_code, error) = (attempts + 1, $2, $3)"
									   " WHERE link = $1"};

	if (error == NULL)
		(void) store_run(&succeeded, link->id, GetCurrentTimestamp());
	else
		(void) store_run(&failed, link->id, unpack_sql_state(error->sqlerrcode),
						 error_to_store(error));
}

int64
link_count_problems(const Link *link)
{
	static StoreQuery query = {
		"l", "SELECT count(*) FROM @iceberg_linked_tables WHERE link = $1 AND problem IS NOT NULL"};

	return DatumGetInt64(store_value(store_run(&query, link->id), 0, 0));
}

List *
links_schedule(bool *has_any)
{
	static StoreQuery query = {
		"T", "SELECT l.link, s.oid, CASE WHEN is_unlinking THEN 0 ELSE sync_interval_ms END,"
			 " attempted_at, (SELECT true FROM @iceberg_linked_tables t WHERE t.link = l.link"
			 "  AND problem IS NOT NULL AND NOT awaits_listing AND retry_at <= $1"
			 "  ORDER BY retry_at LIMIT 1)"
			 " FROM @iceberg_linked_servers l JOIN pg_foreign_server s ON srvname = server_name"
			 " LEFT JOIN @iceberg_link_passes p ON p.link = l.link"};
	StoreRows rows = store_exists() ? store_run(&query, GetCurrentTimestamp()) : (StoreRows){0};
	List *schedules = NIL;

	*has_any = rows.count > 0;
	for (int i = 0; i < rows.count; i++)
	{
		LinkSchedule *schedule = palloc(sizeof(LinkSchedule));

		*schedule = (LinkSchedule){
			DatumGetInt64(store_value(rows, i, 0)), DatumGetObjectId(store_value(rows, i, 1)),
			DatumGetInt64(store_value(rows, i, 2)), DatumGetTimestampTz(store_value(rows, i, 3)),
			DatumGetBool(store_value(rows, i, 4))};
		if (schedule->interval_ms > 0)
			schedules = lappend(schedules, schedule);
	}
	return schedules;
}
