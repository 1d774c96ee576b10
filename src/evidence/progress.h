/*
 * progress.h
 *		Pacing the NOTICEs of a long command.
 */
#ifndef ICE_PROGRESS_H
#define ICE_PROGRESS_H

#include "utils/timestamp.h"

#define PROGRESS_EVERY_MS 5000

/* True every few seconds from the first call on, at which *reported_at is 0. */
static inline bool
progress_is_due(TimestampTz *reported_at)
{
	TimestampTz now = GetCurrentTimestamp();
	bool is_first = *reported_at == 0;

	if (!is_first && !TimestampDifferenceExceeds(*reported_at, now, PROGRESS_EVERY_MS))
		return false;
	*reported_at = now;
	return !is_first;
}

#endif
