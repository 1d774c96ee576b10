/*
 * retry.c
 *		How often a commit is tried, and the pauses between its attempts.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/latch.h"

#include "commit/retry.h"
#include "options/settings.h"
#include "storage/http/http.h"
#include "table/definition.h"

/*
 * Where the table's properties are silent.  Iceberg's own defaults give up after four retries,
 * which a handful of writers with small transactions use up.
 */
#define DEFAULT_RETRIES 100
#define DEFAULT_MIN_WAIT_MS 10
#define DEFAULT_MAX_WAIT_MS 1000
#define DEFAULT_TOTAL_TIMEOUT_MS 120000

/* A table's properties may ask for a pause that a latch's timeout cannot hold. */
#define MAX_LATCH_WAIT_MS 2000

RetryPolicy
retry_policy(const TableMetadata *metadata)
{
	return (RetryPolicy){
		table_property_int64(metadata, "commit.retry.num-retries", DEFAULT_RETRIES),
		(double) table_property_int64(metadata, "commit.retry.min-wait-ms", DEFAULT_MIN_WAIT_MS),
		(double) table_property_int64(metadata, "commit.retry.max-wait-ms", DEFAULT_MAX_WAIT_MS),
		http_clock() + (double) table_property_int64(metadata, "commit.retry.total-timeout-ms",
													 DEFAULT_TOTAL_TIMEOUT_MS),
		(double) table_property_int64(metadata, "commit.status-check.total-timeout-ms",
									  ice_settings.request_timeout)};
}

void
retry_sleep(double duration_ms)
{
	double end = http_clock() + duration_ms;
	double left;

	while ((left = end - http_clock()) > 0)
	{
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
				  (long) Min(left, MAX_LATCH_WAIT_MS) + 1, http_wait_event(HTTP_PEER_CATALOG));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The first attempt may have failed only because the transaction was long, so it costs no wait. */
void
retry_back_off(const RetryPolicy *policy, int attempt)
{
	double most = Min(policy->min_wait_ms * (double) (1 << Min(attempt, 20)), policy->max_wait_ms);
	double least = Min(policy->min_wait_ms, most);

	if (attempt > 0)
		retry_sleep(Min(least + (most - least) * pg_prng_double(&pg_global_prng_state),
						policy->give_up_at - http_clock()));
}

bool
retry_is_over(const RetryPolicy *policy, int attempt)
{
	return attempt >= policy->retries || http_clock() >= policy->give_up_at;
}
