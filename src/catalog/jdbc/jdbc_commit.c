/*
 * jdbc_commit.c
 *		Changes the JDBC catalog's rows in the user's own transaction, as the server's owner.
 *
 * So a commit to Iceberg takes effect with PostgreSQL's, or not at all.  Only the owner's own code
 * (a default, a check, an index) can run meanwhile.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/parse_node.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/jdbc/jdbc.h"

/* A table that is locked for writing, and the parameters of a command that changes it. */
typedef struct Change
{
	Oid relid;
	Oid owner;
	const char *name; /* for SQL */
	bool has_type;
	ParamListInfo parameters;
} Change;

/* Whoever was granted TRIGGER could otherwise have code run as the owner. */
static bool
relation_has_hooks(Relation relation)
{
	for (int i = 0; relation->trigdesc != NULL && i < relation->trigdesc->numtriggers; i++)
		if (!relation->trigdesc->triggers[i].tgisinternal)
			return true;
	return relation->rd_rules != NULL;
}

/* `values` (UTF-8) become $2 and on, and the catalog's name is $1. */
static Change
change_begin(const ServerOptions *server, JdbcTableKind kind, const char *const *values, int count)
{
	JdbcTable table = jdbc_table_open(server, kind, RowExclusiveLock);
	Change change = {RelationGetRelid(table.relation), server->owner,
					 quote_qualified_identifier(server->catalog_schema, jdbc_table_name(kind)),
					 table.columns[JDBC_TYPE] != InvalidAttrNumber, makeParamList(count + 1)};
	bool has_hooks = relation_has_hooks(table.relation);

	relation_close(table.relation, NoLock);
	if (has_hooks)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot write to the catalog of server \"%s\"", server->name),
				errdetail("Table %s has a trigger or a rule, which would run as the server's "
						  "owner.",
						  change.name),
				errhint("Drop the trigger or rule."));
	for (int i = 0; i <= count; i++)
		change.parameters->params[i] = (ParamExternData){
			CStringGetTextDatum(string_from_utf8(i == 0 ? server->catalog_name : values[i - 1])),
			false, PARAM_FLAG_CONST, TEXTOID};
	return change;
}

/*
 * No lock keeps the schema's owner from renaming it and putting another in its place.  The parser
 * comes to a parameter after it has opened its target, and before anything has run.
 */
static Node *
parameter_parse(ParseState *state, ParamRef *reference)
{
	const Change *change = state->p_ref_hook_state;
	Param *parameter = makeNode(Param);

	if (state->p_target_relation == NULL ||
		RelationGetRelid(state->p_target_relation) != change->relid)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table %s was replaced during the commit", change->name));
	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = reference->number;
	parameter->paramtype = TEXTOID;
	parameter->paramtypmod = -1;
	parameter->paramcollid = get_typcollation(TEXTOID);
	parameter->location = reference->location;
	return (Node *) parameter;
}

static void
parser_set_up(ParseState *state, void *change)
{
	state->p_paramref_hook = parameter_parse;
	state->p_ref_hook_state = change;
}

/* Whether it changed a row.  After an error, the abort restores the user and the settings. */
static bool
change_run(Change *change, const char *command)
{
	SPIExecuteOptions options = {.params = change->parameters};
	int nest_level = NewGUCNestLevel();
	Oid user;
	int security;
	int result;
	bool has_changed;

	change->parameters->parserSetup = parser_set_up;
	change->parameters->parserSetupArg = change;
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(change->owner,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	SPI_connect();
	result = SPI_execute_extended(command, &options);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", command, SPI_result_code_string(result));
	has_changed = SPI_processed > 0;
	SPI_finish();
	AtEOXact_GUC(false, nest_level);
	SetUserIdAndSecContext(user, security);
	CommandCounterIncrement();
	return has_changed;
}

/*
 * A racing writer is waited for.  If it commits, no row matches any more; or, under REPEATABLE READ
 * and SERIALIZABLE, PostgreSQL raises its serialization failure.
 */
CommitOutcome
jdbc_swap_pointer(const Catalog *catalog, const TableOptions *table, const PointerSwap *swap)
{
	const char *values[] = {jdbc_namespace_name(table->namespace_levels), table->table,
							swap->replacement, swap->expected};
	Change change = change_begin(catalog->server, JDBC_TABLES, values,
								 lengthof(values) - (swap->expected == NULL));
	const char *command;

	if (swap->expected != NULL)
		command = psprintf("UPDATE ONLY %s SET metadata_location = $4, "
						   "previous_metadata_location = $5 WHERE catalog_name = $1 AND "
						   "table_namespace = $2 AND table_name = $3 AND metadata_location = $5",
						   change.name);
	else
		command = psprintf("INSERT INTO %s (catalog_name, table_namespace, table_name, "
						   "metadata_location%s) VALUES ($1, $2, $3, $4%s) "
						   "ON CONFLICT (catalog_name, table_namespace, table_name) DO NOTHING",
						   change.name, change.has_type ? ", iceberg_type" : "",
						   change.has_type ? ", 'TABLE'" : "");
	io_counters.catalog_requests++;
	return change_run(&change, command) ? COMMIT_DONE : COMMIT_CONFLICT;
}

/* Its "location" property, or NULL. */
static const char *
namespace_location(const List *properties)
{
	ListCell *cell;

	foreach (cell, properties)
	{
		const JdbcRow *row = lfirst(cell);

		if (strcmp(row->values[JDBC_NAME], "location") == 0)
			return row->values[JDBC_VALUE];
	}
	return NULL;
}

/* A namespace without properties is marked by one, as Iceberg's own clients do. */
const char *
jdbc_create_namespace(const Catalog *catalog, const List *namespace_levels)
{
	const char *name = jdbc_namespace_name(namespace_levels);
	const List *properties = jdbc_rows(catalog->server, JDBC_NAMESPACES, name, NULL);
	Change change;

	if (properties != NIL)
		return namespace_location(properties);
	change = change_begin(catalog->server, JDBC_NAMESPACES, &name, 1);
	(void) change_run(&change, psprintf("INSERT INTO %s (catalog_name, namespace, property_key, "
										"property_value) VALUES ($1, $2, 'exists', 'true') "
										"ON CONFLICT DO NOTHING",
										change.name));
	return NULL;
}
