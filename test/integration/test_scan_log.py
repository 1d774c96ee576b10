"""iceberg_scan_log and iceberg_last_scans, who sees what in all the views, and the recipes."""

import re
from datetime import timedelta

import pytest

from support import CHECKOUT
from support.freshness import COUNT, ORDERS, add_row, in_background, set_ttl, wait_until_waiting
from support.monitoring import WRITERS, create_reader, current_id, declare_orders, wait_until_stored
from support.process import wait_until
from support.warehouse import append

ALL = f"SELECT * FROM {ORDERS}"
LOGGED = "SELECT count(*) FROM iceberg_scan_log"
STORED = "SELECT count(*) FROM iceberg_stored_scans"


def last_scans(session, columns="snapshot_id, rows"):
    return session.query(f"SELECT {columns} FROM iceberg_last_scans ORDER BY event_id")


def test_a_scan_tells_which_state_it_saw(db, warehouse):
    table = declare_orders(db, warehouse)
    first, location = current_id(table), table.metadata_location
    db.execute("SET application_name = 'report'; SET compute_query_id = on")
    started, query_id = set_ttl(db).row(f"""
        SELECT statement_timestamp(), query_id FROM {ORDERS}, pg_stat_activity
        WHERE pid = pg_backend_pid() AND id = 2""")
    (scan,) = db.dicts("SELECT * FROM iceberg_last_scans")
    assert db.dicts("SELECT * FROM iceberg_scan_log") == [scan]
    assert scan.pop("event_id") > 0
    assert scan.pop("logged_at") > started
    assert scan.pop("bytes") > 0
    assert location.endswith(scan.pop("metadata_location").removeprefix("file://"))
    assert scan == {
        "statement_start": started,
        "rel": ORDERS,
        "schema_name": "sales",
        "table_name": "orders",
        "metadata_view": None,
        "role_name": "postgres",
        "application_name": "report",
        "pid": db.pid,
        "query_id": query_id,
        "snapshot_id": first,
        "chosen_by": None,
        "pointer_age": timedelta(0),
        "pointer_source": "version file",
        "ttl": timedelta(hours=1),
        "files": 1,
        "rows": 1,
    }

    second = add_row(table)
    db.execute(ALL)
    db.connect().execute(ALL)
    columns = "snapshot_id, pointer_source, pointer_age > '0', rows"
    assert last_scans(db, columns) == [(first, "cache", True, 2)]
    assert db.column("SELECT snapshot_id FROM iceberg_scan_log ORDER BY event_id") == [
        first,
        first,
        second,
    ]
    assert db.value(STORED) == 0


def test_every_kind_of_scan_is_logged_once(db, warehouse):
    table = declare_orders(db, warehouse)
    old, new = current_id(table), add_row(table)
    at = f"iceberg_at(NULL::{ORDERS}, %s)"
    db.execute("SET enable_material = off; SET enable_memoize = off")
    for sql, expected in {
        f"{ALL} LIMIT 1": [(new, 1)],
        f"SELECT sum(id) FROM {ORDERS}": [(new, 1)],
        f"{ALL} UNION ALL {ALL} WHERE id = 1": [(new, 3), (new, 1)],
        f"SELECT ({ALL} WHERE id = n) FROM generate_series(1, 5) n": [(new, 2)],
        f"SELECT * FROM {at % old}": [(old, 2)],
        f"SELECT {at % old}": [(old, 2)],
        'TABLE sales."orders$snapshots"': [(new, 2)],
        f"EXPLAIN ANALYZE {ALL}": [(new, 3)],
        f"BEGIN; DECLARE held CURSOR WITH HOLD FOR {ALL}; COMMIT": [(new, 3)],
    }.items():
        before = db.value(LOGGED)
        db.execute(sql)
        assert (last_scans(db), db.value(LOGGED) - before) == (expected, len(expected)), sql

    before = db.value(LOGGED)
    db.explain(ALL)
    assert db.value(LOGGED) == before
    db.execute(f'SELECT FROM {at % old} UNION ALL SELECT FROM sales."orders$files"')
    assert last_scans(db, "chosen_by, metadata_view") == [("iceberg_at", None), (None, "files")]


def test_a_cursors_scan_belongs_to_the_statement_that_opened_it(db, warehouse):
    table = declare_orders(db, warehouse)
    first = current_id(table)
    db.execute("BEGIN")
    db.execute(f"DECLARE c CURSOR FOR {ALL}")
    declared = db.value("SELECT statement_timestamp()")
    db.execute("FETCH c")
    add_row(table)
    db.execute("COMMIT")
    ((snapshot, rows, started),) = last_scans(db, "snapshot_id, rows, statement_start")
    assert (snapshot, rows, started < declared) == (first, 1, True)


def test_the_extended_protocol_logs_a_scan_before_its_portal_ends(db, warehouse):
    declare_orders(db, warehouse)
    session = db.connect()
    session.execute("BEGIN")
    result = session.connection.pgconn.exec_params(f"{ALL} WHERE id > $1".encode(), [b"0"])
    assert result.ntuples == 2
    assert db.column("SELECT rows FROM iceberg_scan_log") == [2]
    assert len(last_scans(session)) == 1
    session.execute("COMMIT")
    assert db.value(LOGGED) == 1


def test_rechecking_a_locked_row_is_no_further_scan(db, warehouse):
    declare_orders(db, warehouse)
    db.execute("CREATE TABLE local AS SELECT 1::bigint AS id, 0 AS n")
    session = db.connect()
    db.execute("BEGIN; UPDATE local SET n = n + 1")
    update = f"UPDATE local SET n = n + 1 FROM {ORDERS} o WHERE o.id = local.id"
    updating = in_background(session.execute, update)
    wait_until_waiting(db.connect(), [session], "Lock")
    db.execute("COMMIT")
    assert updating.result().rowcount == 1
    assert db.value(LOGGED) == 1


def test_the_leader_logs_a_parallel_scan_with_its_workers_counts(db, warehouse):
    table = declare_orders(db, warehouse)
    for _ in range(3):
        append(table, {"id": list(range(20_000))})
    db.execute("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                  SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off""")
    assert re.search(r"Workers Launched: [1-9]", db.explain(ALL, "ANALYZE"))
    assert db.query("SELECT pid, files, rows FROM iceberg_scan_log") == [(db.pid, 4, 60_002)]


def test_a_busy_server_does_not_push_out_my_last_statement(db, warehouse):
    table = declare_orders(db, warehouse, metadata_cache_ttl="1h")
    db.execute(ALL)
    busy = db.connect()
    busy.execute(f"""DO $$ BEGIN FOR i IN 1..12000 LOOP
                         PERFORM FROM {ORDERS} LIMIT 0;
                     END LOOP; END $$""")
    assert db.value(f"{LOGGED} WHERE pid = pg_backend_pid()") == 0
    assert 4000 < db.value(LOGGED) < 12000
    assert last_scans(db) == [(current_id(table), 2)]
    assert len(last_scans(busy)) == 1000


def test_stored_scans_outlast_a_restart_but_not_their_retention(make_postgres, make_db, warehouse):
    postgres = make_postgres({"iceberg_fdw.scan_log_retention": "7d"})
    db = make_db(postgres=postgres)
    declare_orders(db, warehouse)
    db.execute("BEGIN READ ONLY")
    for count in range(1, 101):
        db.execute(ALL)
        assert db.value(LOGGED) == count
    db.execute("ROLLBACK")
    before = db.query("SELECT * FROM iceberg_scan_log ORDER BY event_id")
    wait_until(lambda: db.value(STORED) > 0)
    postgres.restart()
    db = db.connect()
    assert db.query("SELECT * FROM iceberg_scan_log ORDER BY event_id") == before

    db.execute(f"SET iceberg_fdw.scan_log_retention = '1s'; {ALL}")
    wait_until_stored(db)
    wait_until(lambda: db.value(LOGGED) == 100)
    wait_until(lambda: db.value(WRITERS) == 0)
    db.execute("SELECT flush_metadata_cache()")
    wait_until(lambda: db.value(STORED) == 100)


@pytest.fixture
def two_tables(make_db, warehouse):
    """Alice and Bob have read orders, and the superuser has read and refreshed a secret table."""
    db = make_db(extension=False)
    db.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC")
    db.execute("CREATE EXTENSION iceberg_fdw")
    db.execute("ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM PUBLIC")
    db.execute(f"ALTER DATABASE {db.name} SET iceberg_fdw.scan_log_retention = '1h'")
    declare_orders(db, warehouse)
    db.create_foreign_table("sales.secret", "id bigint, gone text", table="orders")
    alice = create_reader(db, "alice", ORDERS)
    alice.execute(ALL)
    create_reader(db, "bob", ORDERS).execute(ALL)
    db.connect().execute(
        "SELECT id, iceberg_refresh('sales.secret', 'merger') FROM sales.secret LIMIT 1"
    )
    db.execute("SELECT flush_metadata_cache('public')")
    wait_until_stored(db)

    # These stay in the queues alone.
    db.execute("SET iceberg_fdw.refresh_log_retention = 0")
    db.execute("SELECT id, iceberg_refresh('sales.secret', 'merger') FROM sales.secret LIMIT 1")
    db.execute(ALL)
    return db, alice


def test_a_role_sees_its_tables_and_its_own_scans(two_tables):
    db, alice = two_tables
    for source in ["iceberg_freshness", "iceberg_refresh_log", "iceberg_queued_refreshes(false)"]:
        assert alice.column(f"SELECT table_name FROM {source}") == ["orders"]
    for source in ["iceberg_scan_log", "iceberg_queued_scans(false)", "iceberg_last_scans"]:
        assert alice.query(f"SELECT role_name, table_name FROM {source}") == [("alice", "orders")]
    secret = "'sales.secret'::regclass"
    assert alice.query(f"SELECT * FROM iceberg_table_freshness({secret})") == []
    assert alice.value(f"SELECT iceberg_schema_drift({secret})") is None
    for table in ["iceberg_stored_refreshes", "iceberg_stored_scans"]:
        alice.error(f"TABLE {table}", "42501")
        alice.error(f"DELETE FROM {table}", "42501")

    db.execute("SET ROLE alice")
    assert last_scans(db) == []
    db.execute(f"RESET ROLE; REVOKE SELECT ON {ORDERS} FROM alice")
    for view in ["freshness", "refresh_log", "scan_log", "last_scans"]:
        assert alice.query(f"TABLE iceberg_{view}") == []


def test_pg_monitor_sees_all(two_tables):
    db, _ = two_tables
    monitor = db.create_role("monitor", "IN ROLE pg_monitor")
    for view, count in {"freshness": 2, "refresh_log": 5, "scan_log": 5}.items():
        rows = f"SELECT * FROM iceberg_{view} ORDER BY 1"
        assert monitor.query(rows) == db.query(rows)
        assert len(monitor.query(rows)) == count
    drift = "SELECT schema_drift FROM iceberg_freshness WHERE table_name = 'secret'"
    assert monitor.value(drift) == '"gone" was dropped'


def test_a_filter_is_shown_no_hidden_row(two_tables):
    _, alice = two_tables
    alice.execute("""CREATE FUNCTION pg_temp.shown(text) RETURNS boolean COST 0.0001
                     LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '%', $1; RETURN true; END $$""")
    alice.execute("SELECT FROM iceberg_refresh_log WHERE pg_temp.shown(table_name)")
    alice.execute("SELECT FROM iceberg_scan_log WHERE pg_temp.shown(role_name)")
    alice.execute("SELECT FROM iceberg_freshness WHERE pg_temp.shown(state)")
    assert [notice.message for notice in alice.notices] == ["orders", "alice", "fresh"]


def test_the_recipes_work(db, warehouse):
    page = (CHECKOUT / "docs" / "monitoring.md").read_text()
    dashboard, promise, alert, keep_scans, seen, happened, last, health = re.findall(
        r"```sql\n(.*?)```", page, re.DOTALL
    )
    table = warehouse.create_table("analytics.orders", {"id": [1, 2]})
    warehouse.attach(db, "analytics.orders", metadata_cache_ttl="1h")
    db.create_role("dashboard", "IN ROLE pg_read_all_data")
    db.execute(promise)
    db.execute(keep_scans)
    reader = db.connect("dashboard")
    query = COUNT.replace("sales", "analytics")
    old = current_id(table)
    reader.execute(query)
    assert db.query(alert) == []

    new = add_row(table)
    db.execute("SELECT pg_sleep(0.02)")
    reader.execute(query)
    assert [(row[1], row[3]) for row in reader.query(last)] == [(old, "cache")]
    db.execute("SELECT iceberg_refresh('analytics.orders', 'numbers look low')")
    reader.execute(query)
    db.execute("ALTER FOREIGN TABLE analytics.orders OPTIONS (SET visibility_sla '10ms')")
    assert db.row(dashboard)[:3] == ("analytics.orders", "stale", new)
    assert db.row(alert)[1].startswith("a scan missed a commit by ")

    newest = add_row(table)
    db.execute("SELECT iceberg_refresh('analytics.orders')")
    assert db.row(dashboard)[1] == "fresh"
    assert db.row(alert)[1].startswith("a scan missed a commit by ")
    review = [(row[0], row[1], row[-1] > timedelta(milliseconds=20)) for row in db.query(seen)]
    assert review == [(old, 2, True), (new, 1, False)]
    assert [row[3:6] for row in db.query(happened)] == [
        (None, None, old),
        ("numbers look low", old, new),
        (None, new, newest),
    ]
    assert len(db.query(health)) == 4
    wait_until_stored(db)
    assert db.value(STORED) == 3
