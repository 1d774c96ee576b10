"""Legacy and unusual forms of Parquet, and what is refused by name."""

import struct
from decimal import Decimal

import pyarrow as pa
import pytest

from parquet_builder import (
    BIT_PACKED,
    BYTE_ARRAY,
    DECIMAL,
    DELTA_BINARY_PACKED,
    DELTA_BYTE_ARRAY,
    FIXED,
    INT32,
    INT96,
    INTERVAL,
    LIST,
    MAP,
    MAP_KEY_VALUE,
    OPTIONAL,
    REPEATED,
    REQUIRED,
    RLE_DICTIONARY,
    TIMESTAMP_MICROS,
    UTF8,
    Chunk,
    Long,
    chunk,
    data_page,
    dictionary_page,
    group,
    ints,
    leaf,
    levels,
    strings,
    varint,
    write_file,
    zigzag,
)
from support.unit import dump_error, dump_files

NUMBER = leaf("c", REQUIRED, INT32)
NUMBERS = leaf("c", REPEATED, INT32)
N = leaf("n", REQUIRED, INT32)

# The rows [1, 2], [] and NULL of an optional list.
ELEMENTS = chunk(4, levels(0, 1, 0, 0) + levels(2, 2, 1, 0) + ints(1, 2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.parquet"


@pytest.mark.parametrize(
    ("repeated", "first_row"),
    [
        (leaf("n", REPEATED, INT32), [1, 2]),
        (group("bag", REPEATED, N), [1, 2]),
        (group("array", REPEATED, N), [{"n": 1}, {"n": 2}]),
        (group("c_tuple", REPEATED, N), [{"n": 1}, {"n": 2}]),
        (group("d_tuple", REPEATED, N), [1, 2]),
        (
            group("pair", REPEATED, N, leaf("m", REQUIRED, INT32)),
            [{"n": 1, "m": 1}, {"n": 2, "m": 2}],
        ),
    ],
)
def test_legacy_lists(dump, path, repeated, first_row):
    chunks = [ELEMENTS for element in repeated if 1 in element]
    write_file(path, group("c", OPTIONAL, repeated, converted=LIST), 3, *chunks)
    assert dump(path).column("c") == [first_row, [], None]


def test_two_level_list_of_lists(dump, path):
    inner = group("array", REPEATED, leaf("array", REPEATED, INT32), converted=LIST)
    entries = chunk(4, levels(0, 2, 1, 1) + levels(3, 3, 2, 3) + ints(1, 2, 3))
    write_file(path, group("c", OPTIONAL, inner, converted=LIST), 1, entries)
    assert dump(path).column("c") == [[[1, 2], [], [3]]]


def test_repeated_field_without_annotation(dump, path):
    write_file(path, NUMBERS, 2, chunk(3, levels(0, 1, 0) + levels(1, 1, 0) + ints(1, 2)))
    assert dump(path).column("c") == [[1, 2], []]


@pytest.mark.parametrize("annotation", [MAP, MAP_KEY_VALUE])
def test_legacy_maps(dump, path, annotation):
    entry = group("map", REPEATED, N, leaf("m", REQUIRED, INT32), converted=MAP_KEY_VALUE)
    write_file(path, group("c", OPTIONAL, entry, converted=annotation), 3, ELEMENTS, ELEMENTS)
    assert dump(path).column("c") == [{"1": 1, "2": 2}, {}, None]


def test_map_without_values(dump, path):
    write_file(path, group("c", OPTIONAL, group("map", REPEATED, N), converted=MAP), 3, ELEMENTS)
    assert dump(path).column("c") == [{"1": None, "2": None}, {}, None]


def test_row_that_spans_pages_of_different_encodings(dump, path):
    def page(repetitions, content, **options):
        count = len(repetitions)
        return data_page(count, levels(*repetitions) + levels(*[1] * count) + content, **options)

    pages = [
        dictionary_page(2, strings(b"a", b"b")),
        page([0, 0], bytes([1, 2, 0, 2, 1]), encoding=RLE_DICTIONARY),
        page([1], strings(b"c" * 9000)),
        page([], b""),
        page([1], strings(b"d" * 9000)),
        page([1, 0], strings(b"e" * 9000, b"f")),
        page([0], strings(b"g" * 9000)),
    ]
    write_file(path, leaf("c", REPEATED, BYTE_ARRAY, {6: UTF8}), 4, Chunk(7, b"".join(pages)))
    rows = [["a"], ["b", "c" * 9000, "d" * 9000, "e" * 9000], ["f"], ["g" * 9000]]
    assert dump(path).column("c") == rows
    assert dump(path, "--rows", "2:2").column("c") == rows[2:]


def test_bit_packed_levels(dump, path):
    column = group("c", OPTIONAL, leaf("n", OPTIONAL, INT32))
    content = bytes([0b10_01_00_10, 0b10_000000]) + ints(7, 8, 9)
    write_file(path, column, 5, Chunk(5, data_page(5, content, level_encoding=BIT_PACKED)))
    assert dump(path).column("c") == [{"n": 7}, {"n": None}, None, {"n": 8}, {"n": 9}]


@pytest.mark.parametrize("kernel", [[], ["--portable"]], ids=["simd", "portable"])
def test_codes_of_every_width_use_every_bit(tmp_path, kernel):
    """A code beyond the dictionary is an error that tells what was unpacked."""
    paths, codes = [], []
    for width in range(1, 33):
        for place in range(8):
            codes.append((0xB5AD_4ECE_DA1C >> place) % 2**width | 1 | 1 << width - 1)
            run = bytes([width, 2 << 1 | 1]) + (codes[-1] << (8 + place) * width).to_bytes(
                2 * width, "little"
            )
            pages = dictionary_page(1, ints(5)) + data_page(16, run, RLE_DICTIONARY)
            paths.append(write_file(tmp_path / f"{len(paths)}", NUMBER, 16, Chunk(16, pages)))
    for code, found in zip(codes, dump_files(paths, *kernel), strict=True):
        assert f"holds the value {code}, expected less than 1" in found.error["error"]


def test_last_run_and_miniblock_without_padding(dump, path):
    pages = dictionary_page(2, ints(5, 6)) + data_page(2, bytes([8, 3, 1, 0]), RLE_DICTIONARY)
    header = varint(128) + varint(4) + varint(3) + zigzag(10)
    pages += data_page(3, header + zigzag(-1) + bytes([8, 99, 99, 99, 0, 5]), DELTA_BINARY_PACKED)
    assert dump(write_file(path, NUMBER, 5, Chunk(5, pages))).column("c") == [6, 5, 10, 9, 13]


@pytest.mark.parametrize("precision", [9, 38])
def test_decimals_in_other_physical_types(dump, path, precision):
    decimal = {6: DECIMAL, 7: 2, 8: precision}
    expected = [Decimal("-0.01"), Decimal("1234567.89")]
    wide = [number.to_bytes(20, signed=True) for number in (-1, 123456789)]
    for column, content in [
        (leaf("c", REQUIRED, INT32, decimal), ints(-1, 123456789)),
        (leaf("c", REQUIRED, BYTE_ARRAY, decimal), strings(b"\xff", wide[1][-11:])),
        (leaf("c", REQUIRED, FIXED, {2: 20, **decimal}), b"".join(wide)),
    ]:
        assert dump(write_file(path, column, 2, chunk(2, content))).column("c") == expected


@pytest.mark.parametrize("annotation", [{}, {6: TIMESTAMP_MICROS}])
def test_int96_that_overflowed_in_spark(dump, path, annotation):
    micros, day = 9_089_380_393_200_000_000, 86_400_000_000
    wrapped = micros + 2_440_588 * day - 2**64
    stored = struct.pack("<qi", -(-wrapped % day) * 1000, -(-wrapped // day))
    write_file(path, leaf("c", REQUIRED, INT96, annotation), 1, chunk(1, stored))
    assert dump(path, "--integers").column("c") == [micros]


@pytest.mark.parametrize(("member", "name"), [(17, "geometry"), (18, "geography"), (999, "binary")])
def test_newer_logical_types(dump, path, member, name):
    column = leaf("c", REQUIRED, BYTE_ARRAY, {10: {member: {1: b"srid:4326"}}})
    found = dump(write_file(path, column, 1, chunk(1, strings(b"\x01\x02"))))
    assert (found.types(), found.rows) == ({"c": name}, [["\\x0102"]])


@pytest.mark.parametrize("framed", [True, False])
def test_both_framings_of_the_old_lz4_codec(dump, path, framed):
    plain = ints(*range(100))
    stored = pa.compress(plain, "lz4_raw", asbytes=True)
    if framed:
        stored = struct.pack(">II", len(plain), len(stored)) + stored
    write_file(path, NUMBER, 100, Chunk(100, data_page(100, stored, more={2: len(plain)}), {4: 5}))
    assert dump(path).column("c") == list(range(100))


def test_long_page_header(dump, path):
    page = data_page(1, ints(7), more={99: b"x" * 100_000})
    assert dump(write_file(path, NUMBER, 1, Chunk(1, page))).rows == [[7]]


def test_chunk_length_that_old_parquet_mr_understated(dump, path):
    pages = dictionary_page(1, ints(7)) + data_page(1, bytes([0, 2]), RLE_DICTIONARY)
    short = Chunk(1, pages, {7: Long(len(pages) - 10)})
    assert dump(write_file(path, NUMBER, 1, short, more={6: b"parquet-mr"})).rows == [[7]]
    assert dump_error(write_file(path, NUMBER, 1, short))["sqlstate"] == "XX001"


@pytest.mark.parametrize(
    ("annotation", "name"),
    [({6: INTERVAL}, "interval"), ({6: DECIMAL, 7: 0, 8: 40}, "decimal(40,0)")],
)
def test_type_that_iceberg_lacks_leaves_its_siblings_readable(dump, path, annotation, name):
    column = group("c", REQUIRED, leaf("odd", REQUIRED, FIXED, {2: 12, **annotation}), N)
    found = dump(write_file(path, column, 1, chunk(1, bytes(12)), chunk(1, ints(3))))
    assert found.schema[0]["children"][0]["unsupported"] == name
    assert found.rows == [[{"n": 3}]]


@pytest.mark.parametrize(
    ("content", "footer", "message"),
    [
        (chunk(1, ints(1)), {8: {1: {}}}, "encrypted Parquet files"),
        (chunk(1, ints(1), {4: 42}), {}, "compression codec 42"),
        (Chunk(1, data_page(1, ints(1), encoding=10)), {}, "encoding ALP"),
        (Chunk(1, data_page(1, ints(1), encoding=77)), {}, "encoding 77"),
        (Chunk(1, data_page(1, ints(1), more={1: 9})), {}, "page type 9"),
    ],
)
def test_refused_by_name(path, content, footer, message):
    error = dump_error(write_file(path, NUMBER, 1, content, more=footer))
    assert (error["sqlstate"], message in error["error"]) == ("0A000", True)


def test_encrypted_footer_is_refused_by_name(path):
    path.write_bytes(b"PARE" + bytes(40) + ints(30) + b"PARE")
    assert dump_error(path)["error"] == "encrypted Parquet files are not supported"


@pytest.mark.parametrize(
    ("column", "rows", "content", "message"),
    [
        (NUMBER, 2, chunk(2, ints(1)), "cut short"),
        (NUMBER, 2, chunk(1, ints(1)), "has 1 values, expected 2"),
        (NUMBER, 1, Chunk(1, data_page(2, ints(1, 2))), "expected at most 1"),
        (NUMBER, 2, Chunk(2, data_page(1, ints(1))), "ends before its last value"),
        (NUMBER, 1, chunk(1, ints(1), {9: Long(2**40)}), "outside the file's data"),
        (NUMBER, 1, Chunk(1, data_page(1, ints(1), more={4: 1})), "checksum"),
        (NUMBER, 1, Chunk(1, data_page(1, b"\0\2", RLE_DICTIONARY)), "lacks the dictionary"),
        (
            NUMBER,
            1,
            Chunk(1, dictionary_page(2**31 - 1, ints(1)) + data_page(1, b"\0\2", RLE_DICTIONARY)),
            "cannot hold",
        ),
        (NUMBERS, 1, chunk(1, levels(0) + levels(2) + ints(1)), "holds the value 2"),
        (NUMBERS, 1, chunk(1, levels(1) + levels(1) + ints(1)), "middle of a row"),
        (NUMBERS, 1, chunk(2, levels(0, 1) + levels(0, 1) + ints(1)), "empty or null"),
        (NUMBERS, 1, chunk(2, levels(0, 0) + levels(0, 0)), "more rows"),
        (NUMBERS, 2, chunk(1, levels(0) + levels(0)), "fewer rows"),
    ],
)
def test_inconsistent_files(path, column, rows, content, message):
    error = dump_error(write_file(path, column, rows, content))
    assert message in error["error"]
    assert error["sqlstate"] == "XX001"
    assert str(path) in error["context"]
    assert '"c"' in error["context"]


def test_leaves_that_disagree(path):
    column = group("c", REPEATED, N, leaf("m", REQUIRED, INT32))
    two = chunk(2, levels(0, 1) + levels(1, 1) + ints(1, 2))
    write_file(path, column, 1, two, chunk(1, levels(0) + levels(1) + ints(1)))
    assert "disagree" in dump_error(path)["error"]


def test_page_of_nulls_without_the_header_of_its_encoding(dump, path):
    page = data_page(2, levels(0, 0), DELTA_BYTE_ARRAY)
    write_file(path, leaf("c", OPTIONAL, BYTE_ARRAY), 2, Chunk(2, page))
    assert dump(path).column("c") == [None, None]
