"""iceberg_refresh_log: what it records, and what its events survive."""

from datetime import timedelta

import pytest

from support.catalog_proxy import LOAD_TABLE
from support.freshness import COUNT, ORDERS, add_row, in_background
from support.monitoring import (
    WRITERS,
    create_reader,
    current_id,
    declare_orders,
    events,
    freshness,
    standby_of,
    wait_until_stored,
)
from support.process import wait_until

REFRESH = f"SELECT iceberg_refresh('{ORDERS}', %s)"
REASONS = "SELECT reason FROM iceberg_refresh_log WHERE trigger = 'refresh' ORDER BY event_id"
STORED = "SELECT count(*) FROM iceberg_stored_refreshes"


def lost(db):
    return dict(db.query("SELECT queue, lost FROM iceberg_log_stats"))


def test_refreshes_flushes_and_changes_are_logged_once(db, warehouse):
    table = declare_orders(db, warehouse)
    alice = create_reader(db, "alice", ORDERS)
    alice.execute("SET application_name = 'loader'")
    first = current_id(table)
    db.execute(COUNT)
    db.execute(COUNT)
    second = add_row(table)
    for session in [in_background(db.connect().execute, COUNT) for _ in range(5)]:
        session.result()
    third = add_row(table)
    start = db.value("SELECT clock_timestamp()")
    alice.execute(REFRESH, ["nightly load"])
    db.execute(COUNT)
    db.execute(REFRESH, [None])
    db.execute("SELECT flush_metadata_cache('sales', 'orders')")
    db.execute("SELECT flush_metadata_cache('public')")
    db.execute(COUNT)
    assert events(db, "trigger, table_name, snapshot_before, snapshot_after") == [
        ("query", "orders", None, first),
        ("query", "orders", first, second),
        ("refresh", "orders", second, third),
        ("refresh", "orders", third, third),
        ("flush", "orders", third, None),
        ("flush", None, None, None),
    ]
    (event,) = db.dicts("SELECT * FROM iceberg_refresh_log WHERE reason = 'nightly load'")
    assert (event["role_name"], event["application_name"]) == ("alice", "loader")
    assert (event["rel"], event["pid"], event["error"]) == (ORDERS, alice.pid, None)
    assert timedelta(0) < event["duration"] < event["logged_at"] - start


def test_a_change_is_logged_by_whatever_noticed_it(db, warehouse):
    table = declare_orders(db, warehouse, metadata_cache_ttl="1h")
    first = current_id(table)
    db.execute(COUNT)
    second = add_row(table)
    db.execute(f"SELECT iceberg_wait_for('{ORDERS}', {second})")
    db.execute(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (ADD refresh_interval '100ms'); {COUNT}")
    third = add_row(table)
    wait_until(lambda: len(events(db)) == 3)
    assert events(db) == [
        ("query", None, first),
        ("wait", first, second),
        ("prefetch", second, third),
    ]
    assert freshness(db)["refresh_interval"] == timedelta(milliseconds=100)


def test_failures_are_logged_without_secrets(db, lake):
    lake.require_token("static-token-5f1c")
    table = declare_orders(db, lake)
    body = b'{"error": {"message": "bad token static-token-5f1c", "type": "X", "code": 403}}'
    lake.rest.fail(403, LOAD_TABLE, body=body)
    by_query = db.error(f"{COUNT} WHERE 'private literal' <> ''")
    db.error(f"SELECT iceberg_refresh('{ORDERS}', 'retry')")
    lake.rest.reset()
    lake.s3.fail(403, r"\.avro")
    by_storage = db.error(f"SELECT iceberg_refresh('{ORDERS}', 'again')")
    assert events(db, "trigger, reason, snapshot_after, error_code, error") == [
        ("query", None, None, by_query.sqlstate, by_query.message),
        ("refresh", "retry", None, by_query.sqlstate, by_query.message),
        ("refresh", "again", current_id(table), by_storage.sqlstate, by_storage.message),
    ]
    assert freshness(db)["state"] == "failing"
    shown = str([events(db, "*"), freshness(db)])
    for secret in ["5f1c", "private literal", lake.mapping_options["aws_secret_access_key"]]:
        assert secret not in shown


def test_giving_up_on_the_catalog_is_an_event_but_no_verdict(db, lake):
    declare_orders(db, lake)
    gate = lake.rest.hold(LOAD_TABLE)
    session = db.connect()
    waiting = in_background(session.error, COUNT, "57014")
    gate.wait_until_reached()
    db.execute("SELECT pg_cancel_backend(%s)", [session.pid])
    waiting.result()
    gate.release()
    assert events(db, "trigger, error_code") == [("query", "57014")]
    assert freshness(db)["state"] == "never read"


def test_events_survive_rollback_read_only_and_restart(make_postgres, make_db, warehouse):
    postgres = make_postgres()
    db = make_db(postgres=postgres)
    declare_orders(db, warehouse)
    db.execute(f"ALTER DATABASE {db.name} SET default_transaction_read_only = on")
    db.execute("BEGIN READ ONLY")
    db.execute(COUNT)
    db.execute(REFRESH, ["rolled back"])
    assert db.value("SELECT pg_current_xact_id_if_assigned()") is None
    db.execute("ROLLBACK")
    db.execute(REFRESH, ["just before the restart"])
    before = events(db, "*")
    postgres.restart()
    db = db.connect()
    assert events(db, "*") == before
    db.execute(REFRESH, ["after it"])
    assert db.column(REASONS) == ["rolled back", "just before the restart", "after it"]


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_an_event_shows_once_before_and_after_it_is_stored(db, warehouse, isolation):
    table = declare_orders(db, warehouse)
    blocker, reader = db.connect(), db.connect()
    blocker.execute("BEGIN; LOCK iceberg_stored_refreshes IN SHARE MODE")
    reader.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    db.execute(COUNT)
    expected = [("query", None, current_id(table))]
    assert (events(reader), db.value(STORED)) == (expected, 0)
    blocker.execute("COMMIT")
    wait_until_stored(db)
    assert (events(reader), db.value(STORED)) == (expected, 1)


def test_each_database_has_its_own_log(db, make_db, warehouse):
    other = make_db()
    declare_orders(db, warehouse)
    other.execute("SELECT flush_metadata_cache()")
    db.execute(REFRESH, ["here"])
    assert (events(db, "trigger"), events(other, "trigger")) == ([("refresh",)], [("flush",)])


def test_expired_events_are_hidden_and_then_deleted(db, warehouse):
    declare_orders(db, warehouse)
    db.execute(REFRESH, ["default"])
    kept = db.value("SELECT expires_at - logged_at FROM iceberg_stored_refreshes")
    assert abs(kept - timedelta(days=30)) < timedelta(minutes=1)
    db.execute("SET iceberg_fdw.refresh_log_retention = '1s'")
    db.execute(REFRESH, ["short"])
    wait_until(lambda: db.column(REASONS) == ["default"])
    db.execute("SET iceberg_fdw.refresh_log_retention = 0")
    db.execute(REFRESH, ["in memory"])
    db.execute("RESET iceberg_fdw.refresh_log_retention")
    db.execute(REFRESH, ["last"])
    assert db.column(REASONS) == ["default", "in memory", "last"]
    assert sorted(db.column("SELECT reason FROM iceberg_stored_refreshes")) == ["default", "last"]

    alice = create_reader(db, "alice", ORDERS)
    alice.execute(COUNT)
    alice.error("SET iceberg_fdw.refresh_log_retention = 0", "42501")


def test_without_a_worker_slot_losses_are_counted_apart(make_postgres, make_db, warehouse):
    postgres = make_postgres({"max_worker_processes": "0", "iceberg_fdw.metadata_cache_size": "0"})
    db = make_db(postgres=postgres)
    declare_orders(db, warehouse)
    db.create_foreign_table("sales.absent", "id bigint")
    db.execute(REFRESH, ['say "a"\nLOG: b'])
    assert 'reason="say \\x22a\\x22\\x0aLOG: b"' in postgres.log()

    db.execute("""DO $$ BEGIN FOR i IN 1..4000 LOOP
                      BEGIN PERFORM FROM sales.absent; EXCEPTION WHEN OTHERS THEN END;
                  END LOOP; END $$""")
    failures = db.value("SELECT count(error) FROM iceberg_refresh_log")
    assert 0 < failures < 4000
    assert lost(db) == {"manual": 0, "automatic": 4000 - failures, "scans": 0}
    assert db.column(REASONS) == ['say "a"\nLOG: b']

    db.execute(f"SELECT iceberg_refresh('{ORDERS}', repeat('€', 900)) FROM generate_series(1, 200)")
    reasons = db.column(REASONS)
    assert set(reasons) == {"€" * 666}
    assert lost(db)["manual"] == 201 - len(reasons) > 0
    assert db.value(STORED) == 0


def test_a_standby_shows_its_own_events_beside_the_primarys(db, warehouse, make_folder):
    declare_orders(db, warehouse)
    db.execute(REFRESH, ["on the primary"])
    with standby_of(db, make_folder("standby")) as (standby, session):
        session.execute(REFRESH, ["on the standby"])
        assert session.column(REASONS) == ["on the primary", "on the standby"]
        assert freshness(session)["state"] == "fresh"
        assert 'trigger=refresh schema="sales" table="orders" role="postgres"' in standby.log()
        assert 'reason="on the standby"' in standby.log()
        assert "ERROR" not in standby.log()
    assert db.column(REASONS) == ["on the primary"]


def test_a_restored_log_finds_its_tables_by_name(db, make_db, warehouse):
    declare_orders(db, warehouse)
    db.create_foreign_table("sales.gone", "id bigint", table="orders")
    create_reader(db, "alice", ORDERS, "sales.gone")
    db.execute(REFRESH, ["kept"])
    db.execute("SELECT iceberg_refresh('sales.gone', 'dropped')")
    db.execute("DROP FOREIGN TABLE sales.gone")

    target = make_db(extension=False)
    target.psql(db.run("pg_dump"))
    target.execute(REFRESH, ["new"])
    assert target.column(REASONS) == ["kept", "dropped", "new"]
    assert events(target.connect("alice"), "rel, reason") == [(ORDERS, "kept"), (ORDERS, "new")]


def test_an_ordinary_role_dumps_without_the_logs(db):
    db.execute("SELECT flush_metadata_cache()")
    db.create_role("alice")
    dump = db.run("pg_dump", "--username=alice", "--exclude-table-data=*.iceberg_stored_*")
    assert "CREATE EXTENSION" in dump
    copied = [line.split()[1] for line in dump.splitlines() if line.startswith("COPY ")]
    assert copied == ["public.iceberg_linked_namespaces", "public.iceberg_linked_servers"]


def test_the_writer_is_in_nobodys_way(make_db, warehouse):
    db, other = make_db(extension=False), make_db()
    db.execute('CREATE SCHEMA "odd ""name"; CREATE EXTENSION iceberg_fdw SCHEMA "odd ""name"')
    db.execute('SET search_path = "odd ""name"')
    declare_orders(db, warehouse)
    offset = db.postgres.log_file.stat().st_size
    db.execute(REFRESH, ["stored"])
    assert db.value(STORED) == 1
    db.execute(f"{COUNT}; DROP EXTENSION iceberg_fdw CASCADE")
    wait_until(lambda: db.value(WRITERS) == 0)

    other.execute("SELECT flush_metadata_cache()")
    other.close()
    db.execute(f"DROP DATABASE {other.name}")
    assert "ERROR" not in db.postgres.log(offset)
