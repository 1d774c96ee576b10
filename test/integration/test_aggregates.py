"""Aggregates inside the scan give exactly what PostgreSQL gives on a heap copy."""

import datetime as dt
import math
import random
from decimal import Decimal

import psycopg
import pytest

from support.spec_table import SpecTable, field, struct_of
from support.warehouse import append

FIELDS = [
    field(1, "i", "int"),
    field(2, "l", "long"),
    field(3, "price", "decimal(15,2)"),
    field(4, "huge", "decimal(38,10)"),
    field(5, "f", "float"),
    field(6, "d", "double"),
    field(7, "flag", "string"),
    field(8, "day", "date"),
    field(9, "at", "timestamptz"),
    field(10, "local", "timestamp_ns"),
    field(11, "ok", "boolean"),
    field(12, "odd", "double"),
    field(13, "big", "long"),
    field(14, "nested", struct_of(field(15, "x", "int"))),
    field(16, "empty", "int"),
]
FORCE_PARALLEL = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0
"""


def random_row(chance):
    """Floats are whole eighths, so that their sums do not depend on the order."""
    row = {
        "i": chance.randrange(-1000, 1000),
        "l": chance.randrange(-(10**12), 10**12),
        "price": Decimal(chance.randrange(-(10**7), 10**9)).scaleb(-2),
        "huge": Decimal(f"{chance.randrange(-(10**37), 10**38)}E-10"),
        "f": chance.randrange(-80, 80) / 8,
        "d": chance.randrange(-(10**6), 10**6) / 8,
        "flag": chance.choice(["a", "A", "b", "é", ""]),
        "day": dt.date(1969, 11, 1) + dt.timedelta(days=chance.randrange(500)),
        "at": dt.datetime(2011, 9, 20, tzinfo=dt.UTC)
        + dt.timedelta(minutes=chance.randrange(160_000), microseconds=chance.randrange(9)),
        "local": chance.randrange(-(10**13), 10**13),
        "ok": chance.random() < 0.3,
        "odd": chance.choice([math.nan, math.inf, -math.inf, 1e300, -1e300, 1e-300, 1.0]),
        "big": chance.choice([2**63 - 1, -(2**63), 2**62, 5]),
        "nested": {"x": chance.randrange(3)},
    }
    return {name: value for name, value in row.items() if chance.random() > 0.05}


@pytest.fixture(scope="module")
def db(module_db, make_folder):
    chance = random.Random(5)
    table = SpecTable(make_folder("aggregates") / "t", FIELDS, version=3)
    files = [
        table.data([random_row(chance) for _ in range(5000)], row_group_size=size, **options)
        for size, options in [(5000, {}), (700, {"use_dictionary": False}), (2000, {})]
    ]
    table.commit(*files)
    table.commit(table.position_deletes((files[1], range(0, 5000, 7))))
    table.commit(table.equality_deletes([{"i": 3}]), *table.deletion_vectors((files[2], [1, 4999])))
    table.attach(module_db)
    module_db.execute("CREATE TABLE heap AS SELECT * FROM t")
    module_db.execute("CREATE DOMAIN count_of AS integer")
    declared = "i numeric(14,3), l numeric, f float8, flag varchar(3), day text, price numeric"
    table.attach(module_db, "declared", f"{declared}, j count_of OPTIONS (column_name 'i')")
    module_db.execute("CREATE TABLE declared_heap AS SELECT * FROM declared")
    return module_db


@pytest.fixture(autouse=True)
def reset_settings(db):
    db.execute("RESET ALL")


def outcome(db, query):
    try:
        return sorted(db.text(query), key=str)
    except psycopg.DataError as error:
        return error.sqlstate


def check(db, query, table="t", heap="heap"):
    assert "Aggregates: " in db.explain(query.format(t=table))
    assert outcome(db, query.format(t=table)) == outcome(db, query.format(t=heap)), query


AGGREGATES = [
    "count(*), count(i), count(flag), count(nested), count(empty), count(i + l)",
    "sum(i), sum(l), sum(price), sum(huge), sum(f), sum(d), sum(big), sum(empty)",
    "avg(i), avg(l), avg(price), avg(huge), avg(f), avg(d), avg(big), avg(empty)",
    "min(i), max(l), min(price), max(huge), min(f), max(d), min(odd), max(odd), max(empty)",
    "min(day), max(at), min(local), max(local), min(flag), max(flag COLLATE words)",
    "sum(price * (1 - price)), avg(price * (1 - 0.050) * (1.5 + i)), sum(-price), sum(i * 2.5)",
    "sum(huge * huge), avg(huge + price), max(huge * price * l), sum(huge * 1e30), sum(big * 1.0)",
    "sum(i * i - l), sum(i::bigint * l), min(-i), sum(d / 8 + f * f), sum(i * 0.5::float8)",
    "sum(price + 'NaN'), avg(price * 'Infinity'), sum(price + NULL), sum(price * 1e-50)",
    "sum(price) FILTER (WHERE ok), count(*) FILTER (WHERE i > 0 OR flag = 'a'), sum(price)",
    "max(i) FILTER (WHERE i % 7 = 0), avg(l) FILTER (WHERE false), sum(i * (SELECT 2))",
    "sum(i) / 3.0 + max(l), count(*) * 2",
    # Each of these fails, in at least some groups.
    "sum(i * 2147483647)",
    "sum(big + big)",
    "sum(big * 2 + empty)",
    "sum(-big)",
    "sum(d / (f - f))",
    "sum(odd * odd)",
    "sum(f * 1e38::real)",
    "avg(odd) FILTER (WHERE abs(odd) = 1e300)",
]


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("group_by", ["", "flag, ok", "day"])
def test_aggregates(db, group_by, parallel):
    db.create_word_collation()
    db.execute(FORCE_PARALLEL if parallel else "SET max_parallel_workers_per_gather = 0")
    for aggregates in AGGREGATES:
        keys, grouping = (f"{group_by},", f"GROUP BY {group_by}") if group_by else ("", "")
        query = f"SELECT {keys} {aggregates} FROM {{t}} WHERE l > -9e11 {grouping}"
        check(db, query)
    assert ("Parallel Foreign Scan" in db.explain(query.format(t="t"))) == parallel


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), sum(price), min(i) FROM {t} WHERE i > 5000",
        "SELECT flag, count(*) FROM {t} WHERE i > 5000 GROUP BY flag",
        "SELECT i, count(*) FROM {t} WHERE i = 3 GROUP BY i",
        "SELECT count(*) FROM {t} WHERE i % 3 = 1 AND flag LIKE '%a' AND (ok OR sqrt(abs(d)) > 9)",
        "SELECT flag FROM {t} GROUP BY flag HAVING sum(i) > 0 OR flag IS NULL",
        "SELECT huge, count(*) FROM {t} GROUP BY huge",
        "SELECT odd, f, nested, empty, count(*) FROM {t} GROUP BY 1, 2, 3, 4",
        "SELECT i, l, flag, sum(price) FROM {t} GROUP BY 1, 2, 3",
        "SELECT extract(year FROM day) + 1, NOT ok, sum(i) FROM {t} GROUP BY 1, ok",
        "SELECT local, count(*) FROM {t} GROUP BY 1",
        "SELECT flag, rank() OVER (ORDER BY sum(l)) FROM {t} GROUP BY flag",
        "SELECT * FROM (SELECT i, max(l) m FROM {t} GROUP BY i) a JOIN heap h ON h.l = a.m",
        "SELECT (SELECT sum(i * k) FROM {t}) FROM generate_series(1, 3) k",
    ],
)
def test_shapes_of_queries(db, query):
    db.execute("SET cpu_tuple_cost = 1")  # or else, for a few rows, either plan may win
    check(db, query)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Pacific/Apia", "Australia/Lord_Howe"])
def test_groups_by_time(db, zone):
    db.execute(f"SET TimeZone = '{zone}'")
    for column in ("at", "local"):
        keys = [f"date_trunc('{unit}', {column})" for unit in ("second", "hour", "DAY", "month")]
        for key in [*keys, f"{column}::date", f"extract(hour FROM {column})"]:
            check(db, f"SELECT {key}, count(*), sum(i) FROM {{t}} GROUP BY 1")
    (scan,) = db.scans("SELECT date_trunc('day', at), count(*) FROM t GROUP BY 1")
    assert scan["Actual Rows"] < 120


def test_declared_types(db):
    query = "SELECT day, sum(i), avg(l), sum(f), max(flag), min(i), sum(price * i), sum(j), max(j)"
    check(db, query + " FROM {t} GROUP BY day", "declared", "declared_heap")


def test_groups_that_fill_work_mem_are_handed_out_early(db):
    query = "SELECT i, sum(price), max(flag) FROM {t} GROUP BY i"
    (roomy,) = db.scans(query.format(t="t"))
    db.execute("SET work_mem = '64kB'")
    check(db, query)
    assert db.scans(query.format(t="t"))[0]["Actual Rows"] > 2 * roomy["Actual Rows"]


def test_other_aggregates_are_left_to_postgresql(db):
    for aggregate in ("count(DISTINCT i)", "stddev(i)", "sum(i / 2)", "sum(i * random() * 0)"):
        assert "Aggregates: " not in db.explain(f"SELECT {aggregate} FROM t")
    db.execute("SET iceberg_fdw.enable_aggregate_pushdown = off")
    assert "Aggregates: " not in db.explain("SELECT count(*) FROM t")


def test_the_scans_own_cost_triggers_no_jit(db):
    query = "SELECT sum(price) / 2 FROM t"
    db.execute(f"SET jit_above_cost = {db.scans(query, 'COSTS')[0]['Total Cost'] / 2}")
    assert "JIT" not in db.explain(query, "ANALYZE")
    db.execute("SET jit_above_cost = 0")
    assert ("JIT" in db.explain(query, "ANALYZE")) == db.value("SELECT pg_jit_available()")


def test_column_privileges_hold(db):
    reader = db.create_role("reader")
    db.execute("GRANT SELECT (i) ON t TO reader")
    assert reader.value("SELECT max(i) FROM t") == 999
    reader.error("SELECT max(l) FROM t", "42501")


def test_count_min_and_max_spare_the_files_that_manifests_decide(make_db, warehouse):
    db = make_db()
    table = warehouse.create_table("s.t", {"id": [5, 9], "part": [0, 0]}, ["part"])
    for part in range(1, 12):
        append(table, {"id": [part * 10, part * 10 + 9, None], "part": [part] * 3})
    warehouse.attach(db, "s.t")
    for query, answer, files in [
        ("SELECT count(*) FROM s.t", (35,), 0),
        ("SELECT count(*), min(part), max(part) FROM s.t WHERE part > 3", (24, 4, 11), 0),
        ("SELECT count(*) FROM s.t WHERE id < 15", (3,), 1),
        ("SELECT min(id), max(id), count(*) FROM s.t", (5, 119, 35), 2),
        ("SELECT max(id) FROM s.t WHERE id < 55", (50,), 1),
        ("SELECT max(id), count(*) FROM s.t WHERE id < 0", (None, 0), 0),
    ]:
        db.execute("SET iceberg_fdw.enable_metadata_aggregates = off")
        assert db.row(query) == answer
        db.execute("SET iceberg_fdw.enable_metadata_aggregates = on")
        assert db.row(query) == answer
        assert db.scans(query)[0]["Files Read"] == files, query
