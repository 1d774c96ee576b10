/*
 * members.c
 *		The rows that a link keeps of its tables, and of problems.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "link/members.h"
#include "link/namespaces.h"
#include "link/store.h"

/* The wait before a retry starts at a second, and doubles up to this many. */
#define MAX_BACKOFF_SECONDS "600"

/* With that backoff, so many attempts take a day. */
#define ATTEMPTS_IN_A_DAY "150"

#define LAST_GOOD_PASS                                                                             \
	"(SELECT coalesce(succeeded_at, 'epoch') FROM @iceberg_link_passes WHERE link = $1)"

#define SELECT_MEMBERS                                                                             \
	"SELECT namespace, table_name, (SELECT ftrelid FROM pg_foreign_table WHERE ftrelid = rel),"    \
	" wanted_name, checked_at, problem, awaits_listing, retry_at FROM @iceberg_linked_tables "

static const char *const problem_names[] = {
	[PROBLEM_FAILING] = "failing", [PROBLEM_BLOCKED] = "blocked", [PROBLEM_MISSING] = "missing"};

static Problem
problem_by_name(const char *name)
{
	for (int i = PROBLEM_FAILING; name != NULL && i < lengthof(problem_names); i++)
		if (strcmp(name, problem_names[i]) == 0)
			return (Problem) i;
	return PROBLEM_NONE;
}

/* Frees the rows, since a namespace may have very many. */
static List *
members_from(StoreRows rows)
{
	List *members = NIL;

	for (int i = 0; i < rows.count; i++)
	{
		Member *member = palloc(sizeof(Member));

		CHECK_FOR_INTERRUPTS();
		*member = (Member){store_text(rows, i, 0),
						   store_text(rows, i, 1),
						   DatumGetObjectId(store_value(rows, i, 2)),
						   store_text(rows, i, 3),
						   DatumGetTimestampTz(store_value(rows, i, 4)),
						   problem_by_name(store_text(rows, i, 5)),
						   DatumGetBool(store_value(rows, i, 6)),
						   DatumGetTimestampTz(store_value(rows, i, 7))};
		members = lappend(members, member);
	}
	MemoryContextDelete(rows.tuples->tuptabcxt);
	return members;
}

static Member *
member_from(StoreRows rows)
{
	List *members = members_from(rows);

	return members != NIL ? linitial(members) : NULL;
}

Member *
member_find(const Link *link, const char *namespace, const char *name)
{
	static StoreQuery query = {"ltt", SELECT_MEMBERS
							   "WHERE link = $1 AND namespace = $2 AND table_name = $3"};

	return member_from(store_run(&query, link->id, namespace, name));
}

List *
members_of_namespace(const Link *link, const char *namespace)
{
	static StoreQuery query = {
		"lt", SELECT_MEMBERS
		"WHERE link = $1 AND namespace = $2 AND table_name > '' ORDER BY table_name"};

	return members_from(store_run(&query, link->id, namespace));
}

/* With the link's id in it, so that an index on this alone will do. */
static int64
uuid_hash(const Link *link, const char *uuid)
{
	return (int64) hash_bytes_extended((const unsigned char *) uuid, (int) strlen(uuid), link->id);
}

List *
members_with_uuid(const Link *link, const char *uuid)
{
	static StoreQuery query = {"l", SELECT_MEMBERS "WHERE uuid_hash = $1 LIMIT 4"};

	return uuid[0] != '\0' ? members_from(store_run(&query, uuid_hash(link, uuid))) : NIL;
}

Member *
member_possible_successor(const Link *link, const Member *member)
{
	static StoreQuery query = {
		"ltt", SELECT_MEMBERS
		"WHERE link = $1 AND rel IS NULL AND (table_name > '' OR problem = 'failing')"
		" AND problem_after >= (SELECT coalesce(problem_after, " LAST_GOOD_PASS ")"
		"  FROM @iceberg_linked_tables WHERE link = $1 AND namespace = $2 AND table_name = $3"
		"  AND attempts < " ATTEMPTS_IN_A_DAY ") ORDER BY problem_after LIMIT 1"};

	return member_from(store_run(&query, link->id, member->namespace, member->name));
}

List *
members_to_retry(const Link *link, int limit)
{
	static StoreQuery query = {"lTi", SELECT_MEMBERS
							   "WHERE link = $1 AND problem IS NOT NULL AND NOT awaits_listing"
							   " AND retry_at <= $2 ORDER BY retry_at LIMIT $3"};

	return members_from(store_run(&query, link->id, GetCurrentTimestamp(), limit));
}

List *
members_least_checked(const Link *link, TimestampTz before, int limit)
{
	static StoreQuery query = {
		"lTi", SELECT_MEMBERS
		"WHERE link = $1 AND problem IS NULL AND checked_at < $2 ORDER BY checked_at LIMIT $3"};

	return members_from(store_run(&query, link->id, before, limit));
}

List *
members_after(const Link *link, const char *namespace, const char *name, int limit)
{
	static StoreQuery query = {"ltti", SELECT_MEMBERS
							   "WHERE (link, namespace, table_name) > ($1, $2, $3) AND link <= $1"
							   " ORDER BY link, namespace, table_name LIMIT $4"};

	return members_from(store_run(&query, link->id, namespace, name, limit));
}

void
member_note_success(const Link *link, const char *namespace, const char *name, Oid rel,
					const char *uuid, TimestampTz checked_at)
{
	static StoreQuery query = {
		"lttolT",
		"INSERT INTO @iceberg_linked_tables (link, namespace, table_name, rel, uuid_hash,"
		" checked_at) VALUES ($1, $2, $3, $4, $5, $6)"
		" ON CONFLICT (link, namespace, table_name) DO UPDATE SET rel = $4, uuid_hash = $5,"
		" checked_at = $6, wanted_name = NULL, problem = NULL, problem_after = NULL,"
		" awaits_listing = false, attempts = 0, attempted_at = NULL, retry_at = NULL,"
		" error_code = NULL, error = NULL"};

	(void) store_run(&query, link->id, namespace, name, rel, uuid_hash(link, uuid), checked_at);
}

void
member_note_problem(const Link *link, const Member *member, int sqlstate, const char *error)
{
	static StoreQuery query = {
		"lttttbTTtt",
		"INSERT INTO @iceberg_linked_tables AS t (link, namespace, table_name, wanted_name,"
		" problem, awaits_listing, attempts, attempted_at, retry_at, error_code, error,"
		" problem_after)"
		" VALUES ($1, $2, $3, $4, $5, $6, 1, $7, coalesce($8, $7 + interval '1 s'), $9, $10,"
		" " LAST_GOOD_PASS ")"
		" ON CONFLICT (link, namespace, table_name) DO UPDATE"
		" SET wanted_name = coalesce($4, t.wanted_name), problem = $5, awaits_listing = $6,"
		" problem_after = coalesce(t.problem_after, excluded.problem_after),"
		" attempts = t.attempts + 1, attempted_at = $7, error_code = $9, error = $10,"
		" retry_at = coalesce($8, $7 + interval '1 s'"
		"  * least(2 ^ least(t.attempts, 30), " MAX_BACKOFF_SECONDS "))"};

	(void) namespace_add_tables(link, member->namespace, 0);
	(void) store_run(&query, link->id, member->namespace, member->name, member->wanted_name,
					 problem_names[member->problem], member->awaits_listing, GetCurrentTimestamp(),
					 member->retry_at, unpack_sql_state(sqlstate), error);
}

void
member_delete(const Link *link, const char *namespace, const char *name)
{
	static StoreQuery query = {"ltt", "DELETE FROM @iceberg_linked_tables"
									  " WHERE link = $1 AND namespace = $2 AND table_name = $3"};

	(void) store_run(&query, link->id, namespace, name);
}

/*
 * Anyone can give a table of their own the option, so it must also be the role's or lie in one of
 * the link's schemas.  Of two for one Iceberg table, that in its namespace's schema wins.
 */
void
members_adopt(const Link *link)
{
	static StoreQuery tables = {
		"loo",
		"INSERT INTO @iceberg_linked_tables (link, namespace, table_name, rel, uuid_hash,"
		" checked_at) SELECT $1, o.namespace, o.name, c.oid, hashtextextended(o.uuid, $1), 'epoch'"
		" FROM pg_foreign_table f JOIN pg_class c ON c.oid = ftrelid"
		" JOIN pg_namespace s ON s.oid = relnamespace"
		" LEFT JOIN @iceberg_linked_namespaces n ON n.link = $1 AND n.schema_name = nspname,"
		" LATERAL (SELECT min(option_value) FILTER (WHERE option_name = 'namespace'),"
		"  min(option_value) FILTER (WHERE option_name = 'table'),"
		"  min(option_value) FILTER (WHERE option_name = 'table_uuid')"
		"  FROM pg_options_to_table(ftoptions)) o (namespace, name, uuid)"
		" WHERE ftserver = $2 AND 'linked=true' = ANY (ftoptions) AND o.namespace IS NOT NULL"
		" AND o.name IS NOT NULL AND (relowner = $3 OR n.link IS NOT NULL)"
		" ORDER BY n.namespace IS DISTINCT FROM o.namespace COLLATE \"C\", c.oid"
		" ON CONFLICT DO NOTHING"};
	static StoreQuery namespaces = {
		"l", "INSERT INTO @iceberg_linked_namespaces (link, namespace, tables)"
			 " SELECT $1, namespace, count(*) FROM @iceberg_linked_tables WHERE link = $1"
			 " GROUP BY namespace ON CONFLICT DO NOTHING"};

	if (store_run(&tables, link->id, link->server, link->role).count > 0)
		(void) store_run(&namespaces, link->id);
}
