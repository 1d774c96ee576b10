/*
 * interrupt_probe.c
 *		Finds the longest stretch of CPU time in which a backend does not check for interrupts.
 *
 * At each tick of a timer, an interrupt that asks for nothing is made pending.  If it still is at
 * the next tick, a cancel would have been waiting too.  So one run tries every moment of a query.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <time.h>

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;

#define MAX_FRAMES 40
#define TICK_NS 2000000

static timer_t timer;
static double raised_at;
static double sampled_at;
static double longest;

/* Of a tick inside the longest stretch; its very end tells little of its cause. */
static void *frames[MAX_FRAMES];
static int frame_count;

static double
cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void
tick(int signal_number)
{
	double now = cpu_milliseconds();

	/* A long system call holds the signal back, and so shows as one long tick. */
	if (now - raised_at > longest)
	{
		longest = now - raised_at;
		if (sampled_at <= raised_at || (InterruptPending && longest > 2 * (sampled_at - raised_at)))
		{
			frame_count = backtrace(frames, MAX_FRAMES);
			sampled_at = now;
		}
	}
	if (!InterruptPending)
		raised_at = now;
	InterruptPending = true;
}

PG_FUNCTION_INFO_V1(probe_start);
Datum
probe_start(PG_FUNCTION_ARGS)
{
	struct sigaction action = {.sa_handler = tick, .sa_flags = SA_RESTART};
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
	struct itimerspec period = {{0, TICK_NS}, {0, TICK_NS}};

	/* The first call loads a library, which a signal handler must not do. */
	backtrace(frames, MAX_FRAMES);
	frame_count = 0;
	longest = 0;
	raised_at = sampled_at = cpu_milliseconds();
	sigaction(SIGPROF, &action, NULL);
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
		timer_settime(timer, 0, &period, NULL) != 0)
		elog(ERROR, "could not start a timer: %m");
	PG_RETURN_VOID();
}

/* The milliseconds, and then the offsets of iceberg_fdw's frames, from the innermost on. */
PG_FUNCTION_INFO_V1(probe_stop);
Datum
probe_stop(PG_FUNCTION_ARGS)
{
	StringInfoData out;
	Dl_info place;

	timer_delete(timer);
	initStringInfo(&out);
	appendStringInfo(&out, "%f", longest);
	for (int i = 0; i < frame_count; i++)
		if (dladdr(frames[i], &place) && strstr(place.dli_fname, "/iceberg_fdw.so") != NULL)
			appendStringInfo(&out, " %zx", (size_t) frames[i] - (size_t) place.dli_fbase - 1);
	PG_RETURN_TEXT_P(cstring_to_text(out.data));
}
