/*
 * scan_file.c
 *		What data files and delete files have in common.
 */
#include "postgres.h"

#include "exec/scan_file.h"

void
scan_file_init(ScanFile *file, const ContentFile *entry, const IcePartitionSpec *spec)
{
	StringInfoData key;

	if (entry->is_encrypted)
		ice_unsupported("file \"%s\" is encrypted, and encrypted tables are not supported",
						entry->path);
	if (entry->format == FORMAT_OTHER)
		ice_unsupported("file \"%s\" has format \"%s\", which is not supported", entry->path,
						entry->format_name);
	*file = (ScanFile){
		.path = pstrdup(entry->path),
		.format = entry->format,
		.size = entry->file_size,
		.record_count = entry->record_count,
		.sequence_number = entry->data_sequence_number,
		.added_by = entry->snapshot_id,
		.constants = palloc(sizeof(FieldConstant) * spec->field_count),
	};

	initStringInfo(&key);
	content_file_append_partition_key(&key, entry, spec);
	file->partition_key = bytes_copy(bytes_make(key.data, key.len));
	pfree(key.data);

	for (int i = 0; i < spec->field_count; i++)
	{
		const PartitionField *field = &spec->fields[i];

		if (field->transform == TRANSFORM_IDENTITY && field->result_type.kind != ICE_UNKNOWN)
			file->constants[file->constant_count++] = (FieldConstant){
				field->source_id, field->result_type,
				ice_value_copy(field->result_type, content_file_partition_value(entry, spec, i))};
	}
}

ByteSource *
scan_file_open(const ScanFile *file, const TableState *state)
{
	return resolve_open_file(state, file->path, file->size, file->added_by);
}

FileReader *
scan_file_read(const ScanFile *file, ByteSource *source, ReadRequest request)
{
	FileReader *reader = file_reader_open(file->format, source);

	request.constant_count = file->constant_count;
	request.constants = file->constants;
	file_reader_start(reader, &request);
	return reader;
}

/* A file without a footer looks whole when it was cut between two blocks. */
void
scan_file_check_end(const ScanFile *file, int64 position)
{
	ice_check(file->format != FORMAT_AVRO || position >= file->record_count,
			  "file \"%s\" is cut short: expected " INT64_FORMAT " rows, found " INT64_FORMAT,
			  file->path, file->record_count, position);
}
