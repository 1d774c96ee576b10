/*
 * hive_socket.c
 *		Connecting, sending and receiving without blocking, and the process's idle connections.
 *
 * libcurl makes the connection, since it resolves names without blocking and tries each address.
 */
#include "postgres.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"

#include "base/task.h"
#include "catalog/hive/hive_socket.h"
#include "storage/http/http.h"

#define MAX_PARKED 16
#define RECEIVE_SIZE (64 * 1024)
#define MAX_SLEEP_MS 1000.0

/* libcurl is looked at this often while it connects, and more often at first. */
#define MAX_CONNECT_PAUSE_MS 20.0

#define TIMED_OUT "timed out"

struct Socket
{
	int fd; /* or -1 */
	MemoryContextCallback release;

	/* While it connects. */
	CURLM *multi;
	CURL *handle;
	char cause[CURL_ERROR_SIZE];
};

typedef struct ParkedSocket
{
	char *address;
	int fd;
} ParkedSocket;

/* Until a descriptor (-1: none) is ready for poll()'s events, or a deadline has come. */
typedef struct Wait
{
	int fd;
	short events;
	double deadline;
} Wait;

/* The oldest first. */
static ParkedSocket parked[MAX_PARKED];
static int parked_count;

static bool
descriptor_is_ready(int fd, short events)
{
	struct pollfd polled = {fd, events, 0};

	return fd >= 0 && poll(&polled, 1, 0) > 0;
}

static void
descriptor_close(int fd)
{
	close(fd);
	ReleaseExternalFD();
}

static bool
wait_is_over(const void *arg)
{
	const Wait *wait = arg;

	return descriptor_is_ready(wait->fd, wait->events) || http_clock() >= wait->deadline;
}

static void
wait_sleep(const Wait *wait)
{
	int events = WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH;
	double left = Min(Max(wait->deadline - http_clock(), 0), MAX_SLEEP_MS);

	if (wait->fd >= 0)
		events |= wait->events == POLLIN ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
	(void) WaitLatchOrSocket(MyLatch, events, wait->fd, (long) ceil(left),
							 http_wait_event(HTTP_PEER_CATALOG));
	ResetLatch(MyLatch);
}

/* False if the deadline came first. */
static bool
wait_for(Wait wait)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (wait_is_over(&wait))
			return descriptor_is_ready(wait.fd, wait.events);
		if (current_task != NULL)
			current_task->suspend(wait_is_over, &wait);
		else
			wait_sleep(&wait);
	}
}

void
socket_pause(double milliseconds)
{
	(void) wait_for((Wait){-1, 0, http_clock() + milliseconds});
}

static void
connector_end(Socket *socket)
{
	if (socket->multi != NULL && socket->handle != NULL)
		curl_multi_remove_handle(socket->multi, socket->handle);
	if (socket->handle != NULL)
		curl_easy_cleanup(socket->handle);
	if (socket->multi != NULL)
		curl_multi_cleanup(socket->multi);
	socket->handle = NULL;
	socket->multi = NULL;
}

void
socket_disconnect(Socket *socket)
{
	connector_end(socket);
	if (socket->fd >= 0)
		descriptor_close(socket->fd);
	socket->fd = -1;
}

static void
socket_release(void *arg)
{
	socket_disconnect(arg);
}

Socket *
socket_create(void)
{
	Socket *socket = palloc(sizeof(Socket));

	*socket = (Socket){-1, {socket_release, socket}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &socket->release);
	return socket;
}

/* The URL's scheme only gets libcurl going: it sends nothing. */
static void
connector_begin(Socket *socket, const char *address)
{
	const char *url = psprintf("http://%s", address);
	CURL *handle = socket->handle = curl_easy_init();

	socket->multi = curl_multi_init();
	if (handle == NULL || socket->multi == NULL ||
		curl_easy_setopt(handle, CURLOPT_URL, url) != CURLE_OK ||
		curl_easy_setopt(handle, CURLOPT_PROXY, "") != CURLE_OK)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not initialize libcurl"));
	socket->cause[0] = '\0';
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, socket->cause);
	curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L);
	curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
	curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
	curl_multi_add_handle(socket->multi, handle);
}

/* Whether libcurl is done.  Its resolver's thread must start with all signals blocked. */
static bool
connector_advance(Socket *socket)
{
	sigset_t all;
	sigset_t previous;
	int running = 0;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &previous);
	curl_multi_perform(socket->multi, &running);
	sigprocmask(SIG_SETMASK, &previous, NULL);
	return running == 0;
}

/* Takes a descriptor of our own for the connection, so that libcurl can go. */
static const char *
connector_conclude(Socket *socket)
{
	int left;
	const CURLMsg *done = curl_multi_info_read(socket->multi, &left);
	curl_socket_t connected = CURL_SOCKET_BAD;

	if (done == NULL || done->data.result != CURLE_OK)
		return error_printable(socket->cause, strlen(socket->cause));
	curl_easy_getinfo(socket->handle, CURLINFO_ACTIVESOCKET, &connected);
	if (connected == CURL_SOCKET_BAD)
		return "the connection was closed at once";
	socket->fd = fcntl(connected, F_DUPFD_CLOEXEC, 0);
	if (socket->fd < 0)
		return psprintf("%m");
	ReserveExternalFD();
	return NULL;
}

const char *
socket_connect(Socket *socket, const char *address, double deadline)
{
	double began = http_clock();
	const char *failure;
	bool is_done;

	connector_begin(socket, address);
	while (!(is_done = connector_advance(socket)) && http_clock() < deadline)
		socket_pause(Min((http_clock() - began) / 4, MAX_CONNECT_PAUSE_MS) + 0.1);
	failure = is_done ? connector_conclude(socket) : TIMED_OUT;
	connector_end(socket);
	return failure;
}

static int
parked_take(int index)
{
	int fd = parked[index].fd;

	pfree(parked[index].address);
	memmove(&parked[index], &parked[index + 1], (--parked_count - index) * sizeof(ParkedSocket));
	return fd;
}

bool
socket_resume(Socket *socket, const char *address)
{
	for (int i = parked_count - 1; i >= 0 && socket->fd < 0; i--)
	{
		if (strcmp(parked[i].address, address) != 0)
			continue;
		socket->fd = parked_take(i);

		/* All that can come unasked is the connection's end. */
		if (descriptor_is_ready(socket->fd, POLLIN))
			socket_disconnect(socket);
	}
	return socket->fd >= 0;
}

void
socket_park(Socket *socket, const char *address)
{
	ParkedSocket kept = {MemoryContextStrdup(TopMemoryContext, address), socket->fd};

	if (parked_count == MAX_PARKED)
		descriptor_close(parked_take(0));
	parked[parked_count++] = kept;
	socket->fd = -1;
}

static bool
errno_says_later(void)
{
	return errno == EAGAIN || errno == EINTR;
}

const char *
socket_send(Socket *socket, Bytes bytes, double deadline)
{
	for (size_t sent = 0; sent < bytes.length;)
	{
		ssize_t count;

		if (!wait_for((Wait){socket->fd, POLLOUT, deadline}))
			return TIMED_OUT;
		count =
			send(socket->fd, bytes.data + sent, bytes.length - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (count < 0 && !errno_says_later())
			return psprintf("%m");
		sent += Max(count, 0);
	}
	return NULL;
}

void
socket_finish_sending(Socket *socket)
{
	shutdown(socket->fd, SHUT_WR);
}

const char *
socket_receive(Socket *socket, StringInfo received, double deadline)
{
	ssize_t count;

	enlargeStringInfo(received, RECEIVE_SIZE);
	do
	{
		if (!wait_for((Wait){socket->fd, POLLIN, deadline}))
			return TIMED_OUT;
		count = recv(socket->fd, received->data + received->len, RECEIVE_SIZE, MSG_DONTWAIT);
	} while (count < 0 && errno_says_later());
	if (count <= 0)
		return count == 0 ? "the connection was closed" : psprintf("%m");
	received->len += (int) count;
	received->data[received->len] = '\0';
	return NULL;
}
