/*
 * attempt.c
 *		Trying work on a cached state whose files may have been expired.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "resolve/attempt.h"

/*
 * Returns the error for a missing file, and lets all others pass.  No subtransaction is needed:
 * storage/ raises that error with no lock held, and all else goes with the work's memory.
 */
static ErrorData *
catch_missing_file(void (*work)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_UNDEFINED_FILE)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

bool
attempt_on_version(const IceTable *table, Snapshot statement, const TableVersion *version,
				   MemoryContext context, void (*work)(void *arg), void *arg)
{
	ErrorData *error = catch_missing_file(work, arg);

	if (error == NULL)
		return true;
	MemoryContextReset(context);
	if (!resolve_after_missing_file(table, statement, version))
		ReThrowError(error);
	return false;
}
