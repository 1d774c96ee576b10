/*
 * text_array.c
 *		Between text[] and a List of strings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "options/text_array.h"

Datum
text_array_from_list(const List *texts)
{
	Datum *elements = palloc(list_length(texts) * sizeof(Datum));

	for (int i = 0; i < list_length(texts); i++)
		elements[i] = CStringGetTextDatum(list_nth(texts, i));
	return PointerGetDatum(
		construct_array(elements, list_length(texts), TEXTOID, -1, false, TYPALIGN_INT));
}

List *
text_array_to_list(Datum array)
{
	List *texts = NIL;
	Datum *elements;
	int count;

	/* Without an array for them, this refuses NULLs. */
	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		texts = lappend(texts, TextDatumGetCString(elements[i]));
	return texts;
}

List *
text_array_argument(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NIL : text_array_to_list(PG_GETARG_DATUM(number));
}
