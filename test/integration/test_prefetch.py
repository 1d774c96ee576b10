"""The background worker behind refresh_interval."""

import pytest

from support.catalog_proxy import LOAD_TABLE
from support.database import Session
from support.freshness import COUNT, ORDERS, add_row
from support.postgres import PORT, Postgres, pg_path
from support.process import run, unprivileged, wait_until

PREFETCHED = {"refresh_interval": "100ms", "metadata_cache_ttl": "1h"}
WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'iceberg_fdw prefetch'"
MANIFEST = r"-m\d+\.avro"


def workers(db, database=None):
    return db.column(f"{WORKERS} AND datname = %s", [database or db.name])


def create_orders(db, place, **server_options):
    table = place.create_table(ORDERS, {"id": [1, 2]})
    place.attach(db, ORDERS, **server_options)
    return table


def set_interval(db, table=ORDERS):
    db.execute(f"ALTER FOREIGN TABLE {table} OPTIONS (refresh_interval '100ms')")


def sees_a_commit(session, table):
    """With a long TTL, only the worker can bring that about."""
    before = session.value(COUNT)
    add_row(table)
    wait_until(lambda: session.value(COUNT) == before + 1, "the commit to be prefetched")


def wait_for_loads(lake, table, count=3):
    pattern = f"/tables/{table}$"
    target = lake.rest.count(pattern) + count
    wait_until(lambda: lake.rest.count(pattern) >= target, f"loads of {table}")


@pytest.mark.parametrize("kind", ["lake", "warehouse", "s3_warehouse"])
def test_commits_arrive_without_a_request_by_any_query(request, db, kind):
    table = create_orders(db, request.getfixturevalue(kind), **PREFETCHED)
    assert db.value(f"SELECT sum(id) FROM {ORDERS}") == 3

    def is_seen(snapshot):
        """The filter needs every manifest, and no data file."""
        (scan,) = db.scans(f"SELECT id FROM {ORDERS} WHERE id < 0")
        assert (scan["Catalog Requests"], scan["Storage Requests"]) == (0, 0)
        return str(scan["Snapshot"]) == str(snapshot)

    for _ in range(2):
        snapshot = add_row(table)
        wait_until(lambda: is_seen(snapshot), "the commit to be prefetched")  # noqa: B023
    assert db.value(COUNT) == 4


def test_the_pointer_is_offered_only_after_its_manifests(db, lake):
    table = create_orders(db, lake, **PREFETCHED)
    assert db.value(COUNT) == 2
    gate = lake.s3.hold(MANIFEST)
    lake.s3.clear()
    add_row(table)
    gate.wait_until_reached()
    assert db.value(COUNT) == 2
    gate.release()
    wait_until(lambda: db.value(COUNT) == 3)
    assert lake.s3.count(r"\.avro") == 2


def test_an_unchanged_table_costs_one_small_request(db, lake):
    lake.rest.etags = True
    create_orders(db, lake, **PREFETCHED)
    db.execute(f"SELECT sum(id) FROM {ORDERS}")
    wait_for_loads(lake, "orders")
    lake.rest.clear()
    lake.s3.clear()
    wait_for_loads(lake, "orders", 4)
    assert {request.status for request in lake.rest.requests} - {None} == {304}
    assert lake.s3.count() == 0


def test_a_flush_is_followed_by_warming_again(db, lake):
    create_orders(db, lake, metadata_cache_ttl="1h")
    set_interval(db)
    wait_for_loads(lake, "orders")
    lake.s3.clear()
    db.execute("SELECT flush_metadata_cache()")
    wait_until(lambda: lake.s3.count(MANIFEST) == 1, "the manifest to be loaded again")


def test_hanging_tables_and_catalogs_delay_no_other(db, lake, make_lake):
    table = create_orders(db, lake, **PREFETCHED)
    other = make_lake()
    other.attach(db, server="other", metadata_views="none")
    other.rest.hold()
    lake.rest.hold("/tables/stuck")
    db.execute("BEGIN")
    for server, count in (("lake", 20), ("other", 140)):
        for i in range(count):
            db.create_foreign_table(f"sales.stuck_{server}_{i}", "id int", server, **PREFETCHED)
    db.execute("COMMIT")
    wait_until(lambda: lake.rest.count("/tables/stuck") == 20, "all loads to be in flight")
    wait_until(lambda: other.rest.count() > 16, "the other catalog to hang")
    sees_a_commit(db, table)
    assert lake.rest.count("/tables/stuck") == 20
    assert len(workers(db)) == 1
    idle = "SELECT backend_xmin IS NULL AND xact_start IS NULL FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: db.value(idle, workers(db)), "the worker to be outside a transaction")


def test_a_failing_table_backs_off_alone_and_recovers(db, lake):
    create_orders(db, lake, metadata_cache_ttl="1h")
    db.create_foreign_table("sales.late", "id bigint", refresh_interval="100ms")
    set_interval(db)
    wait_for_loads(lake, "orders", 20)
    assert 1 <= lake.rest.count("/tables/late$") <= lake.rest.count("/tables/orders$") / 2
    assert db.postgres.log().count('could not prefetch foreign table "sales.late"') == 1
    lake.create_table("sales.late", {"id": [1]})
    wait_until(lambda: lake.s3.count(f"/late/.*{MANIFEST}") == 1, "the table to be loaded")


def test_it_acts_with_the_mappings_of_readers_while_they_may_read(db, lake):
    lake.require_token("owner")
    table = create_orders(db, lake, **PREFETCHED)
    sessions = {name: db.create_role(name) for name in ("alice", "bob", "carol")}
    for name in sessions:
        lake.rest.require_token(name)
        db.create_user_mapping("lake", name, **lake.mapping_options | {"token": name})
    db.execute(f"GRANT USAGE ON SCHEMA sales TO PUBLIC; GRANT SELECT ON {ORDERS} TO alice, bob")

    def tokens_in_use():
        wait_for_loads(lake, "orders", 6)
        lake.rest.clear()
        wait_for_loads(lake, "orders", 9)
        return {load.headers["authorization"].split()[1] for load in lake.rest.find(LOAD_TABLE)}

    sees_a_commit(sessions["alice"], table)
    assert tokens_in_use() == {"alice"}
    set_interval(db)
    wait_until(lambda: tokens_in_use() == {"owner", "alice", "bob"})
    db.execute(f"REVOKE SELECT ON {ORDERS} FROM alice")
    assert tokens_in_use() == {"owner", "bob"}


def test_a_servers_interval_covers_tables_in_recent_use(make_postgres, make_db, lake):
    db = make_db(postgres=make_postgres({"iceberg_fdw.prefetch_idle_timeout": "2s"}))
    table = create_orders(db, lake, **PREFETCHED)
    db.create_foreign_table("sales.unread", "id int")
    assert workers(db) == []
    sees_a_commit(db, table)
    assert lake.rest.count("/tables/unread") == 0
    wait_until(lambda: workers(db) == [], "the idle worker to exit")
    sees_a_commit(db, table)


@pytest.mark.parametrize(
    "change",
    [
        f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (SET refresh_interval '0')",
        f"DROP FOREIGN TABLE {ORDERS}",
        "DROP EXTENSION iceberg_fdw CASCADE",
    ],
)
def test_it_starts_with_a_tables_option_and_exits_without_work(db, warehouse, change):
    create_orders(db, warehouse)
    set_interval(db)
    wait_until(lambda: workers(db), "the worker to start")
    db.execute(change)
    wait_until(lambda: workers(db) == [], "the worker to exit")


def test_it_makes_way_for_commands_on_its_database(db, make_db, lake):
    """Each command fails if another connection stays for five seconds."""
    used = make_db()
    create_orders(used, lake)
    set_interval(used)
    lake.rest.hold(LOAD_TABLE).wait_until_reached()
    used.close()
    name = used.name
    for command, then in [
        (f"CREATE DATABASE {name}_copy TEMPLATE {name}", name),
        (f"ALTER DATABASE {name} RENAME TO {name}_new", f"{name}_new"),
    ]:
        db.execute(command)
        wait_until(lambda: workers(db, then), "the worker to come back")  # noqa: B023
    db.execute(f"DROP DATABASE {name}_new")
    db.execute(f"DROP DATABASE {name}_copy")


def test_a_databases_defaults_do_not_steer_it(db, warehouse):
    table = create_orders(db, warehouse, **PREFETCHED)
    for setting in ("iceberg_fdw.snapshot = 'gone'", "iceberg_fdw.metadata_cache_enabled = off"):
        db.execute(f"ALTER DATABASE {db.name} SET {setting}")
    sees_a_commit(db, table)


def test_boot_shutdown_and_slots_when_preloaded(make_postgres, make_db, lake):
    server = make_postgres({"shared_preload_libraries": "iceberg_fdw"})
    for _ in range(4):
        make_db(postgres=server, extension=False)
    lake.create_table(ORDERS, {"id": [1]})
    for _ in range(4):
        db = make_db(postgres=server)
        lake.attach(db, ORDERS)
        set_interval(db)
    lake.rest.hold(LOAD_TABLE).wait_until_reached()
    server.restart()
    assert "database system is shut down" in server.log()

    admin = Session(server.conninfo())
    starter = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'iceberg_fdw starter'"
    wait_until(lambda: len(admin.column(WORKERS)) == 3 and admin.value(starter) == 0)
    assert len(admin.column(WORKERS)) == 3
    admin.close()


def test_on_a_hot_standby(make_postgres, make_db, make_folder, warehouse):
    db = make_db(postgres=make_postgres())
    table = create_orders(db, warehouse, **PREFETCHED)
    folder = make_folder("standby")
    folder.chmod(0o777)
    backup = [pg_path("bindir") / "pg_basebackup", "-D", folder / "data", "-R", "-c", "fast", "-N"]
    run([*backup, "-d", db.postgres.conninfo()], cwd=folder, **unprivileged())
    (folder / f"data/.s.PGSQL.{PORT}.lock").unlink()  # a copy of the primary's
    with Postgres(folder) as standby:
        session = Session(standby.conninfo(db.name))
        assert session.value("SELECT pg_is_in_recovery()")
        sees_a_commit(session, table)
        session.close()
        standby.check_log()


def test_a_notice_when_the_ttl_is_too_short(db, warehouse):
    def is_advised(sql):
        db.notices.clear()
        db.execute(sql)
        return any("too short" in notice for notice in db.notices)

    create_orders(db, warehouse)
    assert is_advised("ALTER SERVER lake OPTIONS (refresh_interval '1min')")
    assert not is_advised("ALTER SERVER lake OPTIONS (metadata_cache_ttl '5min')")
    assert not is_advised(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (refresh_interval '2min')")
    assert is_advised(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (metadata_cache_ttl '2min')")
    assert not is_advised(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (SET refresh_interval '0')")
    assert is_advised("CREATE FOREIGN TABLE t (id int) SERVER lake OPTIONS (refresh_interval '1h')")
