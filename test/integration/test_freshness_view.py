"""iceberg_freshness, iceberg_health and iceberg_cache_stats."""

from datetime import UTC, datetime, timedelta

import pytest
from pyiceberg.types import ListType, LongType, StringType

from support.catalog_proxy import LOAD_TABLE
from support.freshness import COUNT, ORDERS, add_row, cache_stats, in_background, set_ttl
from support.monitoring import create_reader, current_id, declare_orders, events, freshness
from support.spec_table import SpecTable, field
from support.warehouse import append


def set_option(db, option, value, action="ADD"):
    db.execute(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS ({action} {option} '{value}')")


def verdict(db, promise):
    row = freshness(db)
    return row["state"], row[f"{promise}_met"]


@pytest.mark.parametrize("cache", ["on", "off"])
def test_a_row_tells_what_was_seen_without_a_request(db, lake, cache):
    table = declare_orders(db, lake, visibility_sla="1min")
    db.execute(f"SET iceberg_fdw.metadata_cache_enabled = {cache}")
    row = freshness(db)
    assert (row["state"], row["snapshot_id"], row["last_checked_at"]) == ("never read", None, None)

    before = db.value("SELECT clock_timestamp()")
    db.execute(COUNT)
    first = freshness(db)
    db.execute(COUNT)
    lake.rest.clear()
    lake.s3.clear()
    row = freshness(db)
    assert lake.rest.requests == lake.s3.requests == []
    committed = datetime.fromtimestamp(table.current_snapshot().timestamp_ms / 1000, UTC)
    assert (row["state"], row["snapshot_id"]) == ("fresh", current_id(table))
    assert (row["schema_name"], row["table_name"]) == ("sales", "orders")
    assert row["committed_at"] == committed
    assert before < row["first_seen_at"] == first["first_seen_at"] < row["last_checked_at"]
    assert row["lag"] == row["first_seen_at"] - committed
    assert (row["ttl"], row["visibility_sla"]) == (timedelta(0), timedelta(minutes=1))
    assert row["last_error"] is row["schema_drift"] is row["refresh_interval"] is None
    assert db.value("SELECT count(*) FROM iceberg_freshness") == 1


def test_a_cached_read_is_no_check(db, warehouse):
    declare_orders(db, warehouse, metadata_cache_ttl="1h")
    db.execute(COUNT)
    first = freshness(db)
    db.execute(COUNT)
    row = freshness(db)
    assert row["last_checked_at"] == first["last_checked_at"]
    assert row["last_read_at"] > first["last_read_at"]
    assert row["ttl"] == timedelta(hours=1)


def test_a_rarely_read_table_with_ttl_0_raises_no_alarm(db, warehouse):
    table = declare_orders(db, warehouse, visibility_sla="1ms")
    db.execute(COUNT)
    add_row(table)
    db.execute("SELECT pg_sleep(0.02)")
    assert verdict(db, "visibility_sla") == ("fresh", True)
    db.execute(COUNT)
    assert verdict(db, "visibility_sla") == ("fresh", True)
    assert freshness(db)["lag"] > timedelta(milliseconds=20)


def test_a_scan_that_missed_a_commit_breaks_the_sla(db, warehouse):
    table = declare_orders(db, warehouse, visibility_sla="10ms", metadata_cache_ttl="1h")
    db.execute(COUNT)
    add_row(table)
    db.execute("SELECT pg_sleep(0.02)")
    assert db.value(COUNT) == 2
    assert verdict(db, "visibility_sla") == ("fresh", None)

    add_row(table)  # the oldest commit that was missed counts, not the newest
    db.execute(f"SELECT iceberg_refresh('{ORDERS}')")
    assert verdict(db, "visibility_sla") == ("stale", False)
    assert freshness(db)["missed_by"] > timedelta(milliseconds=20)
    assert events(db, "missed_by")[-1] == (freshness(db)["missed_by"],)
    set_option(db, "visibility_sla", "1h")
    assert verdict(db, "visibility_sla") == ("fresh", True)

    set_option(db, "visibility_sla", "10ms", "SET")
    add_row(table)
    db.execute(f"SELECT pg_sleep(0.02), iceberg_refresh('{ORDERS}')")
    assert verdict(db, "visibility_sla") == ("fresh", True)


def test_another_mappings_older_pointer_is_a_miss_and_no_change(db, lake):
    table = declare_orders(db, lake, visibility_sla="10ms")
    first = current_id(table)
    alice = set_ttl(create_reader(db, "alice", ORDERS))
    db.create_user_mapping("lake", "alice", **lake.mapping_options)
    alice.execute(COUNT)
    second = add_row(table)
    db.execute(COUNT)
    db.execute("SELECT pg_sleep(0.02)")
    assert alice.value(COUNT) == 2
    assert verdict(db, "visibility_sla") == ("stale", False)
    assert events(db) == [("query", None, first), ("query", first, second)]


def test_a_late_reply_does_not_take_the_row_back(db, lake):
    table = declare_orders(db, lake)
    db.execute(COUNT)
    gate = lake.rest.hold(LOAD_TABLE, times=1)
    slow = in_background(db.connect().value, COUNT)
    gate.wait_until_reached()
    newer = add_row(table)
    db.execute(COUNT)
    gate.release()
    assert slow.result() == 2
    assert freshness(db)["snapshot_id"] == newer
    assert len(events(db)) == 2


def test_a_stalled_writer_raises_an_alarm_once_it_is_seen(db, warehouse):
    declare_orders(db, warehouse, max_snapshot_age="1h")
    db.execute(COUNT)
    assert verdict(db, "max_snapshot_age") == ("fresh", True)

    row = freshness(db)
    age_at_check = (row["last_checked_at"] - row["committed_at"]) // timedelta(milliseconds=1)
    set_option(db, "max_snapshot_age", age_at_check + 1)
    db.execute("SELECT pg_sleep(0.01)")
    assert verdict(db, "max_snapshot_age") == ("fresh", None)
    db.execute(COUNT)
    assert verdict(db, "max_snapshot_age") == ("stale", False)


def test_a_table_is_judged_by_the_snapshot_that_its_options_choose(db, warehouse):
    table = declare_orders(db, warehouse, max_snapshot_age="1ms")
    first = current_id(table)
    table.manage_snapshots().create_branch(first, "audit").commit()
    on_branch = append(table, [{"id": 7}], branch="audit")
    on_main = add_row(table)
    db.execute(COUNT)
    assert freshness(db)["snapshot_id"] == on_main

    set_option(db, "ref", "audit")
    assert freshness(db)["state"] == "never read"
    db.execute(COUNT)
    assert freshness(db)["snapshot_id"] == on_branch

    db.execute(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (DROP ref, ADD snapshot_id '{first}')")
    db.execute(COUNT)
    assert freshness(db)["snapshot_id"] == first
    assert verdict(db, "max_snapshot_age") == ("fresh", None)


def test_a_rollback_is_a_new_commit(db, warehouse):
    table = declare_orders(db, warehouse)
    first = current_id(table)
    second = add_row(table)
    db.execute(COUNT)
    committed = freshness(db)["committed_at"]
    table.manage_snapshots().rollback_to_snapshot(first).commit()
    db.execute(COUNT)
    assert events(db)[-1] == ("query", second, first)
    assert freshness(db)["committed_at"] > committed


def test_failing_lasts_until_the_catalog_answers(db, lake):
    table = declare_orders(db, lake, metadata_cache_ttl="1h")
    db.execute(f"SET iceberg_fdw.max_retries = 0; {COUNT}")
    lake.rest.fail(503, LOAD_TABLE, times=1)
    report = db.error(f"SELECT iceberg_refresh('{ORDERS}')")
    db.execute(COUNT)
    row = freshness(db)
    assert (row["state"], row["snapshot_id"]) == ("failing", current_id(table))
    assert (row["last_error_code"], row["last_error"]) == (report.sqlstate, report.message)

    set_ttl(db, "0").execute(COUNT)
    row = freshness(db)
    assert (row["state"], row["last_error"]) == ("fresh", report.message)


def test_a_stale_read_during_an_outage_is_failing(db, lake):
    declare_orders(db, lake, stale_if_error="1h")
    db.execute(f"SET iceberg_fdw.max_retries = 0; {COUNT}")
    lake.rest.fail(503, LOAD_TABLE)
    assert db.value(COUNT) == 2
    assert freshness(db)["state"] == "failing"
    assert db.value("SELECT pointer_source FROM iceberg_last_scans") == "stale"
    assert events(db, "error IS NOT NULL") == [(False,), (True,)]


@pytest.mark.parametrize("cache", ["on", "off"])
def test_schema_drift_shows_until_it_is_synced(db, warehouse, cache):
    db.execute(f"SET iceberg_fdw.metadata_cache_enabled = {cache}")
    table = warehouse.create_table(ORDERS, {"id": [1], "old": ["a"], "tags": [["x"]], "n": [1]})
    warehouse.attach(db, ORDERS)
    assert freshness(db)["schema_drift"] is None
    with table.update_schema() as update:
        update.delete_column("old").rename_column("n", "number").add_column("note", StringType())
        update.add_column("sizes", ListType(100, LongType(), element_required=False))
    db.execute(COUNT)
    db.execute("SELECT flush_metadata_cache()")
    assert freshness(db)["schema_drift"] == (
        '"old" was dropped, "number" was renamed, "note" was added, "sizes" was added'
    )
    db.execute(f"SELECT iceberg_sync_schema('{ORDERS}')")
    assert freshness(db)["schema_drift"] is None


def test_more_tables_than_a_transaction_can_lock(make_postgres, make_db, warehouse):
    settings = {"max_locks_per_transaction": "10", "max_connections": "10"}
    db = make_db(postgres=make_postgres(settings))
    declare_orders(db, warehouse, metadata_views="none", metadata_cache_ttl="1h")
    db.execute("""DO $$ BEGIN FOR i IN 1..2000 LOOP
                      EXECUTE format('CREATE FOREIGN TABLE t%s (id bigint) SERVER lake
                                      OPTIONS (namespace ''sales'', "table" ''orders'')', i);
                      EXECUTE format('SELECT FROM t%s LIMIT 0', i);
                      COMMIT;
                  END LOOP; END $$""")
    db.execute("BEGIN")
    states = "SELECT state, count(*), count(schema_drift) FROM iceberg_freshness GROUP BY 1"
    assert sorted(db.query(states)) == [("fresh", 2000, 0), ("never read", 1, 0)]
    assert db.value("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()") < 50
    db.execute("COMMIT")

    db.execute("SELECT flush_metadata_cache()")
    assert db.value("SELECT count(*) FROM iceberg_refresh_log WHERE trigger = 'flush'") == 2000


def health(session):
    rows = session.dicts(f"SELECT * FROM iceberg_health('{ORDERS}')")
    return {row.pop("check_name"): row for row in rows}


def test_health_counts_what_the_manifests_hold(db, warehouse):
    table = declare_orders(db, warehouse)
    assert all(check["healthy"] for check in health(db).values())
    add_row(table)
    add_row(table)
    sizes = [task.file.file_size_in_bytes for task in table.scan().plan_files()]
    checks = health(db)
    assert {name: (c["value"], c["threshold"], c["healthy"]) for name, c in checks.items()} == {
        "average_file_size": (sum(sizes) // 3, 64 * 1024 * 1024, False),
        "snapshots": (3, 1000, True),
        "manifests": (3, 100, True),
        "delete_files": (0, 100, True),
    }
    assert "Compact" in checks["average_file_size"]["advice"]
    create_reader(db, "bob").error(f"SELECT * FROM iceberg_health('{ORDERS}')", "42501")


def test_health_warns_past_each_threshold(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "id", "long")], version=2)
    table.commit(table.data([{"id": 1}]))
    for number in range(101):
        table.commit(table.equality_deletes([{"id": number}]))
    table.attach(db)
    assert db.query("SELECT check_name, value, healthy FROM iceberg_health('t') OFFSET 1") == [
        ("snapshots", 102, True),
        ("manifests", 102, False),
        ("delete_files", 101, False),
    ]


def test_health_of_a_table_without_a_snapshot(db, warehouse):
    table = warehouse.create_table("sales.model", {"id": [1]})
    warehouse.create_table(ORDERS, table.schema())
    warehouse.attach(db, ORDERS)
    assert [(c["value"], c["healthy"]) for c in health(db).values()] == [
        (None, True),
        *[(0, True)] * 3,
    ]
    assert (freshness(db)["state"], freshness(db)["snapshot_id"]) == ("fresh", None)


def test_requests_saved_are_those_that_a_cold_read_makes(db, lake):
    add_row(declare_orders(db, lake))
    manifests = f"SELECT count(*) FROM iceberg_files('{ORDERS}')"
    set_ttl(db).execute(manifests)
    cold_requests = lake.rest.table_loads() + len(lake.s3.requests)
    saved = cache_stats(db)["requests_saved"]
    db.execute(manifests)
    assert cache_stats(db)["requests_saved"] - saved == cold_requests == 4
    set_ttl(db, "0").execute(manifests)
    assert cache_stats(db)["requests_saved"] - saved == 4 + 3
