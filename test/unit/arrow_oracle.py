"""pyarrow's values in the form in which `dump_file --integers` prints them."""

import json
import math
import struct
import uuid
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pyarrow as pa

from support.unit import Dump


@dataclass(frozen=True, eq=False)
class Real:
    """Equals printed text that reads back as this number, in the given struct format."""

    value: float
    format: str

    def __eq__(self, other: Any) -> bool:
        if other is None:
            return False
        [printed] = struct.unpack(self.format, struct.pack(self.format, float(other)))
        return bool(printed == self.value) or (math.isnan(printed) and math.isnan(self.value))

    def __hash__(self) -> int:
        return hash(self.value)


def _converted(values: list[Any], convert: Any) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def _times(array: Any) -> list[Any]:
    kind = array.type
    numbers = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    if not pa.types.is_date(kind) and kind.unit == "ms":
        return _converted(numbers, lambda millis: millis * 1000)
    if pa.types.is_time(kind) and kind.unit == "ns":
        return _converted(numbers, lambda nanos: nanos // 1000)
    return list(numbers)


def _nested(array: Any) -> list[Any]:
    kind = array.type
    rows: list[Any]
    if pa.types.is_struct(kind):
        names = [child.name for child in kind]
        children = [printed_values(array.field(name)) for name in names]
        rows = [dict(zip(names, row, strict=True)) for row in zip(*children, strict=True)]
    else:
        elements = printed_values(array.values)
        rows = [elements[start:end] for start, end in pairwise(array.offsets.to_pylist())]
    if pa.types.is_map(kind):
        entries = [[tuple(entry.values()) for entry in row] for row in rows]
        rows = [{k if isinstance(k, str) else json.dumps(k): v for k, v in row} for row in entries]
    valid = array.is_valid().to_pylist()
    return [row if is_valid else None for row, is_valid in zip(rows, valid, strict=True)]


def printed_values(array: Any) -> list[Any]:
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in printed_values(chunk)]
    kind = array.type
    if kind == pa.uuid():
        return _converted(array.storage.to_pylist(), lambda raw: str(uuid.UUID(bytes=raw)))
    if isinstance(kind, pa.BaseExtensionType):
        return printed_values(array.storage)
    if pa.types.is_nested(kind):
        return _nested(array)
    if pa.types.is_temporal(kind):
        return _times(array)
    if pa.types.is_floating(kind):
        form = "d" if kind == pa.float64() else "f"
        return _converted(array.cast(pa.float64()).to_pylist(), lambda value: Real(value, form))
    if pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return _converted(array.to_pylist(), lambda raw: "\\x" + raw.hex())
    return list(array.to_pylist())


def printed_table(table: Any) -> dict[str, list[Any]]:
    return {name: printed_values(table[name]) for name in table.column_names}


def assert_rows(dump: Dump, expected: dict[str, list[Any]]) -> None:
    """Each row that was printed is the expected one at its position."""
    assert dump.error is None, dump.error
    for name in dump.columns:
        column = expected[name]
        for position, found in zip(dump.positions, dump.column(name), strict=True):
            assert column[position] == found, f"row {position} of {name}"


def assert_table(dump: Dump, expected: dict[str, list[Any]]) -> None:
    """All columns and rows were printed, and are the expected ones."""
    assert_rows(dump, expected)
    assert dump.columns == list(expected)
    assert dump.positions == list(range(len(next(iter(expected.values())))))
