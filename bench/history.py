"""The history check of the freshness contract, for longer and with more seeds than in the tests."""

import contextlib
import shutil
import time
from collections import Counter

from bench.engines import Engines
from bench.report import print_table
from support.database import Database
from support.history import History, violations
from support.history_run import Run
from support.lake import Lake, RestServer
from support.minio import Minio
from support.process import make_scratch

SEEDS = 5
SECONDS_PER_SEED = 60


def record(engines: Engines, server: RestServer, seed: int) -> History:
    lake = Lake(server)
    try:
        with Database(engines.db.postgres) as db:
            run = Run(db, lake, seed)
            end = time.monotonic() + SECONDS_PER_SEED * min(engines.scale, 1)
            return run.record(lambda _: time.monotonic() > end)
    finally:
        lake.stop()


def contract(engines: Engines) -> None:
    """A scale below 1 shortens each run, and one above 1 adds seeds."""
    seeds = range(1, round(SEEDS * max(engines.scale, 1)) + 1)
    tally: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        scratch = make_scratch()
        stack.callback(shutil.rmtree, scratch)
        minio = Minio(scratch / "minio")
        stack.callback(minio.stop)
        server = RestServer(scratch / "rest", minio)
        stack.callback(server.stop)
        for seed in seeds:
            history = record(engines, server, seed)
            for point, messages in violations(history).items():
                raise AssertionError(f"seed {seed} breaks point {point}: {messages[0]}")
            tally += history.tally()
    print_table(
        f"Every point of the freshness contract held in {len(seeds)} histories",
        ["event", "count"],
        [[kind, f"{count:,}"] for kind, count in sorted(tally.items())],
    )
