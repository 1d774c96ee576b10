/*
 * orc_footer.h
 *		What an ORC file says about itself: its types, its stripes and their streams.
 */
#ifndef ICE_ORC_FOOTER_H
#define ICE_ORC_FOOTER_H

#include "format/format_ops.h"
#include "format/orc/orc_stream.h"

/* The enums of this file have the format's numbers. */
typedef enum OrcKind
{
	ORC_BOOLEAN,
	ORC_BYTE,
	ORC_SHORT,
	ORC_INT,
	ORC_LONG,
	ORC_FLOAT,
	ORC_DOUBLE,
	ORC_STRING,
	ORC_BINARY,
	ORC_TIMESTAMP,
	ORC_LIST,
	ORC_MAP,
	ORC_STRUCT,
	ORC_UNION,
	ORC_DECIMAL,
	ORC_DATE,
	ORC_VARCHAR,
	ORC_CHAR,
	ORC_TIMESTAMP_INSTANT,
	ORC_GEOMETRY,
	ORC_GEOGRAPHY,
	ORC_OTHER_KIND
} OrcKind;

typedef enum OrcWriter
{
	ORC_WRITER_JAVA,
	ORC_WRITER_CPP,
	ORC_WRITER_PRESTO,
	ORC_WRITER_GO,
	ORC_WRITER_TRINO,
	ORC_WRITER_OTHER
} OrcWriter;

typedef enum OrcStreamKind
{
	STREAM_PRESENT,
	STREAM_DATA,
	STREAM_LENGTH,
	STREAM_DICTIONARY_DATA,
	STREAM_DICTIONARY_COUNT,
	STREAM_SECONDARY,
	STREAM_KINDS /* the rest are indexes */
} OrcStreamKind;

/* A FileField's format_data.  Columns are numbered in the order of a walk from the root, 0. */
typedef struct OrcType
{
	int column;
	OrcKind kind;
} OrcType;

typedef struct OrcStripe
{
	int64 offset;
	int64 streams_length;
	int64 footer_length;
	int64 row_count;
} OrcStripe;

typedef struct OrcFile
{
	OrcInput input;
	Bytes footer;
	OrcWriter writer;
	int64 writer_version;
	int64 row_count;
	ByteRange stripe_statistics;
	int stripe_count;
	OrcStripe *stripes;
	int column_count;
	OrcType *types;
} OrcFile;

/* How a stripe stores one column. */
typedef struct OrcColumnLayout
{
	bool has_dictionary;
	bool is_version_2;
	int64 dictionary_size;
	ByteRange streams[STREAM_KINDS]; /* empty if absent */
} OrcColumnLayout;

typedef struct OrcStripeLayout
{
	Bytes time_zone; /* the writer's; may be empty */
	OrcColumnLayout *columns;
} OrcStripeLayout;

static inline const OrcType *
orc_field_type(const FileField *field)
{
	return field->format_data;
}

/* Fills in all but the types.  `file` must not move afterwards. */
extern void orc_footer_read(OrcFile *file, ByteSource *source);

/* Fills in the types, and describes them.  A root that is no struct becomes a struct's field. */
extern void orc_schema_read(OrcFile *file, FileField *schema);

extern OrcStripeLayout orc_stripe_layout(OrcFile *file, const OrcStripe *stripe);

#endif
