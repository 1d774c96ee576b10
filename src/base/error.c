/*
 * error.c
 *		Context lines and safe text for error messages.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "base/error.h"

#define MAX_PRINTABLE_LENGTH 1000

/* Layers that call each other may name the same thing.  It is said once, by the outermost. */
static void
error_scope_report(void *arg)
{
	const ErrorScope *scope = arg;

	for (const ErrorContextCallback *callback = scope->callback.previous; callback != NULL;
		 callback = callback->previous)
	{
		const ErrorScope *outer = callback->arg;

		if (callback->callback == error_scope_report && strcmp(outer->what, scope->what) == 0 &&
			strcmp(outer->name, scope->name) == 0)
			return;
	}
	errcontext("%s \"%s\"", scope->what, scope->name);
}

void
error_scope_push(ErrorScope *scope, const char *what, const char *name)
{
	scope->what = what;
	scope->name = name;
	scope->callback.callback = error_scope_report;
	scope->callback.arg = scope;
	scope->callback.previous = error_context_stack;
	error_context_stack = &scope->callback;
}

void
error_scope_pop(const ErrorScope *scope)
{
	error_context_stack = scope->callback.previous;
}

char *
error_printable(const char *text, size_t length)
{
	StringInfoData out;

	initStringInfo(&out);
	for (size_t i = 0; i < Min(length, MAX_PRINTABLE_LENGTH); i++)
	{
		unsigned char c = text[i];

		if (c >= ' ' && c <= '~')
			appendStringInfoChar(&out, (char) c);
		else
			appendStringInfo(&out, "\\x%02x", c);
	}
	if (length > MAX_PRINTABLE_LENGTH)
		appendStringInfoString(&out, "...");
	return out.data;
}
