/*
 * modify.h
 *		The wrapper's callbacks for INSERT, COPY, UPDATE, DELETE and TRUNCATE.
 */
#ifndef ICE_MODIFY_H
#define ICE_MODIFY_H

#include "foreign/fdwapi.h"

#include "exec/write/inserter.h"
#include "exec/write/updater.h"

/* What one node of a plan, or one COPY, does to one foreign table. */
typedef struct Modify
{
	MemoryContext context;
	ModifyTableState *node;
	ResultRelInfo *target;
	const IceTable *table;
	bool is_finishing; /* it stays set if that fails */

	/* For an INSERT, a COPY, and rows that an UPDATE moves into this partition: */
	Inserter *inserter; /* NULL once it is finished */

	/* For an UPDATE or DELETE: */
	TableWrite *write; /* NULL once it is finished */
	RowMarks *marks;
	Updater *updater;
	Bitmapset *assigned;
	AttrNumber id_column; /* in the plan's rows */
	AttrNumber old_row_column;

	SubTransactionId savepoint;
	MemoryContextCallback forget;
} Modify;

/* modify.c */
extern void modify_set_callbacks(FdwRoutine *routine);

/* If the scan reads the rows that its statement changes, their marks; else NULL. */
extern RowMarks *modify_marks_of_scan(const ForeignScanState *scan);

/*
 * To be called before a statement uses a table.  PostgreSQL ends a write only after its AFTER
 * triggers, which must see its rows.
 */
extern void modify_finish_for_triggers(Oid relid);

/* Begins the write of an INSERT, anew if a trigger has had the last one finished. */
extern void modify_begin_inserter(Modify *modify);

/* An error if finishing for a trigger has failed, so that rows are missing. */
extern void modify_require_intact(const Modify *modify);

/* modify_plan.c */
extern int modify_allowed_commands(Relation relation);
extern void modify_add_targets(PlannerInfo *root, Index index, RangeTblEntry *entry,
							   Relation relation);
extern List *modify_plan(PlannerInfo *root, ModifyTable *plan, Index index, int subplan);
extern void modify_refuse_ctid(PlannerInfo *root, Index index);
extern void modify_refuse_on_conflict(const ModifyTable *plan, Oid relid);
extern void modify_truncate(List *relations, DropBehavior behavior, bool restart_sequences);

/* An error, with a hint, unless the table may be written to. */
extern const IceTable *modify_open_table(Relation relation, Oid user);

/* modify_rows.c */
extern TupleTableSlot *modify_insert_row(EState *state, ResultRelInfo *target, TupleTableSlot *slot,
										 TupleTableSlot *plan_slot);
extern TupleTableSlot *modify_update_row(EState *state, ResultRelInfo *target, TupleTableSlot *slot,
										 TupleTableSlot *plan_slot);
extern TupleTableSlot *modify_delete_row(EState *state, ResultRelInfo *target, TupleTableSlot *slot,
										 TupleTableSlot *plan_slot);

#endif
