/*
 * avro_decode.h
 *		Decoding Avro records into vectors.
 */
#ifndef ICE_AVRO_DECODE_H
#define ICE_AVRO_DECODE_H

#include "format/avro/avro_schema.h"
#include "format/format_ops.h"

typedef struct AvroDecoder AvroDecoder;

/* A decoder of the wanted fields of `schema`, whose format_data are their AvroNodes. */
extern AvroDecoder *avro_decoder_create(const FileField *schema);

/* Raises an error unless `count` values can lie in `length` bytes. */
extern void avro_check_count(uint64 count, size_t length, bool take_no_bytes);

/* Begins a batch, which is allocated in the current memory context and refers to no input. */
extern void avro_decoder_begin(AvroDecoder *decoder);

/* Adds up to `count` records, fewer if that fills the batch; returns how many. */
extern int avro_decoder_read(AvroDecoder *decoder, ByteReader *input, int64 count);

extern bool avro_decoder_is_full(const AvroDecoder *decoder);

/* The batch, as a struct. */
extern const Vector *avro_decoder_finish(AvroDecoder *decoder);

#endif
