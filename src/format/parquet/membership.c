/*
 * membership.c
 *		Looking values up in a Parquet chunk's bloom filter and in its dictionary.
 *
 * Both compare bytes, so they are for types in which equal values are stored alike: no floats,
 * with their two zeros, and no decimals of varying length.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/xxhash.h"
#include "format/parquet/bloom.h"
#include "format/parquet/column.h"
#include "format/parquet/membership.h"
#include "format/parquet/thrift.h"

/* With more values, a look costs more than it is likely to save. */
#define MAX_BLOOM_VALUES 256
#define MAX_DICTIONARY_VALUES 8

#define BLOOM_HEADER_ALLOWANCE 64

/* A filter up to this size comes in one request with its header. */
#define MAX_ANNOUNCED_BLOOM_LENGTH ((int64) 2 * 1024 * 1024)

static bool
is_stored_one_way(const LeafType *leaf)
{
	switch (leaf->conversion)
	{
		case CONVERT_NONE:
		case CONVERT_SIGNED:
			return leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64 ||
				   leaf->physical == PHYSICAL_BYTE_ARRAY;
		case CONVERT_FIXED_BYTES:
			return leaf->stored_width > 0;
		case CONVERT_FIXED_DECIMAL:
			return leaf->stored_width > 0 && leaf->stored_width <= sizeof(int128);
		default:
			return false;
	}
}

/*
 * The plain encoding, without a string's length.  An integer that is too wide is cut, which can
 * only make it seem to be there.
 */
static Bytes
value_as_stored(const LeafType *leaf, const IceValue *value, uint8 buffer[sizeof(int128)])
{
	size_t width = leaf->stored_width;

	if (leaf->physical == PHYSICAL_BYTE_ARRAY || leaf->conversion == CONVERT_FIXED_BYTES)
		return value->bytes;
	for (size_t i = 0; i < width; i++)
		buffer[leaf->physical == PHYSICAL_FIXED ? width - 1 - i : i] =
			(uint8) ((uint128) value->integer >> (8 * i));
	return bytes_make(buffer, width);
}

/* The filter's bits; empty unless it is an uncompressed split-block filter of xxHashes. */
static ByteRange
bloom_find_bits(ByteSource *source, ByteRange filter)
{
	const int first_choice = 2;
	const int last_choice = 4;
	ByteRange bits = {0};
	int choices_known = 0;
	Bytes header;
	Thrift in;

	if (!byte_source_holds(source, (ByteRange){filter.offset, 1}))
		return bits;
	if (filter.length <= MAX_ANNOUNCED_BLOOM_LENGTH && byte_source_holds(source, filter))
		byte_source_expect(source, &filter, 1);
	header = byte_source_fetch(source, filter.offset,
							   Min(BLOOM_HEADER_ALLOWANCE, source->size - filter.offset));
	in = thrift_over(header);
	for (ThriftField f = thrift_struct(&in, THRIFT_STRUCT); thrift_next_field(&in, &f);)
	{
		if (f.id == 1)
			bits.length = thrift_int32(&in, f.type);
		else if (f.id >= first_choice && f.id <= last_choice)
			choices_known += thrift_union_member(&in, f.type) == 1;
		else
			thrift_skip(&in, f.type);
	}
	bits.offset = filter.offset + (in.next - header.data);
	if (in.failed || choices_known != last_choice - first_choice + 1 ||
		bits.length % BLOOM_BLOCK_LENGTH != 0 || !byte_source_holds(source, bits))
		bits.length = 0;
	return bits;
}

static bool
bloom_has_hash(ByteSource *source, ByteRange bits, uint64 hash)
{
	int64 block = bloom_block(hash, bits.length);
	uint32 words[BLOOM_BLOCK_WORDS];

	byte_source_read(source, bits.offset + block * BLOOM_BLOCK_LENGTH, BLOOM_BLOCK_LENGTH,
					 (uint8 *) words);
	for (int i = 0; i < BLOOM_BLOCK_WORDS; i++)
		if ((words[i] & bloom_bit(hash, i)) == 0)
			return false;
	return true;
}

bool
bloom_filter_might_hold(const FileField *field, const IceValue *values, int count)
{
	const ParquetNode *node = parquet_node(field);
	const ColumnReader *column = node->column;
	ByteRange bits;

	if (column == NULL || count > MAX_BLOOM_VALUES || !is_stored_one_way(&node->leaf))
		return true;
	bits = bloom_find_bits(column->pages.source, column->chunk.bloom_filter);
	if (bits.length == 0)
		return true;
	for (int i = 0; i < count; i++)
	{
		uint8 buffer[sizeof(int128)];

		if (bloom_has_hash(column->pages.source, bits,
						   xxhash64(value_as_stored(&node->leaf, &values[i], buffer), 0)))
			return true;
	}
	return false;
}

static pg_attribute_always_inline bool
array_holds(Bytes array, const uint8 *value, size_t width)
{
	for (size_t offset = 0; offset + width <= array.length; offset += width)
		if (memcmp(array.data + offset, value, width) == 0)
			return true;
	return false;
}

static bool
dictionary_holds(const LeafType *leaf, Bytes dictionary, int size, Bytes value)
{
	ByteReader strings = byte_reader(dictionary, "Parquet page");

	if (leaf->physical == PHYSICAL_INT32)
		return array_holds(dictionary, value.data, sizeof(int32));
	if (leaf->physical == PHYSICAL_INT64)
		return array_holds(dictionary, value.data, sizeof(int64));
	if (leaf->physical == PHYSICAL_FIXED)
		return value.length == leaf->stored_width &&
			   array_holds(dictionary, value.data, value.length);
	for (int i = 0; i < size; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (bytes_equal(byte_reader_take(&strings, byte_reader_uint(&strings, sizeof(uint32))),
						value))
			return true;
	}
	return false;
}

bool
dictionary_might_hold(const FileField *field, const IceValue *values, int count)
{
	const ParquetNode *node = parquet_node(field);
	ColumnReader *column = node->column;
	bool might_hold;
	ErrorScope scope;

	if (column == NULL || count > MAX_DICTIONARY_VALUES || !column->chunk.has_only_codes ||
		!is_stored_one_way(&node->leaf))
		return true;
	error_scope_push(&scope, "column", column->name);
	might_hold = !page_reader_find_dictionary(&column->pages) ||
				 (column->pages.dictionary_header.encoding != ENCODING_PLAIN &&
				  column->pages.dictionary_header.encoding != ENCODING_PLAIN_DICTIONARY);
	for (int i = 0; i < count && !might_hold; i++)
	{
		uint8 buffer[sizeof(int128)];

		CHECK_FOR_INTERRUPTS();
		might_hold = dictionary_holds(&node->leaf, page_reader_dictionary(&column->pages),
									  column->pages.dictionary_header.value_count,
									  value_as_stored(&node->leaf, &values[i], buffer));
	}
	error_scope_pop(&scope);
	return might_hold;
}
