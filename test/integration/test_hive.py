"""Reading from a real Hive Metastore. test_catalogs.py has what holds for all catalogs."""

import pytest
from hive_metastore import ThriftHiveMetastore as service
from hive_metastore import ttypes
from thrift.Thrift import TApplicationException, TMessageType

from support.freshness import COUNT, ORDERS, add_row
from support.process import free_port, wait_until
from support.thrift_proxy import ThriftProxy

LOAD = "get_table_req"
IMPORT = "IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public"
IMPORTED = (
    "SELECT relname FROM pg_class WHERE relkind = 'f' AND relnamespace = 'public'::regnamespace"
)


@pytest.fixture
def orders(db, hive):
    table = hive.create_table(ORDERS, {"id": [1, 2]})
    hive.attach(db, ORDERS, metadata_views="none")
    hive.thrift.reset()
    return table


def set_uri(db, *uris):
    db.execute("ALTER SERVER lake OPTIONS (SET uri %s)", [" , ".join(uris)])


def unknown_method(call, _):
    error = TApplicationException(TApplicationException.UNKNOWN_METHOD, "Invalid method name")
    return call.answer(error, TMessageType.EXCEPTION)


def create_other(hive, name, kind, **parameters):
    storage = ttypes.StorageDescriptor(
        [ttypes.FieldSchema("id", "int")], serdeInfo=ttypes.SerDeInfo(parameters={})
    )
    table = ttypes.Table(name, "sales", sd=storage, parameters=parameters, tableType=kind)
    hive.call("create_table", table)


def test_other_tables_are_skipped_and_names_ignore_case(db, hive, orders):
    create_other(hive, "plain", "EXTERNAL_TABLE", EXTERNAL="TRUE")
    create_other(hive, "seen", "VIRTUAL_VIEW", table_type="ICEBERG-VIEW", metadata_location="/v")
    create_other(hive, "unborn", "EXTERNAL_TABLE", table_type="ICEBERG")
    db.execute(IMPORT)
    assert db.column(IMPORTED) == ["orders"]
    skipped = [str(notice) for notice in db.notices if "not an Iceberg table" in notice]
    kinds = ["EXTERNAL_TABLE", "ICEBERG-VIEW", "without metadata_location"]
    assert all(kind in notice for kind, notice in zip(kinds, skipped, strict=True))

    db.create_foreign_table("plain", "id int", namespace="sales")
    db.error("TABLE plain", "HV00R", "not an Iceberg table(.|\n)*EXTERNAL_TABLE")
    db.create_foreign_table("upper", namespace="Sales", table="ORDERS")
    assert db.value("SELECT count(*) FROM upper") == 2
    for number, namespace in enumerate(["sales.europe", "@hive#sales"]):
        db.create_foreign_table(f"t{number}", "id int", namespace=namespace, table="orders")
        db.error(f"TABLE t{number}", "HV00R", "one level")


def test_a_large_database_is_listed_in_batches(db, hive, orders):
    """The metastore leaves out names that it does not have, as if they had just been dropped."""
    names = service.get_all_tables_result([*(f"gone_{i}" for i in range(200)), "orders"])
    hive.thrift.intercept("get_all_tables", lambda call, _: call.answer(names))
    db.execute(IMPORT)
    assert db.column(IMPORTED) == ["orders"]
    assert hive.thrift.calls.count("get_table_objects_by_name_req") == 3


def test_versions_that_lack_the_new_or_the_old_methods(db, hive, orders):
    for method in [LOAD, "get_table_objects_by_name_req"]:
        hive.thrift.intercept(method, unknown_method)
    db.execute(IMPORT)
    assert db.column(IMPORTED) == ["orders"]
    hive.thrift.calls.clear()
    assert db.value(COUNT) == 2
    assert hive.thrift.calls == ["get_table"]

    hive.thrift.reset()
    hive.thrift.intercept("get_table", unknown_method)
    assert [db.value(COUNT), db.value(COUNT)] == [2, 2]
    assert hive.thrift.calls == ["get_table", LOAD, LOAD]
    hive.thrift.intercept(LOAD, unknown_method)
    db.error(COUNT, "0A000", "Invalid method name")


def test_a_connection_is_kept_and_replaced_at_no_cost_in_retries(db, hive, orders):
    db.execute("SET iceberg_fdw.max_retries = 0")
    db.create_foreign_table("sales.missing", "id int")
    db.error("TABLE sales.missing", "HV00R", "table not found")
    assert db.scans(f"TABLE {ORDERS}")[0]["Catalog Requests"] == 1
    assert len(hive.thrift.connections) == 1

    hive.thrift.close_connections()
    assert db.value(COUNT) == 2
    hive.thrift.drop(LOAD, times=1)
    assert db.value(COUNT) == 2
    assert len(hive.thrift.connections) == 3


def test_failover_retries_and_outages(db, hive, orders):
    second = ThriftProxy(hive.metastore.port)
    set_uri(db, f"thrift://127.0.0.1:{free_port()}", hive.thrift.uri + "/", second.uri)
    db.execute("SET iceberg_fdw.max_retries = 0")
    assert (db.value(COUNT), hive.thrift.calls, second.calls) == (2, [LOAD], [])

    hive.thrift.drop(LOAD)
    assert db.value(COUNT) == 2
    hive.thrift.reset()
    assert (db.value(COUNT), hive.thrift.calls, second.calls) == (2, [], [LOAD, LOAD])

    second.stop()
    hive.thrift.drop(LOAD, times=3)
    db.error(COUNT, "08006", "connection was closed")
    db.execute("SET iceberg_fdw.max_retries = 2")
    assert db.value(COUNT) == 2

    hive.thrift.stop()
    db.error(COUNT, "08001", "127.0.0.1")
    db.execute("ALTER SERVER lake OPTIONS (stale_if_error '1h')")
    assert db.value(COUNT) == 2
    assert "cannot be reached" in db.notices[-1]


def test_a_late_reply_never_answers_a_later_call(db, hive, orders):
    db.execute("SET iceberg_fdw.max_retries = 0")
    for count, (setting, sqlstate) in enumerate(
        [("statement_timeout", "57014"), ("iceberg_fdw.request_timeout", "08006")], 3
    ):
        gate = hive.thrift.hold(LOAD)
        db.error(f"SET {setting} = '300ms'; {COUNT}", sqlstate)
        add_row(orders)
        gate.release()
        assert db.value(COUNT) == count


def test_refusals_and_replies_that_are_none(db, hive, orders):
    denied = service.get_table_req_result(o1=ttypes.MetaException("user x may not read größe"))
    crashed = TApplicationException(TApplicationException.INTERNAL_ERROR, "Internal error 17")
    empty = service.get_table_req_result()
    endless = service.get_table_req_result(o1=ttypes.MetaException("x" * 65 * 2**20))
    for handler, sqlstate, message in [
        (lambda call, _: call.answer(denied), "HV000", "user x may not read größe"),
        (lambda call, _: call.answer(crashed, TMessageType.EXCEPTION), "HV000", "error 17"),
        (lambda call, _: call.answer(empty), "08P01", "lacks a result"),
        (lambda call, _: call.answer(endless), "54000", "limit of 64 MB"),
        (lambda _, forward: forward().replace(b"get_", b"set_", 1), "08P01", "another call"),
        (lambda *_: b"HTTP/1.1 400 Bad Request\r\n", "08P01", "HTTP/1.1 400"),
        (lambda *_: b"\x04\0\0\0\x13Invalid status -128", "0A000", "Kerberos"),
        (lambda *_: b"\x15\x03\x03\x00\x02\x02\x50", "08P01", "TLS"),
        (lambda call, _: call.answer(empty)[:-1] + b"\x0c\0\1" * 99, "08P01", "binary protocol"),
    ]:
        hive.thrift.intercept(LOAD, handler)
        db.error(COUNT, sqlstate, message)
    hive.thrift.reset()
    assert db.value(COUNT) == 2

    set_uri(db, f"thrift://127.0.0.1:{hive.metastore.sasl_port}")
    db.error(f"SET iceberg_fdw.max_retries = 0; {COUNT}", "0A000", "Kerberos")


def test_a_stalled_call_holds_up_no_other_prefetch(db, hive, orders):
    gate = hive.thrift.hold(LOAD, times=1)
    db.execute("ALTER DATABASE " + db.name + " SET iceberg_fdw.request_timeout = 0")
    db.execute(f"ALTER FOREIGN TABLE {ORDERS} OPTIONS (refresh_interval '100ms')")
    gate.wait_until_reached()
    db.create_foreign_table(
        "twin", "id int", namespace="sales", table="orders", refresh_interval=100
    )
    snapshot = add_row(orders)
    seen = "SELECT snapshot_id FROM iceberg_freshness WHERE table_name = %s"
    wait_until(lambda: db.value(seen, ["twin"]) == snapshot, "the other table's prefetch")
    assert db.value(seen, ["orders"]) != snapshot


def test_host_names(make_postgres, make_db, hive, resolver_env):
    db = make_db(postgres=make_postgres(env=resolver_env))
    hive.create_table(ORDERS, {"id": [1, 2]})
    hive.attach(db, ORDERS, uri=hive.thrift.uri.replace("127.0.0.1", "metastore.test"))
    assert db.value(COUNT) == 2
    set_uri(db, "thrift://slow.test")
    db.error(f"SET statement_timeout = '200ms'; {COUNT}", "57014")
    limits = "SET iceberg_fdw.request_timeout = '20ms'; SET iceberg_fdw.max_retries = 0"
    db.error(f"{limits}; {COUNT}", "08001", "timed out(.|\n)*slow.test:9083")


def test_options(db):
    create = "CREATE SERVER s FOREIGN DATA WRAPPER iceberg_fdw OPTIONS (catalog 'hive'"
    db.error(f"{create})", "HV00J", "thrift://host:port")
    for uri in ["h:1", "http://h", "thrift://", "thrift://h:0", "thrift://h:65536", "thrift://h,"]:
        db.error(f"{create}, uri '{uri}')", "HV024", "thrift://host:port")
    for uri in ["thrift://u:hunter2@h", "thrift://h/hunter2", "thrift://[::1"]:
        assert "hunter2" not in db.error(f"{create}, uri '{uri}')", "HV024")
    db.error(f"{create}, uri 'thrift://h', prefix 'p')", "HV00D", "hive catalog")
    db.execute(f"{create}, uri 'thrift://[::1]:9083,THRIFT://a-b.test')")
