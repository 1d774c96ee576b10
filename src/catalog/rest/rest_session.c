/*
 * rest_session.c
 *		A REST catalog's configuration, which this process remembers, and the URLs that it leads to.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/memutils.h"

#include "catalog/rest/rest.h"
#include "storage/http/url.h"

#define MAX_SESSIONS 64

/* Of RestSession, the most recently created last. */
static List *sessions;

static RestSession *
session_create(const Catalog *catalog)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "iceberg_fdw REST session", ALLOCSET_SMALL_SIZES);
	RestSession *session = MemoryContextAlloc(context, sizeof(RestSession));
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	*session = (RestSession){context, catalog->server->oid, catalog->mapping->oid,
							 catalog->server->hash, catalog->mapping->hash};
	if (list_length(sessions) >= MAX_SESSIONS)
	{
		MemoryContextDelete(((RestSession *) linitial(sessions))->context);
		sessions = list_delete_first(sessions);
	}
	sessions = lappend(sessions, session);
	MemoryContextSwitchTo(previous);
	return session;
}

/* A change of options leads to a new session; the old one is pushed out in time. */
RestSession *
rest_session(const Catalog *catalog)
{
	ListCell *cell;

	foreach (cell, sessions)
	{
		RestSession *session = lfirst(cell);

		if (session->server == catalog->server->oid && session->mapping == catalog->mapping->oid &&
			session->server_hash == catalog->server->hash &&
			session->mapping_hash == catalog->mapping->hash)
			return session;
	}
	return session_create(catalog);
}

static const char *
config_url(const ServerOptions *server)
{
	const char *url = psprintf("%s/v1/config", server->uri);

	if (server->warehouse == NULL)
		return url;
	return psprintf("%s?warehouse=%s", url, url_encode(server->warehouse, ""));
}

/* The new configuration joins the session only when nothing more can fail. */
static void
config_adopt(const Catalog *catalog, const JsonNode *reply)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw REST config",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	RestConfig config = rest_config_parse(reply, catalog->server);
	RestSession *session = rest_session(catalog);

	MemoryContextSwitchTo(previous);
	MemoryContextSetParent(context, session->context);
	if (session->config_context != NULL)
		MemoryContextDelete(session->config_context);
	session->config_context = context;
	session->config = config;
}

static void
config_fetch(const Catalog *catalog)
{
	RestCall call = {
		psprintf("get the catalog configuration of server \"%s\"", catalog->server->name)};
	HttpRequest *request = rest_send(catalog, config_url(catalog->server), &call);
	const HttpReply *reply = http_wait(request);

	if (reply->status / 100 != 2)
		rest_refuse(
			catalog, request, 0,
			reply->status == HTTP_NOT_FOUND || reply->status == HTTP_BAD_REQUEST
				? "Check the server's \"warehouse\", and its \"uri\", which ends before /v1."
				: NULL);
	config_adopt(catalog, reply->body.length > 0 ? rest_parse_reply(request) : NULL);
	http_release(request);
}

const RestConfig *
rest_config(const Catalog *catalog)
{
	if (rest_session(catalog)->config_context == NULL)
		config_fetch(catalog);
	return &rest_session(catalog)->config;
}

static void
url_append_levels(StringInfo url, const RestConfig *config, const char *lead, const List *levels)
{
	ListCell *cell;

	foreach (cell, levels)
	{
		catalog_check_name(lfirst(cell), "\x1F");
		appendStringInfo(url, "%s%s", foreach_current_index(cell) > 0 ? config->separator : lead,
						 url_encode(lfirst(cell), ""));
	}
}

static char *
call_url(const RestConfig *config, const RestCall *call)
{
	StringInfoData url;

	initStringInfo(&url);
	appendStringInfo(&url, "%s/namespaces", config->base_url);
	url_append_levels(&url, config, "/", call->namespace_levels);
	appendStringInfoString(&url, call->rest);
	url_append_levels(&url, config, strchr(call->rest, '?') != NULL ? "&parent=" : "?parent=",
					  call->parent_levels);
	return url.data;
}

HttpRequest *
rest_call(const Catalog *catalog, const RestCall *call)
{
	bool was_configured = rest_session(catalog)->config_context != NULL;
	const char *url = call->url != NULL ? call->url : call_url(rest_config(catalog), call);
	HttpRequest *request = rest_send(catalog, url, call);
	const HttpReply *reply = http_try_wait(request);
	const char *new_url;

	if (!was_configured || call->url != NULL || reply == NULL || reply->status != HTTP_NOT_FOUND)
		return request;

	/* A warehouse that was created anew may have another prefix. */
	config_fetch(catalog);
	new_url = call_url(rest_config(catalog), call);
	if (strcmp(url, new_url) == 0)
		return request;
	http_release(request);
	return rest_send(catalog, new_url, call);
}

const char *
rest_connect(const Catalog *catalog)
{
	HttpRequest *request =
		catalog_request(catalog, config_url(catalog->server),
						psprintf("connect to server \"%s\"", catalog->server->name));

	request->headers = list_concat(request->headers, catalog->server->rest_headers);
	return catalog_request_probe(request);
}

/* A token that is still valid would hide a secret that is not. */
const char *
rest_log_in(const Catalog *catalog)
{
	rest_forget_token(catalog);
	config_fetch(catalog);
	return psprintf("%s; the catalog is at %s", rest_login_kind(catalog),
					string_for_message(rest_config(catalog)->base_url));
}
