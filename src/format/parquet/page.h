/*
 * page.h
 *		The pages of a Parquet column chunk, one at a time.
 *
 * A page's content is read only when it is asked for, and decompressed only when that is needed.
 * All Bytes returned are padded as bit_unpack.h says.
 */
#ifndef ICE_PARQUET_PAGE_H
#define ICE_PARQUET_PAGE_H

#include "format/codec.h"
#include "format/parquet/metadata.h"

/* Memory that is used again for page after page. */
typedef struct PageBuffer
{
	MemoryContext context;
	uint8 *data;
	size_t capacity;
} PageBuffer;

/* Makes room for `size` bytes and padding, keeping the first `kept` bytes. */
extern uint8 *page_buffer_reserve(PageBuffer *buffer, size_t size, size_t kept);

typedef struct PageReader
{
	ByteSource *source;
	Codec codec;
	int64 start; /* of the chunk */
	int64 end;
	int64 read_limit; /* nothing is read ahead beyond this */
	bool keeps_pages; /* few rows are read, so decompressed pages are worth caching */

	PageBuffer window; /* a piece of the file */
	ByteRange window_range;

	/* The current data page */
	ParquetPageHeader header;
	int64 header_offset;
	int64 content_offset;
	bool is_verified;
	PageBuffer plain;
	KeptPiece kept;

	int64 dictionary_end; /* it lies before this, if there is one */
	bool has_dictionary;
	int64 dictionary_offset; /* of its content */
	ParquetPageHeader dictionary_header;
	PageBuffer dictionary_stored;
	PageBuffer dictionary_plain;
	KeptPiece dictionary_kept;
	Bytes dictionary; /* without data until it is decompressed */
} PageReader;

/* Its buffers are allocated in the current memory context. */
extern void page_reader_init(PageReader *pages, ByteSource *source);

extern void page_reader_start_chunk(PageReader *pages, const ColumnChunk *chunk);

/* Makes the page whose header is at `offset` the next. */
extern void page_reader_seek(PageReader *pages, int64 offset, int64 read_limit);

/* Reads the header of the next data page, and ends the life of the last one's Bytes. */
extern void page_reader_next(PageReader *pages);

/* The levels of a version 2 page, which are never compressed: repetition, then definition. */
extern Bytes page_reader_levels(PageReader *pages);

/* Decompresses the values of a version 2 page, or the whole of a version 1 page. */
extern Bytes page_reader_content(PageReader *pages);

/* Whether the chunk has a dictionary, which is read now if reading has not come by it. */
extern bool page_reader_find_dictionary(PageReader *pages);

/* Decompresses the dictionary page.  The result lives until the next chunk starts. */
extern Bytes page_reader_dictionary(PageReader *pages);

#endif
