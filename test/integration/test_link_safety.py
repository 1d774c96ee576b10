"""A link never destroys, never holds up readers, and survives its users, a cancel and a dump."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from pyiceberg.types import StringType

from support.catalog_proxy import LOAD_TABLE, error_response
from support.links import (
    EMPTY,
    LIST_TABLES,
    LIST_TOP,
    SYNC,
    columns,
    link,
    link_state,
    linked,
    multiply,
    oid,
    problems,
    schemas,
)
from support.process import wait_until
from support.warehouse import append


def test_a_bad_listing_drops_nothing(db, lake):
    for name in ["a.one", "a.two", "a.three", "a.b.four"]:
        lake.create_table(name, EMPTY)
    lake.attach(db)
    lake.rest.page_size = 2
    db.execute("SET iceberg_fdw.max_retries = 0")
    link(db)
    before = linked(db)
    assert len(before) == 4
    rest = lake.rest
    no_namespace = error_response(404, "NoSuchNamespaceException", "gone")
    no_table = error_response(404, "NoSuchTableException", "gone")

    def empty(key):
        return lambda page: page.update({key: [], "next-page-token": None})

    def lose_everything():
        rest.edit_json(empty("namespaces"), LIST_TOP)
        rest.intercept(lambda *_: no_table, LOAD_TABLE)
        rest.intercept(lambda *_: no_namespace, LIST_TABLES)

    def deny_each_load():
        rest.edit_json(empty("identifiers"), LIST_TABLES)
        rest.fail(403, LOAD_TABLE)

    for fault, ends_sync in [
        (lambda: rest.fail(500, LIST_TOP), True),
        (lose_everything, True),
        (lambda: rest.fail(500, "parent="), False),
        (lambda: rest.fail(403, LIST_TABLES), False),
        (lambda: rest.truncate(LIST_TABLES), False),
        (lambda: rest.fail(404, "tables.pageToken="), False),
        (lambda: rest.edit_json(lambda page: page.pop("next-page-token"), LIST_TABLES), False),
        (lambda: rest.edit_json(empty("identifiers"), LIST_TABLES), False),
        (lambda: rest.intercept(lambda *_: no_namespace, f"parent=|{LIST_TABLES}"), False),
        (lambda: rest.intercept(lambda *_: no_table, LOAD_TABLE), False),
        (deny_each_load, False),
    ]:
        fault()
        if ends_sync:
            assert db.error(SYNC).message in link_state(db, "error")
            assert link_state(db) == "failing"
        else:
            db.execute(SYNC)
            assert problems(db)
        assert (linked(db), schemas(db)) == (before, {"a", "a_b"})
        rest.reset()
        db.execute(SYNC)
        assert (link_state(db), problems(db)) == ("linked", {})


def test_a_table_that_may_have_been_renamed_is_not_dropped(db, lake):
    for name in ["a.t0", "a.dropped", "a.named", "a.denied", "b.other"]:
        lake.create_table(name, EMPTY)
    lake.attach(db)
    rest = lake.rest
    rest.fail(403, "/tables/denied")
    link(db)
    before = oid(db, "a.t0")

    # A failure that is older than the drop has nothing to do with it.
    lake.catalog.drop_table("a.dropped")
    db.execute(SYNC)
    assert (oid(db, "a.dropped"), problems(db)) == (None, {"a.denied": "failing"})
    rest.reset()
    db.execute(SYNC)

    for old, new, request, suspect in [
        ("a.t0", "a.t1", "/tables/t1", "a.t1"),
        ("a.t1", "b.t2", r"/b/tables(\?|$)", "b.*"),
    ]:
        lake.catalog.rename_table(old, new)
        rest.fail(403, request)
        for _ in range(2):
            db.execute(SYNC)
            assert (oid(db, old), problems(db)[old]) == (before, "blocked")
        error = db.value("SELECT error FROM iceberg_links WHERE state = 'blocked'")
        assert f'renamed to "{suspect}"' in error
        rest.reset()
        db.execute(SYNC)
        assert (oid(db, new), problems(db)) == (before, {})

    # It moves between the listings of two namespaces, so that both lack it.
    def move_once_a_is_listed(_, forward):
        wait_until(lambda: any(listing.response for listing in rest.find(r"/a/tables(\?|$)")))
        lake.catalog.rename_table("b.t2", "a.t3")
        return forward()

    rest.clear()
    rest.intercept(move_once_a_is_listed, r"/b/tables(\?|$)", times=1)
    db.execute(SYNC)
    assert (oid(db, "a.t3"), problems(db)) == (before, {})

    lake.catalog.rename_table("a.named", "a.hidden")
    rest.fail(403, "/tables/hidden")
    db.execute(SYNC)
    assert oid(db, "a.named")
    db.execute("CALL iceberg_sync_link('lake', 'a', 'named')")
    assert oid(db, "a.named") is None


def test_excluding_a_failing_namespace_ends_its_failure(db, lake):
    for name in ["a.t", "secret.t"]:
        lake.create_table(name, EMPTY)
    lake.attach(db)
    lake.rest.fail(403, "secret")
    link(db)
    assert problems(db) == {"secret": "failing"}
    link(db, "exclude => '{secret}'")
    assert (problems(db), schemas(db)) == ({}, {"a"})


def test_a_table_that_inherits_keeps_its_data(db, warehouse):
    table = warehouse.create_table("a.t", {"id": [1], "old": [2]})
    warehouse.attach(db)
    link(db)
    db.execute("CREATE TABLE mine () INHERITS (a.t); INSERT INTO mine VALUES (3, 4)")
    table.update_schema().delete_column("old").commit()
    db.execute(SYNC)
    assert (problems(db), db.query("TABLE mine")) == ({"a.t": "blocked"}, [(3, 4)])


def test_what_users_depend_on_is_reported(db, jdbc):
    tables = {name: jdbc.create_table(name, EMPTY) for name in ["a.viewed", "a.part", "b.t", "c.t"]}
    tables["c.t"].update_schema().add_column("used", StringType()).commit()
    jdbc.attach(db)
    link(db)
    db.execute("""CREATE VIEW report AS TABLE a.viewed; CREATE VIEW narrow AS SELECT used FROM c.t;
                  CREATE TABLE b.own (); CREATE TABLE whole (id bigint) PARTITION BY LIST (id);
                  ALTER TABLE whole ATTACH PARTITION a.part DEFAULT""")
    for name in ["a.viewed", "a.part", "b.t"]:
        jdbc.catalog.drop_table(name)
    jdbc.catalog.drop_namespace("b")
    tables["c.t"].update_schema().delete_column("used").commit()
    db.execute(SYNC)
    assert problems(db) == dict.fromkeys(["a.viewed", "a.part", "b", "c.t"], "blocked")
    assert set(linked(db)) == {"a.viewed", "a.part", "c.t"}
    (row,) = db.dicts("SELECT * FROM iceberg_links WHERE rel = 'a.viewed'::regclass")
    assert "view public.report depends on" in row["error"]
    assert (row["error_code"], row["attempts"]) == ("2BP01", 1)
    assert row["last_attempt_at"] < row["next_attempt_at"]

    db.execute("DROP VIEW narrow; ALTER TABLE whole DETACH PARTITION a.part")
    db.execute(SYNC)
    assert problems(db) == {"a.viewed": "blocked", "b": "blocked"}
    assert columns(db, "c.t") == ["id bigint"]

    db.notices.clear()
    db.execute("CALL iceberg_unlink('lake')")
    assert [notice.hint for notice in db.notices] == ["It stays, and is no longer linked."] * 3
    assert (linked(db), schemas(db), db.query("TABLE iceberg_links")) == ({}, {"a", "b"}, [])
    assert None not in [oid(db, name) for name in ["report", "a.viewed", "b.own"]]


def test_the_sync_gives_way_to_readers(db, jdbc):
    tables = [jdbc.create_table(name, EMPTY) for name in ["a.busy", "a.idle"]]
    jdbc.attach(db)
    link(db)
    for table in tables:
        table.update_schema().add_column("more", StringType()).commit()
    reader = db.connect()
    reader.execute("BEGIN; TABLE a.busy")

    # Each of these would never return if it waited for the reader.
    db.execute(SYNC)
    assert problems(db) == {"a.busy": "blocked"}
    assert [len(columns(db, name)) for name in ["a.busy", "a.idle"]] == [1, 2]
    db.error("CALL iceberg_sync_link('lake', 'a', 'busy')", "55P03")
    db.error("CALL iceberg_unlink('lake')", "55P03", "in use")
    assert (link_state(db), set(linked(db))) == ("unlinking", {"a.busy"})
    db.error(SYNC, "55000", "being removed")
    reader.execute("COMMIT")
    db.execute("CALL iceberg_unlink('lake')")
    assert schemas(db) == set()


def test_users_may_rename_and_drop_what_is_linked(db, jdbc):
    names = ["a.renamed", "a.dropped", "a.replaced", "b.t", "c.t"]
    tables = {name: jdbc.create_table(name, EMPTY) for name in names}
    jdbc.attach(db)
    link(db)
    db.execute("""ALTER FOREIGN TABLE a.renamed RENAME TO mine;
                  DROP FOREIGN TABLE a.dropped, a.replaced;
                  CREATE FOREIGN TABLE a.replaced (id bigint) SERVER lake;
                  ALTER SCHEMA b RENAME TO my_b; DROP SCHEMA c CASCADE; CREATE SCHEMA c;
                  ALTER SERVER lake RENAME TO pond""")
    for table in tables.values():
        table.update_schema().add_column("more", StringType()).commit()
    jdbc.catalog.rename_table("a.renamed", "a.again")
    jdbc.create_table("b.new", EMPTY)
    db.execute("CALL iceberg_sync_link('pond')")
    assert linked(db) == {
        "a.mine": "a.again",
        "a.dropped": "a.dropped",
        "a.replaced_": "a.replaced",
        "my_b.t": "b.t",
        "my_b.new": "b.new",
        "c_.t": "c.t",
    }
    assert [len(columns(db, name)) for name in ["a.mine", "my_b.t", "a.replaced"]] == [2, 2, 1]

    # The link's own queries follow the extension's schema, and not its old name.
    db.execute("ALTER SCHEMA public RENAME TO tools; CREATE SCHEMA public")
    db.execute("CALL tools.iceberg_sync_link('pond')")
    db.execute("DROP SCHEMA public; ALTER SCHEMA tools RENAME TO public")

    db.execute("DROP SERVER pond CASCADE")
    for table in ["linked_servers", "linked_namespaces", "linked_tables", "link_passes"]:
        assert db.query(f"TABLE iceberg_{table}") == []

    # The triggers that follow such commands may themselves be what is dropped.
    db.execute("DROP SCHEMA public CASCADE; DROP SCHEMA a")


@pytest.mark.parametrize("left_out", [[], ["--exclude-schema=b"]])
def test_a_restored_link_resumes(db, make_db, warehouse, left_out):
    tables = {name: warehouse.create_table(name, EMPTY) for name in ["a.one", "a.two", "b.t"]}
    warehouse.attach(db)
    owner = db.create_role("keeper")
    db.execute(
        f"ALTER DATABASE {db.name} OWNER TO keeper; GRANT ALL ON FOREIGN SERVER lake TO keeper"
    )
    link(owner, "exclude => '{*.tmp}', metadata_views => 'files'")
    owner.execute("ALTER FOREIGN TABLE a.one RENAME TO uno; ALTER SCHEMA a RENAME TO alpha")
    dump = db.run("pg_dump", "--username=keeper", *left_out)

    copy = make_db("OWNER keeper", extension=False)
    copy.psql(dump)
    tables["a.one"].update_schema().add_column("more", StringType()).commit()
    warehouse.catalog.drop_table("a.two")
    warehouse.create_table("a.new", EMPTY)
    warehouse.create_table("a.tmp", EMPTY)
    copy.execute(SYNC)
    assert linked(copy) == {"alpha.uno": "a.one", "alpha.new": "a.new", "b.t": "b.t"}
    assert len(columns(copy, "alpha.uno")) == 2
    assert link_state(copy, "ARRAY[state, role_name::text, tables::text]") == [
        "linked",
        "keeper",
        "3",
    ]
    copy.execute("CALL iceberg_unlink('lake')")
    assert schemas(copy) == set()


def test_a_large_link_commits_in_batches_and_resumes(db, lake):
    lake.create_table("a.real", EMPTY)
    copies = [f"t{number:04}" for number in range(400)]
    gate = lake.rest.hold(f"/tables/{copies[-1]}", times=1)
    multiply(lake, "a.real", copies)
    lake.attach(db)
    linker = db.connect()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(link, linker)
        wait_until(lambda: db.query("SELECT tables FROM iceberg_links") == [(400,)], "the others")
        assert (len(linked(db)), link_state(db)) == (400, "linking")
        assert db.value("SELECT count(*) FROM pg_locks WHERE pid = %s", [linker.pid]) < 20
        linker.connection.cancel()
        with pytest.raises(psycopg.errors.QueryCanceled):
            call.result()
    gate.release()

    # Loads went past the cache, and are not repeated.
    assert db.value("SELECT flush_metadata_cache()") == 0
    linker.execute("SET iceberg_fdw.link_sweep_size = 0")
    lake.rest.clear()
    link(linker)
    assert (lake.rest.table_loads(), len(linked(db)), link_state(db)) == (1, 401, "linked")

    # With nothing changed, a sync costs the listings and its share of the sweep, which moves on.
    linker.execute("SET iceberg_fdw.link_sweep_size = 25")
    lake.rest.clear()
    linker.execute(SYNC)
    assert (lake.rest.table_loads(), lake.rest.count()) == (25, 25 + 3)
    linker.execute(SYNC)
    assert len({request.path for request in lake.rest.find(LOAD_TABLE)}) == 50

    linker.execute("CALL iceberg_unlink('lake')")
    assert schemas(db) == set()


def test_an_outage_ends_a_sync_early(db, lake):
    lake.create_table("a.real", EMPTY)
    is_down = threading.Event()

    def go_down_at_first_load(request, forward):
        if request.matches(LOAD_TABLE):
            is_down.set()
        return error_response(502, "Outage", "down") if is_down.is_set() else forward()

    lake.rest.intercept(go_down_at_first_load)
    multiply(lake, "a.real", [f"t{number}" for number in range(5000)])
    lake.attach(db)
    db.execute("SET iceberg_fdw.max_retries = 0; SET iceberg_fdw.max_link_requests = 8")
    db.error("CALL iceberg_link('lake', sync_interval => NULL)", match="down")
    assert lake.rest.table_loads() < 2500
    assert link_state(db) == "failing"


def test_a_flush_opens_only_the_linked_tables_that_were_read(db, warehouse):
    table = warehouse.create_table("a.read", {"id": [1]})
    warehouse.attach(db, metadata_cache_ttl="1h")
    link(db)
    unread = "(id bigint) SERVER lake OPTIONS (metadata_views 'none', linked 'true')"
    db.execute("".join(f"CREATE FOREIGN TABLE a.t{n} {unread};" for n in range(2001)))
    assert db.value("SELECT count(*) FROM a.read") == 1

    # It would wait for this lock if it opened the table.
    db.connect().execute("BEGIN; ALTER FOREIGN TABLE a.t0 ADD COLUMN more text")
    db.execute("SET lock_timeout = '1s'")
    for rows, schema in [(2, "a"), (3, None)]:
        append(table, [{"id": rows}])
        assert db.value("SELECT count(*) FROM a.read") == rows - 1
        assert db.value("SELECT flush_metadata_cache(%s)", [schema]) == 1
        assert db.value("SELECT count(*) FROM a.read") == rows
