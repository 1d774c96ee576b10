/*
 * retry.h
 *		How often a commit is tried, and the pauses between its attempts, which count from 0.
 */
#ifndef ICE_RETRY_H
#define ICE_RETRY_H

#include "table/metadata.h"

typedef struct RetryPolicy
{
	int64 retries;
	double min_wait_ms;
	double max_wait_ms;
	double give_up_at; /* on http_clock() */
	double status_timeout_ms;
} RetryPolicy;

/* From the table's properties.  Its time starts now. */
extern RetryPolicy retry_policy(const TableMetadata *metadata);

/* Both are for an attempt that has failed. */
extern bool retry_is_over(const RetryPolicy *policy, int attempt);
extern void retry_back_off(const RetryPolicy *policy, int attempt);

/* Can be cancelled. */
extern void retry_sleep(double duration_ms);

#endif
