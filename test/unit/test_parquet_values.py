"""Files that pyarrow wrote give pyarrow's values, whichever rows are selected."""

import random
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arrow_oracle import assert_rows, assert_table, printed_table
from parquet_samples import ALL_ENCODINGS, NESTED, PRIMITIVES, encoding_options, sample_table
from support.unit import dump_error, dump_files

SMALL_PAGES = {"data_page_size": 700, "write_batch_size": 61}


@pytest.fixture(scope="module")
def samples():
    """Tables with their printed values, by name."""
    tables = {
        "optional": sample_table(PRIMITIVES, 900),
        "required": sample_table(PRIMITIVES, 300, nullable=False),
        "nested": sample_table(NESTED, 700),
        "long": sample_table(
            {name: PRIMITIVES[name] for name in ("boolean", "int64", "string", "decimal15")}
            | {"texts": NESTED["texts"], "point": NESTED["point"]},
            30_000,
        ),
    }
    return {name: (table, printed_table(table)) for name, table in tables.items()}


@pytest.fixture
def write(tmp_path):
    def write_table(table, **options):
        pq.write_table(table, tmp_path / "t.parquet", **options)
        return tmp_path / "t.parquet"

    return write_table


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ALL_ENCODINGS)
@pytest.mark.parametrize("name", ["optional", "required", "nested"])
def test_encodings(dump, write, samples, name, encoding, version):
    table, expected = samples[name]
    options = encoding_options(table, encoding)
    path = write(table, data_page_version=version, row_group_size=500, **SMALL_PAGES, **options)
    assert_table(dump(path, "--integers"), expected)
    sampled = dump(path, "--integers", "--sample", 1)
    assert 0 < len(sampled.rows) < len(table)
    assert_rows(sampled, expected)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ALL_ENCODINGS)
def test_selections_in_pages_longer_than_a_batch(dump, write, samples, encoding, version):
    table, expected = samples["long"]
    path = write(table, data_page_version=version, **encoding_options(table, encoding))
    seed = ALL_ENCODINGS.index(encoding) + int(version[0]) * 100
    passes = dump_files([path, path], "--integers", "--sample", seed)
    assert 0 < sum(len(sampled.rows) for sampled in passes) < 2 * len(table)
    for sampled in passes:
        assert_rows(sampled, expected)
    stretch = dump(path, "--integers", "--rows", "19950:100")
    assert stretch.positions == list(range(19950, 20050))
    assert_rows(stretch, expected)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_codecs_with_checksums(dump, write, samples, codec, version):
    table, expected = samples["nested"]
    path = write(table, compression=codec, data_page_version=version, write_page_checksum=True)
    assert_table(dump(path, "--integers"), expected)


def test_decimals_stored_as_integers(dump, write, samples):
    table, expected = samples["optional"]
    assert_table(dump(write(table, store_decimal_as_integer=True), "--integers"), expected)


def test_each_type_is_read_as_the_iceberg_type_that_holds_it(dump, write, samples):
    types = dump(write(samples["required"][0])).types()
    assert types == {
        **dict.fromkeys(["int8", "int16", "int32", "uint8", "uint16"], "int"),
        **dict.fromkeys(["int64", "uint32"], "long"),
        **dict.fromkeys(["time_ms", "time_us", "time_ns"], "time"),
        **{name: name for name in ("boolean", "string", "binary", "date", "timestamp_ns")},
        **{f"decimal{digits}": f"decimal({digits},2)" for digits in (2, 6, 9, 11, 15, 18, 19, 38)},
        "uint64": "decimal(20,0)",
        "float32": "float",
        "float64": "double",
        "fixed": "fixed[5]",
        "timestamp_ms": "timestamp",
        "timestamp_us": "timestamptz",
    }


def test_uuid_json_and_null(dump, write):
    table = pa.table(
        {
            "id": pa.array([uuid.UUID(int=2**127 + 5).bytes, None], pa.uuid()),
            "document": pa.array(['{"a": 1}', None], pa.json_()),
            "nothing": pa.nulls(2),
            "nothings": pa.array([[None, None], []], pa.list_(pa.null())),
        }
    )
    found = dump(write(table))
    assert list(found.types().values()) == ["uuid", "string", "unknown", "list"]
    assert_table(found, printed_table(table))


def test_every_half_precision_float(dump, write):
    table = pa.table({"half": pa.array(range(2**16), pa.uint16()).view(pa.float16())})
    assert_table(dump(write(table)), printed_table(table))


def test_int96_in_either_unit(dump, write):
    nanos = [0, -1, 1_700_000_000_123_456_789, -(2**63) + 1, 2**63 - 1, None]
    table = pa.table({"at": pa.array(nanos, pa.timestamp("ns"))})
    path = write(table, use_deprecated_int96_timestamps=True)
    assert dump(path, "--integers", "--int96", "timestamp_ns").column("at") == nanos
    assert dump(path, "--integers").column("at") == [n and n // 1000 for n in nanos]


def test_times_out_of_range_are_errors(write):
    millis = pa.table({"at": pa.array([2**62], pa.timestamp("ms"))})
    assert dump_error(write(millis))["sqlstate"] == "22003"
    year_9999 = pa.table({"at": pa.array([253402214400], pa.timestamp("s"))})
    path = write(year_9999, use_deprecated_int96_timestamps=True)
    assert dump_error(path, "--int96", "timestamp_ns")["sqlstate"] == "22003"


def test_deltas_of_every_width(dump, write):
    rng = random.Random(0)
    columns = {f"w{bits}": [rng.getrandbits(bits) for _ in range(300)] for bits in range(64)}
    table = pa.table(columns)
    assert_table(dump(write(table, **encoding_options(table, "DELTA_BINARY_PACKED"))), columns)


@pytest.mark.parametrize("kernel", [[], ["--portable"]], ids=["simd", "portable"])
def test_dictionary_codes_of_many_widths(dump, write, kernel):
    rng = random.Random(0)
    columns = {f"w{bits}": [rng.getrandbits(bits) for _ in range(5000)] for bits in range(13)}
    assert_table(dump(write(pa.table(columns)), *kernel), columns)


def test_field_ids_at_every_depth(dump, write):
    def field(name, kind, field_id):
        return pa.field(name, kind, metadata={"PARQUET:field_id": str(field_id)})

    schema = pa.schema([field("tags", pa.list_(field("element", pa.string(), 9)), 4)])
    [tags] = dump(write(schema.empty_table())).schema
    assert (tags["id"], tags["children"][0]["id"]) == (4, 9)


def test_file_without_rows(dump, write, samples):
    assert dump(write(samples["nested"][0].slice(0, 0))).rows == []


def test_footer_longer_than_the_first_read(dump, write):
    table = pa.table({"n": range(2000)})
    path = write(table, row_group_size=1)
    assert pq.read_metadata(path).serialized_size > 64 * 1024
    assert_table(dump(path), printed_table(table))
