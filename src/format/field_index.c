/*
 * field_index.c
 *		Sorted ids of a stored struct's members and of their name mapping.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/bytes_map.h"
#include "format/field_index.h"

typedef struct Place
{
	int32 key;
	int place;
} Place;

typedef struct Places
{
	int count;
	Place *sorted;
} Places;

struct FieldIndex
{
	const NameMapping *mapping;
	Places members; /* by id */
	Places entries; /* of the mapping, by id */
	Places named;	/* members without an id, by the place of the entry that has their name */
};

static int
place_compare(const void *left, const void *right)
{
	const Place *a = left;
	const Place *b = right;

	return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->place - b->place;
}

static Places
places_create(int capacity)
{
	return (Places){0, palloc(sizeof(Place) * capacity)};
}

static void
places_add(Places *places, int32 key, int place)
{
	places->sorted[places->count++] = (Place){key, place};
}

static void
places_sort(Places *places)
{
	qsort(places->sorted, places->count, sizeof(Place), place_compare);
}

static int
places_find(const Places *places, int32 key)
{
	int low = 0;
	int high = places->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (places->sorted[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low < places->count && places->sorted[low].key == key ? places->sorted[low].place : -1;
}

static BytesMap *
entries_by_name(const NameMapping *mapping)
{
	BytesMap *names = bytes_map_create();

	for (int i = mapping->child_count - 1; i >= 0; i--)
	{
		NameMapping *entry = &mapping->children[i];

		for (int n = 0; n < entry->name_count; n++)
		{
			CHECK_FOR_INTERRUPTS();
			*bytes_map_slot(names, bytes_of_string(entry->names[n])) = entry;
		}
	}
	return names;
}

static void
index_named_members(FieldIndex *index, const FileField *parent)
{
	BytesMap *names = entries_by_name(index->mapping);

	index->named = places_create(parent->child_count);
	for (int i = 0; i < parent->child_count; i++)
	{
		const FileField *member = &parent->children[i];
		const NameMapping *entry = member->id == ICE_NO_FIELD_ID && member->name != NULL
									   ? bytes_map_get(names, bytes_of_string(member->name))
									   : NULL;

		if (entry != NULL)
			places_add(&index->named, (int32) (entry - index->mapping->children), i);
	}
	places_sort(&index->named);
}

const FieldIndex *
field_index_create(const FileField *parent, const NameMapping *mapping)
{
	FieldIndex *index = palloc(sizeof(FieldIndex));
	int member_count = parent != NULL ? parent->child_count : 0;
	int entry_count = mapping != NULL ? mapping->child_count : 0;

	*index = (FieldIndex){mapping, places_create(member_count), places_create(entry_count)};
	for (int i = 0; i < member_count; i++)
	{
		if (parent->children[i].id != ICE_NO_FIELD_ID)
			places_add(&index->members, parent->children[i].id, i);
	}
	for (int i = 0; i < entry_count; i++)
		places_add(&index->entries, mapping->children[i].id, i);
	places_sort(&index->members);
	places_sort(&index->entries);
	if (entry_count > 0 && index->members.count < member_count)
		index_named_members(index, parent);
	return index;
}

int
field_index_by_id(const FieldIndex *index, int32 id)
{
	return places_find(&index->members, id);
}

int
field_index_by_mapping(const FieldIndex *index, int32 id)
{
	return places_find(&index->named, places_find(&index->entries, id));
}

const NameMapping *
field_index_mapping(const FieldIndex *index, int32 id)
{
	int place = places_find(&index->entries, id);

	return place >= 0 ? &index->mapping->children[place] : NULL;
}
