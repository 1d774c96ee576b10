CREATE PROCEDURE iceberg_optimize(rel regclass, filter text DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE iceberg_optimize(regclass, text)
    IS 'rewrites the small files, deletes and manifests of an Iceberg table';

CREATE PROCEDURE iceberg_expire_snapshots(
    rel regclass,
    retention interval DEFAULT '7 days',
    dry_run boolean DEFAULT false
) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE iceberg_expire_snapshots(regclass, interval, boolean)
    IS 'removes old snapshots, and deletes the files that only they use';

CREATE PROCEDURE iceberg_remove_orphan_files(
    rel regclass,
    retention interval DEFAULT '7 days',
    dry_run boolean DEFAULT false
) AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE iceberg_remove_orphan_files(regclass, interval, boolean)
    IS 'deletes old files in the folders of an Iceberg table that it does not use';

CREATE PROCEDURE iceberg_rollback(rel regclass, snapshot_id bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE iceberg_rollback(regclass, bigint)
    IS 'makes another snapshot of an Iceberg table the current one';

