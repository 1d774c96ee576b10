/*
 * xml.c
 *		Flattening XML with expat.
 *
 * expat's callbacks write into a buffer that is allocated beforehand, so no error is raised while
 * the parser exists.  Each element leaves its text, a NUL, its name, a NUL and its depth.
 */
#include "postgres.h"

#include <expat.h>

#include "lib/stringinfo.h"

#include "storage/object/xml.h"

typedef struct XmlRecorder
{
	XML_Parser parser;
	char *buffer;
	size_t capacity;
	size_t length;
	size_t recorded; /* where the last whole record ends */
	int depth;
} XmlRecorder;

static void
recorder_append(XmlRecorder *recorder, const char *data, size_t length)
{
	if (length > recorder->capacity - recorder->length)
	{
		XML_StopParser(recorder->parser, XML_FALSE);
		return;
	}
	memcpy(recorder->buffer + recorder->length, data, length);
	recorder->length += length;
}

static void
element_opened(void *arg, const XML_Char *name, const XML_Char **attributes)
{
	XmlRecorder *recorder = arg;

	recorder->length = recorder->recorded;
	if (++recorder->depth > ICE_MAX_DEPTH)
		XML_StopParser(recorder->parser, XML_FALSE);
}

static void
text_found(void *arg, const XML_Char *text, int length)
{
	recorder_append(arg, text, length);
}

static void
element_closed(void *arg, const XML_Char *name)
{
	XmlRecorder *recorder = arg;
	char depth = (char) --recorder->depth;

	recorder_append(recorder, "", 1);
	recorder_append(recorder, name, strlen(name) + 1);
	recorder_append(recorder, &depth, 1);
	recorder->recorded = recorder->length;
}

/* Without a document type there are no entities to expand. */
static void
doctype_found(void *arg, const XML_Char *name, const XML_Char *system_id, const XML_Char *public_id,
			  int has_subset)
{
	XML_StopParser(((XmlRecorder *) arg)->parser, XML_FALSE);
}

static bool
recorder_run(XmlRecorder *recorder, Bytes document)
{
	enum XML_Status status;

	recorder->parser = XML_ParserCreate("UTF-8");
	if (recorder->parser == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	XML_SetUserData(recorder->parser, recorder);
	XML_SetElementHandler(recorder->parser, element_opened, element_closed);
	XML_SetCharacterDataHandler(recorder->parser, text_found);
	XML_SetStartDoctypeDeclHandler(recorder->parser, doctype_found);
	status =
		XML_Parse(recorder->parser, (const char *) document.data, (int) document.length, XML_TRUE);
	XML_ParserFree(recorder->parser);
	return status == XML_STATUS_OK;
}

List *
xml_parse(Bytes document)
{
	XmlRecorder recorder = {.buffer = palloc(document.length), .capacity = document.length};
	List *elements = NIL;

	if (!recorder_run(&recorder, document))
		return NIL;
	for (const char *next = recorder.buffer; next < recorder.buffer + recorder.recorded;)
	{
		XmlElement *element = palloc(sizeof(XmlElement));

		element->text = next;
		element->name = element->text + strlen(element->text) + 1;
		next = element->name + strlen(element->name) + 1;
		element->depth = (uint8) *next++;
		elements = lappend(elements, element);
	}
	return elements;
}

static const char *
text_within(const List *elements, const char *name, int deepest)
{
	ListCell *cell;

	foreach (cell, elements)
	{
		const XmlElement *element = lfirst(cell);

		if (element->depth > 0 && element->depth <= deepest && strcmp(element->name, name) == 0)
			return element->text;
	}
	return NULL;
}

const char *
xml_child_text(const List *elements, const char *name)
{
	return text_within(elements, name, 1);
}

const char *
xml_find_text(const List *elements, const char *name)
{
	return text_within(elements, name, ICE_MAX_DEPTH);
}

bool
xml_root_is(const List *elements, const char *name)
{
	return elements != NIL && strcmp(((const XmlElement *) llast(elements))->name, name) == 0;
}

char *
xml_escape(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	for (; *text != '\0'; text++)
	{
		if (strchr("<>&", *text) != NULL)
			appendStringInfo(&out, "&#%d;", *text);
		else
			appendStringInfoChar(&out, *text);
	}
	return out.data;
}
