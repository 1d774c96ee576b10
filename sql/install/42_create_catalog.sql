-- The tables of a `jdbc` catalog. They are the user's own, so pg_dump saves them with their rows.

CREATE FUNCTION iceberg_create_catalog(server name) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE;
COMMENT ON FUNCTION iceberg_create_catalog(name) IS 'creates the tables of a jdbc catalog';

