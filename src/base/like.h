/*
 * like.h
 *		SQL's LIKE on UTF-8, with the backslash as its escape.
 */
#ifndef ICE_LIKE_H
#define ICE_LIKE_H

#include "base/bytes.h"

/* The pattern does not end in a lone escape.  The text may be any bytes. */
extern bool like_matches(Bytes text, Bytes pattern);

/* Returns a pattern's literal start, unescaped, and leaves in *pattern what follows it. */
extern Bytes like_take_prefix(Bytes *pattern);

/*
 * False if the pattern ends in a lone escape, which PostgreSQL calls an error once it is reached.
 */
extern bool like_is_complete(Bytes pattern);

#endif
