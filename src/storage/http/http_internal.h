/*
 * http_internal.h
 *		What the files of the HTTP layer share.
 *
 * http.c schedules the attempts of requests, http_transfer.c makes one attempt with libcurl,
 * http_sockets.c drives libcurl and sleeps, and http_error.c words the failures.  Nothing that
 * libcurl calls back raises an error.
 */
#ifndef ICE_HTTP_INTERNAL_H
#define ICE_HTTP_INTERNAL_H

#include <curl/curl.h>

#include "lib/ilist.h"

#include "base/task.h"
#include "storage/http/http.h"

typedef enum TransferState
{
	TRANSFER_IDLE,
	TRANSFER_QUEUED,
	TRANSFER_RUNNING,
	TRANSFER_DONE
} TransferState;

/* Why an attempt brought no whole reply. */
typedef enum TransferFailure
{
	FAILURE_NONE,
	FAILURE_CONNECT,
	FAILURE_CERTIFICATE,
	FAILURE_BROKEN,
	FAILURE_TIMEOUT,
	FAILURE_TOO_LARGE,
	FAILURE_WRONG_RANGE,
	FAILURE_NO_MEMORY
} TransferFailure;

typedef struct ReplyHeader
{
	struct ReplyHeader *previous;
	char line[FLEXIBLE_ARRAY_MEMBER];
} ReplyHeader;

typedef struct Transfer
{
	HttpRequest request; /* first, so that a request can be cast to its transfer */
	HttpReply reply;
	MemoryContextCallback release;
	MemoryContext body_context;

	const Task *task; /* that made it and alone starts its attempts, or NULL */
	TransferState state;
	dlist_node node; /* in the list of its state, if queued or running */
	int retries;
	int failures;			/* the retries that count against max_retries */
	double throttled_since; /* or 0 */
	bool is_in_doubt;		/* because of an attempt that has ended */
	double not_before;

	/* The current attempt. */
	CURL *handle;
	struct curl_slist *header_list;
	ReplyHeader *last_header;
	size_t header_bytes;
	uint8 *buffer;
	size_t capacity;
	double stalled_ms;	  /* time waited since progress_mark was set */
	size_t progress_mark; /* the body's length then */
	int64 sent_mark;	  /* and how much had been sent */
	bool was_unattended;  /* this process did other things for a while */
	double retry_after_ms;
	TransferFailure failure;
	char content_range[80];
	char cause[CURL_ERROR_SIZE];
} Transfer;

/* http_transfer.c */
extern void transfer_begin(Transfer *transfer);
extern void transfer_conclude(Transfer *transfer, CURLcode result);
extern void transfer_note_sending(Transfer *transfer);
extern bool transfer_was_sent(const Transfer *transfer);
extern void transfer_detach(Transfer *transfer);
extern void transfer_drop_body(Transfer *transfer);

/* http_sockets.c */
extern CURLM *sockets_multi(void);
extern int sockets_limit(void);
extern void sockets_watch(CURL *handle);
extern void sockets_advance(void);
extern void sockets_sleep(double most_ms, HttpPeer peer);

/* http_error.c */
extern void transfer_report_failure(const Transfer *transfer) __attribute__((noreturn));
extern void http_out_of_memory(void) __attribute__((noreturn));

#endif
