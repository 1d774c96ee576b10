/*
 * file_settings.c
 *		Reading a table's write.* properties.
 */
#include "postgres.h"

#include "base/append.h"
#include "commit/names.h"
#include "exec/write/file_settings.h"
#include "storage/path.h"

#define MEGABYTE INT64CONST(1048576)

/* Whatever the table asks for, a writer's memory stays bounded. */
#define MAX_GROUP_BYTES (256 * MEGABYTE)
#define MAX_BUFFER_BYTES (32 * MEGABYTE)

#define DEFAULT_BOUND_LENGTH 16
#define DEFAULT_COLUMNS_WITH_METRICS 100
#define DEFAULT_FALSE_POSITIVES 0.01

typedef struct FieldWalk
{
	FileSettings *settings;
	const TableMetadata *metadata;
	int default_mode;
	int64 defaults_left; /* how many more fields get that */
	StringInfoData modes;
	StringInfoData blooms;
} FieldWalk;

/* The name of the property that applies: a delete file's own if it is set. */
static const char *
parquet_key(const FileSettings *settings, const char *name)
{
	const char *for_deletes = psprintf("write.delete.parquet.%s", name);

	if (settings->content != CONTENT_DATA &&
		table_metadata_property(settings->write->version.state->metadata, for_deletes) != NULL)
		return for_deletes;
	return psprintf("write.parquet.%s", name);
}

static int64
size_property(const TableMetadata *metadata, const char *key, int64 absent, int64 most)
{
	int64 value = table_property_int64(metadata, key, absent);

	if (value <= 0)
		table_property_refuse(key, table_metadata_property(metadata, key), "a positive integer");
	return Min(value, most);
}

static Codec
codec_property(const TableMetadata *metadata, const char *key)
{
	static const struct
	{
		const char *name;
		Codec codec;
	} codecs[] = {
		{"zstd", CODEC_ZSTD},		  {"snappy", CODEC_SNAPPY},		{"gzip", CODEC_GZIP},
		{"lz4", CODEC_LZ4_BLOCK},	  {"lz4_raw", CODEC_LZ4_BLOCK}, {"brotli", CODEC_BROTLI},
		{"uncompressed", CODEC_NONE}, {"none", CODEC_NONE},
	};
	const char *name = table_metadata_property(metadata, key);

	if (name == NULL)
		return CODEC_ZSTD;
	for (int i = 0; i < lengthof(codecs); i++)
	{
		if (pg_strcasecmp(name, codecs[i].name) == 0)
			return codecs[i].codec;
	}
	table_property_refuse(key, name, "zstd, snappy, gzip, lz4, brotli or uncompressed");
}

static void
read_parquet_options(FileSettings *settings, const TableMetadata *metadata)
{
	ParquetOptions *options = &settings->parquet;
	int64 level = table_property_int64(metadata, parquet_key(settings, "compression-level"),
									   COMPRESSION_LEVEL_DEFAULT);

	options->codec = codec_property(metadata, parquet_key(settings, "compression-codec"));
	options->level = (int) Min(Max(level, PG_INT32_MIN), PG_INT32_MAX);
	options->group_bytes = size_property(metadata, parquet_key(settings, "row-group-size-bytes"),
										 128 * MEGABYTE, MAX_GROUP_BYTES);
	options->group_rows =
		size_property(metadata, parquet_key(settings, "row-group-limit"), MEGABYTE, PG_INT32_MAX);
	options->page_bytes = (int) size_property(metadata, parquet_key(settings, "page-size-bytes"),
											  MEGABYTE, MAX_BUFFER_BYTES);
	options->page_rows = (int) size_property(metadata, parquet_key(settings, "page-row-limit"),
											 20000, MAX_BUFFER_BYTES);
	options->dictionary_bytes = (int) size_property(
		metadata, parquet_key(settings, "dict-size-bytes"), 2 * MEGABYTE, MAX_BUFFER_BYTES);
	options->bloom_bytes = (int) size_property(metadata, "write.parquet.bloom-filter-max-bytes",
											   MEGABYTE, MAX_BUFFER_BYTES);
}

static int
mode_property(const TableMetadata *metadata, const char *key, int absent)
{
	static const char truncate[] = "truncate(";
	const char *text = table_metadata_property(metadata, key);

	if (text == NULL)
		return absent;
	if (pg_strcasecmp(text, "none") == 0)
		return METRICS_NONE;
	if (pg_strcasecmp(text, "counts") == 0)
		return METRICS_COUNTS;
	if (pg_strcasecmp(text, "full") == 0)
		return METRICS_FULL;
	if (pg_strncasecmp(text, truncate, strlen(truncate)) == 0)
	{
		char *end;
		long length = strtol(text + strlen(truncate), &end, 10);

		if (length > 0 && strcmp(end, ")") == 0)
			return (int) Min(length, METRICS_FULL);
	}
	table_property_refuse(key, text, "none, counts, truncate(N) or full");
}

static void
read_metrics_mode(FieldWalk *walk, const IceField *field, const char *name)
{
	const IceSortOrder *order = &walk->settings->write->definition->sort_order;
	FieldMetricsMode entry = {field->id,
							  walk->defaults_left-- > 0 ? walk->default_mode : METRICS_NONE};

	/* Sorting is of no use without bounds. */
	for (int i = 0; i < order->field_count && entry.mode <= METRICS_COUNTS; i++)
	{
		if (order->fields[i].source_id == field->id)
			entry.mode = DEFAULT_BOUND_LENGTH;
	}
	entry.mode = mode_property(walk->metadata, psprintf("write.metadata.metrics.column.%s", name),
							   entry.mode);
	append_bytes(&walk->modes, bytes_make(&entry, sizeof(entry)));
	walk->settings->mode_count++;
}

static void
read_bloom_request(FieldWalk *walk, const IceField *field, const char *name)
{
	BloomRequest request = {field->id, DEFAULT_FALSE_POSITIVES};
	const char *key = psprintf("write.parquet.bloom-filter-enabled.column.%s", name);
	const char *share;
	char *end;

	if (!table_property_bool(walk->metadata, key, false))
		return;
	key = psprintf("write.parquet.bloom-filter-fpp.column.%s", name);
	share = table_metadata_property(walk->metadata, key);
	if (share != NULL)
	{
		request.false_positives = strtod(share, &end);
		if (*end != '\0' || !(request.false_positives > 0 && request.false_positives < 1))
			table_property_refuse(key, share, "a number between 0 and 1");
	}
	append_bytes(&walk->blooms, bytes_make(&request, sizeof(request)));
	walk->settings->parquet.bloom_count++;
}

static void
walk_fields(FieldWalk *walk, const IceField *parent, const char *prefix)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		const IceField *field = &parent->children[i];
		const char *name = psprintf("%s%s", prefix, field->name);

		if (ice_type_is_nested(field->type))
			walk_fields(walk, field, psprintf("%s.", name));
		else
		{
			read_metrics_mode(walk, field, name);
			read_bloom_request(walk, field, name);
		}
	}
}

static void
read_field_options(FileSettings *settings, const TableMetadata *metadata)
{
	static const char default_key[] = "write.metadata.metrics.default";
	FieldWalk walk = {settings, metadata,
					  mode_property(metadata, default_key, DEFAULT_BOUND_LENGTH), PG_INT32_MAX};

	if (table_metadata_property(metadata, default_key) == NULL)
		walk.defaults_left =
			table_property_int64(metadata, "write.metadata.metrics.max-inferred-column-defaults",
								 DEFAULT_COLUMNS_WITH_METRICS);
	initStringInfo(&walk.modes);
	initStringInfo(&walk.blooms);
	walk_fields(&walk, settings->schema, "");
	settings->modes = (FieldMetricsMode *) walk.modes.data;
	settings->parquet.blooms = (BloomRequest *) walk.blooms.data;
}

int64
file_settings_target_size(const TableMetadata *metadata)
{
	return size_property(metadata, "write.target-file-size-bytes", 512 * MEGABYTE, PG_INT64_MAX);
}

FileSettings *
file_settings_create(TableWrite *write, FileContent content, const IceField *schema)
{
	const TableMetadata *metadata = write->version.state->metadata;
	FileSettings *settings = palloc(sizeof(FileSettings));

	*settings = (FileSettings){write, content, schema, .name_prefix = random_uuid()};
	settings->target_size = file_settings_target_size(metadata);
	read_parquet_options(settings, metadata);
	if (content == CONTENT_DATA)
		read_field_options(settings, metadata);
	settings->folder = table_metadata_property(metadata, "write.data.path");
	if (settings->folder == NULL)
		settings->folder = path_join(table_metadata_location(metadata), "data");
	settings->hashes_paths = table_property_bool(metadata, "write.object-storage.enabled", false);
	settings->names_partitions =
		!settings->hashes_paths ||
		table_property_bool(metadata, "write.object-storage.partitioned-paths", true);
	return settings;
}

/* The bounds of a delete file's paths tell readers which data file it is for. */
int
file_settings_metrics_mode(const FileSettings *settings, int32 field_id)
{
	for (int i = 0; i < settings->mode_count; i++)
	{
		if (settings->modes[i].field_id == field_id)
			return settings->modes[i].mode;
	}
	return METRICS_FULL;
}
