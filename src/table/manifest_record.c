/*
 * manifest_record.c
 *		From a new file, or from an entry of a decoded manifest, to the record that is written.
 */
#include "postgres.h"

#include "table/manifest_blob.h"
#include "table/manifest_writer.h"

ManifestRecord
manifest_record_of_new(const NewFile *file, int64 data_sequence_number)
{
	ManifestRecord record = {.status = STATUS_ADDED,
							 .data_sequence_number = data_sequence_number,
							 .file_sequence_number = SEQUENCE_OF_COMMIT,
							 .first_row_id = -1,
							 .file = *file,
							 .format_name = file_format_name(file->format)};

	if (file->format != FORMAT_PUFFIN)
		record.file.content_offset = record.file.content_size = -1;
	return record;
}

static bool
copy_partition_value(const ContentFile *file, const IcePartitionSpec *spec, int index,
					 IceValue *value)
{
	*value = ICE_NULL;
	return spec->fields[index].transform == TRANSFORM_VOID ||
		   (spec->fields[index].result_type.kind != ICE_UNKNOWN &&
			content_file_try_partition_value(file, spec, index, value));
}

bool
content_file_can_be_copied(const ContentFile *file, const IcePartitionSpec *spec)
{
	IceValue value;

	for (int i = 0; i < spec->field_count; i++)
	{
		if (!copy_partition_value(file, spec, i, &value))
			return false;
	}
	return true;
}

static const IceValue *
copy_partition(const ContentFile *file, const IcePartitionSpec *spec)
{
	IceValue *values = palloc(sizeof(IceValue) * spec->field_count);

	for (int i = 0; i < spec->field_count; i++)
	{
		if (!copy_partition_value(file, spec, i, &values[i]))
			ice_unsupported("cannot rewrite a manifest with partition field \"%s\", whose "
							"transform or values are not known",
							error_printable(spec->fields[i].name, strlen(spec->fields[i].name)));
	}
	return values;
}

static void
copy_metrics(const ContentFile *file, NewFile *copy)
{
	int count = manifest_metrics_count(file->manifest);
	ColumnMetrics *metrics = palloc(sizeof(ColumnMetrics) * count);

	for (int i = 0; i < count; i++)
		copy->metrics_count += content_file_metrics_at(file, i, &metrics[copy->metrics_count]);
	copy->metrics = metrics;
}

ManifestRecord
manifest_record_of_existing(const ContentFile *file, const IcePartitionSpec *spec,
							EntryStatus status)
{
	FileLayout layout = content_file_layout(file);
	ManifestRecord record = {.status = status,
							 .snapshot_id = file->snapshot_id,
							 .data_sequence_number = file->data_sequence_number,
							 .file_sequence_number = file->file_sequence_number,
							 .first_row_id = file->first_row_id,
							 .file = {.content = file->content,
									  .format = file->format,
									  .path = file->path,
									  .file_size = file->file_size,
									  .record_count = file->record_count,
									  .spec_id = spec->id,
									  .partition_count = spec->field_count,
									  .partition = copy_partition(file, spec),
									  .split_offset_count = layout.split_offset_count,
									  .split_offsets = layout.split_offsets,
									  .sort_order_id = layout.sort_order_id,
									  .referenced_data_file = file->referenced_data_file,
									  .content_offset = file->content_offset,
									  .content_size = file->content_size},
							 .format_name = file->format_name,
							 .key_metadata = layout.key_metadata,
							 .equality_id_count = file->equality_id_count,
							 .equality_ids = file->equality_ids};

	copy_metrics(file, &record.file);
	return record;
}
