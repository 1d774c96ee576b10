"""Roaring bitmaps, deletion vectors and Puffin files."""

import itertools
import json
import random
import struct
import zlib

import pyarrow as pa
import pytest
from pyroaring import BitMap64

from support.samples import CLEAN_SQLSTATES, damaged_copies
from support.unit import run_tool

RNG = random.Random(7)
POSITIONS = {
    "empty": [],
    "array": [0, 2, 3, 65535],
    "largest array": range(0, 8192, 2),
    "smallest bit set": range(0, 8194, 2),
    "bit set": [n for n in range(131072) if RNG.random() < 0.9],
    "runs across containers": range(60000, 200000),
    "runs with offsets": [n for start in range(0, 10**6, 70000) for n in range(start, start + 99)],
    "high keys": [5, 2**32 - 1, 2**32, 2**40 + 1, 2**63 - 2],
}


def bitmap(positions, runs=True):
    result = BitMap64(positions, optimize=False)
    if runs:
        result.run_optimize()
    return result.serialize()


def vector(serialized):
    content = b"\xd1\xd3\x39\x64" + serialized
    return struct.pack(">I", len(content)) + content + struct.pack(">I", zlib.crc32(content))


def puffin(blobs, compress_footer=False, flags=0):
    data, entries = b"PFA1", []
    for codec, content in blobs:
        stored = pa.compress(content, codec, asbytes=True) if codec in ("lz4", "zstd") else content
        entries.append({"type": "t", "offset": len(data), "length": len(stored)})
        if codec:
            entries[-1]["compression-codec"] = codec
        data += stored
    footer = json.dumps({"blobs": entries}).encode()
    if compress_footer:
        footer = pa.compress(footer, "lz4", asbytes=True)
    trailer = struct.pack("<II", len(footer), flags | compress_footer)
    return data + b"PFA1" + footer + trailer + b"PFA1"


def expand(result):
    return [n for first, count in result["runs"] for n in range(first, first + count)]


@pytest.fixture
def decode(tmp_path):
    def run(kind, data):
        (tmp_path / "input").write_bytes(data)
        [result] = run_tool("dump_puffin", kind, tmp_path / "input")
        return result

    return run


@pytest.mark.parametrize("runs", [False, True])
@pytest.mark.parametrize("name", POSITIONS)
def test_vector_gives_its_positions_as_maximal_runs(decode, name, runs):
    result = decode("vector", vector(bitmap(POSITIONS[name], runs)))
    assert expand(result) == list(POSITIONS[name])
    assert result["cardinality"] == len(POSITIONS[name])
    assert all(a[0] + a[1] < b[0] for a, b in itertools.pairwise(result["runs"]))


GOOD = vector(bitmap([1, 5]))
ONE_RUN = struct.pack("<QIIB", 1, 0, 12347, 1)


@pytest.mark.parametrize(
    ("blob", "message"),
    [
        (GOOD[:-5] + b"\x01" + GOOD[-4:], "fails its checksum"),
        (GOOD[:4] + b"\x00" + GOOD[5:], "magic number"),
        (GOOD[:-1], "cut short"),
        (GOOD + b"\x00", "followed by 1 more bytes"),
        (vector(bitmap([1, 5]) + b"\x00"), "followed by 1 more bytes"),
        (vector(bitmap([1, 5])[:-2] + b"\x01\x00"), "ascending order"),
        (vector(bitmap([2**63])), "out of range"),
        (vector(struct.pack("<QII", 1, 0, 99)), "cookie"),
        (vector(struct.pack("<QIII", 1, 0, 12346, 2**32 - 1)), "cut short"),
        (vector(ONE_RUN + struct.pack("<5H", 0, 1, 1, 65535, 1)), "past its container"),
        (vector(ONE_RUN + struct.pack("<5H", 0, 7, 1, 0, 1)), "expected 8, found 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_vector_is_refused(decode, blob, message):
    result = decode("vector", blob)
    assert result["sqlstate"] == "XX001"
    assert message in result["error"]


@pytest.mark.parametrize("compress_footer", [False, True])
def test_file_gives_its_blobs(decode, compress_footer):
    blobs = [(None, GOOD), ("lz4", b"abc" * 999), ("zstd", b"xyz" * 999)]
    result = decode("file", puffin(blobs, compress_footer))
    assert result["blobs"] == [content.hex() for _, content in blobs]


def test_unknown_features_of_a_file_are_named(decode):
    assert 'codec "rot13"' in decode("file", puffin([("rot13", b"abc")]))["error"]
    assert "flags 0x100" in decode("file", puffin([], flags=0x100))["error"]


def test_damaged_bitmap_gives_an_error_or_ordered_positions(tmp_path):
    path = tmp_path / "bitmap"
    path.write_bytes(bitmap([1, 9, *range(70000, 70100), 2**18, 2**19, 2**33, 2**33 + 7]))
    results = run_tool("dump_puffin", "vector", *damaged_copies(path, 1000, seal=vector))
    assert {result["sqlstate"] for result in results if "error" in result} == {"XX001"}
    for result in results:
        if "runs" in result:
            assert expand(result) == sorted(set(expand(result)))
            assert len(expand(result)) == result["cardinality"]


def test_damaged_file_never_crashes(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(puffin([("lz4", b"abc" * 99), ("zstd", b"xyz" * 99)], compress_footer=True))
    results = run_tool("dump_puffin", "file", *damaged_copies(path, 300))
    assert len(results) == 300
    assert {result["sqlstate"] for result in results if "error" in result} <= CLEAN_SQLSTATES


def test_corpus(corpus_files):
    folder = corpus_files / "puffin"
    cases = json.loads((folder / "expected.json").read_text())
    assert set(cases) == {path.name for path in folder.glob("*.bin")}
    for name, expected in cases.items():
        if "footer" in expected:
            [result] = run_tool("dump_puffin", "file", folder / name)
            assert result["footer"] == expected["footer"], name
            assert len(result["blobs"]) == len(expected["footer"]["blobs"]), name
            continue
        kind = "vector" if expected["kind"].startswith("deletion-vector") else "bitmap"
        [result] = run_tool("dump_puffin", kind, folder / name)
        positions = expand(result)
        found = {
            "kind": expected["kind"],
            "cardinality": result["cardinality"],
            "sum": str(sum(positions)),
            "min": str(min(positions, default=None)),
            "max": str(max(positions, default=None)),
            "positions": list(map(str, positions)),
        }
        assert {key: found[key] for key in expected} == expected, name
