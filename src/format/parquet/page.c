/*
 * page.c
 *		Reading, verifying and decompressing the pages of a Parquet column chunk.
 *
 * The chunk is read from front to back, as byte_source_expect() promises.  Whoever seeks past the
 * dictionary announces it as a range of its own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "format/parquet/bit_unpack.h"
#include "format/parquet/page.h"

/* Read beyond what is needed: the next header, or several small pages. */
#define READ_AHEAD 8192

/* Most headers fit in the first; only statistics of long strings make one longer. */
#define SHORT_HEADER_LENGTH 256
#define MAX_HEADER_LENGTH (64 * 1024 * 1024)

/* A shorter page is decompressed about as fast as it is found in the cache. */
#define MIN_KEPT_LENGTH 8192

/* By the number of the CompressionCodec. */
static const Codec page_codecs[] = {
	CODEC_NONE,	  CODEC_SNAPPY,		CODEC_GZIP, CODEC_LZO_HADOOP,
	CODEC_BROTLI, CODEC_LZ4_HADOOP, CODEC_ZSTD, CODEC_LZ4_BLOCK,
};

uint8 *
page_buffer_reserve(PageBuffer *buffer, size_t size, size_t kept)
{
	const size_t limit = MaxAllocSize - UNPACK_PADDING;
	uint8 *old = buffer->data;

	if (old != NULL && size <= buffer->capacity)
		return old;
	if (size > limit)
		ice_too_large("Parquet page of %zu bytes passes the limit of 1 GB", size);

	/* A chunk's pages are of about one size; some slack saves growing for each. */
	read_memory_check(size + size / 8);
	buffer->capacity = Min(size + size / 8, limit);
	buffer->data = MemoryContextAlloc(buffer->context, buffer->capacity + UNPACK_PADDING);
	if (old != NULL)
	{
		memcpy(buffer->data, old, kept);
		pfree(old);
	}
	return buffer->data;
}

void
page_reader_init(PageReader *pages, ByteSource *source)
{
	PageBuffer empty = {.context = CurrentMemoryContext};

	*pages = (PageReader){
		.source = source,
		.window = empty,
		.plain = empty,
		.dictionary_stored = empty,
		.dictionary_plain = empty,
	};
}

void
page_reader_start_chunk(PageReader *pages, const ColumnChunk *chunk)
{
	if (chunk->codec >= (int32) lengthof(page_codecs))
		ice_unsupported("Parquet compression codec %d is not supported", chunk->codec);
	pages->codec = page_codecs[chunk->codec];
	pages->start = chunk->range.offset;
	pages->end = pages->dictionary_end = range_end(chunk->range);
	pages->window_range = (ByteRange){chunk->range.offset, 0};
	pages->keeps_pages = false;
	pages->has_dictionary = false;
	pages->dictionary = bytes_make(NULL, 0);
	byte_source_release(pages->source, &pages->kept);
	byte_source_release(pages->source, &pages->dictionary_kept);
	page_reader_seek(pages, pages->start, pages->end);
}

void
page_reader_seek(PageReader *pages, int64 offset, int64 read_limit)
{
	pages->content_offset = offset;
	pages->header = (ParquetPageHeader){.type = PARQUET_ABSENT};
	pages->read_limit = Min(read_limit, pages->end);
}

/* At least `length` bytes from `offset` on, which lie in the chunk. */
static Bytes
window_get(PageReader *pages, int64 offset, int64 length)
{
	int64 skipped = offset - pages->window_range.offset;
	bool is_ahead = pages->window.data != NULL && skipped >= 0;
	int64 kept = is_ahead ? Max(pages->window_range.length - skipped, 0) : 0;
	uint8 *data;

	if (kept > 0 && kept >= length)
		return bytes_make(pages->window.data + skipped, kept);

	if (kept > 0)
		memmove(pages->window.data, pages->window.data + skipped, kept);
	length = Max(length, Min(length + READ_AHEAD, pages->read_limit - offset));
	data = page_buffer_reserve(&pages->window, length, kept);
	byte_source_read(pages->source, offset + kept, length - kept, data + kept);
	pages->window_range = (ByteRange){offset, length};
	return bytes_make(data, length);
}

static void
read_header(PageReader *pages)
{
	const int growth = 8;
	ParquetPageHeader *header = &pages->header;
	int64 offset = pages->content_offset + header->stored_size;
	int64 left = pages->end - offset;
	int64 attempt = Min(SHORT_HEADER_LENGTH, Max(pages->read_limit - offset, 1));
	size_t length;

	ice_check(left > 0, "Parquet column chunk ends before its last value");
	for (;;)
	{
		Bytes bytes = window_get(pages, offset, Min(attempt, left));

		length = parquet_page_header_parse(bytes, header);
		if (length > 0 || (int64) bytes.length >= Min(left, MAX_HEADER_LENGTH))
			break;
		attempt = Min((int64) bytes.length * growth, MAX_HEADER_LENGTH);
	}
	ice_check(length > 0 && header->type >= 0 && header->stored_size >= 0 &&
				  header->plain_size >= 0,
			  "Parquet page header at offset " INT64_FORMAT " is malformed", offset);
	pages->header_offset = offset;
	pages->content_offset = offset + (int64) length;
	pages->is_verified = false;
	ice_check(header->stored_size <= pages->end - pages->content_offset,
			  "Parquet page of %d bytes at offset " INT64_FORMAT " overruns its column chunk",
			  header->stored_size, offset);
}

static Bytes
read_stored(PageReader *pages)
{
	const ParquetPageHeader *header = &pages->header;
	Bytes stored = window_get(pages, pages->content_offset, header->stored_size);

	stored.length = header->stored_size;
	if (header->has_checksum && !pages->is_verified)
	{
		uint32 checksum = codec_crc32(stored);

		ice_check(checksum == header->checksum,
				  "Parquet page at offset " INT64_FORMAT " has checksum %08x, expected %08x",
				  pages->content_offset, checksum, header->checksum);
		pages->is_verified = true;
	}
	return stored;
}

static bool
is_worth_keeping(const PageReader *pages, size_t plain_size)
{
	return pages->keeps_pages && pages->codec != CODEC_NONE && plain_size >= MIN_KEPT_LENGTH;
}

/* The decompressed page whose content is at `offset`; without data unless the cache has it. */
static Bytes
page_recall(const PageReader *pages, int64 offset, size_t plain_size, KeptPiece *piece)
{
	if (is_worth_keeping(pages, plain_size) &&
		byte_source_recall(pages->source, PIECE_PAGE, offset, piece) &&
		piece->bytes.length == plain_size + UNPACK_PADDING)
		return bytes_make(piece->bytes.data, plain_size);
	return bytes_make(NULL, 0);
}

/* Takes the page at which `finder` stands.  It stays as it is stored, since no row may need it. */
static void
take_dictionary(PageReader *pages, PageReader *finder)
{
	const ParquetPageHeader *header = &finder->header;
	Bytes stored;

	if (pages->has_dictionary && pages->dictionary_offset == finder->content_offset)
		return;
	ice_check(!pages->has_dictionary, "Parquet column chunk has more than one dictionary");
	ice_check(header->value_count >= 0, "header of a Parquet dictionary page is malformed");
	pages->has_dictionary = true;
	pages->dictionary_header = *header;
	pages->dictionary_offset = finder->content_offset;
	pages->dictionary =
		page_recall(pages, finder->content_offset, header->plain_size, &pages->dictionary_kept);
	if (pages->dictionary.data != NULL)
		return;
	stored = read_stored(finder);
	bytes_copy_to(page_buffer_reserve(&pages->dictionary_stored, stored.length, 0), stored);
}

bool
page_reader_find_dictionary(PageReader *pages)
{
	PageReader finder;

	if (pages->has_dictionary || pages->dictionary_end <= pages->start)
		return pages->has_dictionary;

	/* The current page stays in its window. */
	page_reader_init(&finder, pages->source);
	finder.end = pages->end;
	page_reader_seek(&finder, pages->start, pages->dictionary_end);
	read_header(&finder);
	if (finder.header.type == PAGE_DICTIONARY)
		take_dictionary(pages, &finder);
	pfree(finder.window.data);
	return pages->has_dictionary;
}

void
page_reader_next(PageReader *pages)
{
	const ParquetPageHeader *header = &pages->header;

	do
	{
		CHECK_FOR_INTERRUPTS();
		read_header(pages);
		if (header->type == PAGE_DICTIONARY)
			take_dictionary(pages, pages);
		else if (header->type > PAGE_DATA_V2)
			ice_unsupported("Parquet page type %d is not supported", header->type);
	} while (header->type != PAGE_DATA && header->type != PAGE_DATA_V2);

	ice_check(header->value_count >= 0 && header->definition_size >= 0 &&
				  header->repetition_size >= 0 &&
				  (int64) header->definition_size + header->repetition_size <=
					  Min(header->stored_size, header->plain_size),
			  "header of a Parquet data page is malformed");
}

static Bytes
decompress(Codec codec, Bytes stored, size_t plain_size, PageBuffer *buffer)
{
	Bytes plain = stored;

	/* A page without values may hold nothing at all, which is no valid compressed stream. */
	if (codec != CODEC_NONE && stored.length > 0)
	{
		uint8 *into;

		limit_check_ratio(stored.length, plain_size);
		into = page_buffer_reserve(buffer, plain_size, 0);
		plain = bytes_make(into, codec_decompress(codec, stored, into, plain_size));
	}
	ice_check(plain.length == plain_size, "Parquet page holds %zu bytes, expected %zu",
			  plain.length, plain_size);
	return plain;
}

/* Offers the cache the page whose content is at `offset`, once it is decompressed into `buffer`. */
static void
page_keep(const PageReader *pages, int64 offset, size_t plain_size, PageBuffer *buffer)
{
	if (!is_worth_keeping(pages, plain_size))
		return;
	memset(buffer->data + plain_size, 0, UNPACK_PADDING);
	byte_source_keep(pages->source, PIECE_PAGE, offset,
					 bytes_make(buffer->data, plain_size + UNPACK_PADDING));
}

Bytes
page_reader_levels(PageReader *pages)
{
	return bytes_make(read_stored(pages).data,
					  pages->header.repetition_size + pages->header.definition_size);
}

Bytes
page_reader_content(PageReader *pages)
{
	const ParquetPageHeader *header = &pages->header;
	size_t levels = header->repetition_size + header->definition_size;
	size_t plain_size = header->plain_size - levels;
	Bytes plain = page_recall(pages, pages->content_offset, plain_size, &pages->kept);
	Bytes stored;

	if (plain.data != NULL)
		return plain;
	stored = read_stored(pages);
	stored = bytes_make(stored.data + levels, stored.length - levels);
	if (!header->is_compressed)
		return decompress(CODEC_NONE, stored, plain_size, &pages->plain);
	plain = decompress(pages->codec, stored, plain_size, &pages->plain);
	page_keep(pages, pages->content_offset, plain_size, &pages->plain);
	return plain;
}

Bytes
page_reader_dictionary(PageReader *pages)
{
	const ParquetPageHeader *header = &pages->dictionary_header;

	ice_check(page_reader_find_dictionary(pages),
			  "Parquet column chunk lacks the dictionary that a page uses");
	if (pages->dictionary.data == NULL)
		pages->dictionary =
			decompress(pages->codec, bytes_make(pages->dictionary_stored.data, header->stored_size),
					   header->plain_size, &pages->dictionary_plain);

	/* It may have been decompressed before it was known that few rows are read. */
	if (pages->dictionary_kept.pin == NULL)
		page_keep(pages, pages->dictionary_offset, header->plain_size, &pages->dictionary_plain);
	return pages->dictionary;
}
