/*
 * variant_assemble.c
 *		Putting a variant together from the columns that it was shredded into.
 *
 * Objects and arrays are written with ids and offsets of four bytes, so that their headers can be
 * laid out before their elements.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/limits.h"
#include "format/variant.h"
#include "format/variant_encoding.h"

#define MAX_BATCH_MB 512
#define MAX_BATCH_LENGTH (MAX_BATCH_MB * ICE_MEGABYTE)

#define LARGE_OBJECT_HEADER (0x1f << VARIANT_BASIC_BITS | VARIANT_OBJECT)
#define LARGE_ARRAY_HEADER (0x07 << VARIANT_BASIC_BITS | VARIANT_ARRAY)

/* A group of `value` and `typed_value`, either of which may be missing. */
typedef struct Shredded
{
	const Vector *group;
	const Vector *value;
	const Vector *typed;
	struct Shredded *children; /* the fields of a typed object, or the element of an array */

	/* A field of an object */
	Bytes name;
	uint32 last_id; /* where the name was found last, which is likely where it is again */
} Shredded;

typedef struct Assembly
{
	StringInfoData out;
	VariantMetadata metadata; /* the current row's */
} Assembly;

/* A field of an object that is being put together. */
typedef struct Member
{
	Bytes name;
	uint32 id;
	Shredded *shredded; /* or NULL, if it is `encoded` */
	Bytes encoded;
} Member;

static void append_shredded(Assembly *assembly, Shredded *shredded, int row);

static int
find_child(const FileField *group, const char *name)
{
	for (int i = 0; i < group->child_count; i++)
		if (group->children[i].name != NULL && strcmp(group->children[i].name, name) == 0)
			return i;
	return -1;
}

static const Vector *
binary_child(const FileField *group, const Vector *stored, const char *name)
{
	int index = find_child(group, name);

	if (index < 0)
		return NULL;
	ice_check(ice_type_layout(group->children[index].type) == LAYOUT_BYTES,
			  "variant's field \"%s\" is not binary", name);
	return stored->children[index];
}

static void
shredded_init(Shredded *shredded, const FileField *group, const Vector *stored)
{
	int index = find_child(group, "typed_value");
	const FileField *typed;

	ice_check(group->type.kind == ICE_STRUCT, "part of a shredded variant is not a group");
	*shredded = (Shredded){.group = stored};

	/* A nested vector that is NULL throughout may lack its children. */
	if (stored->children == NULL)
		return;
	shredded->value = binary_child(group, stored, "value");
	ice_check(shredded->value != NULL || index >= 0,
			  "variant has neither a field \"value\" nor a field \"typed_value\"");
	if (index < 0 || stored->children[index] == NULL)
		return;

	typed = &group->children[index];
	shredded->typed = stored->children[index];
	if (typed->type.kind == ICE_MAP || typed->type.kind == ICE_FIXED)
		ice_corrupt("variant is shredded as %s, which is not allowed", ice_type_name(typed->type));
	if (shredded->typed->children == NULL)
		return;
	shredded->children = palloc(sizeof(Shredded) * typed->child_count);
	for (int i = 0; i < typed->child_count; i++)
	{
		shredded_init(&shredded->children[i], &typed->children[i], shredded->typed->children[i]);
		if (typed->type.kind == ICE_STRUCT)
			shredded->children[i].name = bytes_of_string(typed->children[i].name);
	}
}

static bool
has_row(const Vector *vector, int row)
{
	return vector != NULL && !vector_is_null(vector, row);
}

static bool
is_present(const Shredded *shredded, int row)
{
	return has_row(shredded->group, row) &&
		   (has_row(shredded->value, row) || has_row(shredded->typed, row));
}

/* Appends room for `length` bytes, and returns its position. */
static int
reserve(Assembly *assembly, size_t length)
{
	StringInfo out = &assembly->out;

	if (length > (size_t) (MAX_BATCH_LENGTH - out->len))
		ice_too_large("variants of one batch of rows pass the limit of %d MB", MAX_BATCH_MB);
	if (unlikely(out->len + length >= out->maxlen))
	{
		read_memory_check(out->len + length);
		enlargeStringInfo(out, (int) length);
	}
	out->len += (int) length;
	return out->len - (int) length;
}

static void
append_bytes(Assembly *assembly, const void *data, size_t length)
{
	int position = reserve(assembly, length);

	if (length > 0)
		memcpy(assembly->out.data + position, data, length);
}

static void
append_byte(Assembly *assembly, uint8 byte)
{
	append_bytes(assembly, &byte, 1);
}

static void
append_number(Assembly *assembly, uint32 number)
{
	append_bytes(assembly, &number, sizeof(number));
}

static void
append_primitive(Assembly *assembly, VariantPrimitive id, const void *data, size_t length)
{
	append_byte(assembly, id << VARIANT_BASIC_BITS | VARIANT_PRIMITIVE);
	append_bytes(assembly, data, length);
}

static void
append_scalar(Assembly *assembly, IceType type, IceValue value)
{
	static const VariantPrimitive numbers[ICE_MAP] = {
		[ICE_INT] = VARIANT_INT32,
		[ICE_LONG] = VARIANT_INT64,
		[ICE_DOUBLE] = VARIANT_DOUBLE,
		[ICE_DATE] = VARIANT_DATE,
		[ICE_TIME] = VARIANT_TIME,
		[ICE_TIMESTAMP] = VARIANT_TIMESTAMP,
		[ICE_TIMESTAMPTZ] = VARIANT_TIMESTAMPTZ,
		[ICE_TIMESTAMP_NS] = VARIANT_TIMESTAMP_NS,
		[ICE_TIMESTAMPTZ_NS] = VARIANT_TIMESTAMPTZ_NS,
	};

	if (type.kind == ICE_BOOLEAN)
		append_primitive(assembly, value.integer != 0 ? VARIANT_TRUE : VARIANT_FALSE, NULL, 0);
	else if (type.kind == ICE_FLOAT)
		append_primitive(assembly, VARIANT_FLOAT, &(float){(float) value.real}, sizeof(float));
	else if (type.kind == ICE_DECIMAL)
	{
		append_primitive(assembly, VARIANT_DECIMAL16, &(uint8){type.scale}, 1);
		append_bytes(assembly, &value.integer, sizeof(int128));
	}
	else if (type.kind == ICE_UUID)
		append_primitive(assembly, VARIANT_UUID, value.bytes.data, value.bytes.length);
	else if (ice_type_layout(type) == LAYOUT_BYTES)
	{
		append_primitive(assembly, type.kind == ICE_STRING ? VARIANT_STRING : VARIANT_BINARY,
						 &(uint32){value.bytes.length}, sizeof(uint32));
		append_bytes(assembly, value.bytes.data, value.bytes.length);
	}
	else
		append_primitive(assembly, numbers[type.kind], &value.integer, ice_type_width(type));
}

/* Notes in a container's offsets, which lie at `position`, that element `index` begins here. */
static void
mark_offset(Assembly *assembly, int position, int count, int index)
{
	uint32 offset = assembly->out.len - position - sizeof(uint32) * (count + 1);

	CHECK_FOR_INTERRUPTS();
	memcpy(assembly->out.data + position + sizeof(uint32) * index, &offset, sizeof(offset));
}

static void
append_array(Assembly *assembly, const Shredded *shredded, int row)
{
	int first = shredded->typed->offsets[row];
	int count = shredded->typed->offsets[row + 1] - first;
	int offsets;

	append_byte(assembly, LARGE_ARRAY_HEADER);
	append_number(assembly, count);
	offsets = reserve(assembly, sizeof(uint32) * ((size_t) count + 1));
	for (int i = 0; i < count; i++)
	{
		mark_offset(assembly, offsets, count, i);
		append_shredded(assembly, shredded->children, first + i);
	}
	mark_offset(assembly, offsets, count, count);
}

static uint32
find_name(const VariantMetadata *metadata, Shredded *field)
{
	for (uint32 tried = 0; tried < metadata->count; tried++)
	{
		uint32 id = ((uint64) field->last_id + tried) % metadata->count;

		if (bytes_equal(variant_metadata_name(metadata, id), field->name))
			return field->last_id = id;
	}
	ice_corrupt("variant metadata lacks the name of the shredded field \"%s\"",
				error_printable((const char *) field->name.data, field->name.length));
}

/* By name, and a shredded field before an encoded one. */
static int
member_compare(const void *left, const void *right)
{
	const Member *a = left;
	const Member *b = right;
	int order = bytes_compare(a->name, b->name);

	return order != 0 ? order : (a->shredded == NULL) - (b->shredded == NULL);
}

/* The shredded fields and those in `value`, sorted.  A name in both is the shredded field's. */
static Member *
collect_members(Assembly *assembly, const Shredded *object, int row, int *member_count)
{
	VariantContainer rest = {0};
	Member *members;
	size_t count = 0;
	Bytes previous = {0};

	if (has_row(object->value, row))
	{
		Bytes value = vector_value(object->value, row).bytes;

		ice_check(variant_basic_type(value) == VARIANT_OBJECT,
				  "variant has shredded fields, but its value is not an object");
		rest = variant_container_parse(value);
	}
	if (rest.count > MAX_BATCH_LENGTH / sizeof(Member))
		ice_too_large("variant object of %u fields is too large", rest.count);
	if (rest.count > ICE_BATCH_ROWS)
		read_memory_check(sizeof(Member) * rest.count);
	members = palloc(sizeof(Member) * (rest.count + object->typed->child_count));
	for (int i = 0; i < object->typed->child_count; i++)
		members[count++] = (Member){object->children[i].name, 0, &object->children[i]};
	for (uint32 i = 0; i < rest.count; i++)
	{
		uint32 id = variant_number(rest.ids, i);

		members[count++] = (Member){variant_metadata_name(&assembly->metadata, id), id, NULL,
									variant_value_trim(variant_container_element(&rest, i))};
	}
	qsort(members, count, sizeof(Member), member_compare);

	*member_count = 0;
	for (size_t i = 0; i < count; i++)
	{
		Member member = members[i];
		bool is_repeat = i > 0 && bytes_equal(member.name, previous);

		previous = member.name;
		if (is_repeat || (member.shredded != NULL && !is_present(member.shredded, row)))
			continue;
		if (member.shredded != NULL)
			member.id = find_name(&assembly->metadata, member.shredded);
		members[(*member_count)++] = member;
	}
	return members;
}

static void
append_object(Assembly *assembly, const Shredded *shredded, int row)
{
	int count;
	Member *members = collect_members(assembly, shredded, row, &count);
	int offsets;

	append_byte(assembly, LARGE_OBJECT_HEADER);
	append_number(assembly, count);
	for (int i = 0; i < count; i++)
		append_number(assembly, members[i].id);
	offsets = reserve(assembly, sizeof(uint32) * ((size_t) count + 1));
	for (int i = 0; i < count; i++)
	{
		mark_offset(assembly, offsets, count, i);
		if (members[i].shredded != NULL)
			append_shredded(assembly, members[i].shredded, row);
		else
			append_bytes(assembly, members[i].encoded.data, members[i].encoded.length);
	}
	mark_offset(assembly, offsets, count, count);
	pfree(members);
}

/* A value that is missing where one is required is the variant's null. */
static void
append_shredded(Assembly *assembly, Shredded *shredded, int row)
{
	const Vector *typed = shredded->typed;

	if (!is_present(shredded, row))
		append_primitive(assembly, VARIANT_NULL, NULL, 0);
	else if (!has_row(typed, row))
	{
		Bytes value = variant_value_trim(vector_value(shredded->value, row).bytes);

		append_bytes(assembly, value.data, value.length);
	}
	else if (typed->type.kind == ICE_STRUCT)
		append_object(assembly, shredded, row);
	else if (has_row(shredded->value, row))
		ice_corrupt("variant that is not an object has both a value and a shredded value");
	else if (typed->type.kind == ICE_LIST)
		append_array(assembly, shredded, row);
	else
		append_scalar(assembly, typed->type, vector_value(typed, row));
}

static void
append_variant(Assembly *assembly, const Vector *metadata, Shredded *root, int row)
{
	static const uint8 no_names[] = {1, 0, 0};
	Bytes bytes;

	ice_check(has_row(metadata, row), "variant has no metadata");
	bytes = vector_value(metadata, row).bytes;

	/* The shredding specification's examples leave out an empty dictionary's only offset. */
	if (bytes_equal(bytes, bytes_make(no_names, sizeof(no_names) - 1)))
		bytes = bytes_make(no_names, sizeof(no_names));
	assembly->metadata = variant_metadata_parse(bytes);
	append_bytes(assembly, bytes.data, assembly->metadata.encoded.length);
	append_shredded(assembly, root, row);
}

Vector *
variant_assemble(const FileField *field, const Vector *stored, const Selection *rows)
{
	Vector *result = vector_create(ICE_TYPE(ICE_VARIANT), stored->count);
	Bytes *variants = result->values;
	int count = rows != NULL ? rows->count : stored->count;
	const Vector *metadata;
	const uint8 *next;
	Assembly assembly;
	Shredded root;

	shredded_init(&root, field, stored);
	metadata = stored->children != NULL ? binary_child(field, stored, "metadata") : NULL;
	initStringInfo(&assembly.out);
	for (int i = 0; i < count; i++)
	{
		int row = rows != NULL ? rows->rows[i] : i;
		int start = assembly.out.len;

		CHECK_FOR_INTERRUPTS();
		if (!vector_is_null(stored, row))
			append_variant(&assembly, metadata, &root, row);
		variants[row].length = assembly.out.len - start;
	}

	/* The buffer has stopped moving. */
	next = (const uint8 *) assembly.out.data;
	for (int i = 0; i < count; i++)
	{
		Bytes *variant = &variants[rows != NULL ? rows->rows[i] : i];

		variant->data = next;
		next += variant->length;
	}
	result->nulls = stored->nulls;
	return result;
}
