/*
 * manifest.c
 *		The files of a decoded manifest, with what they inherit from its entry in the list.
 */
#include "postgres.h"

#include "table/manifest_blob.h"

const char *
file_format_name(FileFormat format)
{
	static const char *const names[FORMAT_OTHER + 1] = {
		[FORMAT_PARQUET] = "PARQUET",
		[FORMAT_ORC] = "ORC",
		[FORMAT_AVRO] = "AVRO",
		[FORMAT_PUFFIN] = "PUFFIN",
	};

	return names[format];
}

static const char *
printable_path(const ManifestFile *listed)
{
	return error_printable(flat_target(&listed->path), listed->path.count);
}

void
manifest_check(const Manifest *manifest, const ManifestFile *listed)
{
	int64 expected = listed->added_files + listed->existing_files;

	/* An Avro file that is cut off between two blocks looks valid. */
	ice_check(listed->added_files < 0 || listed->existing_files < 0 ||
				  expected == manifest_file_count(manifest),
			  "manifest \"%s\" has %d live files, but its manifest list says " INT64_FORMAT,
			  printable_path(listed), manifest_file_count(manifest), expected);
	ice_check(!(listed->holds_deletes ? manifest->has_data_files : manifest->has_delete_files),
			  "manifest \"%s\" is listed as holding %s files, but holds others",
			  printable_path(listed), listed->holds_deletes ? "delete" : "data");

	/* A guess could apply deletes to the wrong files. */
	ice_check(
		!manifest->lacks_sequence_numbers || listed->min_sequence_number == listed->sequence_number,
		"manifest \"%s\" has an existing file without a sequence number", printable_path(listed));
	ice_check(listed->first_row_id <= PG_INT64_MAX - manifest->inheriting_rows,
			  "manifest \"%s\" has row ids that are out of range", printable_path(listed));
}

int32
manifest_spec_id(const Manifest *manifest, const ManifestFile *listed)
{
	return listed->spec_id >= 0 ? listed->spec_id : manifest->spec_id;
}

int
manifest_file_count(const Manifest *manifest)
{
	return (int) manifest->entries.count;
}

static void
add_details(ContentFile *file, const EntryDetails *details)
{
	if (file->format == FORMAT_OTHER)
		file->format_name = flat_target(&details->format_name);
	file->is_encrypted = details->key_metadata.count > 0;
	file->referenced_data_file = flat_target(&details->referenced_data_file);
	file->content_offset = details->content_offset;
	file->content_size = details->content_size;
	file->equality_id_count = (int) details->equality_ids.count;
	file->equality_ids = flat_target(&details->equality_ids);
}

void
manifest_get_file(const Manifest *manifest, const ManifestFile *listed, int index,
				  ContentFile *file)
{
	const ManifestEntry *entry = (const ManifestEntry *) flat_array(&manifest->entries) + index;

	file->content = entry->content;
	file->format = entry->format;
	file->format_name = file_format_name(entry->format);
	file->path = manifest_at(manifest, entry->path);
	file->record_count = entry->record_count;
	file->file_size = entry->file_size;
	file->spec_id = manifest_spec_id(manifest, listed);
	file->snapshot_id =
		entry->snapshot_id != ICE_NO_SNAPSHOT ? entry->snapshot_id : listed->added_snapshot_id;
	file->data_sequence_number =
		entry->inherits_sequence_number ? listed->sequence_number : entry->sequence_number;
	file->file_sequence_number = entry->inherits_file_sequence_number ? listed->sequence_number
																	  : entry->file_sequence_number;
	file->first_row_id = entry->first_row_id;
	if (entry->inherits_first_row_id)
		file->first_row_id =
			listed->first_row_id >= 0 ? listed->first_row_id + entry->first_row_id : -1;
	file->is_encrypted = false;
	file->referenced_data_file = NULL;
	file->content_offset = file->content_size = -1;
	file->equality_id_count = 0;
	file->equality_ids = NULL;
	file->manifest = manifest;
	file->index = index;
	if (entry->details != 0)
		add_details(file, manifest_at(manifest, entry->details));
}

FileLayout
content_file_layout(const ContentFile *file)
{
	const ManifestEntry *entry = content_file_entry(file);
	FileLayout layout = {.sort_order_id = entry->sort_order_id};

	if (entry->details != 0)
	{
		const EntryDetails *details = manifest_at(file->manifest, entry->details);

		layout.key_metadata = flat_bytes(&details->key_metadata);
	}
	if (entry->split_offsets != 0)
	{
		const int64 *counted = manifest_at(file->manifest, entry->split_offsets);

		layout.split_offset_count = (int) counted[0];
		layout.split_offsets = counted + 1;
	}
	return layout;
}
