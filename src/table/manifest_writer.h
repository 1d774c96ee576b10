/*
 * manifest_writer.h
 *		Encoding manifests and manifest lists of versions 2 and 3.
 */
#ifndef ICE_MANIFEST_WRITER_H
#define ICE_MANIFEST_WRITER_H

#include "table/definition.h"
#include "table/new_file.h"

/* A sequence number that is left to be the commit's. */
#define SEQUENCE_OF_COMMIT INT64CONST(-1)

/* The snapshot that files are written for. */
typedef struct SnapshotTarget
{
	int format_version;
	const TableDefinition *definition;
	int64 snapshot_id;
	bool compresses;
} SnapshotTarget;

/* All that a manifest says of a file. */
typedef struct ManifestRecord
{
	EntryStatus status;
	int64 snapshot_id; /* that added it; not looked at unless the status is "existing" */
	int64 data_sequence_number;
	int64 file_sequence_number; /* -1: the commit's if the file is added, and else not known */
	int64 first_row_id;			/* or -1 */
	NewFile file;
	const char *format_name;
	Bytes key_metadata;
	int equality_id_count;
	const int32 *equality_ids;
} ManifestRecord;

extern ManifestRecord manifest_record_of_new(const NewFile *file, int64 data_sequence_number);

/* Whether the file's partition tuple can be written again without changing its meaning. */
extern bool content_file_can_be_copied(const ContentFile *file, const IcePartitionSpec *spec);

/* Allocates, and points into the file's manifest.  An error if the above is false. */
extern ManifestRecord manifest_record_of_existing(const ContentFile *file,
												  const IcePartitionSpec *spec, EntryStatus status);

/* A writer, and its results, live in the memory context in which it was created. */
typedef struct ManifestWriter ManifestWriter;

extern ManifestWriter *manifest_writer_create(const SnapshotTarget *target, const char *path,
											  const IcePartitionSpec *spec, bool holds_deletes);
extern void manifest_writer_add(ManifestWriter *writer, const ManifestRecord *record);

/* About how large the file is by now. */
extern int64 manifest_writer_size(const ManifestWriter *writer);

/*
 * Returns the file's content.  *listed, which is one palloc'd chunk in the current memory context,
 * has SEQUENCE_OF_COMMIT where its numbers are not known yet.
 */
extern Bytes manifest_writer_finish(ManifestWriter *writer, const ManifestFile **listed);

/* What one attempt to commit adds to a SnapshotTarget. */
typedef struct ListNumbers
{
	int64 parent_id;
	int64 sequence_number;
	int64 first_row_id; /* -1 assigns no row ids */
	int64 added_rows;	/* out: how many were assigned */
} ListNumbers;

/* Whether a list of version 2 can name the manifest; version 1 may lack what that requires. */
extern bool manifest_can_be_listed(const ManifestFile *listed);

extern Bytes manifest_list_encode(const SnapshotTarget *target, const char *path,
								  const ManifestFile *const *manifests, int count,
								  ListNumbers *numbers);

#endif
