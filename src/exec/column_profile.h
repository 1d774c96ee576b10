/*
 * column_profile.h
 *		What manifests suggest about a column's values.  Nothing here is proof.
 */
#ifndef ICE_COLUMN_PROFILE_H
#define ICE_COLUMN_PROFILE_H

#include "resolve/resolve.h"

typedef struct ColumnProfile
{
	bool is_complete; /* every file of the table was looked at */
	double null_share;
	double stored_width; /* bytes for each value, compressed; or 0 */

	/* As in pg_statistic: a count, or a share of the rows if negative, or 0 if unknown. */
	double distinct;
	double least_distinct; /* a count */

	/* Only for numbers, dates and times: */
	bool has_bounds;
	IceValue lower;
	IceValue upper;

	/* The share of the files, and of their rows, that is left by a search for one value. */
	double lookup_file_share;
	double lookup_row_share;
} ColumnProfile;

/*
 * Judges by the first files that the predicate leaves, so it needs no manifest that the scan does
 * not.  They stay pinned until the current memory context is reset; the result points to nothing.
 */
extern ColumnProfile column_profile(const TableVersion *version, const Predicate *predicate,
									const IceField *field);

/* The count that a writer has recorded, in the form of `distinct` above. */
extern double column_recorded_distinct(const TableVersion *version, const IceField *field);

#endif
