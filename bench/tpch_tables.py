"""TPC-H's tables from tpchgen-cli: as Iceberg tables, and as a cluster of heap tables."""

import importlib.metadata
import io
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from bench.tables import Table, cached_data
from support.database import Session
from support.postgres import PG_CONFIG, Postgres
from support.process import run
from support.warehouse import LocalWarehouse

ROWS_PER_FILE = 1_000_000
PRIMARY_KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}
HEAP_TYPES = {
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.decimal128(15, 2): "numeric(15, 2)",
    pa.date32(): "date",
    pa.string(): "text",
    pa.large_string(): "text",
}


def iceberg_table(name: str, scale: float) -> Table:
    """In key order, written by PyIceberg with its default settings."""

    def write(folder: Path) -> None:
        run(["tpchgen-cli", "parquet", f"--scale-factor={scale}", f"--tables={name}"], cwd=folder)
        source = pq.ParquetFile(folder / f"{name}.parquet")
        schema = pa.schema(
            field.with_type(pa.string()) if pa.types.is_string_view(field.type) else field
            for field in source.schema_arrow
        )
        table = LocalWarehouse(folder).create_table(f"tpch.{name}", schema)
        for batch in source.iter_batches(ROWS_PER_FILE):
            table.append(pa.table(batch).cast(schema))
        (folder / f"{name}.parquet").unlink()

    writers = [importlib.metadata.version(tool) for tool in ("tpchgen-cli", "pyiceberg", "pyarrow")]
    key = repr((float(scale), ROWS_PER_FILE, writers))
    folder = cached_data(name, key, write) / "tpch" / name
    return Table(name, folder, int((folder / "metadata/version-hint.text").read_text()))


def data_files(table: Table) -> list[Path]:
    """In the order of their rows."""

    def first_key(path: Path) -> int:
        return int(pq.read_metadata(path).row_group(0).column(0).statistics.min)

    return sorted((table.folder / "data").glob("*.parquet"), key=first_key)


def _load_heap(db: Session, table: Table) -> None:
    """Through Arrow, so that the heap's answers owe nothing to iceberg_fdw."""
    files = data_files(table)
    columns = (f"{f.name} {HEAP_TYPES[f.type]} NOT NULL" for f in pq.read_schema(files[0]))
    with db.connection.transaction():
        db.execute(f"CREATE TABLE {table.name} ({', '.join(columns)})")
        command = f"COPY {table.name} FROM STDIN (FORMAT csv, FREEZE)"
        with db.connection.cursor().copy(command) as copy:
            for batch in (b for file in files for b in pq.ParquetFile(file).iter_batches()):
                text = io.BytesIO()
                pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getvalue())
    db.execute(f"ALTER TABLE {table.name} ADD PRIMARY KEY ({PRIMARY_KEYS[table.name]})")
    db.execute(f"VACUUM (FREEZE, ANALYZE) {table.name}")


def heap_cluster(scale: float) -> Path:
    """The data folder of a stopped cluster, with the tables in its database "postgres"."""
    tables = [iceberg_table(name, scale) for name in PRIMARY_KEYS]

    def write(folder: Path) -> None:
        settings = {"wal_level": "minimal", "max_wal_senders": "0", "maintenance_work_mem": "512MB"}
        with Postgres(folder, settings | {"max_parallel_maintenance_workers": "0"}) as postgres:
            db = Session(postgres.conninfo())
            for table in tables:
                _load_heap(db, table)
            db.close()
        shutil.rmtree(folder / "install")

    return cached_data("heap", repr((tables, run([PG_CONFIG, "--version"]))), write) / "data"
