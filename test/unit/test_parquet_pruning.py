"""Row groups are skipped on statistics that can be trusted, and on no others."""

import math
import struct
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parquet_builder import (
    BYTE_ARRAY,
    DECIMAL,
    DOUBLE,
    FIXED,
    INT32,
    INT96,
    OPTIONAL,
    REQUIRED,
    UINT_32,
    UTF8,
    Long,
    chunk,
    ints,
    leaf,
    levels,
    strings,
    write_file,
)

ORDERED = {7: [{1: {}}]}


@pytest.mark.parametrize(
    ("kind", "values", "middle"),
    [
        (pa.int32(), [-5, -1, 7], "-1"),
        (pa.uint32(), [1, 2**31, 2**32 - 1], str(2**31)),
        (pa.uint64(), [1, 2**63, 2**64 - 1], str(2**63)),
        (pa.float64(), [-1.5, -0.0, 2.5], "0"),
        (pa.decimal128(5, 2), [Decimal("-300"), Decimal("-0.01"), Decimal("1.28")], "-0.01"),
        (pa.decimal128(30, 0), [-(10**25), 255, 10**25], "255"),
        (pa.string(), ["a", "z", "é"], "z"),
        (pa.date32(), [-1, 0, 1], "1970-01-01"),
        (pa.timestamp("ms"), [999, 1000, 1001], "1970-01-01T00:00:01"),
    ],
)
def test_pyarrow_statistics(dump, tmp_path, kind, values, middle):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"c": pa.array([*values, None], kind)}), path, row_group_size=1)
    for where, positions in {
        f"eq:{middle}": [1],
        f"lt:{middle}": [0],
        f"le:{middle}": [0, 1],
        "null": [3],
        "notnull": [0, 1, 2],
    }.items():
        found = dump(path, "--where", f"c:{where}")
        assert found.positions == positions, where
        assert found.summary["groups_pruned"] == 4 - len(positions)


def test_nan_is_above_the_bounds_that_leave_it_out(dump, tmp_path):
    pq.write_table(pa.table({"c": [1.0, math.nan]}), tmp_path / "t.parquet")
    assert dump(tmp_path / "t.parquet", "--where", "c:gt:5").positions == [0, 1]
    assert dump(tmp_path / "t.parquet", "--where", "c:lt:0").positions == []


def double(value):
    return struct.pack("<d", value)


def bounds(low, high):
    return {6: low, 5: high}


def deprecated(low, high):
    return {2: low, 1: high}


def writer(name):
    return {6: name.encode(), **ORDERED}


# A column, and its only value.
SIGNED = (leaf("c", REQUIRED, INT32), ints(1))
UNSIGNED = (leaf("c", REQUIRED, INT32, {6: UINT_32}), ints(1))
NULLABLE = (leaf("c", OPTIONAL, INT32), levels(1) + ints(1))
TEXT = (leaf("c", REQUIRED, BYTE_ARRAY, {6: UTF8}), strings(b"abc"))
REAL = (leaf("c", REQUIRED, DOUBLE), double(0))
MONEY = (leaf("c", REQUIRED, FIXED, {2: 2, 6: DECIMAL, 8: 4}), b"\0\1")
LEGACY_TIME = (leaf("c", REQUIRED, INT96), bytes(12))
ONE = ints(1)


@pytest.mark.parametrize(
    ("column", "statistics", "footer", "where", "pruned"),
    [
        (SIGNED, {}, ORDERED, "eq:9", False),
        (SIGNED, bounds(ONE, ONE), ORDERED, "eq:9", True),
        (SIGNED, bounds(ONE, ONE), {}, "eq:9", False),
        (SIGNED, bounds(ONE, ONE), {7: [{44: {}}]}, "eq:9", False),
        (SIGNED, bounds(b"\1", b"\1"), ORDERED, "eq:9", False),
        (SIGNED, bounds(ints(5), ints(-5)), ORDERED, "eq:9", False),
        (SIGNED, deprecated(ONE, ONE), {}, "eq:9", True),
        (UNSIGNED, deprecated(ONE, ONE), ORDERED, "eq:9", False),
        (NULLABLE, {}, ORDERED, "null", False),
        (NULLABLE, {3: Long(-1)}, ORDERED, "null", False),
        (NULLABLE, {3: Long(0)}, ORDERED, "null", True),
        (TEXT, deprecated(b"abc", b"abc"), ORDERED, "eq:z", False),
        (TEXT, bounds(b"a", b"b"), ORDERED, "eq:abc", False),
        (TEXT, bounds(b"a", b"b"), ORDERED, "eq:z", True),
        (TEXT, bounds(b"a", b"b"), writer("parquet-mr version 1.9.0 (build x)"), "eq:z", False),
        (TEXT, bounds(b"a", b"b"), writer("parquet-mr version 1.10.0 (build x)"), "eq:z", True),
        (TEXT, bounds(b"a", b"b"), writer("parquet-cpp version 1.2.0"), "eq:z", False),
        (MONEY, bounds(b"\0\1", b"\0\1"), writer("parquet-cpp version 1.5.1"), "eq:9", False),
        (MONEY, bounds(b"\0\1", b"\0\1"), writer("parquet-cpp-arrow version 4.0.0"), "eq:9", True),
        (MONEY, bounds(b"\0", b"\1"), ORDERED, "eq:9", False),
        (REAL, bounds(double(0), double(math.nan)), ORDERED, "lt:-1", False),
        (REAL, bounds(double(0), double(0)), ORDERED, "eq:-0.0", False),
        (REAL, bounds(double(0), double(0)), ORDERED, "gt:1", False),
        (REAL, {**bounds(double(0), double(0)), 9: Long(0)}, {7: [{2: {}}]}, "gt:1", True),
        (LEGACY_TIME, bounds(bytes(12), bytes(12)), ORDERED, "gt:2000-01-01T00:00:00+00:00", False),
    ],
)
def test_what_is_trusted(dump, tmp_path, column, statistics, footer, where, pruned):
    schema, value = column
    path = write_file(tmp_path / "t", schema, 1, chunk(1, value, {12: statistics}), more=footer)
    assert dump(path, "--where", f"c:{where}").summary["groups_pruned"] == pruned
