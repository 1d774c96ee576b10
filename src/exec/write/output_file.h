/*
 * output_file.h
 *		One Parquet file of a write, from its creation to its entry in the pending change.
 */
#ifndef ICE_OUTPUT_FILE_H
#define ICE_OUTPUT_FILE_H

#include "exec/write/file_settings.h"

typedef struct OutputFile
{
	MemoryContext context;
	const FileSettings *settings;
	ByteSink *sink;
	ParquetWriter *parquet;
	NewFile entry; /* the caller may set its sort order and the data file that it refers to */
} OutputFile;

/* It lives in a child of the current memory context, and keeps the pointers. */
extern OutputFile *output_file_create(FileSettings *settings, const IcePartitionSpec *spec,
									  const IceValue *partition);

/* Whether it has about reached the table's target size. */
extern bool output_file_is_full(const OutputFile *file);

/* Adds the file to the write, and frees it. */
extern void output_file_finish(OutputFile *file);

#endif
