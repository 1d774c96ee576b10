/*
 * footer.c
 *		Finding and parsing a Parquet file's footer.
 *
 * The numbers in the switches are the field ids of parquet.thrift.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "base/type.h"
#include "format/parquet/metadata.h"
#include "format/parquet/thrift.h"

/* The footer's length, then the magic. */
#define TRAILER_LENGTH 8

/* Most footers arrive with the first request. */
#define FIRST_TAIL_LENGTH ((size_t) 64 * 1024)

#define MAX_FOOTER_MB 256
#define MAX_LIST_LENGTH (4 * 1024 * 1024)

/* By the number of the ConvertedType. */
static const LogicalType converted_types[] = {
	{LOGICAL_STRING},
	{LOGICAL_MAP},
	{LOGICAL_MAP}, /* MAP_KEY_VALUE, which stands for MAP where it is not inside one */
	{LOGICAL_LIST},
	{LOGICAL_ENUM},
	{LOGICAL_DECIMAL},
	{LOGICAL_DATE},
	{LOGICAL_TIME, .unit = UNIT_MILLIS},
	{LOGICAL_TIME, .unit = UNIT_MICROS},
	{LOGICAL_TIMESTAMP, .unit = UNIT_MILLIS, .is_utc = true},
	{LOGICAL_TIMESTAMP, .unit = UNIT_MICROS, .is_utc = true},
	{LOGICAL_INTEGER, .precision = 8, .is_unsigned = true},
	{LOGICAL_INTEGER, .precision = 16, .is_unsigned = true},
	{LOGICAL_INTEGER, .precision = 32, .is_unsigned = true},
	{LOGICAL_INTEGER, .precision = 64, .is_unsigned = true},
	{LOGICAL_INTEGER, .precision = 8},
	{LOGICAL_INTEGER, .precision = 16},
	{LOGICAL_INTEGER, .precision = 32},
	{LOGICAL_INTEGER, .precision = 64},
	{LOGICAL_JSON},
	{LOGICAL_BSON},
	{LOGICAL_INTERVAL},
};

static void
refuse_encryption(void)
{
	ice_unsupported("encrypted Parquet files are not supported");
}

/* Begins a list, and allocates an array for it. */
static void *
list_allocate(Thrift *in, ThriftType type, size_t size, int *count, ThriftType *element_type)
{
	*count = thrift_list(in, type, element_type);
	if (*count > MAX_LIST_LENGTH)
		ice_too_large("Parquet footer has a list of %d entries, more than the limit of %d", *count,
					  MAX_LIST_LENGTH);
	return read_memory_allocate(size * *count);
}

static void
parse_logical_parameters(Thrift *in, ThriftType type, LogicalType *logical)
{
	bool is_time = logical->kind == LOGICAL_TIME || logical->kind == LOGICAL_TIMESTAMP;

	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (logical->kind == LOGICAL_DECIMAL && f.id == 1)
			logical->scale = thrift_int32(in, f.type);
		else if ((logical->kind == LOGICAL_DECIMAL && f.id == 2) ||
				 (logical->kind == LOGICAL_INTEGER && f.id == 1))
			logical->precision = thrift_int32(in, f.type);
		else if (logical->kind == LOGICAL_INTEGER && f.id == 2)
			logical->is_unsigned = !thrift_bool(in, f.type);
		else if (is_time && f.id == 1)
			logical->is_utc = thrift_bool(in, f.type);
		else if (is_time && f.id == 2)
			logical->unit = thrift_union_member(in, f.type);
		else
			thrift_skip(in, f.type);
	}
}

static LogicalType
parse_logical_type(Thrift *in, ThriftType type)
{
	LogicalType logical = {LOGICAL_NONE};

	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		logical.kind = f.id;
		parse_logical_parameters(in, f.type, &logical);
	}
	return logical;
}

static SchemaElement
parse_schema_element(Thrift *in, ThriftType type)
{
	SchemaElement element = {.physical = PARQUET_ABSENT, .field_id = ICE_NO_FIELD_ID};
	int32 converted = PARQUET_ABSENT;
	int32 precision = 0;
	int32 scale = 0;

	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (f.id == 1)
			element.physical = thrift_int32(in, f.type);
		else if (f.id == 2)
			element.length = thrift_int32(in, f.type);
		else if (f.id == 3)
			element.repetition = thrift_int32(in, f.type);
		else if (f.id == 4)
			element.name = thrift_binary(in, f.type);
		else if (f.id == 5)
			element.child_count = thrift_int32(in, f.type);
		else if (f.id == 6)
			converted = thrift_int32(in, f.type);
		else if (f.id == 7)
			scale = thrift_int32(in, f.type);
		else if (f.id == 8)
			precision = thrift_int32(in, f.type);
		else if (f.id == 9)
			element.field_id = thrift_int32(in, f.type);
		else if (f.id == 10)
			element.logical = parse_logical_type(in, f.type);
		else
			thrift_skip(in, f.type);
	}
	if (element.logical.kind == LOGICAL_NONE && converted >= 0 &&
		converted < (int32) lengthof(converted_types))
	{
		element.logical = converted_types[converted];
		if (element.logical.kind == LOGICAL_DECIMAL)
			element.logical = (LogicalType){LOGICAL_DECIMAL, precision, scale};
	}
	return element;
}

static RowGroup
parse_row_group(Thrift *in, ThriftType type, const ParquetFooter *footer)
{
	RowGroup group = {.row_count = PARQUET_ABSENT};
	ThriftType element;

	CHECK_FOR_INTERRUPTS();
	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (f.id == 1)
		{
			group.chunk_positions =
				list_allocate(in, f.type, sizeof(uint32), &group.chunk_count, &element);
			for (int i = 0; i < group.chunk_count; i++)
			{
				group.chunk_positions[i] = in->next - footer->bytes.data;
				thrift_skip(in, THRIFT_STRUCT);
			}
		}
		else if (f.id == 3)
			group.row_count = thrift_int64(in, f.type);
		else
			thrift_skip(in, f.type);
	}
	return group;
}

/* The file's own row count is left out: some writers get it wrong, and the row groups have it. */
static void
parse_file_metadata(ParquetFooter *footer)
{
	Thrift thrift = thrift_over(footer->bytes);
	Thrift *in = &thrift;
	ThriftType element;

	for (ThriftField f = thrift_struct(in, THRIFT_STRUCT); thrift_next_field(in, &f);)
	{
		if (f.id == 2)
		{
			footer->elements =
				list_allocate(in, f.type, sizeof(SchemaElement), &footer->element_count, &element);
			limit_check_fields(footer->element_count - 1, "Parquet schema");
			for (int i = 0; i < footer->element_count && !in->failed; i++)
				footer->elements[i] = parse_schema_element(in, element);
		}
		else if (f.id == 4)
		{
			footer->groups =
				list_allocate(in, f.type, sizeof(RowGroup), &footer->group_count, &element);
			for (int i = 0; i < footer->group_count && !in->failed; i++)
				footer->groups[i] = parse_row_group(in, element, footer);
		}
		else if (f.id == 6)
			footer->created_by = thrift_binary(in, f.type);
		else if (f.id == 7)
		{
			footer->orders = list_allocate(in, f.type, sizeof(int), &footer->order_count, &element);
			for (int i = 0; i < footer->order_count; i++)
				footer->orders[i] = thrift_union_member(in, element);
		}
		else if (f.id == 8 && f.type == THRIFT_STRUCT)
			refuse_encryption();
		else
			thrift_skip(in, f.type);
	}
	ice_check(!in->failed && footer->element_count > 0 && footer->groups != NULL,
			  "Parquet footer is malformed");
}

void
parquet_footer_read(ByteSource *source, ParquetFooter *footer)
{
	Bytes tail = byte_source_tail(source, FIRST_TAIL_LENGTH);
	const uint8 *magic;
	uint32 length;

	ice_check(tail.length >= PARQUET_MAGIC_LENGTH + TRAILER_LENGTH,
			  "file of %zu bytes is too short to be a Parquet file", tail.length);
	magic = tail.data + tail.length - PARQUET_MAGIC_LENGTH;
	if (memcmp(magic, "PARE", PARQUET_MAGIC_LENGTH) == 0)
		refuse_encryption();
	ice_check(memcmp(magic, "PAR1", PARQUET_MAGIC_LENGTH) == 0,
			  "file is cut short or is not a Parquet file: it does not end in \"PAR1\"");

	memcpy(&length, magic - sizeof(length), sizeof(length));
	*footer = (ParquetFooter){.offset = source->size - TRAILER_LENGTH - length};
	ice_check(footer->offset >= PARQUET_MAGIC_LENGTH,
			  "Parquet footer of %u bytes does not fit in a file of " INT64_FORMAT " bytes", length,
			  source->size);
	if (length > MAX_FOOTER_MB * ICE_MEGABYTE)
		ice_too_large("Parquet footer of %u bytes passes the limit of %d MB", length,
					  MAX_FOOTER_MB);

	if (length + TRAILER_LENGTH <= tail.length)
		footer->bytes = bytes_make(tail.data + tail.length - TRAILER_LENGTH - length, length);
	else
		footer->bytes = byte_source_fetch(source, footer->offset, length);
	parse_file_metadata(footer);
}

/* Reads a number and the dot behind it from a version. */
static int
version_take_number(Bytes text, size_t *position)
{
	const int limit = 1000000;
	int number = 0;

	for (; *position < text.length && text.data[*position] >= '0' && text.data[*position] <= '9';
		 ++*position)
		number = Min(number * 10 + (text.data[*position] - '0'), limit);
	if (*position < text.length && text.data[*position] == '.')
		++*position;
	return number;
}

/* The form is "<application> version <number>"; the oldest writers give only their name. */
bool
parquet_writer_is_before(const ParquetFooter *footer, const char *application, int major, int minor,
						 int patch)
{
	const int wanted[] = {major, minor, patch};
	const Bytes separator = bytes_of_string(" version ");
	Bytes text = footer->created_by;
	size_t position = strlen(application);

	if (!bytes_start_with(text, bytes_of_string(application)))
		return false;
	if (!bytes_start_with(bytes_make(text.data + position, text.length - position), separator))
		return position == text.length || text.data[position] == ' ';
	position += separator.length;
	for (size_t i = 0; i < lengthof(wanted); i++)
	{
		int found = version_take_number(text, &position);

		if (found != wanted[i])
			return found < wanted[i];
	}
	return false;
}

void
parquet_statistics_parse(Thrift *in, ThriftType type, ChunkStatistics *statistics)
{
	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (f.id == 1)
			statistics->deprecated_max = thrift_binary(in, f.type);
		else if (f.id == 2)
			statistics->deprecated_min = thrift_binary(in, f.type);
		else if (f.id == 3)
			statistics->null_count = thrift_int64(in, f.type);
		else if (f.id == 5)
			statistics->max = thrift_binary(in, f.type);
		else if (f.id == 6)
			statistics->min = thrift_binary(in, f.type);
		else if (f.id == 9 && f.type == THRIFT_I64)
			statistics->nan_count = thrift_int64(in, f.type);
		else
			thrift_skip(in, f.type);
	}
}

/* Whether a list of PageEncodingStats has data pages, and only such as hold dictionary codes. */
static bool
parse_encoding_counts(Thrift *in, ThriftType type)
{
	ThriftType element;
	bool has_codes = false;
	bool has_values = false;

	for (int left = thrift_list(in, type, &element); left > 0; left--)
	{
		int32 page_type = PARQUET_ABSENT;
		int32 encoding = PARQUET_ABSENT;

		for (ThriftField f = thrift_struct(in, element); thrift_next_field(in, &f);)
		{
			if (f.id == 1)
				page_type = thrift_int32(in, f.type);
			else if (f.id == 2)
				encoding = thrift_int32(in, f.type);
			else
				thrift_skip(in, f.type);
		}
		if (page_type == PAGE_DICTIONARY)
			continue;
		if (encoding == ENCODING_RLE_DICTIONARY || encoding == ENCODING_PLAIN_DICTIONARY)
			has_codes = true;
		else
			has_values = true;
	}
	return has_codes && !has_values;
}

static void
parse_column_metadata(Thrift *in, ThriftType type, ColumnChunk *chunk)
{
	int64 dictionary_offset = 0;

	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (f.id == 1)
			chunk->physical = thrift_int32(in, f.type);
		else if (f.id == 4)
			chunk->codec = thrift_int32(in, f.type);
		else if (f.id == 5)
			chunk->value_count = thrift_int64(in, f.type);
		else if (f.id == 7)
			chunk->range.length = thrift_int64(in, f.type);
		else if (f.id == 9)
			chunk->range.offset = thrift_int64(in, f.type);
		else if (f.id == 11)
			dictionary_offset = thrift_int64(in, f.type);
		else if (f.id == 12)
			parquet_statistics_parse(in, f.type, &chunk->statistics);
		else if (f.id == 13 && f.type == THRIFT_LIST)
			chunk->has_only_codes = parse_encoding_counts(in, f.type);
		else if (f.id == 14 && f.type == THRIFT_I64)
			chunk->bloom_filter.offset = thrift_int64(in, f.type);
		else if (f.id == 15 && f.type == THRIFT_I32)
			chunk->bloom_filter.length = thrift_int32(in, f.type);
		else
			thrift_skip(in, f.type);
	}

	/* Some writers give 0 for a page that is not there. */
	if (dictionary_offset > 0 &&
		(dictionary_offset < chunk->range.offset || chunk->range.offset == 0))
		chunk->range.offset = dictionary_offset;
}

ColumnChunk
parquet_chunk_parse(const ParquetFooter *footer, const RowGroup *group, int leaf)
{
	Thrift in = thrift_over(footer->bytes);
	ColumnChunk chunk = {
		.physical = PARQUET_ABSENT,
		.codec = PARQUET_ABSENT,
		.value_count = PARQUET_ABSENT,
		.statistics = NO_STATISTICS,
		.offset_index = {PARQUET_ABSENT},
		.column_index = {PARQUET_ABSENT},
		.bloom_filter = {PARQUET_ABSENT},
	};

	in.next += group->chunk_positions[leaf];
	for (ThriftField f = thrift_struct(&in, THRIFT_STRUCT); thrift_next_field(&in, &f);)
	{
		if (f.id == 1)
		{
			if (thrift_binary(&in, f.type).length > 0)
				ice_unsupported("Parquet column chunks in other files are not supported");
		}
		else if (f.id == 3)
			parse_column_metadata(&in, f.type, &chunk);
		else if (f.id == 4 && f.type == THRIFT_I64)
			chunk.offset_index.offset = thrift_int64(&in, f.type);
		else if (f.id == 5 && f.type == THRIFT_I32)
			chunk.offset_index.length = thrift_int32(&in, f.type);
		else if (f.id == 6 && f.type == THRIFT_I64)
			chunk.column_index.offset = thrift_int64(&in, f.type);
		else if (f.id == 7 && f.type == THRIFT_I32)
			chunk.column_index.length = thrift_int32(&in, f.type);
		else if (f.id == 8 && f.type == THRIFT_STRUCT)
			refuse_encryption();
		else
			thrift_skip(&in, f.type);
	}
	ice_check(!in.failed && chunk.value_count >= 0 && chunk.codec >= 0,
			  "metadata of a Parquet column chunk is malformed");
	return chunk;
}
