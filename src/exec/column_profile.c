/*
 * column_profile.c
 *		Summing up the metrics of one field over a bounded number of files.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "base/bytes_map.h"
#include "exec/column_profile.h"
#include "exec/file_plan.h"
#include "exec/file_summary.h"

#define MAX_FILES 1000
#define LOOKUP_PROBES 8

/* As in ANALYZE: more distinct values than this share of the rows are taken to grow with them. */
#define GROWING_SHARE 0.1

/* Files whose ranges add up to no more than this many times the whole range are in order. */
#define ORDERED_OVERLAP 2

typedef struct FileRange
{
	double rows;
	uint32 partition; /* a hash of the partition values that derive from the field */
	bool has_bounds;
	IceValue lower;
	IceValue upper;
} FileRange;

typedef struct Survey
{
	const IceField *field;
	FileRange *files;
	int file_count;
	double rows;
	double rows_with_null_count;
	double nulls;
	double rows_with_size;
	double bytes;
	bool lacks_bounds; /* some file with values has none */
} Survey;

static Bytes
value_bytes(IceType type, const IceValue *value)
{
	if (ice_type_layout(type) == LAYOUT_BYTES)
		return value->bytes;
	if (ice_type_is_floating(type))
		return bytes_make(&value->real, sizeof(value->real));
	return bytes_make(&value->integer, sizeof(value->integer));
}

static uint32
partition_hash(const FileFacts *facts, int32 field_id)
{
	uint32 hash = 0;

	for (int i = 0; i < facts->spec->field_count; i++)
	{
		const PartitionField *field = &facts->spec->fields[i];
		IceValue value;
		Bytes bytes;

		if (field->source_id != field_id || field->transform == TRANSFORM_UNKNOWN ||
			!content_file_try_partition_value(facts->file, facts->spec, i, &value) || value.is_null)
			continue;
		bytes = value_bytes(field->result_type, &value);
		hash = hash_combine(hash, hash_bytes(bytes.data, (int) bytes.length));
	}
	return hash;
}

static void
survey_file(Survey *survey, FileFacts *facts)
{
	IceType type = survey->field->type;
	Predicate leaf = {.op = PRED_NOT_NULL, .field_id = survey->field->id, .type = type};
	FileRange *range = &survey->files[survey->file_count++];
	ColumnMetrics metrics;
	FieldStats stats = {0};

	*range = (FileRange){(double) facts->file->record_count, partition_hash(facts, leaf.field_id)};
	survey->rows += range->rows;
	if (!content_file_metrics(facts->file, leaf.field_id, &metrics))
		metrics = NO_COLUMN_METRICS;
	if (metrics.nulls >= 0)
	{
		survey->rows_with_null_count += range->rows;
		survey->nulls += Min((double) metrics.nulls, range->rows);
	}
	if (metrics.size > 0)
	{
		survey->rows_with_size += range->rows;
		survey->bytes += (double) metrics.size;
	}

	file_facts_stats(&leaf, facts, &stats);
	range->has_bounds = stats.has_lower && stats.has_upper &&
						ice_value_compare(type, &stats.lower, &stats.upper) <= 0;
	survey->lacks_bounds |= !range->has_bounds && !stats.only_nulls;
	if (range->has_bounds)
	{
		range->lower = ice_value_copy(type, stats.lower);
		range->upper = ice_value_copy(type, stats.upper);
	}
}

static bool
files_overlap(IceType type, const FileRange *a, const FileRange *b)
{
	if (a->partition != b->partition && a->partition != 0 && b->partition != 0)
		return false;
	return !a->has_bounds || !b->has_bounds ||
		   (ice_value_compare(type, &a->lower, &b->upper) <= 0 &&
			ice_value_compare(type, &b->lower, &a->upper) <= 0);
}

/* A value from one file is looked for in the files that overlap it. */
static void
profile_lookups(const Survey *survey, ColumnProfile *profile)
{
	int probes = Min(survey->file_count, LOOKUP_PROBES);
	double files = 0;
	double rows = 0;

	for (int probe = 0; probe < probes; probe++)
	{
		const FileRange *probed = &survey->files[probe * survey->file_count / probes];

		for (int i = 0; i < survey->file_count; i++)
		{
			if (files_overlap(survey->field->type, probed, &survey->files[i]))
			{
				files++;
				rows += survey->files[i].rows;
			}
		}
	}
	profile->lookup_file_share = files / probes / survey->file_count;
	profile->lookup_row_share = rows / probes / survey->rows;
}

static double
integers_between(const IceValue *lower, const IceValue *upper)
{
	return (double) ((uint128) upper->integer - (uint128) lower->integer) + 1;
}

/* There are no more integers than fit between the bounds, of each file and of all. */
static double
distinct_integers(const Survey *survey, const ColumnProfile *profile)
{
	double range = integers_between(&profile->lower, &profile->upper);
	double file_ranges = 0;
	double count = 0;

	for (int i = 0; i < survey->file_count; i++)
	{
		const FileRange *file = &survey->files[i];
		double file_range = file->has_bounds ? integers_between(&file->lower, &file->upper) : 0;

		file_ranges += file_range;
		count += Min(file_range, file->rows);
	}
	count = Max(Min(Min(count, range), survey->rows - survey->nulls), 1);

	/* Where the files are in order, those not looked at hold other values. */
	if (profile->is_complete || (survey->file_count > 1 && file_ranges <= ORDERED_OVERLAP * range))
		return -count / survey->rows;
	return range;
}

static void
profile_values(const Survey *survey, ColumnProfile *profile)
{
	IceType type = survey->field->type;
	BytesMap *lower_bounds = bytes_map_create();
	bool is_one_value_per_file = true;
	IceValue *lower = NULL;
	IceValue *upper = NULL;

	for (int i = 0; i < survey->file_count; i++)
	{
		FileRange *file = &survey->files[i];
		void **seen;

		if (!file->has_bounds)
			continue;
		seen = bytes_map_slot(lower_bounds, value_bytes(type, &file->lower));
		profile->least_distinct += *seen == NULL;
		*seen = file;
		is_one_value_per_file &= ice_value_compare(type, &file->lower, &file->upper) == 0;
		if (lower == NULL || ice_value_compare(type, &file->lower, lower) < 0)
			lower = &file->lower;
		if (upper == NULL || ice_value_compare(type, &file->upper, upper) > 0)
			upper = &file->upper;
	}
	if (lower == NULL || upper == NULL || survey->lacks_bounds)
		return;
	if (ice_type_layout(type) != LAYOUT_BYTES)
	{
		profile->has_bounds = true;
		profile->lower = *lower;
		profile->upper = *upper;
	}
	if (is_one_value_per_file)
		profile->distinct = -profile->least_distinct / survey->rows;
	else if (ice_type_is_integral(type))
		profile->distinct = distinct_integers(survey, profile);
}

ColumnProfile
column_profile(const TableVersion *version, const Predicate *predicate, const IceField *field)
{
	ColumnProfile profile = {.lookup_file_share = 1, .lookup_row_share = 1};
	Survey survey = {field, palloc(sizeof(FileRange) * MAX_FILES)};
	PruneCounters counters = {0};
	FilePlan *plan = file_plan_begin(version, predicate, false, &counters);
	ContentFile file;
	FileFacts facts = {&file, NULL, table_metadata_name_mapping(version->state->metadata)};

	while (survey.file_count < MAX_FILES && file_plan_next(plan, &file, &facts.spec))
	{
		if (file.record_count > 0)
			survey_file(&survey, &facts);
	}
	if (survey.file_count == 0)
		return profile;
	profile.is_complete =
		survey.file_count < MAX_FILES &&
		counters.files_pruned_by_partition + counters.files_pruned_by_metrics == 0;
	profile.null_share = survey.nulls / Max(survey.rows_with_null_count, 1);
	profile.stored_width = survey.bytes / Max(survey.rows_with_size, 1);
	profile_lookups(&survey, &profile);
	profile_values(&survey, &profile);
	return profile;
}

double
column_recorded_distinct(const TableVersion *version, const IceField *field)
{
	const IceSnapshot *counted;
	double count =
		(double) table_metadata_distinct_count(version->state->metadata, field->id, &counted);
	double rows = count > 0 ? (double) snapshot_summary_count(counted, "total-records") : 0;

	return rows > 0 && count > GROWING_SHARE * rows ? -Min(count / rows, 1) : count;
}
