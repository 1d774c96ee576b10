"""How old a pointer may be, and how refreshes, races, failures and user mappings bear on it."""

import os

import pyarrow as pa
import pytest

from support.catalog_proxy import LOAD_TABLE
from support.freshness import COUNT, ORDERS, add_row, in_background, set_ttl

REFRESH = f"SELECT iceberg_refresh('{ORDERS}')"
FLUSH = "SELECT flush_metadata_cache('sales', 'orders')"


@pytest.fixture(params=["lake", "warehouse"])
def place(request):
    return request.getfixturevalue(request.param)


def create_orders(db, place, **server_options):
    table = place.create_table(ORDERS, {"id": [1, 2]})
    place.attach(db, ORDERS, **server_options)
    return table


def create_reader(db, place, name="alice"):
    """A role that reads with a user mapping of its own, and a long TTL."""
    session = db.create_role(name)
    db.create_user_mapping("lake", name, **place.mapping_options)
    db.execute(f"GRANT USAGE ON SCHEMA sales TO {name}; GRANT SELECT ON {ORDERS} TO {name}")
    return set_ttl(session)


def is_cached(db, table, session=None, sql=COUNT):
    """Whether the session misses a commit that follows a refresh."""
    db.execute(REFRESH)
    before = (session or db).value(sql)
    add_row(table)
    return (session or db).value(sql) == before


def test_ttl_zero_sees_each_commit_and_a_ttl_waits_for_a_refresh(db, place):
    table = create_orders(db, place)
    add_row(table)
    assert db.value(COUNT) == 3
    other = set_ttl(db.connect())
    newest = add_row(table)
    assert other.value(COUNT) == 3
    assert db.value(REFRESH) == newest
    assert other.value(COUNT) == 4


def test_a_pointer_ages_from_the_sending_of_its_request(db, lake):
    table = create_orders(db, lake)
    gate = lake.rest.hold(LOAD_TABLE, times=1)
    slow = in_background(db.connect().value, COUNT)
    gate.wait_until_reached()
    add_row(table)
    db.execute("SELECT pg_sleep(0.5)")
    gate.release()
    assert slow.result() == 2
    assert set_ttl(db, "500ms").value(COUNT) == 3


def test_a_request_in_flight_does_not_serve_ttl_zero(db, lake):
    table = create_orders(db, lake)
    db.execute(FLUSH)
    gate = lake.rest.hold(LOAD_TABLE, times=1)
    slow = in_background(set_ttl(db.connect()).value, COUNT)
    gate.wait_until_reached()
    add_row(table)
    assert db.value(COUNT) == 3
    gate.release()
    assert slow.result() == 2


def test_whose_ttl_wins(db, warehouse):
    table = create_orders(db, warehouse)
    setting = "iceberg_fdw.metadata_cache_ttl"
    db.execute(f"ALTER DATABASE {db.name} SET {setting} = '1h'")
    assert is_cached(db, table, db.connect())
    db.execute("ALTER SERVER lake OPTIONS (ADD metadata_cache_ttl '0')")
    assert not is_cached(db, table, db.connect())
    db.execute(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (ADD metadata_cache_ttl '1h')")
    session = db.connect()
    assert is_cached(db, table, session)

    session.execute(f"BEGIN; SET LOCAL {setting} = 0")
    assert not is_cached(db, table, session)
    session.execute("COMMIT")
    assert is_cached(db, table, session)

    create_reader(db, warehouse)
    db.execute(f"ALTER ROLE alice SET {setting} = 0")
    assert not is_cached(db, table, db.connect("alice"))


def test_behind_a_view_a_caller_can_only_lower_the_ttl(db, warehouse):
    table = create_orders(db, warehouse)
    alice = set_ttl(db.create_role("alice"))
    db.execute(f"""CREATE VIEW total AS {COUNT}; GRANT SELECT ON total TO alice;
        CREATE FUNCTION total() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS $$ {COUNT} $$""")
    ways = ["TABLE total", "SELECT total()"]
    assert [is_cached(db, table, alice, sql) for sql in ways] == [False, False]

    db.execute(f"GRANT SELECT ON {ORDERS} TO alice")
    assert [is_cached(db, table, alice, sql) for sql in ways] == [True, True]

    db.execute(f"REVOKE SELECT ON {ORDERS} FROM alice")
    db.execute("ALTER SERVER lake OPTIONS (ADD metadata_cache_ttl '1min')")
    assert [is_cached(db, table, alice, sql) for sql in ways] == [True, True]
    assert [is_cached(db, table, set_ttl(alice, "0"), sql) for sql in ways] == [False, False]


def test_two_foreign_tables_of_one_table_each_keep_their_ttl(db, warehouse):
    table = create_orders(db, warehouse)
    db.create_foreign_table("lazy", namespace="sales", table="orders", metadata_cache_ttl="1h")
    add_row(table)
    lazy, strict = db.row(f"SELECT (SELECT count(*) FROM lazy), ({COUNT})")
    assert lazy in (2, 3)
    assert strict == 3


@pytest.mark.parametrize("meanwhile", ["SELECT 1", FLUSH])
def test_a_late_reply_does_not_take_the_cache_back(db, lake, meanwhile):
    table = create_orders(db, lake)
    gate = lake.rest.hold(LOAD_TABLE, times=1)
    slow = in_background(db.connect().value, COUNT)
    gate.wait_until_reached()
    add_row(table)
    assert db.value(COUNT) == 3
    db.execute(meanwhile)
    gate.release()
    assert slow.result() == 2
    lake.rest.clear()
    assert set_ttl(db).value(COUNT) == 3
    assert lake.rest.table_loads() == 1


def test_overlapping_replies_that_agree_stay_cached(db, lake):
    create_orders(db, lake)
    gate = lake.rest.hold(LOAD_TABLE, times=1)
    slow = in_background(db.connect().value, COUNT)
    gate.wait_until_reached()
    assert db.value(COUNT) == 2
    gate.release()
    assert slow.result() == 2
    lake.rest.clear()
    assert set_ttl(db).value(COUNT) == 2
    assert lake.rest.table_loads() == 0


def test_a_rollback_in_the_catalog_is_a_new_state(db, place):
    table = create_orders(db, place)
    first = table.current_snapshot().snapshot_id
    add_row(table)
    assert db.value(COUNT) == 3
    table.manage_snapshots().rollback_to_snapshot(first).commit()
    assert db.value(COUNT) == 2
    assert set_ttl(db).value(COUNT) == 2


def test_a_failed_request_fails_the_statement_and_renews_nothing(db, lake):
    table = create_orders(db, lake)
    add_row(table)
    db.execute("SET iceberg_fdw.max_retries = 0; SELECT pg_sleep(0.5)")
    lake.rest.fail(503, LOAD_TABLE)
    report = db.error(COUNT, match="503")
    assert f'foreign table "{ORDERS}"' in report
    assert lake.rest.url in report
    db.error(REFRESH, match="503")
    assert set_ttl(db).value(COUNT) == 2
    set_ttl(db, "500ms").error(COUNT, match="503")
    lake.rest.reset()
    assert db.value(COUNT) == 3


@pytest.mark.parametrize("catch_up", [REFRESH, FLUSH])
def test_catching_up_holds_for_every_mapping_and_spelling(db, place, catch_up):
    table = create_orders(db, place)
    alice = create_reader(db, place)
    db.create_foreign_table("renamed", namespace="sales", table="orders")
    names = [ORDERS, "renamed"]
    if place.server_options["catalog"] == "filesystem":
        db.create_foreign_table("by_path", location=table.location())
        db.create_foreign_table("by_url", location=f"file://{table.location()}/")
        names += ["by_path", "by_url"]
    db.execute(f"GRANT SELECT ON {', '.join(names)} TO alice")
    readers = [set_ttl(db.connect()), alice]

    def counts():
        return {
            reader.value(f"SELECT count(*) FROM {name}") for reader in readers for name in names
        }

    assert counts() == {2}
    add_row(table)
    assert counts() == {2}
    db.execute("SET iceberg_fdw.metadata_cache_enabled = off")
    db.execute(catch_up)
    assert counts() == {3}


@pytest.mark.parametrize("slow_sql", [COUNT, REFRESH])
def test_a_reply_in_flight_does_not_undo_a_refresh(db, lake, slow_sql):
    table = create_orders(db, lake)
    alice = create_reader(db, lake)
    gate = lake.rest.hold(LOAD_TABLE, times=1)
    slow = in_background(alice.execute, slow_sql)
    gate.wait_until_reached()
    add_row(table)
    db.execute(REFRESH)
    gate.release()
    slow.result()
    assert alice.value(COUNT) == 3


def test_a_refresh_warms_the_cache(db, lake):
    table = create_orders(db, lake)
    newest = add_row(table)
    assert set_ttl(db).value(f"SELECT iceberg_refresh('{ORDERS}', reason => 'load')") == newest
    lake.rest.clear()
    lake.s3.clear()
    assert db.value(COUNT) == 3
    assert (lake.rest.count(), lake.s3.count("/metadata/")) == (0, 0)


def test_refresh_of_an_empty_table_and_of_changed_columns(db, warehouse):
    table = warehouse.create_table(ORDERS, pa.schema({"id": pa.int64()}))
    warehouse.attach(db, ORDERS)
    db.notices.clear()
    assert db.value(REFRESH) is None
    assert db.notices == []
    table.update_schema().add_column("amount", table.schema().find_type("id")).commit()
    db.execute(REFRESH)
    assert "amount" in db.notices[0]
    assert "iceberg_sync_schema" in db.notices[0]


def test_flush_by_table_schema_and_all(db, warehouse):
    names = [ORDERS, "sales.refunds", "stock.orders"]
    tables = [warehouse.create_table(name, {"id": [1]}) for name in names]
    warehouse.attach(db, *names)
    counts = f"SELECT {', '.join(f'(SELECT count(*) FROM {name})' for name in names)}"
    set_ttl(db).execute(counts)
    for table in tables:
        add_row(table)

    assert (
        db.value("SELECT flush_metadata_cache(schema_name => 'sales', table_name => 'orders')") == 1
    )
    assert db.value(FLUSH) == 0
    assert db.row(counts) == (2, 1, 1)
    assert db.value("SELECT flush_metadata_cache('sales')") == 2
    assert db.row(counts) == (2, 2, 1)
    assert db.create_role("alice").value("SELECT flush_metadata_cache()") == 0
    assert db.row(counts) == (2, 2, 1)
    assert db.value("SELECT flush_metadata_cache()") == 3
    assert db.row(counts) == (2, 2, 2)
    db.execute("SET search_path = stock, public")
    assert db.value("SELECT flush_metadata_cache(table_name => 'orders')") == 1


def test_refresh_and_flush_refuse_bad_arguments(db, warehouse):
    create_orders(db, warehouse)
    db.execute("CREATE TABLE heap ()")
    assert db.error("SELECT flush_metadata_cache('sale')", "3F000").hint
    assert db.error("SELECT flush_metadata_cache('sales', 'order')", "42P01").hint
    db.error("SELECT flush_metadata_cache('public', 'heap')", "42809")
    db.error("SELECT iceberg_refresh('heap')", "42809")
    db.error("""SELECT iceberg_refresh('sales."orders$files"')""", "42809")
    db.error("SELECT iceberg_refresh(NULL)", "22004")
    db.error("SELECT iceberg_refresh(1)", "42P01")
    alice = db.create_role("alice")
    db.execute("GRANT USAGE ON SCHEMA sales TO alice")
    alice.error(REFRESH, "42501")
    alice.error(FLUSH, "42501")


def test_nothing_is_served_across_user_mappings(db, lake):
    lake.require_token()
    create_orders(db, lake)
    alice = create_reader(db, lake)
    assert set_ttl(db).value(COUNT) == 2
    lake.rest.clear()
    lake.s3.clear()
    assert alice.value(COUNT) == 2
    assert (lake.rest.table_loads(), lake.s3.count(r"\.avro")) == (1, 2)

    db.execute("ALTER USER MAPPING FOR alice SERVER lake OPTIONS (SET token 'revoked')")
    alice.error(COUNT, match="401")


def test_access_is_checked_for_a_cached_table_too(db, warehouse):
    create_orders(db, warehouse)
    db.create_role("owner", "SUPERUSER")
    db.execute("ALTER SERVER lake OWNER TO owner")
    assert set_ttl(db).value(COUNT) == 2
    db.execute("ALTER ROLE owner NOSUPERUSER")
    db.error(COUNT, "42501", match="pg_read_server_files")


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_a_table_recreated_with_its_columns_in_another_order(db, place, cache):
    place.create_table(ORDERS, {"a": [1], "b": [2]})
    place.attach(db, ORDERS)
    assert db.query(f"SELECT a, b FROM {ORDERS}") == [(1, 2)]
    place.catalog.drop_table(ORDERS)
    place.create_table(ORDERS, {"b": [20], "a": [10]})
    if cache == "cold":
        db.execute(FLUSH)
    assert db.query(f"SELECT a, b FROM {ORDERS}") == [(10, 20)]
    assert db.query(f"SELECT b FROM {ORDERS} WHERE a = 10") == [(20,)]
    assert "iceberg_sync_schema" in db.notices[-1]


def replace_and_expire(table):
    """Overwrites the table with three rows, and deletes the files of its first snapshot."""
    old = table.current_snapshot()
    paths = [old.manifest_list, *(manifest.manifest_path for manifest in old.manifests(table.io))]
    paths += [task.file.file_path for task in table.scan().plan_files()]
    table.overwrite(table.scan().to_arrow().take([0, 1, 1]))
    table.maintenance.expire_snapshots().by_id(old.snapshot_id).commit()
    for path in paths:
        table.io.delete(path)


@pytest.mark.parametrize("manifests", ["cached", "not cached"])
@pytest.mark.parametrize(
    "sql", [f"SELECT sum(id) FROM {ORDERS}", f"SELECT sum(a.id) / 3 FROM {ORDERS} a, {ORDERS} b"]
)
def test_a_cached_snapshot_whose_files_were_expired(db, warehouse, manifests, sql):
    table = create_orders(db, warehouse)
    if manifests == "cached":
        db.execute(REFRESH)
    replace_and_expire(table)
    assert set_ttl(db).value(sql) == 5


def test_files_that_expire_after_rows_went_out_are_an_error(db, warehouse):
    table = create_orders(db, warehouse)
    set_ttl(db).execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM {ORDERS}")
    replace_and_expire(table)
    db.error(f"SELECT * FROM {ORDERS}", "58P01", match=ORDERS)


def test_a_parallel_scan_of_expired_files_fails_only_once(db, warehouse):
    table = create_orders(db, warehouse)
    set_ttl(db).execute(REFRESH)
    is_old = db.connection.info.server_version < 160000
    db.execute(f"SET {'force_parallel_mode' if is_old else 'debug_parallel_query'} = on")
    replace_and_expire(table)
    report = db.error(f"SELECT * FROM {ORDERS}", "58P01", match="parallel worker")
    assert ORDERS in report.context
    assert "run the statement again" in report.hint
    assert db.value(f"SELECT sum(id) FROM {ORDERS}") == 5


def test_a_file_that_the_newest_snapshot_lacks_is_an_error(db, warehouse):
    table = create_orders(db, warehouse)
    (task,) = table.scan().plan_files()
    table.io.delete(task.file.file_path)
    report = set_ttl(db).error(f"SELECT * FROM {ORDERS}", "58P01", match=ORDERS)
    assert os.path.basename(task.file.file_path) in report
