/*
 * store.h
 *		The shared memory of the registry and the logs' queues.  For this folder only.
 *
 * It is apart from the cache's, so that a cache that is full or off costs no evidence.
 */
#ifndef ICE_EVIDENCE_STORE_H
#define ICE_EVIDENCE_STORE_H

#include "storage/lwlock.h"
#include "utils/dsa.h"

#include "evidence/log_queue.h"

#define REGISTRY_BUCKETS 16384
#define REGISTRY_LOCKS 16

/* Records one after another.  Positions only grow, and are taken modulo the size. */
typedef struct Ring
{
	LWLock lock;
	dsa_pointer bytes;
	uint64 size;
	uint64 oldest;
	uint64 first_pending; /* no record before it waits for a writer */
	uint64 end;
	int64 lost;
} Ring;

typedef struct EvidenceStore
{
	int32 run; /* random: tells this run's events from those of other runs and instances */
	pg_atomic_uint64 last_event_id;
	Ring rings[LOG_QUEUE_COUNT];

	pg_atomic_uint32 table_count;
	LWLock table_locks[REGISTRY_LOCKS]; /* by bucket */
	dsa_pointer tables[REGISTRY_BUCKETS];
} EvidenceStore;

/* NULL if there is no memory for it. */
extern EvidenceStore *store_get(void);

/* InvalidDsaPointer if there is no room.  The caller holds no LWLock. */
extern dsa_pointer store_allocate(size_t size);

/* Accepts InvalidDsaPointer. */
extern void store_free(dsa_pointer pointer);
extern void *store_address(dsa_pointer pointer);

#endif
