/*
 * position_deletes.c
 *		Finding, loading and merging the positions that are deleted from a data file.
 *
 * A delete file may name many data files, so it is read once and kept as a list of positions for
 * each, at about a byte per position.  A list is freed when its data file is read.
 */
#include "postgres.h"

#include "base/bytes_map.h"
#include "exec/deletes/deletion_vectors.h"
#include "exec/deletes/position_deletes.h"

/* Most delete files that are fetched ahead for one data file. */
#define MAX_WARMED_FILES 4

#define MAX_VARINT_LENGTH 10

/* A position delete file.  The bounds on the paths that it names may be empty. */
typedef struct PositionFile
{
	DeleteFile base;
	Bytes lowest_path;
	Bytes highest_path;
	const char *only_path; /* or NULL */
} PositionFile;

/* Positions from one delete file, as zigzag varints of their differences. */
typedef struct PositionList
{
	struct PositionList *next;
	const PositionFile *from;
	Bytes path; /* of the data file, as named there */
	int64 last;
	size_t length;
	size_t capacity;
	uint8 *data;
} PositionList;

struct PositionDeletes
{
	const DeleteStore *store;
	DeletionVectors *vectors;
	BytesMap *files_by_path;	  /* data path to a List of PositionFile that name only it */
	BytesMap *files_by_partition; /* partition key to a List of the others */
	BytesMap *positions;		  /* data path to PositionList */
};

static const IceField path_field = {ICE_FIELD_DELETE_FILE_PATH, "file_path", {ICE_STRING}};
static const IceField position_field = {ICE_FIELD_DELETE_POS, "pos", {ICE_LONG}};
static const IceField *const delete_fields[] = {&path_field, &position_field};

PositionDeletes *
position_deletes_create(const DeleteStore *store)
{
	PositionDeletes *deletes = palloc(sizeof(PositionDeletes));

	*deletes = (PositionDeletes){store, deletion_vectors_create(), bytes_map_create(),
								 bytes_map_create(), bytes_map_create()};
	return deletes;
}

/* A path without its scheme and authority: the key of the maps from data paths to delete files. */
static Bytes
path_key(Bytes path)
{
	const uint8 *end = path.data + path.length;
	const uint8 *slash = path.length > 0 ? memchr(path.data, '/', path.length) : NULL;

	if (slash == NULL || slash == path.data || slash[-1] != ':' || end - slash < 2 ||
		slash[1] != '/')
		return path;
	slash = memchr(slash + 2, '/', end - slash - 2);
	return slash != NULL ? bytes_make(slash, end - slash) : path;
}

/*
 * Paths are compared exactly, but Hive qualifies a path that its manifest gives without a scheme.
 */
static bool
names_file(Bytes named, const ScanFile *data)
{
	return bytes_equal(data->path[0] == '/' ? path_key(named) : named, bytes_of_string(data->path));
}

static void
add_file(PositionDeletes *deletes, const ContentFile *entry, const IcePartitionSpec *spec)
{
	PositionFile *file = palloc0(sizeof(PositionFile));
	FieldStats paths = {0};
	void **slot;

	scan_file_init(&file->base.file, entry, spec);
	content_file_stats(entry, path_field.id, path_field.type, &paths);
	if (paths.has_lower && paths.has_upper &&
		bytes_compare(paths.lower.bytes, paths.upper.bytes) <= 0)
	{
		file->lowest_path = bytes_copy(paths.lower.bytes);
		file->highest_path = bytes_copy(paths.upper.bytes);
	}
	if (entry->referenced_data_file != NULL)
		file->only_path = pstrdup(entry->referenced_data_file);
	else if (file->lowest_path.length > 0 && bytes_equal(file->lowest_path, file->highest_path))
		file->only_path = (const char *) file->lowest_path.data;

	if (file->only_path != NULL)
		slot = bytes_map_slot(deletes->files_by_path, path_key(bytes_of_string(file->only_path)));
	else
		slot = bytes_map_slot(deletes->files_by_partition, file->base.file.partition_key);
	*slot = lappend(*slot, file);
}

void
position_deletes_add(PositionDeletes *deletes, const ContentFile *entry,
					 const IcePartitionSpec *spec)
{
	if (entry->format == FORMAT_PUFFIN)
		deletion_vectors_add(deletes->vectors, entry, spec);
	else
		add_file(deletes, entry, spec);
}

/* As in Iceberg's own reader, a file that names one data file needs no match of partitions. */
static bool
file_applies(const PositionFile *file, const ScanFile *data)
{
	Bytes path = bytes_of_string(data->path);

	if (file->base.file.sequence_number < data->sequence_number)
		return false;
	if (file->only_path != NULL)
		return names_file(bytes_of_string(file->only_path), data);
	if (!bytes_equal(file->base.file.partition_key, data->partition_key))
		return false;
	if (data->path[0] == '/' && !bytes_start_with(file->highest_path, bytes_of_string("/")))
		return true;
	return (file->highest_path.length == 0 || (bytes_compare(file->lowest_path, path) <= 0 &&
											   bytes_compare(path, file->highest_path) <= 0));
}

static List *
applying_files(PositionDeletes *deletes, const ScanFile *data)
{
	const List *candidates[] = {
		bytes_map_get(deletes->files_by_path, path_key(bytes_of_string(data->path))),
		bytes_map_get(deletes->files_by_partition, data->partition_key),
	};
	List *files = NIL;
	ListCell *cell;

	for (int i = 0; i < lengthof(candidates); i++)
	{
		foreach (cell, candidates[i])
		{
			PositionFile *file = lfirst(cell);

			if (file_applies(file, data))
				files = lappend(files, file);
		}
	}
	return files;
}

bool
position_deletes_may_apply(PositionDeletes *deletes, const ScanFile *data)
{
	List *files = applying_files(deletes, data);
	bool has_files = files != NIL;

	list_free(files);
	return has_files || deletion_vectors_find(deletes->vectors, data) != NULL;
}

void
position_deletes_warm(PositionDeletes *deletes, const ScanFile *data)
{
	const DeletionVector *vector = deletion_vectors_find(deletes->vectors, data);
	List *files =
		vector != NULL ? list_make1(deletion_vector_file(vector)) : applying_files(deletes, data);

	for (int i = 0; i < Min(list_length(files), MAX_WARMED_FILES); i++)
		delete_file_warm(deletes->store, list_nth(files, i));
	list_free(files);
}

static PositionList *
list_for_path(PositionDeletes *deletes, const PositionFile *from, Bytes path)
{
	void **slot = bytes_map_slot(deletes->positions, path_key(path));
	PositionList *list = *slot;

	if (list == NULL || list->from != from || !bytes_equal(list->path, path))
	{
		MemoryContext caller = MemoryContextSwitchTo(deletes->store->context);

		delete_store_reserve(deletes->store, path.length);
		list = palloc(sizeof(PositionList));
		*list =
			(PositionList){.next = *slot, .from = from, .path = bytes_copy(path), .capacity = 32};
		list->data = palloc(list->capacity);
		MemoryContextSwitchTo(caller);
		*slot = list;
	}
	return list;
}

static void
list_append(const DeleteStore *store, PositionList *list, int64 position)
{
	int64 step = position - list->last;
	uint64 zigzag = ((uint64) step << 1) ^ (uint64) (step >> 63);

	if (list->capacity - list->length < MAX_VARINT_LENGTH)
	{
		delete_store_reserve(store, list->capacity);
		list->capacity *= 2;
		list->data = repalloc_huge(list->data, list->capacity);
	}
	for (; zigzag >= 0x80; zigzag >>= 7)
		list->data[list->length++] = (uint8) (zigzag | 0x80);
	list->data[list->length++] = (uint8) zigzag;
	list->last = position;
}

static void
load_batch(PositionDeletes *deletes, const PositionFile *file, FileReader *reader, int count)
{
	const Vector *paths = file_reader_column(reader, 0, NULL);
	const Vector *positions = file_reader_column(reader, 1, NULL);
	PositionList *list = NULL;
	Bytes last_path = {0};

	for (int row = 0; row < count; row++)
	{
		Bytes path;
		int64 position;

		ice_check(!vector_is_null(paths, row) && !vector_is_null(positions, row),
				  "position delete file \"%s\" has a row without a path or position",
				  file->base.file.path);
		path = ((const Bytes *) paths->values)[vector_slot(paths, row)];
		position = ((const int64 *) positions->values)[vector_slot(positions, row)];
		ice_check(position >= 0, "position delete file \"%s\" has a negative position",
				  file->base.file.path);
		if (list == NULL || ((path.data != last_path.data || path.length != last_path.length) &&
							 !bytes_equal(path, last_path)))
			list = list_for_path(deletes, file, path);
		last_path = path;
		list_append(deletes->store, list, position);
	}
}

static void
load_file(void *arg, DeleteFile *file)
{
	const char *names[] = {path_field.name, position_field.name};
	NameMapping columns[] = {{path_field.id, 1, &names[0]}, {position_field.id, 1, &names[1]}};
	NameMapping mapping = {ICE_NO_FIELD_ID, 0, NULL, lengthof(columns), columns};
	ReadRequest request = {lengthof(delete_fields), delete_fields, &mapping};
	FileReader *reader = scan_file_read(&file->file, file->source, request);
	int64 position = 0;
	RowSpan span;

	while (file_reader_next(reader, &span))
	{
		load_batch(arg, (PositionFile *) file, reader, span.count);
		position = span.first + span.count;
	}
	scan_file_check_end(&file->file, position);
}

static void
mark_files(PositionDeletes *deletes, const ScanFile *data, RowMarker *marker)
{
	Bytes path = path_key(bytes_of_string(data->path));

	delete_files_load(deletes->store, applying_files(deletes, data), load_file, deletes);
	for (PositionList *list = bytes_map_get(deletes->positions, path); list; list = list->next)
	{
		ByteReader reader = byte_reader(bytes_make(list->data, list->length), "position list");
		int64 position = 0;

		if (!names_file(list->path, data) || !file_applies(list->from, data))
			continue;
		ice_check(list->data != NULL, "data file \"%s\" is listed twice", data->path);
		while (byte_reader_left(&reader) > 0)
		{
			position += byte_reader_zigzag(&reader);
			deleted_rows_mark(marker, position, 1);
		}
		if (marker->again)
			continue;
		pfree(list->data);
		list->data = NULL;
	}
}

DeletedRows
position_deletes_collect(PositionDeletes *deletes, const ScanFile *data, int64 row_count,
						 bool again)
{
	RowMarker marker = {deletes->store, row_count, again, {0, palloc(0)}};
	const DeletionVector *vector = deletion_vectors_find(deletes->vectors, data);

	/* A vector holds all the positions of the delete files before it. */
	if (vector != NULL)
		deletion_vector_mark(vector, &marker);
	else
		mark_files(deletes, data, &marker);
	return marker.deleted;
}
