"""Places where PyIceberg writes tables, each of which knows how PostgreSQL reaches it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.table import Table

from support.database import Session
from support.filesystem_catalog import FilesystemCatalog


def append(table: Table, rows: Any, branch: str = "main") -> int:
    """Commits a list of dicts, a dict of lists or an Arrow table. Returns the new snapshot's id."""
    if isinstance(rows, dict):
        rows = [dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True)]
    if isinstance(rows, list):
        rows = pa.Table.from_pylist(rows, schema=table.schema().as_arrow())
    table.append(rows, branch=branch)
    return table.refs()[branch].snapshot_id


class Warehouse:
    """A PyIceberg catalog, and the options of a foreign server that reads the same tables."""

    def __init__(
        self,
        catalog: Catalog,
        location: str,
        server_options: Mapping[str, object],
        mapping_options: Mapping[str, object] | None = None,
    ) -> None:
        self.catalog = catalog
        self.location = location
        self.server_options = dict(server_options)
        self.mapping_options = dict(mapping_options or {})

    def create_table(
        self,
        name: str | tuple[str, ...],
        source: Any,
        partition_by: Sequence[str] = (),
        properties: Mapping[str, str] | None = None,
    ) -> Table:
        """Creates "namespace.table" and its namespace.

        The source is an Iceberg or Arrow schema, or first rows as an Arrow table or a dict of
        lists. Partition fields are written as "region", "day(at)" or "bucket[8](id)".
        """
        parts = Catalog.identifier_to_tuple(name)
        for depth in range(1, len(parts)):
            self.catalog.create_namespace_if_not_exists(parts[:depth])
        source = pa.table(source) if isinstance(source, dict) else source
        has_rows = isinstance(source, pa.Table)
        table = self.catalog.create_table(
            parts, source.schema if has_rows else source, properties=dict(properties or {})
        )
        if partition_by:
            with table.update_spec() as spec:
                for field in partition_by:
                    call = re.fullmatch(r"([\w\[\]]+)\((.+)\)", field)
                    spec.add_field(*((call[2], call[1]) if call else (field, "identity")))
        if has_rows:
            table.append(source)
        return table

    def attach(
        self,
        db: Session,
        *tables: str,
        server: str = "lake",
        mapping: Mapping[str, object] | None = None,
        **options: object,
    ) -> None:
        """Creates the foreign server, a mapping for PUBLIC if one is needed, and foreign tables.

        Options and mapping are laid over the defaults, and None takes a default away.
        """
        db.create_server(server, **{**self.server_options, **options})
        secrets = {**self.mapping_options, **(mapping or {})}
        if any(value is not None for value in secrets.values()):
            db.create_user_mapping(server, "PUBLIC", **secrets)
        for table in tables:
            db.create_foreign_table(table, server=server)


class LocalWarehouse(Warehouse):
    """A filesystem catalog in a local folder. Needs no server."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        options = {"catalog": "filesystem", "warehouse": path}
        super().__init__(FilesystemCatalog(str(path)), str(path), options)
