"""One user's job from start to end, on a table that PyIceberg keeps appending to."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.exceptions import CommitFailedException

import toolbox
from loopback import on_loopback
from support.process import run, wait_until
from support.warehouse import append

EVENTS = pa.schema(
    [("id", pa.int64()), ("store", pa.int32()), ("event_time", pa.timestamp("us", "UTC"))]
)
JDBC_IDS = 1_000_000
COUNT = "SELECT count(*) FROM sales.events"


@pytest.fixture
def stream(lake):
    """The ids that the writer has committed so far."""
    table = lake.create_table("sales.events", EVENTS, partition_by=["day(event_time)"])
    append(table, [{"id": -1, "store": 0, "event_time": datetime.now(UTC) - timedelta(3)}])
    committed, is_done = [-1], threading.Event()

    def write():
        for number in itertools.count():
            row = {"id": number, "store": number % 3, "event_time": datetime.now(UTC)}
            try:
                append(table.refresh(), [row])
                committed.append(number)
            except CommitFailedException:
                continue
            if is_done.wait(1):
                return

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        yield committed
        is_done.set()
        writer.result()


def test_link_watch_look_back_insert_and_maintain(db, lake, stream):
    lake.attach(db, updatable="true")
    db.execute("CALL iceberg_link('lake', metadata_views => 'snapshots,files,partitions')")
    wait_until(lambda: len(stream) > 3)
    known, moment = len(stream), db.value("SELECT now()::text")

    db.execute(
        "CREATE TABLE stores AS SELECT i AS store, 'n' || i AS name FROM generate_series(0, 2) i"
    )
    recent = """SELECT name FROM sales.events JOIN stores USING (store)
        WHERE event_time > now() - interval '1 min'"""
    assert set(db.column(recent)) == {"n0", "n1", "n2"}
    assert db.value('SELECT count(*) FROM sales."events$snapshots"') >= known
    assert db.value('SELECT sum(record_count) FROM sales."events$files"') >= known
    assert db.value('SELECT count(*) FROM sales."events$partitions"') >= 2

    db.execute("ALTER SERVER lake OPTIONS (ADD metadata_cache_ttl '1h', ADD refresh_interval '1s')")
    seen = db.value(COUNT)
    wait_until(lambda: db.value(COUNT) > seen + 1, "prefetch to bring commits within the TTL")
    assert db.row("SELECT pointer_source, ttl FROM iceberg_last_scans") == (
        "cache",
        timedelta(hours=1),
    )

    db.execute("SET iceberg_fdw.as_of = %s", [moment])
    assert known <= db.value(COUNT) <= known + 1
    db.execute("RESET iceberg_fdw.as_of")

    (driver,) = toolbox.jars("postgresql-jdbc").glob("postgresql-*.jar")
    program = Path(__file__).with_name("InsertBatches.java")
    with on_loopback(db.postgres) as port:
        url = f"jdbc:postgresql://127.0.0.1:{port}/{db.name}?user=postgres"
        run(["java", "-cp", driver, program, url, str(JDBC_IDS), "3", "500"])
    assert db.value(f"{COUNT} WHERE id >= {JDBC_IDS}") == 1500
    batches = """SELECT summary->>'added-data-files' FROM sales."events$snapshots"
        WHERE operation = 'append' AND summary->>'added-records' = '500'"""
    assert db.column(batches) == ["1"] * 3

    snapshots = db.value('SELECT count(*) FROM sales."events$snapshots"')
    db.execute("SET iceberg_fdw.min_retention = '3s'")
    db.execute("CALL iceberg_expire_snapshots('sales.events', '3s')")
    assert db.value('SELECT count(*) FROM sales."events$snapshots"') < snapshots
    committed = list(stream)
    db.execute("SELECT iceberg_refresh('sales.events')")
    found = db.column(f"SELECT id FROM sales.events WHERE id < {JDBC_IDS} ORDER BY id")
    assert found[: len(committed)] == committed
