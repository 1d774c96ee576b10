"""Other writers' files give the corpus's figures, and the same rows as pyarrow."""

import csv
import json
import math
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from arrow_oracle import Real, assert_table, printed_table
from support.unit import dump_files


@pytest.fixture(scope="module")
def files(corpus_files):
    """For each file: its path, its entry in expected.json, and what we read."""
    folder = corpus_files / "parquet"
    expected = json.loads((folder / "expected.json").read_text())
    paths = [folder / name for name in expected]
    assert sorted(paths) == sorted(folder.rglob("*.parquet"))
    return list(zip(paths, expected.values(), dump_files(paths, "--integers"), strict=True))


def byte_length(value, arrow_type):
    return len(value.encode()) if "string" in arrow_type else len(value) // 2 - 1


def assert_figures(column, values):
    kind = column["arrow_type"]
    values = [value for value in values if value is not None]
    is_real = "nan_count" in column
    numbers = [value for value in values if not (is_real and math.isnan(float(value)))]
    measures = {
        "non_null": lambda: len(values),
        "nan_count": lambda: len(values) - len(numbers),
        "true_count": lambda: sum(values),
        "sum": lambda: str(sum(values)),
        "total_bytes": lambda: sum(byte_length(value, kind) for value in values),
        "total_elements": lambda: sum(map(len, values)),
    }
    for name in column.keys() - {"name", "arrow_type", "min", "max"}:
        assert measures[name]() == column[name], name
    for name, pick in (("min", min), ("max", max)):
        if name in column and is_real:
            form = "d" if kind == "double" else "f"
            assert Real(float(column[name]), form) == pick(map(float, numbers))
        elif name in column:
            assert Decimal(column[name]) == pick(numbers)


def test_figures(files):
    for path, expected, dump in files:
        print(path.name)
        assert dump.error is None, dump.error
        if "pyarrow_error" in expected:
            continue  # It has no figures; the next test has its row.
        assert len(dump.rows) == expected["rows"]
        for column in expected.get("columns", []):
            assert_figures(column, dump.column(column["name"]))
        if "values_file" in expected:
            with (path.parent / expected["values_file"]).open() as lines:
                rows = list(csv.reader(lines))[1:]
            assert [["" if v is None else str(v) for v in row] for row in dump.rows] == rows


def test_rows_are_those_of_pyarrow(files):
    for path, expected, dump in files:
        print(path.name)
        if "pyarrow_error" in expected:
            assert dump.rows == [[{"parent": "another", "name": "report"}]]
            continue
        values = printed_table(pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read())
        if path.name == "map_no_value.parquet":
            # pyarrow reads a map without values as a list of its keys.
            values["my_map_no_v"] = [dict.fromkeys(map(str, row)) for row in values["my_map_no_v"]]
        if path.name == "int96_from_spark.parquet":
            # pyarrow does not undo Spark's overflow; this is the value that Spark was given.
            values["a"][5] = 9089380393200000000
        assert_table(dump, values)
