"""The `$` views as relations: who may read them, and what a dump keeps. See also sql/ddl.sql."""

import pytest

LONG = "a_table_with_a_name_that_leaves_no_room_for_the_name_of_a_vie_z"

# pg_dump sorts options by name.
OBJECTS = """
    SELECT c.oid::regclass::text, relowner::regrole::text, relacl::text,
           ARRAY(SELECT unnest(ftoptions) ORDER BY 1), obj_description(c.oid),
           (SELECT array_agg((attname, format_type(atttypid, atttypmod),
                              ARRAY(SELECT unnest(attfdwoptions) ORDER BY 1),
                              col_description(c.oid, attnum))::text ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
           (SELECT array_agg(refobjid::regclass::text) FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND objid = c.oid AND refclassid = classid)
    FROM pg_class c JOIN pg_foreign_table ON ftrelid = c.oid ORDER BY 1
"""


def test_select_on_the_whole_table_is_what_it_takes(db, warehouse):
    warehouse.create_table("public.orders", {"id": [1], "secret": ["x"]})
    warehouse.attach(db, "public.orders", metadata_views="all")
    views = db.column("SELECT oid::regclass::text FROM pg_class WHERE relname LIKE 'orders$%'")
    assert len(views) == 8
    reader, partial, stranger = map(db.create_role, ["reader", "partial", "stranger"])
    db.execute("GRANT SELECT ON orders TO reader; GRANT SELECT (id) ON orders TO partial")
    for view in views:
        assert reader.text(f"SELECT * FROM {view}") == db.text(f"SELECT * FROM {view}")
        for role in [partial, stranger]:
            role.error(f"SELECT count(*) FROM {view}", "42501", "orders")
            role.error(f"EXPLAIN SELECT * FROM {view}", "42501")

    reader.execute('PREPARE files AS SELECT count(*) FROM "orders$files"')
    assert reader.value("EXECUTE files") == 1
    db.execute("REVOKE SELECT ON orders FROM reader")
    reader.error("EXECUTE files", "42501")


def test_a_view_by_another_role_neither_reads_nor_hinders(db, warehouse):
    warehouse.create_table("public.orders", {"id": [1]})
    warehouse.attach(db, "public.orders")
    other = db.create_role("other")
    db.execute("GRANT CREATE ON SCHEMA public TO other")
    db.execute("GRANT USAGE ON FOREIGN SERVER lake TO other")
    other.create_foreign_table("mine", metadata_view="files", metadata_of="orders")
    other.error("SELECT * FROM mine", "42501")
    other.execute("CREATE VIEW on_mine AS TABLE mine")
    db.execute("ALTER FOREIGN TABLE orders RENAME TO o; DROP FOREIGN TABLE o")
    other.error("SELECT * FROM mine", "42P01", "metadata view")


@pytest.mark.parametrize("how", ["plain", "clean", "parallel"])
def test_dump_restores_the_same_objects_without_the_catalog(make_db, lake, tmp_path, how):
    for name in ["Orders", LONG]:
        lake.create_table(("sales", name), {"Id": [1], "x": [2]}, properties={"comment": "c"})
    source = make_db()
    source.create_role("keeper")
    lake.attach(source)
    source.execute(f"""
        CREATE SCHEMA sales;
        IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO sales;
        SELECT iceberg_create_metadata_views('sales.orders', '{{history}}');
        ALTER FOREIGN TABLE sales.orders RENAME COLUMN x TO y;
        ALTER FOREIGN TABLE sales.orders OWNER TO keeper;
        DROP FOREIGN TABLE sales."orders$partitions";
        ALTER FOREIGN TABLE sales."orders$history" RENAME TO a_history;
        CREATE VIEW recent AS SELECT * FROM sales."orders$snapshots";
        CREATE VIEW at_main AS SELECT * FROM iceberg_at(NULL::sales.orders, ref => 'main');
        CREATE FOREIGN TABLE bare (id int) SERVER lake;
        ALTER FOREIGN TABLE bare DROP COLUMN id;
        CREATE TABLE parent (id bigint) PARTITION BY LIST (id);
        CREATE FOREIGN TABLE part PARTITION OF parent DEFAULT SERVER lake
            OPTIONS (namespace 'sales', "table" '{LONG}');
    """)
    expected = source.query(OBJECTS)
    lake.rest.clear()
    lake.rest.fail(503, ".")

    target = source if how == "clean" else make_db(extension=False)
    if how == "plain":
        target.psql(source.run("pg_dump"))
    else:
        source.run("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}")
        option = "--clean" if how == "clean" else "--jobs=2"
        target.run("pg_restore", "--exit-on-error", option, "-d", target.name, f"{tmp_path}/dump")

    assert lake.rest.requests == []
    assert target.query(OBJECTS) == expected
    lake.rest.reset()
    assert target.row("SELECT * FROM sales.orders, at_main, parent") == (1, 2, 1, 2, 1)
    assert target.value("SELECT count(*) FROM recent") == 1
    target.execute("DROP EXTENSION iceberg_fdw CASCADE")
    assert target.query(OBJECTS) == []


def test_a_renamed_view_that_lost_its_link_follows_its_table(db, warehouse):
    warehouse.create_table("public.orders", {"id": [1]})
    warehouse.attach(db, "public.orders")
    db.execute("""
        ALTER FOREIGN TABLE "orders$files" RENAME TO order_files;
        DELETE FROM pg_depend WHERE refobjid = 'orders'::regclass AND classid = refclassid;
        ALTER FOREIGN TABLE orders RENAME TO o""")
    assert db.value("SELECT count(*) FROM order_files") == 1
    db.execute("DROP FOREIGN TABLE o")
    assert db.query("TABLE pg_foreign_table") == []
