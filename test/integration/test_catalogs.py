"""What holds for every kind of catalog. support/backends.py lists them."""

import pyarrow as pa

from support.database import identifier, literal
from support.freshness import COUNT, ORDERS, add_row, set_ttl
from support.process import wait_until

TABLES = """SELECT relname FROM pg_class WHERE relnamespace = %s::regnamespace
            AND relkind = 'f' AND relname NOT LIKE '%%$%%'"""
EMPTY = pa.schema([("id", pa.int64())])


def import_namespace(db, namespace, schema, clause=""):
    db.execute(f"CREATE SCHEMA {schema}")
    db.execute(
        f"IMPORT FOREIGN SCHEMA {identifier(namespace)} {clause} FROM SERVER lake INTO {schema}"
    )
    return set(db.column(TABLES, [schema]))


def test_import_and_what_is_missing(db, backend):
    place = backend.place
    place.create_table(ORDERS, {"id": [1, 2], "name": ["a", None]})
    place.create_table("sales.returns", EMPTY)
    place.create_table("sales_2.other", EMPTY)
    if backend.traits.nests:
        place.create_table("sales.europe.north.stores", {"id": [7]})
    place.attach(db)

    assert import_namespace(db, "sales", "whole") == {"orders", "returns"}
    assert db.query("SELECT * FROM whole.orders ORDER BY id") == [(1, "a"), (2, None)]
    assert db.query("SELECT * FROM whole.returns") == []
    assert db.column('SELECT operation FROM whole."orders$snapshots"') == ["append"]
    assert import_namespace(db, "sales", "chosen", "LIMIT TO (returns)") == {"returns"}
    assert import_namespace(db, "sales", "others", "EXCEPT (returns)") == {"orders"}
    if backend.traits.nests:
        assert import_namespace(db, "sales.europe", "europe") == set()
        assert import_namespace(db, "sales.europe.north", "north") == {"stores"}
        assert db.value("SELECT id FROM north.stores") == 7

    for namespace in ["sale", "sales.orders_not"]:
        missing = f"IMPORT FOREIGN SCHEMA {identifier(namespace)} FROM SERVER lake INTO public"
        db.error(missing, "HV00Q", namespace)
    for number, (namespace, table) in enumerate([("sales", "order"), ("sale", "orders")]):
        db.create_foreign_table(f"t{number}", "id bigint", namespace=namespace, table=table)
        db.error(f"TABLE t{number}", "HV00R", f"{namespace}.{table}")


def test_names_stay_text(db, backend):
    names = backend.traits.odd_names
    for number, name in enumerate(names):
        backend.place.create_table((name, name), {"id": [number]})
    backend.place.attach(db, name_case="preserve")
    for number, name in enumerate(names):
        remote = '"' + name.replace('"', '""') + '"'
        assert import_namespace(db, remote, f"s{number}") == {name}
        assert db.value(f"SELECT id FROM s{number}.{identifier(name)}") == number


def test_the_cache_refresh_and_round_trips(db, backend):
    table = backend.place.create_table(ORDERS, {"id": [1, 2]})
    backend.place.attach(db, ORDERS)
    assert db.value(COUNT) == 2
    add_row(table)
    assert db.value(COUNT) == 3

    joined = f"SELECT count(*) FROM {ORDERS} a JOIN {ORDERS} b USING (id)"
    assert db.value(joined) == 3
    if backend.traits.count_requests:
        assert 1 <= backend.requests_of(lambda: db.value(joined)) <= backend.traits.round_trips

    other = set_ttl(db.connect())
    lag = int(backend.traits.caches_pointers)
    assert backend.requests_of(lambda: other.value(COUNT)) == 0
    snapshot = add_row(table)
    assert other.value(COUNT) == 4 - lag
    assert db.value(f"SELECT iceberg_refresh({literal(ORDERS)})") == snapshot
    assert other.value(COUNT) == 4

    add_row(table)
    assert other.value(COUNT) == 5 - lag
    assert db.value("SELECT flush_metadata_cache('sales', 'orders')") == 1
    assert other.value(COUNT) == 5

    snapshot = add_row(table)
    assert db.value(f"SELECT iceberg_wait_for({literal(ORDERS)}, {snapshot})") == snapshot
    assert other.value(COUNT) == 6
    assert db.value("SELECT snapshot_id FROM iceberg_freshness") == snapshot


def test_a_table_that_is_dropped_and_created_again(db, backend):
    place = backend.place
    place.create_table(ORDERS, {"id": [1, 2]})
    place.attach(db, ORDERS)
    assert db.value(f"SELECT sum(id) FROM {ORDERS}") == 3

    # Unseen in between, so that only the pointer can tell the two apart.
    place.catalog.drop_table(ORDERS)
    place.create_table(ORDERS, {"note": ["new"], "id": [40]})
    assert db.value(f"SELECT sum(id) FROM {ORDERS}") == 40
    assert any(n.severity == "WARNING" and "iceberg_sync_schema" in n for n in db.notices)

    place.catalog.drop_table(ORDERS)
    db.error(COUNT, "HV00R")
    set_ttl(db).error(COUNT, "HV00R")


def test_prefetch_leaves_a_query_nothing_to_fetch(db, backend):
    table = backend.place.create_table(ORDERS, {"id": [1, 2]})
    backend.place.attach(db, ORDERS, metadata_cache_ttl="1h")
    db.execute(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (refresh_interval '100ms')")
    snapshot = add_row(table)
    seen = "SELECT snapshot_id FROM iceberg_freshness"
    wait_until(lambda: db.value(seen) == snapshot, "the worker to see the commit")

    def is_served():
        (scan,) = db.scans(f"SELECT id FROM {ORDERS} WHERE id < 0")
        if backend.traits.caches_pointers:
            assert (scan["Catalog Requests"], scan["Storage Requests"]) == (0, 0)
        return str(scan["Snapshot"]) == str(snapshot)

    db.execute(COUNT)
    wait_until(is_served, "the commit to be prefetched")


def test_listing_and_checking_the_server(db, backend):
    expected = [("sales", "orders"), ("sales_2", "other")]
    if backend.traits.nests:
        expected.insert(1, ("sales.europe.north", "stores"))
    for namespace, table in expected:
        backend.place.create_table(f"{namespace}.{table}", {"id": [1]})
    backend.place.attach(db)
    assert sorted(db.query("SELECT * FROM iceberg_tables('lake')")) == expected
    assert db.query("SELECT * FROM iceberg_tables('lake', 'sales_2')") == expected[-1:]
    db.error("SELECT * FROM iceberg_tables('lake', 'sale')", "HV00Q")
    steps = db.query("SELECT status, detail FROM iceberg_check_server('lake')")
    assert [status for status, _ in steps] == ["ok"] * 5, steps
