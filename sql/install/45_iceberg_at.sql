-- The support function turns a call in FROM into a scan of the foreign table.

CREATE FUNCTION iceberg_at_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION iceberg_at(
    rowtype anyelement,
    snapshot_id bigint DEFAULT NULL,
    ref text DEFAULT NULL,
    as_of timestamptz DEFAULT NULL
) RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED SUPPORT iceberg_at_support;

