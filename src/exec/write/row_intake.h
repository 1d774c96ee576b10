/*
 * row_intake.h
 *		A foreign table's columns, bound to the fields that they are written to.
 */
#ifndef ICE_ROW_INTAKE_H
#define ICE_ROW_INTAKE_H

#include "commit/write.h"
#include "exec/scan_columns.h"
#include "exec/write/datum_taker.h"

/* A top-level field of the table. */
typedef struct IntakeField
{
	const ScanColumn *column; /* NULL if the foreign table has none for it */
	int position;			  /* of that in a tuple */
	const DatumTaker *taker;
} IntakeField;

typedef struct RowIntake
{
	const IceTable *table;
	const ScanColumns *columns;
	const IceField *schema;
	IntakeField *fields;
	RowBatch *batch; /* into which the takers convert */

	const IntakeField *converting; /* for errors; or NULL */
	ErrorContextCallback callback;
} RowIntake;

/* In the current memory context. */
extern RowIntake *row_intake_create(const IceTable *table, const TableWrite *write, TupleDesc desc);

/* Between these, errors name the table, and the column that is being converted. */
extern void row_intake_enter(RowIntake *intake);
extern void row_intake_leave(RowIntake *intake);

static inline void
row_intake_take(RowIntake *intake, const IntakeField *field, const Datum *values, const bool *nulls)
{
	intake->converting = field;
	datum_take(field->taker, values[field->position], nulls[field->position]);
}

extern void refuse_metadata_column(const ScanColumn *column) __attribute__((noreturn));

#endif
