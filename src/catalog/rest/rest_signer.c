/*
 * rest_signer.c
 *		Remote signing: the catalog signs each request to S3, so that we hold no keys.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/value_text.h"
#include "catalog/rest/rest.h"
#include "storage/http/url.h"

/* A file is read in many ranges, which one signature serves if the signer allows that. */
#define KEPT_SIGNATURES 64
#define SIGNATURE_LIFE_MS 30000.0

/* Where signers were before the protocol had a place for them. */
#define OLDER_ENDPOINT "v1/aws/s3/sign"

typedef struct Signature
{
	MemoryContext context;
	const char *question; /* the request to the signer */
	double asked_at;
	const char *url;
	List *headers;
} Signature;

struct RestSigner
{
	MemoryContext context;
	Catalog catalog;
	const TableOptions *table;
	List *kept; /* of Signature, the oldest first */
};

/* Signers are not told apart by prefix. */
static const char *
grant_value(const StorageGrant *grant, const char *key, const char *absent)
{
	const char *value = absent;
	ListCell *cell;

	foreach (cell, grant->properties)
	{
		const StorageProperty *property = lfirst(cell);

		if (strcmp(property->key, key) == 0 && property->value[0] != '\0')
			value = property->value;
	}
	return value;
}

/* NULL for the table's own endpoint. */
static const char *
signer_url(const RestSigner *signer, const StorageGrant *grant)
{
	const char *base = grant_value(grant, "signer.uri", grant_value(grant, "s3.signer.uri", NULL));
	const char *endpoint =
		grant_value(grant, "signer.endpoint", grant_value(grant, "s3.signer.endpoint", NULL));
	Url url;

	if (endpoint == NULL && base == NULL && grant_value(grant, "s3.signer", NULL) == NULL)
		return NULL;
	if (endpoint == NULL)
		endpoint = OLDER_ENDPOINT;
	if (base == NULL)
		base = rest_config(&signer->catalog)->uri;
	if (strstr(endpoint, "://") == NULL)
		endpoint = psprintf("%s%s%s", base, base[strlen(base) - 1] != '/' ? "/" : "",
							endpoint + strspn(endpoint, "/"));
	if (!url_parse(endpoint, &url))
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the catalog names a signer that is not a plain http or https URL"));
	return endpoint;
}

static char *
question_of(const RemoteSigning *signing, const JsonNode *config)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendStringInfo(&out, "{\"method\":%s,\"region\":%s,\"uri\":%s,", json_quote(signing->method),
					 json_quote(signing->region), json_quote(signing->url));
	if (json_node_get(config, "properties") != NULL)
		appendStringInfo(&out, "\"properties\":%s,",
						 json_node_text(json_node_get(config, "properties")));
	appendStringInfoString(&out, "\"headers\":{");
	foreach (cell, header_lines_split(signing->headers, ""))
	{
		const NameValue *header = lfirst(cell);

		appendStringInfo(&out, "%s%s:[%s]", foreach_current_index(cell) > 0 ? "," : "",
						 json_quote(header->name), json_quote(header->value));
	}
	appendStringInfoString(&out, "}}");
	return out.data;
}

/* Without those that are not the signer's to set. */
static List *
headers_for_store(const JsonNode *reply)
{
	static const char *const left_out[] = {"cache-control:", "content-length:", "host:", "range:"};
	List *lines = rest_headers_parse(json_node_get(reply, "headers"));
	ListCell *cell;

	for (size_t i = 0; i < lengthof(left_out); i++)
		foreach (cell, lines)
			if (pg_strncasecmp(lfirst(cell), left_out[i], strlen(left_out[i])) == 0)
				lines = foreach_delete_current(lines, cell);
	return lines;
}

/* Fills in the answer, and returns whether it may serve again. */
static bool
signer_ask(const RestSigner *signer, const RemoteSigning *signing, const JsonNode *config,
		   Signature *signature)
{
	const Catalog *catalog = &signer->catalog;
	RestCall call = {.subject = psprintf("have a request for table \"%s\" signed by server \"%s\"",
										 catalog_table_label(signer->table), catalog->server->name),
					 .headers = rest_headers_parse(json_node_get(config, "headers")),
					 .namespace_levels = signer->table->namespace_levels,
					 .rest = psprintf("/tables/%s/sign", url_encode(signer->table->table, "")),
					 .url = signer_url(signer, signing->grant),
					 .body = signature->question,
					 .token = grant_value(signing->grant, "token", NULL)};
	HttpRequest *request = rest_call(catalog, &call);
	const JsonNode *reply;
	const char *caching;

	if (http_wait(request)->status != HTTP_OK)
		rest_refuse(catalog, request, 0, NULL);
	reply = rest_parse_reply(request);
	signature->url = json_get_string_or(reply, "uri", signing->url);
	signature->headers = headers_for_store(reply);
	if (!url_same_origin(signature->url, signing->url))
		http_refuse(request, ERRCODE_PROTOCOL_VIOLATION, "the signed URL leads to another host",
					"Have the catalog name that host as the table's \"s3.endpoint\".");
	caching = http_reply_header(request, "cache-control");
	return caching != NULL && pg_strcasecmp(caching, "private") == 0;
}

static const Signature *
signature_recall(const RestSigner *signer, const char *question)
{
	ListCell *cell;

	foreach (cell, signer->kept)
	{
		const Signature *signature = lfirst(cell);

		if (strcmp(signature->question, question) == 0 &&
			http_clock() < signature->asked_at + SIGNATURE_LIFE_MS)
			return signature;
	}
	return NULL;
}

static void
signer_drop_oldest(RestSigner *signer)
{
	MemoryContextDelete(((Signature *) linitial(signer->kept))->context);
	signer->kept = list_delete_first(signer->kept);
}

static void
signature_keep(RestSigner *signer, const Signature *signature)
{
	MemoryContext previous = MemoryContextSwitchTo(signer->context);

	if (list_length(signer->kept) >= KEPT_SIGNATURES)
		signer_drop_oldest(signer);
	signer->kept = lappend(signer->kept, unconstify(Signature *, signature));
	MemoryContextSetParent(signature->context, signer->context);
	MemoryContextSwitchTo(previous);
}

static void
signer_sign(RemoteSigning *signing, void *arg)
{
	RestSigner *signer = arg;
	MemoryContext work = catalog_work_context();
	MemoryContext caller = MemoryContextSwitchTo(work);
	const char *config_text = grant_value(signing->grant, SIGNING_CONFIG_KEY, "{}");
	const JsonNode *config = json_tree_parse(bytes_of_string(config_text), "remote-signing-config");
	Signature *fresh = palloc(sizeof(Signature));
	const Signature *signature;
	bool may_keep = false;
	ListCell *cell;

	*fresh = (Signature){work, question_of(signing, config), http_clock()};
	signature = signature_recall(signer, fresh->question);
	if (signature == NULL)
	{
		may_keep = signer_ask(signer, signing, config, fresh);
		signature = fresh;
	}
	MemoryContextSwitchTo(caller);
	signing->url = pstrdup(signature->url);
	signing->headers = NIL;
	foreach (cell, signature->headers)
		signing->headers = lappend(signing->headers, pstrdup(lfirst(cell)));
	if (may_keep && strcmp(signing->method, "GET") == 0)
		signature_keep(signer, fresh);
	else
		MemoryContextDelete(work);
}

void
rest_signer_forget(RestSigner *signer)
{
	while (signer != NULL && signer->kept != NIL)
		signer_drop_oldest(signer);
}

/* Some catalogs offer only this, whatever they are asked for; a mapping's keys then come first. */
RestSigner *
rest_signer_attach(const Catalog *catalog, const TableOptions *table, const StorageGrant *grant,
				   Storage *storage)
{
	const char *enabled =
		grant_value(grant, "s3.remote-signing-enabled",
					grant_value(grant, SIGNING_CONFIG_KEY, NULL) != NULL ? "true" : "false");
	RestSigner *signer;

	if (pg_strcasecmp(enabled, "true") != 0 ||
		(catalog->server->access_delegation != DELEGATION_REMOTE_SIGNING &&
		 mapping_has_aws_keys(catalog->mapping)))
		return NULL;
	signer = palloc(sizeof(RestSigner));
	*signer = (RestSigner){CurrentMemoryContext, *catalog, table};
	storage_set_signer(storage, signer_sign, signer);
	return signer;
}
