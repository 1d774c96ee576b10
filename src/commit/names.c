/*
 * names.c
 *		Names and ids that no other writer will choose.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "commit/names.h"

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
