/*
 * batch_filter.h
 *		Evaluating a predicate on batches.
 */
#ifndef ICE_BATCH_FILTER_H
#define ICE_BATCH_FILTER_H

#include "base/predicate.h"
#include "format/file_reader.h"

typedef struct BatchFilter BatchFilter;

/* `fields` are the first columns of every reader that the filter will be applied to. */
extern BatchFilter *batch_filter_create(const Predicate *predicate, const IceField *const *fields,
										int field_count);

/* Removes the rows that do not pass.  Each column is decoded only for the rows that are left. */
extern void batch_filter_apply(BatchFilter *filter, FileReader *reader, Selection *rows);

/* Decodes all its columns for these rows, which others may need after it has narrowed a copy. */
extern void batch_filter_decode(const BatchFilter *filter, FileReader *reader,
								const Selection *rows);

#endif
