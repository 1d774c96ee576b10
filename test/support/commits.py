"""A table that PostgreSQL creates and writes to, as PyIceberg sees it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fastavro
import pyarrow.fs
from pyiceberg.table import Table

from support.database import Database, Row, Session
from support.warehouse import Warehouse, append
from support.writable import open_to_server

COLUMNS = "id bigint, region text, amount integer"
COMMIT = r"POST .*/tables/"  # for a catalog's proxy


def attach_updatable(db: Session, place: Warehouse) -> None:
    place.attach(db, updatable="true")
    _open_if_local(place)


def _open_if_local(place: Warehouse) -> None:
    if place.location.startswith("/"):
        open_to_server(Path(place.location))


class Written:
    """The foreign table public.<name>, for sales.<name> of an updatable server "lake"."""

    def __init__(
        self,
        db: Database,
        place: Warehouse,
        name: str = "t",
        partition_by: Sequence[str] = (),
        properties: dict[str, object] | None = None,
        columns: str = COLUMNS,
    ) -> None:
        self.db, self.place, self.name = db, place, name
        if not db.value("SELECT count(*) FROM pg_foreign_server WHERE srvname = 'lake'"):
            attach_updatable(db, place)
        self.alias(name, columns)
        db.execute(
            "SELECT iceberg_create_table(%s, partition_by => %s::text[], properties => %s)",
            [name, list(partition_by), json.dumps(properties or {})],
        )

    def alias(self, name: str, columns: str = COLUMNS, **options: Any) -> None:
        self.db.create_foreign_table(name, columns, namespace="sales", table=self.name, **options)

    def insert(self, *ids: int, region: str = "eu") -> str:
        rows = ", ".join(f"({number}, '{region}', 0)" for number in ids)
        return f"INSERT INTO {self.name} VALUES {rows}"

    def ids(self, session: Session | None = None) -> list[int]:
        return (session or self.db).column(f"SELECT id FROM {self.name} ORDER BY id")

    def load(self) -> Table:
        return self.place.catalog.load_table(("sales", self.name))

    def their_rows(self, **scan: Any) -> list[Row]:
        rows = self.load().scan(**scan).to_arrow().to_pylist()
        return sorted(tuple(row.values()) for row in rows)

    def their_ids(self, **scan: Any) -> list[int]:
        return [row[0] for row in self.their_rows(**scan)]

    @contextmanager
    def theirs(self) -> Iterator[Table]:
        """The table, for PyIceberg to change."""
        yield self.load()
        _open_if_local(self.place)

    def append(self, *ids: int, region: str = "eu", branch: str = "main") -> int:
        with self.theirs() as table:
            rows = [{"id": number, "region": region, "amount": 0} for number in ids]
            return append(table, rows, branch)

    def operations(self) -> list[str]:
        snapshots = sorted(self.load().snapshots(), key=lambda s: s.sequence_number or 0)
        return [snapshot.summary.operation.value for snapshot in snapshots if snapshot.summary]

    def metadata(self) -> Any:
        table = self.load()
        with table.io.new_input(table.metadata_location).open() as stream:
            return json.loads(stream.read())

    def manifests(self, snapshot: int = -1) -> list[dict[str, Any]]:
        """The records of a snapshot's manifest list, each with its manifest's as "entries"."""
        table = self.load()
        snapshots = sorted(table.snapshots(), key=lambda s: s.sequence_number or 0)
        listed = _avro_records(table, snapshots[snapshot].manifest_list)
        return [one | {"entries": _avro_records(table, one["manifest_path"])} for one in listed]

    def stored_files(self) -> set[str]:
        """The names of all files in the table's folder."""
        table = self.load()
        io: Any = table.io
        scheme, bucket, folder = io.parse_location(table.location())
        found = io.fs_by_scheme(scheme, bucket).get_file_info(
            pyarrow.fs.FileSelector(folder, recursive=True)
        )
        return {file.base_name for file in found if file.is_file}

    def orphans(self) -> set[str]:
        """Those that no metadata names. All that it does name must exist."""
        table = self.load()
        paths = [table.metadata_location, *(e.metadata_file for e in table.metadata.metadata_log)]
        manifests: set[str] = set()
        for snapshot in table.snapshots():
            paths.append(snapshot.manifest_list)
            manifests |= {m["manifest_path"] for m in _avro_records(table, snapshot.manifest_list)}
        for manifest in manifests:
            entries = _avro_records(table, manifest)
            paths += [manifest, *(entry["data_file"]["file_path"] for entry in entries)]
        named, stored = {path.rpartition("/")[2] for path in paths}, self.stored_files()
        assert named <= stored, f"missing: {named - stored}"
        return stored - named - {"version-hint.text"}


def _avro_records(table: Table, path: str) -> list[Any]:
    with table.io.new_input(path).open() as stream:
        return list(fastavro.reader(stream))  # type: ignore[arg-type]
