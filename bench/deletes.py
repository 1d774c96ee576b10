"""Sections on what deletes cost, in tables that Spark wrote."""

import json
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import psycopg

from bench import delete_tables, report
from bench.engines import Engines
from bench.measure import PeakMemory, Run, check_answer, time_queries, timed
from bench.tables import cached_data
from support import spark
from support.database import Report, Row

LABELS = {
    "clean": "no deletes",
    "positions": "position deletes",
    "vectors": "deletion vectors",
    "equality": "equality deletes",
}
TARGETS = {"positions": 1.3, "vectors": 1.3, "equality": 2}

# Equality deletes go by id, so they have to decode that column whether or not it is summed.
SUMMED = {"With the key": ("id", "a", "b"), "Without it": ("a", "b", "c")}


def spark_tables(engines: Engines, kind: str, size: int) -> dict[str, Row]:
    """Creates a foreign table for each table of that kind, and returns their right answers."""
    script = Path(delete_tables.__file__)
    write = partial(spark.run_script, script, kind, str(size))
    folder = cached_data(kind, f"{size} {spark.recipe(script)}", write)
    answers = json.loads((folder / "answers.json").read_text())
    return {engines.foreign_table(t, folder / "db" / t): tuple(row) for t, row in answers.items()}


def overhead(engines: Engines) -> None:
    rows = round(6_000_000 * engines.scale)
    answers = spark_tables(engines, "one_percent", rows)
    session = engines.session(ttl="1h")

    def query(columns: Sequence[str], table: str, _: int) -> Run:
        sums = ", ".join(f"sum({name})" for name in columns)
        run = timed(lambda: session.query(f"SELECT count(*), {sums} FROM {table}"))
        count, *totals = answers[table]
        expected = (totals[delete_tables.COLUMNS.index(name)] for name in columns)
        check_answer(table, run.rows[0], (count, *expected))
        return run

    lines = []
    for label, columns in SUMMED.items():
        queries = {table: partial(query, columns, table) for table in LABELS}
        timings = time_queries(queries, 3 * engines.runs)
        for table, timing in timings.items():
            ratio = report.ratio(timing, timings["clean"])
            most = TARGETS.get(table)
            target = report.verdict(f"{most}", ratio <= most if ratio else None) if most else ""
            cells = [report.cell(timing), report.ratio_cell(ratio), target]
            lines.append([f"{label}: {LABELS[table]}", *cells])
        report.note_errors("deletes", timings)
    title = f"A sum over three columns of {rows:,} rows, 1% of them deleted"
    report.print_table(title, ["", "ms", "Ratio to no deletes", "Target"], lines)


def equality_memory(engines: Engines) -> None:
    """The scan may be refused for going over iceberg_fdw.max_delete_memory, which is shown."""
    keys = round(10_000_000 * engines.scale)
    ((table, expected),) = spark_tables(engines, "many_keys", keys).items()
    session = engines.session()
    start = time.perf_counter()
    with PeakMemory(session.pid) as peak:
        try:
            check_answer(table, session.row(delete_tables.SUMS.format(table=table)), expected)
            refusal = None
        except psycopg.errors.ConfigurationLimitExceeded as error:
            refusal = Report.of(error.diag)
    seconds = f"{time.perf_counter() - start:.2f}"
    limit = session.value("SHOW iceberg_fdw.max_delete_memory")
    report.print_table(
        f"A new backend's own memory with {keys:,} bigint keys in equality deletes",
        ["outcome", "max_delete_memory", "peak MB", "seconds"],
        [["refused" if refusal else "right rows", limit, f"{peak.megabytes:.0f}", seconds]],
    )
    if refusal:
        print(f"\n{refusal}")
