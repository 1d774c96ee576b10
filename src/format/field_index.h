/*
 * field_index.h
 *		Finding a stored struct's members by field id, directly or through a name mapping.
 *
 * A search for each field would take time by the square of a wide file's columns, or the cube.
 */
#ifndef ICE_FIELD_INDEX_H
#define ICE_FIELD_INDEX_H

#include "format/file_reader.h"

typedef struct FieldIndex FieldIndex;

/* Either may be NULL.  Where ids or names repeat, the first counts. */
extern const FieldIndex *field_index_create(const FileField *parent, const NameMapping *mapping);

/* The place among the parent's children, or -1: of the one that has this id, */
extern int field_index_by_id(const FieldIndex *index, int32 id);

/* ... and of one without an id, whose name the mapping gives for this id. */
extern int field_index_by_mapping(const FieldIndex *index, int32 id);

/* The mapping's child for this id, or NULL. */
extern const NameMapping *field_index_mapping(const FieldIndex *index, int32 id);

#endif
