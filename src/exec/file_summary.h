/*
 * file_summary.h
 *		What manifests prove about a data file, so that a scan may do without reading it.
 */
#ifndef ICE_FILE_SUMMARY_H
#define ICE_FILE_SUMMARY_H

#include "table/manifest.h"

typedef struct FileFacts
{
	const ContentFile *file;
	const IcePartitionSpec *spec;
	const NameMapping *name_mapping; /* the table's, or NULL */
} FileFacts;

/* A FieldStatsLookup over FileFacts: by an identity partition value, or else by the metrics. */
extern void file_facts_stats(const Predicate *leaf, void *arg, FieldStats *stats);

/* A field whose least or greatest values are looked for. */
typedef struct ScanGoal
{
	const IceField *field; /* of an integer layout */
	bool greatest;
	bool nulls_first; /* NULL beats every value */
} ScanGoal;

typedef struct FileSummary
{
	const char *path; /* valid only while an advisor without goals is asked */
	int64 record_count;
	bool all_rows_count; /* none is deleted, and all pass the scan's predicate */
	FieldStats goal_stats[FLEXIBLE_ARRAY_MEMBER];
} FileSummary;

/* Lets the user of a scan steer it. */
typedef struct ScanAdvisor
{
	/* The files with the most promising bounds for each goal are read first. */
	int goal_count;
	const ScanGoal *goals;

	/* Asked before a file is read.  True if it has all that it needs of the file without that. */
	bool (*settle)(void *arg, const FileSummary *summary);

	/* If not NULL, asked as a file is opened: which rows still matter.  It prunes row groups. */
	const Predicate *(*bar)(void *arg);

	void *arg;
} ScanAdvisor;

extern size_t file_summary_size(const ScanAdvisor *advisor);

/* Takes no deletes into account. */
extern void file_summary_fill(FileSummary *summary, const ScanAdvisor *advisor, FileFacts *facts,
							  const Predicate *predicate);

/* The best that a file's rows may be for a goal, as a number that is greater when better. */
extern int128 goal_promise(const ScanGoal *goal, const FieldStats *stats);

#endif
