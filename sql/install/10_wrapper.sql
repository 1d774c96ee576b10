\echo Use "CREATE EXTENSION iceberg_fdw" to load this file. \quit

CREATE FUNCTION iceberg_fdw_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION iceberg_fdw_validator(text[], oid) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FOREIGN DATA WRAPPER iceberg_fdw
    HANDLER iceberg_fdw_handler VALIDATOR iceberg_fdw_validator;

CREATE FUNCTION iceberg_fdw_version() RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;

COMMENT ON FUNCTION iceberg_fdw_handler() IS 'the callbacks of the iceberg_fdw wrapper';
COMMENT ON FUNCTION iceberg_fdw_validator(text[], oid)
    IS 'checks the options of the iceberg_fdw wrapper';
COMMENT ON FOREIGN DATA WRAPPER iceberg_fdw IS 'Apache Iceberg tables';
COMMENT ON FUNCTION iceberg_fdw_version() IS 'version of the loaded iceberg_fdw library';

