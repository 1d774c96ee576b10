"""Timing, memory sampling and the tables that show them."""

import re
import statistics
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from support.database import Row

# Gets the number of the run, so that each run can look up another key.
Query = Callable[[int], Sequence[Row]]


@dataclass
class Timing:
    milliseconds: list[float]
    answers: list[list[Row]]

    @property
    def median(self) -> float:
        return statistics.median(self.milliseconds)


def time_queries(queries: Mapping[str, Query], runs: int) -> dict[str, Timing]:
    """Makes every run once to warm up, then once timed. The queries take turns, to share noise."""
    timings = {name: Timing([], []) for name in queries}
    for is_timed in (False, True):
        for run in range(runs):
            for name, query in queries.items():
                start = time.perf_counter()
                rows = query(run)
                elapsed = time.perf_counter() - start
                if is_timed:
                    timings[name].milliseconds.append(elapsed * 1000)
                    timings[name].answers.append(sorted(rows))
    return timings


def check_answer(name: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"Wrong answer from {name}:\n{str(found)[:500]}\nExpected:\n{str(expected)[:500]}")


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, ready for docs/performance.md."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{title}\n")
    for first, *others in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)


def print_timings(title: str, timings: Mapping[str, Timing]) -> None:
    """Ratios are to the first timing."""
    base = next(iter(timings.values())).median
    rows = [
        [
            name,
            f"{timing.median:.2f}",
            f"{min(timing.milliseconds):.2f}",
            f"{max(timing.milliseconds):.2f}",
            f"{timing.median / base:.2f}",
        ]
        for name, timing in timings.items()
    ]
    print_table(title, ["", "median ms", "min", "max", "time / first row"], rows)


def compare(title: str, queries: Mapping[str, Query], runs: int) -> None:
    """Times queries that must all give the same rows."""
    timings = time_queries(queries, runs)
    first, *others = timings
    for name in others:
        check_answer(f"{first} or {name}", timings[first].answers, timings[name].answers)
    print_timings(title, timings)


class PeakMemory:
    """The most private memory that a process holds during a `with` block, in MB.

    Shared memory and mapped files do not count. Linux keeps a peak only for the total, so this is
    the larger of two lower bounds: samples, and that peak less the other two parts.
    """

    def __init__(self, pid: int) -> None:
        self.megabytes = 0.0
        self._status = Path(f"/proc/{pid}/status")
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample_until_done)

    def _sample(self) -> None:
        sizes = {k: int(v) for k, v in re.findall(r"(\w+):\s+(\d+) kB", self._status.read_text())}
        private = max(sizes["RssAnon"], sizes["VmHWM"] - sizes["RssShmem"] - sizes["RssFile"])
        self.megabytes = max(self.megabytes, private / 1024)

    def _sample_until_done(self) -> None:
        while not self._done.wait(0.002):
            self._sample()

    def __enter__(self) -> "PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()
        self._sample()
