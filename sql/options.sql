-- Options and settings. No statement here makes a request.
\set VERBOSITY default
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS iceberg_fdw;
RESET client_min_messages;
CREATE SCHEMA options;
SET search_path = options, public;

-- Ordinary variation is accepted.
CREATE SERVER o_rest FOREIGN DATA WRAPPER iceberg_fdw OPTIONS (
  catalog ' REST ', uri ' HTTP://127.0.0.1:1/api/ ', warehouse 'prod', prefix 'a/b',
  oauth2_server_uri 'http://127.0.0.1:1/token?tenant=1', oauth2_scope 'a b',
  access_delegation 'Vended_Credentials', s3_endpoint 'http://127.0.0.1:1/', s3_region 'eu-west-1',
  s3_path_style 'ON', name_case 'Preserve', metadata_views ' Snapshots , $files',
  metadata_cache_ttl '5 min', time_travel 'f');
CREATE SERVER o_files FOREIGN DATA WRAPPER iceberg_fdw OPTIONS (
  catalog 'filesystem', warehouse 'file:///lake/', metadata_views 'none', metadata_cache_ttl '250');

-- Unknown and misplaced options.
ALTER SERVER o_rest OPTIONS (warehose 'x');
ALTER SERVER o_rest OPTIONS (endpoint 'x');
ALTER SERVER o_rest OPTIONS (client_secret 'hunter2');
ALTER FOREIGN DATA WRAPPER iceberg_fdw OPTIONS (uri 'x');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (secret_access_key 'hunter2');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (metadata_cache_ttl '1s');
CREATE FOREIGN TABLE t (a int) SERVER o_files OPTIONS (table_name 'x');
CREATE FOREIGN TABLE t (a int OPTIONS (fieldid '1')) SERVER o_files;

-- What this version lacks is refused by name.
ALTER SERVER o_files OPTIONS (SET warehouse 'hdfs://host/lake');

-- Bad values of a server.
ALTER SERVER o_files OPTIONS (SET warehouse 'abfss://c@a.dfs.core.windows.net/w?sv=1&sig=hunter2');
CREATE SERVER o_bad FOREIGN DATA WRAPPER iceberg_fdw;
ALTER SERVER o_rest OPTIONS (SET catalog 'hadoop');
ALTER SERVER o_rest OPTIONS (SET catalog 'filesystem');
ALTER SERVER o_rest OPTIONS (SET uri '127.0.0.1:1');
ALTER SERVER o_rest OPTIONS (SET uri 'file:///etc/passwd');
ALTER SERVER o_rest OPTIONS (SET uri 'http://app:hunter2@127.0.0.1:1');
ALTER SERVER o_rest OPTIONS (SET uri 'http://127.0.0.1:1?token=hunter2');
ALTER SERVER o_rest OPTIONS (SET s3_region 'a/b');
ALTER SERVER o_rest OPTIONS (sigv4_service 'Glue/x');
ALTER SERVER o_rest OPTIONS (sigv4_region 'eu-west-1');
ALTER SERVER o_rest OPTIONS (glue_catalog_id '123456789012');
ALTER SERVER o_rest OPTIONS (trusted_hosts 'https://a.example.com');
ALTER SERVER o_rest OPTIONS (rest_headers 'X-Team: bi, prod');
ALTER SERVER o_rest OPTIONS (rest_headers E'X-Team: bi\r\nX-Other: 1');
ALTER SERVER o_rest OPTIONS (rest_headers 'Authorization: Bearer hunter2');
CREATE SERVER o_bad FOREIGN DATA WRAPPER iceberg_fdw OPTIONS (catalog 'glue');
ALTER SERVER o_rest OPTIONS (SET s3_path_style 'maybe');
ALTER SERVER o_rest OPTIONS (SET metadata_cache_ttl '5 minutes');
ALTER SERVER o_rest OPTIONS (SET metadata_cache_ttl '-1');
ALTER SERVER o_rest OPTIONS (SET metadata_views 'files,entries');
ALTER SERVER o_rest OPTIONS (SET warehouse ' ');
ALTER SERVER o_rest OPTIONS (local_root 'lake');
ALTER SERVER o_files OPTIONS (SET warehouse 'lake');
ALTER SERVER o_files OPTIONS (SET warehouse 's3://key:hunter2@bucket/lake');

-- Bad user mappings.
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (token E'hunter2\r\nX-Other: 1');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (token 'hunter2', client_secret 'hunter2');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (client_id 'app');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (aws_secret_access_key 'hunter2');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (azure_account_key 'a', azure_sas_token 'b');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (azure_client_secret 'hunter2');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (gcs_access_key_id 'a');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (gcs_token 'a', gcs_service_account_key '{}');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest
  OPTIONS (use_ambient_credentials 'on', aws_access_key_id 'a', aws_secret_access_key 'b');
CREATE USER MAPPING FOR PUBLIC SERVER o_rest OPTIONS (token E' pasted\n');

-- Tables and columns.
CREATE FOREIGN TABLE t (a int) SERVER o_files OPTIONS (namespace 'a."b.c"."d""e"', table 'T');
ALTER FOREIGN TABLE t OPTIONS (SET namespace 'a..b');
ALTER FOREIGN TABLE t OPTIONS (SET namespace 'a."b');
ALTER FOREIGN TABLE t OPTIONS (location '/lake/t');
ALTER FOREIGN TABLE t OPTIONS (original_location '/old');
ALTER FOREIGN TABLE t OPTIONS (metadata_location 'metadata/v1.metadata.json');
ALTER FOREIGN TABLE t OPTIONS (snapshot_id '1', ref 'audit');
ALTER FOREIGN TABLE t OPTIONS (snapshot_id '9223372036854775808');
ALTER FOREIGN TABLE t OPTIONS (as_of '2025-01-31 12:00');
ALTER FOREIGN TABLE t OPTIONS (as_of 'yesterday');
ALTER FOREIGN TABLE t OPTIONS (as_of '2025-01-31T12:00:00Z');
ALTER FOREIGN TABLE t OPTIONS (SET as_of '2025-01-31 12:00:00.5-05:30');
ALTER FOREIGN TABLE t OPTIONS (SET as_of '2025-01-31 12:00 Europe/Paris');
ALTER FOREIGN TABLE t OPTIONS (metadata_view 'files');
ALTER FOREIGN TABLE t OPTIONS (metadata_view 'files', metadata_of 'u');
ALTER FOREIGN TABLE t ALTER a OPTIONS (field_id '-1');
ALTER FOREIGN TABLE t ALTER a OPTIONS (metadata_column 'line');
ALTER FOREIGN TABLE t ALTER a OPTIONS (metadata_column 'pos', field_id '1');

-- Settings.
SELECT name, boot_val, unit, context FROM pg_settings WHERE name LIKE 'iceberg\_fdw.%'
  ORDER BY name COLLATE "C";
SET iceberg_fdw.metadata_cache_size = '1MB';
\set VERBOSITY terse
SET iceberg_fdw.max_concurrent_requests = 0;
SET iceberg_fdw.metadata_ttl = '1s';

SET client_min_messages = warning;
DROP SERVER o_rest, o_files CASCADE;
DROP SCHEMA options;
