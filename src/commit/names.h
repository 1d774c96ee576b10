/*
 * names.h
 *		Names, ids and times for what is written.
 */
#ifndef ICE_NAMES_H
#define ICE_NAMES_H

#include "options/options.h"
#include "table/metadata.h"

/* A version 4 UUID as text, palloc'd. */
extern char *random_uuid(void);

/* Positive. */
extern int64 random_snapshot_id(void);

/* Where a new manifest, manifest list or metadata file of that name goes. */
extern char *metadata_file_path(const TableMetadata *metadata, const char *name);

#define METADATA_COMPRESSION_PROPERTY "write.metadata.compression-codec"
#define METADATA_PATH_PROPERTY "write.metadata.path"

/* The name of a table's metadata file; `compression` is the table property, or NULL. */
extern char *metadata_file_name(const ServerOptions *server, int64 version,
								const char *compression);

/* Compresses a metadata file's content if its name says so. */
extern Bytes metadata_file_content(const char *path, Bytes json);

extern int64 unix_time_ms(void);

#endif
