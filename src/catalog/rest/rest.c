/*
 * rest.c
 *		Tables in an Iceberg REST catalog: loading them, and renewing their credentials.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "catalog/rest/rest.h"
#include "storage/http/url.h"

typedef struct RenewalTarget
{
	Catalog catalog;
	const TableOptions *table;
	const char *key;
	RestSigner *signer; /* or NULL */
} RenewalTarget;

/* An earlier answer that may go on serving, credentials and all. */
typedef struct Revalidation
{
	const TablePointer *pointer; /* or NULL */
	const char *etag;			 /* or NULL */
} Revalidation;

/* How much of a table is asked for. */
typedef enum TablePart
{
	TABLE_WHOLE,
	TABLE_ACCESS, /* its credentials, without its history */
	TABLE_SCHEMA  /* neither */
} TablePart;

/* What is not JSON comes from something in front of the catalog, which knows nothing of tables. */
static bool
is_page_of_gateway(Bytes body)
{
	return body.length > 0 && json_tree_try_parse(body) == NULL;
}

/* A reply of 200 or, if it confirms the earlier answer, one of 304 or one that is cut short. */
static HttpRequest *
table_request(const Catalog *catalog, const TableOptions *table, TablePart part,
			  Revalidation earlier)
{
	AccessDelegation delegation = catalog->server->access_delegation;
	RestCall call = {.subject = catalog_load_subject(catalog, table),
					 .max_body = ICE_MAX_METADATA_BYTES,
					 .headers = list_make1(http_header("Cache-Control", "no-cache")),
					 .namespace_levels = table->namespace_levels,
					 .rest = psprintf("/tables/%s%s", url_encode(table->table, ""),
									  part != TABLE_WHOLE ? "?snapshots=refs" : ""),
					 .has_enough = earlier.pointer != NULL ? rest_table_repeats : NULL,
					 .has_enough_arg = earlier.pointer};
	HttpRequest *request;
	int status;

	catalog_check_name(table->table, "");
	if (delegation != DELEGATION_NONE && part != TABLE_SCHEMA)
		call.headers = lappend(call.headers, http_header("X-Iceberg-Access-Delegation",
														 access_delegation_name(delegation)));
	if (earlier.etag != NULL)
		call.headers = lappend(call.headers, http_header("If-None-Match", earlier.etag));
	request = rest_call(catalog, &call);
	status = http_wait(request)->status;
	if (status == HTTP_NOT_FOUND && !is_page_of_gateway(http_wait(request)->body))
		rest_refuse(catalog, request, ERRCODE_FDW_TABLE_NOT_FOUND,
					"Check the foreign table's options \"namespace\" and \"table\"; case matters.");
	if (status == HTTP_BAD_REQUEST && delegation != DELEGATION_NONE)
		rest_refuse(catalog, request, 0,
					"If the catalog cannot give access to the files, set the server's "
					"\"access_delegation\" to \"none\", and put storage keys in the user mapping.");
	if (status != HTTP_OK && (status != HTTP_NOT_MODIFIED || earlier.etag == NULL))
		rest_refuse(catalog, request, 0, NULL);
	return request;
}

static TableReply
table_reply(const Catalog *catalog, HttpRequest *request)
{
	TableReply reply = rest_table_parse(http_wait(request)->body, rest_config(catalog));

	if (reply.plans_on_server)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("server-side scan planning, which the catalog requires, is not supported"),
				errhint("Have the catalog set \"scan-planning-mode\" to \"client\"."));
	if (reply.metadata_location == NULL)
		http_refuse(request, ERRCODE_PROTOCOL_VIOLATION, "the reply has no \"metadata-location\"",
					"A table that is only staged cannot be read before its first commit.");
	return reply;
}

/* Names the table among a session's renewals. */
static const char *
renewal_key(const TableOptions *table, const TablePointer *pointer)
{
	return psprintf("%s %s %s", namespace_format(table->namespace_levels), table->table,
					pointer->version != NULL ? pointer->version : "");
}

/* Loads the table again: unlike the endpoint for credentials, that works with every catalog. */
static StorageGrant
grant_renew(void *arg)
{
	const RenewalTarget *target = arg;
	const Catalog *catalog = &target->catalog;
	MemoryContext work = catalog_work_context();
	MemoryContext caller = MemoryContextSwitchTo(work);
	TableReply reply = table_reply(
		catalog, table_request(catalog, target->table, TABLE_ACCESS, (Revalidation){0}));
	RestNotes notes = rest_notes_make(catalog, "", &reply);
	Bytes written = rest_notes_write(&notes);

	rest_renewal_remember(rest_session(catalog), target->key, &notes);
	rest_signer_forget(target->signer);
	MemoryContextSwitchTo(caller);
	notes = rest_notes_read(written);
	MemoryContextDelete(work);
	return notes.grant;
}

static void
rest_grant_access(const Catalog *catalog, const TableOptions *table, const TablePointer *pointer,
				  Storage *storage)
{
	RenewalTarget *target = palloc(sizeof(RenewalTarget));
	RestNotes notes = rest_notes_read(pointer->notes);

	*target = (RenewalTarget){*catalog, table, renewal_key(table, pointer)};
	target->catalog.has_fallback = freshness_options_of(catalog->server, table).stale_if_error > 0;
	rest_renewal_recall(rest_session(catalog), target->key, &notes);
	storage_set_grant(storage, notes.grant, grant_renew, target);
	target->signer = rest_signer_attach(catalog, table, &notes.grant, storage);
}

/* What tells this content from another that the same location may have had. */
static const char *
pointer_version(const Catalog *catalog, const TableOptions *table, const TablePointer *pointer)
{
	Bytes metadata = pointer->metadata;
	const char *uuid;

	if (metadata.length == 0)
	{
		Storage *storage = storage_create(catalog->server, catalog->mapping, table);
		const StorageEntry *file;

		rest_grant_access(catalog, table, pointer, storage);
		file = storage_stat(storage, pointer->metadata_location);

		/* Reading a missing file raises the fitting error. */
		return file != NULL ? file->version : "missing";
	}
	uuid = metadata_find_uuid(metadata);
	return uuid != NULL ? uuid
						: psprintf(UINT64_FORMAT,
								   hash_bytes_extended(metadata.data, (int) metadata.length, 0));
}

/* Empty if only a full reply brings the credentials that are needed. */
static Revalidation
revalidation_of(const Catalog *catalog, const TableOptions *table, const TablePointer *known)
{
	RestNotes notes;

	if (known == NULL)
		return (Revalidation){0};
	notes = rest_notes_read(known->notes);
	if (!rest_notes_are_fresh(&notes) ||
		rest_renewal_recall(rest_session(catalog), renewal_key(table, known), &notes))
		return (Revalidation){0};
	return (Revalidation){known, notes.etag[0] != '\0' ? notes.etag : NULL};
}

static TablePointer
pointer_load(const Catalog *catalog, const TableOptions *table, const TablePointer *known,
			 TablePart part)
{
	HttpRequest *request =
		table_request(catalog, table, part, revalidation_of(catalog, table, known));
	const HttpReply *http = http_wait(request);
	TablePointer pointer = {.origin = "catalog"};
	TableReply reply;
	RestNotes notes;

	if (known != NULL && (http->status == HTTP_NOT_MODIFIED || http->is_cut_short))
		return (TablePointer){known->metadata_location, known->version, "catalog", known->notes};
	reply = table_reply(catalog, request);

	/* Reading the file takes credentials after all. */
	if (part == TABLE_SCHEMA && reply.metadata.length == 0)
		return pointer_load(catalog, table, NULL, TABLE_ACCESS);
	notes = rest_notes_make(catalog, http->etag, &reply);
	pointer.metadata_location = reply.metadata_location;
	pointer.notes = rest_notes_write(&notes);
	pointer.metadata = reply.metadata;
	pointer.version = pointer_version(catalog, table, &pointer);
	return pointer;
}

static TablePointer
rest_load_pointer(const Catalog *catalog, const TableOptions *table, const TablePointer *known)
{
	return pointer_load(catalog, table, known,
						catalog->wants_schema_only ? TABLE_SCHEMA : TABLE_WHOLE);
}

const CatalogOps rest_catalog_ops = {
	.list_namespaces = rest_list_namespaces,
	.list_tables = rest_list_tables,
	.load_pointer = rest_load_pointer,
	.grant_access = rest_grant_access,
	.connect = rest_connect,
	.log_in = rest_log_in,
};
