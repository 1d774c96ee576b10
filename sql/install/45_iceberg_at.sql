-- The support function turns a call in FROM into a scan of the foreign table.

CREATE FUNCTION iceberg_at_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION iceberg_at_support(internal) IS 'internal: plans iceberg_at() as a scan';

CREATE FUNCTION iceberg_at(
    rowtype anyelement,
    snapshot_id bigint DEFAULT NULL,
    ref text DEFAULT NULL,
    as_of timestamptz DEFAULT NULL
) RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED SUPPORT iceberg_at_support;
COMMENT ON FUNCTION iceberg_at(anyelement, bigint, text, timestamptz)
    IS 'an Iceberg table at a snapshot, a branch or tag, or a time';

