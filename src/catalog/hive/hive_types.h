/*
 * hive_types.h
 *		Iceberg's types by Hive's names.
 */
#ifndef ICE_HIVE_TYPES_H
#define ICE_HIVE_TYPES_H

#include "base/type.h"

/* The nearest type that Hive 2 knows.  Engines take the real ones from Iceberg's metadata. */
extern const char *hive_type_name(const IceField *field);

#endif
