/*
 * names.h
 *		Names and ids that no other writer will choose.
 */
#ifndef ICE_NAMES_H
#define ICE_NAMES_H

/* A version 4 UUID as text, palloc'd. */
extern char *random_uuid(void);

/* Positive. */
extern int64 random_snapshot_id(void);

#endif
