"""DuckDB, for the Python environments that have it."""

import importlib.resources
from pathlib import Path
from typing import Any


def connect_duckdb(*extensions: str) -> Any:
    """Extensions come from their Python packages, and none is ever downloaded."""
    import duckdb

    config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=config)
    for name in extensions:
        package = Path(str(importlib.resources.files(f"duckdb_extension_{name}")))
        (extension,) = package.rglob("*.duckdb_extension")
        connection.load_extension(str(extension))
    return connection
