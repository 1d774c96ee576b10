"""Avro files written by fastavro, and assembled here where no writer would."""

import json
import random
import subprocess
import uuid
import zlib
from decimal import Decimal

import fastavro
import pytest

from support.orc_builder import varint, zigzag
from support.samples import CLEAN_SQLSTATES, damaged_copies, printed
from support.unit import build_tool, dump_error, dump_files

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
SYNC = bytes(range(16))


def record(name="row", /, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": value} for key, value in fields.items()],
    }


def array(items, **attributes):
    return {"type": "array", "items": items, **attributes}


def logical(stored, name, /, **attributes):
    return {"type": stored, "logicalType": name, **attributes}


def long(*numbers):
    return b"".join(varint(zigzag(number)) for number in numbers)


def sized(data):
    return long(len(data)) + data


def container(schema, *blocks, codec="null"):
    """Each block is a count of records and their bytes."""
    text = schema if isinstance(schema, str) else json.dumps(schema)
    entries = [b"avro.schema", text.encode(), b"avro.codec", codec.encode()]
    header = b"Obj\x01" + long(2) + b"".join(map(sized, entries)) + long(0) + SYNC
    return header + b"".join(long(count) + sized(data) + SYNC for count, data in blocks)


@pytest.fixture
def save(tmp_path):
    def run(data, name="file"):
        path = tmp_path / f"{name}.avro"
        path.write_bytes(data)
        return path

    return run


@pytest.fixture
def write(tmp_path):
    def run(schema, rows, **options):
        path = tmp_path / "written.avro"
        with path.open("wb") as file:
            fastavro.writer(file, schema, rows, sync_marker=SYNC, **options)
        return path

    return run


EVERYTHING = record(
    flag=["null", "boolean"],
    int=["int", "null"],
    long="long",
    float=["null", "float"],
    double="double",
    text=["null", "string"],
    binary="bytes",
    fixed={"type": "fixed", "name": "three", "size": 3},
    suit=["null", {"type": "enum", "name": "suit", "symbols": ["CLUBS", "HEARTS"]}],
    narrow=logical("fixed", "decimal", name="narrow", size=4, precision=9, scale=2),
    wide=["null", logical("bytes", "decimal", precision=38, scale=10)],
    nothing="null",
    matrix=["null", array(["null", array(["null", "int"])])],
    lookup={"type": "map", "values": ["null", record("point", x="long", y=["null", "three"])]},
    outer=["null", record("outer", inner=["null", "point"], tags=array("string"))],
)


def random_rows(count):
    rng = random.Random(count)

    def maybe(value):
        return None if rng.random() < 0.25 else value

    def integer(bits):
        return rng.randrange(-(2**bits), 2**bits) >> rng.choice([0, rng.randrange(bits)])

    def point():
        return maybe({"x": integer(63), "y": maybe(rng.randbytes(3))})

    def few():
        return range(rng.randrange(4))

    return [
        {
            "flag": maybe(rng.random() < 0.5),
            "int": maybe(integer(31)),
            "long": integer(63),
            "float": maybe(rng.randrange(-999, 999) / 4),
            "double": rng.choice([rng.randrange(10**6) / 8, float("nan"), float("-inf")]),
            "text": maybe("größe"[: rng.randrange(6)]),
            "binary": rng.randbytes(rng.randrange(20)),
            "fixed": rng.randbytes(3),
            "suit": maybe(rng.choice(["CLUBS", "HEARTS"])),
            "narrow": Decimal(f"{integer(29)}e-2"),
            "wide": maybe(Decimal(f"{integer(126)}e-10")),
            "nothing": None,
            "matrix": maybe([maybe([maybe(integer(9)) for _ in few()]) for _ in few()]),
            "lookup": {f"k{n}": point() for n in few()},
            "outer": maybe({"inner": point(), "tags": [str(n) for n in few()]}),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize("codec", CODECS)
def test_types_nesting_and_nulls(dump, write, codec):
    rows = random_rows(5000 if codec in ("null", "deflate") else 300)
    result = dump(write(EVERYTHING, rows, codec=codec))
    assert result.rows == [printed(list(row.values())) for row in rows]
    assert result.positions == list(range(len(rows)))


def test_each_column_alone_steps_over_the_others(dump, write):
    rows = random_rows(200)
    path = write(EVERYTHING, rows)
    for name in rows[0]:
        assert dump(path, "--column", name).column(name) == [printed(row[name]) for row in rows]


@pytest.mark.parametrize("sync_interval", [1, 10**9])
def test_batches_do_not_depend_on_blocks(dump, write, sync_interval):
    rows = [{"text": str(n)} for n in range(9000)]
    path = write(record(text="string"), rows, codec="deflate", sync_interval=sync_interval)
    result = dump(path)
    assert result.column("text") == [row["text"] for row in rows]
    assert result.summary["batches"] == 3


def test_memory_does_not_grow_with_the_file(dump, write):
    path = write(record(data="bytes"), ({"data": bytes(100_000)} for _ in range(600)))
    assert dump(path, "--quiet").summary["peak_memory"] < 20 * 2**20


def test_logical_types(dump, save):
    utc = {"adjust-to-utc": True}
    cases = [
        (logical("int", "date"), "date", -7),
        (logical("int", "time-millis"), "time", -7000),
        (logical("long", "time-micros"), "time", -7),
        (logical("long", "timestamp-millis"), "timestamp", -7000),
        (logical("long", "timestamp-micros"), "timestamp", -7),
        (logical("long", "timestamp-micros", **{"adjust-to-utc": False}), "timestamp", -7),
        (logical("long", "timestamp-micros", **utc), "timestamptz", -7),
        (logical("long", "timestamp-nanos"), "timestamp_ns", -7),
        (logical("long", "timestamp-nanos", **utc), "timestamptz_ns", -7),
        (logical("long", "local-timestamp-micros"), "timestamp", -7),
        (logical("long", "date"), "long", -7),
        (logical("int", "mood"), "int", -7),
        ({"type": logical("int", "date")}, "date", -7),
    ]
    schema = record(**{f"c{n}": case[0] for n, case in enumerate(cases)})
    result = dump(save(container(schema, (1, long(-7) * len(cases)))), "--integers")
    assert list(result.types().values()) == [case[1] for case in cases]
    assert result.rows == [[case[2] for case in cases]]


def test_named_type_keeps_its_logical_type_at_each_use(dump, save):
    value = uuid.UUID(int=2**100 + 5)
    schema = record(a=logical("fixed", "uuid", name="id", size=16), b="id")
    assert dump(save(container(schema, (1, value.bytes * 2)))).rows == [[str(value)] * 2]


def test_variant(dump, write):
    schema = record(v=["null", record("variant", metadata="bytes", value="bytes")])
    rows = [{"v": {"metadata": b"\x01\x00\x00", "value": b"\x0c\x2a"}}, {"v": None}]
    assert dump(write(schema, rows)).column("v") == [42, None]


def with_ids(schema, *ids):
    for field, number in zip(schema["fields"], ids, strict=True):
        field["field-id"] = number
    return schema


def test_field_ids_and_both_forms_of_map(dump, save):
    def pair(name):
        return with_ids(record(name, key="int", value="long"), 8, 9)

    def outline(field):
        return (field["id"], field["type"], *map(outline, field["children"]))

    schema = record(
        list=array("int", **{"element-id": 10}),
        map={"type": "map", "values": "int", "key-id": 11, "value-id": 12},
        pairs=array(pair("a"), logicalType="map"),
        unmarked_pairs=array(pair("b")),
        records=array(pair("c"), **{"element-id": 13}),
    )
    data = long(0, 0) + long(1, 5, 6, 0) * 3
    result = dump(save(container(with_ids(schema, 1, 2, 3, 4, "5"), (1, data))))
    assert list(map(outline, result.schema)) == [
        (1, "list", (10, "int")),
        (2, "map", (11, "string"), (12, "int")),
        (3, "map", (8, "int"), (9, "long")),
        (4, "map", (8, "int"), (9, "long")),
        (5, "list", (13, "struct", (8, "int"), (9, "long"))),
    ]
    assert result.rows == [[[], {}, {"5": 6}, {"5": 6}, [{"key": 5, "value": 6}]]]


def test_items_in_blocks_with_negative_counts(dump, save):
    data = long(-2, 2, 1, 2) + long(1, 3) + long(-1, 1, 4) + long(0, 99)
    path = save(container(record(a=array("int"), b="int"), (1, data)))
    assert dump(path).rows == [[[1, 2, 3, 4], 99]]
    assert dump(path, "--column", "b").rows == [[99]]


def test_foreign_types_do_not_hide_their_neighbours(dump, write):
    schema = record(
        choice=["null", "int", "string"],
        huge=logical("bytes", "decimal", precision=50),
        single=["long"],
    )
    rows = [{"choice": choice, "huge": Decimal(1), "single": 3} for choice in (None, 1, "x")]
    result = dump(write(schema, rows))
    assert [field.get("unsupported") for field in result.schema] == ["union", "decimal(50,0)", None]
    assert result.rows == [[3]] * 3


def test_blocks_of_no_records_lose_and_repeat_nothing(dump, save):
    blocks = [(0, b""), (2, long(1, 2)), (0, b""), (0, b""), (1, long(3)), (0, b"")]
    assert dump(save(container(record(n="int"), *blocks))).column("n") == [1, 2, 3]
    assert dump(save(container(record(n="int")))).rows == []


def test_names_that_avro_c_refuses(dump, save):
    def fixed(size):
        return {"type": "fixed", "name": "twice", "size": size}

    schema = record("größe 1", **{"größe": fixed(1), "a b": fixed(2), "1": "twice"})
    result = dump(save(container(schema, (1, b"abcde"))))
    assert result.columns == ["größe", "a b", "1"]
    assert result.rows == [printed([b"a", b"bc", b"de"])]


def test_names_resolve_by_namespace(dump, save):
    def fixed(size, **attributes):
        return {"type": "fixed", "name": "f", "size": size, **attributes}

    schema = record("x.row", a=fixed(1), b=fixed(2, namespace="y"), c="f", d="y.f", e="x.f")
    sizes = list(dump(save(container(schema))).types().values())
    assert sizes == [f"fixed[{size}]" for size in (1, 2, 1, 2, 1)]


def test_empty_record_as_in_an_unpartitioned_manifest(dump, save):
    path = save(container(record(partition=record("r102"), n="int"), (1, long(4))))
    assert dump(path).rows == [[{}, 4]]


def test_remembered_schemas_are_told_apart(save):
    numbers = [*range(12), *range(11, -1, -1)]
    paths = [save(container(record(**{f"c{n}": "int"}), (1, long(n))), n) for n in numbers]
    found = [(result.columns, result.rows) for result in dump_files(paths)]
    assert found == [([f"c{n}"], [[n]]) for n in numbers]


def doubling_schema(levels):
    schema = record("t0", a="null")
    for level in range(1, levels):
        schema = record(f"t{level}", a=schema, b=f"t{level - 1}")
    return schema


def one_value(kind, data):
    return container(record(a=kind), (1, data))


INTS = record(a="int")
DIGIT = logical("bytes", "decimal", precision=1)
BAD_FILES = {
    "magic": (b"PAR1" + bytes(40), "XX001", "not an Avro file"),
    "empty": (b"", "XX001", "not an Avro file"),
    "header length": (b"Obj\x01" + long(1, 2**40), "XX001", "header is cut short"),
    "header count": (b"Obj\x01" + long(-(2**63)), "XX001", "entries"),
    "no schema": (b"Obj\x01\x00" + SYNC, "XX001", "no schema"),
    "codec": (container(INTS, codec="lzma9"), "0A000", 'codec "lzma9"'),
    "not JSON": (container("{"), "XX001", "not valid JSON"),
    "not a record": (container('"int"'), "0A000", "other than records"),
    "no items": (container(record(a={"type": "array"})), "XX001", "schema is not valid"),
    "undefined": (container(record(a="nope")), "XX001", 'undefined type "nope"'),
    "recursive": (container(record(a=["null", "row"])), "54000", "recursive"),
    "exponential": (container(doubling_schema(60)), "54000", "types"),
    "sync": (container(INTS, (1, long(1)))[:-1] + b"x", "XX001", "sync marker"),
    "cut": (container(INTS, (1, long(1)))[:-3], "XX001", "cut short"),
    "block length": (container(INTS) + long(1, 2**50), "XX001", "block is cut short"),
    "block count": (container(INTS, (2**50, long(1))), "XX001", "cut short"),
    "negative count": (container(INTS, (-1, long(1))), "XX001", "negative count"),
    "surplus": (container(INTS, (1, long(1, 2))), "XX001", "after its last record"),
    "checksum": (
        container(INTS, (1, b"\x01\x00\x02" + zlib.crc32(b"\x04").to_bytes(4)), codec="snappy"),
        "XX001",
        "checksum",
    ),
    "string length": (one_value("string", long(2**40)), "XX001", "cut short"),
    "negative length": (one_value("string", long(-1)), "XX001", "negative length"),
    "item count": (one_value(array("int"), long(2**40)), "XX001", "cut short"),
    "item size": (one_value(array("int"), long(-1, 2, 5, 0)), "XX001", "length that it states"),
    "null items": (one_value(array("null"), long(2**60, 0)), "54000", "take no bytes"),
    "null records": (container(record(a="null"), (2**60, b"")), "54000", "take no bytes"),
    "branch": (one_value(["null", "int"], long(2, 1)), "XX001", "no branch 2"),
    "symbol": (
        one_value({"type": "enum", "name": "e", "symbols": ["A"]}, long(1)),
        "XX001",
        "no symbol 1",
    ),
    "int": (one_value("int", long(2**31)), "XX001", "out of range"),
    "boolean": (one_value("boolean", b"\x02"), "XX001", "boolean"),
    "millis": (one_value(logical("long", "timestamp-millis"), long(2**62)), "XX001", "range"),
    "decimal": (one_value(DIGIT, sized(b"\x0a")), "XX001", "does not fit"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_is_refused(save, name):
    data, sqlstate, message = BAD_FILES[name]
    path = save(data)
    error = dump_error(path)
    assert (error["sqlstate"], message in error["error"]) == (sqlstate, True), error
    assert str(path) in error["context"]


def test_errors_leak_nothing_that_the_libraries_allocated(save):
    paths = [save(data, number) for number, (data, _, _) in enumerate(BAD_FILES.values())]
    finished = subprocess.run(
        [build_tool("dump_file", True), *paths],
        env={"ASAN_OPTIONS": "detect_leaks=1"},
        capture_output=True,
        text=True,
        check=False,
    )
    if "LeakSanitizer has encountered a fatal error" in finished.stderr:
        pytest.skip("the leak check needs ptrace, which is denied here")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count('"sqlstate"') == len(paths)


@pytest.mark.parametrize("codec", CODECS)
def test_damage_gives_an_error_or_rows(write, codec):
    path = write(EVERYTHING, random_rows(60), codec=codec, sync_interval=2000)
    results = dump_files(damaged_copies(path, 600 if codec == "null" else 60))
    errors = [result.error for result in results if result.error]
    assert errors
    assert [error for error in errors if error["sqlstate"] not in CLEAN_SQLSTATES] == []
