/*
 * area.h
 *		A dynamic shared area that its first user creates, and that lasts as long as the server.
 */
#ifndef ICE_AREA_H
#define ICE_AREA_H

#include "storage/lwlock.h"
#include "utils/dsa.h"

/* How an area is found.  It lies in a named segment. */
typedef struct AreaAnchor
{
	LWLock lock;
	int tranche;
	dsa_handle handle;
	dsa_pointer root; /* invalid until the area is complete */
} AreaAnchor;

/* This process's view of an area; all zeros until it is attached. */
typedef struct Area
{
	dsa_area *memory;
	void *root;
} Area;

/* Makes the structure that leads to all else in a new area. */
typedef dsa_pointer (*AreaRootMaker)(dsa_area *memory, int tranche);

/* Takes an AreaAnchor, in the form that segment_attach_named() asks for. */
extern void area_anchor_initialize(void *memory);

/*
 * Attaches for the life of the process, under the anchor's lock.  An area that does not exist yet
 * is left at that if `make_root` is NULL.  An error if there is no memory.
 */
extern Area area_attach(AreaAnchor *anchor, AreaRootMaker make_root);

/* InvalidDsaPointer if `limit` bytes of segments have no room.  The caller holds no LWLock. */
extern dsa_pointer area_allocate(const Area *area, size_t size, size_t limit);

#endif
