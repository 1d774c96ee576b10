"""Sections on tables with many files and snapshots, where the work is metadata and requests."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial

from bench import event_tables, report
from bench.engines import ICEBERG_READERS, Engine, Engines
from bench.event_tables import Events, facts
from bench.measure import (
    Run,
    Timing,
    WarmUp,
    check_against,
    check_answer,
    check_runs,
    time_queries,
)
from bench.report import OURS, Comparison, verdict
from bench.store import CATALOG, CATALOG_WITHOUT_ETAGS, LATENCY
from bench.tables import Table, mirror
from bench.workloads import Lookup, event_lookup, peak_megabytes, time_lookups

STREAMING = Events("streaming", 2_880, 17_000, 100, later_commits=5)
LONG_HISTORY = Events("long_history", 86_400, 86_400, 5, is_sparse=True)
MANY_FILES = Events(
    "many_files",
    100,
    100_000,
    5,
    seconds_per_commit=3600,
    is_remote=False,
    merges=False,
    is_sparse=True,
)
SMALL_FILES = Events("small_files", 200, 1_000, 1_000)

BEHIND_LATENCY = f"behind {LATENCY * 1000:g} ms of latency"
SHORT_HISTORY = 10
COLD_RUNS = 3
MOST_MEGABYTES = 200
MOST_SLOWDOWN = 1.2


def scaled(events: Events, scale: float) -> Events:
    commits = max(2 * SHORT_HISTORY, round(events.commits * scale))
    files = max(commits, round(events.files * scale))
    return dataclasses.replace(events, commits=commits, files=files)


def _describe(events: Events) -> str:
    return f"{events.files:,} files and {events.commits:,} snapshots"


def _lookups(events: Events, count: int, with_hour: bool = True) -> list[Lookup]:
    return [event_lookup(events, key, with_hour) for key in events.probes()[:count]]


def _after_commits(
    engines: Engines, events: Events, started: dict[str, Engine]
) -> dict[str, Timing]:
    """Each run publishes a commit and looks up a row of it, so a stale answer is a wrong one."""
    table = events.table()
    commits = range(events.commits + 1, events.commits + 1 + events.later_commits)
    keys = [events.ids(events.files_after(commit) - 1)[0] for commit in commits]

    def publish(run: int) -> None:
        engines.store.publish(dataclasses.replace(table, version=commits[run]))

    lookups = [event_lookup(events, key) for key in keys[: engines.runs]]
    return time_lookups(started, table.name, lookups, publish)


def _inspection(
    started: dict[str, Engine], runs: int, sql: str, *pyiceberg: str | int
) -> dict[str, Timing]:
    method, *arguments = pyiceberg
    queries = {
        OURS: lambda _: started[OURS].call("query", sql),
        "PyIceberg": lambda _: started["PyIceberg"].call(str(method), *arguments),
    }
    timings = time_queries(queries, runs)
    check_against(timings, "PyIceberg")
    return timings


def streaming(engines: Engines) -> None:
    events = scaled(STREAMING, engines.scale)
    table, name = events.table(), events.name
    lookups = _lookups(events, 3 * engines.runs)
    files = f'SELECT count(*), sum(record_count), sum(file_size_in_bytes) FROM "{name}$files"'
    partitions = (
        f'SELECT record_count, file_count, total_size FROM "{name}$partitions"'
        " ORDER BY total_size DESC LIMIT 5"
    )
    with Comparison(f"A streaming table of {_describe(events)}, {BEHIND_LATENCY}") as lines:
        with engines.start(ICEBERG_READERS, table) as started:
            lines.add("Warm lookup, inside the TTL", time_lookups(started, name, lookups), 10)
            inspect = partial(_inspection, started, engines.runs)
            lines.add("Sum of `$files`", inspect(files, "sum_files", name), 1)
            ranking = inspect(partitions, "largest_partitions", name, 5)
            lines.add("Ranking of `$partitions`", ranking, 1)
        with engines.start(ICEBERG_READERS, table, is_fresh=True) as started:
            lines.add("Warm lookup, TTL 0", time_lookups(started, name, lookups[: engines.runs]))
            lines.add("First query after a commit", _after_commits(engines, events, started), 3)
        with engines.start(ICEBERG_READERS, local := mirror(table)) as started:
            timings = time_lookups(started, local.name, lookups)
            lines.add("Warm lookup in local files, inside the TTL", timings, 10)


def snapshots(engines: Engines) -> None:
    """A long history beside the same files with a short one."""
    events = scaled(LONG_HISTORY, engines.scale)
    long = events.table()
    short = event_tables.expired(long, SHORT_HISTORY)
    lookups = _lookups(events, 3 * engines.runs)
    rows = []

    peaks, firsts = [], []
    for table in (long, short):
        engines.db.execute("SELECT flush_metadata_cache()")
        with engines.start([OURS], table) as started:
            peak, run = peak_megabytes(started[OURS], partial(lookups[0].run, table.name))
            check_answer(table.name, *run.rows, *lookups[0].rows)
            firsts.append(sum(part.milliseconds for part in [*started[OURS].attaching, run]))
            peaks.append(peak)
    small = verdict(f"under {MOST_MEGABYTES} MB", peaks[0] < MOST_MEGABYTES)
    for work, (a, b), target in (("peak MB", peaks, small), ("ms", firsts, "")):
        rows.append([f"First query, {work}", *map(report.number, (a, b, a / b)), target])

    failed = {}
    for work, is_fresh, catalog in (
        ("Warm lookup inside the TTL, ms", False, CATALOG),
        ("TTL 0, catalog with ETags, ms", True, CATALOG),
        ("TTL 0, catalog that ignores ETags, ms", True, CATALOG_WITHOUT_ETAGS),
    ):
        with engines.start([OURS], long, short, is_fresh=is_fresh, catalog=catalog) as started:
            timings = _in_both(
                started[OURS], lookups[: engines.runs if is_fresh else None], long, short
            )
        slowdown = report.ratio(*timings.values())
        is_met = None if slowdown is None else slowdown <= MOST_SLOWDOWN
        target = "" if is_fresh else verdict(f"at most {MOST_SLOWDOWN}", is_met)
        rows.append(
            [work, *map(report.cell, timings.values()), report.ratio_cell(slowdown), target]
        )
        failed[work] = timings

    header = ["", f"{events.commits:,} snapshots", f"{SHORT_HISTORY} snapshots", "Ratio", "Target"]
    report.print_table(f"{OURS} on the same {events.files:,} files, {BEHIND_LATENCY}", header, rows)
    for work, timings in failed.items():
        report.note_errors(work, timings)


def _in_both(engine: Engine, lookups: list[Lookup], *tables: Table) -> dict[str, Timing]:
    def run(table: Table, number: int) -> Run:
        return lookups[number].run(table.name, engine)

    queries = {table.name: partial(run, table) for table in tables}
    timings = time_queries(queries, len(lookups), WarmUp.EACH_RUN)
    check_runs(timings, lambda number: lookups[number].rows)
    return timings


def _time_cold(
    engines: Engines, names: Sequence[str], table: Table, work: Callable[[Engine], Run]
) -> dict[str, Timing]:
    def run(name: str, _: int) -> Run:
        return engines.cold(name, table, work)

    queries = {name: partial(run, name) for name in names}
    return time_queries(queries, min(engines.runs, COLD_RUNS), WarmUp.NEVER)


def planning(engines: Engines) -> None:
    """No manifest can be skipped and one tiny file is read, so the time is that of planning."""
    events = scaled(MANY_FILES, engines.scale)
    table = events.table()
    lookups = _lookups(events, engines.runs, with_hour=False)
    with Comparison(f"Planning over {events.files:,} local files") as lines:
        cold = _time_cold(engines, ICEBERG_READERS, table, partial(lookups[0].run, table.name))
        check_runs(cold, lambda _: lookups[0].rows)
        lines.add("Cold", cold, 2)
        with engines.start(ICEBERG_READERS, table) as started:
            lines.add("Warm", time_lookups(started, table.name, lookups), 10)


def cold_scan(engines: Engines) -> None:
    events = scaled(SMALL_FILES, engines.scale)
    sql = f"SELECT count(*), sum(user_id), sum(amount) FROM {events.name}"
    users, _, amounts = zip(*map(facts, range(events.files * events.rows_per_file)), strict=True)
    expected = [(len(users), sum(users), sum(amounts))]

    def scan(engine: Engine) -> Run:
        run = engine.call("query", sql)
        if run.requests < events.files:
            raise AssertionError(f"not cold: {run.requests} requests for {events.files} files")
        return run

    timings = _time_cold(engines, [OURS, "DuckDB", "ClickHouse"], events.table(), scan)
    check_runs(timings, lambda _: expected)
    with Comparison(f"A cold scan of {events.files:,} small files, {BEHIND_LATENCY}") as lines:
        lines.add("Beside DuckDB", {name: timings[name] for name in (OURS, "DuckDB")}, 1)
        lines.add("Beside ClickHouse", {name: timings[name] for name in (OURS, "ClickHouse")})
