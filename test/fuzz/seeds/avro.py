"""Every type, alone and together, in each codec."""

import io
from collections.abc import Iterator

import fastavro

from test_avro import CODECS, EVERYTHING, SYNC, array, container, logical, long, random_rows, record


def written(schema, rows, **options) -> bytes:
    buffer = io.BytesIO()
    fastavro.writer(buffer, schema, rows, sync_marker=SYNC, **options)
    return buffer.getvalue()


def seeds() -> Iterator[bytes]:
    rows = random_rows(6)
    yield written(EVERYTHING, rows, sync_interval=100)
    for field in EVERYTHING["fields"][:-2]:
        yield written(record(**{field["name"]: field["type"]}), rows)
    for codec in CODECS:
        yield written(record(text=["null", "string"]), rows, codec=codec)
    for name in ("date", "time-millis", "time-micros", "timestamp-millis", "timestamp-nanos"):
        kind = logical("int" if name in ("date", "time-millis") else "long", name)
        yield container(record(t=kind | {"adjust-to-utc": True}), (2, long(1, -1)))
    yield container(
        record(uuid=logical("string", "uuid")), (1, long(36) + b"0" * 8 + b"-0000" * 4 + b"0" * 8)
    )
    pairs = array(record("pair", key="int", value=["null", "long"]), logicalType="map")
    yield container(record(m=pairs), (1, long(-1, 3, 5, 1, 7, 0)))
    yield container(record(n="null", l=array("null")), (2, long(9, 0, 0)))
    yield container(record(either=["int", "string"], next=["null", "row"]), (1, long(0, 1, 0)))
    parts = record("v", metadata="bytes", value="bytes") | {"logicalType": "variant"}
    yield written(record(v=parts), [{"v": {"metadata": b"\1\0\0", "value": b"\x0c\x2a"}}])
