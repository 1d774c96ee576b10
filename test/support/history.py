"""A recorded history of commits, reads and catalog replies, and the contract's points as checks.

Each commit adds one row, so a table's *version* is its row count. Times are time.monotonic(), taken
outside PostgreSQL: a check may assume only what certainly happened before or after something else.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

# EXPLAIN rounds a pointer's age to a microsecond.
ROUNDING = 1e-6

REFUSALS = {"28000", "42501"}
OUTAGES = {"08001", "08006"}


@dataclass
class Commit:
    table: str
    version: int
    began: float
    acknowledged: float = math.inf


@dataclass(frozen=True)
class Reply:
    """A pointer that the proxy passed on."""

    table: str
    role: str  # whose token the request had
    received: float  # when the request was
    version: int
    snapshot: str


@dataclass(frozen=True)
class Scan:
    """The rows that a scan returned, and what it says of itself."""

    version: int
    snapshot: str
    source: str
    age: float
    ttl: float


@dataclass(frozen=True)
class Read:
    """A statement that scans one table more than once."""

    table: str
    role: str
    ttl: float
    stale_if_error: float
    began: float
    ended: float
    scans: tuple[Scan, ...]  # none if it failed
    sqlstate: str | None
    warned: bool
    held: "Read | None"  # the first read of its REPEATABLE READ transaction, if it is a later one

    @property
    def version(self) -> int:
        return min(scan.version for scan in self.scans)

    @property
    def is_stale(self) -> bool:
        return self.scans[0].source == "stale"


@dataclass(frozen=True)
class CatchUp:
    """A refresh, flush or wait that returned."""

    table: str
    kind: str
    began: float
    ended: float
    snapshot: str | None


@dataclass
class History:
    commits: list[Commit] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    catch_ups: list[CatchUp] = field(default_factory=list)

    def copy(self) -> "History":
        """Effects are copied before their causes, so this is complete even during a run."""
        reads, catch_ups = list(self.reads), list(self.catch_ups)
        return History(list(self.commits), list(self.replies), reads, catch_ups)

    def served(self) -> list[Read]:
        return [read for read in self.reads if read.scans]

    def resolved(self) -> list[Read]:
        """The reads that got a state of their own."""
        return [read for read in self.served() if read.held is None]

    def acknowledged(self, table: str, before: float) -> int:
        return _newest(
            c.version for c in self.commits if c.table == table and c.acknowledged < before
        )

    def begun(self, table: str, before: float) -> int:
        return _newest(c.version for c in self.commits if c.table == table and c.began < before)

    def version_of(self, snapshot: str | None) -> int:
        return next((reply.version for reply in self.replies if reply.snapshot == snapshot), 0)

    def replies_for(self, read: Read) -> list[Reply]:
        """Those that can have given the read its state."""
        wanted = (read.table, read.version)
        return [
            reply
            for reply in self.replies
            if (reply.table, reply.version) == wanted and reply.received < read.ended
        ]

    def tally(self) -> Counter[str]:
        """How often each thing happened. A check proves nothing about what never did."""
        counts = Counter(f"reads from {read.scans[0].source}" for read in self.served())
        counts.update(f"errors {read.sqlstate}" for read in self.reads if read.sqlstate)
        counts.update(catch_up.kind for catch_up in self.catch_ups)
        counts["commits"] = len(self.commits)
        counts["reads behind the newest commit"] = sum(
            read.version < self.acknowledged(read.table, read.began) for read in self.resolved()
        )
        return counts


def _newest(versions: Iterable[int]) -> int:
    return max(versions, default=0)


def check_age(history: History) -> Iterator[str]:
    for read in history.resolved():
        least = history.acknowledged(read.table, read.began - read.ttl)
        if read.version < least and not read.is_stale:
            yield f"version {least} was acknowledged more than the TTL before {read}"
        if read.version > history.begun(read.table, read.ended):
            yield f"nobody had written what was seen by {read}"


def check_statements(history: History) -> Iterator[str]:
    for read in history.served():
        if len({(scan.version, scan.snapshot) for scan in read.scans}) > 1:
            yield f"more than one state in {read}"


def check_transactions(history: History) -> Iterator[str]:
    for read in history.reads:
        if read.held and (not read.scans or read.version != read.held.version):
            yield f"the transaction's state was not kept by {read}"


def check_order(history: History) -> Iterator[str]:
    """Under one user mapping, a read sees no less than any that ended before it began."""
    events = [(t, read) for read in history.resolved() for t in (read.began, read.ended)]
    newest: Counter[tuple[str, str]] = Counter()
    for moment, read in sorted(events, key=lambda event: event[0]):
        key = (read.table, read.role)
        if moment == read.ended:
            newest[key] = max(newest[key], read.version)
        elif read.version < newest[key]:
            yield f"version {newest[key]} was seen before {read}"


def check_catch_ups(history: History) -> Iterator[str]:
    floors = [
        (c, max(history.acknowledged(c.table, c.began), history.version_of(c.snapshot)))
        for c in history.catch_ups
    ]
    for catch_up, floor in floors:
        if catch_up.snapshot and history.version_of(catch_up.snapshot) < floor:
            yield f"version {floor} was acknowledged before {catch_up}"
    for read in history.resolved():
        least = _newest(v for c, v in floors if c.table == read.table and c.ended < read.began)
        if read.version < least:
            yield f"the instance had caught up with version {least} before {read}"


def check_fallback(history: History) -> Iterator[str]:
    refused = [read for read in history.reads if read.sqlstate in REFUSALS]
    for read in history.reads:
        if read.sqlstate and read.sqlstate not in REFUSALS | OUTAGES:
            yield f"no fault explains the error of {read}"
    for read in history.resolved():
        if read.warned != read.is_stale:
            yield f"the WARNING and the source disagree in {read}"
        if not read.is_stale:
            continue
        if read.scans[0].age > read.stale_if_error or read.version < history.acknowledged(
            read.table, read.began - read.stale_if_error
        ):
            yield f"stale_if_error does not allow {read}"
        requested_by = read.ended - read.scans[0].age + ROUNDING
        for other in refused:
            same = (other.table, other.role) == (read.table, read.role)
            if same and requested_by < other.began and other.ended < read.began:
                yield f"the catalog's refusal of {other} was ignored by {read}"


def check_mappings(history: History) -> Iterator[str]:
    for read in history.resolved():
        if not any(reply.role == read.role for reply in history.replies_for(read)):
            yield f"the catalog never gave this role the state of {read}"


def check_evidence(history: History) -> Iterator[str]:
    for read in history.resolved():
        scan = read.scans[0]
        if history.version_of(scan.snapshot) != scan.version:
            yield f"the rows are not those of the snapshot named by {read}"
        if not math.isclose(scan.ttl, read.ttl) or (scan.age > read.ttl and not read.is_stale):
            yield f"another TTL applied to {read}"
        earliest = read.began - scan.age - ROUNDING
        if not any(reply.received >= earliest for reply in history.replies_for(read)):
            yield f"no request was as recent as claimed by {read}"


# By the numbers in docs/freshness.md.
POINTS: dict[int, Callable[[History], Iterator[str]]] = {
    1: check_age,
    2: check_statements,
    3: check_transactions,
    4: check_order,
    5: check_catch_ups,
    6: check_fallback,
    7: check_mappings,
    8: check_evidence,
}


def violations(history: History) -> dict[int, list[str]]:
    """What breaks each point. Points that hold are left out."""
    found = {point: list(check(history)) for point, check in POINTS.items()}
    return {point: messages for point, messages in found.items() if messages}
