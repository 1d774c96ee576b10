"""Scans in parallel workers."""

import pytest

from support.spec_table import SpecTable, field
from support.warehouse import append

FORCE = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
    SET parallel_leader_participation = off
"""


def test_workers_share_out_row_groups_with_their_deletes(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "id", "long")], version=3)
    files = [
        table.data([{"id": n * 20_000 + i} for i in range(20_000)], row_group_size=900)
        for n in range(3)
    ]
    table.commit(*files)
    table.commit(table.position_deletes((files[0], range(0, 20_000, 3))))
    table.commit(*table.deletion_vectors((files[1], range(1, 20_000, 5))))
    table.commit(table.equality_deletes([{"id": i} for i in range(0, 60_000, 11)]))
    table.attach(db)
    query = "SELECT id FROM t WHERE id >= 1800"
    expected = db.column(query)
    db.execute(FORCE)
    assert sorted(db.column(query)) == expected
    assert "Workers Launched: 2" in db.explain(query, "ANALYZE")
    (scan,) = db.scans(query)
    assert scan["Parallel Aware"]
    assert (scan["Files"], scan["Files Read"]) == (3, 3)
    assert (scan["Row Groups"], scan["Row Groups Pruned"]) == (69, 2)


@pytest.fixture
def joined(db, lake):
    lake.vend_credentials()
    lake.create_table("s.facts", {"key": [i % 10 for i in range(5000)]})
    names = lake.create_table("s.names", {"key": list(range(10)), "name": ["old"] * 10})
    lake.attach(db, "s.facts", "s.names")
    db.execute(FORCE + "; SET enable_parallel_hash = off")
    return names


JOIN = "SELECT name, count(*) FROM s.facts JOIN s.names USING (key) GROUP BY 1 ORDER BY 1"


@pytest.mark.parametrize("cache", ["on", "off"])
def test_workers_get_the_leaders_state_on_the_inner_side_too(db, lake, joined, cache):
    db.execute(f"SET iceberg_fdw.metadata_cache_enabled = {cache}")
    scans = {scan["Relation Name"]: scan for scan in db.scans(JOIN)}
    assert scans["facts"]["Parallel Aware"]
    assert (scans["names"]["Parallel Aware"], scans["names"]["Actual Loops"] > 0) == (False, True)
    assert "Workers Launched: 2" in db.explain(JOIN, "ANALYZE")

    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    lake.rest.clear()
    assert db.query(JOIN) == [("old", 5000)]
    append(joined, [{"key": 1, "name": "new"}])
    assert db.query(JOIN) == [("old", 5000)]
    assert lake.rest.table_loads() == 2
    db.execute("COMMIT")
    assert db.query(JOIN) == [("new", 500), ("old", 5000)]


def test_workers_travel_in_time_and_rescan(db, joined):
    before = joined.current_snapshot().snapshot_id
    append(joined, [{"key": 1, "name": "new"}])
    db.execute(f"SET iceberg_fdw.snapshot = 's.names={before}'; SET enable_material = off")
    query = f"SELECT k, j.* FROM (VALUES (1), (2)) v(k) LEFT JOIN ({JOIN}) j ON true"
    assert "Gather" in db.explain(query)
    assert db.query(query) == [(1, "old", 5000), (2, "old", 5000)]


def test_a_worker_may_not_resolve_by_itself(db, joined):
    db.execute(
        "CREATE FUNCTION how_many(bigint) RETURNS bigint PARALLEL SAFE STABLE LANGUAGE plpgsql"
        " AS 'BEGIN RETURN (SELECT count(*) FROM s.names); END'"
    )
    db.error("SELECT sum(how_many(key)) FROM s.facts", "25000", match="PARALLEL RESTRICTED")
