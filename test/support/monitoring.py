"""What the tests of the monitoring views share."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyiceberg.table import Table

from support.database import Database, Session
from support.freshness import ORDERS
from support.postgres import Postgres
from support.process import run, unprivileged, wait_until
from support.warehouse import Warehouse

WRITERS = """SELECT count(*) FROM pg_stat_activity
             WHERE backend_type = 'iceberg_fdw log writer' AND datname = current_database()"""


def declare_orders(db: Session, place: Warehouse, **server_options: Any) -> Table:
    """A table of two rows, and a foreign table for it that has made no request yet."""
    table = place.create_table(ORDERS, {"id": [1, 2]})
    place.attach(db, **server_options)
    db.create_foreign_table(ORDERS, "id bigint")
    return table


def current_id(table: Table) -> int:
    snapshot = table.current_snapshot()
    assert snapshot is not None
    return snapshot.snapshot_id


def freshness(session: Session, table: str = ORDERS) -> dict[str, Any]:
    (row,) = session.dicts("SELECT * FROM iceberg_freshness WHERE rel = %s::regclass", [table])
    return row


def events(session: Session, columns: str = "trigger, snapshot_before, snapshot_after") -> Any:
    return session.query(f"SELECT {columns} FROM iceberg_refresh_log ORDER BY event_id")


def wait_until_stored(db: Session) -> None:
    unstored = "SELECT sum(unstored) FROM iceberg_log_stats"
    wait_until(lambda: db.value(unstored) == 0, "the log writer")


def create_reader(db: Database, name: str, *tables: str) -> Session:
    session = db.create_role(name)
    db.execute(f"GRANT USAGE ON SCHEMA sales TO {name}")
    for table in tables:
        db.execute(f"GRANT SELECT ON {table} TO {name}")
    return session


@contextlib.contextmanager
def standby_of(db: Database, folder: Path) -> Iterator[tuple[Postgres, Session]]:
    """A hot standby of the database's server, and a superuser's connection to it."""
    data = folder / "data"
    data.mkdir(mode=0o700)
    if account := unprivileged():
        os.chown(data, account["user"], account["group"])
    backup = ["pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf"]
    run([*backup, "-D", data], env=db.postgres.client_env(), cwd=folder, **account)
    for socket_lock in data.glob(".s.PGSQL.*"):
        socket_lock.unlink()
    with Postgres(folder) as standby:
        with contextlib.closing(Session(standby.conninfo(db.name))) as session:
            yield standby, session
        standby.check_log()
