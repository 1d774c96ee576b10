/*
 * orc_reader.c
 *		ORC files behind the common interface: choosing stripes, and cutting them into batches.
 *
 * Moving to the next batch decodes nothing.  A column catches up when it is asked for, so one
 * that is not asked for again in its stripe costs nothing more.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "format/orc/orc_column.h"
#include "format/orc/orc_stats.h"

/* What a batch of wide rows should take. */
#define BATCH_BYTES (16.0 * 1024 * 1024)

typedef struct TopColumn
{
	OrcColumn *column; /* NULL until it is asked for in this stripe */
	int64 next_row;
} TopColumn;

typedef struct OrcReader
{
	FormatReader base;
	OrcFile file;
	const GroupFilter *filter;
	Bytes *statistics; /* by stripe; NULL if nothing is pruned */
	double row_width;
	bool wants_columns;

	int next_stripe;
	int64 next_stripe_position;

	/* The current stripe; rows count from its start. */
	OrcStripeState stripe;
	TopColumn *columns;
	int64 stripe_position;
	int64 stripe_rows;
	int batch_limit;
	int64 batch_start;
	int batch_rows;
} OrcReader;

typedef struct RangeList
{
	ByteRange *ranges;
	int count;
	double total_length;
} RangeList;

static FormatReader *
orc_open(ByteSource *source)
{
	OrcReader *reader = palloc0(sizeof(OrcReader));

	orc_footer_read(&reader->file, source);
	orc_schema_read(&reader->file, &reader->base.schema);
	reader->base.row_count = reader->file.row_count;
	reader->base.group_count = reader->file.stripe_count;
	return &reader->base;
}

static void
orc_start(FormatReader *base, const GroupFilter *filter)
{
	OrcReader *reader = (OrcReader *) base;

	reader->filter = filter;
	if (filter != NULL)
		reader->statistics = orc_stats_read(&reader->file);
	reader->row_width = orc_stats_row_width(&reader->file, &base->schema);
	for (int i = 0; i < base->schema.child_count; i++)
		reader->wants_columns |= base->schema.children[i].wanted;
	reader->stripe.file = &reader->file;
	reader->stripe.context =
		AllocSetContextCreate(CurrentMemoryContext, "ORC stripe", ALLOCSET_DEFAULT_SIZES);
}

static void
collect_ranges(const OrcReader *reader, const FileField *parent, RangeList *list)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		const FileField *field = &parent->children[i];
		const OrcColumnLayout *layout =
			&reader->stripe.layout.columns[orc_field_type(field)->column];

		if (!field->wanted)
			continue;
		for (int kind = 0; kind < STREAM_KINDS; kind++)
		{
			ByteRange range = layout->streams[kind];

			list->total_length += (double) range.length;
			if (range.length > 0 && !orc_input_holds(&reader->file.input, range))
				list->ranges[list->count++] = range;
		}
		collect_ranges(reader, field, list);
	}
}

static int
range_compare(const void *a, const void *b)
{
	int64 first = ((const ByteRange *) a)->offset;
	int64 second = ((const ByteRange *) b)->offset;

	return (first > second) - (first < second);
}

/* Announces the wanted streams, and returns their length. */
static double
expect_streams(const OrcReader *reader)
{
	RangeList list = {palloc(sizeof(ByteRange) * STREAM_KINDS * reader->file.column_count)};

	collect_ranges(reader, &reader->base.schema, &list);
	qsort(list.ranges, list.count, sizeof(ByteRange), range_compare);
	byte_source_expect(reader->file.input.source, list.ranges, list.count);
	return list.total_length;
}

/* ORC lets a whole row be NULL, which no row of a table can be. */
static void
check_rows_present(OrcReader *reader)
{
	ByteRange range = reader->stripe.layout.columns[0].streams[STREAM_PRESENT];
	ByteRuns present = {orc_stream_open(&reader->file.input, range)};

	if (reader->file.types[0].kind == ORC_STRUCT && range.length > 0 &&
		boolean_runs_skip(&present, reader->stripe_rows) != reader->stripe_rows)
		ice_unsupported("ORC rows that are NULL as a whole are not supported");
}

static bool
stripe_might_match(const OrcReader *reader, OrcStripeStats *stats)
{
	return reader->statistics == NULL ||
		   group_filter_might_match(reader->filter, orc_stats_lookup, stats);
}

/* False if statistics rule the stripe out. */
static bool
open_stripe(OrcReader *reader, int index)
{
	const OrcStripe *stripe = &reader->file.stripes[index];
	OrcStripeStats stats = {0};
	double width = 0;

	if (reader->statistics != NULL)
		stats = orc_stats_of_stripe(&reader->file, index, reader->statistics[index]);
	if (!stripe_might_match(reader, &stats))
		return false;
	if (reader->wants_columns)
	{
		/* Only the stripe's footer tells how exact the bounds of timestamps are. */
		reader->stripe.layout = orc_stripe_layout(&reader->file, stripe);
		stats.written_in_utc = orc_zone_is_utc(reader->stripe.layout.time_zone);
		if (!stripe_might_match(reader, &stats))
			return false;
		check_rows_present(reader);
		width = expect_streams(reader) / (double) stripe->row_count;
	}
	width = Max(Max(width, reader->row_width), BATCH_BYTES / ICE_BATCH_ROWS);
	reader->batch_limit = (int) Max(BATCH_BYTES / width, 1);
	reader->columns = palloc0(sizeof(TopColumn) * reader->base.schema.child_count);
	return true;
}

/* Leaves the stripe without rows if it is pruned. */
static void
advance_stripe(OrcReader *reader)
{
	int index = reader->next_stripe++;
	MemoryContext caller = MemoryContextSwitchTo(reader->stripe.context);

	MemoryContextReset(reader->stripe.context);
	reader->stripe.zone = NULL;
	reader->stripe_position = reader->next_stripe_position;
	reader->stripe_rows = reader->file.stripes[index].row_count;
	reader->next_stripe_position += reader->stripe_rows;
	reader->batch_start = 0;
	if (!group_filter_owns(reader->filter, index))
		reader->stripe_rows = 0;
	if (reader->stripe_rows > 0 && !open_stripe(reader, index))
	{
		reader->base.groups_pruned++;
		reader->stripe_rows = 0;
	}
	MemoryContextSwitchTo(caller);
}

static bool
orc_next(FormatReader *base, RowSpan *span)
{
	OrcReader *reader = (OrcReader *) base;

	reader->batch_start += reader->batch_rows;
	reader->batch_rows = 0;
	while (reader->batch_start == reader->stripe_rows)
	{
		CHECK_FOR_INTERRUPTS();
		if (reader->next_stripe == reader->file.stripe_count)
			return false;
		advance_stripe(reader);
	}
	reader->batch_rows = (int) Min(reader->stripe_rows - reader->batch_start, reader->batch_limit);
	*span = (RowSpan){reader->stripe_position + reader->batch_start, reader->batch_rows};
	return true;
}

static const Vector *
orc_column(FormatReader *base, int index, const Selection *rows)
{
	OrcReader *reader = (OrcReader *) base;
	TopColumn *top = &reader->columns[index];

	if (top->column == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->stripe.context);

		top->column = orc_column_open(&reader->stripe, &base->schema.children[index]);
		MemoryContextSwitchTo(caller);
	}
	if (top->next_row < reader->batch_start)
		orc_column_skip(top->column, reader->batch_start - top->next_row);
	top->next_row = reader->batch_start + reader->batch_rows;
	return orc_column_read(top->column, reader->batch_rows);
}

const FormatOps orc_format = {orc_open, orc_start, orc_next, orc_column};
