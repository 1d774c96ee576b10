/*
 * create.c
 *		Creating an Iceberg table in any kind of catalog.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "commit/cleanup.h"
#include "commit/create.h"
#include "commit/guarded.h"
#include "commit/names.h"
#include "commit/version_file.h"
#include "evidence/freshness.h"
#include "storage/path.h"

typedef struct Creation
{
	CommitTarget target;
	Catalog *catalog;
	const NewTable *definition;
	const char *uuid; /* NULL if the catalog chooses it */
	const TableState *state;
} Creation;

static void
creation_load(void *arg)
{
	Creation *creation = arg;

	creation->state = resolve_for_commit(creation->target.table);
}

static void
creation_look(void *arg)
{
	const Creation *creation = arg;

	catalog_load_pointer(creation->catalog, creation->target.table->options, NULL);
}

/* A folder may have lost its first version, and some REST catalogs create a table twice. */
static bool
table_exists(Creation *creation)
{
	ErrorData *error = freshness_catch(creation_look, creation);

	if (error != NULL && error->sqlerrcode != ERRCODE_FDW_TABLE_NOT_FOUND)
		ReThrowError(error);
	return error == NULL;
}

static const char *
creation_place(const Creation *creation)
{
	const IceTable *table = creation->target.table;
	const char *location = catalog_place_table(creation->catalog, table->options);

	if (creation->definition->location != NULL)
		location = creation->definition->location;
	if (location == NULL)
		ereport(
			ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
			errmsg("server \"%s\" has no place for the table of \"%s\"", table->server->name,
				   table->name),
			errhint(
				"Give the server a \"warehouse\", the namespace a location, or the table the property \"location\"."));
	return location;
}

static CommitOutcome
create_version_file(Creation *creation, const char *path, Bytes content)
{
	const char *doubt;
	CommitOutcome outcome;

	version_file_check_store(creation->target, path);
	outcome = version_file_create(creation->target.storage, path, content, &doubt);
	if (outcome == COMMIT_DONE)
		version_hint_write(creation->target.storage, path);
	return outcome;
}

static CommitOutcome
create_pointer(const Creation *creation, const char *path, Bytes content)
{
	const IceTable *table = creation->target.table;
	PointerSwap swap = {NULL, path, table_metadata_of(table_metadata_decode(content, path))};
	TrackedFile *file = cleanup_track(creation->target.storage, path, GetCurrentSubTransactionId());
	CommitOutcome outcome;

	storage_write_file(creation->target.storage, path, content);
	file->fate = catalog_is_transactional(table->server) ? FATE_KEEP_IF_COMMITTED : FATE_KEEP;
	outcome = catalog_swap_pointer(creation->catalog, table->options, &swap);
	if (outcome == COMMIT_CONFLICT)
		file->fate = FATE_REMOVE;
	return outcome;
}

static CommitOutcome
create_with_file(Creation *creation)
{
	const ServerOptions *server = creation->target.table->server;
	const NewTable *definition = creation->definition;
	bool is_folder = server->catalog == CATALOG_FILESYSTEM;
	const char *location = creation_place(creation);
	const char *folder = is_folder ? NULL : new_table_property(definition, METADATA_PATH_PROPERTY);
	const char *path = path_join(
		folder != NULL ? folder : path_join(location, "metadata"),
		metadata_file_name(server, is_folder,
						   new_table_property(definition, METADATA_COMPRESSION_PROPERTY)));
	Bytes content;

	creation->uuid = random_uuid();
	content = metadata_file_content(
		path,
		bytes_of_string(new_table_metadata(definition, location, creation->uuid, unix_time_ms())));
	return is_folder ? create_version_file(creation, path, content)
					 : create_pointer(creation, path, content);
}

static void __attribute__((noreturn)) refuse_existing(const IceTable *table)
{
	ereport(
		ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
		errmsg("the Iceberg table of foreign table \"%s\" already exists", table->name),
		errhint("Use it as it is, or give the foreign table another \"namespace\" or \"table\"."));
}

static void
creation_find_out(Creation *creation)
{
	const IceTable *table = creation->target.table;
	ErrorData *error = freshness_catch(creation_load, creation);

	if (error != NULL && error_is_interruption(error))
		ReThrowError(error);

	if (error != NULL)
		ereport(
			ERROR, errcode(ERRCODE_TRANSACTION_RESOLUTION_UNKNOWN),
			errmsg("it is unknown whether the Iceberg table of foreign table \"%s\" was created",
				   table->name),
			errdetail("The catalog gave no clear answer, and then: %s.", error->message),
			errhint("Calling the function again does no harm."));
	if (creation->uuid != NULL &&
		pg_strcasecmp(table_metadata_uuid(creation->state->metadata), creation->uuid) != 0)
		refuse_existing(table);
}

const TableState *
table_create_in_catalog(const IceTable *table, const NewTable *definition)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	const IceTable *lasting = ice_table_reopen(table);
	Creation creation = {
		{lasting, storage_create(lasting->server, lasting->mapping, lasting->options)},
		catalog_open(lasting->server, lasting->mapping),
		definition};
	CommitOutcome outcome;

	MemoryContextSwitchTo(caller);
	if (!catalog_is_transactional(table->server) && table_exists(&creation))
		refuse_existing(table);
	outcome = table->server->catalog == CATALOG_REST
				  ? catalog_send_table(creation.catalog, table->options, definition)
				  : create_with_file(&creation);
	if (outcome == COMMIT_CONFLICT)
		refuse_existing(table);
	if (catalog_is_transactional(table->server))
		resolve_note_uncommitted(table);
	if (outcome == COMMIT_UNKNOWN)
		creation_find_out(&creation);
	else
		creation_load(&creation);

	/* A table that had the name before may still be cached. */
	resolve_make_oldest(creation.state);
	if (table_metadata_format_version(creation.state->metadata) != definition->format_version)
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("the catalog has created the table with format version %d, not %d",
					   table_metadata_format_version(creation.state->metadata),
					   definition->format_version));
	return creation.state;
}
