/*
 * avro.h
 *		What an Avro file offers beyond the common interface.
 */
#ifndef ICE_AVRO_H
#define ICE_AVRO_H

#include "format/format_ops.h"

/* A value of the header's metadata, valid as long as the reader; data is NULL if it is absent. */
extern Bytes avro_header_value(const FormatReader *reader, const char *key);

#endif
