"""Queries of unusual shapes give what they give on a heap, serially and in parallel."""

import datetime as dt
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.process import wait_until
from support.spec_table import SpecTable, field

FIELDS = [
    field(1, "id", "int"),
    field(2, "k", "int"),
    field(3, "s", "string"),
    field(4, "day", "date"),
    field(5, "x", "double"),
]
PARALLEL = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0
"""
# The same objects stand over the Iceberg table in one schema, and over its copy in another.
OBJECTS = """
    CREATE TABLE few AS SELECT g AS k FROM generate_series(0, 3) g; ANALYZE few;
    CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM t WHERE k <> 0;
    CREATE TABLE parts (id int, k int, s text, day date, x float8) PARTITION BY RANGE (id);
    CREATE TABLE rest PARTITION OF parts DEFAULT;
    INSERT INTO rest VALUES (-1, 1, 'rest');
    ALTER TABLE parts ATTACH PARTITION shuffled FOR VALUES FROM (0) TO (1000);
    CREATE TABLE child (extra int) INHERITS (parent);
    INSERT INTO child VALUES (-1, 1, 'child');
"""
QUERIES = [
    # Grouping.
    "SELECT count(*) FROM t WHERE s::int > 50 AND s ~ '^[0-9]+$'",
    "SELECT extract(year FROM day), avg(x), sum(x) FROM t GROUP BY 1",
    "SELECT generate_series(day, day + 1, '1 day'), count(*) FROM t GROUP BY 1",
    "SELECT unnest(ARRAY[1, 2]), sum(id) FROM t GROUP BY 1",
    "SELECT k, generate_series(1, count(*) / 30) FROM t GROUP BY k",
    "SELECT 1 FROM (SELECT count(*) FROM t GROUP BY k) a",
    "SELECT 1 FROM t GROUP BY 1 + 1",
    "SELECT 1 FROM t HAVING count(*) > 1",
    "SELECT k, k, grouping(k), count(*) FROM t GROUP BY k",
    "SELECT k, id, count(*) FROM t WHERE k = id GROUP BY k, id",
    "SELECT k, day, count(*) FROM t GROUP BY ROLLUP (k, day)",
    "SELECT DISTINCT count(*) FROM t GROUP BY day ORDER BY 1 LIMIT 1",
    "SELECT k FROM t GROUP BY k HAVING EXISTS (SELECT FROM few WHERE few.k = min(t.id))",
    "SELECT k, (SELECT max(t.id) + count(*) FROM few WHERE few.k < t.k) FROM t GROUP BY k",
    "SELECT count(t), count(tableoid) FROM t",
    "SELECT count(*) FROM t LEFT JOIN (SELECT DISTINCT k FROM few) f USING (k)",
    "SELECT * FROM few f, LATERAL (SELECT s, sum(id + f.k) FROM t GROUP BY s) a",
    "SELECT * FROM few f, LATERAL (SELECT count(*) FILTER (WHERE k = f.k) FROM t) a",
    "SELECT * FROM few f, LATERAL (SELECT day + f.k, count(*) FROM t GROUP BY 1) a",
    "SELECT k, count(*) FROM t WHERE id > (SELECT max(k) FROM t) GROUP BY k",
    "SELECT count(*), max(id) FROM t UNION ALL SELECT sum(k), min(id) FROM t",
    "SELECT id FROM t WHERE id NOT IN (SELECT max(id) FROM t GROUP BY k)",
    # ORDER BY with LIMIT.
    "SELECT id FROM t ORDER BY k DESC FETCH FIRST 2 ROWS WITH TIES",
    "SELECT DISTINCT ON (k) k, id FROM t ORDER BY k, id LIMIT 3",
    "SELECT id, count(*) OVER () FROM t ORDER BY id LIMIT 3",
    "SELECT id, generate_series(1, k) FROM t ORDER BY id LIMIT 3",
    "SELECT id FROM barrier ORDER BY id LIMIT 3",
    "SELECT * FROM few f, LATERAL (SELECT id FROM t WHERE k = f.k ORDER BY id DESC LIMIT 2) a",
    "SELECT id FROM t UNION ALL SELECT -k FROM t WHERE id < 3 ORDER BY 1 LIMIT 7",
    # Joins and placeholders.
    "SELECT * FROM few LEFT JOIN (SELECT k, coalesce(s, '-') c FROM t) a USING (k) WHERE c < '2'",
    "SELECT * FROM few f, LATERAL (SELECT f.k + id AS z FROM t WHERE k = 1 OR id < f.k) a",
    "SELECT * FROM few f LEFT JOIN LATERAL (SELECT f.k AS z, id FROM t) a ON z = id OR id = 7",
    "SELECT a.id, b.id FROM t a FULL JOIN t b ON a.id = b.k WHERE a.id IS NULL OR a.id < 5",
    "SELECT a FROM few LEFT JOIN t a ON a.id = few.k - 1",
    "SELECT id FROM t a WHERE NOT EXISTS (SELECT FROM t WHERE k = a.id) AND id < 9",
    "SELECT (SELECT count(*) FROM t a JOIN t b USING (id) WHERE a.k = few.k) FROM few",
    "WITH RECURSIVE r AS (SELECT 0 n UNION SELECT id + 1 FROM r, t WHERE id = n AND n < 5) TABLE r",
    "SELECT id FROM barrier WHERE 10 / k = 5 AND id < 50",
    # Partitions and inheritance.
    "SELECT k, count(*), max(s) FROM parts GROUP BY k",
    "SELECT parts, tableoid::regclass FROM parts WHERE id < 3",
    "SELECT id, s FROM parts ORDER BY id LIMIT 3",
    "SELECT s FROM parts WHERE id = (SELECT 5)",
    "SELECT count(*), min(id) FROM parent",
    "SELECT count(*), min(id) FROM ONLY parent",
    "SELECT parent FROM parent ORDER BY id LIMIT 2",
]


@pytest.fixture(scope="module")
def db(module_db, make_folder):
    rows = [
        {
            "id": i,
            "k": i % 5 if i % 11 else None,
            "s": str(i) if i % 9 else "none",
            "day": dt.date(2024, 12, 29) + dt.timedelta(days=i % 7),
            "x": math.inf if i == 8 else i / 4,
        }
        for i in range(300)
    ]
    table = SpecTable(make_folder("shapes") / "t", FIELDS)
    table.commit(*(table.data(rows[i : i + 100], row_group_size=40) for i in (0, 100, 200)))
    module_db.execute("CREATE SCHEMA ice; CREATE SCHEMA heap; SET search_path = ice")
    table.attach(module_db, "t")
    table.attach(module_db, "parent")
    table.attach(module_db, "shuffled", "x float8, s text, day date, k int, id int")
    module_db.execute(f"{OBJECTS} SET search_path = heap")
    for name in ("t", "parent", "shuffled"):
        module_db.execute(f"CREATE TABLE {name} AS TABLE ONLY ice.{name}")
    module_db.execute(OBJECTS)
    return module_db


@pytest.mark.parametrize("query", QUERIES)
def test_shape(db, query):
    db.execute("RESET ALL; SET search_path = heap")
    expected = sorted(db.text(query), key=str)
    db.execute("SET search_path = ice")
    assert sorted(db.text(query), key=str) == expected
    db.execute(f"{PARALLEL}; SET enable_partitionwise_aggregate = on")
    assert sorted(db.text(query), key=str) == expected
    assert "Foreign Scan" in db.explain(query, "ANALYZE, VERBOSE")


def test_a_cursor_scrolls(db):
    db.execute("RESET ALL; SET search_path = ice")
    db.execute("DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT id FROM t WHERE id > 296")
    assert db.column("FETCH ALL FROM c") == [297, 298, 299]
    assert db.column("FETCH BACKWARD 2 FROM c") == [299, 298]
    db.execute("CLOSE c")


SCAN_MEMORY = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name ~ '{}'"


def test_a_long_chain_of_alternatives_takes_little_memory(db):
    alternatives = " OR ".join(f"id = {i}" for i in range(5000))
    with db.connection.transaction():
        db.execute(f"DECLARE c CURSOR FOR SELECT id FROM ice.t WHERE {alternatives}")
        assert db.value("FETCH c") == 0
        assert db.value(SCAN_MEMORY.format("iceberg_fdw scan")) < 10_000_000


@pytest.mark.parametrize(
    "inner",
    [
        "SELECT s FROM ice.t WHERE id = g % 300",
        "SELECT s FROM ice.t WHERE id >= g % 300 ORDER BY id LIMIT 1",
        "SELECT max(s) FILTER (WHERE id > g) || sum(id + g) FROM ice.t",
    ],
)
def test_memory_does_not_grow_with_rescans(db, inner):
    with db.connection.transaction():
        db.execute(f"DECLARE c CURSOR FOR SELECT ({inner}) FROM generate_series(1, 1300) g")
        db.execute("MOVE 300 IN c")
        before = db.value(SCAN_MEMORY.format("iceberg|Executor|ExprContext|Transaction"))
        db.execute("MOVE 900 IN c")
        after = db.value(SCAN_MEMORY.format("iceberg|Executor|ExprContext|Transaction"))
    assert after - before < 100_000


def test_a_cached_plan_follows_an_altered_column(db):
    db.execute("RESET ALL; SET search_path = ice; SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE greatest_k(int) AS SELECT max(k) FROM t WHERE k < $1")
    assert db.value("EXECUTE greatest_k(100)") == 4
    with db.connection.transaction(force_rollback=True):
        db.execute("ALTER FOREIGN TABLE t ALTER k OPTIONS (SET field_id '1')")
        assert db.value("EXECUTE greatest_k(100)") == 99


@pytest.mark.parametrize(
    ("change", "result"),
    [
        ("SET v = v + id FROM t WHERE id = n AND id < 9", 17),
        ("SET v = v + (SELECT sum(id * n) FROM t WHERE id < 3)", 31),
        ("SET v = v + 1 WHERE n NOT IN (SELECT max(id) FROM t GROUP BY k)", 11),
        ("SET v = v + c FROM (SELECT id, count(*) c FROM t GROUP BY id) a WHERE id = n", 11),
    ],
)
def test_an_update_rechecks_a_row_that_changed_meanwhile(db, change, result):
    db.execute("RESET ALL; SET search_path = ice; DROP TABLE IF EXISTS target")
    db.execute("CREATE TABLE target AS SELECT 7 AS n, 0 AS v")
    other = db.connect()
    other.execute("BEGIN; UPDATE ice.target SET v = 10")
    pid = db.pid
    with ThreadPoolExecutor(1) as pool:
        update = pool.submit(db.value, f"UPDATE target {change} RETURNING v")
        try:
            wait_until(lambda: other.value("SELECT pg_blocking_pids(%s)", [pid]))
        finally:
            other.execute("COMMIT")
        assert update.result() == result
