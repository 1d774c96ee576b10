/*
 * scan_task.h
 *		The data files that a scan is about to read, with the next ones already on their way.
 */
#ifndef ICE_SCAN_TASK_H
#define ICE_SCAN_TASK_H

#include "exec/batch_scan.h"
#include "exec/equality_deletes.h"
#include "exec/position_deletes.h"

typedef struct ScanTask
{
	MemoryContext context; /* holds the task; whoever takes the task deletes it */
	ScanFile file;
	ByteSource *source;

	/* For metadata columns: */
	int64 snapshot_id;
	int64 first_row_id;
	Bytes partition_json;
} ScanTask;

typedef struct TaskQueue
{
	MemoryContext context;
	const ScanSpec *spec;
	FilePlan *plan; /* NULL once it has ended */
	List *waiting;
	int lookahead;
	bool needs_partition_json;

	/* Known from the first task on; NULL where the scan has no such deletes. */
	DeleteStore store;
	PositionDeletes *position_deletes;
	EqualityDeletes *equality_deletes;
} TaskQueue;

extern TaskQueue *task_queue_create(const ScanSpec *spec);

/* NULL at the end. */
extern ScanTask *task_queue_take(TaskQueue *queue);

#endif
