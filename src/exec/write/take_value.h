/*
 * take_value.h
 *		Adding what a user gave to a vector.  A value that the field cannot hold is an error that
 *		names it; nothing is cut, and only floating-point numbers are rounded.
 */
#ifndef ICE_TAKE_VALUE_H
#define ICE_TAKE_VALUE_H

#include "utils/jsonb.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "exec/write/row_batch.h"

/* The content of a value of varying length. */
static inline Bytes
bytes_of_datum(Datum value)
{
	const struct varlena *stored = (const struct varlena *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)))
		stored = PG_DETOAST_DATUM_PACKED(value);
	return bytes_make(VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));
}

/* take_value.c.  The value is described for a message, in the database's encoding. */
extern void refuse_value(const VectorBuilder *into, int sqlstate, const char *value)
	__attribute__((noreturn));

extern void take_null(VectorBuilder *into);

/* The field's write-default, or else NULL. */
extern void take_default(VectorBuilder *into);
extern const Vector *builder_default_row(VectorBuilder *builder);

/* Into any integral field: its units, its days or microseconds, or a decimal's last digits. */
extern void take_integer(VectorBuilder *into, int128 value);
extern void take_real(VectorBuilder *into, double value);
extern void take_binary(VectorBuilder *into, Bytes value);

/* Text in the database's encoding: a string, or the form that docs/types.md gives the type. */
extern void take_text(VectorBuilder *into, Bytes text);

extern Bytes text_to_utf8(Bytes text);

/* take_numeric.c: into an int, long or decimal. */
extern void take_numeric(VectorBuilder *into, Datum number);

/* False unless a numeric is finite, and is exactly a decimal of that precision and scale. */
extern bool numeric_to_unscaled(Datum number, int precision, int scale, int128 *unscaled);
extern int numeric_display_scale(Datum number);

/* take_json.c: into any field. */
extern void take_jsonb(VectorBuilder *into, Jsonb *document);
extern void take_json_text(VectorBuilder *into, Bytes text);

/* take_variant.c */
extern void take_variant(VectorBuilder *into, const JsonbValue *value);

#endif
