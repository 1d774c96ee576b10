/*
 * file_settings.h
 *		What a table's properties say about the files that are written to it.
 */
#ifndef ICE_FILE_SETTINGS_H
#define ICE_FILE_SETTINGS_H

#include "commit/write.h"
#include "format/parquet/writer.h"

/* How much a manifest tells about a field; if positive, the length at which bounds are cut. */
#define METRICS_NONE (-1)
#define METRICS_COUNTS 0
#define METRICS_FULL PG_INT32_MAX

typedef struct FieldMetricsMode
{
	int32 field_id;
	int mode;
} FieldMetricsMode;

typedef struct FileSettings
{
	TableWrite *write;
	FileContent content;
	const IceField *schema;
	int64 target_size;
	ParquetOptions parquet;
	int mode_count;
	FieldMetricsMode *modes;

	const char *folder;
	bool hashes_paths;
	bool names_partitions;
	const char *name_prefix; /* that no other write has */
	int file_count;
} FileSettings;

extern int64 file_settings_target_size(const TableMetadata *metadata);

/* For data files or position delete files of that schema, in the current memory context. */
extern FileSettings *file_settings_create(TableWrite *write, FileContent content,
										  const IceField *schema);

extern int file_settings_metrics_mode(const FileSettings *settings, int32 field_id);

/*
 * Creates the next file, which the write then owns.  `spec` is NULL if it is of no one partition.
 */
extern ByteSink *file_settings_create_file(FileSettings *settings, const IcePartitionSpec *spec,
										   const IceValue *partition, const char *extension,
										   const char **path);

#endif
