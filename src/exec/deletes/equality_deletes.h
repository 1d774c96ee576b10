/*
 * equality_deletes.h
 *		Deletes by the values of key columns.
 */
#ifndef ICE_EQUALITY_DELETES_H
#define ICE_EQUALITY_DELETES_H

#include "exec/deletes/delete_files.h"

typedef struct EqualityDeletes EqualityDeletes;

/* Those that apply to one data file. */
typedef struct EqualityCheck EqualityCheck;

/* Both are called in the store's memory context, and all files are added before the first check. */
extern EqualityDeletes *equality_deletes_create(const DeleteStore *store);
extern void equality_deletes_add(EqualityDeletes *deletes, const ContentFile *entry,
								 const IcePartitionSpec *spec);

/* Whether any applies to the data file.  Reads nothing. */
extern bool equality_deletes_may_apply(EqualityDeletes *deletes, const ScanFile *data);

/*
 * NULL if none applies.  Otherwise appends the key columns to the data file's request.  No delete
 * file is read until a row has to be checked.
 */
extern EqualityCheck *equality_check_create(EqualityDeletes *deletes, const ScanFile *data,
											ReadRequest *request);

/* Removes the deleted rows of the reader's batch from the selection. */
extern void equality_check_apply(EqualityCheck *check, FileReader *reader, Selection *rows);

#endif
