"""Every primitive and container, and Parquet files with them shredded."""

from collections.abc import Iterator

import pyarrow as pa

import test_variant as variant
from fuzz.seeds.parquet import one_column, written
from parquet_samples import PRIMITIVES


def shredded(rows, typed) -> bytes:
    kind = pa.struct([pa.field("metadata", pa.binary(), False), *variant.shredded(typed)])
    rows = [None if row is None else {"metadata": variant.metadata(), **row} for row in rows]
    table = pa.table({"v": pa.array(rows, kind)})
    return written(table, write_statistics=False, use_dictionary=["v.metadata"])


def seeds() -> Iterator[bytes]:
    scalars = [encoded for encoded, _ in variant.SCALARS]
    for value in scalars:
        yield variant.metadata() + value
    for width in range(1, 5):
        form = {"width": width, "large": width % 2 == 0}
        inner = variant.array(*scalars[:8], variant.record({}, **form), **form)
        yield variant.metadata(width=width) + variant.record({"b": inner, "a": scalars[3]}, **form)
    yield shredded([{"value": value} for value in scalars], None)
    for row, _ in variant.EVENTS:
        yield shredded([row, row], variant.EVENT)
    for name, kind in PRIMITIVES.items():
        values = one_column(name, 5, nullable=False)["c"]
        if name != "time_ns":
            yield shredded([{"typed_value": value} for value in values] + [{}, None], kind)
