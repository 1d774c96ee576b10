/*
 * cleanup.h
 *		The files that a transaction has created, and which of them its end removes.
 */
#ifndef ICE_CLEANUP_H
#define ICE_CLEANUP_H

#include "storage/storage.h"

/* What becomes of a file when the transaction ends, or its savepoint is rolled back. */
typedef enum FileFate
{
	FATE_REMOVE,
	FATE_KEEP, /* it is, or may be, part of a table */
	FATE_KEEP_IF_COMMITTED,
	FATE_REMOVE_IF_COMMITTED
} FileFate;

typedef struct TrackedFile
{
	Storage *storage;
	const char *path;
	SubTransactionId savepoint;
	FileFate fate;
} TrackedFile;

/*
 * Starts with FATE_REMOVE.  An error if the file may not be written.  The storage must last as long
 * as the transaction, and the result lasts as long as the savepoint.
 */
extern TrackedFile *cleanup_track(Storage *storage, const char *path, SubTransactionId savepoint);

extern void cleanup_set_fate(const List *files, FileFate fate);

/* Raises the error for PREPARE TRANSACTION. */
extern void cleanup_refuse_prepare(void) __attribute__((noreturn));

#endif
