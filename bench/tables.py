"""Where the generated tables lie, and how an engine is told of one."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro

import toolbox

# Iceberg's metadata holds absolute paths, and the server may be unable to read our home folder.
DATA = Path(f"/var/tmp/iceberg_fdw-bench-{os.getuid()}")
# The same folder as the store serves it.
BUCKET = "s3://bench"
NAMESPACE = "bench"


def cached_data(name: str, key: str, write: Callable[[Path], None]) -> Path:
    """A folder of generated data that outlives the run, and that every engine can read."""
    return toolbox.cached(name, key, write, toolbox.claim(DATA))


def address(path: Path, is_remote: bool) -> str:
    return f"{BUCKET}/{path.relative_to(DATA)}" if is_remote else str(path)


def local_path(location: str) -> Path:
    return Path(location.replace(BUCKET, str(DATA), 1))


@dataclass(frozen=True)
class Table:
    """A table with vN.metadata.json names. A remote one is in the store's REST catalog."""

    name: str
    folder: Path
    version: int
    is_remote: bool = False

    @property
    def location(self) -> str:
        return address(self.folder, self.is_remote)

    @property
    def metadata_location(self) -> str:
        return f"{self.location}/metadata/v{self.version}.metadata.json"


def mirror(table: Table) -> Table:
    """A local table as a remote one, or the reverse: its current state, on the same data files."""
    is_remote = not table.is_remote
    version = f"v{table.version}.metadata.json"

    def write(folder: Path) -> None:
        target = folder / "metadata"
        target.mkdir()
        (folder / "data").symlink_to(table.folder / "data")

        def move(text: str) -> str:
            return text.replace(table.location, address(folder, is_remote))

        def rewrite(location: str, edit: Callable[[Any], None]) -> int:
            path = local_path(move(location))
            with local_path(location).open("rb") as source, path.open("wb") as out:
                reader = fastavro.reader(source)
                header = {k: v for k, v in reader.metadata.items() if not k.startswith("avro.")}
                schema, records = json.loads(reader.metadata["avro.schema"]), list(reader)
                for record in records:
                    edit(record)
                fastavro.writer(out, schema, records, "deflate", 64_000, header)
            return path.stat().st_size

        def edit_entry(entry: Any) -> None:
            entry["data_file"]["file_path"] = move(entry["data_file"]["file_path"])

        def edit_manifest(manifest: Any) -> None:
            manifest["manifest_length"] = rewrite(manifest["manifest_path"], edit_entry)
            manifest["manifest_path"] = move(manifest["manifest_path"])

        text = (table.folder / "metadata" / version).read_text()
        rewrite(json.loads(text)["snapshots"][-1]["manifest-list"], edit_manifest)
        (target / version).write_text(move(text))
        (target / "version-hint.text").write_text(str(table.version))

    written = (table.folder / "metadata" / version).stat().st_mtime_ns
    folder = cached_data("mirror", f"{table.metadata_location} {written}", write)
    return Table(f"{table.name}_mirror", folder, table.version, is_remote)
