/*
 * puffin_writer.h
 *		Writing deletion vectors into a Puffin file.
 */
#ifndef ICE_PUFFIN_WRITER_H
#define ICE_PUFFIN_WRITER_H

#include "base/byte_sink.h"
#include "base/byte_source.h"

typedef struct PuffinWriter PuffinWriter;

/* It lives in the current memory context. */
extern PuffinWriter *puffin_writer_create(ByteSink *sink);

/* Adds a vector of the positions whose bits are set, and returns where it lies in the file. */
extern ByteRange puffin_writer_add_vector(PuffinWriter *writer, const char *data_file,
										  const uint64 *words, int64 word_count);

/* Writes the footer, and finishes the sink. */
extern void puffin_writer_finish(PuffinWriter *writer);

#endif
