"""Rewrites a local table's metadata in place, into what writers other than PyIceberg produce.

Files are cached by path, so all editing comes before PostgreSQL first reads the table.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro
from pyiceberg.table import Table

METRICS = (
    "column_sizes",
    "value_counts",
    "null_value_counts",
    "nan_value_counts",
    "lower_bounds",
    "upper_bounds",
)


@dataclass
class AvroFile:
    schema: dict[str, Any]
    header: dict[str, str]
    records: list[Any]

    @property
    def files(self) -> list[dict[str, Any]]:
        """A manifest's data_file records."""
        return [entry["data_file"] for entry in self.records]

    def record_type(self, *path: str) -> Any:
        """The schema of the record at this path of field names."""
        node = self.schema
        for name in path:
            (node,) = (field["type"] for field in node["fields"] if field["name"] == name)
            node = node[-1] if isinstance(node, list) else node
        return node

    def field(self, *path: str) -> Any:
        (found,) = (f for f in self.record_type(*path[:-1])["fields"] if f["name"] == path[-1])
        return found

    def drop_field(self, *path: str) -> None:
        self.record_type(*path[:-1])["fields"].remove(self.field(*path))

    def add_field(self, parent: tuple[str, ...], name: str, field_id: int, kind: Any) -> None:
        field = {"name": name, "field-id": field_id, "type": ["null", kind], "default": None}
        self.record_type(*parent)["fields"].append(field)

    def drop_ids(self) -> None:
        def without_ids(node: Any) -> Any:
            if isinstance(node, dict):
                return {k: without_ids(v) for k, v in node.items() if not k.endswith("-id")}
            return [without_ids(item) for item in node] if isinstance(node, list) else node

        self.schema = without_ids(self.schema)


def local(location: str) -> Path:
    return Path(location.removeprefix("file://"))


@contextmanager
def edit_avro(path: Path, block_size: int = 16000) -> Iterator[AvroFile]:
    with path.open("rb") as stream:
        reader = fastavro.reader(stream)
        header = {k: v for k, v in reader.metadata.items() if not k.startswith("avro.")}
        file = AvroFile(json.loads(reader.metadata["avro.schema"]), header, list(reader))
    yield file
    with path.open("wb") as stream:
        fastavro.writer(
            stream, file.schema, file.records, metadata=file.header, sync_interval=block_size
        )


class TableFiles:
    """The files behind a PyIceberg table's current snapshot."""

    def __init__(self, table: Table) -> None:
        snapshot = table.current_snapshot()
        assert snapshot is not None
        self.metadata = local(table.metadata_location)
        self.manifest_list = local(snapshot.manifest_list)
        self.manifests = [local(m.manifest_path) for m in snapshot.manifests(table.io)]

    @contextmanager
    def edit_metadata(self) -> Iterator[dict[str, Any]]:
        document = json.loads(self.metadata.read_text())
        yield document
        self.metadata.write_text(json.dumps(document))

    @contextmanager
    def edit_list(self) -> Iterator[AvroFile]:
        with edit_avro(self.manifest_list) as file:
            yield file

    def edit_manifests(self) -> Iterator[AvroFile]:
        """Yields each manifest, newest first, and writes it back when the loop moves on."""
        for path in self.manifests:
            with edit_avro(path) as file:
                yield file

    def drop_metrics(self) -> None:
        for manifest in self.edit_manifests():
            for file in manifest.files:
                file.update(dict.fromkeys(METRICS))

    def drop_summaries(self) -> None:
        with self.edit_list() as listing:
            for record in listing.records:
                record["partitions"] = None
