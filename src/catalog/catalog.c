/*
 * catalog.c
 *		catalog.h, passed on to the server's kind of catalog.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/json.h"
#include "catalog/catalog_internal.h"
#include "table/metadata.h"

static const CatalogOps *const catalog_kinds[CATALOG_KIND_COUNT] = {
	[CATALOG_REST] = &rest_catalog_ops, [CATALOG_FILESYSTEM] = &filesystem_catalog_ops,
	[CATALOG_GLUE] = &glue_catalog_ops, [CATALOG_HIVE] = &hive_catalog_ops,
	[CATALOG_JDBC] = &jdbc_catalog_ops,
};

Catalog *
catalog_open(const ServerOptions *server, const MappingOptions *mapping)
{
	Catalog *catalog = palloc(sizeof(Catalog));

	*catalog = (Catalog){catalog_kinds[server->catalog], server, mapping};
	return catalog;
}

void
catalog_want_schema_only(Catalog *catalog)
{
	catalog->wants_schema_only = true;
}

void
catalog_set_lookup(Catalog *catalog, MetadataLookup lookup, void *arg)
{
	catalog->lookup = lookup;
	catalog->lookup_arg = arg;
}

MemoryContext
catalog_work_context(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "iceberg_fdw catalog",
								 ALLOCSET_DEFAULT_SIZES);
}

void
catalog_check_access(Catalog *catalog, const TableOptions *table)
{
	storage_check_access(catalog->server, table);
}

TablePointer *
catalog_load_pointer(Catalog *catalog, const TableOptions *table, const TablePointer *known)
{
	TablePointer *pointer = palloc0(sizeof(TablePointer));
	MemoryContext work = catalog_work_context();
	MemoryContext caller = MemoryContextSwitchTo(work);
	TablePointer found;

	storage_check_access(catalog->server, table);
	catalog->has_fallback = freshness_options_of(catalog->server, table).stale_if_error > 0;
	found = catalog->ops->load_pointer(catalog, table, known);
	catalog->has_fallback = false;
	catalog_set_lookup(catalog, NULL, NULL);
	MemoryContextSwitchTo(caller);
	pointer->metadata_location = pstrdup(found.metadata_location);
	pointer->version = pstrdup(found.version);
	pointer->origin = pstrdup(found.origin);
	pointer->notes = bytes_copy(found.notes);

	/* Metadata can be large, so it is not copied: the memory that holds it stays instead. */
	pointer->metadata = found.metadata;
	if (found.metadata.length == 0)
	{
		pointer->metadata = bytes_make(NULL, 0);
		MemoryContextDelete(work);
	}
	return pointer;
}

bool
catalog_error_is_refusal(int sqlstate)
{
	return sqlstate == ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION ||
		   sqlstate == ERRCODE_INSUFFICIENT_PRIVILEGE || sqlstate == ERRCODE_FDW_TABLE_NOT_FOUND ||
		   sqlstate == ERRCODE_UNDEFINED_FILE || sqlstate == ERRCODE_FDW_ERROR;
}

Storage *
catalog_table_storage(Catalog *catalog, const TableOptions *table, const TablePointer *pointer)
{
	Storage *storage = storage_create(catalog->server, catalog->mapping, table);

	if (catalog->ops->grant_access != NULL)
		catalog->ops->grant_access(catalog, table, pointer, storage);
	return storage;
}

const char *
catalog_table_label(const TableOptions *table)
{
	return string_for_message(
		namespace_format(lappend(list_copy(table->namespace_levels), pstrdup(table->table))));
}

const char *
catalog_load_subject(const Catalog *catalog, const TableOptions *table)
{
	return psprintf("load table \"%s\" from server \"%s\"", catalog_table_label(table),
					catalog->server->name);
}

void
catalog_refuse_missing_namespace(const Catalog *catalog, const List *levels, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_FDW_SCHEMA_NOT_FOUND),
			errmsg("namespace \"%s\" does not exist on server \"%s\"",
				   string_for_message(namespace_format(levels)), catalog->server->name),
			detail != NULL ? errdetail("%s", detail) : 0, errhint(NAMESPACE_HINT));
}

void
catalog_refuse_other_table(const Catalog *catalog, const TableOptions *table,
						   const char *other_kind)
{
	ereport(ERROR, errcode(ERRCODE_FDW_TABLE_NOT_FOUND),
			errmsg("\"%s\" on server \"%s\" is not an Iceberg table", catalog_table_label(table),
				   catalog->server->name),
			errdetail("The catalog has it as: %s.", string_for_message(other_kind)),
			errhint("iceberg_tables() lists the Iceberg tables."));
}

void
catalog_check_name(const char *name, const char *forbidden_characters)
{
	if (name[0] == '\0' || strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
		strpbrk(name, forbidden_characters) != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("\"%s\" cannot name a namespace or a table in this catalog",
					   string_for_message(name)));
}

static const char *
uuid_of_file(Bytes file)
{
	JsonSlicer members;

	members = json_slicer(table_metadata_text(file), JSON_KIND_OBJECT, "table metadata");
	while (json_slicer_next(&members))
		if (json_slicer_at(&members, "table-uuid") && !json_slice_is_null(members.value))
			return json_slice_string(members.value, "table-uuid");
	return NULL;
}

/* Damage is for the decoder of metadata to report, and only in the file that is the current one. */
const char *
metadata_find_uuid(Bytes file)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext work = catalog_work_context();
	const char *volatile uuid = NULL;

	MemoryContextSwitchTo(work);
	PG_TRY();
	{
		uuid = uuid_of_file(file);
	}
	PG_CATCH();
	{
		/* Decoding holds nothing but memory, so no subtransaction is needed. */
		if (geterrcode() != ERRCODE_DATA_CORRUPTED)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	if (uuid != NULL)
		uuid = pstrdup(uuid);
	MemoryContextDelete(work);
	return uuid;
}
