/*
 * listing.c
 *		What a catalog holds: whole listings out of pages, and the walk through nested namespaces.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/limits.h"
#include "catalog/catalog_internal.h"

/* These stop a catalog that never ends its listing, or its nesting. */
#define MAX_LISTING_PAGES 20000
#define MAX_LISTED_ENTRIES 1000000
#define MAX_NAMESPACE_DEPTH 32

const char *
catalog_listing_subject(const Catalog *catalog, const List *namespace_levels)
{
	if (namespace_levels == NIL)
		return psprintf("list the namespaces of server \"%s\"", catalog->server->name);
	return psprintf("list namespace \"%s\" of server \"%s\"",
					string_for_message(namespace_format(namespace_levels)), catalog->server->name);
}

static void
listing_check_limit(const Catalog *catalog, const List *levels, int count, int limit,
					const char *unit)
{
	if (count > limit)
		ice_too_large("could not %s: the listing passes the limit of %d %s",
					  catalog_listing_subject(catalog, levels), limit, unit);
}

static List *
entries_append_copies(List *entries, const List *more)
{
	ListCell *cell;

	foreach (cell, more)
	{
		const CatalogEntry *entry = lfirst(cell);

		entries = lappend(entries, catalog_entry_make(entry->name, entry->other_kind));
	}
	return entries;
}

List *
catalog_list_pages(const Catalog *catalog, const List *namespace_levels, PageFetch fetch)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = catalog_work_context();
	List *entries = NIL;
	char *token = NULL;
	const char *landmark = ""; /* the token of page 1, 2, 4, ...: any cycle comes back to one */

	for (int pages = 1;; pages++)
	{
		CatalogPage page;

		listing_check_limit(catalog, namespace_levels, pages, MAX_LISTING_PAGES, "pages");
		MemoryContextSwitchTo(scratch);
		page = fetch(catalog, namespace_levels, token);
		MemoryContextSwitchTo(caller);
		entries = entries_append_copies(entries, page.entries);
		listing_check_limit(catalog, namespace_levels, list_length(entries), MAX_LISTED_ENTRIES,
							"entries");
		read_memory_check(MemoryContextMemAllocated(caller, false));
		if (page.next_token == NULL || page.next_token[0] == '\0')
		{
			MemoryContextDelete(scratch);
			return entries;
		}
		if (strcmp(page.next_token, landmark) == 0)
			break;
		if (token != NULL)
			pfree(token);
		token = pstrdup(page.next_token);
		if ((pages & (pages - 1)) == 0)
			landmark = pstrdup(token);
		MemoryContextReset(scratch);
	}
	ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("could not %s: the listing does not come to an end",
				   catalog_listing_subject(catalog, namespace_levels)),
			errdetail("Its pages repeat themselves."));
}

static int
entry_compare(const ListCell *a, const ListCell *b)
{
	CHECK_FOR_INTERRUPTS();
	return strcmp(((CatalogEntry *) lfirst(a))->name, ((CatalogEntry *) lfirst(b))->name);
}

/* Pages may overlap while the catalog changes, so a name can come twice. */
static List *
listing_run(Catalog *catalog, const List *levels, List *(*list)(const Catalog *, const List *) )
{
	MemoryContext work = catalog_work_context();
	MemoryContext caller = MemoryContextSwitchTo(work);
	List *distinct = NIL;
	List *found;
	ListCell *cell;

	storage_check_access(catalog->server, NULL);
	found = list(catalog, levels);
	list_sort(found, entry_compare);
	foreach (cell, found)
		if (distinct == NIL || entry_compare(list_last_cell(distinct), cell) != 0)
			distinct = lappend(distinct, lfirst(cell));
	MemoryContextSwitchTo(caller);
	distinct = entries_append_copies(NIL, distinct);
	MemoryContextDelete(work);
	return distinct;
}

static List *
entry_names(const List *entries)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, entries)
		if (((CatalogEntry *) lfirst(cell))->other_kind == NULL)
			names = lappend(names, ((CatalogEntry *) lfirst(cell))->name);
	return names;
}

List *
catalog_list_entries(Catalog *catalog, const List *namespace_levels)
{
	return listing_run(catalog, namespace_levels, catalog->ops->list_tables);
}

List *
catalog_list_tables(Catalog *catalog, const List *namespace_levels)
{
	return entry_names(catalog_list_entries(catalog, namespace_levels));
}

List *
catalog_list_namespaces(Catalog *catalog, const List *parent_levels)
{
	return entry_names(listing_run(catalog, parent_levels, catalog->ops->list_namespaces));
}

bool
catalog_try_list(Catalog *catalog, const List *levels, CatalogLister list, List **result)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext work = catalog_work_context();
	volatile bool exists = true;

	*result = NIL;
	MemoryContextSwitchTo(work);
	PG_TRY();
	{
		*result = list(catalog, levels);
	}
	PG_CATCH();
	{
		/* No catalog holds more than memory when it raises this, so no subtransaction is needed. */
		if (geterrcode() != ERRCODE_FDW_SCHEMA_NOT_FOUND)
			PG_RE_THROW();
		FlushErrorState();
		exists = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	if (*result == NIL)
		MemoryContextDelete(work);
	return exists;
}

static List *
walk_children(Catalog *catalog, const List *parent, const List *children, List *found)
{
	ListCell *cell;

	foreach (cell, children)
	{
		List *levels = lappend(list_copy(parent), lfirst(cell));
		List *below = NIL;

		CHECK_FOR_INTERRUPTS();
		listing_check_limit(catalog, parent, list_length(levels), MAX_NAMESPACE_DEPTH, "levels");
		listing_check_limit(catalog, parent, list_length(found) + 1, MAX_LISTED_ENTRIES, "entries");

		/* Some servers answer "not found" for a namespace without children, so it still counts. */
		if (!catalog->ops->has_one_level)
			(void) catalog_try_list(catalog, levels, catalog_list_namespaces, &below);
		found = walk_children(catalog, levels, below, lappend(found, levels));
	}
	return found;
}

List *
catalog_walk_namespaces(Catalog *catalog, const List *parent_levels)
{
	return walk_children(catalog, parent_levels, catalog_list_namespaces(catalog, parent_levels),
						 NIL);
}

void
catalog_notice_skipped(const List *namespace_levels, const CatalogEntry *entry)
{
	List *levels = lappend(list_copy(namespace_levels), entry->name);

	ereport(NOTICE,
			errmsg("skipping \"%s\", which is not an Iceberg table",
				   string_for_message(namespace_format(levels))),
			errdetail("The catalog has it as: %s.", string_for_message(entry->other_kind)));
}
