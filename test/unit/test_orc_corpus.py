"""The corpus's ORC files, most of them from ORC's Java writer, against their known values."""

import gzip
import io
import json
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import csv, orc

from support import SHARED
from support.samples import printed
from support.unit import build_tool

EXPECTED = SHARED / "corpus/orc/expected.json"
CASES = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {"no corpus": None}


def as_number(text, kind):
    if kind == "date":
        return (date.fromisoformat(text) - date(1970, 1, 1)).days
    return Decimal(text)


def byte_length(value, kind):
    return len(value) // 2 - 1 if kind == "binary" else len(value.encode())


def check_figures(values, kind, expected):
    present = [value for value in values if value is not None]
    figures = {
        "non_null": lambda: len(present),
        "true_count": lambda: sum(present),
        "nan_count": lambda: present.count("NaN"),
        "sum": lambda: sum(present),
        "min": lambda: min(present),
        "max": lambda: max(present),
        "total_bytes": lambda: sum(byte_length(value, kind) for value in present),
        "total_elements": lambda: sum(map(len, present)),
    }
    for key in expected.keys() - {"name", "arrow_type"}:
        found, wanted = figures[key](), expected[key]
        if isinstance(wanted, str):
            wanted = as_number(wanted, kind)
        if kind == "float":
            found, wanted = pa.array([float(found), float(wanted)], pa.float32()).to_pylist()
        assert found == wanted, (expected["name"], key)


def from_values_file(value, field):
    kind, children = field["type"], field["children"]
    if value is None:
        return None
    if kind == "struct":
        return {child["name"]: from_values_file(value[child["name"]], child) for child in children}
    if kind == "list":
        return [from_values_file(item, children[0]) for item in value]
    if kind == "map":
        return {str(item["key"]): from_values_file(item["value"], children[1]) for item in value}
    if kind == "timestamp":
        whole, fraction = value.split(".")
        seconds = int(datetime.fromisoformat(whole).replace(tzinfo=UTC).timestamp())
        return seconds * 10**9 + int(fraction.ljust(9, "0"))
    if kind == "date":
        return as_number(value, kind)
    return printed(bytes(value)) if kind == "binary" else value


def check_rows(result, path):
    with gzip.open(path) as lines:
        rows = [json.loads(line, parse_float=Decimal) for line in lines]
    for field in result.schema:
        values = [row[field["name"]] if isinstance(row, dict) else row for row in rows]
        assert result.column(field["name"]) == [from_values_file(v, field) for v in values]


def check_large_file(path, expected):
    """Millions of rows of integers and plain words parse much faster as CSV than as JSON."""
    command = [build_tool("dump_file", False), path]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    rows = output[output.index(b"\n[") : output.rindex(b"]")]
    table = csv.read_csv(
        io.BytesIO(rows.translate(None, b"[]").replace(b", ", b",")),
        csv.ReadOptions(column_names=["position", *(c["name"] for c in expected["columns"])]),
    )
    assert table.num_rows == expected["rows"]
    for column in expected["columns"]:
        check_figures(table[column["name"]].to_pylist(), column["arrow_type"], column)


@pytest.mark.parametrize("name", CASES)
def test_corpus_file(dump, corpus_files, name):
    expected, path = CASES[name], corpus_files / "orc" / name
    if expected["rows"] > 10**6:
        check_large_file(path, expected)
        return
    result = dump(path, "--integers", "--int96", "timestamp_ns")
    assert (len(result.rows), result.summary["groups"]) == (expected["rows"], expected["stripes"])
    for column in expected.get("columns", []):
        check_figures(result.column(column["name"]), result.types()[column["name"]], column)
    if "values_file" in expected:
        check_rows(result, corpus_files / "orc" / expected["values_file"])


def test_summer_time_after_2037_matches_pyarrow(dump, corpus_files):
    path = corpus_files / "orc/TestOrcFile.testDate2038.orc"
    result = dump(path, "--column", "time", "--integers", "--int96", "timestamp_ns")
    assert result.column("time") == orc.read_table(path)["time"].cast(pa.int64()).to_pylist()
