"""ORC files assembled by hand: other writers' habits, Iceberg's attributes, malformed parts."""

import struct
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from support import orc_builder as orc
from support.orc_builder import Column, OrcFile, message, signed, unsigned, varint, zigzag
from support.samples import CLEAN_SQLSTATES, damaged_copies
from support.unit import dump_error, dump_files


@pytest.fixture
def save(tmp_path):
    def run(file):
        path = tmp_path / "file.orc"
        path.write_bytes(file if isinstance(file, bytes) else file.encode())
        return path

    return run


def longs(*numbers, **options):
    return Column("long", {"data": signed(numbers)}, **options)


def decimals(*pairs, **options):
    data = b"".join(varint(zigzag(unscaled)) for unscaled, _ in pairs)
    return Column("decimal", {"data": data, "secondary": signed(s for _, s in pairs)}, **options)


def timestamps(seconds, fractions=None, kind="timestamp", **options):
    streams = {"data": signed(seconds), "secondary": unsigned(fractions or [0] * len(seconds))}
    return Column(kind, streams, **options)


def test_iceberg_attributes(dump, save):
    def binary(value, kind, **more):
        attributes = {"iceberg.binary-type": kind, **more}
        return Column("binary", orc.strings([value]), attributes=attributes)

    nanos = {"iceberg.timestamp-unit": "NANOS"}
    columns = {
        "time": longs(10**6, attributes={"iceberg.long-type": "TIME", "iceberg.id": "7"}),
        "uuid": binary(uuid.UUID(int=9).bytes, "UUID"),
        "fixed[2]": binary(b"ab", "FIXED", **{"iceberg.length": "2"}),
        "geometry": binary(b"a", "GEOMETRY"),
        "geography": binary(b"b", "GEOGRAPHY"),
        "timestamp_ns": timestamps([0], [5 << 3], attributes=nanos),
        "timestamptz_ns": timestamps([0], [5 << 3 | 1], "instant", attributes=nanos),
        "struct": Column(
            "struct",
            attributes={"iceberg.struct-type": "VARIANT"},
            children={
                "metadata": Column("binary", orc.strings([b"\x01\x00\x00"])),
                "value": Column("binary", orc.strings([b"\x0c\x2a"])),
            },
        ),
    }
    result = dump(save(OrcFile(1, columns)), "--integers")
    assert list(result.types().values()) == list(columns)
    assert [field["id"] for field in result.schema[:2]] == [7, -1]
    epoch = orc.EPOCH * 10**9
    assert result.rows == [
        [10**6, str(uuid.UUID(int=9)), "\\x6162", "\\x61", "\\x62", epoch + 5, epoch + 500, 42]
    ]


def test_char_loses_its_padding_and_varchar_does_not(dump, save):
    streams = orc.strings([b"a  ", b"   "])
    file = OrcFile(2, {kind: Column(kind, streams) for kind in ("char", "varchar")})
    assert dump(save(file)).rows == [["a", "a  "], ["", "   "]]


def test_each_decimal_has_its_own_scale(dump, save):
    pairs = [(15, 1), (-7, 0), (3, -2), (0, -99), (123456789, 8)]
    file = OrcFile(5, {"new": decimals(*pairs, precision=12, scale=8), "old": decimals(*pairs)})
    result = dump(save(file))
    assert result.column("new") == [Decimal("1.5"), -7, 300, 0, Decimal("1.23456789")]
    assert result.column("old") == [Decimal("1.5"), -7, 300, 0, Decimal("1.234567")]


def test_java_rounds_seconds_before_1970_up_from_a_millisecond_on(dump, save):
    column = timestamps([-5 - orc.EPOCH] * 3, [0, 999 << 3 | 2, 1 << 3 | 5])
    result = dump(save(OrcFile(3, {"t": column})), "--integers")
    assert result.column("t") == [-5_000_000, -5_000_000 + 999, -6_000_000 + 1000]


def test_negative_fractions_of_seconds(dump, save):
    column = timestamps([-5 - orc.EPOCH], [-25 << 3 | 6])
    assert dump(save(OrcFile(1, {"t": column})), "--integers").rows == [[-5_250_000]]


@pytest.mark.parametrize(
    "name",
    [
        *("America/Los_Angeles", "Europe/Dublin", "Australia/Lord_Howe", "Asia/Kolkata"),
        *("America/Nuuk", "America/Sao_Paulo", "Africa/Casablanca", "Etc/GMT+5"),
    ],
)
def test_timestamps_show_the_writers_clock(dump, save, name):
    zone = ZoneInfo(name)
    epoch = int(datetime(2015, 1, 1, tzinfo=zone).timestamp())
    in_2100 = int(datetime(2100, 1, 1, tzinfo=UTC).timestamp())
    instants = [
        *range(-4 * 10**9, 6 * 10**9, 9_999_937),
        *range(in_2100, in_2100 + 32 * 10**6, 3600),
    ]
    stored = [instant - epoch for instant in instants]
    columns = {"local": timestamps(stored), "instant": timestamps(stored, kind="instant")}
    result = dump(save(OrcFile(len(stored), columns, name, orc.CPP)), "--integers")
    offsets = [
        datetime.fromtimestamp(n, zone).utcoffset() // timedelta(seconds=1) for n in instants
    ]
    assert result.column("local") == [sum(p) * 10**6 for p in zip(instants, offsets, strict=True)]
    assert result.column("instant") == [(n + orc.EPOCH) * 10**6 for n in stored]


@pytest.mark.parametrize("zone", ["GMT+08:00", "America/Los_Angeles", None])
def test_java_knows_no_local_mean_time(dump, save, zone):
    wall = int(datetime(1850, 1, 1, tzinfo=UTC).timestamp())
    file = OrcFile(1, {"t": timestamps([wall - orc.EPOCH])}, zone)
    assert dump(save(file), "--integers").rows == [[wall * 10**6]]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe/../UTC", "/UTC", "Europe"])
def test_unknown_zone_is_refused_only_for_its_timestamps(dump, save, zone):
    path = save(OrcFile(1, {"t": timestamps([0]), "n": longs(4)}, zone))
    assert f'unknown time zone "{zone}"' in dump_error(path)["error"]
    assert dump(path, "--column", "n").rows == [[4]]


def test_unions_and_encrypted_columns_do_not_hide_their_neighbours(dump, save):
    columns = {
        "secret": longs(0),
        "choice": Column("union", children={"a": longs(1), "b": longs()}),
        "new": Column("future"),
        "plain": longs(4),
    }
    result = dump(save(OrcFile(1, columns, footer={10: message({3: message({1: 1})})})))
    names = [field.get("unsupported") for field in result.schema]
    assert names == ["encrypted ORC column", "union", "ORC type 21", None]
    assert result.rows == [[4]]


def version_2(data):
    return Column("long", {"data": data}, encoding=orc.DIRECT_V2)


def mixed_file(chunk_size):
    """Long enough for a batch to be skipped."""
    rows = 4100
    patched = bytes.fromhex("8e132b2107d01e00147028323c46505a646e78828c96a0aab4befce8")
    present = {"present": orc.booleans([n % 100 == 99 for n in range(rows)])}
    columns = {
        "patched": Column("long", {"data": patched * 3} | present, encoding=orc.DIRECT_V2),
        "real": Column("double", {"data": struct.pack("<41d", *range(41))} | present),
        "list": Column(
            "list",
            {"length": unsigned([1] * 41)} | present,
            {"item": Column("string", orc.strings([b"%d" % n for n in range(41)]))},
        ),
    }
    return OrcFile(rows, columns, chunk_size=chunk_size)


@pytest.mark.parametrize("chunk_size", [None, 1, 7, 100])
def test_values_may_straddle_chunks(dump, save, chunk_size):
    path = save(mixed_file(chunk_size))
    patched = [2030, 2000, 2020, 1000000, *range(2040, 2200, 10)] * 3
    assert dump(path).rows[99::100] == [[patched[n], n, [str(n)]] for n in range(41)]
    assert dump(path, "--rows", "4098:2").rows == [[None] * 3, [2030, 40, ["40"]]]


def test_damage_in_skipped_batches_gives_an_error_or_rows(save):
    results = dump_files(damaged_copies(save(mixed_file(None)), 400), "--rows", "4096:4")
    sqlstates = {result.error["sqlstate"] for result in results if result.error}
    assert "XX001" in sqlstates
    assert sqlstates <= CLEAN_SQLSTATES


def bounded(kind, field, details, **options):
    return Column(kind, statistics=message({1: 1, field: message(details)}), **options)


LONGS = bounded("long", 2, {1: zigzag(1), 2: zigzag(2)})
PRICES = bounded("decimal", 6, {1: "1", 2: "2.5"}, precision=9, scale=2)
DOUBLES = {1: 1.0, 2: 2.0}
MOMENTS = bounded("timestamp", 9, {3: zigzag(10**7), 4: zigzag(10**7)})


@pytest.mark.parametrize(
    ("column", "where", "options", "pruned"),
    [
        (LONGS, "gt:5", {}, 1),
        (LONGS, "gt:5", {"writer_version": 0}, 0),
        (LONGS, "gt:5", {"writer": orc.CUDF}, 0),
        (Column("long"), "notnull", {}, 0),
        (PRICES, "gt:5", {"writer_version": 7}, 1),
        (PRICES, "gt:5", {"writer_version": 6}, 0),
        (bounded("double", 3, DOUBLES | {3: 3.0}), "gt:5", {}, 1),
        (bounded("double", 3, DOUBLES | {3: float("nan")}), "lt:0", {}, 0),
        (bounded("double", 3, DOUBLES), "lt:0", {}, 0),
        (bounded("double", 3, DOUBLES), "lt:0", {"writer": orc.TRINO}, 1),
        (bounded("string", 4, {4: "a", 5: "c"}), "gt:d", {}, 1),
        (bounded("char", 4, {1: "a ", 2: "a "}), "eq:a", {}, 0),
        (MOMENTS, "gt:1970-01-01T05:00:00", {"zone": "UTC"}, 1),
        (MOMENTS, "gt:1970-01-01T05:00:00", {"zone": "UTC", "writer_version": 5}, 0),
        (MOMENTS, "gt:1970-01-01T05:00:00", {"zone": "Asia/Tokyo"}, 0),
        (MOMENTS, "gt:1970-01-05T00:00:00", {"zone": "Asia/Tokyo"}, 1),
    ],
)
def test_statistics_are_trusted_by_writer(dump, save, column, where, options, pruned):
    path = save(OrcFile(1, {"c": column}, **options))
    result = dump(path, "--where", f"c:{where}", "--rows", "0:0")
    assert result.summary["groups_pruned"] == pruned


def one(column, **options):
    return OrcFile(1, {"c": column}, **options)


def nested(depth):
    return longs(1) if depth == 0 else Column("struct", children={"s": nested(depth - 1)})


def dictionary(size, code):
    streams = {"data": unsigned([code]), "dictionary": b"a", "length": unsigned([1])}
    return Column("string", streams, encoding=orc.DICTIONARY, dictionary_size=size)


def list_of_length(length):
    return Column("list", {"length": unsigned([length])}, {"item": longs(1)})


BAD_FILES = {
    "empty": (b"", "XX001", "not an ORC file"),
    "magic": (b"PAR1" * 30, "XX001", "not an ORC file"),
    "codec": (one(longs(1), postscript={2: 9}), "0A000", "codec 9"),
    "version": (one(longs(1), postscript={4: b"\x02\x00"}), "0A000", "version 2.x"),
    "block size": (one(longs(1), chunk_size=2**40), "54000", "compression block"),
    "footer length": (one(longs(1), postscript={1: 2**40}), "XX001", "longer than its file"),
    "row count": (one(longs(1), footer={6: 2}), "XX001", "expected 2, found 1"),
    "stripe": (one(longs(1), footer={3: message({3: 999})}), "XX001", "outside its file"),
    "cycle": (
        one(longs(1), footer={4: [message({1: 10, 2: 0}), message({1: 4})]}),
        "XX001",
        "order of their tree",
    ),
    "depth": (one(nested(101)), "54000", "levels"),
    "children": (one(Column("map", children={"k": longs(1)})), "XX001", "count of children"),
    "encrypted": (one(longs(1), footer={10: message({3: message({1: 0})})}), "0A000", "encrypted"),
    "null row": (one(longs(), root_streams={"present": orc.booleans([0])}), "0A000", "NULL"),
    "encoding": (one(longs(1, encoding=7)), "0A000", "encoding 7"),
    "no values": (one(longs()), "XX001", "ends before its last value"),
    "int": (one(Column("int", {"data": signed([2**31])})), "XX001", "does not fit"),
    "code": (one(dictionary(1, 1)), "XX001", "outside its dictionary"),
    "dictionary size": (one(dictionary(2**40, 0)), "54000", "limit"),
    "string length": (one(Column("string", {"length": unsigned([-1])})), "XX001", "length"),
    "list length": (one(list_of_length(2**40)), "XX001", "length"),
    "list size": (one(list_of_length(2**29)), "54000", "limit"),
    "uuid": (
        one(Column("binary", orc.strings([b"a"]), attributes={"iceberg.binary-type": "UUID"})),
        "XX001",
        "has 1 bytes",
    ),
    "precision": (one(decimals((10, 0), precision=3, scale=2)), "XX001", "does not fit"),
    "bits": (one(decimals((2**130, 0), precision=38)), "XX001", "128 bits"),
    "fraction": (one(timestamps([0], [10 << 3 | 7])), "XX001", "fraction"),
    "seconds": (one(timestamps([2**45])), "XX001", "does not fit"),
    "patch": (one(version_2(bytes.fromhex("8e0003610000f1"))), "XX001", "patch past its end"),
    "delta": (one(version_2(bytes.fromhex("c2000000"))), "XX001", "only one value"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_is_refused(save, name):
    file, sqlstate, text = BAD_FILES[name]
    error = dump_error(save(file))
    assert (error["sqlstate"], text in error["error"]) == (sqlstate, True), error
