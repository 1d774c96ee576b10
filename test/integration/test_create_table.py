"""iceberg_create_table(), and the option that allows writing."""

import datetime as dt

from support.backends import only
from support.commits import Written, attach_updatable

EVENTS = """id bigint NOT NULL, "Kind" varchar(9), at timestamptz, price numeric(9,2), tags text[],
            note text OPTIONS (column_name 'the note'),
            file text OPTIONS (metadata_column 'file')"""


def test_a_table_and_its_namespace_are_created(db, backend):
    place = backend.place
    namespace = "sales.europe" if backend.traits.nests else "sales"
    attach_updatable(db, place)
    db.create_foreign_table("events", EVENTS, namespace=namespace)
    db.execute("COMMENT ON COLUMN events.at IS 'when it \"happened\"'")
    db.execute("""SELECT iceberg_create_table('events', ARRAY['day(at)', 'bucket(4, ID)', '"Kind"'],
                  ARRAY['price DESC', 'truncate(note, 3) NULLS FIRST'],
                  '{"a b": 1.50, "on": true}')""")

    table = place.catalog.load_table(f"{namespace}.events")
    assert [(f.name, str(f.field_type), f.required) for f in table.schema().fields] == [
        ("id", "long", True),
        ("Kind", "string", False),
        ("at", "timestamptz", False),
        ("price", "decimal(9, 2)", False),
        ("tags", "list<string>", False),
        ("the note", "string", False),
    ]
    assert table.schema().find_field("at").doc == 'when it "happened"'
    assert [(f.name, str(f.transform), f.source_id) for f in table.spec().fields] == [
        ("at_day", "day", 3),
        ("id_bucket", "bucket[4]", 1),
        ("Kind", "identity", 2),
    ]
    assert list(map(str, table.sort_order().fields)) == [
        "4 DESC NULLS FIRST",
        f"truncate[3]({table.schema().find_field('the note').field_id}) ASC NULLS FIRST",
    ]
    assert table.format_version == 2
    assert (table.properties["a b"], table.properties["on"]) == ("1.5", "true")
    listed = db.query("SELECT namespace, table_name FROM iceberg_tables('lake')")
    assert listed == [(namespace, "events")]

    db.execute("INSERT INTO events VALUES (1, 'x', '2025-03-01 10:00+00', 1.25, '{a}', 'n')")
    found = table.refresh().scan("at >= '2025-03-01T00:00:00+00:00' and id = 1").to_arrow()
    assert found["at"].to_pylist() == [dt.datetime(2025, 3, 1, 10, tzinfo=dt.UTC)]
    db.error("SELECT iceberg_create_table('events')", "42P07", "already exists")
    assert db.value("SELECT count(*) FROM events") == 1


@only("rest", "jdbc")
def test_version_3_is_created_on_request(db, backend):
    attach_updatable(db, backend.place)
    db.create_foreign_table("v3", "id int, doc jsonb", namespace="sales")
    db.execute("""SELECT iceberg_create_table('v3', properties => '{"format-version": 3}')""")
    db.execute("""INSERT INTO v3 VALUES (1, '{"a": [1]}')""")
    assert db.query("TABLE v3") == [(1, {"a": [1]})]


def test_what_cannot_be_created_is_refused(db, warehouse):
    attach_updatable(db, warehouse)
    db.create_foreign_table("t", "id int, x float8, at timestamp, at_day date, tags text[]")
    for arguments, sqlstate, words in [
        ("ARRAY['missing']", "42703", 'column "missing" named in partition_by'),
        ("ARRAY['day(id)']", "22023", "for the type int"),
        ("ARRAY['bucket(4, x)']", "22023", "for the type double"),
        ("ARRAY['tags']", "22023", "for the type list"),
        ("ARRAY['bucket(0, id)']", "22023", r"bucket\(n, column\)"),
        ("ARRAY['week(at)']", "22023", "week"),
        ("ARRAY['id; DROP TABLE t']", "22023", "invalid term"),
        ("ARRAY['id, x']", "22023", "invalid term"),
        ("ARRAY['id + 1']", "22023", "invalid term"),
        ("ARRAY['day(at']", "42601", "of partition_by"),
        ("ARRAY['id DESC']", "22023", "no order"),
        ("ARRAY['hour(at)', 'months(at)']", "22023", "earlier term"),
        ("ARRAY['day(at)']", "22023", 'name of column "at_day"'),
        ("ARRAY[NULL]", "22004", "null"),
        ("NULL, ARRAY['id USING <']", "22023", "sorted_by"),
        ("properties => '[]'", "22023", "JSON object"),
        ("""properties => '{"a": {}}'""", "22023", 'property "a"'),
        ("""properties => '{"format-version": 1}'""", "0A000", "2 or 3"),
        ("""properties => '{"location": "/tmp"}'""", "22023", "filesystem"),
    ]:
        db.error(f"SELECT iceberg_create_table('t', {arguments})", sqlstate, words)
    for number, (kind, hint) in enumerate(
        [
            ("numeric", "38 digits"),
            ("smallint", "integer"),
            ("jsonb", "variants"),
            ("inet[]", "text"),
        ]
    ):
        db.create_foreign_table(f"t{number}", f"c {kind}")
        db.error(f"SELECT iceberg_create_table('t{number}')", "HV004", f'(?s)column "c".*{hint}')
    db.error("BEGIN READ ONLY; SELECT iceberg_create_table('t')", "25006")
    db.execute("ROLLBACK")

    ann = db.create_role("ann")
    db.execute("GRANT ALL ON t TO ann")
    ann.error("SELECT iceberg_create_table('t')", "42501", "must be owner")
    db.execute("ALTER FOREIGN TABLE t OWNER TO ann")
    elsewhere = """SELECT iceberg_create_table('t', properties => '{"write.data.path": "/x"}')"""
    ann.error(elsewhere, "42501", "write.data.path")
    assert list(warehouse.path.iterdir()) == []


def test_a_table_that_is_created_again_replaces_the_old_one(db, warehouse):
    table = Written(db, warehouse)
    db.execute(table.insert(1))
    table.alias("inferred", "", metadata_cache_ttl="1h")
    db.execute("ALTER FOREIGN TABLE inferred DROP COLUMN region")
    assert db.query("TABLE inferred") == [(1, 0)]
    warehouse.catalog.drop_table("sales.t")

    db.execute("SELECT iceberg_create_table('inferred')")
    assert db.query("TABLE inferred") == []
    db.execute("INSERT INTO inferred VALUES (2, 5)")
    assert db.query("TABLE inferred") == table.their_rows() == [(2, 5)]
    assert [notice for notice in db.notices if notice.severity == "WARNING"] == []


def test_a_creation_without_a_reply_is_looked_up(db, lake):
    attach_updatable(db, lake)
    db.create_foreign_table("t", "id int", namespace="sales")
    creation = "POST .*/tables$"
    lake.rest.drop(creation, times=1)
    db.error("SELECT iceberg_create_table('t')", "08007", "does no harm")
    assert not lake.catalog.table_exists("sales.t")
    lake.rest.truncate(creation, times=1)
    db.execute("SELECT iceberg_create_table('t')")
    assert (lake.catalog.table_exists("sales.t"), lake.rest.count(creation)) == (True, 2)


def test_writing_is_off_until_the_server_allows_it(db, warehouse):
    table = Written(db, warehouse)
    db.execute(table.insert(1))
    writes = ["INSERT INTO t VALUES (2)", "UPDATE t SET id = 2", "DELETE FROM t", "TRUNCATE t"]
    for server, own in [("false", "true"), ("true", "false")]:
        db.execute(f"ALTER SERVER lake OPTIONS (SET updatable '{server}')")
        db.execute(f"ALTER FOREIGN TABLE t OPTIONS (ADD updatable '{own}')")
        for write in [*writes, "SELECT iceberg_create_table('t')"]:
            db.error(write, "55000")
        db.execute("ALTER FOREIGN TABLE t OPTIONS (DROP updatable)")
    db.execute("ALTER SERVER lake OPTIONS (DROP updatable)")
    db.error("SELECT iceberg_create_table('t')", "55000", 'until server "lake" has the option')
    db.error(writes[0], "55000")
    assert table.their_ids() == [1]
