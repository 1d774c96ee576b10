"""Builds Parquet files byte by byte: the legacy forms and the faults that pyarrow won't write."""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED = range(8)
REQUIRED, OPTIONAL, REPEATED = range(3)
UTF8, MAP, MAP_KEY_VALUE, LIST, ENUM, DECIMAL = range(6)
TIMESTAMP_MICROS, UINT_32, INTERVAL = 10, 13, 21
PLAIN, RLE, BIT_PACKED, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY, RLE_DICTIONARY = 0, 3, 4, 5, 7, 8

# A Thrift struct, by field id. A value of None is left out.
Struct = dict[int, Any]


class Long(int):
    """A Thrift i64; a bare int is an i32."""


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def zigzag(number: int) -> bytes:
    return varint(number << 1 ^ number >> 63)


def _thrift_type(value: Any) -> int:
    if isinstance(value, bool):
        return 1 if value else 2
    return {int: 5, Long: 6, bytes: 8, list: 9, dict: 12}[type(value)]


def thrift(value: Any) -> bytes:
    if isinstance(value, bool):
        return b""
    if isinstance(value, int):
        return zigzag(value)
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        header = bytes([0xF0 | _thrift_type(value[0] if value else {})])
        return header + varint(len(value)) + b"".join(map(thrift, value))
    members = sorted((key, member) for key, member in value.items() if member is not None)
    return b"".join(bytes([_thrift_type(m)]) + zigzag(k) + thrift(m) for k, m in members) + b"\0"


def leaf(name: str, repetition: int, physical: int, more: Struct | None = None) -> list[Struct]:
    """`more` holds further fields of the SchemaElement."""
    return [{1: physical, 3: repetition, 4: name.encode(), **(more or {})}]


def group(
    name: str, repetition: int, *children: list[Struct], converted: int | None = None
) -> list[Struct]:
    element = {3: repetition, 4: name.encode(), 5: len(children), 6: converted}
    return [element, *(descendant for child in children for descendant in child)]


def ints(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)


def strings(*values: bytes) -> bytes:
    return b"".join(ints(len(value)) + value for value in values)


def levels(*values: int) -> bytes:
    """The levels of a version 1 page, each as a run of its own."""
    return strings(b"".join(bytes([2, value]) for value in values))


def data_page(
    count: int,
    content: bytes,
    encoding: int = PLAIN,
    level_encoding: int = RLE,
    more: Struct | None = None,
) -> bytes:
    """`more` replaces fields of the PageHeader."""
    own = {1: count, 2: encoding, 3: level_encoding, 4: level_encoding}
    return thrift({1: 0, 2: len(content), 3: len(content), 5: own, **(more or {})}) + content


def dictionary_page(count: int, content: bytes) -> bytes:
    return thrift({1: 2, 2: len(content), 3: len(content), 7: {1: count, 2: PLAIN}}) + content


@dataclass
class Chunk:
    count: int
    pages: bytes
    more: Struct = field(default_factory=dict)  # replaces fields of the ColumnMetaData


def chunk(count: int, content: bytes, more: Struct | None = None) -> Chunk:
    return Chunk(count, data_page(count, content), more or {})


def write_file(
    path: Path, column: list[Struct], rows: int, *chunks: Chunk, more: Struct | None = None
) -> Path:
    """One top-level column in one row group. `more` replaces fields of the FileMetaData."""
    content = b"PAR1"
    columns = []
    physical_types = [element[1] for element in column if 1 in element]
    for physical, one in zip(physical_types, chunks, strict=True):
        size = Long(len(one.pages))
        metadata = {1: physical, 2: [PLAIN], 3: [b"x"], 4: 0, 5: Long(one.count), 6: size, 7: size}
        columns.append({2: Long(0), 3: {**metadata, 9: Long(len(content)), **one.more}})
        content += one.pages
    groups = [{1: columns, 2: Long(len(content)), 3: Long(rows)}]
    schema = group("schema", REQUIRED, column)
    footer = thrift({1: 1, 2: schema, 3: Long(rows), 4: groups, **(more or {})})
    path.write_bytes(content + footer + ints(len(footer)) + b"PAR1")
    return path
