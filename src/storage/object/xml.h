/*
 * xml.h
 *		The XML replies of object stores, as a flat list of elements.
 */
#ifndef ICE_XML_H
#define ICE_XML_H

#include "nodes/pg_list.h"

#include "base/bytes.h"

typedef struct XmlElement
{
	const char *name;
	const char *text; /* of an element without children */
	int depth;		  /* the root's is 0 */
} XmlElement;

/* The XmlElements in the order in which they close; NIL unless it is plain, well-formed XML. */
extern List *xml_parse(Bytes document);

/* The text of the root's first child of that name, or NULL. */
extern const char *xml_child_text(const List *elements, const char *name);

/* Likewise, at any depth. */
extern const char *xml_find_text(const List *elements, const char *name);

extern bool xml_root_is(const List *elements, const char *name);

/* Text that can stand inside an element. */
extern char *xml_escape(const char *text);

#endif
