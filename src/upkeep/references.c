/*
 * references.c
 *		Walking snapshots, into a set of the hashes of paths.
 *
 * A false match only keeps a file, so the set errs on that side: it ignores a path's scheme, bucket
 * and repeated slashes, and follows local links.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/bytes_map.h"
#include "base/json.h"
#include "commit/file_walk.h"
#include "evidence/progress.h"
#include "storage/path.h"
#include "upkeep/references.h"

typedef struct HashEntry
{
	uint64 hash;
	char status;
} HashEntry;

#define SH_PREFIX hashes
#define SH_ELEMENT_TYPE HashEntry
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"
#include "table/update.h"

#define FIRST_CAPACITY 256

struct References
{
	hashes_hash *paths;

	/* The exact paths of lists and manifests, since one that is skipped in error loses files. */
	BytesMap *walked;
};

typedef struct Walk
{
	const TableState *state;
	References *found;
	const References *known; /* files to pass over, or NULL */
	ReferenceVisitor visit;	 /* or NULL */
	void *arg;
} Walk;

static uint64
path_hash(const char *path)
{
	const char *rest = path_normalize(path);
	uint64 hash = 0;

	if (path_is_relative(rest) || (path_has_dots(rest) && !path_is_local(rest)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot tell which file the relative path \"%s\" names",
					   string_for_message(path)),
				errdetail("Nothing was deleted."));
	if (path_is_local(rest))
		rest = path_resolve_local(rest);
	else
	{
		rest += path_scheme_length(rest) + 1;
		if (strncmp(rest, "//", 2) == 0)
			rest += 2 + strcspn(rest + 2, "/");
	}
	for (rest += strspn(rest, "/"); *rest != '\0'; rest += strspn(rest, "/"))
	{
		size_t length = strcspn(rest, "/");

		hash = hash_bytes_extended((const unsigned char *) rest, (int) length, hash);
		rest += length;
	}
	return hash;
}

References *
references_create(void)
{
	References *references = palloc(sizeof(References));

	*references =
		(References){hashes_create(CurrentMemoryContext, FIRST_CAPACITY, NULL), bytes_map_create()};
	return references;
}

bool
references_have(const References *references, const char *path)
{
	return hashes_lookup(references->paths, path_hash(path)) != NULL;
}

static void
walk_file(Walk *walk, const char *path, FileRole role)
{
	uint64 hash = path_hash(path);
	bool was_there;

	CHECK_FOR_INTERRUPTS();
	if (walk->known != NULL && hashes_lookup(walk->known->paths, hash) != NULL)
		return;
	hashes_insert(walk->found->paths, hash, &was_there);
	if (!was_there && walk->visit != NULL)
		walk->visit(path, role, walk->arg);
}

/* Whether what that list or manifest names is still to be walked. */
static bool
walk_enters(Walk *walk, const char *path, FileRole role)
{
	Bytes key = bytes_of_string(path);

	if (bytes_map_get(walk->found->walked, key) != NULL ||
		(walk->known != NULL && bytes_map_get(walk->known->walked, key) != NULL))
		return false;
	*bytes_map_slot(walk->found->walked, key) = walk;
	walk_file(walk, path, role);
	return true;
}

static bool
wants_manifest(const ManifestFile *listed, void *walk)
{
	return walk_enters(walk, flat_target(&listed->path), ROLE_MANIFEST);
}

static void
walk_manifest(const OpenManifest *manifest, void *walk)
{
	for (int i = 0; i < manifest->file_count; i++)
		walk_file(walk, open_manifest_file(manifest, i).path, ROLE_CONTENT);
}

/* A reader gives such a list the benefit of the doubt, which a deletion cannot. */
static void
require_whole_list(const TableState *state, const IceSnapshot *snapshot)
{
	if (manifest_list_falls_short(manifest_list_load(state, snapshot), snapshot))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the manifest list of snapshot " INT64_FORMAT
					   " has fewer files than its summary counts",
					   snapshot->id),
				errdetail("It may have been cut off, so nothing was deleted."));
}

static void
walk_snapshot(Walk *walk, const IceSnapshot *snapshot)
{
	const char *list = flat_target(&snapshot->manifest_list);

	if (list != NULL && !walk_enters(walk, list, ROLE_MANIFEST_LIST))
		return;
	if (walk->known == NULL)
		require_whole_list(walk->state, snapshot);
	manifests_visit(walk->state, snapshot, wants_manifest, walk_manifest, walk);
}

/* The snapshots to walk: those among the ids, or else the others. */
typedef struct Choice
{
	const int64 *ids;
	int count;
	bool is_among;
} Choice;

static bool
is_chosen(Choice choice, int64 id)
{
	return snapshot_ids_have(choice.ids, choice.count, id) == choice.is_among;
}

/* The decoded metadata does not keep the paths of statistics files, which readers never open. */
static void
walk_statistics(Walk *walk, Choice choice)
{
	Bytes file = storage_read_file(walk->state->storage, walk->state->metadata_location);
	JsonSlicer members = json_slicer(table_metadata_text(file), JSON_KIND_OBJECT, "table metadata");

	while (json_slicer_next(&members))
	{
		const JsonNode *files;

		if (!json_slicer_at(&members, "statistics") &&
			!json_slicer_at(&members, "partition-statistics"))
			continue;
		files = json_tree_parse(members.value, "statistics");
		for (int i = 0; i < json_node_length(files, "statistics"); i++)
		{
			if (is_chosen(choice, json_get_int64(json_node_at(files, i), "snapshot-id")))
				walk_file(walk, json_get_string(json_node_at(files, i), "statistics-path"),
						  ROLE_STATISTICS);
		}
	}
}

static void
walk_snapshots(Walk *walk, Choice choice)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw walk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const IceSnapshot *snapshots;
	int count = table_metadata_snapshots(walk->state->metadata, &snapshots);
	TimestampTz reported_at = 0;

	for (int i = 0; i < count; i++)
	{
		if (is_chosen(choice, snapshots[i].id))
			walk_snapshot(walk, &snapshots[i]);
		MemoryContextReset(scratch);
		if (progress_is_due(&reported_at))
			ereport(NOTICE, errmsg("looked at %d of %d snapshots", i + 1, count));
	}
	walk_statistics(walk, choice);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
references_add_kept(References *references, const TableState *state, const int64 *left_out,
					int left_out_count)
{
	Walk walk = {state, references};
	const MetadataLogEntry *log;
	int count = table_metadata_log(state->metadata, &log);

	walk_file(&walk, state->metadata_location, ROLE_METADATA);
	for (int i = 0; i < count; i++)
		walk_file(&walk, flat_target(&log[i].file), ROLE_METADATA);
	walk_snapshots(&walk, (Choice){left_out, left_out_count, false});
}

void
references_visit_others(const References *references, const TableState *state,
						const int64 *snapshots, int count, ReferenceVisitor visit, void *arg)
{
	walk_snapshots(&(Walk){state, references_create(), references, visit, arg},
				   (Choice){snapshots, count, true});
}
