/*
 * file_walk.h
 *		Visiting the files in some of a snapshot's manifests.
 */
#ifndef ICE_FILE_WALK_H
#define ICE_FILE_WALK_H

#include "resolve/manifests.h"

/* A manifest that is being visited. */
typedef struct OpenManifest
{
	const ManifestFile *listed;
	const Manifest *manifest;
	const IcePartitionSpec *spec;
	int file_count;
} OpenManifest;

/*
 * Visits those manifests of a snapshot (NULL: none) that `wants`, which may be NULL, says yes to.
 * What `visit` allocates is freed after each; the ManifestFiles last as in manifests.h.
 */
extern void manifests_visit(const TableState *state, const IceSnapshot *snapshot,
							bool (*wants)(const ManifestFile *listed, void *arg),
							void (*visit)(const OpenManifest *manifest, void *arg), void *arg);

static inline ContentFile
open_manifest_file(const OpenManifest *open, int index)
{
	ContentFile file;

	manifest_get_file(open->manifest, open->listed, index, &file);
	return file;
}

#endif
