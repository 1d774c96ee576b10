/*
 * sample.c
 *		Sampling in three stages, each of which gives every row the same chance.
 *
 * Of a large table, evenly spaced row groups are read.  Of their live rows, about twice as many as
 * are wanted become candidates; only those are decoded.  A reservoir then makes up for whatever
 * was wrong with the manifests' counts.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "common/pg_prng.h"
#include "utils/memutils.h"

#include "exec/datum_maker.h"
#include "exec/sample.h"

/* At least one row group is read for this many rows wanted, since neighbors tend to be alike. */
#define SAMPLE_ROWS_PER_GROUP 1000
#define MIN_GROUPS 10

#define CANDIDATES_PER_SAMPLE_ROW 2

typedef struct SampledRow
{
	HeapTuple tuple;
	int64 number;
} SampledRow;

typedef struct Sampler
{
	Sample *sample;
	const ScanColumns *columns;
	BatchScan *scan;
	DatumMaker **makers;
	Datum *values;
	bool *nulls;
	const ScanColumn *converting; /* for errors */

	double listed_rows; /* by the manifests, with the deleted ones */
	double chosen_rows; /* likewise, in the row groups that are read */
	double group_share;
	double group_credit;

	double row_share;
	double rows_to_skip;
	int64 candidates;
	SampledRow *reservoir;
} Sampler;

static double
random_share(void)
{
	return pg_prng_double(&pg_global_prng_state);
}

static void
choose_shares(Sampler *sampler, const ScanSpec *spec)
{
	double wanted = sampler->sample->capacity;
	PruneCounters ignored = {0};
	FilePlan *plan = file_plan_begin(&spec->version, spec->predicate, false, &ignored);
	const IcePartitionSpec *partition_spec;
	ContentFile file;
	double groups = 0;
	double rows;
	bool is_counted = true;

	while (file_plan_next(plan, &file, &partition_spec))
	{
		sampler->listed_rows += (double) Max(file.record_count, 0);
		groups += file_group_count(&file);
		is_counted &= file.record_count >= 0;
	}
	rows = Max(sampler->listed_rows, 1);
	sampler->group_share = Max(wanted * ROWS_READ_PER_SAMPLE_ROW / rows,
							   Max(wanted / SAMPLE_ROWS_PER_GROUP, MIN_GROUPS) / Max(groups, 1));
	if (!is_counted || sampler->group_share > 1)
		sampler->group_share = 1;
	sampler->group_credit = random_share();
	sampler->row_share = wanted * CANDIDATES_PER_SAMPLE_ROW / (rows * sampler->group_share);
}

static bool
choose_group(void *arg, double rows)
{
	Sampler *sampler = arg;

	sampler->group_credit += sampler->group_share;
	if (sampler->group_credit < 1)
		return false;
	sampler->group_credit -= 1;
	sampler->chosen_rows += Max(rows, 0);
	return true;
}

static double
random_gap(const Sampler *sampler)
{
	if (sampler->row_share >= 1)
		return 0;
	return floor(log(1 - random_share()) / log1p(-sampler->row_share));
}

static void
narrow_to_candidates(Sampler *sampler, Selection *rows)
{
	int kept = 0;

	while (sampler->rows_to_skip < rows->count)
	{
		rows->rows[kept++] = rows->rows[(int) sampler->rows_to_skip];
		sampler->rows_to_skip += 1 + random_gap(sampler);
	}
	sampler->rows_to_skip -= rows->count;
	rows->count = kept;
}

static HeapTuple
make_tuple(Sampler *sampler, int row)
{
	MemoryContext caller;
	HeapTuple tuple;

	for (int i = 0; i < sampler->columns->count; i++)
	{
		const Vector *vector = batch_scan_column(sampler->scan, i);
		int position = sampler->columns->columns[i].attribute - 1;

		sampler->converting = &sampler->columns->columns[i];
		sampler->values[position] =
			datum_make(sampler->makers[i], vector, row, &sampler->nulls[position]);
		sampler->converting = NULL;
	}
	caller = MemoryContextSwitchTo(sampler->sample->context);
	tuple = heap_form_tuple(sampler->sample->desc, sampler->values, sampler->nulls);
	MemoryContextSwitchTo(caller);
	return tuple;
}

static void
offer_candidate(Sampler *sampler, int row)
{
	Sample *sample = sampler->sample;
	int64 number = sampler->candidates++;
	int64 place = number;

	if (number < sample->capacity)
		sample->count++;
	else
	{
		place = (int64) pg_prng_uint64_range(&pg_global_prng_state, 0, number);
		if (place >= sample->capacity)
			return;
		heap_freetuple(sampler->reservoir[place].tuple);
	}
	sampler->reservoir[place] = (SampledRow){make_tuple(sampler, row), number};
}

static void
report_place(void *arg)
{
	const Sampler *sampler = arg;

	batch_scan_report_place(sampler->scan, sampler->converting);
}

static void
read_candidates(Sampler *sampler)
{
	ErrorContextCallback callback = {error_context_stack, report_place, sampler};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw sample", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Selection *rows;

	error_context_stack = &callback;
	sampler->rows_to_skip = random_gap(sampler);
	while ((rows = batch_scan_next(sampler->scan)) != NULL)
	{
		sampler->sample->rows_seen += rows->count;
		narrow_to_candidates(sampler, rows);
		for (int i = 0; i < rows->count; i++)
		{
			offer_candidate(sampler, rows->rows[i]);
			MemoryContextReset(scratch);
		}
	}
	error_context_stack = callback.previous;
	MemoryContextSwitchTo(caller);
}

static int
compare_numbers(const void *a, const void *b)
{
	int64 first = ((const SampledRow *) a)->number;
	int64 second = ((const SampledRow *) b)->number;

	return (first > second) - (first < second);
}

void
sample_take(Sample *sample, const ScanSpec *spec)
{
	Sampler sampler = {sample, spec->columns};
	GroupChooser chooser = {choose_group, &sampler};
	ScanSpec sampled = *spec;

	sample->count = 0;
	sample->rows_seen = 0;
	choose_shares(&sampler, spec);
	if (sampler.group_share < 1)
		sampled.chooser = &chooser;
	sampler.scan = batch_scan_begin(&sampled);
	sampler.reservoir = palloc(sizeof(SampledRow) * sample->capacity);
	sampler.values = palloc0(sizeof(Datum) * sample->desc->natts);
	sampler.nulls = memset(palloc(sample->desc->natts), true, sample->desc->natts);
	sampler.makers = palloc(sizeof(DatumMaker *) * spec->columns->count);
	for (int i = 0; i < spec->columns->count; i++)
		sampler.makers[i] =
			datum_maker_create(spec->columns->columns[i].field, spec->columns->columns[i].type);
	read_candidates(&sampler);

	qsort(sampler.reservoir, sample->count, sizeof(SampledRow), compare_numbers);
	for (int i = 0; i < sample->count; i++)
		sample->rows[i] = sampler.reservoir[i].tuple;
	sample->table_rows = sample->rows_seen;
	if (sampler.chosen_rows > 0)
		sample->table_rows = rint(sample->rows_seen * sampler.listed_rows / sampler.chosen_rows);
}
