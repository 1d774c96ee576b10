/*
 * guarded.c
 *		Work whose errors must not simply end the transaction.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "commit/guarded.h"
#include "evidence/freshness.h"
#include "options/settings.h"

#define BEST_EFFORT_TIMEOUT_MS 5000
#define BEST_EFFORT_RETRIES 1

bool
error_is_interruption(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_INTERNAL_ERROR || error->sqlerrcode == ERRCODE_OUT_OF_MEMORY;
}

const char *
best_effort(void (*work)(void *arg), void *arg)
{
	uint32 holdoff = InterruptHoldoffCount;
	int timeout = ice_settings.request_timeout;
	int retries = ice_settings.max_retries;
	const ErrorData *error;

	ice_settings.request_timeout =
		timeout > 0 ? Min(timeout, BEST_EFFORT_TIMEOUT_MS) : BEST_EFFORT_TIMEOUT_MS;
	ice_settings.max_retries = Min(retries, BEST_EFFORT_RETRIES);
	HOLD_INTERRUPTS();
	error = freshness_catch(work, arg);

	/* Raising an error sets this to 0. */
	InterruptHoldoffCount = holdoff;
	ice_settings.request_timeout = timeout;
	ice_settings.max_retries = retries;
	return error != NULL ? error->message : NULL;
}
