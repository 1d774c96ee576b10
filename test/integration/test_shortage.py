"""Backends that are terminated, and shared memory and disks that are full: reads go on.

The server has a small /dev/shm of its own, in a private mount namespace.
"""

import contextlib
import mmap
import os
import random
import subprocess
import threading

import psycopg
import pyarrow as pa
import pytest

from support.freshness import ORDERS, add_row, cache_stats, in_background, set_ttl
from support.postgres import Postgres
from support.process import unprivileged, wait_until

MB = 1 << 20
SHM_MB, DISK_MB = 24, 4
TOTAL = f"SELECT sum(id) FROM {ORDERS}"
DATA_FILE = r"\.parquet"


def in_own_mounts(disk):
    """Goes before a command, which then sees a small /dev/shm, and a small disk at that folder."""
    mounts = f"mount -t tmpfs -o size={SHM_MB}m none /dev/shm"
    mounts += f" && mount -t tmpfs -o size={DISK_MB}m none '{disk}'"
    plainly = 'setpriv --inh-caps=-all --ambient-caps=-all --pdeathsig=INT "$@"'
    unshare = ["unshare", "--map-current-user", "--keep-caps", "--mount"]
    return [*unshare, "sh", "-c", f"{mounts} && exec {plainly}", "sh"]


@pytest.fixture(scope="module")
def stopped_postgres(make_folder):
    folder = make_folder("postgres")
    (folder / "disk").mkdir()
    launcher = in_own_mounts(folder / "disk")
    trial = subprocess.run([*launcher, "true"], capture_output=True, text=True, **unprivileged())
    if trial.returncode != 0:
        pytest.skip(f"this machine gives no private mounts: {trial.stderr.strip()}")
    settings = {"statement_timeout": "120s", "iceberg_fdw.data_cache_size": "16MB"}
    return Postgres(folder, settings, launcher=launcher)


@pytest.fixture
def server(stopped_postgres):
    """Just started, so with empty mounts."""
    with stopped_postgres:
        yield stopped_postgres
    stopped_postgres.check_log()


@pytest.fixture
def db(server, make_db):
    return make_db(postgres=server)


def free_bytes(db, folder):
    status = os.statvfs(f"/proc/{db.pid}/root{folder}")
    assert status.f_blocks * status.f_frsize in (SHM_MB * MB, DISK_MB * MB), "not the server's own"
    return status.f_bavail * status.f_frsize


@contextlib.contextmanager
def filled(db, folder):
    program = "COPY (SELECT WHERE false) TO PROGRAM %s"
    db.execute(program, [f"fallocate -l {free_bytes(db, folder)} '{folder}/filler'"])
    assert free_bytes(db, folder) == 0
    yield
    db.execute(program, [f"rm '{folder}/filler'"])


def add_large_table(db, warehouse, name, megabytes):
    """A table of the ids 1 and 2, whose metadata takes that much of the cache."""
    filler = {"filler": "x" * (megabytes * MB)}
    table = warehouse.create_table(name, {"id": [1, 2]}, properties=filler)
    db.create_foreign_table(name, "id bigint")
    return table


def test_the_cache_leaves_room_in_a_small_shm(db, warehouse):
    warehouse.attach(db, metadata_views="none")
    for number in range(10):
        add_large_table(db, warehouse, f"s.t{number}", 2)
        assert db.value(f"SELECT sum(id) FROM s.t{number}") == 3
    assert cache_stats(db)["evictions"] > 0
    assert free_bytes(db, "/dev/shm") > SHM_MB * MB / 4

    # Nor does a cache that is full of what is in use stop anyone.
    holder = db.connect()
    holder.execute("BEGIN")
    for number in range(10):
        assert holder.value(f"DECLARE c{number} CURSOR FOR TABLE s.t{number}; FETCH c{number}") == 1
    assert [db.value(f"SELECT sum(id) FROM s.t{number}") for number in range(10)] == [3] * 10
    assert [holder.value(f"FETCH c{number}") for number in range(10)] == [2] * 10


@pytest.mark.parametrize("moment", ["before the first use", "later"])
def test_reads_go_on_while_shm_is_full(db, warehouse, moment):
    warehouse.attach(db, metadata_views="none", refresh_interval="100ms")
    table = add_large_table(db, warehouse, ORDERS, 3)
    if moment == "later":
        add_large_table(db, warehouse, "s.small", 0)
        db.execute("TABLE s.small")
    with filled(db, "/dev/shm"):
        sessions = [set_ttl(db.connect(), ttl) for ttl in ("0", "1h")]
        assert [session.value(TOTAL) for session in sessions] == [3, 3]
        newest = add_row(table)
        assert db.value(f"SELECT iceberg_refresh('{ORDERS}')") == newest
        assert [session.value(TOTAL) for session in sessions] == [104, 104]
        db.execute("SELECT flush_metadata_cache(); TABLE iceberg_freshness")
        db.execute("TABLE iceberg_refresh_log; TABLE iceberg_scan_log; TABLE iceberg_log_stats")
        assert cache_stats(db)["size_bytes"] < MB
    assert [session.value(TOTAL) for session in sessions] == [104, 104]
    assert cache_stats(db)["size_bytes"] > 3 * MB
    assert [notice for session in sessions for notice in session.notices] == []


def test_reads_go_on_while_the_data_caches_disk_is_full(server, db, s3_warehouse):
    cache_file = server.data / "base/pgsql_tmp_iceberg_fdw.cache"
    cache_file.unlink(missing_ok=True)
    cache_file.symlink_to(server.folder / "disk/cache")
    disk = server.folder / "disk"
    totals = {}
    for name, rows in [("small", 40_000), ("other", 40_000), ("large", 700_000)]:
        noise = pa.py_buffer(random.Random(name).randbytes(8 * rows))
        values = pa.Array.from_buffers(pa.int64(), rows, [None, noise])
        s3_warehouse.create_table(f"s.{name}", {"id": values})
        totals[name] = sum(values.to_pylist())
    s3_warehouse.attach(db, "s.small", "s.other", "s.large", metadata_cache_ttl="1h")
    db.execute("SET max_parallel_workers_per_gather = 0")

    def is_cached(name):
        s3_warehouse.s3.clear()
        assert db.value(f"SELECT sum(id) FROM s.{name}") == totals[name]
        return s3_warehouse.s3.count(DATA_FILE) == 0

    with filled(db, disk):
        assert [is_cached("small"), is_cached("small")] == [False, False]
    assert [is_cached("small"), is_cached("small")] == [False, True]
    with filled(db, disk):
        assert is_cached("small")
        assert [is_cached("other"), is_cached("large"), is_cached("large")] == [False] * 3
        is_cached("small")
        db.execute("SELECT flush_metadata_cache()")
        assert not is_cached("small")
    assert [is_cached("large"), is_cached("large")] == [False, False]
    assert free_bytes(db, disk) >= DISK_MB * MB / 2 - mmap.PAGESIZE
    assert [is_cached("other"), is_cached("other")] == [False, True]


def test_terminating_backends_that_fill_the_cache(make_postgres, make_db, warehouse):
    """Those that stay wait for the loads of those that go, or take them over."""
    db = make_db(postgres=make_postgres({"iceberg_fdw.metadata_cache_size": "10MB"}))
    warehouse.attach(db, metadata_views="none")
    add_large_table(db, warehouse, ORDERS, 2)
    reload = f"SELECT flush_metadata_cache('sales', 'orders'); {TOTAL}"
    chance, ended = random.Random(1), threading.Event()

    def read(session, sql):
        while not ended.is_set():
            assert session.value(sql) == 3

    survivors = [in_background(read, set_ttl(db.connect(), ttl), TOTAL) for ttl in ("0", "1h")]
    try:
        for _ in range(25):
            victim = db.connect()
            reading = in_background(read, victim, reload)
            misses = cache_stats(db)["misses"]
            wait_until(lambda least=misses: cache_stats(db)["misses"] > least, "a load")
            pause = f"pg_sleep({chance.uniform(0, 0.02)})"
            db.execute(f"SELECT {pause}; SELECT pg_terminate_backend({victim.pid})")
            assert isinstance(reading.exception(), psycopg.OperationalError)
    finally:
        ended.set()
    for survivor in survivors:
        survivor.result()
    # Neither a pin nor a half-filled entry has outlived its process.
    wait_until(lambda: cache_stats(db)["pinned_entries"] == 0, "the pins to be released")
    db.execute("SELECT flush_metadata_cache()")
    assert cache_stats(db)["size_bytes"] == 0
