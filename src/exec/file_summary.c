/*
 * file_summary.c
 *		Summing up a data file from its manifest entry.
 */
#include "postgres.h"

#include "exec/file_summary.h"
#include "table/prune.h"

void
file_facts_stats(const Predicate *leaf, void *arg, FieldStats *stats)
{
	const FileFacts *facts = arg;

	for (int i = 0; i < facts->spec->field_count; i++)
	{
		const PartitionField *field = &facts->spec->fields[i];
		IceValue value;

		if (field->source_id == leaf->field_id && field->transform == TRANSFORM_IDENTITY &&
			ice_type_equal(field->result_type, leaf->type) &&
			content_file_try_partition_value(facts->file, facts->spec, i, &value))
		{
			*stats = field_stats_of_value(leaf->type, value);
			return;
		}
	}
	if (!field_is_hidden(facts->name_mapping, leaf->field_id))
		content_file_stats(facts->file, leaf->field_id, leaf->type, stats);
}

size_t
file_summary_size(const ScanAdvisor *advisor)
{
	return offsetof(FileSummary, goal_stats) + sizeof(FieldStats) * advisor->goal_count;
}

void
file_summary_fill(FileSummary *summary, const ScanAdvisor *advisor, FileFacts *facts,
				  const Predicate *predicate)
{
	memset(summary, 0, file_summary_size(advisor));
	summary->path = facts->file->path;
	summary->record_count = facts->file->record_count;
	summary->all_rows_count = summary->record_count >= 0 && !facts->file->is_encrypted &&
							  predicate_must_match(predicate, file_facts_stats, facts);
	for (int i = 0; i < advisor->goal_count; i++)
	{
		const IceField *field = advisor->goals[i].field;
		Predicate leaf = {.op = PRED_NOT_NULL, .field_id = field->id, .type = field->type};
		FieldStats *stats = &summary->goal_stats[i];

		file_facts_stats(&leaf, facts, stats);
		if (stats->has_lower && stats->has_upper && stats->lower.integer > stats->upper.integer)
			stats->has_lower = stats->has_upper = false;
	}
}

int128
goal_promise(const ScanGoal *goal, const FieldStats *stats)
{
	int128 beyond_all = power_of_ten(ICE_MAX_DECIMAL_PRECISION);

	if (goal->nulls_first && !stats->no_nulls)
		return beyond_all + 1;
	if (stats->only_nulls)
		return -beyond_all;
	if (goal->greatest)
		return stats->has_upper ? stats->upper.integer : beyond_all;
	return stats->has_lower ? -stats->lower.integer : beyond_all;
}
