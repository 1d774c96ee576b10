"""The shared cache: what it saves, how it stays within its size, and that it lets go."""

import psycopg
import pytest

from support.freshness import (
    COUNT,
    ORDERS,
    add_row,
    cache_stats,
    in_background,
    set_ttl,
    wait_until_waiting,
)
from support.postgres import unprivileged
from support.process import run, wait_until

TOTAL = f"SELECT sum(id) FROM {ORDERS}"
MANIFEST_LIST = r"/snap-[^/]*\.avro"
MANIFEST = r"-m\d+\.avro"


def create_orders(db, place, commits=1):
    """Returns the table, which has a manifest for each commit, and the sum of its ids."""
    table = place.create_table(ORDERS, {"id": [1, 2]})
    for _ in range(commits - 1):
        add_row(table)
    place.attach(db, ORDERS)
    return table, sum(table.scan().to_arrow()["id"].to_pylist())


def set_size(db, size):
    db.execute(f"ALTER SYSTEM SET iceberg_fdw.metadata_cache_size = '{size}'")
    db.execute("SELECT pg_reload_conf()")
    wait_until(lambda: db.value("SHOW iceberg_fdw.metadata_cache_size") == size)


@pytest.mark.parametrize("kind", ["lake", "s3_warehouse"])
def test_cost_follows_the_change(request, db, kind):
    place = request.getfixturevalue(kind)
    table, total = create_orders(db, place, commits=3)
    assert db.value(TOTAL) == total

    place.s3.clear()
    misses = cache_stats(db)["misses"]
    assert db.connect().value(TOTAL) == total
    assert place.s3.count(r"\.avro") == 0
    assert cache_stats(db)["misses"] == misses

    add_row(table)
    assert db.value(COUNT) == 5
    assert (place.s3.count(MANIFEST_LIST), place.s3.count(MANIFEST)) == (1, 1)
    assert cache_stats(db)["misses"] == misses + 3


def test_a_manifest_that_was_cut_short_is_not_cached(db, lake):
    create_orders(db, lake)

    def keep_header(reply):
        sync_marker = reply.body[-16:]
        reply.body = reply.body[: reply.body.index(sync_marker) + 16]

    lake.s3.edit(keep_header, MANIFEST, times=1)
    db.error(TOTAL, "XX001", match=ORDERS)
    assert db.value(TOTAL) == 3


def test_manifests_are_fetched_together(db, lake):
    _, total = create_orders(db, lake, commits=6)
    gate = lake.s3.hold(MANIFEST)
    query = in_background(db.value, TOTAL)
    wait_until(lambda: lake.s3.count(MANIFEST) == 6, "all manifests to be requested")
    gate.release()
    assert query.result() == total


def test_more_manifests_than_a_window_holds(db, warehouse):
    _, total = create_orders(db, warehouse, commits=9)
    db.execute("SET iceberg_fdw.max_concurrent_requests = 1")
    assert [db.value(TOTAL), db.value(TOTAL)] == [total, total]


def test_backends_that_miss_together_download_once(make_postgres, make_db, lake):
    db = make_db(postgres=make_postgres(settings={"max_connections": "120"}))
    create_orders(db, lake, commits=3)
    sessions = [set_ttl(db.connect()) for _ in range(100)]
    for session in sessions:
        session.execute("SELECT FROM iceberg_cache_stats")
    db.execute("SELECT flush_metadata_cache()")
    lake.rest.clear()
    gate = lake.rest.hold("/tables/")
    lake.s3.delay(0.05, r"\.avro")
    query = 'SELECT sum(record_count) FROM sales."orders$files"'
    queries = [in_background(session.value, query) for session in sessions]
    wait_until_waiting(db, sessions, "Extension")
    gate.release()
    assert {query.result() for query in queries} == {4}
    assert (lake.rest.table_loads(), lake.s3.count(MANIFEST_LIST)) == (1, 1)
    assert lake.s3.count(MANIFEST) == 3


def test_backends_that_find_a_commit_in_a_folder_together_download_it_once(
    make_postgres, make_db, s3_warehouse
):
    """With a TTL of 0 each must look into the folder itself."""
    db = make_db(postgres=make_postgres(settings={"max_connections": "120"}))
    table, _ = create_orders(db, s3_warehouse, commits=3)
    query = 'SELECT sum(record_count) FROM sales."orders$files"'
    assert db.value(query) == 4
    sessions = [db.connect() for _ in range(100)]
    add_row(table)
    s3 = s3_warehouse.s3
    s3.clear()
    gate = s3.hold("list-type")
    s3.delay(0.05, r"\.(avro|json)$")
    queries = [in_background(session.value, query) for session in sessions]
    wait_until(lambda: s3.count("list-type") == 100, "all sessions to look")
    gate.release()
    assert {query.result() for query in queries} == {5}
    assert [s3.count(file) for file in (r"\.json$", MANIFEST_LIST, MANIFEST)] == [1, 1, 1]


@pytest.fixture
def stuck(db, lake):
    """A session that hangs in the download of the table's manifest, and its statement."""
    create_orders(db, lake)
    gate = lake.s3.hold(MANIFEST, times=1)
    session = db.connect()
    query = in_background(session.value, TOTAL)
    gate.wait_until_reached()
    return session, query


@pytest.mark.parametrize("end", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_waiter_takes_over_when_the_download_is_ended(db, lake, stuck, end):
    session, query = stuck
    waiters = [db.connect() for _ in range(3)]
    queries = [in_background(waiter.value, TOTAL) for waiter in waiters]
    wait_until_waiting(db, waiters, "Extension")
    db.execute(f"SELECT {end}({session.pid})")
    assert isinstance(query.exception(), psycopg.OperationalError)
    assert [query.result() for query in queries] == [3, 3, 3]
    assert lake.s3.count(MANIFEST) == 2
    wait_until(lambda: cache_stats(db)["pinned_entries"] == 0, "the pins to be released")


def test_a_wait_can_be_interrupted_and_outlasts_a_stall(db, lake, stuck):
    db.execute("SET statement_timeout = '200ms'")
    db.error(TOTAL, "57014")
    assert lake.s3.count(MANIFEST) == 1
    db.execute("RESET statement_timeout")
    assert db.value(TOTAL) == 3
    _, query = stuck
    assert not query.done()
    lake.s3.reset()
    assert query.result() == 3


def test_pins_are_released_after_errors_and_exits(db, warehouse):
    create_orders(db, warehouse, commits=3)
    failing = f"SELECT 1 / (id - id) FROM {ORDERS}"
    session = db.connect()
    session.error(failing, "22012")
    assert cache_stats(db)["pinned_entries"] == 0

    session.execute("BEGIN")
    session.execute(f"""DO $$ BEGIN FOR i IN 1..50 LOOP
        BEGIN EXECUTE '{failing}'; EXCEPTION WHEN division_by_zero THEN NULL; END;
        END LOOP; END $$""")
    assert cache_stats(db)["pinned_entries"] == 0
    session.error(failing, "22012")
    assert cache_stats(db)["pinned_entries"] == 0

    session.execute(f"ROLLBACK; BEGIN; DECLARE c CURSOR FOR TABLE {ORDERS}; FETCH c")
    assert cache_stats(db)["pinned_entries"] > 0
    db.execute(f"SELECT pg_terminate_backend({session.pid}, 60000)")
    assert cache_stats(db)["pinned_entries"] == 0


def test_with_the_cache_off_everything_is_fetched(db, lake):
    table, total = create_orders(db, lake)
    assert set_ttl(db).value(TOTAL) == total
    db.execute("SET iceberg_fdw.metadata_cache_enabled = off")
    before = cache_stats(db)
    for expected in (3, 4):
        add_row(table)
        lake.rest.clear()
        lake.s3.clear()
        assert db.value(COUNT) == expected
        assert lake.rest.table_loads() == 1
        assert len({request.path for request in lake.s3.find(MANIFEST)}) == expected - 1
    assert cache_stats(db) == before


def test_the_size_is_a_bound_and_changes_by_reload(make_postgres, make_db, warehouse):
    db = make_db(postgres=make_postgres())
    table, total = create_orders(db, warehouse, commits=20)
    assert db.value(TOTAL) == total
    full = cache_stats(db)
    assert full["size_bytes"] > 16 * 1024
    assert full["evictions"] == 0

    # What a cursor has pinned outlives both eviction and a flush.
    holder = db.connect()
    holder.execute(f"BEGIN; DECLARE c CURSOR FOR TABLE {ORDERS}")
    (first,) = holder.column("FETCH c")
    set_size(db, "16kB")
    db.execute(f"{TOTAL}; SELECT flush_metadata_cache(); {TOTAL}")
    assert first + sum(holder.column("FETCH ALL c")) == total
    holder.execute("COMMIT")

    for size, limit in [("16kB", 16384), ("2kB", 2048), ("0", 0)]:
        set_size(db, size)
        for ttl in ("0", "1h"):
            assert set_ttl(db, ttl).value(TOTAL) == total
            assert cache_stats(db)["size_bytes"] <= limit
        add_row(table)
        db.execute(f"SELECT iceberg_refresh('{ORDERS}')")
        total = sum(table.scan().to_arrow()["id"].to_pylist())
    assert cache_stats(db)["evictions"] > 0

    set_size(db, "256MB")
    assert db.value(TOTAL) == total
    assert cache_stats(db)["size_bytes"] > full["size_bytes"]


def test_eviction_keeps_what_is_in_use(make_postgres, make_db, warehouse):
    db = make_db(postgres=make_postgres(settings={"iceberg_fdw.metadata_cache_size": "32kB"}))
    create_orders(db, warehouse)
    db.execute(TOTAL)
    for number in range(15):
        warehouse.create_table(f"other.t{number}", {"id": [1]})
        db.create_foreign_table(f"other.t{number}")
        db.execute(f"TABLE other.t{number}")
        misses = cache_stats(db)["misses"]
        assert db.value(TOTAL) == 3
        assert cache_stats(db)["misses"] == misses
    assert cache_stats(db)["evictions"] > 0


def test_a_segment_that_cannot_be_created_means_reading_uncached(make_postgres, make_db, warehouse):
    """A limit on the size of files fails the backend's segments as a full /dev/shm would."""
    postgres = make_postgres()
    db = make_db(postgres=postgres)
    warehouse.create_table(ORDERS, {"id": [1, 2]}, properties={"filler": "x" * 3_000_000})
    warehouse.attach(db)
    db.create_foreign_table(ORDERS, "id bigint")

    def limited_session():
        session = db.connect()
        run(["prlimit", f"--pid={session.pid}", "--fsize=500000"], **unprivileged())
        return session

    assert limited_session().value(TOTAL) == 3
    assert cache_stats(db)["misses"] == 0
    session = limited_session()
    assert [session.value(TOTAL), session.value(TOTAL)] == [3, 3]
    assert 0 < cache_stats(db)["size_bytes"] < 1_000_000
    assert session.notices == []
    assert db.value(TOTAL) == 3
    assert cache_stats(db)["size_bytes"] > 3_000_000


def test_reading_works_after_locks_used_up_the_spare_memory(make_postgres, make_db, warehouse):
    db = make_db(postgres=make_postgres())
    db.error(
        "SELECT count(pg_advisory_xact_lock(generate_series)) FROM generate_series(1, 1000000)"
    )
    table, total = create_orders(db, warehouse)
    assert set_ttl(db).value(TOTAL) == total
    newest = add_row(table)
    assert db.value(f"SELECT iceberg_refresh('{ORDERS}')") == newest
    assert db.value(COUNT) == 3
