/*
 * take_numeric.c
 *		From numeric to unscaled integers, by its form on disk, which pg_upgrade keeps stable.
 *
 * That is a header, then digits of base 10000 without leading or trailing zeros.  numeric.c has no
 * fast way out to 128 bits.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "exec/write/take_value.h"

#define BASE 10000
#define BASE_DIGITS 4
#define MAX_INT64_DIGITS 18

#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define LONG_SCALE_MASK 0x3FFF
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MASK 0x3F
#define SHORT_WEIGHT_SIGN 0x40
#define SHORT_WEIGHT_MASK 0x3F

typedef struct NumericParts
{
	bool is_finite;
	bool is_negative;
	int weight; /* the power of the base that the first digit has */
	int scale;
	int digit_count;
	const char *digits; /* not aligned */
} NumericParts;

static inline int
word_at(const char *words, int index)
{
	uint16 word;

	memcpy(&word, words + sizeof(word) * index, sizeof(word));
	return word;
}

static pg_attribute_always_inline NumericParts
numeric_parts(Datum number)
{
	Bytes stored = bytes_of_datum(number);
	const char *words = (const char *) stored.data;
	int count = (int) (stored.length / sizeof(uint16));
	int header = word_at(words, 0);

	if (likely((header & FORM_MASK) == FORM_SHORT))
		return (NumericParts){true,
							  (header & SHORT_NEGATIVE) != 0,
							  (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN),
							  header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK,
							  count - 1,
							  words + sizeof(uint16)};
	if ((header & FORM_MASK) == FORM_SPECIAL)
		return (NumericParts){false};
	return (NumericParts){true,
						  (header & FORM_MASK) == FORM_NEGATIVE,
						  (int16) word_at(words, 1),
						  header & LONG_SCALE_MASK,
						  count - 2,
						  words + 2 * sizeof(uint16)};
}

bool
numeric_to_unscaled(Datum number, int precision, int scale, int128 *unscaled)
{
	static const int powers[] = {1, 10, 100, 1000, BASE};
	NumericParts parts = numeric_parts(number);
	int shift = scale + BASE_DIGITS * (parts.weight - parts.digit_count + 1);
	int128 value = 0;
	int first;
	int last;

	*unscaled = 0;
	if (parts.digit_count == 0)
		return parts.is_finite;
	first = word_at(parts.digits, 0);
	last = word_at(parts.digits, parts.digit_count - 1);
	if (BASE_DIGITS * parts.weight + 1 + (first >= 10) + (first >= 100) + (first >= 1000) >
		precision - scale)
		return false;
	for (int i = 0; i < parts.digit_count - 1 && shift > -BASE_DIGITS; i++)
		value = value * BASE + word_at(parts.digits, i);
	if (shift >= 0)
		value = (value * BASE + last) * power_of_ten(shift);
	else if (shift <= -BASE_DIGITS || last % powers[-shift] != 0)
		return false;
	else
		value = value * powers[BASE_DIGITS + shift] + last / powers[-shift];
	*unscaled = parts.is_negative ? -value : value;
	return true;
}

int
numeric_display_scale(Datum number)
{
	return numeric_parts(number).scale;
}

/* Up to three.  The compiler turns each division by a constant into a multiplication. */
static inline uint64
drop_digits(uint64 value, int count)
{
	if (count >= 2)
		value /= 100;
	return count % 2 == 1 ? value / 10 : value;
}

/*
 * The same in 64 bits, for a number that takes at most four digits when its fraction is filled up
 * to the scale's last one.  False leaves the number to the general way.
 */
static inline bool
small_to_unscaled(Datum number, IceType type, int64 *unscaled)
{
	static const uint64 powers[] = {1,
									10,
									100,
									1000,
									10000,
									100000,
									1000000,
									10000000,
									100000000,
									1000000000,
									10000000000,
									100000000000,
									1000000000000,
									10000000000000,
									100000000000000,
									1000000000000000,
									10000000000000000,
									100000000000000000,
									1000000000000000000};
	NumericParts parts = numeric_parts(number);
	uint32 fraction_digits = (uint32) (type.scale + BASE_DIGITS - 1) / BASE_DIGITS;
	uint32 digits = parts.weight + 1 + fraction_digits;
	int surplus = -type.scale & (BASE_DIGITS - 1);
	uint64 value = 0;
	uint64 scaled;

	if (!parts.is_finite || digits > 4 || (uint32) parts.digit_count > digits)
		return false;
	for (int i = 0; i < parts.digit_count; i++)
		value = value * BASE + word_at(parts.digits, i);
	value *= powers[(size_t) BASE_DIGITS * (digits - parts.digit_count)];
	scaled = drop_digits(value, surplus);
	*unscaled = (int64) (parts.is_negative ? -scaled : scaled);
	return scaled * powers[surplus] == value && scaled < powers[type.precision];
}

static pg_noinline void
take_any_numeric(VectorBuilder *into, Datum number)
{
	IceType type = into->vector.type;
	int128 unscaled;

	if (!numeric_to_unscaled(number, ICE_MAX_DECIMAL_PRECISION, type.scale, &unscaled))
		refuse_value(into, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					 DatumGetCString(DirectFunctionCall1(numeric_out, number)));
	take_integer(into, unscaled);
}

void
take_numeric(VectorBuilder *into, Datum number)
{
	IceType type = into->vector.type;
	int64 unscaled;

	if (likely(type.kind == ICE_DECIMAL && type.precision <= MAX_INT64_DIGITS &&
			   small_to_unscaled(number, type, &unscaled)))
		BUILDER_ADD(into, int64, unscaled);
	else
		take_any_numeric(into, number);
}
