/*
 * token_cache.c
 *		Tokens in the shared cache, and in each process for when that is off or full.
 *
 * A record is a TokenTimes, and then the token's text with the NUL.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "cache/cache.h"
#include "options/settings.h"
#include "storage/http/http.h"
#include "storage/http/token_cache.h"

/* A token is renewed when this share of its life is left, but no more than this long before. */
#define RENEWAL_SHARE 0.2
#define MAX_RENEWAL_LEAD_MS (5 * 60 * 1000.0)

#define MAX_LIFE_MS (366 * 24 * 3600 * 1000.0)
#define MAX_OWN_TOKENS 128

typedef struct TokenTimes
{
	CacheTime renew_at;
	CacheTime expires_at;
} TokenTimes;

typedef struct OwnToken
{
	Bytes key;
	Bytes record;
} OwnToken;

typedef struct Login
{
	const ServerOptions *server;
	const MappingOptions *mapping;
	TokenFetch fetch;
	void *arg;
} Login;

static List *own_tokens;

static CacheKey
token_key(const ServerOptions *server, const MappingOptions *mapping, const char *purpose)
{
	settings_configure_cache();
	return cache_key(bytes_of_string(psprintf(
						 "token %u %u %u " UINT64_FORMAT " " UINT64_FORMAT " %s", MyDatabaseId,
						 server->oid, mapping->oid, server->hash, mapping->hash, purpose)),
					 0);
}

static Bytes
record_make(TokenTimes times, const char *text)
{
	StringInfoData record;

	initStringInfo(&record);
	appendBinaryStringInfo(&record, (const char *) &times, sizeof(times));
	appendStringInfoString(&record, text);
	return bytes_make(record.data, record.len + 1);
}

static Bytes
record_of_token(Token token, CacheTime sent)
{
	double life_ms = token.life_ms > 0 ? Min(token.life_ms, MAX_LIFE_MS) : MAX_LIFE_MS;
	double use_ms = life_ms - Min(life_ms * RENEWAL_SHARE, MAX_RENEWAL_LEAD_MS);

	return record_make((TokenTimes){sent + (CacheTime) use_ms * CACHE_TIME_PER_MS,
									sent + (CacheTime) life_ms * CACHE_TIME_PER_MS},
					   token.text);
}

/* No record is one that has expired. */
static TokenTimes
record_times(Bytes record)
{
	TokenTimes times = {0};

	if (record.length > 0)
		memcpy(&times, record.data, sizeof(times));
	return times;
}

static bool
record_is_fresh(Bytes record)
{
	return cache_clock() < record_times(record).renew_at;
}

static const char *
record_text(Bytes record)
{
	return (const char *) record.data + sizeof(TokenTimes);
}

static bool
record_begins_with(Bytes record, const char *text)
{
	return strncmp(record_text(record), text, strlen(text)) == 0;
}

static OwnToken *
own_find(const CacheKey *key)
{
	ListCell *cell;

	foreach (cell, own_tokens)
		if (bytes_equal(((OwnToken *) lfirst(cell))->key, key->bytes))
			return lfirst(cell);
	return NULL;
}

static void
own_remove(OwnToken *own)
{
	own_tokens = list_delete_ptr(own_tokens, own);
	pfree(unconstify(uint8 *, own->key.data));
	pfree(unconstify(uint8 *, own->record.data));
	pfree(own);
}

static void
own_store(const CacheKey *key, Bytes record)
{
	OwnToken *replaced = own_find(key);
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	OwnToken *own = palloc(sizeof(OwnToken));

	*own = (OwnToken){bytes_copy(key->bytes), bytes_copy(record)};
	own_tokens = lappend(own_tokens, own);
	MemoryContextSwitchTo(previous);
	if (replaced != NULL || list_length(own_tokens) > MAX_OWN_TOKENS)
		own_remove(replaced != NULL ? replaced : linitial(own_tokens));
}

/* While the login service is out of reach, a token that is still valid goes on serving. */
static Bytes
record_fetch(const Login *login, Bytes held, CacheTime sent)
{
	MemoryContext caller = CurrentMemoryContext;
	Bytes *record = palloc(sizeof(Bytes));

	PG_TRY();
	{
		*record = record_of_token(login->fetch(login->server, login->mapping, login->arg), sent);
	}
	PG_CATCH();
	{
		TokenTimes times = record_times(held);
		CacheTime left = times.expires_at - cache_clock();

		if (!http_error_is_outage(geterrcode()) || left <= 0)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		times.renew_at = times.expires_at - left / 2;
		*record = record_make(times, record_text(held));
	}
	PG_END_TRY();
	return *record;
}

/* Pins and the claim end with the current memory context. */
static Bytes
record_obtain(const CacheKey *key, const Login *login)
{
	const OwnToken *own = own_find(key);
	Bytes record = own != NULL ? bytes_copy(own->record) : (Bytes){0};
	CachePin *pin = cache_peek_reply(key, 0);
	CacheClaim *claim = NULL;
	ReplyTimes times = {0};

	if (pin != NULL)
		record = cache_pin_bytes(pin);
	if (pin == NULL || !record_is_fresh(record))
		pin = cache_acquire_reply(key, pin != NULL ? cache_pin_times(pin).sent + 1 : 0, &claim);
	if (pin != NULL)
		return cache_pin_bytes(pin);
	times.sent = cache_clock();
	record = record_fetch(login, record, times.sent);
	times.arrived = cache_clock();
	cache_offer_reply(key, record, record.length, times);
	return record;
}

/* Callers may catch an error and go on, and others must not wait for the claim then. */
static pg_noinline void
own_renew(const CacheKey *key, const Login *login)
{
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw login", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);

	PG_TRY();
	{
		own_store(key, record_obtain(key, login));
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(work);
		PG_RE_THROW();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}

char *
token_cache_get(const ServerOptions *server, const MappingOptions *mapping, const char *purpose,
				TokenFetch fetch, void *arg)
{
	CacheKey key = token_key(server, mapping, purpose);
	const OwnToken *own = own_find(&key);

	if (own == NULL || !record_is_fresh(own->record))
		own_renew(&key, &(Login){server, mapping, fetch, arg});
	return pstrdup(record_text(own_find(&key)->record));
}

void
token_cache_discard(const ServerOptions *server, const MappingOptions *mapping, const char *purpose,
					const char *refused)
{
	CacheKey key = token_key(server, mapping, purpose);
	OwnToken *own = own_find(&key);
	CachePin *pin = cache_peek(&key);
	bool is_shared = pin != NULL && record_begins_with(cache_pin_bytes(pin), refused);

	if (own != NULL && record_begins_with(own->record, refused))
		own_remove(own);
	if (pin != NULL)
		cache_release(pin);
	if (is_shared)
		cache_revoke_reply(&key);
}
