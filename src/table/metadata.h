/*
 * metadata.h
 *		A table's metadata file, decoded into a flat blob that is used in place.
 *
 * Strings point into the blob and are UTF-8.  Trees (schemas, specs, the name mapping) are built
 * in the current memory context on each call.
 */
#ifndef ICE_METADATA_H
#define ICE_METADATA_H

#include "base/flat.h"
#include "format/file_reader.h"
#include "table/partition.h"

#define ICE_NO_SNAPSHOT INT64CONST(-1)

typedef struct TableMetadata TableMetadata;

/* Lies in the blob: use it through a pointer only. */
typedef struct IceSnapshot
{
	int64 id;
	int64 parent_id; /* or ICE_NO_SNAPSHOT */
	int64 sequence_number;
	int64 timestamp_ms;
	int32 schema_id;		/* or -1 */
	FlatRef manifest_list;	/* a string; nothing in old v1 snapshots, which have `manifests` */
	FlatRef manifests;		/* FlatRefs to strings */
	FlatRef operation;		/* a string, or nothing */
	FlatRef packed_summary; /* see snapshot_summary_json() */
} IceSnapshot;

typedef struct SnapshotLogEntry
{
	int64 timestamp_ms;
	int64 snapshot_id;
} SnapshotLogEntry;

/* An earlier metadata file.  Lies in the blob. */
typedef struct MetadataLogEntry
{
	int64 timestamp_ms;
	FlatRef file;
} MetadataLogEntry;

/* Lies in the blob. */
typedef struct TableProperty
{
	FlatRef key;
	FlatRef value; /* a string, or nothing */
} TableProperty;

/* A branch or tag.  Lies in the blob.  Retention settings are -1 when absent. */
typedef struct SnapshotRef
{
	FlatRef name;
	bool is_branch;
	int64 snapshot_id;
	int64 max_ref_age_ms;
	int64 min_snapshots_to_keep;
	int64 max_snapshot_age_ms;
} SnapshotRef;

/* The JSON of a metadata file, which may be gzipped. */
extern Bytes table_metadata_text(Bytes file);

/* Decodes a metadata file, gzipped or not, into a palloc'd blob.  Refuses what we cannot read. */
extern Bytes table_metadata_decode(Bytes file, const char *path);

static inline const TableMetadata *
table_metadata_of(Bytes blob)
{
	return (const TableMetadata *) blob.data;
}

extern int table_metadata_format_version(const TableMetadata *metadata);
extern const char *table_metadata_uuid(const TableMetadata *metadata); /* "" if it has none */
extern const char *table_metadata_location(const TableMetadata *metadata);
extern int64 table_metadata_last_updated_ms(const TableMetadata *metadata);
extern const char *table_metadata_property(const TableMetadata *metadata, const char *key);

extern const IceField *table_metadata_current_schema(const TableMetadata *metadata);

/* All schemas, in the file's order. */
extern int table_metadata_schema_count(const TableMetadata *metadata);
extern const IceField *table_metadata_schema_at(const TableMetadata *metadata, int index);

/* NULL if there is none of that id. */
extern const IceField *table_metadata_schema(const TableMetadata *metadata, int32 schema_id);

/*
 * The newest schema that has this field at some depth, looking at the current one first, or
 * NULL.  Dropped fields live on in partition specs and equality deletes.
 */
extern const IceField *table_metadata_schema_with_field(const TableMetadata *metadata, int32 id);

/* The field's type in that schema, or ICE_UNKNOWN. */
extern IceType table_metadata_field_type(const TableMetadata *metadata, int32 id);

/* An error if there is none of that id. */
extern const IcePartitionSpec *table_metadata_spec(const TableMetadata *metadata, int32 spec_id);

/* NULL if the table has none. */
extern const NameMapping *table_metadata_name_mapping(const TableMetadata *metadata);

/* Each is NULL if there is none.  "main" is a ref of every table that has a current snapshot. */
extern const IceSnapshot *table_metadata_current_snapshot(const TableMetadata *metadata);
extern const IceSnapshot *table_metadata_snapshot(const TableMetadata *metadata, int64 id);
extern const SnapshotRef *table_metadata_ref(const TableMetadata *metadata, const char *name);

/* Whole arrays, in the file's order.  Each returns its length. */
extern int table_metadata_snapshots(const TableMetadata *metadata, const IceSnapshot **snapshots);
extern int table_metadata_snapshot_log(const TableMetadata *metadata, const SnapshotLogEntry **log);
extern int table_metadata_refs(const TableMetadata *metadata, const SnapshotRef **refs);
extern int table_metadata_log(const TableMetadata *metadata, const MetadataLogEntry **log);
extern int table_metadata_properties(const TableMetadata *metadata,
									 const TableProperty **properties);

/* A field's distinct values by the newest statistics file, and the snapshot counted; or 0. */
extern int64 table_metadata_distinct_count(const TableMetadata *metadata, int32 field_id,
										   const IceSnapshot **counted);

/* The summary, but for its operation, as a palloc'd JSON object; NULL if there is none. */
extern char *snapshot_summary_json(const IceSnapshot *snapshot);

/* A figure of the summary, such as "total-records", or -1.  Writers do get these wrong. */
extern int64 snapshot_summary_count(const IceSnapshot *snapshot, const char *name);

#endif
