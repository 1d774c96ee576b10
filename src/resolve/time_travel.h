/*
 * time_travel.h
 *		Which snapshot of a state a scan reads.  For this folder only.
 */
#ifndef ICE_TIME_TRAVEL_H
#define ICE_TIME_TRAVEL_H

#include "datatype/timestamp.h"

#include "resolve/travel_settings.h"

typedef struct TimeTravel
{
	TravelTarget target;
	TravelTarget pin; /* the table's own, if a setting has to agree with it */
} TimeTravel;

/* Weighs `selector` (may be NULL), the settings and the options, and checks what is allowed. */
extern TimeTravel time_travel_plan(const IceTable *table, const SnapshotSelector *selector);

/* Whether newer metadata than this, which was current at `known_until`, may give another answer. */
extern bool time_travel_needs_newer(const TimeTravel *travel, const TableMetadata *metadata,
									TimestampTz known_until);

/* A time that has not come yet gives the present, but not silently. */
extern void time_travel_warn_if_future(const TimeTravel *travel, const IceTable *table,
									   const TableMetadata *metadata);

/* NULL only for the present of an empty table.  Otherwise an error says what is available. */
extern const IceSnapshot *time_travel_snapshot(const TimeTravel *travel, const IceTable *table,
											   const TableState *state);

#endif
