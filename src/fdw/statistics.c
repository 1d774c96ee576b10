/*
 * statistics.c
 *		Column statistics for the planner, from a table's metadata.
 *
 * They stand in where ANALYZE has not run, and correct its distinct counts where it has.  They are
 * made only when the planner asks, which it does not for filters that manifests can estimate.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "commands/vacuum.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/attoptcache.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "exec/datum.h"
#include "exec/sample.h"
#include "fdw/planner.h"
#include "options/settings.h"

/* A guess at how many times wider values are than in a compressed file. */
#define COMPRESSION_RATIO 2

/* A wider value would be stored out of line, as PostgreSQL sees it. */
#define MAX_WIDTH 2000

/* ANALYZE samples this many rows for each unit of its statistics target. */
#define SAMPLE_ROWS_PER_TARGET 300

struct ColumnFacts
{
	RelationPlan *plan;
	AttrNumber attribute;
	MemoryContext scratch;

	bool is_bound;
	IceType type;
	double recorded_distinct;

	bool wants_profile;
	bool has_profile;
	ColumnProfile profile;

	bool has_statistics;
	HeapTuple statistics; /* or NULL, to leave it to PostgreSQL */
	bool shows_values;
};

static get_relation_stats_hook_type next_statistics_hook;

static void
gather_facts(void *arg)
{
	ColumnFacts *facts = arg;
	const RelationPlan *plan = facts->plan;
	const TableVersion *version = &plan->reading.version;
	MemoryContext caller = MemoryContextSwitchTo(facts->scratch);
	const ScanColumns *bound = planner_bind_columns(plan, bms_make_singleton(facts->attribute));
	ErrorScope scope;

	if (bound->count == 1 && bound->columns->metadata == METADATA_COLUMN_NONE)
	{
		const IceField *field = bound->columns->field;

		facts->type = field->type;
		facts->recorded_distinct = column_recorded_distinct(version, field);
		if (facts->wants_profile && ice_type_layout(field->type) != LAYOUT_NONE)
		{
			const Predicate *predicate = planner_bind_predicate(plan);

			error_scope_push(&scope, "foreign table", plan->reading.table->name);
			facts->profile = column_profile(version, predicate, field);
			error_scope_pop(&scope);
		}
	}
	MemoryContextSwitchTo(caller);
}

/* Whether the table has been resolved, which it is not for a user who may not read it. */
static bool
has_metadata(const RelationPlan *plan)
{
	return plan->is_estimated && plan->reading.version.state != NULL &&
		   plan->reading.view == VIEW_NONE && !plan->reading.awaits_selector;
}

static ColumnFacts *
column_facts(RelationPlan *plan, AttrNumber attribute, bool wants_profile)
{
	ColumnFacts *facts;
	IoCounters before = io_counters;

	if (plan->columns == NULL)
		plan->columns = MemoryContextAllocZero(GetMemoryChunkContext(plan),
											   sizeof(ColumnFacts) * plan->rel->max_attr);
	facts = &plan->columns[attribute - 1];
	if (facts->is_bound && (facts->has_profile || !wants_profile))
		return facts;
	facts->plan = plan;
	facts->attribute = attribute;
	facts->wants_profile = wants_profile;
	facts->profile = (ColumnProfile){.lookup_file_share = 1, .lookup_row_share = 1};
	facts->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw profile", ALLOCSET_DEFAULT_SIZES);
	reading_catch_up(&plan->reading);
	reading_attempt(&plan->reading, facts->scratch, gather_facts, facts);
	MemoryContextDelete(facts->scratch);
	resolve_charge(plan->reading.version.state, &before);
	facts->is_bound = true;
	facts->has_profile = wants_profile;
	return facts;
}

const ColumnProfile *
statistics_profile(RelationPlan *plan, AttrNumber attribute)
{
	return has_metadata(plan) ? &column_facts(plan, attribute, true)->profile : NULL;
}

bool
statistics_are_analyzed(const RelationPlan *plan, AttrNumber attribute)
{
	return plan->was_analyzed &&
		   SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(plan->relid),
								 Int16GetDatum(attribute), BoolGetDatum(false));
}

/* False unless the column's type holds the value as it is. */
static bool
bound_datum(IceType type, Oid column_type, const IceValue *value, Datum *datum)
{
	int128 integer = value->integer;

	if (ice_type_is_floating(type))
	{
		*datum = Float8GetDatum(value->real);
		return column_type == FLOAT8OID && isfinite(value->real);
	}
	if (type.kind == ICE_DECIMAL)
	{
		*datum = numeric_datum_from_unscaled(integer, type.scale);
		return column_type == NUMERICOID;
	}
	if (type.kind == ICE_INT || type.kind == ICE_LONG)
	{
		*datum = Int64GetDatum((int64) integer);
		return column_type == INT8OID || (column_type == INT4OID && type.kind == ICE_INT);
	}
	if (type.kind == ICE_DATE)
	{
		integer -= EPOCH_DIFFERENCE_DAYS;
		*datum = Int32GetDatum((int32) integer);
		return column_type == DATEOID && IS_VALID_DATE(integer);
	}
	integer = integer / (ice_type_is_nanosecond(type) ? ICE_NANOS_PER_MICRO : 1) -
			  EPOCH_DIFFERENCE_MICROS;
	*datum = Int64GetDatum((int64) integer);
	return ice_type_is_timestamp(type) && IS_VALID_TIMESTAMP(integer) &&
		   (column_type == TIMESTAMPOID || column_type == TIMESTAMPTZOID);
}

/* A histogram of one bucket. */
static void
add_histogram(const ColumnFacts *facts, Datum *values, bool *nulls)
{
	const ColumnProfile *profile = &facts->profile;
	Oid type = get_atttype(facts->plan->relid, facts->attribute);
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_LT_OPR);
	Datum bounds[2];

	if (!profile->is_complete || !profile->has_bounds ||
		ice_value_compare(facts->type, &profile->lower, &profile->upper) == 0 ||
		!bound_datum(facts->type, type, &profile->lower, &bounds[0]) ||
		!bound_datum(facts->type, type, &profile->upper, &bounds[1]))
		return;
	values[Anum_pg_statistic_stakind1 - 1] = Int16GetDatum(STATISTIC_KIND_HISTOGRAM);
	values[Anum_pg_statistic_staop1 - 1] = ObjectIdGetDatum(entry->lt_opr);
	values[Anum_pg_statistic_stavalues1 - 1] = PointerGetDatum(construct_array(
		bounds, lengthof(bounds), type, entry->typlen, entry->typbyval, entry->typalign));
	nulls[Anum_pg_statistic_stavalues1 - 1] = false;
}

/* The column's n_distinct option, or 0. */
static double
declared_distinct(const RelationPlan *plan, AttrNumber attribute)
{
	const AttributeOpts *options = get_attribute_options(plan->relid, attribute);

	return options != NULL ? options->n_distinct : 0;
}

static HeapTuple
make_statistics(RelationPlan *plan, AttrNumber attribute)
{
	const ColumnFacts *facts = column_facts(plan, attribute, true);
	double distinct = declared_distinct(plan, attribute);
	Datum values[Natts_pg_statistic] = {0};
	bool nulls[Natts_pg_statistic] = {0};
	Relation catalog;
	HeapTuple tuple;

	if (distinct == 0)
		distinct = facts->recorded_distinct;
	if (distinct == 0)
		distinct = facts->profile.distinct;
	if (distinct == 0 && facts->type.kind == ICE_BOOLEAN)
		distinct = 2;
	if (distinct == 0 && facts->profile.null_share == 0 && !facts->profile.has_bounds)
		return NULL;
	values[Anum_pg_statistic_starelid - 1] = ObjectIdGetDatum(plan->relid);
	values[Anum_pg_statistic_staattnum - 1] = Int16GetDatum(attribute);
	values[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum((float4) facts->profile.null_share);
	values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum((float4) distinct);
	for (int i = Anum_pg_statistic_stanumbers1 - 1; i < Natts_pg_statistic; i++)
		nulls[i] = true;
	add_histogram(facts, values, nulls);
	catalog = table_open(StatisticRelationId, AccessShareLock);
	tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
	table_close(catalog, AccessShareLock);
	return tuple;
}

/*
 * A writer has counted all rows, where ANALYZE saw a sample.  And if that came from some of the
 * files only, it misses values that each fill a file.  Returns 0 to keep the sampled count.
 */
static double
better_distinct(RelationPlan *plan, AttrNumber attribute, double sampled)
{
	double recorded = column_facts(plan, attribute, false)->recorded_distinct;
	double least;

	if (recorded != 0 || sampled < 0 ||
		plan->rel->tuples <=
			(double) default_statistics_target * SAMPLE_ROWS_PER_TARGET * ROWS_READ_PER_SAMPLE_ROW)
		return recorded;
	least = column_facts(plan, attribute, true)->profile.least_distinct;
	return least > sampled ? least : 0;
}

/* Only in the plain case; PostgreSQL knows the rules for the others. */
static bool
may_see_values(const RelationPlan *plan, const RangeTblEntry *entry, AttrNumber attribute)
{
	Oid user = plan->reading.table->user;

	return plan->rel->reloptkind == RELOPT_BASEREL && entry->securityQuals == NIL &&
		   (pg_class_aclcheck(plan->relid, user, ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck(plan->relid, attribute, user, ACL_SELECT) == ACLCHECK_OK);
}

static HeapTuple
correct_statistics(RelationPlan *plan, AttrNumber attribute)
{
	HeapTuple tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(plan->relid),
									  Int16GetDatum(attribute), BoolGetDatum(false));
	HeapTuple copy = NULL;
	double distinct;

	if (tuple == NULL)
		return NULL;
	distinct =
		better_distinct(plan, attribute, ((Form_pg_statistic) GETSTRUCT(tuple))->stadistinct);
	if (distinct != 0 && declared_distinct(plan, attribute) == 0)
	{
		copy = heap_copytuple(tuple);
		((Form_pg_statistic) GETSTRUCT(copy))->stadistinct = (float4) distinct;
	}
	ReleaseSysCache(tuple);
	return copy;
}

static RelationPlan *
plan_of_entry(const PlannerInfo *root, const RangeTblEntry *entry)
{
	if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_FOREIGN_TABLE || entry->inh)
		return NULL;
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];

		if (root->simple_rte_array[i] == entry && rel != NULL && rel->fdwroutine != NULL &&
			rel->fdwroutine->GetForeignRelSize == planner_estimate_size)
			return rel->fdw_private;
	}
	return NULL;
}

/* The planner asks many times, also from short-lived memory contexts. */
static const ColumnFacts *
column_statistics(RelationPlan *plan, const RangeTblEntry *entry, AttrNumber attribute)
{
	ColumnFacts *facts = plan->columns != NULL ? &plan->columns[attribute - 1] : NULL;
	MemoryContext caller;
	bool is_analyzed;

	if (facts != NULL && facts->has_statistics)
		return facts;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(plan));
	is_analyzed = statistics_are_analyzed(plan, attribute);
	facts = column_facts(plan, attribute, !is_analyzed);
	facts->shows_values = may_see_values(plan, entry, attribute);
	if (!is_analyzed)
		facts->statistics = make_statistics(plan, attribute);
	else if (facts->shows_values)
		facts->statistics = correct_statistics(plan, attribute);
	facts->has_statistics = true;
	MemoryContextSwitchTo(caller);
	return facts;
}

/* The tuple lasts as long as the planning. */
static void
keep_statistics(HeapTuple tuple)
{
}

static bool
supply_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber attribute,
				  VariableStatData *variable)
{
	RelationPlan *plan;
	const ColumnFacts *facts;

	if (next_statistics_hook != NULL && next_statistics_hook(root, entry, attribute, variable))
		return true;
	plan = ice_settings.enable_metadata_statistics ? plan_of_entry(root, entry) : NULL;
	if (plan == NULL || attribute <= 0 || !has_metadata(plan))
		return false;
	facts = column_statistics(plan, entry, attribute);
	if (facts->statistics == NULL)
		return false;
	variable->statsTuple = facts->statistics;
	variable->freefunc = keep_statistics;

	/* Without this, PostgreSQL hands the values to leakproof functions only. */
	variable->acl_ok = facts->shows_values;
	return true;
}

void
statistics_install_hook(void)
{
	next_statistics_hook = get_relation_stats_hook;
	get_relation_stats_hook = supply_statistics;
}

void
statistics_set_widths(RelationPlan *plan)
{
	RelOptInfo *rel = plan->rel;
	ListCell *cell;

	if (!ice_settings.enable_metadata_statistics || !has_metadata(plan) ||
		bms_membership(plan->root->all_baserels) != BMS_MULTIPLE)
		return;
	foreach (cell, rel->reltarget->exprs)
	{
		const Var *column = lfirst(cell);
		int32 *width;
		double stored;

		if (!IsA(column, Var) || (Index) column->varno != rel->relid || column->varattno <= 0 ||
			column->vartype == NUMERICOID || get_typlen(column->vartype) > 0 ||
			statistics_are_analyzed(plan, column->varattno))
			continue;

		/* Values that repeat take no room in a file, so its size can only raise the guess. */
		width = &rel->attr_widths[column->varattno - rel->min_attr];
		stored = column_facts(plan, column->varattno, true)->profile.stored_width;
		stored = Max(Min(stored * COMPRESSION_RATIO, MAX_WIDTH), *width);
		rel->reltarget->width += (int32) stored - *width;
		*width = (int32) stored;
	}
}
