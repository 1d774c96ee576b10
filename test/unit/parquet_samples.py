"""Seeded tables of every type, and the ways in which pyarrow can write them."""

import math
import random
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

PRIMITIVES = {
    "boolean": pa.bool_(),
    **{name: pa.type_for_alias(name) for name in ("int8", "int16", "int32", "int64")},
    **{name: pa.type_for_alias(name) for name in ("uint8", "uint16", "uint32", "uint64")},
    **{name: pa.type_for_alias(name) for name in ("float32", "float64", "string", "binary")},
    **{f"decimal{digits}": pa.decimal128(digits, 2) for digits in (2, 6, 9, 11, 15, 18, 19, 38)},
    "fixed": pa.binary(5),
    "date": pa.date32(),
    "time_ms": pa.time32("ms"),
    "time_us": pa.time64("us"),
    "time_ns": pa.time64("ns"),
    "timestamp_ms": pa.timestamp("ms"),
    "timestamp_us": pa.timestamp("us", "UTC"),
    "timestamp_ns": pa.timestamp("ns"),
}

_POINT = pa.struct([("x", pa.int32()), pa.field("y", pa.string(), nullable=False)])
NESTED = {
    "ints": pa.list_(pa.int64()),
    "texts": pa.list_(pa.string()),
    "flags": pa.list_(pa.field("element", pa.bool_(), nullable=False)),
    "cube": pa.list_(pa.list_(pa.list_(pa.int32()))),
    "point": _POINT,
    "points": pa.list_(_POINT),
    "prices": pa.map_(pa.string(), pa.decimal128(20, 2)),
    "deep": pa.struct(
        [
            ("inner", pa.struct([("point", _POINT), ("keys", pa.list_(pa.binary(5)))])),
            ("by_id", pa.map_(pa.int32(), pa.list_(_POINT))),
            ("ratio", pa.float64()),
        ]
    ),
}

_NOT_BYTES = {"INT32", "INT64", "FLOAT", "DOUBLE", "FIXED_LEN_BYTE_ARRAY"}

# The physical types to which each encoding applies.
ENCODINGS = {
    "PLAIN": _NOT_BYTES | {"BOOLEAN", "BYTE_ARRAY"},
    "RLE": {"BOOLEAN"},
    "DELTA_BINARY_PACKED": {"INT32", "INT64"},
    "DELTA_LENGTH_BYTE_ARRAY": {"BYTE_ARRAY"},
    "DELTA_BYTE_ARRAY": {"BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"},
    "BYTE_STREAM_SPLIT": _NOT_BYTES,
}


def _integer(rng: random.Random, low: int, high: int) -> int:
    if rng.random() < 0.02:
        return rng.choice([low, high])
    return rng.randint(low, high) >> rng.randrange(high.bit_length())


def _primitive(rng: random.Random, kind: Any) -> Any:
    if pa.types.is_boolean(kind):
        return rng.random() < 0.5
    if pa.types.is_floating(kind):
        return rng.choice([rng.uniform(-1e9, 1e9)] * 20 + [math.nan, math.inf, -math.inf, 0.0])
    if pa.types.is_decimal(kind):
        limit = 10**kind.precision - 1
        return Decimal(f"{_integer(rng, -limit, limit)}e-{kind.scale}")
    if pa.types.is_string(kind):
        return rng.choice(["", "größe/", 'a "b"\n', "p" * 40]) + "7" * rng.randrange(9)
    if pa.types.is_binary(kind):
        return rng.randbytes(rng.randrange(9))
    if pa.types.is_fixed_size_binary(kind):
        return b"ab" + rng.randbytes(kind.byte_width - 2)
    if pa.types.is_time(kind):
        return rng.randrange(86400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit])
    if pa.types.is_unsigned_integer(kind):
        return _integer(rng, 0, 2**kind.bit_width - 1)
    bits = 53 if kind == pa.timestamp("ms") else kind.bit_width - 1
    return _integer(rng, -(2**bits), 2**bits - 1)


def _value(rng: random.Random, field: Any, null_share: float) -> Any:
    kind = field.type
    if field.nullable and rng.random() < null_share:
        return None
    if pa.types.is_struct(kind):
        return {child.name: _value(rng, child, null_share) for child in kind}
    if pa.types.is_map(kind):
        keys = dict.fromkeys(_primitive(rng, kind.key_type) for _ in range(rng.randrange(4)))
        return [(key, _value(rng, kind.item_field, null_share)) for key in keys]
    if pa.types.is_list(kind):
        return [_value(rng, kind.value_field, null_share) for _ in range(rng.randrange(4))]
    return _primitive(rng, kind)


def sample_table(types: dict[str, Any], rows: int, nullable: bool = True) -> Any:
    """Stretches with no NULLs, some and only NULLs, and with runs of one value."""
    rng = random.Random(rows)
    schema = pa.schema(pa.field(name, kind, nullable) for name, kind in types.items())
    columns = []
    for field in schema:
        values: list[Any] = []
        while len(values) < rows:
            null_share = rng.choice([0, 0, 0.02, 0.3, 0.3, 1])
            repeats = rng.choice([1, 1, 1, 12])
            for _ in range(rng.randint(1, rows // 5) // repeats + 1):
                values += [_value(rng, field, null_share)] * repeats
        columns.append(pa.array(values[:rows], field.type))
    return pa.table(columns, schema=schema)


def encoding_options(table: Any, encoding: str) -> dict[str, Any]:
    """write_table()'s options that use an encoding for every leaf to which it applies."""
    if encoding == "DICTIONARY":
        return {}
    if encoding == "DICTIONARY_THEN_PLAIN":
        return {"dictionary_pagesize_limit": 200}
    buffer = pa.BufferOutputStream()
    pq.write_table(table.slice(0, 0), buffer)
    leaves = pq.ParquetFile(buffer.getvalue()).schema
    paths = [leaf.path for leaf in leaves if leaf.physical_type in ENCODINGS[encoding]]
    return {"use_dictionary": False, "column_encoding": dict.fromkeys(paths, encoding)}


ALL_ENCODINGS = ["DICTIONARY", "DICTIONARY_THEN_PLAIN", *ENCODINGS]
