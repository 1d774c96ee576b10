"""Time travel by setting and by option, which never silently gives the present."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from pyiceberg.table import Table

from support.freshness import COUNT, ORDERS, add_row, set_ttl
from support.table_files import TableFiles
from support.warehouse import append

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass
class History:
    """A table whose snapshots have 1, 2 and 3 rows. The branch "audit" has 5, and tag "v1" 1."""

    table: Table
    ids: list[int]

    def time(self, index, milliseconds=0):
        at = self.table.snapshot_by_id(self.ids[index]).timestamp_ms + milliseconds
        return (EPOCH + timedelta(milliseconds=at)).isoformat()


def create_history(db, place):
    table = place.create_table(ORDERS, pa.schema({"id": pa.int64()}))
    ids = [add_row(table) for _ in range(3)]
    table.manage_snapshots().create_tag(ids[0], "v1").commit()
    table.manage_snapshots().create_branch(ids[0], "audit").commit()
    append(table, {"id": [7, 7, 7, 7]}, branch="audit")
    place.create_table("sales.events", {"id": [1]})
    place.attach(db, ORDERS, "sales.events")
    return History(table, ids)


@pytest.fixture
def history(db, warehouse):
    return create_history(db, warehouse)


def travel(session, snapshot="", as_of=""):
    session.execute(
        "SET iceberg_fdw.snapshot = %s; SET iceberg_fdw.as_of = %s", [str(snapshot), as_of]
    )
    return session


def create_with(db, name, **options):
    db.create_foreign_table(name, "id bigint", namespace="sales", table="orders", **options)
    return f"SELECT count(*) FROM {name}"


@pytest.mark.parametrize("kind", ["warehouse", "lake"])
def test_snapshots_branches_tags_and_times(request, db, kind):
    history = create_history(db, request.getfixturevalue(kind))
    db.execute(f"PREPARE counted AS {COUNT}")
    for value, expected in [(history.ids[1], 2), ("v1", 1), ("audit", 5), ("main", 3)]:
        for spelling in ("{}", "sales.orders={}", ' sales.events = main , SALES."orders" = {} '):
            assert travel(db, spelling.format(value)).value("EXECUTE counted") == expected
    for time, expected in [(history.time(0), 1), (history.time(2, -1), 2), (history.time(2), 3)]:
        assert travel(db, as_of=time).value("EXECUTE counted") == expected
    db.execute("RESET ALL")
    assert db.value("EXECUTE counted") == 3


def test_an_interval_counts_from_the_start_of_the_transaction(db, history):
    db.execute("BEGIN; SELECT pg_sleep(0.01)")
    add_row(history.table)
    assert travel(db, as_of="0 seconds ago").value(COUNT) == 3
    back = db.value("SELECT (now() - %s::timestamptz)::text", [history.time(1)])
    assert travel(db, as_of=f"{back} AGO").value(COUNT) == 2
    db.execute("COMMIT")
    assert travel(db, as_of="0 seconds ago").value(COUNT) == 4


def test_a_time_is_looked_up_in_the_snapshot_log(db, history):
    history.table.manage_snapshots().rollback_to_snapshot(history.ids[0]).commit()
    assert travel(db, as_of=history.time(2)).value(COUNT) == 3
    assert travel(db, as_of="0 seconds ago").value(COUNT) == 1


@pytest.mark.parametrize("keeps_parent_id", [False, True])
def test_a_time_in_a_gap_of_the_log_is_an_error(db, history, keeps_parent_id):
    first, expired, last = map(history.time, range(3))
    history.table.maintenance.expire_snapshots().by_id(history.ids[1]).commit()
    with TableFiles(history.table).edit_metadata() as metadata:
        logged = [entry["snapshot-id"] for entry in metadata["snapshot-log"]]
        assert logged == [history.ids[0], history.ids[2]]
        (child,) = (s for s in metadata["snapshots"] if s["snapshot-id"] == history.ids[2])
        child["parent-snapshot-id"] = history.ids[1] if keeps_parent_id else None
    travel(db, as_of=expired).error(COUNT, "42704", match="have expired")
    assert travel(db, as_of=first).value(COUNT) == 1
    assert travel(db, as_of=last).value(COUNT) == 3


def test_a_future_time_gives_the_present_with_a_warning(db, history):
    at = f"SELECT count(*) FROM iceberg_at(NULL::{ORDERS}, as_of => {{}})"
    db.notices.clear()
    assert db.value(at.format("now()")) == 3
    assert db.notices == []
    assert db.value(at.format("now() + '2 hours'")) == 3
    assert travel(db, as_of="2999-01-01").value(COUNT) == 3
    assert ["is in the future" in notice.message for notice in db.notices] == [True, True]


def test_a_list_entry_comes_before_what_applies_to_all(db, history):
    both = f"SELECT ({COUNT}), (SELECT count(*) FROM sales.events)"
    assert travel(db, "sales.orders=v1").row(both) == (1, 1)
    assert travel(db, "main, sales.orders=audit").row(both) == (5, 1)
    assert travel(db, "sales.orders=v1", as_of="0 seconds ago").row(both) == (1, 1)
    at = f"SELECT count(*) FROM iceberg_at(NULL::{ORDERS}, ref => 'audit')"
    assert db.value(at) == 5
    travel(db, "v1", as_of="0 seconds ago").error(COUNT, "22023", match="both set")


def test_a_bare_value_that_a_table_lacks_shows_the_list_form(db, history):
    report = travel(db, history.ids[0]).error("TABLE sales.events", "42704", match="sales.events")
    assert f"schema.table={history.ids[0]}" in report.hint


def test_malformed_settings_are_errors(db, history):
    db.execute("CREATE TABLE heap ()")
    for name in ("sales.order", "nowhere.orders", "heap", 'sales."orders$files"'):
        travel(db, f"{name}=v1").error("TABLE sales.events", "42P01", match="not an Iceberg")
    for value in [
        "sales.orders=",
        "=v1",
        "v1,",
        "v1,audit",
        "sales.orders=v1,sales.orders=v1",
        'sales."orders=v1',
        "a.b.c.d=v1",
        "9" * 20,
    ]:
        travel(db, value).error(COUNT, "22023", match="iceberg_fdw.snapshot")
    for value in ("last week", "a while ago", "5 minutes"):
        travel(db, as_of=value).error(COUNT, match="iceberg_fdw.as_of")


def test_quotes_make_any_name_a_ref(db, history):
    for name in ("2024", "a=b,c"):
        history.table.manage_snapshots().create_tag(history.ids[1], name).commit()
        assert travel(db, f'"{name}"').value(COUNT) == 2


def test_errors_say_what_is_available(db, history):
    report = travel(db, "sales.orders=42").error(COUNT, "42704", match="has no snapshot 42")
    assert f"4 snapshots, from {history.ids[0]}" in report.detail
    assert "iceberg_snapshots('sales.orders')" in report.hint
    report = travel(db, "sales.orders=v2").error(COUNT, "42704", match='no branch or tag "v2"')
    assert all(f'"{ref}"' in report.detail for ref in ("main", "v1", "audit"))
    report = travel(db, as_of=history.time(0, -1)).error(COUNT, "42704")
    assert db.value("SELECT %s::timestamptz::text", [history.time(0)]) in report.detail

    history.table.maintenance.expire_snapshots().by_id(history.ids[1]).commit()
    travel(db, history.ids[1]).error(COUNT, "42704", match="3 snapshots")


def test_an_empty_table_has_only_its_main_branch(db, warehouse):
    warehouse.create_table(ORDERS, pa.schema({"id": pa.int64()}))
    warehouse.attach(db, ORDERS)
    assert travel(db, "main").value(COUNT) == 0
    travel(db, "1").error(COUNT, "42704", match="has no snapshots")
    travel(db, as_of="0 seconds ago").error(COUNT, "42704", match="has no snapshots")


def test_what_a_cached_pointer_cannot_know_is_resolved_again(db, lake):
    history = create_history(db, lake)
    table = history.table
    set_ttl(db).execute(f"PREPARE counted AS {COUNT}; EXECUTE counted")

    def count_and_loads(sql="EXECUTE counted"):
        lake.rest.clear()
        return db.value(sql), lake.rest.table_loads()

    travel(db, add_row(table))
    assert [count_and_loads(), count_and_loads()] == [(4, 1), (4, 0)]
    table.manage_snapshots().create_tag(add_row(table), "v2").commit()
    travel(db, "v2")
    assert count_and_loads(COUNT) == (5, 1)
    add_row(table)
    travel(db, as_of=history.time(1))
    assert count_and_loads() == (2, 0)
    travel(db, as_of="0 seconds ago")
    assert count_and_loads(COUNT) == (6, 1)

    # The scan that is already under way keeps the statement's state.
    newest = add_row(table)
    both = f"SELECT array[({COUNT}), (SELECT count(*) FROM iceberg_at(NULL::{ORDERS}, {newest}))]"
    travel(db)
    counts, loads = count_and_loads(both)
    assert (counts[1], loads) == (7, 1)

    lake.rest.clear()
    travel(db, 42).error(COUNT, "42704")
    assert lake.rest.table_loads() == 1


def test_table_options(db, history):
    by_id = create_with(db, "by_id", snapshot_id=history.ids[1])
    by_time = create_with(db, "by_time", as_of=history.time(1))
    by_ref = create_with(db, "by_ref", ref="audit")
    assert [db.value(sql) for sql in (by_id, by_time, by_ref)] == [2, 2, 5]
    append(history.table, {"id": [8]}, branch="audit")
    assert db.value(by_ref) == 6
    db.error(create_with(db, "unknown", snapshot_id=42), "42704", match="option snapshot_id")

    assert travel(db, "v1").value(by_ref) == 1
    travel(db, as_of=history.time(0)).error(by_ref, "22023", match='follows "audit"')
    for pinned in (by_id, by_time):
        travel(db, "v1").error(pinned, "22023", match="conflicts with pinned")
        travel(db, as_of=history.time(0)).error(pinned, "22023", match="conflicts with pinned")
        assert travel(db, history.ids[1]).value(pinned) == 2


def test_time_travel_can_be_disabled(db, history):
    locked = create_with(db, "locked", ref="v1", time_travel="false")
    eager = create_with(db, "eager", time_travel="true")
    assert db.value(locked) == 1
    travel(db, "main").error(locked, "55000", match="the table has the option time_travel")
    db.execute("ALTER SERVER lake OPTIONS (ADD time_travel 'false')")
    travel(db, "v1").error(eager, "55000", match="the server has the option time_travel")
    travel(db).error(locked, "55000")
    db.error(f"SELECT * FROM iceberg_at(NULL::{ORDERS}, ref => 'v1')", "55000")
    assert db.value(eager) == 3


def test_which_views_follow(db, history):
    travel(db, "v1")
    assert db.value('SELECT count(*) FROM sales."orders$files"') == 1
    assert db.value('SELECT record_count FROM sales."orders$partitions"') == 1
    assert db.value(f"SELECT count(*) FROM iceberg_manifests('{ORDERS}')") == 1
    travel(db, "unknown")
    assert db.value('SELECT count(*) FROM sales."orders$snapshots"') == 4
    assert db.value(f"SELECT iceberg_refresh('{ORDERS}')") == history.ids[2]


def test_columns_do_not_change_with_the_snapshot(db, history):
    table = history.table
    table.update_schema().add_column("amount", table.schema().find_type("id")).commit()
    table.update_schema().rename_column("id", "key").commit()
    append(table, {"key": [9], "amount": [90]})
    db.execute(f"SELECT iceberg_sync_schema('{ORDERS}')")
    assert travel(db, "v1").query(f"TABLE {ORDERS}") == [(100, None)]


def test_time_travel_does_not_get_round_a_view(db, history):
    alice = db.create_role("alice")
    db.execute(f"""CREATE VIEW total AS {COUNT}; GRANT SELECT ON total TO alice;
        CREATE FUNCTION total() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS $$ {COUNT} $$""")
    ways = ["TABLE total", "SELECT total()"]
    for sql in ways:
        assert travel(alice).value(sql) == 3
        travel(alice, "v1").error(sql, "42501", match="time travel")
        travel(alice, as_of=history.time(0)).error(sql, "42501", match="time travel")
    db.execute(f"GRANT SELECT ON {ORDERS} TO alice")
    assert [alice.value(sql) for sql in ways] == [1, 1]
