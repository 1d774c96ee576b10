"""How a commit moves the pointer in the jdbc catalog and in a real Hive Metastore."""

import contextlib

import psycopg
import pyarrow as pa
import pytest
from hive_metastore import ThriftHiveMetastore as service
from hive_metastore import ttypes

from support.backends import only
from support.freshness import COUNT, ORDERS, add_row, in_background, wait_until_waiting
from support.process import wait_until
from support.writable import open_to_server, share

TABLES = "iceberg_catalog.iceberg_tables"
EMPTY = pa.schema([("id", pa.int64())])
INSERT = f"INSERT INTO {ORDERS} VALUES (1)"
ALTER = "alter_table_with_environment_context"


def create_orders(db, place, properties=None):
    table = share(place.create_table(ORDERS, EMPTY, properties=properties))
    place.attach(db, ORDERS, updatable="true", metadata_views="none")
    return table


def create_through_postgresql(db, place):
    """With its namespace. Returns the table as PyIceberg loads it."""
    place.attach(db, updatable="true", metadata_views="none")
    db.create_foreign_table(ORDERS, "id bigint, tags text[], total numeric(9, 2), at timestamptz")
    db.execute(f"SELECT iceberg_create_table('{ORDERS}', properties => %s)", ['{"team": "größe"}'])
    return share(place.catalog.load_table(ORDERS))


def ids(table):
    return sorted(table.refresh().scan().to_arrow()["id"].to_pylist())


def locks(hive):
    return hive.call("show_locks", ttypes.ShowLocksRequest()).locks


@contextlib.contextmanager
def locked_by_pyiceberg(hive):
    lock = hive.call("lock", hive.catalog._create_lock_request("sales", "orders"))
    yield
    hive.call("unlock", ttypes.UnlockRequest(lock.lockid))


@only("jdbc", "hive")
def test_taking_turns_with_pyiceberg(db, backend):
    table = create_through_postgresql(db, backend.place)
    assert ("sales",) in backend.place.catalog.list_namespaces()
    db.execute(f"BEGIN; {INSERT}")
    add_row(table)
    db.execute("COMMIT")
    add_row(table.refresh())
    assert ids(table) == db.column(f"SELECT id FROM {ORDERS} ORDER BY id") == [1, 100, 102]
    db.create_foreign_table("again", "id bigint", namespace="sales", table="orders")
    db.error("SELECT iceberg_create_table('again')", match="already exists")


def test_jdbc_commits_with_postgresql_and_as_the_owner(db, jdbc):
    table = create_orders(db, jdbc)
    writer = db.create_role("writer")
    db.execute(f"""
        GRANT USAGE ON SCHEMA sales TO writer; GRANT ALL ON {ORDERS} TO writer;
        GRANT CREATE ON SCHEMA public TO writer;
        ALTER TABLE {TABLES} DROP iceberg_type,
            ADD CHECK (current_user = 'postgres' AND current_setting('search_path') !~ 'public')
            NOT VALID""")
    writer.execute("""
        CREATE FUNCTION never(varchar, text) RETURNS bool LANGUAGE sql RETURN false;
        CREATE OPERATOR = (LEFTARG = varchar, RIGHTARG = text, FUNCTION = never);
        SET search_path = public, pg_catalog""")
    writer.execute(INSERT)
    assert writer.row("SELECT current_user, current_setting('search_path')") == (
        "writer",
        "public, pg_catalog",
    )
    previous = db.value(f"SELECT previous_metadata_location FROM {TABLES}")
    assert previous == table.metadata_location

    db.execute(f"""CREATE TRIGGER t BEFORE UPDATE ON {TABLES} FOR EACH ROW
                   EXECUTE FUNCTION suppress_redundant_updates_trigger()""")
    writer.error(INSERT, "55000", "trigger")
    db.execute(f"DROP TRIGGER t ON {TABLES}")
    db.create_foreign_table("sales.second", "id bigint")
    open_to_server(jdbc.path)
    db.execute("SELECT iceberg_create_table('sales.second')")

    # The second pointer cannot move, so the first one does not.
    db.execute(f"ALTER TABLE {TABLES} ADD CHECK (table_name <> 'second') NOT VALID")
    db.error(f"{INSERT}; INSERT INTO sales.second VALUES (1)", "23514")
    assert db.value(COUNT) == 1


def test_jdbc_waits_for_a_racing_writer(db, jdbc):
    table = create_orders(db, jdbc)
    add_row(table)
    rival = db.connect()
    undo = f"UPDATE {TABLES} SET metadata_location = previous_metadata_location"
    rival.execute(f"BEGIN; {undo}")
    insert = in_background(db.execute, INSERT)
    wait_until_waiting(db.connect(), [db], "Lock")
    rival.execute("COMMIT")
    insert.result()
    assert ids(table) == [1]

    db.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {INSERT}")
    add_row(table)
    db.error("COMMIT", "40001")
    assert ids(table) == [1, 101]


def test_hive_gets_what_its_other_clients_expect(db, hive):
    table = create_through_postgresql(db, hive)
    known = hive.table("sales", "orders")
    known.parameters["foreign_mark"] = "kept"
    hive.call("alter_table", "sales", "orders", known)
    hive.thrift.reset()
    db.execute(INSERT)
    calls = hive.thrift.calls
    assert calls[calls.index("lock") :] == ["lock", "get_table_req", "check_lock", ALTER, "unlock"]

    found = hive.table("sales", "orders")
    assert [column.type for column in found.sd.cols] == [
        "bigint",
        "array<string>",
        "decimal(9,2)",
        "timestamp",
    ]
    assert found.tableType == "EXTERNAL_TABLE"
    expected = {"foreign_mark": "kept", "team": "größe", "numRows": "1"}
    expected["previous_metadata_location"] = table.metadata_location
    expected["current-snapshot-id"] = str(table.refresh().current_snapshot().snapshot_id)
    assert expected.items() <= found.parameters.items()


def test_hive_locks_are_waited_for_and_never_left_behind(db, hive):
    table = create_orders(db, hive)
    with locked_by_pyiceberg(hive):
        for stop in ["pg_cancel_backend", "pg_terminate_backend"]:
            session = db.connect()
            stopped = in_background(session.execute, INSERT)
            wait_until(lambda: len(locks(hive)) == 2, "the request for a lock")
            db.execute(f"SELECT {stop}({session.pid})")
            with pytest.raises(psycopg.OperationalError):
                stopped.result()
            wait_until(lambda: len(locks(hive)) == 1, "the request to be withdrawn")
        hive.thrift.reset()
        insert = in_background(db.execute, INSERT)
        wait_until(lambda: hive.thrift.calls.count("check_lock") > 1, "the wait for the lock")
        assert ALTER not in hive.thrift.calls
    insert.result()

    for applied in [True, False]:
        hive.thrift.drop("lock", times=1, applied=applied)
        db.execute(INSERT)
    assert (ids(table), locks(hive)) == ([1, 1, 1], [])


def test_hive_faults_neither_lose_nor_repeat_a_commit(db, hive):
    table = create_orders(db, hive)
    thrown = service.alter_table_with_environment_context_result(o2=ttypes.MetaException("Go away"))
    hive.thrift.intercept(ALTER, lambda call, _: call.answer(thrown), times=1)
    db.error(INSERT, "HV000", "Go away")
    hive.thrift.intercept(ALTER, lambda call, forward: forward() and call.answer(thrown), times=1)
    db.execute(INSERT)
    hive.thrift.drop(ALTER, times=1, applied=True)
    db.execute(INSERT)
    assert (ids(table), locks(hive)) == ([1, 1], [])


def test_hive_without_locks_compares_by_itself(db, hive):
    table = create_orders(db, hive, {"engine.hive.lock-enabled": "false"})

    def overtake(_, forward):
        add_row(table)
        return forward()

    hive.thrift.intercept(ALTER, overtake, times=1)
    db.execute(INSERT)
    assert ids(table) == [1, 100]
    assert "lock" not in hive.thrift.calls
