/*
 * write.h
 *		One statement's write to a table, which joins the transaction's pending change of it.
 *
 * All that a transaction writes to a table becomes one snapshot when PostgreSQL commits.  Later
 * commands see a write once it is finished; the command that made it never does.
 */
#ifndef ICE_WRITE_H
#define ICE_WRITE_H

#include "resolve/resolve.h"
#include "table/definition.h"
#include "table/new_file.h"

typedef enum WriteKind
{
	WRITE_INSERT,
	WRITE_UPDATE,
	WRITE_DELETE,
	WRITE_TRUNCATE,
	WRITE_REPLACE /* the same rows in other files; see table_write_commit() */
} WriteKind;

/* Lives until it is finished or rolled back.  What it is given, it copies. */
typedef struct TableWrite
{
	/*
	 * What the write works on: not older than the statement whatever the TTL, or else the state
	 * that the transaction holds.  It includes the transaction's earlier writes, and is what the
	 * statement's scan of the target reads.  An INSERT gets only the state, and with no request if
	 * the transaction has written to the table before.  Create files with version.state->storage.
	 */
	TableVersion version;
	const TableDefinition *definition;
	MemoryContext context; /* ends with the write */
} TableWrite;

/* Whether the options `updatable` of the table and its server allow writing.  Makes no request. */
extern bool table_is_updatable(const IceTable *table);

/* An error, with a hint, unless they do and the table is pinned to no snapshot or metadata file. */
extern void table_require_updatable(const IceTable *table);

/* For maintenance: an error if the transaction has written to any branch of that state's table. */
extern void table_refuse_own_writes(const IceTable *table, const TableState *state);

/*
 * `statement` is as in resolve.h.  Besides the above it refuses time travel, tags, format version
 * 1, and a catalog that cannot commit atomically.
 */
extern TableWrite *table_write_begin(const IceTable *table, Snapshot statement, WriteKind kind);

/* To be called before a file is created: it is removed unless the write gets committed. */
extern void table_write_will_create(TableWrite *write, const char *path);

/*
 * Adds a finished file.  One that names a referenced data file must include all earlier position
 * deletes of that; the vector or the file-scoped delete files that it replaces are removed for it.
 */
extern void table_write_add_file(TableWrite *write, const NewFile *file);

/*
 * Drops a file of `version` from the table: a data file, together with the deletes that apply to
 * it alone, or a position delete file whose positions are in one that was added.
 */
extern void table_write_remove_file(TableWrite *write, const ContentFile *file);

/* Drops every file of `version`. */
extern void table_write_remove_all(TableWrite *write);

/*
 * To be called for each data file from which an added delete file deletes.  If another writer
 * removes that file, or deletes from it too, the commit is a serialization failure.
 */
extern void table_write_deletes_from(TableWrite *write, const ContentFile *data_file);

/*
 * A predicate that holds for every row that an UPDATE or DELETE would change; without one, all
 * rows count.  Under serializable isolation, rows that others add conflict if they may pass it.
 */
extern void table_write_set_filter(TableWrite *write, const Predicate *filter);

/*
 * `version` with every write that has been finished by now, also by triggers and by other parts of
 * the statement.  A write that deletes from a data file of which one that it has not seen deletes
 * too is refused; the caller takes over that check for these.
 */
extern TableVersion table_write_catch_up(TableWrite *write);

/* Makes the write part of the transaction.  One that added and removed nothing leaves no trace. */
extern void table_write_finish(TableWrite *write);

/*
 * Finishes an INSERT whose rows are still in memory.  `flush` adds its files, perhaps inside a
 * savepoint, before the transaction next reads the table or commits.  If it fails, what it added
 * is forgotten and it may be called again.
 */
extern void table_write_defer(TableWrite *write, void (*flush)(TableWrite *, void *arg), void *arg);

/*
 * The `arg` of a deferred write that may take over this one's rows, since it has the same foreign
 * table, state and savepoint; or NULL.  `flush` may ask too, for savepoints released since.
 */
extern void *table_write_join_deferred(TableWrite *write);

/* Makes a WRITE_REPLACE fail unless the branch still has that snapshot, made since `version`. */
extern void table_write_follow(TableWrite *write, int64 snapshot_id);

/*
 * Commits a WRITE_REPLACE now, whatever becomes of the transaction (but for jdbc).  Its new files
 * keep the sequence number of `version`, so equality deletes since then apply to them.  With
 * `merges_manifests`, small manifests are merged however few they are.  Returns the new snapshot's
 * id, or ICE_NO_SNAPSHOT if there was nothing to do.
 */
extern int64 table_write_commit(TableWrite *write, bool merges_manifests);

#endif
