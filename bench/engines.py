"""The engines under test, each limited to the same number of cores."""

import functools
import importlib.metadata
import importlib.resources
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

import toolbox
from support.database import Database, Session

# Iceberg's metadata holds absolute paths, and the server may be unable to read our home folder.
DATA = Path(f"/var/tmp/iceberg_fdw-bench-{os.getuid()}")


def cached_data(name: str, key: str, write: Callable[[Path], None]) -> Path:
    """A folder of generated data that outlives the run, and that every engine can read."""
    DATA.mkdir(exist_ok=True)
    if DATA.lstat().st_uid != os.getuid():
        sys.exit(f"{DATA} belongs to another user")
    return toolbox.cached(name, key, write, DATA)


class Engines:
    """What the sections share: the engines and the run's parameters."""

    def __init__(self, db: Database, scale: float, cores: int, runs: int) -> None:
        self.db = db
        self.scale = scale
        self.cores = cores
        self.runs = runs
        pa.set_cpu_count(cores)
        os.environ["PYICEBERG_MAX_WORKERS"] = str(cores)
        db.create_server(catalog="filesystem", warehouse=DATA, metadata_views="none")

    def describe(self) -> str:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        peers = (f"{name} {importlib.metadata.version(name)}" for name in ("DuckDB", "PyIceberg"))
        return (
            f"PostgreSQL {self.db.value('SHOW server_version')}, {', '.join(peers)}.\n"
            f"{model[1] if model else os.uname().machine}, {self.cores} core(s) for each engine."
        )

    def foreign_table(self, name: str, location: str | Path) -> str:
        """Creates the foreign table, unless an earlier section did."""
        if not self.db.value("SELECT to_regclass(%s)", [name]):
            self.db.create_foreign_table(name, location=location)
        return name

    def session(self, ttl: str = "0") -> Session:
        """A new backend."""
        session = self.db.connect()
        session.execute("SET iceberg_fdw.metadata_cache_ttl = %s", [ttl])
        return session

    @functools.cached_property
    def duckdb(self) -> Any:
        """With its caches on, and its extensions from their Python packages."""
        import duckdb

        config = {"threads": self.cores, "autoinstall_known_extensions": False}
        connection = duckdb.connect(config=config)
        for name in ("avro", "iceberg"):
            package = Path(str(importlib.resources.files(f"duckdb_extension_{name}")))
            (extension,) = package.rglob("*.duckdb_extension")
            connection.load_extension(str(extension))
        connection.execute("SET parquet_metadata_cache = true")
        connection.execute("SET enable_external_file_cache = true")
        return connection
