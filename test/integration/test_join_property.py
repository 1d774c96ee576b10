"""Random joins and subqueries: the joins' fast paths on, off, and heap tables give the same rows.

The tables are large enough for every path to pay. PROPERTY_SEEDS=N tries more queries.
"""

import collections
import datetime
import os
import random
import re

import pytest

from support.warehouse import append

QUERIES = 4 * int(os.environ.get("PROPERTY_SEEDS", "12"))
FAST_PATHS = ["join_filters", "rescan_store", "parameterized_paths"]
SIZES = {"small": 60, "medium": 900, "large": 24000}
SERVED, UNMATCHED = "Rescans from Stored Rows", "Rows Removed by Join Keys"
PARALLEL = "parallel_setup_cost = 0, parallel_tuple_cost = 0, min_parallel_table_scan_size = 0"
PLANNERS = [
    "enable_mergejoin = on",
    "enable_nestloop = off, enable_mergejoin = off",
    "enable_nestloop = off, enable_mergejoin = off, enable_hashagg = off, enable_sort = off",
    f"enable_nestloop = off, {PARALLEL}",
    "enable_hashjoin = off, enable_mergejoin = off, enable_material = off",
    "work_mem = '64kB'",
]


def make_rows(chance, count):
    def sometimes(value):
        return None if chance.random() < 0.05 else value

    return [
        {
            "id": i,
            "k": sometimes(chance.randrange(-50, 6000)),
            "far": sometimes(chance.randrange(-3000, 3000) * 3 * 10**15),
            "day": sometimes(
                datetime.date(1965, 1, 1) + datetime.timedelta(chance.randrange(6000))
            ),
            "v": chance.randrange(100),
        }
        for i in range(count)
    ]


@pytest.fixture(scope="module")
def tables(module_db, module_warehouse):
    chance = random.Random(1)
    module_db.execute("CREATE SCHEMA heap")
    for name, count in SIZES.items():
        rows = make_rows(chance, count)
        first = rows[: count // 2 if name == "large" else count]
        columns = {column: [row[column] for row in first] for column in rows[0]}
        table = module_warehouse.create_table(f"ice.{name}", columns)
        if rows[len(first) :]:
            append(table, rows[len(first) :])
    module_warehouse.attach(module_db, *(f"ice.{name}" for name in SIZES))
    for name in SIZES:
        module_db.execute(f"CREATE TABLE heap.{name} AS TABLE ice.{name}; ANALYZE heap.{name}")
        for column in ("id", "k", "far", "day"):
            module_db.execute(f"CREATE INDEX ON heap.{name} ({column})")
    return module_db


def equality(chance, left, right):
    one, other = chance.choice([("k", "k"), ("k", "id"), ("id", "k"), ("far",) * 2, ("day",) * 2])
    return f"{left}.{one} = {right}.{other}"


def restriction(chance, alias):
    forms = ["{}.v < 30", "{}.v % 3 = 0", "{}.id > 20", "{}.v < (SELECT 50)", "{}.v < 0", "true"]
    return chance.choices(forms, [4, 2, 2, 2, 1, 4])[0].format(alias)


def outer_side(chance):
    """Few rows under the name `a`, which may have passed a join, a grouping or a limit."""
    join = chance.choice(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
    on = f"m.v = s.{chance.choice(['id', 'v'])} AND {restriction(chance, 's')}"
    return chance.choice(
        [
            "small a",
            "medium a",
            f"(SELECT m.* FROM medium m {join} small s ON {on} OFFSET 0) a",
            f"(SELECT m.* FROM medium m WHERE NOT EXISTS (SELECT FROM small s WHERE {on})) a",
            f"(SELECT m.* FROM medium m WHERE EXISTS (SELECT FROM small s WHERE {on})) a",
            "(SELECT * FROM medium WHERE v > 50 ORDER BY v, id LIMIT 70) a",
            "(SELECT k, day, max(id) id, min(far) far, 1 v FROM medium GROUP BY k, day) a",
            "(SELECT * FROM small UNION ALL SELECT * FROM medium WHERE v = 7) a",
        ]
    )


def random_query(chance):
    outer, where = outer_side(chance), restriction(chance, "a")
    on = f"{equality(chance, 'a', 'b')} AND {restriction(chance, 'b')}"
    join = chance.choice(["JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"])
    exists = chance.choice(["EXISTS", "NOT EXISTS"])
    further = equality(chance, "b", "c")
    return chance.choice(
        [
            f"SELECT count(*), sum(a.id), sum(b.id) FROM {outer} {join} large b ON {on}",
            f"SELECT a.id FROM {outer} WHERE {where}"
            f" AND {exists} (SELECT FROM large b WHERE {on} AND b.v <> a.v)",
            f"SELECT a.id, (SELECT sum(b.id) FROM large b WHERE {on}) FROM {outer} WHERE {where}",
            f"SELECT a.id, (SELECT sum(c.id) FROM large b JOIN medium c ON {further} WHERE {on})"
            f" FROM {outer} WHERE {where} AND a.id < 200",
            f"SELECT a.id, b.id, c.id FROM {outer} LEFT JOIN large b ON {on}"
            f" LEFT JOIN large c ON {further} WHERE {where} AND a.id < 200",
        ]
    )


@pytest.mark.timeout(10 * QUERIES)
def test_the_fast_paths_of_joins_change_no_answer(tables):
    chance, taken = random.Random(2), collections.Counter()
    for _ in range(QUERIES):
        query, planner = random_query(chance), chance.choice(PLANNERS)
        tables.execute("RESET ALL; SET jit = off; SET search_path = heap")
        expected = collections.Counter(tables.query(query))
        settings = ["search_path = ice", *planner.split(", ")]
        tables.execute("; ".join(f"SET {setting}" for setting in settings))
        assert collections.Counter(tables.query(query)) == expected, f"with {planner}: {query}"
        for scan in tables.scans(query, "ANALYZE, TIMING OFF"):
            if scan.get("Relation Name") == "large" and scan.get(UNMATCHED):
                taken["foreseen" if scan.get(SERVED) else scan["Parent Relationship"]] += 1
            taken["stored"] += bool(scan.get(SERVED))

        # Without its store, a scan for each of many outer rows would only make this test slow.
        off = FAST_PATHS if "small a" in query else FAST_PATHS[:1]
        tables.execute("; ".join(f"SET iceberg_fdw.enable_{path} = off" for path in off))
        assert collections.Counter(tables.query(query)) == expected, f"{off}, {planner}: {query}"
    assert min(taken["foreseen"], taken["stored"], taken["Outer"]) > 0


@pytest.fixture
def session(tables):
    session = tables.connect()
    session.execute("SET jit = off; SET search_path = ice")
    yield session
    session.close()


def scan_of_large(session, query):
    """Checks the answer too."""
    on_heap = re.sub(r"\b(small|medium|large)\b", r"heap.\1", query)
    assert sorted(session.query(query)) == sorted(session.query(on_heap))
    (scan,) = (scan for scan in session.scans(query) if scan["Relation Name"] == "large")
    return scan


def test_an_anti_join_gets_only_the_rows_that_it_asks_for(session):
    query = """SELECT a.id FROM medium a JOIN small s ON s.id = a.v AND s.v < 30
        WHERE NOT EXISTS (SELECT FROM large b WHERE b.k = a.k AND b.v <> s.v)"""
    matching = session.value("""
        SELECT count(*) FROM heap.large WHERE k IN
            (SELECT a.k FROM heap.medium a JOIN heap.small s ON s.id = a.v AND s.v < 30)""")
    session.execute("SET enable_nestloop = off; SET enable_mergejoin = off")
    assert scan_of_large(session, query)["Actual Rows"] == matching
    session.execute("SET iceberg_fdw.enable_join_filters = off")
    assert scan_of_large(session, query)["Actual Rows"] == SIZES["large"]


def test_only_the_rows_that_a_subquery_will_ask_for_are_stored(session):
    query = (
        "SELECT id, (SELECT count(*) FROM large b WHERE b.day = a.day) FROM medium a WHERE v < 20"
    )
    scan = scan_of_large(session, query)
    assert scan[UNMATCHED] > SIZES["large"] * 0.9
    assert scan[SERVED] >= scan["Actual Loops"] - 5


def test_a_key_that_was_not_foreseen_finds_its_rows(session):
    """Both branches run one subquery with one parameter, whose keys are taken from the first."""
    query = """
        SELECT id FROM (SELECT * FROM small UNION ALL SELECT * FROM medium) a
        WHERE (SELECT count(*) FROM large b WHERE b.k = a.k) > 4"""
    on_heap = re.sub(r"\b(small|medium|large)\b", r"heap.\1", query)
    assert sorted(session.query(query)) == sorted(session.query(on_heap))
    scan = next(scan for scan in session.scans(query) if scan["Relation Name"] == "large")
    assert scan[UNMATCHED] > 0
    assert scan[SERVED] > scan["Actual Loops"] * 0.9


def test_a_subquery_looks_up_the_rows_of_a_small_table(session):
    query = """
        SELECT id, (SELECT sum(m.v) FROM large b JOIN medium m ON m.id = b.v WHERE b.id = a.k)
        FROM small a"""
    scan_of_large(session, query)
    (scan,) = (scan for scan in session.scans(query) if scan["Relation Name"] == "medium")
    assert "m.id" in scan["Iceberg Filter"]
    assert scan[SERVED] > scan["Actual Loops"] * 0.8
