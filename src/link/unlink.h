/*
 * unlink.h
 *		Removing a link with its tables and schemas.
 */
#ifndef ICE_LINK_UNLINK_H
#define ICE_LINK_UNLINK_H

/* For a procedure that may commit.  If it is interrupted, another call goes on from there. */
extern void link_remove(Oid server);

#endif
