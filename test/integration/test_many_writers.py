"""Eight writers and iceberg_optimize on one table, with lost replies and kill -9 around commits.

COMMIT_ROUNDS=30 goes on until each writer has that many acknowledged appends.
"""

import contextlib
import itertools
import os
import random
import re
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
import pytest
from pyiceberg.exceptions import CommitFailedException, CommitStateUnknownException

from support.commits import COMMIT, Written
from support.database import Session
from support.process import wait_until
from support.proxy import Response

ROUNDS = int(os.environ.get("COMMIT_ROUNDS", "4"))
OURS, THEIRS = 5, 3
BATCH = 3
KILLS = max(ROUNDS // 10, 1)  # of each kind: a restart takes long, and fails all our writers

pytestmark = pytest.mark.timeout(300 + 15 * ROUNDS)

# What happens to our commits, in turn.
FAULTS = [
    *["lost reply", None, "gateway error", None, "late request", None, "kill after", None],
    *["lost request", None, None, "repeated request", None, None, "kill before", *[None] * 9],
]


@dataclass
class Ledger:
    """What the writers were told, by the first id of a batch."""

    inserted: set[int] = field(default_factory=set)
    unknown: set[int] = field(default_factory=set)
    updated: Counter = field(default_factory=Counter)
    maybe_updated: Counter = field(default_factory=Counter)


class Faults:
    def __init__(self, postgres):
        self.postgres = postgres
        self.backends = []
        self.injected = Counter()
        self.timers = []
        self._count = 0
        self._lock = threading.Lock()

    def kill(self):
        """One backend of the test's own server, which then ends all the others."""
        postmaster = (self.postgres.data / "postmaster.pid").read_text().split()[0]
        for pid in reversed(self.backends):
            with contextlib.suppress(OSError):
                if f"\nPPid:\t{postmaster}\n" in Path(f"/proc/{pid}/status").read_text():
                    os.kill(pid, signal.SIGKILL)
                    return

    def __call__(self, _, forward):
        with self._lock:
            fault = FAULTS[self._count % len(FAULTS)]
            self._count += 1
            if fault in ("kill before", "kill after") and self.injected[fault] == KILLS:
                fault = None
            self.injected[fault] += 1
        if fault == "kill before":
            self.kill()
        if fault == "late request":
            self.timers.append(threading.Timer(random.uniform(0, 0.3), forward))
            self.timers[-1].start()
        if fault in ("late request", "lost request"):
            return None
        reply = forward()
        if fault == "kill after":
            self.kill()
        if fault == "repeated request":
            return forward()
        if fault == "gateway error":
            return Response(502)
        return reply if fault is None else None


def batch(first):
    return range(first, first + BATCH)


def first_ids(ledger, writer):
    """New ones, until enough of them have been acknowledged."""
    tried = []
    for first in itertools.count(writer * BATCH, (OURS + THEIRS) * BATCH):
        if len(ledger.inserted.intersection(tried)) == ROUNDS:
            return
        assert len(tried) < 20 * ROUNDS, "a writer makes no progress"
        tried.append(first)
        yield first


class Client:
    """A connection that comes back after a crash."""

    def __init__(self, table, faults):
        self._conninfo = faults.postgres.conninfo(table.db.name)
        self._faults = faults
        self._session = None

    def attempt(self, sql):
        """True if it was acknowledged, False if it was refused, and else None."""
        while self._session is None or self._session.connection.closed:
            wait_until(self._faults.postgres.is_ready, "PostgreSQL to recover")
            with contextlib.suppress(psycopg.OperationalError):
                self._session = Session(self._conninfo)
                self._faults.backends.append(self._session.pid)
        try:
            self._session.execute(sql)
        except psycopg.errors.SerializationFailure:
            return False
        except psycopg.Error as error:
            if not self._session.connection.closed and error.sqlstate != "08007":
                raise
            return None
        return True

    def close(self):
        self._session.close()


def optimize(client, writers):
    """While they run, and until one has been acknowledged."""
    optimized = False
    while wait(writers, timeout=1).not_done or not optimized:
        optimized = client.attempt("CALL iceberg_optimize('t')") or optimized
    client.close()


def write_from_postgres(table, client, ledger, writer):
    for first in first_ids(ledger, writer):
        outcome = client.attempt(table.insert(*batch(first)))
        if outcome is None:
            ledger.unknown.add(first)
        if not outcome:
            continue
        ledger.inserted.add(first)
        if random.random() < 0.5:
            outcome = client.attempt(f"UPDATE t SET amount = amount + 1 WHERE id = {first}")
            ledger.updated[first] += outcome is True
            ledger.maybe_updated[first] += outcome is None
    client.close()


def write_from_pyiceberg(table, ledger, writer):
    for first in first_ids(ledger, writer):
        while first not in ledger.inserted | ledger.unknown:
            try:
                table.append(*batch(first))
                ledger.inserted.add(first)
            except CommitFailedException:
                pass
            except CommitStateUnknownException:
                ledger.unknown.add(first)


def test_every_acknowledged_row_is_there_once(make_postgres, make_db, lake):
    postgres = make_postgres()
    properties = {
        "commit.status-check.total-timeout-ms": 1000,
        "commit.manifest.min-count-to-merge": 8,
    }
    table = Written(make_db(postgres=postgres), lake, properties=properties)
    faults, ledger = Faults(postgres), Ledger()
    lake.rest.intercept(faults, COMMIT)
    with ThreadPoolExecutor(OURS + THEIRS) as pool:
        writers = [
            pool.submit(write_from_postgres, table, Client(table, faults), ledger, n)
            for n in range(OURS)
        ]
        writers += [
            pool.submit(write_from_pyiceberg, table, ledger, OURS + n) for n in range(THEIRS)
        ]
        optimize(Client(table, faults), writers)
    for timer in faults.timers:
        timer.join()
    wait_until(postgres.is_ready, "PostgreSQL to recover")
    signals = set(re.findall(r"terminated by signal (\d+)", postgres.log()))
    with contextlib.suppress(AssertionError):
        postgres.check_log()
    for writer in writers:
        writer.result()
    assert (signals, set(faults.injected)) == ({"9"}, set(FAULTS))

    rows = table.their_rows()
    assert table.db.connect().query("TABLE t ORDER BY id") == rows
    present = {number for number, _, _ in rows if number % BATCH == 0}
    assert [number for number, _, _ in rows] == [
        n for first in sorted(present) for n in batch(first)
    ]
    assert ledger.inserted <= present <= ledger.inserted | ledger.unknown
    for number, _, amount in rows:
        assert 0 <= amount - ledger.updated[number] <= ledger.maybe_updated[number]
    assert "replace" in table.operations()
    table.orphans()  # no snapshot has lost a file
    print(f"{len(ledger.inserted)} acknowledged, {len(ledger.unknown)} unknown, {faults.injected}")
