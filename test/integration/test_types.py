"""Iceberg's types as PostgreSQL's: inferred, declared, inside jsonb, and in other encodings."""

import datetime as dt
import math
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

from support.spec_table import SpecTable, arrow_table, field, list_of, map_of, struct_of

KEY = uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
MOMENT = dt.datetime(1969, 12, 31, 23, 59, 58, 500000)

# Iceberg's type, a value, PostgreSQL's type, its output, and its JSON.
PRIMITIVES = [
    ("boolean", True, "boolean", "t", "true"),
    ("int", -(2**31), "integer", "-2147483648", "-2147483648"),
    ("long", 2**63 - 1, "bigint", "9223372036854775807", "9223372036854775807"),
    ("float", 1.1, "real", "1.1", "1.1"),
    ("float", -math.inf, "real", "-Infinity", '"-Infinity"'),
    ("double", math.nan, "double precision", "NaN", '"NaN"'),
    ("decimal(9,2)", Decimal("-0.50"), "numeric(9,2)", "-0.50", "-0.50"),
    ("decimal(38,0)", Decimal("9" * 38), "numeric(38,0)", "9" * 38, "9" * 38),
    ("date", dt.date(11, 3, 5), "date", "0011-03-05", '"0011-03-05"'),
    ("time", dt.time(23, 59, 59, 1), "time", "23:59:59.000001", '"23:59:59.000001"'),
    ("timestamp", MOMENT, "timestamp", "1969-12-31 23:59:58.5", '"1969-12-31T23:59:58.5"'),
    (
        "timestamptz",
        MOMENT.replace(tzinfo=dt.UTC),
        "timestamptz",
        "1969-12-31 23:59:58.5+00",
        '"1969-12-31T23:59:58.5+00:00"',
    ),
    (
        "timestamp_ns",
        -1,
        "timestamp",
        "1969-12-31 23:59:59.999999",
        '"1969-12-31T23:59:59.999999"',
    ),
    (
        "timestamptz_ns",
        1999,
        "timestamptz",
        "1970-01-01 00:00:00.000001+00",
        '"1970-01-01T00:00:00.000001+00:00"',
    ),
    ("string", 'größe "\n', "text", 'größe "\n', '"größe \\"\\n"'),
    ("uuid", KEY.bytes, "uuid", str(KEY), f'"{KEY}"'),
    ("fixed[2]", b"\0\xff", "bytea", "\\x00ff", '"\\\\x00ff"'),
    ("binary", b"", "bytea", "\\x", '"\\\\x"'),
]


@pytest.fixture
def one_column(db, tmp_path):
    """Creates foreign table t over one Iceberg column c."""

    def create(kind, values, declared=None, session=db):
        table = SpecTable(tmp_path / uuid.uuid4().hex, [field(1, "c", kind)], version=3)
        rows = values if isinstance(values, pa.Table) else [{"c": value} for value in values]
        table.last_file = table.data(rows)
        table.commit(table.last_file)
        session.execute("DROP FOREIGN TABLE IF EXISTS t")
        table.attach(session, "t", f"c {declared}" if declared else "")
        return table

    return create


def stored_as(array):
    """Column c in a file, in another type than the table's."""
    described = pa.field("c", array.type, metadata={"PARQUET:field_id": "1"})
    return pa.Table.from_arrays([array], schema=pa.schema([described]))


def type_of_c(db):
    return db.value(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
        " WHERE attrelid = 't'::regclass AND attname = 'c'"
    )


def test_primitives_alone_in_arrays_and_in_jsonb(db, one_column):
    for kind, value, sql_type, output, as_json in PRIMITIVES:
        one_column(kind, [value, None])
        assert db.text("SELECT c FROM t") == [(output,), (None,)]
        assert db.value("SELECT %s::regtype = %s::regtype", [type_of_c(db), sql_type])

        one_column(list_of(2, kind), [[None, value], [], None])
        assert db.text("SELECT c[2], cardinality(c) FROM t") == [
            (output, "2"),
            (None, "0"),
            (None, None),
        ]

        one_column(struct_of(field(2, "V", kind)), [{"V": value}, {"V": None}, None])
        db.execute("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'")
        db.execute("SET extra_float_digits = -14; SET bytea_output = 'escape'")
        assert db.text("SELECT c FROM t") == [(f'{{"V": {as_json}}}',), ('{"V": null}',), (None,)]
        db.execute("RESET ALL")


def test_nested_values_are_jsonb(db, one_column):
    one_column(list_of(2, list_of(3, "int")), [[[1, None], [], None]])
    assert db.value("SELECT c FROM t") == [[1, None], [], None]
    one_column(map_of(2, "date", list_of(4, "string")), [[(dt.date(2024, 2, 29), ["a"])], []])
    assert db.column("SELECT c FROM t") == [{"2024-02-29": ["a"]}, {}]
    one_column(map_of(2, "int", "boolean"), [[(7, None)]])
    assert db.value("SELECT c FROM t") == {"7": None}
    one_column(map_of(2, struct_of(field(4, "x", "int")), "int"), [[({"x": 1}, 2)]])
    assert db.value("SELECT c FROM t") == {'{"x": 1}': 2}


def test_geometry_is_wkb_and_unknown_is_null(db, tmp_path):
    point = bytes.fromhex("0101000000000000000000f03f0000000000000040")
    kinds = ["geometry(srid:4326)", "geography(OGC:CRS84, spherical)", "unknown"]
    fields = [field(i + 1, f"c{i}", kind) for i, kind in enumerate(kinds)]
    table = SpecTable(tmp_path / "t", fields, version=3)
    stored = [field(1, "c0", "binary"), field(2, "c1", "binary")]
    table.commit(table.data(arrow_table(stored, [{"c0": point, "c1": point}])))
    table.attach(db)
    assert db.row("SELECT *, pg_typeof(c2)::text FROM t") == (point, point, None, "text")


def test_decimals_equal_postgresqls_own_in_every_bit(db, one_column):
    chance = random.Random(1)
    for scale in (0, 1, 2, 3, 4, 5, 19, 37, 38):
        unscaled = [0, 1, -1, 10**38 - 1, 1 - 10**38, 2**64, 10**20]
        unscaled += [chance.randrange(-(10**d), 10**d) for d in range(1, 39)]
        unscaled += [10**d for d in range(38)]
        values = [Decimal(f"{number}E-{scale}") for number in unscaled]
        one_column(f"decimal(38,{scale})", values)
        assert db.text("SELECT c FROM t") == [(f"{value:f}",) for value in values]
        assert db.value("SELECT bool_and(ROW(c)::record *= ROW(c::text::numeric)::record) FROM t")


@pytest.mark.parametrize(
    ("kind", "value", "declared", "output"),
    [
        ("int", 7, "bigint", "7"),
        ("int", 7, "double precision", "7"),
        ("long", -7, "numeric", "-7"),
        ("int", 7, "numeric(14,3)", "7.000"),
        ("float", 0.5, "double precision", "0.5"),
        ("decimal(5,2)", Decimal("1.50"), "numeric(9,4)", "1.5000"),
        ("decimal(9,0)", Decimal(12), "integer", "12"),
        ("string", "größe", "varchar(5)", "größe"),
        ("string", '{"b":1,  "a":2}', "jsonb", '{"a": 2, "b": 1}'),
        ("long", 7, "text", "7"),
        ("uuid", KEY.bytes, "varchar(36)", str(KEY)),
        ("timestamp", MOMENT, "timestamp(1)", "1969-12-31 23:59:58.5"),
        (struct_of(field(2, "a", "int")), {"a": 1}, "json", '{"a": 1}'),
        (struct_of(field(2, "a", "int")), {"a": 1}, "text", '{"a": 1}'),
        (list_of(2, "int"), [1, None], "jsonb", "[1, null]"),
        (list_of(2, "int"), [1, None], "bigint[]", "{1,NULL}"),
        (list_of(2, struct_of(field(3, "a", "int"))), [{"a": 1}], "jsonb[]", '{"{\\"a\\": 1}"}'),
    ],
)
def test_declared_types(db, one_column, kind, value, declared, output):
    one_column(kind, [value], declared)
    assert db.text("SELECT c FROM t") == [(output,)]


def test_other_mismatches_name_the_column_and_both_types(db, one_column):
    for kind, declared in [
        ("long", "integer"),
        ("int", "smallint"),
        ("long", "double precision"),
        ("double", "real"),
        ("decimal(9,2)", "numeric(9,1)"),
        ("decimal(9,2)", "numeric(8,2)"),
        ("string", "integer"),
        ("string", "character(5)"),
        ("timestamp", "timestamp with time zone"),
        ("timestamptz", "date"),
        ("int", "integer[]"),
    ]:
        one_column(kind, [None], declared)
        message = db.error("SELECT c FROM t", "42804").message
        assert '"c"' in message
        assert f"type {declared}," in message
        assert message.endswith(kind)
        assert db.value("SELECT count(*) FROM t") == 1


def test_domains_are_checked(db, one_column):
    db.execute("CREATE DOMAIN positive AS bigint NOT NULL CHECK (VALUE > 0)")
    one_column("int", [1, 2], "positive")
    assert db.column("SELECT c FROM t WHERE c > 1") == [2]
    one_column("int", [0], "positive")
    db.error("SELECT c FROM t", "23514")
    one_column("int", [None], "positive")
    db.error("SELECT c FROM t", "23502")
    one_column(list_of(2, "int"), [[1, 0]], "positive[]")
    db.error("SELECT c FROM t", "23514")


def test_a_value_that_does_not_fit_names_its_file_and_column(db, one_column):
    for kind, values, declared, sqlstate in [
        ("string", ["four"], "varchar(3)", "22001"),
        ("string", ["abc "], "varchar(3)", "22001"),
        ("string", ["a\0b"], None, "22021"),
        ("string", stored_as(pa.array([b"\xc3("])), None, "22021"),
        ("string", stored_as(pa.array([b"eight by\xed\xa0\x80"])), None, "22021"),
        ("string", ["not json"], "jsonb", "22P02"),
        (struct_of(field(2, "a", "string")), [{"a": "\0"}], None, "22021"),
        (list_of(2, "string"), [["\0"]], None, "22021"),
        ("date", stored_as(pa.array([2**31 - 1], pa.date32())), None, "22008"),
        ("timestamp", stored_as(pa.array([-(2**63) + 1], pa.timestamp("us"))), None, "22008"),
        ("time", stored_as(pa.array([-1], pa.int64())), None, "22008"),
        ("timestamp", [MOMENT], "timestamp(0)", "22008"),
        ("int", stored_as(pa.array([2**31])), None, "22003"),
        ("decimal(3,0)", stored_as(pa.array([1000], pa.int32())), None, "22003"),
        ("int", stored_as(pa.array(["1"])), None, "42804"),
    ]:
        table = one_column(kind, values, declared)
        report = db.error("SELECT c FROM t", sqlstate)
        assert table.last_file["file_path"] in report
        assert '"c"' in report
        assert "public.t" in report


@pytest.mark.parametrize(
    ("before", "after", "fits", "does_not"),
    [
        ("int", "long", 5, 2**31),
        ("float", "double", 0.5, 0.1),
        ("decimal(3,1)", "decimal(30,1)", Decimal("99.9"), Decimal("100.0")),
        ("date", "timestamp", dt.date(1960, 1, 2), dt.datetime(1960, 1, 2, 3)),
    ],
)
def test_a_column_reads_what_fits_after_a_promotion(db, one_column, before, after, fits, does_not):
    table = one_column(before, [fits])
    table.attach(db, "declared", f"c {type_of_c(db)}")
    table.evolve([field(1, "c", after)])
    table.attach(db, "promoted")
    assert db.value(f"SELECT count(*) FROM t JOIN promoted p ON p.c = t.c AND p.c = '{fits}'") == 1
    table.commit(table.data([{"c": does_not}]))
    for name in ("t", "declared"):
        assert db.column(f"SELECT c FROM {name} WHERE c = '{fits}'") == [fits]
        assert "iceberg_sync_schema" in db.error(f"SELECT c FROM {name}", match="does not fit")
    assert db.column("SELECT c FROM promoted")[1] == does_not


def test_filters_on_nanoseconds_use_the_floored_value(db, one_column):
    one_column("timestamp_ns", [-1, 0, 999, 1000])
    for operator, count in [("=", 2), ("<>", 2), ("<", 1), ("<=", 3), (">", 1), (">=", 3)]:
        assert db.value(f"SELECT count(*) FROM t WHERE c {operator} '1970-01-01'") == count


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252", "EUC_JP"])
def test_databases_that_are_not_utf8(make_db, one_column, encoding):
    db = make_db(options=f"ENCODING '{encoding}' LOCALE 'C'")
    one_column("string", ["a", "größe", "z"], session=db)
    assert db.column("SELECT c FROM t WHERE c > 'a' AND c <> 'z'") == ["größe"]
    assert db.value("SELECT length(c) FROM t WHERE c = 'größe'") == 5
    one_column(struct_of(field(2, "größe", "string")), [{"größe": "é"}], session=db)
    assert db.value("SELECT c->>'größe' FROM t") == "é"
    table = one_column("string", ["🧊"], session=db)
    assert table.last_file["file_path"] in db.error("SELECT c FROM t", "22P05")
