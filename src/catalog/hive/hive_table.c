/*
 * hive_table.c
 *		Reads and writes the metastore's Table struct, whose parameters hold Iceberg's pointer.
 */
#include "postgres.h"

#include "catalog/hive/hive_table.h"
#include "catalog/hive/hive_types.h"

/* Field ids of hive_metastore.thrift, the same from Hive 2 to 4. */
#define TABLE_NAME 1
#define TABLE_DATABASE 2
#define TABLE_OWNER 3
#define TABLE_CREATE_TIME 4
#define TABLE_RETENTION 6
#define TABLE_STORAGE 7
#define TABLE_PARTITION_KEYS 8
#define TABLE_PARAMETERS 9
#define TABLE_TYPE 12
#define STORAGE_COLUMNS 1
#define STORAGE_LOCATION 2
#define STORAGE_INPUT_FORMAT 3
#define STORAGE_OUTPUT_FORMAT 4
#define STORAGE_SERDE 7
#define SERDE_LIBRARY 2
#define SERDE_PARAMETERS 3
#define COLUMN_NAME 1
#define COLUMN_TYPE 2

/* The width of the column that holds them in the oldest metastores. */
#define MAX_PARAMETER_LENGTH 4000

/* A Table's parameters, encoded, and the keys (char *) that are decided: set or left out. */
typedef struct Parameters
{
	StringInfoData encoded;
	int count;
	List *keys;
} Parameters;

HiveTable
hive_table_read(WireValue table)
{
	WireValue parameters = wire_field(table, TABLE_PARAMETERS);
	const char *format = wire_text(wire_map_get(parameters, "table_type"));
	const char *type = wire_text(wire_field(table, TABLE_TYPE));
	const char *uuid = wire_text(wire_map_get(parameters, "uuid"));
	HiveTable found = {wire_text(wire_field(table, TABLE_NAME)), NULL,
					   wire_text(wire_map_get(parameters, "metadata_location")),
					   psprintf(INT64_FORMAT " %s",
								wire_integer(wire_field(table, TABLE_CREATE_TIME)),
								uuid != NULL ? uuid : "")};

	if (format == NULL)
		found.other_kind = type != NULL ? type : "a table without table_type";
	else if (pg_strcasecmp(format, "iceberg") != 0)
		found.other_kind = format;
	else if (found.metadata_location == NULL || found.metadata_location[0] == '\0')
		found.other_kind = "a table without metadata_location";
	return found;
}

/* Unless the key is decided already. */
static void
parameters_inherit(Parameters *parameters, Bytes key, Bytes value)
{
	ListCell *cell;

	foreach (cell, parameters->keys)
		if (bytes_equal(key, bytes_of_string(lfirst(cell))))
			return;
	wire_put_bytes(&parameters->encoded, key);
	wire_put_bytes(&parameters->encoded, value);
	parameters->count++;
}

/* NULL leaves it out. */
static void
parameters_set(Parameters *parameters, const char *key, const char *value)
{
	if (value != NULL)
		parameters_inherit(parameters, bytes_of_string(key), bytes_of_string(value));
	parameters->keys = lappend(parameters->keys, pstrdup(key));
}

static void
parameters_set_count(Parameters *parameters, const char *key, int64 count)
{
	parameters_set(parameters, key, count >= 0 ? psprintf(INT64_FORMAT, count) : NULL);
}

/* The pointer, and what Iceberg's own client shows of the current snapshot. */
static Parameters
parameters_of_swap(const PointerSwap *swap)
{
	const IceSnapshot *current = table_metadata_current_snapshot(swap->metadata);
	const IceSnapshot *snapshots;
	Parameters parameters = {0};

	initStringInfo(&parameters.encoded);
	parameters_set(&parameters, "EXTERNAL", "TRUE");
	parameters_set(&parameters, "table_type", "ICEBERG");
	parameters_set(&parameters, "metadata_location", swap->replacement);
	parameters_set(&parameters, "previous_metadata_location", swap->expected);
	parameters_set(&parameters, "uuid", table_metadata_uuid(swap->metadata));
	parameters_set_count(&parameters, "snapshot-count",
						 table_metadata_snapshots(swap->metadata, &snapshots));
	parameters_set(&parameters, "current-snapshot-summary", NULL);
	if (current == NULL)
		return parameters;
	parameters_set(&parameters, "current-snapshot-id", psprintf(INT64_FORMAT, current->id));
	parameters_set_count(&parameters, "current-snapshot-timestamp-ms", current->timestamp_ms);
	parameters_set_count(&parameters, "numRows", snapshot_summary_count(current, "total-records"));
	parameters_set_count(&parameters, "numFiles",
						 snapshot_summary_count(current, "total-data-files"));
	parameters_set_count(&parameters, "totalSize",
						 snapshot_summary_count(current, "total-files-size"));
	return parameters;
}

static void
parameters_put(StringInfo out, const Parameters *parameters)
{
	wire_put_map_field(out, TABLE_PARAMETERS, parameters->count);
	appendBinaryStringInfo(out, parameters->encoded.data, parameters->encoded.len);
}

/* All else goes back as it came, the fields of later versions included. */
void
hive_table_put_changed(StringInfo out, WireValue current, const PointerSwap *swap)
{
	Parameters parameters = parameters_of_swap(swap);
	WireCursor old = wire_cursor(wire_field(current, TABLE_PARAMETERS));
	WireCursor fields = wire_cursor(current);

	while (wire_next(&old))
	{
		Bytes key = wire_bytes(old.value);

		if (wire_next(&old))
			parameters_inherit(&parameters, key, wire_bytes(old.value));
	}
	while (wire_next(&fields))
		if (fields.field_id == TABLE_PARAMETERS)
			parameters_put(out, &parameters);
		else
			wire_put_value_field(out, fields.field_id, fields.value);
	wire_put_stop(out);
}

/* The formats are ones that keep Hive from reading the folder as a table of its own kind. */
static void
storage_put(StringInfo out, const TableMetadata *metadata)
{
	const IceField *schema = table_metadata_current_schema(metadata);

	wire_put_field(out, TABLE_STORAGE, WIRE_STRUCT);
	wire_put_list_field(out, STORAGE_COLUMNS, WIRE_STRUCT, schema->child_count);
	for (int i = 0; i < schema->child_count; i++)
	{
		wire_put_text_field(out, COLUMN_NAME, schema->children[i].name);
		wire_put_text_field(out, COLUMN_TYPE, hive_type_name(&schema->children[i]));
		wire_put_stop(out);
	}
	wire_put_text_field(out, STORAGE_LOCATION, table_metadata_location(metadata));
	wire_put_text_field(out, STORAGE_INPUT_FORMAT, "org.apache.hadoop.mapred.FileInputFormat");
	wire_put_text_field(out, STORAGE_OUTPUT_FORMAT, "org.apache.hadoop.mapred.FileOutputFormat");
	wire_put_field(out, STORAGE_SERDE, WIRE_STRUCT);
	wire_put_text_field(out, SERDE_LIBRARY, "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe");
	wire_put_map_field(out, SERDE_PARAMETERS, 0);
	wire_put_stop(out);
	wire_put_stop(out);
}

void
hive_table_put_new(StringInfo out, const char *database, const char *name, const char *owner,
				   const PointerSwap *swap)
{
	Parameters parameters = parameters_of_swap(swap);
	const TableProperty *properties;
	int count = table_metadata_properties(swap->metadata, &properties);

	for (int i = 0; i < count; i++)
	{
		const char *value = flat_target(&properties[i].value);

		if (value != NULL && strlen(value) <= MAX_PARAMETER_LENGTH)
			parameters_set(&parameters, flat_target(&properties[i].key), value);
	}
	wire_put_text_field(out, TABLE_NAME, name);
	wire_put_text_field(out, TABLE_DATABASE, database);
	wire_put_text_field(out, TABLE_OWNER, owner);
	wire_put_integer_field(out, TABLE_RETENTION, WIRE_I32, PG_INT32_MAX);
	storage_put(out, swap->metadata);
	wire_put_list_field(out, TABLE_PARTITION_KEYS, WIRE_STRUCT, 0);
	parameters_put(out, &parameters);
	wire_put_text_field(out, TABLE_TYPE, "EXTERNAL_TABLE");
	wire_put_stop(out);
}
