"""Each limit of docs/limits.md that needs no server: its error, and the memory taken until then.

The tools run without the sanitizers here, under which inputs this large would take minutes.
"""

import gzip
import json
import random
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_builder as pb
import test_avro as avro
from parquet_builder import BYTE_ARRAY, INT32, INT64, OPTIONAL, REPEATED, REQUIRED, Chunk
from support import orc_builder as ob
from support.spec_table import field, manifest_entry, struct_of
from support.unit import dump_file, dump_files, run_tool

MB = 2**20
FIELDS = 50_000
ZSTD = {4: 6}
NUMBER = pb.leaf("n", REQUIRED, INT32)


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def zeros(megabytes):
    """Frames of zstd, each of a megabyte."""
    return zstd(bytes(MB)) * megabytes


def sparse(path, head, length, tail):
    with path.open("wb") as file:
        file.write(head)
        file.seek(length, 1)
        file.write(tail)


def parquet_footer(path):
    sparse(path, b"PAR1", 257 * MB, pb.ints(257 * MB) + b"PAR1")


def parquet_page(path):
    page = pb.data_page(1, bytes(2 * MB), more={2: 1025 * MB})
    pb.write_file(path, NUMBER, 1, Chunk(1, page, ZSTD))


def parquet_bomb(path):
    page = pb.data_page(1, zeros(129), more={2: 129 * MB})
    pb.write_file(path, NUMBER, 1, Chunk(1, page, ZSTD))


def parquet_list(path, field_id, count):
    """A footer that is just one list of empty structs."""
    footer = bytes([field_id << 4 | 9, 0xFC]) + pb.varint(count) + bytes(count + 1)
    path.write_bytes(b"PAR1" + footer + pb.ints(len(footer)) + b"PAR1")


def parquet_depth(path):
    column = NUMBER
    for _ in range(101):
        column = pb.group("c", OPTIONAL, column)
    pb.write_file(path, column, 1, pb.chunk(1, b""))


def long_rows(path, count, leaves=1):
    """One row of a list of so many NULLs, in a few bytes."""
    one_row = pb.strings(bytes([2, 0]) + pb.varint(count - 1 << 1) + b"\1")
    all_null = pb.strings(pb.varint(count << 1) + b"\1")
    column = pb.group("c", REPEATED, *[pb.leaf("n", OPTIONAL, INT32)] * leaves)
    pb.write_file(path, column, 1, *[pb.chunk(count, one_row + all_null)] * leaves)


def long_strings(path):
    """One row of a list of 1,025 strings, each a megabyte and a page."""

    def page(repetition):
        content = pb.levels(repetition) + pb.levels(1) + pb.strings(bytes(MB))
        return pb.data_page(1, zstd(content), more={2: len(content)})

    pages = Chunk(1025, page(0) + page(1) * 1024, ZSTD)
    pb.write_file(path, pb.leaf("s", REPEATED, BYTE_ARRAY), 1, pages)


def orc_file(path, columns=1, **options):
    column = ob.Column("long", {"data": ob.signed([1])})
    path.write_bytes(ob.OrcFile(1, {f"c{n}": column for n in range(columns)}, **options).encode())


def orc_tail(footer_length, codec=0):
    postscript = ob.message({1: footer_length, 2: codec, 3: MB, 8000: "ORC"})
    return postscript + bytes([len(postscript)])


def orc_with_footer(path, footer, codec=0):
    path.write_bytes(b"ORC" + footer + orc_tail(len(footer), codec))


def orc_chunks(megabytes):
    return ((len(zeros(1)) * 2).to_bytes(3, "little") + zeros(1)) * megabytes


def avro_file(path, *blocks, schema=None, codec="null"):
    path.write_bytes(avro.container(schema or avro.record(n="long"), *blocks, codec=codec))


def avro_block(path):
    head = avro.container(avro.record(n="long")) + avro.long(1, 513 * MB)
    sparse(path, head, 513 * MB, avro.SYNC)


def avro_header(path):
    sparse(path, b"Obj\x01" + avro.long(1) + avro.sized(b"k") + avro.long(65 * MB), 65 * MB, b"\0")


# How to write the file, what the error says, and the most MB that may be allocated until then.
FILES = {
    "footer.parquet": (parquet_footer, "limit of 256 MB", 1),
    "page.parquet": (parquet_page, "limit of 1 GB", 4),
    "ratio.parquet": (parquet_bomb, "limit of 1000 times", 1),
    "fields.parquet": (lambda p: parquet_list(p, 2, FIELDS + 2), "limit of 50000 fields", 8),
    "groups.parquet": (lambda p: parquet_list(p, 4, 4 * MB + 1), "limit of 4194304", 8),
    "depth.parquet": (parquet_depth, "100 levels", 1),
    "row.parquet": (lambda p: long_rows(p, 32 * MB + 1), "limit of 33554432 values", 300),
    "strings.parquet": (long_strings, "limit of 1 GB", 1100),
    "footer.orc": (lambda p: sparse(p, b"ORC", 257 * MB, orc_tail(257 * MB)), "limit of 256 MB", 1),
    "ratio.orc": (lambda p: orc_with_footer(p, orc_chunks(129), 5), "limit of 1000 times", 400),
    "block.orc": (lambda p: orc_file(p, chunk_size=65 * MB), "limit of 64 MB", 1),
    "fields.orc": (lambda p: orc_with_footer(p, b"\x22\0" * (FIELDS + 2)), "50000 fields", 2),
    "stripes.orc": (lambda p: orc_with_footer(p, b"\x1a\0" * 1_000_001), "1000000 entries", 4),
    "header.avro": (avro_header, "limit of 64 MB", 1),
    "block.avro": (avro_block, "limit of 512 MB", 1),
    "ratio.avro": (
        lambda p: avro_file(p, (1, zeros(129)), codec="zstandard"),
        "limit of 1000 times",
        130,
    ),
    "fields.avro": (
        lambda p: avro_file(p, schema=avro.record(**{f"f{n}": "int" for n in range(100_001)})),
        "limit of 200000 types",
        32,
    ),
}


def error_of(path, *options):
    [dump] = dump_files([path], "--quiet", *options, sanitize=False)
    assert dump.error is not None
    return dump.error


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused_early(tmp_path, name):
    write, message, megabytes = FILES[name]
    write(tmp_path / name)
    error = error_of(tmp_path / name)
    assert message in error["error"]
    assert error["sqlstate"] == "54000"
    assert error["peak_memory"] < megabytes * MB


def test_the_ratio_is_a_setting(tmp_path):
    parquet_bomb(tmp_path / "f")
    assert "max_compression_ratio" in error_of(tmp_path / "f")["hint"]
    for ratio in (0, 100_000):
        assert dump_file(tmp_path / "f", "--max-ratio", ratio, sanitize=False).rows == [[0]]


def test_only_the_lengths_of_a_pages_own_values_are_decoded(tmp_path):
    """The page has two values, but claims 2**31 - 1 ever longer prefixes, which cut batches."""
    prefixes = pb.varint(2**30) + b"\1" + pb.varint(2**31 - 1) + b"\0" + b"\2\0" * 2
    suffixes = pb.varint(128) + b"\1\2\2\0\0" + b"ab"
    page = pb.data_page(2, prefixes + suffixes, pb.DELTA_BYTE_ARRAY)
    pb.write_file(tmp_path / "f", pb.leaf("s", REQUIRED, BYTE_ARRAY), 2, Chunk(2, page))
    dump = dump_file(tmp_path / "f", sanitize=False)
    assert dump.column("s") == ["\\x61", "\\x6162"]
    assert dump.summary["batches"] == 1


def many_pages(path):
    page = Chunk(1, pb.data_page(1, zeros(8), more={2: 8 * MB}), ZSTD)
    pb.write_file(path, pb.group("c", REQUIRED, *[NUMBER] * 100), 1, *[page] * 100)


def many_dictionaries(path):
    header = pb.thrift({1: 2, 2: 4 * MB, 3: len(zeros(4)), 7: {1: MB, 2: pb.PLAIN}})
    pages = header + zeros(4) + pb.data_page(1, zstd(b"\0\2"), pb.RLE_DICTIONARY, more={2: 2})
    column = pb.group("c", REQUIRED, *[pb.leaf("s", REQUIRED, BYTE_ARRAY)] * 100)
    pb.write_file(path, column, 1, *[Chunk(1, pages, ZSTD)] * 100)


def many_orc_lists(path):
    column = ob.Column("list", {"length": ob.unsigned([MB])})
    column.children = {"n": ob.Column("long", {"data": b"\x7f\0\0" * (MB // 130 + 1)})}
    path.write_bytes(ob.OrcFile(1, {f"c{n}": column for n in range(20)}).encode())


def many_avro_items(path):
    schema = avro.record(
        c=avro.array(["null", avro.record("r", **dict.fromkeys("abcdef", "long"))])
    )
    content = avro.long(2 * MB) + bytes(2 * MB) + avro.long(0)
    avro_file(path, (1, zstd(content)), schema=schema, codec="zstandard")


# No part of these passes a limit, but together they take far more than 64 MB.
GREEDY = {
    "pages.parquet": many_pages,
    "dictionaries.parquet": many_dictionaries,
    "lists.parquet": lambda path: long_rows(path, MB, leaves=100),
    "lists.orc": many_orc_lists,
    "items.avro": many_avro_items,
    "schema.avro": lambda path: avro_file(path, schema="[" + "{}," * MB + "{}]"),
}


@pytest.mark.parametrize("name", GREEDY)
def test_all_columns_share_one_cap_on_memory(tmp_path, name):
    GREEDY[name](tmp_path / name)
    error = error_of(tmp_path / name, "--max-memory", 64)
    assert error["error"] == "reading needs more memory than iceberg_fdw.max_read_memory (65536 kB)"
    assert error["sqlstate"] == "53400"
    assert error["peak_memory"] <= 65 * MB


def test_memory_is_given_back_after_each_file_and_each_error(tmp_path):
    fits, greedy = tmp_path / "fits", tmp_path / "greedy"
    long_rows(fits, MB)
    many_pages(greedy)
    dumps = dump_files([greedy, fits] * 4, "--quiet", "--max-memory", 20, sanitize=False)
    assert [dump.error is None for dump in dumps] == [False, True] * 4


def metadata(*fields, **more):
    document = {"format-version": 1, "location": "t", "schema": struct_of(*fields)}
    return json.dumps(document | {"partition-spec": [], **more}).encode()


def numbers(count):
    return [field(n + 1, f"f{n}", "long") for n in range(count)]


def mapping(count):
    entries = [{"field-id": n + 1, "names": [f"f{n}"]} for n in range(count)]
    return {"schema.name-mapping.default": json.dumps(entries)}


def packed(filler):
    """513 MB in members of gzip."""
    return gzip.compress(filler + bytes(MB - len(filler))) * 513


def long_manifest():
    """Entries with paths of 64 kB."""
    file = avro.long(0, 1) + avro.sized(b"p" * 2**16) + avro.long(1) + avro.sized(b"ORC")
    entry = avro.long(1, 1, 0, 0, 1) + file + avro.long(0, 1, 1, *[0] * 6)
    return avro.container(manifest_entry([]), *[(16, zstd(entry * 16))] * 520, codec="zstandard")


SPEC = [{"source-id": 1, "name": "p", "transform": "void"}] * 1001
METADATA = {
    "size": (lambda: packed(random.Random(0).randbytes(2000)), "limit of 512 MB", 520),
    "ratio": (lambda: gzip.compress(bytes(8 * MB)) * 17, "limit of 1000 times", 140),
    "fields": (lambda: metadata(*numbers(FIELDS + 1)), "limit of 50000 fields", 32),
    "mapping": (lambda: metadata(properties=mapping(FIELDS + 1)), "limit of 50000 fields", 32),
    "spec": (lambda: metadata(**{"partition-spec": SPEC}), "limit of 1000 fields", 1),
    "manifest": (long_manifest, "decoded metadata passes the limit of 512 MB", 2048),
}


def decode(path, content, kind="metadata"):
    path.write_bytes(content)
    [result] = run_tool("decode_table", kind, path, sanitize=False)
    return result


@pytest.mark.parametrize("name", METADATA)
def test_metadata_past_a_limit_is_refused(tmp_path, name):
    make, message, megabytes = METADATA[name]
    error = decode(tmp_path / "f", make(), "manifest" if name == "manifest" else "metadata")
    assert message in error["error"]
    assert error["sqlstate"] == "54000"
    assert error["peak_memory"] < megabytes * MB


def test_metadata_at_the_limit_of_fields_is_read(tmp_path):
    result = decode(tmp_path / "f", metadata(*numbers(FIELDS), properties=mapping(FIELDS)))
    assert result.get("count") == 0


def test_json_is_refused_before_its_tree_is_built(tmp_path):
    objects = b"[" + b"{}," * 2 * MB + b"{}]"
    error = decode(tmp_path / "f", metadata(properties={"p": "?"}).replace(b'"?"', objects))
    assert "max_read_memory" in error["error"]
    assert error["peak_memory"] < 8 * MB


def wide(path, size):
    pq.write_table(pa.table({f"c{n}": [n] for n in range(size * 100)}), path)


def many_groups(path, size):
    pq.write_table(pa.table({"c": range(size * 100)}), path, row_group_size=1)


def large_page(path, size):
    page = pb.data_page(size * MB // 8, zeros(size), more={2: size * MB})
    pb.write_file(
        path, pb.leaf("n", REQUIRED, INT64), size * MB // 8, Chunk(size * MB // 8, page, ZSTD)
    )


GROWING = {
    "columns.parquet": wide,
    "groups.parquet": many_groups,
    "page.parquet": large_page,
    "list.parquet": lambda path, size: long_rows(path, size * 2**17),
    "columns.orc": lambda path, size: orc_file(path, size * 100),
    "block.avro": lambda path, size: avro_file(
        path, (size * MB, zlib.compress(bytes(size * MB))[2:-4]), codec="deflate"
    ),
}


@pytest.mark.parametrize("name", GROWING)
def test_memory_grows_no_faster_than_the_work(tmp_path, name):
    def peak(size):
        GROWING[name](tmp_path / name, size)
        return dump_file(tmp_path / name, "--quiet", sanitize=False).summary["peak_memory"]

    # An array that doubles may end nearly full at one size, and far from it at the other.
    assert peak(10) <= 13 * peak(1)
