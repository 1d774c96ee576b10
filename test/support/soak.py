"""A soak: many connections that read, fail, refresh and flush, while writers keep committing.

A table's rows follow from its version, so each answer shows which version it is of, and whether
it is all of that version and nothing else.
"""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa
from pyiceberg.table import Table

from support.database import Database, Session
from support.freshness import in_background, set_ttl
from support.long_work import is_cancelled
from support.warehouse import Warehouse

SETTINGS = {
    "max_connections": "100",
    "iceberg_fdw.metadata_cache_size": "20kB",
    "iceberg_fdw.data_cache_size": "1MB",
    "iceberg_fdw.max_concurrent_requests": "2",
}
TTLS = ("0", "1h", "200ms", "1h")

# A commit adds a batch of ids. One in so many replaces all rows, so that the table stays small.
BATCH = 2000
CYCLE = 4
KEPT_SNAPSHOTS = 6

SUMMARY = "SELECT max(id), count(*), sum(id)"


class WrongAnswer(AssertionError):
    pass


def ids_of(version: int) -> range:
    return range((version - version % CYCLE) * BATCH, (version + 1) * BATCH)


@dataclass
class Stream:
    """A table and its writer. Versions count from 0."""

    name: str
    table: Table
    begun: int = 0
    acknowledged: int = 0
    refreshed: int = 0  # was acknowledged before a refresh or flush that has returned
    lock: threading.Lock = field(default_factory=threading.Lock)

    def commit(self) -> None:
        self.begun += 1
        rows = pa.table({"id": ids_of(self.begun)[-BATCH:]})
        if self.begun % CYCLE == 0:
            self.table.overwrite(rows)
        else:
            self.table.append(rows)
        self.acknowledged = self.begun
        history = sorted(self.table.snapshots(), key=lambda snapshot: snapshot.timestamp_ms)
        if len(history) > 2 * KEPT_SNAPSHOTS:
            old = [snapshot.snapshot_id for snapshot in history[:-KEPT_SNAPSHOTS]]
            self.table.maintenance.expire_snapshots().by_ids(old).commit()


class Client:
    """One connection. Each action is something that it does to a table, and checks."""

    def __init__(self, session: Session, ttl: str, seed: int) -> None:
        self.session = set_ttl(session, ttl)
        self.is_fresh = ttl == "0"
        self.chance = random.Random(seed)
        self.actions: dict[str, Callable[[Stream], object]] = {
            "aggregates": lambda s: self.check(s, f"{SUMMARY} FROM {s.name}"),
            "scans": lambda s: self.check(s, f"{SUMMARY} FROM (TABLE {s.name} OFFSET 0) t"),
            "self-joins": lambda s: self.check(
                s, f"{SUMMARY} FROM {s.name} a FULL JOIN {s.name} b USING (id)"
            ),
            "metadata views": lambda s: self.check(
                s,
                f'SELECT max(id), (SELECT sum(record_count) FROM "{s.name}$files"), sum(id)'
                f" FROM {s.name}",
            ),
            "parallel scans": self.scan_in_parallel,
            "abandoned cursors": lambda s: self.session.execute(
                f"BEGIN; DECLARE c CURSOR FOR TABLE {s.name}; FETCH 10 FROM c; ROLLBACK"
            ),
            "failing queries": lambda s: self.session.error(
                f"SELECT 1 / (id % {BATCH} - 500) FROM {s.name}", "22012"
            ),
            "cancelled queries": self.be_cancelled,
            "writes rolled back": self.write_and_roll_back,
            "refreshes": lambda s: self.catch_up(s, f"iceberg_refresh('{s.name}')"),
            "flushes": lambda s: self.catch_up(s, f"flush_metadata_cache('public', '{s.name}')"),
        }

    def check(self, stream: Stream, sql: str) -> None:
        oldest = stream.acknowledged if self.is_fresh else stream.refreshed
        found = self.session.row(sql)
        version = (found[0] or 0) // BATCH
        ids = ids_of(version)
        if found != (ids[-1], len(ids), sum(ids)):
            raise WrongAnswer(f"{found} is no version of the table: {sql}")
        if not oldest <= version <= stream.begun:
            raise WrongAnswer(f"version {version} is not from {oldest} to {stream.begun}: {sql}")

    def scan_in_parallel(self, stream: Stream) -> None:
        self.session.execute("BEGIN; SET LOCAL parallel_setup_cost = 0")
        self.session.execute("SET LOCAL min_parallel_table_scan_size = 0")
        self.check(stream, f"{SUMMARY} FROM {stream.name} WHERE id::text <> ''")
        self.session.execute("COMMIT")

    def be_cancelled(self, stream: Stream) -> None:
        sql = f"SELECT sum(id), pg_sleep(60) FROM {stream.name}"
        assert is_cancelled(self.session, sql, self.chance.randint(1, 8))

    def write_and_roll_back(self, stream: Stream) -> None:
        self.session.execute(f"BEGIN; INSERT INTO {stream.name} VALUES (-1), (-2)")
        self.session.execute(f"DELETE FROM {stream.name} WHERE id = -1")
        if (own := self.session.column(f"SELECT id FROM {stream.name} WHERE id < 0")) != [-2]:
            raise WrongAnswer(f"{own} is not what the transaction wrote to {stream.name}")
        self.session.execute("ROLLBACK")

    def catch_up(self, stream: Stream, call: str) -> None:
        acknowledged = stream.acknowledged
        self.session.execute(f"SELECT {call}")
        with stream.lock:
            stream.refreshed = max(stream.refreshed, acknowledged)

    def do_everything(self, streams: list[Stream], pause: float) -> Counter[str]:
        turns = [(name, stream) for name in self.actions for stream in streams]
        self.chance.shuffle(turns)
        for name, stream in turns:
            time.sleep(self.chance.uniform(0, 2 * pause))
            self.actions[name](stream)
        return Counter(name for name, _ in turns)


class Soak:
    """A table in each warehouse, the first of them prefetched. Writers commit inside `with`.

    A connection rests for `pause` seconds between two actions, on average.
    """

    def __init__(
        self, db: Database, places: Mapping[str, Warehouse], connections: int, pause: float
    ) -> None:
        self.pause = pause
        self.tally: Counter[str] = Counter()
        self.streams: list[Stream] = []
        for name, place in places.items():
            properties = {"write.metadata.previous-versions-max": str(KEPT_SNAPSHOTS)}
            table = place.create_table(f"soak.{name}", {"id": ids_of(0)}, properties=properties)
            interval = None if self.streams else "500ms"
            place.attach(db, server=name, refresh_interval=interval, updatable="true")
            db.create_foreign_table(name, server=name, namespace="soak")
            self.streams.append(Stream(name, table))
        self.clients = [Client(db.connect(), TTLS[n % len(TTLS)], n) for n in range(connections)]
        self.sessions = [client.session for client in self.clients]
        self._stopped = threading.Event()
        self._writers: list[Future[None]] = []

    def _write(self, stream: Stream) -> None:
        while not self._stopped.wait(0.3 + self.pause):
            stream.commit()

    def __enter__(self) -> "Soak":
        self._writers = [in_background(self._write, stream) for stream in self.streams]
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for writer in self._writers:
            writer.result()
        self.tally["commits"] = sum(stream.acknowledged for stream in self.streams)

    def run_round(self) -> None:
        """Each connection does each action once to each table. Afterwards, all are idle."""
        with ThreadPoolExecutor(len(self.clients)) as pool:
            for done in pool.map(lambda c: c.do_everything(self.streams, self.pause), self.clients):
                self.tally += done
