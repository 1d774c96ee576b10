/*
 * at_planner.c
 *		Turning a call of iceberg_at() in FROM into a scan of the foreign table.
 *
 * This is done by the function's planner support function.  Unlike a hook, that is called even if
 * the library was not loaded when planning began.  The planner calls it as it first simplifies the
 * functions in a query's range table, before anything has been derived from that table.
 *
 * The selector arguments go into the new entry's TABLESAMPLE clause.  That is the one place where a
 * relation has expressions of its own, so the planner treats them as it did the function's, lateral
 * references included; and it never samples a foreign table, for which the parser allows no such
 * clause.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "fdw/at.h"

PGDLLEXPORT Datum iceberg_at_support(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_at_support);

/* The entry's call of this function, if that is all that the entry is; else NULL. */
static FuncExpr *
entry_call(const RangeTblEntry *entry, Oid function)
{
	Node *call;

	if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
		list_length(entry->functions) != 1)
		return NULL;
	call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	return IsA(call, FuncExpr) && ((FuncExpr *) call)->funcid == function ? (FuncExpr *) call
																		  : NULL;
}

/* The table that the call reads, now locked; InvalidOid leaves the error to the function. */
static Oid
call_table(const FuncExpr *call)
{
	Oid relid = get_typ_typrelid(call->funcresulttype);

	if (!relation_is_iceberg(relid))
		return InvalidOid;
	LockRelationOid(relid, AccessShareLock);
	if (!relation_is_iceberg(relid) || table_options_get(relid)->metadata_view != VIEW_NONE)
		return InvalidOid;
	return relid;
}

/* In the order of their declaration, with the defaults. */
static List *
call_selector_arguments(PlannerInfo *root, const FuncExpr *call)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	List *arguments;

	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", call->funcid);
	arguments =
		expand_function_arguments(copyObject(call->args), false, call->funcresulttype, function);
	ReleaseSysCache(function);
	arguments = list_delete_first(arguments);

	/* The planner expects no column of a join in a TABLESAMPLE clause. */
#if PG_VERSION_NUM >= 160000
	return (List *) flatten_join_alias_vars(root, root->parse, (Node *) arguments);
#else
	return (List *) flatten_join_alias_vars(root->parse, (Node *) arguments);
#endif
}

/* It names no user to check, so that even in a view the invoker's rights and mapping apply. */
static RangeTblEntry *
entry_for_table(PlannerInfo *root, const RangeTblEntry *old, const FuncExpr *call, Oid relid)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_RELATION;
	entry->relid = relid;
	entry->relkind = RELKIND_FOREIGN_TABLE;
	entry->rellockmode = AccessShareLock;
	entry->alias = old->alias;
	entry->eref = old->eref;
	entry->lateral = old->lateral;
	entry->inFromCl = old->inFromCl;
	entry->tablesample = makeNode(TableSampleClause);
	entry->tablesample->tsmhandler = call->funcid;
	entry->tablesample->args = call_selector_arguments(root, call);
#if PG_VERSION_NUM >= 160000
	addRTEPermissionInfo(&root->parse->rteperminfos, entry)->requiredPerms = ACL_SELECT;
#else
	entry->requiredPerms = ACL_SELECT;
#endif
	return entry;
}

static bool
may_execute(Oid function)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
	return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

/*
 * The request does not say which entry it is for, so all are converted.  Each is replaced, not
 * changed: the planner is in the midst of one, and finishes with the old entry to no effect.
 */
static void
entries_convert(PlannerInfo *root, Oid function)
{
	ListCell *cell;

	foreach (cell, root->parse->rtable)
	{
		const FuncExpr *call = entry_call(lfirst(cell), function);
		Oid relid = call != NULL ? call_table(call) : InvalidOid;

		if (OidIsValid(relid))
			lfirst(cell) = entry_for_table(root, lfirst(cell), call, relid);
	}
}

Datum
iceberg_at_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	PlannerInfo *root;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);

	/* An expression may be simplified without a query, or after the relations were set up. */
	root = request->root;
	if (root != NULL && root->parse != NULL && root->simple_rel_array == NULL &&
		may_execute(request->fcall->funcid))
	{
		root->glob->dependsOnRole = true;
		entries_convert(root, request->fcall->funcid);
	}
	PG_RETURN_POINTER(NULL);
}

List *
at_arguments(PlannerInfo *root, const RelOptInfo *rel)
{
	const TableSampleClause *clause = planner_rt_fetch(rel->relid, root)->tablesample;

	return clause != NULL ? clause->args : NIL;
}

/* A prepared statement is parsed again when a table changes, but not when a row type does. */
static void
columns_check_unchanged(const RelOptInfo *rel, Oid relid, List *expressions)
{
	List *columns = pull_var_clause((Node *) expressions, PVC_RECURSE_PLACEHOLDERS);
	ListCell *cell;

	foreach (cell, columns)
	{
		const Var *column = lfirst_node(Var, cell);

		if (column->varno == rel->relid && column->varattno > 0 &&
			column->vartype != get_atttype(relid, column->varattno))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column %d of foreign table \"%s\" changed after this call of "
						   "iceberg_at was parsed",
						   column->varattno, get_rel_name(relid)),
					errhint("Prepare the statement again."));
	}
}

/* The selector if the arguments have values already; else NULL. */
static SnapshotSelector *
selector_for_estimate(PlannerInfo *root, const List *arguments)
{
	SnapshotSelector *selector = palloc(sizeof(SnapshotSelector));
	NullableDatum values[AT_ARGUMENT_COUNT];

	for (int i = 0; i < AT_ARGUMENT_COUNT; i++)
	{
		const Const *value = (Const *) estimate_expression_value(root, list_nth(arguments, i));

		if (!IsA(value, Const))
			return NULL;
		values[i] = (NullableDatum){value->constvalue, value->constisnull};
	}
	*selector = at_selector_make(values);
	return selector;
}

void
at_prepare_relation(PlannerInfo *root, RelOptInfo *rel, Reading *reading)
{
	RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	List *used = list_copy(rel->reltarget->exprs);
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
		used = lappend(used, lfirst_node(RestrictInfo, cell)->clause);
	columns_check_unchanged(rel, entry->relid, used);
#if PG_VERSION_NUM >= 160000
	pull_varattnos((Node *) used, rel->relid,
				   &getRTEPermissionInfo(root->parse->rteperminfos, entry)->selectedCols);
#else
	pull_varattnos((Node *) used, rel->relid, &entry->selectedCols);
#endif

	reading->selector = selector_for_estimate(root, at_arguments(root, rel));
	reading->awaits_selector = reading->selector == NULL;
}
