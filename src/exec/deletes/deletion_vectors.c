/*
 * deletion_vectors.c
 *		Finding a data file's deletion vector, and fetching those of one Puffin file together.
 */
#include "postgres.h"

#include "base/bytes_map.h"
#include "exec/deletes/deletion_vectors.h"
#include "format/puffin.h"

/* The vectors of a Puffin file are fetched together if they lie within this many bytes. */
#define MAX_VECTOR_SPAN ((int64) 16 * 1024 * 1024)

typedef struct PuffinFile
{
	DeleteFile base;
	int64 start; /* of the first vector that the scan may need */
	int64 end;
	int vectors_left;
	Bytes span;
} PuffinFile;

struct DeletionVector
{
	PuffinFile *puffin;
	int64 sequence_number;
	ByteRange range;
};

struct DeletionVectors
{
	BytesMap *by_data_path; /* of DeletionVector */
	BytesMap *puffin_files; /* path to PuffinFile */
};

DeletionVectors *
deletion_vectors_create(void)
{
	DeletionVectors *vectors = palloc(sizeof(DeletionVectors));

	*vectors = (DeletionVectors){bytes_map_create(), bytes_map_create()};
	return vectors;
}

void
deletion_vectors_add(DeletionVectors *vectors, const ContentFile *entry,
					 const IcePartitionSpec *spec)
{
	DeletionVector *vector = palloc(sizeof(DeletionVector));
	void **slot;

	ice_check(entry->referenced_data_file != NULL && entry->content_offset >= 0 &&
				  entry->content_size >= 0 &&
				  entry->content_size <= PG_INT64_MAX - entry->content_offset,
			  "deletion vector in \"%s\" lacks its data file, offset or size", entry->path);
	slot = bytes_map_slot(vectors->puffin_files, bytes_of_string(entry->path));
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

	slot = bytes_map_slot(vectors->by_data_path, bytes_of_string(entry->referenced_data_file));
	ice_check(*slot == NULL, "data file \"%s\" has more than one deletion vector",
			  entry->referenced_data_file);
	*slot = vector;
}

const DeletionVector *
deletion_vectors_find(DeletionVectors *vectors, const ScanFile *data)
{
	const DeletionVector *vector =
		bytes_map_get(vectors->by_data_path, bytes_of_string(data->path));

	return vector != NULL && vector->sequence_number >= data->sequence_number ? vector : NULL;
}

DeleteFile *
deletion_vector_file(const DeletionVector *vector)
{
	return &vector->puffin->base;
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

void
deletion_vector_mark(const DeletionVector *vector, RowMarker *marker)
{
	PuffinFile *puffin = vector->puffin;
	const ScanFile *file = &puffin->base.file;
	ErrorScope scope;
	Bytes blob;

	error_scope_push(&scope, "deletion vector in file", file->path);
	delete_files_load(marker->store, list_make1(puffin), load_puffin_span, (void *) marker->store);
	if (puffin->span.data != NULL)
		blob = bytes_make(puffin->span.data + (vector->range.offset - puffin->start),
						  vector->range.length);
	else
		blob = byte_source_fetch(scan_file_open(file, marker->store->state), vector->range.offset,
								 vector->range.length);
	deletion_vector_decode(blob, deleted_rows_mark, marker);
	if (!marker->again && --puffin->vectors_left == 0 && puffin->span.data != NULL)
	{
		pfree((void *) puffin->span.data);
		puffin->span.data = NULL;
	}
	error_scope_pop(&scope);
}
