"""The background sync of a link."""

import itertools
import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from pyiceberg.types import StringType

from support.backends import only
from support.catalog_proxy import error_response
from support.links import (
    EMPTY,
    LIST_TABLES,
    SYNC,
    await_passes,
    columns,
    link,
    link_state,
    linked,
    oid,
    problems,
    schemas,
)
from support.process import wait_until

WORKERS = """SELECT count(*) FROM pg_stat_activity
             WHERE backend_type = 'iceberg_fdw link' AND datname = current_database()"""


@only("rest", "jdbc")
def test_no_query_finds_a_table_missing_while_it_exists(db, backend):
    place, catalog = backend.place, backend.place.catalog
    altered = place.create_table("a.altered", {"id": [1]})
    place.create_table("a.swapped", {"id": [1]})
    place.attach(db)
    link(db, interval="100 ms")
    before = {name: oid(db, name) for name in linked(db)}
    is_over = threading.Event()

    def read(session):
        for reads in itertools.count():
            assert session.value("SELECT id FROM a.altered") == 1
            # Between its two renames the table does not exist, but its foreign table must.
            assert oid(session, "a.swapped") == before["a.swapped"]
            if is_over.wait(0.005):
                return reads

    def sync(session):
        while not is_over.wait(0.02):
            session.execute("CALL iceberg_sync_link('lake', 'churn')")

    catalog.create_namespace("churn")
    with ThreadPoolExecutor() as pool:
        others = [pool.submit(read, db.connect()), pool.submit(sync, db.connect())]
        try:
            for turn in range(3):
                place.create_table(f"churn.t{turn}", EMPTY)
                altered.update_schema().add_column(f"c{turn}", StringType()).commit()
                place.create_table("churn.next", {"id": [turn]})
                catalog.rename_table("a.swapped", f"a.old{turn}")
                catalog.rename_table("churn.next", "a.swapped")
                if turn:
                    altered.update_schema().delete_column(f"c{turn - 1}").commit()
                    catalog.drop_table(f"churn.t{turn - 1}")
                    catalog.drop_table(f"a.old{turn - 1}")
                await_passes(db)
        finally:
            is_over.set()
        assert others[0].result() > 0
        others[1].result()

    wait_until(lambda: set(linked(db)) == {*before, "churn.t2", "a.old2"}, "the drops")
    wait_until(lambda: columns(db, "a.altered") == ["id bigint", "c2 text"], "the columns")
    wait_until(lambda: problems(db) == {}, "the retries")
    assert {name: oid(db, name) for name in before} == before
    assert db.value("SELECT id FROM a.swapped") == 2


def test_a_table_that_is_being_replaced_is_not_dropped(db, lake):
    lake.create_table("a.t", {"id": [1]})
    lake.attach(db)
    link(db, interval="300 ms")
    before = oid(db, "a.t")

    # The catalog denies the table once. Before it is asked again, there is a new one.
    lake.rest.edit_json(lambda page: page.update(identifiers=[]), LIST_TABLES, times=1)
    second_listing = threading.Event()

    def deny_after_short_listing(_, forward):
        listings = [request.response for request in lake.rest.find(LIST_TABLES) if request.response]
        is_short = listings and listings[-1].json().get("identifiers") == []
        if not is_short or second_listing.is_set():
            return forward()
        second_listing.set()
        lake.catalog.drop_table("a.t")
        lake.create_table("a.t", {"id": [2], "new": [3]})
        return error_response(404, "NoSuchTableException", "gone")

    lake.rest.intercept(deny_after_short_listing, "/tables/t")
    wait_until(lambda: len(columns(db, "a.t")) == 2, "the new table's columns")
    assert (oid(db, "a.t"), db.query("TABLE a.t")) == (before, [(2, 3)])

    lake.catalog.drop_table("a.t")
    lake.catalog.create_namespace("b")
    lake.catalog.drop_namespace("a")
    wait_until(lambda: schemas(db) == {"b"}, "the drops")
    db.execute("CALL iceberg_unlink('lake')")
    wait_until(lambda: db.value(WORKERS) == 0, "the worker to leave")


def test_a_rename_that_is_held_up_keeps_the_foreign_table(db, lake):
    for name in ["a.old", "b.t"]:
        lake.create_table(name, EMPTY)
    lake.attach(db)
    link(db, interval="100 ms")
    before = oid(db, "a.old")

    # The transaction keeps the worker out of the namespace that the table moves to.
    holder = db.connect()
    holder.execute("BEGIN; CALL iceberg_sync_link('lake', 'b', 't')")
    lake.catalog.rename_table("a.old", "b.new")
    asked = "SELECT retry_at < now() FROM iceberg_linked_tables WHERE table_name = 'old'"
    wait_until(lambda: problems(db) == {"a.old": "missing"}, "the first denial")
    wait_until(lambda: db.query(asked) != [(False,)], "the time for the second")
    await_passes(db, 2)
    assert oid(db, "a.old") == before

    lake.rest.fail(403, "/tables/new")
    holder.execute("COMMIT")
    wait_until(lambda: problems(db) == {"a.old": "blocked", "b.new": "failing"}, "the failure")
    lake.rest.reset()
    wait_until(lambda: problems(db) == {}, "the retry")
    assert oid(db, "b.new") == before


def test_throttling_that_outlasts_the_timeout_is_reported_and_passes(db, lake):
    lake.create_table("a.old", EMPTY)
    lake.attach(db)
    db.execute(f"ALTER DATABASE {db.name} SET iceberg_fdw.request_timeout = '1s'")
    link(db, interval="100 ms")

    lake.rest.fail(503)
    wait_until(lambda: link_state(db, "state") == "failing", "the failure")
    assert "HTTP 503" in link_state(db, "error")
    assert set(linked(db)) == {"a.old"}

    lake.rest.reset()
    lake.create_table("a.new", EMPTY)
    wait_until(lambda: oid(db, "a.new") and link_state(db, "state") == "linked", "the recovery")


def test_queries_find_changes_and_failures_are_retried(db, lake):
    tables = {
        name: lake.create_table(f"a.{name}", {"id": [1]}) for name in ["read", "unread", "bad"]
    }
    lake.attach(db, metadata_cache_ttl="1h")
    lake.rest.fail(403, "/tables/bad")
    link(db, interval="1 hour")
    assert problems(db) == {"a.bad": "failing"}
    cached = db.connect()
    assert cached.query("TABLE a.read") == [(1,)]

    for table in tables.values():
        table.update_schema().add_column("more", StringType()).commit()
    db.execute("SET iceberg_fdw.metadata_cache_enabled = off; TABLE a.read")
    wait_until(lambda: len(columns(db, "a.read")) == 2, "the column that a query found")
    assert len(columns(db, "a.unread")) == 1
    assert cached.query("TABLE a.read") == [(1, None)]

    retry = """SELECT attempts, extract(epoch FROM next_attempt_at - last_attempt_at), error_code
               FROM iceberg_links WHERE table_name = 'bad'"""
    wait_until(lambda: db.row(retry)[0] >= 2, "a retry")
    attempts, backoff, code = db.row(retry)
    assert (backoff, code) == (2 ** (attempts - 1), "42501")
    lake.rest.reset()
    wait_until(lambda: oid(db, "a.bad"), "the retry that succeeds")
    assert (problems(db), lake.rest.count(LIST_TABLES)) == ({}, 1)


def test_the_worker_resumes_a_cancelled_link_beside_a_stalled_one(db, lake, warehouse):
    warehouse.create_table("near.t", EMPTY)
    warehouse.attach(db, server="near")
    db.execute("CALL iceberg_link('near', sync_interval => '100 ms')")
    lake.create_table("a.t", EMPTY)
    lake.attach(db)
    gate = lake.rest.hold("/tables/t")
    linker = db.connect()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(link, linker, interval="100 ms")
        gate.wait_until_reached()
        linker.connection.cancel()
        with pytest.raises(psycopg.errors.QueryCanceled):
            call.result()
    wait_until(lambda: lake.rest.table_loads() == 2, "the worker's load")
    warehouse.create_table("near.later", EMPTY)
    wait_until(lambda: oid(db, "near.later"), "the other link's new table")
    gate.release()
    wait_until(lambda: oid(db, "a.t"), "the stalled table")
    linker.execute(SYNC)


def test_a_namespace_keeps_its_place_in_the_passes(db, lake):
    def order_of_a_sync():
        lake.rest.clear()
        db.execute(SYNC)
        return [request.path.split("/")[-2] for request in lake.rest.find(LIST_TABLES)]

    lake.create_table("m.t", EMPTY)
    lake.attach(db)
    link(db)
    db.execute("SET iceberg_fdw.max_link_requests = 1")
    lake.create_table("z.t", EMPTY)
    assert order_of_a_sync() == order_of_a_sync() == ["z", "m"]
    lake.create_table("a.t", EMPTY)
    assert order_of_a_sync() == order_of_a_sync() == ["a", "z", "m"]


def test_the_sweep_finds_changes_in_tables_that_nobody_reads(db, warehouse):
    tables = [warehouse.create_table(f"a.t{number}", EMPTY) for number in range(3)]
    warehouse.attach(db)
    db.execute(f"ALTER DATABASE {db.name} SET iceberg_fdw.link_sweep_size = 1")
    link(db, interval="100 ms")
    for table in tables:
        table.update_schema().add_column("new", StringType()).commit()
    wait_until(lambda: all(len(columns(db, name)) == 2 for name in linked(db)), "the sweep")
    assert len(linked(db)) == 3


def test_a_long_call_reports_its_progress(db, lake):
    lake.create_table("a.quick", EMPTY)
    lake.create_table("a.slow", EMPTY)
    lake.attach(db)
    gate = lake.rest.hold("/tables/slow")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(link, db)
        try:
            wait_until(lambda: db.notices, "a notice")
        finally:
            gate.release()
        call.result()
    assert db.notices[0].message == "tables created so far: 1, loads and listings waiting: 1"


def test_a_link_survives_a_restart(make_postgres, make_db, warehouse):
    postgres = make_postgres()
    db = make_db(postgres=postgres)
    warehouse.create_table("a.t", EMPTY)
    warehouse.attach(db)
    link(db, interval="100 ms")

    postgres.stop()
    warehouse.create_table("a.second", EMPTY)
    postgres.start()
    session = db.connect()
    assert (session.value(WORKERS), oid(session, "a.second")) == (0, None)
    session.execute("TABLE a.t")
    wait_until(lambda: oid(session, "a.second"), "the sync after a first read")

    # A crash needs neither a read nor preloading.
    os.kill(session.pid, signal.SIGKILL)
    wait_until(lambda: "reinitializing" in postgres.log(), "the crash")
    with pytest.raises(AssertionError, match="terminated by signal 9"):
        postgres.check_log()
    warehouse.create_table("a.after_crash", EMPTY)
    session = db.connect()
    wait_until(lambda: oid(session, "a.after_crash"), "the sync after a crash")

    # Nothing else restarts the worker, whose database may be gone.
    session.execute(WORKERS.replace("count(*)", "pg_terminate_backend(pid, 60000)"))
    assert session.value(WORKERS) == 0
    assert not re.search(r'link" \(PID \d+\) exited', postgres.log())

    postgres.stop()
    warehouse.create_table("a.third", EMPTY)
    postgres.settings["shared_preload_libraries"] = "iceberg_fdw"
    postgres.start()
    session = db.connect()
    wait_until(lambda: oid(session, "a.third"), "the sync with no read")

    # A standby does not sync until it is promoted.
    postgres.stop()
    warehouse.create_table("a.fourth", EMPTY)
    (postgres.data / "standby.signal").touch()
    postgres.start()
    session = db.connect()
    wait_until(lambda: session.value(WORKERS) == 1, "the waiting worker")
    session.error(SYNC, "25006")
    assert (link_state(session), oid(session, "a.fourth")) == ("linked", None)
    session.execute("SELECT pg_promote()")
    wait_until(lambda: oid(session, "a.fourth"), "the sync after the promotion")
