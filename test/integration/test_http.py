"""The HTTP layer: retries, timeouts, cancelling, TLS, redirects and secrets in messages."""

import json
import os
import signal
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from support.catalog_proxy import CONFIG_REQUEST, LOAD_TABLE, TOKEN_REQUEST, error_response
from support.database import Session
from support.minio import DOMAIN
from support.process import wait_until
from support.proxy import Proxy, Response

IDS = "SELECT id FROM sales.orders ORDER BY id"
DATA_FILE = r"\.parquet"


@pytest.fixture
def orders(db, lake):
    table = lake.create_table("sales.orders", {"id": [1, 2]})
    lake.attach(db, "sales.orders", metadata_views="none")
    lake.rest.clear()
    return table


@pytest.fixture(params=["catalog", "store"])
def peer(request, lake, orders):
    """A proxy, and the pattern of a request that each statement makes through it."""
    return (lake.rest, LOAD_TABLE) if request.param == "catalog" else (lake.s3, DATA_FILE)


def declare(db, lake, server="lake", **options):
    lake.attach(db, server=server, **options)
    db.create_foreign_table(server, "id bigint", server=server, namespace="sales", table="orders")


def test_retries_end(db, peer):
    proxy, pattern = peer
    db.execute("SET iceberg_fdw.max_retries = 2")
    for status, headers, attempts in [(500, {}, 3), (501, {}, 1), (503, {"retry-after": "999"}, 1)]:
        proxy.fail(status, pattern, body=b"x" * 200_000, headers=headers)
        proxy.clear()
        assert len(db.error(IDS, "08006", f"HTTP {status}").message) < 1000
        assert proxy.count(pattern) == attempts
        proxy.reset()
    proxy.truncate(pattern)
    db.error(IDS, "08006", "tried 3 times")


def test_any_503_is_borne_for_the_timeout(db, peer):
    proxy, pattern = peer
    db.execute("SET iceberg_fdw.max_retries = 1")
    proxy.fail(503, pattern, times=3)
    assert db.column(IDS) == [1, 2]
    proxy.fail(503, pattern)
    db.error(f"SET iceberg_fdw.request_timeout = '200ms'; {IDS}", "08006", "HTTP 503")


def test_a_503_is_not_waited_out_where_a_stale_pointer_may_serve(db, lake, orders):
    db.execute("ALTER FOREIGN TABLE sales.orders OPTIONS (stale_if_error '1h')")
    db.execute(f"SET iceberg_fdw.max_retries = 1; {IDS}")
    lake.rest.clear()
    lake.rest.fail(503)
    assert db.column(IDS) == [1, 2]
    assert lake.rest.count() == 2


def test_retry_after_is_honored_and_can_be_cancelled(db, lake, orders):
    arrivals = []
    lake.rest.intercept(lambda _, forward: arrivals.append(time.monotonic()) or forward())
    lake.rest.fail(429, times=1, headers={"retry-after": "1"})
    assert db.column(IDS) == [1, 2]
    assert arrivals[1] - arrivals[0] >= 1
    lake.rest.fail(429, headers={"retry-after": "29"})
    db.error(f"SET statement_timeout = '300ms'; {IDS}", "57014")


def test_silence_and_drips_time_out(db, peer):
    proxy, pattern = peer
    db.execute(IDS)
    db.execute("SET iceberg_fdw.request_timeout = '300ms'; SET iceberg_fdw.max_retries = 0")
    proxy.hold(pattern)
    assert "request_timeout" in db.error(IDS, "08006", "timed out").hint
    proxy.reset()
    proxy.edit(lambda response: setattr(response, "drip", (1, 0.05)), pattern)
    db.error(IDS, "08006", "timed out")


def test_a_long_healthy_reply_does_not_time_out(db, lake, orders):
    def stretch(response):
        response.body += b" " * 2_500_000
        response.drip = (100_000, 0.1)

    lake.rest.edit(stretch, LOAD_TABLE)
    db.execute("SET iceberg_fdw.request_timeout = '2s'; SET iceberg_fdw.max_retries = 0")
    assert db.column(IDS) == [1, 2]


def test_a_reply_is_bounded(db, lake):
    lake.rest.fail(200, CONFIG_REQUEST, body=b" " * 5_000_000)
    declare(db, lake)
    db.error("TABLE lake", "54000", "limit of 4 MB")


def test_cancelling_frees_the_connection(db, peer):
    proxy, pattern = peer
    db.execute("SET iceberg_fdw.request_timeout = 0; SET iceberg_fdw.max_concurrent_requests = 1")
    watcher = db.connect()
    waiting = f"SELECT wait_event FROM pg_stat_activity WHERE pid = {db.pid}"
    event = "IcebergCatalog" if pattern == LOAD_TABLE else "IcebergStorage"
    if db.connection.info.server_version < 170000:
        event = "Extension"
    with ThreadPoolExecutor(1) as pool:
        for _ in range(3):
            gate = proxy.hold(pattern, times=1)
            cancelled = pool.submit(db.error, IDS, "57014")
            gate.wait_until_reached()
            wait_until(lambda: watcher.value(waiting) == event)
            db.connection.cancel()
            cancelled.result()
    assert db.column(IDS) == [1, 2]
    assert "iceberg_fdw request" not in db.column("SELECT name FROM pg_backend_memory_contexts")


def test_the_postmasters_death_ends_a_wait(make_postgres, lake):
    postgres = make_postgres()
    session = Session(postgres.conninfo())
    session.execute("CREATE EXTENSION iceberg_fdw; SET statement_timeout = 0")
    session.execute("SET iceberg_fdw.request_timeout = 0")
    declare(session, lake)
    gate = lake.rest.hold()
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(session.execute, "TABLE lake")
        gate.wait_until_reached()
        os.kill(int((postgres.data / "postmaster.pid").read_text().split()[0]), signal.SIGKILL)
        try:
            assert isinstance(query.exception(60), psycopg.OperationalError)
        finally:
            gate.release()


def test_host_names(make_postgres, make_db, s3_warehouse, resolver_env):
    """A bucket in the host name, and a name server that never answers."""
    db = make_db(postgres=make_postgres(env=resolver_env))
    s3_warehouse.create_table("sales.orders", {"id": [1]})
    host = f"{DOMAIN}:{s3_warehouse.s3.port}"
    declare(db, s3_warehouse, s3_endpoint=f"http://{host}", s3_path_style="false")
    assert db.column("TABLE lake") == [1]
    hosts = {request.headers["host"] for request in s3_warehouse.s3.requests}
    assert hosts == {f"{s3_warehouse.bucket}.{host}"}

    declare(db, s3_warehouse, "slow", s3_endpoint="http://slow.test")
    db.error("SET statement_timeout = '300ms'; TABLE slow", "57014")
    db.error("SET iceberg_fdw.request_timeout = '20ms'; TABLE slow", "08006", "timed out")
    threads = [t for t in Path(f"/proc/{db.pid}/task").iterdir() if t.name != str(db.pid)]
    assert threads
    for thread in threads:
        status = dict(line.split(":", 1) for line in (thread / "status").read_text().splitlines())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGUSR1):
            assert int(status["SigBlk"], 16) >> (number - 1) & 1
    assert db.column("TABLE lake") == [1]


def test_tls(db, make_lake, authority, tmp_path):
    lake = make_lake(tls=authority)
    lake.create_table("sales.orders", {"id": [1]})
    declare(db, lake)
    assert db.column("TABLE lake") == [1]
    # The connection that one server has verified is of no use to another.
    lake.rest.clear()
    declare(db, lake, "untrusted", ca_file=None)
    assert "ca_file" in db.error("TABLE untrusted", "08001", "certificate").hint
    declare(db, lake, "missing", ca_file=tmp_path / "missing.pem")
    db.error("TABLE missing", "58P01", "missing.pem")
    assert lake.rest.requests == []
    other = Proxy(lake.minio.port, authority.server_context("DNS:other.test"))
    try:
        declare(db, lake, "misnamed", s3_endpoint=other.url)
        db.error("TABLE misnamed", "08001", "host name")
        assert other.requests == []
    finally:
        other.stop()
    lake.rest.overrides["uri"] = lake.rest.url.replace("https:", "http:")
    declare(db, lake, "downgraded")
    db.error("TABLE downgraded", "08P01", "TLS")


def test_no_redirect_leaves_the_origin(db, lake, peer):
    proxy, pattern = peer
    other = Proxy(lake.minio.port)
    try:
        proxy.fail(307, pattern, headers={"location": f"{other.url}/there?signature=hunter2"})
        report = db.error(IDS, "HV000", "HTTP 307")
        assert f"{other.url}/there" in report.hint
        assert "hunter2" not in report
        assert other.requests == []
    finally:
        other.stop()


def test_a_catalog_may_redirect_within_its_origin(db, lake, orders):
    location = {"location": "/v1/namespaces/sales/tables/orders"}
    lake.rest.fail(308, LOAD_TABLE, times=1, headers=location)
    assert db.column(IDS) == [1, 2]
    lake.rest.fail(308, LOAD_TABLE, headers=location)
    db.error(IDS, "HV000", "HTTP 308")


def test_echoed_secrets_are_masked(db, lake):
    lake.create_table("sales.orders", {"id": [1]})
    lake.require_oauth2()
    keys = lake.minio.temporary_credentials()
    declare(db, lake, mapping=keys.mapping_options())
    secret = lake.mapping_options["client_secret"]
    start = db.postgres.log_file.stat().st_size

    def echo(request):
        names = ("authorization", "x-amz-security-token")
        return " ".join(["Echo", *(request.headers.get(name, "") for name in names)])

    def token_error(request, _):
        words = f"Echo {request.body.decode()} {secret}"
        return Response.of_json({"error": "invalid_client", "error_description": words}, 401)

    def s3_error(request, _):
        body = f"<Error><Code>Odd</Code><Message>{echo(request)}</Message></Error>"
        return Response(400, body.encode())

    for proxy, pattern, handler in [
        (lake.rest, TOKEN_REQUEST, token_error),
        (lake.rest, LOAD_TABLE, lambda request, _: error_response(403, "Odd", echo(request))),
        (lake.rest, LOAD_TABLE, lambda request, _: Response(400, echo(request).encode())),
        (lake.s3, DATA_FILE, s3_error),
    ]:
        proxy.intercept(handler, pattern, times=1)
        db.error("TABLE lake", match=r"Echo.*\*\*\*")
    shown = db.postgres.log(start) + json.dumps(db.scans("TABLE lake", "ANALYZE, VERBOSE"))
    token = lake.rest.requests[-1].headers["authorization"].removeprefix("Bearer ")
    hidden = [secret, urllib.parse.quote(secret, safe=""), token, *keys.properties().values()]
    assert "Echo" in shown
    assert [text for text in hidden if text[:16] in shown] == []
