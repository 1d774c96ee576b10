/*
 * metrics.c
 *		The counts and bounds that a manifest holds for each file and field.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "table/manifest_blob.h"
#include "table/packed.h"
#include "table/records.h"

typedef struct ColumnBuilder
{
	ColumnMetrics pending; /* of the entry that is being added */
	bool is_pending;
	struct ColumnBuilder *next_pending;
	StringInfoData starts;
	StringInfoData packed;
} ColumnBuilder;

struct MetricsBuilder
{
	StringInfoData columns; /* pointers to ColumnBuilders, by ascending field id */
	int column_count;
	int last_found;
	ColumnBuilder *first_pending;
	int entry_count;
	size_t total_size;
};

MetricsBuilder *
metrics_builder_create(void)
{
	MetricsBuilder *builder = palloc0(sizeof(MetricsBuilder));

	initStringInfo(&builder->columns);
	return builder;
}

static ColumnBuilder **
builder_columns(const MetricsBuilder *builder)
{
	return (ColumnBuilder **) builder->columns.data;
}

static void
builder_insert(MetricsBuilder *builder, int place, int32 field_id)
{
	ColumnBuilder *column = palloc0(sizeof(ColumnBuilder));
	ColumnBuilder **columns;

	limit_check_fields(builder->column_count + 1, "manifest");
	CHECK_FOR_INTERRUPTS();
	column->pending.field_id = field_id;
	initStringInfo(&column->starts);
	initStringInfo(&column->packed);
	appendStringInfoChar(&column->packed, '\0');
	appendStringInfoSpaces(&builder->columns, sizeof(ColumnBuilder *));
	columns = builder_columns(builder);
	memmove(&columns[place + 1], &columns[place],
			sizeof(ColumnBuilder *) * (builder->column_count++ - place));
	columns[place] = column;
}

/* Finds or makes a field's column.  Maps mostly list the fields in order. */
static ColumnBuilder *
builder_column(MetricsBuilder *builder, int32 field_id)
{
	ColumnBuilder **columns = builder_columns(builder);
	int low = 0;
	int high = builder->column_count;

	if (builder->last_found + 1 < high &&
		columns[builder->last_found + 1]->pending.field_id == field_id)
		return columns[++builder->last_found];
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (columns[middle]->pending.field_id < field_id)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == builder->column_count || columns[low]->pending.field_id != field_id)
		builder_insert(builder, low, field_id);
	builder->last_found = low;
	return builder_columns(builder)[low];
}

static ColumnMetrics *
builder_pending(MetricsBuilder *builder, int32 field_id)
{
	ColumnBuilder *column = builder_column(builder, field_id);

	if (!column->is_pending)
	{
		column->pending = NO_COLUMN_METRICS;
		column->pending.field_id = field_id;
		column->is_pending = true;
		column->next_pending = builder->first_pending;
		builder->first_pending = column;
	}
	return &column->pending;
}

static void
set_metric(ColumnMetrics *metrics, MetricKind kind, const Vector *values, int row)
{
	if (kind == METRIC_SIZES)
		metrics->size = record_count(values, row);
	else if (kind == METRIC_VALUES)
		metrics->values = record_count(values, row);
	else if (kind == METRIC_NULLS)
		metrics->nulls = record_count(values, row);
	else if (kind == METRIC_NANS)
		metrics->nans = record_count(values, row);
	else if (kind == METRIC_LOWER_BOUNDS)
		metrics->lower = record_bytes(values, row);
	else
		metrics->upper = record_bytes(values, row);
}

static void
pack_bound(StringInfo out, Bytes bound)
{
	pack_number(out, bound.data != NULL ? bound.length + 1 : 0);
	if (bound.length > 0)
		appendBinaryStringInfo(out, (const char *) bound.data, (int) bound.length);
}

static void
builder_flush(MetricsBuilder *builder, ColumnBuilder *column)
{
	const ColumnMetrics *metrics = &column->pending;
	uint32 start = column->packed.len;
	size_t gap = sizeof(uint32) * builder->entry_count - column->starts.len;

	builder->total_size += gap + sizeof(uint32) + metrics->lower.length + metrics->upper.length;
	if (unlikely(gap > 0))
	{
		/* A field that is new takes room for all the entries before. */
		limit_check_metadata(builder->total_size, "decoded metadata");
		read_memory_check(builder->total_size);
	}
	enlargeStringInfo(&column->starts, (int) (gap + sizeof(uint32)));
	memset(column->starts.data + column->starts.len, 0, gap);
	memcpy(column->starts.data + column->starts.len + gap, &start, sizeof(uint32));
	column->starts.len += (int) (gap + sizeof(uint32));
	pack_bound(&column->packed, metrics->lower);
	pack_bound(&column->packed, metrics->upper);
	pack_number(&column->packed, (uint64) metrics->values + 1);
	pack_number(&column->packed, (uint64) metrics->nulls + 1);
	pack_number(&column->packed, (uint64) metrics->nans + 1);
	pack_number(&column->packed, (uint64) metrics->size + 1);
	column->is_pending = false;
}

void
metrics_builder_add(MetricsBuilder *builder, Vector *const *maps, int row)
{
	for (MetricKind kind = METRIC_SIZES; kind < METRIC_KIND_COUNT; kind++)
	{
		int first;
		int count = record_elements(maps[kind], row, &first);

		builder->last_found = -1;
		for (int i = first; i < first + count; i++)
		{
			const Vector *pairs =
				maps[kind]->type.kind == ICE_LIST ? maps[kind]->children[0] : maps[kind];
			int64 id = record_integer(pairs->children[0], i, ICE_NO_FIELD_ID);

			if (id >= 0 && id <= PG_INT32_MAX)
				set_metric(builder_pending(builder, (int32) id), kind, pairs->children[1], i);
		}
	}
	for (; builder->first_pending != NULL;
		 builder->first_pending = builder->first_pending->next_pending)
		builder_flush(builder, builder->first_pending);
	builder->entry_count++;
}

void
metrics_builder_store(const MetricsBuilder *builder, StringInfo blob)
{
	int position =
		flat_add_array(blob, MANIFEST_REF(metrics), builder->column_count, sizeof(MetricsColumn));

	for (int i = 0; i < builder->column_count; i++, position += sizeof(MetricsColumn))
	{
		ColumnBuilder *column = builder_columns(builder)[i];
		int starts = flat_add_array(blob, position + (int) offsetof(MetricsColumn, starts),
									column->starts.len / sizeof(uint32), sizeof(uint32));

		memcpy(blob->data + starts, column->starts.data, column->starts.len);
		FLAT_AT(blob, MetricsColumn, position)->field_id = column->pending.field_id;
		flat_add_bytes(blob, position + (int) offsetof(MetricsColumn, packed),
					   bytes_make(column->packed.data, column->packed.len));
		pfree(column->starts.data);
		pfree(column->packed.data);
	}
}

int
manifest_metrics_count(const Manifest *manifest)
{
	return (int) manifest->metrics.count;
}

int32
manifest_metrics_field_id(const Manifest *manifest, int number)
{
	return ((const MetricsColumn *) flat_array(&manifest->metrics))[number].field_id;
}

static inline Bytes
unpack_bound(const uint8 **next)
{
	size_t length = unpack_number(next);

	if (length-- == 0)
		return bytes_make(NULL, 0);
	*next += length;
	return bytes_make(*next - length, length);
}

bool
content_file_metrics_at(const ContentFile *file, int number, ColumnMetrics *metrics)
{
	const MetricsColumn *column =
		(const MetricsColumn *) flat_array(&file->manifest->metrics) + number;
	const uint32 *starts = flat_array(&column->starts);
	const uint8 *next;

	if ((uint32) file->index >= column->starts.count || starts[file->index] == 0)
		return false;
	next = (const uint8 *) flat_array(&column->packed) + starts[file->index];
	metrics->field_id = column->field_id;
	metrics->lower = unpack_bound(&next);
	metrics->upper = unpack_bound(&next);
	metrics->values = (int64) (unpack_number(&next) - 1);
	metrics->nulls = (int64) (unpack_number(&next) - 1);
	metrics->nans = (int64) (unpack_number(&next) - 1);
	metrics->size = (int64) (unpack_number(&next) - 1);
	return true;
}

/* The number of a field's metrics, or -1. */
static int
find_metrics(const Manifest *manifest, int32 field_id)
{
	const MetricsColumn *columns = flat_array(&manifest->metrics);
	int low = 0;
	int high = manifest_metrics_count(manifest);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (columns[middle].field_id == field_id)
			return middle;
		if (columns[middle].field_id < field_id)
			low = middle + 1;
		else
			high = middle;
	}
	return -1;
}

bool
content_file_metrics(const ContentFile *file, int32 field_id, ColumnMetrics *metrics)
{
	int number = find_metrics(file->manifest, field_id);

	return number >= 0 && content_file_metrics_at(file, number, metrics);
}

/* False unless the next bound has that width, 4 or 8. */
static inline bool
unpack_integer_bound(const uint8 **next, size_t width, int64 *bound)
{
	int32 narrow;

	if (**next != width + 1)
		return false;
	if (width == sizeof(int64))
		memcpy(bound, *next + 1, sizeof(int64));
	else
	{
		memcpy(&narrow, *next + 1, sizeof(int32));
		*bound = narrow;
	}
	*next += width + 1;
	return true;
}

void
metrics_sift(const Manifest *manifest, int32 field_id, IceType type, IntegerRange range,
			 bool *candidates)
{
	int number = find_metrics(manifest, field_id);
	size_t width = ice_type_width(type);
	const MetricsColumn *column;
	const uint32 *starts;
	const uint8 *packed;

	if (number < 0 || type.kind == ICE_DECIMAL)
		return;
	column = (const MetricsColumn *) flat_array(&manifest->metrics) + number;
	starts = flat_array(&column->starts);
	packed = flat_array(&column->packed);
	for (uint32 i = 0; i < column->starts.count; i++)
	{
		const uint8 *next = packed + starts[i];
		int64 lower;
		int64 upper;

		if (starts[i] != 0 && unpack_integer_bound(&next, width, &lower) &&
			unpack_integer_bound(&next, width, &upper) && lower <= upper &&
			(upper < range.least || lower > range.greatest))
			candidates[i] = false;
	}
}

/*
 * Java orders UUIDs as signed numbers, and Parquet as unsigned ones.  Bounds that were merged
 * from several row groups in the first order need not hold in the second.
 */
static bool
bounds_are_trusted(const ContentFile *file, IceType type)
{
	return type.kind != ICE_UUID || content_file_layout(file).split_offset_count <= 1;
}

void
content_file_stats(const ContentFile *file, int32 field_id, IceType type, FieldStats *stats)
{
	ColumnMetrics metrics;
	bool has_bounds;

	*stats = (FieldStats){0};
	if (ice_type_layout(type) == LAYOUT_NONE || type.kind == ICE_VARIANT ||
		!content_file_metrics(file, field_id, &metrics))
		return;
	has_bounds = metrics.lower.data != NULL || metrics.upper.data != NULL;
	stats->no_nulls = metrics.nulls == 0 && metrics.values != 0;
	stats->only_nulls = metrics.nulls > 0 && metrics.nulls == metrics.values && !has_bounds;
	stats->no_nans = metrics.nans == 0 || !ice_type_is_floating(type);
	stats->only_nans = metrics.nans > 0 && metrics.values > 0 && !has_bounds &&
					   metrics.nans == metrics.values - Max(metrics.nulls, 0);
	if (!bounds_are_trusted(file, type))
		return;
	stats->has_lower =
		metrics.lower.data != NULL && ice_value_decode(type, metrics.lower, &stats->lower);
	stats->has_upper =
		metrics.upper.data != NULL && ice_value_decode(type, metrics.upper, &stats->upper);
}
