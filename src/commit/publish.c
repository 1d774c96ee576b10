/*
 * publish.c
 *		Offering one update to a table's kind of catalog.
 *
 * A REST catalog applies the update itself.  For the others we write the next metadata file, and
 * then the catalog swaps its pointer; on `filesystem`, creating that file is the commit.
 */
#include "postgres.h"

#include "access/xact.h"

#include "catalog/catalog_internal.h"
#include "catalog/filesystem/metadata_folder.h"
#include "commit/guarded.h"
#include "commit/names.h"
#include "commit/publish.h"
#include "commit/version_file.h"
#include "storage/path.h"

#define DELETE_AFTER_COMMIT_PROPERTY "write.metadata.delete-after-commit.enabled"

static CatalogKind
kind_of(const Publication *publication)
{
	return publication->target.table->server->catalog;
}

void
publish_check_possible(const IceTable *table, const TableState *state)
{
	const MetadataFile *file = metadata_file_parse(path_last_name(state->metadata_location));

	if (table->server->catalog == CATALOG_FILESYSTEM && (file == NULL || !file->is_sequential))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot write to foreign table \"%s\" through a filesystem catalog",
				   table->name),
			errdetail(
				"The name of metadata file \"%s\" shows that another catalog keeps the table, and that would not learn of the commit.",
				string_for_message(path_last_name(state->metadata_location))),
			errhint("Write through that catalog."));
}

static char *
next_metadata_path(const Publication *publication)
{
	const TableState *base = publication->base;
	const MetadataFile *file = metadata_file_parse(path_last_name(base->metadata_location));
	const char *name =
		metadata_file_name(publication->target.table->server, file != NULL ? file->number + 1 : 0,
						   table_metadata_property(base->metadata, METADATA_COMPRESSION_PROPERTY));

	if (kind_of(publication) == CATALOG_FILESYSTEM)
		return path_sibling(base->metadata_location, name);
	return metadata_file_path(base->metadata, name);
}

static bool
file_has_uuid(Bytes file, const char *uuid)
{
	const char *found = metadata_find_uuid(file);

	return found != NULL && pg_strcasecmp(found, uuid) == 0;
}

bool
publish_prepare(Publication *publication)
{
	const TableState *base = publication->base;
	Storage *storage = publication->target.storage;
	UpdateBase applied_to = {.location = base->metadata_location, .metadata = base->metadata};

	if (kind_of(publication) == CATALOG_REST)
		return true;
	publish_check_possible(publication->target.table, base);
	applied_to.file = storage_read_file(storage, base->metadata_location);

	/* A table that was created again has the same names for its files. */
	if (kind_of(publication) == CATALOG_FILESYSTEM &&
		!file_has_uuid(applied_to.file, table_metadata_uuid(base->metadata)))
		return false;
	publication->location = next_metadata_path(publication);
	publication->content = metadata_file_content(
		publication->location, update_apply(publication->update, &applied_to, unix_time_ms()));
	if (kind_of(publication) == CATALOG_FILESYSTEM)
		return true;
	publication->files =
		list_make1(cleanup_track(storage, publication->location, GetCurrentSubTransactionId()));
	storage_write_file(storage, publication->location, publication->content);
	return true;
}

/*
 * Where old versions are deleted, a slow writer can create one that has come and gone, and that
 * nobody will read.  So the table has to confirm such a commit.
 */
static CommitOutcome
offer_version_file(Publication *publication)
{
	bool deletes_versions =
		table_property_bool(publication->base->metadata, DELETE_AFTER_COMMIT_PROPERTY, false);
	CommitOutcome outcome = version_file_create(publication->target.storage, publication->location,
												publication->content, &publication->doubt);

	return outcome == COMMIT_DONE && deletes_versions ? COMMIT_UNKNOWN : outcome;
}

void
publish_offer(Publication *publication)
{
	const IceTable *table = publication->target.table;
	const TableState *base = publication->base;
	Catalog *catalog = catalog_open(table->server, table->mapping);

	publication->outcome = COMMIT_UNKNOWN;
	publication->times.sent = cache_clock();
	if (kind_of(publication) == CATALOG_REST)
	{
		UpdateRequest request = {publication->update, base->metadata};

		publication->outcome = catalog_send_update(catalog, table->options, &request);
		publication->reply = request.reply;
		publication->doubt = request.doubt;
	}
	else if (kind_of(publication) == CATALOG_FILESYSTEM)
		publication->outcome = offer_version_file(publication);
	else
	{
		PointerSwap swap = {
			base->metadata_location, publication->location,
			table_metadata_of(table_metadata_decode(publication->content, publication->location))};

		publication->outcome = catalog_swap_pointer(catalog, table->options, &swap);
		if (publication->outcome == COMMIT_DONE && catalog_is_transactional(table->server))
			resolve_note_uncommitted(table);
	}
	publication->times.arrived = cache_clock();
}

static void
cache_reply(void *arg)
{
	const Publication *publication = arg;
	TablePointer pointer =
		catalog_pointer_of_reply(publication->reply, resolve_pointer(publication->base));

	if (pointer.metadata_location != NULL)
		resolve_offer(publication->base, &pointer, publication->times);
}

static void
remove_old_versions(void *arg)
{
	const Publication *publication = arg;
	const TableMetadata *base = publication->base->metadata;
	const MetadataLogEntry *log;

	if (!table_property_bool(base, DELETE_AFTER_COMMIT_PROPERTY, false))
		return;
	table_metadata_log(base, &log);
	for (int i = 0; i < update_dropped_log_entries(base); i++)
	{
		const char *path = flat_target(&log[i].file);

		/* The log is only text that some writer has put there. */
		if (metadata_file_parse(path_last_name(path)) == NULL ||
			strcmp(path_normalize(path),
				   path_normalize(path_sibling(publication->location, path_last_name(path)))) != 0)
			continue;
		cleanup_track(publication->target.storage, path, GetCurrentSubTransactionId())->fate =
			catalog_is_transactional(publication->target.table->server) ? FATE_REMOVE_IF_COMMITTED
																		: FATE_REMOVE;
	}
}

/* A pointer that is a row is never cached, so nothing there has to wait for PostgreSQL's commit. */
void
publish_finish(Publication *publication)
{
	if (!catalog_is_transactional(publication->target.table->server))
		resolve_outdate(publication->base,
						publication->reply.length > 0 ? &publication->times : NULL);
	if (publication->reply.length > 0)
		best_effort(cache_reply, publication);
	if (kind_of(publication) == CATALOG_FILESYSTEM)
		version_hint_write(publication->target.storage, publication->location);
	if (kind_of(publication) != CATALOG_REST)
		best_effort(remove_old_versions, publication);
}
