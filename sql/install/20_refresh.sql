-- Catching up with the catalog, and the shared metadata cache.

CREATE FUNCTION iceberg_refresh(rel regclass, reason text DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE FUNCTION flush_metadata_cache(schema_name text DEFAULT NULL, table_name text DEFAULT NULL)
    RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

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

CREATE VIEW iceberg_cache_stats AS SELECT * FROM iceberg_cache_stats();
GRANT SELECT ON iceberg_cache_stats TO PUBLIC;

