/*
 * avro_outline.c
 *		Parsing a writer's schema with avro-c.
 *
 * avro-c refuses names that other writers use (letters beyond ASCII, a type defined twice) and
 * drops attributes.  So it gets a copy of the bare structure, in which the nth named type is
 * called "t<n>"; that name leads back to the original JSON.
 */
#include "postgres.h"

#include <avro/allocation.h>
#include <avro/errors.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "base/limits.h"
#include "format/avro/avro_outline.h"

/* Far more than avro-c needs for AVRO_MAX_TYPES types. */
#define MAX_LIBRARY_MEMORY ((size_t) 256 * 1024 * 1024)

typedef struct OutlineWriter
{
	StringInfoData text;
	AvroOutline outline;
	int definition_capacity;
	int type_count;
} OutlineWriter;

static void write_type(OutlineWriter *writer, const JsonNode *type, const char *space);

const JsonNode *
avro_json_unwrap(const JsonNode *type)
{
	for (;;)
	{
		const JsonNode *inner = json_node_get(type, "type");

		if (json_node_kind(inner) != JSON_KIND_OBJECT && json_node_kind(inner) != JSON_KIND_ARRAY)
			return type;
		type = inner;
	}
}

static void
count_type(OutlineWriter *writer)
{
	CHECK_FOR_INTERRUPTS();
	read_memory_check(0);
	if (++writer->type_count > AVRO_MAX_TYPES)
		ice_too_large("Avro schema passes the limit of %d types", AVRO_MAX_TYPES);
}

static const char *
qualify_name(const char *name, const char *space)
{
	return space[0] == '\0' || strchr(name, '.') != NULL ? name : psprintf("%s.%s", space, name);
}

/* Writes the start of a named type, and returns the namespace of what it encloses. */
static const char *
write_definition(OutlineWriter *writer, const JsonNode *type, const char *kind, const char *space)
{
	AvroOutline *outline = &writer->outline;
	const char *name = qualify_name(json_get_string_or(type, "name", ""),
									json_get_string_or(type, "namespace", space));
	const char *dot = strrchr(name, '.');

	if (outline->definition_count == writer->definition_capacity)
	{
		writer->definition_capacity *= 2;
		outline->definitions =
			repalloc(outline->definitions, sizeof(AvroDefinition) * writer->definition_capacity);
	}
	appendStringInfo(&writer->text, "{\"type\":\"%s\",\"name\":\"t%d\"", kind,
					 outline->definition_count);
	outline->definitions[outline->definition_count++] = (AvroDefinition){name, type};
	ice_check(strlen(name) <= 4096, "Avro schema has a type name of %zu bytes", strlen(name));
	return dot != NULL ? bytes_to_string(bytes_make(name, dot - name)) : "";
}

/* The latest definition of a name, or -1. */
static int
find_definition(const AvroOutline *outline, const char *full_name)
{
	int index = outline->definition_count - 1;

	while (index >= 0 && strcmp(outline->definitions[index].full_name, full_name) != 0)
		index--;
	return index;
}

static void
write_name(OutlineWriter *writer, const char *name, const char *space)
{
	static const char *const primitives[] = {"null",  "boolean", "int",	  "long",
											 "float", "double",	 "bytes", "string"};
	int index;

	for (int i = 0; i < lengthof(primitives); i++)
	{
		if (strcmp(name, primitives[i]) == 0)
		{
			appendStringInfo(&writer->text, "\"%s\"", name);
			return;
		}
	}
	index = find_definition(&writer->outline, qualify_name(name, space));
	if (index < 0)
		index = find_definition(&writer->outline, name);
	ice_check(index >= 0, "Avro schema uses the undefined type \"%s\"",
			  error_printable(name, strlen(name)));
	appendStringInfo(&writer->text, "\"t%d\"", index);
}

/* Copies a member that holds a type.  That it is missing is for avro-c to say. */
static void
write_member(OutlineWriter *writer, const JsonNode *object, const char *key, const char *space)
{
	if (json_node_get(object, key) == NULL)
		return;
	appendStringInfo(&writer->text, ",\"%s\":", key);
	write_type(writer, json_node_get(object, key), space);
}

static void
write_fields(OutlineWriter *writer, const JsonNode *fields, const char *space)
{
	if (fields == NULL)
		return;
	appendStringInfoString(&writer->text, ",\"fields\":[");
	for (int i = 0; i < json_node_length(fields, "fields"); i++)
	{
		count_type(writer);
		appendStringInfo(&writer->text, "%s{\"name\":\"f%d\"", i > 0 ? "," : "", i);
		write_member(writer, json_node_at(fields, i), "type", space);
		appendStringInfoChar(&writer->text, '}');
	}
	appendStringInfoChar(&writer->text, ']');
}

static void
write_symbols(OutlineWriter *writer, const JsonNode *symbols)
{
	appendStringInfoString(&writer->text, ",\"symbols\":[");
	for (int i = 0; i < json_node_length(symbols, "symbols"); i++)
	{
		count_type(writer);
		appendStringInfo(&writer->text, "%s\"s%d\"", i > 0 ? "," : "", i);
	}
	appendStringInfoChar(&writer->text, ']');
}

static void
write_object(OutlineWriter *writer, const JsonNode *type, const char *space)
{
	const char *kind = json_get_string(type, "type");

	if (strcmp(kind, "record") == 0 || strcmp(kind, "error") == 0)
		write_fields(writer, json_node_get(type, "fields"),
					 write_definition(writer, type, "record", space));
	else if (strcmp(kind, "enum") == 0)
	{
		write_definition(writer, type, kind, space);
		write_symbols(writer, json_node_get(type, "symbols"));
	}
	else if (strcmp(kind, "fixed") == 0)
	{
		int32 size = json_get_int32(type, "size");

		ice_check(size >= 0, "Avro schema has a fixed type of %d bytes", size);
		write_definition(writer, type, kind, space);
		appendStringInfo(&writer->text, ",\"size\":%d", size);
	}
	else if (strcmp(kind, "array") == 0 || strcmp(kind, "map") == 0)
	{
		appendStringInfo(&writer->text, "{\"type\":\"%s\"", kind);
		write_member(writer, type, kind[0] == 'a' ? "items" : "values", space);
	}
	else
	{
		write_name(writer, kind, space);
		return;
	}
	appendStringInfoChar(&writer->text, '}');
}

/* The JSON parser has bounded the depth. */
static void
write_type(OutlineWriter *writer, const JsonNode *type, const char *space)
{
	count_type(writer);
	type = avro_json_unwrap(type);
	if (json_node_kind(type) == JSON_KIND_OBJECT)
		write_object(writer, type, space);
	else if (json_node_kind(type) == JSON_KIND_ARRAY)
	{
		appendStringInfoChar(&writer->text, '[');
		for (int i = 0; i < json_node_length(type, "union"); i++)
		{
			if (i > 0)
				appendStringInfoChar(&writer->text, ',');
			write_type(writer, json_node_at(type, i), space);
		}
		appendStringInfoChar(&writer->text, ']');
	}
	else
		write_name(writer, json_node_string(type, "type"), space);
}

/*
 * Gives avro-c memory of the current context, so that neither its own error paths nor a later
 * ERROR leak.  It must not raise an error itself: avro-c holds a malloc'd JSON tree meanwhile.
 */
static void *
library_allocate(void *arg, void *old, size_t old_size, size_t size)
{
	size_t *budget = arg;
	void *fresh;

	if (size == 0 || size > *budget)
		return NULL;
	*budget -= size;
	fresh = palloc_extended(size, MCXT_ALLOC_NO_OOM);
	if (fresh != NULL && old != NULL)
		memcpy(fresh, old, Min(old_size, size));
	return fresh;
}

AvroOutline
avro_outline_parse(const JsonNode *schema)
{
	OutlineWriter writer = {.definition_capacity = 16};
	struct avro_allocator_state previous = AVRO_CURRENT_ALLOCATOR;
	size_t budget = MAX_LIBRARY_MEMORY;
	int status;

	initStringInfo(&writer.text);
	writer.outline.definitions = palloc(sizeof(AvroDefinition) * writer.definition_capacity);
	write_type(&writer, schema, "");

	/* The allocator is the process's, and another extension may use the library too. */
	avro_set_allocator(library_allocate, &budget);
	status = avro_schema_from_json_length(writer.text.data, writer.text.len, &writer.outline.root);
	avro_set_allocator(previous.alloc, previous.user_data);
	ice_check(status == 0, "Avro schema is not valid: %s",
			  error_printable(avro_strerror(), strlen(avro_strerror())));
	return writer.outline;
}

const JsonNode *
avro_outline_definition(const AvroOutline *outline, avro_schema_t named)
{
	return outline->definitions[strtol(avro_schema_name(named) + 1, NULL, 10)].json;
}
