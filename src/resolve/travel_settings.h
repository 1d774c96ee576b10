/*
 * travel_settings.h
 *		What iceberg_fdw.snapshot and iceberg_fdw.as_of ask of a table.  For this folder only.
 */
#ifndef ICE_TRAVEL_SETTINGS_H
#define ICE_TRAVEL_SETTINGS_H

#include "resolve/resolve.h"

/* A choice of snapshot, and who made it. */
typedef struct TravelTarget
{
	SnapshotSelector selector;
	const char *chosen_by; /* NULL: nobody, so the table is read as it is now */
	bool for_all_tables;
} TravelTarget;

/* An error if a setting is malformed, whichever table its faulty part is about. */
extern TravelTarget travel_settings_target(Oid relid);

#endif
