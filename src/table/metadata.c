/*
 * metadata.c
 *		Looking things up in decoded table metadata.
 */
#include "postgres.h"

#include "table/metadata_blob.h"

int
table_metadata_format_version(const TableMetadata *metadata)
{
	return metadata->format_version;
}

const char *
table_metadata_uuid(const TableMetadata *metadata)
{
	return flat_target(&metadata->uuid);
}

const char *
table_metadata_location(const TableMetadata *metadata)
{
	return flat_target(&metadata->location);
}

int64
table_metadata_last_updated_ms(const TableMetadata *metadata)
{
	return metadata->last_updated_ms;
}

int
table_metadata_properties(const TableMetadata *metadata, const TableProperty **properties)
{
	*properties = flat_array(&metadata->properties);
	return (int) metadata->properties.count;
}

const char *
table_metadata_property(const TableMetadata *metadata, const char *key)
{
	const TableProperty *properties;
	int count = table_metadata_properties(metadata, &properties);

	for (int i = 0; i < count; i++)
	{
		if (strcmp(flat_array(&properties[i].key), key) == 0)
			return flat_target(&properties[i].value);
	}
	return NULL;
}

const IceField *
table_metadata_current_schema(const TableMetadata *metadata)
{
	const FlatSchema *schemas = flat_array(&metadata->schemas);

	return schema_expand(&schemas[metadata->current_schema].root);
}

const IceField *
table_metadata_schema(const TableMetadata *metadata, int32 schema_id)
{
	const FlatSchema *schemas = flat_array(&metadata->schemas);

	for (uint32 i = 0; i < metadata->schemas.count; i++)
	{
		if (schemas[i].id == schema_id)
			return schema_expand(&schemas[i].root);
	}
	return NULL;
}

int
table_metadata_schema_count(const TableMetadata *metadata)
{
	return (int) metadata->schemas.count;
}

const IceField *
table_metadata_schema_at(const TableMetadata *metadata, int index)
{
	return schema_expand(&((const FlatSchema *) flat_target(&metadata->schemas))[index].root);
}

static const FlatSchema *
find_schema_with_field(const TableMetadata *metadata, int32 id)
{
	const FlatSchema *schemas = flat_array(&metadata->schemas);
	const FlatSchema *newest = NULL;

	if (flat_field_find(&schemas[metadata->current_schema].root, id) != NULL)
		return &schemas[metadata->current_schema];
	for (uint32 i = metadata->schemas.count; i-- > 0;)
	{
		if ((newest == NULL || schemas[i].id > newest->id) &&
			flat_field_find(&schemas[i].root, id) != NULL)
			newest = &schemas[i];
	}
	return newest;
}

const IceField *
table_metadata_schema_with_field(const TableMetadata *metadata, int32 id)
{
	const FlatSchema *schema = find_schema_with_field(metadata, id);

	return schema != NULL ? schema_expand(&schema->root) : NULL;
}

IceType
table_metadata_field_type(const TableMetadata *metadata, int32 id)
{
	const FlatSchema *schema = find_schema_with_field(metadata, id);

	return schema != NULL ? flat_field_find(&schema->root, id)->type : ICE_TYPE(ICE_UNKNOWN);
}

static const IcePartitionSpec *
spec_expand(const FlatSpec *flat)
{
	const FlatPartitionField *stored = flat_array(&flat->fields);
	PartitionField *fields = palloc(sizeof(PartitionField) * flat->fields.count);
	IcePartitionSpec *spec = palloc(sizeof(IcePartitionSpec));

	for (uint32 i = 0; i < flat->fields.count; i++)
	{
		fields[i] = stored[i].field;
		fields[i].name = flat_target(&stored[i].name);
	}
	*spec = (IcePartitionSpec){flat->id, (int) flat->fields.count, fields};
	return spec;
}

const IcePartitionSpec *
table_metadata_spec(const TableMetadata *metadata, int32 spec_id)
{
	const FlatSpec *specs = flat_array(&metadata->specs);

	for (uint32 i = 0; i < metadata->specs.count; i++)
	{
		if (specs[i].id == spec_id)
			return spec_expand(&specs[i]);
	}
	ice_corrupt("table metadata has no partition spec with the id %d", spec_id);
}

const NameMapping *
table_metadata_name_mapping(const TableMetadata *metadata)
{
	const FlatMapping *root = flat_target(&metadata->name_mapping);

	return root != NULL ? name_mapping_expand(root) : NULL;
}

const IceSnapshot *
table_metadata_current_snapshot(const TableMetadata *metadata)
{
	if (metadata->current_snapshot_id == ICE_NO_SNAPSHOT)
		return NULL;
	return table_metadata_snapshot(metadata, metadata->current_snapshot_id);
}

const IceSnapshot *
table_metadata_snapshot(const TableMetadata *metadata, int64 id)
{
	const IceSnapshot *snapshots = flat_array(&metadata->snapshots);
	const SnapshotKey *keys = flat_array(&metadata->snapshot_keys);
	uint32 low = 0;
	uint32 high = metadata->snapshot_keys.count;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (keys[middle].id == id)
			return &snapshots[keys[middle].index];
		if (keys[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

const SnapshotRef *
table_metadata_ref(const TableMetadata *metadata, const char *name)
{
	const SnapshotRef *refs;
	int count = table_metadata_refs(metadata, &refs);

	for (int i = 0; i < count; i++)
	{
		if (strcmp(flat_array(&refs[i].name), name) == 0)
			return &refs[i];
	}
	return NULL;
}

int
table_metadata_snapshots(const TableMetadata *metadata, const IceSnapshot **snapshots)
{
	*snapshots = flat_array(&metadata->snapshots);
	return (int) metadata->snapshots.count;
}

int
table_metadata_snapshot_log(const TableMetadata *metadata, const SnapshotLogEntry **log)
{
	*log = flat_array(&metadata->snapshot_log);
	return (int) metadata->snapshot_log.count;
}

int
table_metadata_log(const TableMetadata *metadata, const MetadataLogEntry **log)
{
	*log = flat_array(&metadata->metadata_log);
	return (int) metadata->metadata_log.count;
}

int
table_metadata_refs(const TableMetadata *metadata, const SnapshotRef **refs)
{
	*refs = flat_array(&metadata->refs);
	return (int) metadata->refs.count;
}
