/*
 * version.c
 *		iceberg_fdw_version().
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

PGDLLEXPORT Datum iceberg_fdw_version(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_fdw_version);

/* The library's, which is ahead of pg_extension's until ALTER EXTENSION UPDATE. */
Datum
iceberg_fdw_version(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(ICEBERG_FDW_VERSION));
}
