/*
 * metadata_folder.h
 *		Finding the metadata files in a table's `metadata` folder.
 */
#ifndef ICE_METADATA_FOLDER_H
#define ICE_METADATA_FOLDER_H

#include "storage/storage.h"

typedef struct MetadataFile
{
	const char *name;
	int64 number;
	bool is_sequential;	 /* named vN: each number is committed once, and none is left out */
	const char *version; /* as in StorageEntry; NULL until metadata_file_examine() */
	int64 modified;
} MetadataFile;

typedef struct MetadataFolder
{
	Storage *storage;
	const char *path;
	List *files;	 /* of MetadataFile, ascending; has all of the highest number */
	bool is_partial; /* older files were not looked at */
	bool is_large;	 /* too large to list for each statement */
} MetadataFolder;

/* NULL unless it is the name of a numbered metadata file. */
extern MetadataFile *metadata_file_parse(const char *name);

/* Fills in `files` and the flags from a listing of the whole folder. */
extern void metadata_folder_list(MetadataFolder *folder);

/*
 * Likewise, but looks only at the newest files; false if their names do not allow that.
 * `known` is the highest file that an earlier look found.
 */
extern bool metadata_folder_search(MetadataFolder *folder, const MetadataFile *known);

/* Whether there is a metadata file, at the cost of one request. */
extern bool metadata_folder_has_files(const MetadataFolder *folder);

/* Makes the file's version known.  False if it is gone. */
extern bool metadata_file_examine(const MetadataFolder *folder, MetadataFile *file);

#endif
