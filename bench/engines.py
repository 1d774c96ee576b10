"""The engines under test behind one interface, each held to the same cores."""

import abc
import contextlib
import itertools
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from bench import peers
from bench.measure import Run, TimedOut, timed
from bench.peers import Setup
from bench.report import HEAP, OURS
from bench.store import CATALOG, KEY, REGION, Store
from bench.tables import DATA, NAMESPACE, Table
from support.database import Database, Row, Session

ICEBERG_READERS = (OURS, *peers.PEERS)
ALL_CPUS = tuple(sorted(os.sched_getaffinity(0)))
START_SECONDS = 120

_numbers = itertools.count(1)


class Engine(abc.ABC):
    """Starts and attaches its tables at its first call, so that a failure is that call's."""

    def __init__(self, setup: Setup, store: Store, tables: Sequence[Table]) -> None:
        self.setup = setup
        self.store = store
        self.attaching: list[Run] = []
        self._unattached = list(tables)

    @abc.abstractmethod
    def _call(self, method: str, *arguments: Any) -> Run: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    def _counted(self, method: str, *arguments: Any) -> Run:
        before = self.store.requests() if self.setup.is_remote else 0
        run = self._call(method, *arguments)
        run.requests = self.store.requests() - before if self.setup.is_remote else 0
        return run

    def attach(self) -> None:
        while self._unattached:
            self.attaching.append(self._counted("attach", self._unattached[0]))
            del self._unattached[0]

    def call(self, method: str, *arguments: Any) -> Run:
        """One of the methods in bench/peers.py."""
        self.attach()
        return self._counted(method, *arguments)


class Peer(Engine):
    """Is timed inside its own process, where a crash or a hang harms no other engine."""

    def __init__(self, name: str, setup: Setup, store: Store, tables: Sequence[Table]) -> None:
        super().__init__(setup, store, tables)
        self._name = name
        self._tables = tables
        self._process: Any = None

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        given = (self._name, self.setup, theirs)
        self._process = context.Process(target=peers.serve, args=given, daemon=True)
        self._process.start()
        theirs.close()
        if not self._pipe.poll(START_SECONDS):
            self.close()
            raise RuntimeError("its process did not start")
        self._receive()

    def _receive(self) -> Run:
        try:
            reply = self._pipe.recv()
        except EOFError:
            self.close()
            reply = "its process ended"
        if not isinstance(reply, Run):
            raise RuntimeError(reply)
        return reply

    def _call(self, method: str, *arguments: Any) -> Run:
        if self._process is None:
            self._start()
        self._pipe.send((method, arguments))
        if not self._pipe.poll(self.setup.timeout):
            self.close()
            raise TimedOut(self.setup.timeout)
        return self._receive()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
        self._process, self._unattached = None, list(self._tables)


class Backend(Engine):
    """A new connection to PostgreSQL. As it is, it reads the heap tables."""

    def __init__(self, conninfo: str, setup: Setup, store: Store, tables: Sequence[Table]) -> None:
        super().__init__(setup, store, tables)
        self.session = Session(conninfo)
        self.session.execute(
            f"SET max_parallel_workers_per_gather = {len(setup.cpus) - 1};"
            f" SET statement_timeout = {round(setup.timeout * 1000)}"
        )

    def _attach(self, table: Table) -> list[Row]:
        self._query("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        return self._query(f"SELECT pg_prewarm('{table.name}'), pg_prewarm('{table.name}_pkey')")

    def _query(self, sql: str) -> list[Row]:
        cursor = self.session.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def _select(self, table: str, columns: Sequence[str], condition: str) -> list[Row]:
        return self._query(peers.select_statement(table, columns, condition))

    def _call(self, method: str, *arguments: Any) -> Run:
        try:
            return timed(partial(getattr(self, f"_{method}"), *arguments))
        except psycopg.errors.QueryCanceled as error:
            raise TimedOut(self.setup.timeout) from error

    def close(self) -> None:
        self.session.close()


class ForeignBackend(Backend):
    """Has a schema, a foreign server and keys of its own, so nothing is cached for it yet."""

    def create_server(self, catalog: str) -> None:
        self._server = f"engine_{next(_numbers)}"
        session, url = self.session, self.setup.store_url
        ttl = "0" if self.setup.is_fresh else f"{peers.TTL_SECONDS}s"
        session.execute(f"CREATE SCHEMA {self._server}; SET search_path = {self._server}, public")
        options: dict[str, Any] = {"catalog": "filesystem", "warehouse": DATA}
        if self.setup.is_remote:
            options = {"uri": url + catalog, "s3_endpoint": url, "s3_path_style": "true"}
            options |= {"s3_region": REGION}
        options |= {"metadata_cache_ttl": ttl, "metadata_views": "files,partitions"}
        session.create_server(self._server, **options)
        if self.setup.is_remote:
            keys = {"aws_access_key_id": self._server, "aws_secret_access_key": KEY}
            session.create_user_mapping(self._server, "PUBLIC", **keys)

    def _attach(self, table: Table) -> list[Row]:
        options = {"namespace": NAMESPACE} if table.is_remote else {"location": table.location}
        self.session.create_foreign_table(table.name, "", self._server, **options)
        return []


class Engines:
    """What the sections share: the servers and the run's parameters."""

    def __init__(
        self,
        db: Database,
        store: Store,
        scratch: Path,
        scale: float,
        cores: int,
        runs: int,
        chart: Path | None,
    ) -> None:
        self.db = db
        self.store = store
        self.scratch = scratch
        self.scale = scale
        self.cores = cores
        self.runs = runs
        self.chart = chart
        self._hold_postgres_to(ALL_CPUS[:cores])
        db.create_server(catalog="filesystem", warehouse=DATA, metadata_views="none")

    def _hold_postgres_to(self, cpus: Sequence[int]) -> None:
        """Backends and parallel workers that start from now on inherit this."""
        pid = (self.db.postgres.data / "postmaster.pid").read_text().split()[0]
        os.sched_setaffinity(int(pid), cpus)

    def foreign_table(self, name: str, location: str | Path) -> str:
        self.db.create_foreign_table(name, location=location)
        return name

    def session(self, ttl: str = "0") -> Session:
        """A new backend."""
        session = self.db.connect()
        session.execute("SET iceberg_fdw.metadata_cache_ttl = %s", [ttl])
        return session

    def _start(self, name: str, setup: Setup, tables: Sequence[Table], catalog: str) -> Engine:
        postgres = self.db.postgres
        if name == HEAP:
            return Backend(postgres.conninfo(), setup, self.store, tables)
        if name == OURS:
            backend = ForeignBackend(postgres.conninfo(self.db.name), setup, self.store, tables)
            backend.create_server(catalog)
            return backend
        setup.folder.mkdir()
        return Peer(name, setup, self.store, tables)

    @contextlib.contextmanager
    def start(
        self,
        names: Sequence[str],
        *tables: Table,
        is_fresh: bool = False,
        is_cold: bool = False,
        cores: int | None = None,
        timeout: float = 60,
        catalog: str = CATALOG,
    ) -> Iterator[dict[str, Engine]]:
        """New engines with empty caches, which know the tables by their names."""
        cpus, is_remote = ALL_CPUS[: cores or self.cores], tables[0].is_remote
        self._hold_postgres_to(cpus)
        for table in tables if is_remote else ():
            self.store.publish(table)
        with contextlib.ExitStack() as stack:
            engines = {}
            for name in names:
                folder = self.scratch / f"{name}-{next(_numbers)}"
                setup = Setup(cpus, self.store.url, folder, is_remote, is_fresh, is_cold, timeout)
                engines[name] = self._start(name, setup, tables, catalog)
                stack.callback(engines[name].close)
            yield engines

    def cold(self, name: str, table: Table, work: Callable[[Engine], Run]) -> Run:
        """The work in a new engine, with the time that it takes to open the table."""
        self.db.execute("SELECT flush_metadata_cache()")
        with self.start([name], table, is_cold=True) as started:
            last = work(started[name])
            runs = [*started[name].attaching, last]
        return Run(sum(r.milliseconds for r in runs), last.rows, sum(r.requests for r in runs))
