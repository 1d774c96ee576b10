/*
 * hold.c
 *		Giving back pins and claims on every way out.
 *
 * An ERROR resets the memory context that a hold lies in.  A process that exits does not reset
 * all of its contexts, so the holds are also kept in a list.
 */
#include "postgres.h"

#include "cache/shared.h"

static dlist_head holds = DLIST_STATIC_INIT(holds);

static void
hold_end_with_context(void *arg)
{
	hold_end(arg);
}

void
hold_begin(Hold *hold, void (*give_back)(Hold *hold))
{
	hold->give_back = give_back;
	hold->callback.func = hold_end_with_context;
	hold->callback.arg = hold;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &hold->callback);
	dlist_push_tail(&holds, &hold->node);
}

void
hold_end(Hold *hold)
{
	void (*give_back)(Hold * hold) = hold->give_back;

	if (give_back == NULL)
		return;
	hold->give_back = NULL;
	dlist_delete(&hold->node);
	give_back(hold);
}

void
hold_end_all(int code, Datum arg)
{
	/* The process may be leaving from inside the cache. */
	LWLockReleaseAll();
	ConditionVariableCancelSleep();
	while (!dlist_is_empty(&holds))
		hold_end(dlist_head_element(Hold, node, &holds));
}
