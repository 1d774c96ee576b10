"""Under lasting load and lasting failure no answer is wrong, and nothing grows.

These are short forms. `make soak` sets SOAK_SECONDS, and so runs the full ones.
"""

import itertools
import os
import time

import pytest

from support.freshness import cache_stats
from support.holdings import growth, install_heap_probe, leaks, take_stock
from support.postgres import Postgres
from support.process import free_port
from support.soak import BATCH, CYCLE, SETTINGS, Soak, WrongAnswer
from support.spec_table import SpecTable, field
from support.warehouse import append
from support.writable import open_to_server

SECONDS = float(os.environ.get("SOAK_SECONDS", "0"))
CONNECTIONS, PAUSE, FAILURES = (64, 0.8, 10_000) if SECONDS else (4, 0, 1_000)
WARM_UP_ROUNDS = 2

pytestmark = pytest.mark.timeout(300 + 2 * SECONDS)


@pytest.fixture(scope="module")
def small_postgres(make_folder):
    with Postgres(make_folder("postgres"), SETTINGS | {"statement_timeout": "120s"}) as server:
        yield server


@pytest.fixture
def db(small_postgres, make_db, tmp_path):
    database = make_db(postgres=small_postgres)
    install_heap_probe(database, tmp_path)
    return database


def listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def test_load_is_held(db, lake, s3_warehouse, warehouse, record_property):
    for place in (lake, s3_warehouse):
        place.server_options["s3_endpoint"] = place.minio.url
    places = {"rest": lake, "bucket": s3_warehouse, "folder": warehouse}
    with Soak(db, places, CONNECTIONS, PAUSE) as soak:
        open_to_server(warehouse.path)
        start = time.monotonic()
        for _ in range(WARM_UP_ROUNDS):
            soak.run_round()
        # The shared area grows until it has a block for each size of entry that commits bring.
        while min(stream.acknowledged for stream in soak.streams) <= CYCLE:
            soak.run_round()
        before = take_stock(db, soak.sessions)
        last_version = soak.streams[0].acknowledged + CYCLE
        while soak.streams[0].acknowledged < last_version or time.monotonic() - start < SECONDS:
            lake.rest.clear()
            soak.run_round()
        soak.run_round()
        gains = growth(before, take_stock(db, soak.sessions))
    stats = cache_stats(db)
    record_property(
        "report",
        f"{CONNECTIONS} connections, {time.monotonic() - start:.0f} s: {listed(soak.tally)}\n"
        f"The cache: {listed(stats)}\nThe most that a process gained: {listed(gains)}\n",
    )
    assert leaks(gains) == {}
    assert stats["evictions"] > 0
    assert stats["size_bytes"] <= stats["max_size_bytes"]


def damaged_tables(db, folder):
    """Local tables with one bad file each, and the SQLSTATE that reading them ends in."""
    for name, pattern, content, sqlstate in [
        ("bad_metadata", "metadata/v3.*", b'{"format-version": 2, "schemas": [{', "XX001"),
        ("bad_manifests", "*.avro", b"Obj\1\2", "XX001"),
        ("bad_data", "*.parquet", b"PAR1" + bytes(100) + b"PAR1", "XX001"),
        ("lost_data", "*.parquet", None, "58P01"),
    ]:
        table = SpecTable(folder / name, [field(1, "id", "long")])
        table.commit(table.data([{"id": 1}]))
        table.commit(table.equality_deletes([{"id": 2}]))
        table.attach(db, name)
        for file in table.folder.glob(pattern):
            file.unlink() if content is None else file.write_bytes(content)
        yield f"TABLE {name}", sqlstate


def remote_failures(db, lake):
    for name in ("cut", "busy", "sound"):
        lake.create_table(f"s.{name}", {"id": range(10)})
    lake.attach(db, "s.cut", "s.busy", "s.sound", metadata_cache_ttl="1h")
    lake.s3.truncate(r"/cut/.*\.parquet")
    db.execute("SELECT flush_metadata_cache()")
    lake.rest.fail(503, "/busy")
    db.create_server("down", uri=f"http://127.0.0.1:{free_port()}")
    db.create_foreign_table("down", "id bigint", "down")
    return [
        ("TABLE s.cut", "08006"),
        ("TABLE s.busy", "08006"),
        ("TABLE down", "08001"),
        ("SELECT 1 / (id - 5) FROM s.sound", "22012"),
        ("SELECT sum(1 / (id - 5)) FROM s.sound", "22012"),
        ("SELECT iceberg_refresh('s.busy')", "08006"),
    ]


def test_failing_queries_leave_nothing_behind(db, lake, tmp_path, record_property):
    failures = itertools.cycle([*damaged_tables(db, tmp_path), *remote_failures(db, lake)])
    session = db.connect()
    session.execute("SET iceberg_fdw.max_retries = 0; SET iceberg_fdw.request_timeout = '2s'")

    def fail(count):
        """Half of them inside one transaction."""
        for sql, sqlstate in itertools.islice(failures, count // 2):
            session.error(sql, sqlstate)
        session.execute("BEGIN; SAVEPOINT s")
        for sql, sqlstate in itertools.islice(failures, count // 2):
            session.error(sql, sqlstate)
            session.execute("ROLLBACK TO s; RELEASE s; SAVEPOINT s")
        stock = take_stock(db, [session])
        session.execute("COMMIT")
        return stock

    before = fail(60)
    gains = growth(before, fail(FAILURES))
    record_property("report", f"Gained in {FAILURES:,} failing queries: {listed(gains)}\n")
    assert leaks(gains) == {}
    assert session.value("SELECT sum(id) FROM s.sound") == 45


def test_the_checks_can_fail(db, warehouse):
    soak = Soak(db, {"folder": warehouse}, 1, 0)
    (client,), (stream,) = soak.clients, soak.streams
    session, read = client.session, client.actions["scans"]
    db.execute("ALTER SERVER folder OPTIONS (DROP refresh_interval)")
    read(stream)

    before = take_stock(db, [session])
    session.execute("BEGIN")
    for number in range(10):
        session.execute(f"DECLARE c{number} CURSOR FOR TABLE folder; FETCH c{number}")
    assert leaks(growth(before, take_stock(db, [session]))).keys() == {
        "heap bytes",
        "descriptors",
        "pins",
    }
    session.execute("COMMIT")

    session.execute("SET iceberg_fdw.metadata_cache_ttl = '1h'")
    stream.commit()
    with pytest.raises(WrongAnswer, match="version 0 is not from 1"):
        read(stream)
    session.execute("RESET iceberg_fdw.metadata_cache_ttl")
    append(stream.table, [{"id": BATCH}])
    with pytest.raises(WrongAnswer, match="no version"):
        read(stream)
