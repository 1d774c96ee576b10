/*
 * puffin.c
 *		Fuzzes the deletion vectors of Puffin files: as they are, and as bitmaps in a right frame.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "port/pg_bswap.h"

#include "format/codec.h"
#include "format/puffin.h"
#include "fuzz/fuzz.h"

typedef struct Runs
{
	int64 last;
	int64 total;
} Runs;

static void
take_run(void *arg, int64 first, int64 count)
{
	Runs *runs = arg;

	if (first <= runs->last || count < 1 || count - 1 > PG_INT64_MAX - first)
		elog(ERROR, "run of " INT64_FORMAT " at " INT64_FORMAT " is out of order", count, first);
	runs->last = first + (count - 1);
	runs->total += count;
}

static void
decode(void *blob)
{
	Runs runs = {.last = -1};

	if (deletion_vector_decode(*(Bytes *) blob, take_run, &runs) != runs.total)
		elog(ERROR, "cardinality is not that of the runs");
}

static void
append_big_endian(StringInfo out, uint32 number)
{
	number = pg_hton32(number);
	appendBinaryStringInfo(out, (char *) &number, sizeof(number));
}

void
fuzz_target(Bytes input)
{
	const uint32 magic = 0xD1D33964;
	StringInfoData blob;
	Bytes framed;

	initStringInfo(&blob);
	append_big_endian(&blob, sizeof(magic) + input.length);
	append_big_endian(&blob, magic);
	appendBinaryStringInfo(&blob, (const char *) input.data, (int) input.length);
	append_big_endian(&blob, codec_crc32(bytes_make(blob.data + 4, blob.len - 4)));
	framed = bytes_make(memcpy(palloc(blob.len), blob.data, blob.len), blob.len);
	fuzz_step(decode, &framed);
	decode(&input);
}
