/*
 * rest_commit.c
 *		Changing and creating tables in an Iceberg REST catalog.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/value_text.h"
#include "catalog/rest/rest.h"
#include "storage/http/url.h"

#define HTTP_CREATED 201
#define HTTP_NO_CONTENT 204
#define HTTP_UNPROCESSABLE 422

#define MAX_COMMIT_REPLY MaxAllocSize

static bool
is_success(const HttpReply *reply)
{
	return reply != NULL && (reply->status == HTTP_OK || reply->status == HTTP_CREATED ||
							 reply->status == HTTP_NO_CONTENT);
}

static CommitOutcome
outcome_of(const Catalog *catalog, HttpRequest *request)
{
	const HttpReply *reply = http_try_wait(request);

	if (is_success(reply))
		return COMMIT_DONE;
	if (http_is_in_doubt(request))
		return COMMIT_UNKNOWN;
	reply = http_wait(request);
	if (reply->status == HTTP_CONFLICT)
		return COMMIT_CONFLICT;
	if (reply->status == HTTP_NOT_FOUND)
		rest_refuse(catalog, request, ERRCODE_FDW_TABLE_NOT_FOUND, NULL);
	rest_refuse(catalog, request,
				reply->status == HTTP_BAD_REQUEST || reply->status == HTTP_UNPROCESSABLE
					? ERRCODE_COMMIT_REJECTED
					: 0,
				NULL);
}

static char *
levels_json(const List *levels)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendStringInfoChar(&out, '[');
	foreach (cell, levels)
		appendStringInfo(&out, "%s%s", out.len > 1 ? "," : "", json_quote(lfirst(cell)));
	appendStringInfoChar(&out, ']');
	return out.data;
}

CommitOutcome
catalog_send_update(Catalog *catalog, const TableOptions *table, UpdateRequest *update)
{
	RestCall call = {.subject = psprintf("commit to table \"%s\" of server \"%s\"",
										 catalog_table_label(table), catalog->server->name),
					 .max_body = MAX_COMMIT_REPLY,
					 .namespace_levels = table->namespace_levels,
					 .rest = psprintf("/tables/%s", url_encode(table->table, "")),
					 .must_not_repeat = true};
	StringInfoData body;
	HttpRequest *request;
	const HttpReply *reply;
	CommitOutcome outcome;

	storage_check_access(catalog->server, table);
	initStringInfo(&body);
	appendStringInfo(&body, "{\"identifier\":{\"namespace\":%s,\"name\":%s},",
					 levels_json(table->namespace_levels), json_quote(table->table));
	update_append_request(&body, update->update, update->base);
	appendStringInfoChar(&body, '}');
	call.body = body.data;
	request = rest_call(catalog, &call);
	outcome = outcome_of(catalog, request);
	reply = http_try_wait(request);
	if (outcome == COMMIT_DONE)
		update->reply = reply->body;
	else if (outcome == COMMIT_UNKNOWN)
		update->doubt = reply != NULL
							? psprintf("the catalog answered with HTTP status %d", reply->status)
							: "no reply came from the catalog";
	return outcome;
}

TablePointer
catalog_pointer_of_reply(Bytes body, const TablePointer *earlier)
{
	TableReply reply = rest_table_parse(body, &(RestConfig){0});
	RestNotes notes = rest_notes_read(earlier->notes);

	/* The reply vends nothing, so what was vended with the earlier pointer goes on serving. */
	notes.etag = "";
	if (reply.metadata.length == 0)
		return (TablePointer){0};
	return (TablePointer){reply.metadata_location, earlier->version, earlier->origin,
						  rest_notes_write(&notes), reply.metadata};
}

/* Some catalogs take a table into a namespace that does not exist, and then do not list it. */
static bool
namespace_is_missing(const Catalog *catalog, const List *levels)
{
	RestCall call = {.subject = psprintf("load namespace \"%s\" from server \"%s\"",
										 string_for_message(namespace_format(levels)),
										 catalog->server->name),
					 .namespace_levels = levels,
					 .rest = ""};

	return http_wait(rest_call(catalog, &call))->status == HTTP_NOT_FOUND;
}

/* Some catalogs need each parent to exist.  Only the refusal of the namespace itself counts. */
static void
namespace_create(const Catalog *catalog, const List *levels)
{
	for (int depth = 1; depth <= list_length(levels); depth++)
	{
		List *ancestor = list_truncate(list_copy(levels), depth);
		RestCall call = {
			.subject =
				psprintf("create namespace \"%s\" on server \"%s\"",
						 string_for_message(namespace_format(ancestor)), catalog->server->name),
			.rest = "",
			.body = psprintf("{\"namespace\":%s,\"properties\":{}}", levels_json(ancestor))};
		HttpRequest *request = rest_call(catalog, &call);
		const HttpReply *reply = http_wait(request);

		if (depth == list_length(levels) && !is_success(reply) && reply->status != HTTP_CONFLICT)
			rest_refuse(catalog, request, 0, NULL);
	}
}

CommitOutcome
catalog_send_table(Catalog *catalog, const TableOptions *table, const NewTable *definition)
{
	RestCall call = {.subject = psprintf("create table \"%s\" on server \"%s\"",
										 catalog_table_label(table), catalog->server->name),
					 .namespace_levels = table->namespace_levels,
					 .rest = "/tables",
					 .body = new_table_request(definition, table->table),
					 .must_not_repeat = true};

	storage_check_access(catalog->server, table);
	catalog_check_name(table->table, "");
	if (namespace_is_missing(catalog, table->namespace_levels))
		namespace_create(catalog, table->namespace_levels);
	return outcome_of(catalog, rest_call(catalog, &call));
}
