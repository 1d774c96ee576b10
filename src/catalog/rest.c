/*
 * rest.c
 *		Tables in an Iceberg REST catalog: loading them, and renewing their credentials.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "catalog/rest.h"
#include "storage/url.h"

#define MAX_TABLE_REPLY (MaxAllocSize + 1)

/* The members of a reply about a table, as JSON text. */
typedef struct TableReply
{
	Bytes metadata_location;
	Bytes metadata;
	Bytes config;
	Bytes storage_credentials;
} TableReply;

typedef struct RenewalTarget
{
	Catalog catalog;
	const TableOptions *table;
	const char *key;
} RenewalTarget;

/* An earlier answer that may go on serving, credentials and all. */
typedef struct Revalidation
{
	const TablePointer *pointer; /* or NULL */
	const char *etag;			 /* or NULL */
} Revalidation;

/* Where the first member of that name, quotes included, has its value; NULL if there is none. */
static const char *
first_value_of(Bytes text, const char *quoted_name)
{
	const char *end = (const char *) text.data + text.length;
	const char *next = memmem(text.data, text.length, quoted_name, strlen(quoted_name));

	if (next == NULL)
		return NULL;
	next += strlen(quoted_name);
	while (next < end && (*next == ':' || (unsigned char) *next <= ' '))
		next++;
	return next;
}

static bool
value_is_string(Bytes text, const char *value, const char *string)
{
	size_t length = strlen(string);

	return value != NULL && (const char *) text.data + text.length - value >= length + 2 &&
		   value[0] == '"' && memcmp(value + 1, string, length) == 0 && value[length + 1] == '"';
}

/*
 * Whether a reply opens with the known pointer's location, ahead of the metadata, and its UUID.
 * This cannot use the JSON slicer, which raises errors; a miss only costs the whole transfer.
 */
static bool
reply_repeats_pointer(Bytes beginning, const void *arg)
{
	const TablePointer *known = arg;
	const char *location = first_value_of(beginning, "\"metadata-location\"");
	const char *metadata = first_value_of(beginning, "\"metadata\"");

	return value_is_string(beginning, location, known->metadata_location) && metadata != NULL &&
		   location < metadata &&
		   value_is_string(beginning, first_value_of(beginning, "\"table-uuid\""), known->version);
}

/* A reply of 200 or, if it confirms the earlier answer, one of 304 or one that is cut short. */
static HttpRequest *
table_request(const Catalog *catalog, const TableOptions *table, const char *query,
			  Revalidation earlier)
{
	RestCall call = {psprintf("load table \"%s\" from server \"%s\"", catalog_table_label(table),
							  catalog->server->name),
					 MAX_TABLE_REPLY,
					 list_make1(http_header("Cache-Control", "no-cache")),
					 table->namespace_levels,
					 psprintf("/tables/%s%s", url_encode(table->table, ""), query),
					 earlier.pointer != NULL ? reply_repeats_pointer : NULL,
					 earlier.pointer};
	HttpRequest *request;
	int status;

	catalog_check_name(table->table, "");
	if (catalog->server->vended_credentials)
		call.headers =
			lappend(call.headers, http_header("X-Iceberg-Access-Delegation", "vended-credentials"));
	if (earlier.etag != NULL)
		call.headers = lappend(call.headers, http_header("If-None-Match", earlier.etag));
	request = rest_call(catalog, &call);
	status = http_wait(request)->status;
	if (status == HTTP_NOT_FOUND)
		rest_refuse(request, ERRCODE_FDW_TABLE_NOT_FOUND,
					"Check the foreign table's options \"namespace\" and \"table\"; case matters.");
	if (status != HTTP_OK && (status != HTTP_NOT_MODIFIED || earlier.etag == NULL))
		rest_refuse(request, 0, NULL);
	return request;
}

/* The metadata is only stepped over: it may be large, and is often known already. */
static TableReply
table_reply_slice(Bytes body)
{
	JsonSlicer members = json_slicer(body, JSON_KIND_OBJECT, "the catalog's reply");
	TableReply reply = {0};

	while (json_slicer_next(&members))
	{
		if (json_slice_is_null(members.value))
			continue;
		if (json_slicer_at(&members, "metadata-location"))
			reply.metadata_location = members.value;
		else if (json_slicer_at(&members, "metadata"))
			reply.metadata = members.value;
		else if (json_slicer_at(&members, "config"))
			reply.config = members.value;
		else if (json_slicer_at(&members, "storage-credentials"))
			reply.storage_credentials = members.value;
	}
	return reply;
}

static JsonNode *
member_parse(Bytes member, const char *name)
{
	if (member.length > MAX_SMALL_REPLY)
		ice_too_large("\"%s\" in the catalog's reply passes the limit of %zu MB", name,
					  MAX_SMALL_REPLY >> 20);
	return member.length > 0 ? json_tree_parse(member, name) : NULL;
}

static void
check_planning_mode(const RestSession *session, const JsonNode *config)
{
	const char *mode = rest_property(config, "scan-planning-mode");

	if (mode != NULL ? pg_strcasecmp(mode, "server") == 0 : session->plans_on_server)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("server-side scan planning, which the catalog requires, is not supported"),
				errhint("Have the catalog set \"scan-planning-mode\" to \"client\"."));
}

static RestNotes
table_reply_notes(const Catalog *catalog, const TableReply *reply, const char *etag)
{
	const RestSession *session = rest_session(catalog);
	JsonNode *config = member_parse(reply->config, "config");
	JsonNode *credentials = member_parse(reply->storage_credentials, "storage-credentials");
	int count = json_node_length(credentials, "storage-credentials");
	List *properties;

	check_planning_mode(session, config);
	if (!catalog->server->vended_credentials)
		return rest_notes_make(etag, NIL);
	properties = rest_add_properties(list_copy(session->properties), "", config);
	for (int i = 0; i < count; i++)
	{
		JsonNode *credential = json_node_at(credentials, i);

		properties = rest_add_properties(properties, json_get_string_or(credential, "prefix", ""),
										 json_node_get(credential, "config"));
	}
	return rest_notes_make(etag, properties);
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
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw renewal", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	HttpRequest *request =
		table_request(&target->catalog, target->table, "?snapshots=refs", (Revalidation){0});
	TableReply reply = table_reply_slice(http_wait(request)->body);
	RestNotes notes = table_reply_notes(&target->catalog, &reply, "");
	Bytes written = rest_notes_write(&notes);

	rest_renewal_remember(rest_session(&target->catalog), target->key, &notes);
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
	rest_renewal_recall(rest_session(catalog), target->key, &notes);
	storage_set_grant(storage, notes.grant, grant_renew, target);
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
rest_load_pointer(const Catalog *catalog, const TableOptions *table, const TablePointer *known)
{
	HttpRequest *request =
		table_request(catalog, table, "", revalidation_of(catalog, table, known));
	const HttpReply *http = http_wait(request);
	TablePointer pointer = {.origin = "catalog"};
	TableReply reply;
	RestNotes notes;

	if (known != NULL && (http->status == HTTP_NOT_MODIFIED || http->is_cut_short))
		return (TablePointer){known->metadata_location, known->version, "catalog", known->notes};
	reply = table_reply_slice(http->body);
	notes = table_reply_notes(catalog, &reply, http->etag);
	if (reply.metadata_location.length == 0)
		http_refuse(request, ERRCODE_PROTOCOL_VIOLATION, "the reply has no \"metadata-location\"",
					"A table that is only staged cannot be read before its first commit.");
	pointer.metadata_location = json_slice_string(reply.metadata_location, "metadata-location");
	pointer.notes = rest_notes_write(&notes);
	pointer.metadata = reply.metadata;
	pointer.version = pointer_version(catalog, table, &pointer);
	return pointer;
}

const CatalogOps rest_catalog_ops = {
	.list_namespaces = rest_list_namespaces,
	.list_tables = rest_list_tables,
	.load_pointer = rest_load_pointer,
	.grant_access = rest_grant_access,
};
