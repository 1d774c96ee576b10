/*
 * http.h
 *		HTTP requests that run side by side, are retried, and can be interrupted.
 *
 * Requests advance only while this process waits for, or polls, any of them.  Connections are
 * kept for the life of the process.
 */
#ifndef ICE_HTTP_H
#define ICE_HTTP_H

#include "nodes/pg_list.h"

#include "base/byte_source.h"
#include "options/options.h"

#define HTTP_OK 200
#define HTTP_PARTIAL_CONTENT 206
#define HTTP_NOT_MODIFIED 304
#define HTTP_BAD_REQUEST 400
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404
#define HTTP_CONFLICT 409
#define HTTP_PRECONDITION_FAILED 412
#define HTTP_RANGE_NOT_SATISFIABLE 416
#define HTTP_AUTHENTICATION_TIMEOUT 419
#define HTTP_TOO_MANY_REQUESTS 429
#define HTTP_SERVICE_UNAVAILABLE 503

#define HTTP_FORM_TYPE "application/x-www-form-urlencoded"

/* As a range's offset: the range is the file's end. */
#define HTTP_RANGE_SUFFIX (-1)

typedef enum HttpPeer
{
	HTTP_PEER_CATALOG,
	HTTP_PEER_STORAGE
} HttpPeer;

typedef enum HttpMethod
{
	HTTP_GET,
	HTTP_HEAD,
	HTTP_POST,
	HTTP_PUT,
	HTTP_DELETE
} HttpMethod;

typedef struct HttpReply
{
	int status;
	Bytes body;		   /* has a NUL behind it; of a refusal, only the beginning */
	bool is_cut_short; /* on purpose: the rest of the body was not needed */
	int64 file_size;   /* of the whole file that a range was asked of */
	char etag[256];	   /* these two are empty if the reply lacks them */
	char last_modified[48];
	char *redirect; /* an absolute URL, or NULL */
} HttpReply;

typedef struct HttpRequest HttpRequest;

/* The caller fills this in, with strings that live as long as the request. */
struct HttpRequest
{
	MemoryContext context; /* deleted with the request */
	HttpPeer peer;
	HttpMethod method;
	const char *url;
	Bytes body;				  /* of a POST or PUT; it is not copied */
	const char *content_type; /* or NULL */
	bool must_not_repeat;	  /* is tried again only after an attempt that surely had no effect */
	bool outwaits_503;		  /* any 503 is retried as long as throttling is */
	const char *ca_file;	  /* or NULL */
	const char *proxy;		  /* a URL; "" for none; NULL for what the environment says */
	const char *subject;	  /* for messages, such as `read file "s3://b/k"` */
	size_t max_body;
	long time_limit_s;		 /* of each attempt, if request_timeout is not enough; or 0 */
	ByteRange range;		 /* none if its length is 0 */
	bool range_may_pass_end; /* the reply may stop short where the file does */
	List *headers;			 /* lines made by http_header() */
	List *secrets;			 /* strings to keep out of messages */

	/* If set, gives further header lines for each attempt.  It must make no request. */
	List *(*sign)(const HttpRequest *request);
	const void *sign_arg;

	/*
	 * If set, is shown the beginning of a long body, and ends the transfer by returning true.  It
	 * is called by libcurl, so it must neither allocate nor raise an error.
	 */
	bool (*has_enough)(Bytes beginning, const void *arg);
	const void *has_enough_arg;

	/*
	 * If set, tells whether a refusal asks us to slow down, as 429 and 503 with Retry-After always
	 * do.  It must neither allocate nor raise an error.
	 */
	bool (*is_throttled)(const HttpReply *reply);
};

/* A request that is abandoned when the current memory context is reset. */
extern HttpRequest *http_create(HttpPeer peer);

/* Gives a request what the server's options say about the way to any peer. */
extern void http_route(HttpRequest *request, const ServerOptions *server);

/* Makes a request a POST of that text. */
extern void http_set_post(HttpRequest *request, const char *content_type, const char *body);

/* Queues a request; http_poll() or http_wait() sends it. */
extern void http_start(HttpRequest *request);

/* Advances all requests as far as is possible without waiting. */
extern void http_poll(void);

/*
 * For the process that runs tasks, between them: sleeps until the network or the latch stirs, but
 * no longer than that, and advances the requests that are under way.
 */
extern void http_serve_tasks(double most_ms);

/*
 * Starts the request if need be, and waits for its last attempt.  An error if no whole reply
 * came; any status is a reply.  A reply of 206 holds exactly the range, and one of 200 the whole
 * file.
 */
extern const HttpReply *http_wait(HttpRequest *request);

/* Likewise, but NULL if no whole reply came; http_wait() then raises the error for that. */
extern const HttpReply *http_try_wait(HttpRequest *request);

/*
 * Whether an attempt may have had its effect although no reply says so: it was sent, and then
 * broke off, timed out, was interrupted or got a status of 5xx.  It can be asked after an error.
 */
extern bool http_is_in_doubt(const HttpRequest *request);

/* The value of a header of the last reply, or NULL.  It lives as long as the request. */
extern const char *http_reply_header(const HttpRequest *request, const char *name);

/* The reply's body, now a chunk of the memory context that the request was created in. */
extern Bytes http_take_body(HttpRequest *request);

/* Abandons the request if it is under way, and frees it with its reply. */
extern void http_release(HttpRequest *request);

extern const char *http_method_name(HttpMethod method);

/* The value of the request's Range header, or NULL. */
extern char *http_range_text(const HttpRequest *request);

/* A header line.  An error if the value could break out of it. */
extern char *http_header(const char *name, const char *value);

/*
 * Raises the error for a reply that the caller cannot use.  `sqlstate` may be 0 for the one that
 * goes with the status, `message` (the service's own) NULL for the start of a refusal's body, and
 * `hint` NULL.
 */
extern void http_refuse(HttpRequest *request, int sqlstate, const char *message, const char *hint)
	__attribute__((noreturn));

/* Whether a request's error means that the service could not be reached, or could not answer. */
extern bool http_error_is_outage(int sqlstate);

/* What pg_stat_activity shows while a process waits for that peer. */
extern uint32 http_wait_event(HttpPeer peer);

/* The time now in UTC, for a header.  The server keeps LC_TIME at "C". */
extern char *http_time_text(const char *format) __attribute__((format(strftime, 1, 0)));

/* A random pause in milliseconds, which grows with the number of earlier retries. */
extern double http_backoff(int retries);

/* Milliseconds on a monotonic clock. */
extern double http_clock(void);

#endif
