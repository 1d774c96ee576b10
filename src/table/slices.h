/*
 * slices.h
 *		Reading the members of sliced JSON objects.  Private to table/.
 */
#ifndef ICE_SLICES_H
#define ICE_SLICES_H

#include "base/flat.h"
#include "base/json.h"

/* A member of an object.  Its text is empty while it is absent. */
typedef struct Member
{
	Bytes name;
	Bytes text;
} Member;

#define MEMBER(literal)                                                                            \
	{                                                                                              \
		.name = {(const uint8 *) (literal), sizeof(literal) - 1 }                                  \
	}

/* Finds the text of each of the named members. */
extern void members_find(Bytes object, const char *what, Member *members, int count);

/* Whether it is there, and not null. */
extern bool member_exists(const Member *member);

extern int64 member_int64(const Member *member);
extern int64 member_int64_or(const Member *member, int64 absent);
extern int32 member_int32_or(const Member *member, int32 absent);

/* A snapshot's id, or ICE_NO_SNAPSHOT if it is absent and not required. */
extern int64 member_snapshot_id(const Member *member, bool required);

/* A string's content, which may point into its text. */
extern Bytes slice_string(Bytes text, const char *what);
extern Bytes member_string(const Member *member);

/* The key at which a slicer stands, unescaped. */
extern Bytes slicer_key(const JsonSlicer *slicer);

/* Slices an array or object, of which one that is absent or null counts as empty. */
extern JsonSlicer member_slicer(const Member *member, JsonKind kind);
extern int member_length(const Member *member, JsonKind kind);

#endif
