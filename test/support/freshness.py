"""What the tests of the freshness contract share: statements in the background, and probes."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from pyiceberg.table import Table

from support.database import Database, Row, Session
from support.process import wait_until
from support.warehouse import append

T = TypeVar("T")

ORDERS = "sales.orders"
COUNT = f"SELECT count(*) FROM {ORDERS}"


def add_row(table: Table) -> int:
    """Commits one more row to a table with the column "id". Returns the new snapshot's id."""
    return append(table, [{"id": 100 + len(table.snapshots())}])


def set_ttl(session: Session, ttl: str = "1h") -> Session:
    session.execute("SET iceberg_fdw.metadata_cache_ttl = %s", [ttl])
    return session


def in_background(work: Callable[..., T], *arguments: Any) -> Future[T]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return future


def wait_until_waiting(db: Session, sessions: list[Session], wait_event_type: str) -> None:
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE pid = ANY(%s) AND wait_event_type = %s"
    parameters = [[session.pid for session in sessions], wait_event_type]
    wait_until(lambda: db.value(waiting, parameters) == len(sessions), "the sessions to wait")


def create_pause(db: Session) -> None:
    """Creates pause(), at which run_around() stops a statement. It returns 0."""
    db.execute("""CREATE FUNCTION pause() RETURNS int LANGUAGE sql VOLATILE
                  RETURN length(pg_advisory_xact_lock_shared(1)::text)""")


def run_around(db: Database, session: Session, sql: str, action: Callable[[], object]) -> list[Row]:
    """Runs `action` while the statement stands at its first pause(). Returns its last rows."""
    db.execute("SELECT pg_advisory_lock(1)")
    running = in_background(session.execute, sql)
    try:
        wait_until_waiting(db, [session], "Lock")
        action()
    finally:
        db.execute("SELECT pg_advisory_unlock(1)")
    cursor = running.result()
    return cursor.fetchall() if cursor.description else []


def cache_stats(db: Session) -> dict[str, int]:
    (stats,) = db.dicts("SELECT * FROM iceberg_cache_stats")
    return stats
