-- Catching up with the catalog, and the shared metadata cache.

CREATE FUNCTION iceberg_refresh(rel regclass, reason text DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_refresh(regclass, text)
    IS 'asks the catalog now, and returns the current snapshot id';

CREATE FUNCTION flush_metadata_cache(schema_name text DEFAULT NULL, table_name text DEFAULT NULL)
    RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION flush_metadata_cache(text, text)
    IS 'forgets what is cached of a table, a schema or all tables';

CREATE FUNCTION iceberg_cache_stats(
    OUT size_bytes bigint,
    OUT max_size_bytes bigint,
    OUT entries bigint,
    OUT pinned_entries bigint,
    OUT hits bigint,
    OUT misses bigint,
    OUT evictions bigint,
    OUT requests_saved bigint
) AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_cache_stats() IS 'size and use of the caches';

CREATE VIEW iceberg_cache_stats AS SELECT * FROM iceberg_cache_stats();
COMMENT ON VIEW iceberg_cache_stats IS 'size and use of the caches';
GRANT SELECT ON iceberg_cache_stats TO PUBLIC;

