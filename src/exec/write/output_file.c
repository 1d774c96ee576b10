/*
 * output_file.c
 *		One Parquet file of a write, and the metrics that its manifest entry gets.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/value_encode.h"
#include "exec/write/output_file.h"
#include "format/bounds.h"

OutputFile *
output_file_create(FileSettings *settings, const IcePartitionSpec *spec, const IceValue *partition)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw new file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	OutputFile *file = palloc(sizeof(OutputFile));

	*file = (OutputFile){context, settings,
						 .entry = {settings->content, FORMAT_PARQUET, .spec_id = spec->id,
								   .partition_count = spec->field_count, .partition = partition,
								   .sort_order_id = -1}};
	file->sink = file_settings_create_file(settings, spec, partition, "parquet", &file->entry.path);
	file->parquet = parquet_writer_create(file->sink, settings->schema, &settings->parquet);
	MemoryContextSwitchTo(caller);
	return file;
}

bool
output_file_is_full(const OutputFile *file)
{
	return file->sink->size + parquet_writer_buffered(file->parquet) >= file->settings->target_size;
}

/* As in Iceberg's own writers, a field in a list or map has only its size told. */
static ColumnMetrics
column_metrics(const WrittenColumn *column, int mode)
{
	const ValueStatistics *statistics = &column->statistics;
	IceType type = column->field->type;
	ColumnMetrics metrics = NO_COLUMN_METRICS;
	IceValue bound;

	metrics.field_id = column->field->id;
	metrics.size = column->size;
	if (column->is_repeated)
		return metrics;
	metrics.values = statistics->values;
	metrics.nulls = statistics->nulls;
	if (ice_type_is_floating(type))
		metrics.nans = statistics->nans;
	if (mode == METRICS_COUNTS || !statistics->has_bounds)
		return metrics;
	bound = bound_shorten_lower(type, statistics->lower, mode);
	metrics.lower = ice_value_encode(type, &bound);
	bound = bound_shorten_upper(type, statistics->upper, mode);
	if (!bound.is_null)
		metrics.upper = ice_value_encode(type, &bound);
	return metrics;
}

void
output_file_finish(OutputFile *file)
{
	MemoryContext caller = MemoryContextSwitchTo(file->context);
	WrittenParquet written = parquet_writer_finish(file->parquet);
	ColumnMetrics *metrics = palloc(sizeof(ColumnMetrics) * written.column_count);
	NewFile *entry = &file->entry;

	entry->file_size = file->sink->size;
	entry->record_count = written.row_count;
	entry->split_offset_count = written.group_count;
	entry->split_offsets = written.group_offsets;
	entry->metrics = metrics;
	for (int i = 0; i < written.column_count; i++)
	{
		int mode = file_settings_metrics_mode(file->settings, written.columns[i].field->id);

		if (mode != METRICS_NONE)
			metrics[entry->metrics_count++] = column_metrics(&written.columns[i], mode);
	}
	table_write_add_file(file->settings->write, entry);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(file->context);
}
