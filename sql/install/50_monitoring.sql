-- The evidence of freshness: a row for each table, the two logs, and a table's health.

-- Both functions give nothing for a table that the caller may not know about.
CREATE FUNCTION iceberg_table_freshness(
    relid oid,
    OUT state text,
    OUT snapshot_id bigint,
    OUT committed_at timestamptz,
    OUT first_seen_at timestamptz,
    OUT last_checked_at timestamptz,
    OUT last_read_at timestamptz,
    OUT lag interval,
    OUT ttl interval,
    OUT refresh_interval interval,
    OUT missed_by interval,
    OUT visibility_sla interval,
    OUT visibility_sla_met boolean,
    OUT max_snapshot_age interval,
    OUT max_snapshot_age_met boolean,
    OUT last_error_at timestamptz,
    OUT last_error_code text,
    OUT last_error text
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED COST 100 ROWS 1;
COMMENT ON FUNCTION iceberg_table_freshness(oid) IS 'internal: rows behind iceberg_freshness';

-- STABLE, so that a query that does not ask for the view's column does not compute it.
CREATE FUNCTION iceberg_schema_drift(relid oid) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED COST 100;
COMMENT ON FUNCTION iceberg_schema_drift(oid)
    IS 'internal: how the columns of a foreign table differ from the cached Iceberg schema';

CREATE VIEW iceberg_freshness AS
SELECT c.oid::regclass AS rel, n.nspname::text AS schema_name, c.relname::text AS table_name,
       f.*, iceberg_schema_drift(c.oid) AS schema_drift
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL iceberg_table_freshness(c.oid) f
WHERE c.relkind = 'f';
COMMENT ON VIEW iceberg_freshness IS 'what is served of each Iceberg table, and how old it is';

CREATE FUNCTION iceberg_health(
    rel regclass,
    OUT check_name text,
    OUT value bigint,
    OUT threshold bigint,
    OUT healthy boolean,
    OUT advice text
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED ROWS 4;
COMMENT ON FUNCTION iceberg_health(regclass)
    IS 'checks an Iceberg table for small files and piled-up metadata';

-- What the log writer stores. The columns are in the order of the fields of a queued record.
-- relid and role_id hold only while origin is what iceberg_log_origin() gives for the table;
-- after a restore or an upgrade, the names do.

CREATE TABLE iceberg_stored_refreshes (
    event_id bigint,
    run integer,
    origin bigint NOT NULL,
    expires_at timestamptz,
    relid oid,
    role_id oid NOT NULL,
    schema_name text,
    table_name text,
    role_name text,
    application_name text,
    pid integer,
    logged_at timestamptz NOT NULL,
    trigger text NOT NULL,
    reason text,
    snapshot_before bigint,
    snapshot_after bigint,
    missed_by interval,
    duration interval,
    error_code text,
    error text,
    PRIMARY KEY (event_id, run)
);
COMMENT ON TABLE iceberg_stored_refreshes IS 'internal: stored part of iceberg_refresh_log';
CREATE INDEX ON iceberg_stored_refreshes (expires_at);
CREATE INDEX ON iceberg_stored_refreshes (logged_at);

CREATE TABLE iceberg_stored_scans (
    event_id bigint,
    run integer,
    origin bigint NOT NULL,
    expires_at timestamptz,
    relid oid,
    role_id oid NOT NULL,
    schema_name text,
    table_name text,
    role_name text,
    application_name text,
    pid integer,
    statement_start timestamptz NOT NULL,
    logged_at timestamptz NOT NULL,
    query_id bigint,
    metadata_view text,
    snapshot_id bigint,
    chosen_by text,
    metadata_location text,
    pointer_age interval,
    pointer_source text,
    ttl interval,
    files bigint,
    bytes bigint,
    rows bigint,
    PRIMARY KEY (event_id, run)
);
COMMENT ON TABLE iceberg_stored_scans IS 'internal: stored part of iceberg_scan_log';
CREATE INDEX ON iceberg_stored_scans (expires_at);
CREATE INDEX ON iceberg_stored_scans (statement_start);

SELECT pg_catalog.pg_extension_config_dump('iceberg_stored_refreshes', '');
SELECT pg_catalog.pg_extension_config_dump('iceberg_stored_scans', '');

CREATE FUNCTION iceberg_log_origin(stored_table regclass) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT STABLE PARALLEL SAFE;
COMMENT ON FUNCTION iceberg_log_origin(regclass)
    IS 'internal: tells the log rows of this server from restored ones';

-- These three give only what the caller may see.
CREATE FUNCTION iceberg_queued_refreshes(only_unstored boolean)
    RETURNS SETOF iceberg_stored_refreshes
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_queued_refreshes(boolean)
    IS 'internal: part of iceberg_refresh_log that is in shared memory';

CREATE FUNCTION iceberg_queued_scans(only_unstored boolean) RETURNS SETOF iceberg_stored_scans
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_queued_scans(boolean)
    IS 'internal: part of iceberg_scan_log that is in shared memory';

CREATE FUNCTION iceberg_last_scans() RETURNS SETOF iceberg_stored_scans
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION iceberg_last_scans() IS 'latest Iceberg scans of this session';

-- An event stays queued after it is stored, so under any snapshot it is in exactly one branch.
-- Literals are cast, so that no function that was in the schema before can be a better match.
-- The queue is read first, before newer events can push out one that the snapshot does not see.

CREATE VIEW iceberg_refresh_log WITH (security_barrier) AS
SELECT event_id, logged_at, rel::regclass, schema_name, table_name, role_name, application_name,
       pid, trigger, reason, snapshot_before, snapshot_after, missed_by, duration, error_code, error
FROM (
    SELECT e.*,
           CASE WHEN origin = iceberg_log_origin('iceberg_stored_refreshes'::regclass) THEN relid
                ELSE (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                      WHERE n.nspname = schema_name::name AND c.relname = table_name::name
                        AND c.relkind = 'f') END AS rel,
           CASE WHEN origin = iceberg_log_origin('iceberg_stored_refreshes'::regclass) THEN role_id
                ELSE (SELECT r.oid FROM pg_roles r WHERE r.rolname = role_name::name) END AS role
    FROM (
        SELECT * FROM iceberg_queued_refreshes(false) q
        WHERE NOT EXISTS (SELECT FROM iceberg_stored_refreshes s
                          WHERE s.event_id = q.event_id AND s.run = q.run)
        UNION ALL
        SELECT * FROM iceberg_stored_refreshes
    ) e
) e
WHERE (expires_at IS NULL OR expires_at > statement_timestamp())
  AND ((SELECT pg_has_role('pg_monitor'::name, 'USAGE'::text))
       OR has_table_privilege(rel, 'SELECT'::text)
       OR (relid IS NULL AND pg_has_role(role, 'USAGE'::text)));
COMMENT ON VIEW iceberg_refresh_log IS 'refreshes, flushes and changes of snapshot';

CREATE VIEW iceberg_scan_log WITH (security_barrier) AS
SELECT event_id, statement_start, logged_at, rel::regclass, schema_name, table_name, metadata_view,
       role_name, application_name, pid, query_id, snapshot_id, chosen_by, metadata_location,
       pointer_age, pointer_source, ttl, files, bytes, rows
FROM (
    SELECT e.*,
           CASE WHEN origin = iceberg_log_origin('iceberg_stored_scans'::regclass) THEN relid
                ELSE (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                      WHERE n.nspname = schema_name::name AND c.relname = table_name::name
                        AND c.relkind = 'f') END AS rel,
           CASE WHEN origin = iceberg_log_origin('iceberg_stored_scans'::regclass) THEN role_id
                ELSE (SELECT r.oid FROM pg_roles r WHERE r.rolname = role_name::name) END AS role
    FROM (
        SELECT * FROM iceberg_queued_scans(false) q
        WHERE NOT EXISTS (SELECT FROM iceberg_stored_scans s
                          WHERE s.event_id = q.event_id AND s.run = q.run)
        UNION ALL
        SELECT * FROM iceberg_stored_scans
    ) e
) e
WHERE (expires_at IS NULL OR expires_at > statement_timestamp())
  AND ((SELECT pg_has_role('pg_monitor'::name, 'USAGE'::text))
       OR (pg_has_role(role, 'USAGE'::text) AND has_table_privilege(rel, 'SELECT'::text)));
COMMENT ON VIEW iceberg_scan_log IS 'which snapshot each Iceberg scan read, and how fresh it was';

CREATE VIEW iceberg_last_scans AS
SELECT event_id, statement_start, logged_at, relid::regclass AS rel, schema_name, table_name,
       metadata_view, role_name, application_name, pid, query_id, snapshot_id, chosen_by,
       metadata_location, pointer_age, pointer_source, ttl, files, bytes, rows
FROM iceberg_last_scans();
COMMENT ON VIEW iceberg_last_scans IS 'latest Iceberg scans of this session';

CREATE FUNCTION iceberg_log_stats(OUT queue text, OUT unstored bigint, OUT lost bigint)
    RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 3;
COMMENT ON FUNCTION iceberg_log_stats() IS 'log events that are not stored yet, or were lost';

CREATE VIEW iceberg_log_stats AS SELECT * FROM iceberg_log_stats();
COMMENT ON VIEW iceberg_log_stats IS 'log events that are not stored yet, or were lost';

GRANT SELECT ON iceberg_freshness, iceberg_refresh_log, iceberg_scan_log, iceberg_last_scans,
    iceberg_log_stats TO PUBLIC;

