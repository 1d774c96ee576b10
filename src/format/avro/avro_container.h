/*
 * avro_container.h
 *		The framing of an Avro file: its header, and blocks of encoded records.
 */
#ifndef ICE_AVRO_CONTAINER_H
#define ICE_AVRO_CONTAINER_H

#include "base/byte_source.h"

typedef struct AvroContainer AvroContainer;

typedef struct AvroBlock
{
	int64 record_count; /* may be 0 */
	Bytes data;			/* decompressed; valid until the next block is read */
} AvroBlock;

/* Reads the header.  All later allocations are made in the current memory context too. */
extern AvroContainer *avro_container_open(ByteSource *source);

/* A value of the header's metadata; data is NULL if it is absent. */
extern Bytes avro_container_value(const AvroContainer *container, const char *key);

/* False at the end of the file. */
extern bool avro_container_next(AvroContainer *container, AvroBlock *block);

#endif
