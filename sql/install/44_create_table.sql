CREATE FUNCTION iceberg_create_table(
    rel regclass,
    partition_by text[] DEFAULT NULL,
    sorted_by text[] DEFAULT NULL,
    properties jsonb DEFAULT NULL
) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION iceberg_create_table(regclass, text[], text[], jsonb)
    IS 'creates the Iceberg table behind a foreign table, from its declared columns';

