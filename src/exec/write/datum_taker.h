/*
 * datum_taker.h
 *		Datums of a column's declared type as rows of a vector: the inverse of datum_maker.h.
 */
#ifndef ICE_DATUM_TAKER_H
#define ICE_DATUM_TAKER_H

#include "exec/type_map.h"
#include "exec/write/take_value.h"

typedef struct DatumTaker DatumTaker;

/* Converts a value that is not NULL. */
typedef void (*TakeFunction)(const DatumTaker *taker, Datum value);

struct DatumTaker
{
	TakeFunction take;
	VectorBuilder *into;
	Oid type; /* under any domain */

	/* For an array: */
	DatumTaker *element;
	int16 element_length;
	bool element_by_value;
	char element_alignment;
};

/* The type is one that type_map.h accepts for the field, now or before a promotion. */
extern DatumTaker *datum_taker_create(VectorBuilder *into, SqlType declared);

/* May leave garbage in the current memory context. */
static inline void
datum_take(const DatumTaker *taker, Datum value, bool is_null)
{
	if (is_null)
		take_null(taker->into);
	else
		taker->take(taker, value);
}

#endif
