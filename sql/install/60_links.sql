-- Linking a whole catalog.

-- A dump holds these two tables. They name servers and schemas, and iceberg_fdw_follow_links keeps
-- those names current. role_id holds only while origin is what iceberg_log_origin() gives for the
-- table; after a restore or an upgrade, role_name does.

CREATE TABLE iceberg_linked_servers (
    link bigint PRIMARY KEY,
    server_name name NOT NULL UNIQUE,
    origin bigint NOT NULL,
    role_id oid NOT NULL,
    role_name name NOT NULL,
    include text[],
    exclude text[],
    schema_prefix text NOT NULL,
    separator text NOT NULL,
    sync_interval_ms bigint NOT NULL,
    metadata_views text NOT NULL,
    is_unlinking boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE iceberg_linked_servers IS 'settings of each link; see iceberg_links';

CREATE TABLE iceberg_linked_namespaces (
    link bigint,
    namespace text COLLATE "C",
    schema_name name,
    tables integer NOT NULL DEFAULT 0,
    PRIMARY KEY (link, namespace)
);
CREATE INDEX ON iceberg_linked_namespaces (schema_name);
COMMENT ON TABLE iceberg_linked_namespaces IS 'the schema of each linked namespace';

SELECT pg_catalog.pg_extension_config_dump('iceberg_linked_servers', '');
SELECT pg_catalog.pg_extension_config_dump('iceberg_linked_namespaces', '');

-- A dump leaves these two out. A link that has no row in the first fills the second again, from the
-- options of the foreign tables.

CREATE TABLE iceberg_link_passes (
    link bigint PRIMARY KEY,
    attempted_at timestamptz,
    succeeded_at timestamptz,
    attempts integer NOT NULL DEFAULT 0,
    error_code text,
    error text
);
COMMENT ON TABLE iceberg_link_passes IS 'how the last sync of each link went';

-- A row with an empty table_name holds the problem of a namespace. problem_after is when the last
-- good pass before the problem ended, so problems that one pass has found have the same.
CREATE TABLE iceberg_linked_tables (
    link bigint,
    uuid_hash bigint,
    checked_at timestamptz,
    rel oid,
    namespace text COLLATE "C",
    table_name text COLLATE "C",
    wanted_name text,
    problem text,
    problem_after timestamptz,
    awaits_listing boolean NOT NULL DEFAULT false,
    attempts integer NOT NULL DEFAULT 0,
    attempted_at timestamptz,
    retry_at timestamptz,
    error_code text,
    error text,
    PRIMARY KEY (link, namespace, table_name)
);
CREATE INDEX ON iceberg_linked_tables (uuid_hash);
CREATE INDEX ON iceberg_linked_tables (link, checked_at) WHERE problem IS NULL;
CREATE INDEX ON iceberg_linked_tables (link, awaits_listing, retry_at) WHERE problem IS NOT NULL;
CREATE INDEX ON iceberg_linked_tables (link, problem_after) WHERE rel IS NULL;
COMMENT ON TABLE iceberg_linked_tables IS 'the foreign table or the problem of each linked table';

CREATE PROCEDURE iceberg_link(
    server name,
    include text[] DEFAULT NULL,
    exclude text[] DEFAULT NULL,
    schema_prefix text DEFAULT '',
    separator text DEFAULT '_',
    sync_interval interval DEFAULT '30s',
    metadata_views text DEFAULT 'none'
) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE iceberg_link(name, text[], text[], text, text, interval, text) IS
    'makes a whole catalog schemas that keep themselves current';

CREATE PROCEDURE iceberg_sync_link(
    server name,
    namespace text DEFAULT NULL,
    table_name text DEFAULT NULL
) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE iceberg_sync_link(name, text, text) IS
    'syncs a link, a namespace or a table now';

CREATE PROCEDURE iceberg_unlink(server name) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE iceberg_unlink(name) IS
    'removes a link with its tables and schemas';

CREATE FUNCTION iceberg_fdw_follow_links() RETURNS event_trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION iceberg_fdw_follow_links() IS
    'tells links of renamed and dropped servers and schemas';

CREATE EVENT TRIGGER iceberg_fdw_follow_renames ON ddl_command_end
    WHEN TAG IN ('ALTER SERVER', 'ALTER SCHEMA')
    EXECUTE FUNCTION iceberg_fdw_follow_links();
COMMENT ON EVENT TRIGGER iceberg_fdw_follow_renames IS
    'tells links of renamed servers and schemas';

CREATE EVENT TRIGGER iceberg_fdw_follow_drops ON sql_drop
    WHEN TAG IN ('DROP SERVER', 'DROP SCHEMA', 'DROP OWNED', 'DROP FOREIGN DATA WRAPPER')
    EXECUTE FUNCTION iceberg_fdw_follow_links();
COMMENT ON EVENT TRIGGER iceberg_fdw_follow_drops IS 'tells links of dropped servers and schemas';

ALTER EVENT TRIGGER iceberg_fdw_follow_renames ENABLE ALWAYS;
ALTER EVENT TRIGGER iceberg_fdw_follow_drops ENABLE ALWAYS;

CREATE FUNCTION iceberg_link_has_worker() RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_link_has_worker() IS
    'starts the worker that syncs links; false if no process is free';

CREATE VIEW iceberg_links WITH (security_barrier) AS
SELECT l.server_name, e.namespace, e.table_name, e.rel::regclass, e.state, e.attempts,
       e.last_attempt_at, e.next_attempt_at, e.last_success_at, e.error_code, e.error,
       e.tables, e.problems, coalesce(r.rolname, l.role_name) AS role_name,
       l.include, l.exclude, l.schema_prefix, l.separator, i.sync_interval, l.metadata_views,
       (SELECT iceberg_link_has_worker()) AS has_worker
FROM iceberg_linked_servers l
JOIN pg_foreign_server s ON s.srvname = l.server_name
LEFT JOIN pg_roles r
       ON CASE WHEN l.origin = iceberg_log_origin('iceberg_linked_servers'::regclass)
               THEN r.oid = l.role_id ELSE r.rolname = l.role_name END
LEFT JOIN iceberg_link_passes p ON p.link = l.link
CROSS JOIN LATERAL (
    SELECT justify_hours(nullif(l.sync_interval_ms, 0::bigint)::float8 * interval '1 ms')
) i (sync_interval)
CROSS JOIN LATERAL (
    SELECT NULL::text, NULL::text, NULL::oid,
           CASE WHEN l.is_unlinking THEN 'unlinking'
                WHEN p.error IS NOT NULL THEN 'failing'
                WHEN p.succeeded_at IS NULL THEN 'linking'
                ELSE 'linked' END,
           coalesce(p.attempts, 0), p.attempted_at, NULL::timestamptz, p.succeeded_at,
           p.error_code, p.error,
           (SELECT coalesce(sum(n.tables), 0::bigint) FROM iceberg_linked_namespaces n
            WHERE n.link = l.link),
           (SELECT count(*) FROM iceberg_linked_tables t
            WHERE t.link = l.link AND t.problem IS NOT NULL)
    UNION ALL
    SELECT t.namespace COLLATE "default", nullif(t.table_name, '') COLLATE "default", t.rel,
           t.problem, t.attempts, t.attempted_at, t.retry_at, t.checked_at, t.error_code, t.error,
           NULL, NULL
    FROM iceberg_linked_tables t
    WHERE t.link = l.link AND t.problem IS NOT NULL
) e (namespace, table_name, rel, state, attempts, last_attempt_at, next_attempt_at,
     last_success_at, error_code, error, tables, problems)
WHERE pg_has_role('pg_monitor'::name, 'USAGE'::text)
   OR pg_has_role(s.srvowner, 'USAGE'::text)
   OR pg_has_role(r.oid, 'USAGE'::text);
COMMENT ON VIEW iceberg_links IS 'state of each link, and of each table that is not in sync';

GRANT SELECT ON iceberg_links TO PUBLIC;

