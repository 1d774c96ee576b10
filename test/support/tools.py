"""PostgreSQL's companions, run on a test's own servers: pg_upgrade and PgBouncer."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import psycopg

from support.database import Database
from support.postgres import PORT, SUPERUSER, Postgres, pg_path
from support.process import Daemon, run, unprivileged


def _make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700)
    if account := unprivileged():
        os.chown(folder, account["user"], account["group"])


def _complete_programs(server: Postgres) -> Path:
    """The server's private bin folder. pg_ctl starts the server beside it, so it is a copy."""
    folder = server.folder / "install" / pg_path("bindir").relative_to("/")
    shutil.copy(pg_path("bindir") / "pg_ctl", folder)
    for program in pg_path("bindir").iterdir():
        if not (folder / program.name).exists():
            (folder / program.name).symlink_to(program)
    return folder


def upgrade(old: Postgres, new: Postgres) -> None:
    """Runs pg_upgrade from one stopped server to another, which has never run."""
    work = new.folder / "upgrade"
    _make_private_folder(work)
    (new.data / "throwaway.conf").touch()
    programs = _complete_programs(new)
    places = ["-b", programs, "-B", programs, "-d", old.data, "-D", new.data]
    command = [programs / "pg_upgrade", "--no-sync", "-U", SUPERUSER, *places]
    run([str(word) for word in command], cwd=work, **unprivileged())


@contextlib.contextmanager
def transaction_pooler(db: Database, folder: Path) -> Iterator[str]:
    """PgBouncer on a private socket, with one connection to the database. Gives its conninfo."""
    sockets = folder / "sockets"
    _make_private_folder(sockets)
    (folder / "pgbouncer.ini").write_text(f"""
[databases]
{db.name} = host={db.postgres.data} port={PORT} user={SUPERUSER}
[pgbouncer]
unix_socket_dir = {sockets}
listen_port = {PORT}
auth_type = any
pool_mode = transaction
default_pool_size = 1
""")
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    daemon = Daemon(
        [program, folder / "pgbouncer.ini"],
        folder / "pgbouncer.log",
        (sockets / f".s.PGSQL.{PORT}").exists,
        **unprivileged(),
    )
    try:
        yield psycopg.conninfo.make_conninfo(db.postgres.conninfo(db.name), host=str(sockets))
    finally:
        daemon.stop()
