/*
 * membership.h
 *		Whether a Parquet column chunk might hold one of some values.
 *
 * Both are GroupValueProbes for fields whose columns have started their chunks.
 */
#ifndef ICE_PARQUET_MEMBERSHIP_H
#define ICE_PARQUET_MEMBERSHIP_H

#include "format/format_ops.h"

extern bool bloom_filter_might_hold(const FileField *field, const IceValue *values, int count);
extern bool dictionary_might_hold(const FileField *field, const IceValue *values, int count);

#endif
