"""The catalog in the database itself. test_catalogs.py has what holds for all catalogs."""

import pytest

from support.freshness import COUNT, ORDERS, add_row, create_pause, run_around
from support.jdbc import JdbcWarehouse, sql_catalog
from support.monitoring import standby_of
from support.process import wait_until
from support.warehouse import Warehouse, append

TABLES = "iceberg_catalog.iceberg_tables"
IMPORT = "IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public"


@pytest.fixture
def orders(db, jdbc):
    table = jdbc.create_table(ORDERS, {"id": [1, 2]})
    jdbc.attach(db, ORDERS, metadata_views="none")
    return table


def test_creating_the_catalog(db):
    owner, other = db.create_role("Lake Owner"), db.create_role("other")
    db.create_server("it's", catalog="jdbc", catalog_schema='My "Lake"')
    db.create_server("files", catalog="filesystem")
    db.create_foreign_table("t", "id int", server="it's")
    db.execute('ALTER SERVER "it\'s" OWNER TO "Lake Owner"')
    create = "SELECT iceberg_create_catalog('it''s')"
    assert create in db.error("TABLE t", "55000").hint
    db.error("SELECT iceberg_create_catalog('files')", "42809")
    db.error("SELECT iceberg_create_catalog('none')", "42704")
    other.error(create, "42501", "must be owner")
    owner.error(create, "42501", "database")

    db.execute(create)
    owner.execute(create)
    owners = """SELECT tableowner FROM pg_tables WHERE schemaname = 'My "Lake"'"""
    assert db.column(owners) == ["Lake Owner"] * 2
    db.error("TABLE t", "HV00R", '"catalog_name" is "it\'s"')
    db.error("ALTER SERVER files OPTIONS (catalog_name 'x')", "HV00D")


def test_tables_that_pyiceberg_made_in_both_layouts(db, tmp_path):
    catalog = sql_catalog(db, tmp_path, "theirs", "public")
    options = {"catalog": "jdbc", "catalog_schema": "public", "local_root": tmp_path}
    place = Warehouse(catalog, str(tmp_path), options)
    place.create_table(ORDERS, {"id": [1, 2]})
    place.create_table("sales.untyped", {"id": [3]})
    place.create_table("sales.europe.stores", {"id": [4]})
    place.create_table("sales-old.orders", {"id": [5]})
    catalog.engine.dispose()
    db.execute("""
        UPDATE iceberg_tables SET iceberg_type = NULL WHERE table_name = 'untyped';
        INSERT INTO iceberg_tables VALUES ('theirs', 'sales', 'seen', '/v.json', NULL, 'VIEW'),
                                          ('others', 'sales', 'orders', '/o.json', NULL, 'TABLE')
    """)
    place.attach(db, server="theirs")
    db.execute(IMPORT.replace("lake", "theirs"))
    assert db.row("SELECT (SELECT count(*) FROM orders), (TABLE untyped)") == (2, 3)
    assert any('"sales.seen"' in notice and "VIEW" in notice for notice in db.notices)
    listed = db.query("SELECT * FROM iceberg_tables('theirs') WHERE namespace <> 'sales'")
    assert sorted(listed) == [("sales-old", "orders"), ("sales.europe", "stores")]
    db.create_foreign_table("seen", "id int", server="theirs", namespace="sales")
    db.error("TABLE seen", "HV00R", "not an Iceberg table")
    db.create_foreign_table("dotted", "id int", server="theirs", namespace='"a.b"')
    db.error("TABLE dotted", "42602")

    for change in ["DROP iceberg_type", "DROP CONSTRAINT iceberg_tables_pkey"]:
        db.execute(f"ALTER TABLE iceberg_tables {change}")
        assert db.value("SELECT count(*) FROM orders") == 2
    db.execute("INSERT INTO iceberg_tables SELECT * FROM iceberg_tables")
    db.error("TABLE orders", "HV000", "2 rows")


def test_the_pointer_follows_the_statements_snapshot(db, orders):
    session = db.connect()
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1")
    snapshot = add_row(orders)
    assert db.value(COUNT) == 3
    session.execute(f"SAVEPOINT s; SELECT iceberg_refresh('{ORDERS}')")
    assert "keeps its state" in session.notices[-1]
    session.error(f"SELECT iceberg_wait_for('{ORDERS}', {snapshot})", "40001")
    session.execute("ROLLBACK TO s")
    assert session.scans(f"TABLE {ORDERS}")[0]["Pointer Source"] == "transaction"
    assert session.value(COUNT) == 2
    session.execute("COMMIT")
    assert db.value("SELECT snapshot_id FROM iceberg_freshness") == snapshot

    # A commit between planning and execution shows, as it does in a table of PostgreSQL's.
    create_pause(db)
    db.execute("CREATE FUNCTION planned() RETURNS int IMMUTABLE LANGUAGE sql RETURN pause()")
    late = f"SELECT ({COUNT}), (SELECT planned())"  # the planner takes subqueries in order
    assert run_around(db, session, late, lambda: add_row(orders)) == [(4, 0)]

    # One after the statement's start does not, although the table is first used later.
    db.execute(
        f"CREATE FUNCTION total(int) RETURNS bigint STABLE LANGUAGE plpgsql"
        f" AS 'BEGIN RETURN ({COUNT}); END'"
    )
    assert run_around(db, session, "SELECT total(pause())", lambda: add_row(orders)) == [(4,)]

    session.execute(f"BEGIN; UPDATE {TABLES} SET metadata_location = previous_metadata_location")
    assert (session.value(COUNT), db.value(COUNT)) == (4, 5)
    session.execute("ROLLBACK")
    assert session.value(COUNT) == 5


def test_readers_need_no_right_to_the_catalog_and_cannot_steer_it(db, orders):
    reader = db.create_role("reader")
    db.execute(f"GRANT USAGE ON SCHEMA sales TO reader; GRANT SELECT ON {ORDERS} TO reader")
    db.execute(f"ALTER TABLE {TABLES} ENABLE ROW LEVEL SECURITY")
    reader.execute("CREATE TEMP TABLE iceberg_tables (); SET search_path = pg_temp")
    assert reader.value(COUNT) == 2
    reader.error(f"TABLE {TABLES}", "42501")

    for change, problem in [
        (f"ALTER TABLE {TABLES} OWNER TO reader", 'belongs to "reader"'),
        (f"ALTER TABLE {TABLES} FORCE ROW LEVEL SECURITY", "row-level security"),
        (f"ALTER TABLE {TABLES} ALTER metadata_location TYPE int USING 1", "metadata_location"),
        (f"ALTER TABLE {TABLES} DROP table_name", "table_name"),
        (
            f"ALTER TABLE {TABLES} RENAME TO t; CREATE VIEW {TABLES} AS TABLE iceberg_catalog.t",
            "plain",
        ),
    ]:
        db.error(f"{change}; {COUNT}", "42809", problem)


def test_parallel_queries(db, orders):
    db.execute(
        f"CREATE FUNCTION total() RETURNS bigint STABLE PARALLEL RESTRICTED"
        f" LANGUAGE plpgsql AS 'BEGIN RETURN ({COUNT}); END'"
    )
    db.execute("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                  SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off""")
    append(orders, {"id": range(3, 100_001)})
    query = f"SELECT id, total() FROM {ORDERS} WHERE id % 50000 = 1"
    assert "Workers Launched" in db.explain(query, "ANALYZE")
    assert sorted(db.query(query)) == [(1, 100_000), (50_001, 100_000)]


def test_a_standby_sees_commits_as_they_are_replayed(make_postgres, make_db, make_folder):
    db = make_db(postgres=make_postgres())
    jdbc = JdbcWarehouse(db, make_folder())
    table = jdbc.create_table(ORDERS, {"id": [1, 2]})
    jdbc.attach(db, ORDERS)
    with standby_of(db, make_folder("standby")) as (_, standby):
        assert standby.value(COUNT) == 2
        add_row(table)
        wait_until(lambda: standby.value(COUNT) == 3, "the commit to be replayed")
    jdbc.stop()
