/*
 * pointer.h
 *		A table's pointer as the bytes that the cache keeps.  For this folder only.
 */
#ifndef ICE_POINTER_H
#define ICE_POINTER_H

#include "catalog/catalog.h"

/* The first `identity_length` bytes of the result are what identifies the metadata. */
extern Bytes pointer_pack(const TablePointer *pointer, size_t *identity_length);
extern TablePointer *pointer_unpack(Bytes packed);

#endif
