"""Metadata of versions 1 to 3: each type with a default and its transforms, and a history."""

import gzip
import json
from collections.abc import Iterator

from support.spec_table import field, list_of, map_of, struct_of

DEFAULTS = {
    "boolean": True,
    "int": -7,
    "long": 2**40,
    "float": 1.5,
    "double": -2e100,
    "decimal(20, 2)": "14.20",
    "date": "2017-11-16",
    "time": "22:31:08.123456",
    "timestamp": "2017-11-16T22:31:08.123456",
    "timestamptz": "2017-11-16T22:31:08-08:00",
    "timestamptz_ns": "2017-11-16T22:31:08.123456789+00:00",
    "string": "größe",
    "uuid": "f79c3e09-677c-4bbd-a479-3f349cb785e7",
    "fixed[2]": "00ff",
    "binary": "ab",
    "geometry(srid:4326)": None,
    "variant": None,
}
TRANSFORMS = ["identity", "bucket[16]", "truncate[10]", "year", "month", "day", "hour", "void"]
SUMMARY = {"operation": "append", "total-records": "5", "added-data-files": "1", "own": "é\n"}


def table(*fields, transforms=(), **more):
    spec = [{"source-id": 1, "name": name, "transform": name} for name in transforms]
    return {
        "format-version": 3,
        "location": "t",
        "current-schema-id": 1,
        "schemas": [struct_of(field(1, "a", "date")), struct_of(*fields) | {"schema-id": 1}],
        "partition-specs": [{"spec-id": 0, "fields": spec}],
    } | {name.replace("_", "-"): value for name, value in more.items()}


def snapshot(number: int):
    numbers = ("snapshot-id", "sequence-number", "timestamp-ms", "schema-id")
    own = {"parent-snapshot-id": number - 1, "manifest-list": f"l{number}", "summary": SUMMARY}
    return dict.fromkeys(numbers, number) | own


def history():
    sketch = {"type": "apache-datasketches-theta-v1", "fields": [1], "properties": {"ndv": "4"}}
    key = {"source-id": 1, "transform": "day", "direction": "desc", "null-order": "nulls-last"}
    return table(
        table_uuid="u",
        default_spec_id=0,
        last_sequence_number=2,
        next_row_id=0,
        default_sort_order_id=1,
        sort_orders=[{"order-id": 1, "fields": [key]}],
        last_updated_ms=3,
        current_snapshot_id=2,
        snapshots=[snapshot(1), snapshot(2)],
        snapshot_log=[{"timestamp-ms": 1, "snapshot-id": 1}],
        metadata_log=[{"timestamp-ms": 1, "metadata-file": "m"}],
        refs={"t": {"type": "tag", "snapshot-id": 1, "max-ref-age-ms": 9}},
        properties={"a": "true", "n": 1, "write.metadata.previous-versions-max": "1"},
        statistics=[{"snapshot-id": 1, "blob-metadata": [sketch]}],
    )


def documents():
    for kind, default in DEFAULTS.items():
        yield table(field(1, "c", kind, default) | {"doc": "d"}, transforms=TRANSFORMS)
    point = struct_of(field(3, "x", "int", 1), field(4, "l", list_of(5, "string"), ["a"]))
    yield table(field(1, "s", point, {"3": 2}))
    yield table(field(1, "m", map_of(6, "int", point), {"keys": [1], "values": [{"4": ["b"]}]}))
    mapping = [{"field-id": 1, "names": ["a", "b"], "fields": [{"names": ["x"], "field-id": 3}]}]
    for kind in ("long", point):
        properties = {"schema.name-mapping.default": json.dumps(mapping)}
        yield table(field(1, "a", kind), properties=properties)
    yield history()
    yield {
        "format-version": 1,
        "location": "t",
        "schema": struct_of(field(1, "a", "long")),
        "partition-spec": [
            {"source-ids": [1], "field-id": 9, "name": "p", "transform": "bucket[2]"}
        ],
        "current-snapshot-id": 1,
        "snapshots": [{"snapshot-id": 1, "timestamp-ms": 1, "manifests": ["m", "n"]}],
    }


def seeds() -> Iterator[bytes]:
    for document in documents():
        yield json.dumps(document, separators=(",", ":")).encode()
    yield gzip.compress(b"\xef\xbb\xbf" + json.dumps(history(), indent=1).encode(), mtime=0)
