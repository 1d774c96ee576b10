/*
 * bounds.h
 *		Shortening the bounds of strings and binary values, so that they remain bounds.
 */
#ifndef ICE_BOUNDS_H
#define ICE_BOUNDS_H

#include "base/value.h"

/* `length` counts a string's characters, and else bytes.  Values of other types stay whole. */
extern IceValue bound_shorten_lower(IceType type, IceValue lower, int length);

/* NULL if no value of that length is as great.  May allocate. */
extern IceValue bound_shorten_upper(IceType type, IceValue upper, int length);

#endif
