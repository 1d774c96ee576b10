/*
 * filesystem.c
 *		The catalog that is only folders: a table's highest metadata file is its current one.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "catalog/filesystem/filesystem.h"
#include "catalog/filesystem/metadata_folder.h"
#include "storage/path.h"

/* How often the search starts over because the file that it found has gone. */
#define MAX_SEARCHES 5

/* Kept with a pointer. */
typedef struct FolderNotes
{
	uint64 names_hash; /* of all metadata files, or 0 if the look was partial */
	uint64 uuid_hash;  /* 0 if the file has no UUID */
	bool is_large;
} FolderNotes;

/* An earlier answer about the same folder. */
typedef struct KnownFile
{
	MetadataFile *file; /* or NULL */
	FolderNotes notes;
} KnownFile;

static uint64
text_hash(const char *text)
{
	return text != NULL ? hash_bytes_extended((const uint8 *) text, (int) strlen(text), 0) : 0;
}

List *
filesystem_table_folders(const ServerOptions *server, const TableOptions *table)
{
	List *folders;
	ListCell *cell;

	if (table->location != NULL)
		return list_make1(pstrdup(table->location));
	catalog_check_name(table->table, "/");
	folders = filesystem_namespace_folders(server, table->namespace_levels);
	foreach (cell, folders)
		lfirst(cell) = path_join(lfirst(cell), table->table);
	return folders;
}

static KnownFile
known_in_folder(const TablePointer *known, const char *folder)
{
	const char *name = known != NULL ? path_below(known->metadata_location, folder) : NULL;
	KnownFile found = {0};

	if (name == NULL || name[0] == '\0' || known->notes.length != sizeof(FolderNotes))
		return found;
	found.file = metadata_file_parse(name + 1);
	if (found.file != NULL)
		found.file->version = known->version;
	memcpy(&found.notes, known->notes.data, sizeof(FolderNotes));
	return found;
}

static void __attribute__((noreturn))
refuse_ambiguity(const MetadataFolder *folder, const MetadataFile *a, const MetadataFile *b,
				 const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
			errmsg("the current metadata file in \"%s\" is ambiguous",
				   string_for_message(folder->path)),
			errdetail("Files \"%s\" and \"%s\" %s.", string_for_message(a->name),
					  string_for_message(b->name), problem),
			errhint("Choose one with the table's option \"metadata_location\", or read the table "
					"through the catalog that writes it."));
}

/*
 * Searches a large folder that is known already, which takes the two requests that a statement may
 * cost.  So the table's other folder is looked into only when all is listed anew.
 */
static MetadataFolder
folder_revisit(Storage *storage, const List *candidates, const TablePointer *known)
{
	ListCell *cell;

	foreach (cell, candidates)
	{
		MetadataFolder folder = {storage, path_join(lfirst(cell), "metadata")};
		KnownFile earlier = known_in_folder(known, folder.path);

		if (earlier.file != NULL && earlier.notes.is_large &&
			metadata_folder_search(&folder, earlier.file))
			return folder;
	}
	return (MetadataFolder){0};
}

/* The table's metadata folder, looked into. */
static MetadataFolder
folder_locate(Storage *storage, const List *candidates, const TablePointer *known)
{
	MetadataFolder found = folder_revisit(storage, candidates, known);
	ListCell *cell;

	if (found.files != NIL)
		return found;
	foreach (cell, candidates)
	{
		MetadataFolder folder = {storage, path_join(lfirst(cell), "metadata")};

		metadata_folder_list(&folder);
		if (folder.files == NIL)
			continue;
		if (found.files != NIL)
			ereport(ERROR, errcode(ERRCODE_FDW_ERROR), errmsg("the table's folder is ambiguous"),
					errdetail("Both \"%s\" and \"%s\" hold metadata.",
							  string_for_message(found.path), string_for_message(folder.path)),
					errhint("Choose one with the table's option \"location\"."));
		found = folder;
	}
	return found;
}

static MetadataFile *
folder_highest(const MetadataFolder *folder)
{
	int count = list_length(folder->files);
	MetadataFile *highest = llast(folder->files);
	const MetadataFile *second = count > 1 ? list_nth(folder->files, count - 2) : NULL;

	if (second != NULL && second->number == highest->number)
		refuse_ambiguity(folder, second, highest, "both have the highest version");
	return highest;
}

/* Of the names of the files up to that number. */
static uint64
folder_names_hash(const MetadataFolder *folder, int64 most)
{
	uint64 hash = 0;
	ListCell *cell;

	foreach (cell, folder->files)
	{
		const MetadataFile *file = lfirst(cell);

		if (file->number <= most)
			hash += text_hash(file->name);
	}
	return hash;
}

/* Whether nothing but later versions can have joined the folder since the earlier answer. */
static bool
folder_only_grew(const MetadataFolder *folder, const KnownFile *known)
{
	return known->file != NULL &&
		   (folder->is_partial ||
			folder_names_hash(folder, known->file->number) == known->notes.names_hash);
}

/*
 * The files that would give away a second table in the folder: the two lowest, and the one
 * written last.  A table that is created over another starts at the lowest number.
 */
static List *
folder_witnesses(const MetadataFolder *folder)
{
	MetadataFile *highest = llast(folder->files);
	MetadataFile *latest = highest;
	List *witnesses = list_make1(linitial(folder->files));
	const MetadataFile *previous = NULL;
	ListCell *cell;

	foreach (cell, folder->files)
	{
		MetadataFile *file = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (foreach_current_index(cell) == 1 && file->number == previous->number)
			witnesses = lappend(witnesses, file);
		if (metadata_file_examine(folder, file) && file->modified > latest->modified)
			latest = file;
		previous = file;
	}
	return list_delete_ptr(list_append_unique_ptr(witnesses, latest), highest);
}

static void
folder_check_one_table(const MetadataFolder *folder, const char *uuid)
{
	ListCell *cell;

	foreach (cell, folder_witnesses(folder))
	{
		const MetadataFile *witness = lfirst(cell);
		const char *other;
		Bytes content;

		if (!storage_try_read_file(folder->storage, path_join(folder->path, witness->name),
								   &content))
			continue;
		other = metadata_find_uuid(content);
		if (other != NULL && pg_strcasecmp(other, uuid) != 0)
			refuse_ambiguity(folder, witness, llast(folder->files),
							 "belong to tables with different UUIDs");
	}
}

/* Examines a highest file that is new to us.  False if it is gone. */
static bool
pointer_verify(const Catalog *catalog, const MetadataFolder *folder, const KnownFile *known,
			   TablePointer *pointer, FolderNotes *notes)
{
	const char *uuid =
		catalog->lookup != NULL ? catalog->lookup(pointer, catalog->lookup_arg) : NULL;

	if (uuid != NULL)
		uuid = uuid[0] != '\0' ? uuid : NULL;
	else if (storage_try_read_file(folder->storage, pointer->metadata_location, &pointer->metadata))
		uuid = metadata_find_uuid(pointer->metadata);
	else
		return false;
	notes->uuid_hash = text_hash(uuid);
	if (uuid != NULL &&
		(!folder_only_grew(folder, known) || notes->uuid_hash != known->notes.uuid_hash))
	{
		MetadataFolder whole = *folder;

		if (whole.is_partial)
			metadata_folder_list(&whole);
		if (whole.files != NIL)
			folder_check_one_table(&whole, uuid);
	}
	return true;
}

/* False if the highest file went away meanwhile. */
static bool
pointer_of_folder(const Catalog *catalog, const MetadataFolder *folder,
				  const TablePointer *known_pointer, TablePointer *pointer)
{
	KnownFile known = known_in_folder(known_pointer, folder->path);
	MetadataFile *highest = folder_highest(folder);
	FolderNotes *notes = palloc0(sizeof(FolderNotes));

	if (!metadata_file_examine(folder, highest))
		return false;
	*pointer = (TablePointer){path_join(folder->path, highest->name), highest->version,
							  highest->is_sequential ? "version file" : "listing",
							  bytes_make(notes, sizeof(FolderNotes))};
	notes->names_hash = folder->is_partial ? 0 : folder_names_hash(folder, highest->number);
	notes->uuid_hash = known.notes.uuid_hash;
	notes->is_large = folder->is_large;
	if (folder_only_grew(folder, &known) && strcmp(highest->name, known.file->name) == 0 &&
		strcmp(highest->version, known.file->version) == 0)
		return true;
	return pointer_verify(catalog, folder, &known, pointer, notes);
}

static TablePointer
pointer_of_pinned(Storage *storage, const char *path)
{
	const StorageEntry *file = storage_stat(storage, path);

	if (file == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_TABLE_NOT_FOUND),
				errmsg("metadata file \"%s\" does not exist", string_for_message(path)),
				errhint("Check the table's option \"metadata_location\".  A writer may have "
						"deleted the file as old."));
	return (TablePointer){path, file->version, "pinned"};
}

static void __attribute__((noreturn))
refuse_missing_table(const Catalog *catalog, const TableOptions *table, const List *folders)
{
	if (table->location != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FDW_TABLE_NOT_FOUND),
			errmsg("Iceberg table at \"%s\" does not exist", string_for_message(table->location)),
			errdetail("It has no folder \"metadata\" with a numbered metadata file."),
			errhint("Give the table's own folder as \"location\", or name a file with "
					"\"metadata_location\"."));
	ereport(
		ERROR, errcode(ERRCODE_FDW_TABLE_NOT_FOUND),
		errmsg("Iceberg table \"%s\" does not exist on server \"%s\"", catalog_table_label(table),
			   catalog->server->name),
		errdetail("Neither \"%s\" nor \"%s\" holds metadata.",
				  string_for_message(linitial(folders)), string_for_message(llast(folders))),
		errhint("Check the foreign table's options \"namespace\" and \"table\"; case matters."));
}

static TablePointer
filesystem_load_pointer(const Catalog *catalog, const TableOptions *table,
						const TablePointer *known)
{
	Storage *storage = storage_create(catalog->server, catalog->mapping, table);
	List *candidates;

	storage_set_fallback(storage, catalog->has_fallback);
	if (table->metadata_location != NULL)
		return pointer_of_pinned(storage, storage_pinned_metadata(table));
	candidates = filesystem_table_folders(catalog->server, table);
	for (int searches = 1;; searches++)
	{
		MetadataFolder folder = folder_locate(storage, candidates, known);
		TablePointer pointer;

		if (folder.files == NIL)
			refuse_missing_table(catalog, table, candidates);
		if (pointer_of_folder(catalog, &folder, known, &pointer))
			return pointer;
		if (searches == MAX_SEARCHES)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
					errmsg("metadata file \"%s\" in \"%s\" is listed but does not exist",
						   string_for_message(folder_highest(&folder)->name),
						   string_for_message(folder.path)));
	}
}

const CatalogOps filesystem_catalog_ops = {
	.list_namespaces = filesystem_list_namespaces,
	.list_tables = filesystem_list_tables,
	.load_pointer = filesystem_load_pointer,
	.connect = filesystem_connect,
	.log_in = filesystem_log_in,
};
