"""Child servers that never outlive us, and the folders and ports that they need."""

import ctypes
import fcntl
import os
import pwd
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from support import CHECKOUT

PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


def make_scratch() -> Path:
    """A new temporary folder that the PostgreSQL server can read, whoever it runs as."""
    folder = Path(tempfile.mkdtemp(prefix="iceberg_fdw-")).resolve()
    folder.chmod(0o755)
    return folder


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def port_is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], object], what: str = "", timeout: float = 60) -> None:
    """Polls until the condition is true. The timeout only turns a hang into a failure."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(0.02)


def unprivileged() -> dict[str, Any]:
    """Arguments for subprocess that give up root, which PostgreSQL refuses to run as."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def run(command: Sequence[str | Path], **arguments: Any) -> str:
    """Runs a command quietly and returns its output. A failure shows all that it printed."""
    done = subprocess.run(command, capture_output=True, text=True, **arguments)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise RuntimeError(f"{words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def make(*arguments: str | Path) -> None:
    """One make at a time, since the processes of a test run share their object files."""
    with (CHECKOUT / "Makefile").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run(
            ["make", "--silent", f"--jobs={len(os.sched_getaffinity(0))}", *arguments], cwd=CHECKOUT
        )


class Daemon:
    """A server process that logs to a file. The kernel signals it should we die first."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        is_ready: Callable[[], object],
        env: Mapping[str, str] | None = None,
        stop_signal: signal.Signals = signal.SIGKILL,
        **arguments: Any,
    ) -> None:
        self._stop_signal = stop_signal
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env={**os.environ, **(env or {})},
                start_new_session=True,
                preexec_fn=lambda: _libc.prctl(PR_SET_PDEATHSIG, int(stop_signal)),
                **arguments,
            )
        wait_until(lambda: not self.is_running() or is_ready(), f"{command[0]} to start", 180)
        if not self.is_running():
            raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-4000:]}")

    def is_running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        self.process.send_signal(self._stop_signal)
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(30)
