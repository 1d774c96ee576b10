/*
 * position_deletes.c
 *		Finding, loading and merging the positions that are deleted from a data file.
 *
 * A delete file may name many data files, so it is read once and kept as a list of positions for
 * each, at about a byte per position.  A list is freed when its data file is read.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/bytes_map.h"
#include "exec/position_deletes.h"
#include "format/puffin.h"

/* The vectors of a Puffin file are fetched together if they lie within this many bytes. */
#define MAX_VECTOR_SPAN ((int64) 16 * 1024 * 1024)

/* Most delete files that are fetched ahead for one data file. */
#define MAX_WARMED_FILES 4

#define BITS_PER_WORD 64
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

typedef struct PuffinFile
{
	DeleteFile base;
	int64 start; /* of the first vector that the scan may need */
	int64 end;
	int vectors_left;
	Bytes span;
} PuffinFile;

typedef struct DeletionVector
{
	PuffinFile *puffin;
	int64 sequence_number;
	ByteRange range;
} DeletionVector;

struct PositionDeletes
{
	const DeleteStore *store;
	BytesMap *vectors;			  /* data path to DeletionVector */
	BytesMap *puffin_files;		  /* path to PuffinFile */
	BytesMap *files_by_path;	  /* data path to a List of PositionFile that name only it */
	BytesMap *files_by_partition; /* partition key to a List of the others */
	BytesMap *positions;		  /* data path to PositionList */
};

typedef struct RowMarker
{
	const DeleteStore *store;
	int64 row_count;
	bool again;
	DeletedRows deleted;
} RowMarker;

static const IceField path_field = {ICE_FIELD_DELETE_FILE_PATH, "file_path", {ICE_STRING}};
static const IceField position_field = {ICE_FIELD_DELETE_POS, "pos", {ICE_LONG}};
static const IceField *const delete_fields[] = {&path_field, &position_field};

PositionDeletes *
position_deletes_create(const DeleteStore *store)
{
	PositionDeletes *deletes = palloc(sizeof(PositionDeletes));

	*deletes = (PositionDeletes){store,
								 bytes_map_create(),
								 bytes_map_create(),
								 bytes_map_create(),
								 bytes_map_create(),
								 bytes_map_create()};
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

/* Paths are compared exactly, but Hive qualifies a path that its manifest gives without a scheme.
 */
static bool
names_file(Bytes named, const ScanFile *data)
{
	return bytes_equal(data->path[0] == '/' ? path_key(named) : named, bytes_of_string(data->path));
}

static void
add_vector(PositionDeletes *deletes, const ContentFile *entry, const IcePartitionSpec *spec)
{
	DeletionVector *vector = palloc(sizeof(DeletionVector));
	void **slot;

	ice_check(entry->referenced_data_file != NULL && entry->content_offset >= 0 &&
				  entry->content_size >= 0 &&
				  entry->content_size <= PG_INT64_MAX - entry->content_offset,
			  "deletion vector in \"%s\" lacks its data file, offset or size", entry->path);
	slot = bytes_map_slot(deletes->puffin_files, bytes_of_string(entry->path));
	if (*slot == NULL)
	{
		PuffinFile *puffin = *slot = palloc0(sizeof(PuffinFile));

		scan_file_init(&puffin->base.file, entry, spec);
		puffin->start = entry->content_offset;
	}
	*vector = (DeletionVector){
		*slot, entry->data_sequence_number, {entry->content_offset, entry->content_size}};
	vector->puffin->start = Min(vector->puffin->start, entry->content_offset);
	vector->puffin->end = Max(vector->puffin->end, entry->content_offset + entry->content_size);
	vector->puffin->vectors_left++;

	slot = bytes_map_slot(deletes->vectors, bytes_of_string(entry->referenced_data_file));
	ice_check(*slot == NULL, "data file \"%s\" has more than one deletion vector",
			  entry->referenced_data_file);
	*slot = vector;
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
		add_vector(deletes, entry, spec);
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

static const DeletionVector *
vector_of(PositionDeletes *deletes, const ScanFile *data)
{
	const DeletionVector *vector = bytes_map_get(deletes->vectors, bytes_of_string(data->path));

	return vector != NULL && vector->sequence_number >= data->sequence_number ? vector : NULL;
}

bool
position_deletes_may_apply(PositionDeletes *deletes, const ScanFile *data)
{
	List *files = applying_files(deletes, data);
	bool has_files = files != NIL;

	list_free(files);
	return has_files || vector_of(deletes, data) != NULL;
}

void
position_deletes_warm(PositionDeletes *deletes, const ScanFile *data)
{
	const DeletionVector *vector = vector_of(deletes, data);
	List *files = vector != NULL ? list_make1(vector->puffin) : applying_files(deletes, data);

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
		if (list == NULL || !bytes_equal(path, last_path))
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

/* The bitmap grows with the positions met, since a file's row count is only its own claim. */
static void
mark_run(void *arg, int64 first, int64 count)
{
	RowMarker *marker = arg;
	DeletedRows *deleted = &marker->deleted;
	int64 end;

	if (first >= marker->row_count)
		return;
	end = first + Min(count, marker->row_count - first);
	if ((end - 1) / BITS_PER_WORD >= deleted->word_count)
	{
		int64 word_count =
			Min((end / BITS_PER_WORD + 1) * 2, marker->row_count / BITS_PER_WORD + 1);
		size_t size = sizeof(uint64) * word_count;

		delete_store_reserve(marker->store, size);
		deleted->words = repalloc_huge(deleted->words, size);
		memset(deleted->words + deleted->word_count, 0,
			   sizeof(uint64) * (word_count - deleted->word_count));
		deleted->word_count = word_count;
	}
	CHECK_FOR_INTERRUPTS();
	for (int64 row = first; row < end; row++)
		deleted->words[row / BITS_PER_WORD] |= UINT64CONST(1) << (row % BITS_PER_WORD);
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
			mark_run(marker, position, 1);
		}
		if (marker->again)
			continue;
		pfree(list->data);
		list->data = NULL;
	}
}

static void
load_puffin_span(void *arg, DeleteFile *file)
{
	const DeleteStore *store = arg;
	PuffinFile *puffin = (PuffinFile *) file;
	int64 length = puffin->end - puffin->start;
	uint8 *span;

	if (length > MAX_VECTOR_SPAN)
		return;
	delete_store_reserve(store, length);
	span = MemoryContextAlloc(store->context, length);
	byte_source_read(file->source, puffin->start, length, span);
	puffin->span = bytes_make(span, length);
}

static void
mark_vector(PositionDeletes *deletes, const DeletionVector *vector, RowMarker *marker)
{
	PuffinFile *puffin = vector->puffin;
	const ScanFile *file = &puffin->base.file;
	ErrorScope scope;
	Bytes blob;

	error_scope_push(&scope, "deletion vector in file", file->path);
	delete_files_load(deletes->store, list_make1(puffin), load_puffin_span,
					  (void *) deletes->store);
	if (puffin->span.data != NULL)
		blob = bytes_make(puffin->span.data + (vector->range.offset - puffin->start),
						  vector->range.length);
	else
		blob = byte_source_fetch(scan_file_open(file, deletes->store->state), vector->range.offset,
								 vector->range.length);
	deletion_vector_decode(blob, mark_run, marker);
	if (!marker->again && --puffin->vectors_left == 0 && puffin->span.data != NULL)
	{
		pfree((void *) puffin->span.data);
		puffin->span.data = NULL;
	}
	error_scope_pop(&scope);
}

DeletedRows
position_deletes_collect(PositionDeletes *deletes, const ScanFile *data, int64 row_count,
						 bool again)
{
	RowMarker marker = {deletes->store, row_count, again, {0, palloc(0)}};
	const DeletionVector *vector = vector_of(deletes, data);

	/* A vector holds all the positions of the delete files before it. */
	if (vector != NULL)
		mark_vector(deletes, vector, &marker);
	else
		mark_files(deletes, data, &marker);
	return marker.deleted;
}

void
deleted_rows_select(const DeletedRows *deleted, RowSpan span, Selection *rows)
{
	int kept = 0;

	if (span.first / BITS_PER_WORD >= deleted->word_count)
	{
		selection_fill(rows, span.count);
		return;
	}
	for (int row = 0; row < span.count; row++)
	{
		uint64 position = span.first + row;
		int64 word = (int64) (position / BITS_PER_WORD);

		rows->rows[kept] = (uint16) row;
		kept += word >= deleted->word_count ||
				(deleted->words[word] >> (position % BITS_PER_WORD) & 1) == 0;
	}
	rows->count = kept;
}
