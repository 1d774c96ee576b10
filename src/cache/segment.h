/*
 * segment.h
 *		Getting shared memory without a preloaded library, and living with its lack.
 */
#ifndef ICE_SEGMENT_H
#define ICE_SEGMENT_H

/*
 * The instance's one structure of that name, which its first user initializes.  Keep it small:
 * before PostgreSQL 17 it comes out of spare memory.  An error if there is no room.
 */
extern void *segment_attach_named(const char *name, size_t size, void (*initialize)(void *memory));

/*
 * Runs `action`, and swallows its error if that is a lack of resources: a segment that cannot be
 * created raises one even under DSA_ALLOC_NO_OOM.  Returns its SQLSTATE, or 0.  The caller holds no
 * LWLock.
 */
extern int segment_run_despite_shortage(void (*action)(void *arg), void *arg);

/* What the file system behind dynamic segments has free; SIZE_MAX if that is not known. */
extern size_t segment_free_space(void);

#endif
