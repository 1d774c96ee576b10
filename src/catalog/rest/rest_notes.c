/*
 * rest_notes.c
 *		What a REST catalog vends for a table: picking it out, keeping it, and when it is too old.
 *
 * Notes are stored as strings, each with its NUL: the ETag, two times, and then a prefix, a key
 * and a value for each property.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/rest/rest.h"

/* Credentials are renewed halfway through their life, but no more than this long before its end. */
#define MAX_RENEWAL_LEAD (5 * USECS_PER_MINUTE)

/* Credentials that do not say when they expire are asked for again after this long. */
#define UNKNOWN_LIFE (10 * USECS_PER_MINUTE)

#define MAX_RENEWALS 256

/* Credentials that were renewed after the table's pointer was obtained. */
typedef struct Renewal
{
	char *table;
	Bytes notes;
} Renewal;

/* To storage/, or to the signer. */
static bool
is_of_use(const char *key)
{
	static const char *const starts[] = {"s3.", "adls.", "gcs.", "client.region", "signer."};

	for (size_t i = 0; i < lengthof(starts); i++)
		if (strncmp(key, starts[i], strlen(starts[i])) == 0)
			return true;
	return strcmp(key, "token") == 0;
}

/* Whether the server or the mapping settles what one of the catalog's defaults would. */
static bool
is_settled(const Catalog *catalog, const char *key)
{
	return (strcmp(key, "s3.endpoint") == 0 && catalog->server->s3_endpoint != NULL) ||
		   (strcmp(key, "s3.access-key-id") == 0 && mapping_has_aws_keys(catalog->mapping));
}

/* Appends copies, since the configuration's do not last. */
static List *
properties_keep(List *kept, const List *properties, const Catalog *if_defaults)
{
	ListCell *cell;

	foreach (cell, properties)
	{
		const StorageProperty *property = lfirst(cell);
		StorageProperty *copy;

		if (!is_of_use(property->key) ||
			(if_defaults != NULL && is_settled(if_defaults, property->key)))
			continue;
		copy = palloc(sizeof(StorageProperty));
		*copy = (StorageProperty){pstrdup(property->prefix), pstrdup(property->key),
								  pstrdup(property->value)};
		kept = lappend(kept, copy);
	}
	return kept;
}

static List *
properties_vended(const Catalog *catalog, const TableReply *reply)
{
	const RestConfig *config = rest_config(catalog);
	List *kept;

	if (catalog->server->access_delegation == DELEGATION_NONE)
		return NIL;
	kept = properties_keep(NIL, config->defaults, catalog);
	kept = properties_keep(kept, config->overrides, NULL);
	return properties_keep(kept, reply->properties, NULL);
}

/* When to renew keys that expire at that many milliseconds since 1970; 0 if there is no telling. */
static TimestampTz
renewal_time(int64 milliseconds, TimestampTz now)
{
	TimestampTz expiry;

	if (milliseconds <= 0 || milliseconds > PG_INT64_MAX / 1000)
		return 0;
	expiry = milliseconds * 1000 - (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

	/* New keys that seem to have expired mean that the clocks differ. */
	return expiry > now ? expiry - Min((expiry - now) / 2, MAX_RENEWAL_LEAD) : 0;
}

/* The notes on a reply that has just arrived. */
RestNotes
rest_notes_make(const Catalog *catalog, const char *etag, const TableReply *reply)
{
	List *properties = properties_vended(catalog, reply);
	RestNotes notes = {etag, GetCurrentTimestamp(), {properties, 0}};
	ListCell *cell;

	foreach (cell, properties)
	{
		TimestampTz renew_at = renewal_time(rest_property_expiry(lfirst(cell)), notes.received_at);

		if (renew_at != 0 && (notes.grant.renew_at == 0 || renew_at < notes.grant.renew_at))
			notes.grant.renew_at = renew_at;
	}
	return notes;
}

/* Whether they can go on serving after a reply of 304, which vends nothing. */
bool
rest_notes_are_fresh(const RestNotes *notes)
{
	if (notes->grant.renew_at != 0)
		return GetCurrentTimestamp() < notes->grant.renew_at;
	return notes->grant.properties == NIL ||
		   GetCurrentTimestamp() < notes->received_at + UNKNOWN_LIFE;
}

static void
notes_append(StringInfo out, const char *text)
{
	appendBinaryStringInfo(out, text, (int) strlen(text) + 1);
}

Bytes
rest_notes_write(const RestNotes *notes)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	notes_append(&out, notes->etag);
	notes_append(&out, psprintf(INT64_FORMAT, notes->received_at));
	notes_append(&out, psprintf(INT64_FORMAT, notes->grant.renew_at));
	foreach (cell, notes->grant.properties)
	{
		const StorageProperty *property = lfirst(cell);

		notes_append(&out, property->prefix);
		notes_append(&out, property->key);
		notes_append(&out, property->value);
	}
	return bytes_make(out.data, out.len);
}

static char *
notes_take(ByteReader *reader)
{
	size_t length = strnlen((const char *) reader->next, byte_reader_left(reader));

	return pnstrdup((const char *) byte_reader_take(reader, length + 1).data, length);
}

/* The result is a copy. */
RestNotes
rest_notes_read(Bytes bytes)
{
	ByteReader reader = byte_reader(bytes, "a table's pointer");
	RestNotes notes = {notes_take(&reader)};

	notes.received_at = strtoll(notes_take(&reader), NULL, 10);
	notes.grant.renew_at = strtoll(notes_take(&reader), NULL, 10);
	while (byte_reader_left(&reader) > 0)
	{
		StorageProperty *property = palloc(sizeof(StorageProperty));

		property->prefix = notes_take(&reader);
		property->key = notes_take(&reader);
		property->value = notes_take(&reader);
		notes.grant.properties = lappend(notes.grant.properties, property);
	}
	return notes;
}

static Renewal *
renewal_find(const RestSession *session, const char *table)
{
	ListCell *cell;

	foreach (cell, session->renewals)
		if (strcmp(((Renewal *) lfirst(cell))->table, table) == 0)
			return lfirst(cell);
	return NULL;
}

/* A cached pointer can outlive its credentials; this saves each statement from renewing them. */
void
rest_renewal_remember(RestSession *session, const char *table, const RestNotes *notes)
{
	Bytes written = rest_notes_write(notes);
	Renewal *replaced = renewal_find(session, table);
	MemoryContext previous = MemoryContextSwitchTo(session->context);
	Renewal *renewal = palloc(sizeof(Renewal));

	*renewal = (Renewal){pstrdup(table), bytes_copy(written)};
	if (replaced == NULL && list_length(session->renewals) >= MAX_RENEWALS)
		replaced = linitial(session->renewals);
	session->renewals = lappend(session->renewals, renewal);
	MemoryContextSwitchTo(previous);
	if (replaced == NULL)
		return;
	session->renewals = list_delete_ptr(session->renewals, replaced);
	pfree(replaced->table);
	pfree(unconstify(uint8 *, replaced->notes.data));
	pfree(replaced);
}

/* Replaces `notes` by those of a later renewal, if there was one. */
bool
rest_renewal_recall(const RestSession *session, const char *table, RestNotes *notes)
{
	const Renewal *renewal = renewal_find(session, table);
	RestNotes renewed;

	if (renewal == NULL)
		return false;
	renewed = rest_notes_read(renewal->notes);
	if (renewed.received_at <= notes->received_at)
		return false;
	*notes = renewed;
	return true;
}
