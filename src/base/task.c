/*
 * task.c
 *		The task that runs now, which workers/ sets for the layers below it.
 */
#include "postgres.h"

#include "base/task.h"

Task *current_task;
