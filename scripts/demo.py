"""A tour of iceberg_fdw on a throwaway PostgreSQL, with PyIceberg as the other engine."""

import argparse
import shutil
import signal
import subprocess
import sys
import textwrap
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from pyiceberg.table import Table

from support import CHECKOUT
from support.database import Database, Session, text_rows
from support.postgres import Postgres
from support.process import make_scratch
from support.warehouse import LocalWarehouse, append

DATABASE = "demo"
ORDERS = pa.schema(
    [
        ("id", pa.int64()),
        ("customer", pa.string()),
        ("region", pa.string()),
        ("amount", pa.decimal128(10, 2)),
        ("placed_at", pa.timestamp("us", "UTC")),
    ]
)
TOTALS = "SELECT count(*) AS orders, sum(amount) AS total FROM analytics.orders"


def heading(text: str) -> None:
    print(f"\n{text}\n{'=' * len(text)}\n")


def show(session: Session, sql: str) -> None:
    """Runs a statement and prints it with its result, much as psql does."""
    print(f"{DATABASE}=#", textwrap.dedent(sql).strip().replace("\n", f"\n{DATABASE}-# ") + ";")
    cursor = session.execute(sql)
    if cursor.description is None:
        return
    names = [column.name for column in cursor.description]
    rows = [[value or "" for value in row] for row in text_rows(cursor)]
    widths = [max(map(len, column)) for column in zip(names, *rows, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)).rstrip() for row in [names, *rows]]
    lines.insert(1, "-+-".join("-" * width for width in widths))
    print(textwrap.indent("\n".join(lines), "  "), end="\n\n")


def commit(table: Table, *orders: tuple[int, str, str, str]) -> int:
    now = datetime.now(UTC).replace(microsecond=0)
    rows = [(number, name, region, Decimal(amount), now) for number, name, region, amount in orders]
    snapshot = append(table, [dict(zip(ORDERS.names, row, strict=True)) for row in rows])
    numbers = ", ".join(f"#{order[0]}" for order in orders)
    print(f"PyIceberg commits {numbers} (snapshot {snapshot})\n")
    return snapshot


def tour(db: Session, warehouse: LocalWarehouse) -> None:
    heading("1. Point PostgreSQL at a table that another engine writes")
    table = warehouse.create_table("analytics.orders", ORDERS, partition_by=["region"])
    first = commit(
        table, (1, "Ada", "eu", "120.00"), (2, "Grace", "us", "75.50"), (3, "Edsger", "eu", "9.90")
    )
    show(db, "CREATE EXTENSION iceberg_fdw")
    show(
        db,
        f"""
        CREATE SERVER lake FOREIGN DATA WRAPPER iceberg_fdw
          OPTIONS (catalog 'filesystem', warehouse '{warehouse.path}')
        """,
    )
    show(db, "CREATE SCHEMA analytics")
    show(db, "IMPORT FOREIGN SCHEMA analytics FROM SERVER lake INTO analytics")
    show(db, "SELECT * FROM analytics.orders ORDER BY id")

    heading("2. New rows appear at once")
    commit(table, (4, "Barbara", "us", "310.00"), (5, "Niklaus", "eu", "42.00"))
    show(db, "SELECT * FROM analytics.orders ORDER BY id")

    heading("3. With a TTL, new rows wait for iceberg_refresh")
    show(db, "SET iceberg_fdw.metadata_cache_ttl = '5min'")
    show(db, TOTALS)
    commit(table, (6, "Yukihiro", "asia", "1000.00"))
    print("-- Within the TTL the catalog is not asked, so order #6 is not here yet.")
    show(db, TOTALS)
    show(db, "SELECT iceberg_refresh('analytics.orders')")
    show(db, TOTALS)
    show(db, "RESET iceberg_fdw.metadata_cache_ttl")

    heading("4. The table's history")
    show(
        db,
        """
        SELECT committed_at, snapshot_id, operation, summary->>'added-records' AS added
        FROM analytics."orders$snapshots" ORDER BY sequence_number
        """,
    )

    heading("5. Time travel")
    show(db, f"SET iceberg_fdw.snapshot = 'analytics.orders={first}'")
    show(db, "SELECT * FROM analytics.orders ORDER BY id")
    show(db, "RESET iceberg_fdw.snapshot")

    heading("6. EXPLAIN shows which snapshot is read, and what is skipped")
    show(db, "EXPLAIN (COSTS OFF) SELECT * FROM analytics.orders WHERE region = 'asia'")


def run_demo(link: Path) -> None:
    """The data lies in a temporary folder, since the server may be unable to read the checkout."""
    if link.is_symlink():
        shutil.rmtree(link.resolve(), ignore_errors=True)
        link.unlink()
    folder = make_scratch()
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(folder)

    print("Building iceberg_fdw and starting a throwaway PostgreSQL ...", flush=True)
    with Postgres(folder / "postgres") as postgres:
        db = Database(postgres, DATABASE, extension=False)
        tour(db, LocalWarehouse(folder / "warehouse"))
        db.close()

    heading("Try it yourself")
    print(f"The server is stopped. Its data stays in {folder} until the next demo.")
    print("To start it again and open psql on that data:\n\n    make demo-psql\n")


def open_psql(link: Path) -> int:
    if not link.exists():
        sys.exit('There is no demo data. Run "make demo" first.')
    with Postgres(link.resolve() / "postgres") as postgres:
        print(f"Try: {TOTALS};\nThe server stops when you leave psql.", flush=True)
        # Ctrl-C is for psql, to cancel a query.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.run(["psql"], env=postgres.client_env(DATABASE)).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--psql", action="store_true", help="open psql on the last demo's data")
    parser.add_argument(
        "--link", type=Path, default=CHECKOUT / "build/demo", help="the link to the data's folder"
    )
    args = parser.parse_args()
    if args.psql:
        return open_psql(args.link)
    run_demo(args.link)
    return 0


if __name__ == "__main__":
    sys.exit(main())
