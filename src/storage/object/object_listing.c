/*
 * object_listing.c
 *		Listing and walking a folder of any object store, page by page.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "storage/http/url.h"
#include "storage/object/object_store.h"
#include "storage/path.h"

#define MAX_LISTING_PAGE ((size_t) 16 * 1024 * 1024)

/* These stop a store that never ends its listing. */
#define MAX_LISTING_PAGES 10000
#define MAX_WALK_PAGES 200000
#define MAX_LISTING_ENTRIES 5000000

typedef struct Pager
{
	const Location *folder;
	const char *folder_key; /* empty, or with a slash at its end */
	PageRequest request;
	MemoryContext scratch; /* holds the page */
	ListingPage page;
	int pages;
	const char *landmark; /* an earlier token, which a cycle of any length comes back to */
} Pager;

static void __attribute__((noreturn)) listing_fail(const Location *folder, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("could not list folder \"%s\": %s", folder->shown, problem),
			errhint("%s", folder->store->endpoint_hint));
}

static void
listing_check_limit(const Location *folder, int count, int limit, const char *unit)
{
	if (count > limit)
		ice_too_large("the listing of folder \"%s\" passes the limit of %d %s", folder->shown,
					  limit, unit);
}

static Pager
pager_begin(const Location *folder)
{
	const char *key = object_name(folder->path).key;
	const char *prefix = key[0] != '\0' ? path_join(key, "") : "";

	return (Pager){
		folder,
		prefix,
		{prefix},
		AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw listing", ALLOCSET_DEFAULT_SIZES)};
}

static void
pager_turn(Pager *pager)
{
	const char *next = pager->page.next_token;
	int most_pages = pager->request.is_recursive ? MAX_WALK_PAGES : MAX_LISTING_PAGES;

	if (next[0] == '\0' || strcmp(next, either(pager->landmark, "")) == 0)
		listing_fail(pager->folder, "the listing does not come to an end");
	listing_check_limit(pager->folder, pager->pages + 1, most_pages, "pages");
	if ((pager->pages & (pager->pages - 1)) == 0)
		pager->landmark = pstrdup(next);
	if (pager->request.token != NULL)
		pfree(unconstify(char *, pager->request.token));
	pager->request.token = pstrdup(next);
	MemoryContextReset(pager->scratch);
}

/* A key with a NUL is left out: cut short there, it would name another object. */
static void
page_decode_keys(ListingPage *page)
{
	ListCell *cell;

	foreach (cell, page->objects)
	{
		ListedObject *object = lfirst(cell);
		char *key = pstrdup(object->key);

		for (char *plus = strchr(key, '+'); plus != NULL; plus = strchr(plus, '+'))
			*plus = ' ';
		if (strstr(key, "%00") != NULL)
			page->objects = foreach_delete_current(page->objects, cell);
		else
			object->key = url_decode(key);
	}
}

/*
 * XML cannot hold most control characters, so a page with such a key is asked for again with its
 * keys encoded.  That is not done from the start, since not all stores like S3 encode alike.
 */
static void
pager_fetch(Pager *pager)
{
	const ObjectProtocol *protocol = pager->folder->store->protocol;

	for (;;)
	{
		ObjectCall call = {OBJECT_LIST, .query = protocol->listing_query(&pager->request),
						   .max_body = MAX_LISTING_PAGE};
		const HttpReply *reply = object_wait(object_start(pager->folder, call), false);

		if (protocol->listing_parse(reply->body, &pager->page))
			break;
		if (pager->request.wants_encoded_keys)
			listing_fail(pager->folder, "the reply is not a listing");
		pager->request.wants_encoded_keys = true;
	}
	if (pager->page.has_encoded_keys)
		page_decode_keys(&pager->page);
}

/* Fetches a page; false after the last.  Any page may be empty. */
static bool
pager_next(Pager *pager)
{
	MemoryContext caller;

	if (pager->pages > 0 && !pager->page.is_truncated)
		return false;
	if (pager->pages > 0)
		pager_turn(pager);
	caller = MemoryContextSwitchTo(pager->scratch);
	pager_fetch(pager);
	MemoryContextSwitchTo(caller);
	pager->pages++;
	return true;
}

/* What follows the folder in an object's key; empty for the folder's own marker. */
static const char *
name_in_folder(const Pager *pager, const ListedObject *object)
{
	size_t length = strlen(pager->folder_key);

	return strncmp(object->key, pager->folder_key, length) == 0 ? object->key + length : "";
}

/* Returns how many of the page's objects are in the scope. */
static int
listing_add_page(Listing *listing, const Pager *pager)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, pager->page.objects)
	{
		const ListedObject *object = lfirst(cell);
		const char *name = name_in_folder(pager, object);
		size_t length = strcspn(name, "/");
		StorageEntry *entry;

		listing->exists = true;
		if (pager->request.after != NULL && strcmp(object->key, pager->request.after) <= 0)
			continue;
		count++;
		if (length == 0)
			continue;
		entry = palloc(sizeof(StorageEntry));
		*entry = (StorageEntry){pnstrdup(name, length), name[length] == '/',
								psprintf("%s " INT64_FORMAT, object->etag, object->modified),
								object->modified};
		listing->entries = lappend(listing->entries, entry);
	}
	return count;
}

Listing
object_list(const Location *folder, ListingScope scope)
{
	Pager pager = pager_begin(folder);
	Listing listing = {0};
	int count = 0;

	pager.request.limit = scope.limit;
	if (scope.after != NULL)
		pager.request.after = psprintf("%s%s", pager.folder_key, scope.after);
	if (scope.start != NULL)
		pager.request.prefix = psprintf("%s%s", pager.folder_key, scope.start);
	while ((scope.limit == 0 || count < scope.limit) && pager_next(&pager))
	{
		count += listing_add_page(&listing, &pager);
		listing_check_limit(folder, count, MAX_LISTING_ENTRIES, "entries");
		read_memory_check(MemoryContextMemAllocated(CurrentMemoryContext, false));
	}
	listing.is_truncated = pager.page.is_truncated;
	MemoryContextDelete(pager.scratch);
	return listing;
}

void
object_walk(const Location *folder, const char *as_given, StorageVisitor visit, void *arg)
{
	Pager pager = pager_begin(folder);
	ListCell *cell;

	pager.request.is_recursive = true;
	while (pager_next(&pager))
		foreach (cell, pager.page.objects)
		{
			const ListedObject *object = lfirst(cell);
			const char *name = name_in_folder(&pager, object);
			char *path;

			CHECK_FOR_INTERRUPTS();
			if (name[0] == '\0' || name[strlen(name) - 1] == '/')
				continue;
			path = path_join(as_given, name);
			visit(&(StorageFile){path, object->size, object->modified}, arg);
			pfree(path);
		}
	MemoryContextDelete(pager.scratch);
}
