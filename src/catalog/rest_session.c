/*
 * rest_session.c
 *		Calls to a REST catalog, with its configuration and token remembered by this process.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/memutils.h"

#include "catalog/rest.h"
#include "storage/url.h"

#define MAX_SESSIONS 64
#define MAX_REDIRECTS 3

/* Of RestSession, the most recently created last. */
static List *sessions;

static void
sessions_drop_oldest_idle(void)
{
	ListCell *cell;

	foreach (cell, sessions)
		if (((RestSession *) lfirst(cell))->calls == 0)
		{
			MemoryContextDelete(((RestSession *) lfirst(cell))->context);
			sessions = list_delete_cell(sessions, cell);
			return;
		}
}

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
		sessions_drop_oldest_idle();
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

/* Raises the error for a reply, in the catalog's own words if it has any. */
void
rest_refuse(HttpRequest *request, int sqlstate, const char *hint)
{
	const HttpReply *reply = http_wait(request);
	JsonNode *body = json_tree_try_parse(reply->body);
	JsonNode *error = json_node_get(body, "error");
	const char *type = rest_property(error, "type");
	const char *message = rest_property(error != NULL ? error : body, "message");

	if (reply->status == HTTP_UNAUTHORIZED || reply->status == HTTP_AUTHENTICATION_TIMEOUT)
		hint = "Give a valid \"token\", or \"client_id\" and \"client_secret\", in a user mapping.";
	else if (reply->status == HTTP_FORBIDDEN)
		hint = "Check what the catalog grants to the identity in the user mapping.";
	if (message != NULL && type != NULL)
		message = psprintf("%s (%s)", message, type);
	http_refuse(request, sqlstate, message, hint);
}

/* The JSON object in a reply of 200. */
JsonNode *
rest_parse_reply(HttpRequest *request)
{
	JsonNode *body = json_tree_try_parse(http_wait(request)->body);

	if (json_node_kind(body) != JSON_KIND_OBJECT)
		http_refuse(request, ERRCODE_PROTOCOL_VIOLATION, "the reply is not a JSON object",
					"Check that the server's \"uri\" is that of an Iceberg REST catalog.");
	return body;
}

static HttpRequest *
request_prepare(const Catalog *catalog, RestSession *session, const char *url, const RestCall *call)
{
	const char *token = rest_token(catalog, session);
	HttpRequest *request = rest_request_create(catalog, url, call->subject);

	request->max_body = call->max_body;
	request->has_enough = call->has_enough;
	request->has_enough_arg = call->has_enough_arg;
	request->headers = list_concat(request->headers, call->headers);
	if (token != NULL)
	{
		request->secrets = lappend(request->secrets, pstrdup(token));
		request->headers =
			lappend(request->headers, http_header("Authorization", psprintf("Bearer %s", token)));
	}
	return request;
}

/* If no new token can be had for now, the refusal stands: it must not pass for an outage. */
static void
token_replace(const Catalog *catalog, RestSession *session, HttpRequest *refused)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		(void) rest_token(catalog, session);
	}
	PG_CATCH();
	{
		if (!catalog_error_is_outage(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		http_refuse(refused, 0, "the token was refused, and the login service cannot be reached",
					NULL);
	}
	PG_END_TRY();
}

/* A finished GET.  A refused token is renewed once; redirects are followed within the origin. */
static HttpRequest *
session_get(const Catalog *catalog, RestSession *session, const char *url, const RestCall *call)
{
	bool renewed = false;
	int redirects = 0;

	for (;;)
	{
		HttpRequest *request = request_prepare(catalog, session, url, call);
		const HttpReply *reply = http_wait(request);
		bool is_refused =
			reply->status == HTTP_UNAUTHORIZED || reply->status == HTTP_AUTHENTICATION_TIMEOUT;

		if (is_refused && !renewed && rest_token_discard(session))
		{
			token_replace(catalog, session, request);
			renewed = true;
		}
		else if (reply->status != HTTP_NOT_MODIFIED && reply->redirect != NULL &&
				 url_same_origin(url, reply->redirect) && redirects++ < MAX_REDIRECTS)
			url = pstrdup(reply->redirect);
		else
			return request;
		http_release(request);
	}
}

/* The catalog's overrides beat the server's option, which beats the catalog's defaults. */
static const char *
config_value(const JsonNode *config, const char *key, const char *option)
{
	const char *value = rest_property(json_node_get(config, "overrides"), key);

	if (value == NULL)
		value = option;
	return value != NULL ? value : rest_property(json_node_get(config, "defaults"), key);
}

static char *
strip_slashes(const char *text)
{
	size_t length;

	text += strspn(text, "/");
	length = strlen(text);
	while (length > 0 && text[length - 1] == '/')
		length--;
	return pnstrdup(text, length);
}

static char *
config_base_url(const ServerOptions *server, const JsonNode *config)
{
	const char *uri = config_value(config, "uri", server->uri);
	const char *prefix = config_value(config, "prefix", server->prefix);
	Url given;
	Url used;

	if (uri[0] == '\0')
		uri = server->uri;
	if (!url_parse(server->uri, &given) || !url_parse(uri, &used) || used.query[0] != '\0' ||
		(given.is_https && !used.is_https))
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the catalog of server \"%s\" overrides \"uri\" with an unusable URL",
					   server->name),
				errdetail("It must be a plain http or https URL, and must not give up TLS."));
	prefix = url_encode_once(strip_slashes(prefix != NULL ? prefix : ""), "/:");
	return psprintf("%s/v1%s%s", strip_slashes(uri), prefix[0] != '\0' ? "/" : "", prefix);
}

/* Of the defaults, only those count that the server and the mapping leave open. */
static List *
config_properties(const Catalog *catalog, const JsonNode *config)
{
	List *properties = rest_add_properties(NIL, "", json_node_get(config, "defaults"));
	ListCell *cell;

	foreach (cell, properties)
	{
		const char *key = ((StorageProperty *) lfirst(cell))->key;

		if ((strcmp(key, "s3.endpoint") == 0 && catalog->server->s3_endpoint != NULL) ||
			(strcmp(key, "s3.access-key-id") == 0 && catalog->mapping->aws_access_key_id != NULL))
			properties = foreach_delete_current(properties, cell);
	}
	return rest_add_properties(properties, "", json_node_get(config, "overrides"));
}

/* The new configuration joins the session only when nothing more can fail. */
static void
config_adopt(const Catalog *catalog, RestSession *session, const JsonNode *config)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw REST config",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	const char *separator = config_value(config, "namespace-separator", NULL);
	const char *planning = config_value(config, "scan-planning-mode", NULL);
	const char *base_url = config_base_url(catalog->server, config);
	List *properties = config_properties(catalog, config);

	separator = separator != NULL && separator[0] != '\0' ? url_encode_once(separator, "") : "%1F";
	MemoryContextSwitchTo(previous);
	MemoryContextSetParent(context, session->context);
	if (session->config_context != NULL)
		MemoryContextDelete(session->config_context);
	session->config_context = context;
	session->base_url = base_url;
	session->separator = separator;
	session->properties = properties;
	session->plans_on_server = planning != NULL && pg_strcasecmp(planning, "server") == 0;
}

static void
config_fetch(const Catalog *catalog, RestSession *session)
{
	const ServerOptions *server = catalog->server;
	RestCall call = {psprintf("get the catalog configuration of server \"%s\"", server->name),
					 MAX_SMALL_REPLY};
	const char *url = psprintf("%s/v1/config", server->uri);
	HttpRequest *request;
	const HttpReply *reply;

	if (server->warehouse != NULL)
		url = psprintf("%s?warehouse=%s", url, url_encode(server->warehouse, ""));
	request = session_get(catalog, session, url, &call);
	reply = http_wait(request);
	if (reply->status / 100 != 2)
		rest_refuse(
			request, 0,
			reply->status == HTTP_NOT_FOUND || reply->status == HTTP_BAD_REQUEST
				? "Check the server's \"warehouse\", and its \"uri\", which ends before /v1."
				: NULL);
	config_adopt(catalog, session, reply->body.length > 0 ? rest_parse_reply(request) : NULL);
	http_release(request);
}

static void
url_append_levels(StringInfo url, const RestSession *session, const char *lead, const List *levels)
{
	ListCell *cell;

	foreach (cell, levels)
	{
		catalog_check_name(lfirst(cell), "\x1F");
		appendStringInfo(url, "%s%s", foreach_current_index(cell) > 0 ? session->separator : lead,
						 url_encode(lfirst(cell), ""));
	}
}

static char *
call_url(const RestSession *session, const RestCall *call)
{
	StringInfoData url;

	initStringInfo(&url);
	appendStringInfo(&url, "%s/namespaces", session->base_url);
	url_append_levels(&url, session, "/", call->namespace_levels);
	appendStringInfoString(&url, call->rest);
	url_append_levels(&url, session, strchr(call->rest, '?') != NULL ? "&parent=" : "?parent=",
					  call->parent_levels);
	return url.data;
}

static HttpRequest *
session_call(const Catalog *catalog, RestSession *session, const RestCall *call)
{
	bool was_configured = session->config_context != NULL;
	const char *url;
	HttpRequest *request;

	if (!was_configured)
		config_fetch(catalog, session);
	url = call_url(session, call);
	request = session_get(catalog, session, url, call);
	if (!was_configured || http_wait(request)->status != HTTP_NOT_FOUND)
		return request;

	/* A warehouse that was created anew may have another prefix. */
	config_fetch(catalog, session);
	if (strcmp(url, call_url(session, call)) == 0)
		return request;
	http_release(request);
	return session_get(catalog, session, call_url(session, call), call);
}

/* A finished GET within a namespace, whatever its status. */
HttpRequest *
rest_call(const Catalog *catalog, const RestCall *call)
{
	RestSession *session = rest_session(catalog);
	HttpRequest *volatile request = NULL;

	session->calls++;
	PG_TRY();
	{
		request = session_call(catalog, session, call);
	}
	PG_FINALLY();
	{
		session->calls--;
	}
	PG_END_TRY();
	return request;
}
