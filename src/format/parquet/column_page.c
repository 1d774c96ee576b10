/*
 * column_page.c
 *		The levels and values of the page at which a Parquet column stands.
 *
 * Each part is started at the last moment, so that a page costs only its header unless a row of
 * it is needed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "format/parquet/column.h"

/* Strings that share prefixes can be far larger than their page; a batch of them gets this. */
#define PREFIX_BATCH_BYTES (8 * 1024 * 1024)

/* How many entries of a dictionary are decoded between two checks for interrupts. */
#define DICTIONARY_STEP 16384

/* The worst case for a batch of a dictionary's strings that are copied into variants. */
#define VARIANT_WORST_CASE_BYTES (64 * 1024 * 1024)

static void
enter_following_page(ColumnReader *column)
{
	do
	{
		ice_check(column->entries_left > 0, "Parquet column has fewer rows than its row group");
		page_reader_next(&column->pages);
		column->entry_count = column->pages.header.value_count;
	} while (column->entry_count == 0);

	ice_check(column->entry_count <= column->entries_left,
			  "Parquet page has %d values, expected at most " INT64_FORMAT, column->entry_count,
			  column->entries_left);
	column->entries_left -= column->entry_count;
	column->position = 0;
}

static void
enter_listed_page(ColumnReader *column)
{
	PageDirectory *directory = column->directory;
	PageReader *pages = &column->pages;
	int64 row = directory->row_count - column->rows_left;
	const PageEntry *entry = page_directory_find(directory, row);

	page_reader_seek(pages, entry->range.offset,
					 directory->is_sparse ? range_end(entry->range) : pages->end);
	page_reader_next(pages);
	column->entry_count = pages->header.value_count;
	ice_check(column->entry_count == entry->end_row - entry->first_row,
			  "Parquet page has %d values, but its index says " INT64_FORMAT, column->entry_count,
			  entry->end_row - entry->first_row);
	column->position = (int) (row - entry->first_row);
}

void
column_next_page(ColumnReader *column)
{
	if (column->directory != NULL)
		enter_listed_page(column);
	else
		enter_following_page(column);
	column->decoded = 0;
	column->levels_started = column->values_started = false;
}

static int
level_width(int highest)
{
	return highest == 0 ? 0 : pg_leftmost_one_pos32(highest) + 1;
}

static void
levels_init(RleDecoder *decoder, Bytes bytes, int highest)
{
	rle_init(decoder, bytes, level_width(highest), highest + 1, "Parquet level data");
}

static void
levels_take_version_1(RleDecoder *decoder, ByteReader *page, int32 encoding, int highest, int count)
{
	if (highest == 0)
		return;
	if (encoding == ENCODING_RLE)
		levels_init(decoder, byte_reader_take(page, byte_reader_uint(page, sizeof(uint32))),
					highest);
	else if (encoding == ENCODING_BIT_PACKED)
	{
		levels_init(decoder,
					byte_reader_take(page, ((uint64) count * level_width(highest) + 7) / 8),
					highest);
		rle_assume_packed(decoder, true);
	}
	else
		ice_unsupported("Parquet encoding %d is not supported for levels", encoding);
}

void
column_start_levels(ColumnReader *column)
{
	const ParquetPageHeader *header = &column->pages.header;
	const ParquetNode *node = column->node;
	ByteReader page;

	if (column->levels_started)
		return;
	if (header->type == PAGE_DATA_V2)
	{
		page = byte_reader(page_reader_levels(&column->pages), "Parquet page");
		levels_init(&column->repetitions, byte_reader_take(&page, header->repetition_size),
					node->repetition);
		levels_init(&column->definitions, byte_reader_take(&page, header->definition_size),
					node->definition);
	}
	else
	{
		page = byte_reader(page_reader_content(&column->pages), "Parquet page");
		levels_take_version_1(&column->repetitions, &page, header->repetition_encoding,
							  node->repetition, column->entry_count);
		levels_take_version_1(&column->definitions, &page, header->definition_encoding,
							  node->definition, column->entry_count);
		column->value_bytes = byte_reader_take(&page, byte_reader_left(&page));
	}
	column->levels_started = true;
}

void
column_convert(const ColumnReader *column, const uint8 *stored, void *into, int count,
			   const uint16 *rows, int first)
{
	const LeafType *leaf = &column->node->leaf;

	if (!leaf_type_convert(leaf, stored, into, count, rows, first))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("Parquet value is out of range for type %s", ice_type_name(leaf->type)));
}

/* The fewest bits that a value takes in the plain encoding. */
static uint64
plain_bits(const LeafType *leaf)
{
	if (leaf->physical == PHYSICAL_BOOLEAN)
		return 1;
	return 8 * (leaf->physical == PHYSICAL_BYTE_ARRAY ? sizeof(uint32) : leaf->stored_width);
}

static void
load_dictionary(ColumnReader *column)
{
	const LeafType *leaf = &column->node->leaf;
	const ParquetPageHeader *header = &column->pages.dictionary_header;
	Bytes bytes = page_reader_dictionary(&column->pages);
	size_t width = ice_type_width(leaf->type);
	int count = header->value_count;
	uint8 *values;

	if (header->encoding != ENCODING_PLAIN && header->encoding != ENCODING_PLAIN_DICTIONARY)
		ice_unsupported("Parquet encoding %d is not supported for dictionaries", header->encoding);
	ice_check((uint64) count <= bytes.length * 8 / plain_bits(leaf),
			  "Parquet dictionary of %zu bytes cannot hold %d values", bytes.length, count);

	value_decoder_start(&column->values, ENCODING_PLAIN, bytes, count);
	if (leaf->conversion == CONVERT_NONE && leaf->physical != PHYSICAL_BOOLEAN &&
		leaf->physical != PHYSICAL_BYTE_ARRAY)
		values = (uint8 *) bytes.data;
	else
	{
		values = page_buffer_reserve(&column->dictionary_values, width * count, 0);
		for (size_t done = 0; done < count; done += DICTIONARY_STEP)
		{
			int some = (int) Min(count - done, DICTIONARY_STEP);

			CHECK_FOR_INTERRUPTS();
			column_convert(column, value_decoder_read(&column->values, some), values + width * done,
						   some, NULL, 0);
		}
	}
	column->dictionary = (Vector){
		.values = values,
		.dictionary_size = count,
		.dictionary_id = vector_new_dictionary_id(),
	};
}

static bool
page_has_codes(const ParquetPageHeader *header)
{
	return header->encoding == ENCODING_RLE_DICTIONARY ||
		   header->encoding == ENCODING_PLAIN_DICTIONARY;
}

bool
column_start_values(ColumnReader *column)
{
	const ParquetPageHeader *header = &column->pages.header;
	bool has_codes = page_has_codes(header);
	Bytes bytes;

	if (column->values_started)
		return has_codes;
	bytes =
		header->type == PAGE_DATA_V2 ? page_reader_content(&column->pages) : column->value_bytes;
	if (has_codes)
	{
		ByteReader page = byte_reader(bytes, "Parquet page");
		int width = byte_reader_u8(&page);

		if (column->dictionary.values == NULL)
			load_dictionary(column);
		rle_init(&column->codes, byte_reader_take(&page, byte_reader_left(&page)), width,
				 column->dictionary.dictionary_size, "Parquet dictionary index data");
	}
	else
		value_decoder_start(&column->values, header->encoding, bytes, column->entry_count);
	column->values_started = true;
	return has_codes;
}

/* No header tells this of strings of varying length, so their page is decompressed now. */
static int64
longest_prefix(ColumnReader *column)
{
	if (column->node->leaf.physical == PHYSICAL_FIXED)
		return (int64) column->node->leaf.stored_width;
	column_start_levels(column);
	column_start_values(column);
	return column->values.longest_prefix;
}

int
column_entry_limit(ColumnReader *column)
{
	const ParquetPageHeader *header = &column->pages.header;
	int64 limit = PG_INT32_MAX;

	if (column->node->in_variant && page_has_codes(header))
		limit = VARIANT_WORST_CASE_BYTES / ((int64) column->pages.dictionary_header.plain_size + 1);
	else if (header->encoding == ENCODING_DELTA_BYTE_ARRAY && !column->levels_only)
		limit = PREFIX_BATCH_BYTES / (longest_prefix(column) + 1);
	return (int) Max(limit, 1);
}

/* In blocks, so that the compiler uses vector instructions. */
static int
count_equal(const uint8 *levels, int count, uint8 level)
{
	const int block = 64;
	int found = 0;

	for (; count >= block; count -= block, levels += block)
	{
		uint8 in_block = 0;

		for (int i = 0; i < block; i++)
			in_block += levels[i] == level;
		found += in_block;
	}
	for (int i = 0; i < count; i++)
		found += levels[i] == level;
	return found;
}

static int
decode_definitions(ColumnReader *column, int count, uint8 *into)
{
	uint8 highest = column->node->definition;
	int leading = highest == 0 ? count : rle_skip_repeats(&column->definitions, count, highest);

	column->decoded += count;
	if (leading == count)
		return count;
	memset(into, highest, leading);
	rle_read_8(&column->definitions, count - leading, into + leading);
	return leading + count_equal(into + leading, count - leading, highest);
}

/* Takes the decoders past the entries that nobody asked for. */
static void
catch_up(ColumnReader *column)
{
	int present = 0;

	while (column->decoded < column->position)
	{
		uint8 levels[ICE_BATCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		present += decode_definitions(
			column, Min(column->position - column->decoded, ICE_BATCH_ROWS), levels);
	}
	if (present == 0 || column->levels_only)
		return;
	if (column_start_values(column))
		rle_skip(&column->codes, present);
	else
		value_decoder_skip(&column->values, present);
}

int
column_read_definitions(ColumnReader *column, int count, uint8 *into)
{
	column_start_levels(column);
	catch_up(column);
	column->position += count;
	return decode_definitions(column, count, into);
}

/* From the back, without a branch: a NULL row gets a copy of a neighbour. */
static pg_attribute_always_inline void
spread(uint8 *values, size_t width, const bool *nulls, int count, int present)
{
	for (int row = count - 1; row >= present; row--)
	{
		present -= !nulls[row];
		memmove(values + row * width, values + present * width, width);
	}
}

void
values_spread(void *values, size_t width, const bool *nulls, int count, int present)
{
	if (width == sizeof(bool))
		spread(values, sizeof(bool), nulls, count, present);
	else if (width == sizeof(int32))
		spread(values, sizeof(int32), nulls, count, present);
	else if (width == sizeof(int64))
		spread(values, sizeof(int64), nulls, count, present);
	else
	{
		Assert(width == sizeof(int128));
		spread(values, sizeof(int128), nulls, count, present);
	}
}
