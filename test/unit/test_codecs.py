"""Each codec restores what another implementation compressed, and survives damage."""

import bz2
import gzip
import lzma
import random
import struct
import zlib

import pyarrow as pa
import pytest

from support.unit import run_tool

PLAIN = random.Random(0).randbytes(300) + b"iceberg " * 4000


def arrow(codec):
    return lambda plain: pa.compress(plain, codec, asbytes=True)


def halves(compress):
    return lambda plain: compress(plain[:1000]) + compress(plain[1000:])


def hadoop_block(plain):
    pieces = [arrow("lz4_raw")(piece) for piece in (plain[:100], plain[100:])]
    return struct.pack(">I", len(plain)) + b"".join(struct.pack(">I", len(p)) + p for p in pieces)


COMPRESSORS = [
    ("none", bytes),
    ("snappy", arrow("snappy")),
    ("gzip", halves(lambda plain: gzip.compress(plain, mtime=0))),
    ("gzip", zlib.compress),
    ("deflate", lambda plain: zlib.compress(plain, wbits=-15)),
    ("zstd", halves(arrow("zstd"))),
    ("lz4_block", arrow("lz4_raw")),
    ("lz4_hadoop", halves(hadoop_block)),
    ("lz4_hadoop", arrow("lz4_raw")),
    ("lz4_frame", halves(arrow("lz4"))),
    ("brotli", arrow("brotli")),
    ("bzip2", bz2.compress),
    ("xz", lzma.compress),
]


@pytest.fixture
def decompress(tmp_path):
    """Gives bytes, or a SQLSTATE, for each input."""

    def run(codec, *inputs, limit=100_000):
        paths = [tmp_path / str(number) for number in range(len(inputs))]
        for path, content in zip(paths, inputs, strict=True):
            path.write_bytes(content)
        lines = run_tool("decompress", codec, limit, *paths)
        return [bytes.fromhex(line["hex"]) if "hex" in line else line["sqlstate"] for line in lines]

    return run


def with_damage(content, count):
    rng = random.Random(1)
    places = [rng.randrange(len(content)) for _ in range(count)]
    return [content[:at] + rng.randbytes(1) + content[at + 1 :] for at in places]


@pytest.mark.parametrize(("codec", "compress"), COMPRESSORS)
def test_round_trip_and_limit(decompress, codec, compress):
    assert decompress(codec, compress(PLAIN), limit=len(PLAIN)) == [PLAIN]
    assert decompress(codec, compress(PLAIN), limit=len(PLAIN) - 1) == ["54000"]


@pytest.mark.parametrize(("codec", "compress"), COMPRESSORS[1:])
def test_damage(decompress, codec, compress):
    stored = compress(PLAIN)
    cut, *others, good = decompress(codec, stored[:-3], b"", *with_damage(stored, 20), stored)
    assert cut in {"XX001", "54000"}
    assert {result for result in others if isinstance(result, str)} <= {"XX001", "54000"}
    assert good == PLAIN


# Written by liblzo2's lzo1x_999_compress().
LZO_STORED = bytes.fromhex(
    "1e6120717569636b20666f782c209001016574206291016265003b0d016e0b0078652c7f006f782d200000000000"
    "0000e6000020000000990000013132333408f80135363738248e2f213d2000000000000000e60000200000000000"
    "0000e600002000000000000000e600002000000000000000e600002000000000000000e600002000000000000000"
    "e600002000000000000000e600002000000000000000e60000200000480000100f8439110000"
)
LZO_PLAIN = (
    b"a quick fox, a quiet box, ababab; an axe, an ox"
    + b"-" * 3000
    + b"1234fox5678 quiet!"
    + b"=" * 17000
    + b"a quick fox, a quiet box"
)


def test_lzo(decompress):
    framed = struct.pack(">II", len(LZO_PLAIN), len(LZO_STORED)) + LZO_STORED
    assert decompress("lzo", LZO_STORED) == [LZO_PLAIN]
    assert decompress("lzo_hadoop", framed * 2, LZO_STORED) == [LZO_PLAIN * 2, LZO_PLAIN]
    assert decompress("lzo", LZO_STORED, limit=len(LZO_PLAIN) - 1) == ["54000"]


def test_damaged_lzo(decompress):
    cuts = [LZO_STORED[:length] for length in range(len(LZO_STORED))]
    assert set(decompress("lzo", *cuts)) == {"XX001"}
    results = decompress("lzo", *with_damage(LZO_STORED, 100))
    assert {result for result in results if isinstance(result, str)} == {"XX001"}
