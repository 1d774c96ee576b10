/*
 * manifests.c
 *		A state's manifest lists and manifests, through the shared cache.
 *
 * A stream works in windows.  It claims those of a window's manifests that nobody has or is
 * fetching, downloads them together, and stores them all before it returns the first.  So it never
 * holds a claim while it waits for another's, or while its caller, perhaps an idle cursor, runs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/task.h"
#include "options/settings.h"
#include "resolve/manifests.h"
#include "resolve/preview.h"
#include "resolve/state.h"
#include "resolve/table_key.h"

/* A window ends at either limit. */
#define WINDOW_FILES_PER_REQUEST 4
#define WINDOW_BYTES ((int64) 16 * 1024 * 1024)

/* A task that has been loading manifests for this long lets the others have a turn. */
#define WARMING_TURN (20 * CACHE_TIME_PER_MS)

/* A file on its way into the cache. */
typedef struct CachedFile
{
	const IceSnapshot *snapshot; /* that names it, if it is a manifest list */
	const ManifestFile *listed;	 /* its entry in that list, if it is a manifest */
	const char *path;
	CacheKey key;
	const Manifest *previewed; /* if it has not been committed; then there is no pin */
	CachePin *pin;
	CacheClaim *claim;
	Download *download;
	MemoryContext scratch; /* of the download and its decoding */
} CachedFile;

struct ManifestStream
{
	const HeldState *held;
	const ManifestFile *const *listed;
	int count;
	int next;

	MemoryContext window_context;
	CachedFile *window;
	int window_start;
	int window_end;
};

static CacheKey
file_cache_key(const HeldState *held, const char *path, bool is_list)
{
	const char *uuid = table_metadata_uuid(held->state.metadata);

	/* Without a UUID, nothing shows that the table is still the one that had this file before. */
	return table_file_key(&held->key, is_list ? CACHED_MANIFEST_LIST : CACHED_MANIFEST,
						  uuid[0] != '\0' ? uuid : held->pointer_version, path);
}

/* One of `snapshot` and `listed` is NULL. */
static void
file_initialize(CachedFile *file, const HeldState *held, const IceSnapshot *snapshot,
				const ManifestFile *listed)
{
	const char *path = flat_target(snapshot != NULL ? &snapshot->manifest_list : &listed->path);

	*file = (CachedFile){.snapshot = snapshot, .listed = listed, .path = path};
	file->key = file_cache_key(held, path, listed == NULL);
}

static void
file_check(const CachedFile *file, Bytes blob)
{
	if (file->listed != NULL)
		manifest_check(manifest_of(blob), file->listed);
	else
		manifest_list_check(manifest_list_of(blob), file->snapshot);
}

static void
file_start_download(CachedFile *file, const HeldState *held)
{
	MemoryContext caller_context = CurrentMemoryContext;

	file->scratch =
		AllocSetContextCreate(caller_context, "iceberg_fdw manifest", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(file->scratch);
	file->download = storage_start_download(held->state.storage, file->path);
	MemoryContextSwitchTo(caller_context);
}

/*
 * A manifest list that is cut off between two blocks looks valid.  A summary alone is too often
 * wrong to refuse it, so the parent's list is asked.  That bypasses the cache: we hold a claim.
 */
static void
list_check_complete(const HeldState *held, const IceSnapshot *snapshot, const ManifestList *list)
{
	const IceSnapshot *parent = table_metadata_snapshot(held->state.metadata, snapshot->parent_id);
	const char *path = parent != NULL ? flat_target(&parent->manifest_list) : NULL;
	Bytes content;

	if (path != NULL && manifest_list_falls_short(list, snapshot) &&
		storage_try_read_file(held->state.storage, path, &content))
		manifest_list_check_with_parent(list, snapshot,
										manifest_list_of(manifest_list_decode(content, path)));
}

static void
file_finish_download(CachedFile *file, const HeldState *held)
{
	MemoryContext caller_context = MemoryContextSwitchTo(file->scratch);
	Bytes content = storage_finish_download(file->download);
	Bytes blob = file->listed != NULL ? manifest_decode(content, file->path)
									  : manifest_list_decode(content, file->path);

	/* A file that was cut short may decode, and must not outlive its repair in the cache. */
	file_check(file, blob);
	if (file->snapshot != NULL)
		list_check_complete(held, file->snapshot, manifest_list_of(blob));
	MemoryContextSwitchTo(caller_context);
	file->pin = state_cache(held, &file->key, blob);
	cache_claim_release(file->claim);
	MemoryContextDelete(file->scratch);
}

/* Pins a file, waiting for whoever is fetching it. */
static void
file_load(CachedFile *file, const HeldState *held)
{
	file->pin = cache_acquire(&file->key, &file->claim);
	if (file->pin != NULL)
	{
		cache_count_saved_request();
		return;
	}
	file_start_download(file, held);
	file_finish_download(file, held);
}

const ManifestList *
manifest_list_load(const TableState *state, const IceSnapshot *snapshot)
{
	const HeldState *held = held_state_of(state);
	MemoryContext caller_context = CurrentMemoryContext;
	const ManifestList *previewed = preview_manifest_list(state, snapshot);
	ErrorScope error_scope;
	CachedFile file;

	if (previewed != NULL)
		return previewed;
	if (flat_target(&snapshot->manifest_list) == NULL)
		return manifest_list_of(manifest_list_of_snapshot(snapshot));
	settings_configure_cache();
	error_scope_push(&error_scope, "foreign table", held->name);

	/* After an error, a portal's own context outlives its children. */
	MemoryContextSwitchTo(
		AllocSetContextCreate(caller_context, "iceberg_fdw manifest list", ALLOCSET_SMALL_SIZES));
	file_initialize(&file, held, snapshot, NULL);
	file_load(&file, held);
	file_check(&file, cache_pin_bytes(file.pin));
	MemoryContextSwitchTo(caller_context);
	error_scope_pop(&error_scope);
	return manifest_list_of(cache_pin_bytes(file.pin));
}

ManifestStream *
manifest_stream_open(const TableState *state, const ManifestFile *const *listed, int count)
{
	ManifestStream *stream = palloc0(sizeof(ManifestStream));

	stream->held = held_state_of(state);
	stream->listed = listed;
	stream->count = count;
	stream->window_context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw manifests",
												   ALLOCSET_DEFAULT_SIZES);
	return stream;
}

static int
window_size(const ManifestStream *stream)
{
	int limit = Min(stream->count - stream->next,
					WINDOW_FILES_PER_REQUEST * ice_settings.max_concurrent_requests);
	int64 bytes = 0;
	int size = 0;

	while (size < limit && bytes < WINDOW_BYTES)
	{
		int64 length = stream->listed[stream->next + size++]->length;

		bytes += Min(Max(length, 0), WINDOW_BYTES);
	}
	return size;
}

/* Leaves without a pin only the files that other processes are fetching. */
static void
window_fill(ManifestStream *stream)
{
	int size = window_size(stream);

	stream->window = palloc(size * sizeof(CachedFile));
	for (int i = 0; i < size; i++)
	{
		CachedFile *file = &stream->window[i];

		file_initialize(file, stream->held, NULL, stream->listed[stream->next + i]);
		file->previewed = preview_manifest(&stream->held->state, file->listed);
		if (file->previewed != NULL)
			continue;
		file->pin = cache_try_acquire(&file->key, &file->claim);
		if (file->pin != NULL)
			cache_count_saved_request();
		if (file->claim != NULL)
			file_start_download(file, stream->held);
	}
	for (int i = 0; i < size; i++)
		if (stream->window[i].download != NULL)
			file_finish_download(&stream->window[i], stream->held);
	stream->window_start = stream->next;
	stream->window_end = stream->next + size;
}

static const Manifest *
stream_load_next(ManifestStream *stream)
{
	CachedFile *file;

	if (stream->next == stream->window_end)
		window_fill(stream);
	file = &stream->window[stream->next - stream->window_start];
	if (file->previewed != NULL)
		return file->previewed;
	if (file->pin == NULL)
		file_load(file, stream->held);
	file_check(file, cache_pin_bytes(file->pin));
	return manifest_of(cache_pin_bytes(file->pin));
}

const Manifest *
manifest_stream_next(ManifestStream *stream, const ManifestFile **listed)
{
	MemoryContext caller_context;
	ErrorScope error_scope;
	const Manifest *manifest;

	CHECK_FOR_INTERRUPTS();
	if (stream->next == stream->window_end)
		MemoryContextReset(stream->window_context);
	else if (stream->window[stream->next - 1 - stream->window_start].pin != NULL)
		cache_release(stream->window[stream->next - 1 - stream->window_start].pin);
	if (stream->next == stream->count)
		return NULL;

	settings_configure_cache();
	error_scope_push(&error_scope, "foreign table", stream->held->name);
	caller_context = MemoryContextSwitchTo(stream->window_context);
	manifest = stream_load_next(stream);
	MemoryContextSwitchTo(caller_context);
	error_scope_pop(&error_scope);
	*listed = stream->listed[stream->next++];
	return manifest;
}

void
manifests_prime(const TableState *state, const char *path, Bytes content, bool is_list)
{
	CacheKey key = file_cache_key(held_state_of(state), path, is_list);

	settings_configure_cache();
	if (ice_settings.metadata_cache_enabled)
		cache_release(cache_insert(&key, is_list ? manifest_list_decode(content, path)
												 : manifest_decode(content, path)));
}

void
manifests_warm(const TableState *state, const IceSnapshot *snapshot)
{
	const ManifestFile *files;
	int count = manifest_list_files(manifest_list_load(state, snapshot), &files);
	const ManifestFile **listed = palloc(count * sizeof(ManifestFile *));
	CacheTime turn_began = cache_clock();
	ManifestStream *stream;
	const ManifestFile *loaded;

	for (int i = 0; i < count; i++)
		listed[i] = &files[i];
	stream = manifest_stream_open(state, listed, count);
	while (manifest_stream_next(stream, &loaded) != NULL)
		if (current_task != NULL && cache_clock() - turn_began >= WARMING_TURN)
		{
			current_task->suspend(NULL, NULL);
			turn_began = cache_clock();
		}
}
