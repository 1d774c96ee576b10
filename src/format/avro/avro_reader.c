/*
 * avro_reader.c
 *		Avro files behind the common interface: data and delete files, manifests and their lists.
 */
#include "postgres.h"

#include "format/avro/avro.h"
#include "format/avro/avro_container.h"
#include "format/avro/avro_decode.h"

typedef struct AvroReader
{
	FormatReader base;
	AvroContainer *container;
	AvroDecoder *decoder;
	ByteReader block;
	int64 records_left; /* in the block */
	int64 position;
	const Vector *batch;
} AvroReader;

static void
describe_field(FileField *field, const AvroNode *node)
{
	*field =
		(FileField){.id = node->id,
					.name = flat_target(&node->name),
					.type = node->type,
					.may_spell_uuid = node->wire == WIRE_BYTES && node->type.kind == ICE_STRING,
					.unsupported = flat_target(&node->unsupported),
					.format_data = unconstify(AvroNode *, node)};
	if (!ice_type_is_nested(node->type))
		return;
	field->child_count = (int) node->children.count;
	field->children = palloc(sizeof(FileField) * field->child_count);
	for (int i = 0; i < field->child_count; i++)
		describe_field(&field->children[i], &avro_node_children(node)[i]);
}

static FormatReader *
avro_open(ByteSource *source)
{
	AvroReader *reader = palloc0(sizeof(AvroReader));
	Bytes schema;

	reader->container = avro_container_open(source);
	schema = avro_container_value(reader->container, "avro.schema");
	ice_check(schema.data != NULL, "Avro header has no schema");
	describe_field(&reader->base.schema, avro_schema_compile(schema));
	reader->base.row_count = -1;
	return &reader->base;
}

Bytes
avro_header_value(const FormatReader *reader, const char *key)
{
	return avro_container_value(((const AvroReader *) reader)->container, key);
}

static void
avro_start(FormatReader *base, const GroupFilter *filter)
{
	((AvroReader *) base)->decoder = avro_decoder_create(&base->schema);
}

static void
check_block_end(const AvroReader *reader)
{
	ice_check(reader->records_left > 0 || byte_reader_left(&reader->block) == 0,
			  "Avro block has %zu bytes after its last record", byte_reader_left(&reader->block));
}

/* Moves on to a block that has records left; false if there is none. */
static bool
find_records(AvroReader *reader)
{
	const AvroNode *root = reader->base.schema.format_data;
	AvroBlock block;

	while (reader->records_left == 0)
	{
		if (!avro_container_next(reader->container, &block))
			return false;
		avro_check_count(block.record_count, block.data.length, root->takes_no_bytes);
		reader->block = byte_reader(block.data, "Avro block");
		reader->records_left = block.record_count;
		check_block_end(reader);
	}
	return true;
}

static bool
avro_next(FormatReader *base, RowSpan *span)
{
	AvroReader *reader = (AvroReader *) base;

	avro_decoder_begin(reader->decoder);
	while (!avro_decoder_is_full(reader->decoder) && find_records(reader))
	{
		reader->records_left -=
			avro_decoder_read(reader->decoder, &reader->block, reader->records_left);
		check_block_end(reader);
	}
	reader->batch = avro_decoder_finish(reader->decoder);
	*span = (RowSpan){reader->position, reader->batch->count};
	reader->position += span->count;
	return span->count > 0;
}

static const Vector *
avro_column(FormatReader *base, int index, const Selection *rows)
{
	return ((AvroReader *) base)->batch->children[index];
}

const FormatOps avro_format = {avro_open, avro_start, avro_next, avro_column};
