/*
 * type_map.h
 *		Which PostgreSQL type stands for an Iceberg type, and which others may be declared.
 */
#ifndef ICE_TYPE_MAP_H
#define ICE_TYPE_MAP_H

#include "base/type.h"

typedef struct SqlType
{
	Oid oid;
	int32 typmod;
} SqlType;

/* The type of an inferred column. */
extern SqlType type_map_default(const IceField *field);

/* Whether a column of this type can read the field. */
extern bool type_map_accepts(const IceField *field, SqlType declared);

/*
 * Whether it could read a type from which the field may have been promoted.  Such a column
 * reads the values that fit it.
 */
extern bool type_map_accepted_before_promotion(const IceField *field, SqlType declared);

/* The type under any domains. */
extern SqlType sql_type_base(SqlType type);

/* Of a numeric type with a modifier. */
extern int numeric_type_precision(SqlType type);
extern int numeric_type_scale(SqlType type);

#endif
