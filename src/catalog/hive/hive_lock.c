/*
 * hive_lock.c
 *		Takes and releases the metastore's lock on a table.
 *
 * A lock belongs to no connection.  One that is left behind blocks every writer until the metastore
 * expires it, so it is released even after a cancel, and is looked for if its id never arrived.
 */
#include "postgres.h"

#include <unistd.h>

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "catalog/hive/hive.h"
#include "catalog/hive/hive_socket.h"
#include "options/settings.h"
#include "storage/http/http.h"

/* Values and field ids of hive_metastore.thrift. */
#define TYPE_EXCLUSIVE 3
#define LEVEL_TABLE 2
#define STATE_ACQUIRED 1
#define STATE_WAITING 2
#define RESPONSE_ID 1
#define RESPONSE_STATE 2
#define SHOWN_AGENT 13
#define THROWS_NO_SUCH_LOCK 3 /* of check_lock */

#define FIRST_PAUSE_MS 20.0
#define MAX_PAUSE_MS 1000.0
#define RELEASE_TIMEOUT_MS 3000

static char *
in_lower_case(const char *name)
{
	char *lower = pstrdup(name);

	for (char *c = lower; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower((unsigned char) *c);
	return lower;
}

HiveLock *
hive_lock_create(const ServerOptions *server, const TableOptions *table)
{
	HiveLock *lock = palloc(sizeof(HiveLock));

	*lock = (HiveLock){.server = server,
					   .subject = psprintf("lock table \"%s\" on server \"%s\"",
										   catalog_table_label(table), server->name),
					   .database = in_lower_case(hive_database_of(table->namespace_levels)),
					   .table = in_lower_case(table->table),
					   .user = string_to_utf8(GetUserNameFromId(GetUserId(), false)),
					   .agent = psprintf("iceberg_fdw-%d-" UINT64_FORMAT, MyProcPid,
										 pg_prng_uint64(&pg_global_prng_state)),
					   .id = -1};
	return lock;
}

/* Every method here takes one struct, which the caller goes on to fill and to end. */
static HiveCall *
lock_call_begin(const HiveLock *lock, const char *method)
{
	HiveCall *call = hive_call_create(lock->server, method, lock->subject);

	wire_put_field(&call->arguments, 1, WIRE_STRUCT);
	return call;
}

static HiveCall *
lock_call_by_id(const HiveLock *lock, const char *method)
{
	HiveCall *call = lock_call_begin(lock, method);

	wire_put_integer_field(&call->arguments, 1, WIRE_I64, lock->id);
	wire_put_stop(&call->arguments);
	return call;
}

/* Sets the id if the metastore has our lock.  False if it does not say. */
static bool
lock_find(HiveLock *lock, int brief_ms)
{
	HiveCall *call = lock_call_begin(lock, "show_locks");
	WireCursor shown;

	wire_put_text_field(&call->arguments, 1, lock->database);
	wire_put_text_field(&call->arguments, 2, lock->table);
	wire_put_stop(&call->arguments);
	call->brief_ms = brief_ms;
	if (!hive_call_try(call))
		return false;
	shown = wire_cursor(wire_field(call->result, 1));
	while (wire_next(&shown))
		if (bytes_equal(wire_bytes(wire_field(shown.value, SHOWN_AGENT)),
						bytes_of_string(lock->agent)))
			lock->id = wire_integer(wire_field(shown.value, RESPONSE_ID));
	return true;
}

/* The lock's state; or -1 if the metastore has forgotten it. */
static int64
lock_check(const HiveLock *lock)
{
	HiveCall *call = lock_call_by_id(lock, "check_lock");

	call->absence = THROWS_NO_SUCH_LOCK;
	(void) hive_call_try(call);
	return hive_call_found(call) ? wire_integer(wire_field(call->result, RESPONSE_STATE)) : -1;
}

/* Likewise.  A second request would queue behind the first. */
static int64
lock_request(HiveLock *lock)
{
	HiveCall *call = lock_call_begin(lock, "lock");
	StringInfo out = &call->arguments;
	char host[128] = "";

	(void) gethostname(host, sizeof(host) - 1);
	wire_put_list_field(out, 1, WIRE_STRUCT, 1);
	wire_put_integer_field(out, 1, WIRE_I32, TYPE_EXCLUSIVE);
	wire_put_integer_field(out, 2, WIRE_I32, LEVEL_TABLE);
	wire_put_text_field(out, 3, lock->database);
	wire_put_text_field(out, 4, lock->table);
	wire_put_stop(out);
	wire_put_text_field(out, 3, lock->user);
	wire_put_text_field(out, 4, host);
	wire_put_text_field(out, 5, lock->agent);
	wire_put_stop(out);

	call->is_single = lock->may_exist = true;
	if (hive_call_try(call))
	{
		lock->id = wire_integer(wire_field(call->result, RESPONSE_ID));
		return wire_integer(wire_field(call->result, RESPONSE_STATE));
	}
	lock->may_exist = call->outcome != HIVE_UNREACHED;
	if (call->outcome != HIVE_LOST || !lock_find(lock, 0))
		hive_call_refuse(call);
	return lock->id >= 0 ? lock_check(lock) : -1;
}

bool
hive_lock_acquire(HiveLock *lock)
{
	int64 state = lock_request(lock);
	double began = http_clock();
	double pause = FIRST_PAUSE_MS;

	while (state == STATE_WAITING && (ice_settings.request_timeout == 0 ||
									  http_clock() - began < ice_settings.request_timeout))
	{
		socket_pause(pause);
		pause = Min(pause * 1.5, MAX_PAUSE_MS);
		state = lock_check(lock);
	}
	return state == STATE_ACQUIRED;
}

bool
hive_lock_is_held(const HiveLock *lock)
{
	return lock_check(lock) == STATE_ACQUIRED;
}

/* Whether the lock is known to be gone.  All that unlock throws is that there is none. */
static bool
lock_remove(HiveLock *lock)
{
	HiveCall *call;

	if (lock->id < 0 && !lock_find(lock, RELEASE_TIMEOUT_MS))
		return false;
	if (lock->id < 0)
		return true;
	call = lock_call_by_id(lock, "unlock");
	call->brief_ms = RELEASE_TIMEOUT_MS;
	return hive_call_try(call) || call->outcome == HIVE_THREW;
}

void
hive_lock_release(HiveLock *lock)
{
	if (!lock->may_exist)
		return;
	lock->may_exist = false;
	HOLD_INTERRUPTS();
	if (!lock_remove(lock))
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg("a lock on table \"%s.%s\" may be left in the metastore of server \"%s\"",
				   string_for_message(lock->database), string_for_message(lock->table),
				   lock->server->name),
			errdetail("Its agent is \"%s\".", lock->agent),
			errhint("Writers wait until the metastore expires it, after \"hive.txn.timeout\"."));
	RESUME_INTERRUPTS();
}
