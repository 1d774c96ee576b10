/*
 * write_column.c
 *		From a column's values to version 1 data pages, which every engine reads.
 *
 * A chunk begins with a dictionary.  It does without if that does not shrink the first page, and
 * goes on in the plain encoding when the dictionary is full.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/xxhash.h"
#include "format/parquet/write_column.h"
#include "format/parquet/write_rle.h"

#define MANY_ENTRIES 1024

ColumnWriter *
column_writer_create(const WriteLeaf *leaf, const ParquetOptions *options, PageScratch *scratch)
{
	ColumnWriter *column = palloc(sizeof(ColumnWriter));

	*column = (ColumnWriter){CurrentMemoryContext, leaf, options, scratch};
	initStringInfo(&column->repetitions);
	initStringInfo(&column->definitions);
	initStringInfo(&column->values);
	column->uses_dictionary = leaf->physical != PHYSICAL_BOOLEAN && options->dictionary_bytes > 0;
	if (column->uses_dictionary)
		column->dictionary = dictionary_create(leaf->width);
	for (int i = 0; i < options->bloom_count; i++)
	{
		if (options->blooms[i].field_id != leaf->field->id || !leaf_has_bounds(leaf) ||
			leaf->physical == PHYSICAL_BOOLEAN)
			continue;
		column->bloom_false_positives = options->blooms[i].false_positives;
		initStringInfo(&column->bloom_hashes);
	}
	return column;
}

static void
add_levels(StringInfo page, const uint8 *levels, int count, int otherwise)
{
	if (levels != NULL)
		append_bytes(page, bytes_make(levels, count));
	else
		memset(append_space(page, count), otherwise, count);
}

/* Values of a fixed width in the plain encoding.  Most are that already. */
static Bytes
fixed_values(const ColumnWriter *column, const void *values, int count)
{
	const WriteLeaf *leaf = column->leaf;
	IceLayout layout = ice_type_layout(leaf->field->type);
	StringInfo plain = &column->scratch->values;

	if (layout != LAYOUT_BYTES && leaf->physical != PHYSICAL_FIXED &&
		(size_t) leaf->width == ice_type_width(leaf->field->type))
		return bytes_make(values, (size_t) count * leaf->width);
	resetStringInfo(plain);
	for (int i = 0; i < count; i++)
	{
		if (layout == LAYOUT_INT64)
			append_uint(plain, ((const int64 *) values)[i], sizeof(int32));
		else if (layout == LAYOUT_INT128)
			append_big_endian(plain, ((const int128 *) values)[i], leaf->width);
		else
		{
			Bytes value = ((const Bytes *) values)[i];

			ice_check(value.length == (size_t) leaf->width, "value of type %s has %zu bytes",
					  ice_type_name(leaf->field->type), value.length);
			append_bytes(plain, value);
		}
	}
	return bytes_of_buffer(plain);
}

static uint32 *
room_for_codes(ColumnWriter *column, int count)
{
	return (uint32 *) append_space(&column->values, sizeof(uint32) * count);
}

static void
add_fixed(ColumnWriter *column, const void *values, int count)
{
	Bytes plain = fixed_values(column, values, count);

	column->plain_bytes += (int64) plain.length;
	if (column->uses_dictionary)
		dictionary_encode_fixed(column->dictionary, plain.data, count,
								room_for_codes(column, count));
	else
		append_bytes(&column->values, plain);
}

static void
add_varying(ColumnWriter *column, const Bytes *values, int count)
{
	size_t length = sizeof(uint32) * count;
	uint8 *plain;

	for (int i = 0; i < count; i++)
		length += values[i].length;
	column->plain_bytes += (int64) length;
	if (column->uses_dictionary)
	{
		dictionary_encode_bytes(column->dictionary, values, count, room_for_codes(column, count));
		return;
	}
	plain = append_space(&column->values, length);
	for (int i = 0; i < count; i++)
	{
		Bytes value = values[i];

		memcpy(plain, &value.length, sizeof(uint32));
		if (value.length > 0)
			memcpy(plain + sizeof(uint32), value.data, value.length);
		plain += sizeof(uint32) + value.length;
	}
}

void
column_writer_add(ColumnWriter *column, const LeafBatch *batch)
{
	const WriteLeaf *leaf = column->leaf;
	MemoryContext caller = MemoryContextSwitchTo(column->context);

	if (leaf->max_repetition > 0)
		add_levels(&column->repetitions, batch->repetitions, batch->entry_count, 0);
	if (leaf->max_definition > 0)
		add_levels(&column->definitions, batch->definitions, batch->entry_count,
				   leaf->max_definition);
	column->entry_count += batch->entry_count;
	column->value_count += batch->value_count;
	if (leaf->width > 0)
		add_fixed(column, batch->values, batch->value_count);
	else
		add_varying(column, batch->values, batch->value_count);
	MemoryContextSwitchTo(caller);
}

static bool
dictionary_is_full(const ColumnWriter *column)
{
	return column->uses_dictionary &&
		   column->dictionary->plain.len >= column->options->dictionary_bytes;
}

bool
column_writer_page_is_full(const ColumnWriter *column)
{
	return column->plain_bytes + column->repetitions.len >= column->options->page_bytes ||
		   dictionary_is_full(column);
}

static void
append_decoded(StringInfo out, const ColumnWriter *column)
{
	const uint32 *codes = (const uint32 *) column->values.data;

	for (int i = 0; i < column->value_count; i++)
		append_bytes(out, dictionary_plain_value(column->dictionary, codes[i]));
}

/* Turns the page's codes back into values, before any page has used the dictionary. */
static void
drop_dictionary(ColumnWriter *column)
{
	StringInfoData plain;

	initStringInfo(&plain);
	append_decoded(&plain, column);
	pfree(column->values.data);
	column->values = plain;
	dictionary_seal(column->dictionary);
	pfree(column->dictionary->plain.data);
	column->dictionary = NULL;
	column->uses_dictionary = false;
}

/* Into the scratch buffer; returns the length. */
static int
compress(const ColumnWriter *column, Bytes content)
{
	StringInfo compressed = &column->scratch->compressed;

	resetStringInfo(compressed);
	codec_compress(column->options->codec, column->options->level, content, compressed);
	return compressed->len;
}

/*
 * Judges by the first page.  Where new values keep coming and each repeats just after itself, as a
 * key does, the codec does better with the values than with their codes.
 */
static bool
dictionary_pays(const ColumnWriter *column, Bytes codes)
{
	const WriteDictionary *dictionary = column->dictionary;
	StringInfo plain = &column->scratch->values;

	if ((int64) codes.length + dictionary->plain.len >= column->plain_bytes)
		return false;
	if (dictionary->count < MANY_ENTRIES)
		return true;
	resetStringInfo(plain);
	append_decoded(plain, column);
	return compress(column, codes) < compress(column, bytes_of_buffer(plain));
}

/* The page: the levels that it has, then its values, which stay codes only if those pay. */
static Bytes
encode_values(ColumnWriter *column, StringInfo page)
{
	int start = page->len;

	if (column->uses_dictionary)
	{
		rle_append_codes(page, (const uint32 *) column->values.data, column->value_count,
						 Max(column->dictionary->count, 1) - 1);
		if (column->dictionary_page_count > 0 ||
			dictionary_pays(column, bytes_make(page->data + start, page->len - start)))
			return bytes_of_buffer(page);
		page->len = start;
		drop_dictionary(column);
	}
	if (column->leaf->physical == PHYSICAL_BOOLEAN)
		bits_append_booleans(page, bytes_of_buffer(&column->values));
	else if (start > 0)
		append_bytes(page, bytes_of_buffer(&column->values));
	return bytes_of_buffer(page->len > 0 ? page : &column->values);
}

/* Each of the page's values at least once, in the plain encoding. */
static Bytes
page_values(const ColumnWriter *column)
{
	const uint32 *codes = (const uint32 *) column->values.data;
	StringInfo distinct = &column->scratch->values;
	bool *seen;

	if (!column->uses_dictionary)
		return bytes_of_buffer(&column->values);
	seen = palloc0(column->dictionary->count);
	for (int i = 0, count = column->value_count; i < count; i++)
		seen[codes[i]] = true;
	resetStringInfo(distinct);
	for (uint32 code = 0; code < column->dictionary->count; code++)
	{
		if (seen[code])
			append_bytes(distinct, dictionary_plain_value(column->dictionary, code));
	}
	pfree(seen);
	return bytes_of_buffer(distinct);
}

/* Since page_values() has each NaN but once. */
static int64
count_coded_nans(const ColumnWriter *column)
{
	const uint32 *codes = (const uint32 *) column->values.data;
	int64 count = 0;

	for (int i = 0; i < column->value_count; i++)
		count +=
			statistics_of_plain(column->leaf, dictionary_plain_value(column->dictionary, codes[i]))
				.nans;
	return count;
}

static void
describe_page(ColumnWriter *column, StoredPage *page)
{
	const WriteLeaf *leaf = column->leaf;
	Bytes values = page_values(column);
	ValueStatistics *statistics = &page->statistics;
	ByteReader plain = byte_reader(values, "page");

	*statistics = statistics_of_plain(leaf, values);
	statistics->values = column->entry_count;
	statistics->nulls = column->entry_count - column->value_count;
	if (statistics->nans > 0 && column->uses_dictionary)
		statistics->nans = count_coded_nans(column);
	statistics_add(leaf, &column->statistics, statistics);
	if (statistics->has_bounds)
		statistics_store_bounds(leaf, statistics, &page->lower, &page->upper);
	if (ice_type_layout(leaf->field->type) == LAYOUT_BYTES)
	{
		statistics->lower = ICE_BYTES(page->lower);
		statistics->upper = ICE_BYTES(page->upper);
	}
	while (column->bloom_false_positives > 0 && byte_reader_left(&plain) > 0)
		append_uint(&column->bloom_hashes, xxhash64(plain_next(leaf, &plain), 0), sizeof(uint64));
}

/* Compresses a page, and puts its header before it. */
static Bytes
store_page(ColumnWriter *column, ParquetPageType type, Bytes content, int count,
		   ParquetEncoding encoding)
{
	StringInfo compressed = &column->scratch->compressed;
	StringInfo head = &column->scratch->values;
	ThriftOut header = thrift_begin(head);
	ThriftOut details;
	uint8 *stored;

	resetStringInfo(head);
	thrift_put_int32(&header, 1, type);
	thrift_put_int32(&header, 2, (int32) content.length);
	thrift_put_int32(&header, 3, compress(column, content));
	thrift_put_int32(&header, 4, (int32) codec_crc32(bytes_of_buffer(compressed)));
	details = thrift_begin_field(&header, type == PAGE_DATA ? 5 : 7);
	thrift_put_int32(&details, 1, count);
	thrift_put_int32(&details, 2, encoding);
	if (type == PAGE_DATA)
	{
		thrift_put_int32(&details, 3, ENCODING_RLE);
		thrift_put_int32(&details, 4, ENCODING_RLE);
	}
	thrift_end(&details);
	thrift_end(&header);

	stored = palloc((size_t) head->len + compressed->len);
	memcpy(stored, head->data, head->len);
	memcpy(stored + head->len, compressed->data, compressed->len);
	column->stored_bytes += head->len + compressed->len;
	column->uncompressed_bytes += head->len + (int64) content.length;
	return bytes_make(stored, (size_t) head->len + compressed->len);
}

static StoredPage *
make_page(ColumnWriter *column)
{
	const WriteLeaf *leaf = column->leaf;
	StringInfo content = &column->scratch->page;
	StoredPage *page = palloc0(sizeof(StoredPage));
	Bytes encoded;

	resetStringInfo(content);
	if (leaf->max_repetition > 0)
		rle_append_levels(content, bytes_of_buffer(&column->repetitions), leaf->max_repetition);
	if (leaf->max_definition > 0)
		rle_append_levels(content, bytes_of_buffer(&column->definitions), leaf->max_definition);
	encoded = encode_values(column, content);
	describe_page(column, page);
	page->first_row = column->first_row;
	page->bytes = store_page(column, PAGE_DATA, encoded, column->entry_count,
							 column->uses_dictionary ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN);
	column->dictionary_page_count += column->uses_dictionary;
	return page;
}

void
column_writer_end_page(ColumnWriter *column, int64 rows)
{
	MemoryContext caller;
	StoredPage *page;

	if (column->entry_count == 0)
		return;
	CHECK_FOR_INTERRUPTS();
	caller = MemoryContextSwitchTo(column->context);
	page = make_page(column);
	*(column->page_count++ == 0 ? &column->first_page : &column->last_page->next) = page;
	column->last_page = page;
	if (dictionary_is_full(column))
	{
		dictionary_seal(column->dictionary);
		column->uses_dictionary = false;
	}
	column->first_row = rows;
	column->entry_count = column->value_count = 0;
	column->plain_bytes = 0;
	resetStringInfo(&column->repetitions);
	resetStringInfo(&column->definitions);
	resetStringInfo(&column->values);
	MemoryContextSwitchTo(caller);
}

void
column_writer_complete(ColumnWriter *column, int64 rows)
{
	MemoryContext caller = MemoryContextSwitchTo(column->context);

	column_writer_end_page(column, rows);
	if (column->dictionary_page_count > 0)
		column->dictionary_page =
			store_page(column, PAGE_DICTIONARY, bytes_of_buffer(&column->dictionary->plain),
					   (int) column->dictionary->count, ENCODING_PLAIN);
	MemoryContextSwitchTo(caller);
}

/* What is not compressed yet is taken to shrink by half. */
int64
column_writer_size(const ColumnWriter *column)
{
	int64 pending = column->values.len;

	if (column->dictionary != NULL)
		pending += column->dictionary->plain.len;
	return column->stored_bytes + pending / 2;
}

int64
column_writer_memory(const ColumnWriter *column)
{
	int64 total = column->stored_bytes + column->repetitions.maxlen + column->definitions.maxlen +
				  column->values.maxlen + column->bloom_hashes.maxlen;

	return column->dictionary != NULL ? total + dictionary_memory(column->dictionary) : total;
}
