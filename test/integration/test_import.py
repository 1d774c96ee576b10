"""IMPORT FOREIGN SCHEMA and CREATE FOREIGN TABLE."""

import json

import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import DecimalType, ListType, LongType, NestedField, StringType

from support.database import identifier, options_clause
from support.warehouse import append

LISTING = r"GET \S*/tables(\?|$)"
NO_VIEWS = "OPTIONS (metadata_views 'none')"


def tables(db, schema="public"):
    return db.column(
        "SELECT relname::text FROM pg_class WHERE relnamespace = %s::regnamespace"
        " AND relkind = 'f' ORDER BY relname",
        [schema],
    )


def columns(db, table):
    return db.query(
        "SELECT attname::text, format_type(atttypid, atttypmod), attfdwoptions FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        [table],
    )


def names(db, table):
    return [name for name, _, _ in columns(db, table)]


def options(db, table):
    pairs = "SELECT (pg_options_to_table(ftoptions)).* FROM pg_foreign_table"
    return dict(db.query(f"{pairs} WHERE ftrelid = %s::regclass", [table]))


def test_first_use_in_psql(db, lake):
    lake.require_oauth2()
    lake.vend_credentials()
    orders = lake.create_table("analytics.orders", {"id": [1, 2]})
    first = orders.current_snapshot().snapshot_id
    second = append(orders, {"id": [3]})
    last_commit = orders.current_snapshot().timestamp_ms
    output = db.psql(f"""
        DROP EXTENSION iceberg_fdw;
        \\connect
        CREATE EXTENSION iceberg_fdw;
        CREATE SERVER lake FOREIGN DATA WRAPPER iceberg_fdw
          OPTIONS (catalog 'rest', uri '{lake.rest.url}', warehouse 'prod');
        CREATE USER MAPPING FOR CURRENT_USER SERVER lake {options_clause(lake.mapping_options)};
        CREATE SCHEMA analytics;
        IMPORT FOREIGN SCHEMA analytics FROM SERVER lake INTO analytics;

        SELECT count(*) FROM analytics.orders;
        SET iceberg_fdw.metadata_cache_ttl = '5min';
        SELECT iceberg_refresh('analytics.orders');
        SELECT flush_metadata_cache(schema_name => 'analytics', table_name => 'orders');
        SELECT committed_at, snapshot_id, operation, summary FROM analytics."orders$snapshots";

        SET iceberg_fdw.snapshot = 'analytics.orders={first}';
        SELECT count(*) FROM analytics.orders;
        RESET iceberg_fdw.snapshot;
        SELECT to_timestamp({last_commit - 1} / 1000.0) AS moment \\gset
        SET iceberg_fdw.as_of = :'moment';
        SELECT count(*) FROM analytics.orders;
        SET iceberg_fdw.as_of = '5 minutes ago';
        \\set ON_ERROR_STOP off
        SELECT count(*) FROM analytics.orders;
        \\echo :ERROR
    """).splitlines()
    assert output[:3] == ["3", str(second), "1"]
    snapshots = [line.split("|") for line in output[3:5]]
    assert [row[1:3] for row in snapshots] == [[str(first), "append"], [str(second), "append"]]
    assert [json.loads(row[3])["total-records"] for row in snapshots] == ["2", "3"]
    assert output[5:] == ["2", "2", "true"]  # The table is not five minutes old.


def test_import_loads_each_table_once_and_lists_only_when_it_must(db, lake):
    for number, name in enumerate(["a", "b", "c"]):
        lake.create_table(f"sales.{name}", {"id": [number]})
    lake.attach(db)
    lake.rest.page_size = 2
    db.execute("CREATE SCHEMA whole; CREATE SCHEMA only_b; CREATE SCHEMA not_b")
    start = "IMPORT FOREIGN SCHEMA sales"

    lake.rest.clear()
    db.execute(f"{start} FROM SERVER lake INTO whole")
    assert lake.rest.table_loads() == 3
    views = ["", "$files", "$partitions", "$snapshots"]
    assert tables(db, "whole") == [name + view for name in "abc" for view in views]
    assert db.value("SELECT id FROM whole.c") == 2

    lake.rest.clear()
    db.execute(f"{start} LIMIT TO (b, b) FROM SERVER lake INTO only_b")
    assert (lake.rest.table_loads(), lake.rest.count(LISTING)) == (1, 0)
    assert tables(db, "only_b") == ["b" + view for view in views]

    lake.rest.clear()
    db.execute(f"{start} EXCEPT (b, z) FROM SERVER lake INTO not_b OPTIONS (metadata_views 'refs')")
    assert (lake.rest.table_loads(), lake.rest.count(LISTING)) == (2, 2)
    assert tables(db, "not_b") == ["a", "a$refs", "c", "c$refs"]


def test_nested_namespaces(db, lake):
    long_level = "n" * 70
    lake.create_table(("eu", "sales", "orders"), {"id": [1]})
    lake.create_table(("eu", long_level, "events"), {"id": [2]})
    lake.attach(db, metadata_views="none")
    db.execute('IMPORT FOREIGN SCHEMA "eu.sales" FROM SERVER lake INTO public')
    db.execute(
        "IMPORT FOREIGN SCHEMA x FROM SERVER lake INTO public"
        f" OPTIONS (namespace 'eu.{long_level}')"
    )
    assert tables(db) == ["events", "orders"]
    assert options(db, "orders")["namespace"] == "eu.sales"
    assert db.row("SELECT * FROM orders, events") == (1, 2)


def test_namespace_level_with_a_dot(db, warehouse):
    warehouse.create_table(("v1.2", "t"), {"id": [1]})
    warehouse.attach(db)
    db.execute('IMPORT FOREIGN SCHEMA """v1.2""" FROM SERVER lake INTO public')
    db.execute('CREATE SCHEMA "v1.2"; CREATE FOREIGN TABLE "v1.2".t () SERVER lake')
    assert db.row('SELECT * FROM public.t a, "v1.2".t b') == (1, 1)


def test_table_names(db, warehouse):
    stem = "é" * 40
    iceberg = ["Events", "Orders", "orders", "a.b", 'it\'s "q"; --\\', "Größe", "orders$files"]
    iceberg += [stem + "1", stem + "2", " spaced "]
    for number, name in enumerate(iceberg):
        warehouse.create_table(("ns", name), {"n": [number]})
    warehouse.attach(db)
    db.execute("IMPORT FOREIGN SCHEMA ns FROM SERVER lake INTO public")

    (warning,) = db.notices
    assert 'metadata view "orders$files"' in warning
    local = {options(db, identifier(name)).get("table"): name for name in tables(db)}
    assert [local[name] for name in iceberg[:7]] == ["events", *iceberg[1:5], "größe", iceberg[6]]
    for number, name in enumerate(iceberg):
        assert db.value(f"SELECT n FROM {identifier(local[name])}") == number
    for view in [name for name in tables(db) if name.endswith("$snapshots")]:
        assert db.value(f"SELECT count(*) FROM {identifier(view)}") == 1
    assert len(tables(db)) == 4 * len(iceberg) - 1


@pytest.mark.parametrize(
    "clause, expected",
    [
        ("LIMIT TO (events)", ["Events"]),
        ('LIMIT TO ("Events", events)', ["Events"]),
        ("LIMIT TO (orders)", ["orders"]),
        ('LIMIT TO ("Orders", orders)', ["Orders", "orders"]),
        (f"LIMIT TO ({'L' * 70})", ["L" * 70]),
        (f'EXCEPT (events, orders, "{"L" * 70}")', ["Orders"]),
    ],
    ids=["folded", "both spellings", "exact", "colliding", "long", "except"],
)
def test_tables_are_chosen_by_either_name(db, warehouse, clause, expected):
    for name in ["Events", "Orders", "orders", "L" * 70]:
        warehouse.create_table(("ns", name), Schema(NestedField(1, "id", LongType())))
    warehouse.attach(db)
    db.execute(f"IMPORT FOREIGN SCHEMA ns {clause} FROM SERVER lake INTO public {NO_VIEWS}")
    assert [options(db, identifier(name))["table"] for name in tables(db)] == expected


def test_column_names(db, warehouse):
    fields = ["OrderId", "ID", "id", "xmin", "xmin_", "xMax", "a.b", "q\"'\\", " s ", "Ünï"]
    fields += ["c" * 70 + "1", "c" * 70 + "2"]
    warehouse.create_table("ns.t", {name: [n] for n, name in enumerate(fields)})
    warehouse.attach(db, "ns.t")
    warehouse.attach(db, server="exact", name_case="preserve")
    db.execute("IMPORT FOREIGN SCHEMA ns FROM SERVER exact INTO public")

    folded = names(db, "ns.t")
    assert folded[:10] == ["orderid", "ID", "id", "xmin__", *fields[4:10]]
    assert [len(name) for name in folded[10:]] == [63, 63]
    assert names(db, "t") == ["OrderId", *folded[1:]]
    for table in ["ns.t", "t"]:
        assert db.row(f"SELECT * FROM {table}") == tuple(range(len(fields)))

    # Matching by name, after the table was recreated, finds the same fields.
    warehouse.catalog.drop_table("ns.t")
    warehouse.create_table("ns.t", {name: [n] for n, name in reversed(list(enumerate(fields)))})
    assert db.row("SELECT * FROM ns.t") == tuple(range(len(fields)))


@pytest.mark.parametrize(
    "command",
    [
        "CREATE FOREIGN TABLE sales.orders () SERVER lake",
        "IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO sales",
    ],
)
def test_inferred_columns(db, warehouse, command):
    schema = Schema(
        NestedField(1, "id", LongType(), required=True, doc="The order's number"),
        NestedField(2, "Total", DecimalType(12, 2)),
        NestedField(3, "tags", ListType(4, StringType(), element_required=False)),
    )
    table = warehouse.create_table("sales.orders", schema, properties={"comment": "All orders"})
    warehouse.attach(db)
    db.execute("CREATE SCHEMA sales")
    db.connect().execute(command)  # A connection that has not loaded the library.

    assert columns(db, "sales.orders") == [
        ("id", "bigint", ["field_id=1"]),
        ("total", "numeric(12,2)", ["field_id=2", "column_name=Total"]),
        ("tags", "text[]", ["field_id=3"]),
    ]
    assert options(db, "sales.orders") == {
        "namespace": "sales",
        "table": "orders",
        "table_uuid": str(table.metadata.table_uuid),
        "metadata_views": "snapshots,files,partitions",
    }
    assert db.row(
        "SELECT obj_description(attrelid), col_description(attrelid, 1), attnotnull"
        " FROM pg_attribute WHERE attrelid = 'sales.orders'::regclass AND attnum = 1"
    ) == ("All orders", "The order's number", False)


def test_names_that_the_encoding_lacks(make_db, warehouse):
    schema = Schema(
        NestedField(1, "Größe", LongType(), doc="größer → 大"), NestedField(2, "名前", LongType())
    )
    append(warehouse.create_table("ns.größe", schema), {"Größe": [1], "名前": [2]})
    warehouse.create_table("ns.表", schema)
    db = make_db(options="ENCODING 'LATIN1' LOCALE 'C'")
    warehouse.attach(db)
    db.error("IMPORT FOREIGN SCHEMA ns FROM SERVER lake INTO public", "22P05", r'table "\?"')
    db.execute('IMPORT FOREIGN SCHEMA ns EXCEPT ("?") FROM SERVER lake INTO public')
    assert db.dicts("SELECT * FROM größe") == [{"größe": 1, "??": 2}]
    assert db.value("SELECT col_description('größe'::regclass, 1)") == "größer ? ?"
    assert db.query("SELECT * FROM iceberg_sync_schema('größe')") == []


def test_declared_columns_make_no_request(db, lake):
    lake.create_table("sales.orders", {"id": [1], "region": ["eu"]})
    lake.attach(db)
    db.create_foreign_table("sales.orders", "region text")
    db.execute("CREATE FOREIGN TABLE IF NOT EXISTS sales.orders () SERVER lake")
    assert lake.rest.requests == []
    db.execute(
        "ALTER FOREIGN TABLE sales.orders RENAME TO o; ALTER TABLE sales.o SET SCHEMA public"
    )
    assert db.value("SELECT * FROM o") == "eu"
    assert db.value('SELECT record_count FROM "o$files"') == 1


def test_partition_beside_a_heap_partition(db, warehouse):
    warehouse.create_table("public.old", {"year": [2019], "id": [1]})
    warehouse.attach(db)
    db.execute("""
        CREATE TABLE orders (id bigint, year bigint) PARTITION BY RANGE (year);
        CREATE TABLE new PARTITION OF orders FOR VALUES FROM (2020) TO (MAXVALUE);
        CREATE FOREIGN TABLE old PARTITION OF orders FOR VALUES FROM (0) TO (2020) SERVER lake;
        INSERT INTO orders VALUES (2, 2024);
    """)
    assert db.query("SELECT * FROM orders ORDER BY id") == [(1, 2019), (2, 2024)]
    assert db.value('SELECT count(*) FROM "old$snapshots"') == 1
    db.execute("DROP TABLE orders")
    assert tables(db) == []


def test_a_table_that_cannot_be_read_is_named(db, lake):
    lake.create_table("sales.good", {"id": [1]})
    lake.create_table("sales.secret", {"id": [1]})
    lake.attach(db)
    lake.rest.fail(403, r"/tables/secret")
    into = "FROM SERVER lake INTO public"
    for clause in ["", "LIMIT TO (good, secret)"]:
        db.error(f"IMPORT FOREIGN SCHEMA sales {clause} {into}", match='"secret", which EXCEPT')
    db.error(f"IMPORT FOREIGN SCHEMA sales LIMIT TO (good, nope) {into}", "HV00R", "nope")
    db.error(f"IMPORT FOREIGN SCHEMA nowhere {into}", match="nowhere")
    db.error("CREATE FOREIGN TABLE nope () SERVER lake OPTIONS (namespace 'sales')", "HV00R")
    assert tables(db) == []
    db.execute(f"IMPORT FOREIGN SCHEMA sales EXCEPT (secret) {into} {NO_VIEWS}")
    assert tables(db) == ["good"]


def test_any_schema_any_role_any_search_path(make_db, warehouse):
    warehouse.create_table("sales.orders", {"id": [1], "name": ["a"]})
    db = make_db(extension=False)
    db.execute('CREATE SCHEMA "my ext"; CREATE EXTENSION iceberg_fdw SCHEMA "my ext"')
    warehouse.attach(db)
    alice = db.create_role("alice")
    db.execute("GRANT USAGE ON FOREIGN SERVER lake TO alice")
    db.execute("CREATE SCHEMA sales AUTHORIZATION alice; CREATE SCHEMA own AUTHORIZATION alice")
    alice.execute("""
        CREATE DOMAIN own.text AS int;
        CREATE DOMAIN own.jsonb AS int;
        CREATE TABLE own.pg_class ();
        SET search_path = own, pg_catalog;
        IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO own;
        CREATE FOREIGN TABLE sales.orders () SERVER lake;
        ALTER FOREIGN TABLE sales.orders RENAME TO o;
    """)
    for schema, table in [("own", "orders"), ("sales", "o")]:
        assert alice.row(f"SELECT * FROM {schema}.{table}") == (1, "a")
        assert alice.value(f'SELECT record_count FROM {schema}."{table}$files"') == 1
        assert columns(db, f"{schema}.{table}")[1][1] == "text"
    assert db.query("""SELECT * FROM "my ext".iceberg_sync_schema('sales.o')""") == []
