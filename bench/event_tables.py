"""Tables of events as a streaming writer leaves them, written directly in seconds, not hours.

A row follows from its id, so right answers need no engine. Only the last states are written out:
older snapshots are in the metadata file, but the manifest lists that they name are not on disk.
"""

import json
import random
import struct
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import (
    MANIFEST_LIST_FILE_SCHEMAS,
    data_file_with_partition,
    manifest_entry_schema_with_data_file,
)
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.utils.schema_conversion import AvroSchemaConversion

from bench.tables import Table, address, cached_data

Json = dict[str, Any]

LAYOUT_VERSION = 1  # part of the cache's key: raise it when the files change
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
START_SECONDS = 1_735_689_600  # 2025-01-01
KINDS = ("click", "purchase", "search", "view")
COLUMNS = {
    "id": "long",
    "event_time": "timestamptz",
    "user_id": "long",
    "kind": "string",
    "amount": "long",
    "payload": "string",
}
SCHEMA = {
    "type": "struct",
    "schema-id": 0,
    "fields": [
        {"id": number, "name": name, "type": kind, "required": False}
        for number, (name, kind) in enumerate(COLUMNS.items(), 1)
    ],
}
SPEC = [{"name": "event_time_hour", "transform": "hour", "source-id": 2, "field-id": 1000}]

# Iceberg's defaults: merge at 100 manifests, up to 8 MB, which is about this many entries here.
MANIFESTS_TO_MERGE = 100
FULL_MANIFEST = 80_000
METADATA_LOG_LENGTH = 100
EXISTING, ADDED = 0, 1
PROBES = 21


@dataclass(frozen=True)
class Events:
    """The shape of a table. Commits count from 1, and files and ids from 0."""

    name: str
    commits: int
    files: int
    rows_per_file: int
    seconds_per_commit: int = 30
    is_remote: bool = True
    merges: bool = True
    later_commits: int = 0  # written too, for the catalog to publish one by one
    is_sparse: bool = False  # only the data files that hold probes() exist

    def files_after(self, commit: int) -> int:
        return commit * self.files // self.commits

    def commit_of(self, file: int) -> int:
        return -(-(file + 1) * self.commits // self.files)

    def ids(self, file: int) -> range:
        return range(file * self.rows_per_file, (file + 1) * self.rows_per_file)

    def seconds(self, commit: int) -> int:
        """When the commit's first event happened."""
        return START_SECONDS + (commit - 1) * self.seconds_per_commit

    def hour(self, file: int) -> int:
        return self.seconds(self.commit_of(file)) // 3600

    def hour_range(self, key: int) -> tuple[datetime, datetime]:
        start = EPOCH + timedelta(hours=self.hour(key // self.rows_per_file))
        return start, start + timedelta(hours=1)

    def probes(self) -> list[int]:
        """Seeded ids to look up."""
        return random.Random(1).sample(range(self.files * self.rows_per_file), PROBES)

    def columns(self, file: int) -> list[list[Any]]:
        ids, start = self.ids(file), self.seconds(self.commit_of(file)) * 1_000_000
        times = [start + n * 997 for n in range(len(ids))]
        payloads = [f"{key * 0x9E3779B97F4A7C15 % 2**64:016x}" for key in ids]
        return [list(ids), times, *map(list, zip(*map(facts, ids), strict=True)), payloads]

    def table(self) -> Table:
        key = repr((self, LAYOUT_VERSION))
        folder = cached_data(self.name, key, lambda folder: _Writer(self, folder).write())
        return Table(self.name, folder, self.commits, self.is_remote)


def facts(key: int) -> tuple[int, str, int]:
    """A row's user_id, kind and amount."""
    return key * 2_654_435_761 % 1_000_003, KINDS[key % 7 % 4], key * 7919 % 10_007


def expired(table: Table, keep: int) -> Table:
    """The same files, after all but the last snapshots were expired."""
    name = f"metadata/v{table.version}.metadata.json"

    def write(folder: Path) -> None:
        metadata = json.loads((table.folder / name).read_text())
        metadata |= {key: metadata[key][-keep:] for key in ("snapshots", "snapshot-log")}
        metadata["table-uuid"] = str(uuid.uuid5(uuid.NAMESPACE_URL, str(folder)))
        (folder / "metadata").mkdir()
        (folder / name).write_text(json.dumps(metadata, separators=(",", ":")))

    folder = cached_data("expired", repr((table, keep)), write)
    return Table(f"{table.name}_expired", folder, table.version, table.is_remote)


def _snapshot_id(commit: int) -> int:
    return commit * 0x9E3779B97F4A7C15 % 2**63


def _uuid(number: int) -> uuid.UUID:
    return uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)


def _by_field(values: list[Any]) -> list[Json]:
    return [{"key": number, "value": value} for number, value in enumerate(values, 1)]


def _bound(value: int | str) -> bytes:
    return value.encode() if isinstance(value, str) else struct.pack("<q", value)


class _Writer:
    def __init__(self, events: Events, folder: Path) -> None:
        self.events = events
        self.folder = folder
        self.location = address(folder, events.is_remote)
        self.probed = {key // events.rows_per_file for key in events.probes()}
        self.manifests: dict[tuple[int, range], Json] = {}
        schema = Schema.model_validate(SCHEMA)
        self.arrow_schema = schema_to_pyarrow(schema)
        partition = PartitionSpec.model_validate({"fields": SPEC}).partition_type(schema)
        entry = manifest_entry_schema_with_data_file(2, data_file_with_partition(partition, 2))
        to_avro = AvroSchemaConversion().iceberg_to_avro
        self.entry_schema = to_avro(entry, "manifest_entry")
        self.list_schema = to_avro(MANIFEST_LIST_FILE_SCHEMAS[2], "manifest_file")

    def write(self) -> None:
        """A manifest is the commit that wrote it and its files. The newest comes first."""
        events = self.events
        (self.folder / "metadata").mkdir()
        manifests: list[tuple[int, range]] = []
        snapshots = []
        for commit in range(1, events.commits + events.later_commits + 1):
            end = events.files_after(commit)
            manifests.insert(0, (commit, range(events.files_after(commit - 1), end)))
            small = [files for _, files in manifests if len(files) < FULL_MANIFEST]
            if events.merges and len(small) >= MANIFESTS_TO_MERGE:
                manifests[: len(small)] = [(commit, range(small[-1].start, end))]
            snapshots.append(self.snapshot(commit))
            if commit >= events.commits:
                self.write_list(commit, manifests)
                self.write_metadata(commit, snapshots)
        if not events.is_remote:
            (self.folder / "metadata/version-hint.text").write_text(str(events.commits))

    def write_avro(self, name: str, schema: Any, records: Any, header: Json) -> int:
        text = {key: str(value) for key, value in (header | {"format-version": 2}).items()}
        with (self.folder / name).open("wb") as out:
            fastavro.writer(out, schema, records, "deflate", 64_000, text)
            return out.tell()

    def data_file(self, file: int) -> Json:
        events, rows = self.events, self.events.rows_per_file
        hour, columns = events.hour(file), events.columns(file)
        day = f"{EPOCH + timedelta(hours=hour):%Y-%m-%d-%H}"
        name = f"data/event_time_hour={day}/00000-0-{_uuid(file + 1)}-{file:05}.parquet"
        size = 2000 + file * 7919 % 500
        if not events.is_sparse or file in self.probed:
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            rows_of_file = pa.table(columns, schema=self.arrow_schema)
            pq.write_table(rows_of_file, path, compression="zstd", store_schema=False)
            size = path.stat().st_size
        return {
            "content": 0,
            "file_path": f"{self.location}/{name}",
            "file_format": "PARQUET",
            "partition": {"event_time_hour": hour},
            "record_count": rows,
            "file_size_in_bytes": size,
            "column_sizes": _by_field([size // 8 + n for n in range(len(columns))]),
            "value_counts": _by_field([rows] * len(columns)),
            "null_value_counts": _by_field([0] * len(columns)),
            "nan_value_counts": [],
            "lower_bounds": _by_field([_bound(min(column)) for column in columns]),
            "upper_bounds": _by_field([_bound(max(column)) for column in columns]),
            "split_offsets": [4],
            "sort_order_id": 0,
        }

    def entry(self, commit: int, file: int) -> Json:
        added = self.events.commit_of(file)
        sequence = None if added == commit else added
        return {
            "status": ADDED if added == commit else EXISTING,
            "snapshot_id": _snapshot_id(added),
            "sequence_number": sequence,
            "file_sequence_number": sequence,
            "data_file": self.data_file(file),
        }

    def write_manifest(self, commit: int, files: range) -> Json:
        events, name = self.events, f"metadata/{_uuid(commit)}-m0.avro"
        header = {"schema": json.dumps(SCHEMA), "schema-id": 0, "content": "data"}
        header |= {"partition-spec": json.dumps(SPEC), "partition-spec-id": 0}
        entries = (self.entry(commit, file) for file in reversed(files))
        added = files.stop - events.files_after(commit - 1)
        counts = {"added": added, "existing": len(files) - added, "deleted": 0}
        low, high = (struct.pack("<i", events.hour(file)) for file in (files[0], files[-1]))
        no_gaps = {"contains_null": False, "contains_nan": False}
        return {
            "manifest_path": f"{self.location}/{name}",
            "manifest_length": self.write_avro(name, self.entry_schema, entries, header),
            "partition_spec_id": 0,
            "content": 0,
            "sequence_number": commit,
            "min_sequence_number": events.commit_of(files[0]),
            "added_snapshot_id": _snapshot_id(commit),
            **{f"{kind}_files_count": count for kind, count in counts.items()},
            **{f"{kind}_rows_count": n * events.rows_per_file for kind, n in counts.items()},
            "partitions": [no_gaps | {"lower_bound": low, "upper_bound": high}],
        }

    def list_name(self, commit: int) -> str:
        return f"metadata/snap-{_snapshot_id(commit)}-1-{_uuid(commit)}.avro"

    def write_list(self, commit: int, manifests: list[tuple[int, range]]) -> None:
        for manifest in manifests:
            if manifest not in self.manifests:
                self.manifests[manifest] = self.write_manifest(*manifest)
        header = {"snapshot-id": _snapshot_id(commit), "sequence-number": commit}
        records = [self.manifests[manifest] for manifest in manifests]
        self.write_avro(self.list_name(commit), self.list_schema, records, header)

    def snapshot(self, commit: int) -> Json:
        events, total = self.events, self.events.files_after(commit)
        added = total - events.files_after(commit - 1)
        summary = {
            "operation": "append",
            "flink.job-id": _uuid(1).hex,
            "flink.max-committed-checkpoint-id": commit,
            "added-data-files": added,
            "added-records": added * events.rows_per_file,
            "changed-partition-count": 1,
            "total-records": total * events.rows_per_file,
            "total-data-files": total,
            "total-delete-files": 0,
            "total-position-deletes": 0,
            "total-equality-deletes": 0,
        }
        return {
            "sequence-number": commit,
            "snapshot-id": _snapshot_id(commit),
            **({"parent-snapshot-id": _snapshot_id(commit - 1)} if commit > 1 else {}),
            "timestamp-ms": events.seconds(commit + 1) * 1000,
            "summary": {key: str(value) for key, value in summary.items()},
            "manifest-list": f"{self.location}/{self.list_name(commit)}",
            "schema-id": 0,
        }

    def write_metadata(self, commit: int, snapshots: list[Json]) -> None:
        def logged(old: Json) -> Json:
            file = f"{self.location}/metadata/v{old['sequence-number']}.metadata.json"
            return {"timestamp-ms": old["timestamp-ms"], "metadata-file": file}

        metadata = {
            "format-version": 2,
            "table-uuid": str(uuid.uuid5(uuid.NAMESPACE_URL, self.location)),
            "location": self.location,
            "last-sequence-number": commit,
            "last-updated-ms": snapshots[-1]["timestamp-ms"],
            "last-column-id": len(COLUMNS),
            "current-schema-id": 0,
            "schemas": [SCHEMA],
            "default-spec-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": SPEC}],
            "last-partition-id": 1000,
            "default-sort-order-id": 0,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "properties": {"write.parquet.compression-codec": "zstd"},
            "current-snapshot-id": _snapshot_id(commit),
            "refs": {"main": {"snapshot-id": _snapshot_id(commit), "type": "branch"}},
            "snapshots": snapshots,
            "snapshot-log": [{k: s[k] for k in ("timestamp-ms", "snapshot-id")} for s in snapshots],
            "metadata-log": [logged(old) for old in snapshots[-METADATA_LOG_LENGTH - 1 : -1]],
        }
        path = self.folder / f"metadata/v{commit}.metadata.json"
        path.write_text(json.dumps(metadata, separators=(",", ":")))
