/*
 * hive_reply.c
 *		Fuzzes the Hive Metastore's replies: the scan as they arrive, and all that is read of them.
 *
 * Links: src/catalog/hive/hive_thrift.c src/catalog/hive/hive_table.c src/catalog/hive/hive_types.c
 */
#include "postgres.h"

#include "catalog/hive/hive_table.h"
#include "fuzz/fuzz.h"

static const char metadata_file[] =
	"{\"format-version\":1,\"location\":\"/t\",\"last-updated-ms\":1,\"last-column-id\":0,"
	"\"schema\":{\"type\":\"struct\",\"fields\":[]},\"partition-spec\":[]}";

/* A commit sends back the table that it was given, so that must come out well-formed. */
static void
use_table(WireValue table)
{
	Bytes blob = table_metadata_decode(bytes_of_string(metadata_file), "metadata");
	PointerSwap swap = {"/t/old", "/t/new", table_metadata_of(blob)};
	StringInfoData out;
	WireMessage message;
	WireScan scan = {0};

	initStringInfo(&out);
	wire_put_call(&out, "", 0);
	out.data[3] = 2; /* a reply */
	hive_table_put_changed(&out, table, &swap);
	if (wire_scan_reply(&scan, bytes_make(out.data, out.len), &message) != WIRE_COMPLETE)
		elog(ERROR, "a changed table is malformed");
	if (strcmp(hive_table_read(message.body).metadata_location, swap.replacement) != 0)
		elog(ERROR, "a changed table lacks its pointer");
}

static void
use_value(WireValue value, int *tables_left)
{
	WireCursor parts = wire_cursor(value);

	wire_integer(value);
	fuzz_use_bytes(wire_bytes(value));
	if (value.type == WIRE_STRING)
		fuzz_use_string(wire_text(value));
	if (wire_field(value, 9).type != WIRE_NONE && (*tables_left)-- > 0)
	{
		HiveTable table = hive_table_read(value);

		fuzz_use_string(table.name);
		fuzz_use_string(table.other_kind);
		fuzz_use_string(table.version);
		if (table.other_kind == NULL)
			use_table(value);
	}
	while (wire_next(&parts))
		use_value(parts.value, tables_left);
}

void
fuzz_target(Bytes input)
{
	WireScan whole = {0};
	WireScan piecewise = {0};
	WireMessage message;
	WireProgress progress = WIRE_INCOMPLETE;
	size_t received = 0;
	int tables_left = 4;

	while (progress == WIRE_INCOMPLETE && received < input.length)
		progress = wire_scan_reply(&piecewise, bytes_make(input.data, ++received), &message);
	if (progress == WIRE_COMPLETE && received < input.length)
		progress = WIRE_INVALID;
	if (wire_scan_reply(&whole, input, &message) != progress)
		elog(ERROR, "a reply's scan depends on how it arrives");
	if (progress != WIRE_COMPLETE)
		return;
	fuzz_use_bytes(message.method);
	use_value(message.body, &tables_left);
}
