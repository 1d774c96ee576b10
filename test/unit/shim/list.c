/*
 * list.c
 *		Lists of pointers that only grow, which is all that parsers do with them.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

#define FIRST_CAPACITY 4

List *
lappend(List *list, void *datum)
{
	if (list == NIL)
	{
		list = palloc0(sizeof(List));
		list->type = T_List;
		list->max_length = FIRST_CAPACITY;
		list->elements = palloc(sizeof(ListCell) * list->max_length);
	}
	else if (list->length == list->max_length)
	{
		list->max_length *= 2;
		list->elements = repalloc(list->elements, sizeof(ListCell) * list->max_length);
	}
	list->elements[list->length++].ptr_value = datum;
	return list;
}

List *
list_make1_impl(NodeTag t, ListCell datum1)
{
	return lappend(NIL, datum1.ptr_value);
}

List *
list_concat(List *list1, const List *list2)
{
	for (int i = 0, count = list_length(list2); i < count; i++)
		list1 = lappend(list1, list_nth(list2, i));
	return list1;
}

List *
list_copy(const List *oldlist)
{
	return list_concat(NIL, oldlist);
}

void
list_sort(List *list, list_sort_comparator cmp)
{
	if (list != NIL)
		qsort(list->elements, list->length, sizeof(ListCell),
			  (int (*)(const void *, const void *)) cmp);
}
