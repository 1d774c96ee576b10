"""Measurements that several sections make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from bench.engines import Backend, Engine
from bench.event_tables import Events, facts
from bench.measure import PeakMemory, Run, Timing, WarmUp, check_runs, time_queries
from support.database import Row


@dataclass(frozen=True)
class Lookup:
    """A query that PyIceberg can run too, with its right answer."""

    columns: Sequence[str]
    condition: str
    rows: Sequence[Row]

    def run(self, table: str, engine: Engine) -> Run:
        return engine.call("select", table, self.columns, self.condition)


def event_lookup(events: Events, key: int, with_hour: bool = True) -> Lookup:
    """With its hour, the partition narrows the search too. Otherwise only the bounds of id do."""
    condition = f"id = {key}"
    if with_hour:
        start, end = (time.isoformat() for time in events.hour_range(key))
        condition += f" AND event_time >= '{start}' AND event_time < '{end}'"
    return Lookup(("user_id", "kind", "amount"), condition, [facts(key)])


def time_lookups(
    engines: Mapping[str, Engine],
    table: str,
    lookups: Sequence[Lookup],
    before_run: Callable[[int], None] | None = None,
) -> dict[str, Timing]:
    """Each is warm from an untimed run, unless `before_run` changes the table."""

    def run(engine: Engine, number: int) -> Run:
        return lookups[number].run(table, engine)

    queries = {name: partial(run, engine) for name, engine in engines.items()}
    warm_up = WarmUp.NEVER if before_run else WarmUp.EACH_RUN
    timings = time_queries(queries, len(lookups), warm_up, before_run)
    check_runs(timings, lambda number: lookups[number].rows)
    return timings


def time_statement(
    engines: Mapping[str, Engine], sql: str, runs: int, warm_up: WarmUp = WarmUp.ONCE
) -> dict[str, Timing]:
    def run(engine: Engine, _: int) -> Run:
        return engine.call("query", sql)

    return time_queries({n: partial(run, engine) for n, engine in engines.items()}, runs, warm_up)


def peak_megabytes(engine: Engine, work: Callable[[Engine], Run]) -> tuple[float, Run]:
    """The memory of a new backend that opens its tables and does the work."""
    assert isinstance(engine, Backend)
    with PeakMemory(engine.session.pid) as peak:
        run = work(engine)
    return peak.megabytes, run
