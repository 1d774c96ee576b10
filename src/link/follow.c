/*
 * follow.c
 *		The event trigger that keeps the names of servers and schemas in the links' rows current.
 *
 * Names survive a dump and an upgrade, which OIDs do not.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "miscadmin.h"

#include "link/link.h"
#include "link/step.h"
#include "link/store.h"

PGDLLEXPORT Datum iceberg_fdw_follow_links(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_fdw_follow_links);

#define DROPPED(type)                                                                              \
	"ANY (ARRAY(SELECT object_name::name FROM pg_event_trigger_dropped_objects()"                  \
	" WHERE object_type = '" type "'))"

static void
follow_rename(void *arg)
{
	static StoreQuery server = {
		"tt", "UPDATE @iceberg_linked_servers SET server_name = $2 WHERE server_name = $1::name"};
	static StoreQuery schema = {"tt", "UPDATE @iceberg_linked_namespaces SET schema_name = $2"
									  " WHERE schema_name = $1::name"};
	const RenameStmt *rename = arg;

	if (!store_exists())
		return;
	if (rename->renameType == OBJECT_SCHEMA)
		(void) store_run(&schema, rename->subname, rename->newname);
	else if (rename->renameType == OBJECT_FOREIGN_SERVER)
		(void) store_run(&server, strVal(rename->object), rename->newname);
}

static void
follow_drops(void *unused)
{
	static StoreQuery schemas = {"", "UPDATE @iceberg_linked_namespaces"
									 " SET schema_name = NULL, tables = 0"
									 " WHERE schema_name = " DROPPED("schema")};
	static StoreQuery servers = {
		"", "SELECT link FROM @iceberg_linked_servers WHERE server_name = " DROPPED("server")};
	StoreRows links;

	if (!store_exists())
		return;
	(void) store_run(&schemas);
	links = store_run(&servers);
	for (int i = 0; i < links.count; i++)
		link_forget(DatumGetInt64(store_value(links, i, 0)));
}

Datum
iceberg_fdw_follow_links(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = (const EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function was not called as an event trigger"));
	if (strcmp(event->event, "sql_drop") == 0)
		step_run_or_fail(GetUserId(), false, follow_drops, NULL);
	else if (IsA(event->parsetree, RenameStmt))
		step_run_or_fail(GetUserId(), false, follow_rename, event->parsetree);
	PG_RETURN_VOID();
}
