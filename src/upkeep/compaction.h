/*
 * compaction.h
 *		Choosing the data files that are worth rewriting, and the delete files that then can go.
 */
#ifndef ICE_COMPACTION_H
#define ICE_COMPACTION_H

#include "resolve/resolve.h"

typedef struct Compaction Compaction;

typedef struct CompactionGoal
{
	const Predicate *filter;
	int64 target_size; /* of a file */
	int64 batch_size;  /* of the files that one commit replaces */
} CompactionGoal;

typedef struct CompactionSize
{
	int64 files;
	int64 bytes;
	int batches;
} CompactionSize;

/* In the current memory context. */
extern Compaction *compaction_plan(const TableVersion *version, CompactionGoal goal);
extern CompactionSize compaction_size(const Compaction *compaction);

/* Batches are numbered from 0. */
extern bool compaction_batch_has(const Compaction *compaction, int batch, const char *path);

/*
 * Whether a delete file of the version applies to no data file that stays.  False for one that
 * names a single rewritten file, since it goes with that.
 */
extern bool compaction_leaves_unused(const Compaction *compaction, const ContentFile *deletes,
									 const IcePartitionSpec *spec);

#endif
