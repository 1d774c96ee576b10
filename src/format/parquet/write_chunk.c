/*
 * write_chunk.c
 *		A column chunk's pages, bloom filter, page index and metadata.
 */
#include "postgres.h"

#include <math.h>

#include "lib/qunique.h"
#include "port/pg_bitutils.h"

#include "format/parquet/bloom.h"
#include "format/parquet/write_chunk.h"

typedef enum BoundaryOrder
{
	BOUNDARIES_UNORDERED,
	BOUNDARIES_ASCENDING,
	BOUNDARIES_DESCENDING
} BoundaryOrder;

/* Parquet's numbers for the codecs. */
static const int codec_numbers[] = {
	[CODEC_NONE] = 0,	[CODEC_SNAPPY] = 1, [CODEC_GZIP] = 2,
	[CODEC_BROTLI] = 4, [CODEC_ZSTD] = 6,	[CODEC_LZ4_BLOCK] = 7,
};

void
chunk_write_pages(ColumnWriter *column, ByteSink *sink)
{
	if (column->dictionary_page_count > 0)
		byte_sink_write(sink, column->dictionary_page);
	for (StoredPage *page = column->first_page; page != NULL; page = page->next)
	{
		page->offset = sink->size;
		byte_sink_write(sink, page->bytes);
	}
}

static int
compare_hashes(const void *a, const void *b)
{
	return (*(const uint64 *) a > *(const uint64 *) b) -
		   (*(const uint64 *) a < *(const uint64 *) b);
}

/* A power of two, as some readers require. */
static uint32
bloom_length(const ColumnWriter *column, size_t distinct)
{
	double bits = -BLOOM_BLOCK_WORDS * (double) distinct /
				  log(1 - pow(column->bloom_false_positives, 1.0 / BLOOM_BLOCK_WORDS));
	uint32 most = pg_prevpower2_32(Max(column->options->bloom_bytes, BLOOM_BLOCK_LENGTH));

	return pg_nextpower2_32((uint32) Min(Max(bits / 8, BLOOM_BLOCK_LENGTH), most));
}

static ByteRange
write_bloom_filter(const ColumnWriter *column, ByteSink *sink)
{
	uint64 *hashes = (uint64 *) column->bloom_hashes.data;
	size_t count = column->bloom_hashes.len / sizeof(uint64);
	StringInfo head = &column->scratch->values;
	ThriftOut header = thrift_begin(head);
	int64 start = sink->size;
	uint32 length;
	uint32 *words;

	qsort(hashes, count, sizeof(uint64), compare_hashes);
	count = qunique(hashes, count, sizeof(uint64), compare_hashes);
	length = bloom_length(column, count);
	words = MemoryContextAllocZero(column->context, length);
	for (size_t i = 0; i < count; i++)
	{
		uint32 *block = words + bloom_block(hashes[i], length) * BLOOM_BLOCK_WORDS;

		for (int word = 0; word < BLOOM_BLOCK_WORDS; word++)
			block[word] |= bloom_bit(hashes[i], word);
	}

	/* Split blocks, xxHash and no compression are each the first of their kind. */
	resetStringInfo(head);
	thrift_put_int32(&header, 1, (int32) length);
	for (int id = 2; id <= 4; id++)
		thrift_put_choice(&header, id, 1);
	thrift_end(&header);
	byte_sink_write(sink, bytes_of_buffer(head));
	byte_sink_write(sink, bytes_make(words, length));
	return (ByteRange){start, sink->size - start};
}

static BoundaryOrder
boundary_order(const ColumnWriter *column)
{
	IceType type = column->leaf->field->type;
	const ValueStatistics *last = NULL;
	bool ascends = true;
	bool descends = true;

	for (const StoredPage *page = column->first_page; page != NULL; page = page->next)
	{
		if (!page->statistics.has_bounds)
			continue;
		if (last != NULL)
		{
			int lower = ice_value_compare(type, &last->lower, &page->statistics.lower);
			int upper = ice_value_compare(type, &last->upper, &page->statistics.upper);

			ascends &= lower <= 0 && upper <= 0;
			descends &= lower >= 0 && upper >= 0;
		}
		last = &page->statistics;
	}
	if (ascends)
		return BOUNDARIES_ASCENDING;
	return descends ? BOUNDARIES_DESCENDING : BOUNDARIES_UNORDERED;
}

static void
put_column_index(ThriftOut *index, const ColumnWriter *column)
{
	const StoredPage *page;

	thrift_put_list(index, 1, THRIFT_TRUE, column->page_count);
	for (page = column->first_page; page != NULL; page = page->next)
		append_uint(index->out, page->statistics.has_bounds ? THRIFT_FALSE : THRIFT_TRUE, 1);
	thrift_put_list(index, 2, THRIFT_BINARY, column->page_count);
	for (page = column->first_page; page != NULL; page = page->next)
		thrift_append_binary(index->out, page->lower);
	thrift_put_list(index, 3, THRIFT_BINARY, column->page_count);
	for (page = column->first_page; page != NULL; page = page->next)
		thrift_append_binary(index->out, page->upper);
	thrift_put_int32(index, 4, boundary_order(column));
	thrift_put_list(index, 5, THRIFT_I64, column->page_count);
	for (page = column->first_page; page != NULL; page = page->next)
		append_zigzag(index->out, page->statistics.nulls);
}

static void
put_offset_index(ThriftOut *index, const ColumnWriter *column)
{
	thrift_put_list(index, 1, THRIFT_STRUCT, column->page_count);
	for (const StoredPage *page = column->first_page; page != NULL; page = page->next)
	{
		ThriftOut location = thrift_begin(index->out);

		thrift_put_int64(&location, 1, page->offset);
		thrift_put_int32(&location, 2, (int32) page->bytes.length);
		thrift_put_int64(&location, 3, page->first_row);
		thrift_end(&location);
	}
}

static void
append_page_count(StringInfo out, ParquetPageType type, ParquetEncoding encoding, int count)
{
	ThriftOut entry = thrift_begin(out);

	thrift_put_int32(&entry, 1, type);
	thrift_put_int32(&entry, 2, encoding);
	thrift_put_int32(&entry, 3, count);
	thrift_end(&entry);
}

/* From these a reader learns that the dictionary has all of a chunk's values. */
static void
put_page_counts(ThriftOut *metadata, const ColumnWriter *column)
{
	int coded = column->dictionary_page_count;
	int plain = column->page_count - coded;

	thrift_put_list(metadata, 13, THRIFT_STRUCT, (coded > 0 ? 2 : 0) + (plain > 0));
	if (coded > 0)
	{
		append_page_count(metadata->out, PAGE_DICTIONARY, ENCODING_PLAIN, 1);
		append_page_count(metadata->out, PAGE_DATA, ENCODING_RLE_DICTIONARY, coded);
	}
	if (plain > 0)
		append_page_count(metadata->out, PAGE_DATA, ENCODING_PLAIN, plain);
}

static void
put_metadata(ThriftOut *metadata, const ColumnWriter *column, ByteRange bloom)
{
	const WriteLeaf *leaf = column->leaf;
	bool has_dictionary = column->dictionary_page_count > 0;
	int64 first_page = column->first_page->offset;

	thrift_put_int32(metadata, 1, leaf->physical);
	thrift_put_list(metadata, 2, THRIFT_I32, 2 + has_dictionary);
	append_zigzag(metadata->out, ENCODING_PLAIN);
	append_zigzag(metadata->out, ENCODING_RLE);
	if (has_dictionary)
		append_zigzag(metadata->out, ENCODING_RLE_DICTIONARY);
	thrift_put_list(metadata, 3, THRIFT_BINARY, leaf->path_length);
	for (int i = 0; i < leaf->path_length; i++)
		thrift_append_binary(metadata->out, bytes_of_string(leaf->path[i]));
	thrift_put_int32(metadata, 4, codec_numbers[column->options->codec]);
	thrift_put_int64(metadata, 5, column->statistics.values);
	thrift_put_int64(metadata, 6, column->uncompressed_bytes);
	thrift_put_int64(metadata, 7, column->stored_bytes);
	thrift_put_int64(metadata, 9, first_page);
	if (has_dictionary)
		thrift_put_int64(metadata, 11, first_page - (int64) column->dictionary_page.length);
	statistics_put(metadata, 12, leaf, &column->statistics);
	put_page_counts(metadata, column);
	if (bloom.length > 0)
	{
		thrift_put_int64(metadata, 14, bloom.offset);
		thrift_put_int32(metadata, 15, (int32) bloom.length);
	}
}

/* Ends the struct, and moves it out of its buffer so that the next can begin. */
static Bytes
take_struct(ThriftOut *self)
{
	Bytes copy;

	thrift_end(self);
	copy = bytes_copy(bytes_of_buffer(self->out));
	resetStringInfo(self->out);
	*self = thrift_begin(self->out);
	return copy;
}

ChunkRecord
chunk_describe(const ColumnWriter *column, ByteSink *sink)
{
	ThriftOut out = thrift_begin(&column->scratch->page);
	ChunkRecord record = {0};
	ByteRange bloom = {0};

	if (column->bloom_false_positives > 0)
		bloom = write_bloom_filter(column, sink);
	resetStringInfo(out.out);
	put_metadata(&out, column, bloom);
	record.metadata = take_struct(&out);
	put_offset_index(&out, column);
	record.offset_index = take_struct(&out);
	if (leaf_has_bounds(column->leaf) && column->statistics.nans == 0)
	{
		put_column_index(&out, column);
		record.column_index = take_struct(&out);
	}
	return record;
}
