"""Manifests and manifest lists, for the table that targets/manifest.c describes."""

import struct
from collections.abc import Iterator
from decimal import Decimal

from fuzz.seeds.avro import written
from support.spec_table import MANIFEST_FILE, avro_record, manifest_entry
from support.table_files import AvroFile

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}
UUID = {"type": "fixed", "name": "id", "size": 16, "logicalType": "uuid"}

# For each field: the partition's Avro type and value, and a bound of the column.
COLUMNS = [
    ("int", 1, struct.pack("<i", 1)),
    ("string", "012", b"0123"),
    ({"type": "int", "logicalType": "date"}, 3, struct.pack("<q", 7)),
    ("double", 0.5, struct.pack("<d", 0.5)),
    (DECIMAL, Decimal("0.01"), b"\x01"),
    (UUID, bytes(16), bytes(16)),
    ("int", 2, struct.pack("<i", 1)),
    ("boolean", True, b"\x01"),
    ("int", None, struct.pack("<i", 9)),
]
METRICS = {
    "value_counts": (109, 119, "long"),
    "null_value_counts": (110, 121, "long"),
    "nan_value_counts": (137, 138, "long"),
    "lower_bounds": (125, 126, "bytes"),
    "upper_bounds": (128, 129, "bytes"),
}


def both_forms(file: AvroFile) -> Iterator[bytes]:
    yield written(file.schema, file.records, metadata=file.header)
    file.drop_ids()
    yield written(file.schema, file.records[:1], metadata=file.header)


def manifest(files, columns=(), as_maps: bool = True) -> AvroFile:
    partition = [(1000 + n, f"p{n}", column[0]) for n, column in enumerate(columns)]
    values = {f"p{n}": column[1] for n, column in enumerate(columns)}
    common = {"file_path": "a", "file_format": "PARQUET", "record_count": 5, "partition": values}
    entries = [{"status": (n + 1) % 3, "data_file": common | file} for n, file in enumerate(files)]
    result = AvroFile(manifest_entry(partition), {"partition-spec-id": "0"}, entries)
    for name, (field_id, key_id, kind) in METRICS.items():
        if name in files[0]:
            pair = avro_record(f"k{key_id}", (key_id, "key", "int"), (key_id + 1, "value", kind))
            pair["fields"][0] = {"name": "key", "field-id": key_id, "type": "int"}
            pairs = {"type": "array", "items": pair if as_maps else ["null", pair]}
            result.add_field(
                ("data_file",), name, field_id, pairs | {"logicalType": "map"} if as_maps else pairs
            )
    return result


def manifests() -> Iterator[AvroFile]:
    def by_field(values):
        return [{"key": n + 1, "value": value} for n, value in enumerate(values)]

    bounds = by_field(column[2] for column in COLUMNS)
    counts = [by_field([count] * len(COLUMNS)) for count in (5, 1, 0)]
    metrics = dict(zip(METRICS, [*counts, bounds, bounds], strict=True))
    yield manifest([metrics, {}, metrics | {"lower_bounds": bounds[::-2]}, metrics])
    yield manifest([{"lower_bounds": bounds}], as_maps=False)
    yield manifest([{}] * 4, COLUMNS)
    vector = {"content": 1, "file_format": "PUFFIN", "referenced_data_file": "b"}
    others = [{"content": 2, "equality_ids": [1, 2]}, {"file_format": "x", "key_metadata": b"k"}]
    deletes = manifest([vector | {"split_offsets": [4, 9]}, {}, *others], COLUMNS[:1])
    deletes.add_field(("data_file",), "split_offsets", 132, {"type": "array", "items": "long"})
    yield deletes


def manifest_list() -> AvroFile:
    summaries = [
        {
            "contains_null": n % 2 == 0,
            "contains_nan": False,
            "lower_bound": bound,
            "upper_bound": bound,
        }
        for n, (_, _, bound) in enumerate(COLUMNS)
    ]
    listed = {"manifest_path": "m", "partition_spec_id": 0, "added_files_count": 1, "content": 0}
    schema = MANIFEST_FILE | {"fields": list(MANIFEST_FILE["fields"])}
    file = AvroFile(schema, {}, [listed | {"partitions": summaries}, listed])
    flags = [(509, "contains_null", "boolean"), (518, "contains_nan", "boolean")]
    summary = avro_record(
        "r508", *flags, (510, "lower_bound", "bytes"), (511, "upper_bound", "bytes")
    )
    file.add_field((), "partitions", 507, {"type": "array", "items": summary, "element-id": 508})
    return file


def seeds() -> Iterator[bytes]:
    for file in [*manifests(), manifest_list()]:
        yield from both_forms(file)
