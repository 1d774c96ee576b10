-- Waiting for a commit, and prefetching.

CREATE FUNCTION iceberg_wait_for(
    rel regclass,
    snapshot_id bigint DEFAULT NULL,
    committed_after timestamptz DEFAULT NULL,
    timeout interval DEFAULT '1 min'
) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_wait_for(regclass, bigint, timestamptz, interval)
    IS 'waits until a snapshot or a later commit is visible';

CREATE FUNCTION iceberg_fdw_after_options() RETURNS event_trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION iceberg_fdw_after_options()
    IS 'internal: starts prefetch when its options are set';

CREATE EVENT TRIGGER iceberg_fdw_after_options ON ddl_command_end
    WHEN TAG IN ('CREATE SERVER', 'ALTER SERVER', 'CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE',
                 'ALTER TABLE')
    EXECUTE FUNCTION iceberg_fdw_after_options();
COMMENT ON EVENT TRIGGER iceberg_fdw_after_options
    IS 'internal: starts prefetch when its options are set';

ALTER EVENT TRIGGER iceberg_fdw_after_options ENABLE ALWAYS;
