/*
 * locks.c
 *		The locks that only links take.
 */
#include "postgres.h"

#include "catalog/pg_foreign_server.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/inval.h"

#include "link/locks.h"

/* Parts of the server, as a lock's tag has them.  PostgreSQL itself locks only part 0. */
#define PART_LINK 1
#define PART_PASS 2
#define PART_FIRST_NAMESPACE 3

static LOCKTAG
tag_of(Oid server, uint16 part)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, ForeignServerRelationId, server, part);
	return tag;
}

static bool
lock_part(Oid server, uint16 part, LOCKMODE mode, bool wait)
{
	LOCKTAG tag = tag_of(server, part);

	if (LockAcquire(&tag, mode, false, !wait) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return true;
}

bool
lock_link(Oid server, bool exclusive, bool wait)
{
	return lock_part(server, PART_LINK, exclusive ? ExclusiveLock : ShareLock, wait);
}

bool
lock_namespace(Oid server, const char *namespace, bool wait)
{
	uint32 hash = hash_bytes((const unsigned char *) namespace, (int) strlen(namespace));

	return lock_part(server, PART_FIRST_NAMESPACE + hash % (PG_UINT16_MAX - PART_FIRST_NAMESPACE),
					 ExclusiveLock, wait);
}

/* The abort of a transaction releases it too. */
void
lock_pass(Oid server)
{
	LOCKTAG tag = tag_of(server, PART_PASS);

	(void) LockAcquire(&tag, ShareLock, true, false);
}

void
unlock_pass(Oid server)
{
	LOCKTAG tag = tag_of(server, PART_PASS);

	LockRelease(&tag, ShareLock, true);
}

bool
pass_is_locked(Oid server)
{
	LOCKTAG tag = tag_of(server, PART_PASS);

	if (LockAcquire(&tag, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ExclusiveLock, true);
	return false;
}
