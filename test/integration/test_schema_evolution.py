"""Foreign tables whose Iceberg schema changes, before and after iceberg_sync_schema."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg.types import DecimalType, DoubleType, IntegerType, LongType, StringType

from support.catalog_proxy import LOAD_TABLE
from support.warehouse import append

FLAT = pa.schema({"id": pa.int32(), "name": pa.string(), "price": pa.decimal128(5, 2)})


def sync(db):
    return db.query("SELECT * FROM iceberg_sync_schema('t')")


def rows(db):
    return db.dicts("SELECT * FROM t ORDER BY 1")


@pytest.fixture
def table(db, warehouse):
    table = warehouse.create_table("public.t", FLAT)
    append(table, [{"id": 1, "name": "a", "price": Decimal("1.50")}])
    warehouse.attach(db)
    return table


def test_columns_keep_working_until_they_are_synced(db, table):
    db.create_foreign_table("t")
    assert sync(db) == []
    with table.update_schema() as change:
        change.rename_column("name", "Label")
        change.update_column("id", LongType())
        change.update_column("price", DecimalType(20, 2))
        change.add_column("note", StringType(), doc="Free text")
        change.move_first("note")
    append(table, [{"id": 2, "Label": "b", "price": Decimal("2.50"), "note": "n"}])
    assert rows(db) == [
        {"id": 1, "name": "a", "price": Decimal("1.50")},
        {"id": 2, "name": "b", "price": Decimal("2.50")},
    ]
    append(table, [{"id": 2**40, "price": Decimal("123456.00")}])
    db.error("SELECT id FROM t", "22003")
    db.error("SELECT price FROM t", "22003")

    db.execute("SELECT iceberg_refresh('t')")
    assert '"label" was renamed, "price" was retyped, "note" was added' in db.notices[-1]
    assert "iceberg_sync_schema('public.t')" in db.notices[-1].hint
    assert sync(db) == [
        ("id", "retyped", "from integer to bigint"),
        ("label", "renamed", "from name"),
        ("price", "retyped", "from numeric(5,2) to numeric(20,2)"),
        ("note", "added", "text"),
    ]
    assert rows(db) == [
        {"id": 1, "label": "a", "price": Decimal("1.50"), "note": None},
        {"id": 2, "label": "b", "price": Decimal("2.50"), "note": "n"},
        {"id": 2**40, "label": None, "price": Decimal("123456.00"), "note": None},
    ]
    assert db.value("SELECT col_description('t'::regclass, 4)") == "Free text"
    db.notices.clear()
    db.execute("SELECT iceberg_refresh('t')")
    assert (sync(db), db.notices) == ([], [])


def test_a_name_that_is_dropped_and_added_again_is_a_new_column(db, table):
    db.create_foreign_table("t")
    table.update_schema().delete_column("name").commit()
    table.update_schema().add_column("name", IntegerType()).commit()
    append(table, [{"id": 2, "name": 7}])
    assert db.column("SELECT id FROM t ORDER BY 1") == [1, 2]
    assert "iceberg_sync_schema" in db.error("SELECT name FROM t", match="name").hint
    assert sync(db) == [("name", "dropped", "text"), ("name", "added", "integer")]
    assert db.column("SELECT name FROM t ORDER BY id") == [None, 7]


def test_fields_that_trade_names(db, table):
    db.create_foreign_table("t")
    for old, new in [("id", "spare"), ("name", "id"), ("spare", "name")]:
        table.update_schema().rename_column(old, new).commit()
    assert sync(db) == [("name", "renamed", "from id"), ("id", "renamed", "from name")]
    assert db.row("SELECT id, name FROM t") == ("a", 1)
    assert sync(db) == []


def test_what_the_user_chose_is_kept(db, table):
    db.create_foreign_table("t")
    db.execute("""
        ALTER FOREIGN TABLE t RENAME COLUMN name TO title;
        ALTER FOREIGN TABLE t ALTER id TYPE numeric, ALTER title TYPE varchar(9),
            ADD pos bigint OPTIONS (metadata_column 'pos');
    """)
    assert sync(db) == []
    with table.update_schema() as change:
        change.rename_column("name", "label")
        change.update_column("id", LongType())
        change.add_column("pos", StringType())
    assert sync(db) == [
        ("title", "renamed", "in Iceberg only, from name to label"),
        ("pos_", "added", "text"),
    ]
    assert rows(db) == [{"id": 1, "title": "a", "price": Decimal("1.50"), "pos": 0, "pos_": None}]
    assert sync(db) == []


def test_declared_columns(db, table):
    db.create_foreign_table("t", "key int OPTIONS (field_id '1'), \"NAME\" text, gone date")
    db.execute("SELECT iceberg_refresh('t')")
    assert db.notices[-1].message.endswith(': "gone" was dropped')
    assert sync(db) == [("gone", "dropped", "date"), ("price", "added", "numeric(5,2)")]
    assert rows(db) == [{"key": 1, "NAME": "a", "price": Decimal("1.50")}]
    assert sync(db) == []


def test_recreated_table(db, warehouse, table):
    db.create_foreign_table("t")
    db.execute("ALTER FOREIGN TABLE t RENAME COLUMN name TO title")
    warehouse.catalog.drop_table("public.t")
    warehouse.create_table("public.t", {"extra": [True], "name": ["z"], "id": [9]})
    assert db.value("SELECT title FROM t") == "z"
    assert [notice.severity for notice in db.notices] == ["WARNING"]
    assert sync(db) == [
        (None, "recreated", "columns matched by name"),
        ("id", "retyped", "from integer to bigint"),
        ("price", "dropped", "numeric(5,2)"),
        ("extra", "added", "boolean"),
    ]
    db.notices.clear()
    assert rows(db) == [{"id": 9, "title": "z", "extra": True}]
    assert (sync(db), db.notices) == ([], [])


@pytest.mark.parametrize("column", ["id", "price"])
def test_a_dependent_view_stops_the_sync(db, table, column):
    db.create_foreign_table("t")
    db.execute(f"CREATE VIEW report AS SELECT {column} FROM t")
    with table.update_schema() as change:
        change.update_column("id", LongType())
        change.delete_column("name")
        change.delete_column("price")
    error = db.error("SELECT * FROM iceberg_sync_schema('t')", match="view report")
    assert column in error.detail
    assert "Nothing was changed" in error.hint
    assert db.value("SELECT to_regclass('report')::text") == "report"
    db.execute("DROP VIEW report")
    assert len(sync(db)) == 3


def test_nested_changes_need_no_sync(db, warehouse):
    point = pa.struct({"x": pa.int32(), "y": pa.float32(), "z": pa.string()})
    schema = {"id": pa.int32(), "s": pa.struct({"p": point}), "l": pa.list_(point)}
    schema |= {"m": pa.map_(pa.string(), point), "ints": pa.list_(pa.int32())}
    table = warehouse.create_table("public.t", pa.schema(schema))

    def row(number, point, ints):
        return {"id": number, "s": {"p": point}, "l": [point], "m": {"k": point}, "ints": ints}

    append(table, [row(1, {"x": 1, "y": 0.5, "z": "old"}, [1])])
    warehouse.attach(db, "public.t")
    for parent in [("s", "p"), ("l", "element"), ("m", "value")]:
        with table.update_schema() as change:
            change.update_column((*parent, "x"), LongType())
            change.update_column((*parent, "y"), DoubleType())
            change.delete_column((*parent, "z"))
        table.update_schema().rename_column((*parent, "x"), "east").commit()
        table.update_schema().add_column((*parent, "z"), StringType()).commit()
        table.update_schema().move_first((*parent, "z")).commit()
    table.update_schema().update_column(("ints", "element"), LongType()).commit()
    new = {"east": 2**40, "y": 0.1, "z": "new"}
    append(table, [row(2, new, [2])])

    expected = [row(1, {"east": 1, "y": 0.5, "z": None}, [1]), row(2, new, [2])]
    assert rows(db) == expected
    assert sync(db) == [("ints", "retyped", "from integer[] to bigint[]")]
    assert rows(db) == expected


def test_sync_ignores_the_ttl_and_time_travel(db, table):
    db.create_foreign_table("t")
    db.execute("SET iceberg_fdw.metadata_cache_ttl = '1h'; SELECT * FROM t")
    db.execute(f"SET iceberg_fdw.snapshot = '{table.current_snapshot().snapshot_id}'")
    table.update_schema().add_column("note", StringType()).commit()
    assert sync(db) == [("note", "added", "text")]
    assert db.value("SELECT note FROM t") is None


def test_readers_do_not_wait_for_the_request_of_a_sync(db, lake):
    table = lake.create_table("public.t", {"id": [1]})
    lake.attach(db, "public.t")
    table.update_schema().add_column("note", StringType()).commit()
    gate = lake.rest.hold(LOAD_TABLE, times=1)
    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(sync, db.connect())
        gate.wait_until_reached()
        try:
            db.execute("SET lock_timeout = '10s'; SELECT FROM t WHERE false")
        finally:
            gate.release()
        assert syncing.result() == [("note", "added", "text")]


def test_the_call_in_a_hint_runs_as_it_is_shown(db, warehouse):
    table = warehouse.create_table("public.t", {"id": [1], "gone": [2]})
    warehouse.attach(db, "public.t")
    db.execute("""ALTER FOREIGN TABLE t RENAME TO "Bob's Orders" """)
    table.update_schema().delete_column("gone").commit()
    hint = db.error("""TABLE "Bob's Orders" """, "42703").hint
    call = hint[hint.index("iceberg_sync_schema") : hint.rindex(")") + 1]
    assert db.column(f"SELECT change FROM {call}") == ["dropped"]
