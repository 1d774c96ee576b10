/*
 * new_table.c
 *		A table that is to be created, as JSON.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "table/new_table.h"
#include "table/update.h"

const char *
new_table_property(const NewTable *table, const char *key)
{
	for (int i = 0; i < table->property_count; i++)
	{
		if (strcmp(table->properties[i].key, key) == 0)
			return table->properties[i].value;
	}
	return NULL;
}

static const char *
type_json(const IceField *field)
{
	const IceField *element = field->children;

	if (field->type.kind != ICE_LIST)
		return json_quote(ice_type_name(field->type));
	return psprintf("{\"type\":\"list\",\"element-id\":%d,\"element\":%s,\"element-required\":%s}",
					element->id, type_json(element), element->required ? "true" : "false");
}

static char *
schema_json(const IceField *schema)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "{\"type\":\"struct\",\"schema-id\":0,\"fields\":[");
	for (int i = 0; i < schema->child_count; i++)
	{
		const IceField *field = &schema->children[i];

		appendStringInfo(&out, "%s{\"id\":%d,\"name\":%s,\"required\":%s,\"type\":%s",
						 i > 0 ? "," : "", field->id, json_quote(field->name),
						 field->required ? "true" : "false", type_json(field));
		if (field->doc != NULL)
			appendStringInfo(&out, ",\"doc\":%s", json_quote(field->doc));
		appendStringInfoChar(&out, '}');
	}
	appendStringInfoString(&out, "]}");
	return out.data;
}

static const char *
transform_text(TransformKind transform, int32 argument)
{
	static const char *const names[TRANSFORM_UNKNOWN] = {
		[TRANSFORM_IDENTITY] = "identity", [TRANSFORM_BUCKET] = "bucket",
		[TRANSFORM_TRUNCATE] = "truncate", [TRANSFORM_YEAR] = "year",
		[TRANSFORM_MONTH] = "month",	   [TRANSFORM_DAY] = "day",
		[TRANSFORM_HOUR] = "hour",		   [TRANSFORM_VOID] = "void",
	};

	return argument > 0 ? psprintf("%s[%d]", names[transform], argument) : names[transform];
}

static char *
spec_json(const IcePartitionSpec *spec)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "{\"spec-id\":0,\"fields\":[");
	for (int i = 0; i < spec->field_count; i++)
	{
		const PartitionField *field = &spec->fields[i];

		appendStringInfo(
			&out, "%s{\"name\":%s,\"transform\":\"%s\",\"source-id\":%d,\"field-id\":%d}",
			i > 0 ? "," : "", json_quote(field->name),
			transform_text(field->transform, field->argument), field->source_id, field->id);
	}
	appendStringInfoString(&out, "]}");
	return out.data;
}

static char *
sort_order_json(const IceSortOrder *order)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "{\"order-id\":%d,\"fields\":[", order->id);
	for (int i = 0; i < order->field_count; i++)
	{
		const SortField *field = &order->fields[i];

		appendStringInfo(
			&out,
			"%s{\"transform\":\"%s\",\"source-id\":%d,\"direction\":\"%s\",\"null-order\":\"nulls-%s\"}",
			i > 0 ? "," : "", transform_text(field->transform, field->argument), field->source_id,
			field->descending ? "desc" : "asc", field->nulls_first ? "first" : "last");
	}
	appendStringInfoString(&out, "]}");
	return out.data;
}

/* `first` is a member that goes before the table's, or is empty. */
static char *
properties_json(const NewTable *table, const char *first)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "{%s", first);
	for (int i = 0; i < table->property_count; i++)
		appendStringInfo(&out, "%s%s:%s", out.len > 1 ? "," : "",
						 json_quote(table->properties[i].key),
						 json_quote(table->properties[i].value));
	appendStringInfoChar(&out, '}');
	return out.data;
}

char *
new_table_request(const NewTable *table, const char *name)
{
	return psprintf(
		"{\"name\":%s,%s\"schema\":%s,\"partition-spec\":%s,\"write-order\":%s,\"stage-create\":false,\"properties\":%s}",
		json_quote(name),
		table->location != NULL ? psprintf("\"location\":%s,", json_quote(table->location)) : "",
		schema_json(&table->schema), spec_json(&table->spec), sort_order_json(&table->sort_order),
		properties_json(table, psprintf("\"format-version\":\"%d\"", table->format_version)));
}

/* Libraries that know only version 2 need -1 where there is no current snapshot. */
char *
new_table_metadata(const NewTable *table, const char *location, const char *uuid, int64 now_ms)
{
	return psprintf("{\"format-version\":%d,\"table-uuid\":\"%s\",\"location\":%s,"
					"\"last-sequence-number\":0,\"last-updated-ms\":" INT64_FORMAT ","
					"\"last-column-id\":%d,\"current-schema-id\":0,\"schemas\":[%s],"
					"\"default-spec-id\":0,\"partition-specs\":[%s],\"last-partition-id\":%d,"
					"\"default-sort-order-id\":%d,\"sort-orders\":[%s],\"properties\":%s,%s,"
					"\"refs\":{},\"snapshots\":[],\"snapshot-log\":[],\"metadata-log\":[]}",
					table->format_version, uuid, json_quote(location), now_ms, table->last_field_id,
					schema_json(&table->schema), spec_json(&table->spec),
					FIRST_PARTITION_FIELD_ID + table->spec.field_count - 1, table->sort_order.id,
					sort_order_json(&table->sort_order), properties_json(table, ""),
					table->format_version >= 3 ? "\"current-snapshot-id\":null,\"next-row-id\":0"
											   : "\"current-snapshot-id\":-1");
}
