"""Short and long runs, near and far repeats, in each codec of the target."""

from collections.abc import Iterator

from test_codecs import COMPRESSORS, PLAIN

CODECS = ("snappy", "lz4_block", "zstd", "gzip", "deflate")


def seeds() -> Iterator[bytes]:
    for name, compress in COMPRESSORS:
        if name in CODECS:
            for plain in (PLAIN[:1200], PLAIN[:300] + bytes(300_000) + PLAIN[:300]):
                yield bytes([CODECS.index(name)]) + compress(plain)
