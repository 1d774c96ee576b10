"""The scan as the planner and executor use it: parameters, rescans, estimates and EXPLAIN."""

import datetime as dt
import random
from pathlib import Path

import pytest

from support.warehouse import append


@pytest.fixture
def orders(db, warehouse):
    """Ten commits of 1,000 rows, each in a file of its own with four row groups."""
    properties = {"write.parquet.row-group-limit": "250"}
    table = None
    for part in range(10):
        ids = list(range(part * 1000, part * 1000 + 1000))
        rows = {"id": ids, "part": [part] * 1000, "note": [f"note {i}" for i in ids]}
        if table is None:
            table = warehouse.create_table("s.orders", rows, ["part"], properties)
        else:
            append(table, rows)
    warehouse.attach(db, "s.orders")
    return table


def test_explain_shows_the_state_and_what_was_pruned(db, orders):
    query = "SELECT note FROM s.orders WHERE part >= 5 AND id = 7100"
    (planned,) = db.scans(query, "VERBOSE")
    (run,) = db.scans(query)
    pruning = {"Manifests": 10, "Manifests Pruned": 5, "Files": 10}
    pruning |= {"Files Pruned by Partition": 5, "Files Pruned by Metrics": 4}
    for scan in (planned, run):
        assert scan["Snapshot"] == str(orders.current_snapshot().snapshot_id)
        assert (scan["Pointer Source"], scan["Pointer Age"]) == ("version file", 0)
        assert {key: scan[key] for key in pruning} == pruning
    assert planned["Metadata File"].endswith(Path(orders.metadata_location).name)
    assert "Bytes Read" not in planned
    assert (run["Files Read"], run["Row Groups"], run["Row Groups Pruned"]) == (1, 4, 3)
    assert run["Rows Removed by Iceberg Filter"] == 249
    assert run["Storage Requests"] > 0
    assert run["Bytes Read"] > 0
    assert "Iceberg Filter: ((part >= 5) AND (id = 7100))" in db.explain(query)


def test_estimates_come_from_the_manifests(db, orders):
    def estimate(where):
        return db.scans(f"SELECT * FROM s.orders WHERE {where}", "COSTS")[0]["Plan Rows"]

    assert estimate("true") == 10_000
    assert estimate("part = 3") == 1000
    assert estimate("id BETWEEN 1500 AND 1599") == 100
    assert estimate("id >= 8500 OR part = 0") == 2500
    assert estimate("id IN (5, 5005)") == 2
    append(orders, [{"id": -1, "part": 3}])
    assert estimate("true") == 10_001


def test_parameters_prune(db, orders):
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE one(bigint) AS SELECT note FROM s.orders WHERE id = $1")
    db.execute("PREPARE many(bigint[]) AS SELECT note FROM s.orders WHERE id = ANY ($1)")
    db.execute("PREPARE maybe(int) AS SELECT id FROM s.orders WHERE $1 = 0 OR part = 9 / $1")
    for call, files, rows in [
        ("EXECUTE one(4242)", 1, 1),
        ("EXECUTE one(NULL)", 0, 0),
        ("EXECUTE many('{1, 2, 9999}')", 2, 3),
        ("EXECUTE maybe(3)", 1, 1000),
        ("EXECUTE maybe(0)", 10, 10_000),
        ("SELECT * FROM s.orders WHERE id = (SELECT 41 + 1)", 1, 1),
    ]:
        (scan,) = db.scans(call)
        assert (scan["Files Read"], scan["Actual Rows"]) == (files, rows), call
    assert db.scans("EXECUTE one(4242)", "COSTS")[0]["Files Pruned by Metrics"] == 9
    assert db.scans("SELECT * FROM s.orders WHERE id = (SELECT 1)", "COSTS")[0]["Files"] == 10


@pytest.mark.parametrize("zone", [dt.UTC, None])
def test_the_last_minute_prunes(db, warehouse, zone):
    now = dt.datetime.now(dt.UTC).replace(tzinfo=zone)
    times = [now - dt.timedelta(days=d) for d in (30, 20, 10)] + [now + dt.timedelta(hours=1)]
    warehouse.create_table("s.events", {"at": times}, ["day(at)"])
    warehouse.attach(db, "s.events")
    (scan,) = db.scans("SELECT * FROM s.events WHERE at > now() - interval '1 minute'")
    assert (scan["Files Pruned by Partition"], scan["Actual Rows"]) == (3, 1)


def test_rescans_bind_their_parameters_anew(db, orders):
    query = "SELECT (SELECT note FROM s.orders WHERE id = k) FROM unnest(ARRAY[5, -1, 9999]) k"
    assert db.column(query) == ["note 5", None, "note 9999"]
    assert db.scans(query)[0]["Files Read"] == 2
    lateral = "SELECT k, id FROM (VALUES (1), (2)) v(k), LATERAL"
    lateral += " (SELECT id, k AS again FROM s.orders WHERE part = k ORDER BY id LIMIT 1) o"
    assert db.query(lateral) == [(1, 1000), (2, 2000)]


def test_a_limit_stops_early(db, orders):
    assert db.scans("SELECT * FROM s.orders LIMIT 3")[0]["Files Read"] == 1


def test_only_the_needed_columns_are_read(db, s3_warehouse):
    chance = random.Random(0)
    rows = {"id": list(range(4000)), "wide": [chance.randbytes(2000) for _ in range(4000)]}
    s3_warehouse.create_table("s.wide", rows)
    s3_warehouse.attach(db, "s.wide")
    assert db.scans("SELECT sum(id) FROM s.wide")[0]["Bytes Read"] < 1_000_000
    assert db.scans("SELECT max(length(wide)) FROM s.wide")[0]["Bytes Read"] > 8_000_000


def test_whole_rows_system_columns_and_dropped_columns(db, orders):
    db.execute("ALTER FOREIGN TABLE s.orders DROP COLUMN part")
    query = "SELECT o::text, tableoid::regclass::text FROM s.orders o WHERE id = 3"
    assert db.row(query) == ('(3,"note 3")', "s.orders")


def test_joins_that_lock_or_change_heap_rows(db, orders):
    db.execute("CREATE TABLE local AS SELECT 7::bigint AS id, '' AS note")
    db.execute("UPDATE local l SET note = o.note FROM s.orders o WHERE o.id = l.id AND o.part = 0")
    query = "SELECT l.note FROM local l JOIN s.orders o USING (id) WHERE o.part < 1 FOR UPDATE OF l"
    assert db.column(query) == ["note 7"]


def test_a_table_is_a_partition_beside_a_heap_table(db, orders):
    db.execute("CREATE TABLE everything (note text, id bigint) PARTITION BY RANGE (id)")
    db.execute("CREATE TABLE recent PARTITION OF everything FOR VALUES FROM (10000) TO (20000)")
    db.execute("INSERT INTO recent VALUES ('new', 10000)")
    db.execute(
        "CREATE FOREIGN TABLE s.old PARTITION OF everything FOR VALUES FROM (0) TO (10000)"
        " SERVER lake OPTIONS (\"table\" 'orders')"
    )
    reader = db.create_role("reader")
    db.execute("GRANT SELECT ON everything TO reader")
    query = "SELECT note FROM everything WHERE id >= 9999 ORDER BY id"
    assert reader.column(query) == ["note 9999", "new"]
    assert reader.scans(query)[0]["Plan Rows"] == 1


def test_a_role_without_select_causes_no_request(db, lake):
    lake.create_table("s.secret", {"id": [1]})
    lake.attach(db, "s.secret")
    outsider = db.create_role("outsider")
    db.execute("GRANT USAGE ON SCHEMA s TO outsider")
    lake.rest.clear()
    outsider.error("SELECT * FROM s.secret", "42501")
    outsider.error('SELECT * FROM s."secret$files"', "42501")
    assert lake.rest.requests == []


def test_a_damaged_file_is_named_and_the_next_query_works(db, orders):
    path = Path(db.value("SELECT file_path FROM s.\"orders$files\" WHERE partition->>'part' = '4'"))
    path.write_bytes(path.read_bytes()[:-20])
    report = db.error("SELECT * FROM s.orders", "XX001")
    assert str(path) in report
    assert "s.orders" in report
    path.unlink()
    assert str(path) in db.error("SELECT * FROM s.orders", "58P01", match="statement again")
    assert db.value("SELECT count(*) FROM s.orders WHERE part <> 4") == 9000
