/*
 * summary_writer.h
 *		A new snapshot's summary, counted from the files that it adds and removes.
 */
#ifndef ICE_SUMMARY_WRITER_H
#define ICE_SUMMARY_WRITER_H

#include "table/manifest_writer.h"

typedef struct SummaryWriter SummaryWriter;

extern SummaryWriter *summary_writer_create(void);

/* A record that is added or deleted. */
extern void summary_count_file(SummaryWriter *summary, const ManifestRecord *record,
							   const IcePartitionSpec *spec);

typedef struct ManifestTally
{
	int created;
	int kept;
	int replaced;
} ManifestTally;

/*
 * A JSON object.  Unless it is a `replace`, the files decide the operation.  `parent` may be NULL.
 */
extern char *summary_writer_json(const SummaryWriter *summary, bool is_replace,
								 ManifestTally manifests, const IceSnapshot *parent);

#endif
