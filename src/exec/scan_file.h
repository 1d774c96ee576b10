/*
 * scan_file.h
 *		A data or delete file that a scan will read, copied out of its manifest.
 */
#ifndef ICE_SCAN_FILE_H
#define ICE_SCAN_FILE_H

#include "resolve/resolve.h"

typedef struct ScanFile
{
	const char *path;
	FileFormat format;
	int64 size;
	int64 record_count;
	int64 sequence_number;
	int64 added_by; /* a snapshot's id */
	Bytes partition_key;

	/* Its identity partition values. */
	int constant_count;
	FieldConstant *constants;
} ScanFile;

/* Copies into the current memory context.  Refuses a file that we cannot read. */
extern void scan_file_init(ScanFile *file, const ContentFile *entry, const IcePartitionSpec *spec);

extern ByteSource *scan_file_open(const ScanFile *file, const TableState *state);

/* Starts reading the request's columns, with the file's constants added to it. */
extern FileReader *scan_file_read(const ScanFile *file, ByteSource *source, ReadRequest request);

/* To be called at the end of a file, with the position after the last row that was read. */
extern void scan_file_check_end(const ScanFile *file, int64 position);

#endif
