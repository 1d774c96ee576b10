/*
 * position_deletes.h
 *		Deletes by position: delete files and deletion vectors.
 */
#ifndef ICE_POSITION_DELETES_H
#define ICE_POSITION_DELETES_H

#include "exec/deletes/deleted_rows.h"

typedef struct PositionDeletes PositionDeletes;

/* Both are called in the store's memory context. */
extern PositionDeletes *position_deletes_create(const DeleteStore *store);
extern void position_deletes_add(PositionDeletes *deletes, const ContentFile *entry,
								 const IcePartitionSpec *spec);

/* False if no row of the data file can be deleted by position.  Reads nothing. */
extern bool position_deletes_may_apply(PositionDeletes *deletes, const ScanFile *data);

/* Starts fetching some of what the next function will need. */
extern void position_deletes_warm(PositionDeletes *deletes, const ScanFile *data);

/*
 * The deleted rows of a data file, in the current memory context.  Unless it may be asked for
 * `again`, what was kept for the file is freed.
 */
extern DeletedRows position_deletes_collect(PositionDeletes *deletes, const ScanFile *data,
											int64 row_count, bool again);

#endif
