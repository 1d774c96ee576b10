"""What a server's processes hold while they are idle, and whether that has grown."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from support import sanitizers
from support.database import Database, Session
from support.freshness import cache_stats
from support.libraries import build_library
from support.process import wait_until

# By process and kind of resource.
Holdings = dict[tuple[int, str], int]

# Idle connections to servers come and go, with their buffers, and catalog caches fill by the block.
LEEWAY = {
    "heap bytes": 128 * 1024,
    "resident bytes": (2 + sanitizers.IS_WANTED * sanitizers.QUARANTINE_MEGABYTES) * 1024 * 1024,
    "shared bytes": 0,
    "descriptors": 4,
    "pins": 0,
}


def install_heap_probe(db: Session, folder: Path) -> None:
    library = build_library("heap_probe", folder)
    db.execute(f"CREATE FUNCTION heap_bytes() RETURNS bigint AS '{library}' LANGUAGE C")


def _descriptors(pid: int) -> int:
    """But for those of PostgreSQL's own tables, which it opens as it first needs them."""
    count = 0
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += not re.search(r"/(base/\d+|global|pg_wal)/", str(entry.readlink()))
    return count


def _resident_bytes(pid: int) -> int:
    (kilobytes,) = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(kilobytes)


def _shared_bytes(pid: int) -> int:
    maps = Path(f"/proc/{pid}/maps").read_text()
    segments = re.findall(r"^(\w+)-(\w+) .* /dev/shm/PostgreSQL", maps, re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in segments)


def _pins(db: Session) -> int:
    """A background worker may have some for a moment."""
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: cache_stats(db)["pinned_entries"] == 0, timeout=2)
        return 0
    return cache_stats(db)["pinned_entries"]


def take_stock(db: Database, sessions: Iterable[Session]) -> Holdings:
    """Of the sessions, the database's prefetch worker, and (as process 0) the server."""
    stock = {(0, "pins"): _pins(db), (0, "shared bytes"): _shared_bytes(db.pid)}
    for session in sessions:
        stock[session.pid, "heap bytes"] = session.value("SELECT public.heap_bytes()")
        stock[session.pid, "descriptors"] = _descriptors(session.pid)
    workers = """SELECT pid FROM pg_stat_activity
                 WHERE backend_type = 'iceberg_fdw prefetch' AND datname = current_database()"""
    for pid in db.column(workers):
        stock[pid, "resident bytes"] = _resident_bytes(pid)
        stock[pid, "descriptors"] = _descriptors(pid)
    return stock


def growth(before: Holdings, after: Holdings) -> dict[str, int]:
    """The most that any one process has gained, by kind of resource."""
    assert before.keys() == after.keys(), "a process has come or gone"
    gains = [(kind, after[pid, kind] - held) for (pid, kind), held in before.items()]
    return dict(sorted(gains))


def leaks(gains: Mapping[str, int]) -> dict[str, int]:
    return {kind: gain for kind, gain in gains.items() if gain > LEEWAY[kind]}
