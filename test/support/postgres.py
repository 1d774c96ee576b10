"""A throwaway PostgreSQL that runs this checkout's build, with nothing installed system-wide."""

import functools
import os
import re
import shutil
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

import psycopg

from support import sanitizers
from support.process import Daemon, make, run, unprivileged, wait_until

PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")
SUPERUSER = "postgres"
PORT = 5432  # only names the socket file: the server listens on no network address

SETTINGS = {
    "listen_addresses": "",
    "port": str(PORT),
    "fsync": "off",
    "timezone": "UTC",
    "log_line_prefix": "%m [%p] %d ",
}

# Log lines that no test may cause: a crash, a failed check, or a resource left behind.
FAULT = re.compile(
    r"^.*(was terminated by signal|terminating any other active server|PANIC: |TRAP: "
    r"|ERROR: AddressSanitizer|: runtime error: "
    r"|WARNING: .*(\bleak\b|resource was not closed)).*$",
    re.MULTILINE,
)


@functools.cache
def pg_path(name: str) -> Path:
    """One of pg_config's paths, such as "bindir"."""
    return Path(run([PG_CONFIG, f"--{name}"]).strip())


def install_privately(root: Path) -> Path:
    """Builds the extension into a private PostgreSQL installation and returns its server program.

    The server finds its libraries and extensions relative to its own file. So a copy of that one
    file, among links to the rest of the real installation, sees our build.
    """
    make("install", f"DESTDIR={root}", f"PG_CONFIG={PG_CONFIG}")
    server = root / pg_path("bindir").relative_to("/") / "postgres"
    server.parent.mkdir(parents=True, exist_ok=True)
    program = (pg_path("bindir") / "postgres").read_bytes()
    for folder in (pg_path("sharedir"), pg_path("pkglibdir")):
        private = root / folder.relative_to("/")
        _link_missing(folder, private)
        # conda's server ignores where it lies. Its paths are padded with NULs, to be rewritten.
        new = bytes(private) + b"\0"
        program = program.replace(bytes(folder).ljust(len(new), b"\0"), new)
    server.write_bytes(program)
    server.chmod(0o755)
    if (libraries := pg_path("bindir").parent / "lib").is_dir():
        _link_missing(libraries, server.parents[1] / "lib")
    if sanitizers.IS_WANTED:
        sanitizers.install(server, root / pg_path("pkglibdir").relative_to("/"), PG_CONFIG)
    return server


def _link_missing(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        mirror = target / entry.name
        if not os.path.lexists(mirror):
            mirror.symlink_to(entry)
        elif entry.is_dir() and not mirror.is_symlink():
            _link_missing(entry, mirror)


class Postgres:
    """A cluster in a folder, made if it is not there yet. Use `with`, or start() and stop().

    It is reached through a socket in its own data folder, so only its owner and root get in.
    """

    running: ClassVar[list["Postgres"]] = []

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        launcher: Sequence[str] = (),
    ) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.log_file = folder / "server.log"
        self.settings = {**SETTINGS, "unix_socket_directories": str(self.data), **(settings or {})}
        self.server_env = dict(env or {})
        self._launcher = launcher  # a command that ends by executing the server's
        self._log_checked = 0
        shutil.rmtree(folder / "install", ignore_errors=True)
        self._program = install_privately(folder / "install")
        if not self.data.exists():
            self._initdb()

    def _initdb(self) -> None:
        self.data.mkdir(mode=0o700)
        if account := unprivileged():
            os.chown(self.data, account["user"], account["group"])
        options = ["--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        initdb = pg_path("bindir") / "initdb"
        run([initdb, *options, "-U", SUPERUSER, self.data], cwd=self.folder, **account)
        with (self.data / "postgresql.conf").open("a") as conf:
            conf.write("include 'throwaway.conf'\n")

    def start(self) -> None:
        lines = (f"{name} = '{value}'\n" for name, value in self.settings.items())
        (self.data / "throwaway.conf").write_text("".join(lines))
        self._daemon = Daemon(
            [*self._launcher, self._program, "-D", self.data],
            self.log_file,
            self.is_ready,
            env={"HOME": str(self.folder), **self.server_env},
            stop_signal=signal.SIGINT,
            **unprivileged(),
        )
        Postgres.running.append(self)

    def stop(self) -> None:
        Postgres.running.remove(self)
        self._daemon.stop()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def conninfo(self, database: str = "postgres", user: str = SUPERUSER) -> str:
        return psycopg.conninfo.make_conninfo(
            host=str(self.data), port=PORT, dbname=database, user=user
        )

    def client_env(self, database: str = "postgres") -> dict[str, str]:
        """An environment in which psql and its relatives are this server's, and connect to it."""
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith("PG")},
            "PATH": f"{pg_path('bindir')}:{os.environ['PATH']}",
            "PG_CONFIG": PG_CONFIG,
            "PGHOST": str(self.data),
            "PGPORT": str(PORT),
            "PGUSER": SUPERUSER,
            "PGDATABASE": database,
        }

    def is_ready(self) -> bool:
        try:
            psycopg.connect(self.conninfo()).close()
        except psycopg.OperationalError:
            return False
        return True

    def log(self, offset: int = 0) -> str:
        """The server's log from a byte offset on."""
        with self.log_file.open("rb") as file:
            file.seek(offset)
            return file.read().decode(errors="replace")

    def check_log(self) -> None:
        """Fails if the server crashed or leaked since the last call, once it is up again."""
        offset, self._log_checked = self._log_checked, self.log_file.stat().st_size
        text = self.log(offset)
        if fault := FAULT.search(text):
            if self in Postgres.running:
                wait_until(self.is_ready, "PostgreSQL to recover")
            self._log_checked = self.log_file.stat().st_size
            raise AssertionError(f"PostgreSQL logged a fault:\n{text[fault.start() :][:3000]}")
