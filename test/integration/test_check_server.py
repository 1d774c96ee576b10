"""iceberg_check_server and iceberg_tables, where something is wrong."""

import pytest

from support.catalog_proxy import LOAD_TABLE, error_response
from support.freshness import ORDERS

STEPS = ["connect", "log in", "list", "load a table", "read a file"]


def check(db, statuses):
    """Compares a letter for each step, and returns the first row that failed, or the last."""
    rows = db.dicts("SELECT * FROM iceberg_check_server('lake')")
    assert [row["step"] for row in rows] == STEPS
    assert "".join(row["status"][0] for row in rows) == statuses, rows
    for row in rows:
        assert row["detail"]
        assert (row["duration"] is None) == (row["status"] == "skipped")
        assert bool(row["hint"]) == (row["status"] == "failed")
    return next((row for row in rows if row["status"] == "failed"), rows[-1])


def test_each_step_of_a_rest_catalog_fails_on_its_own(db, lake):
    lake.require_oauth2()
    lake.attach(db, metadata_cache_ttl="1h")
    db.execute("SET iceberg_fdw.max_retries = 0")
    check(db, "oooss")
    lake.create_table(ORDERS, {"id": [1]})
    db.create_foreign_table(ORDERS)
    assert check(db, "ooooo")["detail"].endswith(".parquet")

    # Neither a token nor a pointer that is still good hides a fault.
    lake.rest.require_oauth2("app", "changed")
    row = check(db, "ofsss")
    assert "invalid_client" in row["detail"] and "client_secret" in row["hint"]
    lake.require_oauth2()
    forbidden = error_response(403, "ForbiddenException", "Not for you")
    for pattern, statuses in [(r"/namespaces$", "oofoo"), (LOAD_TABLE, "ooofs")]:
        lake.rest.intercept(lambda *_: forbidden, pattern, times=1)
        assert "Not for you" in check(db, statuses)["detail"]
    lake.s3.fail(403, r"\.parquet", body=b"<Error><Code>AccessDenied</Code></Error>")
    assert "AccessDenied" in check(db, "oooof")["detail"]
    lake.rest.stop()
    assert lake.rest.url in check(db, "fssss")["detail"]


def test_a_store_and_a_folder(db, s3_warehouse, warehouse):
    s3_warehouse.attach(db, mapping={"aws_secret_access_key": "not-the-secret"})
    row = check(db, "ofsss")
    assert "SignatureDoesNotMatch" in row["detail"] and "not-the-secret" not in str(row)
    s3_warehouse.s3.stop()
    db.execute("SET iceberg_fdw.max_retries = 0")
    check(db, "fssss")

    db.execute("DROP SERVER lake CASCADE")
    table = warehouse.create_table(ORDERS, {"id": [1]})
    warehouse.attach(db, warehouse=warehouse.path / "typo")
    assert "does not exist" in check(db, "oofss")["detail"]
    db.execute("ALTER SERVER lake OPTIONS (DROP warehouse)")
    db.create_foreign_table("t", location=table.location())
    check(db, "oosoo")


def test_the_namespaces_of_a_folder(db, warehouse):
    for name in [("a", "t"), ("a", "b", "u"), ("a.db", "v"), ("c.d.db", "w"), ("e.f", "x")]:
        warehouse.create_table(name, {"id": [1]})
    (warehouse.path / "a/logs/day=1").mkdir(parents=True)
    warehouse.attach(db)
    assert db.query("SELECT * FROM iceberg_tables('lake')") == [
        ("a", "t"),
        ("a", "v"),
        ("a.b", "u"),
        ("c.d", "w"),
        ('"e.f"', "x"),
    ]
    assert db.query("SELECT * FROM iceberg_tables('lake', 'c')") == []
    db.error("SELECT iceberg_tables('lake', 'd')", "HV00Q")


@pytest.mark.parametrize("function", ["iceberg_tables", "iceberg_check_server"])
def test_they_need_usage_and_can_be_cancelled(db, lake, function):
    lake.attach(db)
    call = f"SELECT {function}('lake')"
    visitor = db.create_role(f"visitor_of_{function}")
    visitor.error(call, "42501", "foreign server lake")
    assert lake.rest.requests == []
    db.execute(f"GRANT USAGE ON FOREIGN SERVER lake TO visitor_of_{function}")
    visitor.execute(call)
    db.error(f"SELECT {function}('pond')", "42704")
    db.error(f"SELECT {function}(NULL)", "22004")
    lake.rest.hold()
    db.execute("SET statement_timeout = '200ms'")
    db.error(call, "57014")
