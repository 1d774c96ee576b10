/*
 * orc_schema.c
 *		From an ORC file's types and their attributes to Iceberg's types and field ids.
 */
#include "postgres.h"

#include "base/limits.h"
#include "base/value_text.h"
#include "format/orc/orc_footer.h"
#include "format/orc/orc_proto.h"

#define WHAT "ORC footer"

/* What ORC's own C++ reader gives the decimals of Hive 0.11. */
#define HIVE_11_SCALE 6

/* Field numbers, by message. */
enum
{
	FOOTER_TYPES = 4,
	FOOTER_ENCRYPTION = 10,

	TYPE_KIND = 1,
	TYPE_SUBTYPES = 2,
	TYPE_FIELD_NAMES = 3,
	TYPE_PRECISION = 5,
	TYPE_SCALE = 6,
	TYPE_ATTRIBUTES = 7,

	ATTRIBUTE_KEY = 1,
	ATTRIBUTE_VALUE = 2,

	ENCRYPTION_VARIANTS = 3,
	VARIANT_ROOT = 1
};

typedef struct SchemaParser
{
	OrcFile *file;
	Bytes *messages; /* by column */
	bool *encrypted;
	int next_column;
} SchemaParser;

static void describe_column(SchemaParser *parser, FileField *field, int depth);

/* Empty if the type lacks it. */
static Bytes
find_attribute(Bytes type, const char *name)
{
	ProtoReader attributes = proto_reader(type, WHAT);

	while (proto_find(&attributes, TYPE_ATTRIBUTES))
	{
		ProtoReader key = proto_message(&attributes);
		ProtoReader value = key;

		if (proto_find(&key, ATTRIBUTE_KEY) &&
			bytes_equal(proto_bytes(&key), bytes_of_string(name)) &&
			proto_find(&value, ATTRIBUTE_VALUE))
			return proto_bytes(&value);
	}
	return bytes_make(NULL, 0);
}

static bool
attribute_is(Bytes type, const char *name, const char *value)
{
	return bytes_equal(find_attribute(type, name), bytes_of_string(value));
}

static int32
integer_attribute(Bytes type, const char *name, int32 absent)
{
	Bytes text = find_attribute(type, name);
	IceValue value;

	if (text.length == 0)
		return absent;
	ice_check(ice_value_parse(ICE_TYPE(ICE_INT), text, &value),
			  "ORC attribute \"%s\" is not an integer", name);
	return (int32) value.integer;
}

static IceType
binary_type(Bytes type)
{
	const char *attribute = "iceberg.binary-type";
	int32 length = integer_attribute(type, "iceberg.length", -1);

	if (attribute_is(type, attribute, "UUID"))
		return ICE_TYPE(ICE_UUID);
	if (attribute_is(type, attribute, "FIXED") && length >= 0)
		return (IceType){.kind = ICE_FIXED, .length = length};
	if (attribute_is(type, attribute, "GEOMETRY"))
		return ICE_TYPE(ICE_GEOMETRY);
	if (attribute_is(type, attribute, "GEOGRAPHY"))
		return ICE_TYPE(ICE_GEOGRAPHY);
	return ICE_TYPE(ICE_BINARY);
}

static void
describe_decimal(FileField *field, Bytes message)
{
	int64 precision = proto_get_size(message, TYPE_PRECISION, WHAT);
	int64 scale = proto_get_size(message, TYPE_SCALE, WHAT);

	field->any_scale = precision == 0;
	if (field->any_scale)
		field->type = (IceType){ICE_DECIMAL, ICE_MAX_DECIMAL_PRECISION, HIVE_11_SCALE};
	else if (precision <= ICE_MAX_DECIMAL_PRECISION && scale <= precision)
		field->type = (IceType){ICE_DECIMAL, (int16) precision, (int16) scale};
	else
		field->unsupported =
			psprintf("decimal(" INT64_FORMAT "," INT64_FORMAT ")", precision, scale);
}

static void
describe_type(FileField *field, const OrcType *type, Bytes message)
{
	static const IceKind plain_kinds[ORC_OTHER_KIND + 1] = {
		[ORC_BOOLEAN] = ICE_BOOLEAN,
		[ORC_BYTE] = ICE_INT,
		[ORC_SHORT] = ICE_INT,
		[ORC_INT] = ICE_INT,
		[ORC_LONG] = ICE_LONG,
		[ORC_FLOAT] = ICE_FLOAT,
		[ORC_DOUBLE] = ICE_DOUBLE,
		[ORC_STRING] = ICE_STRING,
		[ORC_VARCHAR] = ICE_STRING,
		[ORC_CHAR] = ICE_STRING,
		[ORC_DATE] = ICE_DATE,
		[ORC_TIMESTAMP] = ICE_TIMESTAMP,
		[ORC_TIMESTAMP_INSTANT] = ICE_TIMESTAMPTZ,
		[ORC_GEOMETRY] = ICE_GEOMETRY,
		[ORC_GEOGRAPHY] = ICE_GEOGRAPHY,
		[ORC_LIST] = ICE_LIST,
		[ORC_MAP] = ICE_MAP,
		[ORC_STRUCT] = ICE_STRUCT,
	};

	field->type = ICE_TYPE(plain_kinds[type->kind]);
	field->any_time_unit = ice_type_is_timestamp(field->type);
	if (field->any_time_unit && attribute_is(message, "iceberg.timestamp-unit", "NANOS"))
		field->type.kind = type->kind == ORC_TIMESTAMP ? ICE_TIMESTAMP_NS : ICE_TIMESTAMPTZ_NS;
	else if (type->kind == ORC_LONG && attribute_is(message, "iceberg.long-type", "TIME"))
		field->type.kind = ICE_TIME;
	else if (type->kind == ORC_BINARY)
		field->type = binary_type(message);
	else if (type->kind == ORC_DECIMAL)
		describe_decimal(field, message);
	else if (type->kind == ORC_UNION)
		field->unsupported = "union";
	else if (type->kind == ORC_OTHER_KIND)
		field->unsupported =
			psprintf("ORC type " INT64_FORMAT, proto_get_size(message, TYPE_KIND, WHAT));
}

static int
count_subtypes(const SchemaParser *parser, Bytes message)
{
	ProtoReader reader = proto_reader(message, WHAT);
	int count = 0;

	while (proto_find(&reader, TYPE_SUBTYPES))
	{
		for (ByteReader ids = proto_varints(&reader); byte_reader_left(&ids) > 0; count++)
			byte_reader_varint(&ids);
	}
	ice_check(count <= parser->file->column_count - parser->next_column,
			  "ORC type has more children than the file has types");
	return count;
}

static const char *
child_name(const FileField *parent, int index, ProtoReader *names)
{
	if (parent->type.kind == ICE_LIST)
		return "element";
	if (parent->type.kind == ICE_MAP)
		return index == 0 ? "key" : "value";
	if (parent->type.kind != ICE_STRUCT)
		return "";
	ice_check(proto_find(names, TYPE_FIELD_NAMES) && bytes_are_text(proto_bytes(names)),
			  "ORC struct has a field without a valid name");
	return bytes_to_string(proto_bytes(names));
}

static void
describe_children(SchemaParser *parser, FileField *field, Bytes message, int depth)
{
	ProtoReader subtypes = proto_reader(message, WHAT);
	ProtoReader names = subtypes;
	int count = count_subtypes(parser, message);
	int expected = (field->type.kind == ICE_LIST) + 2 * (field->type.kind == ICE_MAP);

	ice_check(count == expected || field->type.kind == ICE_STRUCT || field->unsupported != NULL,
			  "ORC type has the wrong count of children: expected %d, found %d", expected, count);
	if (count == 0)
		return;
	read_memory_check(sizeof(FileField) * count);
	field->children = palloc0(sizeof(FileField) * count);
	while (proto_find(&subtypes, TYPE_SUBTYPES))
	{
		for (ByteReader ids = proto_varints(&subtypes); byte_reader_left(&ids) > 0;)
		{
			FileField *child = &field->children[field->child_count];

			ice_check(byte_reader_varint(&ids) == parser->next_column,
					  "ORC types are not listed in the order of their tree");
			child->name = child_name(field, field->child_count++, &names);
			describe_column(parser, child, depth + 1);
		}
	}
}

static void
describe_column(SchemaParser *parser, FileField *field, int depth)
{
	int column = parser->next_column++;
	OrcType *type = &parser->file->types[column];
	Bytes message;
	int64 kind;

	ice_check(column < parser->file->column_count, "ORC footer lacks the type of column %d",
			  column);
	if (depth > ICE_MAX_DEPTH)
		ice_too_large("ORC schema passes the limit of %d levels", ICE_MAX_DEPTH);
	message = parser->messages[column];
	kind = proto_get_size(message, TYPE_KIND, WHAT);
	*type = (OrcType){column, (OrcKind) Min(kind, ORC_OTHER_KIND)};
	field->format_data = type;
	field->id = integer_attribute(message, "iceberg.id", ICE_NO_FIELD_ID);
	describe_type(field, type, message);
	describe_children(parser, field, message, depth);

	/* What is stored in the clear for an encrypted column is a mask, not its values. */
	if (parser->encrypted[column])
		field->unsupported = "encrypted ORC column";
	if (field->unsupported != NULL)
		field->child_count = 0;
}

static void
find_encrypted_columns(SchemaParser *parser)
{
	ProtoReader footer = proto_reader(parser->file->footer, WHAT);

	parser->encrypted = palloc0(parser->file->column_count);
	while (proto_find(&footer, FOOTER_ENCRYPTION))
	{
		ProtoReader encryption = proto_message(&footer);

		while (proto_find(&encryption, ENCRYPTION_VARIANTS))
		{
			int64 root = proto_get_size(proto_bytes(&encryption), VARIANT_ROOT, WHAT);

			if (root == 0)
				ice_unsupported("encrypted ORC files are not supported");
			ice_check(root < parser->file->column_count, "ORC footer encrypts an unknown column");
			parser->encrypted[root] = true;
		}
	}
}

void
orc_schema_read(OrcFile *file, FileField *schema)
{
	SchemaParser parser = {file};
	FileField *root = palloc0(sizeof(FileField));

	file->column_count =
		proto_collect(proto_reader(file->footer, WHAT), FOOTER_TYPES, &parser.messages);
	limit_check_fields(file->column_count - 1, "ORC schema");
	file->types = palloc(sizeof(OrcType) * file->column_count);
	find_encrypted_columns(&parser);
	describe_column(&parser, root, 0);
	ice_check(parser.next_column == file->column_count, "ORC footer has types outside its schema");
	if (root->type.kind == ICE_STRUCT)
		*schema = *root;
	else
	{
		root->name = "_col0";
		*schema = (FileField){.type = ICE_TYPE(ICE_STRUCT), .child_count = 1, .children = root};
	}
	schema->id = ICE_NO_FIELD_ID;
	schema->name = "";
}
