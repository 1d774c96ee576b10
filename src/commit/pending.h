/*
 * pending.h
 *		The transaction's writes, by table, until it ends.  For this folder only.
 */
#ifndef ICE_PENDING_H
#define ICE_PENDING_H

#include "commit/commit.h"
#include "commit/conflict.h"
#include "commit/snapshot.h"
#include "commit/write.h"

/* One branch of one table, however many foreign tables name it.  It becomes one snapshot. */
typedef struct PendingTable
{
	CommitTarget target;
	const char *branch;
	const char *uuid;
	int64 snapshot_id;

	/* The last state that a write has loaded, and the key of the foreign table that it used. */
	const TableState *state;
	Bytes state_key;

	List *open;		/* of Write: begun, or deferred */
	List *finished; /* of Write, in the order of their finishing */
	bool is_committed;
} PendingTable;

/* Every TableWrite is the first member of one of these. */
typedef struct Write
{
	TableWrite visible;
	PendingTable *pending;
	MemoryContext context; /* of this and its changes */
	Oid relid;
	SubTransactionId savepoint;
	CommandId command; /* later ones see it */

	/*
	 * Finished writes are numbered from 1.  It has seen those up to a number and before a command.
	 */
	uint64 number;
	uint64 seen_number;
	CommandId seen_before;

	WriteBasis basis;
	FileChanges changes;
	List *files;				  /* of TrackedFile */
	const IcePartitionSpec *spec; /* the last that it has used, while it is open */

	void (*flush)(TableWrite *write, void *arg); /* if it is deferred */
	void *flush_arg;
	int added_before_flush;
} Write;

/* What the transaction has for that table and branch, or NULL. */
extern PendingTable *pending_find(const IceTable *table, const TableState *state,
								  const char *branch);

/*
 * Likewise, but only if its state was loaded for a foreign table that is reached in the same way.
 */
extern PendingTable *pending_find_by_key(const IceTable *table, const char *branch);

/* Whether it has begun a write to any branch of the table. */
extern bool pending_has_writes(const IceTable *table, const TableState *state);

/* Finds or adds it, and gives it that state. */
extern PendingTable *pending_open(const IceTable *table, const TableState *state,
								  const char *branch);

/* The number of the last write that was finished. */
extern uint64 pending_last_number(void);

extern void pending_add_write(Write *write);

/* Takes an open write into the transaction, or else frees it. */
extern void pending_finish_write(Write *write);
extern void pending_drop_write(Write *write);

/* Finishes a deferred write, and all of them. */
extern void pending_flush_write(Write *write);
extern void pending_flush(PendingTable *pending);

/* A plan, in the current memory context, for the snapshot of some of the table's writes. */
extern SnapshotPlan pending_plan(const PendingTable *pending, const List *writes);

/* Raises a serialization failure unless they all hold on that state. */
extern void writes_check(const List *writes, const TableState *state,
						 const TableDefinition *definition);

/* Commits a plan of those writes, trying `state` first.  False if it changes nothing. */
extern bool writes_commit(const List *writes, SnapshotPlan *plan, const TableState *state);

/* transaction.c: commits the PendingTables, before PostgreSQL commits. */
extern void transaction_commit(const List *tables);

/* own_writes.c: lets the transaction read its writes from now on. */
extern void own_writes_install(void);

#endif
