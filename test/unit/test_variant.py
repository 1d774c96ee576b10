"""Variants, whole and shredded, as JSON."""

import datetime
import random
import struct
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.unit import dump_error, dump_files

NAMES = ["tags", "b", "a", "größe", "extra"]


def numbers(values, width):
    return b"".join(value.to_bytes(width, "little") for value in values)


def offsets(parts):
    return [sum(map(len, parts[:count])) for count in range(len(parts) + 1)]


def metadata(names=NAMES, width=1):
    parts = [name.encode() for name in names]
    head = bytes([1 | width - 1 << 6]) + numbers([len(parts), *offsets(parts)], width)
    return head + b"".join(parts)


def primitive(kind, data=b""):
    return bytes([kind << 2]) + data


def small(number):
    return primitive(3, struct.pack("b", number))


def text(value):
    return bytes([len(value) << 2 | 1]) + value


def array(*elements, width=1, large=False):
    head = bytes([(large << 2 | width - 1) << 2 | 3]) + numbers([len(elements)], 4 if large else 1)
    return head + numbers(offsets(elements), width) + b"".join(elements)


def record(fields, width=1, large=False):
    """The values lie in the order given, which need not be that of the names."""
    *starts, end = offsets(list(fields.values()))
    order = sorted(zip(fields, starts, strict=True))
    head = bytes([(large << 4 | width - 1 << 2 | width - 1) << 2 | 2])
    table = [NAMES.index(name) for name, _ in order] + [start for _, start in order] + [end]
    count = numbers([len(fields)], 4 if large else 1)
    return head + count + numbers(table, width) + b"".join(fields.values())


def shredded(typed=None):
    return [("value", pa.binary())] + ([("typed_value", typed)] if typed is not None else [])


def part(name, typed=None):
    return pa.field(name, pa.struct(shredded(typed)), nullable=False)


@pytest.fixture
def write(tmp_path):
    def write_rows(rows, typed=None, name="t"):
        kind = pa.struct([pa.field("metadata", pa.binary(), nullable=False), *shredded(typed)])
        rows = [None if row is None else {"metadata": metadata(), **row} for row in rows]
        pq.write_table(pa.table({"v": pa.array(rows, kind)}), tmp_path / f"{name}.parquet")
        return tmp_path / f"{name}.parquet"

    return write_rows


ID = uuid.UUID(int=2**120 + 7)
SCALARS = [
    (primitive(0), None),
    (primitive(1), True),
    (primitive(2), False),
    (small(-3), -3),
    (primitive(4, struct.pack("<h", -300)), -300),
    (primitive(5, struct.pack("<i", 2**31 - 1)), 2**31 - 1),
    (primitive(6, struct.pack("<q", -(2**63))), -(2**63)),
    (primitive(7, struct.pack("<d", 0.1)), Decimal("0.1")),
    (primitive(7, struct.pack("<d", float("nan"))), "NaN"),
    (primitive(8, struct.pack("<Bi", 2, -1234)), Decimal("-12.34")),
    (primitive(9, struct.pack("<Bq", 20, 5)), Decimal("5e-20")),
    (primitive(10, b"\0" + (1 - 10**38).to_bytes(16, "little", signed=True)), 1 - 10**38),
    (primitive(11, struct.pack("<i", -1)), "1969-12-31"),
    (primitive(12, struct.pack("<q", 1)), "1970-01-01T00:00:00.000001+00:00"),
    (primitive(13, struct.pack("<q", 1)), "1970-01-01T00:00:00.000001"),
    (primitive(14, struct.pack("<f", 1.1)), Decimal("1.1")),
    (primitive(15, b"\2\0\0\0\xca\xfe"), "\\xcafe"),
    (primitive(16, b"\x64\0\0\0" + b"x" * 100), "x" * 100),
    (primitive(17, struct.pack("<q", 3_600_000_000)), "01:00:00"),
    (primitive(18, struct.pack("<q", 1000)), "1970-01-01T00:00:00.000001+00:00"),
    (primitive(19, struct.pack("<q", 1000)), "1970-01-01T00:00:00.000001"),
    (primitive(20, ID.bytes), str(ID)),
    (text(b'"\n'), '"\n'),
    (text(b""), ""),
]


def test_every_primitive(dump, write):
    path = write([{"value": encoded} for encoded, _ in SCALARS])
    assert dump(path).column("v") == [expected for _, expected in SCALARS]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_containers_of_every_size(dump, write, width, large):
    form = {"width": width, "large": large}
    inner = array(small(1), array(**form), record({}, **form), **form)
    row = {
        "metadata": metadata(width=width) + b"padding",
        "value": record({"größe": inner, "a": text(b"x")}, **form),
    }
    assert dump(write([row])).column("v") == [{"a": "x", "größe": [1, [], {}]}]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (pa.bool_(), True, True),
        (pa.bool_(), False, False),
        (pa.int8(), -3, -3),
        (pa.int64(), -(2**40), -(2**40)),
        (pa.float32(), 1.1, Decimal("1.1")),
        (pa.float64(), 0.1, Decimal("0.1")),
        (pa.decimal128(9, 2), Decimal("-1.25"), Decimal("-1.25")),
        (pa.decimal128(38, 0), 10**37, 10**37),
        (pa.date32(), datetime.date(1969, 1, 2), "1969-01-02"),
        (pa.time64("us"), 1, "00:00:00.000001"),
        (pa.timestamp("us"), 0, "1970-01-01T00:00:00"),
        (pa.timestamp("us", "UTC"), 0, "1970-01-01T00:00:00+00:00"),
        (pa.timestamp("ns"), 10**9, "1970-01-01T00:00:01"),
        (pa.timestamp("ns", "UTC"), 10**9, "1970-01-01T00:00:01+00:00"),
        (pa.string(), "é", "é"),
        (pa.binary(), b"\0", "\\x00"),
    ],
)
def test_shredded_primitives(dump, write, kind, value, expected):
    path = write([{"typed_value": value}, {"value": text(b"other")}, {}, None], kind)
    assert dump(path).column("v") == [expected, "other", None, None]


EVENT = pa.struct(
    [
        part("tags", pa.list_(part("element", pa.struct([part("a", pa.string())])))),
        part("b", pa.int64()),
        part("a"),
    ]
)


def event(**fields):
    return {"typed_value": {"tags": {}, "b": {}, "a": {}, **fields}}


TAGS = [{"typed_value": {"a": {"typed_value": "x"}}}, {"value": small(1)}, {}]
EVENTS = [
    (event(), {}),
    (event(b={"typed_value": 5}, a={"value": primitive(0)}), {"a": None, "b": 5}),
    (event(b={"value": text(b"five")}), {"b": "five"}),
    (event(tags={"typed_value": TAGS}), {"tags": [{"a": "x"}, 1, None]}),
    (event(tags={"typed_value": []}), {"tags": []}),
    (
        event(b={"typed_value": 5}) | {"value": record({"größe": array(), "extra": small(2)})},
        {"b": 5, "extra": 2, "größe": []},
    ),
    (event(b={"typed_value": 5}) | {"value": record({"b": small(6)})}, {"b": 5}),
    (event(b={"typed_value": 5}) | {"metadata": metadata(["b"])}, {"b": 5}),
    ({"value": array(small(1)), "metadata": b"\1\0"}, [1]),
    (None, None),
]


def test_shredded_objects_and_arrays(dump, write):
    path = write([row for row, _ in EVENTS] * 900, EVENT)
    expected = [value for _, value in EVENTS] * 900
    assert dump(path).column("v") == expected
    for found in dump_files([path] * 3, "--sample", 3):
        assert found.column("v") == [expected[position] for position in found.positions]


def test_variants_in_a_list_without_a_value_column(dump, tmp_path):
    rows = [[{"metadata": metadata(), "typed_value": 1}, None], None]
    pq.write_table(pa.table({"c": rows}), tmp_path / "t.parquet")
    assert dump(tmp_path / "t.parquet").column("c") == [[1, None], None]


def test_large_metadata_that_rows_share(dump, write):
    path = write([{"metadata": metadata(["n" * 500_000], 4), "value": small(1)}] * 600)
    assert dump(path, "--quiet", sanitize=False).summary["peak_memory"] < 120 * 2**20


def nested(depth):
    return small(1) if depth == 0 else array(nested(depth - 1), width=2)


@pytest.mark.parametrize(
    ("row", "typed", "sqlstate", "message"),
    [
        ({"metadata": b"\2\0\0", "value": small(1)}, None, "0A000", "version 2"),
        ({"value": primitive(63)}, None, "0A000", "primitive type 63"),
        ({"value": b""}, None, "XX001", "empty"),
        ({"value": primitive(6, b"\1")}, None, "XX001", "cut short"),
        ({"value": primitive(8, struct.pack("<Bi", 39, 1))}, None, "XX001", "scale 39"),
        ({"value": b"\3\1\5\1\0"}, None, "XX001", "outside its bounds"),
        ({"metadata": metadata([]), "value": record({"a": small(1)})}, None, "XX001", "name 2"),
        ({"value": nested(200)}, None, "54000", "levels deep"),
        ({"value": small(1), "typed_value": 1}, pa.int64(), "XX001", "both"),
        (event() | {"value": small(1)}, EVENT, "XX001", "not an object"),
        (event(b={"typed_value": 5}) | {"metadata": metadata([])}, EVENT, "XX001", "lacks"),
        ({"typed_value": b"abc"}, pa.binary(3), "XX001", "not allowed"),
    ],
)
def test_invalid_variants(write, row, typed, sqlstate, message):
    error = dump_error(write([row], typed))
    assert message in error["error"]
    assert error["sqlstate"] == sqlstate


def test_elements_that_share_bytes_cannot_make_endless_json(write):
    value = primitive(16, numbers([50_000], 4) + b"x" * 50_000)
    for _ in range(40):
        value = bytes([3 << 2 | 3, 2]) + numbers([0, 0, len(value)], 4) + value
    [found] = dump_files([write([{"value": value}])], sanitize=False)
    assert "256 MB of JSON" in found.error["error"]


def test_seeded_damage(write):
    rng = random.Random(0)
    value = record({"extra": array(*(encoded for encoded, _ in SCALARS), width=2)}, width=2)
    paths = []
    for number in range(300):
        row = {"metadata": bytearray(metadata()), "value": bytearray(value)}
        target = row[rng.choice(["metadata", "value", "value"])]
        target[rng.randrange(len(target))] = rng.randrange(256)
        paths.append(write([event(b={"typed_value": 1}) | row], EVENT, name=number))
    states = {dump.error["sqlstate"] for dump in dump_files(paths) if dump.error}
    assert "XX001" in states
    assert "XX000" not in states
