/*
 * metadata_blob.h
 *		The layout of decoded table metadata.  Private to table/.
 */
#ifndef ICE_METADATA_BLOB_H
#define ICE_METADATA_BLOB_H

#include "table/metadata.h"
#include "table/schema.h"

typedef struct FlatSchema
{
	int32 id;
	FlatField root;
} FlatSchema;

typedef struct FlatPartitionField
{
	PartitionField field; /* but for its name */
	FlatRef name;
} FlatPartitionField;

typedef struct FlatSpec
{
	int32 id;
	FlatRef fields;
} FlatSpec;

/* Finds a snapshot by its id. */
typedef struct SnapshotKey
{
	int64 id;
	int32 index;
} SnapshotKey;

typedef struct DistinctCount
{
	int64 field_id;
	int64 count;
} DistinctCount;

/* Lies at the start of the blob. */
struct TableMetadata
{
	int32 format_version;
	int32 current_schema; /* an index */
	int64 current_snapshot_id;
	int64 last_updated_ms;
	FlatRef uuid;
	FlatRef location;
	FlatRef schemas;	   /* FlatSchemas */
	FlatRef specs;		   /* FlatSpecs */
	FlatRef name_mapping;  /* a FlatMapping, or nothing */
	FlatRef properties;	   /* TableProperties */
	FlatRef snapshots;	   /* IceSnapshots */
	FlatRef snapshot_keys; /* SnapshotKeys, by ascending id */
	FlatRef snapshot_log;  /* SnapshotLogEntries */
	FlatRef metadata_log;  /* MetadataLogEntries */
	FlatRef refs;		   /* SnapshotRefs */
	FlatRef schema_text;   /* the current schema's JSON */
	FlatRef definition;	   /* a JSON object of the other members that definition.c reads */

	int64 statistics_snapshot_id;
	FlatRef distinct_counts; /* DistinctCounts, of that snapshot */
};

#define METADATA_REF(member) ((int) offsetof(TableMetadata, member))

/* Adds the snapshots of a JSON array, and their keys, to a blob. */
extern void snapshots_decode(StringInfo blob, Bytes array);

/* Adds the distinct counts of a JSON array of statistics files, after the snapshots. */
extern void statistics_decode(StringInfo blob, Bytes files);

/*
 * Of a partition or sort field; ICE_NO_FIELD_ID for a transform of several, of which we know none.
 */
extern int32 transform_source_id(const JsonNode *node);

/* Raises the error for a table that is encrypted. */
#define refuse_encrypted_table() ice_unsupported("encrypted Iceberg tables are not supported")

#endif
