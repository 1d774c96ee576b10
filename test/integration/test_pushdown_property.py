"""Random tables and predicates: pushdown on, pushdown off and a heap table give the same rows.

Some predicates also filter a random aggregation, and a random ORDER BY with a LIMIT.
PyIceberg writes the tables. The heap table is filled from the generated rows, not from a scan.
PROPERTY_SEEDS=N tries more tables than the few of a usual run.
"""

import datetime as dt
import math
import os
import random
import uuid
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg import types as ice
from pyiceberg.schema import Schema

from support.database import literal

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "12")))
PREDICATES_PER_TABLE = 150
PREDICATES_PER_SUMMARY = 3
FAST_PATHS = ["pushdown", "aggregate_pushdown", "metadata_aggregates", "top_rows"]
ZONES = ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]

# Around 1970, the ends of a month and a year, and New York's changes of clock.
MOMENTS = [
    dt.datetime(*parts) + dt.timedelta(microseconds=offset)
    for parts in [(1969, 12, 31), (1970, 1, 1), (2024, 3, 10, 2), (2024, 11, 3, 6), (2025, 2, 1)]
    for offset in [-1, 0, 1, 1_800_000_000, -16_200_000_000]
]
DATES = sorted({moment.date() for moment in MOMENTS})
INTEGERS = [-101, -100, -10, -1, 0, 1, 9, 10, 11, 99, 1000]
REALS = [-math.inf, -1.5, -0.0, 0.0, 0.25, 1.5, 16777216.0, math.inf, math.nan]
STRINGS = ["", "a", "A", "ab", "ab%", "abc", "abd", "b_", "é", "éa", "🧊", "z" * 20, "z" * 20 + "y"]
TIME_TRANSFORMS = ["identity", "year", "month", "day", "bucket[3]"]
NUMBER_TRANSFORMS = ["identity", "bucket[3]", "truncate[10]"]
ODD_NUMBERS = [
    "0.5",
    "-1.005",
    "9.999",
    "1e30",
    "-1e45",
    "4294967296",
    "'NaN'::numeric",
    "1.5::float8",
]
ODD_TIMES = ["'infinity'", "'-infinity'"] + [
    f"'{moment}'::{kind}" for moment in MOMENTS for kind in ("date", "timestamp", "timestamptz")
]


@dataclass(frozen=True)
class Kind:
    iceberg: ice.IcebergType
    sql: str
    values: list
    transforms: list
    odd_constants: list  # of other types, or between and beyond the values
    promotion: str | None = None


KINDS = {
    "boolean": Kind(ice.BooleanType(), "boolean", [True, False], ["identity"], []),
    "int": Kind(ice.IntegerType(), "integer", INTEGERS, NUMBER_TRANSFORMS, ODD_NUMBERS, "long"),
    "long": Kind(ice.LongType(), "bigint", [*INTEGERS, 2**40], NUMBER_TRANSFORMS, ODD_NUMBERS),
    "float": Kind(
        ice.FloatType(), "real", REALS, [], ["0.1", "16777217", "1e300::float8"], "double"
    ),
    "double": Kind(ice.DoubleType(), "float8", [*REALS, 0.1], [], ["0.1::real", "1"]),
    "narrow": Kind(
        ice.DecimalType(9, 2),
        "numeric(9,2)",
        [Decimal(i).scaleb(-2) for i in INTEGERS],
        NUMBER_TRANSFORMS,
        [*ODD_NUMBERS, "1", "'Infinity'::numeric"],
        "wide",
    ),
    "wide": Kind(
        ice.DecimalType(28, 2),
        "numeric(28,2)",
        [Decimal(i).scaleb(-2) for i in [*INTEGERS, 10**25]],
        NUMBER_TRANSFORMS,
        ODD_NUMBERS,
    ),
    "date": Kind(ice.DateType(), "date", DATES, TIME_TRANSFORMS, ODD_TIMES),
    "time": Kind(ice.TimeType(), "time", [m.time() for m in MOMENTS], ["identity"], ["'24:00'"]),
    "timestamp": Kind(
        ice.TimestampType(), "timestamp", MOMENTS, [*TIME_TRANSFORMS, "hour"], ODD_TIMES
    ),
    "timestamptz": Kind(
        ice.TimestamptzType(),
        "timestamptz",
        [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS],
        [*TIME_TRANSFORMS, "hour"],
        ODD_TIMES,
    ),
    "string": Kind(
        ice.StringType(),
        "text",
        STRINGS,
        ["identity", "bucket[3]", "truncate[2]"],
        ["'aa'", "'zz'"],
    ),
    "uuid": Kind(ice.UUIDType(), "uuid", [uuid.UUID(int=i << 124) for i in (0, 7, 8, 15)], [], []),
    "binary": Kind(
        ice.BinaryType(), "bytea", [b"", b"\0", b"\x7f", b"\x80a", b"\xff" * 20], ["bucket[3]"], []
    ),
}


def constant(kind, value):
    text = "\\x" + value.hex() if isinstance(value, bytes) else value
    return f"{'NULL' if value is None else literal(text)}::{kind.sql}"


class RandomTable:
    """An Iceberg table with a random history, and its rows."""

    def __init__(self, warehouse, chance):
        self.chance = chance
        self.columns = {f"c{i}": KINDS[k] for i, k in enumerate(chance.sample(sorted(KINDS), 5))}
        self.rows = []
        self.partitioned_by = set()
        fields = [
            ice.NestedField(i + 2, name, kind.iceberg)
            for i, (name, kind) in enumerate(self.columns.items())
        ]
        properties = {
            "format-version": chance.choice("12"),
            "write.parquet.row-group-limit": str(chance.choice([3, 7, 1000])),
            "write.parquet.page-row-limit": str(chance.choice([1, 2, 5])),
            "write.metadata.metrics.default": chance.choice(
                ["none", "counts", "truncate(2)", "full", "full"]
            ),
        }
        schema = Schema(ice.NestedField(1, "n", ice.IntegerType()), *fields)
        self.table = warehouse.create_table("random.t", schema, properties=properties)
        changes = [self.partition, self.partition, self.add, self.drop, self.rename, self.promote]
        for step in range(6):
            chance.choice(changes)(f"d{step}")
            self.append()

    def free_column(self):
        return self.chance.choice(sorted(set(self.columns) - self.partitioned_by) or [None])

    def partition(self, new_name):
        name = self.free_column()
        if name and self.columns[name].transforms and len(self.partitioned_by) < 2:
            transform = self.chance.choice(self.columns[name].transforms)
            self.table.update_spec().add_field(name, transform, f"p_{new_name}").commit()
            self.partitioned_by.add(name)

    def add(self, new_name):
        self.columns[new_name] = KINDS[self.chance.choice(sorted(KINDS))]
        self.table.update_schema().add_column(new_name, self.columns[new_name].iceberg).commit()
        self.table.update_schema().move_first(new_name).commit()

    def drop(self, _):
        """Drops a column and adds another of the same name."""
        if name := self.free_column():
            self.table.update_schema().delete_column(name).commit()
            for row in self.rows:
                row.pop(name, None)
            self.add(name)

    def rename(self, new_name):
        if name := self.free_column():
            self.table.update_schema().rename_column(name, new_name).commit()
            self.columns[new_name] = self.columns.pop(name)
            for row in self.rows:
                row[new_name] = row.pop(name, None)

    def promote(self, _):
        for name, kind in self.columns.items():
            if kind.promotion:
                self.columns[name] = KINDS[kind.promotion]
                self.table.update_schema().update_column(name, self.columns[name].iceberg).commit()
                return

    def append(self):
        """Each commit draws from a few values, so that its statistics tell something."""
        pools = {
            name: self.chance.choices([None, *kind.values], k=self.chance.randint(1, 4))
            for name, kind in self.columns.items()
        }
        rows = [
            {"n": len(self.rows) + i} | {name: self.chance.choice(p) for name, p in pools.items()}
            for i in range(20)
        ]
        self.rows += rows
        stored = [{k: getattr(v, "bytes", v) for k, v in row.items()} for row in rows]
        self.table.append(pa.Table.from_pylist(stored, schema=self.table.schema().as_arrow()))

    def copy_to_heap(self, db):
        columns = ", ".join(f"{name} {kind.sql}" for name, kind in self.columns.items())
        db.execute(f"CREATE TABLE heap (n integer, {columns})")
        tuples = [
            ", ".join([str(row["n"]), *(constant(k, row.get(c)) for c, k in self.columns.items())])
            for row in self.rows
        ]
        db.execute(f"INSERT INTO heap VALUES ({'), ('.join(tuples)})")

    def operand(self, kind):
        if kind.odd_constants and self.chance.random() < 0.35:
            return self.chance.choice(kind.odd_constants)
        return constant(
            kind, None if self.chance.random() < 0.03 else self.chance.choice(kind.values)
        )

    def condition(self):
        choice = self.chance.choice
        name, kind = choice(sorted(self.columns.items()))
        operator = choice(["=", "=", "<>", "<", "<=", ">", ">="])
        a, b = self.operand(kind), self.operand(kind)
        members = ", ".join(constant(kind, choice([None, *kind.values])) for _ in range(3))
        array = choice([f"ARRAY[{members}]", f"ARRAY[{members}]", f"ARRAY[]::{kind.sql}[]"])
        if kind.sql == "text":
            name += choice(["", ' COLLATE "C"', ' COLLATE "C"', " COLLATE words"])
        forms = [
            *[f"{name} {operator} {a}"] * 3,
            f"{a} {operator} {name}",
            f"{name} {operator} (SELECT {constant(kind, choice(kind.values))})",
            f"{name} BETWEEN {a} AND {b}",
            f"{name} {choice(['IN', 'NOT IN'])} ({a}, {b})",
            f"{name} {operator} {choice(['ANY', 'ALL'])} ({array})",
            f"{name} IS {choice(['', 'NOT'])} NULL",
            f"({name} {operator} {a}) IS {choice(['', 'NOT'])} {choice(['TRUE', 'FALSE'])}",
            "n % 3 = 0",
        ]
        if kind.sql == "text":
            pattern = literal(
                choice(["ab%", "a_c", "ab\\%", "%", "%b", "é%", "z" * 20 + "%", "ab"])
            )
            forms += [f"{name} {choice(['LIKE', 'LIKE', 'NOT LIKE', '^@'])} {pattern}"] * 4
        if kind.sql == "boolean":
            forms += [name] * 3
        return choice(forms)

    def predicate(self, depth=2):
        shape = self.chance.choice(["leaf", "leaf", "AND", "OR", "NOT"]) if depth else "leaf"
        if shape == "leaf":
            return self.condition()
        if shape == "NOT":
            return f"NOT ({self.predicate(depth - 1)})"
        return f"({self.predicate(depth - 1)}) {shape} ({self.predicate(depth - 1)})"

    def aggregate(self):
        """The two zeros are equal, so adding 0 hides which of them came first."""
        name, kind = self.chance.choice(sorted(self.columns.items()))
        forms = ["count(*)", "count(*)", f"count({name})"]
        if kind.sql in ("real", "float8"):
            # Sums of these values would depend on their order.
            return self.chance.choice([*forms, f"min({name}) + 0", f"max({name}) + 0"])
        if kind.sql not in ("boolean", "uuid", "bytea"):
            forms += [f"min({name})", f"max({name})"] * 2
        if kind.transforms is NUMBER_TRANSFORMS:
            forms += [f"sum({name})", f"avg({name})", f"sum({name} * (n - 0.5))"]
        only = f" FILTER (WHERE {self.predicate(1)})" if self.chance.random() < 0.2 else ""
        return self.chance.choice(forms) + only

    def aggregation(self, where):
        shown, keys = [], []
        for name in self.chance.sample(sorted(self.columns), self.chance.choice([0, 0, 1, 2])):
            sql = self.columns[name].sql
            forms = [name]
            if sql.startswith("timestamp"):
                forms += [f"{name}::date", f"date_trunc('hour', {name})"]
            keys.append(self.chance.choice(forms))
            shown.append(keys[-1] + (" + 0" if sql in ("real", "float8") else ""))
        shown += [self.aggregate() for _ in range(self.chance.randint(1, 3))]
        grouping = f" GROUP BY {', '.join(keys)}" if keys else ""
        return f"SELECT {', '.join(shown)} FROM @table WHERE {where}{grouping}"

    def top_rows(self, where):
        choice = self.chance.choice
        key = f"{choice(['n', *self.columns])} {choice(['ASC', 'DESC'])}"
        order = f"{key} NULLS {choice(['FIRST', 'LAST'])}, n {choice(['ASC', 'DESC'])}"
        limit = f"LIMIT {choice([1, 2, 10, 50])} OFFSET {choice([0, 0, 3])}"
        return f"SELECT n FROM @table WHERE {where} ORDER BY {order} {limit}"


def check_fast_paths(db, query, zone):
    expected = sorted(db.text(query.replace("@table", "heap")), key=str)
    for state in ("off", "on"):
        db.execute("; ".join(f"SET iceberg_fdw.enable_{path} = {state}" for path in FAST_PATHS))
        found = sorted(db.text(query.replace("@table", "random.t")), key=str)
        assert found == expected, f"with fast paths {state} in {zone}: {query}"


def fast_paths(state):
    names = (
        "pushdown",
        "simd",
        "page_skipping",
        "bloom_filters",
        "dictionary_pruning",
        "read_ahead",
    )
    return "; ".join(f"SET iceberg_fdw.enable_{name} = {state}" for name in names)


@pytest.mark.parametrize("seed", SEEDS)
def test_pushdown_changes_no_answer(db, warehouse, seed):
    table = RandomTable(warehouse, random.Random(seed))
    warehouse.attach(db, "random.t")
    table.copy_to_heap(db)
    db.create_word_collation()
    everything = f"SELECT n, {', '.join(table.columns)} FROM {{}} ORDER BY n"
    assert (
        db.query(f"({everything.format('heap')}) EXCEPT ALL ({everything.format('random.t')})")
        == []
    )

    pruned = 0
    for step in range(PREDICATES_PER_TABLE):
        zone = table.chance.choice(ZONES)
        where = table.predicate()
        db.execute(f"SET TimeZone = '{zone}'; {fast_paths('off')}")
        expected = db.column(f"SELECT n FROM heap WHERE {where} ORDER BY n")
        query = f"SELECT n FROM random.t WHERE {where} ORDER BY n"
        assert db.column(query) == expected, f"without pushdown in {zone}: {where}"
        db.execute(fast_paths("on"))
        assert db.column(query) == expected, f"in {zone}: {where}"
        if step % PREDICATES_PER_SUMMARY == 0:
            check_fast_paths(db, table.aggregation(where if step % 4 else "true"), zone)
            check_fast_paths(db, table.top_rows(where if step % 4 else "true"), zone)
        if not pruned:
            pruned += sum(
                s["Files"] - s["Files Read"] + s["Row Groups Pruned"] for s in db.scans(query)
            )
    assert pruned > 0
