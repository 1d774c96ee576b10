/*
 * glue_commit.c
 *		Moving a pointer in Glue, whose VersionId makes that atomic, and creating tables there.
 */
#include "postgres.h"

#include "base/value_text.h"
#include "catalog/glue/glue.h"
#include "catalog/hive/hive_types.h"

static CommitOutcome
change_send(const Catalog *catalog, GlueCall *call, const char *conflict)
{
	HttpRequest *request;
	const HttpReply *reply;

	call->must_not_repeat = true;
	request = glue_send(catalog, call);
	reply = http_try_wait(request);
	if (reply != NULL && reply->status == HTTP_OK)
		return COMMIT_DONE;

	/* Glue reports its own timeouts and failures with the status 400 too. */
	if (http_is_in_doubt(request) || glue_failed_with(request, "OperationTimeoutException") ||
		glue_failed_with(request, "InternalServiceException"))
		return COMMIT_UNKNOWN;
	if (glue_failed_with(request, "ConcurrentModificationException") ||
		glue_failed_with(request, conflict))
		return COMMIT_CONFLICT;
	glue_refuse(request, 0, NULL);
}

static GlueCall
table_call(const Catalog *catalog, const TableOptions *table, const char *action, const char *verb)
{
	GlueCall call = glue_call_make(catalog, action,
								   psprintf("%s table \"%s\" on server \"%s\"", verb,
											catalog_table_label(table), catalog->server->name));

	glue_call_add(&call, "DatabaseName",
				  glue_database(table->namespace_levels, ERRCODE_INVALID_NAME));
	return call;
}

/* Engines read the schema from the metadata; these columns are for the console and for grants. */
static char *
new_table_input(const TableOptions *table, const PointerSwap *swap)
{
	const IceField *schema = table_metadata_current_schema(swap->metadata);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out,
					 "{\"TableType\":\"EXTERNAL_TABLE\",\"Name\":%s,"
					 "\"Parameters\":{\"table_type\":\"ICEBERG\",\"metadata_location\":%s},"
					 "\"StorageDescriptor\":{\"Location\":%s,\"Columns\":[",
					 json_quote(table->table), json_quote(swap->replacement),
					 json_quote(table_metadata_location(swap->metadata)));
	for (int i = 0; i < schema->child_count; i++)
	{
		const IceField *field = &schema->children[i];

		appendStringInfo(&out,
						 "%s{\"Name\":%s,\"Type\":%s,\"Parameters\":{\"iceberg.field.id\":\"%d\"}}",
						 i > 0 ? "," : "", json_quote(field->name),
						 json_quote(hive_type_name(field)), field->id);
	}
	appendStringInfoString(&out, "]}}");
	return out.data;
}

static CommitOutcome
table_create(const Catalog *catalog, const TableOptions *table, const PointerSwap *swap)
{
	GlueCall call = table_call(catalog, table, "CreateTable", "create");

	glue_call_add_json(&call, "TableInput", new_table_input(table, swap));
	return change_send(catalog, &call, "AlreadyExistsException");
}

static void
table_check_updatable(const TableOptions *table, const GlueTable *found)
{
	if (found->is_link)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("writing to \"%s\" through a Glue resource link is not supported",
					   catalog_table_label(table)),
				errhint("Name the table itself, on a server with its \"glue_catalog_id\"."));
	if (found->version_id == NULL)
		ereport(
			ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("the catalog gives table \"%s\" no \"VersionId\"", catalog_table_label(table)),
			errdetail("Without one, a commit could undo another."));
}

CommitOutcome
glue_swap_pointer(const Catalog *catalog, const TableOptions *table, const PointerSwap *swap)
{
	HttpRequest *request;
	GlueTable found;
	GlueCall call;

	if (swap->expected == NULL)
		return table_create(catalog, table, swap);
	request = glue_get_table(catalog, table);
	if (glue_failed_with(request, GLUE_NOT_FOUND))
		return COMMIT_CONFLICT;
	found = glue_table_parse(glue_result(request));
	if (found.other_kind != NULL || strcmp(found.metadata_location, swap->expected) != 0)
		return COMMIT_CONFLICT;
	table_check_updatable(table, &found);

	call = table_call(catalog, table, "UpdateTable", "commit to");
	glue_call_add(&call, "VersionId", found.version_id);
	glue_call_add_json(&call, "TableInput", glue_table_repointed(&found, swap->replacement));

	/* Archived versions count against a quota, and Iceberg has its own history. */
	glue_call_add_json(&call, "SkipArchive", "true");
	return change_send(catalog, &call, GLUE_NOT_FOUND);
}

static void
database_create(const Catalog *catalog, const char *name)
{
	GlueCall call = glue_call_make(catalog, "CreateDatabase",
								   psprintf("create namespace \"%s\" on server \"%s\"",
											string_for_message(name), catalog->server->name));
	HttpRequest *request;

	glue_call_add_json(&call, "DatabaseInput", psprintf("{\"Name\":%s}", json_quote(name)));
	request = glue_send(catalog, &call);
	if (http_wait(request)->status != HTTP_OK &&
		!glue_failed_with(request, "AlreadyExistsException"))
		glue_refuse(request, 0, NULL);
}

const char *
glue_create_namespace(const Catalog *catalog, const List *namespace_levels)
{
	HttpRequest *request = glue_get_database(catalog, namespace_levels, ERRCODE_INVALID_NAME);
	const char *folder;

	if (glue_failed_with(request, GLUE_NOT_FOUND))
	{
		database_create(catalog, linitial(namespace_levels));
		return NULL;
	}
	folder = reply_text(json_node_get(glue_result(request), "Database"), "LocationUri");
	return folder != NULL && folder[0] != '\0' ? folder : NULL;
}
