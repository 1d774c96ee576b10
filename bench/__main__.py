"""Times iceberg_fdw beside its peers on the same files, and compares their answers."""

import argparse
import contextlib
import importlib.metadata
import os
import re
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from bench import cancel, deletes, events, growth, history, links, report, tpch, tpch_tables, writes
from bench.engines import ALL_CPUS, Engines
from bench.store import Store
from support.database import Database
from support.postgres import PG_CONFIG, Postgres
from support.process import make_scratch, run

# A section is a function that prints its own table.
SECTIONS: dict[str, Callable[[Engines], None]] = {
    "streaming": events.streaming,
    "snapshots": events.snapshots,
    "planning": events.planning,
    "cold-scan": events.cold_scan,
    "lookup": tpch.point_lookup,
    "q1-q6": tpch.scans,
    "deletes": deletes.overhead,
    "equality-memory": deletes.equality_memory,
    "memory": tpch.memory,
    "tpch": tpch.all_queries,
    "load": writes.load,
    "small-commits": writes.small_commits,
    "cancel": cancel.latency,
    "history": history.contract,
    "links": links.usual,
    "growth": growth.tenfold,
    "scale-10": tpch.growth,
    "links-500000": links.half_a_million,
}
ONLY_WHEN_NAMED = ("scale-10", "links-500000")
WITH_HEAP_TABLES = {"lookup", "q1-q6", "tpch", "load"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    default = f"all but {', '.join(ONLY_WHEN_NAMED)}"
    parser.add_argument(
        "sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: {default})"
    )
    parser.add_argument("--scale", type=float, default=1, help="of all tables (default: 1)")
    parser.add_argument("--cores", type=int, default=1, help="for each engine (default: 1)")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of a scan (default: 5)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw tpch as an SVG there")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]}")
    if not 1 <= args.cores <= len(ALL_CPUS):
        parser.error(f"--cores must be from 1 to {len(ALL_CPUS)}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    args.sections = args.sections or [name for name in SECTIONS if name not in ONLY_WHEN_NAMED]
    if args.chart and "tpch" not in args.sections:
        parser.error("--chart needs the section tpch")
    if args.chart and (args.chart.is_dir() or not os.access(args.chart.parent, os.W_OK)):
        parser.error(f"cannot write {args.chart}")
    return args


def keep_to_loopback() -> None:
    """No engine inherits a cloud's settings, asks its metadata service, or uses a proxy."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "PYICEBERG_")):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))


def describe(cores: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = {"DuckDB": "duckdb", "ClickHouse (chdb)": "chdb-core", "PyIceberg": "pyiceberg"}
    peers = (f"{name} {importlib.metadata.version(package)}" for name, package in packages.items())
    return (
        f"{run([PG_CONFIG, '--version']).split(' (')[0].strip()}, {', '.join(peers)}.\n"
        f"{model[1] if model else os.uname().machine}, {cores} of {len(ALL_CPUS)} cores for each"
        f" engine. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def make_postgres(folder: Path, args: argparse.Namespace) -> Postgres:
    settings = {
        "shared_buffers": "2GB",
        "work_mem": "64MB",
        "autovacuum": "off",
        "max_parallel_workers_per_gather": str(args.cores - 1),
    }
    folder.mkdir()
    if WITH_HEAP_TABLES.intersection(args.sections):
        run(["cp", "-a", "--reflink=auto", tpch_tables.heap_cluster(args.scale), folder])
        os.sync()
    return Postgres(folder, settings)


def main() -> None:
    args = parse_arguments()
    with contextlib.ExitStack() as stack:
        scratch = make_scratch()
        stack.callback(shutil.rmtree, scratch)
        keep_to_loopback()
        print(describe(args.cores), flush=True)
        postgres = stack.enter_context(make_postgres(scratch / "postgres", args))
        store = Store(scratch / "store.log")
        stack.callback(store.stop)
        for name in args.sections:
            start = time.monotonic()
            try:
                with Database(postgres) as db:
                    SECTIONS[name](
                        Engines(db, store, scratch, args.scale, args.cores, args.runs, args.chart)
                    )
                postgres.check_log()
            except Exception as error:
                traceback.print_exc()
                report.note_failure(f"section {name}", f"{type(error).__name__}: {error}")
            print(f"[{name}: {time.monotonic() - start:.0f} s]", file=sys.stderr, flush=True)
    if report.failures:
        sys.exit(f"Failed: {'; '.join(report.failures)}")


if __name__ == "__main__":
    main()
