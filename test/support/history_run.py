"""Records a history: writers, readers and refreshers at once, behind a proxy that misbehaves.

The seed fixes each actor's choices and the proxy's. How they interleave is up to the machine.
"""

import contextlib
import enum
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
from pyiceberg.table import Table

from support.catalog_proxy import LOAD_TABLE
from support.database import Database, Session
from support.history import OUTAGES, REFUSALS, CatchUp, Commit, History, Read, Reply, Scan
from support.lake import Lake
from support.proxy import Forward, Request, Response
from support.warehouse import append

STALE_IF_ERROR = {"plain": 0.0, "prefetched": 1.5}
TABLES = list(STALE_IF_ERROR)

# Roles and TTLs. Each role has a mapping of its own, and the catalog knows no token of mallory's.
READERS = [("ann", 0.0), ("ann", 0.3), ("ann", 3600.0), ("bob", 0.0), ("bob", 2.0)]
READERS += [("mallory", 3600.0)]

SCAN = "SELECT id FROM history.{table}"
PAUSE = "SELECT 0 FROM pg_sleep({seconds})"


class Sabotage(enum.Enum):
    """Ways to break the contract from outside the library."""

    REPLAY = "the proxy replays old replies"
    LONG_TTL = "readers have a longer TTL than they declare"
    SPLIT_STATEMENTS = "a statement's scans are sent as two statements"
    READ_COMMITTED = "transactions have a weaker isolation than they declare"
    OTHER_SERVER = "refreshes go to another foreign server"
    HIDDEN_WARNINGS = "warnings do not reach the client"
    SHARED_MAPPING = "all roles have one user mapping"


class Run:
    """Needs an empty database and an empty catalog."""

    def __init__(self, db: Database, lake: Lake, seed: int, sabotage: Sabotage | None = None):
        self.db = db
        self.lake = lake
        self.seed = seed
        self.sabotage = sabotage
        self.history = History()
        self._stopped = threading.Event()
        self._faults = self._random("proxy")
        self._sent: dict[tuple[str, str], list[Response]] = {}
        self._states: dict[str, tuple[int, str]] = {}  # version and snapshot, by ETag
        self._tables = {name: self._create_table(name) for name in TABLES}
        self._attach()

    def record(self, is_over: Callable[[History], bool]) -> History:
        """Runs until the function, which is asked twice a second, has seen enough."""
        actors: list[Callable[[], None]] = [partial(self._write, name) for name in TABLES]
        for role, ttl in READERS:
            rng = self._random(f"{role} {ttl}")
            actors.append(partial(self._read, self._session(role, ttl), role, ttl, rng))
        for role in ("ann", "bob"):
            actors.append(partial(self._catch_up, self._session(role, 0), self._random(role)))
        with ThreadPoolExecutor(len(actors)) as pool:
            running = [pool.submit(actor) for actor in actors]
            try:
                while not any(a.done() for a in running) and not is_over(self.history.copy()):
                    time.sleep(0.5)
            finally:
                self._stopped.set()
            for actor in running:
                actor.result()
        return self.history.copy()

    def _random(self, actor: str) -> random.Random:
        return random.Random(f"{self.seed} {actor}")

    def _create_table(self, name: str) -> Table:
        table = self.lake.create_table(f"history.{name}", {"id": [1]})
        self.history.commits.append(Commit(name, 1, 0, time.monotonic()))
        return table

    def _attach(self) -> None:
        db, lake = self.db, self.lake
        lake.rest.etags = True
        lake.rest.intercept(self._misbehave, LOAD_TABLE)
        for role in ("ann", "bob"):
            lake.rest.require_token(role)
        db.execute(f"ALTER DATABASE {db.name} SET iceberg_fdw.max_retries = 0")
        db.execute(f"ALTER DATABASE {db.name} SET max_parallel_workers_per_gather = 0")
        roles = sorted({role for role, _ in READERS})
        for role in roles:
            db.create_role(role)
        tokens = {role: role for role in roles}
        if self.sabotage is Sabotage.SHARED_MAPPING:
            tokens = {"PUBLIC": "ann"}
        for server in ("history", "elsewhere"):
            db.create_server(server, **lake.server_options, metadata_views="none")
            for role, token in tokens.items():
                db.create_user_mapping(server, role, **lake.mapping_options, token=token)
            for name, seconds in STALE_IF_ERROR.items():
                options = {"namespace": "history", "stale_if_error": f"{seconds}s"}
                if (server, name) == ("history", "prefetched"):
                    options["refresh_interval"] = "400ms"
                db.create_foreign_table(f"{server}.{name}", "id bigint", server, **options)
            db.execute(f"GRANT USAGE ON SCHEMA {server} TO PUBLIC")
            db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA {server} TO PUBLIC")

    def _session(self, role: str, ttl: float) -> Session:
        session = self.db.connect(role)
        actual = ttl + 60 if self.sabotage is Sabotage.LONG_TTL else ttl
        session.execute("SET iceberg_fdw.metadata_cache_ttl = %s", [f"{actual}s"])
        if self.sabotage is Sabotage.HIDDEN_WARNINGS:
            session.execute("SET client_min_messages = error")
        return session

    def _misbehave(self, request: Request, forward: Forward) -> Response | None:
        """Delays on both ways let replies overtake each other, and let commits overtake them."""
        received = time.monotonic()
        fate, *luck = (self._faults.random() for _ in range(3))
        if fate < 0.15:
            return None if fate < 0.02 else Response(403 if fate < 0.05 else 503)
        time.sleep(0.1 * luck[0] ** 6)
        response = forward()
        if response and response.status in (200, 304):
            table = request.path.rpartition("/")[2]
            role = request.headers["authorization"].removeprefix("Bearer ")
            if self.sabotage is Sabotage.REPLAY:
                sent = self._sent.setdefault((table, role), [])
                sent += [response] * (response.status == 200)
                response = sent[0] if sent and fate > 0.7 else response
            self.history.replies.append(Reply(table, role, received, *self._state_in(response)))
        time.sleep(0.5 * luck[1] ** 6)
        return response

    def _state_in(self, response: Response) -> tuple[int, str]:
        etag = response.headers["etag"]
        if response.status == 200:
            metadata = response.json()["metadata"]
            self._states[etag] = (len(metadata["snapshots"]), str(metadata["current-snapshot-id"]))
        return self._states[etag]

    def _write(self, name: str) -> None:
        rng, version = self._random(name), 1
        while not self._stopped.wait(rng.uniform(0, 0.5)):
            version += 1
            commit = Commit(name, version, time.monotonic())
            self.history.commits.append(commit)
            append(self._tables[name], [{"id": version}])
            commit.acknowledged = time.monotonic()

    def _read(self, session: Session, role: str, ttl: float, rng: random.Random) -> None:
        while not self._stopped.wait(rng.uniform(0, 0.3 if role == "mallory" else 0.06)):
            statement = partial(self._statement, session, role, ttl, rng.choice(TABLES), rng)
            if rng.random() > 0.1:
                statement(None)
                continue
            weak = self.sabotage is Sabotage.READ_COMMITTED
            session.execute("BEGIN" if weak else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            first = statement(None)
            if first.scans:
                time.sleep(rng.uniform(0, 0.4))
                statement(first)
            session.execute("ROLLBACK")

    def _statement(
        self,
        session: Session,
        role: str,
        ttl: float,
        table: str,
        rng: random.Random,
        held: Read | None,
    ) -> Read:
        scan = SCAN.format(table=table)
        parts = [scan, PAUSE.format(seconds=rng.choice([0, 0, 0, 0, 0.2])), scan]
        if self.sabotage is not Sabotage.SPLIT_STATEMENTS:
            parts = [" UNION ALL ".join(parts)]
        session.notices.clear()
        began, sqlstate = time.monotonic(), None
        try:
            nodes = [node for part in parts for node in session.scans(part)]
        except psycopg.Error as error:
            nodes, sqlstate = [], error.sqlstate or "lost connection"
        scans = tuple(
            Scan(
                int(node["Actual Rows"]),
                str(node["Snapshot"]),
                node["Pointer Source"],
                node["Pointer Age"] / 1000,
                node["Pointer TTL"] / 1000,
            )
            for node in nodes
        )
        warned = any("stale_if_error" in notice for notice in session.notices)
        times = (began, time.monotonic())
        read = Read(table, role, ttl, STALE_IF_ERROR[table], *times, scans, sqlstate, warned, held)
        self.history.reads.append(read)
        return read

    def _catch_up(self, session: Session, rng: random.Random) -> None:
        schema = "elsewhere" if self.sabotage is Sabotage.OTHER_SERVER else "history"
        while not self._stopped.wait(rng.uniform(0, 1.2)):
            table = rng.choice(TABLES)
            name = f"'{schema}.{table}'"
            calls = {
                "refreshes": f"iceberg_refresh({name})",
                "flushes": f"NULL FROM flush_metadata_cache('{schema}', '{table}')",
                "waits": f"iceberg_wait_for({name}, committed_after => now(), timeout => '1s')",
            }
            kind = rng.choice(list(calls))
            began = time.monotonic()
            with _tolerating({*REFUSALS, *OUTAGES, "HVT00"}):
                snapshot = session.value(f"SELECT {calls[kind]}")
                done = CatchUp(table, kind, began, time.monotonic(), snapshot and str(snapshot))
                self.history.catch_ups.append(done)


@contextlib.contextmanager
def _tolerating(sqlstates: set[str]) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate not in sqlstates:
            raise
