/*
 * settings.c
 *		Defines the iceberg_fdw.* settings.
 *
 * All but the caches' sizes and the logs' retention are PGC_USERSET: a value that was given
 * before the library was loaded is then taken over, whoever gave it.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "base/fast_paths.h"
#include "base/limits.h"
#include "cache/cache.h"
#include "options/settings.h"

Settings ice_settings;

static void
define_cache_settings(void)
{
	DefineCustomIntVariable(
		"iceberg_fdw.metadata_cache_ttl", "Sets how old a table's metadata pointer may be.",
		"Zero asks the catalog for each statement.", &ice_settings.metadata_cache_ttl, 0, 0,
		INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"iceberg_fdw.metadata_cache_enabled", "Enables the caches of Iceberg metadata.", NULL,
		&ice_settings.metadata_cache_enabled, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("iceberg_fdw.metadata_cache_size",
							"Sets the most shared memory used for Iceberg metadata.", NULL,
							&ice_settings.metadata_cache_size, 256 * 1024, 0, MAX_KILOBYTES,
							PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"iceberg_fdw.prefetch_idle_timeout",
		"Sets how long after its last read a server's refresh_interval covers a table.", NULL,
		&ice_settings.prefetch_idle_timeout, 15 * 60 * 1000, 2000, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS,
		NULL, NULL, NULL);
	DefineCustomIntVariable("iceberg_fdw.data_cache_size",
							"Sets the most disk space used for copies of remote Iceberg data.",
							"Less than 1MB turns the data cache off.",
							&ice_settings.data_cache_size, 1024 * 1024, 0, MAX_KILOBYTES,
							PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
}

static void
define_time_travel_settings(void)
{
	DefineCustomStringVariable("iceberg_fdw.snapshot",
							   "Sets the snapshot, branch or tag at which Iceberg tables are read.",
							   "One value for every table, or a list of table=value.",
							   &ice_settings.snapshot, "", PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("iceberg_fdw.as_of",
							   "Sets the time as of which Iceberg tables are read.",
							   "A timestamp, or an interval that ends in \"ago\".",
							   &ice_settings.as_of, "", PGC_USERSET, 0, NULL, NULL, NULL);
}

static void
define_request_settings(void)
{
	DefineCustomIntVariable("iceberg_fdw.request_timeout",
							"Sets how long a request to a catalog or store may stall.",
							"Zero waits without limit.", &ice_settings.request_timeout, 30 * 1000,
							0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("iceberg_fdw.max_retries",
							"Sets how often a request is repeated after a passing failure.", NULL,
							&ice_settings.max_retries, 4, 0, 100, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("iceberg_fdw.max_concurrent_requests",
							"Sets how many requests a connection has under way at once.", NULL,
							&ice_settings.max_concurrent_requests, 16, 1, 128, PGC_USERSET, 0, NULL,
							NULL, NULL);
}

static void
define_link_settings(void)
{
	DefineCustomIntVariable("iceberg_fdw.max_link_requests",
							"Sets how many requests the sync of a link has under way at once.",
							NULL, &ice_settings.max_link_requests, 64, 1, 128, PGC_USERSET, 0, NULL,
							NULL, NULL);
	DefineCustomIntVariable("iceberg_fdw.link_sweep_size",
							"Sets how many tables each sync of a link checks for changed columns.",
							NULL, &ice_settings.link_sweep_size, 100, 0, 1000000, PGC_USERSET, 0,
							NULL, NULL, NULL);
}

static void
define_maintenance_settings(void)
{
	DefineCustomIntVariable(
		"iceberg_fdw.min_retention",
		"Sets the least age of the snapshots and files that maintenance deletes.", NULL,
		&ice_settings.min_retention, 7 * 24 * 60 * 60, 0, INT_MAX, PGC_USERSET, GUC_UNIT_S, NULL,
		NULL, NULL);
	DefineCustomIntVariable(
		"iceberg_fdw.optimize_batch_size",
		"Sets the size of the files that iceberg_optimize() replaces in one commit.", NULL,
		&ice_settings.optimize_batch_size, 10 * 1024 * 1024, 1, INT_MAX, PGC_USERSET, GUC_UNIT_KB,
		NULL, NULL, NULL);
}

static void
define_join_settings(void)
{
	DefineCustomBoolVariable("iceberg_fdw.enable_join_filters",
							 "Enables filtering Iceberg scans by the keys of hash joins.", NULL,
							 &ice_settings.enable_join_filters, true, PGC_USERSET, GUC_EXPLAIN,
							 NULL, NULL, NULL);
	DefineCustomBoolVariable("iceberg_fdw.enable_metadata_statistics",
							 "Enables column statistics from Iceberg metadata.", NULL,
							 &ice_settings.enable_metadata_statistics, true, PGC_USERSET,
							 GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("iceberg_fdw.enable_parameterized_paths",
							 "Enables joins that look up each outer row in an Iceberg table.", NULL,
							 &ice_settings.enable_parameterized_paths, true, PGC_USERSET,
							 GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("iceberg_fdw.enable_rescan_store",
							 "Enables serving repeated Iceberg scans from stored rows.", NULL,
							 &ice_settings.enable_rescan_store, true, PGC_USERSET, GUC_EXPLAIN,
							 NULL, NULL, NULL);
}

static void
define_scan_settings(void)
{
	DefineCustomBoolVariable(
		"iceberg_fdw.enable_pushdown", "Enables the use of filters inside Iceberg scans.", NULL,
		&ice_settings.enable_pushdown, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"iceberg_fdw.enable_top_rows", "Enables skipping files and rows for ORDER BY with LIMIT.",
		NULL, &ice_settings.enable_top_rows, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"iceberg_fdw.enable_aggregate_pushdown", "Enables aggregation inside Iceberg scans.", NULL,
		&ice_settings.enable_aggregate_pushdown, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("iceberg_fdw.enable_metadata_aggregates",
							 "Enables the use of manifests for count, min and max.", NULL,
							 &ice_settings.enable_metadata_aggregates, true, PGC_USERSET,
							 GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("iceberg_fdw.max_delete_memory",
							"Sets the most memory that one scan uses for delete files.", NULL,
							&ice_settings.max_delete_memory, 1024 * 1024, 64, MAX_KILOBYTES,
							PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
}

static void
define_log_settings(void)
{
	DefineCustomIntVariable("iceberg_fdw.refresh_log_retention",
							"Sets how long events of iceberg_refresh_log are kept.",
							"Zero keeps only recent ones, in shared memory.",
							&ice_settings.refresh_log_retention, 30 * 24 * 60 * 60, 0, INT_MAX,
							PGC_SUSET, GUC_UNIT_S, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"iceberg_fdw.scan_log_retention", "Sets how long scans in iceberg_scan_log are kept.",
		"Zero keeps only recent ones, in shared memory.", &ice_settings.scan_log_retention, 0, 0,
		INT_MAX, PGC_SUSET, GUC_UNIT_S, NULL, NULL, NULL);
}

static void
define_fast_path(const char *name, const char *description, bool *variable)
{
	DefineCustomBoolVariable(name, description, NULL, variable, true, PGC_USERSET, GUC_EXPLAIN,
							 NULL, NULL, NULL);
}

static void
define_reader_settings(void)
{
	define_fast_path("iceberg_fdw.enable_simd", "Enables the use of AVX2.", &fast_paths.simd);
	define_fast_path("iceberg_fdw.enable_page_skipping",
					 "Enables skipping Parquet pages by their statistics.",
					 &fast_paths.page_skipping);
	define_fast_path("iceberg_fdw.enable_bloom_filters",
					 "Enables skipping Parquet row groups by their bloom filters.",
					 &fast_paths.bloom_filters);
	define_fast_path("iceberg_fdw.enable_dictionary_pruning",
					 "Enables skipping Parquet row groups by their dictionaries.",
					 &fast_paths.dictionary_pruning);
	define_fast_path("iceberg_fdw.enable_read_ahead",
					 "Enables requesting the next Parquet row group while one is decoded.",
					 &fast_paths.read_ahead);
}

static void
define_limit_settings(void)
{
	DefineCustomIntVariable("iceberg_fdw.max_read_memory",
							"Sets the most memory that one process uses to decode files.", NULL,
							&read_limits.memory, DEFAULT_READ_MEMORY, 1024, MAX_KILOBYTES,
							PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("iceberg_fdw.max_compression_ratio",
							"Sets how many times its stored size a very large page may hold.",
							"Zero accepts any ratio.", &read_limits.compression_ratio,
							DEFAULT_COMPRESSION_RATIO, 0, INT_MAX, PGC_USERSET, 0, NULL, NULL,
							NULL);
}

void
settings_define(void)
{
	define_cache_settings();
	define_time_travel_settings();
	define_request_settings();
	define_link_settings();
	define_maintenance_settings();
	define_scan_settings();
	define_reader_settings();
	define_limit_settings();
	define_join_settings();
	define_log_settings();
	MarkGUCPrefixReserved("iceberg_fdw");
}

void
settings_configure_cache(void)
{
	cache_configure(ice_settings.metadata_cache_enabled,
					(size_t) ice_settings.metadata_cache_size * 1024);
}
