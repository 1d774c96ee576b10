/*
 * byte_source.h
 *		Random access to one file, wherever it lies.
 *
 * storage/ implements this and format/ reads through it.  A source releases what it holds when
 * the memory context that it was opened in is reset or deleted.
 */
#ifndef ICE_BYTE_SOURCE_H
#define ICE_BYTE_SOURCE_H

#include "base/bytes.h"

typedef struct ByteRange
{
	int64 offset;
	int64 length;
} ByteRange;

static inline int64
range_end(ByteRange range)
{
	return range.offset + range.length;
}

typedef struct ByteSource ByteSource;

/* What readers work out from a file, and keep for later ones under the offset that it came from. */
typedef enum PieceKind
{
	PIECE_PAGE_DIRECTORY,
	PIECE_PAGE /* decompressed */
} PieceKind;

typedef struct KeptPiece
{
	Bytes bytes;
	void *pin; /* NULL if none is held */
} KeptPiece;

typedef struct PieceCache PieceCache;

struct PieceCache
{
	KeptPiece (*recall)(PieceCache *cache, PieceKind kind, int64 offset);
	void (*keep)(PieceCache *cache, PieceKind kind, int64 offset, Bytes bytes);
	void (*release)(void *pin);
};

struct ByteSource
{
	const char *path; /* for messages */
	int64 size;		  /* as the store reports it; -1 until known */

	/* Use the functions below in place of these. */
	Bytes (*tail)(ByteSource *source, size_t length);
	void (*read)(ByteSource *source, int64 offset, size_t length, uint8 *into);
	void (*expect)(ByteSource *source, const ByteRange *ranges, int count);	 /* may be NULL */
	void (*foresee)(ByteSource *source, const ByteRange *ranges, int count); /* may be NULL */

	PieceCache *cache; /* or NULL */

	/* Tells apart files that had one path.  Known with the size, in a source that has a cache. */
	const char *version;
};

/*
 * The file's last `length` bytes, or all of a shorter file; valid as long as the source.  This
 * also makes source->size known, at no further request: sizes in manifests are sometimes wrong.
 */
extern Bytes byte_source_tail(ByteSource *source, size_t length);

/* The file's real size. */
extern int64 byte_source_size(ByteSource *source);

/* Whether the range has bytes, and all of them lie inside the file. */
extern bool byte_source_holds(ByteSource *source, ByteRange range);

/* Read exactly that range, after checking it.  The second form allocates. */
extern void byte_source_read(ByteSource *source, int64 offset, int64 length, uint8 *into);
extern Bytes byte_source_fetch(ByteSource *source, int64 offset, int64 length);

/*
 * Announces the ranges that will be read next, each from front to back in pieces of any size
 * (with skips, and small steps back), in place of those announced before.  A remote source
 * fetches them together and ahead of need, within bounded memory.
 */
extern void byte_source_expect(ByteSource *source, const ByteRange *ranges, int count);

/* Tells which ranges are likely to be announced next, so that their beginnings can be fetched. */
extern void byte_source_foresee(ByteSource *source, const ByteRange *ranges, int count);

/*
 * Releases what `piece` holds, and looks for another, which lives at most as long as the source.
 * Its bytes are aligned, and must not be changed.
 */
extern bool byte_source_recall(ByteSource *source, PieceKind kind, int64 offset, KeptPiece *piece);
extern void byte_source_release(ByteSource *source, KeptPiece *piece);

/* Offers a copy to the cache, if there is one. */
extern void byte_source_keep(ByteSource *source, PieceKind kind, int64 offset, Bytes bytes);

/* A source over bytes that the caller keeps. */
extern ByteSource *byte_source_in_memory(Bytes bytes, const char *path);

#endif
