/*
 * fiber.c
 *		Tasks with stacks of their own, which take turns in one process.
 *
 * So catalogs and stores are written once, as code that waits, and a worker still has many of them
 * under way.  A fiber gives way only where base/task.h is used.  Each turn is a transaction, so
 * none lasts across the network, and an error is cleaned up after in PostgreSQL's usual way.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <ucontext.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/resowner.h"

#include "base/task.h"
#include "workers/fiber.h"

/* Below the stack, and never accessible.  A multiple of every page size. */
#define GUARD_SIZE ((size_t) 64 * 1024)

/* Mapping a stack and touching its pages costs as much as a short task. */
#define MAX_SPARE_STACKS 64

/* A stack, and where its code stands while another's runs. */
typedef struct Place
{
	ucontext_t registers;
	const void *stack;
	size_t stack_size;
} Place;

struct Fiber
{
	Task task; /* first, so that a task can be cast to its fiber */
	void (*body)(void *arg);
	void *arg;
	Oid user;
	MemoryContext context;
	MemoryContextCallback release;
	char *mapping;
	size_t mapping_size;
	Place place;

	TaskCondition condition;
	const void *condition_arg;
	bool has_begun;
	bool is_abandoned;
	bool has_ended;
	ErrorData *error;
};

static Place scheduler;

/* The stacks of fibers that have ended, all of one size. */
static struct
{
	char *mappings[MAX_SPARE_STACKS];
	int count;
	size_t size;
} spare;

/* AddressSanitizer must be told of each change of stacks, before and after. */
static void
sanitizer_depart(void **kept, const Place *to)
{
#ifdef __SANITIZE_ADDRESS__
	__sanitizer_start_switch_fiber(kept, to->stack, to->stack_size);
#endif
}

static void
sanitizer_arrive(void *kept, Place *from)
{
#ifdef __SANITIZE_ADDRESS__
	__sanitizer_finish_switch_fiber(kept, &from->stack, &from->stack_size);
#endif
}

/* Returns when the other side switches back, with all that PostgreSQL knows of this stack. */
static void
place_switch(Place *from, Place *to)
{
	sigjmp_buf *handler = PG_exception_stack;
	ErrorContextCallback *error_context = error_context_stack;
	MemoryContext context = CurrentMemoryContext;
	pg_stack_base_t stack_base = set_stack_base();
	void *kept = NULL;

	sanitizer_depart(&kept, to);
	if (swapcontext(&from->registers, &to->registers) != 0)
		elog(FATAL, "could not switch to another task: %m");
	sanitizer_arrive(kept, to);

	restore_stack_base(stack_base);
	MemoryContextSwitchTo(context);
	error_context_stack = error_context;
	PG_exception_stack = handler;
}

static void
fiber_suspend(TaskCondition condition, const void *arg)
{
	Fiber *fiber = (Fiber *) current_task;

	fiber->condition = condition;
	fiber->condition_arg = arg;
	place_switch(&fiber->place, &scheduler);
	if (fiber->is_abandoned)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("the task was abandoned"));
}

static void
fiber_main(void)
{
	Fiber *fiber = (Fiber *) current_task;

	sanitizer_arrive(NULL, &scheduler);
	(void) set_stack_base();
	PG_exception_stack = NULL;
	error_context_stack = NULL;
	MemoryContextSwitchTo(fiber->context);
	PG_TRY();
	{
		fiber->body(fiber->arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(fiber->context);
		fiber->error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	/* Returning resumes the scheduler. */
	fiber->has_ended = true;
	sanitizer_depart(NULL, &scheduler);
}

static void
stack_release(void *arg)
{
	const Fiber *fiber = arg;

	if (spare.count == 0)
		spare.size = fiber->mapping_size;
	if (fiber->has_ended && spare.count < MAX_SPARE_STACKS && spare.size == fiber->mapping_size)
		spare.mappings[spare.count++] = fiber->mapping;
	else
		munmap(fiber->mapping, fiber->mapping_size);
}

/* As deep as check_stack_depth() allows.  Only the pages that are touched take memory. */
static void
stack_map(Fiber *fiber)
{
	size_t size = TYPEALIGN(GUARD_SIZE, (size_t) max_stack_depth * 1024 + STACK_DEPTH_SLOP);
	bool is_spare = spare.count > 0 && spare.size == GUARD_SIZE + size;

	fiber->mapping_size = GUARD_SIZE + size;
	fiber->mapping = is_spare
						 ? spare.mappings[--spare.count]
						 : mmap(NULL, fiber->mapping_size, PROT_READ | PROT_WRITE,
								MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (fiber->mapping == MAP_FAILED)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not map a task's stack: %m"));
	fiber->release = (MemoryContextCallback){stack_release, fiber};
	MemoryContextRegisterResetCallback(fiber->context, &fiber->release);
	if (!is_spare && mprotect(fiber->mapping, GUARD_SIZE, PROT_NONE) != 0)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not guard a task's stack: %m"));
	fiber->place.stack = fiber->mapping + GUARD_SIZE;
	fiber->place.stack_size = size;
}

/* On its own because the compiler takes getcontext() to return twice. */
static void
registers_capture(ucontext_t *registers)
{
	if (getcontext(registers) != 0)
		elog(ERROR, "could not create a task: %m");
}

Fiber *
fiber_create(void (*body)(void *arg), void *arg, Oid user)
{
	Fiber *fiber = palloc(sizeof(Fiber));
	ucontext_t *registers = &fiber->place.registers;

	*fiber = (Fiber){{fiber_suspend}, body, arg, user, CurrentMemoryContext};
	stack_map(fiber);
	registers_capture(registers);
	registers->uc_stack.ss_sp = fiber->mapping + GUARD_SIZE;
	registers->uc_stack.ss_size = fiber->place.stack_size;
	registers->uc_link = &scheduler.registers;
	makecontext(registers, fiber_main, 0);
	return fiber;
}

bool
fiber_is_ready(const Fiber *fiber)
{
	return fiber->condition == NULL || fiber->condition(fiber->condition_arg);
}

static void
fiber_take_turn(Fiber *fiber)
{
	Oid own_user;
	int security;

	GetUserIdAndSecContext(&own_user, &security);
	SetUserIdAndSecContext(fiber->user, security | SECURITY_RESTRICTED_OPERATION);
	fiber->has_begun = true;
	current_task = &fiber->task;
	place_switch(&scheduler, &fiber->place);
	current_task = NULL;
	SetUserIdAndSecContext(own_user, security);
}

bool
fiber_run(Fiber *fiber)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	fiber_take_turn(fiber);
	if (fiber->error != NULL)
		AbortCurrentTransaction();
	else
		CommitTransactionCommand();
	return fiber->has_ended;
}

bool
fiber_run_nested(Fiber *fiber)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	fiber_take_turn(fiber);
	if (fiber->error != NULL)
		RollbackAndReleaseCurrentSubTransaction();
	else
		ReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return fiber->has_ended;
}

void
fiber_abandon(Fiber *fiber)
{
	fiber->is_abandoned = true;
	while (fiber->has_begun && !fiber->has_ended)
		fiber_take_turn(fiber);
}

const ErrorData *
fiber_error(const Fiber *fiber)
{
	return fiber->error;
}
