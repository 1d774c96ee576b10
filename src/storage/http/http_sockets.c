/*
 * http_sockets.c
 *		The process's one libcurl multi handle: its sockets, and sleeping on them and the latch.
 */
#include "postgres.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "storage/http/http_internal.h"

/* The most requests at once, times the sockets that each may use while it connects. */
#define MAX_WATCHED_SOCKETS (128 * 4)

#define MAX_IDLE_CONNECTIONS 96

static CURLM *multi;
static struct pollfd watched[MAX_WATCHED_SOCKETS];
static int watched_count;
static int open_sockets;
static int reserved_sockets;

static void
socket_forget(int socket)
{
	for (int i = 0; i < watched_count; i++)
		if (watched[i].fd == socket)
		{
			watched[i] = watched[--watched_count];
			return;
		}
}

static int
socket_changed(CURL *handle, curl_socket_t socket, int what, void *arg, void *socket_arg)
{
	int events = ((what & CURL_POLL_IN) ? POLLIN : 0) | ((what & CURL_POLL_OUT) ? POLLOUT : 0);

	socket_forget(socket);

	/* A socket that finds no room is never served, so its request times out. */
	if (events != 0 && watched_count < MAX_WATCHED_SOCKETS)
		watched[watched_count++] = (struct pollfd){socket, (short) events, 0};
	return 0;
}

static int
socket_opened(void *arg, curl_socket_t socket, curlsocktype purpose)
{
	open_sockets++;
	return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static int
socket_close(void *arg, curl_socket_t socket)
{
	open_sockets = Max(open_sockets - 1, 0);
	socket_forget(socket);
	return close(socket);
}

/* Has the sockets of an easy handle counted. */
void
sockets_watch(CURL *handle)
{
	curl_easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, socket_opened);
	curl_easy_setopt(handle, CURLOPT_CLOSESOCKETFUNCTION, socket_close);
}

/* How many connections may be in use, leaving PostgreSQL most of its descriptors. */
int
sockets_limit(void)
{
	return Max(max_safe_fds / 8, 1);
}

/* Tells fd.c about our sockets, which it cannot be told from inside libcurl. */
static void
sockets_account(void)
{
	for (; reserved_sockets < open_sockets; reserved_sockets++)
		ReserveExternalFD();
	for (; reserved_sockets > open_sockets; reserved_sockets--)
		ReleaseExternalFD();
}

CURLM *
sockets_multi(void)
{
	if (multi != NULL)
		return multi;
	if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
		multi = curl_multi_init();
	if (multi == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR), errmsg("could not initialize libcurl"));
	curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, socket_changed);
	curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS,
					  (long) Min(MAX_IDLE_CONNECTIONS, sockets_limit()));
	return multi;
}

static CURLMcode
sockets_serve_ready(void)
{
	struct pollfd ready[MAX_WATCHED_SOCKETS];
	int count = watched_count;
	int running;
	CURLMcode status = CURLM_OK;

	/* A copy, because libcurl changes the list as it goes. */
	memcpy(ready, watched, count * sizeof(struct pollfd));
	if (count > 0 && poll(ready, count, 0) <= 0)
		count = 0;
	for (int i = 0; i < count && status == CURLM_OK; i++)
	{
		if (ready[i].revents & POLLNVAL)
			socket_forget(ready[i].fd);
		else if (ready[i].revents != 0)
			status = curl_multi_socket_action(multi, ready[i].fd, 0, &running);
	}
	if (status != CURLM_OK)
		return status;
	return curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
}

/*
 * Lets libcurl do all that needs no waiting.  Signals are blocked meanwhile: its resolver starts
 * a thread, which inherits the mask and must never run one of PostgreSQL's handlers.
 */
void
sockets_advance(void)
{
	sigset_t all;
	sigset_t previous;
	CURLMcode status;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &previous);
	status = sockets_serve_ready();
	sigprocmask(SIG_SETMASK, &previous, NULL);
	sockets_account();
	if (status != CURLM_OK)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("libcurl failed: %s", curl_multi_strerror(status)));
}

uint32
http_wait_event(HttpPeer peer)
{
#if PG_VERSION_NUM >= 170000
	static uint32 events[2];

	if (events[peer] == 0)
		events[peer] =
			WaitEventExtensionNew(peer == HTTP_PEER_CATALOG ? "IcebergCatalog" : "IcebergStorage");
	return events[peer];
#else
	return PG_WAIT_EXTENSION;
#endif
}

static void
wait_on_set(WaitEventSet *set, long timeout, HttpPeer peer)
{
	WaitEvent event;

	AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	if (IsUnderPostmaster)
		AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	for (int i = 0; i < watched_count; i++)
		AddWaitEventToSet(set,
						  ((watched[i].events & POLLIN) ? WL_SOCKET_READABLE : 0) |
							  ((watched[i].events & POLLOUT) ? WL_SOCKET_WRITEABLE : 0),
						  watched[i].fd, NULL, NULL);
	if (WaitEventSetWait(set, timeout, &event, 1, http_wait_event(peer)) > 0 &&
		(event.events & WL_LATCH_SET))
		ResetLatch(MyLatch);
}

/* How long libcurl can be left alone, up to a limit. */
static long
sockets_timeout(double most_ms)
{
	long most = (long) ceil(Max(most_ms, 0));
	long timeout = -1;

	curl_multi_timeout(multi, &timeout);
	return timeout < 0 ? most : Min(timeout, most);
}

/* Sleeps until libcurl has work or the latch is set.  The caller checks for interrupts. */
void
sockets_sleep(double most_ms, HttpPeer peer)
{
#if PG_VERSION_NUM >= 170000
	WaitEventSet *set = CreateWaitEventSet(NULL, watched_count + 2);
#else
	WaitEventSet *set = CreateWaitEventSet(CurrentMemoryContext, watched_count + 2);
#endif

	PG_TRY();
	{
		wait_on_set(set, sockets_timeout(most_ms), peer);
	}
	PG_FINALLY();
	{
		FreeWaitEventSet(set);
	}
	PG_END_TRY();
}
