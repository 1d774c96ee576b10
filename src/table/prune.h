/*
 * prune.h
 *		Which manifests and files a predicate can do without.
 *
 * Each function returns false only if no row can pass.  `projected` is the row predicate after
 * partition_spec_project().
 */
#ifndef ICE_PRUNE_H
#define ICE_PRUNE_H

#include "table/manifest.h"

/* By the manifest's counts of live files and its partition summaries. */
extern bool manifest_might_match(const ManifestFile *listed, const IcePartitionSpec *spec,
								 const Predicate *projected);

extern bool partition_might_match(const ContentFile *file, const IcePartitionSpec *spec,
								  const Predicate *projected);

/* By a data file's counts and bounds.  `mapping` is the table's name mapping, or NULL. */
extern bool metrics_might_match(const ContentFile *file, const Predicate *rows,
								const NameMapping *mapping);

#endif
