"""PostgreSQL's own tools and features. Plain dumps and restores are in test_view_tables.py."""

from contextlib import closing

import pytest

from support.database import Session
from support.freshness import COUNT, ORDERS, add_row
from support.links import SYNC, link, oid
from support.monitoring import standby_of, wait_until_stored
from support.postgres import Postgres
from support.process import wait_until
from support.tools import transaction_pooler, upgrade
from support.warehouse import append

PREFETCHED = {"refresh_interval": "100ms", "metadata_cache_ttl": "1h"}
WORKERS = """SELECT backend_type FROM pg_stat_activity
             WHERE backend_type LIKE 'iceberg%' AND datname = current_database()"""
LINKS = """SELECT objid::regclass::text, refobjid::regclass::text, deptype
           FROM pg_depend JOIN pg_foreign_table ON ftrelid = objid
           WHERE classid = 'pg_class'::regclass AND refclassid = classid ORDER BY 1"""


@pytest.fixture
def orders(db, warehouse):
    """Two rows, of which the tag v1 has the first."""
    table = warehouse.create_table(ORDERS, {"id": [1]})
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "v1").commit()
    append(table, {"id": [2]})
    warehouse.attach(db, ORDERS)
    return table


def test_a_databases_owner_dumps_it(db, make_db, orders):
    db.create_role("keeper")
    db.execute(f"ALTER DATABASE {db.name} OWNER TO keeper; ALTER SCHEMA sales OWNER TO keeper")
    db.execute(f"SELECT iceberg_refresh('{ORDERS}', 'kept')")
    wait_until_stored(db)
    target = make_db(extension=False)
    target.psql(db.run("pg_dump", "--username=keeper"))
    assert (
        target.value("SELECT reason FROM iceberg_refresh_log WHERE trigger = 'refresh'") == "kept"
    )
    assert target.value(COUNT) == 2


def test_pg_upgrade_keeps_all_without_the_catalog(make_folder, lake):
    lake.create_table(ORDERS, {"id": [1, 2]})
    with Postgres(make_folder("old")) as old, closing(Session(old.conninfo())) as session:
        session.execute("CREATE EXTENSION iceberg_fdw; CREATE ROLE keeper; CREATE ROLE other")
        lake.attach(session, ORDERS, **PREFETCHED)
        session.execute(f"""
            ALTER FOREIGN TABLE {ORDERS} OWNER TO keeper;
            ALTER FOREIGN TABLE sales."orders$files" RENAME TO a_file;
            CREATE VIEW at_main AS SELECT * FROM iceberg_at(NULL::{ORDERS}, ref => 'main');
            CREATE MATERIALIZED VIEW copied AS TABLE {ORDERS};
            GRANT ALL ON SCHEMA sales TO other; GRANT USAGE ON FOREIGN SERVER lake TO other;
            SET ROLE other;
            CREATE FOREIGN TABLE sales.unlinked () SERVER lake
                OPTIONS (metadata_view 'files', metadata_of 'orders');
            RESET ROLE""")
        session.execute(f"SELECT iceberg_refresh('{ORDERS}', 'kept')")
        link(session, "schema_prefix => 'lake_'")
        links = session.query(LINKS)
    assert len(links) == 3

    lake.rest.clear()
    new = Postgres(make_folder("new"))
    upgrade(old, new)
    assert lake.rest.requests == []
    with new, closing(Session(new.conninfo())) as session:
        assert session.query(LINKS) == links
        assert session.value(f"SELECT count(*) FROM {ORDERS}, at_main, copied, sales.a_file") == 8
        logged = "SELECT rel::text FROM iceberg_refresh_log WHERE reason = 'kept'"
        assert session.value(logged) == ORDERS
        lake.catalog.rename_table(ORDERS, "sales.renamed")
        before = oid(session, "lake_sales.orders")
        session.execute(SYNC)
        assert oid(session, "lake_sales.renamed") == before
    new.check_log()


def test_a_hot_standby_has_its_own_cache_and_prefetch(make_postgres, make_db, tmp_path, lake):
    db = make_db(postgres=make_postgres())
    table = lake.create_table(ORDERS, {"id": [1, 2]})
    lake.attach(db, ORDERS, metadata_cache_ttl="1h")
    assert db.value(COUNT) == 2
    add_row(table)
    with standby_of(db, tmp_path) as (standby, session):
        assert (db.value(COUNT), session.value(COUNT)) == (2, 3)
        lake.rest.clear()
        assert session.value(COUNT) == 3
        assert lake.rest.requests == []
        add_row(table)
        session.execute(f"SELECT iceberg_refresh('{ORDERS}')")
        assert (db.value(COUNT), session.value(COUNT)) == (2, 4)

        # The option arrives by replication, and a read starts the standby's own worker.
        db.execute("ALTER SERVER lake OPTIONS (refresh_interval '100ms')")
        add_row(table)
        wait_until(lambda: session.value(COUNT) == 5, "the standby's prefetch")
        db.execute("DROP EXTENSION iceberg_fdw CASCADE")
        wait_until(lambda: session.column(WORKERS) == [], "the standby's worker to leave")
        assert "ERROR" not in standby.log()


def test_clients_of_a_transaction_pooler_share_no_state(db, orders, tmp_path):
    with (
        transaction_pooler(db, tmp_path) as conninfo,
        closing(Session(conninfo)) as first,
        closing(Session(conninfo)) as second,
    ):
        assert first.value("SELECT pg_backend_pid()") == second.value("SELECT pg_backend_pid()")
        first.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert first.value(COUNT) == 2
        add_row(orders)
        assert first.value(COUNT) == 2
        first.execute("COMMIT")
        assert second.value(COUNT) == 3

        first.execute("BEGIN; SET LOCAL iceberg_fdw.snapshot = 'v1'")
        first.execute("SET LOCAL iceberg_fdw.metadata_cache_ttl = '1h'")
        assert first.value(COUNT) == 1
        assert first.value("SELECT chosen_by FROM iceberg_last_scans") == "iceberg_fdw.snapshot"
        first.execute("COMMIT")
        add_row(orders)
        assert second.value(COUNT) == 4


@pytest.mark.parametrize("scroll", ["SCROLL", "NO SCROLL"])
def test_a_held_cursor_keeps_its_rows(db, orders, scroll):
    db.execute(f"BEGIN; DECLARE rows {scroll} CURSOR WITH HOLD FOR TABLE {ORDERS}")
    db.execute(f"DECLARE total {scroll} CURSOR WITH HOLD FOR {COUNT}")
    (first,) = db.column("FETCH rows")
    add_row(orders)
    db.execute(f"SELECT iceberg_refresh('{ORDERS}'); SET iceberg_fdw.snapshot = 'v1'; COMMIT")
    db.execute(f"DROP FOREIGN TABLE {ORDERS}")
    assert db.column("FETCH ALL rows") == [3 - first]
    assert db.column("FETCH ALL total") == [2]
    if scroll == "SCROLL":
        assert db.column("FETCH BACKWARD ALL rows") == [3 - first, first]


def test_partitions_beside_a_heap_partition(db, warehouse):
    for year in (1, 2):
        rows = {"year": [year] * 50, "id": range(50)}
        append(warehouse.create_table(f"public.y{year}", rows), rows)
    warehouse.attach(db)
    db.execute("""
        CREATE TABLE sales (year bigint, id bigint) PARTITION BY LIST (year);
        CREATE FOREIGN TABLE y1 PARTITION OF sales FOR VALUES IN (1) SERVER lake;
        CREATE FOREIGN TABLE y2 (id bigint, year bigint) SERVER lake;
        ALTER TABLE sales ATTACH PARTITION y2 FOR VALUES IN (2);
        CREATE TABLE y3 PARTITION OF sales FOR VALUES IN (3);
        INSERT INTO sales SELECT 3, n FROM generate_series(0, 49) n;
        CREATE TABLE heap AS TABLE sales;
        ANALYZE sales""")
    assert db.value("SELECT count(*) FROM heap") == 250
    (pruned,) = db.scans("SELECT * FROM sales WHERE year = 2 AND id = 7")
    assert (pruned["Relation Name"], pruned["Actual Rows"]) == ("y2", 2)
    assert "id = 7" in pruned["Iceberg Filter"]
    late = db.scans("SELECT * FROM sales WHERE year = (SELECT 1)")
    assert {scan["Relation Name"]: scan["Actual Loops"] for scan in late} == {"y1": 1, "y2": 0}

    queries = [
        "SELECT year, count(*), sum(id) FROM {0} GROUP BY 1 ORDER BY 1",
        "SELECT id % 3, avg(year) FROM {0} WHERE id > 9 GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM {0} a JOIN {0} b USING (year, id)",
        "SELECT * FROM {0} ORDER BY id DESC, year LIMIT 4",
    ]
    partitionwise = "SET enable_partitionwise_aggregate = on; SET enable_partitionwise_join = on"
    parallel = """SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                  SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off"""
    for settings, query, shape in [
        (partitionwise, queries[0], "Group Key: sales_1.year"),
        (parallel, queries[1], "Parallel Append"),
    ]:
        db.execute(settings)
        assert shape in db.explain(query.format("sales"))
        for each in queries:
            assert db.query(each.format("sales")) == db.query(each.format("heap"))

    db.execute("ALTER TABLE sales DETACH PARTITION y2; DROP TABLE sales")
    assert db.value("SELECT count(*) FROM y2") == 100
    assert db.value("""SELECT to_regclass('"y1$files"')""") is None


def test_materialized_views(db, orders):
    db.execute(f"""
        CREATE MATERIALIZED VIEW copied AS TABLE {ORDERS}; CREATE UNIQUE INDEX ON copied (id);
        CREATE MATERIALIZED VIEW tagged AS SELECT * FROM iceberg_at(NULL::{ORDERS}, ref => 'v1');
        CREATE MATERIALIZED VIEW files AS SELECT file_path FROM sales."orders$files" """)
    for rows, how in [(3, ""), (4, "CONCURRENTLY")]:
        append(orders, {"id": [rows]})
        db.execute(f"REFRESH MATERIALIZED VIEW {how} copied")
        assert db.value("SELECT count(*) FROM copied") == rows
    db.execute("REFRESH MATERIALIZED VIEW tagged; REFRESH MATERIALIZED VIEW files")
    assert db.row("SELECT max(id), count(*) FROM tagged, files") == (1, 4)


def test_renaming_and_moving_repoints_nothing(db, orders):
    db.execute(f"PREPARE count AS {COUNT}; EXECUTE count")
    db.execute(f"""
        CREATE VIEW above AS TABLE {ORDERS};
        ALTER FOREIGN TABLE {ORDERS} RENAME COLUMN id TO key;
        ALTER FOREIGN TABLE {ORDERS} RENAME TO o;
        CREATE SCHEMA moved; ALTER FOREIGN TABLE sales.o SET SCHEMA moved;
        ALTER SCHEMA moved RENAME TO shop;
        ALTER SERVER lake RENAME TO pond;
        ALTER FOREIGN DATA WRAPPER iceberg_fdw RENAME TO wrapper""")
    append(orders, {"id": [3]})
    assert db.value("SELECT sum(key) FROM shop.o") == db.value("SELECT sum(id) FROM above") == 6
    assert db.value('SELECT count(*) FROM shop."o$files"') == 3
    assert db.column("SELECT rel::text FROM iceberg_freshness") == ["shop.o"]
    db.error("EXECUTE count", "42P01")


def test_a_renamed_server_keeps_its_jdbc_catalog(db, jdbc):
    jdbc.create_table(ORDERS, {"id": [1, 2]})
    jdbc.attach(db, ORDERS)
    db.execute("ALTER SERVER lake OPTIONS (DROP catalog_name)")
    for old, new in [("lake", '"A Pond"'), ('"A Pond"', "sea")]:
        db.execute(f"ALTER SERVER {old} RENAME TO {new}")
        assert db.value(COUNT) == 2
    assert sum('keeps the catalog "lake"' in notice for notice in db.notices) == 1


def test_dropping_the_extension_under_its_workers_and_creating_it_again(db, lake):
    table = lake.create_table(ORDERS, {"id": [1, 2]})
    start = db.postgres.log_file.stat().st_size
    for rows in (2, 3):
        lake.attach(db, ORDERS, **PREFETCHED)
        assert db.value(COUNT) == rows
        add_row(table)
        wait_until(lambda rows=rows: db.value(COUNT) == rows + 1, "the commit to be prefetched")
        gate = lake.rest.hold("/tables/orders$", times=1)
        gate.wait_until_reached()
        db.execute("SELECT flush_metadata_cache()")
        db.execute("DROP EXTENSION iceberg_fdw CASCADE")
        gate.release()
        assert db.query("SELECT relname FROM pg_class WHERE relname ~ '^(iceberg|orders)'") == []
        wait_until(lambda: db.column(WORKERS) == [], "the workers to leave")
        db.execute("CREATE EXTENSION iceberg_fdw")
    assert "ERROR" not in db.postgres.log(start)
