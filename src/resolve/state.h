/*
 * state.h
 *		One state of a table, from the cache or the catalog.  For this folder only.
 */
#ifndef ICE_STATE_H
#define ICE_STATE_H

#include "cache/cache.h"
#include "catalog/catalog.h"
#include "resolve/resolve.h"

/* A catalog's answer, as it is offered to the cache. */
typedef struct PointerReply
{
	Bytes packed; /* empty if the pointer came from the cache */
	size_t identity_length;
	ReplyTimes times;
	bool repeats_cached; /* the cache had this pointer before, with its metadata */
} PointerReply;

/* Every TableState is the first member of one of these. */
typedef struct HeldState
{
	TableState state;
	MemoryContext context; /* that holds it and its pin */
	const IceTable *table; /* lasts at least as long */
	Oid relid;
	const char *name;
	CacheKey key;
	const char *pointer_version;
	Bytes packed_pointer;
	CacheTime sent;			  /* when its pointer was requested */
	struct HeldState *origin; /* whose metadata and storage it borrows, or NULL */
	CachePin *pin;			  /* of the metadata, unless that is borrowed */
	PointerReply reply;
	int references;

	List *previews; /* preview.c's, with the storage through which their own files are read */
	Storage *uncached_storage;

	bool is_transactional; /* see catalog_is_transactional() */
	bool is_uncommitted;   /* its pointer is a row that this transaction may have changed */
	bool from_cache;	   /* the catalog was not asked for the statement that loaded it */
	bool in_use;		   /* by more than the planner */
	bool was_read;
	bool was_left; /* the statement has moved on to a newer one */
} HeldState;

typedef enum StateDemand
{
	STATE_WITHIN_TTL,
	STATE_FROM_CATALOG,
	STATE_REFRESH, /* from the catalog, and outdating every other */
	STATE_AWAITED, /* from the catalog, for no statement */
	STATE_COMMIT,  /* the same, for an IceTable that outlasts the state and may have been dropped */
	STATE_PREFETCH /* like STATE_AWAITED, and kept from the cache until state_offer() */
} StateDemand;

static inline HeldState *
held_state_of(const TableState *state)
{
	return (HeldState *) state;
}

/* The state that has the metadata's pin and the pointer. */
extern const HeldState *state_origin(const HeldState *held);

/* An empty state, in a new child of the current memory context.  It leaves that one current. */
extern HeldState *state_begin(const IceTable *table);

/* How long before that time its pointer was requested. */
extern double state_age_ms(const HeldState *held, CacheTime at);

/* Both make a child of the current memory context, with no references yet. */
extern HeldState *state_load(const IceTable *table, StateDemand demand);
extern HeldState *state_borrow(const IceTable *table, HeldState *origin);

/* Stores a blob of the state's, in the shared cache unless the state is uncommitted. */
extern CachePin *state_cache(const HeldState *held, const CacheKey *key, Bytes blob);

/* for_commit.c: whether this transaction called resolve_note_uncommitted() for that group. */
extern bool group_is_uncommitted(uint64 group);

extern void state_allow_caching_of_data(const HeldState *held);

/* Offers the state's pointer to the cache, which may have a newer one by now. */
extern void state_offer(const HeldState *held);

/* Outdates every pointer of the table that has been requested so far, but for this one. */
extern void state_outdate_others(HeldState *held);

/* A state with references lives until the last is dropped, or else to the transaction's end. */
extern void state_reference(HeldState *held);
extern void state_unreference(HeldState *held);

/* Releases the pin early, when the transaction is over but its memory is not yet freed. */
extern void state_unpin(HeldState *held);

#endif
