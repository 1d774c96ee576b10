/*
 * file_plan.h
 *		The files of a snapshot that a predicate leaves to be read, one at a time.
 */
#ifndef ICE_FILE_PLAN_H
#define ICE_FILE_PLAN_H

#include "resolve/resolve.h"

/* The files of a pruned manifest count as pruned by partition. */
typedef struct PruneCounters
{
	int64 manifests;
	int64 manifests_pruned;
	int64 files;
	int64 files_pruned_by_partition;
	int64 files_pruned_by_metrics;
} PruneCounters;

typedef struct FilePlan FilePlan;

/* Plans the data files, or else the delete files, in the current memory context. */
extern FilePlan *file_plan_begin(const TableVersion *version, const Predicate *predicate,
								 bool deletes, PruneCounters *counters);

/* False at the end.  The file is valid until the next call, and the spec as long as the plan. */
extern bool file_plan_next(FilePlan *plan, ContentFile *file, const IcePartitionSpec **spec);

/* Visits all that such a plan gives.  What `visit` allocates is freed after each file. */
typedef void (*FileVisitor)(void *arg, const ContentFile *file, const IcePartitionSpec *spec);

extern void file_plan_visit(const TableVersion *version, const Predicate *predicate, bool deletes,
							FileVisitor visit, void *arg);

/* The last file's place in the snapshot: ascending, and with this many low bits zero. */
#define FILE_POSITION_SPARE_BITS 10

extern uint64 file_plan_position(const FilePlan *plan);

/* How many row groups of a data file can be told apart in those bits: 1 if it does not say. */
extern int file_group_count(const ContentFile *file);

#endif
