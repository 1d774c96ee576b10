/*
 * scan_columns.c
 *		Binding a query's columns to fields, with the errors for those that cannot be.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "exec/column_match.h"
#include "exec/scan_columns.h"

static const IceField metadata_fields[] = {
	[METADATA_COLUMN_FILE] = {ICE_NO_FIELD_ID, "_file", {ICE_STRING}},
	[METADATA_COLUMN_POS] = {ICE_NO_FIELD_ID, "_pos", {ICE_LONG}},
	[METADATA_COLUMN_PARTITION] = {ICE_NO_FIELD_ID, "_partition", {ICE_STRING}},
	[METADATA_COLUMN_SNAPSHOT_ID] = {ICE_NO_FIELD_ID, "_snapshot_id", {ICE_LONG}},
	[METADATA_COLUMN_ROW_ID] = {ICE_FIELD_ROW_ID, "_row_id", {ICE_LONG}},
	[METADATA_COLUMN_LAST_UPDATED_SEQUENCE_NUMBER] = {ICE_FIELD_LAST_UPDATED_SEQUENCE_NUMBER,
													  "_last_updated_sequence_number",
													  {ICE_LONG}},
};

/* The schemas in which a column's field is looked for. */
typedef struct Schemas
{
	const TableMetadata *metadata;
	const IceField *current;
	const IceField *travelled_to; /* the snapshot's, under time travel; or NULL */
	bool by_name;
} Schemas;

static const char *
describe_field_type(const IceField *field)
{
	if (field->type.kind == ICE_LIST)
		return psprintf("list<%s>", describe_field_type(&field->children[0]));
	return ice_type_name(field->type);
}

/* Whether a column that is too narrow for its field was right for it in an earlier schema. */
static bool
field_was_promoted(const Schemas *schemas, const ScanColumn *column, const ColumnOptions *options)
{
	if (!type_map_accepted_before_promotion(column->field, column->type))
		return false;

	/* An inferred column was right once, even if that schema has been removed since. */
	if (options->field_id != ICE_NO_FIELD_ID && !schemas->by_name)
		return true;
	for (int i = 0; i < table_metadata_schema_count(schemas->metadata); i++)
	{
		const IceField *earlier =
			ice_field_child(table_metadata_schema_at(schemas->metadata, i), column->field->id);

		if (earlier != NULL && type_map_accepts(earlier, column->type))
			return true;
	}
	return false;
}

static void
report_missing(const IceTable *table, const ScanColumn *column, const ColumnOptions *options,
			   bool by_name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" of foreign table \"%s\" does not exist in the Iceberg table",
				   column->name, table->name),
			options->field_id != ICE_NO_FIELD_ID && !by_name
				? errdetail("The current schema has no field with id %d.", options->field_id)
				: errdetail("The current schema has no single field named \"%s\".",
							string_from_utf8(options->column_name)),
			errhint("Run iceberg_sync_schema(%s) to bring the columns in line.",
					ice_table_literal(table)));
}

static void
report_mismatch(const IceTable *table, const ScanColumn *column)
{
	SqlType fitting = type_map_default(column->field);

	ereport(
		ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
		errmsg(
			"column \"%s\" of foreign table \"%s\" has type %s, which cannot read Iceberg type %s",
			column->name, table->name,
			format_type_with_typemod(column->type.oid, column->type.typmod),
			describe_field_type(column->field)),
		errhint("Declare it as %s, or run iceberg_sync_schema(%s).",
				format_type_with_typemod(fitting.oid, fitting.typmod), ice_table_literal(table)));
}

static void
bind_metadata_column(const IceTable *table, ScanColumn *column)
{
	Oid base = sql_type_base(column->type).oid;

	column->field = &metadata_fields[column->metadata];
	if (!type_map_accepts(column->field, column->type) ||
		(column->metadata == METADATA_COLUMN_FILE && (base == JSONOID || base == JSONBOID)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("metadata column \"%s\" of foreign table \"%s\" cannot have type %s",
					   column->name, table->name, format_type_be(column->type.oid)),
				errhint("Declare it as %s.",
						column->metadata == METADATA_COLUMN_PARTITION
							? "jsonb"
							: format_type_be(type_map_default(column->field).oid)));
}

static void
bind_column(const IceTable *table, const Schemas *schemas, ScanColumn *column)
{
	const ColumnOptions *options = column_options_get(table->relid, column->attribute);

	column->metadata = options->metadata_column;
	if (column->metadata != METADATA_COLUMN_NONE)
	{
		bind_metadata_column(table, column);
		return;
	}
	column->field = column_match(schemas->current, options, schemas->by_name);
	if (column->field == NULL && schemas->travelled_to != NULL)
		column->field = column_match(schemas->travelled_to, options, schemas->by_name);
	if (column->field != NULL)
		ice_field_require_supported(column->field);
	if (column->field == NULL)
		report_missing(table, column, options, schemas->by_name);
	else if (!type_map_accepts(column->field, column->type) &&
			 !field_was_promoted(schemas, column, options))
		report_mismatch(table, column);
}

ScanColumns *
scan_columns_bind(const IceTable *table, const TableVersion *version, TupleDesc desc,
				  const Bitmapset *attributes)
{
	const TableMetadata *metadata = version->state->metadata;
	Schemas schemas = {metadata, table_metadata_current_schema(metadata), NULL,
					   table_was_recreated(table, metadata)};
	ScanColumns *result = palloc0(sizeof(ScanColumns));
	int attribute = 0;

	if (version->chosen_by != NULL && version->snapshot != NULL)
		schemas.travelled_to = table_metadata_schema(metadata, version->snapshot->schema_id);
	result->columns = palloc0(sizeof(ScanColumn) * bms_num_members(attributes));
	while ((attribute = bms_next_member(attributes, attribute)) >= 0)
	{
		Form_pg_attribute form = TupleDescAttr(desc, attribute - 1);
		ScanColumn *column = &result->columns[result->count];

		if (form->attisdropped)
			continue;
		column->attribute = (AttrNumber) attribute;
		column->name = pstrdup(NameStr(form->attname));
		column->type = (SqlType){form->atttypid, form->atttypmod};
		bind_column(table, &schemas, column);
		result->count++;
	}
	return result;
}

const ScanColumn *
scan_columns_find(const ScanColumns *columns, AttrNumber attribute)
{
	for (int i = 0; i < columns->count; i++)
	{
		if (columns->columns[i].attribute == attribute)
			return &columns->columns[i];
	}
	return NULL;
}

void
scan_columns_warn_if_recreated(const IceTable *table, const TableMetadata *metadata)
{
	if (table_was_recreated(table, metadata))
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("the Iceberg table behind foreign table \"%s\" was recreated", table->name),
				errdetail("Its columns are matched by name."),
				errhint("Run iceberg_sync_schema(%s).", ice_table_literal(table)));
}
