/*
 * export.c
 *		Passing a version of a table on to parallel workers.
 */
#include "postgres.h"

#include "options/settings.h"
#include "resolve/pointer.h"
#include "resolve/preview.h"
#include "resolve/state.h"
#include "resolve/table_key.h"

/* Followed by the blobs of a preview, if any, and of the metadata, and then by the pointer. */
typedef struct ExportedVersion
{
	int64 snapshot_id;
	size_t preview_length;
	size_t metadata_length;
	bool is_time_travel;
	bool is_uncommitted;
} ExportedVersion;

size_t
version_export(const TableVersion *version, uint8 *into)
{
	const HeldState *held = state_origin(held_state_of(version->state));
	Bytes preview = preview_export(version->state, version->snapshot);
	Bytes metadata = cache_pin_bytes(held->pin);

	if (into != NULL)
	{
		*(ExportedVersion *) into = (ExportedVersion){
			version->snapshot != NULL ? version->snapshot->id : ICE_NO_SNAPSHOT, preview.length,
			metadata.length, version->chosen_by != NULL, held->is_uncommitted};
		into += sizeof(ExportedVersion);
		if (preview.length > 0)
			memcpy(into, preview.data, preview.length);
		into += MAXALIGN(preview.length);
		memcpy(into, metadata.data, metadata.length);
		memcpy(into + metadata.length, held->packed_pointer.data, held->packed_pointer.length);
	}
	return sizeof(ExportedVersion) + MAXALIGN(preview.length) + metadata.length +
		   held->packed_pointer.length;
}

TableVersion
version_import(const IceTable *table, Bytes exported)
{
	ByteReader reader = byte_reader(exported, "exported version");
	const ExportedVersion *header =
		(const ExportedVersion *) byte_reader_take(&reader, sizeof(ExportedVersion)).data;
	Bytes preview = byte_reader_take(&reader, MAXALIGN(header->preview_length));
	HeldState *held = palloc0(sizeof(HeldState));
	TableState *state = &held->state;
	const TablePointer *pointer;

	settings_configure_cache();
	state->metadata = table_metadata_of(byte_reader_take(&reader, header->metadata_length));
	held->packed_pointer = byte_reader_take(&reader, byte_reader_left(&reader));
	pointer = pointer_unpack(held->packed_pointer);
	state->metadata_location = pointer->metadata_location;
	state->storage =
		catalog_table_storage(catalog_open(table->server, table->mapping), table->options, pointer);
	held->context = CurrentMemoryContext;
	held->relid = table->relid;
	held->name = table->name;
	held->key = table_key(table);
	held->pointer_version = pointer->version;
	held->is_uncommitted = header->is_uncommitted;
	state_allow_caching_of_data(held);
	return (TableVersion){state,
						  preview.length > 0
							  ? preview_import(table, state, preview)
							  : table_metadata_snapshot(state->metadata, header->snapshot_id),
						  header->is_time_travel ? "leader" : NULL};
}
