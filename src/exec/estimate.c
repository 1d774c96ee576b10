/*
 * estimate.c
 *		Row estimates from the counts and bounds of the files that pruning leaves.
 *
 * Within a file, values are taken to be spread evenly between its bounds.
 */
#include "postgres.h"

#include <math.h>

#include "utils/selfuncs.h"

#include "exec/estimate.h"
#include "exec/file_plan.h"
#include "exec/file_summary.h"
#include "resolve/manifests.h"

static double
as_number(IceType type, const IceValue *value)
{
	return ice_type_is_floating(type) ? value->real : (double) value->integer;
}

/* The share of rows below the leaf's value, or -1 if the bounds do not tell. */
static double
share_below(const Predicate *leaf, const FieldStats *stats, bool inclusive)
{
	double step = !ice_type_is_floating(leaf->type);
	double lower;
	double share;

	if (!stats->has_lower || !stats->has_upper || ice_type_layout(leaf->type) == LAYOUT_BYTES)
		return -1;
	lower = as_number(leaf->type, &stats->lower);
	share = (as_number(leaf->type, leaf->values) - lower + (inclusive ? step : 0)) /
			(as_number(leaf->type, &stats->upper) - lower + step);
	return isnan(share) ? -1 : Min(Max(share, 0), 1);
}

static double
share_listed(const Predicate *leaf, const FieldStats *stats, const ContentFile *file)
{
	double distinct = DEFAULT_NUM_DISTINCT;
	int listed = leaf->value_count;

	if (stats->has_lower && stats->has_upper)
	{
		listed = 0;
		for (int i = 0; i < Min(leaf->value_count, DEFAULT_NUM_DISTINCT); i++)
			listed += ice_value_compare(leaf->type, &leaf->values[i], &stats->lower) >= 0 &&
					  ice_value_compare(leaf->type, &leaf->values[i], &stats->upper) <= 0;
		listed = Max(listed, 1);
		if (ice_type_layout(leaf->type) != LAYOUT_BYTES && !ice_type_is_floating(leaf->type))
			distinct = (double) stats->upper.integer - (double) stats->lower.integer + 1;
	}
	return Min(listed / Max(Min(distinct, (double) file->record_count), 1), 1);
}

static double
share_null(const Predicate *leaf, const ContentFile *file)
{
	ColumnMetrics metrics;

	if (!content_file_metrics(file, leaf->field_id, &metrics) || metrics.nulls < 0 ||
		file->record_count <= 0)
		return DEFAULT_UNK_SEL;
	return Min((double) metrics.nulls / (double) file->record_count, 1);
}

static double
leaf_share(const Predicate *leaf, FileFacts *facts)
{
	FieldStats stats = {0};
	double below;

	if (!predicate_might_match(leaf, file_facts_stats, facts))
		return 0;
	file_facts_stats(leaf, facts, &stats);
	if (leaf->op == PRED_FIELDS)
		return leaf->orders == ORDER_EQUAL ? DEFAULT_EQ_SEL : DEFAULT_INEQ_SEL;
	if (stats.only_nulls || (leaf->op != PRED_IS_NULL && stats.has_lower && stats.has_upper &&
							 ice_value_compare(leaf->type, &stats.lower, &stats.upper) == 0))
		return 1;
	switch (leaf->op)
	{
		case PRED_IS_NULL:
			return share_null(leaf, facts->file);
		case PRED_NOT_NULL:
			return 1 - share_null(leaf, facts->file);
		case PRED_IN:
			return share_listed(leaf, &stats, facts->file);
		case PRED_NOT_IN:
			return 1 - share_listed(leaf, &stats, facts->file);
		case PRED_STARTS_WITH:
		case PRED_LIKE:
			return DEFAULT_MATCH_SEL;
		case PRED_NOT_LIKE:
			return 1 - DEFAULT_MATCH_SEL;
		default:
			below = share_below(leaf, &stats, leaf->op == PRED_LE || leaf->op == PRED_GT);
			if (below < 0)
				return DEFAULT_INEQ_SEL;
			return leaf->op == PRED_LT || leaf->op == PRED_LE ? below : 1 - below;
	}
}

/* Whether the two are a lower and an upper limit of one field. */
static bool
form_range(const Predicate *a, const Predicate *b)
{
	return a->op >= PRED_LT && a->op <= PRED_GE && b->op >= PRED_LT && b->op <= PRED_GE &&
		   a->field_id == b->field_id && (a->op <= PRED_LE) != (b->op <= PRED_LE);
}

static double
passing_share(const Predicate *predicate, FileFacts *facts)
{
	bool is_and = predicate->op == PRED_AND;
	double product = 1;

	if (predicate->op == PRED_TRUE || predicate->op == PRED_FALSE)
		return predicate->op == PRED_TRUE;
	if (!is_and && predicate->op != PRED_OR)
		return leaf_share(predicate, facts);
	for (int i = 0; i < predicate->child_count; i++)
	{
		const Predicate *const *child = &predicate->children[i];
		double share = passing_share(*child, facts);

		/* The two ends of a range, which mostly stand together, are not independent. */
		if (is_and && i + 1 < predicate->child_count && form_range(child[0], child[1]))
		{
			share += passing_share(child[1], facts) - 1;
			share = share < 0 ? DEFAULT_RANGE_INEQ_SEL : share;
			i++;
		}
		product *= is_and ? share : 1 - share;
	}
	return is_and ? product : 1 - product;
}

bool
estimate_is_reliable(const Predicate *predicate)
{
	for (int i = 0; i < predicate->child_count; i++)
	{
		if (!estimate_is_reliable(predicate->children[i]))
			return false;
	}
	return predicate->op < PRED_LT ||
		   (predicate->op <= PRED_GE && ice_type_layout(predicate->type) != LAYOUT_BYTES);
}

/* Adds up the manifest list.  False if it lacks counts, as old ones do. */
static bool
count_by_list(const TableVersion *version, ScanEstimate *estimate, double *deleted_rows)
{
	const ManifestFile *listed;
	int count = manifest_list_files(manifest_list_load(version->state, version->snapshot), &listed);
	bool complete = true;

	for (int i = 0; i < count; i++)
	{
		double rows =
			(double) Max(listed[i].added_rows, 0) + (double) Max(listed[i].existing_rows, 0);

		if (listed[i].holds_deletes)
		{
			*deleted_rows += rows;
			continue;
		}
		estimate->table_rows += rows;
		estimate->files_read +=
			(double) Max(listed[i].added_files, 0) + (double) Max(listed[i].existing_files, 0);
		complete &= listed[i].added_rows >= 0 && listed[i].existing_rows >= 0;
	}
	estimate->rows_read = estimate->rows_passing = estimate->table_rows;
	return complete;
}

/* Whether the file has just one value of each field that the predicate looks at. */
static bool
is_decided(const Predicate *predicate, FileFacts *facts)
{
	FieldStats stats = {0};

	for (int i = 0; i < predicate->child_count; i++)
	{
		if (!is_decided(predicate->children[i], facts))
			return false;
	}
	if (predicate->op <= PRED_OR)
		return true;
	file_facts_stats(predicate, facts, &stats);
	return stats.has_lower && stats.has_upper &&
		   ice_value_compare(predicate->type, &stats.lower, &stats.upper) == 0;
}

/*
 * The sampled share is that of the whole table.  In the files that are left it is at least as
 * great, and at most so great that they hold all such rows.  Between these, the bounds decide.
 */
static void
heed_sample(ScanEstimate *estimate, double share, double rows_passing_rest)
{
	double greatest = Min(share * estimate->table_rows / Max(estimate->rows_read, 1), 1);

	estimate->rows_passing =
		Min(Max(estimate->rows_passing, share * rows_passing_rest), greatest * rows_passing_rest);
}

static void
count_by_files(const TableVersion *version, const Predicate *predicate, const SampledShare *sampled,
			   ScanEstimate *estimate)
{
	PruneCounters ignored = {0};
	FilePlan *plan = file_plan_begin(version, predicate, false, &ignored);
	ContentFile file;
	FileFacts facts = {&file};
	double rows_passing_rest = 0;
	double rows_certain = 0; /* they may have come since ANALYZE */

	estimate->files_read = estimate->rows_read = estimate->rows_passing = 0;
	while (file_plan_next(plan, &file, &facts.spec))
	{
		double rows = (double) Max(file.record_count, 0);
		double share = sampled != NULL ? passing_share(sampled->sampled, &facts) : 1;

		estimate->files_read++;
		estimate->rows_read += rows;
		rows *= passing_share(sampled != NULL ? sampled->rest : predicate, &facts);
		rows_passing_rest += rows;
		estimate->rows_passing += rows * share;
		rows_certain += sampled != NULL && is_decided(sampled->sampled, &facts) ? rows * share : 0;
	}
	estimate->table_rows = Max(estimate->table_rows, estimate->rows_read);
	if (sampled != NULL)
		heed_sample(estimate, sampled->share, rows_passing_rest);
	estimate->rows_passing = Max(estimate->rows_passing, rows_certain);
}

ScanEstimate
estimate_scan(const TableVersion *version, const Predicate *predicate, const SampledShare *sampled)
{
	ScanEstimate estimate = {0};
	double deleted_rows = 0;
	double live_share;

	if (version->snapshot == NULL)
		return estimate;
	if (!count_by_list(version, &estimate, &deleted_rows) || predicate->op != PRED_TRUE)
		count_by_files(version, predicate, sampled, &estimate);

	/* Deletes can dangle or repeat, so they are not trusted to empty a table. */
	live_share = Max(1 - deleted_rows / Max(estimate.table_rows, 1), 0.5);
	estimate.table_rows *= live_share;
	estimate.rows_passing *= live_share;
	return estimate;
}

bool
version_is_local(const TableVersion *version)
{
	const char *location = version->state->metadata_location;

	return location[0] == '/' || pg_strncasecmp(location, "file:", strlen("file:")) == 0;
}
