/*
 * orc_stats.c
 *		Stripe statistics, trusted only as far as their writer's version allows.
 */
#include "postgres.h"

#include <math.h>

#include "base/value_text.h"
#include "format/orc/orc_proto.h"
#include "format/orc/orc_stats.h"

#define WHAT "ORC statistics"

/* The versions of the Java writer that fixed its statistics.  Other writers start at 6. */
#define VERSION_FIXED_BOUNDS 1
#define VERSION_FIXED_DECIMAL_NULLS 4
#define VERSION_FIXED_TIMESTAMPS 6
#define VERSION_FIXED_DECIMAL_BOUNDS 7

/*
 * Bounds of timestamps are in milliseconds, and before 1970 writers disagree by up to a second.
 * Outside UTC they also disagree on whether to apply their time zone, and in which direction.
 */
#define MARGIN_MILLIS 1
#define EARLY_MARGIN_MILLIS 2000
#define ZONE_MARGIN_MILLIS (INT64CONST(48) * 3600 * 1000)

/* Field numbers, by message. */
enum
{
	FOOTER_STATISTICS = 7,
	METADATA_STRIPES = 1,
	STRIPE_COLUMNS = 1,

	COLUMN_VALUE_COUNT = 1,
	COLUMN_INTEGERS = 2,
	COLUMN_DOUBLES = 3,
	COLUMN_STRINGS = 4,
	COLUMN_BUCKETS = 5,
	COLUMN_DECIMALS = 6,
	COLUMN_DATES = 7,
	COLUMN_BINARIES = 8,
	COLUMN_TIMESTAMPS = 9,
	COLUMN_HAS_NULL = 10,

	VALUES_MINIMUM = 1,
	VALUES_MAXIMUM = 2,
	VALUES_SUM = 3,
	STRINGS_LOWER_BOUND = 4,
	STRINGS_UPPER_BOUND = 5,
	TIMESTAMPS_MINIMUM_UTC = 3,
	TIMESTAMPS_MAXIMUM_UTC = 4,
	BUCKETS_TRUE_COUNT = 1,
	BINARIES_SUM = 1
};

Bytes *
orc_stats_read(OrcFile *file)
{
	Bytes *stripes;
	Bytes metadata;

	if (file->writer == ORC_WRITER_GO || file->writer == ORC_WRITER_OTHER ||
		file->writer_version < VERSION_FIXED_BOUNDS)
		return NULL;
	metadata = orc_input_section(&file->input, file->stripe_statistics);
	if (proto_collect(proto_reader(metadata, WHAT), METADATA_STRIPES, &stripes) !=
		file->stripe_count)
		return NULL;
	return stripes;
}

OrcStripeStats
orc_stats_of_stripe(const OrcFile *file, int stripe, Bytes encoded)
{
	OrcStripeStats stats = {file, file->stripes[stripe].row_count};

	if (proto_collect(proto_reader(encoded, WHAT), STRIPE_COLUMNS, &stats.columns) ==
		file->column_count)
		stats.column_count = file->column_count;
	return stats;
}

/* Positions `reader` on a field of one of the messages in a column's statistics. */
static bool
find_detail(Bytes column, uint64 message, uint64 field, ProtoReader *reader)
{
	ProtoReader outer = proto_reader(column, WHAT);

	if (!proto_find(&outer, message))
		return false;
	*reader = proto_message(&outer);
	return proto_find(reader, field);
}

static bool
integer_bound(Bytes column, uint64 message, uint64 field, IceType type, IceValue *bound)
{
	ProtoReader reader;

	if (!find_detail(column, message, field, &reader))
		return false;
	*bound = ICE_INTEGER(proto_sint64(&reader));
	return ice_value_cast(bound, type, type);
}

static bool
boolean_bound(Bytes column, bool upper, IceValue *bound)
{
	ProtoReader reader;
	ByteReader counts;
	uint64 true_count;

	if (!find_detail(column, COLUMN_BUCKETS, BUCKETS_TRUE_COUNT, &reader))
		return false;
	counts = proto_varints(&reader);
	if (byte_reader_left(&counts) == 0)
		return false;
	true_count = byte_reader_varint(&counts);
	*bound = ICE_INTEGER(true_count > 0 &&
						 (upper || true_count == proto_get_size(column, COLUMN_VALUE_COUNT, WHAT)));
	return true;
}

/* A NaN spoils the bounds that Java and C++ write, and shows in their sum. */
static bool
sum_excludes_nan(const OrcFile *file, Bytes column)
{
	ProtoReader reader;

	return (file->writer == ORC_WRITER_JAVA || file->writer == ORC_WRITER_CPP) &&
		   find_detail(column, COLUMN_DOUBLES, VALUES_SUM, &reader) &&
		   !isnan(proto_double(&reader));
}

/* Presto and Trino write no sum, and no bounds once they meet a NaN. */
static bool
real_bound(const OrcFile *file, Bytes column, uint64 field, IceValue *bound)
{
	ProtoReader reader;

	if (file->writer != ORC_WRITER_PRESTO && file->writer != ORC_WRITER_TRINO &&
		!sum_excludes_nan(file, column))
		return false;
	if (!find_detail(column, COLUMN_DOUBLES, field, &reader))
		return false;
	*bound = ICE_REAL(proto_double(&reader));
	return true;
}

static bool
string_bound(Bytes column, bool upper, IceValue *bound)
{
	ProtoReader reader;

	if (!find_detail(column, COLUMN_STRINGS, upper ? VALUES_MAXIMUM : VALUES_MINIMUM, &reader) &&
		!find_detail(column, COLUMN_STRINGS, upper ? STRINGS_UPPER_BOUND : STRINGS_LOWER_BOUND,
					 &reader))
		return false;
	*bound = ICE_BYTES(proto_bytes(&reader));
	return true;
}

static bool
decimal_bound(const OrcFile *file, Bytes column, uint64 field, IceType type, IceValue *bound)
{
	ProtoReader reader;

	if (file->writer == ORC_WRITER_JAVA && file->writer_version < VERSION_FIXED_DECIMAL_BOUNDS)
		return false;
	return find_detail(column, COLUMN_DECIMALS, field, &reader) &&
		   ice_value_parse(type, proto_bytes(&reader), bound);
}

static bool
timestamp_bound(const OrcStripeStats *stripe, const FileField *field, bool upper, IceValue *bound)
{
	const OrcType *type = orc_field_type(field);
	int64 margin;

	if (stripe->file->writer_version < VERSION_FIXED_TIMESTAMPS ||
		!integer_bound(stripe->columns[type->column], COLUMN_TIMESTAMPS,
					   upper ? TIMESTAMPS_MAXIMUM_UTC : TIMESTAMPS_MINIMUM_UTC, ICE_TYPE(ICE_LONG),
					   bound))
		return false;
	margin = bound->integer < 1000 ? EARLY_MARGIN_MILLIS : MARGIN_MILLIS;
	if (!stripe->written_in_utc)
		margin = ZONE_MARGIN_MILLIS;
	bound->integer += upper ? margin : -margin;
	bound->integer *= ice_type_is_nanosecond(field->type) ? 1000000 : 1000;
	return bound->integer == (int64) bound->integer;
}

static bool
find_bound(const OrcStripeStats *stripe, const FileField *field, bool upper, IceValue *bound)
{
	const OrcType *type = orc_field_type(field);
	Bytes column = stripe->columns[type->column];
	uint64 side = upper ? VALUES_MAXIMUM : VALUES_MINIMUM;

	switch (type->kind)
	{
		case ORC_BOOLEAN:
			return boolean_bound(column, upper, bound);
		case ORC_BYTE:
		case ORC_SHORT:
		case ORC_INT:
		case ORC_LONG:
			return integer_bound(column, COLUMN_INTEGERS, side, field->type, bound);
		case ORC_DATE:
			return integer_bound(column, COLUMN_DATES, side, field->type, bound);
		case ORC_FLOAT:
		case ORC_DOUBLE:
			return real_bound(stripe->file, column, side, bound);
		case ORC_STRING:
		case ORC_VARCHAR:
			return string_bound(column, upper, bound);
		case ORC_DECIMAL:
			return !field->any_scale &&
				   decimal_bound(stripe->file, column, side, field->type, bound);
		case ORC_TIMESTAMP:
		case ORC_TIMESTAMP_INSTANT:
			return timestamp_bound(stripe, field, upper, bound);
		default:
			return false; /* char's bounds include the padding that reading removes */
	}
}

void
orc_stats_lookup(const FileField *field, void *group, FieldStats *stats)
{
	const OrcStripeStats *stripe = group;
	const OrcType *type = orc_field_type(field);
	ProtoReader count;
	Bytes column;
	bool has_null;

	if (stripe->column_count == 0 || field->unsupported != NULL ||
		(type->kind == ORC_DECIMAL && stripe->file->writer_version < VERSION_FIXED_DECIMAL_NULLS))
		return;
	column = stripe->columns[type->column];
	count = proto_reader(column, WHAT);
	if (!proto_find(&count, COLUMN_VALUE_COUNT))
		return;

	/* Not every writer sets the flag, so it only confirms what the count says. */
	has_null = proto_get_size(column, COLUMN_HAS_NULL, WHAT) != 0;
	stats->no_nulls = proto_size(&count) == stripe->row_count && !has_null;
	stats->only_nulls = proto_size(&count) == 0 && has_null;
	if (proto_size(&count) == 0)
		return;
	stats->no_nans = !ice_type_is_floating(field->type) || sum_excludes_nan(stripe->file, column);
	stats->has_lower = find_bound(stripe, field, false, &stats->lower);
	stats->has_upper = find_bound(stripe, field, true, &stats->upper);
}

static double
wanted_bytes(const FileField *parent, const Bytes *columns)
{
	double total = 0;

	for (int i = 0; i < parent->child_count; i++)
	{
		const FileField *field = &parent->children[i];
		Bytes column = columns[orc_field_type(field)->column];
		ProtoReader sum;

		if (!field->wanted)
			continue;
		total += (double) proto_get_size(column, COLUMN_VALUE_COUNT, WHAT) * sizeof(Bytes);
		if (find_detail(column, COLUMN_STRINGS, VALUES_SUM, &sum) ||
			find_detail(column, COLUMN_BINARIES, BINARIES_SUM, &sum))
			total += (double) proto_sint64(&sum);
		total += wanted_bytes(field, columns);
	}
	return total;
}

double
orc_stats_row_width(const OrcFile *file, const FileField *schema)
{
	Bytes *columns;

	if (file->row_count == 0 || proto_collect(proto_reader(file->footer, WHAT), FOOTER_STATISTICS,
											  &columns) != file->column_count)
		return 0;
	return wanted_bytes(schema, columns) / (double) file->row_count;
}
