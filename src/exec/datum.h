/*
 * datum.h
 *		Single values as PostgreSQL's Datums.  A value that PostgreSQL cannot hold is an error.
 */
#ifndef ICE_DATUM_H
#define ICE_DATUM_H

#include "datatype/timestamp.h"

#include "base/value.h"

/* From Iceberg's epoch, 1970, to PostgreSQL's, 2000. */
#define EPOCH_DIFFERENCE_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define EPOCH_DIFFERENCE_MICROS (EPOCH_DIFFERENCE_DAYS * USECS_PER_DAY)

/* Both check the text, and convert it to the database's encoding. */
extern Datum text_datum_from_utf8(Bytes text);
extern Datum jsonb_datum_from_utf8(const char *json);

extern Datum bytea_datum_from_bytes(Bytes bytes);
extern Datum numeric_datum_from_unscaled(int128 unscaled, int scale);
extern Datum date_datum_from_unix_days(int64 days);
extern Datum timestamp_datum_from_unix_micros(int64 micros);
extern Datum timestamptz_datum_from_unix_ms(int64 milliseconds);

#endif
