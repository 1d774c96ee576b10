"""Times iceberg_fdw beside its peers on the same files, and compares their answers."""

import argparse
import os
import shutil
from collections.abc import Callable

from bench import deletes, tpch
from bench.engines import Engines
from support.database import Database
from support.postgres import Postgres
from support.process import make_scratch

# A section is a function that prints its own table.
SECTIONS: dict[str, Callable[[Engines], None]] = {
    "lookup": tpch.point_lookup,
    "q6": tpch.q6,
    "memory": tpch.memory,
    "deletes": deletes.overhead,
    "equality-memory": deletes.equality_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor (default: 1)")
    parser.add_argument("--cores", type=int, default=1, help="for each engine (default: 1)")
    parser.add_argument("--runs", type=int, default=7, help="timed runs of a scan (default: 7)")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]}")

    settings = {
        "shared_buffers": "2GB",
        "max_wal_size": "4GB",
        "max_parallel_workers_per_gather": str(args.cores - 1),
    }
    scratch = make_scratch()
    try:
        with Postgres(scratch / "postgres", settings) as postgres, Database(postgres) as db:
            engines = Engines(db, args.scale, args.cores, args.runs)
            print(engines.describe(), f"Load average at the start: {os.getloadavg()[0]:.1f}")
            for name in args.sections or SECTIONS:
                SECTIONS[name](engines)
            postgres.check_log()
    finally:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
