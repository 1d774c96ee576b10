"""Every type in both versions and each codec, and the habits of other writers."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import orc

import test_orc_assembled as assembled
from support.orc_builder import CPP, Column, OrcFile, message, strings
from test_orc import CODECS, TYPES, random_table


def written(table, **options) -> bytes:
    buffer = pa.BufferOutputStream()
    orc.write_table(table, buffer, **options)
    return buffer.getvalue().to_pybytes()


def assembled_files() -> Iterator[OrcFile]:
    yield assembled.mixed_file(None)
    yield assembled.mixed_file(100)
    for zone in ("Europe/Dublin", "GMT+08:00"):
        times = assembled.timestamps([0, -(10**10), 10**10], [5 << 3 | 1, 0, 8])
        yield OrcFile(3, {"t": times}, zone)
        yield OrcFile(3, {"t": times}, zone, CPP)
    yield OrcFile(2, {"d": assembled.decimals((15, 1), (3, -2))})
    yield OrcFile(1, {"c": Column("char", strings([b"a "]))})
    for kind in ("UUID", "FIXED", "GEOMETRY"):
        attributes = {"iceberg.binary-type": kind, "iceberg.length": "16", "iceberg.id": "7"}
        yield OrcFile(1, {"b": Column("binary", strings([bytes(16)]), attributes=attributes)})
    yield OrcFile(1, {"t": assembled.longs(9, attributes={"iceberg.long-type": "TIME"})})
    columns = {"u": Column("union", children={"a": assembled.longs(1)}), "n": assembled.longs(4)}
    yield OrcFile(1, columns, footer={10: message({3: message({1: 1})})})


def seeds() -> Iterator[bytes]:
    table, _ = random_table(30)
    for name in TYPES:
        for version, dictionary in (("0.11", 0), ("0.12", 1)):
            options = {"file_version": version, "dictionary_key_size_threshold": dictionary}
            yield written(table.select([name]), **options)
        # Several batches, so that some are skipped.
        sparse = table[name].take([n % 30 if n % 700 == 0 else None for n in range(13000)])
        yield written(pa.table({name: sparse}))
    for codec in CODECS:
        yield written(table.select(["text"]), compression=codec)
    yield written(table.select(["int", "text"]), stripe_size=1, batch_size=10)
    yield written(pa.table({"n": [*range(9000), 2**50, *(n * n for n in range(60))]}))
    yield written(pa.table({"s": ["a", "b"]}).take([0] * 9000), dictionary_key_size_threshold=1)
    yield from (file.encode() for file in assembled_files())
