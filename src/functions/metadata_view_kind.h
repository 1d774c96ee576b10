/*
 * metadata_view_kind.h
 *		What each `$` view implements, and what several of them share.
 */
#ifndef ICE_METADATA_VIEW_KIND_H
#define ICE_METADATA_VIEW_KIND_H

#include "catalog/pg_type.h"

#include "exec/datum.h"
#include "resolve/manifests.h"

typedef struct ViewColumn
{
	const char *name;
	Oid type;
} ViewColumn;

/* The fields whose values the current user may learn from a table's metadata. */
typedef struct Readable
{
	bool is_all;			/* also those that have been dropped */
	const IceField *schema; /* the current one, with only them */
} Readable;

extern Readable readable_of(const TableState *state);
extern bool readable_has_field(const Readable *readable, int32 field_id);

/* Whether the spec's partition values may be shown, and so the paths that spell them out. */
extern bool readable_has_partitions(const Readable *readable, const IcePartitionSpec *spec);

/* Each view's own state begins with this, and is otherwise zeroed. */
typedef struct ViewState
{
	const TableState *table;
	const IceSnapshot *snapshot; /* or NULL */
	uint32 needed;				 /* a bit for each of the view's columns */
	int row;					 /* counted from 0 */
} ViewState;

/* begin() and next() run in the scan's memory context, and value() in the row's. */
typedef struct ViewKind
{
	const ViewColumn *columns;
	int column_count;
	size_t state_size;
	bool follows_time_travel;

	/* How many rows there are; for a view that has next(), an estimate. */
	double (*count)(const TableState *table, const IceSnapshot *snapshot);

	/* Both may be NULL. */
	void (*begin)(ViewState *state);
	bool (*next)(ViewState *state);

	NullableDatum (*value)(ViewState *state, int column);
} ViewKind;

extern const ViewKind snapshots_view;
extern const ViewKind files_view;
extern const ViewKind partitions_view;
extern const ViewKind history_view;
extern const ViewKind manifests_view;
extern const ViewKind refs_view;
extern const ViewKind properties_view;
extern const ViewKind metadata_log_view;

#define NULL_CELL ((NullableDatum){.isnull = true})

static inline NullableDatum
cell(Datum value)
{
	return (NullableDatum){.value = value};
}

/* For these, -1 stands for NULL. */
static inline NullableDatum
int64_cell(int64 value)
{
	return value != -1 ? cell(Int64GetDatum(value)) : NULL_CELL;
}

static inline NullableDatum
int32_cell(int64 value)
{
	return value != -1 ? cell(Int32GetDatum((int32) value)) : NULL_CELL;
}

/* From UTF-8, or NULL. */
static inline NullableDatum
text_cell(const char *text)
{
	return text != NULL ? cell(text_datum_from_utf8(bytes_of_string(text))) : NULL_CELL;
}

static inline NullableDatum
jsonb_cell(const char *json)
{
	return json != NULL ? cell(jsonb_datum_from_utf8(json)) : NULL_CELL;
}

/* Starts a member of the JSON object that `out` ends in, with a comma where one is due. */
extern void json_begin_member(StringInfo out, const char *key);

/* A member whose value is a count, of which -1 is null. */
extern void json_add_count(StringInfo out, const char *key, int64 count);

/* A bound's value: NULL if it is absent, of the wrong form, or not fit to be shown. */
extern IceValue bound_value(IceType type, Bytes bound);

/* A value's text as a JSON string, or null. */
extern void json_append_as_string(StringInfo out, IceType type, const IceValue *value);

/* The live files of a snapshot, one manifest in memory at a time. */
typedef struct FileWalk
{
	const TableMetadata *metadata;
	ManifestStream *stream;
	const Manifest *manifest;
	const ManifestFile *listed;
	int next_index;
	MemoryContext manifest_context; /* reset with each manifest */

	/* Valid until the next step. */
	ContentFile file;
	const IcePartitionSpec *spec;
} FileWalk;

/* Both must run in one memory context, with which the walk ends. */
extern void file_walk_begin(FileWalk *walk, const ViewState *state, bool with_deletes);
extern bool file_walk_next(FileWalk *walk);

/* From the manifest list alone. */
extern double file_count_estimate(const TableState *table, const IceSnapshot *snapshot);

#endif
