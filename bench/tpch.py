"""Sections on TPC-H's lineitem table: a point lookup, Q6, and a backend's memory."""

import io
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyiceberg.table import Table

import toolbox
from bench.engines import Engines, cached_data
from bench.measure import PeakMemory, Query, check_answer, compare, print_table
from support.database import Row, Session
from support.process import run
from support.warehouse import LocalWarehouse

ROWS_PER_FILE = 1_000_000
LOOKUPS_PER_RUN = 3

LOOKUP_COLUMNS = ("l_linenumber", "l_quantity", "l_extendedprice", "l_shipdate", "l_comment")
LOOKUP = f"SELECT {', '.join(LOOKUP_COLUMNS)} FROM {{table}} WHERE l_orderkey = {{key}}"

Q6_FILTER = (
    "l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01'"
    " AND l_discount >= 0.05 AND l_discount <= 0.07 AND l_quantity < 24.00"
)
Q6 = f"SELECT sum(l_extendedprice * l_discount) FROM {{table}} WHERE {Q6_FILTER}"


def lineitem(scale: float) -> Table:
    """From tpchgen-cli, in key order, written by PyIceberg with its default settings."""

    def write(folder: Path) -> None:
        run(["tpchgen-cli", "parquet", f"--scale-factor={scale}", "--tables=lineitem"], cwd=folder)
        source = pq.ParquetFile(folder / "lineitem.parquet")
        schema = pa.schema(
            field.with_type(pa.string()) if pa.types.is_string_view(field.type) else field
            for field in source.schema_arrow
        )
        table = LocalWarehouse(folder).create_table("tpch.lineitem", schema)
        for batch in source.iter_batches(ROWS_PER_FILE):
            table.append(pa.table(batch).cast(schema))
        (folder / "lineitem.parquet").unlink()

    key = repr((float(scale), ROWS_PER_FILE, toolbox.read_pins("bench.txt")))
    return LocalWarehouse(cached_data("tpch", key, write)).catalog.load_table("tpch.lineitem")


def heap_copy(db: Session, table: Table, foreign_table: str) -> str:
    """Filled by PyIceberg, so that its answers owe nothing to iceberg_fdw."""
    name = "heap_lineitem"
    if not db.value("SELECT to_regclass(%s)", [name]):
        db.execute(f"CREATE UNLOGGED TABLE {name} (LIKE {foreign_table})")
        with db.connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            for task in sorted(table.scan().plan_files(), key=lambda task: task.file.file_path):
                for batch in pq.ParquetFile(task.file.file_path).iter_batches():
                    text = io.BytesIO()
                    pyarrow.csv.write_csv(
                        batch, text, pyarrow.csv.WriteOptions(include_header=False)
                    )
                    copy.write(text.getvalue())
        db.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (l_orderkey, l_linenumber)")
        db.execute(f"VACUUM (FREEZE, ANALYZE) {name}")
    return name


def sql_queries(engines: Engines, table: Table, statements: list[str]) -> dict[str, Query]:
    """For each engine that speaks SQL, a query that sends the statement of that run."""
    foreign = engines.foreign_table("lineitem", table.location())
    heap = heap_copy(engines.db, table, foreign)
    in_ttl, no_ttl = engines.session(ttl="1h"), engines.session()
    scan = f"iceberg_scan('{table.metadata_location}')"
    duckdb = engines.duckdb
    return {
        "iceberg_fdw, inside the TTL": lambda n: in_ttl.query(statements[n].format(table=foreign)),
        "iceberg_fdw, TTL 0": lambda n: no_ttl.query(statements[n].format(table=foreign)),
        "PostgreSQL heap table": lambda n: engines.db.query(statements[n].format(table=heap)),
        "DuckDB": lambda n: duckdb.execute(statements[n].format(table=scan)).fetchall(),
    }


def point_lookup(engines: Engines) -> None:
    table = lineitem(engines.scale)
    orders = pc.unique(table.scan(selected_fields=("l_orderkey",)).to_arrow()["l_orderkey"])
    keys = random.Random(1).sample(sorted(orders.to_pylist()), engines.runs * LOOKUPS_PER_RUN)

    def pyiceberg(n: int) -> list[Row]:
        found = table.scan(f"l_orderkey = {keys[n]}", LOOKUP_COLUMNS).to_arrow()
        return [tuple(row[name] for name in LOOKUP_COLUMNS) for row in found.to_pylist()]

    statements = [LOOKUP.format(table="{table}", key=key) for key in keys]
    queries = sql_queries(engines, table, statements) | {"PyIceberg": pyiceberg}
    compare(f"Warm point lookup in lineitem, scale factor {engines.scale:g}", queries, len(keys))


def q6(engines: Engines) -> None:
    table = lineitem(engines.scale)

    def pyiceberg(_: int) -> list[Row]:
        found = table.scan(Q6_FILTER, ("l_extendedprice", "l_discount")).to_arrow()
        return [(pc.sum(pc.multiply(found["l_extendedprice"], found["l_discount"])).as_py(),)]

    queries = sql_queries(engines, table, [Q6] * engines.runs) | {"PyIceberg": pyiceberg}
    compare(f"TPC-H Q6, scale factor {engines.scale:g}", queries, engines.runs)


def memory(engines: Engines) -> None:
    rows = []
    for factor in (1, 3):
        table = lineitem(engines.scale * factor)
        foreign = engines.foreign_table(f"lineitem_times_{factor}", table.location())
        columns = ", ".join(f"max({name})" for name in table.schema().column_names)
        sql = f"SELECT count(*), {columns} FROM {{table}}"
        session = engines.session()
        with PeakMemory(session.pid) as peak:
            answer = session.row(sql.format(table=foreign))
        scan = f"iceberg_scan('{table.metadata_location}')"
        check_answer(
            "iceberg_fdw", answer, engines.duckdb.execute(sql.format(table=scan)).fetchone()
        )
        rows.append([f"{engines.scale * factor:g}", f"{answer[0]:,}", f"{peak.megabytes:.0f}"])
    title = "A new backend's own memory while it reads every column of lineitem"
    print_table(title, ["scale factor", "rows", "peak MB"], rows)
