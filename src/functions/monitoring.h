/*
 * monitoring.h
 *		What the monitoring functions share: who sees what, and making rows.
 */
#ifndef ICE_MONITORING_H
#define ICE_MONITORING_H

#include "nodes/execnodes.h"

/* Whether the caller has the privileges of pg_monitor, and so sees every row. */
extern bool caller_is_monitor(void);

/* Whether the caller has SELECT on the whole table.  False if that has been dropped. */
extern bool caller_may_read(Oid relid);

extern Datum interval_of_microseconds(int64 microseconds);

/* Each is NULL unless it is known; text for a null pointer, and a time for 0. */
extern NullableDatum cell_text(const char *text);
extern NullableDatum cell_time(TimestampTz time);
extern NullableDatum cell_bool(bool value, bool is_known);
extern NullableDatum cell_int64(int64 value, bool is_known);
extern NullableDatum cell_interval(int64 microseconds, bool is_known);

/* Adds a row to the result of a function that has called InitMaterializedSRF(). */
extern void cells_return(const ReturnSetInfo *result, const NullableDatum *cells, int count);

#endif
