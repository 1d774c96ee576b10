/*
 * resolve.h
 *		The freshness contract: from a foreign table to the one state that a statement sees.
 */
#ifndef ICE_RESOLVE_H
#define ICE_RESOLVE_H

#include "utils/snapshot.h"

#include "resolve/ice_table.h"
#include "storage/storage.h"
#include "table/manifest.h"

/* Why a pointer was good enough. */
typedef struct PointerEvidence
{
	const char *source;		/* such as "catalog", "listing", "cache", "stale" or "transaction" */
	double age_ms;			/* from the sending of its request to the statement's start, or 0 */
	int64 ttl_ms;			/* that applied */
	const char *ttl_source; /* "setting", "table", "server" or "default" */
} PointerEvidence;

/* A state of a table.  It stays valid, and pinned, until its statement has ended. */
typedef struct TableState
{
	const char *metadata_location;
	const TableMetadata *metadata;
	Storage *storage;
	PointerEvidence evidence;
	IoCounters io; /* what resolving it took */
} TableState;

/* An explicit choice of snapshot, as iceberg_at() makes it.  At most one part is set. */
typedef struct SnapshotSelector
{
	bool has_snapshot_id;
	int64 snapshot_id;
	const char *ref; /* UTF-8 */
	bool has_as_of;
	int64 as_of; /* a TimestampTz */
} SnapshotSelector;

/* A snapshot within a state. */
typedef struct TableVersion
{
	const TableState *state;
	const IceSnapshot *snapshot; /* NULL: the table is empty */
	const char *chosen_by;		 /* the setting, option or function; NULL for the present */
} TableVersion;

/*
 * `statement` says which statement asks: the executor's es_snapshot, the active snapshot in a
 * function or utility command, or InvalidSnapshot in the planner, whose states pass to the
 * execution that follows.
 */

/* The table's state, whatever the time-travel settings say. */
extern const TableState *resolve_state(const IceTable *table, Snapshot statement);

/*
 * What a scan reads: by `selector` (may be NULL), else by the settings and the table's options.  A
 * branch includes what earlier commands of the transaction have written to it.
 */
extern TableVersion resolve_version(const IceTable *table, Snapshot statement,
									const SnapshotSelector *selector);

/*
 * To be called when a file of `version` turned out to be gone and the scan has returned no row.
 * If the pointer was a cached one, nothing else of the statement has read from that state and the
 * catalog now has another, the statement moves on to it and this returns true.
 */
extern bool resolve_after_missing_file(const IceTable *table, Snapshot statement,
									   const TableVersion *version);

/* Adds the planner's work since `before` to the state's `io`, since a plan cannot carry it. */
extern void resolve_charge(const TableState *state, const IoCounters *before);

/* Whether the statement has left this state.  A scan that still has it must resolve again. */
extern bool resolve_has_moved_on(const TableState *state);

/*
 * Notes that rows of this state are going out, so that the statement can no longer leave it.  An
 * error if it has done so already.
 */
extern void resolve_mark_read(const TableState *state);

/*
 * A state within the TTL that no statement holds: it lives in the current memory context.  For a
 * command that looks once at each of very many tables.
 */
extern const TableState *resolve_detached(const IceTable *table);

/*
 * Asks the catalog now, and makes every later statement see that state or a newer one.  The
 * running statement keeps its own.  The result lives in the current memory context.
 */
extern const TableState *resolve_refresh(const IceTable *table);

/* Asks the catalog now, for no statement.  The result lives in the current memory context. */
extern const TableState *resolve_latest(const IceTable *table);

/* What the transaction keeps of the table under REPEATABLE READ and SERIALIZABLE, or NULL. */
extern const TableState *resolve_transaction_state(const IceTable *table);

/* Makes every later statement see this state, from either of those two, or a newer one. */
extern void resolve_make_oldest(const TableState *state);

/*
 * Asks the catalog, loads the manifests that a scan would need, and only then lets statements use
 * the pointer.  *warmed, 0 at first, stands for the state whose manifests were last loaded.  What
 * this pins is released with the current memory context.
 */
extern void resolve_prefetch(const IceTable *table, uint64 *warmed);

/* If set, is told of each table of which a statement has loaded a state. */
extern void (*resolve_read_hook)(const IceTable *table, const TableState *state);

/* Forgets what is cached of some tables (IceTable *), and returns how many had entries. */
extern int resolve_flush(const List *tables);

/* As storage_open_file(), but what the transaction has not committed yet is not cached. */
extern ByteSource *resolve_open_file(const TableState *state, const char *path, int64 expected_size,
									 int64 added_by);

/*
 * For a statement that writes: the table's branch, whatever the TTL, unless the state is in use or
 * the transaction holds it.  The statement's scans move on to the same state.
 */
extern TableVersion resolve_for_write(const IceTable *table, Snapshot statement,
									  bool with_own_writes);

/* Writes what a parallel worker needs to aligned memory, unless that is NULL; returns its size. */
extern size_t version_export(const TableVersion *version, uint8 *into);

/* The inverse, in the current memory context.  The result points into `exported`. */
extern TableVersion version_import(const IceTable *table, Bytes exported);

/* Called once, when the library is loaded. */
extern void resolve_install_hooks(void);

#endif
