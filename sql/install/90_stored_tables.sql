-- Who may read the extension's own tables. Only their owner may change them.

-- Default privileges must not open the tables to roles that the views would show less.
DO $$
DECLARE
    entry record;
BEGIN
    FOR entry IN
        SELECT DISTINCT c.oid::regclass AS stored, a.grantee
        FROM pg_extension e
        JOIN pg_depend d ON d.refclassid = 'pg_extension'::regclass::oid AND d.refobjid = e.oid
        JOIN pg_class c ON d.classid = 'pg_class'::regclass::oid AND c.oid = d.objid,
        aclexplode(c.relacl) a
        WHERE e.extname = 'iceberg_fdw'::name AND c.relkind = 'r' AND a.grantee <> c.relowner
    LOOP
        EXECUTE pg_catalog.format(
            'REVOKE ALL ON %s FROM %s', entry.stored,
            CASE WHEN entry.grantee = 0::oid THEN 'PUBLIC' ELSE entry.grantee::regrole::text END);
    END LOOP;
END
$$;

-- pg_dump reads these, and must work for the database's owner.
GRANT SELECT ON iceberg_stored_refreshes, iceberg_stored_scans TO pg_monitor, pg_database_owner;

-- And these, which say little more than PostgreSQL's own catalogs do.
GRANT SELECT ON iceberg_linked_servers, iceberg_linked_namespaces TO PUBLIC;
