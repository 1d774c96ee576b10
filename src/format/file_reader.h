/*
 * file_reader.h
 *		Batches of an Iceberg schema's columns from a Parquet, ORC or Avro file.
 *
 * A reader lives until the memory context that it was opened in is reset.  Its errors name the
 * file, and the column where there is one.
 */
#ifndef ICE_FILE_READER_H
#define ICE_FILE_READER_H

#include "format/format_ops.h"

typedef enum FileFormat
{
	FORMAT_PARQUET,
	FORMAT_ORC,
	FORMAT_AVRO,
	FORMAT_PUFFIN,
	FORMAT_OTHER
} FileFormat;

/* A node of a name mapping.  The root has only children. */
typedef struct NameMapping
{
	int32 id; /* or ICE_NO_FIELD_ID */
	int name_count;
	const char **names;
	int child_count;
	struct NameMapping *children;
} NameMapping;

/* The value that a field, at any depth, has in every row of a file. */
typedef struct FieldConstant
{
	int32 id;
	IceType type;
	IceValue value;
} FieldConstant;

/* What to read.  All that it points to must outlive the reader. */
typedef struct ReadRequest
{
	int column_count;
	const IceField *const *columns; /* top-level fields; one may be asked for twice */

	const NameMapping *name_mapping; /* for files without field ids, or NULL */

	/* Identity partition values, for fields that the file lacks. */
	int constant_count;
	const FieldConstant *constants;

	/* Groups of rows that cannot pass are skipped, but no row is filtered.  May be NULL. */
	const Predicate *predicate;

	/* If `part_count` is above 1, only this run of the file's row groups or stripes is read. */
	int part;
	int part_count;
} ReadRequest;

typedef struct FileReader FileReader;

/* Reads the file's schema. */
extern FileReader *file_reader_open(FileFormat format, ByteSource *source);

/* The file's own schema and counts. */
extern const FormatReader *file_reader_info(const FileReader *reader);

/* Called once, before the first batch. */
extern void file_reader_start(FileReader *reader, const ReadRequest *request);

/* Whether the file holds a requested field, at any depth, itself. */
extern bool file_reader_has_field(const FileReader *reader, int32 id);

/* Moves to the next batch, which ends the life of the last one's vectors.  False at the end. */
extern bool file_reader_next(FileReader *reader, RowSpan *span);

/*
 * The batch's values of request->columns[column], in that field's type and shape.  Only `rows`
 * (NULL: all; never empty) are sure to be decoded, and within one batch a later call's rows must
 * be among an earlier call's.  A nested vector that is NULL throughout may lack its children.
 */
extern const Vector *file_reader_column(FileReader *reader, int column, const Selection *rows);

#endif
