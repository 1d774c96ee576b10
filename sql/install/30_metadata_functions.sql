-- The rows of the `$` views. A view's foreign table takes its columns from its function.

CREATE FUNCTION iceberg_snapshots(
    rel regclass,
    OUT committed_at timestamptz,
    OUT snapshot_id bigint,
    OUT parent_id bigint,
    OUT operation text,
    OUT manifest_list text,
    OUT summary jsonb,
    OUT sequence_number bigint
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_snapshots(regclass)
    IS 'rows of the $snapshots view of an Iceberg table';

CREATE FUNCTION iceberg_files(
    rel regclass,
    OUT content integer,
    OUT file_path text,
    OUT file_format text,
    OUT spec_id integer,
    OUT partition jsonb,
    OUT record_count bigint,
    OUT file_size_in_bytes bigint,
    OUT column_sizes jsonb,
    OUT value_counts jsonb,
    OUT null_value_counts jsonb,
    OUT nan_value_counts jsonb,
    OUT lower_bounds jsonb,
    OUT upper_bounds jsonb,
    OUT key_metadata bytea,
    OUT split_offsets bigint[],
    OUT equality_ids integer[],
    OUT sort_order_id integer,
    OUT readable_metrics jsonb,
    OUT added_snapshot_id bigint,
    OUT data_sequence_number bigint,
    OUT referenced_data_file text
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_files(regclass) IS 'rows of the $files view of an Iceberg table';

CREATE FUNCTION iceberg_partitions(
    rel regclass,
    OUT partition jsonb,
    OUT record_count bigint,
    OUT file_count bigint,
    OUT total_size bigint,
    OUT data jsonb
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_partitions(regclass)
    IS 'rows of the $partitions view of an Iceberg table';

CREATE FUNCTION iceberg_history(
    rel regclass,
    OUT made_current_at timestamptz,
    OUT snapshot_id bigint,
    OUT parent_id bigint,
    OUT is_current_ancestor boolean
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_history(regclass) IS 'rows of the $history view of an Iceberg table';

CREATE FUNCTION iceberg_manifests(
    rel regclass,
    OUT content integer,
    OUT path text,
    OUT length bigint,
    OUT partition_spec_id integer,
    OUT added_snapshot_id bigint,
    OUT added_data_files_count integer,
    OUT added_rows_count bigint,
    OUT existing_data_files_count integer,
    OUT existing_rows_count bigint,
    OUT deleted_data_files_count integer,
    OUT deleted_rows_count bigint,
    OUT partition_summaries jsonb
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_manifests(regclass)
    IS 'rows of the $manifests view of an Iceberg table';

CREATE FUNCTION iceberg_refs(
    rel regclass,
    OUT name text,
    OUT type text,
    OUT snapshot_id bigint,
    OUT max_reference_age_in_ms bigint,
    OUT min_snapshots_to_keep integer,
    OUT max_snapshot_age_in_ms bigint
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_refs(regclass) IS 'rows of the $refs view of an Iceberg table';

CREATE FUNCTION iceberg_properties(
    rel regclass,
    OUT key text,
    OUT value text
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_properties(regclass)
    IS 'rows of the $properties view of an Iceberg table';

CREATE FUNCTION iceberg_metadata_log_entries(
    rel regclass,
    OUT "timestamp" timestamptz,
    OUT file text,
    OUT latest_snapshot_id bigint,
    OUT latest_schema_id integer,
    OUT latest_sequence_number bigint
) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION iceberg_metadata_log_entries(regclass)
    IS 'rows of the $metadata_log_entries view of an Iceberg table';

