/*
 * records.h
 *		Reading the records of a manifest or a manifest list.  Private to table/.
 */
#ifndef ICE_RECORDS_H
#define ICE_RECORDS_H

#include "lib/stringinfo.h"

#include "format/file_reader.h"

#define SCALAR_FIELD(field_id, field_name, field_kind)                                             \
	{                                                                                              \
		.id = (field_id), .name = (field_name), .type = {.kind = (field_kind) }                    \
	}

#define NESTED_FIELD(field_id, field_name, field_kind, members)                                    \
	{                                                                                              \
		.id = (field_id), .name = (field_name), .type = {.kind = (field_kind)},                    \
		.child_count = lengthof(members), .children = (IceField *) (members)                       \
	}

/* Everything but the blob that is being built lives in `context`, which is current. */
typedef struct RecordReader
{
	FileReader *file;
	int field_count;
	int row_count;			/* of the batch */
	const Vector **columns; /* of the batch, one for each field */

	const StringInfoData *blob;
	MemoryContext context;
	MemoryContext caller;
	const char *what;
	const char *path;
	ErrorScope scope;
} RecordReader;

/* `what` names the kind of file in errors. */
extern void records_open(RecordReader *reader, StringInfo blob, Bytes file, const char *what,
						 const char *path);

/* Fields match by id and, in a file without ids, by name. */
extern void records_start(RecordReader *reader, const IceField *fields, int count);
extern bool records_next_batch(RecordReader *reader);
extern void records_close(RecordReader *reader);

/* A member of a stored struct (which may be NULL), matched in the same way; or NULL. */
extern const FileField *stored_member(const FileField *parent, const IceField *field);

/* An integer or boolean, or `absent` for NULL. */
static inline int64
record_integer(const Vector *vector, int row, int64 absent)
{
	if (vector_is_null(vector, row))
		return absent;
	if (vector->type.kind == ICE_BOOLEAN)
		return ((const uint8 *) vector->values)[vector_slot(vector, row)] != 0;
	return ((const int64 *) vector->values)[vector_slot(vector, row)];
}

/* Likewise, with -1 for NULL and for what is negative. */
static inline int64
record_count(const Vector *vector, int row)
{
	int64 count = record_integer(vector, row, -1);

	return Max(count, -1);
}

/* A string or binary; its data is NULL exactly if it is NULL. */
static inline Bytes
record_bytes(const Vector *vector, int row)
{
	Bytes bytes;

	if (vector_is_null(vector, row))
		return bytes_make(NULL, 0);
	bytes = ((const Bytes *) vector->values)[vector_slot(vector, row)];
	return bytes.length > 0 ? bytes : bytes_of_string("");
}

/* These raise an error that names the field if it is NULL, or not what they return. */
extern int64 record_required(const Vector *vector, int row, const IceField *field);
extern int32 record_int32(const Vector *vector, int row, const IceField *field);
extern Bytes record_text(const Vector *vector, int row, const IceField *field);

/* How many elements a list or map has, and the row of the first in its children. */
static inline int
record_elements(const Vector *vector, int row, int *first)
{
	*first = 0;
	if (vector_is_null(vector, row))
		return 0;
	*first = vector->offsets[row];
	return vector->offsets[row + 1] - *first;
}

#endif
