-- Foreign tables with declared columns, and their `$` views. No catalog is asked.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS iceberg_fdw;
CREATE SERVER ddl_lake FOREIGN DATA WRAPPER iceberg_fdw
    OPTIONS (catalog 'filesystem', warehouse '/nonexistent');
CREATE SCHEMA ddl_a;
CREATE SCHEMA ddl_b;
CREATE ROLE regress_ddl_owner;
CREATE ROLE regress_ddl_reader;
CREATE TEMP VIEW made AS
    SELECT ftrelid::regclass::text COLLATE "C" AS name,
           pg_get_userbyid(relowner) = 'regress_ddl_owner' AS given, ftoptions
    FROM pg_foreign_table JOIN pg_class ON oid = ftrelid
    WHERE relnamespace::regnamespace::text LIKE 'ddl%' ORDER BY 1;
\pset format unaligned

-- The name is written in, and the views are made.
CREATE FOREIGN TABLE ddl_a.orders (id bigint OPTIONS (field_id '1'), note text) SERVER ddl_lake;
TABLE made;
SELECT attname, atttypid::regtype FROM pg_attribute
    WHERE attrelid = 'ddl_a."orders$snapshots"'::regclass AND attnum > 0 ORDER BY attnum;

-- A column that matches by id remembers its field's name.
ALTER TABLE ddl_a.orders RENAME id TO key;
ALTER TABLE ddl_a.orders RENAME note TO remark;
SELECT attname, attfdwoptions FROM pg_attribute
    WHERE attrelid = 'ddl_a.orders'::regclass AND attnum > 0 ORDER BY attnum;

-- More views, by function and by hand.
SELECT iceberg_create_metadata_views('ddl_a.orders', '{refs,files}');
SELECT iceberg_create_metadata_views('ddl_a.orders', '{nope}');
SELECT iceberg_create_metadata_views('ddl_a.orders', '{NULL}');
SELECT iceberg_create_metadata_views('ddl_a."orders$files"');
SELECT iceberg_create_metadata_views('pg_class');
SELECT iceberg_create_metadata_views(NULL);
SELECT iceberg_create_metadata_views(0);
CREATE FOREIGN TABLE ddl_a.settings () SERVER ddl_lake
    OPTIONS (metadata_view 'properties', metadata_of 'orders');
SELECT attname FROM pg_attribute WHERE attrelid = 'ddl_a.settings'::regclass AND attnum > 0
    ORDER BY attnum;

-- They follow the table, however the command is spelled.
ALTER FOREIGN TABLE ddl_a.orders RENAME TO o1;
ALTER TABLE ddl_a.o1 RENAME TO o2;
ALTER INDEX ddl_a.o2 RENAME TO a_name_that_leaves_room_for_some_of_the_views_but_not_all;
TABLE made;
ALTER TABLE ddl_a.a_name_that_leaves_room_for_some_of_the_views_but_not_all RENAME TO o;
ALTER TABLE ddl_a.o SET SCHEMA ddl_b;
ALTER FOREIGN TABLE ddl_b.o ADD x int, OWNER TO regress_ddl_owner;
TABLE made;

-- Only the owner alters a table.
GRANT USAGE ON SCHEMA ddl_b TO regress_ddl_reader;
GRANT SELECT ON ddl_b.o TO regress_ddl_reader;
SET ROLE regress_ddl_reader;
SELECT iceberg_create_metadata_views('ddl_b.o');
SELECT * FROM iceberg_sync_schema('ddl_b.o');
RESET ROLE;

-- What depends on a view holds the table too.
CREATE VIEW ddl_b.recent AS SELECT snapshot_id FROM ddl_b."o$snapshots";
DROP FOREIGN TABLE ddl_b.o;
DROP FOREIGN TABLE ddl_b.o, ddl_b."o$files" CASCADE;
TABLE made;

-- A name that is taken.
CREATE TABLE ddl_a."t$files" ();
CREATE FOREIGN TABLE ddl_a.t (id int) SERVER ddl_lake OPTIONS (location '/nonexistent/t');
SELECT iceberg_create_metadata_views('ddl_a.t');
TABLE made;
DROP FOREIGN TABLE ddl_a.t;
DROP TABLE ddl_a."t$files";

-- Views that lost their link to the table still follow it.
CREATE FUNCTION pg_temp.unlink(regclass) RETURNS void LANGUAGE sql AS $$
    DELETE FROM pg_depend WHERE refobjid = $1 AND classid = refclassid AND deptype = 'a' $$;
CREATE FOREIGN TABLE ddl_a.t (id int) SERVER ddl_lake;
SELECT pg_temp.unlink('ddl_a.t');
ALTER FOREIGN TABLE ddl_a.t SET SCHEMA ddl_b;
SELECT name FROM made;
SELECT pg_temp.unlink('ddl_b.t');
DROP FOREIGN TABLE ddl_b.t;
SELECT name FROM made;

-- Commands that do nothing, and other people's tables.
ALTER TABLE IF EXISTS nowhere.nothing RENAME TO other;
ALTER FOREIGN TABLE IF EXISTS nothing SET SCHEMA ddl_b;
DROP FOREIGN TABLE IF EXISTS nothing, nowhere.nothing;
CREATE FOREIGN DATA WRAPPER ddl_other;
CREATE SERVER ddl_other FOREIGN DATA WRAPPER ddl_other;
CREATE FOREIGN TABLE ddl_a.f () SERVER ddl_other OPTIONS (metadata_of 'x', anything 'goes');
ALTER FOREIGN TABLE ddl_a.f RENAME TO g;
CREATE TABLE ddl_a.h (id serial PRIMARY KEY);
ALTER TABLE ddl_a.h RENAME id TO key;
ALTER TABLE ddl_a.h SET SCHEMA ddl_b;
ALTER INDEX ddl_b.h_pkey RENAME TO i;
TABLE made;
DROP FOREIGN DATA WRAPPER ddl_other CASCADE;

-- IMPORT checks its options first.
IMPORT FOREIGN SCHEMA s FROM SERVER ddl_lake INTO ddl_a OPTIONS (metadata_view 'all');
IMPORT FOREIGN SCHEMA "s..t" FROM SERVER ddl_lake INTO ddl_a;

-- Every way to drop.
CREATE FOREIGN TABLE ddl_a.t (id int) SERVER ddl_lake;
ALTER FOREIGN TABLE ddl_a.t OWNER TO regress_ddl_owner;
DROP OWNED BY regress_ddl_owner;
SELECT count(*) FROM made;
CREATE FOREIGN TABLE ddl_a.t (id int) SERVER ddl_lake;
DROP SCHEMA ddl_a CASCADE;
SELECT count(*) FROM made;
CREATE FOREIGN TABLE ddl_b.t (id int) SERVER ddl_lake;
DROP SERVER ddl_lake CASCADE;
SELECT count(*) FROM made;

DROP VIEW made;
DROP SCHEMA ddl_b CASCADE;
DROP ROLE regress_ddl_owner, regress_ddl_reader;
DROP EXTENSION iceberg_fdw;
