"""Assembles ORC files from their parts, for what no writer at hand produces."""

import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

KINDS = (
    *("boolean", "byte", "short", "int", "long", "float", "double", "string", "binary"),
    *("timestamp", "list", "map", "struct", "union", "decimal", "date", "varchar", "char"),
    *("instant", "geometry", "geography", "future"),
)
STREAMS = {"present": 0, "data": 1, "length": 2, "dictionary": 3, "secondary": 5}
DIRECT, DICTIONARY, DIRECT_V2, DICTIONARY_V2 = range(4)
JAVA, CPP, PRESTO, GO, TRINO, CUDF = range(6)
EPOCH = 1420070400

Value = int | float | str | bytes


def varint(number: int) -> bytes:
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def zigzag(number: int) -> int:
    return 2 * number if number >= 0 else -2 * number - 1


def message(fields: Mapping[int, Value | Sequence[Value] | None]) -> bytes:
    """A Protocol Buffers message; a list is a repeated field, and None an absent one."""
    out = b""
    for number, values in fields.items():
        for value in [values] if isinstance(values, Value) else values or []:
            if isinstance(value, int):
                out += varint(number << 3) + varint(value)
            elif isinstance(value, float):
                out += varint(number << 3 | 1) + struct.pack("<d", value)
            else:
                data = value.encode() if isinstance(value, str) else value
                out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def unsigned(numbers: Iterable[int]) -> bytes:
    """Run-length encoding version 1, as literals."""
    return b"".join(b"\xff" + varint(number % 2**64) for number in numbers)


def signed(numbers: Iterable[int]) -> bytes:
    return unsigned(map(zigzag, numbers))


def booleans(flags: Sequence[int]) -> bytes:
    bits = "".join(str(int(flag)) for flag in flags)
    return b"".join(
        bytes([0xFF, int(bits[i : i + 8].ljust(8, "0"), 2)]) for i in range(0, len(bits), 8)
    )


def strings(values: Sequence[bytes]) -> dict[str, bytes]:
    return {"data": b"".join(values), "length": unsigned(map(len, values))}


@dataclass
class Column:
    """A type with the streams and statistics that it has in the file's one stripe."""

    kind: str
    streams: Mapping[str, bytes] = field(default_factory=dict)
    children: Mapping[str, "Column"] = field(default_factory=dict)
    attributes: Mapping[str, str] = field(default_factory=dict)
    encoding: int = DIRECT
    dictionary_size: int | None = None
    precision: int | None = None
    scale: int | None = None
    statistics: bytes = b""

    def walk(self) -> list["Column"]:
        return [self, *(column for child in self.children.values() for column in child.walk())]

    def describe(self, number: int) -> bytes:
        subtypes = []
        for child in self.children.values():
            subtypes.append(number + 1)
            number += len(child.walk())
        return message(
            {
                1: KINDS.index(self.kind),
                2: subtypes,
                3: [name.encode() for name in self.children if self.kind == "struct"],
                5: self.precision,
                6: self.scale,
                7: [message({1: key, 2: value}) for key, value in self.attributes.items()],
            }
        )


def chunked(data: bytes, size: int | None) -> bytes:
    """Cuts a stream into chunks, every other one deflated."""
    if size is None:
        return data
    out = b""
    for index, start in enumerate(range(0, len(data), size)):
        plain = data[start : start + size]
        stored = plain if index % 2 else zlib.compress(plain)[2:-4]
        out += (len(stored) * 2 + index % 2).to_bytes(3, "little") + stored
    return out


@dataclass
class OrcFile:
    """A file of one stripe.  `footer` and `postscript` add or replace fields, by number."""

    rows: int
    columns: Mapping[str, Column]
    zone: str | None = None
    writer: int = JAVA
    writer_version: int = 9
    chunk_size: int | None = None
    root_streams: Mapping[str, bytes] = field(default_factory=dict)
    footer: Mapping[int, Value] = field(default_factory=dict)
    postscript: Mapping[int, Value] = field(default_factory=dict)

    def encode_stripe(self, columns: Sequence[Column]) -> tuple[bytes, bytes]:
        data, locations = b"", []
        for number, column in enumerate(columns):
            for kind, content in column.streams.items():
                stored = chunked(content, self.chunk_size)
                data += stored
                locations.append(message({1: STREAMS[kind], 2: number, 3: len(stored)}))
        encodings = [message({1: c.encoding, 2: c.dictionary_size}) for c in columns]
        return data, chunked(message({1: locations, 2: encodings, 3: self.zone}), self.chunk_size)

    def encode(self) -> bytes:
        columns = Column("struct", self.root_streams, self.columns).walk()
        data, stripe_footer = self.encode_stripe(columns)
        metadata = message({1: message({1: [column.statistics for column in columns]})})
        footer = message(
            {
                3: message({1: 3, 2: 0, 3: len(data), 4: len(stripe_footer), 5: self.rows}),
                4: [column.describe(number) for number, column in enumerate(columns)],
                6: self.rows,
                9: self.writer,
                **self.footer,
            }
        )
        metadata, footer = chunked(metadata, self.chunk_size), chunked(footer, self.chunk_size)
        postscript = message(
            {
                1: len(footer),
                2: int(self.chunk_size is not None),
                3: self.chunk_size,
                4: b"\x00\x0c",
                5: len(metadata),
                6: self.writer_version,
                **self.postscript,
                8000: "ORC",
            }
        )
        tail = metadata + footer + postscript + bytes([len(postscript)])
        return b"ORC" + data + stripe_footer + tail
