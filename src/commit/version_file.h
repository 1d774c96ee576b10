/*
 * version_file.h
 *		The `filesystem` catalog's commit: creating `vN.metadata.json`.  For this folder only.
 */
#ifndef ICE_VERSION_FILE_H
#define ICE_VERSION_FILE_H

#include "catalog/commit.h"
#include "commit/target.h"

/* An error unless the store that has this metadata file refuses to create a file twice. */
extern void version_file_check_store(CommitTarget target, const char *path);

/* Errors are as in catalog/commit.h.  *doubt says why an outcome is unknown. */
extern CommitOutcome version_file_create(Storage *storage, const char *path, Bytes content,
										 const char **doubt);

/* Tells readers that go by the hint about such a file.  Raises no error. */
extern void version_hint_write(Storage *storage, const char *path);

#endif
