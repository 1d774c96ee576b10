/*
 * upkeep.h
 *		Maintenance of a table.  Each operation reports its progress and its result as NOTICEs.
 *
 * The caller has checked that the user may change the table.
 */
#ifndef ICE_UPKEEP_H
#define ICE_UPKEEP_H

#include "resolve/resolve.h"

typedef struct Retention
{
	int64 age_ms; /* what is younger stays */
	bool is_dry_run;
} Retention;

/* `filter` is a SQL condition on the foreign table's columns, or NULL. */
extern void upkeep_optimize(const IceTable *table, const char *filter);

extern void upkeep_expire_snapshots(const IceTable *table, Retention retention);
extern void upkeep_remove_orphans(const IceTable *table, Retention retention);
extern void upkeep_roll_back(const IceTable *table, int64 snapshot_id);

#endif
