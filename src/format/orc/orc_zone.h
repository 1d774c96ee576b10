/*
 * orc_zone.h
 *		The rules of the time zone in which an ORC stripe was written.
 */
#ifndef ICE_ORC_ZONE_H
#define ICE_ORC_ZONE_H

#include "base/bytes.h"

typedef struct OrcZone OrcZone;

/* Whether a name means UTC.  A stripe that names no zone counts as written in UTC. */
extern bool orc_zone_is_utc(Bytes name);

/*
 * Loads a zone from the system's tzdata.  `as_java` asks for the offsets of Java's TimeZone, which
 * knows no history before 1900.
 */
extern OrcZone *orc_zone_load(Bytes name, bool as_java);

/* Seconds east of Greenwich at an instant, given in seconds since 1970 and within 2^60 of it. */
extern int32 orc_zone_offset(OrcZone *zone, int64 instant);

#endif
