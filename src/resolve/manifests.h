/*
 * manifests.h
 *		A state's manifest lists and manifests, through the shared cache.
 *
 * What these return is pinned until the memory context that was current is reset, or for less
 * where a function says so.
 */
#ifndef ICE_MANIFESTS_H
#define ICE_MANIFESTS_H

#include "resolve/resolve.h"

extern const ManifestList *manifest_list_load(const TableState *state, const IceSnapshot *snapshot);

/* Manifests in the given order.  Those that are not cached are downloaded ahead, many at once. */
typedef struct ManifestStream ManifestStream;

extern ManifestStream *manifest_stream_open(const TableState *state,
											const ManifestFile *const *listed, int count);

/*
 * The next manifest, checked against its entry in the list, which is stored in *listed; NULL at
 * the end.  Releases the one before, so that memory does not grow with the table.
 */
extern const Manifest *manifest_stream_next(ManifestStream *stream, const ManifestFile **listed);

/* Puts a manifest or a manifest list that has just been committed into the cache. */
extern void manifests_prime(const TableState *state, const char *path, Bytes content, bool is_list);

/* Brings all of a snapshot's manifests into the cache. */
extern void manifests_warm(const TableState *state, const IceSnapshot *snapshot);

#endif
