/*
 * delete_files.h
 *		A scan's delete files: what the kinds of deletes share.
 */
#ifndef ICE_DELETE_FILES_H
#define ICE_DELETE_FILES_H

#include "exec/scan_file.h"

typedef struct DeleteStore
{
	MemoryContext context; /* holds all that iceberg_fdw.max_delete_memory bounds */
	const TableState *state;
	const NameMapping *name_mapping;
	int64 *files_read; /* a counter */
} DeleteStore;

typedef struct DeleteFile
{
	ScanFile file;
	bool is_loaded;

	/* While it is being fetched or read: */
	MemoryContext context;
	ByteSource *source;
} DeleteFile;

/* Starts fetching the file, unless that has been done. */
extern void delete_file_warm(const DeleteStore *store, DeleteFile *file);

/* Reads one delete file, in a memory context that is deleted afterwards. */
typedef void (*DeleteLoader)(void *arg, DeleteFile *file);

/* Loads those of the list's files that are not loaded yet, fetching several at once. */
extern void delete_files_load(const DeleteStore *store, const List *files, DeleteLoader load,
							  void *arg);

/* Raises an error if the store, with `more` bytes, would pass its limit. */
extern void delete_store_reserve(const DeleteStore *store, uint64 more);

#endif
