/*
 * errors.c
 *		ereport() and the interrupt check, without a server.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "shim/shim.h"

#define TEXT_LENGTH 2048

ErrorContextCallback *error_context_stack;
sigjmp_buf *PG_exception_stack;
volatile sig_atomic_t InterruptPending;

static struct
{
	int sqlstate;
	char message[TEXT_LENGTH];
	char detail[TEXT_LENGTH];
	char hint[TEXT_LENGTH];
	char context[TEXT_LENGTH];
} report;

void
ProcessInterrupts(void)
{
}

bool
errstart(int elevel, const char *domain)
{
	if (elevel < ERROR)
		return false;
	memset(&report, 0, sizeof(report));
	report.sqlstate = ERRCODE_INTERNAL_ERROR;
	return true;
}

bool
errstart_cold(int elevel, const char *domain)
{
	return errstart(elevel, domain);
}

void
pg_re_throw(void)
{
	siglongjmp(*PG_exception_stack, 1);
}

void
errfinish(const char *filename, int lineno, const char *funcname)
{
	for (ErrorContextCallback *next = error_context_stack; next != NULL; next = next->previous)
		next->callback(next->arg);
	pg_re_throw();
}

int
errcode(int sqlerrcode)
{
	report.sqlstate = sqlerrcode;
	return 0;
}

int
set_errcontext_domain(const char *domain)
{
	return 0;
}

/* Defines a function that adds a line to a part of the report. */
#define REPORT_FUNCTION(name, part)                                                                \
	int name(const char *fmt, ...)                                                                 \
	{                                                                                              \
		size_t used = strlen(report.part);                                                         \
		va_list arguments;                                                                         \
		if (used > 0 && used < TEXT_LENGTH - 1)                                                    \
			report.part[used++] = '\n';                                                            \
		va_start(arguments, fmt);                                                                  \
		vsnprintf(report.part + used, TEXT_LENGTH - used, fmt, arguments);                         \
		va_end(arguments);                                                                         \
		return 0;                                                                                  \
	}

REPORT_FUNCTION(errmsg, message)
REPORT_FUNCTION(errmsg_internal, message)
REPORT_FUNCTION(errdetail, detail)
REPORT_FUNCTION(errdetail_internal, detail)
REPORT_FUNCTION(errhint, hint)
REPORT_FUNCTION(errcontext_msg, context)

/* A byte outside ASCII is printed as the character of that number. */
static void
print_member(const char *name, const char *text)
{
	printf("\"%s\": \"", name);
	for (const unsigned char *c = (const unsigned char *) text; *c != '\0'; c++)
		printf(*c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
	printf("\", ");
}

void
shim_print_error(void)
{
	printf("{");
	print_member("error", report.message);
	print_member("detail", report.detail);
	print_member("hint", report.hint);
	print_member("context", report.context);
	printf("\"sqlstate\": \"");
	for (int i = 0; i < 5; i++)
		printf("%c", PGUNSIXBIT(report.sqlstate >> (6 * i)));
	printf("\", \"peak_memory\": %zu}\n", shim_peak_memory);
}

int
shim_try(void (*body)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "shim", ALLOCSET_DEFAULT_SIZES);
	volatile int sqlstate = ERRCODE_SUCCESSFUL_COMPLETION;

	if (TopMemoryContext == NULL)
		TopMemoryContext = AllocSetContextCreate(NULL, "top", ALLOCSET_DEFAULT_SIZES);
	CurrentMemoryContext = context;
	PG_TRY();
	{
		body(arg);
	}
	PG_CATCH();
	{
		sqlstate = report.sqlstate;
	}
	PG_END_TRY();
	CurrentMemoryContext = caller;
	MemoryContextDelete(context);
	return sqlstate;
}

void
shim_run(void (*body)(void *arg), void *arg)
{
	shim_peak_memory = 0;
	if (shim_try(body, arg) != ERRCODE_SUCCESSFUL_COMPLETION)
		shim_print_error();
}
