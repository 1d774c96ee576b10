/*
 * piece_cache.c
 *		What readers have worked out from a file, in the shared cache.
 */
#include "postgres.h"

#include "options/settings.h"
#include "storage/storage_internal.h"

typedef struct FilePieces
{
	PieceCache ops;
	MemoryContext context;
	const ByteSource *source;
	Location location;
} FilePieces;

/* Starts a key that is this file's, as reached through this table and user mapping. */
void
storage_begin_file_key(const Location *location, StringInfo key)
{
	Bytes scope = location->storage->cache_scope.bytes;

	initStringInfo(key);
	appendBinaryStringInfo(key, (const char *) scope.data, (int) scope.length);
	appendBinaryStringInfo(key, location->path, (int) strlen(location->path) + 1);
	appendBinaryStringInfo(key, (const char *) &location->added_by, sizeof(location->added_by));
}

static CacheKey
piece_key(const FilePieces *pieces, PieceKind kind, int64 offset)
{
	const char *version = pieces->source->version;
	int64 piece[] = {kind, offset};
	StringInfoData key;

	storage_begin_file_key(&pieces->location, &key);
	appendBinaryStringInfo(&key, version, (int) strlen(version) + 1);
	appendBinaryStringInfo(&key, (const char *) piece, sizeof(piece));
	return cache_key(bytes_make(key.data, key.len), pieces->location.storage->cache_scope.group);
}

static KeptPiece
piece_recall(PieceCache *cache, PieceKind kind, int64 offset)
{
	const FilePieces *pieces = (FilePieces *) cache;
	CacheKey key = piece_key(pieces, kind, offset);
	MemoryContext caller = MemoryContextSwitchTo(pieces->context);
	CachePin *pin = cache_peek(&key);

	MemoryContextSwitchTo(caller);
	pfree(unconstify(uint8 *, key.bytes.data));
	return pin != NULL ? (KeptPiece){cache_pin_bytes(pin), pin} : (KeptPiece){0};
}

static void
piece_keep(PieceCache *cache, PieceKind kind, int64 offset, Bytes bytes)
{
	CacheKey key = piece_key((FilePieces *) cache, kind, offset);

	if (kind == PIECE_PAGE)
		cache_offer_spare(&key, bytes);
	else
		cache_release(cache_insert(&key, bytes));
	pfree(unconstify(uint8 *, key.bytes.data));
}

static void
piece_release(void *pin)
{
	cache_release(pin);
}

/* Gives a new source its cache, if the storage's files are cached. */
void
piece_cache_attach(ByteSource *source, const Location *location)
{
	FilePieces *pieces;

	if (location->storage->cache_scope.bytes.length == 0 || !ice_settings.metadata_cache_enabled)
		return;
	pieces = palloc(sizeof(FilePieces));
	*pieces = (FilePieces){
		{piece_recall, piece_keep, piece_release}, CurrentMemoryContext, source, *location};
	source->cache = &pieces->ops;
}
