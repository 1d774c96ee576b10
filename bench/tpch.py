"""Sections on TPC-H's tables."""

import random
import statistics

import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import chart, report
from bench.engines import ALL_CPUS, ICEBERG_READERS, Engine, Engines
from bench.events import BEHIND_LATENCY, MOST_MEGABYTES
from bench.measure import Timing, WarmUp, check_against, check_answer
from bench.report import HEAP, OURS, Comparison, verdict
from bench.tables import Table, mirror
from bench.tpch_tables import PRIMARY_KEYS, data_files, iceberg_table
from bench.workloads import Lookup, peak_megabytes, time_lookups, time_statement
from support.duck import connect_duckdb

LOOKUP_COLUMNS = ("l_linenumber", "l_quantity", "l_extendedprice", "l_shipdate", "l_comment")
SCAN_QUERIES = (1, 6)
QUERY_TIMEOUT = 15
QUERY_RUNS = 3
LEAST_MEAN_LEAD, MOST_SLOWDOWN, MOST_GROWTH = 2, 3, 11


def queries() -> dict[int, str]:
    """With the specification's validation parameters, from DuckDB's tpch extension."""
    return dict(connect_duckdb("tpch").execute("FROM tpch_queries()").fetchall())


def _order_lookups(table: Table, count: int) -> list[Lookup]:
    """Of seeded orders, with the answers that Arrow finds in the files."""
    rows = pq.read_table(data_files(table), columns=["l_orderkey", *LOOKUP_COLUMNS])
    lookups = []
    for position in random.Random(1).sample(range(rows.num_rows), count):
        key = rows["l_orderkey"][position].as_py()
        found = rows.filter(pc.equal(rows["l_orderkey"], key)).select(LOOKUP_COLUMNS).to_pylist()
        answer = [tuple(row.values()) for row in found]
        lookups.append(Lookup(LOOKUP_COLUMNS, f"l_orderkey = {key}", answer))
    return lookups


def point_lookup(engines: Engines) -> None:
    local = iceberg_table("lineitem", engines.scale)
    lookups = _order_lookups(local, 3 * engines.runs)
    with Comparison(f"A warm point lookup in lineitem, scale factor {engines.scale:g}") as lines:
        with engines.start([*ICEBERG_READERS, HEAP], local) as started:
            lines.add("Local, inside the TTL", time_lookups(started, local.name, lookups), 10)
        with engines.start([OURS], local, is_fresh=True) as started:
            lines.add("Local, TTL 0", time_lookups(started, local.name, lookups))
        with engines.start(ICEBERG_READERS, remote := mirror(local)) as started:
            timings = time_lookups(started, remote.name, lookups)
            lines.add(f"{BEHIND_LATENCY.capitalize()}, inside the TTL", timings, 10)


def _analyze(ours: Engine, *tables: Table) -> None:
    """Without the queries' time-out. Should it fail, they run without statistics."""
    names = ", ".join(table.name for table in tables)
    sql = f"SET LOCAL statement_timeout = '5min'; ANALYZE {names}"
    report.note_errors("ANALYZE", time_statement({OURS: ours}, sql, 1, WarmUp.NEVER))


def scans(engines: Engines) -> None:
    table, texts = iceberg_table("lineitem", engines.scale), queries()
    names = [OURS, "DuckDB", "ClickHouse", HEAP]
    with Comparison(f"TPC-H Q1 and Q6, scale factor {engines.scale:g}") as lines:
        for cores in range(1, min(2, len(ALL_CPUS)) + 1):
            with engines.start(names, table, cores=cores) as started:
                _analyze(started[OURS], table)
                for number in SCAN_QUERIES:
                    timings = time_statement(started, texts[number], engines.runs)
                    check_against(timings, "DuckDB", HEAP)
                    lines.add(f"Q{number}, {cores} core{'s' * (cores > 1)}", timings, 1)


def _lead(timings: dict[str, Timing], other: str) -> tuple[str, float] | None:
    """How many times faster we are. A time-out on one side makes it a bound, ">" or "<"."""
    ours, theirs = timings[OURS], timings[other]
    if ours.error or theirs.error or not (ours.has_time or theirs.has_time):
        return None
    our_time, their_time = (
        t.median if t.has_time else QUERY_TIMEOUT * 1000 for t in (ours, theirs)
    )
    return "<" if not ours.has_time else "" if theirs.has_time else ">", their_time / our_time


def _print_summary(results: dict[int, dict[str, Timing]]) -> None:
    """A query that we do not finish misses the targets, unless the heap does not either."""
    leads = {
        other: {number: _lead(timings, other) for number, timings in results.items()}
        for other in (HEAP, "DuckDB")
    }
    is_sound = not any(
        timings[OURS].error or (timings[HEAP].has_time and not timings[OURS].has_time)
        for timings in results.values()
    )
    rows = []
    for other, by_query in leads.items():
        exact = [lead[1] for lead in by_query.values() if lead and not lead[0]]
        if exact:
            mean = statistics.geometric_mean(exact)
            target = verdict(f"{LEAST_MEAN_LEAD}", is_sound and mean >= LEAST_MEAN_LEAD)
            work = f"{other}: geometric mean of the {len(exact)} queries that both finish"
            rows.append([work, report.number(mean), target if other == HEAP else ""])
    if known := [(lead[1], lead[0], number) for number, lead in leads[HEAP].items() if lead]:
        worst, bound, number = min(known)
        target = verdict(f"1/{MOST_SLOWDOWN}", is_sound and worst >= 1 / MOST_SLOWDOWN)
        rows.append([f"{HEAP}: the worst query, Q{number}", bound + report.number(worst), target])
    report.print_table("All queries together", ["Beside", "Times faster", "Target"], rows)


def all_queries(engines: Engines) -> None:
    tables = [iceberg_table(name, engines.scale) for name in PRIMARY_KEYS]
    names, runs = [OURS, HEAP, "DuckDB"], min(engines.runs, QUERY_RUNS)
    results, rows = {}, []
    with engines.start(names, *tables, timeout=QUERY_TIMEOUT) as started:
        _analyze(started[OURS], *tables)
        for table in tables:
            time_statement(started, f"SELECT count(*) FROM {table.name}", 1, WarmUp.NEVER)
        for number, sql in queries().items():
            results[number] = timings = time_statement(started, sql, runs, WarmUp.NEVER)
            check_against(timings, "DuckDB", HEAP)
            leads = (_lead(timings, other) for other in names[1:])
            cells = [lead[0] + report.number(lead[1]) if lead else "" for lead in leads]
            rows.append([f"Q{number}", *map(report.cell, timings.values()), *cells])
    title = (
        f"TPC-H, scale factor {engines.scale:g}, {engines.cores} core{'s' * (engines.cores > 1)}"
    )
    header = ["ms", *names, "Times faster than the heap", "Than DuckDB"]
    report.print_table(title, header, rows)
    _print_summary(results)
    if engines.chart:
        by_label = {f"Q{number}": timings for number, timings in results.items()}
        engines.chart.write_text(chart.draw(title, by_label))
    for number, timings in results.items():
        report.note_errors(f"Q{number}", timings)


def _peak(engines: Engines, table: Table, sql: str) -> tuple[float, Timing]:
    """On one core, where the whole query runs in one process."""
    with engines.start([OURS], table, cores=1, timeout=600) as started:
        peak, run = peak_megabytes(started[OURS], lambda engine: engine.call("query", sql))
    return peak, Timing([run])


def growth(engines: Engines) -> None:
    """Q1 and Q6 at the scale factor and at ten times that."""
    texts, rows, results = queries(), [], {}
    scales = (engines.scale, engines.scale * 10)
    for number in SCAN_QUERIES:
        times, peaks = [], []
        for scale in scales:
            table = iceberg_table("lineitem", scale)
            with engines.start([OURS, "DuckDB"], table, timeout=600) as started:
                timings = time_statement(started, texts[number], engines.runs)
            peak, timings["its memory run"] = _peak(engines, table, texts[number])
            check_against(timings, "DuckDB")
            results[f"Q{number} at scale factor {scale:g}"] = timings
            times.append(timings[OURS])
            peaks.append(peak)
        factor = report.ratio(times[1], times[0])
        target = verdict(f"at most {MOST_GROWTH}", None if not factor else factor <= MOST_GROWTH)
        rows.append([f"Q{number}, ms", *map(report.cell, times), report.ratio_cell(factor), target])
        target = verdict(f"under {MOST_MEGABYTES} MB", max(peaks) < MOST_MEGABYTES)
        sizes = map(report.number, (*peaks, peaks[1] / peaks[0]))
        rows.append([f"Q{number}, peak MB", *sizes, target])
    header = ["", *(f"Scale factor {scale:g}" for scale in scales), "Ratio", "Target"]
    report.print_table(f"{OURS} on ten times the rows", header, rows)
    for work, timings in results.items():
        report.note_errors(work, timings)


def memory(engines: Engines) -> None:
    rows = []
    for scale in (engines.scale, engines.scale * 3):
        table = iceberg_table("lineitem", scale)
        columns = pq.read_schema(data_files(table)[0]).names
        # The filter keeps an engine from answering out of the manifests' bounds.
        sql = (
            f"SELECT count(*), {', '.join(f'max({name})' for name in columns)} FROM lineitem"
            " WHERE l_linenumber <> 3"
        )
        peak, timing = _peak(engines, table, sql)
        (answer,) = timing.runs[0].rows
        with engines.start(["DuckDB"], table, cores=len(ALL_CPUS)) as started:
            check_answer(OURS, answer, *started["DuckDB"].call("query", sql).rows)
        rows.append([f"{scale:g}", f"{answer[0]:,}", f"{peak:.0f}"])
    title = "A new backend's own memory while it reads every column of lineitem"
    report.print_table(title, ["Scale factor", "Rows", "Peak MB"], rows)
