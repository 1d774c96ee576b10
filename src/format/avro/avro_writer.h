/*
 * avro_writer.h
 *		Writing an Avro container file in memory.  The caller encodes records by its own schema.
 */
#ifndef ICE_AVRO_WRITER_H
#define ICE_AVRO_WRITER_H

#include "lib/stringinfo.h"

#include "base/value.h"

#define AVRO_SYNC_MARKER_LENGTH 16

typedef struct AvroProperty
{
	const char *key;
	const char *value;
} AvroProperty;

typedef struct AvroWriter
{
	StringInfoData file;  /* the header and the finished blocks */
	StringInfoData block; /* to which a record is appended */
	int block_records;
	bool deflates;
	uint8 sync_marker[AVRO_SYNC_MARKER_LENGTH];
} AvroWriter;

/* The sync marker is derived from `path`, which should be unique. */
extern void avro_writer_begin(AvroWriter *writer, const char *path, const char *schema,
							  const AvroProperty *properties, int property_count, bool deflates);
extern void avro_writer_end_record(AvroWriter *writer);
extern Bytes avro_writer_finish(AvroWriter *writer);

/* Also an int, a union's branch, and the length of an array's block, after which 0 ends it. */
extern void avro_put_long(StringInfo out, int64 value);
extern void avro_put_bytes(StringInfo out, Bytes bytes);

/* The branch of a union of null and another type.  Returns `is_present`. */
extern bool avro_put_presence(StringInfo out, bool is_present);

/* Such unions, in which a negative number, and bytes without data, are null. */
extern void avro_put_count_or_null(StringInfo out, int64 count);
extern void avro_put_bytes_or_null(StringInfo out, Bytes bytes);

/* The schema of a primitive type, named `name` if it needs a name, and a value of that schema. */
extern void avro_append_type(StringInfo json, IceType type, const char *name);
extern void avro_put_value(StringInfo out, IceType type, const IceValue *value);

/* UTF-8 text as an Avro name, with what cannot stand in one escaped. */
extern char *avro_name_of(const char *text);

#endif
