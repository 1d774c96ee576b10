"""Spark, PyIceberg and DuckDB read what we wrote, and we read what Spark then makes of it.

Each table has a heap twin that gets the same statements, so the right rows owe nothing to us.
"""

import json
import os
import pickle
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import pytest
from pyiceberg.table import StaticTable

import toolbox
from support import CHECKOUT, spark
from support.process import run
from support.writable import WritableTables, open_to_server
from write_peers import as_in_jsonb

PEERS = Path(__file__).with_name("write_peers.py")

# Each column's type, and its value as a function of the row's id. Times lie on both sides of 1970.
MOMENT = "timestamp '1970-01-01' + (id * 7919 % 41 - 20) * interval '260000.123457 s' * 90"
LABEL = "repeat((ARRAY['a', 'größe ', '雪', '🧊/', ''])[id % 5 + 1], id % 19)"
COLUMNS = {
    "flag": ("boolean", "id % 3 = 0"),
    "small": ("int", "id * 7919 % 41 - 20"),
    "big": ("long", "(id * 104729::bigint % 1001 - 500) * 9007199254740993"),
    "single": ("float", "(ARRAY['NaN', 'Infinity', id / 8.0, -id / 4.0]::real[])[id % 4 + 1]"),
    "dbl": ("double", "(id - 90) / 8.0"),
    "dec9": ("decimal(9,2)", "(id * 31 % 47 - 20) / 4.0"),
    "dec18": ("decimal(18,4)", "(id * 37 % 991 - 500) * 1234567.891"),
    "dec38": ("decimal(38,10)", "(id * 41 % 983 - 500) * 12345678901234567890.0123456789"),
    "born": ("date", "date '1970-01-01' + (id * 7919 % 41 - 20) * 53"),
    "seen": ("timestamptz", MOMENT),
    "wall": ("timestamp", MOMENT),
    "label": ("string", LABEL),
    "raw": ("binary", "decode(left(md5(id::text), id % 7 * 2), 'hex')"),
    "key": ("uuid", "md5(id::text)::uuid"),
    "code": ("fixed[3]", "decode(left(md5(id::text), 6), 'hex')"),
    "clock": ("time", "time '00:00' + id * interval '7.000001 s'"),
    "fine": ("timestamp_ns", MOMENT),
    "ints": (["int"], "(ARRAY[id, NULL, 7])[1:id % 4]"),
    "point": (
        {"x": "int", "at": "timestamptz", "tag!": "string"},
        f"""jsonb_build_object('x', nullif(id % 4, 0), 'at', ({MOMENT})::timestamptz,
            'tag', {LABEL})""",
    ),
    "matrix": (
        [["long"]],
        "(ARRAY['[]', '[[1, null], null, [], [2]]', '[[3]]']::jsonb[])[id % 3 + 1]",
    ),
    "items": (
        [{"n": "decimal(9,2)", "raw": "binary"}],
        """format('[{"n": %s.25, "raw": "\\\\x00ff"}, null, {"n": null, "raw": null}]',
            id)::jsonb""",
    ),
    "counts": (("string", "int"), "jsonb_build_object('k', id, id::text, NULL)"),
    "by_day": (("date", ["double"]), "jsonb_build_object(date '2024-02-28' + id, ARRAY[id + 0.5])"),
    "doc": (
        "variant",
        f"""(ARRAY[jsonb_build_object('zz', id, 'a', ARRAY[{LABEL}], 'é', '{{"n": -1.25}}'::jsonb),
            to_jsonb(id * 1000000007::bigint), '[true, null, {{}}]', to_jsonb(repeat('x', 70))
        ])[id % 4 + 1]""",
    ),
}
FILTERS = {
    "id": ["id = 78", "id > 110 AND id <= 4100"],
    "flag": ["flag = true"],
    "small": ["small = -3", "small < -10", "small IS NULL"],
    "big": ["big > 0"],
    "single": ["single < 0"],
    "dbl": ["dbl >= 3.5"],
    # DuckDB 1.5 fails at truncating a negative decimal constant.
    "dec9": ["dec9 = 2.25", "dec9 > 1.00"],
    "dec18": ["dec18 < 0.0000"],
    "dec38": ["dec38 > 0.0000000000"],
    "born": ["born = '1969-11-09'", "born >= '1970-01-01'"],
    "seen": ["seen < '1969-03-01T00:00:00+00:00'"],
    "wall": ["wall >= '1971-01-01T00:00:00'"],
    "label": [
        "label = 'größe größe größe größe größe größe '",
        "label > '雪雪雪雪雪雪雪雪雪雪雪雪雪雪雪雪'",
    ],
    "clock": ["clock > '00:10:00'"],
}
PRIMITIVES = list(COLUMNS)[:15]
NESTED = ["ints", "point", "matrix", "items", "counts", "by_day"]

OUR_CHANGES = [
    "DELETE FROM {t} WHERE id % 7 = 0",
    "UPDATE {t} SET id = -id WHERE id % 11 = 0",
    "DELETE FROM {t} WHERE id BETWEEN 200 AND 4300 OR id = -22",
]
SPARKS_CHANGES = ["UPDATE {t} SET id = id + 100000 WHERE id IN (5, -11, 4400)"]
MORE_OF_SPARKS = ["DELETE FROM {t} WHERE id % 9 = 0"]
MERGE_ON_READ = {f"write.{command}.mode": "merge-on-read" for command in ("update", "delete")}
MERGED_MANIFESTS = {"commit.manifest.min-count-to-merge": 2}
SMALL_PARTS = {
    "write.parquet.row-group-limit": 2000,
    "write.parquet.page-row-limit": 300,
    "write.parquet.dict-size-bytes": 6000,
    "write.parquet.bloom-filter-enabled.column.id": "true",
    "write.parquet.bloom-filter-enabled.column.label": "true",
    "write.parquet.bloom-filter-enabled.column.dec9": "true",
}


@dataclass
class Case:
    columns: list[str]
    rows: int = 120
    engines: tuple[str, ...] = ("spark", "duckdb", "pyiceberg")
    table: dict = field(default_factory=dict)

    @property
    def filters(self):
        return [sql for name in ["id", *self.columns] for sql in FILTERS.get(name, [])]

    @property
    def sparks_changes(self):
        return SPARKS_CHANGES + (MORE_OF_SPARKS if self.rows > 1000 else [])


def partitioned(*fields, version=2):
    sources = {text.rstrip(")").rpartition("(")[2].partition(".")[0] for text in fields} - {"id"}
    return Case(sorted(sources), table={"partition_by": fields, "version": version})


CASES = {
    "v2": Case(PRIMITIVES + NESTED, 5000, table={"properties": SMALL_PARTS}),
    "v3": Case(
        PRIMITIVES + NESTED, 5000, table={"version": 3, "sorted_by": ["small desc", "label"]}
    ),
    "identity": partitioned("flag", "born", "dec9"),
    "identity_text": partitioned("label", "seen", version=3),
    "buckets": partitioned(*(f"bucket[2]({name})" for name in ("id", "label", "dec9", "born"))),
    "truncated": partitioned("truncate[10](small)", "truncate[2](label)", "truncate[500](dec9)"),
    "periods": partitioned("year(born)", "month(wall)", "day(seen)", version=3),
    "hours": partitioned("hour(seen)", "void(small)"),
    # PyIceberg has no variant, and Spark neither times nor nanoseconds.
    "variant": Case(["doc"], engines=("spark", "duckdb"), table={"version": 3}),
    "times": Case(["clock", "fine"], engines=("duckdb", "pyiceberg"), table={"version": 3}),
}


def cases_for(engine):
    return {name: case for name, case in CASES.items() if engine in case.engines}


def fill(tables, name, case):
    columns = {"id!": "int"} | {column: COLUMNS[column][0] for column in case.columns}
    properties = MERGE_ON_READ | MERGED_MANIFESTS | case.table.get("properties", {})
    tables.create(name, columns, **case.table | {"properties": properties})
    values = (
        f"CASE WHEN (id + {number}) % 13 <> 0 THEN {COLUMNS[column][1]} END"
        for number, column in enumerate(case.columns)
    )
    rows = f"SELECT id, {', '.join(values)} FROM generate_series(1, {case.rows}) id"
    tables.both(name, f"INSERT INTO {{t}} {rows}", *OUR_CHANGES)


@dataclass
class Truth:
    """Of a table as we left it. Spark's times have no zone, so these lose theirs, which is UTC."""

    rows: list
    ids: list
    lineage: list | None
    metadata: Path

    @classmethod
    def of(cls, tables, name, case):
        row = f"replace(jsonb_build_array({', '.join(['id', *case.columns])})::text, '+00:00', '')"
        rows = tables.db.column(f"SELECT {row} FROM heap.{name} ORDER BY id")
        ids = []
        for number, sql in enumerate(case.filters):
            sql = sql.replace("label >", 'label COLLATE "C" >')
            ids += tables.db.query(f"SELECT {number}, id FROM heap.{name} WHERE {sql} ORDER BY id")
        assert {number for number, _ in ids} == set(range(len(case.filters)))
        rows = [json.loads(text, parse_float=Decimal) for text in rows]
        return cls(rows, ids, our_lineage(tables, name, case), tables.metadata_file(name))

    def check(self, rows, ids):
        found = sorted(as_in_jsonb(rows), key=lambda row: row[0])
        for row, right in zip(found, self.rows, strict=True):
            assert row == right
        assert sorted(ids) == self.ids


def our_lineage(tables, name, case):
    if case.table.get("version") != 3:
        return None
    kinds = ("row_id", "last_updated_sequence_number")
    columns = "".join(f", {kind} bigint OPTIONS (metadata_column '{kind}')" for kind in kinds)
    tables.attach(f"{name}_lineage", name, f"id integer{columns}")
    return tables.db.query(f"SELECT * FROM {name}_lineage ORDER BY id")


@pytest.fixture(scope="module")
def tables(module_db, make_folder):
    return WritableTables(module_db, make_folder("engines"))


@pytest.fixture(scope="module")
def truths(tables):
    for name, case in CASES.items():
        fill(tables, name, case)
    return {name: Truth.of(tables, name, case) for name, case in CASES.items()}


def ask(engine, tables, truths, run_script):
    plan = {
        name: {
            "metadata": str(truths[name].metadata),
            "filters": case.filters,
            "has_lineage": truths[name].lineage is not None,
            "changes": case.sparks_changes,
        }
        for name, case in cases_for(engine).items()
    }
    (tables.folder / f"{engine}.json").write_text(json.dumps(plan))
    run_script(PEERS, engine, tables.folder)
    return pickle.loads((tables.folder / f"{engine}.pickle").read_bytes())


@pytest.fixture(scope="module")
def duckdb_answers(tables, truths):
    def run_script(*arguments):
        env = os.environ | {"PYTHONPATH": f"{CHECKOUT}/test"}
        run([toolbox.venv("duckdb") / "bin/python", *arguments], env=env)

    return ask("duckdb", tables, truths, run_script)


@pytest.fixture(scope="module")
def spark_answers(tables, truths):
    answers = ask("spark", tables, truths, spark.run_script)
    open_to_server(tables.folder)
    return answers


@pytest.mark.parametrize("name", cases_for("pyiceberg"))
def test_pyiceberg_reads_what_we_wrote(truths, name):
    table = StaticTable.from_metadata(str(truths[name].metadata))
    rows = table.scan().to_arrow().to_pylist(maps_as_pydicts="strict")
    ids = [
        (number, row["id"])
        for number, sql in enumerate(CASES[name].filters)
        for row in table.scan(sql, ("id",)).to_arrow().to_pylist()
    ]
    truth = truths[name]
    if "items" in CASES[name].columns:
        # PyIceberg 0.12 rebuilds a list of structs without its NULLs, in anyone's files.
        at = 1 + CASES[name].columns.index("items")
        truth = replace(truth, rows=[[*r[:at], r[at] or [], *r[at + 1 :]] for r in truth.rows])
    truth.check([list(row.values()) for row in rows], ids)


@pytest.mark.parametrize("name", cases_for("duckdb"))
def test_duckdb_reads_what_we_wrote(truths, duckdb_answers, name):
    truths[name].check(*duckdb_answers[name])


@pytest.mark.parametrize("name", cases_for("spark"))
def test_spark_reads_what_we_wrote(truths, spark_answers, name):
    rows, ids, lineage = spark_answers[name]
    if name == "variant":
        rows = [(key, doc and json.loads(doc, parse_float=Decimal)) for key, doc in rows]
    truths[name].check(rows, ids)
    assert (lineage and sorted(lineage)) == truths[name].lineage


@pytest.mark.parametrize("name", cases_for("spark"))
def test_we_read_and_change_what_spark_has_changed(tables, spark_answers, name):
    assert tables.differences(name) != []
    for statement in CASES[name].sparks_changes:
        tables.db.execute(statement.replace("{t}", f"heap.{name}"))
    assert tables.differences(name) == []
    tables.both(name, "UPDATE {t} SET id = id + 1000000 WHERE id % 5 = 0")
