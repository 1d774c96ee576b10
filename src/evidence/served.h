/*
 * served.h
 *		What a foreign table serves of its metadata, and what the registry keeps of that.
 */
#ifndef ICE_SERVED_H
#define ICE_SERVED_H

#include "datatype/timestamp.h"

#include "options/options.h"
#include "table/metadata.h"

/* The snapshot that a foreign table reads without time travel. */
typedef struct ServedSnapshot
{
	int64 id;				  /* or ICE_NO_SNAPSHOT */
	TimestampTz committed_at; /* after a rollback, when it became current again */
} ServedSnapshot;

extern ServedSnapshot served_snapshot(const TableOptions *options, const TableMetadata *metadata);

/* When the first commit after `earlier` was made, as far as the metadata still tells. */
extern TimestampTz served_superseded_at(const TableOptions *options, const TableMetadata *metadata,
										ServedSnapshot earlier);

/* The table's UUID and as much of its current schema as decides its columns, and the inverse. */
extern Bytes served_schema_pack(const TableMetadata *metadata);
extern const IceField *served_schema_unpack(Bytes packed, const char **uuid);

#endif
