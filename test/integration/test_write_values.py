"""What INSERT makes of each declared type, and the values that it refuses."""

import itertools
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from support.database import literal
from support.writable import WritableTables

names = (f"t{number}" for number in itertools.count())

POINT = "\\x0101000000000000000000f03f0000000000000040"
STRUCT = {"a!": "int", "b": "string"}


@pytest.fixture(scope="module")
def tables(module_db, make_folder):
    return WritableTables(module_db, make_folder("values"))


def one_column(tables, kind, declared=None):
    name = next(names)
    tables.create(name, {"c": kind}, version=3, declared=f"c {declared}" if declared else "")
    return name


ROUND_TRIPS = [
    ("int", None, ["-2147483648", "2147483647"]),
    ("long", None, ["-9223372036854775808", "9223372036854775807"]),
    ("float", None, ["-0", "0", "NaN", "-Infinity", "1e-45", "3.4028235e+38"]),
    ("double", None, ["-0", "NaN", "5e-324"]),
    ("decimal(1,1)", None, ["0", "-0.9", "0.1"]),
    ("decimal(9,3)", None, ["999999.999", "-999999.999", "0.001", "10000", "0.01"]),
    ("decimal(19,0)", None, ["9" * 19, "-" + "9" * 19, "1e18"]),
    ("decimal(38,0)", None, ["9" * 38, "-" + "9" * 38, "1e37"]),
    ("decimal(38,38)", None, ["0." + "9" * 38, "-1e-38", "0"]),
    ("date", None, ["4713-01-01 BC", "5874897-12-31", "1969-12-31"]),
    ("time", None, ["00:00", "23:59:59.999999"]),
    ("timestamptz", None, ["4713-01-01 BC", "294246-12-31", "1969-12-31 23:59:59.999999"]),
    ("timestamptz_ns", None, ["1677-09-22", "2262-04-11 01:02:03.000004"]),
    ("string", None, ["", "\U0010ffff" * 70, "x" * 3_000_000]),
    ("binary", None, ["\\x", "\\x" + "ff" * 70]),
    ("geometry(srid:4326)", None, [POINT]),
    ("geography(srid:4269, karney)", None, [POINT]),
    ("unknown", None, []),
    (["unknown"], None, ["{NULL}", "{}"]),
    (["decimal(20,2)"], None, ["{1.50,NULL}"]),
    ("variant", None, ["null", "1e300", "0.10", "1e37", "-129", '{"b": {"b": []}, "aa": ""}']),
    (
        "variant",
        None,
        [str(list(range(300))), str({f"{n}": n for n in range(300)}).replace("'", '"')],
    ),
    ({"v": "variant", "u": "unknown"}, None, ['{"u": null, "v": {"x": [null]}}']),
    ({"f": "double", "t": "time"}, None, ['{"f": "-Infinity", "t": "01:02:03.5"}']),
    (("int", "boolean"), None, ['{"7": true, "-1": null}', "{}"]),
    (({"k": "int"}, "uuid"), None, ['{"{\\"k\\": 1}": "123e4567-e89b-12d3-a456-426614174000"}']),
    ("int", "bigint", ["-2147483648"]),
    ("int", "double precision", ["2147483647"]),
    ("long", "numeric", ["-9223372036854775808"]),
    ("float", "double precision", ["0.5", "Infinity"]),
    ("decimal(5,0)", "integer", ["-99999"]),
    ("decimal(5,2)", "text", ["-1.50"]),
    ("date", "text", ["2024-02-29", "-0044-03-15"]),
    ("timestamptz", "jsonb", ['"2025-01-31T12:00:00.5+00:00"']),
    ("binary", "text", ["\\x00ff"]),
    ("boolean", "json", ["true"]),
    ("string", "jsonb", ['{"a": [1]}', '"text"']),
    ("string", "json", ['{"b":  1, "a": 2}']),
    (STRUCT, "text", ['{"a": 1, "b": null}']),
    ([STRUCT], "jsonb[]", ['{"{\\"a\\": 1, \\"b\\": \\"x\\"}",NULL}']),
    (["int"], "jsonb", ["[1, null]"]),
]


@pytest.mark.parametrize(("kind", "declared", "values"), ROUND_TRIPS, ids=lambda v: f"{v!s:.20}")
def test_values_come_back_as_they_went_in(tables, kind, declared, values):
    rows = ", ".join(f"({value})" for value in [*map(literal, values), "NULL"])
    tables.both(one_column(tables, kind, declared), f"INSERT INTO {{t}} VALUES {rows}")


REFUSALS = [
    ("date", None, ["infinity", "-infinity"], "22008"),
    ("timestamp", None, ["infinity", "294276-01-01"], "22008"),
    ("timestamp_ns", None, ["2263-01-01", "1677-01-01"], "22008"),
    ("time", None, ["24:00"], "22008"),
    ("decimal(5,2)", None, ["NaN"], "22003"),
    (
        "decimal(5,2)",
        "numeric",
        ["Infinity", "1000", "0.001", "1.00001", "1e-80", "1e200"],
        "22003",
    ),
    ("int", "bigint", ["2147483648"], "22003"),
    ("int", "double precision", ["0.5", "NaN", "1e30"], "22003"),
    ("long", "numeric", ["9223372036854775808", "1.5"], "22003"),
    ("float", "double precision", ["1e39", "1e-60"], "22003"),
    ("fixed[3]", None, ["\\x00", "\\x00000000"], "22026"),
    ("geometry", None, ["\\x", "\\x0101000020e6100000"], "22P03"),
    ("unknown", None, ["x"], "42804"),
    ("date", "text", ["2023-02-29", "today"], "22P02"),
    ("timestamp", "text", ["2024-01-01T00:00:00.0000001"], "22P02"),
    ("double", "jsonb", ["1e999"], "22P02"),
    (["int"], None, ["{{1},{2}}", "[0:1]={1,2}"], "2202E"),
    (STRUCT, None, ["[]", "1", '{"a": "1"}', '{"a": 1, "b": 2}'], "42804"),
    (STRUCT, None, ["{}", '{"a": null}'], "23502"),
    (STRUCT, None, ['{"a": 1, "B": "x"}'], "42703"),
    (STRUCT, "text", ["{"], "22P02"),
    (("int", "int"), None, ['{"x": 1}'], "22P02"),
    (("int", "int"), None, ['{"1": 1, "01": 2}'], "22000"),
    ("variant", None, ["[" * 101 + "]" * 101], "54000"),
]


@pytest.mark.parametrize(
    ("kind", "declared", "values", "code"), REFUSALS, ids=lambda v: f"{v!s:.20}"
)
def test_a_value_that_iceberg_cannot_hold_is_refused(tables, kind, declared, values, code):
    name = one_column(tables, kind, declared)
    for value in values:
        tables.db.error(f"INSERT INTO {name} VALUES (NULL), ({literal(value)})", code, 'column "c')
    assert tables.db.query(f"SELECT * FROM iceberg_snapshots('{name}')") == []


def test_a_late_error_leaves_no_snapshot_and_no_file(tables):
    properties = {"write.target-file-size-bytes": 1000}
    tables.create("late", {"id!": "long"}, properties=properties, declared="id bigint")
    rows = "SELECT nullif(n, 20000) FROM generate_series(1, 20000) n"
    tables.db.error(f"INSERT INTO late {rows}", "23502", 'null value in column "id"')
    assert tables.db.query("SELECT * FROM iceberg_snapshots('late')") == []
    assert tables.stored_files("late") == set()


def test_every_digit_of_a_decimal_reaches_the_file(tables):
    kinds = {f"d{scale}": f"decimal({scale + 7},{scale})" for scale in (0, 1, 2, 3, 4, 5, 11, 31)}
    tables.create("digits", kinds)
    long = "n * 1234.5678901234567890123456789012345 / 10::numeric ^ (n % 9)"
    number = f"(n % 3 - 1) * round({long}, n % 34)"
    row = ", ".join([number] * len(kinds))
    tables.both("digits", f"INSERT INTO {{t}} SELECT {row} FROM generate_series(1, 500) n")
    (file,) = tables.files("digits")
    stored = [tuple(row.values()) for row in pq.read_table(file["file_path"]).to_pylist()]
    assert stored == tables.db.query("SELECT * FROM heap.digits")


def test_fields_that_a_statement_leaves_out_get_their_write_defaults(tables):
    columns = {
        "id": "int",
        "shown": "string",
        "hidden!": "decimal(5,2)",
        "s": {"x": "int", "y": "int"},
    }
    defaults = {"shown": "new", "hidden": "1.50", "s": {}, "s.y": 7}
    declared = "id integer, shown text, s jsonb"
    tables.create("defaults", columns, version=3, defaults=defaults, declared=declared)
    tables.attach("all_defaults", "defaults")
    db = tables.db
    assert db.value("INSERT INTO defaults (id) VALUES (1) RETURNING shown") == "new"
    db.execute("""INSERT INTO defaults VALUES (2, NULL, '{"x": 1}'), (3, 'own', '{"y": null}')""")
    with db.connection.cursor().copy("COPY defaults (id, s) FROM STDIN") as copy:
        copy.write_row([4, None])
    hidden = Decimal("1.50")
    assert db.query("SELECT * FROM all_defaults ORDER BY id") == [
        (1, "new", hidden, {"x": None, "y": 7}),
        (2, None, hidden, {"x": 1, "y": 7}),
        (3, "own", hidden, {"x": None, "y": None}),
        (4, "new", hidden, None),
    ]


def test_a_required_field_needs_a_column_or_a_default(tables):
    tables.create("needs", {"id": "int", "must!": "int"}, declared="id integer")
    tables.db.error("INSERT INTO needs VALUES (1)", "23502", 'column "must"')


def test_text_is_written_as_utf8_from_any_database(make_db, tmp_path):
    tables = WritableTables(make_db("ENCODING 'LATIN1' LOCALE 'C'"), tmp_path)
    tables.create("t", {"s": "string", "größe": {"é": "string"}, "v": "variant"}, version=3)
    tables.both("t", """INSERT INTO {t} VALUES ('ü', '{"é": "ß"}', '{"ö": "ä"}')""")
    stored = pq.read_table(tables.files("t")[0]["file_path"], columns=["s", "größe"])
    assert stored.to_pylist() == [{"s": "ü", "größe": {"é": "ß"}}]
