/*
 * datum_maker.h
 *		Rows of a vector as Datums of a column's declared type.
 */
#ifndef ICE_DATUM_MAKER_H
#define ICE_DATUM_MAKER_H

#include "base/vector.h"
#include "exec/type_map.h"

typedef struct DatumMaker DatumMaker;

/* Converts a row that is not NULL. */
typedef Datum (*DatumFunction)(DatumMaker *maker, const Vector *vector, int row);

struct DatumMaker
{
	DatumFunction make;
	const IceField *field;
	SqlType type; /* under any domain */
	MemoryContext context;

	Oid domain; /* or InvalidOid */
	void *domain_state;

	/* For an array: */
	DatumMaker *element;
	int16 element_length;
	bool element_by_value;
	char element_alignment;

	/* The Datums of the dictionary entries met so far, which `make_entry` made. */
	DatumFunction make_entry;
	MemoryContext dictionary_context;
	uint64 dictionary_id;
	Datum *dictionary;
};

/* The type is one that type_map.h accepts for the field, now or before a promotion. */
extern DatumMaker *datum_maker_create(const IceField *field, SqlType declared);

extern void datum_maker_check_domain(DatumMaker *maker, Datum value, bool is_null);

/*
 * The result lives as long as the current memory context, or until a vector with another
 * dictionary is converted.  A value that does not fit the type is an error.
 */
static inline Datum
datum_make(DatumMaker *maker, const Vector *vector, int row, bool *is_null)
{
	Datum value;

	*is_null = vector_is_null(vector, row);
	value = *is_null ? (Datum) 0 : maker->make(maker, vector, row);
	if (unlikely(OidIsValid(maker->domain)))
		datum_maker_check_domain(maker, value, *is_null);
	return value;
}

#endif
