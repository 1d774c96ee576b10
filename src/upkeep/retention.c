/*
 * retention.c
 *		Marking the snapshots that branches, tags and their own age keep.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "upkeep/retention.h"

typedef enum Mark
{
	MARK_NONE,
	MARK_IN_BRANCH, /* whose policy decides */
	MARK_KEPT
} Mark;

typedef struct Marking
{
	const TableMetadata *metadata;
	RetentionPolicy policy;
	const IceSnapshot *snapshots;
	int count;
	Mark *marks;
} Marking;

static bool
is_older(const Marking *marking, const IceSnapshot *snapshot, int64 age_ms)
{
	return snapshot->timestamp_ms < marking->policy.now_ms - Max(age_ms, 0);
}

static bool
ref_has_expired(const Marking *marking, const SnapshotRef *ref)
{
	const IceSnapshot *snapshot = table_metadata_snapshot(marking->metadata, ref->snapshot_id);
	int64 age_ms =
		ref->max_ref_age_ms >= 0
			? ref->max_ref_age_ms
			: table_property_int64(marking->metadata, "history.expire.max-ref-age-ms", -1);

	return strcmp(flat_target(&ref->name), MAIN_BRANCH) != 0 && snapshot != NULL && age_ms >= 0 &&
		   is_older(marking, snapshot, Max(age_ms, marking->policy.least_age_ms));
}

static void
mark_ref(Marking *marking, const SnapshotRef *ref)
{
	const TableMetadata *metadata = marking->metadata;
	const IceSnapshot *snapshot = table_metadata_snapshot(metadata, ref->snapshot_id);
	int64 least_count =
		ref->min_snapshots_to_keep >= 0
			? ref->min_snapshots_to_keep
			: table_property_int64(metadata, "history.expire.min-snapshots-to-keep", 1);
	int64 age_ms = ref->max_snapshot_age_ms >= 0
					   ? Max(ref->max_snapshot_age_ms, marking->policy.least_age_ms)
					   : marking->policy.age_ms;

	/* The count also ends a cycle of parents. */
	for (int depth = 0; snapshot != NULL && depth < (ref->is_branch ? marking->count : 1); depth++)
	{
		Mark *mark = &marking->marks[snapshot - marking->snapshots];

		if (depth < Max(least_count, 1) || !is_older(marking, snapshot, age_ms))
			*mark = MARK_KEPT;
		else if (*mark == MARK_NONE)
			*mark = MARK_IN_BRANCH;
		snapshot = table_metadata_snapshot(metadata, snapshot->parent_id);
		CHECK_FOR_INTERRUPTS();
	}
}

MetadataUpdate
retention_plan(const TableMetadata *metadata, RetentionPolicy policy)
{
	Marking marking = {metadata, policy};
	const IceSnapshot *current = table_metadata_current_snapshot(metadata);
	const SnapshotRef *refs;
	int ref_count = table_metadata_refs(metadata, &refs);
	const char **names = palloc(sizeof(char *) * ref_count);
	MetadataUpdate update = {.removed_refs = names};
	int64 *ids;

	marking.count = table_metadata_snapshots(metadata, &marking.snapshots);
	marking.marks = palloc0(sizeof(Mark) * marking.count);
	for (int i = 0; i < ref_count; i++)
	{
		if (ref_has_expired(&marking, &refs[i]))
			names[update.removed_ref_count++] = flat_target(&refs[i].name);
		else
			mark_ref(&marking, &refs[i]);
	}
	update.removed_snapshots = ids = palloc(sizeof(int64) * marking.count);
	for (int i = 0; i < marking.count; i++)
	{
		/* Of two with one id, only one is found and marked. */
		const IceSnapshot *snapshot = table_metadata_snapshot(metadata, marking.snapshots[i].id);
		Mark mark = marking.marks[snapshot - marking.snapshots];

		if (snapshot != current &&
			(mark == MARK_IN_BRANCH ||
			 (mark == MARK_NONE && is_older(&marking, snapshot, policy.age_ms))))
			ids[update.removed_snapshot_count++] = snapshot->id;
	}
	snapshot_ids_sort(ids, update.removed_snapshot_count);
	return update;
}
