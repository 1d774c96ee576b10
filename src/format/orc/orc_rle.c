/*
 * orc_rle.c
 *		Decoders of ORC's run-length encodings.
 *
 * Integers are computed unsigned, so that deltas wrap around as they do in the writers.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "format/orc/orc_rle.h"

#define MIN_REPEAT 3
#define MAX_PATCHES 31
#define BYTES_AT_ONCE 512

/* The top two bits of a run in version 2. */
typedef enum RunKind
{
	RUN_SHORT_REPEAT,
	RUN_DIRECT,
	RUN_PATCHED_BASE,
	RUN_DELTA
} RunKind;

/* Bits per value, by the five bits that stand for them. */
static const uint8 bit_widths[32] = {1,	 2,	 3,	 4,	 5,	 6,	 7,	 8,	 9,	 10, 11,
									 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22,
									 23, 24, 26, 28, 30, 32, 40, 48, 56, 64};

/* How many of `wanted` bytes the current run, or else a new one, gives. */
static int
byte_runs_take(ByteRuns *runs, uint64 wanted)
{
	int step;

	if (runs->left == 0)
	{
		uint8 control = orc_stream_byte(&runs->stream);

		runs->repeats = control < 0x80;
		runs->left = runs->repeats ? control + MIN_REPEAT : 0x100 - control;
		if (runs->repeats)
			runs->value = orc_stream_byte(&runs->stream);
	}
	step = (int) Min(wanted, runs->left);
	runs->left -= step;
	return step;
}

void
byte_runs_read(ByteRuns *runs, uint8 *into, size_t count)
{
	while (count > 0)
	{
		int step = byte_runs_take(runs, count);

		if (runs->repeats)
			memset(into, runs->value, step);
		else
			orc_stream_read(&runs->stream, into, step);
		into += step;
		count -= step;
	}
}

void
byte_runs_skip(ByteRuns *runs, uint64 count)
{
	while (count > 0)
	{
		int step = byte_runs_take(runs, count);

		if (!runs->repeats)
			orc_stream_skip(&runs->stream, step);
		count -= step;
	}
}

static bool
boolean_runs_next(ByteRuns *runs)
{
	if (runs->bits_left <= 0)
	{
		byte_runs_read(runs, &runs->bits, 1);
		runs->bits_left = 8;
	}
	return runs->bits >> --runs->bits_left & 1;
}

/* Turns each bit into a byte, the top bit first; returns how many are set. */
static int
spread_bits(const uint8 *bytes, int count, bool *into)
{
	const uint64 low_bits = UINT64CONST(0x0101010101010101);
	int set = 0;

	for (size_t i = 0; i < count; i++)
	{
		uint64 spread = (bytes[i] * UINT64CONST(0x8040201008040201)) >> 7 & low_bits;

		memcpy(into + 8 * i, &spread, sizeof(spread));
		set += (int) ((spread * low_bits) >> 56);
	}
	return set;
}

int
boolean_runs_read(ByteRuns *runs, bool *into, int count)
{
	int done = 0;
	int set = 0;

	while (done < count)
	{
		uint8 bytes[BYTES_AT_ONCE];
		int whole = Min((count - done) / 8, BYTES_AT_ONCE);

		if (runs->bits_left > 0 || whole == 0)
		{
			into[done] = boolean_runs_next(runs);
			set += into[done++];
			continue;
		}
		byte_runs_read(runs, bytes, whole);
		set += spread_bits(bytes, whole, into + done);
		done += 8 * whole;
	}
	return set;
}

uint64
boolean_runs_skip(ByteRuns *runs, uint64 count)
{
	uint64 set = 0;

	while (count > 0)
	{
		bool values[8 * BYTES_AT_ONCE];
		int step = (int) Min(count, lengthof(values));

		CHECK_FOR_INTERRUPTS();
		set += boolean_runs_read(runs, values, step);
		count -= step;
	}
	return set;
}

static inline uint64
apply_sign(const IntegerRuns *runs, uint64 value)
{
	return runs->is_signed ? (uint64) zigzag_decode(value) : value;
}

static void
fill_steps(uint64 *into, int count, uint64 first, uint64 delta)
{
	for (int i = 0; i < count; i++)
		into[i] = first + delta * i;
}

static int
decode_version_1(IntegerRuns *runs, uint64 *into)
{
	OrcStream *stream = &runs->stream;
	uint8 control = orc_stream_byte(stream);

	if (control < 0x80)
	{
		int64 delta = orc_stream_byte(stream);

		fill_steps(into, control + MIN_REPEAT, apply_sign(runs, orc_stream_varint(stream)),
				   delta < 0x80 ? delta : delta - 0x100);
		return control + MIN_REPEAT;
	}
	for (int i = 0; i < 0x100 - control; i++)
		into[i] = apply_sign(runs, orc_stream_varint(stream));
	return 0x100 - control;
}

static uint64
read_big_endian(OrcStream *stream, int length)
{
	uint64 value = 0;

	while (length-- > 0)
		value = value << 8 | orc_stream_byte(stream);
	return value;
}

static size_t
packed_length(int count, int width)
{
	return ((size_t) count * width + 7) / 8;
}

/* Widths above 32 are whole bytes, so that one load of eight bytes always holds a value. */
static void
unpack_bits(OrcStream *stream, uint64 *into, int count, int width)
{
	uint8 copy[(ORC_MAX_RUN + 1) * sizeof(uint64)];
	size_t length = packed_length(count, width);
	const uint8 *packed = stream->next;

	if ((size_t) (stream->end - stream->next) >= length + sizeof(uint64))
		stream->next += length;
	else
	{
		orc_stream_read(stream, copy, length);
		memset(copy + length, 0, sizeof(uint64));
		packed = copy;
	}
	for (size_t i = 0, bit = 0; i < count; i++, bit += width)
	{
		uint64 word;

		memcpy(&word, packed + bit / 8, sizeof(word));
		into[i] = pg_ntoh64(word) << (bit % 8) >> (64 - width);
	}
}

/* Each patch gives the distance from the one before and the high bits of a value. */
static void
apply_patches(OrcStream *stream, uint64 *into, int count, int width, uint16 header)
{
	int patch_width = bit_widths[header >> 8 & 0x1F];
	int entry_width = patch_width + (header >> 5 & 7) + 1;
	int patch_count = header & 0x1F;
	uint64 patches[MAX_PATCHES];
	uint64 position = 0;
	int code = 0;

	ice_check(entry_width <= 64 && width < 64, "ORC run has patches of more than 64 bits");
	while (bit_widths[code] < entry_width)
		code++;
	unpack_bits(stream, patches, patch_count, bit_widths[code]);
	for (int i = 0; i < patch_count; i++)
	{
		position += patches[i] >> patch_width;
		ice_check(position < count, "ORC run has a patch past its end");
		into[position] |= (patches[i] & ((UINT64CONST(1) << patch_width) - 1)) << width;
	}
}

static void
decode_patched_base(OrcStream *stream, uint64 *into, int count, int width)
{
	uint16 header = (uint16) read_big_endian(stream, 2);
	int base_length = (header >> 13) + 1;
	uint64 sign = UINT64CONST(1) << (8 * base_length - 1);
	uint64 base = read_big_endian(stream, base_length);

	if (base & sign)
		base = 0 - (base & ~sign);
	unpack_bits(stream, into, count, width);
	apply_patches(stream, into, count, width, header);
	for (int i = 0; i < count; i++)
		into[i] += base;
}

/* A width code of 0 means that all deltas are the first one.  The others take its sign. */
static void
decode_delta(IntegerRuns *runs, uint64 *into, int count, int width_code)
{
	uint64 value = apply_sign(runs, orc_stream_varint(&runs->stream));
	int64 delta = zigzag_decode(orc_stream_varint(&runs->stream));

	if (width_code == 0)
	{
		fill_steps(into, count, value, delta);
		return;
	}
	ice_check(count >= 2, "ORC run of deltas has only one value");
	into[0] = value;
	value += delta;
	into[1] = value;
	unpack_bits(&runs->stream, into + 2, count - 2, bit_widths[width_code]);
	for (int i = 2; i < count; i++)
	{
		value += delta < 0 ? 0 - into[i] : into[i];
		into[i] = value;
	}
}

/* `into` has room for the longest run.  With `discard`, it may be left unfilled. */
static int
decode_version_2(IntegerRuns *runs, uint64 *into, bool discard)
{
	OrcStream *stream = &runs->stream;
	uint8 first = orc_stream_byte(stream);
	RunKind kind = first >> 6;
	int width_code = first >> 1 & 0x1F;
	int count;

	if (kind == RUN_SHORT_REPEAT)
	{
		count = (first & 7) + MIN_REPEAT;
		fill_steps(into, count, apply_sign(runs, read_big_endian(stream, (first >> 3) + 1)), 0);
		return count;
	}
	count = ((first & 1) << 8 | orc_stream_byte(stream)) + 1;
	if (kind == RUN_DELTA)
		decode_delta(runs, into, count, width_code);
	else if (kind == RUN_PATCHED_BASE)
		decode_patched_base(stream, into, count, bit_widths[width_code]);
	else if (discard)
		orc_stream_skip(stream, packed_length(count, bit_widths[width_code]));
	else
	{
		unpack_bits(stream, into, count, bit_widths[width_code]);
		for (int i = 0; runs->is_signed && i < count; i++)
			into[i] = zigzag_decode(into[i]);
	}
	return count;
}

static int
decode_run(IntegerRuns *runs, uint64 *into, bool discard)
{
	return runs->is_version_2 ? decode_version_2(runs, into, discard)
							  : decode_version_1(runs, into);
}

/* Takes up to `wanted` values of the kept run, or else of a new one; returns how many. */
static int
take_values(IntegerRuns *runs, uint64 wanted, const uint64 **values)
{
	int step;

	if (runs->used == runs->length)
	{
		CHECK_FOR_INTERRUPTS();
		if (runs->run == NULL)
			runs->run = MemoryContextAlloc(runs->stream.context, sizeof(uint64) * ORC_MAX_RUN);
		runs->length = decode_run(runs, runs->run, false);
		runs->used = 0;
	}
	step = (int) Min(wanted, runs->length - runs->used);
	*values = runs->run + runs->used;
	runs->used += step;
	return step;
}

void
integer_runs_read(IntegerRuns *runs, int64 *into, int count)
{
	while (count > 0)
	{
		const uint64 *values;
		int step;

		if (runs->used == runs->length && count >= ORC_MAX_RUN)
			step = decode_run(runs, (uint64 *) into, false);
		else
		{
			step = take_values(runs, count, &values);
			memcpy(into, values, sizeof(int64) * step);
		}
		into += step;
		count -= step;
	}
}

void
integer_runs_skip(IntegerRuns *runs, uint64 count)
{
	while (count > 0)
	{
		uint64 unused[ORC_MAX_RUN];
		const uint64 *values;

		CHECK_FOR_INTERRUPTS();
		if (runs->used == runs->length && count >= ORC_MAX_RUN)
			count -= decode_run(runs, unused, true);
		else
			count -= take_values(runs, count, &values);
	}
}

uint64
integer_runs_sum(IntegerRuns *runs, uint64 count)
{
	uint64 sum = 0;

	while (count > 0)
	{
		const uint64 *values;
		int step = take_values(runs, count, &values);

		for (int i = 0; i < step; i++)
			ice_check(!pg_add_u64_overflow(sum, values[i], &sum), "ORC length is out of range");
		count -= step;
	}
	return sum;
}
