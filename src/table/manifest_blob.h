/*
 * manifest_blob.h
 *		The layout of a decoded manifest.  Private to table/.
 *
 * Metrics are stored by column and partition tuples side by side, so that pruning reads little
 * memory, and reads it in order.  Positions count from the start of the blob; 0 is nothing.
 */
#ifndef ICE_MANIFEST_BLOB_H
#define ICE_MANIFEST_BLOB_H

#include "table/manifest.h"

/* What few files have. */
typedef struct EntryDetails
{
	int64 content_offset;
	int64 content_size;
	FlatRef format_name; /* of FORMAT_OTHER */
	FlatRef referenced_data_file;
	FlatRef equality_ids;
	FlatRef key_metadata;
} EntryDetails;

typedef struct ManifestEntry
{
	int64 record_count;
	int64 file_size;
	int64 snapshot_id; /* ICE_NO_SNAPSHOT: inherited */
	int64 sequence_number;
	int64 file_sequence_number; /* or -1 */
	int64 first_row_id;			/* if inherited, counted from the manifest's */
	uint32 path;
	uint32 details;
	uint32 split_offsets; /* int64s, of which the first counts the others */
	int32 sort_order_id;
	uint8 content;
	uint8 format;
	bool inherits_sequence_number;
	bool inherits_file_sequence_number;
	bool inherits_first_row_id;
	bool has_partition;
} ManifestEntry;

/* A field of the partition tuples, as it is stored. */
typedef struct TupleField
{
	int32 id; /* or ICE_NO_FIELD_ID */
	IceType type;
} TupleField;

typedef struct TupleValue
{
	union
	{
		int64 integer;
		double real;
		uint32 position; /* of bytes, or of a decimal's int128 */
	};
	uint32 length;
	bool is_null;
} TupleValue;

/*
 * One field's metrics.  An entry's are packed as the lower and the upper bound, the counts of
 * values, NULLs and NaNs, and the size.  Counts and the bounds' lengths are raised by 1.
 */
typedef struct MetricsColumn
{
	int32 field_id;
	FlatRef starts; /* per entry, a uint32: its place in `packed`, or 0; trailing 0s are left out */
	FlatRef packed;
} MetricsColumn;

/* Lies at the start of the blob. */
struct Manifest
{
	int32 spec_id; /* from the file's header */
	bool has_data_files;
	bool has_delete_files;
	bool has_empty_files;
	bool lacks_sequence_numbers; /* of files that it did not add */
	int64 inheriting_rows;		 /* of files without a first_row_id */
	FlatRef entries;			 /* the live ones */
	FlatRef tuple_fields;
	FlatRef tuple_values; /* entry by entry */
	FlatRef metrics;	  /* by ascending field id */
};

#define MANIFEST_REF(member) ((int) offsetof(Manifest, member))

static inline const void *
manifest_at(const Manifest *manifest, uint32 position)
{
	return (const char *) manifest + position;
}

static inline const ManifestEntry *
content_file_entry(const ContentFile *file)
{
	return (const ManifestEntry *) flat_array(&file->manifest->entries) + file->index;
}

/* The integers, both inclusive, outside of which a leaf cannot hold. */
typedef struct IntegerRange
{
	int64 least;
	int64 greatest;
} IntegerRange;

/*
 * Quick first passes of pruning, for types that are held in 32 or 64 bits.  They clear the flags
 * of files whose partition value or bounds plainly lie outside the range, and leave all others.
 */
extern void partitions_sift(const Manifest *manifest, const IcePartitionSpec *spec, int index,
							IntegerRange range, bool *candidates);
extern void metrics_sift(const Manifest *manifest, int32 field_id, IceType type, IntegerRange range,
						 bool *candidates);

/* The maps of a manifest entry. */
typedef enum MetricKind
{
	METRIC_SIZES,
	METRIC_VALUES,
	METRIC_NULLS,
	METRIC_NANS,
	METRIC_LOWER_BOUNDS,
	METRIC_UPPER_BOUNDS,
	METRIC_KIND_COUNT
} MetricKind;

typedef struct MetricsBuilder MetricsBuilder;

extern MetricsBuilder *metrics_builder_create(void);

/* Adds the next entry's metrics, from a row of the vectors of its maps. */
extern void metrics_builder_add(MetricsBuilder *builder, Vector *const *maps, int row);
extern void metrics_builder_store(const MetricsBuilder *builder, StringInfo blob);

/* The specification's spelling, in upper case, of a format that we know. */
extern const char *file_format_name(FileFormat format);

#endif
