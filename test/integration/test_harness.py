"""The test servers and proxies do what other tests rely on, as judged by PyIceberg's client."""

import os
import signal

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import OAuthError, ServiceUnavailableError

from support.process import wait_until
from support.warehouse import append


def test_a_crashed_backend_is_noticed(make_postgres, make_db):
    server = make_postgres()
    db = make_db(extension=False, postgres=server)
    os.kill(db.pid, signal.SIGKILL)
    wait_until(lambda: "reinitializing" in server.log())
    with pytest.raises(AssertionError, match="terminated by signal 9"):
        server.check_log()


def test_the_server_sees_this_build_and_our_files(make_db, tmp_path):
    db = make_db(extension=False)
    (tmp_path / "note").write_text("readable")
    assert db.value("SELECT pg_read_file(%s)", [f"{tmp_path}/note"]) == "readable"
    assert "iceberg_fdw" in db.column("SELECT name FROM pg_available_extensions")
    db.create_role("visitor").error("SELECT pg_read_file('note')", "42501", "permission denied")


@pytest.mark.parametrize("kind", ["warehouse", "s3_warehouse"])
def test_filesystem_catalogs_commit_numbered_versions(request, kind):
    warehouse = request.getfixturevalue(kind)
    table = warehouse.create_table("a.b.t", {"id": [1, 2]}, partition_by=["bucket[4](id)"])
    append(table, [{"id": 3}])

    table = warehouse.catalog.load_table("a.b.t")
    assert table.metadata_location == f"{warehouse.location}/a/b/t/metadata/v4.metadata.json"
    with table.io.new_input(f"{table.location()}/metadata/version-hint.text").open() as hint:
        assert hint.read() == b"4"
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]


def test_a_client_reads_through_every_feature_of_the_proxies(lake):
    for name in "abcd":
        lake.create_table(f"sales.eu.{name}", {"id": [1, 2]})
    lake.require_oauth2("app", "secret")
    lake.vend_credentials()
    lake.rest.overrides["prefix"] = "main/branch"
    lake.rest.page_size = 2

    with pytest.raises(OAuthError):
        RestCatalog("reader", uri=lake.rest.url, credential="app:wrong")
    reader = RestCatalog("reader", uri=lake.rest.url, credential="app:secret")
    assert sorted(name[-1] for name in reader.list_tables("sales.eu")) == list("abcd")
    assert lake.rest.count(r"/tables(\?|$)") == 3
    assert reader.load_table("sales.eu.a").scan().to_arrow()["id"].to_pylist() == [1, 2]
    assert lake.rest.table_loads() == 1
    assert "x-amz-security-token" in lake.s3.find(r"GET .*\.parquet")[0].headers


def test_faults_over_tls_with_local_files(make_lake, authority, tmp_path, monkeypatch):
    for override in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(override, raising=False)
    lake = make_lake(tls=authority, local_root=tmp_path)
    lake.create_table("sales.orders", {"id": [1]})
    reader = RestCatalog("reader", uri=lake.rest.url, ssl={"cabundle": str(authority.ca_file)})

    lake.rest.fail(503, times=1)
    with pytest.raises(ServiceUnavailableError):
        reader.load_table("sales.orders")
    assert reader.load_table("sales.orders").location() == f"{tmp_path}/sales/orders"
