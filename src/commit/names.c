/*
 * names.c
 *		Names, ids and times for what is written.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "base/value_text.h"
#include "commit/names.h"
#include "format/compress.h"
#include "storage/path.h"

#define UUID_LENGTH 16

static void
random_fill(void *buffer, size_t length)
{
	if (!pg_strong_random(buffer, length))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
}

char *
random_uuid(void)
{
	uint8 uuid[UUID_LENGTH];
	StringInfoData text;

	random_fill(uuid, sizeof(uuid));
	uuid[6] = (uuid[6] & 0x0F) | 0x40;
	uuid[8] = (uuid[8] & 0x3F) | 0x80;
	initStringInfo(&text);
	ice_value_append_text(&text, ICE_TYPE(ICE_UUID), &ICE_BYTES(bytes_make(uuid, sizeof(uuid))));
	return text.data;
}

int64
random_snapshot_id(void)
{
	uint64 id;

	random_fill(&id, sizeof(id));
	return Max((int64) (id >> 1), 1);
}

char *
metadata_file_path(const TableMetadata *metadata, const char *name)
{
	const char *folder = table_metadata_property(metadata, METADATA_PATH_PROPERTY);

	return path_join(
		folder != NULL ? folder : path_join(table_metadata_location(metadata), "metadata"), name);
}

char *
metadata_file_name(const ServerOptions *server, int64 version, const char *compression)
{
	const char *gz = compression != NULL && pg_strcasecmp(compression, "gzip") == 0 ? ".gz" : "";

	if (server->catalog == CATALOG_FILESYSTEM)
		return psprintf("v" INT64_FORMAT "%s.metadata.json", version, gz);
	return psprintf("%05lld-%s%s.metadata.json", (long long) version, random_uuid(), gz);
}

Bytes
metadata_file_content(const char *path, Bytes json)
{
	return strstr(path_last_name(path), ".gz.") != NULL ? codec_compress_all(CODEC_GZIP, json)
														: json;
}

int64
unix_time_ms(void)
{
	return (GetCurrentTimestamp() - time_t_to_timestamptz(0)) / 1000;
}
