/*
 * take_numeric.c
 *		From numeric to unscaled integers, by its form on disk, which pg_upgrade keeps stable.
 *
 * That is a header, then digits of base 10000 without leading or trailing zeros.  numeric.c has no
 * fast way out to 128 bits.
 */
#include "postgres.h"

#include "utils/builtins.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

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
	const struct varlena *stored = PG_DETOAST_DATUM_PACKED(number);
	const char *words = VARDATA_ANY(stored);
	int count = (int) (VARSIZE_ANY_EXHDR(stored) / sizeof(uint16));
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

/* The last digit without its lowest 1 to 3 places, or -1 if they are not zeros. */
static inline int
shorten_digit(int digit, int places)
{
	if (places == 2)
		return digit % 100 == 0 ? digit / 100 : -1;
	if (places == 1)
		return digit % 10 == 0 ? digit / 10 : -1;
	return places == 3 && digit % 1000 == 0 ? digit / 1000 : -1;
}

static pg_attribute_always_inline bool
to_unscaled(Datum number, int precision, int scale, int128 *unscaled)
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
		value = (value * BASE + last) * (shift < BASE_DIGITS ? powers[shift] : power_of_ten(shift));
	else if (shorten_digit(last, -shift) < 0)
		return false;
	else
		value = value * powers[BASE_DIGITS + shift] + shorten_digit(last, -shift);
	*unscaled = parts.is_negative ? -value : value;
	return true;
}

bool
numeric_to_unscaled(Datum number, int precision, int scale, int128 *unscaled)
{
	return to_unscaled(number, precision, scale, unscaled);
}

int
numeric_display_scale(Datum number)
{
	return numeric_parts(number).scale;
}

void
take_numeric(VectorBuilder *into, Datum number)
{
	IceType type = into->vector.type;
	bool is_decimal = type.kind == ICE_DECIMAL;
	int128 unscaled;

	if (!to_unscaled(number, is_decimal ? type.precision : ICE_MAX_DECIMAL_PRECISION, type.scale,
					 &unscaled))
		refuse_value(into, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					 DatumGetCString(DirectFunctionCall1(numeric_out, number)));
	if (is_decimal && type.precision <= MAX_INT64_DIGITS)
		BUILDER_ADD(into, int64, (int64) unscaled);
	else
		take_integer(into, unscaled);
}
