/*
 * patterns.h
 *		Which namespaces and tables a link's include and exclude patterns take.  Names are UTF-8.
 */
#ifndef ICE_LINK_PATTERNS_H
#define ICE_LINK_PATTERNS_H

#include "link/link.h"

typedef struct Patterns Patterns;

typedef enum Coverage
{
	COVERS_NOTHING, /* of the namespace, or of those below it */
	COVERS_PART,
	COVERS_NAMESPACE /* but for tables that are excluded by name */
} Coverage;

/* An error if a pattern is malformed. */
extern Patterns *patterns_compile(const LinkSettings *settings);

extern Coverage patterns_cover(const Patterns *patterns, const List *levels);
extern bool patterns_take_table(const Patterns *patterns, const List *levels, const char *table);

#endif
