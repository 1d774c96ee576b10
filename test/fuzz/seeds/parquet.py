"""Every type in every encoding, with indexes, bloom filters and each codec, and legacy forms."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import parquet_builder as built
from parquet_samples import ALL_ENCODINGS, NESTED, PRIMITIVES, encoding_options, sample_table

PHYSICAL = ["boolean", "int32", "int64", "float32", "float64", "string", "fixed", "decimal19"]


def written(table, **options) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, **{"compression": "none", "store_schema": False, **options})
    return buffer.getvalue().to_pybytes()


def one_column(name: str, rows: int = 40, nullable: bool = True):
    return sample_table({"c": (PRIMITIVES | NESTED)[name]}, rows, nullable)


def encodings() -> Iterator[bytes]:
    for name in [*PHYSICAL, "ints", "texts"]:
        for number, encoding in enumerate(ALL_ENCODINGS):
            table = one_column(name, 70, nullable=number % 3 != 2)
            options = encoding_options(table, encoding)
            if options.get("column_encoding") != {}:
                for version in ("1.0", "2.0"):
                    yield written(table, data_page_version=version, max_rows_per_page=45, **options)


def skipping() -> Iterator[bytes]:
    rows = range(60)
    table = pa.table({"n": rows, "s": [f"k{n:02}" for n in rows], "l": [[n] for n in rows]})
    for index in (False, True):
        for dictionary in (False, True):
            options = {"write_page_index": index, "use_dictionary": dictionary}
            yield written(table, max_rows_per_page=5, **options)
            yield written(table.select(["n"]), row_group_size=20, max_rows_per_page=10, **options)
    for name in PHYSICAL[1:]:
        yield written(one_column(name), bloom_filter_options={"c": {"ndv": 8, "fpp": 0.1}})
        yield written(one_column(name), write_page_index=True, max_rows_per_page=10)
    # Pages that are long enough to be cached.
    wide = pa.table({"s": [chr(65 + n // 2) * 5000 for n in range(40)]})
    wide = wide.add_column(0, "n", [range(40)])
    for dictionary in (False, True):
        options = {"use_dictionary": dictionary, "write_statistics": ["n"]}
        yield written(wide, compression="zstd", max_rows_per_page=2, **options)


def legacy() -> Iterator[bytes]:
    item = built.leaf("array", built.REPEATED, built.INT32)
    values = built.ints(1, 2, 3)
    packed = built.data_page(3, b"\x40\xe0" + values, level_encoding=built.BIT_PACKED)
    chunks = [built.chunk(3, built.levels(0, 1, 0) + built.levels(1, 1, 1) + values)]
    old_writer = {6: b"parquet-mr version 1.2.8"}
    with tempfile.TemporaryDirectory() as folder:
        for column in (item, built.group("l", built.REQUIRED, item, converted=built.LIST)):
            for chunk in [*chunks, built.Chunk(3, packed)]:
                yield built.write_file(
                    Path(folder, "f"), column, 2, chunk, more=old_writer
                ).read_bytes()
        decimal = built.leaf("d", built.REQUIRED, built.BYTE_ARRAY, {6: built.DECIMAL, 7: 1, 8: 20})
        chunk = built.chunk(2, built.strings(b"\x01", b"\xff\x00"))
        yield built.write_file(Path(folder, "f"), decimal, 2, chunk).read_bytes()
        # LZO, which is our own code: a run of literals, a match, and the end.
        lzo = bytes([17 + 4]) + built.ints(7) + bytes([0x6C, 0, 0x11, 0, 0])
        chunk = built.Chunk(2, built.data_page(2, lzo, more={2: 8}), {4: 3})
        plain = built.leaf("n", built.REQUIRED, built.INT32)
        yield built.write_file(Path(folder, "f"), plain, 2, chunk).read_bytes()


def seeds() -> Iterator[bytes]:
    for name in PRIMITIVES | NESTED:
        yield written(one_column(name, 20), store_decimal_as_integer=name < "decimal18")
    yield written(one_column("timestamp_ns"), use_deprecated_int96_timestamps=True)
    yield written(pa.table({"c": pa.array([1.5, None, 1e-7]).cast(pa.float16())}))
    yield written(pa.table({"c": [1, None, 1] * 2000}))
    for codec in ("snappy", "gzip", "brotli", "zstd", "lz4"):
        yield written(one_column("string"), compression=codec)
    yield written(one_column("int32"), write_page_checksum=True)
    yield from encodings()
    yield from skipping()
    yield from legacy()
