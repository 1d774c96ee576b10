/*
 * orc_stats.h
 *		What an ORC file's statistics prove.
 */
#ifndef ICE_ORC_STATS_H
#define ICE_ORC_STATS_H

#include "format/orc/orc_footer.h"

/* The statistics of one stripe. */
typedef struct OrcStripeStats
{
	const OrcFile *file;
	int64 row_count;
	int column_count; /* 0 if there are none */
	Bytes *columns;
	bool written_in_utc; /* false also while the writer's time zone is not known */
} OrcStripeStats;

/* Encoded statistics, one for each stripe; NULL if the file has none that can be trusted. */
extern Bytes *orc_stats_read(OrcFile *file);

extern OrcStripeStats orc_stats_of_stripe(const OrcFile *file, int stripe, Bytes encoded);

/* A GroupStatsLookup, whose group is an OrcStripeStats. */
extern void orc_stats_lookup(const FileField *field, void *group, FieldStats *stats);

/* About how many bytes a row of the wanted fields takes in vectors; 0 if the file does not say. */
extern double orc_stats_row_width(const OrcFile *file, const FileField *schema);

#endif
