"""AWS Glue's own API. test_catalogs.py has what holds for every catalog."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

from support.freshness import COUNT, ORDERS, add_row
from support.glue import KEYS, action_of, glue_error
from support.writable import open_to_server

TABLES = "SELECT * FROM iceberg_tables('lake')"
OTHERS = {
    "clicks": {"TableType": "EXTERNAL_TABLE", "Parameters": {"classification": "csv"}},
    "delta": {"TableType": "EXTERNAL_TABLE", "Parameters": {"table_type": "delta"}},
    "half": {"Parameters": {"table_type": "ICEBERG"}},
    "report": {"TableType": "VIRTUAL_VIEW"},
}


@pytest.fixture
def orders(glue):
    return glue.create_table(ORDERS, {"id": [1, 2]})


def test_pages_and_tables_that_are_not_icebergs(db, glue, orders):
    glue.create_table("stock.items", pa.schema([("id", pa.int64())]))
    for name, definition in OTHERS.items():
        glue.client.create_table(DatabaseName="sales", TableInput={"Name": name, **definition})
    glue.endpoint.page_size = 2
    glue.attach(db, glue_catalog_id="123456789012", metadata_views="none")
    assert db.query(TABLES) == [("sales", "orders"), ("stock", "items")]
    assert glue.endpoint.actions() == ["GetDatabases"] * 2 + ["GetTables"] * 4
    assert {json.loads(r.body)["CatalogId"] for r in glue.endpoint.requests} == {"123456789012"}

    db.execute("IMPORT FOREIGN SCHEMA sales EXCEPT (half) FROM SERVER lake INTO public")
    assert db.column("SELECT ftrelid::regclass::text FROM pg_foreign_table") == ["orders"]
    skipped = [("clicks", "EXTERNAL_TABLE"), ("delta", "delta"), ("report", "VIRTUAL_VIEW")]
    for notice, (name, kind) in zip(db.notices, skipped, strict=True):
        assert notice.severity == "NOTICE" and f"sales.{name}" in notice and kind in notice
    for name in OTHERS:
        create = (
            f"CREATE FOREIGN TABLE t () SERVER lake OPTIONS (namespace 'sales', table '{name}')"
        )
        db.error(create, "HV00R", "not an Iceberg table")

    gone = glue_error("EntityNotFoundException", "Database not found")
    glue.endpoint.intercept(lambda r, forward: gone if b"NextToken" in r.body else forward())
    db.error("SELECT iceberg_tables('lake', 'sales')", "HV000", "Database not found")


def test_refusals_are_told_apart_by_their_type(db, glue, orders):
    glue.attach(db, ORDERS, stale_if_error="1h")
    db.execute("SET iceberg_fdw.max_retries = 0")
    for kind, sqlstate in [
        ("AccessDeniedException", "42501"),
        ("com.amazon.coral.service#ExpiredTokenException", "28000"),
        ("InvalidInputException", "HV000"),
    ]:
        refusal = glue_error(kind, f"Own words, echoing {KEYS.session_token}")
        glue.endpoint.intercept(lambda *_, refusal=refusal: refusal, times=1)
        assert KEYS.session_token not in db.error(COUNT, sqlstate, "Own words")

    # Only an outage lets an older pointer serve.
    assert db.value(COUNT) == 2
    add_row(orders)
    for kind in ("ThrottlingException", "OperationTimeoutException"):
        glue.endpoint.intercept(lambda *_, kind=kind: glue_error(kind, "Later"), times=1)
        assert db.value(COUNT) == 2
        assert kind in db.notices.pop()

    db.execute("ALTER SERVER lake OPTIONS (SET sigv4_region 'us-west-2')")
    assert "sigv4_region" in db.error(COUNT, "28000", "InvalidSignature").hint


def test_the_region_is_taken_from_the_endpoint(db, glue, orders):
    def relay(request, forward):
        request.target = "/"
        return forward()

    glue.endpoint.intercept(relay)
    uri = "http://vpce-0a1-b2.glue.eu-west-1.vpce.amazonaws.test"
    options = {"http_proxy": glue.endpoint.url, "s3_region": "us-west-2"}
    glue.attach(db, ORDERS, uri=uri, sigv4_region=None, **options)
    assert db.value(COUNT) == 2


def test_throttling_is_borne_beyond_max_retries(db, glue, orders):
    glue.attach(db, ORDERS)
    db.execute("SET iceberg_fdw.max_retries = 1")
    glue.endpoint.clear()
    glue.endpoint.intercept(lambda *_: glue_error("ThrottlingException", "Rate exceeded"), times=3)
    assert db.value(COUNT) == 2
    assert glue.endpoint.actions() == ["GetTable"] * 4

    glue.endpoint.intercept(lambda *_: glue_error("ThrottlingException", "Rate exceeded"))
    db.execute("SET iceberg_fdw.request_timeout = '500ms'")
    db.error(COUNT, "08006")


def on_next_update(glue, handler):
    pending = [handler]

    def intercept(request, forward):
        is_due = pending and action_of(request) == "UpdateTable"
        return pending.pop()(forward) if is_due else forward()

    glue.endpoint.intercept(intercept)


def test_a_commit_moves_only_the_pointer_and_loses_no_race(db, glue, orders):
    def definition():
        return glue.client.get_table(DatabaseName="sales", Name="orders")["Table"]

    def ids():
        return sorted(orders.refresh().scan().to_arrow()["id"].to_pylist())

    kept = {key: definition()[key] for key in ("Name", "TableType", "StorageDescriptor")}
    kept |= {"Description": 'Größe "1"', "Owner": "bi"}
    parameters = {**definition()["Parameters"], "team": "bi"}
    glue.client.update_table(DatabaseName="sales", TableInput={**kept, "Parameters": parameters})
    open_to_server(Path(glue.location))
    glue.attach(db, ORDERS, updatable="true")
    db.execute(f"INSERT INTO {ORDERS} VALUES (3)")
    assert ids() == [1, 2, 3]
    assert {key: definition()[key] for key in kept} == kept
    assert definition()["Parameters"] == parameters | {
        "metadata_location": orders.metadata_location,
        "previous_metadata_location": parameters["metadata_location"],
    }

    # Another writer comes between reading the VersionId and using it.
    on_next_update(glue, lambda forward: add_row(orders) and forward())
    glue.endpoint.clear()
    db.execute(f"INSERT INTO {ORDERS} VALUES (4)")
    assert ids() == [1, 2, 3, 4, 102]
    assert [r.status for r in glue.endpoint.requests if action_of(r) == "UpdateTable"] == [400, 200]

    # The commit is applied, but no reply says so.
    for row, reply in [(5, None), (6, glue_error("OperationTimeoutException", "Timed out"))]:
        on_next_update(glue, lambda forward, reply=reply: forward() and reply)
        glue.endpoint.clear()
        db.execute(f"INSERT INTO {ORDERS} VALUES ({row})")
        assert glue.endpoint.actions().count("UpdateTable") == 1

    on_next_update(glue, lambda _: glue_error("AccessDeniedException", "No glue:UpdateTable"))
    db.error(f"INSERT INTO {ORDERS} VALUES (7)", "42501", "glue:UpdateTable")
    assert ids() == [1, 2, 3, 4, 5, 6, 102]
