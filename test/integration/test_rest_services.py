"""What deployed REST catalogs add to the protocol: login services, signatures, their dialects."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.catalog_proxy import (
    CONFIG_REQUEST,
    LOAD_TABLE,
    SIGN_REQUEST,
    TOKEN_REQUEST,
    error_response,
)
from support.freshness import ORDERS
from support.proxy import Proxy, Response
from support.warehouse import append

SUM = f"SELECT sum(id) FROM {ORDERS}"
TABLES = "SELECT * FROM iceberg_tables('lake')"
DATA_FILE = r"\.parquet"
LIST_TABLES = r"/tables(\?|$)"
EXPIRED = b"<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>"
ARN = "arn:aws:s3tables:eu-north-1:111122223333:bucket/my-tables"


@pytest.fixture
def orders(lake):
    return lake.create_table(ORDERS, {"id": [1, 2]})


@pytest.fixture
def elsewhere(lake):
    """The same catalog under another port."""
    proxy = Proxy(lake.rest.port)
    yield proxy
    proxy.stop()


def declare(db, lake, **options):
    lake.attach(db, **options)
    db.create_foreign_table(ORDERS, "id bigint")


def sign_remotely(lake):
    lake.rest.signing_keys = lake.minio.temporary_credentials()
    lake.mapping_options |= dict.fromkeys(lake.minio.credentials.mapping_options())


def test_one_login_serves_all_connections_of_a_mapping(db, lake, orders):
    lake.require_oauth2()
    declare(db, lake)
    sessions = [db.connect() for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda session: session.value(SUM), sessions)) == [3, 3, 3]
    assert db.connect().query(TABLES) == [("sales", "orders")]
    assert lake.rest.count(TOKEN_REQUEST) == 1

    lake.rest.revoke_tokens()
    assert [session.value(SUM) for session in sessions] == [3, 3, 3]
    assert lake.rest.count(TOKEN_REQUEST) == 2

    # Another mapping logs in for itself, even as the same client.
    other = db.create_role("other_client", "SUPERUSER")
    db.create_user_mapping("lake", "other_client", **lake.mapping_options)
    assert other.value(SUM) == 3
    assert lake.rest.count(TOKEN_REQUEST) == 3


def test_a_separate_login_service_and_further_headers(db, lake, orders, elsewhere):
    lake.require_oauth2()
    options = {"oauth2_audience": "api://lake", "rest_headers": "Polaris-Realm: prod , X-Team:bi"}
    declare(db, lake, oauth2_server_uri=f"{elsewhere.url}/realm/token?v=2", **options)
    lake.rest.intercept(lambda request, _: Response(500), r"/oauth/tokens")
    elsewhere.intercept(lambda request, _: lake.rest.serve(without_query(request)))
    assert db.value(SUM) == 3
    (login,) = elsewhere.requests
    assert b"audience=api%3A%2F%2Flake" in login.body
    assert "polaris-realm" not in login.headers
    sent = {(r.headers["polaris-realm"], r.headers["x-team"]) for r in lake.rest.requests}
    assert sent == {("prod", "bi")}


def without_query(request):
    assert request.query == {"v": "2"}
    request.target = request.path
    return request


@pytest.mark.parametrize("way", ["override", "redirect"])
def test_credentials_go_only_to_hosts_that_the_options_name(db, lake, orders, elsewhere, way):
    lake.require_token()
    declare(db, lake)
    if way == "override":
        lake.rest.overrides["uri"] = elsewhere.url
        assert "trusted_hosts" in db.error(SUM, "42501", "another host").hint
    else:

        def move(request, forward):
            is_there = request.headers["host"] == f"127.0.0.1:{elsewhere.port}"
            moved = Response(307, headers={"location": elsewhere.url + request.target})
            return forward() if is_there else moved

        lake.rest.intercept(move, LOAD_TABLE)
        db.error(SUM, "HV000", "not followed")
    assert elsewhere.requests == []
    db.execute(f"ALTER SERVER lake OPTIONS (trusted_hosts 'a.test, 127.0.0.1:{elsewhere.port}')")
    assert db.value(SUM) == 3
    assert elsewhere.count(LOAD_TABLE) == 1


def test_signed_calls_in_the_manner_of_s3_tables(db, lake):
    lake.create_table(("sales", "größe 1+1"), {"id": [5]})
    lake.create_table(ORDERS, {"id": [1, 2]})
    keys = lake.minio.temporary_credentials()
    lake.rest.sigv4 = (keys, "s3tables", "eu-north-1")
    lake.rest.defaults["prefix"] = ARN.replace(":", "%3A").replace("/", "%2F")
    lake.rest.page_size = 1
    flat = error_response(400, "bad_request", "Multipart namespaces are not supported.")
    lake.rest.intercept(lambda *_: flat, r"parent=")
    declare(db, lake, warehouse=ARN, mapping=keys.mapping_options())
    assert "sigv4_service" in db.error(SUM, "28000", "MissingAuthenticationToken").hint

    db.execute("ALTER SERVER lake OPTIONS (sigv4_service 's3tables')")
    assert "sigv4_region" in db.error(SUM, "28000", "InvalidSignature").hint
    db.execute("ALTER SERVER lake OPTIONS (sigv4_region 'eu-north-1')")
    assert db.query(TABLES) == [("sales", "größe 1+1"), ("sales", "orders")]
    db.create_foreign_table("odd", namespace="sales", table="größe 1+1")
    assert db.row(f"SELECT ({SUM}), id FROM odd") == (3, 5)

    throttled = json.dumps({"__type": "ThrottlingException", "message": "Rate exceeded"}).encode()
    lake.rest.fail(400, LOAD_TABLE, times=2, body=throttled)
    assert db.value(SUM) == 3

    lake.rest.require_token("beside-the-signature")
    db.execute("ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (token 'beside-the-signature')")
    assert db.value(SUM) == 3
    db.execute("DROP USER MAPPING FOR PUBLIC SERVER lake")
    db.error(SUM, "28000", "no AWS keys")


def test_a_namespace_of_many_tables_may_come_as_one_page(db, lake, orders):
    lake.attach(db)
    tables = [{"namespace": ["sales"], "name": f"t{n}"} for n in range(100_000)]
    lake.rest.edit_json(lambda page: page["identifiers"].extend(tables), LIST_TABLES)
    db.execute("SET iceberg_fdw.max_read_memory = '32MB'")
    assert len(db.query(TABLES)) == 100_001


def test_a_listing_is_whole_or_an_error(db, lake, orders):
    lake.create_table("sales.returns", orders.schema())
    lake.attach(db)
    lake.rest.page_size = 1
    db.execute("SET iceberg_fdw.max_retries = 0")
    missing = error_response(404, "NoSuchNamespaceException", "Gone")
    circle = {None: "a", "a": "b", "b": "c", "c": "a"}

    def endless(request, _):
        token = circle[request.query.get("pageToken")]
        return Response.of_json({"identifiers": [], "next-page-token": token})

    for handler, pattern, sqlstate, words in [
        (lambda *_: missing, r"/tables\?pageToken", "HV000", "Gone"),
        (lambda *_: Response(503, b"Busy"), r"/namespaces\?pageToken", "08006", "Busy"),
        (lambda *_: Response(404, b"<html>No such page</html>"), LIST_TABLES, "HV000", "page"),
        (lambda *_: error_response(404, "no_such_bucket", "No bucket"), LIST_TABLES, "HV000", ""),
        (lambda *_: Response.of_json({"Output": {}}), LIST_TABLES, "08P01", "identifiers"),
        (lambda *_: Response(200, b"<html>Log in</html>"), LIST_TABLES, "08P01", "JSON object"),
        (lambda *_: Response(200, b'{"identifiers": [{"na'), LIST_TABLES, "08P01", "JSON object"),
        (lambda *_: Response(200, b'{"identifiers": [{}'), LIST_TABLES, "XX001", "cut short"),
        (lambda *_: Response(200, b'{"identifiers": [{}]}'), LIST_TABLES, "XX001", "name"),
        (endless, LIST_TABLES, "08P01", "an end"),
    ]:
        lake.rest.intercept(handler, pattern)
        lake.rest.clear()
        db.error(TABLES, sqlstate, words)
        assert lake.rest.count() < 20
        lake.rest.reset()

    def deeper(request, _):
        return Response.of_json({"namespaces": [[*request.query["parent"].split("\x1f"), "x"]]})

    lake.rest.intercept(deeper, "parent=")
    db.error(TABLES, "54000", "32 levels")
    lake.rest.reset()

    # A namespace that is dropped meanwhile has no tables.
    lake.rest.intercept(lambda *_: missing, LIST_TABLES, times=1)
    assert db.query(TABLES) == []
    assert db.query(TABLES) == [("sales", "orders"), ("sales", "returns")]


def test_vended_keys_are_renewed_in_mid_scan(db, lake, orders):
    for number in range(3, 7):
        append(orders, [{"id": number}])
    lake.vend_credentials()
    declare(db, lake)
    db.execute("SET iceberg_fdw.max_concurrent_requests = 1")
    used = []

    def expire_after_one_file(request, forward):
        token = request.headers["x-amz-security-token"]
        is_expired = token in used[:1]
        used.append(token)
        return Response(400, EXPIRED) if is_expired else forward()

    lake.s3.intercept(expire_after_one_file, DATA_FILE)
    assert db.value(SUM) == 21
    assert len(set(used)) == lake.rest.table_loads() == 2


def test_each_store_tells_its_expiry(db, lake, orders):
    """Credentials that are due must not be confirmed by a reply of 304, which vends nothing."""

    def signature(expiry):
        return time.strftime("sv=1&se=%Y-%m-%dT%H%%3A%M%%3A%SZ&sig=x", time.gmtime(expiry))

    forms = {
        "azure": lambda expiry: {"adls.sas-token-expires-at-ms.a.test": f"{expiry}000"},
        "azure_sas": lambda expiry: {"adls.sas-token.a.test": signature(expiry)},
        "google": lambda expiry: {"gcs.oauth2.token-expires-at": f"{expiry}000"},
        "later": lambda expiry: {"adls.sas-token.a.test": signature(expiry + 3600)},
    }
    lake.rest.etags = True
    for name, form in forms.items():
        lake.rest.vend = lambda form=form: form(int(time.time()) + 4)
        lake.attach(db, server=name)
        db.create_foreign_table(name, "id bigint", name, namespace="sales", table="orders")
        db.execute(f"SELECT iceberg_snapshots('{name}')")
    time.sleep(2)
    lake.rest.clear()
    for name in forms:
        db.execute(f"SELECT iceberg_snapshots('{name}')")
    assert [request.status for request in lake.rest.find(LOAD_TABLE)] == [200, 200, 200, 304]


def test_a_catalog_that_cannot_vend(db, lake, orders):
    refusal = error_response(400, "IllegalArgumentException", "No credentials are available")
    lake.rest.intercept(
        lambda r, forward: refusal if "x-iceberg-access-delegation" in r.headers else forward()
    )
    declare(db, lake)
    assert "access_delegation" in db.error(SUM, "HV000", "No credentials").hint
    db.execute("ALTER SERVER lake OPTIONS (access_delegation 'none')")
    assert db.value(SUM) == 3


def test_a_proxy_and_a_branch_in_the_uri(db, lake, orders, elsewhere):
    """Only the proxy knows the catalog's name, so no call can have gone past it."""
    base = "http://catalog.test/iceberg/main%7Csales"

    def relay(request, forward):
        request.target = request.target.removeprefix(base).removeprefix("http://store.test")
        return lake.s3.handle(request) if request.headers["host"] == "store.test" else forward()

    elsewhere.intercept(relay)
    lake.require_oauth2()
    options = {"http_proxy": elsewhere.url, "s3_endpoint": "http://store.test"}
    lake.attach(db, ORDERS, uri=base.replace("%7C", "|"), **options)
    assert db.value(SUM) == 3
    assert elsewhere.count(TOKEN_REQUEST) == elsewhere.count(CONFIG_REQUEST) == 1


def test_remote_signing(db, lake):
    rows = {"id": list(range(200_000)), "note": [f"{n * 2654435761:x}" for n in range(200_000)]}
    lake.create_table(ORDERS, rows)
    lake.require_oauth2()
    sign_remotely(lake)
    lake.attach(db, ORDERS, access_delegation="remote-signing")
    whole = f"SELECT sum(id), count(DISTINCT note) FROM {ORDERS}"
    assert db.row(whole) == (sum(rows["id"]), 200_000)
    assert lake.rest.find(LOAD_TABLE)[0].headers["x-iceberg-access-delegation"] == "remote-signing"
    assert {r.path for r in lake.rest.find(SIGN_REQUEST)} == {
        "/v1/namespaces/sales/tables/orders/sign"
    }

    def signatures_of_data():
        return sum(b".parquet" in request.body for request in lake.rest.find(SIGN_REQUEST))

    assert lake.s3.count(DATA_FILE) > signatures_of_data() == 1
    lake.rest.edit(lambda reply: reply.headers.update({"cache-control": "no-cache"}), SIGN_REQUEST)
    lake.rest.clear()
    lake.s3.clear()
    assert db.row(whole) == (sum(rows["id"]), 200_000)
    assert lake.s3.count(DATA_FILE) == signatures_of_data() > 1


def test_writes_are_signed_remotely_too(db, lake, orders):
    sign_remotely(lake)
    declare(db, lake, access_delegation="remote-signing", updatable="true")
    db.execute(f"INSERT INTO {ORDERS} VALUES (3)")
    assert sorted(orders.refresh().scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]
    lake.s3.clear()
    db.execute(f"BEGIN; INSERT INTO {ORDERS} VALUES (4); {SUM}; ROLLBACK")
    written = {request.path for request in lake.s3.find("^PUT")}
    assert written and written == {r.path for r in lake.s3.find("^DELETE") if r.status == 204}


def test_a_signer_that_fails(db, lake, orders, elsewhere):
    lake.require_oauth2()
    sign_remotely(lake)
    declare(db, lake, access_delegation="remote-signing")
    assert db.value(SUM) == 3

    # Both the catalog's token and a signature are replaced once.
    lake.rest.fail(401, SIGN_REQUEST, times=1)
    lake.s3.fail(400, DATA_FILE, times=1, body=EXPIRED)
    lake.rest.clear()
    assert db.value(SUM) == 3
    assert (lake.rest.count(TOKEN_REQUEST), lake.rest.count(SIGN_REQUEST)) == (1, 3)

    refusal = error_response(403, "ForbiddenException", "Not this file")
    lake.rest.intercept(lambda *_: refusal, SIGN_REQUEST, times=1)
    db.error(SUM, "42501", "Not this file")
    for change, words in [
        ({"uri": f"{elsewhere.url}/a"}, "another host"),
        ({"headers": {"X-A": ["1\r\nX-B: 2"]}}, "cannot be sent"),
        ({"headers": {"X-A: 1\r\nX-B": ["2"]}}, "cannot be sent"),
    ]:
        lake.rest.edit_json(lambda reply, change=change: reply.update(change), SIGN_REQUEST, 1)
        db.error(SUM, "08P01", words)
    assert elsewhere.requests == []


def test_where_the_signer_is(db, lake, orders, elsewhere):
    """As with Nessie and Lakekeeper, whose signers also serve a client that asked for keys."""
    lake.require_token()
    sign_remotely(lake)
    declare(db, lake)

    def signing_request(config, **members):
        def change(table):
            table["config"] |= config
            table.update(members)

        lake.rest.edit_json(change, LOAD_TABLE, times=1)
        assert db.value(SUM) == 3
        return lake.rest.find(SIGN_REQUEST)[-1]

    assert signing_request({"s3.signer": "S3V4RestSigner"}).path == "/v1/aws/s3/sign"
    config = {"s3.signer.uri": f"{lake.rest.url}/api/", "s3.signer.endpoint": "/v1/t/sign"}
    assert signing_request(config).path == "/api/v1/t/sign"
    passed_on = {"properties": {"a": "b"}, "headers": {"X-Signer": ["1"]}}
    request = signing_request({}, **{"remote-signing-config": passed_on})
    assert (json.loads(request.body)["properties"], request.headers["x-signer"]) == (
        {"a": "b"},
        "1",
    )

    # Another host gets only a token that was vended for it.
    config = {"signer.endpoint": f"{elsewhere.url}/sign"}
    lake.rest.edit_json(lambda table: table["config"].update(config), LOAD_TABLE, times=1)
    db.error(SUM, "42501", "another host")
    assert elsewhere.requests == []
    lake.rest.require_token("for-this-table")
    signing_request({**config, "token": "for-this-table"})
    assert {r.headers["authorization"] for r in elsewhere.requests} == {"Bearer for-this-table"}

    # Keys in the mapping save the calls, unless signing is asked for.
    keys = lake.minio.credentials
    db.execute(f"""ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS
        (aws_access_key_id '{keys.access_key}', aws_secret_access_key '{keys.secret_key}')""")
    lake.rest.clear()
    assert db.value(SUM) == 3
    assert lake.rest.count(SIGN_REQUEST) == 0
