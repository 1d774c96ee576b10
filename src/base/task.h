/*
 * task.h
 *		How code that waits lets the other tasks of its process run.
 *
 * Only background workers and the sync of a link have tasks.  Elsewhere there is no current one,
 * and waiting is simply sleeping.
 */
#ifndef ICE_TASK_H
#define ICE_TASK_H

/* Is asked from outside the task, so it must neither allocate nor raise an error. */
typedef bool (*TaskCondition)(const void *arg);

typedef struct Task
{
	/*
	 * Returns once the condition (NULL: none) holds, in another transaction.  The caller holds
	 * nothing that a transaction's end would release.
	 */
	void (*suspend)(TaskCondition condition, const void *arg);
} Task;

extern Task *current_task;

#endif
