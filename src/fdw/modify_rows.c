/*
 * modify_rows.c
 *		Inserting, updating and deleting one row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "fdw/modify.h"

#define CACHE_LINE 64
#define ROWS_AHEAD ((size_t) 2)

/* The slot has all its values.  A virtual generated column is NULL there. */
static bool
may_violate(const TupleConstr *constraints, const TupleTableSlot *slot)
{
	return constraints != NULL &&
		   (constraints->num_check > 0 ||
			memchr(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts) != NULL);
}

/*
 * PostgreSQL leaves constraints and a parent's row security to a foreign table's server, yet plans
 * as if the constraints held.  Here there is no one else to check them.
 */
static void
check_constraints(EState *state, ResultRelInfo *target, TupleTableSlot *slot, bool was_routed)
{
	const Modify *modify = target->ri_FdwState;
	Relation relation = target->ri_RelationDesc;

	if (target->ri_WithCheckOptions != NIL)
		ExecWithCheckOptions(modify->node->operation == CMD_UPDATE ? WCO_RLS_UPDATE_CHECK
																   : WCO_RLS_INSERT_CHECK,
							 target, slot, state);
	if (may_violate(relation->rd_att->constr, slot))
		ExecConstraints(target, slot, state);
	if (relation->rd_rel->relispartition && !was_routed)
		ExecPartitionCheck(target, slot, state, true);
}

/* The same row in a slot that has nothing but its arrays, so that those can be changed. */
static TupleTableSlot *
changeable_row(EState *state, ResultRelInfo *target, TupleTableSlot *slot)
{
	TupleTableSlot *copy;
	int count = slot->tts_tupleDescriptor->natts;

	if (TTS_IS_VIRTUAL(slot))
		return slot;
	copy = ExecClearTuple(ExecGetReturningSlot(state, target));
	slot_getallattrs(slot);
	memcpy(copy->tts_values, slot->tts_values, sizeof(Datum) * count);
	memcpy(copy->tts_isnull, slot->tts_isnull, count);
	return ExecStoreVirtualTuple(copy);
}

/* Whatever has run since it was last asked for may have read the table, and so finished it. */
static Inserter *
open_inserter(Modify *modify)
{
	modify_require_intact(modify);
	if (unlikely(modify->inserter == NULL))
		modify_begin_inserter(modify);
	return modify->inserter;
}

/*
 * A scan of a heap waits for memory at each row, and the work between two rows is too long for the
 * processor to look ahead.  The next rows mostly lie just below the current one in its page.
 */
static void
prefetch_heap_rows(const Modify *modify)
{
	const PlanState *source = outerPlanState(modify->node);
	const TupleTableSlot *slot;
	const HeapTupleData *row;

	if (source == NULL || !IsA(source, SeqScanState))
		return;
	slot = ((const ScanState *) source)->ss_ScanTupleSlot;
	if (!TTS_IS_BUFFERTUPLE(slot) || TTS_EMPTY(slot))
		return;
	row = ((const BufferHeapTupleTableSlot *) slot)->base.tuple;
	for (size_t done = 0; done < row->t_len; done += CACHE_LINE)
		__builtin_prefetch((const char *) row->t_data - ROWS_AHEAD * row->t_len + done);
}

TupleTableSlot *
modify_insert_row(EState *state, ResultRelInfo *target, TupleTableSlot *slot,
				  TupleTableSlot *plan_slot)
{
	Modify *modify = target->ri_FdwState;
	MemoryContext row_memory = GetPerTupleMemoryContext(state);
	MemoryContext caller = CurrentMemoryContext;

	prefetch_heap_rows(modify);
	slot_getallattrs(slot);
	if (inserter_has_defaults(open_inserter(modify)))
	{
		slot = changeable_row(state, target, slot);
		MemoryContextSwitchTo(row_memory);
		inserter_fill_defaults(modify->inserter, slot->tts_values, slot->tts_isnull);
		MemoryContextSwitchTo(caller);
	}
	check_constraints(state, target, slot,
					  target->ri_RootResultRelInfo != NULL && target->ri_TrigDesc == NULL);
	MemoryContextSwitchTo(row_memory);
	inserter_add(open_inserter(modify), slot->tts_values, slot->tts_isnull);
	MemoryContextSwitchTo(caller);
	return slot;
}

static Datum
junk_value(TupleTableSlot *plan_slot, AttrNumber column)
{
	bool is_null = true;
	Datum value = column > 0 ? ExecGetJunkAttribute(plan_slot, column, &is_null) : (Datum) 0;

	if (is_null)
		elog(ERROR, "the plan does not tell which row to change");
	return value;
}

static const MarkedFile *
mark_row(const Modify *modify, TupleTableSlot *plan_slot, int64 *position)
{
	return row_marks_mark(modify->marks,
						  (ItemPointer) DatumGetPointer(junk_value(plan_slot, modify->id_column)),
						  position);
}

/* The assigned columns, and those that a trigger has changed. */
static const Bitmapset *
changed_columns(const Modify *modify, const TupleTableSlot *slot, TupleTableSlot *plan_slot)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	HeapTupleHeader header = DatumGetHeapTupleHeader(junk_value(plan_slot, modify->old_row_column));
	HeapTupleData old_row = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum *values = palloc(sizeof(Datum) * desc->natts);
	bool *nulls = palloc(desc->natts);
	Bitmapset *changed = bms_copy(modify->assigned);

	heap_deform_tuple(&old_row, desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (nulls[i] != slot->tts_isnull[i] ||
			(!nulls[i] &&
			 !datum_image_eq(values[i], slot->tts_values[i], column->attbyval, column->attlen)))
			changed = bms_add_member(changed, i + 1);
	}
	return changed;
}

/* A row that a join gives twice is changed by the first, as in PostgreSQL's own tables. */
TupleTableSlot *
modify_update_row(EState *state, ResultRelInfo *target, TupleTableSlot *slot,
				  TupleTableSlot *plan_slot)
{
	const Modify *modify = target->ri_FdwState;
	const Bitmapset *assigned = modify->assigned;
	int64 position;
	const MarkedFile *file = mark_row(modify, plan_slot, &position);
	MemoryContext caller;

	if (file == NULL)
		return NULL;
	slot = changeable_row(state, target, slot);
	check_constraints(state, target, slot, false);
	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(state));
	if (target->ri_TrigDesc != NULL && target->ri_TrigDesc->trig_update_before_row)
		assigned = changed_columns(modify, slot, plan_slot);
	updater_add(modify->updater, file, position, assigned, slot->tts_values, slot->tts_isnull);
	MemoryContextSwitchTo(caller);
	return slot;
}

TupleTableSlot *
modify_delete_row(EState *state, ResultRelInfo *target, TupleTableSlot *slot,
				  TupleTableSlot *plan_slot)
{
	const Modify *modify = target->ri_FdwState;
	int64 position;

	if (mark_row(modify, plan_slot, &position) == NULL)
		return NULL;
	if (target->ri_projectReturning != NULL)
		ExecStoreHeapTupleDatum(junk_value(plan_slot, modify->old_row_column), slot);
	return slot;
}
