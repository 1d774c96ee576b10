/*
 * log_queue.c
 *		Rings of records of any length, which all databases share.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "cache/cache.h"
#include "evidence/store.h"

/* Keeps any record far smaller than its ring. */
#define MAX_TEXT_LENGTH 2000

/* The longest wait for a writer, and how long a process that waited in vain does not wait. */
#define WRITER_WAIT (2000 * CACHE_TIME_PER_MS)
#define WRITER_DISTRUST (30000 * CACHE_TIME_PER_MS)

/* The first byte of a field. */
#define FIELD_NULL '-'
#define FIELD_NUMBER '#'
#define FIELD_TEXT '"'

static bool (*writer_wake)(void);
static CacheTime writer_woken_until;

void
log_record_add_number(StringInfo record, int64 number, bool is_known)
{
	appendStringInfoChar(record, is_known ? FIELD_NUMBER : FIELD_NULL);
	if (is_known)
		appendBinaryStringInfo(record, (const char *) &number, sizeof(number));
}

void
log_record_add_text(StringInfo record, const char *text)
{
	appendStringInfoChar(record, text != NULL ? FIELD_TEXT : FIELD_NULL);
	if (text == NULL)
		return;
	appendBinaryStringInfo(record, text, pg_mbcliplen(text, (int) strlen(text), MAX_TEXT_LENGTH));
	appendStringInfoChar(record, '\0');
}

void
log_record_begin(StringInfo record, Oid relid, Oid role, int retention)
{
	LogRecord header = {.database = MyDatabaseId, .relid = relid, .role = role};

	/* A client may close a portal while a failed subtransaction keeps the catalogs shut. */
	bool has_names = IsTransactionState();

	if (retention > 0 && !RecoveryInProgress())
		header.expires_at = GetCurrentTimestamp() + retention * USECS_PER_SEC;
	initStringInfo(record);
	appendBinaryStringInfo(record, (const char *) &header, sizeof(header));
	log_record_add_text(record, has_names ? get_namespace_name(get_rel_namespace(relid)) : NULL);
	log_record_add_text(record, has_names ? get_rel_name(relid) : NULL);
	log_record_add_text(record, has_names ? GetUserNameFromId(role, true) : NULL);
	log_record_add_text(record, application_name);
	log_record_add_number(record, MyProcPid, true);
}

LogField
log_record_next_field(const LogRecord *record, size_t *position)
{
	const char *fields = (const char *) (record + 1);
	LogField field = {0};

	if (*position >= record->size - sizeof(LogRecord))
		elog(ERROR, "log record has too few fields");
	switch (fields[(*position)++])
	{
		case FIELD_NUMBER:
			memcpy(&field.number, fields + *position, sizeof(field.number));
			*position += sizeof(field.number);
			break;
		case FIELD_TEXT:
			field.text = fields + *position;
			*position += strlen(field.text) + 1;
			break;
		default:
			field.is_null = true;
	}
	return field;
}

static Ring *
ring_of(LogQueue queue)
{
	EvidenceStore *store = store_get();

	return store != NULL ? &store->rings[queue] : NULL;
}

static void
ring_get(const Ring *ring, uint64 position, void *target, size_t length)
{
	const char *bytes = store_address(ring->bytes);
	size_t offset = position % ring->size;
	size_t first_part = Min(length, ring->size - offset);

	memcpy(target, bytes + offset, first_part);
	memcpy((char *) target + first_part, bytes, length - first_part);
}

static void
ring_put(Ring *ring, uint64 position, const void *source, size_t length)
{
	char *bytes = store_address(ring->bytes);
	size_t offset = position % ring->size;
	size_t first_part = Min(length, ring->size - offset);

	memcpy(bytes + offset, source, first_part);
	memcpy(bytes, (const char *) source + first_part, length - first_part);
}

static LogRecord
ring_header(const Ring *ring, uint64 position)
{
	LogRecord header;

	ring_get(ring, position, &header, sizeof(header));
	return header;
}

static void
ring_make_room(Ring *ring, size_t size)
{
	while (ring->end + size - ring->oldest > ring->size)
	{
		LogRecord oldest = ring_header(ring, ring->oldest);

		ring->lost += oldest.is_pending;
		ring->oldest += oldest.size;
	}
	ring->first_pending = Max(ring->first_pending, ring->oldest);
}

/* The time in microseconds, or the next number that is free. */
static int64
event_id_next(EvidenceStore *store)
{
	uint64 now = (uint64) GetCurrentTimestamp();
	uint64 last = pg_atomic_read_u64(&store->last_event_id);

	while (!pg_atomic_compare_exchange_u64(&store->last_event_id, &last, Max(now, last + 1)))
		;
	return (int64) Max(now, last + 1);
}

bool
log_queue_append(LogQueue queue, StringInfo record)
{
	EvidenceStore *store = store_get();
	LogRecord *header = (LogRecord *) record->data;
	Ring *ring;

	header->size = record->len;
	if (store == NULL)
		return false;
	header->id = event_id_next(store);
	header->run = store->run;
	header->is_pending = header->expires_at != 0;

	ring = &store->rings[queue];
	LWLockAcquire(&ring->lock, LW_EXCLUSIVE);
	ring_make_room(ring, header->size);
	ring_put(ring, ring->end, header, header->size);
	if (ring->first_pending == ring->end && !header->is_pending)
		ring->first_pending += header->size;
	ring->end += header->size;
	LWLockRelease(&ring->lock);
	return header->is_pending && log_queue_wake_writer();
}

/* Copies the bytes in one go, so that scans do not wait while they are picked over. */
List *
log_queue_read(LogQueue queue, bool only_pending)
{
	Ring *ring = ring_of(queue);
	List *records = NIL;
	LogRecord header;
	size_t length;
	char *bytes;

	if (ring == NULL)
		return NIL;
	bytes = palloc(ring->size);
	LWLockAcquire(&ring->lock, LW_SHARED);
	length = ring->end - (only_pending ? ring->first_pending : ring->oldest);
	ring_get(ring, ring->end - length, bytes, length);
	LWLockRelease(&ring->lock);

	for (size_t offset = 0; offset < length; offset += header.size)
	{
		memcpy(&header, bytes + offset, sizeof(header));
		if (header.database == MyDatabaseId && (header.is_pending || !only_pending))
			records = lappend(records, memcpy(palloc(header.size), bytes + offset, header.size));
	}
	pfree(bytes);
	return records;
}

uint64
log_queue_position(LogQueue queue)
{
	Ring *ring = ring_of(queue);
	uint64 end;

	if (ring == NULL)
		return 0;
	LWLockAcquire(&ring->lock, LW_SHARED);
	end = ring->end;
	LWLockRelease(&ring->lock);
	return end;
}

static bool
ring_has_pending(Ring *ring, uint64 before)
{
	bool found = false;
	LogRecord header;

	LWLockAcquire(&ring->lock, LW_SHARED);
	for (uint64 at = ring->first_pending; at < Min(before, ring->end) && !found; at += header.size)
	{
		header = ring_header(ring, at);
		found = header.is_pending && header.database == MyDatabaseId;
	}
	LWLockRelease(&ring->lock);
	return found;
}

bool
log_queue_has_pending(LogQueue queue)
{
	Ring *ring = ring_of(queue);

	return ring != NULL && ring_has_pending(ring, PG_UINT64_MAX);
}

void
log_queue_mark_stored(LogQueue queue, uint64 position)
{
	Ring *ring = ring_of(queue);
	LogRecord header;

	if (ring == NULL)
		return;
	LWLockAcquire(&ring->lock, LW_EXCLUSIVE);
	for (uint64 at = ring->first_pending; at < position; at += header.size)
	{
		header = ring_header(ring, at);
		if (header.is_pending && header.database == MyDatabaseId)
		{
			header.is_pending = false;
			ring_put(ring, at, &header, sizeof(header));
		}
		if (ring->first_pending == at && !header.is_pending)
			ring->first_pending += header.size;
	}
	LWLockRelease(&ring->lock);
}

int64
log_queue_lost(LogQueue queue)
{
	Ring *ring = ring_of(queue);
	int64 lost;

	if (ring == NULL)
		return 0;
	LWLockAcquire(&ring->lock, LW_SHARED);
	lost = ring->lost;
	LWLockRelease(&ring->lock);
	return lost;
}

void
log_queue_set_writer(bool (*wake)(void))
{
	writer_wake = wake;
}

bool
log_queue_wake_writer(void)
{
	static bool was_woken;
	CacheTime now = cache_clock();

	if (now >= writer_woken_until)
	{
		was_woken = writer_wake != NULL && writer_wake();
		writer_woken_until = now + LOG_WAKE_INTERVAL_MS * CACHE_TIME_PER_MS;
	}
	return was_woken;
}

void
log_queue_await_writer(LogQueue queue)
{
	static CacheTime distrusted_until;
	Ring *ring = ring_of(queue);
	uint64 position = log_queue_position(queue);
	CacheTime start = cache_clock();

	if (ring == NULL || start < distrusted_until || !ring_has_pending(ring, position))
		return;
	writer_woken_until = 0;
	while (ring_has_pending(ring, position) && log_queue_wake_writer())
	{
		if (cache_clock() - start > WRITER_WAIT)
		{
			distrusted_until = cache_clock() + WRITER_DISTRUST;
			return;
		}
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}
