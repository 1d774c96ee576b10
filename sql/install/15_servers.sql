-- Looking at a server's catalog without importing it.

CREATE FUNCTION iceberg_tables(server name, namespace text DEFAULT NULL)
    RETURNS TABLE (namespace text, table_name text)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION iceberg_tables(name, text) IS 'tables in the catalog of an Iceberg server';

CREATE FUNCTION iceberg_check_server(server name)
    RETURNS TABLE (step text, status text, duration interval, detail text, hint text)
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION iceberg_check_server(name)
    IS 'tries each step from connecting to an Iceberg server to reading a file';

