"""Tables written by real Spark give the rows that Spark itself reads from them.

spark_tables.py defines the tables. Spark runs once, and again only when that file or a pin changes.
"""

import json
import pickle
import shutil
import struct
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
from psycopg.types.json import set_json_loads

import spark_tables
import toolbox
from support import spark

load_json = partial(json.loads, parse_float=Decimal, parse_int=Decimal)

METADATA_COLUMNS = {
    "_file": "text OPTIONS (metadata_column 'file')",
    "_pos": "bigint OPTIONS (metadata_column 'pos')",
    "_row_id": "bigint OPTIONS (metadata_column 'row_id')",
    "_last_updated_sequence_number": (
        "bigint OPTIONS (metadata_column 'last_updated_sequence_number')"
    ),
}


def comparable_json(value):
    if isinstance(value, dict):
        return frozenset((key, comparable_json(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(comparable_json, value))
    return (type(value).__name__, value)  # true is not 1


def comparable_primitive(value, kind):
    is_text = isinstance(value, str)  # as most types are inside jsonb
    match kind.partition("(")[0]:
        case "float":
            return repr(struct.unpack("f", struct.pack("f", float(value)))[0])
        case "double":
            return repr(float(value))
        case "integer" | "long" | "decimal":
            return Decimal(value)
        case "date":
            return date.fromisoformat(value) if is_text else value
        case "timestamp" | "timestamp_ntz":
            value = datetime.fromisoformat(value) if is_text else value
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        case "binary":
            return bytes.fromhex(value.removeprefix("\\x")) if is_text else bytes(value)
        case "string":
            return str(value)  # Spark has no uuid type
        case "boolean":
            return value
    raise AssertionError(f"no rule for {kind}")


def comparable(value, kind, from_spark):
    """One hashable form for a value of a Spark type, whichever engine returned it."""
    inner = partial(comparable, from_spark=from_spark)
    if value is None:
        return None
    if kind == "variant":
        value = load_json(value) if from_spark else value
        return None if value is None else comparable_json(value)
    if isinstance(kind, str):
        return comparable_primitive(value, kind)
    if kind["type"] == "array":
        return tuple(inner(item, kind["elementType"]) for item in value)
    if kind["type"] == "map":
        pairs = value.items()
        return frozenset((inner(k, kind["keyType"]), inner(v, kind["valueType"])) for k, v in pairs)
    assert value.keys() == {field["name"] for field in kind["fields"]}
    return tuple(inner(value[field["name"]], field["type"]) for field in kind["fields"])


class Case:
    """One table as a foreign table, with Spark's answers about it."""

    def __init__(self, db, warehouse, name):
        self.db = db
        self.name = name
        self.answers = pickle.loads((warehouse / f"{name}.pickle").read_bytes())
        self.fields = self.answers["schema"]["fields"]
        self._options = {
            "location": warehouse / "db" / name,
            "original_location": self.answers["location"],
        }
        self.table = self.foreign_table("spark")

    def foreign_table(self, schema, **options):
        self.db.create_foreign_table(f"{schema}.{self.name}", **self._options, **options)
        return f"{schema}.{self.name}"

    def comparable_rows(self, rows, from_spark):
        kinds = [field["type"] for field in self.fields]
        return [
            tuple(comparable(v, kind, from_spark) for v, kind in zip(row, kinds, strict=True))
            for row in rows
        ]

    def check(self, sql, spark_rows):
        self.check_comparable(sql, self.comparable_rows(spark_rows, from_spark=True))

    def check_comparable(self, sql, expected):
        ours = Counter(self.comparable_rows(self.db.query(sql), from_spark=False))
        theirs = Counter(expected)
        missing, surplus = list(theirs - ours), list(ours - theirs)
        if missing or surplus:
            lines = [
                f"{len(missing)} missing: {missing[:2]}",
                f"{len(surplus)} more: {surplus[:2]}",
            ]
            pytest.fail("\n".join([sql, *lines]))


@pytest.fixture(scope="module")
def spark_warehouse(make_folder):
    script = Path(spark_tables.__file__)
    written = toolbox.cached(
        "spark-tables", spark.recipe(script), partial(spark.run_script, script)
    )
    return shutil.copytree(written, make_folder("spark") / "warehouse")


@pytest.fixture(scope="module")
def spark_db(spark_warehouse, module_db):
    module_db.create_server(catalog="filesystem", warehouse=spark_warehouse, metadata_views="all")
    set_json_loads(load_json, module_db.connection)
    return module_db


@pytest.fixture(scope="module", params=spark_tables.CASES)
def case(request, spark_db, spark_warehouse):
    return Case(spark_db, spark_warehouse, request.param)


def test_rows(case):
    names = [c.name for c in case.db.execute(f"SELECT * FROM {case.table} LIMIT 0").description]
    assert names == [field["name"] for field in case.fields]
    case.check(f"SELECT * FROM {case.table}", case.answers["rows"])
    for number, name in enumerate(names):
        present = sum(row[number] is not None for row in case.answers["rows"])
        assert case.db.value(f"SELECT count({name}) FROM {case.table}") == present, name
    assert case.db.value(f"SELECT count(*) FROM {case.table}") == len(case.answers["rows"])


def test_filters(case):
    rows = case.comparable_rows(case.answers["rows"], from_spark=True)
    columns = case.db.execute(f"SELECT * FROM {case.table} LIMIT 0").description
    texts = tuple(f"{column.name} " for column in columns if column.type_display == "text")
    for condition, indexes in case.answers["filters"].items():
        expected = [rows[index] for index in indexes]
        case.check_comparable(f"SELECT * FROM {case.table} WHERE {condition}", expected)
        if condition.startswith(texts):  # ranges of text prune only in this form
            collated = condition.replace(" ", ' COLLATE "C" ', 1)
            case.check_comparable(f"SELECT * FROM {case.table} WHERE {collated}", expected)


def test_snapshots_branches_and_tags(case):
    sql = f'SELECT snapshot_id, parent_id, operation FROM spark."{case.name}$snapshots"'
    assert Counter(case.db.query(sql)) == Counter(case.answers["snapshots"])
    sql = f'SELECT name, snapshot_id FROM spark."{case.name}$refs"'
    assert dict(case.db.query(sql)) == case.answers["refs"]

    past = case.answers["past"]
    for snapshot, rows in past.items():
        at = f"iceberg_at(NULL::{case.table}, snapshot_id => {snapshot})"
        case.check(f"SELECT * FROM {at}", rows)
    for ref, snapshot in case.answers["refs"].items():
        table = case.foreign_table(f"ref_{ref}", ref=ref)
        case.check(
            f"SELECT * FROM {table}", case.answers["rows"] if ref == "main" else past[snapshot]
        )


def with_file_names(rows, column):
    """The warehouse was copied, so only the paths' last parts can agree."""
    return Counter(
        repr((*row[:column], Path(row[column]).name, *row[column + 1 :])) for row in rows
    )


def test_files(case):
    columns = "content, lower(file_format), file_path, record_count, spec_id, equality_ids"
    ours = case.db.query(f'SELECT {columns} FROM spark."{case.name}$files"')
    assert with_file_names(ours, 2) == with_file_names(case.answers["files"], 2)


def test_positions_and_row_lineage(case):
    table, names = case.foreign_table("extended"), case.answers["metadata_columns"]
    for name in names:
        case.db.execute(f"ALTER FOREIGN TABLE {table} ADD COLUMN {name} {METADATA_COLUMNS[name]}")
    ours = case.db.query(f"SELECT id, {', '.join(names)} FROM {table}")
    assert with_file_names(ours, 1) == with_file_names(case.answers["metadata_rows"], 1)
