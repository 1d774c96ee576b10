/*
 * manifest.h
 *		Manifest lists and manifests, decoded into flat blobs that are used in place.
 *
 * A blob depends on its file alone, not on the table's schema or on the snapshot that names it,
 * so that it can be cached by path.  Inheritance and types are applied when it is read.
 */
#ifndef ICE_MANIFEST_H
#define ICE_MANIFEST_H

#include "table/metadata.h"

typedef struct ManifestList ManifestList;
typedef struct Manifest Manifest;

/* An entry of a manifest list.  Lies in the blob.  Counts and ids are -1 when absent. */
typedef struct ManifestFile
{
	FlatRef path;
	int64 length; /* sometimes wrong */
	int32 spec_id;
	bool holds_deletes;
	int64 sequence_number; /* 0 in v1 */
	int64 min_sequence_number;
	int64 added_snapshot_id;
	int64 first_row_id;
	int64 added_files, existing_files, deleted_files;
	int64 added_rows, existing_rows, deleted_rows;
	FlatRef summaries; /* a PartitionSummary per partition field, or none at all */
} ManifestFile;

/* Lies in the blob.  Bounds are in the binary single-value form, or refer to nothing. */
typedef struct PartitionSummary
{
	int8 contains_null; /* 0, 1, or -1 when absent */
	int8 contains_nan;
	FlatRef lower;
	FlatRef upper;
} PartitionSummary;

typedef enum FileContent
{
	CONTENT_DATA = 0,
	CONTENT_POSITION_DELETES = 1, /* deletion vectors too, whose format is FORMAT_PUFFIN */
	CONTENT_EQUALITY_DELETES = 2
} FileContent;

typedef enum EntryStatus
{
	STATUS_EXISTING,
	STATUS_ADDED,
	STATUS_DELETED
} EntryStatus;

/* A live data or delete file, after inheritance.  Points into the manifest's blob. */
typedef struct ContentFile
{
	FileContent content;
	FileFormat format;
	const char *format_name;
	const char *path;
	int64 record_count; /* -1 where an old import of Avro files did not count */
	int64 file_size;	/* sometimes wrong */
	int32 spec_id;
	int64 snapshot_id; /* that added it */
	int64 data_sequence_number;
	int64 file_sequence_number; /* or -1 */
	int64 first_row_id;			/* or -1 */
	bool is_encrypted;

	const char *referenced_data_file; /* or NULL */
	int64 content_offset;			  /* or -1 */
	int64 content_size;				  /* or -1 */
	int equality_id_count;
	const int32 *equality_ids;

	/* Where the partition tuple and the metrics are. */
	const Manifest *manifest;
	int index;
} ContentFile;

/* What only `$files` and pruning ask for.  Each pointer is NULL if there is none. */
typedef struct FileLayout
{
	int32 sort_order_id; /* or -1 */
	Bytes key_metadata;
	int split_offset_count;
	const int64 *split_offsets;
} FileLayout;

/* A file's metrics for one field.  An absent count is -1, and an absent bound has no data. */
typedef struct ColumnMetrics
{
	int32 field_id;
	int64 size;
	int64 values;
	int64 nulls;
	int64 nans;
	Bytes lower; /* in the binary single-value form */
	Bytes upper;
} ColumnMetrics;

#define NO_COLUMN_METRICS ((ColumnMetrics){.size = -1, .values = -1, .nulls = -1, .nans = -1})

/* Both return a palloc'd blob. */
extern Bytes manifest_list_decode(Bytes file, const char *path);
extern Bytes manifest_decode(Bytes file, const char *path);

/* The list of an old v1 snapshot that names its manifests itself; their spec_id is -1. */
extern Bytes manifest_list_of_snapshot(const IceSnapshot *snapshot);

static inline const ManifestList *
manifest_list_of(Bytes blob)
{
	return (const ManifestList *) blob.data;
}

static inline const Manifest *
manifest_of(Bytes blob)
{
	return (const Manifest *) blob.data;
}

/* Returns how many there are. */
extern int manifest_list_files(const ManifestList *list, const ManifestFile **files);

/* Raises a corruption error if the list is empty although its snapshot added files. */
extern void manifest_list_check(const ManifestList *list, const IceSnapshot *snapshot);

/* Whether the list has fewer live files than the snapshot's summary, which may itself be wrong. */
extern bool manifest_list_falls_short(const ManifestList *list, const IceSnapshot *snapshot);

/*
 * For a list that falls short.  If it also lacks files that the parent snapshot had and this one
 * does not say it removed, raises a corruption error after an append, and else a WARNING.
 */
extern void manifest_list_check_with_parent(const ManifestList *list, const IceSnapshot *snapshot,
											const ManifestList *parent);

/* Raises a corruption error if the manifest has other entries than its list says. */
extern void manifest_check(const Manifest *manifest, const ManifestFile *listed);

/* From the list, or else from the manifest's header. */
extern int32 manifest_spec_id(const Manifest *manifest, const ManifestFile *listed);

/* Live files only: entries with the status "deleted" are left out. */
extern int manifest_file_count(const Manifest *manifest);
extern void manifest_get_file(const Manifest *manifest, const ManifestFile *listed, int index,
							  ContentFile *file);

extern FileLayout content_file_layout(const ContentFile *file);

/* The fields for which any file of the manifest has metrics are numbered by ascending id. */
extern int manifest_metrics_count(const Manifest *manifest);
extern int32 manifest_metrics_field_id(const Manifest *manifest, int number);

/* A file's metrics by that number, and by field id.  False if it has none for the field. */
extern bool content_file_metrics_at(const ContentFile *file, int number, ColumnMetrics *metrics);
extern bool content_file_metrics(const ContentFile *file, int32 field_id, ColumnMetrics *metrics);

/*
 * The file's value for spec->fields[index], in that field's result type.  False if the manifest
 * does not tell it, or tells it in a type that cannot be converted.
 */
extern bool content_file_try_partition_value(const ContentFile *file, const IcePartitionSpec *spec,
											 int index, IceValue *value);

/* Likewise, but NULL if the manifest does not tell it, and an error if it cannot be converted. */
extern IceValue content_file_partition_value(const ContentFile *file, const IcePartitionSpec *spec,
											 int index);

/*
 * Appends bytes that are equal for two files exactly when their spec and partition tuple are,
 * also if a type was promoted between their commits.
 */
extern void content_file_append_partition_key(StringInfo out, const ContentFile *file,
											  const IcePartitionSpec *spec);

/* The partition tuple as a JSON object, keyed by the partition fields' names. */
extern void content_file_append_partition_json(StringInfo out, const ContentFile *file,
											   const IcePartitionSpec *spec);

/* What the file's metrics say about a top-level field.  Bounds point into the blob. */
extern void content_file_stats(const ContentFile *file, int32 field_id, IceType type,
							   FieldStats *stats);

#endif
