/*
 * scan_task.h
 *		The data files that a scan is about to read, with the next ones already on their way.
 */
#ifndef ICE_SCAN_TASK_H
#define ICE_SCAN_TASK_H

#include "exec/batch_scan.h"
#include "exec/deletes/equality_deletes.h"
#include "exec/deletes/position_deletes.h"

typedef struct ScanTask
{
	MemoryContext context; /* holds the task; whoever takes the task deletes it */
	ScanFile file;
	ByteSource *source;
	uint64 position; /* of the file in the snapshot */
	int part;		 /* which of the file's row groups to read, as in a ReadRequest */
	int part_count;
	FileSummary *summary; /* if the scan has an advisor */

	/* For metadata columns: */
	int64 snapshot_id;
	int64 first_row_id;
	Bytes partition_json;
} ScanTask;

typedef struct TaskQueue
{
	MemoryContext context;
	const ScanSpec *spec;
	bool needs_partition_json;
	List *waiting;
	int64 bytes_waiting;
	int lookahead;

	/* The plan, or NULL once it has ended, and its current file. */
	FilePlan *plan;
	ContentFile entry;
	FileFacts facts;
	FileSummary *summary;
	int next_part;
	int part_count;

	/* The files that an advisor's goals put first. */
	List *favorites; /* those that are still to be offered */
	uint64 *favorite_positions;
	int favorite_count;

	/* Known from the first task on; NULL where the scan has no such deletes. */
	DeleteStore store;
	PositionDeletes *position_deletes;
	EqualityDeletes *equality_deletes;
} TaskQueue;

extern TaskQueue *task_queue_create(const ScanSpec *spec);

/* NULL at the end. */
extern ScanTask *task_queue_take(TaskQueue *queue);

#endif
