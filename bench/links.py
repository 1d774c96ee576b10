"""Linking a generated catalog behind 20 ms of latency, and how fresh its tables then are."""

import contextlib
import math
import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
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

COMMITS = 1000  # in a round
SETTLED_ROUNDS = 3
INTERVAL_SECONDS = 30
NEW_TABLES = 2
SWEEP_SIZE = 100
COLUMNS = 10


@dataclass
class Commits:
    """The first query after each of many commits."""

    visible_ms: list[float] = field(default_factory=list)
    disk_bytes: int = 0

    def percentile(self, share: float) -> float:
        return sorted(self.visible_ms)[math.ceil(len(self.visible_ms) * share) - 1]

    @property
    def p99(self) -> float:
        return self.percentile(0.99)

    @property
    def disk_kb(self) -> float:
        return self.disk_bytes / 1000 / len(self.visible_ms)


@dataclass
class Linked:
    """One size of catalog, with a PostgreSQL of its own."""

    tables: int
    catalog: LinkCatalog
    db: Database
    link_seconds: float = 0
    link_cpu_seconds: float = 0
    link_megabytes: float = 0
    database_megabytes: float = 0
    early: Commits = field(default_factory=Commits)
    settled: Commits = field(default_factory=Commits)
    sync_seconds: float = 0
    listings: int = 0
    loads: int = 0
    arrival_seconds: float = 0
    unlink_seconds: float = 0


def write_versions(folder: Path, count: int) -> list[Path]:
    """The metadata files of a table with one row, with two, and so on."""
    row = {f"column_{n}": [n if n % 2 else str(n)] for n in range(COLUMNS)}
    table = LocalWarehouse(folder).create_table("model.table", pa.table(row))
    versions = [Path(table.metadata_location)]
    while len(versions) < count:
        append(table, row)
        versions.append(Path(table.metadata_location))
    return versions


def disk_bytes(session: Session) -> int:
    lines = Path(f"/proc/{session.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["read_bytes"])


def processor_ticks() -> tuple[int, int]:
    """All of them, and those that the host of a virtual machine gave to others."""
    ticks = [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]
    return sum(ticks), ticks[-1]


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
    case.database_megabytes = case.db.value("SELECT pg_database_size(current_database())") / 1e6


def measure_sync(case: Linked) -> None:
    before = case.catalog.requests()
    case.sync_seconds = seconds_of(case.db, "CALL iceberg_sync_link('lake')")
    requests = case.catalog.requests() - before
    case.listings, case.loads = requests["listings"], requests["loads"]


def measure_arrival(case: Linked, interval: float) -> None:
    """Two bad moments: a table in a new namespace just after a pass has begun, and another in
    that namespace just after it was listed."""
    before = case.catalog.requests()["passes"]
    wait_until(lambda: case.catalog.requests()["passes"] > before, "a pass", timeout=interval * 10)
    for table in range(case.tables, case.tables + NEW_TABLES):
        start = time.perf_counter()
        case.catalog.resize(table + 1)
        exists = partial(case.db.value, f"SELECT to_regclass('{name_of(table)}')")
        wait_until(exists, "the new table", timeout=interval * 10)
        case.arrival_seconds = max(case.arrival_seconds, time.perf_counter() - start)


def measure_commits(
    cases: Sequence[Linked], results: Sequence[Commits], version: Path, rows: int
) -> None:
    """One round, in which the sizes take turns to share noise.

    Each commit is to a table that neither the connection nor the metadata cache knows.
    """
    commits = min(COMMITS, cases[0].tables)
    chosen = [random.Random(rows).sample(range(case.tables), commits) for case in cases]
    sessions = [case.db.connect() for case in cases]
    for session in sessions:
        session.execute("SELECT flush_metadata_cache()")
    for numbers in zip(*chosen, strict=True):
        for case, session, result, table in zip(cases, sessions, results, numbers, strict=True):
            case.catalog.commit(table, version)
            start = time.perf_counter()
            found = session.query(f"TABLE {name_of(table)}")
            result.visible_ms.append((time.perf_counter() - start) * 1000)
            if len(found) != rows:
                raise AssertionError(f"{name_of(table)} does not show its commit")
    for session, result in zip(sessions, results, strict=True):
        result.disk_bytes += disk_bytes(session)
        session.close()


def settle(case: Linked) -> None:
    """Finishes what autovacuum and the checkpointer do once, in the minutes after a link."""
    case.db.execute("VACUUM (ANALYZE) pg_attribute, pg_class, pg_depend, pg_foreign_table, pg_type")
    case.db.execute("CHECKPOINT")


def read_catalogs(case: Linked) -> None:
    """Brings what a query looks a table up in into the system's file cache.

    The small database is there anyway. Some virtual machines evict whatever is idle for a minute,
    and the large one's queries would then measure their disk.
    """
    paths = case.db.column("""SELECT pg_relation_filepath(oid) FROM pg_class WHERE relname IN
        ('pg_class', 'pg_class_oid_index', 'pg_class_relname_nsp_index', 'pg_attribute',
         'pg_attribute_relid_attnum_index', 'pg_foreign_table', 'pg_foreign_table_relid_index')""")
    data = case.db.postgres.data
    for path in paths:
        for segment in (data / path, *data.glob(f"{path}.*")):
            with segment.open("rb", buffering=0) as file:
                while file.read(1 << 20):
                    pass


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


Line = tuple[str, Callable[[Linked], float], str, bool | None]


def visibility_lines(
    title: str, of: Callable[[Linked], Commits], cases: Sequence[Linked]
) -> list[Line]:
    base = of(cases[0]).p99
    is_met = of(cases[-1]).p99 <= base * 1.2
    return [
        (f"{title}, median ms", lambda c: of(c).percentile(0.5), "", None),
        (f"{title}, kB from disk", lambda c: of(c).disk_kb, "", None),
        (f"{title}, p99 ms", lambda c: of(c).p99, "", None),
        ("Times the smallest's", lambda c: of(c).p99 / base, "1.2", is_met),
    ]


def print_results(cases: Sequence[Linked], interval: float) -> None:
    largest = cases[-1]
    rate = largest.tables / largest.link_seconds
    lines: list[Line] = [
        ("Link, tables/s", lambda c: c.tables / c.link_seconds, "1,000", rate >= 1000),
        ("Link, ms of CPU a table", lambda c: c.link_cpu_seconds * 1000 / c.tables, "", None),
        ("Link, MB", lambda c: c.link_megabytes, "500", largest.link_megabytes < 500),
        ("Size of the database, MB", lambda c: c.database_megabytes, "", None),
        *visibility_lines("Commit to visible", lambda c: c.settled, cases),
        *visibility_lines("Right after linking", lambda c: c.early, cases),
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
    template, first, *later = write_versions(folder / "warehouse", SETTLED_ROUNDS + 2)
    with contextlib.ExitStack() as stack:
        cases = [start_case(stack, folder / str(n), size, template) for n, size in enumerate(sizes)]
        for case in cases:
            measure_link(case)
            measure_sync(case)
        for case in cases:
            case.db.execute("CALL iceberg_link('lake', sync_interval => %s)", [f"{interval} s"])
        measure_commits(cases, [case.early for case in cases], first, rows=2)
        for case in cases:
            settle(case)
        ticks_before, stolen_before = processor_ticks()
        for rows, version in enumerate(later, 3):
            for case in cases:
                read_catalogs(case)
            measure_commits(cases, [case.settled for case in cases], version, rows)
        ticks, stolen = processor_ticks()
        for case in cases:
            measure_arrival(case, interval)
        for case in cases:
            require_linked(case, case.tables + NEW_TABLES)
            case.unlink_seconds = seconds_of(case.db, "CALL iceberg_unlink('lake')")
        print_results(cases, interval)
        share = (stolen - stolen_before) / (ticks - ticks_before)
        print(f"\nThe host took {share:.1%} of the processors' time in the settled rounds.")


def usual(engines: Engines) -> None:
    compare(engines, [1000, 50_000])


def half_a_million(engines: Engines) -> None:
    compare(engines, [1000, 500_000])
