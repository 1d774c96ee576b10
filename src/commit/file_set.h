/*
 * file_set.h
 *		Files of a table that must be found again in a later snapshot.
 */
#ifndef ICE_FILE_SET_H
#define ICE_FILE_SET_H

#include "nodes/pg_list.h"

#include "base/bytes_map.h"
#include "table/new_file.h"

typedef struct PartitionValue
{
	IceType type; /* ICE_UNKNOWN if the manifest does not tell the value */
	IceValue value;
} PartitionValue;

/* Owns its memory, unlike a ContentFile. */
typedef struct FileRef
{
	Bytes key;
	const char *path;
	FileContent content;
	int64 snapshot_id;
	int64 data_sequence_number;
	int32 spec_id;
	Bytes partition_key;
	int partition_count;
	PartitionValue *partition;
} FileRef;

extern FileRef *file_ref_make(const ContentFile *file, const IcePartitionSpec *spec);

/* What tells files apart: the path, and for a deletion vector also its offset. */
extern Bytes file_key(const char *path, FileFormat format, int64 content_offset);

/* The one data file that a position delete file deletes from; else its data is NULL. */
extern Bytes delete_file_target(const ContentFile *file);

typedef struct FileSet
{
	MemoryContext context;
	List *files; /* of FileRef, which it does not copy */
	BytesMap *by_key;
	List *filters; /* file_set.c's */
} FileSet;

extern FileSet *file_set_create(void);
extern void file_set_add(FileSet *set, const FileRef *file);

/* Both are NULL if it has no such file.  A data file's key is its path. */
extern const FileRef *file_set_get(const FileSet *set, Bytes key);
extern const FileRef *file_set_find(const FileSet *set, const ContentFile *file);

/*
 * False only if the manifest has no file of the same partition as one of the set, and as new.  So
 * it holds neither those files nor their position deletes.  Nothing may be added afterwards.
 */
extern bool file_set_might_meet(FileSet *set, const ManifestFile *listed,
								const TableMetadata *metadata);

#endif
