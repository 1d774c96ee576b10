/*
 * text_array.h
 *		Between text[] and a List of strings.
 */
#ifndef ICE_TEXT_ARRAY_H
#define ICE_TEXT_ARRAY_H

#include "fmgr.h"
#include "nodes/pg_list.h"

extern Datum text_array_from_list(const List *texts);

/* A NULL element is an error.  A NULL argument gives NIL. */
extern List *text_array_to_list(Datum array);
extern List *text_array_argument(FunctionCallInfo fcinfo, int number);

#endif
