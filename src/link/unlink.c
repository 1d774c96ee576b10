/*
 * unlink.c
 *		Removing a link with its tables and schemas, a batch to a transaction.
 *
 * What a user's object depends on stays, as an ordinary foreign table or schema.  What is in use is
 * tried again, and else left for another call.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "evidence/progress.h"
#include "link/locks.h"
#include "link/objects.h"
#include "link/step.h"
#include "link/unlink.h"

/* Each table may take two tries. */
#define BATCH_SIZE (MAX_TRIES_PER_STEP / 2)

#define ROUNDS 5

typedef struct Removal
{
	MemoryContext context;
	Oid server;
	const Link *link;
	Oid role;

	/* How far this round has come. */
	char *namespace;
	char *name;
	bool has_more;
	int64 in_use;

	List *namespaces; /* of LinkedNamespace, still to be removed */
	int64 dropped;
	const void *subject; /* the Member or LinkedNamespace being tried */
} Removal;

static void
removal_begin(void *arg)
{
	Removal *removal = arg;
	MemoryContext caller = MemoryContextSwitchTo(removal->context);

	link_require_control(link_require(removal->server));
	(void) lock_link(removal->server, true, true);
	removal->link = link_require(removal->server);
	link_require_control(removal->link);
	link_mark_unlinking(removal->link);
	if (OidIsValid(removal->link->role))
		removal->role = removal->link->role;
	MemoryContextSwitchTo(caller);
}

static void
table_drop(void *arg)
{
	Removal *removal = arg;

	if (!OidIsValid(member_open(removal->link, removal->subject)))
		return;
	linked_table_drop(removal->link, removal->subject);
	removal->dropped++;
}

static void
table_release(void *arg)
{
	const Removal *removal = arg;

	if (OidIsValid(member_open(removal->link, removal->subject)))
		linked_table_release(removal->link, removal->subject);
}

static void
namespace_drop(void *arg)
{
	const LinkedNamespace *namespace = ((const Removal *) arg)->subject;

	schema_drop(namespace->schema_name);
}

static bool
error_is_contention(const ErrorData *error)
{
	return error != NULL && (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
							 error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED);
}

static void
report_kept(const ErrorData *error)
{
	ereport(WARNING, errcode(error->sqlerrcode), errmsg_internal("%s", error->message),
			error->detail != NULL ? errdetail_internal("%s", error->detail) : 0,
			errhint("It stays, and is no longer linked."));
}

/* False if it is in use. */
static bool
member_remove(Removal *removal, const Member *member)
{
	const ErrorData *error;

	removal->subject = member;
	error = step_try(table_drop, removal);
	if (error_is_contention(error) ||
		(error != NULL && error_is_contention(step_try(table_release, removal))))
		return false;
	if (error != NULL)
		report_kept(error);
	member_delete(removal->link, member->namespace, member->name);
	return true;
}

static void
key_replace(const Removal *removal, char **key, const char *value)
{
	if (*key != NULL)
		pfree(*key);
	*key = MemoryContextStrdup(removal->context, value);
}

/* After a wait it ends, so that the readers of what it has dropped do not wait too. */
static void
tables_remove_batch(void *arg)
{
	Removal *removal = arg;
	List *members;
	ListCell *cell;

	(void) lock_link(removal->server, true, true);
	step_commit_lazily();
	members = members_after(removal->link, removal->namespace, removal->name, BATCH_SIZE);
	removal->has_more = members != NIL;
	foreach (cell, members)
	{
		const Member *member = lfirst(cell);

		key_replace(removal, &removal->namespace, member->namespace);
		key_replace(removal, &removal->name, member->name);
		if (!member_remove(removal, member))
		{
			removal->in_use++;
			return;
		}
	}
}

static void
namespaces_find(void *arg)
{
	Removal *removal = arg;
	MemoryContext caller = MemoryContextSwitchTo(removal->context);

	removal->namespaces = namespaces_of_link(removal->link);
	MemoryContextSwitchTo(caller);
}

static void
namespaces_remove_batch(void *arg)
{
	Removal *removal = arg;

	(void) lock_link(removal->server, true, true);
	for (int i = 0; i < BATCH_SIZE && removal->namespaces != NIL; i++)
	{
		const char *key = ((const LinkedNamespace *) llast(removal->namespaces))->key;
		const LinkedNamespace *now = namespace_find(removal->link, key);
		const ErrorData *error;

		removal->namespaces = list_delete_last(removal->namespaces);
		if (now == NULL)
			continue;
		removal->subject = now;
		error = step_try(namespace_drop, removal);
		if (error_is_contention(error))
		{
			removal->in_use++;
			continue;
		}
		if (error != NULL)
			report_kept(error);
		namespace_delete(removal->link, key);
	}
}

static void
removal_finish(void *arg)
{
	link_forget(((const Removal *) arg)->link->id);
}

static void
removal_step(Removal *removal, StepBody body)
{
	step_run_or_fail(removal->role, true, body, removal);
}

static void
removal_round(Removal *removal, TimestampTz *reported_at)
{
	removal->in_use = 0;
	key_replace(removal, &removal->namespace, "");
	key_replace(removal, &removal->name, "");
	do
	{
		removal_step(removal, tables_remove_batch);
		if (progress_is_due(reported_at))
			ereport(NOTICE, errhidecontext(true),
					errmsg("tables dropped so far: " INT64_FORMAT, removal->dropped));
	} while (removal->has_more);
	if (removal->in_use > 0)
		return;
	removal_step(removal, namespaces_find);
	while (removal->namespaces != NIL)
		removal_step(removal, namespaces_remove_batch);
}

void
link_remove(Oid server)
{
	Removal removal = {CurrentMemoryContext, server, .role = GetUserId()};
	TimestampTz reported_at = 0;
	int round = 0;

	removal_step(&removal, removal_begin);
	do
		removal_round(&removal, &reported_at);
	while (removal.in_use > 0 && ++round < ROUNDS);
	if (removal.in_use > 0)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the link of server \"%s\" has tables or schemas that are in use",
					   removal.link->server_name),
				errdetail("The others have been dropped."),
				errhint("Call iceberg_unlink again when the transactions that use them have "
						"ended."));
	removal_step(&removal, removal_finish);
}
