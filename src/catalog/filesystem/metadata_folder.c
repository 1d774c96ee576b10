/*
 * metadata_folder.c
 *		The names of metadata files, and finding the highest without listing a large folder.
 *
 * A listing is exact, so it is used the first time and whenever it takes one request.  In a larger
 * folder of vN names, a later search starts at the version hint or at the version seen last,
 * whichever is higher, and goes forward.  It ends on a file that still exists after its successor
 * was found missing: writers delete old files oldest first, so that successor has not come
 * and gone.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/json.h"
#include "catalog/filesystem/metadata_folder.h"
#include "storage/path.h"

#define DIGITS "0123456789"
#define MAX_NUMBER_DIGITS 18
#define UUID_LENGTH 36

/* What S3 sends in one reply. */
#define LARGE_FOLDER_ENTRIES 1000

/* Enough to reach vN+1 from vN, past the lower numbers that sort between the two. */
#define STEP_ENTRIES 100

/* The longest first, since `.metadata.json` also ends another. */
static const char *const suffixes[] = {".gz.metadata.json", ".metadata.json.gz", ".metadata.json"};

static size_t
stem_length(const char *name)
{
	size_t length = strlen(name);

	for (size_t i = 0; i < lengthof(suffixes); i++)
		if (length > strlen(suffixes[i]) &&
			strcmp(name + length - strlen(suffixes[i]), suffixes[i]) == 0)
			return length - strlen(suffixes[i]);
	return 0;
}

/* Hadoop's writers stage a commit under a bare UUID, whose first part may be all digits. */
static bool
stem_is_uuid(const char *name, size_t length)
{
	return length == UUID_LENGTH && name[8] == '-' && name[13] == '-' && name[18] == '-' &&
		   name[23] == '-';
}

MetadataFile *
metadata_file_parse(const char *name)
{
	size_t length = stem_length(name);
	size_t start = name[0] == 'v';
	size_t end = start + strspn(name + start, DIGITS);
	MetadataFile *file;

	if (length == 0 || end == start || end - start > MAX_NUMBER_DIGITS ||
		(end != length && name[end] != '-') || stem_is_uuid(name, length))
		return NULL;
	file = palloc0(sizeof(MetadataFile));
	file->name = name;
	file->number = strtoll(name + start, NULL, 10);
	file->is_sequential = start > 0 && end == length;
	return file;
}

bool
metadata_file_examine(const MetadataFolder *folder, MetadataFile *file)
{
	const StorageEntry *entry;

	if (file->version != NULL)
		return true;
	entry = storage_stat(folder->storage, path_join(folder->path, file->name));
	if (entry == NULL)
		return false;
	file->version = entry->version;
	file->modified = entry->modified;
	return true;
}

static int
file_compare(const ListCell *a, const ListCell *b)
{
	const MetadataFile *first = lfirst(a);
	const MetadataFile *second = lfirst(b);

	CHECK_FOR_INTERRUPTS();
	if (first->number != second->number)
		return first->number < second->number ? -1 : 1;
	return strcmp(first->name, second->name);
}

/* The metadata files of a listing that have at least that number, ascending. */
static List *
files_of_listing(Listing listing, int64 least)
{
	List *files = NIL;
	ListCell *cell;

	foreach (cell, listing.entries)
	{
		const StorageEntry *entry = lfirst(cell);
		MetadataFile *file = entry->is_folder ? NULL : metadata_file_parse(entry->name);

		if (file == NULL || file->number < least)
			continue;
		file->version = entry->version;
		file->modified = entry->modified;
		files = lappend(files, file);
	}
	list_sort(files, file_compare);
	return files;
}

void
metadata_folder_list(MetadataFolder *folder)
{
	Listing listing = storage_list(folder->storage, folder->path, (ListingScope){0});

	folder->files = files_of_listing(listing, 0);
	folder->is_partial = false;
	folder->is_large = list_length(listing.entries) > LARGE_FOLDER_ENTRIES;
}

/* In a large folder, the first page may hold nothing but manifests. */
bool
metadata_folder_has_files(const MetadataFolder *folder)
{
	Listing page =
		storage_list(folder->storage, folder->path, (ListingScope){NULL, LARGE_FOLDER_ENTRIES});

	return page.is_truncated || files_of_listing(page, 0) != NIL;
}

/* The number in the version hint, which may be `3`, `v3` or a file's stem; -1 without one. */
static int64
folder_read_hint(const MetadataFolder *folder)
{
	Bytes content;
	const char *text;

	if (!storage_try_read_file(folder->storage, path_join(folder->path, "version-hint.text"),
							   &content))
		return -1;
	text = bytes_to_string(json_skip_byte_order_mark(content));
	text += strspn(text, " \t\r\nv");
	if (strspn(text, DIGITS) == 0 || strspn(text, DIGITS) > MAX_NUMBER_DIGITS)
		return -1;
	return strtoll(text, NULL, 10);
}

/* The local files of one version, in any of its names. */
static List *
version_probe(const MetadataFolder *folder, int64 number)
{
	List *files = NIL;

	for (size_t i = 0; i < lengthof(suffixes); i++)
	{
		MetadataFile *file =
			metadata_file_parse(psprintf("v" INT64_FORMAT "%s", number, suffixes[i]));

		if (file != NULL && metadata_file_examine(folder, file))
			files = lappend(files, file);
	}
	return files;
}

static List *
version_list_from(const MetadataFolder *folder, int64 number)
{
	ListingScope scope = {psprintf("v" INT64_FORMAT, number), STEP_ENTRIES, "v"};

	return files_of_listing(storage_list(folder->storage, folder->path, scope), number);
}

/* v1000 sorts before v999, so that no short listing shows both. */
static bool
version_is_all_nines(int64 number)
{
	const char *digits = psprintf(INT64_FORMAT, number);

	return strspn(digits, "9") == strlen(digits);
}

/* Some of the files above that version if there are any, or else those of the version itself. */
static List *
version_step(const MetadataFolder *folder, int64 number)
{
	List *later = NIL;

	if (path_is_local(folder->path))
	{
		later = version_probe(folder, number + 1);
		return later != NIL ? later : version_probe(folder, number);
	}

	if (version_is_all_nines(number))
		later = version_list_from(folder, number + 1);
	return later != NIL ? later : version_list_from(folder, number);
}

/* False if the search has no file to start from, or loses it. */
static bool
folder_search_forward(MetadataFolder *folder, int64 known_number)
{
	bool takes_two = version_is_all_nines(known_number) && !path_is_local(folder->path);
	int64 hinted = takes_two ? -1 : folder_read_hint(folder);
	int64 number = Max(hinted, known_number);

	while (number >= 0)
	{
		List *files = version_step(folder, number);
		int64 highest = files != NIL ? ((MetadataFile *) llast(files))->number : -1;

		CHECK_FOR_INTERRUPTS();
		if (highest == number)
		{
			folder->files = files;
			folder->is_partial = folder->is_large = true;
			return true;
		}
		number = highest;
	}
	return false;
}

bool
metadata_folder_search(MetadataFolder *folder, const MetadataFile *known)
{
	return known->is_sequential && folder_search_forward(folder, known->number);
}
