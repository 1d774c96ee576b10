/*
 * modify.c
 *		Beginning and ending a statement's write to a foreign table.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "exec/write/deleter.h"
#include "fdw/modify.h"

/* Every Modify whose statement still exists.  The list lies in TopMemoryContext. */
static List *open_modifies = NIL;

static void
forget_modify(void *modify)
{
	open_modifies = list_delete_ptr(open_modifies, modify);
}

/* The executor of a SQL function that failed may outlive its savepoint, and so its write. */
static void
forget_rolled_back(SubXactEvent event, SubTransactionId ended, SubTransactionId parent, void *arg)
{
	ListCell *cell;

	foreach (cell, open_modifies)
	{
		if (event == SUBXACT_EVENT_ABORT_SUB && ((Modify *) lfirst(cell))->savepoint >= ended)
			open_modifies = foreach_delete_current(open_modifies, cell);
	}
}

static void
forget_all(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_ABORT)
		return;
	list_free(open_modifies);
	open_modifies = NIL;
}

static void
remember_modify(Modify *modify)
{
	static bool has_callbacks = false;
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (!has_callbacks)
	{
		RegisterXactCallback(forget_all, NULL);
		RegisterSubXactCallback(forget_rolled_back, NULL);
		has_callbacks = true;
	}
	modify->savepoint = GetCurrentSubTransactionId();
	modify->forget = (MemoryContextCallback){forget_modify, modify};
	MemoryContextRegisterResetCallback(modify->context, &modify->forget);
	open_modifies = lappend(open_modifies, modify);
	MemoryContextSwitchTo(caller);
}

/* As for a scan, a view's owner. */
static Oid
modifying_user(ResultRelInfo *target, EState *state)
{
#if PG_VERSION_NUM >= 160000
	return ExecGetResultRelCheckAsUser(target, state);
#else
	const ResultRelInfo *named =
		target->ri_RangeTableIndex > 0 ? target : target->ri_RootResultRelInfo;
	Oid user = exec_rt_fetch(named->ri_RangeTableIndex, state)->checkAsUser;

	return OidIsValid(user) ? user : GetUserId();
#endif
}

static Modify *
modify_create(ModifyTableState *node, ResultRelInfo *target)
{
	EState *state = node->ps.state;
	MemoryContext caller = MemoryContextSwitchTo(state->es_query_cxt);
	Modify *modify = target->ri_FdwState = palloc(sizeof(Modify));

	*modify = (Modify){state->es_query_cxt, node, target,
					   modify_open_table(target->ri_RelationDesc, modifying_user(target, state))};
	remember_modify(modify);
	MemoryContextSwitchTo(caller);
	return modify;
}

/* PostgreSQL's sets of columns make room for the system columns. */
static Bitmapset *
attribute_numbers(const Bitmapset *columns)
{
	Bitmapset *numbers = NULL;

	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
		numbers = bms_add_member(numbers, member + FirstLowInvalidHeapAttributeNumber);
	return numbers;
}

void
modify_begin_inserter(Modify *modify)
{
	EState *state = modify->node->ps.state;
	TupleDesc desc = RelationGetDescr(modify->target->ri_RelationDesc);
	MemoryContext caller = MemoryContextSwitchTo(modify->context);
	Bitmapset *omitted = NULL;

	/* COPY's executor has no snapshot. */
	Snapshot statement = state->es_snapshot != NULL ? state->es_snapshot : GetActiveSnapshot();

	if (modify->node->operation == CMD_INSERT)
		omitted = bms_difference(bms_add_range(NULL, 1, desc->natts),
								 attribute_numbers(ExecGetInsertedCols(modify->target, state)));
	modify->inserter = inserter_begin(
		modify->table, table_write_begin(modify->table, statement, WRITE_INSERT), desc, omitted);
	MemoryContextSwitchTo(caller);
}

/* Whether a DELETE does nothing with its scan's rows but to delete every one. */
static bool
deletes_whole_scan(const ModifyTableState *node, const ResultRelInfo *target)
{
	const ModifyTable *plan = (const ModifyTable *) node->ps.plan;
	const Plan *source = outerPlan(plan);
	const TriggerDesc *triggers = target->ri_TrigDesc;

	return node->operation == CMD_DELETE && plan->returningLists == NIL &&
		   node->mt_transition_capture == NULL && IsA(source, ForeignScan) && source->qual == NIL &&
		   (triggers == NULL ||
			!(triggers->trig_delete_before_row || triggers->trig_delete_after_row));
}

static void
begin_change(Modify *modify)
{
	ModifyTableState *node = modify->node;
	EState *state = node->ps.state;
	List *plan_columns = outerPlan(node->ps.plan)->targetlist;
	bool is_update = node->operation == CMD_UPDATE;

	modify->write = table_write_begin(modify->table, state->es_snapshot,
									  is_update ? WRITE_UPDATE : WRITE_DELETE);
	modify->id_column = ExecFindJunkAttributeInTlist(plan_columns, "ctid");
	modify->old_row_column = ExecFindJunkAttributeInTlist(plan_columns, "wholerow");
	modify->marks = row_marks_create();
	modify->marks->takes_every_row = deletes_whole_scan(node, modify->target);
	modify->marks->unread_rows = node->canSetTag ? &state->es_processed : NULL;
	if (!is_update)
		return;
	modify->assigned = attribute_numbers(ExecGetAllUpdatedCols(modify->target, state));
	modify->updater =
		updater_begin(modify->table, modify->write,
					  RelationGetDescr(modify->target->ri_RelationDesc), modify->assigned);
}

static void
begin_modify(ModifyTableState *node, ResultRelInfo *target, List *private_data, int subplan,
			 int flags)
{
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	if (node->operation == CMD_INSERT)
		modify_begin_inserter(modify_create(node, target));
	else
		begin_change(modify_create(node, target));
}

/*
 * An UPDATE may move rows into a partition that it changes too.  That one has its Modify.
 * PostgreSQL refuses a MERGE only for the partitions that it scans.
 */
static void
begin_insert(ModifyTableState *node, ResultRelInfo *target)
{
	if (node->operation == CMD_MERGE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("MERGE is not supported on Iceberg table \"%s\"",
					   RelationGetRelationName(target->ri_RelationDesc)));
	modify_refuse_on_conflict((const ModifyTable *) node->ps.plan,
							  RelationGetRelid(target->ri_RelationDesc));
	modify_begin_inserter(target->ri_FdwState != NULL ? target->ri_FdwState
													  : modify_create(node, target));
}

static void
finish_change(Modify *modify)
{
	ErrorScope scope;

	error_scope_push(&scope, "foreign table", modify->table->name);
	delete_marked_rows(modify->write, modify->marks);
	if (modify->updater != NULL)
		updater_finish(modify->updater, modify->marks);
	table_write_finish(modify->write);
	error_scope_pop(&scope);
}

void
modify_require_intact(const Modify *modify)
{
	if (modify->is_finishing)
		ereport(ERROR, errcode(ERRCODE_IN_FAILED_SQL_TRANSACTION),
				errmsg("could not write the rows for foreign table \"%s\"", modify->table->name),
				errdetail("A trigger or function has caught the error that tells why."));
}

static void
finish(Modify *modify)
{
	MemoryContext caller;

	modify_require_intact(modify);
	modify->is_finishing = true;
	caller = MemoryContextSwitchTo(modify->context);
	if (modify->write != NULL)
		finish_change(modify);
	if (modify->inserter != NULL)
		inserter_finish(modify->inserter);
	MemoryContextSwitchTo(caller);
	modify->write = NULL;
	modify->inserter = NULL;
	modify->is_finishing = false;
}

static void
end_modify(EState *state, ResultRelInfo *target)
{
	if (target->ri_FdwState != NULL)
		finish(target->ri_FdwState);
}

/* COPY has no plan, and does not tell when it has had its last row. */
void
modify_finish_for_triggers(Oid relid)
{
	ListCell *cell;

	foreach (cell, open_modifies)
	{
		Modify *modify = lfirst(cell);
		bool is_copy = modify->node->ps.plan == NULL;

		if (!modify->is_finishing &&
			(is_copy ? modify->table->relid == relid : modify->node->mt_done))
			finish(modify);
	}
}

/* The recheck of a concurrently updated row runs a copy of the plan. */
RowMarks *
modify_marks_of_scan(const ForeignScanState *scan)
{
	const EState *state = scan->ss.ps.state;
	Index relation = ((const Scan *) scan->ss.ps.plan)->scanrelid;
	ListCell *cell;

	while (state->es_epq_active != NULL)
		state = state->es_epq_active->parentestate;
	foreach (cell, open_modifies)
	{
		const Modify *modify = lfirst(cell);

		if (modify->node->ps.state == state && modify->target->ri_RangeTableIndex == relation)
			return modify->marks;
	}
	return NULL;
}

void
modify_set_callbacks(FdwRoutine *routine)
{
	routine->IsForeignRelUpdatable = modify_allowed_commands;
	routine->AddForeignUpdateTargets = modify_add_targets;
	routine->PlanForeignModify = modify_plan;
	routine->BeginForeignModify = begin_modify;
	routine->BeginForeignInsert = begin_insert;
	routine->ExecForeignInsert = modify_insert_row;
	routine->ExecForeignUpdate = modify_update_row;
	routine->ExecForeignDelete = modify_delete_row;
	routine->EndForeignModify = end_modify;
	routine->EndForeignInsert = end_modify;
	routine->ExecForeignTruncate = modify_truncate;
}
