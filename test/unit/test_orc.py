"""ORC files written by pyarrow, which uses ORC's C++ writer."""

import random
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import orc

from support.samples import CLEAN_SQLSTATES, damaged_copies, printed
from support.unit import dump_files

CODECS = ["uncompressed", "zlib", "snappy", "lz4", "zstd"]
POINT = pa.struct([("x", pa.int64()), ("tags", pa.list_(pa.string())), ("ok", pa.bool_())])
TYPES = {
    "flag": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "text": pa.string(),
    "binary": pa.binary(),
    "narrow": pa.decimal128(18, 3),
    "wide": pa.decimal128(38, 10),
    "date": pa.date32(),
    "local": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
    "matrix": pa.list_(pa.list_(pa.int32())),
    "lookup": pa.map_(pa.string(), POINT),
    "outer": pa.struct([("inner", POINT), ("price", pa.decimal128(5, 2))]),
}


def random_value(kind, rng):
    def integer(bits):
        return rng.randrange(-(2**bits), 2**bits) >> rng.choice([0, rng.randrange(bits)])

    if rng.random() < 0.2:
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(field.type, rng) for field in kind}
    if pa.types.is_map(kind):
        return {f"k{n}": random_value(kind.item_type, rng) for n in range(rng.randrange(3))}
    if pa.types.is_list(kind):
        return [random_value(kind.value_type, rng) for _ in range(rng.randrange(4))]
    if pa.types.is_decimal(kind):
        return Decimal(f"{integer(int(kind.precision * 3.32))}e-{kind.scale}")
    if pa.types.is_timestamp(kind):
        return integer(52) * rng.choice([1, 1000])
    if pa.types.is_floating(kind):
        return rng.choice([integer(10) / 4, integer(10) / 4, float("nan"), float("inf")])
    if kind == pa.string():
        return "größe"[: rng.randrange(6)] + str(integer(5)) * rng.randrange(2)
    if kind == pa.binary():
        return rng.randbytes(rng.randrange(30))
    return rng.random() < 0.5 if kind == pa.bool_() else integer(kind.bit_width - 1)


def random_table(count):
    """A table, and its rows as they are printed."""
    rng = random.Random(count)
    columns = {
        name: [random_value(kind, rng) for _ in range(count)] for name, kind in TYPES.items()
    }
    rows = [printed(list(row)) for row in zip(*columns.values(), strict=True)]
    return pa.table(columns, pa.schema(TYPES)), rows


@pytest.fixture(scope="module")
def large():
    return random_table(20_000)


@pytest.fixture
def write(tmp_path):
    def run(table, **options):
        path = tmp_path / "written.orc"
        orc.write_table(pa.table(table), path, **options)
        return path

    return run


@pytest.mark.parametrize("codec", CODECS)
def test_types_nesting_and_nulls(dump, write, large, codec):
    table, rows = large
    result = dump(write(table[:5000], compression=codec), "--integers")
    assert result.rows == rows[:5000]
    assert list(result.types().values()) == [
        *("boolean", "int", "int", "int", "long", "float", "double", "string", "binary"),
        *("decimal(18,3)", "decimal(38,10)", "date", "timestamp", "timestamptz"),
        *("list", "map", "struct"),
    ]


@pytest.mark.parametrize("codec", ["uncompressed", "zstd"])
@pytest.mark.parametrize("dictionary", [0, 1])
@pytest.mark.parametrize("version", ["0.11", "0.12"])
def test_skipped_batches_leave_columns_in_step(dump, write, large, version, dictionary, codec):
    table, rows = large
    path = write(
        table, file_version=version, dictionary_key_size_threshold=dictionary, compression=codec
    )
    assert dump(path, "--integers", "--rows", "16000:1000").rows == rows[16000:17000]
    result = dump(path, "--integers", "--sample", 3)
    assert result.rows
    assert result.rows == [rows[position] for position in result.positions]


def test_many_stripes(dump, write, large):
    table, rows = large
    path = write(table[:3000], stripe_size=1, batch_size=700, dictionary_key_size_threshold=1)
    result = dump(path, "--integers")
    assert result.summary["groups"] == 5
    assert (result.positions, result.rows) == (list(range(3000)), rows[:3000])


@pytest.mark.parametrize("strategy", ["speed", "compression"])
def test_every_kind_of_integer_run(dump, write, strategy):
    rng = random.Random(2)
    numbers = [-(2**63), 2**63 - 1] * 9
    for bits in range(1, 63):
        base = rng.choice([0, -(2**bits), 1000])
        numbers += [base] * rng.randrange(3, 12)
        numbers += [rng.randrange(2**bits) for _ in range(50)] + [7] * 3
        numbers += sorted((rng.randrange(2**bits) for _ in range(50)), reverse=bits % 2) + [7] * 3
        numbers += [*range(base, base + 600 * bits, bits), 7, 7, 7]
        outliers = [base + rng.randrange(2 ** (bits // 4 + 1)) for _ in range(512)]
        outliers[3] = outliers[400] = base + 2**bits
        numbers += outliers
    path = write({"n": numbers}, compression_strategy=strategy)
    assert dump(path).column("n") == numbers


def test_columns_without_values(dump, write):
    table = {name: pa.nulls(10, kind) for name, kind in TYPES.items()}
    table |= {"blank": [""] * 10, "empty": pa.array([[]] * 10, pa.list_(pa.string()))}
    for dictionary in (0, 1):
        result = dump(write(table, dictionary_key_size_threshold=dictionary))
        assert result.rows == [[None] * len(TYPES) + ["", []]] * 10
    assert dump(write(pa.table(table)[:0])).rows == []


def test_nanoseconds_on_both_sides_of_1970(dump, write):
    nanos = [0, 1, 999_999_999, -(10**9), -(10**9) - 1, -2 * 10**9 + 999, -1_500_000_000, 2**63 - 1]
    path = write({"t": pa.array(nanos, pa.timestamp("ns"))})
    assert dump(path, "--integers", "--int96", "timestamp_ns").column("t") == nanos
    assert dump(path, "--integers").column("t") == [n // 1000 for n in nanos]


def test_only_wanted_streams_are_read_in_bounded_memory(dump, write):
    count = 30_000
    path = write({"n": range(count), "padding": [bytes(1000)] * count})
    assert dump(path, "--quiet", "--column", "n").summary["bytes_read"] < 10_000
    assert dump(path, "--quiet", "--rows", "29000:10").summary["bytes_read"] < 5_000_000
    assert dump(path, "--quiet").summary["peak_memory"] < 6_000_000


def test_wide_rows_come_in_smaller_batches(dump, write):
    path = write({"data": [bytes(100_000)] * 600}, compression="zstd")
    assert dump(path, "--quiet").summary["peak_memory"] < 20 * 2**20


@pytest.mark.parametrize(
    ("where", "stripes"),
    [
        ("long:eq:150", [1]),
        ("long:lt:100", [0]),
        ("long:le:100", [0, 1]),
        ("long:gt:299", []),
        ("double:ge:199", [1, 2]),
        ("nans:lt:-5", [0]),
        ("nans:gt:1000", [0]),
        ("text:eq:v200", [2]),
        ("price:lt:1.00", [0]),
        ("date:gt:1970-07-19", [2]),
        ("local:gt:1970-01-05T03:00:01", [1, 2]),
        ("local:ge:1970-01-05T03:00:00.000999", [0, 1, 2]),
        ("instant:lt:1970-01-05T03:59:00+00:00", [0]),
        ("flag:eq:true", [1, 2]),
        ("flag:eq:false", [0, 1]),
        ("sparse:null", [0, 1]),
        ("sparse:notnull", [1, 2]),
    ],
)
def test_statistics_prune_stripes(dump, write, where, stripes):
    numbers = range(300)
    hours = [n * 3600 * 10**6 + 999 for n in numbers]
    table = {
        "long": numbers,
        "double": list(map(float, numbers)),
        "nans": [float("nan"), *map(float, numbers[1:])],
        "text": [f"v{n:03}" for n in numbers],
        "price": pa.array([Decimal(n) / 100 for n in numbers], pa.decimal128(9, 2)),
        "date": pa.array(numbers, pa.date32()),
        "local": pa.array(hours, pa.timestamp("us")),
        "instant": pa.array(hours, pa.timestamp("us", "UTC")),
        "flag": [n >= 150 for n in numbers],
        "sparse": [n if n >= 150 else None for n in numbers],
    }
    result = dump(write(table, stripe_size=1, batch_size=100), "--where", where)
    kept = [n for n in numbers if n // 100 in stripes]
    assert (result.positions, result.column("long")) == (kept, kept)
    assert result.summary["groups_pruned"] == 3 - len(stripes)


@pytest.mark.parametrize(
    ("codec", "version", "options"),
    [
        ("uncompressed", "0.11", []),
        ("uncompressed", "0.12", []),
        ("uncompressed", "0.12", ["--where", "long:gt:0", "--quiet"]),
        *((codec, "0.12", []) for codec in CODECS[1:]),
    ],
)
def test_damage_gives_an_error_or_rows(write, codec, version, options):
    table, _ = random_table(30)
    path = write(table, compression=codec, file_version=version, dictionary_key_size_threshold=0.7)
    count = 400 if codec == "uncompressed" else 60
    results = dump_files(damaged_copies(path, count), "--integers", *options)
    errors = [result.error for result in results if result.error]
    # The tool has errors of its own for a --where whose column is gone.
    allowed = CLEAN_SQLSTATES | ({"42703"} if options else set())
    assert errors
    assert [error for error in errors if error["sqlstate"] not in allowed] == []
