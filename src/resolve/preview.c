/*
 * preview.c
 *		A snapshot that only its own transaction can read.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "resolve/for_commit.h"
#include "resolve/preview.h"
#include "resolve/state.h"

typedef struct FlatManifest
{
	FlatRef path;
	FlatRef blob;
} FlatManifest;

/* Lies at the start of the blob. */
typedef struct FlatPreview
{
	IceSnapshot snapshot;
	FlatRef list;
	FlatRef manifests; /* FlatManifests */
} FlatPreview;

typedef struct Preview
{
	PreviewKey key;
	Bytes blob; /* empty if the writes cancel out */
} Preview;

typedef struct DecodedManifest
{
	const char *path;
	Bytes blob;
} DecodedManifest;

struct PreviewBuilder
{
	MemoryContext context;
	Bytes list;
	List *manifests; /* of DecodedManifest */
};

const PreviewSource *preview_source;

static const FlatPreview *
flat_preview(const Preview *preview)
{
	return (const FlatPreview *) preview->blob.data;
}

void
preview_add_file(PreviewBuilder *builder, const char *path, Bytes content, bool is_list)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->context);

	if (is_list)
		builder->list = manifest_list_decode(content, path);
	else
	{
		DecodedManifest *manifest = palloc(sizeof(DecodedManifest));

		*manifest = (DecodedManifest){pstrdup(path), manifest_decode(content, path)};
		builder->manifests = lappend(builder->manifests, manifest);
	}
	MemoryContextSwitchTo(caller);
}

/* Unlike a string, an array is aligned. */
static void
add_blob(StringInfo outer, int ref, Bytes inner)
{
	int position = flat_add_array(outer, ref, inner.length, 1);

	memcpy(outer->data + position, inner.data, inner.length);
}

static Bytes
preview_flatten(const PreviewBuilder *builder, const NewSnapshot *snapshot)
{
	StringInfoData blob;
	ListCell *cell;
	int position;

	initStringInfo(&blob);
	flat_reserve(&blob, sizeof(FlatPreview));
	FLAT_AT(&blob, FlatPreview, 0)->snapshot =
		(IceSnapshot){snapshot->id, snapshot->parent_id, snapshot->sequence_number,
					  snapshot->timestamp_ms, snapshot->schema_id};
	add_blob(&blob, offsetof(FlatPreview, list), builder->list);
	position = flat_add_array(&blob, offsetof(FlatPreview, manifests),
							  list_length(builder->manifests), sizeof(FlatManifest));
	foreach (cell, builder->manifests)
	{
		const DecodedManifest *manifest = lfirst(cell);

		flat_add_string(&blob, position + (int) offsetof(FlatManifest, path), manifest->path);
		add_blob(&blob, position + (int) offsetof(FlatManifest, blob), manifest->blob);
		position += sizeof(FlatManifest);
	}
	return bytes_make(blob.data, blob.len);
}

/* In the state's memory context. */
static Preview *
preview_attach(const IceTable *table, HeldState *held, PreviewKey key, Bytes blob)
{
	Preview *preview = palloc(sizeof(Preview));

	*preview = (Preview){key, blob};
	if (blob.length > 0 && held->uncached_storage == NULL)
		held->uncached_storage = resolve_make_storage(table, &held->state);
	held->previews = lappend(held->previews, preview);
	return preview;
}

static Preview *
preview_build(const PreviewRequest *request, PreviewKey key)
{
	HeldState *held = held_state_of(request->state);
	PreviewBuilder builder = {
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw preview", ALLOCSET_DEFAULT_SIZES)};
	MemoryContext caller = MemoryContextSwitchTo(builder.context);
	const NewSnapshot *snapshot = preview_source->build(request, &builder);
	Preview *preview;

	MemoryContextSwitchTo(held->context);
	preview = preview_attach(held->table, held, key,
							 snapshot != NULL ? preview_flatten(&builder, snapshot)
											  : bytes_make(NULL, 0));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(builder.context);
	return preview;
}

bool
preview_is_needed(const PreviewRequest *request)
{
	return preview_source != NULL && preview_source->find(request).count > 0;
}

const IceSnapshot *
preview_snapshot(const PreviewRequest *request)
{
	PreviewKey key = preview_source != NULL ? preview_source->find(request) : (PreviewKey){0};
	const Preview *preview = NULL;
	ListCell *cell;

	if (key.count == 0)
		return NULL;
	foreach (cell, held_state_of(request->state)->previews)
	{
		const Preview *known = lfirst(cell);

		if (known->key.count == key.count && known->key.last == key.last)
			preview = known;
	}
	if (preview == NULL)
		preview = preview_build(request, key);
	return preview->blob.length > 0 ? &flat_preview(preview)->snapshot : NULL;
}

/* The state's preview in whose blob something lies, or NULL. */
static const Preview *
preview_around(const TableState *state, const void *part)
{
	ListCell *cell;

	foreach (cell, held_state_of(state)->previews)
	{
		const Preview *preview = lfirst(cell);

		if ((uintptr_t) part - (uintptr_t) preview->blob.data < preview->blob.length)
			return preview;
	}
	return NULL;
}

const ManifestList *
preview_manifest_list(const TableState *state, const IceSnapshot *snapshot)
{
	const Preview *preview = preview_around(state, snapshot);

	return preview != NULL ? flat_array(&flat_preview(preview)->list) : NULL;
}

const Manifest *
preview_manifest(const TableState *state, const ManifestFile *listed)
{
	const Preview *preview = preview_around(state, listed);
	const FlatRef *manifests = preview != NULL ? &flat_preview(preview)->manifests : NULL;

	for (uint32 i = 0; manifests != NULL && i < manifests->count; i++)
	{
		const FlatManifest *manifest = (const FlatManifest *) flat_array(manifests) + i;

		if (strcmp(flat_array(&manifest->path), flat_array(&listed->path)) == 0)
			return flat_array(&manifest->blob);
	}
	return NULL;
}

Bytes
preview_export(const TableState *state, const IceSnapshot *snapshot)
{
	const Preview *preview = snapshot != NULL ? preview_around(state, snapshot) : NULL;

	return preview != NULL ? preview->blob : bytes_make(NULL, 0);
}

const IceSnapshot *
preview_import(const IceTable *table, const TableState *state, Bytes blob)
{
	return &flat_preview(preview_attach(table, held_state_of(state), (PreviewKey){0}, blob))
				->snapshot;
}

ByteSource *
resolve_open_file(const TableState *state, const char *path, int64 expected_size, int64 added_by)
{
	const HeldState *held = held_state_of(state);
	Storage *storage = state->storage;
	ListCell *cell;

	foreach (cell, held->previews)
	{
		const Preview *preview = lfirst(cell);

		if (preview->blob.length > 0 && flat_preview(preview)->snapshot.id == added_by)
			storage = held->uncached_storage;
	}
	return storage_open_file(storage, path, expected_size, added_by);
}
