/*
 * format_ops.h
 *		What a file format implements.
 *
 * A format describes and decodes what its file holds.  Matching by field id, name mapping,
 * missing columns, defaults and type promotion are file_reader.c's, once for all formats.
 */
#ifndef ICE_FORMAT_OPS_H
#define ICE_FORMAT_OPS_H

#include "base/byte_source.h"
#include "base/predicate.h"
#include "base/vector.h"

/*
 * A node of the file's schema in Iceberg's shape: a list has one child and a map two, whatever
 * wrapper groups the format uses, and a variant is the struct in which it is stored.
 */
typedef struct FileField
{
	int32 id; /* or ICE_NO_FIELD_ID */
	const char *name;

	/*
	 * The Iceberg type that holds the stored values exactly: int for 16 bits, timestamp for
	 * milliseconds, long for an unsigned 32 bits.  Vectors and statistics come in this type.
	 */
	IceType type;

	/*
	 * A timestamp with more range and precision than any of Iceberg's (INT96, ORC's).  Before
	 * start(), the caller may change `type` to any other timestamp type.
	 */
	bool any_time_unit;

	/* Likewise a decimal that declares no precision and scale, for any other decimal type. */
	bool any_scale;

	/* Likewise a string without statistics, for a uuid that it spells. */
	bool may_spell_uuid;

	const char *unsupported; /* if no Iceberg type holds it, its name; it is never wanted */

	/*
	 * Set by the caller before start().  A wanted node's parent is wanted, and a wanted nested
	 * node has a wanted child if it has any that can be read.
	 */
	bool wanted;

	int child_count;
	struct FileField *children;
	void *format_data;
} FileField;

/* Each format's own state begins with this. */
typedef struct FormatReader
{
	FileField schema; /* a struct */
	int64 row_count;  /* or -1 if only reading tells */

	/* Parquet's row groups, ORC's stripes: set by open(), and counted by next(). */
	int64 group_count;
	int64 groups_pruned;
	int64 rows_skipped; /* in the other groups, by the statistics of their pages */
} FormatReader;

/* Fills in what a group's statistics say about a top-level field; `stats` arrives zeroed. */
typedef void (*GroupStatsLookup)(const FileField *field, void *group, FieldStats *stats);

/* Decides whether a group of rows is worth reading. */
typedef struct GroupFilter GroupFilter;

/* False for a group, counted from 0, that another reader takes.  That is no pruning. */
extern bool group_filter_owns(const GroupFilter *filter, int64 index);

extern bool group_filter_might_match(const GroupFilter *filter, GroupStatsLookup lookup,
									 void *group);

/* Whether a group might have one of the values, of the field's own type, in a top-level field. */
typedef bool (*GroupValueProbe)(const FileField *field, const IceValue *values, int count);

/* Like group_filter_might_match(), for what can tell only whether a value is absent. */
extern bool group_filter_might_hold(const GroupFilter *filter, GroupValueProbe probe);

/* Consecutive rows of a file. */
typedef struct RowSpan
{
	int64 first; /* the position in the whole file, whatever was skipped */
	int count;	 /* 1 to ICE_BATCH_ROWS; fewer rows where they are wide */
} RowSpan;

/*
 * open() and start() run in a memory context that lives as long as the reader; there is no
 * close.  next() and column() run in one that is reset before each next().
 */
typedef struct FormatOps
{
	FormatReader *(*open)(ByteSource *source);

	/* `filter` is NULL when every row is read.  There may be no wanted field at all. */
	void (*start)(FormatReader *reader, const GroupFilter *filter);

	/* Moves to the next batch, decoding as little as it can.  False at the end. */
	bool (*next)(FormatReader *reader, RowSpan *span);

	/*
	 * The batch's values of the wanted top-level field schema.children[index], with a row for
	 * each of the batch's.  Only `rows` (NULL: all; never empty) need be decoded.  Called at most
	 * once for a field and batch, and perhaps not at all.  A nested vector has an entry in
	 * `children` for each child of the field: NULL for those that are not wanted.  The vector
	 * is valid until the next next().
	 */
	const Vector *(*column)(FormatReader *reader, int index, const Selection *rows);
} FormatOps;

extern const FormatOps parquet_format;
extern const FormatOps orc_format;
extern const FormatOps avro_format;

#endif
