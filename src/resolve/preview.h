/*
 * preview.h
 *		A snapshot that only its own transaction can read: a state's, with its pending writes.
 *
 * Its manifest list and its new manifests are one blob in the memory of that state.  They never
 * enter the shared cache, and nor does anything of the files that they add.
 */
#ifndef ICE_PREVIEW_H
#define ICE_PREVIEW_H

#include "resolve/resolve.h"
#include "table/update.h"

typedef struct PreviewRequest
{
	const IceTable *table;
	const TableState *state;
	const char *branch;
	Snapshot statement; /* as in resolve.h */
} PreviewRequest;

/* Tells sets of writes apart. */
typedef struct PreviewKey
{
	int count; /* 0: the statement sees none */
	uint64 last;
} PreviewKey;

typedef struct PreviewBuilder PreviewBuilder;

typedef struct PreviewSource
{
	PreviewKey (*find)(const PreviewRequest *request);

	/* Adds the snapshot's files to the builder.  NULL if the writes cancel out. */
	const NewSnapshot *(*build)(const PreviewRequest *request, PreviewBuilder *builder);
} PreviewSource;

/* NULL until this process has written something. */
extern const PreviewSource *preview_source;

/* Takes an encoded manifest or manifest list. */
extern void preview_add_file(PreviewBuilder *builder, const char *path, Bytes content,
							 bool is_list);

/* Whether the statement sees writes of its transaction. */
extern bool preview_is_needed(const PreviewRequest *request);

/* The snapshot with those writes, which lasts as long as the state; NULL if they change nothing. */
extern const IceSnapshot *preview_snapshot(const PreviewRequest *request);

/* The rest is for this folder.  Each finds nothing for what is not part of a preview. */
extern const ManifestList *preview_manifest_list(const TableState *state,
												 const IceSnapshot *snapshot);
extern const Manifest *preview_manifest(const TableState *state, const ManifestFile *listed);
extern Bytes preview_export(const TableState *state, const IceSnapshot *snapshot);

/* Makes an exported blob the state's, without copying it. */
extern const IceSnapshot *preview_import(const IceTable *table, const TableState *state,
										 Bytes blob);

#endif
