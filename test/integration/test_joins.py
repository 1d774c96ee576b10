"""Parameterized paths, join keys and rescans, against a heap table with the same rows."""

import datetime
import threading
from decimal import Decimal

import pytest

from support.process import wait_until
from support.spec_table import SpecTable, field
from support.warehouse import append

ROWS = 6000
SERVED = "Rescans from Stored Rows"
NESTED_LOOPS = """
    SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_material = off; SET enable_memoize = off
"""


def rows_from(first, count):
    return [
        {
            "id": i,
            "k": None if i % 17 == 0 else i % 300,
            "word": None if i % 13 == 0 else f"w{i % 50}",
            "price": Decimal(i % 40) / 4,
            "day": datetime.date(1999, 12, 1) + datetime.timedelta(i % 70),
            "far": (i - 3000) * 3 * 10**15,
            "tags": [i, i + 1],
            "pad": "x" * (i % 90),
        }
        for i in range(first, first + count)
    ]


@pytest.fixture(scope="module")
def tables(module_db, module_warehouse):
    """`t` has six files in the order of `id`, `h` is its copy, and `o` has outer rows."""
    table = module_warehouse.create_table("public.t", rows_as_columns(rows_from(0, 1000)))
    for first in range(1000, ROWS, 1000):
        append(table, rows_from(first, 1000))
    module_warehouse.attach(module_db, "public.t")
    module_db.execute("""
        CREATE TABLE h AS TABLE t;
        CREATE TABLE o AS
            SELECT n, nullif(n * 7 % 320, 14) AS k, 'w' || n % 60 AS word, n % 12 / 2.0 AS price
            FROM generate_series(1, 80) n;
        ANALYZE h, o
    """)
    return module_db


def rows_as_columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.fixture
def session(tables):
    session = tables.connect()
    session.execute("SET jit = off")
    yield session
    session.close()


def each_outer(select, where, rest=""):
    inner = f"SELECT {select} FROM {{t}} t WHERE {where} {rest}"
    return f"SELECT n, ({inner}) FROM o ORDER BY n"


STORED = {
    "key": each_outer("sum(id)", "t.k = o.k"),
    "commuted": each_outer("sum(id)", "o.k + 1 = t.k"),
    "text": each_outer("max(pad || tags::text)", "t.word = o.word AND id > 100"),
    "numeric": each_outer("sum(id)", "t.price = o.price"),
    "two keys": each_outer("count(*)", "t.k = o.k AND t.word = o.word"),
    "key and range": each_outer("sum(id)", "t.k = o.k AND id > n * 50 AND id % 3 = 0"),
    "whole row": each_outer("max(t::text)", "t.k = o.k"),
    "top rows": each_outer("id", "t.k = o.k", "ORDER BY id DESC LIMIT 1"),
    "inexact": each_outer("count(*)", "t.k = o.k AND pad LIKE 'x_x%' AND word > 'w2'"),
    "no key": each_outer("count(*)", "t.id % 97 = n AND id < 900"),
    "no column": each_outer("sum(n + 0 * length(t.tableoid::text))", "true"),
    "initplan": each_outer("sum(id)", "t.k = o.k AND id > (SELECT max(n) * 9 FROM o)"),
    "exists": "SELECT n FROM o WHERE n = 0 OR EXISTS"
    " (SELECT FROM {t} t WHERE t.k = o.k AND t.id <> n) ORDER BY n",
    "two levels": """
        SELECT a, (SELECT sum((SELECT sum(id) FROM {t} t WHERE t.k = o.k AND id > a * 1000)) FROM o)
        FROM generate_series(0, 3) a""",
}


@pytest.mark.parametrize("name", STORED)
def test_stored_rows_give_the_answers_of_a_heap(session, name):
    query = STORED[name].format(t="t")
    expected = session.query(STORED[name].format(t="h"))
    for work_mem in ("4MB", "64kB"):
        session.execute("SET work_mem = %s", [work_mem])
        assert session.query(query) == expected
        (scan,) = session.scans(query)
        assert scan[SERVED] > scan["Actual Loops"] * 0.7
    session.execute("SET iceberg_fdw.enable_pushdown = off")
    assert session.query(query) == expected
    session.execute("RESET iceberg_fdw.enable_pushdown; SET iceberg_fdw.enable_rescan_store = off")
    assert session.query(query) == expected
    assert session.scans(query)[0][SERVED] == 0


def test_the_store_spills_beyond_work_mem(session):
    query = STORED["text"].format(t="t")
    assert session.scans(query, "ANALYZE, BUFFERS")[0]["Temp Written Blocks"] == 0
    session.execute("SET work_mem = '64kB'")
    assert session.scans(query, "ANALYZE, BUFFERS")[0]["Temp Written Blocks"] > 0
    session.error(each_outer("max(pad) || 1 / (n - 70)", "t.k = o.k").format(t="t"), "22012")
    assert session.value("SELECT count(*) FROM pg_ls_tmpdir()") == 0


def test_a_subquery_is_not_charged_a_pass_for_each_run(session):
    def cost():
        query = STORED["key"].format(t="t")
        return session.value(f"EXPLAIN (FORMAT JSON) {query}")[0]["Plan"]["Total Cost"]

    with_store = cost()
    session.execute("SET iceberg_fdw.enable_rescan_store = off")
    assert with_store < cost() / 4


def test_a_few_lookups_do_not_read_the_whole_table(session):
    (scan,) = session.scans("SELECT (SELECT word FROM t WHERE id = n) FROM o WHERE n <= 4")
    assert (scan["Files Read"], scan[SERVED]) == (4, 0)


def test_a_range_that_prunes_keeps_reading_the_table(session):
    query = each_outer("sum(id)", "id BETWEEN n AND n + 5")
    assert session.query(query.format(t="t")) == session.query(query.format(t="h"))
    assert session.scans(query.format(t="t"))[0][SERVED] == 0


def test_a_rescan_without_parameters_is_stored_at_once(session):
    session.execute(NESTED_LOOPS)
    query = "SELECT count(t.id), count(*) FROM o LEFT JOIN {} t ON t.id % 100 = o.k"
    assert session.row(query.format("t")) == session.row(query.format("h"))
    (scan,) = session.scans(query.format("t"))
    assert (scan["Files Read"], scan[SERVED]) == (12, 79)


def test_a_join_looks_up_few_rows_by_a_key_that_prunes(session):
    query = "SELECT n, t.word FROM o JOIN {} t ON t.{} = o.k WHERE n = 5 ORDER BY 2"
    (scan,) = session.scans(query.format("t", "id"))
    assert scan["Iceberg Filter"] in ("($0 = t.id)", "(t.id = $0)")  # by version
    assert (scan["Files Read"], scan["Plan Rows"]) == (1, 1)
    assert session.query(query.format("t", "id")) == session.query(query.format("h", "id"))
    assert "Iceberg Filter" not in session.scans(query.format("t", "k"))[0]
    assert "Iceberg Filter" not in session.scans("SELECT 1 FROM h JOIN t USING (id)")[0]
    session.execute("SET iceberg_fdw.enable_parameterized_paths = off")
    session.execute("SET iceberg_fdw.enable_join_filters = off")
    assert session.scans(query.format("t", "id"))[0]["Files Read"] == 6
    assert session.query(query.format("t", "id")) == session.query(query.format("h", "id"))


@pytest.mark.parametrize(
    "join",
    [
        "o JOIN {t} t ON t.id = o.k * 20 AND t.k <> o.n",
        "o LEFT JOIN {t} t ON t.id = o.k AND (t.word = o.word OR t.k % 2 = 0)",
        "o LEFT JOIN (SELECT id, 1 AS one FROM {t}) t ON t.id = o.k AND one = n % 2",
        "o LEFT JOIN (SELECT n, 7 AS c FROM o) p USING (n) LEFT JOIN {t} t ON t.id = p.c + o.k",
        "o JOIN {t} a ON a.id = o.k JOIN {t} t ON t.id = a.k * 9",
        "o, LATERAL (SELECT id, o.n AS m FROM {t} WHERE id = o.k) t",
        "o JOIN (SELECT id FROM {t} UNION ALL SELECT id FROM {t} WHERE k > 9) t ON t.id = o.k",
    ],
)
@pytest.mark.parametrize("workers", [0, 2])
def test_nested_loops_give_the_answers_of_a_heap(session, join, workers):
    query = f"SELECT o.n, t.id FROM {join} ORDER BY 1, 2"
    expected = session.query(query.format(t="h"))
    session.execute(f"""
        {NESTED_LOOPS}; SET max_parallel_workers_per_gather = {workers};
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0
    """)
    assert session.query(query.format(t="t")) == expected


HASH_JOINS = "SET enable_nestloop = off; SET enable_mergejoin = off"
UNMATCHED = "Rows Removed by Join Keys"
FEW = "(SELECT * FROM h WHERE id % 97 = 0)"


@pytest.mark.parametrize(
    ("join", "filters"),
    [
        ("{t} t JOIN o USING (k)", True),
        ("{t} t RIGHT JOIN o USING (k)", True),
        ("{t} t WHERE k IN (SELECT k::smallint FROM o OFFSET 0)", True),
        ("{t} t JOIN o ON t.day = date '1999-12-20' + n / 4", False),
        (f"{{t}} t JOIN {FEW} f USING (far)", True),
        ("{t} t JOIN (SELECT * FROM h WHERE id IN (1, 40)) f USING (day)", True),
        (f"{{t}} t LEFT JOIN o USING (k) JOIN {FEW} f ON f.id = t.id", True),
        ("(SELECT k, max(id) id, bit_or(id) word FROM {t} GROUP BY k) t JOIN o USING (k)", True),
        ("(SELECT k, max(id) id, bit_or(id) word FROM {t} GROUP BY k) t JOIN o ON n = id", False),
        ("{t} t LEFT JOIN o USING (k)", False),
        ("{t} t FULL JOIN o USING (k)", False),
        ("{t} t WHERE NOT EXISTS (SELECT FROM o WHERE o.k = t.k)", False),
        ("(SELECT * FROM {t} ORDER BY id LIMIT 900) t JOIN o USING (k)", False),
    ],
)
def test_join_keys_change_no_answer(session, join, filters):
    query = f"SELECT t.id, t.word FROM {join} ORDER BY 1, 2"
    expected = session.query(query.format(t="h"))
    query = query.format(t="t")
    session.execute(HASH_JOINS)
    assert session.query(query) == expected
    assert (session.scans(query)[0][UNMATCHED] > 0) == filters
    session.execute("""
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0
    """)
    assert session.query(query) == expected
    session.execute("SET iceberg_fdw.enable_join_filters = off")
    assert session.query(query) == expected
    assert session.scans(query)[0][UNMATCHED] == 0


def test_join_keys_prune_files_and_come_from_a_shared_hash_table(session):
    session.execute(HASH_JOINS)
    query = "SELECT t.id FROM t JOIN h USING (id) WHERE h.id < 2000 AND h.k % 3 = 0 ORDER BY 1"
    expected = session.column(query.replace("FROM t", "FROM h t"))
    assert session.scans(query)[0]["Files Read"] == 2
    session.execute("""
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off
    """)
    assert "Parallel Hash Join" in session.explain(query)
    assert session.column(query) == expected
    assert session.scans(query)[0][UNMATCHED] > 0


def test_join_keys_follow_a_rebuilt_or_split_hash_table(session):
    session.execute(HASH_JOINS)
    query = """
        SELECT (SELECT sum(id) FROM {t} t JOIN o USING (k) WHERE n % 20 = a)
        FROM generate_series(0, 22) a"""
    assert session.column(query.format(t="t")) == session.column(query.format(t="h"))
    assert session.scans(query.format(t="t"))[0][UNMATCHED] > 0

    query = query.replace("{t}", "(SELECT k, bit_xor(id) AS id FROM {t} GROUP BY k)")
    assert session.column(query.format(t="t")) == session.column(query.format(t="h"))

    session.execute("SET work_mem = '64kB'; SET hash_mem_multiplier = 1")
    query = "SELECT sum(t.id), max(h.pad) FROM {t} t JOIN h USING (id) WHERE h.id % 3 = 0"
    assert "Batches: 1 " not in session.explain(query.format(t="t"), "ANALYZE")
    assert session.row(query.format(t="t")) == session.row(query.format(t="h"))


def test_a_chain_of_joins_on_several_keys_takes_little_memory(session):
    session.execute(HASH_JOINS)
    chain = "SELECT id, k, day FROM {t} WHERE id < 9"
    for _ in range(11):
        chain = f"SELECT t.id, t.k, t.day FROM ({chain} OFFSET 0) a JOIN {{t}} t USING (id, k, day)"
    query = f"SELECT (SELECT count(*) FROM {{t}} WHERE k = a.id) FROM ({chain} OFFSET 0) a"
    with session.connection.transaction():
        session.execute(f"DECLARE c CURSOR FOR {query.format(t='t')}")
        memory = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name ~ 'Executor'"
        assert session.value(memory) < 5_000_000
        assert sorted(session.column("FETCH ALL c")) == sorted(session.column(query.format(t="h")))


def test_keys_are_not_read_ahead_of_a_condition_that_guards_their_scan(session):
    session.execute(f"{HASH_JOINS}; SET plan_cache_mode = force_generic_plan")
    session.execute("""
        PREPARE guarded(text) AS SELECT count(*) FROM o
        LEFT JOIN (SELECT * FROM t WHERE $1 ~ '^[0-9]+$' AND id = $1::int OFFSET 0) a
            ON a.id = n
        WHERE NOT EXISTS (SELECT FROM t b WHERE b.id = a.k)""")
    assert session.value("EXECUTE guarded('5')") == 79
    assert session.value("EXECUTE guarded('none')") == 80


def test_a_recheck_after_a_concurrent_update_uses_the_new_key(tables, session):
    tables.execute("CREATE TABLE locked AS SELECT n, n AS id, 0 AS v FROM o; ANALYZE locked")
    session.execute(NESTED_LOOPS)
    update = """
        UPDATE locked SET v = (SELECT sum(s.id) FROM t s WHERE s.k = locked.n)
        FROM t WHERE t.id = locked.id"""
    with tables.connection.transaction():
        tables.execute("UPDATE locked SET id = -1 WHERE n = 70")
        tables.execute("UPDATE locked SET n = 200 WHERE n = 75")
        thread = threading.Thread(target=session.execute, args=[update])
        thread.start()
        wait_until(lambda: tables.value("SELECT pg_blocking_pids(%s)", [session.pid]))
    thread.join()
    wrong = "SELECT n, v FROM locked WHERE v <> (SELECT sum(id) FROM h WHERE k = n)"
    assert tables.query(wrong) == [(70, 0)]


def test_deletes_and_a_changing_snapshot(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "id", "long"), field(2, "k", "int")])
    file = table.data([{"id": i, "k": i % 100} for i in range(1000)])
    table.commit(file)
    table.commit(table.position_deletes((file, range(500))), table.equality_deletes([{"k": 7}]))
    table.attach(db)
    query = "SELECT (SELECT count(*) FROM t WHERE k = n) FROM generate_series(0, 99) n"
    assert db.column(query) == [0 if n == 7 else 5 for n in range(100)]
    assert db.scans(query)[0]["Delete Files Read"] <= 6

    query = """
        SELECT (SELECT count(*) FROM iceberg_at(NULL::t, snapshot_id => n / 30 % 2 + 1) WHERE k = n)
        FROM generate_series(0, 99) n"""
    assert db.column(query) == [5 if n // 30 % 2 else 10 for n in range(100)]
    assert db.scans(query)[0][SERVED] > 80
