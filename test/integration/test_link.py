"""Linking a catalog, and what a sync makes of each change in it."""

import pyarrow as pa
from pyiceberg.types import LongType, StringType

from support.backends import only
from support.database import identifier
from support.links import EMPTY, SYNC, columns, link, link_state, linked, oid, problems, schemas
from support.writable import open_to_server


def test_a_link_follows_its_catalog(db, backend):
    place, catalog = backend.place, backend.place.catalog
    orders = place.create_table("sales.orders", {"id": pa.array([1, 2], pa.int32()), "old": [3, 4]})
    place.create_table("sales.returns", EMPTY)
    place.create_table("staging.events", EMPTY)
    place.attach(db)
    link(db)
    names = ["sales.orders", "sales.returns", "staging.events"]
    assert linked(db) == dict(zip(names, names, strict=True))
    assert db.query("SELECT * FROM sales.orders ORDER BY id") == [(1, 3), (2, 4)]
    assert link_state(db, "ARRAY[state, tables::text, problems::text]") == ["linked", "3", "0"]

    # The `$` views are made only on request, and their functions need none.
    assert oid(db, 'sales."orders$snapshots"') is None
    assert db.column("SELECT operation FROM iceberg_snapshots('sales.orders')") == ["append"]

    with orders.update_schema() as schema:
        schema.update_column("id", LongType()).rename_column("old", "new")
        schema.add_column("note", StringType())
    place.create_table("fresh.arrivals", {"id": [7]})
    catalog.drop_table("sales.returns")
    db.execute(SYNC)
    assert set(linked(db)) == {"sales.orders", "staging.events", "fresh.arrivals"}
    assert columns(db, "sales.orders") == ["id bigint", "new bigint", "note text"]
    assert db.value("SELECT id FROM fresh.arrivals") == 7
    assert "1 created, 1 altered, 0 renamed, 1 dropped" in db.notices[-1]
    assert (problems(db), link_state(db, "tables")) == ({}, 3)

    db.execute("CALL iceberg_unlink('lake')")
    assert (linked(db), schemas(db), db.query("TABLE iceberg_links")) == ({}, set(), [])


@only("rest", "jdbc")
def test_renamed_and_recreated_tables_keep_their_foreign_table(db, backend):
    place, catalog = backend.place, backend.place.catalog
    for number, name in enumerate(["a.renamed", "a.moved", "a.recreated", "a.live", "old.t"]):
        place.create_table(name, {"id": [number]})
    place.attach(db)
    link(db, "metadata_views => 'snapshots'")
    db.execute("CREATE VIEW report AS TABLE a.renamed")
    before = {name: oid(db, name) for name in linked(db)}

    catalog.rename_table("a.renamed", "a.Other")
    catalog.create_namespace("b")
    catalog.rename_table("a.moved", "b.arrived")
    catalog.drop_table("a.recreated")
    place.create_table("a.recreated", {"label": ["x"], "id": [9]})
    # A new version is swapped in, as dbt does it.
    place.create_table("a.live_next", {"id": [10]})
    catalog.rename_table("a.live", "a.live_backup")
    catalog.rename_table("a.live_next", "a.live")
    catalog.create_namespace("new")
    catalog.rename_table("old.t", "new.t")
    catalog.drop_namespace("old")
    db.execute(SYNC)

    kept = {"a.other": "a.renamed", "b.arrived": "a.moved", "new.t": "old.t"}
    kept |= {"a.recreated": "a.recreated", "a.live": "a.live"}
    assert set(linked(db)) == {*kept, "a.live_backup"}
    assert {name: oid(db, name) for name in kept} == {n: before[old] for n, old in kept.items()}
    assert (schemas(db), problems(db), link_state(db, "tables")) == ({"a", "b", "new"}, {}, 6)
    db.notices.clear()
    tables = ["report", "b.arrived", "a.live_backup", "a.live", "new.t"]
    assert [db.value(f"SELECT id FROM {name}") for name in tables] == [0, 1, 3, 10, 4]
    assert db.query("TABLE a.recreated") == [(9, "x")]
    assert db.value('SELECT count(*) FROM b."arrived$snapshots"') == 1
    assert db.notices == []


LONG = "Long" + "é" * 40
TABLE_NAMES = {
    "UPPER": "upper",
    "twin": "twin",
    "Twin": "Twin",
    "TWIN": "TWIN",
    "select": "select",
    'it\'s "so"; DROP TABLE victim; --': 'it\'s "so"; drop table victim; --',
    "v1.2": "v1.2",
    "with space": "with space",
    "Größe": "größe",
    f"{LONG}1": "long" + "é" * 25 + "_26c4dcce",
    f"{LONG}2": "long" + "é" * 25 + "_35942f3a",
}
SCHEMA_NAMES = {
    ("pg_catalog",): "_pg_catalog",
    ("public",): "public_",
    ("information_schema",): "information_schema_",
    ("postgres",): "postgres_",
    ("mine",): "mine_",
    ("Eu",): "eu",
    ("Eu", "Sales"): "Eu_Sales",
    ("eu_sales",): "eu_sales",
    ('x"; DROP TABLE victim; --',): 'x"; drop table victim; --',
}


def test_names_are_data(db, lake):
    for name in TABLE_NAMES:
        lake.create_table(("t", name), EMPTY)
    for levels in SCHEMA_NAMES:
        lake.create_table((*levels, "pg_class"), EMPTY)
    lake.attach(db)
    db.execute("CREATE SCHEMA mine; CREATE TABLE victim ()")
    link(db)

    found = linked(db)
    assert {k: v for k, v in found.items() if k.startswith("t.")} == {
        f"t.{local}": f"t.{name}" for name, local in TABLE_NAMES.items()
    }
    assert schemas(db) == {"t", "mine", *SCHEMA_NAMES.values()}
    for schema in SCHEMA_NAMES.values():
        assert db.query(f"TABLE {identifier(schema, 'pg_class')}") == []
    for local in TABLE_NAMES.values():
        assert db.query(f"TABLE {identifier('t', local)}") == []
    assert db.query("TABLE victim") == []
    assert any('namespace "mine" is linked as schema "mine_"' in notice for notice in db.notices)

    # A name that was given stays, whatever comes or goes beside it.
    db.execute("CREATE TABLE t.own (); CREATE TYPE t.kind AS ENUM ()")
    for name in ["upper", "Upper", "own", "kind"]:
        lake.create_table(("t", name), EMPTY)
    lake.catalog.drop_table(("t", "twin"))
    db.execute(SYNC)
    del found["t.twin"]
    later = {"t.upper_": "t.upper", "t.Upper": "t.Upper", "t.own_": "t.own", "t.kind_": "t.kind"}
    assert linked(db) == found | later


def test_names_that_the_database_cannot_hold_are_reported(make_db, warehouse):
    db = make_db("ENCODING LATIN1 LOCALE 'C'")
    for name in [("größe", "größe"), ("größe", "表"), ("表", "t")]:
        warehouse.create_table(name, EMPTY)
    warehouse.attach(db)
    link(db)
    db.execute(SYNC)
    assert linked(db) == {"größe.größe": "größe.größe"}
    errors = db.column("SELECT error FROM iceberg_links WHERE error_code = '42602'")
    assert len(errors) == 2
    assert all(r"\xe8\xa1\xa8" in error and "encoding" in error for error in errors)
    assert "not in sync: 2" in db.notices[-1]


def test_patterns_prefix_and_separator(db, jdbc):
    wanted = ["sales.orders", "sales.eu.stores", "logs.day_1", "deep.er.one"]
    unwanted = ["sales.tmp_1", "sales.secret.pay", "logs.day_10", "logs.dayX1", "deep.er.two"]
    for name in [*wanted, *unwanted, "other.orders"]:
        jdbc.create_table(name, EMPTY)
    jdbc.attach(db)
    naming = "schema_prefix => 'lake_', separator => '__'"
    include = "include => '{sales,logs.day_?,deep.%.one}'"
    link(db, f"{naming}, {include}, exclude => '{{*.tmp_*,sales.secret}}'")
    assert sorted(linked(db).values()) == sorted(wanted)
    assert schemas(db) == {"lake_sales", "lake_sales__eu", "lake_logs", "lake_deep__er"}
    db.error("CALL iceberg_sync_link('lake', 'sales', 'tmp_1')", "22023", "patterns leave out")
    db.error("CALL iceberg_sync_link('lake', 'other')", "22023", "patterns leave out")

    # Other patterns add tables, and drop none.
    db.error("CALL iceberg_link('lake')", "42710", "schema_prefix 'lake_'")
    link(db, f"{naming}, include => '{{other.*}}'")
    assert sorted(linked(db).values()) == sorted([*wanted, "other.orders"])


def test_syncing_one_namespace_or_table(db, jdbc):
    tables = {name: jdbc.create_table(name, EMPTY) for name in ["A.One", "A.two", "b.three"]}
    jdbc.attach(db)
    link(db)
    for table in tables.values():
        table.update_schema().add_column("more", StringType()).commit()
    jdbc.create_table("A.new", EMPTY)
    jdbc.create_table("c.new", EMPTY)

    def changed():
        return {name for name in linked(db) if len(columns(db, name)) == 2}

    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    db.execute(
        "CALL iceberg_sync_link('lake', 'A', 'One'); CALL iceberg_sync_link('lake','c','new')"
    )
    assert (changed(), db.query("TABLE c.new")) == ({"a.one"}, [])
    assert db.value("SHOW search_path") == '"$user", public'
    db.error("CALL iceberg_sync_link('lake', 'A')", "25001", "commits in batches")
    db.execute("ROLLBACK")
    assert (changed(), schemas(db)) == (set(), {"a", "b"})

    db.execute("CALL iceberg_sync_link('lake', 'a', 'one')")  # by PostgreSQL's names
    assert changed() == {"a.one"}
    db.execute("SET default_transaction_isolation = serializable")
    db.execute("CALL iceberg_sync_link('lake', 'A')")
    assert (changed(), set(linked(db))) == (
        {"a.one", "a.two"},
        {"a.one", "a.two", "a.new", "b.three"},
    )
    jdbc.catalog.drop_table("b.three")
    db.execute("CALL iceberg_sync_link('lake', 'b', 'three')")
    assert oid(db, "b.three") is None

    db.error("CALL iceberg_sync_link('lake', 'b', 'never')", "HV00R")
    db.error("CALL iceberg_sync_link('lake', 'never')", "HV00Q")
    assert problems(db) == {}


def test_writing_through_a_linked_table(db, jdbc, tmp_path):
    jdbc.create_table("a.t", {"id": [1]})
    jdbc.attach(db, updatable="true")
    open_to_server(tmp_path)
    link(db)
    db.execute("INSERT INTO a.t VALUES (2)")
    jdbc.catalog.rename_table("a.t", "a.u")
    db.execute(SYNC)
    db.execute("UPDATE a.u SET id = 3 WHERE id = 2")
    assert db.column("SELECT id FROM a.u ORDER BY id") == [1, 3]
    assert len(jdbc.catalog.load_table("a.u").snapshots()) == 3


def test_bad_calls(db, warehouse):
    warehouse.attach(db)
    db.create_server("wrong", catalog="filesystem")
    for call, sqlstate, words in [
        ("iceberg_link('nowhere')", "42704", "does not exist"),
        ("iceberg_link(NULL)", "22004", "server must not be null"),
        ("iceberg_link('lake', separator => NULL)", "22004", "separator"),
        ("iceberg_link('lake', '{}')", "22023", "include must not be empty"),
        ("iceberg_link('lake', ARRAY[NULL])", "22004", "null"),
        ("iceberg_link('lake', ARRAY['a\\'])", "22025", "backslash"),
        ("iceberg_link('lake', sync_interval => '-1 s')", "22023", "sync_interval"),
        ("iceberg_link('lake', metadata_views => 'some')", "HV024", "unknown metadata view"),
        ("iceberg_link('wrong')", None, "warehouse"),
        ("iceberg_sync_link('lake')", "42704", "is not linked"),
        ("iceberg_sync_link('lake', table_name => 't')", "22004", "namespace"),
        ("iceberg_unlink('lake')", "42704", "is not linked"),
        ("iceberg_link('lake'); SELECT", "25001", "transaction block"),
    ]:
        db.error(f"CALL {call}", sqlstate, words)
    assert db.query("TABLE iceberg_links") == []


def test_the_sync_has_the_rights_and_mapping_of_who_linked(db, lake):
    lake.create_table("sales.orders", EMPTY)
    lake.attach(db)
    lake.rest.require_token("the linker's")
    linker, reader = db.create_role("linker"), db.create_role("reader")
    db.create_user_mapping(role="linker", token="the linker's")
    linker.error("CALL iceberg_link('lake')", "42501", "foreign server")
    db.execute("GRANT USAGE ON FOREIGN SERVER lake TO linker, reader")
    linker.error("CALL iceberg_link('lake')", "42501", "database")
    db.execute(f"GRANT CREATE ON DATABASE {db.name} TO linker, reader")
    linker.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
    linker.execute("ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader")
    link(linker)

    lake.create_table("later.orders", EMPTY)
    db.execute(SYNC)
    rights = """SELECT relowner::regrole::text, has_table_privilege('reader', oid, 'SELECT'),
                       has_schema_privilege('reader', relnamespace, 'USAGE')
                FROM pg_class WHERE relname = 'orders'"""
    assert db.query(rights) == [("linker", True, True)] * 2
    for call in ["iceberg_link", "iceberg_sync_link", "iceberg_unlink"]:
        reader.error(f"CALL {call}('lake')", "42501", 'role "linker"')
    assert (reader.query("TABLE iceberg_links"), link_state(linker, "role_name")) == ([], "linker")
    linker.error("UPDATE iceberg_linked_servers SET role_id = 10", "42501")
    reader.error("TABLE iceberg_linked_tables", "42501")

    db.execute("REVOKE USAGE ON FOREIGN SERVER lake FROM linker")
    db.error(SYNC, "42501", "foreign server")
    assert link_state(db) == "failing"

    # A link whose role is gone does nothing until the server's owner takes it over.
    linker.close()
    db.execute("REASSIGN OWNED BY linker TO postgres; DROP OWNED BY linker; DROP ROLE linker")
    db.error(SYNC, "42704", 'role "linker"')
    db.create_user_mapping(role="postgres", token="the linker's")
    link(db)
    assert link_state(db, "ARRAY[state, role_name::text, tables::text]") == [
        "linked",
        "postgres",
        "2",
    ]
