"""The REST catalog: logins, configuration, listing, revalidation and vended credentials."""

import gzip
import time

import pytest

from support.catalog_proxy import CONFIG_REQUEST, LOAD_TABLE, TOKEN_REQUEST, error_response
from support.proxy import Proxy, Response
from support.warehouse import append

IDS = "SELECT id FROM sales.orders ORDER BY id"
DATA_FILE = r"\.parquet"
EXPIRED = b"<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>"


@pytest.fixture
def orders(lake):
    return lake.create_table("sales.orders", {"id": [1, 2]})


def declare(db, lake, **options):
    """Attaches the table without a request."""
    lake.attach(db, **options)
    db.create_foreign_table("sales.orders", "id bigint")


def imported(db, namespace):
    db.execute(
        f'CREATE SCHEMA copy; IMPORT FOREIGN SCHEMA "{namespace}" FROM SERVER lake INTO copy'
    )
    return db.column(
        "SELECT relname FROM pg_class WHERE relnamespace = 'copy'::regnamespace ORDER BY 1"
    )


def test_a_warm_statement_costs_one_request_on_the_same_connection(db, lake, orders):
    lake.require_oauth2()
    declare(db, lake)
    assert lake.rest.requests == []
    for _ in range(3):
        assert db.column(IDS) == [1, 2]
    assert (lake.rest.count(TOKEN_REQUEST), lake.rest.count(CONFIG_REQUEST)) == (1, 1)
    assert (lake.rest.table_loads(), lake.rest.count()) == (3, 5)
    assert len({request.connection for request in lake.rest.requests}) == 1


def test_bearer_token_and_changed_options(db, lake, orders):
    lake.require_token("right-token")
    declare(db, lake, mapping={"token": "wrong-token"})
    report = db.error(IDS, "28000", "Not authorized")
    assert "user mapping" in report.hint
    assert lake.rest.count() == 1
    db.execute("ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (SET token 'right-token')")
    assert db.column(IDS) == [1, 2]
    db.execute("ALTER SERVER lake OPTIONS (warehouse 'a b&c')")
    assert db.column(IDS) == [1, 2]
    assert lake.rest.find(CONFIG_REQUEST)[-1].query == {"warehouse": "a b&c"}


@pytest.mark.parametrize("status", [401, 419])
def test_a_refused_token_is_renewed_once(db, lake, orders, status):
    lake.require_oauth2()
    lake.attach(db, "sales.orders")
    lake.rest.clear()
    lake.rest.fail(status, LOAD_TABLE, times=1)
    assert db.column(IDS) == [1, 2]
    assert lake.rest.count(TOKEN_REQUEST) == 1
    lake.rest.clear()
    lake.rest.fail(status, LOAD_TABLE)
    db.error(IDS, "28000")
    assert (lake.rest.count(TOKEN_REQUEST), lake.rest.table_loads()) == (1, 2)


def test_a_token_is_renewed_before_it_is_refused(db, lake, orders):
    lake.require_oauth2()
    lake.rest.edit_json(lambda grant: grant.update(expires_in="0.001"), TOKEN_REQUEST)
    lake.attach(db, "sales.orders")
    lake.rest.clear()
    time.sleep(0.002)
    assert db.column(IDS) == [1, 2]
    assert [request.status for request in lake.rest.requests] == [200, 200]
    assert lake.rest.requests[0].matches(TOKEN_REQUEST)


def test_oauth2_options_and_wrong_secret(db, lake, orders):
    lake.require_oauth2()
    uri = f"{lake.rest.url}/realm/token"
    declare(
        db, lake, oauth2_server_uri=uri, oauth2_scope="a:b c", mapping={"client_secret": "guess"}
    )
    db.error(IDS, "28000", "invalid_client: Unknown client or secret")
    (request,) = lake.rest.requests
    assert request.path == "/realm/token"
    assert b"scope=a%3Ab%20c" in request.body


@pytest.mark.parametrize(
    ("place", "prefix", "sent"),
    [
        ("defaults", "ws/main", "ws/main"),
        ("overrides", "main|prod", "main%7Cprod"),
        ("overrides", "main%7Cprod", "main%7Cprod"),
    ],
)
def test_prefix(db, lake, orders, place, prefix, sent):
    getattr(lake.rest, place)["prefix"] = prefix
    lake.attach(db, "sales.orders", uri=f" {lake.rest.url}/ ")
    assert db.column(IDS) == [1, 2]
    assert lake.rest.requests[-1].path == f"/v1/{sent}/namespaces/sales/tables/orders"


def test_prefix_option_lies_between_defaults_and_overrides(db, lake, orders):
    lake.rest.overrides["prefix"] = "mine"
    config = {"defaults": {"prefix": "other"}}
    lake.rest.intercept(lambda *_: Response.of_json(config), CONFIG_REQUEST, times=1)
    lake.attach(db, "sales.orders", prefix="/mine/")
    assert db.column(IDS) == [1, 2]
    # The connection notices that the prefix which it remembers leads nowhere.
    lake.rest.overrides["prefix"] = "moved"
    assert db.column(IDS) == [1, 2]


@pytest.mark.parametrize("body", [b"", b"{}", b'{"defaults": null, "overrides": null}'])
def test_empty_config(db, lake, orders, body):
    lake.rest.fail(200, CONFIG_REQUEST, body=body)
    lake.attach(db, "sales.orders")
    assert db.column(IDS) == [1, 2]


def test_overridden_uri(db, lake, orders):
    front = Proxy(lake.rest.port)
    try:
        lake.rest.overrides["uri"] = f"{lake.rest.url}/"
        lake.attach(db, "sales.orders", uri=front.url)
        assert db.column(IDS) == [1, 2]
        assert [request.path for request in front.requests] == ["/v1/config"]
    finally:
        front.stop()


def test_nested_namespaces_and_odd_names_without_listing(db, lake):
    lake.create_table(("a", "b c", "größe+1%"), {"id": [7]}, properties={})
    lake.attach(db)
    db.create_foreign_table("t", namespace='a."b c"', table="größe+1%")
    assert db.column("SELECT id FROM t") == [7]
    path = "/v1/namespaces/a%1Fb%20c/tables/gr%C3%B6%C3%9Fe%2B1%25"
    assert {request.path for request in lake.rest.requests} == {"/v1/config", path}
    db.error("CREATE FOREIGN TABLE u () SERVER lake OPTIONS (namespace 'a', table '..')", "42602")


def test_pages_are_followed_past_a_full_last_one(db, lake, orders):
    for name in "abc":
        lake.create_table(f"sales.{name}", orders.schema())
    lake.rest.page_size = 2
    lake.attach(db, metadata_views="none")
    assert imported(db, "sales") == ["a", "b", "c", "orders"]
    assert lake.rest.count(r"/tables(\?|$)") == 3


def test_endless_listing(db, lake, orders):
    lake.rest.edit_json(lambda page: page.update({"next-page-token": "again"}), r"/tables(\?|$)")
    lake.attach(db)
    db.error("IMPORT FOREIGN SCHEMA sales FROM SERVER lake INTO public", "08P01", "an end")


def test_etag(db, lake, orders):
    lake.rest.etags = True
    lake.attach(db, "sales.orders")
    lake.rest.clear()
    assert db.column(IDS) == [1, 2]
    append(orders, [{"id": 3}])
    assert db.column(IDS) == db.connect().column(IDS) == [1, 2, 3]
    assert [request.status for request in lake.rest.find(LOAD_TABLE)] == [304, 200, 304]


def test_known_metadata_is_not_parsed_again(db, lake, orders):
    lake.attach(db, "sales.orders")
    lake.rest.edit_json(lambda table: table["metadata"].update(schemas="damaged"), LOAD_TABLE)
    assert db.column(IDS) == [1, 2]
    append(orders, [{"id": 3}])
    db.error(IDS, "XX001")


def test_a_long_reply_that_is_known_is_cut_short(db, lake, orders):
    def lengthen(response):
        """The end is damaged, so a reader that gets there fails."""
        response.body = response.body.rstrip().removesuffix(b"}") + b" " * 3_000_000

    lake.attach(db, "sales.orders")
    lake.rest.edit(lengthen, LOAD_TABLE)
    lake.rest.clear()
    assert db.column(IDS) == db.column(IDS) == [1, 2]
    assert lake.rest.count() == 2
    other = {"table-uuid": "00000000-0000-4000-8000-000000000000"}
    lake.rest.edit_json(lambda table: table["metadata"].update(other), LOAD_TABLE, times=1)
    db.error(IDS, "XX001", "cut short")
    append(orders, [{"id": 3}])
    db.error(IDS, "XX001", "cut short")


def test_null_metadata_is_read_from_its_location(db, lake, orders):
    lake.vend_credentials()
    lake.rest.edit_json(lambda table: table.update(metadata=None), LOAD_TABLE)
    lake.attach(db, "sales.orders")
    append(orders, [{"id": 3}])
    assert db.column(IDS) == [1, 2, 3]
    assert lake.s3.count(r"\.metadata\.json") > 0


def test_compressed_reply(db, lake, orders):
    def compress(response):
        response.body = gzip.compress(response.body)
        response.headers["content-encoding"] = "gzip"

    lake.rest.edit(compress, "^GET")
    lake.attach(db, "sales.orders")
    assert db.column(IDS) == [1, 2]


def test_server_side_planning_is_refused(db, lake, orders):
    lake.rest.defaults["scan-planning-mode"] = "server"
    declare(db, lake)
    db.error(IDS, "0A000", "server-side scan planning")
    config = {"scan-planning-mode": "client"}
    lake.rest.edit_json(lambda table: table.update(config=config), LOAD_TABLE)
    assert db.column(IDS) == [1, 2]


def test_each_failure_has_its_sqlstate(db, lake, orders):
    declare(db, lake)
    db.execute("SET iceberg_fdw.max_retries = 0")
    db.create_foreign_table("sales.gone", "id bigint")
    db.error("TABLE sales.gone", "HV00R", '"sales.gone".*NoSuchTableException')
    db.error("IMPORT FOREIGN SCHEMA nowhere FROM SERVER lake INTO public", "HV00Q", "nowhere")
    for response, sqlstate, words in [
        (error_response(403, "ForbiddenException", "Not for you"), "42501", "Not for you"),
        (error_response(400, "BadRequestException", "Odd request"), "HV000", "Odd request"),
        (Response(502, b"upstream\nis down"), "08006", "HTTP 502: upstream is down"),
        (Response(200, b"<html>Log in</html>"), "XX001", "not valid JSON"),
        (Response.of_json({"metadata": {}}), "08P01", "metadata-location"),
        (Response(304), "HV000", "HTTP 304"),
    ]:
        lake.rest.intercept(lambda *_, response=response: response, LOAD_TABLE, times=1)
        assert "sales.orders" in db.error(IDS, sqlstate, words)
    assert db.column(IDS) == [1, 2]
    lake.rest.stop()
    assert lake.rest.url in db.error(IDS, "08001")


@pytest.mark.parametrize("in_config", [False, True])
def test_vended_credentials(db, lake, orders, in_config):
    lake.vend_credentials()
    lake.rest.vend_in_config = in_config
    lake.attach(db, "sales.orders")
    assert db.column(IDS) == [1, 2]
    assert lake.s3.requests
    assert all("x-amz-security-token" in request.headers for request in lake.s3.requests)


def test_the_longest_prefix_chooses_the_credentials(db, lake, orders):
    wrong = {"s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"}
    data, rest = lake.minio.temporary_credentials(), lake.minio.temporary_credentials()
    location = orders.location()
    vended = [
        {"prefix": "s3", "config": wrong},
        {"prefix": f"{location}/data".replace("s3:", "s3a:"), "config": data.properties()},
        {"prefix": location, "config": rest.properties()},
        {"prefix": f"{location}/data/elsewhere", "config": wrong},
    ]
    reply = {"config": wrong, "storage-credentials": vended}
    lake.rest.edit_json(lambda table: table.update(reply), LOAD_TABLE)
    lake.attach(db, "sales.orders")
    assert db.column(IDS) == [1, 2]
    for request in lake.s3.requests:
        expected = data if request.matches(DATA_FILE) else rest
        assert expected.access_key in request.headers["authorization"]


def test_refused_credentials_are_renewed_once_and_remembered(db, lake, orders):
    lake.vend_credentials()
    for number in range(3, 6):
        append(orders, [{"id": number}])
    lake.attach(db, "sales.orders", metadata_cache_ttl="1h")
    db.execute(IDS)
    old = lake.s3.requests[-1].headers["x-amz-security-token"]

    def expire(request, forward):
        is_old = request.headers["x-amz-security-token"] == old
        return Response(400, EXPIRED) if is_old else forward()

    lake.s3.intercept(expire)
    lake.rest.clear()
    assert db.column(IDS) == db.column(IDS) == [1, 2, 3, 4, 5]
    assert lake.rest.count() == 1
    lake.s3.fail(400, body=EXPIRED)
    db.error(IDS, "28000", "ExpiredToken")
    assert lake.rest.count() == 2


@pytest.mark.parametrize("ttl", ["0", "1h"])
def test_credentials_are_renewed_before_they_expire(db, lake, orders, ttl):
    """Neither a reply of 304 nor a cached pointer keeps them past their time."""
    lake.vend_credentials()
    lake.rest.etags = True
    declare(db, lake, metadata_cache_ttl=ttl)
    db.execute("SELECT 1 FROM iceberg_snapshots('sales.orders'); SELECT flush_metadata_cache()")
    expiring = []

    def shorten(table):
        config = table["storage-credentials"][0]["config"]
        config["s3.session-token-expires-at-ms"] = str(int(time.time() * 1000) + 1000)
        expiring.append(config["s3.session-token"])

    lake.rest.edit_json(shorten, LOAD_TABLE, times=1)
    db.execute("SELECT iceberg_refresh('sales.orders')")
    time.sleep(0.6)
    lake.s3.clear()
    assert db.column(IDS) == [1, 2]
    (token,) = {request.headers["x-amz-security-token"] for request in lake.s3.requests}
    assert expiring and token not in expiring


def test_a_vended_endpoint_gets_only_vended_credentials(db, lake, orders):
    other = Proxy(lake.minio.port)
    try:
        lake.rest.vend = lambda: {"s3.endpoint": other.url}
        lake.attach(db, "sales.orders")
        assert db.column(IDS) == [1, 2]
        assert other.requests == []
        db.execute("ALTER SERVER lake OPTIONS (DROP s3_endpoint)")
        assert "s3_endpoint" in db.error(IDS, "42501").hint
        assert other.requests
        assert not any("authorization" in request.headers for request in other.requests)
    finally:
        other.stop()


def test_no_delegation(db, lake, orders):
    config = {"s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"}
    lake.rest.edit_json(lambda table: table.update(config=config), LOAD_TABLE)
    lake.attach(db, "sales.orders", access_delegation="none")
    assert db.column(IDS) == [1, 2]
    assert "x-iceberg-access-delegation" not in lake.rest.requests[-1].headers


@pytest.mark.parametrize(
    ("vended", "sqlstate", "words"),
    [
        ({"client.region": "a/b"}, "HV024", "invalid S3 region"),
        (
            {"s3.access-key-id": "a", "s3.secret-access-key": "b", "s3.session-token": "c\r\nX: 1"},
            "HV024",
            "control character",
        ),
        (
            {"s3.access-key-id": "a", "s3.secret-access-key": "b", "s3.endpoint": "file:///"},
            "HV024",
            "http or https",
        ),
    ],
)
def test_unusable_vended_settings(db, lake, orders, vended, sqlstate, words):
    lake.rest.vend = lambda: vended
    lake.mapping_options = {}
    declare(db, lake, s3_region=None)
    db.error(IDS, sqlstate, words)
    assert lake.s3.requests == []
