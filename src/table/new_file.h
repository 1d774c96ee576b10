/*
 * new_file.h
 *		A data or delete file that has been written, as its manifest entry will describe it.
 */
#ifndef ICE_NEW_FILE_H
#define ICE_NEW_FILE_H

#include "table/manifest.h"

typedef struct NewFile
{
	FileContent content; /* data or position deletes */
	FileFormat format;	 /* FORMAT_PUFFIN for a deletion vector */
	const char *path;
	int64 file_size;
	int64 record_count; /* of a deletion vector: its cardinality */

	/* A delete file has the spec and the tuple of the data files that it deletes from. */
	int32 spec_id;
	int partition_count;
	const IceValue *partition; /* for each field of the spec, in its result type */

	int metrics_count;
	const ColumnMetrics *metrics; /* start each from NO_COLUMN_METRICS */
	int split_offset_count;
	const int64 *split_offsets;
	int32 sort_order_id; /* or -1 */

	const char *referenced_data_file; /* if it deletes from just one; else NULL */
	int64 content_offset;			  /* of a deletion vector; else not looked at */
	int64 content_size;
} NewFile;

#endif
