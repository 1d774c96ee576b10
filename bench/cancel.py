"""How soon a cancel takes effect, in each phase of a query."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from functools import partial

from bench import events, report
from bench.engines import Backend, Engines
from bench.measure import check_answer
from bench.report import OURS
from bench.tables import cached_data
from support import CHECKOUT, long_work
from support.database import Database, Session
from support.freshness import in_background, set_ttl
from support.libraries import build_library, resolver_environment
from support.long_work import Work, is_cancelled
from support.postgres import Postgres
from support.process import run
from support.proxy import Proxy
from support.writable import WritableTables

ROWS = 10_000_000
TARGET_MS = 100
WAITED_MS = 300
HEADER = ["ms", "Query", "Longest gap", "Slowest cancel", "Target", "The gap is in"]


def cancel_after(session: Session, sql: str, milliseconds: int) -> float | None:
    """How long after the cancel the connection was free again; None if the query came first."""
    session.execute("BEGIN")
    start = time.perf_counter()
    was_cancelled = is_cancelled(session, sql, milliseconds)
    elapsed = (time.perf_counter() - start) * 1000
    session.execute("ROLLBACK")
    return elapsed - milliseconds if was_cancelled else None


def verdict(*milliseconds: float) -> str:
    return report.verdict(f"{TARGET_MS}", max(milliseconds) <= TARGET_MS)


def innermost_functions(offsets: list[str]) -> str:
    if not offsets:
        return "PostgreSQL"
    names = run(["addr2line", "-f", "-e", CHECKOUT / "iceberg_fdw.so", *offsets[:2]]).splitlines()
    return ", from ".join(names[::2])


def measure(engines: Engines, session: Session, work: Work) -> list[str]:
    """One run under the probe, and then cancels spread over the time that it took."""
    flush = partial(engines.db.execute, "SELECT flush_metadata_cache()")
    flush()
    session.execute(work.settings)
    session.execute("SET jit = off")  # PostgreSQL does not interrupt its own compiler
    session.execute("SELECT public.probe_start()")
    start = time.perf_counter()
    found = session.row(work.sql)
    took = (time.perf_counter() - start) * 1000
    gap, *offsets = session.value("SELECT public.probe_stop()").split()
    check_answer(work.name, found, (work.answer,))
    delays = []
    for number in range(engines.runs):
        flush()
        delays.append(
            cancel_after(session, work.sql, int(took * (number + 0.5) / engines.runs) + 1)
        )
    slowest = max((delay for delay in delays if delay is not None), default=None)
    figures = ("" if ms is None else report.number(ms) for ms in (took, float(gap), slowest))
    return [work.name, *figures, verdict(float(gap), slowest or 0), innermost_functions(offsets)]


def metadata_lines(engines: Engines) -> Iterator[list[str]]:
    for shape, name in [
        (
            events.LONG_HISTORY,
            "Metadata of {0.commits:,} snapshots, and a manifest of 80,000 files",
        ),
        (events.MANY_FILES, "Planning {0.files:,} files"),
    ]:
        table = shape.table()
        with engines.start([OURS], table) as started:
            backend = started[OURS]
            assert isinstance(backend, Backend)
            backend.attach()
            session = backend.session
            sql = f"SELECT count(*) FROM {table.name} WHERE id = {shape.probes()[0]}"
            work = Work(name.format(shape), table.name, sql, 1, "SELECT")
            yield measure(engines, session, work)
            for view in ("files", "partitions"):
                sql = f'SELECT sum(record_count) FROM "{table.name}${view}"'
                rows = shape.files * shape.rows_per_file
                listing = dataclasses.replace(work, name=f"Its `${view}`", sql=sql, answer=rows)
                yield measure(engines, session, listing)


def data_lines(engines: Engines) -> Iterator[list[str]]:
    rows = round(ROWS * engines.scale)
    recipe = f"{rows} {long_work.LAYOUT_VERSION}"
    for name, write in long_work.WRITERS.items():
        engines.foreign_table(name, cached_data(name, recipe, partial(write, rows)))
    for work in long_work.all_work(rows):
        with contextlib.closing(engines.session()) as session:
            yield measure(engines, session, work)


def writing_lines(engines: Engines) -> Iterator[list[str]]:
    rows = round(ROWS * engines.scale) // 5
    tables = WritableTables(engines.db, engines.scratch / "written")
    columns = {"id": "long", "name": "string"}
    tables.create("plain", columns)
    tables.create("ordered", columns, partition_by=["bucket[8](id)"], sorted_by=["name"])
    source = f"SELECT n, 'customer-' || n * {long_work.SHUFFLE}::bigint % {rows}"
    source += f" FROM (SELECT generate_series(1, {rows}) n) numbers"
    for name, table, statement, count in [
        (f"Inserting {rows:,} rows", "plain", f"INSERT INTO plain {source}", rows),
        ("The same, partitioned and sorted", "ordered", f"INSERT INTO ordered {source}", rows),
        (
            "Updating half of them",
            "ordered",
            "UPDATE ordered SET id = id WHERE id % 2 = 0",
            rows // 2,
        ),
    ]:
        sql = f"WITH changed AS ({statement} RETURNING 1) SELECT count(*) FROM changed"
        with contextlib.closing(engines.session()) as session:
            yield measure(engines, session, Work(name, table, sql, count))


def waiting_lines(engines: Engines) -> Iterator[list[str]]:
    """On a server of their own, which has a name that never resolves."""
    catalog = Proxy(0)
    environment = resolver_environment(engines.scratch)
    with (
        contextlib.ExitStack() as stack,
        Postgres(engines.scratch / "waiting", env=environment) as postgres,
        Database(postgres) as db,
    ):
        stack.callback(catalog.stop)
        for name, uri in [("silent", catalog.url), ("unresolved", "http://slow.test")]:
            db.create_server(name, uri=uri, metadata_views="none")
            db.create_foreign_table(name, "id bigint", name)

        def line(name: str, table: str = "silent") -> list[str]:
            delays = [cancel_after(db, f"TABLE {table}", WAITED_MS) for _ in range(engines.runs)]
            slowest = max(delay for delay in delays if delay is not None)
            return [name, "", "", report.number(slowest), verdict(slowest), ""]

        yield line("Waiting for DNS", "unresolved")
        catalog.fail(503, headers={"retry-after": "10"})
        yield line("Waiting to retry")
        catalog.reset()
        gate = catalog.hold()
        catalog.fail(503)
        yield line("Waiting for a reply")
        gate.reached.clear()
        loader = set_ttl(db.connect())
        loading = in_background(is_cancelled, loader, "TABLE silent")
        gate.wait_until_reached()
        set_ttl(db)
        yield line("Waiting for another connection's load")
        loader.connection.cancel()
        loading.result()


def latency(engines: Engines) -> None:
    probe = build_library("interrupt_probe", engines.scratch)
    for name, result in [("probe_start", "void"), ("probe_stop", "text")]:
        engines.db.execute(f"CREATE FUNCTION {name}() RETURNS {result} AS '{probe}' LANGUAGE C")
    parts = (waiting_lines, metadata_lines, data_lines, writing_lines)
    lines = [line for part in parts for line in part(engines)]
    title = "The longest CPU time without a check for interrupts, and the slowest of"
    report.print_table(f"{title} {engines.runs} cancels, with cold caches", HEADER, lines)
