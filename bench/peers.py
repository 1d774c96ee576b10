"""DuckDB, ClickHouse and PyIceberg, each as it runs in a process of its own."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.measure import Run, timed
from bench.store import CATALOG, KEY, REGION
from bench.tables import DATA, NAMESPACE, Table
from support.database import Row
from support.duck import connect_duckdb

# As many as iceberg_fdw.max_concurrent_requests: a peer's thread waits for one request at a time.
REMOTE_THREADS = 16
TTL_SECONDS = 3600


@dataclass(frozen=True)
class Setup:
    """How an engine is to run."""

    cpus: tuple[int, ...]
    store_url: str
    folder: Path  # for its own files
    is_remote: bool
    is_fresh: bool  # each query looks for a new commit, where otherwise none does
    is_cold: bool
    timeout: float

    @property
    def threads(self) -> int:
        """More threads than cores help to wait for requests, and slow a warm query down."""
        return REMOTE_THREADS if self.is_remote and self.is_cold else len(self.cpus)


def select_statement(table: str, columns: Sequence[str], condition: str) -> str:
    return f"SELECT {', '.join(columns)} FROM {table} WHERE {condition}"


class DuckDB:
    def __init__(self, setup: Setup) -> None:
        self.connection = connect_duckdb("avro", "httpfs", "iceberg")
        self.query(
            f"SET threads = {setup.threads}; SET temp_directory = '{setup.folder}';"
            " SET enable_progress_bar = false; SET parquet_metadata_cache = true;"
            " SET enable_http_metadata_cache = true; SET httpfs_connection_caching = true;"
            " SET validate_external_file_cache = 'NO_VALIDATION'"
        )
        if setup.is_remote:
            staleness = "" if setup.is_fresh else f", MAX_TABLE_STALENESS '{TTL_SECONDS} seconds'"
            self.query(
                f"CREATE SECRET (TYPE s3, KEY_ID '{KEY}', SECRET '{KEY}', REGION '{REGION}',"
                f" ENDPOINT '{setup.store_url.removeprefix('http://')}', URL_STYLE 'path',"
                " USE_SSL false);"
                f" ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{setup.store_url}{CATALOG}',"
                f" AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none'{staleness});"
                f" USE lake.{NAMESPACE}"
            )

    def attach(self, table: Table) -> list[Row]:
        if not table.is_remote:
            scan = f"iceberg_scan('{table.metadata_location}')"
            self.query(f"CREATE VIEW {table.name} AS FROM {scan}")
        return []

    def query(self, sql: str) -> list[Row]:
        return list(self.connection.execute(sql).fetchall())

    def select(self, table: str, columns: Sequence[str], condition: str) -> list[Row]:
        return self.query(select_statement(table, columns, condition))


def _rows(table: Any) -> list[Row]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


class ClickHouse:
    CONFIG = """<clickhouse>
        <send_crash_reports><enabled>false</enabled></send_crash_reports>
        <filesystem_caches>
            <store><path>{folder}/cache</path><max_size>1Gi</max_size></store>
        </filesystem_caches>
        <iceberg_metadata_files_cache_size>4294967296</iceberg_metadata_files_cache_size>
    </clickhouse>"""

    def __init__(self, setup: Setup) -> None:
        import chdb.session
        import pyarrow.ipc

        self.store_url = setup.store_url
        self.open_stream = pyarrow.ipc.open_stream
        config = setup.folder / "config.xml"
        config.write_text(self.CONFIG.format(folder=setup.folder))
        os.chdir(DATA)  # it reads local tables only under its working folder
        self.session = chdb.session.Session(f"{setup.folder}/data?config-file={config}")
        staleness = 0 if setup.is_fresh else TTL_SECONDS * 1000
        self.query(
            f"SET max_threads = {setup.threads}, iceberg_metadata_staleness_ms = {staleness},"
            " filesystem_cache_name = 'store', s3_validate_etag_on_read = 0,"
            " output_format_arrow_compression_method = 'none'"
        )

    def attach(self, table: Table) -> list[Row]:
        url = table.location.replace("s3:/", self.store_url, 1)
        engine = f"S3('{url}/', '{KEY}', '{KEY}')" if table.is_remote else f"Local('{url}/')"
        return self.query(f"CREATE TABLE {table.name} ENGINE = Iceberg{engine}")

    def query(self, sql: str) -> list[Row]:
        stream = self.session.query(sql, "ArrowStream").bytes()
        return _rows(self.open_stream(stream).read_all()) if stream else []

    def select(self, table: str, columns: Sequence[str], condition: str) -> list[Row]:
        """Its literals take no offset, and its timestamptz columns are in UTC."""
        return self.query(select_statement(table, columns, condition.replace("+00:00", "")))


class PyIceberg:
    def __init__(self, setup: Setup) -> None:
        import pyarrow
        import pyiceberg.io.pyarrow  # noqa: F401 (or the first query would pay for the import)
        from pyiceberg.catalog.rest import RestCatalog

        # It keeps neither manifests nor data, so it waits for requests even when warm.
        workers = REMOTE_THREADS if setup.is_remote else setup.threads
        os.environ["PYICEBERG_MAX_WORKERS"] = str(workers)
        pyarrow.set_cpu_count(len(setup.cpus))
        self.is_fresh = setup.is_fresh
        self.tables: dict[str, Any] = {}
        if setup.is_remote:
            s3 = {"s3.endpoint": setup.store_url, "s3.region": REGION, "s3.resolve-region": "false"}
            s3 |= {"s3.access-key-id": KEY, "s3.secret-access-key": KEY}
            self.catalog = RestCatalog("lake", uri=setup.store_url + CATALOG, **s3)

    def attach(self, table: Table) -> list[Row]:
        from pyiceberg.table import StaticTable

        if table.is_remote:
            self.tables[table.name] = self.catalog.load_table((NAMESPACE, table.name))
        else:
            self.tables[table.name] = StaticTable.from_metadata(table.metadata_location)
        return []

    def select(self, table: str, columns: Sequence[str], condition: str) -> list[Row]:
        if self.is_fresh:
            self.tables[table].refresh()
        return _rows(self.tables[table].scan(condition, tuple(columns)).to_arrow().select(columns))

    def sum_files(self, table: str) -> list[Row]:
        files = self.tables[table].inspect.files()
        sums = (sum(files[name].to_pylist()) for name in ("record_count", "file_size_in_bytes"))
        return [(files.num_rows, *sums)]

    def largest_partitions(self, table: str, count: int) -> list[Row]:
        size = "total_data_file_size_in_bytes"
        partitions = self.tables[table].inspect.partitions().sort_by([(size, "descending")])
        return _rows(partitions.select(["record_count", "file_count", size])[:count])

    def keep_rows(self, files: Sequence[Path], count: int | None) -> list[Row]:
        """Reads what append() is to write."""
        import pyarrow.parquet

        self.rows = pyarrow.concat_tables(map(pyarrow.parquet.read_table, files)).slice(0, count)
        return []

    def write_to(self, catalog: str | dict[str, str]) -> list[Row]:
        """A filesystem catalog's folder, or a REST catalog's properties."""
        from pyiceberg.catalog.rest import RestCatalog

        from support.filesystem_catalog import FilesystemCatalog

        self.target: Any = (
            FilesystemCatalog(catalog) if isinstance(catalog, str) else RestCatalog("", **catalog)
        )
        return []

    def append(self, table: str) -> list[Row]:
        self.target.load_table(table).append(self.rows)
        return []

    def append_csv(self, table: str, file: Path) -> list[Row]:
        import pyarrow.csv

        options = pyarrow.csv.ConvertOptions(column_types=self.rows.schema)
        rows = pyarrow.csv.read_csv(file, convert_options=options).cast(self.rows.schema)
        self.target.load_table(table).append(rows)
        return []


PEERS: dict[str, Any] = {peer.__name__: peer for peer in (DuckDB, ClickHouse, PyIceberg)}


def serve(name: str, setup: Setup, pipe: Connection) -> None:
    """Sends an empty Run when ready, then a Run or an error's text for each call."""
    os.sched_setaffinity(0, setup.cpus)
    for proxy in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[proxy]
    peer = PEERS[name](setup)
    pipe.send(Run(0, []))
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send(timed(partial(getattr(peer, method), *arguments)))
        except Exception as error:
            pipe.send(f"{type(error).__name__}: {error}")
