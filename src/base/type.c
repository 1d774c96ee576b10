/*
 * type.c
 *		Names of types, and finding fields.
 */
#include "postgres.h"

#include "base/bytes.h"
#include "base/type.h"

static const char *const kind_names[] = {
	[ICE_UNKNOWN] = "unknown",
	[ICE_BOOLEAN] = "boolean",
	[ICE_INT] = "int",
	[ICE_LONG] = "long",
	[ICE_FLOAT] = "float",
	[ICE_DOUBLE] = "double",
	[ICE_DECIMAL] = "decimal",
	[ICE_DATE] = "date",
	[ICE_TIME] = "time",
	[ICE_TIMESTAMP] = "timestamp",
	[ICE_TIMESTAMPTZ] = "timestamptz",
	[ICE_TIMESTAMP_NS] = "timestamp_ns",
	[ICE_TIMESTAMPTZ_NS] = "timestamptz_ns",
	[ICE_STRING] = "string",
	[ICE_UUID] = "uuid",
	[ICE_FIXED] = "fixed",
	[ICE_BINARY] = "binary",
	[ICE_GEOMETRY] = "geometry",
	[ICE_GEOGRAPHY] = "geography",
	[ICE_VARIANT] = "variant",
	[ICE_STRUCT] = "struct",
	[ICE_LIST] = "list",
	[ICE_MAP] = "map",
};

size_t
ice_type_width(IceType type)
{
	static const size_t widths[] = {
		[LAYOUT_NONE] = 0,
		[LAYOUT_BOOL] = sizeof(bool),
		[LAYOUT_INT32] = sizeof(int32),
		[LAYOUT_INT64] = sizeof(int64),
		[LAYOUT_INT128] = sizeof(int128),
		[LAYOUT_FLOAT] = sizeof(float),
		[LAYOUT_DOUBLE] = sizeof(double),
		[LAYOUT_BYTES] = sizeof(Bytes),
	};

	return widths[ice_type_layout(type)];
}

bool
ice_type_equal(IceType a, IceType b)
{
	if (a.kind != b.kind)
		return false;
	if (a.kind == ICE_DECIMAL)
		return a.precision == b.precision && a.scale == b.scale;
	return a.kind != ICE_FIXED || a.length == b.length;
}

const char *
ice_type_name(IceType type)
{
	if (type.kind == ICE_DECIMAL)
		return psprintf("decimal(%d,%d)", type.precision, type.scale);
	if (type.kind == ICE_FIXED)
		return psprintf("fixed[%d]", type.length);
	return kind_names[type.kind];
}

/*
 * Reads `<opening> <number>` with optional spaces; NULL, also if `text` is, when it is not there.
 */
static const char *
parse_argument(const char *text, char opening, long limit, long *number)
{
	char *end;

	if (text == NULL || *text != opening)
		return NULL;
	*number = strtol(text + 1, &end, 10);
	if (end == text + 1 || *number < 0 || *number > limit)
		return NULL;
	return end + strspn(end, " ");
}

static bool
parse_arguments(const char *text, IceType *type)
{
	long first = 0;
	long second = 0;

	switch (type->kind)
	{
		case ICE_DECIMAL:
			text = parse_argument(text, '(', ICE_MAX_DECIMAL_PRECISION, &first);
			text = parse_argument(text, ',', ICE_MAX_DECIMAL_PRECISION, &second);
			type->precision = (int16) first;
			type->scale = (int16) second;
			return text != NULL && first > 0 && strcmp(text, ")") == 0;
		case ICE_FIXED:
			text = parse_argument(text, '[', PG_INT32_MAX, &first);
			type->length = (int32) first;
			return text != NULL && strcmp(text, "]") == 0;
		case ICE_GEOMETRY:
		case ICE_GEOGRAPHY:
			/* The reference system does not change how WKB is read. */
			return *text == '\0' || (*text == '(' && text[strlen(text) - 1] == ')');
		default:
			return *text == '\0';
	}
}

bool
ice_type_parse(const char *name, IceType *type)
{
	size_t length = strcspn(name, "([ ");

	for (IceKind kind = ICE_UNKNOWN; kind <= ICE_VARIANT; kind++)
	{
		if (strlen(kind_names[kind]) == length &&
			pg_strncasecmp(name, kind_names[kind], length) == 0)
		{
			*type = ICE_TYPE(kind);
			return parse_arguments(name + length + strspn(name + length, " "), type);
		}
	}
	return false;
}

const IceField *
ice_field_child(const IceField *parent, int32 id)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		if (parent->children[i].id == id)
			return &parent->children[i];
	}
	return NULL;
}

const IceField *
ice_field_find(const IceField *parent, int32 id)
{
	const IceField *found = ice_field_child(parent, id);

	for (int i = 0; found == NULL && i < parent->child_count; i++)
		found = ice_field_find(&parent->children[i], id);
	return found;
}

void
ice_field_require_supported(const IceField *field)
{
	if (field->unsupported_type != NULL)
		ice_unsupported("field \"%s\" has the Iceberg type \"%s\", which is not supported",
						error_printable(field->name, strlen(field->name)),
						error_printable(field->unsupported_type, strlen(field->unsupported_type)));
	for (int i = 0; i < field->child_count; i++)
		ice_field_require_supported(&field->children[i]);
}
