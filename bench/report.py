"""Results as Markdown tables, ready for docs/performance.md."""

import statistics
from collections.abc import Mapping, Sequence

from bench.measure import Timing

OURS, HEAP = "iceberg_fdw", "Heap"

# Errors and wrong answers of the whole run, which decide its exit status.
failures: list[str] = []


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{title}\n")
    for first, *others in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)


def note_failure(what: str, error: str) -> None:
    failures.append(what)
    print(f"\nFailed: {what}: {' '.join(error.split()):.600}", flush=True)


def note_errors(work: str, timings: Mapping[str, Timing]) -> None:
    for name, timing in timings.items():
        if timing.error:
            note_failure(f"{work}, {name}", timing.error)


def number(value: float) -> str:
    decimals = 0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3
    return f"{value:,.{decimals}f}"


def cell(timing: Timing | None) -> str:
    """Milliseconds, and in brackets the requests of a run if it made any."""
    if timing is None:
        return ""
    if timing.error:
        return "failed"
    if timing.timed_out_after:
        return f"over {timing.timed_out_after:g} s"
    requests = statistics.median_low(run.requests for run in timing.runs)
    return number(timing.median) + (f" ({requests:,})" if requests else "")


def ratio(over: Timing, under: Timing) -> float | None:
    return over.median / under.median if over.has_time and under.has_time else None


def ratio_cell(value: float | None) -> str:
    return "" if value is None else number(value)


def verdict(target: str, is_met: bool | None) -> str:
    return f"{target}: {'not measured' if is_met is None else 'met' if is_met else 'missed'}"


class Comparison:
    """A table with a line for each kind of work, printed when the `with` block ends."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._lines: list[tuple[str, Mapping[str, Timing], float | None]] = []

    def add(self, work: str, timings: Mapping[str, Timing], target: float | None = None) -> None:
        """The target is how many times faster than the fastest Iceberg peer we should be."""
        self._lines.append((work, timings, target))

    def __enter__(self) -> "Comparison":
        return self

    def __exit__(self, *_error: object) -> None:
        names = list({name: None for _, timings, _ in self._lines for name in timings})
        rows = []
        for work, timings, target in self._lines:
            peers = [timing for name, timing in timings.items() if name not in (OURS, HEAP)]
            leads = [ratio(peer, timings[OURS]) for peer in peers]
            lead = min((lead for lead in leads if lead is not None), default=None)
            judged = ""
            if target:
                judged = verdict(f"{target:g}", None if lead is None else lead >= target)
                judged += " (a peer failed)" if any(peer.error for peer in peers) else ""
            rows.append([work, *(cell(timings.get(n)) for n in names), ratio_cell(lead), judged])
        if rows:
            print_table(self._title, ["ms", *names, "Times faster", "Target"], rows)
        for work, timings, _ in self._lines:
            note_errors(work, timings)
