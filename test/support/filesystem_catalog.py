"""Iceberg's filesystem catalog for PyIceberg, which has none: vN.metadata.json and a hint."""

import os
import re
import uuid
from typing import Any

import pyarrow.fs
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import CommitFailedException, NoSuchTableError, TableAlreadyExistsError
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC, PartitionSpec
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER, SortOrder
from pyiceberg.table.update import TableRequirement, TableUpdate, update_table_metadata
from pyiceberg.typedef import EMPTY_DICT, Identifier, Properties

METADATA_NAME = re.compile(r"v(\d+)\.metadata\.json")


class FilesystemCatalog(NoopCatalog):
    """Tables at <warehouse>/<namespace>/<table>, in a local folder or an object store."""

    def __init__(
        self, warehouse: str, io: PyArrowFileIO | None = None, /, **properties: str
    ) -> None:
        super().__init__("filesystem", **properties)
        self._warehouse = warehouse
        self._io = io or PyArrowFileIO(properties)
        scheme, bucket, self._root = self._io.parse_location(warehouse)
        self._is_local = scheme == "file"
        self._files: Any = self._io.fs_by_scheme(scheme, bucket)

    def _folder(self, identifier: str | Identifier) -> str:
        return "/".join([self._root, *self.identifier_to_tuple(identifier)])

    def _location(self, identifier: str | Identifier) -> str:
        return "/".join([self._warehouse, *self.identifier_to_tuple(identifier)])

    def _newest_version(self, identifier: str | Identifier) -> int:
        folder = f"{self._folder(identifier)}/metadata"
        files = self._files.get_file_info(pyarrow.fs.FileSelector(folder, allow_not_found=True))
        names = (METADATA_NAME.fullmatch(file.base_name) for file in files)
        return max((int(name[1]) for name in names if name), default=0)

    def _write(self, path: str, text: str, replace: bool) -> None:
        """A reader never sees half a file. Locally, only one of two racing writers wins."""
        if not self._is_local:
            with self._files.open_output_stream(path) as stream:
                stream.write(text.encode())
            return
        os.makedirs(os.path.dirname(path), exist_ok=True)
        draft = f"{os.path.dirname(path)}/.{uuid.uuid4()}.tmp"
        with open(draft, "w", encoding="utf-8") as file:
            file.write(text)
        if replace:
            os.replace(draft, path)
            return
        try:
            os.link(draft, path)
        except FileExistsError as error:
            raise CommitFailedException(f"{path} was committed by another writer") from error
        finally:
            os.unlink(draft)

    def _publish(self, identifier: str | Identifier, version: int, metadata: TableMetadata) -> str:
        folder, name = f"{self._folder(identifier)}/metadata", f"v{version}.metadata.json"
        self._write(f"{folder}/{name}", metadata.model_dump_json(), replace=False)
        self._write(f"{folder}/version-hint.text", str(version), replace=True)
        return f"{self._location(identifier)}/metadata/{name}"

    def _load(self, identifier: str | Identifier, version: int) -> Table:
        if version == 0:
            raise NoSuchTableError(str(identifier))
        location = f"{self._location(identifier)}/metadata/v{version}.metadata.json"
        metadata = FromInputFile.table_metadata(self._io.new_input(location))
        return Table(self.identifier_to_tuple(identifier), metadata, location, self._io, self)

    def supports_server_side_planning(self) -> bool:
        return False

    def create_namespace_if_not_exists(
        self, namespace: str | Identifier, properties: Properties = EMPTY_DICT
    ) -> None:
        if self._is_local:
            os.makedirs(self._folder(namespace), exist_ok=True)

    def create_table(
        self,
        identifier: str | Identifier,
        schema: Any,
        location: str | None = None,
        partition_spec: PartitionSpec = UNPARTITIONED_PARTITION_SPEC,
        sort_order: SortOrder = UNSORTED_SORT_ORDER,
        properties: Properties = EMPTY_DICT,
    ) -> Table:
        if self.table_exists(identifier):
            raise TableAlreadyExistsError(str(identifier))
        metadata = new_table_metadata(
            self._convert_schema_if_needed(schema),
            partition_spec,
            sort_order,
            location or self._location(identifier),
            dict(properties),
        )
        self._publish(identifier, 1, metadata)
        return self.load_table(identifier)

    def table_exists(self, identifier: str | Identifier) -> bool:
        return self._newest_version(identifier) > 0

    def load_table(self, identifier: str | Identifier) -> Table:
        return self._load(identifier, self._newest_version(identifier))

    def drop_table(self, identifier: str | Identifier) -> None:
        self._files.delete_dir(self._folder(identifier))

    def commit_table(
        self,
        table: Table,
        requirements: tuple[TableRequirement, ...],
        updates: tuple[TableUpdate, ...],
    ) -> CommitTableResponse:
        version = self._newest_version(table.name())
        base = self._load(table.name(), version)
        for requirement in requirements:
            requirement.validate(base.metadata)
        metadata = update_table_metadata(
            base.metadata, updates, metadata_location=base.metadata_location
        )
        location = self._publish(table.name(), version + 1, metadata)
        return CommitTableResponse(metadata=metadata, **{"metadata-location": location})
