"""The loops that filter batches, on whole batches and against a heap table."""

import itertools
import math
import random

import pytest

from support.spec_table import SpecTable, field

VALUES = {
    "int": [-(2**31), -1, 0, 1, 7, 2**31 - 1],
    "long": [-(2**63), -1, 0, 1, 2**32, 2**63 - 1],
    "float": [-math.inf, -1.5, -0.0, 0.0, 1e-45, math.inf, math.nan],
    "double": [-math.inf, -5e-324, -0.0, 0.0, 2.5, math.inf, math.nan],
}
OPERATORS = ["<", "<=", "=", "<>", ">=", ">"]


def attach_with_heap(db, table, *files):
    table.commit(*files)
    table.attach(db)
    db.execute("CREATE TABLE heap AS SELECT * FROM t")


def check(db, where, parameters=None):
    query = "SELECT count(*), sum(n) FROM {} WHERE " + where
    assert db.row(query.format("t"), parameters) == db.row(query.format("heap"), parameters), (
        where,
        parameters,
    )


@pytest.mark.parametrize("kind", VALUES)
def test_comparisons_with_and_without_simd(db, tmp_path, kind):
    chance = random.Random(kind)
    table = SpecTable(
        tmp_path / "t", [field(1, "n", "int"), field(2, "a", kind), field(3, "b", kind)]
    )
    files = []
    for dictionary, pool in itertools.product([True, False], [VALUES[kind], [*VALUES[kind], None]]):
        rows = [{"n": n, "a": chance.choice(pool), "b": chance.choice(pool)} for n in range(4099)]
        files.append(table.data(rows, use_dictionary=dictionary))
    attach_with_heap(db, table, *files)
    for simd, operator in itertools.product(["on", "off"], OPERATORS):
        db.execute(f"SET iceberg_fdw.enable_simd = {simd}")
        for value in VALUES[kind]:
            check(db, f"a {operator} '{value}'")
            check(db, f"a {operator} '{value}' AND b > '-1' AND a <= '1'")
        check(db, f"a {operator} b")
        check(db, f"NOT (b {operator} a AND n > 100)")


def test_like(db, tmp_path):
    alphabet = ["a", "é", "%", "\\"]
    words = ["".join(w) for size in range(5) for w in itertools.product(alphabet, repeat=size)]
    table = SpecTable(tmp_path / "t", [field(1, "n", "int"), field(2, "s", "string")])
    rows = [{"n": n, "s": word} for n, word in enumerate([*words, None])]
    attach_with_heap(db, table, table.data(rows), table.data(rows, use_dictionary=False))
    parts = ["a", "é", "%", "_", "\\%", "\\\\"]
    patterns = ["".join(p) for size in range(4) for p in itertools.product(parts, repeat=size)]
    for pattern in [*patterns, "%a%é%", "_%_%a", "%é_é%", "%%a_", "%aa%a"]:
        check(db, "s LIKE %s", [pattern])
    for pattern in patterns[:43]:
        check(db, "s NOT LIKE %s", [pattern])
    db.error("SELECT * FROM t WHERE s LIKE 'a\\'", "22025")
