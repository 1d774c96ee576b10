"""ANALYZE, and the statistics that come from metadata."""

import datetime
import json

import pyarrow as pa
import pytest

from support.spec_table import SpecTable, field
from support.warehouse import append


def estimate(db, query):
    return db.value(f"EXPLAIN (FORMAT JSON) {query}")[0]["Plan"]["Plan Rows"]


def stats(db, column, table="t"):
    query = "SELECT * FROM pg_stats WHERE tablename = %s AND attname = %s"
    (row,) = db.dicts(query, [table, column])
    return row


def reltuples(db, table="t"):
    return db.value("SELECT reltuples FROM pg_class WHERE oid = %s::regclass", [table])


def orders(first, count):
    numbers = range(first, first + count)
    return {
        "id": list(numbers),
        "customer": [i * 7 % 500 for i in numbers],
        "status": ["open" if i % 100 == 0 else "done" for i in numbers],
        "note": [None if i % 4 else f"note {i}" for i in numbers],
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(i % 30) for i in numbers],
        "region": [f"r{i % 3}" for i in numbers],
    }


@pytest.fixture
def table(db, warehouse):
    table = warehouse.create_table("public.t", orders(0, 6000), partition_by=["region"])
    warehouse.attach(db, "public.t")
    return table


def test_manifests_stand_in_for_analyze(db, table):
    assert estimate(db, "SELECT DISTINCT customer FROM t") == 500
    assert estimate(db, "SELECT DISTINCT day FROM t") == 30
    assert estimate(db, "SELECT DISTINCT region FROM t") == 3
    assert estimate(db, "SELECT * FROM t a JOIN t b USING (id)") == 6000
    assert estimate(db, "SELECT * FROM t WHERE note IS NULL") == 4500
    db.execute("SET iceberg_fdw.enable_pushdown = off")
    assert estimate(db, "SELECT * FROM t WHERE note IS NULL") == 4500
    assert estimate(db, "SELECT * FROM t WHERE id < 600") == pytest.approx(600, abs=5)
    db.execute("SET iceberg_fdw.enable_metadata_statistics = off")
    assert estimate(db, "SELECT DISTINCT customer FROM t") == 200


def test_wide_values_widen_a_join(db, warehouse):
    blobs = [db.value("SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 20)")]
    warehouse.create_table("public.t", {"id": [1], "blob": blobs})
    warehouse.attach(db, "public.t")
    (scan,) = db.scans("SELECT blob FROM t JOIN pg_class ON id = relpages", "COSTS")
    assert scan["Plan Width"] > 300


def test_a_role_without_select_gets_nothing_of_a_column(db, table):
    db.execute("""
        CREATE FUNCTION tell(bigint, bigint) RETURNS boolean LANGUAGE plpgsql STRICT
            AS 'BEGIN RAISE NOTICE ''saw %'', $1; RETURN $1 < $2; END';
        CREATE OPERATOR <<< (FUNCTION = tell, LEFTARG = bigint, RIGHTARG = bigint,
            RESTRICT = scalarltsel)
    """)
    alice = db.create_role("alice")
    db.execute("GRANT SELECT (status) ON t TO alice")
    for _ in ("before ANALYZE", "and after"):
        alice.error("SELECT status FROM t WHERE id <<< 5::bigint", "42501")
        alice.error("SELECT status FROM t WHERE customer <<< 5::bigint", "42501")
        assert alice.notices == []
        db.execute("ANALYZE t")


def record_statistics(table, make):
    path = table.metadata_location.removeprefix("file://")
    with open(path) as file:
        metadata = json.load(file)
    metadata["statistics"] = make(metadata["current-snapshot-id"])
    with open(path, "w") as file:
        json.dump(metadata, file)


def sketch(fields, ndv):
    return {"type": "apache-datasketches-theta-v1", "fields": fields, "properties": {"ndv": ndv}}


def test_recorded_distinct_counts_win(db, warehouse):
    table = warehouse.create_table("public.t", orders(0, 6000))
    blobs = [sketch([2, 3], "9"), sketch([2], "123"), sketch([4], "1500")]
    record_statistics(table, lambda id: [{"snapshot-id": id, "blob-metadata": blobs}])
    warehouse.attach(db, "public.t")
    for _ in ("before ANALYZE", "and after"):
        assert estimate(db, "SELECT DISTINCT customer FROM t") == 123
        assert estimate(db, "SELECT DISTINCT note FROM t") == 1500
        db.execute("ANALYZE t")


@pytest.mark.parametrize(
    "make",
    [
        lambda id: 5,
        lambda id: [None, [], {"snapshot-id": "x"}, {"snapshot-id": 1}],
        lambda id: [{"snapshot-id": id, "blob-metadata": {}}],
        lambda id: [
            {"snapshot-id": id, "blob-metadata": [sketch([2], n) for n in ("-1", "9" * 30, None)]}
        ],
    ],
)
def test_statistics_that_make_no_sense_are_ignored(db, warehouse, make):
    record_statistics(warehouse.create_table("public.t", orders(0, 1000)), make)
    warehouse.attach(db, "public.t")
    assert estimate(db, "SELECT DISTINCT customer FROM t") == 500


def test_analyze_improves_on_bounds_and_outlives_appends(db, table):
    db.execute("ANALYZE t")
    assert reltuples(db) == 6000
    assert (stats(db, "id")["n_distinct"], stats(db, "note")["null_frac"]) == (-1, 0.75)
    assert estimate(db, "SELECT * FROM t WHERE status = 'open'") == 60
    assert estimate(db, "SELECT * FROM t WHERE status = 'done' AND id < 3000") in range(2950, 2990)
    append(table, pa.table(orders(6000, 900) | {"region": ["new"] * 900}))
    assert estimate(db, "SELECT * FROM t WHERE region = 'new'") == 900
    assert estimate(db, "SELECT * FROM t WHERE id >= 6000") == 900


def test_analyze_ignores_the_sessions_time_travel(db, table):
    first = table.current_snapshot().snapshot_id
    append(table, pa.table(orders(6000, 100)))
    db.execute(f"SET iceberg_fdw.snapshot = '{first}'")
    db.execute("ANALYZE t")
    assert (reltuples(db), db.value("SELECT count(*) FROM t")) == (6100, 6000)


def test_analyze_of_views_parents_and_the_database_is_quiet(db, table):
    db.execute("""
        CREATE TABLE parent (LIKE t) PARTITION BY RANGE (id);
        ALTER TABLE parent ATTACH PARTITION t FOR VALUES FROM (0) TO (6000)
    """)
    db.notices.clear()
    db.execute('ANALYZE "t$snapshots"')
    db.execute("ANALYZE")
    assert db.notices == []
    assert stats(db, "customer", "parent")["n_distinct"] == 500


def test_analyze_leaves_out_deleted_rows(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "id", "long"), field(2, "odd", "int")])
    table.publish()
    table.attach(db)
    db.execute("ANALYZE t")
    assert reltuples(db) == 0
    file = table.data([{"id": i, "odd": i % 2} for i in range(8000)])
    table.commit(file)
    table.commit(table.position_deletes((file, range(4000))), table.equality_deletes([{"odd": 1}]))
    db.execute("SET default_statistics_target = 1; ANALYZE t")
    assert (reltuples(db), stats(db, "odd")["n_distinct"]) == (2000, 1)
    assert stats(db, "id")["correlation"] == 1
    assert int(stats(db, "id")["histogram_bounds"].strip("{}").split(",")[0]) >= 4000


def test_analyze_reads_part_of_a_large_table(db, warehouse):
    rows = {"id": list(range(120_000)), "part": [i // 3000 for i in range(120_000)]}
    limit = {"write.parquet.row-group-limit": "1000"}
    warehouse.create_table("public.t", rows, partition_by=["part"], properties=limit)
    warehouse.attach(db, "public.t")
    db.execute("SET default_statistics_target = 1; ANALYZE VERBOSE t")
    (report,) = [notice.message for notice in db.notices if "in sample" in notice.message]
    assert "read 30000 live rows; 300 rows in sample, 120000 estimated" in report
    assert stats(db, "id")["n_distinct"] == -1
    assert estimate(db, "SELECT DISTINCT part FROM t") == 40
