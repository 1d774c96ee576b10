/*
 * file_path.c
 *		Where a new data or delete file goes.  Paths are for people: no reader takes them apart.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "base/xxhash.h"
#include "exec/write/file_settings.h"
#include "storage/http/url.h"
#include "storage/path.h"

/* File systems allow 255 bytes in a name, and object stores 1024 in a path. */
#define MAX_NAME_PART 100
#define MAX_PARTITION_PATH 400

#define EPOCH_YEAR 1970

/* A binary folder for each of the widths in turn, as Iceberg's own object store layout has. */
static void
append_hash(StringInfo path, const char *name)
{
	static const int widths[] = {4, 4, 4, 8};
	uint64 hash = xxhash64(bytes_of_string(name), 0);

	for (int i = 0; i < lengthof(widths); i++)
	{
		for (int bit = 0; bit < widths[i]; bit++, hash >>= 1)
			appendStringInfoChar(path, hash & 1 ? '1' : '0');
		appendStringInfoChar(path, '/');
	}
}

static const char *
partition_text(const PartitionField *field, const IceValue *value)
{
	int64 number = (int64) value->integer;
	StringInfoData text;

	if (value->is_null)
		return "null";
	if (field->transform == TRANSFORM_YEAR)
		return psprintf("%04d", (int) (EPOCH_YEAR + number));
	if (field->transform == TRANSFORM_MONTH)
		return psprintf("%04d-%02d", (int) (EPOCH_YEAR + floor_divide(number, 12)),
						(int) (number - 12 * floor_divide(number, 12) + 1));
	if (field->transform == TRANSFORM_HOUR)
	{
		CivilDate date = civil_from_days(floor_divide(number, 24));

		return psprintf("%04d-%02d-%02d-%02d", (int) date.year, date.month, date.day,
						(int) (number - 24 * floor_divide(number, 24)));
	}
	if (field->result_type.kind == ICE_STRING)
		return bytes_to_string(value->bytes);
	initStringInfo(&text);
	ice_value_append_text(&text, field->result_type, value);
	return text.data;
}

/* Cut short if need be, but not within an escape. */
static const char *
name_part(const char *text)
{
	char *encoded = url_encode(text, "");
	size_t length = strnlen(encoded, MAX_NAME_PART);

	while (length + 2 >= MAX_NAME_PART && memchr(encoded + length - 2, '%', 2) != NULL)
		length--;
	encoded[length] = '\0';
	return encoded;
}

ByteSink *
file_settings_create_file(FileSettings *settings, const IcePartitionSpec *spec,
						  const IceValue *partition, const char *extension, const char **path)
{
	const char *name = psprintf("%s-%05d%s.%s", settings->name_prefix, ++settings->file_count,
								settings->content == CONTENT_DATA ? "" : "-deletes", extension);
	StringInfoData below;

	initStringInfo(&below);
	if (settings->hashes_paths)
		append_hash(&below, name);
	for (int i = 0; spec != NULL && settings->names_partitions && i < spec->field_count; i++)
	{
		if (below.len < MAX_PARTITION_PATH)
			appendStringInfo(&below, "%s=%s/", name_part(spec->fields[i].name),
							 name_part(partition_text(&spec->fields[i], &partition[i])));
	}
	appendStringInfoString(&below, name);
	*path = path_join(settings->folder, below.data);
	table_write_will_create(settings->write, *path);
	return storage_create_file(settings->write->version.state->storage, *path);
}
