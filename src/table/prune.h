/*
 * prune.h
 *		Which manifests and files a predicate can do without.
 *
 * `projected` is the row predicate after partition_spec_project().
 */
#ifndef ICE_PRUNE_H
#define ICE_PRUNE_H

#include "table/manifest.h"

/* False only if its counts of live files or its partition summaries prove that no row passes. */
extern bool manifest_might_match(const ManifestFile *listed, const IcePartitionSpec *spec,
								 const Predicate *projected);

/*
 * Whether the table has a name mapping that lacks the field.  A file without ids then reads as
 * NULL there, though its metrics may have been taken from a column of that name.
 */
extern bool field_is_hidden(const NameMapping *mapping, int32 id);

/*
 * These judge all of a manifest's files together: by their partitions, and data files by their
 * counts and bounds.  `candidates` has a flag for each file, which they clear if no row of it can
 * pass.  They return how many they cleared.  `mapping` is the table's name mapping, or NULL.
 */
extern int manifest_prune_by_partition(const Manifest *manifest, const IcePartitionSpec *spec,
									   const Predicate *projected, bool *candidates);
extern int manifest_prune_by_metrics(const Manifest *manifest, const Predicate *rows,
									 const NameMapping *mapping, bool *candidates);

/* False only if the metrics of an equality delete file prove that it deletes no row that passes. */
extern bool equality_deletes_might_match(const ContentFile *file, const Predicate *rows);

#endif
