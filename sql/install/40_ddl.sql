-- Inferring the columns of CREATE FOREIGN TABLE, and keeping `$` views with their table.

CREATE FUNCTION iceberg_fdw_before_ddl() RETURNS event_trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION iceberg_fdw_before_ddl() IS 'internal: prepares DDL on Iceberg foreign tables';

CREATE FUNCTION iceberg_fdw_after_ddl() RETURNS event_trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION iceberg_fdw_after_ddl()
    IS 'internal: infers columns, and keeps the $ views with their table';

CREATE EVENT TRIGGER iceberg_fdw_before_ddl ON ddl_command_start
    WHEN TAG IN ('ALTER FOREIGN TABLE', 'ALTER TABLE', 'DROP FOREIGN TABLE')
    EXECUTE FUNCTION iceberg_fdw_before_ddl();
COMMENT ON EVENT TRIGGER iceberg_fdw_before_ddl
    IS 'internal: prepares DDL on Iceberg foreign tables';

CREATE EVENT TRIGGER iceberg_fdw_after_ddl ON ddl_command_end
    WHEN TAG IN ('CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'ALTER TABLE', 'ALTER INDEX',
                 'ALTER SERVER')
    EXECUTE FUNCTION iceberg_fdw_after_ddl();
COMMENT ON EVENT TRIGGER iceberg_fdw_after_ddl
    IS 'internal: infers columns, and keeps the $ views with their table';

-- Also when session_replication_role is replica, as migration tools set it.
ALTER EVENT TRIGGER iceberg_fdw_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER iceberg_fdw_after_ddl ENABLE ALWAYS;

CREATE FUNCTION iceberg_sync_schema(
    rel regclass,
    OUT column_name text,
    OUT change text,
    OUT detail text
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE ROWS 10;
COMMENT ON FUNCTION iceberg_sync_schema(regclass)
    IS 'brings the columns of a foreign table in line with its Iceberg schema';

CREATE FUNCTION iceberg_create_metadata_views(rel regclass, views text[] DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION iceberg_create_metadata_views(regclass, text[])
    IS 'adds $ views to a foreign table';

