/*
 * orc_values.c
 *		The values of ORC's primitive types.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "format/orc/orc_column.h"

/* Values that need converting pass through arrays of this length on the stack. */
#define STEP 2048

#define UUID_LENGTH 16
#define NANOS_PER_SECOND 1000000000

/* Timestamps count from the start of 2015, in the writer's time zone unless they are instants. */
#define EPOCH_SECONDS INT64CONST(1420070400)
#define MAX_SECONDS (INT64CONST(1) << 50)

/* Decodes up to STEP values into the vector's array, from slot `first` on. */
typedef void (*StepDecoder)(OrcColumn *column, void *array, int first, int count);

static void
decode_in_steps(OrcColumn *column, StepDecoder decode, void *array, int count)
{
	for (int first = 0; first < count; first += STEP)
	{
		CHECK_FOR_INTERRUPTS();
		decode(column, array, first, Min(count - first, STEP));
	}
}

static void
decode_tinyints(OrcColumn *column, void *array, int first, int count)
{
	int32 *into = (int32 *) array + first;
	uint8 bytes[STEP];

	byte_runs_read(&column->bytes, bytes, count);
	for (int i = 0; i < count; i++)
		into[i] = (bytes[i] ^ 0x80) - 0x80;
}

static void
decode_ints(OrcColumn *column, void *array, int first, int count)
{
	int32 *into = (int32 *) array + first;
	int64 wide[STEP];
	uint64 excess = 0;

	integer_runs_read(&column->integers, wide, count);
	for (int i = 0; i < count; i++)
	{
		into[i] = (int32) wide[i];
		excess |= ((uint64) wide[i] + UINT64CONST(0x80000000)) >> 32;
	}
	ice_check(excess == 0, "ORC value does not fit its type %s",
			  ice_type_name(column->field->type));
}

static void
decode_codes(OrcColumn *column, void *array, int first, int count)
{
	uint32 *into = (uint32 *) array + first;
	uint64 size = column->layout->dictionary_size;
	int64 wide[STEP];
	bool outside = false;

	integer_runs_read(&column->integers, wide, count);
	for (int i = 0; i < count; i++)
	{
		into[i] = (uint32) wide[i];
		outside |= (uint64) wide[i] >= size;
	}
	ice_check(!outside, "ORC value lies outside its dictionary of " UINT64_FORMAT " entries", size);
}

static void
decode_strings(OrcColumn *column, void *array, int first, int count)
{
	Bytes *into = (Bytes *) array + first;
	int64 lengths[STEP];
	uint64 total = 0;
	uint64 all_bits = 0;
	uint8 *next;

	integer_runs_read(&column->extras, lengths, count);
	for (int i = 0; i < count; i++)
	{
		total += lengths[i];
		all_bits |= lengths[i];
	}
	ice_check(all_bits <= PG_INT32_MAX, "ORC string has a length out of range");
	next = orc_column_allocate(column, total, 1);
	orc_stream_read(&column->data, next, total);
	for (int i = 0; i < count; i++)
	{
		into[i] = bytes_make(next, lengths[i]);
		next += lengths[i];
	}
}

/* Removes a char's padding, as Iceberg's own reader does, and checks fixed lengths. */
static void
read_strings(OrcColumn *column, Bytes *into, int count)
{
	IceType type = column->field->type;
	size_t length = type.kind == ICE_UUID ? UUID_LENGTH : type.length;

	decode_in_steps(column, decode_strings, into, count);
	for (int i = 0; column->kind == ORC_CHAR && i < count; i++)
	{
		while (into[i].length > 0 && into[i].data[into[i].length - 1] == ' ')
			into[i].length--;
	}
	for (int i = 0; (type.kind == ICE_UUID || type.kind == ICE_FIXED) && i < count; i++)
		ice_check(into[i].length == length, "ORC value of type %s has %zu bytes",
				  ice_type_name(type), into[i].length);
}

static void
read_codes(OrcColumn *column, Vector *vector, int count)
{
	int64 size = column->layout->dictionary_size;

	if (column->dictionary == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(column->stripe->context);
		Bytes *dictionary = orc_column_allocate(column, size, sizeof(Bytes));

		read_strings(column, dictionary, (int) size);
		MemoryContextSwitchTo(caller);
		column->dictionary = dictionary;
		column->dictionary_id = vector_new_dictionary_id();
	}
	vector->values = column->dictionary;
	vector->dictionary_size = (uint32) size;
	vector->dictionary_id = column->dictionary_id;
	vector->codes = orc_column_allocate(column, vector->count, sizeof(uint32));
	decode_in_steps(column, decode_codes, vector->codes, count);
}

/* A zigzag varint of up to 128 bits. */
static inline int128
read_unscaled(OrcStream *stream)
{
	uint64 low = 0;
	uint128 value;
	uint8 byte;
	int shift;

	for (shift = 0; shift < 63; shift += 7)
	{
		byte = orc_stream_byte(stream);
		low |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return zigzag_decode(low);
	}
	for (value = low; byte >= 0x80; shift += 7)
	{
		byte = orc_stream_byte(stream);
		ice_check(shift < 126 || byte < 4, "ORC decimal has more than 128 bits");
		value |= (uint128) (byte & 0x7F) << shift;
	}
	return (int128) ((value >> 1) ^ (0 - (value & 1)));
}

/* Drops the digits beyond the column's scale.  A value that is too large stays too large. */
static int128
rescale(int128 value, int64 scale, IceType type)
{
	int128 limit;

	ice_check(scale >= PG_INT16_MIN && scale <= PG_INT16_MAX,
			  "ORC decimal has a scale out of range");
	if (scale > type.scale + ICE_MAX_DECIMAL_PRECISION || value == 0)
		return 0;
	if (scale > type.scale)
		return value / power_of_ten((int) scale - type.scale);
	limit = power_of_ten(Max(type.precision - (type.scale - (int) scale), 0));
	if (value >= limit || value <= -limit)
		return power_of_ten(type.precision);
	return value * power_of_ten(type.scale - (int) scale);
}

/* Each value has a scale of its own: writers drop trailing zeros. */
static void
decode_decimals(OrcColumn *column, void *array, int first, int count)
{
	IceType type = column->field->type;
	bool is_narrow = ice_type_layout(type) == LAYOUT_INT64;
	int128 limit = power_of_ten(type.precision);
	int64 scales[STEP];

	integer_runs_read(&column->extras, scales, count);
	for (int i = 0; i < count; i++)
	{
		int128 value = read_unscaled(&column->data);

		if (scales[i] != type.scale)
			value = rescale(value, scales[i], type);
		ice_check(value < limit && value > -limit, "ORC value does not fit its type %s",
				  ice_type_name(type));
		if (is_narrow)
			((int64 *) array)[first + i] = (int64) value;
		else
			((int128 *) array)[first + i] = value;
	}
}

static void
skip_decimals(OrcColumn *column, uint64 count)
{
	integer_runs_skip(&column->extras, count);
	while (count > 0)
		count -= orc_stream_byte(&column->data) < 0x80;
}

/* The low three bits tell how many zeros were dropped.  Some writers store negative fractions. */
static inline int64
decode_nanos(int64 encoded)
{
	static const int64 factors[8] = {1, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
	int64 nanos;

	ice_check(!pg_mul_s64_overflow(encoded >> 3, factors[encoded & 7], &nanos) &&
				  nanos < NANOS_PER_SECOND && nanos > -NANOS_PER_SECOND,
			  "ORC timestamp has a fraction out of range");
	return nanos;
}

/* NULL where no offset applies. */
static OrcZone *
column_zone(const OrcColumn *column)
{
	OrcStripeState *stripe = column->stripe;

	if (column->kind == ORC_TIMESTAMP_INSTANT || orc_zone_is_utc(stripe->layout.time_zone))
		return NULL;
	if (stripe->zone == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(stripe->context);

		stripe->zone =
			orc_zone_load(stripe->layout.time_zone, stripe->file->writer == ORC_WRITER_JAVA);
		MemoryContextSwitchTo(caller);
	}
	return stripe->zone;
}

/* A timestamp that is no instant reads as what the writer's clock showed. */
static void
decode_timestamps(OrcColumn *column, void *array, int first, int count)
{
	int64 *into = (int64 *) array + first;
	bool in_nanos = ice_type_is_nanosecond(column->field->type);
	OrcZone *zone = column_zone(column);
	int64 epoch = EPOCH_SECONDS;
	int64 fractions[STEP];

	if (zone != NULL)
		epoch -= orc_zone_offset(zone, epoch - orc_zone_offset(zone, epoch));
	integer_runs_read(&column->integers, into, count);
	integer_runs_read(&column->extras, fractions, count);
	for (int i = 0; i < count; i++)
	{
		int64 nanos = decode_nanos(fractions[i]);
		int64 seconds;
		int128 value;

		ice_check(into[i] < MAX_SECONDS && into[i] > -MAX_SECONDS, "ORC timestamp is out of range");
		seconds = into[i] + epoch;

		/* Writers get the seconds from milliseconds, rounding towards zero. */
		if (seconds < 0 && nanos >= 1000000)
			seconds--;
		if (zone != NULL)
			seconds += orc_zone_offset(zone, seconds);
		value = in_nanos ? (int128) seconds * NANOS_PER_SECOND + nanos
						 : (int128) seconds * 1000000 + floor_divide(nanos, ICE_NANOS_PER_MICRO);
		ice_check(value == (int64) value, "ORC timestamp does not fit type %s",
				  ice_type_name(column->field->type));
		into[i] = (int64) value;
	}
}

void
orc_values_read(OrcColumn *column, Vector *vector, int count)
{
	size_t width = ice_type_width(vector->type);

	if (column->layout->has_dictionary)
	{
		read_codes(column, vector, count);
		return;
	}
	vector->values = orc_column_allocate(column, vector->count, width);
	switch (column->kind)
	{
		case ORC_BOOLEAN:
			boolean_runs_read(&column->bytes, vector->values, count);
			break;
		case ORC_BYTE:
			decode_in_steps(column, decode_tinyints, vector->values, count);
			break;
		case ORC_SHORT:
		case ORC_INT:
		case ORC_DATE:
			decode_in_steps(column, decode_ints, vector->values, count);
			break;
		case ORC_LONG:
			integer_runs_read(&column->integers, vector->values, count);
			break;
		case ORC_FLOAT:
		case ORC_DOUBLE:
			orc_stream_read(&column->data, vector->values, width * count);
			break;
		case ORC_DECIMAL:
			decode_in_steps(column, decode_decimals, vector->values, count);
			break;
		case ORC_TIMESTAMP:
		case ORC_TIMESTAMP_INSTANT:
			decode_in_steps(column, decode_timestamps, vector->values, count);
			break;
		default:
			read_strings(column, vector->values, count);
			break;
	}

	/* The number of a NULL row may be loaded, and a bool must be 0 or 1 then. */
	memset((uint8 *) vector->values + width * count, 0, width * (vector->count - count));
}

void
orc_values_skip(OrcColumn *column, uint64 count)
{
	switch (column->kind)
	{
		case ORC_BOOLEAN:
			boolean_runs_skip(&column->bytes, count);
			break;
		case ORC_BYTE:
			byte_runs_skip(&column->bytes, count);
			break;
		case ORC_FLOAT:
		case ORC_DOUBLE:
			ice_check(count <= PG_INT64_MAX / sizeof(double), "ORC length is out of range");
			orc_stream_skip(&column->data, count * ice_type_width(column->field->type));
			break;
		case ORC_DECIMAL:
			skip_decimals(column, count);
			break;
		case ORC_TIMESTAMP:
		case ORC_TIMESTAMP_INSTANT:
			integer_runs_skip(&column->integers, count);
			integer_runs_skip(&column->extras, count);
			break;
		default:
			if (ice_type_layout(column->field->type) == LAYOUT_BYTES &&
				!column->layout->has_dictionary)
				orc_stream_skip(&column->data, integer_runs_sum(&column->extras, count));
			else
				integer_runs_skip(&column->integers, count);
			break;
	}
}
