"""Linking a generated catalog behind 20 ms of latency, and how fresh its tables then are."""

import contextlib
import math
import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from bench.engines import Engines
from bench.link_catalog import LinkCatalog, name_of
from bench.measure import PeakMemory
from bench.report import number, print_table, verdict
from support.database import Database, Session
from support.postgres import Postgres
from support.process import wait_until
from support.warehouse import LocalWarehouse, append

COMMITS = 1000
INTERVAL_SECONDS = 30
SWEEP_SIZE = 100
COLUMNS = 10


@dataclass
class Linked:
    """One size of catalog, with a PostgreSQL of its own."""

    tables: int
    catalog: LinkCatalog
    db: Database
    link_seconds: float = 0
    link_cpu_seconds: float = 0
    link_megabytes: float = 0
    visible_ms: list[float] = field(default_factory=list)
    sync_seconds: float = 0
    listings: int = 0
    loads: int = 0
    arrival_seconds: float = 0
    unlink_seconds: float = 0

    @property
    def p99(self) -> float:
        return sorted(self.visible_ms)[math.ceil(len(self.visible_ms) * 0.99) - 1]


def write_versions(folder: Path) -> tuple[Path, Path]:
    """The metadata files of a table with one row, and after a commit of a second."""
    row = {f"column_{n}": [n if n % 2 else str(n)] for n in range(COLUMNS)}
    table = LocalWarehouse(folder).create_table("model.table", pa.table(row))
    first = table.metadata_location
    append(table, row)
    return Path(first), Path(table.metadata_location)


def cpu_seconds(session: Session) -> float:
    user, system = Path(f"/proc/{session.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def seconds_of(session: Session, sql: str) -> float:
    start = time.perf_counter()
    session.execute(sql)
    return time.perf_counter() - start


def require_linked(case: Linked, tables: int) -> None:
    found = case.db.row("""SELECT state, tables, problems, (SELECT count(*) FROM pg_foreign_table)
                           FROM iceberg_links WHERE namespace IS NULL""")
    if found != ("linked", tables, 0, tables):
        raise AssertionError(f"the link of {tables} tables is {found}")


def measure_link(case: Linked) -> None:
    session = case.db.connect()
    with PeakMemory(session.pid, seconds_apart=0.05) as peak:
        case.link_seconds = seconds_of(session, "CALL iceberg_link('lake', sync_interval => NULL)")
    case.link_cpu_seconds, case.link_megabytes = cpu_seconds(session), peak.megabytes
    session.close()
    require_linked(case, case.tables)


def measure_sync(case: Linked) -> None:
    before = case.catalog.requests()
    case.sync_seconds = seconds_of(case.db, "CALL iceberg_sync_link('lake')")
    requests = case.catalog.requests() - before
    case.listings, case.loads = requests["listings"], requests["loads"]


def measure_arrival(case: Linked, interval: float) -> None:
    """The worst case: a table in a new namespace, created just after a pass has begun."""
    case.db.execute("CALL iceberg_link('lake', sync_interval => %s)", [f"{interval} s"])
    before = case.catalog.requests()["passes"]
    wait_until(lambda: case.catalog.requests()["passes"] > before, "a pass", timeout=interval * 10)
    start = time.perf_counter()
    case.catalog.resize(case.tables + 1)
    exists = f"SELECT to_regclass('{name_of(case.tables)}')"
    wait_until(lambda: case.db.value(exists), "the new table", timeout=interval * 10)
    case.arrival_seconds = time.perf_counter() - start


def measure_commits(cases: Sequence[Linked], commits: int, committed: Path) -> None:
    """The sizes take turns, to share noise. Each commit is to a table that nobody has read."""
    chosen = [random.Random(1).sample(range(case.tables), commits) for case in cases]
    for numbers in zip(*chosen, strict=True):
        for case, table in zip(cases, numbers, strict=True):
            case.catalog.commit(table, committed)
            start = time.perf_counter()
            rows = case.db.query(f"TABLE {name_of(table)}")
            case.visible_ms.append((time.perf_counter() - start) * 1000)
            if len(rows) != 2:
                raise AssertionError(f"{name_of(table)} does not show its commit")


def start_case(stack: contextlib.ExitStack, folder: Path, tables: int, template: Path) -> Linked:
    """PostgreSQL has its default settings, fsync among them, and all the cores."""
    folder.mkdir()
    catalog = LinkCatalog(folder / "catalog.log", tables, template)
    stack.callback(catalog.stop)
    postgres = Postgres(folder, {"fsync": "on"})
    stack.callback(postgres.check_log)
    db = stack.enter_context(Database(stack.enter_context(postgres)))
    db.create_server(uri=catalog.url, local_root=template.parents[1])
    return Linked(tables, catalog, db)


def print_results(cases: Sequence[Linked], interval: float) -> None:
    base, largest = cases[0], cases[-1]
    rate = largest.tables / largest.link_seconds
    lines: list[tuple[str, Callable[[Linked], float], str, bool | None]] = [
        ("Link, tables/s", lambda c: c.tables / c.link_seconds, "1,000", rate >= 1000),
        ("Link, ms of CPU a table", lambda c: c.link_cpu_seconds * 1000 / c.tables, "", None),
        ("Link, MB", lambda c: c.link_megabytes, "500", largest.link_megabytes < 500),
        ("Commit to visible, p99 ms", lambda c: c.p99, "", None),
        ("Times the smallest's", lambda c: c.p99 / base.p99, "1.2", largest.p99 <= base.p99 * 1.2),
        ("Unchanged sync, s", lambda c: c.sync_seconds, "", None),
        ("Unchanged sync, listing pages", lambda c: c.listings, "", None),
        ("Unchanged sync, loads", lambda c: c.loads, f"{SWEEP_SIZE}", largest.loads <= SWEEP_SIZE),
        (
            "New table appears, s",
            lambda c: c.arrival_seconds,
            f"{interval:g}",
            all(case.arrival_seconds <= interval for case in cases),
        ),
        ("Unlink, tables/s", lambda c: c.tables / c.unlink_seconds, "", None),
    ]
    print_table(
        "Linking a catalog behind 20 ms of latency",
        ["tables", *(f"{case.tables:,}" for case in cases), "Target"],
        [
            [title, *(number(of(case)) for case in cases), verdict(target, met) if target else ""]
            for title, of, target, met in lines
        ],
    )


def compare(engines: Engines, sizes: Sequence[int]) -> None:
    """A scale below 1 shrinks the catalogs, the number of commits and the interval."""
    scale = min(engines.scale, 1)
    sizes = [max(round(size * scale), 10) for size in sizes]
    interval = max(INTERVAL_SECONDS * scale, 2)
    folder = engines.scratch / f"links-{sizes[-1]}"
    template, committed = write_versions(folder / "warehouse")
    with contextlib.ExitStack() as stack:
        cases = [start_case(stack, folder / str(n), size, template) for n, size in enumerate(sizes)]
        for case in cases:
            measure_link(case)
            measure_sync(case)
        for case in cases:
            measure_arrival(case, interval)
        measure_commits(cases, min(COMMITS, sizes[0]), committed)
        for case in cases:
            require_linked(case, case.tables + 1)
            case.unlink_seconds = seconds_of(case.db, "CALL iceberg_unlink('lake')")
        print_results(cases, interval)


def usual(engines: Engines) -> None:
    compare(engines, [1000, 50_000])


def half_a_million(engines: Engines) -> None:
    compare(engines, [1000, 500_000])
