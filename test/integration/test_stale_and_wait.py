"""stale_if_error, and iceberg_wait_for."""

import time

import psycopg
import pytest

from support.catalog_proxy import LOAD_TABLE, TOKEN_REQUEST
from support.freshness import COUNT, ORDERS, add_row, in_background, set_ttl, wait_until_waiting
from support.process import wait_until
from support.warehouse import append

TIMED_OUT = "HVT00"
OID = f"SELECT '{ORDERS}'::regclass::oid"


def create_orders(db, place, **server_options):
    """A table of two rows that has been read once."""
    table = place.create_table(ORDERS, {"id": [1, 2]})
    place.attach(db, ORDERS, **server_options)
    db.execute("SET iceberg_fdw.max_retries = 0")
    assert db.value(COUNT) == 2
    return table


def create_reader(db, place):
    session = db.create_role("alice")
    db.create_user_mapping("lake", "alice", **place.mapping_options)
    db.execute(f"GRANT USAGE ON SCHEMA sales TO alice; GRANT SELECT ON {ORDERS} TO alice")
    session.execute("SET iceberg_fdw.max_retries = 0")
    return session


def wait_for(arguments):
    return f"SELECT iceberg_wait_for('{ORDERS}', {arguments})"


@pytest.mark.parametrize("outage", ["503", "dropped", "refused", "hanging"])
def test_an_outage_is_bridged_with_one_warning(db, lake, outage):
    table = create_orders(db, lake, stale_if_error="1h")
    add_row(table)
    if outage == "hanging":
        db.execute("SET iceberg_fdw.request_timeout = '100ms'")
    faults = {"dropped": lake.rest.drop, "refused": lake.rest.stop, "hanging": lake.rest.hold}
    faults.get(outage, lambda: lake.rest.fail(503))()
    db.notices.clear()
    assert db.value(f"SELECT count(*) FROM {ORDERS} a, {ORDERS} b") == 4
    (warning,) = db.notices
    assert ORDERS in warning.message and "stale_if_error" in warning.hint
    assert db.scans(f"TABLE {ORDERS}")[0]["Pointer Source"] == "stale"


def test_a_folder_in_a_store_that_is_down(db, s3_warehouse):
    table = create_orders(db, s3_warehouse, stale_if_error="1h")
    add_row(table)
    s3_warehouse.s3.fail(503, r"list-type|\.json|version-hint")
    assert db.value(COUNT) == 2
    s3_warehouse.s3.reset()
    db.notices.clear()
    assert db.value(COUNT) == 3
    assert db.notices == []


def test_stale_reads_renew_nothing_and_the_tables_limit_wins(db, lake):
    create_orders(db, lake, stale_if_error="1h")
    lake.rest.fail(503)
    time.sleep(0.3)
    assert db.value(COUNT) == 2
    db.execute(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (stale_if_error '300ms')")
    db.error(COUNT, "08006")


@pytest.mark.parametrize(("status", "sqlstate"), [(401, "28000"), (403, "42501"), (404, "HV00R")])
def test_nothing_stale_is_served_at_or_after_a_refusal(db, lake, status, sqlstate):
    create_orders(db, lake, stale_if_error="1h")
    lake.rest.fail(status, LOAD_TABLE)
    db.error(COUNT, sqlstate)
    lake.rest.reset()
    lake.rest.fail(503)
    db.error(COUNT, "08006")


def test_a_refused_token_that_cannot_be_replaced_is_no_outage(db, lake):
    lake.require_oauth2()
    create_orders(db, lake, stale_if_error="1h")
    lake.rest.revoke_tokens()
    lake.rest.fail(503, TOKEN_REQUEST)
    db.error(COUNT, "28000", "login service")
    db.error(COUNT, "08006")


def test_stale_reads_respect_refreshes_and_mappings(db, lake):
    table = create_orders(db, lake, stale_if_error="1h")
    alice = create_reader(db, lake)
    lake.rest.fail(503)
    alice.error(COUNT, "08006")
    db.error(f"SELECT iceberg_refresh('{ORDERS}')", "08006")
    lake.rest.reset()

    add_row(table)
    alice.execute(f"SELECT iceberg_refresh('{ORDERS}')")
    lake.rest.fail(503)
    db.error(COUNT, "08006")
    assert alice.value(COUNT) == 3


def test_a_wait_ends_with_the_commit_and_holds_for_every_reader(db, lake):
    table = create_orders(db, lake, metadata_cache_ttl="1h")
    alice, waiter = create_reader(db, lake), db.connect()
    assert alice.value(COUNT) == 2
    lake.rest.clear()
    waiting = in_background(waiter.value, wait_for("committed_after => now()"))
    wait_until(lambda: lake.rest.table_loads() >= 2, "the wait to poll")
    assert not waiting.done()
    snapshot = add_row(table)
    assert waiting.result() == snapshot
    lake.rest.clear()
    assert (db.value(COUNT), lake.rest.count()) == (3, 0)
    assert alice.value(COUNT) == 3


def test_a_descendant_will_do_but_no_other_snapshot(db, warehouse):
    table = create_orders(db, warehouse)
    set_ttl(db)
    first, second, third = (add_row(table) for _ in range(3))
    assert db.value(wait_for(f"{first}, timeout => '0'")) == third
    db.error(wait_for(f"{first}, 'tomorrow', '0'"), TIMED_OUT)

    table.manage_snapshots().create_branch(third, "audit").commit()
    staged = append(table, [{"id": 9}], branch="audit")
    db.error(wait_for(f"{staged}, timeout => '50ms'"), TIMED_OUT, f"at snapshot {third}")
    db.create_foreign_table("sales.audit", table="orders", ref="audit")
    assert db.value(f"SELECT iceberg_wait_for('sales.audit', {staged})") == staged

    table.manage_snapshots().rollback_to_snapshot(first).commit()
    db.error(wait_for(f"{second}, timeout => '0'"), TIMED_OUT)


def test_a_wait_outlasts_an_outage_but_not_its_timeout_or_a_refusal(db, lake):
    snapshot = add_row(create_orders(db, lake, stale_if_error="1h"))
    db.execute("SET iceberg_fdw.max_retries = 3; SET iceberg_fdw.request_timeout = 0")
    lake.rest.fail(503, LOAD_TABLE, times=3)
    assert db.value(wait_for(snapshot)) == snapshot
    assert db.value("SHOW iceberg_fdw.max_retries") == "3"
    lake.rest.fail(403, LOAD_TABLE, times=1)
    db.error(wait_for(snapshot), "42501")
    lake.rest.hold(LOAD_TABLE)
    db.error(wait_for(f"{snapshot}, timeout => '10ms'"), TIMED_OUT, "request timed out")


def test_a_wait_under_repeatable_read(db, warehouse):
    table = create_orders(db, warehouse)
    set_ttl(db).execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    seen = add_row(table)
    assert db.value(wait_for(seen)) == seen
    assert db.value(COUNT) == 3
    later = add_row(table)
    assert db.value(wait_for(seen)) == seen
    db.error(wait_for(later), "40001")


def test_a_wait_checks_its_arguments_and_can_be_cancelled(db, warehouse):
    snapshot = add_row(create_orders(db, warehouse))
    db.error(wait_for("timeout => '1s'"), "22023")
    db.error(wait_for("1, timeout => '-1s'"), "22023")
    db.error(wait_for("1, timeout => NULL"), "22004")
    db.error("SELECT iceberg_wait_for('pg_class', 1)", "42809")
    db.create_role("bob").error(f"SELECT iceberg_wait_for({db.value(OID)}, 1)", "42501")
    db.create_foreign_table("sales.pinned", table="orders", snapshot_id=snapshot)
    db.error("SELECT iceberg_wait_for('sales.pinned', 1)", "55000")

    waiter = db.connect()
    waiting = in_background(waiter.value, wait_for("1, timeout => '100000 years'"))
    wait_until_waiting(db, [waiter], "Extension")
    db.execute("SELECT pg_cancel_backend(%s)", [waiter.pid])
    assert isinstance(waiting.exception(), psycopg.errors.QueryCanceled)
