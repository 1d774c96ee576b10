/*
 * modify_plan.c
 *		What may be written to, planning a write, and TRUNCATE.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "fdw/modify.h"

/*
 * PostgreSQL asks both to describe a table and before it writes to one.  Its own refusal would not
 * say what to do, so a plan for such a table ends before that, in modify_plan().
 */
int
modify_allowed_commands(Relation relation)
{
	Oid relid = RelationGetRelid(relation);

	if (table_options_get(relid)->metadata_view != VIEW_NONE ||
		!table_is_updatable(ice_table_open(relid, GetUserId())))
		return 0;
	return 1 << CMD_INSERT | 1 << CMD_UPDATE | 1 << CMD_DELETE;
}

static const IceTable *
open_table(Oid relid, Oid user)
{
	const IceTable *table;

	if (table_options_get(relid)->metadata_view != VIEW_NONE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot change metadata view \"%s\"", get_rel_name(relid)),
				errdetail("Metadata views are read-only."));
	table = ice_table_open(relid, user);
	table_require_updatable(table);
	return table;
}

const IceTable *
modify_open_table(Relation relation, Oid user)
{
	modify_finish_for_triggers(RelationGetRelid(relation));
	return open_table(RelationGetRelid(relation), user);
}

/* PostgreSQL adds the whole row itself, but for a DELETE only if there are triggers. */
void
modify_add_targets(PlannerInfo *root, Index index, RangeTblEntry *entry, Relation relation)
{
	add_row_identity_var(
		root, makeVar((int) index, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0),
		index, "ctid");
	if (root->parse->commandType == CMD_DELETE && root->parse->returningList != NIL)
		add_row_identity_var(root,
							 makeVar((int) index, InvalidAttrNumber, RECORDOID, -1, InvalidOid, 0),
							 index, "wholerow");
}

/* As opposed to the planner's own use of it. */
static bool
statement_names_ctid(PlannerInfo *root, Index index)
{
	RangeTblEntry *entry = planner_rt_fetch(index, root);
	const AppendRelInfo *inherited =
		root->append_rel_array != NULL ? root->append_rel_array[index] : NULL;
#if PG_VERSION_NUM >= 160000
	const Bitmapset *named =
		entry->perminfoindex != 0
			? getRTEPermissionInfo(root->parse->rteperminfos, entry)->selectedCols
			: NULL;
#else
	const Bitmapset *named = entry->selectedCols;
#endif

	return bms_is_member(SelfItemPointerAttributeNumber - FirstLowInvalidHeapAttributeNumber,
						 named) ||
		   (inherited != NULL && statement_names_ctid(root, inherited->parent_relid));
}

/* Two scans do not agree on a ctid, so the usual way to delete duplicates would delete all rows. */
void
modify_refuse_ctid(PlannerInfo *root, Index index)
{
	const PlannerInfo *statement = root;

	while (statement->parent_root != NULL)
		statement = statement->parent_root;
	if ((statement->parse->commandType != CMD_SELECT || statement->parse->hasModifyingCTE) &&
		statement_names_ctid(root, index))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("ctid does not identify a row of Iceberg table \"%s\"",
					   get_rel_name(planner_rt_fetch(index, root)->relid)),
				errhint("Declare the metadata columns \"file\" and \"pos\", and compare those."));
}

void
modify_refuse_on_conflict(const ModifyTable *plan, Oid relid)
{
	if (plan != NULL && plan->onConflictAction != ONCONFLICT_NONE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("ON CONFLICT is not supported on Iceberg table \"%s\"", get_rel_name(relid)),
				errdetail("Iceberg tables have no unique constraints."),
				errhint("Use INSERT ... SELECT ... WHERE NOT EXISTS."));
}

List *
modify_plan(PlannerInfo *root, ModifyTable *plan, Index index, int subplan)
{
	Oid relid = planner_rt_fetch(index, root)->relid;

	open_table(relid, GetUserId());
	modify_refuse_on_conflict(plan, relid);
	return NIL;
}

void
modify_truncate(List *relations, DropBehavior behavior, bool restart_sequences)
{
	ListCell *cell;

	foreach (cell, relations)
	{
		const IceTable *table = modify_open_table(lfirst(cell), GetUserId());
		TableWrite *write = table_write_begin(table, GetActiveSnapshot(), WRITE_TRUNCATE);

		table_write_remove_all(write);
		table_write_finish(write);
	}
}
