/*
 * deletion_vectors.h
 *		A scan's deletion vectors, and the Puffin files that hold them.
 */
#ifndef ICE_DELETION_VECTORS_H
#define ICE_DELETION_VECTORS_H

#include "exec/deletes/deleted_rows.h"

typedef struct DeletionVectors DeletionVectors;
typedef struct DeletionVector DeletionVector;

/* Both are called in the store's memory context. */
extern DeletionVectors *deletion_vectors_create(void);
extern void deletion_vectors_add(DeletionVectors *vectors, const ContentFile *entry,
								 const IcePartitionSpec *spec);

/* The one that applies to a data file, or NULL. */
extern const DeletionVector *deletion_vectors_find(DeletionVectors *vectors, const ScanFile *data);

extern DeleteFile *deletion_vector_file(const DeletionVector *vector);

/* Reads the vector, and marks its rows. */
extern void deletion_vector_mark(const DeletionVector *vector, RowMarker *marker);

#endif
