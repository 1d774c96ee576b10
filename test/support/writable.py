"""Empty tables of any schema, for PostgreSQL to write to, and heap tables to compare them with."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyiceberg.table import Table

from support.database import Row, Session
from support.spec_table import Json, struct_of


def open_to_server(folder: Path) -> None:
    """The server may run as another user than the tests."""
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o777 if path.is_dir() else 0o666)


def share(table: Table) -> Table:
    """If it is local, lets both PostgreSQL and PyIceberg write there, as different users."""
    folder = Path(table.location().removeprefix("file:"))
    if folder.is_absolute():
        (folder / "data").mkdir(exist_ok=True)
        open_to_server(folder)
    return table


class _Schema:
    """Numbers the fields of {name: type}, where a name that ends in "!" is required.

    A nested type is a dict for a struct, a list of one type for a list, or a pair for a map.
    """

    def __init__(self, columns: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        self.ids: dict[str, int] = {}
        self._defaults = defaults
        self.json = self._type(columns, "")

    def _id(self, path: str) -> int:
        return self.ids.setdefault(path, len(self.ids) + 1)

    def _field(self, name: str, kind: Any, prefix: str) -> Json:
        path = prefix + name.rstrip("!")
        field = {"id": self._id(path), "name": name.rstrip("!"), "required": name.endswith("!")}
        default = {"write-default": self._defaults[path]} if path in self._defaults else {}
        return field | default | {"type": self._type(kind, f"{path}.")}

    def _part(self, part: str, kind: Any, prefix: str) -> Json:
        optional = {} if part == "key" else {f"{part}-required": False}
        number = self._id(prefix + part)
        return {f"{part}-id": number, part: self._type(kind, f"{prefix}{part}."), **optional}

    def _type(self, kind: Any, prefix: str) -> Any:
        if isinstance(kind, dict):
            return struct_of(*(self._field(name, item, prefix) for name, item in kind.items()))
        if isinstance(kind, list):
            return {"type": "list", **self._part("element", kind[0], prefix)}
        if isinstance(kind, tuple):
            key, value = self._part("key", kind[0], prefix), self._part("value", kind[1], prefix)
            return {"type": "map", **key, **value}
        return kind

    def transform(self, text: str) -> Json:
        """Of "region", "day(at)" or "bucket[8](id)"."""
        call = re.fullmatch(r"([\w\[\]]+)\((.+)\)", text)
        name, source = (call[1], call[2]) if call else ("identity", text)
        return {"transform": name, "source-id": self.ids[source]}

    def partition_field(self, number: int, text: str) -> Json:
        name = re.sub(r"\W+", "_", text).strip("_")
        return {"name": name, "field-id": 1000 + number, **self.transform(text)}

    def sort_field(self, text: str) -> Json:
        """Of a transform, then perhaps "desc", then perhaps "nulls-last"."""
        source, *words = text.split()
        direction = "desc" if "desc" in words else "asc"
        nulls = "nulls-last" if "nulls-last" in words else "nulls-first"
        return {"direction": direction, "null-order": nulls, **self.transform(source)}


class WritableTables:
    """A filesystem catalog with the namespace "db". Foreign tables go into the schema public."""

    def __init__(self, db: Session, folder: Path) -> None:
        self.db = db
        self.folder = folder
        options = {"catalog": "filesystem", "warehouse": folder, "metadata_views": "none"}
        db.create_server("writable", updatable="true", **options)
        db.execute("CREATE SCHEMA heap")

    def create(
        self,
        name: str,
        columns: Mapping[str, Any],
        version: int = 2,
        partition_by: Sequence[str] = (),
        sorted_by: Sequence[str] = (),
        properties: Mapping[str, object] | None = None,
        defaults: Mapping[str, Any] | None = None,
        declared: str = "",
    ) -> None:
        """Also creates heap.<name>, with the foreign table's columns."""
        schema = _Schema(columns, defaults or {})
        spec = [schema.partition_field(*numbered) for numbered in enumerate(partition_by)]
        order = {
            "order-id": int(bool(sorted_by)),
            "fields": list(map(schema.sort_field, sorted_by)),
        }
        metadata = {
            "format-version": version,
            "table-uuid": str(uuid.uuid4()),
            "location": str(self.location(name)),
            "last-sequence-number": 0,
            "last-updated-ms": 1_700_000_000_000,
            "last-column-id": len(schema.ids),
            "schemas": [schema.json | {"schema-id": 0}],
            "current-schema-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": spec}],
            "default-spec-id": 0,
            "last-partition-id": 999 + len(spec),
            "sort-orders": [order],
            "default-sort-order-id": order["order-id"],
            "properties": {key: str(value) for key, value in (properties or {}).items()},
        } | ({"next-row-id": 0} if version >= 3 else {})
        folder = self.location(name) / "metadata"
        folder.mkdir(parents=True)
        (folder / "v1.metadata.json").write_text(json.dumps(metadata))
        (folder / "version-hint.text").write_text("1")
        open_to_server(self.location(name))
        self.attach(name, name, declared)
        self.db.execute(f"CREATE TABLE heap.{name} (LIKE {name})")

    def attach(self, name: str, table: str, declared: str = "", **options: object) -> None:
        options |= {"namespace": "db", "table": table}
        self.db.create_foreign_table(name, declared, "writable", **options)

    def location(self, name: str) -> Path:
        return self.folder / "db" / name

    def metadata_file(self, name: str) -> Path:
        files = (self.location(name) / "metadata").glob("v*.metadata.json")
        return max(files, key=lambda file: int(file.name[1:].partition(".")[0]))

    def files(self, name: str, content: int = 0) -> list[Json]:
        """The live data files, or delete files, in the order of their names."""
        files = f"SELECT * FROM iceberg_files('{name}') WHERE content = {content}"
        return self.db.dicts(f"{files} ORDER BY file_path")

    def stored_files(self, name: str) -> set[Path]:
        return {path for path in (self.location(name) / "data").rglob("*") if path.is_file()}

    def both(self, name: str, *statements: str) -> None:
        """Runs statements on {t}, the table and its heap, and expects the same of both."""
        for statement in statements:
            results = []
            for table in (name, f"heap.{name}"):
                cursor = self.db.execute(statement.replace("{t}", table))
                rows = sorted(map(repr, cursor.fetchall())) if cursor.description else None
                results.append((cursor.statusmessage, rows))
            assert results[0] == results[1], statement
        assert self.differences(name) == []

    def differences(self, name: str) -> list[Row]:
        """Some of the rows that only one of the table and its heap has."""
        ours, heap = (f"SELECT t::text FROM {schema}.{name} t" for schema in ("public", "heap"))
        return self.db.query(
            f"(SELECT 'only ours', * FROM ({ours} EXCEPT ALL {heap}) s LIMIT 3) UNION ALL"
            f" (SELECT 'only the heap', * FROM ({heap} EXCEPT ALL {ours}) s LIMIT 3)"
        )
