/*
 * variant.h
 *		The variant type's binary encoding, and its shredding.
 */
#ifndef ICE_VARIANT_H
#define ICE_VARIANT_H

#include "lib/stringinfo.h"

#include "base/vector.h"
#include "format/format_ops.h"

/*
 * Turns a variant column as stored (a struct of `metadata`, `value` and perhaps `typed_value`,
 * read whole) into a vector of ICE_VARIANT.  Only `rows` are looked at; NULL means all.
 */
extern Vector *variant_assemble(const FileField *field, const Vector *stored,
								const Selection *rows);

/* Writes one value (metadata, then value) as JSON, with primitives as ice_value_append_json(). */
extern void variant_append_json(StringInfo out, Bytes variant);

#endif
