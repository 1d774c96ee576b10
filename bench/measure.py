"""Timing, the comparison of answers, and memory sampling."""

import enum
import math
import re
import statistics
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from support.database import Row

# An engine makes no further run of a measurement once its runs have taken this long.
BUDGET_SECONDS = 3


@dataclass
class Run:
    milliseconds: float
    rows: Sequence[Row]
    requests: int = 0  # to the store


# Gets the number of the run, so that each run can look up another key.
Query = Callable[[int], Run]


class TimedOut(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class WarmUp(enum.Enum):
    NEVER = enum.auto()
    ONCE = enum.auto()
    EACH_RUN = enum.auto()


@dataclass
class Timing:
    """One engine's runs. After an error or a time-out it has no time."""

    runs: list[Run] = field(default_factory=list)
    error: str | None = None
    timed_out_after: float | None = None

    @property
    def has_time(self) -> bool:
        return self.error is None and self.timed_out_after is None

    @property
    def median(self) -> float:
        return statistics.median(run.milliseconds for run in self.runs)


def timed(work: Callable[[], Sequence[Row]]) -> Run:
    start = time.perf_counter()
    rows = work()
    return Run((time.perf_counter() - start) * 1000, rows)


def time_queries(
    queries: Mapping[str, Query],
    runs: int,
    warm_up: WarmUp = WarmUp.ONCE,
    before_run: Callable[[int], None] | None = None,
) -> dict[str, Timing]:
    """The queries take turns, to share noise. One that fails leaves the others running."""
    timings = {name: Timing() for name in queries}
    seconds = dict.fromkeys(queries, 0.0)
    for run in range(runs):
        if before_run:
            before_run(run)
        for name, timing in timings.items():
            if not timing.has_time or seconds[name] > BUDGET_SECONDS:
                continue
            try:
                if warm_up is WarmUp.EACH_RUN or (warm_up is WarmUp.ONCE and run == 0):
                    queries[name](run)
                timing.runs.append(queries[name](run))
                seconds[name] += timing.runs[-1].milliseconds / 1000
            except TimedOut as timeout:
                timing.timed_out_after = timeout.seconds
            except Exception as error:
                timing.error = f"{type(error).__name__}: {error}"
    return timings


def same_rows(found: Sequence[Row], expected: Sequence[Row]) -> bool:
    """In any order. Exact, except where one engine computes in floating point."""

    def in_order(rows: Sequence[Row]) -> list[object]:
        ordered = sorted(rows, key=lambda row: [(value is None, value) for value in row])
        return [value for row in ordered for value in row]

    def same(a: object, b: object) -> bool:
        if None not in (a, b) and float in (type(a), type(b)):
            return math.isclose(float(str(a)), float(str(b)), rel_tol=1e-9)
        return a == b

    has_shape = list(map(len, found)) == list(map(len, expected))
    return has_shape and all(map(same, in_order(found), in_order(expected)))


def check_answer(name: str, found: Row, expected: Row) -> None:
    if not same_rows([found], [expected]):
        raise AssertionError(f"wrong answer from {name}: {found!s:.300}, not {expected!s:.300}")


def check_runs(timings: Mapping[str, Timing], expected: Callable[[int], Sequence[Row]]) -> None:
    """A wrong answer becomes that engine's error."""
    for timing in timings.values():
        for number, run in enumerate(timing.runs):
            if not same_rows(run.rows, right := expected(number)):
                timing.error = f"wrong answer: {run.rows!s:.200}, not {right!s:.200}"


def check_against(timings: Mapping[str, Timing], *references: str) -> None:
    """For runs that all have one answer: that of the first of the references to give any."""
    if answered := [timings[name] for name in references if timings[name].runs]:
        check_runs(timings, lambda _: answered[0].runs[0].rows)
        return
    for timing in timings.values():
        if timing.has_time:
            timing.error = "no other engine has an answer to compare with"


class PeakMemory:
    """The most private memory that a process holds during a `with` block, in MB.

    Shared memory and mapped files do not count. Linux keeps a peak only for the total, so this is
    the larger of two lower bounds: samples, and that peak less the other two parts.
    """

    def __init__(self, pid: int, seconds_apart: float = 0.002) -> None:
        self.megabytes = 0.0
        self._seconds_apart = seconds_apart
        self._status = Path(f"/proc/{pid}/status")
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample_until_done)

    def _sample(self) -> None:
        sizes = {k: int(v) for k, v in re.findall(r"(\w+):\s+(\d+) kB", self._status.read_text())}
        private = max(sizes["RssAnon"], sizes["VmHWM"] - sizes["RssShmem"] - sizes["RssFile"])
        self.megabytes = max(self.megabytes, private / 1024)

    def _sample_until_done(self) -> None:
        while not self._done.wait(self._seconds_apart):
            self._sample()

    def __enter__(self) -> "PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()
        self._sample()
