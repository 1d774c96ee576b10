/*
 * page_header.c
 *		Parsing the header of a Parquet page.
 *
 * The numbers are the field ids of parquet.thrift.
 */
#include "postgres.h"

#include "format/parquet/metadata.h"
#include "format/parquet/thrift.h"

/* A DataPageHeader, or a DictionaryPageHeader, which begins alike. */
static void
parse_version_1(Thrift *in, ThriftType type, bool is_data, ParquetPageHeader *header)
{
	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (f.id == 1)
			header->value_count = thrift_int32(in, f.type);
		else if (f.id == 2)
			header->encoding = thrift_int32(in, f.type);
		else if (f.id == 3 && is_data)
			header->definition_encoding = thrift_int32(in, f.type);
		else if (f.id == 4 && is_data)
			header->repetition_encoding = thrift_int32(in, f.type);
		else if (f.id == 5 && is_data && f.type == THRIFT_STRUCT)
			parquet_statistics_parse(in, f.type, &header->statistics);
		else
			thrift_skip(in, f.type);
	}
}

/* The counts of rows and NULLs are left out: the levels have them, and some writers err. */
static void
parse_version_2(Thrift *in, ThriftType type, ParquetPageHeader *header)
{
	for (ThriftField f = thrift_struct(in, type); thrift_next_field(in, &f);)
	{
		if (f.id == 1)
			header->value_count = thrift_int32(in, f.type);
		else if (f.id == 4)
			header->encoding = thrift_int32(in, f.type);
		else if (f.id == 5)
			header->definition_size = thrift_int32(in, f.type);
		else if (f.id == 6)
			header->repetition_size = thrift_int32(in, f.type);
		else if (f.id == 7)
			header->is_compressed = thrift_bool(in, f.type);
		else if (f.id == 8 && f.type == THRIFT_STRUCT)
			parquet_statistics_parse(in, f.type, &header->statistics);
		else
			thrift_skip(in, f.type);
	}
}

size_t
parquet_page_header_parse(Bytes bytes, ParquetPageHeader *header)
{
	Thrift in = thrift_over(bytes);

	*header = (ParquetPageHeader){
		.type = PARQUET_ABSENT,
		.plain_size = PARQUET_ABSENT,
		.stored_size = PARQUET_ABSENT,
		.value_count = PARQUET_ABSENT,
		.encoding = PARQUET_ABSENT,
		.statistics = NO_STATISTICS,
		.is_compressed = true,
	};
	for (ThriftField f = thrift_struct(&in, THRIFT_STRUCT); thrift_next_field(&in, &f);)
	{
		if (f.id == 1)
			header->type = thrift_int32(&in, f.type);
		else if (f.id == 2)
			header->plain_size = thrift_int32(&in, f.type);
		else if (f.id == 3)
			header->stored_size = thrift_int32(&in, f.type);
		else if (f.id == 4)
		{
			header->has_checksum = true;
			header->checksum = (uint32) thrift_int64(&in, f.type);
		}
		else if ((f.id == 5 && header->type == PAGE_DATA) ||
				 (f.id == 7 && header->type == PAGE_DICTIONARY))
			parse_version_1(&in, f.type, f.id == 5, header);
		else if (f.id == 8 && header->type == PAGE_DATA_V2)
			parse_version_2(&in, f.type, header);
		else
			thrift_skip(&in, f.type);
	}
	return in.failed ? 0 : in.next - bytes.data;
}
