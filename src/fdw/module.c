/*
 * module.c
 *		The library's entry points.
 */
#include "postgres.h"

#include "ddl/ddl.h"
#include "fdw/join_filter.h"
#include "fdw/modify.h"
#include "fdw/planner.h"
#include "link/worker.h"
#include "options/settings.h"
#include "workers/log_writer.h"
#include "workers/prefetch.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
extern PGDLLEXPORT void _PG_init(void);
#endif

void
_PG_init(void)
{
	settings_define();
	resolve_install_hooks();
	statistics_install_hook();
	join_keys_install_hook();
	log_writer_install();
	prefetch_install();
	link_worker_install();
	upgrade_install_hook();
}

PGDLLEXPORT Datum iceberg_fdw_handler(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(iceberg_fdw_handler);

Datum
iceberg_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	routine->GetForeignRelSize = planner_estimate_size;
	routine->GetForeignPaths = planner_add_paths;
	routine->GetForeignUpperPaths = aggregate_add_paths;
	routine->GetForeignPlan = planner_make_plan;
	routine->BeginForeignScan = table_scan_begin;
	routine->IterateForeignScan = table_scan_next;
	routine->ReScanForeignScan = table_scan_restart;
	routine->RecheckForeignScan = table_scan_next_in_recheck;
	routine->EndForeignScan = table_scan_end;
	routine->ExplainForeignScan = table_scan_explain;
	routine->IsForeignScanParallelSafe = parallel_is_safe;
	routine->EstimateDSMForeignScan = parallel_estimate;
	routine->InitializeDSMForeignScan = parallel_initialize;
	routine->ReInitializeDSMForeignScan = parallel_reinitialize;
	routine->InitializeWorkerForeignScan = parallel_attach;
	routine->ShutdownForeignScan = table_scan_shut_down;
	routine->AnalyzeForeignTable = analyze_table;
	routine->ImportForeignSchema = import_foreign_schema;
	modify_set_callbacks(routine);
	PG_RETURN_POINTER(routine);
}
