"""Writes tables straight from the specification, for what PyIceberg cannot commit.

That is delete files in any mix, format version 3, defaults, and files that differ from the
table's schema. Tables that real engines wrote cover the same ground less finely.
"""

import json
import struct
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema

from support.database import Session

Json = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]

FILE_PATH_ID, POS_ID = 2147483546, 2147483545
DATA, POSITION_DELETES, EQUALITY_DELETES = range(3)


def field(field_id: int, name: str, kind: Any, default: Any = None) -> Json:
    with_default = {} if default is None else {"initial-default": default}
    return {"id": field_id, "name": name, "type": kind, "required": False, **with_default}


def struct_of(*fields: Json) -> Json:
    return {"type": "struct", "fields": list(fields)}


def list_of(element_id: int, kind: Any) -> Json:
    return {"type": "list", "element-id": element_id, "element": kind, "element-required": False}


def map_of(key_id: int, key: Any, value: Any) -> Json:
    ids = {"key-id": key_id, "value-id": key_id + 1}
    return {"type": "map", **ids, "key": key, "value": value, "value-required": False}


def arrow_table(fields: Sequence[Json], rows: Rows) -> pa.Table:
    """A UUID is given as its bytes, since Arrow cannot build its own UUID type at depth."""
    described = json.dumps(struct_of(*fields)).replace('"uuid"', '"fixed[16]"')
    schema = Schema.model_validate_json(described)
    return pa.Table.from_pylist(list(rows), schema=schema_to_pyarrow(schema))


def deletion_vector(positions: Iterable[int]) -> bytes:
    """A deletion-vector-v1 blob of 32-bit positions, in array and bitmap containers."""
    containers: dict[int, list[int]] = {}
    for position in sorted(set(positions)):
        containers.setdefault(position >> 16, []).append(position & 0xFFFF)
    header = struct.pack("<II", 12346, len(containers))
    header += b"".join(struct.pack("<HH", key, len(low) - 1) for key, low in containers.items())
    offsets = bodies = b""
    for low in containers.values():
        offsets += struct.pack("<I", len(header) + 4 * len(containers) + len(bodies))
        if len(low) <= 4096:
            bodies += struct.pack(f"<{len(low)}H", *low)
        else:
            bodies += sum(1 << bit for bit in low).to_bytes(8192, "little")
    body = bytes.fromhex("d1d33964") + struct.pack("<QI", 1, 0) + header + offsets + bodies
    return struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))


def avro_record(name: str, *fields: tuple[int, str, Any]) -> Json:
    described = [
        {"name": name, "field-id": field_id, "type": ["null", kind], "default": None}
        for field_id, name, kind in fields
    ]
    return {"type": "record", "name": name, "fields": described}


MANIFEST_FILE = avro_record(
    "manifest_file",
    (500, "manifest_path", "string"),
    (501, "manifest_length", "long"),
    (502, "partition_spec_id", "int"),
    (517, "content", "int"),
    (515, "sequence_number", "long"),
    (516, "min_sequence_number", "long"),
    (503, "added_snapshot_id", "long"),
    (504, "added_files_count", "int"),
    (505, "existing_files_count", "int"),
    (506, "deleted_files_count", "int"),
    (512, "added_rows_count", "long"),
    (513, "existing_rows_count", "long"),
    (514, "deleted_rows_count", "long"),
    (520, "first_row_id", "long"),
)


def manifest_entry(partition: Sequence[tuple[int, str, Any]]) -> Json:
    data_file = avro_record(
        "r2",
        (134, "content", "int"),
        (100, "file_path", "string"),
        (101, "file_format", "string"),
        (102, "partition", avro_record("r102", *partition)),
        (103, "record_count", "long"),
        (104, "file_size_in_bytes", "long"),
        (131, "key_metadata", "bytes"),
        (135, "equality_ids", {"type": "array", "items": "int", "element-id": 136}),
        (143, "referenced_data_file", "string"),
        (144, "content_offset", "long"),
        (145, "content_size_in_bytes", "long"),
    )
    return avro_record(
        "manifest_entry",
        (0, "status", "int"),
        (1, "snapshot_id", "long"),
        (3, "sequence_number", "long"),
        (2, "data_file", data_file),
    )


class SpecTable:
    """A table in a local folder. Files are described as manifests describe them, as dicts.

    A file's `partition` maps column names to identity values, and each set of names is a spec.
    """

    def __init__(self, folder: Path, fields: Sequence[Json], version: int = 2) -> None:
        self.folder = folder
        self.version = version
        self.schemas = [list(fields)]
        self.properties: dict[str, str] = {}
        self._uuid = str(uuid.uuid4())
        self._specs: list[tuple[str, ...]] = [()]
        self._manifests: list[Json] = []
        self._snapshots: list[Json] = []
        self._next_row_id = 0
        self._metadata_count = 0
        (folder / "metadata").mkdir(parents=True)
        self.publish()

    def attach(self, db: Session, name: str = "t", columns: str = "") -> None:
        if not db.query("SELECT 1 FROM pg_foreign_server WHERE srvname = 'files'"):
            db.create_server("files", catalog="filesystem")
        db.create_foreign_table(name, columns, server="files", location=self.folder)

    def evolve(self, fields: Sequence[Json]) -> None:
        self.schemas.append(list(fields))
        self.publish()

    def named(self, name: str) -> Json:
        """The newest field of that name in any schema."""
        return next(f for schema in reversed(self.schemas) for f in schema if f["name"] == name)

    def _new_path(self, suffix: str) -> Path:
        return self.folder / f"{uuid.uuid4()}.{suffix}"

    def data(
        self, rows: Rows | pa.Table, partition: Mapping[str, Any] | None = None, **options: Any
    ) -> Json:
        """Writes a Parquet file. Rows are in the current schema; an Arrow table is as it is."""
        table = rows if isinstance(rows, pa.Table) else arrow_table(self.schemas[-1], rows)
        path = self._new_path("parquet")
        pq.write_table(table, path, store_schema=False, **options)
        return {
            "content": DATA,
            "file_path": str(path),
            "file_format": "PARQUET",
            "partition": dict(partition or {}),
            "record_count": table.num_rows,
            "file_size_in_bytes": path.stat().st_size,
        }

    def position_deletes(self, *targets: tuple[Json, Iterable[int]]) -> Json:
        """One file that deletes positions of some data files, in the first one's partition."""
        pairs = sorted((file["file_path"], p) for file, positions in targets for p in positions)
        fields = [field(FILE_PATH_ID, "file_path", "string"), field(POS_ID, "pos", "long")]
        table = arrow_table(fields, [{"file_path": path, "pos": p} for path, p in pairs])
        return self.data(table, targets[0][0]["partition"]) | {"content": POSITION_DELETES}

    def equality_deletes(
        self, rows: Rows, partition: Mapping[str, Any] | None = None, ids: Sequence[int] = ()
    ) -> Json:
        """A file with the rows' columns, which are its key unless `ids` says otherwise."""
        fields = [self.named(name) for name in rows[0]]
        file = self.data(arrow_table(fields, rows), partition)
        key = list(ids) or [f["id"] for f in fields]
        return file | {"content": EQUALITY_DELETES, "equality_ids": key}

    def deletion_vectors(self, *targets: tuple[Json, Sequence[int]]) -> list[Json]:
        """One Puffin file with a vector for each data file."""
        path = self._new_path("puffin")
        content, vectors = b"PFA1", []
        for file, positions in targets:
            blob = deletion_vector(positions)
            vectors.append(
                {
                    "content": POSITION_DELETES,
                    "file_path": str(path),
                    "file_format": "PUFFIN",
                    "partition": file["partition"],
                    "record_count": len(set(positions)),
                    "referenced_data_file": file["file_path"],
                    "content_offset": len(content),
                    "content_size_in_bytes": len(blob),
                }
            )
            content += blob
        footer = json.dumps({"blobs": []}).encode()
        path.write_bytes(content + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1")
        return [vector | {"file_size_in_bytes": path.stat().st_size} for vector in vectors]

    def _partition_id(self, name: str) -> int:
        return 1000 + int(self.named(name)["id"])

    def _write_manifest(self, names: tuple[str, ...], files: Sequence[Json], number: int) -> Json:
        if names not in self._specs:
            self._specs.append(names)
        partition = [(self._partition_id(n), n, self.named(n)["type"]) for n in names]
        path = self._new_path("avro")
        entries = [
            {"status": 1, "sequence_number": file.get("sequence_number"), "data_file": file}
            for file in files
        ]
        with path.open("wb") as out:
            fastavro.writer(out, manifest_entry(partition), entries)
        rows = sum(file["record_count"] for file in files)
        holds_data = files[0]["content"] == DATA
        first_row_id = self._next_row_id if holds_data and self.version >= 3 else None
        self._next_row_id += rows if first_row_id is not None else 0
        return {
            "manifest_path": str(path),
            "manifest_length": path.stat().st_size,
            "partition_spec_id": self._specs.index(names),
            "content": int(not holds_data),
            "sequence_number": number,
            "min_sequence_number": min(file.get("sequence_number", number) for file in files),
            "added_snapshot_id": number,
            "added_files_count": len(files),
            "added_rows_count": rows,
            "first_row_id": first_row_id,
        } | {f"{s}_{u}_count": 0 for s in ("existing", "deleted") for u in ("files", "rows")}

    def commit(self, *files: Json) -> int:
        """Adds files in one snapshot, and returns its id, which is also its sequence number."""
        number = len(self._snapshots) + 1
        groups: dict[tuple[tuple[str, ...], bool], list[Json]] = {}
        for file in files:
            groups.setdefault((tuple(file["partition"]), file["content"] == DATA), []).append(file)
        for (names, _), members in groups.items():
            self._manifests.append(self._write_manifest(names, members, number))
        path = self._new_path("avro")
        with path.open("wb") as out:
            fastavro.writer(out, MANIFEST_FILE, self._manifests)
        self._snapshots.append(
            {
                "snapshot-id": number,
                "sequence-number": number,
                "timestamp-ms": 1_700_000_000_000 + number,
                "manifest-list": str(path),
                "schema-id": len(self.schemas) - 1,
                "summary": {"operation": "overwrite"},
            }
        )
        self.publish()
        return number

    def _spec_fields(self, names: Sequence[str]) -> list[Json]:
        return [
            {
                "name": name,
                "transform": "identity",
                "source-id": self.named(name)["id"],
                "field-id": self._partition_id(name),
            }
            for name in names
        ]

    def publish(self) -> None:
        """Writes the next metadata file."""
        specs = enumerate(self._specs)
        metadata = {
            "format-version": self.version,
            "table-uuid": self._uuid,
            "location": str(self.folder),
            "last-sequence-number": len(self._snapshots),
            "last-updated-ms": 1_700_000_000_000 + len(self._snapshots),
            "last-column-id": 999,
            "schemas": [struct_of(*s) | {"schema-id": i} for i, s in enumerate(self.schemas)],
            "current-schema-id": len(self.schemas) - 1,
            "partition-specs": [{"spec-id": i, "fields": self._spec_fields(s)} for i, s in specs],
            "default-spec-id": 0,
            "last-partition-id": 1999,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "properties": self.properties,
            "snapshots": self._snapshots,
            "current-snapshot-id": len(self._snapshots) or None,
            "next-row-id": self._next_row_id,
        }
        self._metadata_count += 1
        path = self.folder / "metadata" / f"v{self._metadata_count}.metadata.json"
        path.write_text(json.dumps(metadata))
