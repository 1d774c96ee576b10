/*
 * settings.h
 *		The iceberg_fdw.* settings.
 */
#ifndef ICE_SETTINGS_H
#define ICE_SETTINGS_H

typedef struct Settings
{
	int metadata_cache_ttl; /* ms */
	bool metadata_cache_enabled;
	int metadata_cache_size;   /* kB */
	int prefetch_idle_timeout; /* ms */
	int data_cache_size;	   /* kB */
	char *snapshot;			   /* empty when not set, as is as_of */
	char *as_of;
	int request_timeout; /* ms */
	int max_retries;
	int max_concurrent_requests;
	int max_link_requests;
	int link_sweep_size;
	int min_retention;		   /* s */
	int optimize_batch_size;   /* kB */
	bool enable_pushdown;	   /* off: no filter prunes, or runs on batches */
	int max_delete_memory;	   /* kB, for one scan's deletes */
	int refresh_log_retention; /* s; 0 keeps events in shared memory only */
	int scan_log_retention;
	bool enable_top_rows;
	bool enable_metadata_statistics;
	bool enable_parameterized_paths;
	bool enable_rescan_store;
	bool enable_join_filters;
	bool enable_aggregate_pushdown;
	bool enable_metadata_aggregates;
} Settings;

extern Settings ice_settings;

/* Called once, when the library is loaded. */
extern void settings_define(void);

/* Passes the settings on to the cache.  To be called before each use of it. */
extern void settings_configure_cache(void);

#endif
