"""Bitmaps with each kind of container, bare and as deletion vectors."""

from collections.abc import Iterator

from test_puffin import POSITIONS, bitmap, vector


def seeds() -> Iterator[bytes]:
    for name in ("empty", "array", "runs across containers", "runs with offsets", "high keys"):
        yield bitmap(POSITIONS[name])
    yield bitmap(POSITIONS["runs with offsets"][::50], runs=False)
    yield bitmap(POSITIONS["smallest bit set"])
    yield vector(bitmap(POSITIONS["high keys"]))
