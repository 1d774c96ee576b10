/*
 * upgrade.c
 *		Links `$` views to their tables while pg_upgrade recreates them.
 *
 * pg_upgrade copies no dependency, and creates the event triggers last.  But it loads the library
 * with the extension's functions, before any table, and in the same connection.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "tcop/utility.h"

#include "ddl/ddl.h"
#include "ddl/view_tables.h"

static ProcessUtility_hook_type next_utility_hook;

/* The relation if the command does nothing but give it its owner, as the last step of making it. */
static Oid
command_completed_relation(const Node *command)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) command;

	if (!IsA(command, AlterTableStmt) || list_length(alter->cmds) != 1 ||
		linitial_node(AlterTableCmd, alter->cmds)->subtype != AT_ChangeOwner)
		return InvalidOid;
	return RangeVarGetRelid(alter->relation, NoLock, true);
}

static void
utility_run(PlannedStmt *statement, const char *text, bool is_read_only,
			ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
			DestReceiver *receiver, QueryCompletion *completion)
{
	Oid relid = command_completed_relation(statement->utilityStmt);

	(next_utility_hook != NULL ? next_utility_hook : standard_ProcessUtility)(
		statement, text, is_read_only, context, parameters, environment, receiver, completion);
	if (OidIsValid(relid))
	{
		CommandCounterIncrement();
		view_table_link_if_owned_alike(relid);
	}
}

void
upgrade_install_hook(void)
{
	if (!IsBinaryUpgrade)
		return;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = utility_run;
}
