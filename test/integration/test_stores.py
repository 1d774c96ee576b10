"""What must hold on every object store: logins, ranges, listings, errors and vended credentials."""

import contextlib
import itertools
import random
import re
import time
import urllib.parse

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.azurite import access_token
from support.postgres import Postgres
from support.proxy import Proxy, Response, xml_error
from support.stores import VendingCatalog
from support.warehouse import append

IDS = "SELECT id FROM sales.orders ORDER BY id"
TOTAL = "SELECT sum(value) FROM sales.large"
DATA_FILE = r"\.parquet"
LISTING = r"^GET .*[?&](list-type=2|comp=list)"
ROWS = 150_000
LARGE = pa.table(
    {
        name: pa.Array.from_buffers(
            pa.int64(), ROWS, [None, pa.py_buffer(random.Random(name).randbytes(8 * ROWS))]
        )
        for name in ("value", "other")
    }
)
LARGE_TOTAL = sum(LARGE["value"].to_pylist())

numbers = itertools.count()


@pytest.fixture(scope="module")
def tables(module_store):
    return {
        "orders": module_store.create_table("sales.orders", {"id": [1, 2]}),
        "large": module_store.create_table("sales.large", LARGE),
    }


@pytest.fixture
def db(module_db, tables):
    """A database for each test would take longer than most of these."""
    yield module_db
    module_db.execute("ROLLBACK; RESET ALL")
    for server in module_db.column("SELECT srvname FROM pg_foreign_server"):
        module_db.execute(f"DROP SERVER {server} CASCADE")


def declare(db, store, login=None, name="orders", **options):
    """Puts the table on a new server. Makes no request."""
    server = f"s{next(numbers)}"
    mapping = None if login is None else store.only(login)
    store.attach(db, server=server, mapping=mapping, **options)
    db.execute(f"DROP FOREIGN TABLE IF EXISTS sales.{name}")
    db.create_foreign_table(
        f"sales.{name}", "value bigint" if name == "large" else "id bigint", server
    )
    return server


def credentials_of(request):
    given = request.headers.get("authorization", "")
    return request.query.get("sig") or re.sub(r"(?<=Credential=)([^/]*)/.*", r"\1", given)


def test_each_kind_of_credentials_reads_and_lists(db, store):
    for login in store.logins.values():
        server = declare(db, store, login)
        assert db.column(IDS) == [1, 2]
        db.execute(f"CREATE SCHEMA {server}")
        db.execute(f"IMPORT FOREIGN SCHEMA sales FROM SERVER {server} INTO {server}")
        assert db.value(f"SELECT sum(value) FROM {server}.large") == LARGE_TOTAL


def test_refusals_have_the_services_words_and_no_secret(db, store):
    for words, login in store.bad_logins.items():
        declare(db, store, login)
        report = db.error(IDS, match=words)
        assert report.sqlstate in ("28000", "42501", "HV024")
        assert "hunter2" not in report
    declare(db, store, {})
    assert re.match("No (keys|credentials) were sent", db.error(IDS, match="HTTP 40[13]").hint)
    elsewhere = store.location.replace("://", "://no-")
    declare(db, store, warehouse=elsewhere)
    db.error(IDS, "58P01", "NoSuchBucket|ContainerNotFound")


def test_a_store_that_echoes_its_request_reveals_nothing(db, store):
    def echo(request, _):
        return Response(400, f"{request.query} {request.target} {request.headers}".encode())

    for login in store.logins.values():
        declare(db, store, login)
        store.proxy.clear()
        store.proxy.intercept(echo)
        report = db.error(IDS, match="HTTP 400")
        (request, *_) = store.proxy.requests
        given = request.headers.get("authorization", "")
        secrets = [request.query.get("sig"), request.headers.get("x-amz-security-token")]
        secrets += [given[7:] if given.startswith("Bearer") else None]
        assert not [secret for secret in secrets if secret and secret[:20] in report]
        store.proxy.reset()


def test_only_the_needed_ranges_are_read(db, store):
    declare(db, store, name="large")
    assert db.value(TOTAL) == LARGE_TOTAL
    requests = store.proxy.find(DATA_FILE)
    assert [request.status for request in requests] == [206, 206]
    assert sum(len(request.response.body) for request in requests) < 12 * ROWS


def test_odd_keys_wrong_sizes_and_missing_files(db, store):
    table = store.create_table("odd.a b+ü&=", {"id": [0]})
    paths = [f"{store.location}/odd/{name}.parquet" for name in ["a%2Fb", "c d+e", "größe~(1)*"]]

    def put(path, number, padding):
        data = pa.table({"id": [number]}).replace_schema_metadata({"padding": "x" * padding})
        sink = pa.BufferOutputStream()
        pq.write_table(data, sink, store_schema=padding > 0)
        store.put(path, sink.getvalue().to_pybytes())

    for number, (path, padding) in enumerate(zip(paths, [0, 400_000, 0], strict=True), 1):
        put(path, number, padding)
    table.add_files(paths)
    # One grows past the end that its manifest gives, and one now stops before that part.
    put(paths[0], 1, 400_000)
    put(paths[1], 2, 0)
    store.attach(db)
    db.create_foreign_table("odd", namespace="odd", table="a b+ü&=")
    assert db.column("SELECT id FROM odd ORDER BY id") == [0, 1, 2, 3]
    store.put(paths[2], b"")
    db.error("TABLE odd", "XX001", re.escape(paths[2]))
    store.files.delete_file(store.key(paths[2]))
    db.error("TABLE odd", "58P01", re.escape(paths[2]))


def test_commits_are_seen_also_in_a_large_folder(db, store):
    table = store.create_table("fresh.t", {"id": [0]})
    store.attach(db, "fresh.t")

    def pad(response):
        """As if there were thousands of manifests."""
        key = f"{store.key(table.location()).partition('/')[2]}/metadata/0"
        is_azure = b"<Blobs>" in response.body
        entry = "<Blob><Name>{}</Name></Blob>" if is_azure else "<Contents><Key>{}</Key></Contents>"
        end = b"</Blobs>" if is_azure else b"</ListBucketResult>"
        entries = "".join(entry.format(f"{key}{n}.avro") for n in range(2000))
        response.body = response.body.replace(end, entries.encode() + end)

    for count in (2, 3, 4):
        if count == 3:
            store.proxy.edit(pad, LISTING, times=1)
        append(table, [{"id": count}])
        assert db.value("SELECT count(*) FROM fresh.t") == count
    store.proxy.clear()
    assert db.value("SELECT count(*) FROM fresh.t") == 4
    assert store.proxy.count("metadata") <= 2
    assert store.proxy.find(LISTING)[-1].query["prefix"].endswith("/metadata/v")


def test_listings_follow_their_pages_and_cannot_loop(db, store):
    declare(db, store)
    assert db.column(IDS) == [1, 2]
    whole = store.proxy.find(LISTING)[0].response.body
    is_azure = b"EnumerationResults" in whole

    def empty_page(token):
        page = f"<EnumerationResults><Blobs/><NextMarker>{token}</NextMarker></EnumerationResults>"
        if not is_azure:
            page = "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>"
            page += f"{token}</NextContinuationToken></ListBucketResult>"
        return Response(200, page.encode())

    def serve(following):
        def handler(request, _):
            token = following[request.query.get("marker" if is_azure else "continuation-token")]
            return empty_page(token) if token else Response(200, whole)

        store.proxy.reset()
        store.proxy.intercept(handler, LISTING)
        declare(db, store)

    serve({None: "a +/=", "a +/=": "b", "b": None})
    assert db.column(IDS) == [1, 2]
    serve({None: "a", "a": "b", "b": "c", "c": "d", "d": "b"})
    db.error(IDS, "08P01", "does not come to an end")


@pytest.mark.parametrize("module_store", ["minio", "gcs"], indirect=True)
def test_a_key_that_xml_cannot_hold_does_not_fail_a_listing(db, store):
    store.create_table("control.a b+ü%41", {"id": [1]})

    def with_odd_keys(request, forward):
        """As Amazon lists them. Cut at its NUL, the second would be the newest version."""
        response = forward()
        is_encoded = "encoding-type" in request.query
        for name in ("\x01", "v9.metadata.json\x00"):
            key = request.query["prefix"] + name
            if is_encoded:
                key = urllib.parse.quote_plus(key, "/")
            else:
                key = re.sub("[\x00\x01]", lambda found: f"&#x{ord(found[0])};", key)
            end = "</ListBucketResult>"
            entry = f"<Contents><Key>{key}</Key></Contents>{end}"
            response.body = response.body.replace(end.encode(), entry.encode())
        return response

    server = declare(db, store)
    store.proxy.intercept(with_odd_keys, LISTING)
    assert db.column(f"SELECT table_name FROM iceberg_tables('{server}', 'control')") == [
        "a b+ü%41"
    ]
    db.create_foreign_table("control", server=server, namespace="control", table="a b+ü%41")
    assert db.column("TABLE control") == [1]


@pytest.mark.parametrize("module_store", ["azure"], indirect=True)
def test_azure_folders_that_are_listed_as_blobs_are_no_files(db, store, tables):
    """Azurite has no hierarchical accounts, so the listing is given their entries."""
    data = f"{store.key(tables['orders'].location()).partition('/')[2]}/data"
    old = "<Last-Modified>Sun, 06 Nov 1994 08:49:37 GMT</Last-Modified>"
    entries = "".join(
        f"<Blob><Name>{data}/{name}</Name><Properties>{old}{properties}</Properties>"
        f"<Metadata>{metadata}</Metadata></Blob>"
        for name, properties, metadata in [
            ("lost", "<ResourceType>file</ResourceType>", ""),
            ("p=1", "<ResourceType>directory</ResourceType>", ""),
            ("p=2", "", "<hdi_isfolder>true</hdi_isfolder>"),
            ("p=3", "", "<Hdi_isfolder>True</Hdi_isfolder>"),
        ]
    )

    def add_entries(response):
        response.body = response.body.replace(b"</Blobs>", f"{entries}</Blobs>".encode())

    declare(db, store, updatable="true")
    store.proxy.edit(add_entries, f"{LISTING}.*data%2F$")
    db.execute("CALL iceberg_remove_orphan_files('sales.orders', dry_run => true)")
    named = [n.message.split('"')[1] for n in db.notices if "abfss://" in n.message]
    assert named == [f"{tables['orders'].location()}/data/lost"]


def test_throttling_is_borne_for_the_timeout(db, store):
    busy = xml_error(503, store.throttle_code, "Please reduce your request rate.")
    declare(db, store)
    db.execute("SET iceberg_fdw.max_retries = 1")
    store.proxy.fail(503, DATA_FILE, times=2, body=busy.body)
    store.proxy.fail(429, LISTING, times=2)
    assert db.column(IDS) == [1, 2]
    db.execute("SET iceberg_fdw.request_timeout = '300ms'")
    store.proxy.fail(503, body=busy.body)
    db.error(IDS, "08006", f"{store.throttle_code}: Please reduce your request rate")


def test_a_redirect_is_not_followed(db, store):
    with Proxy(0) as other:
        declare(db, store)
        store.proxy.fail(307, headers={"location": f"{other.url}/x"})
        db.error(IDS, "HV000", "is not followed")
        assert other.requests == []


@pytest.fixture(scope="module")
def caching_postgres(make_folder):
    with Postgres(make_folder("postgres"), {"statement_timeout": "120s"}) as server:
        yield server


def test_the_data_cache_saves_the_requests(make_db, caching_postgres, store, tables):
    db = make_db(postgres=caching_postgres)
    declare(db, store, name="large")
    assert db.value(TOTAL) == LARGE_TOTAL
    assert store.proxy.count(DATA_FILE) > 0
    store.proxy.clear()
    assert db.connect().value(TOTAL) == LARGE_TOTAL
    assert store.proxy.count(DATA_FILE) == 0


def test_vended_credentials_are_renewed_in_mid_scan(db, store, tables):
    def vend():
        return store.vend() | {store.endpoint_property: store.proxy.url}

    with VendingCatalog(tables["large"], vend) as catalog, Proxy(0) as other:
        declare(db, store, name="large", **catalog.options, **{store.endpoint_option: other.url})
        expired = xml_error(403, "AuthenticationFailed", "The token has expired.")
        refusals = iter([None, expired])
        store.proxy.intercept(lambda _, forward: next(refusals, None) or forward(), DATA_FILE)
        assert db.value(TOTAL) == LARGE_TOTAL
        assert catalog.count("/tables/") == 2
        assert [request.status for request in store.proxy.find(DATA_FILE)] == [206, 403, 206]
        assert other.requests == []
        if len(store.logins) > 1:
            first, refused, renewed = map(credentials_of, store.proxy.find(DATA_FILE))
            assert first == refused != renewed
        store.proxy.fail(403, DATA_FILE, body=expired.body)
        assert "catalog vended" in db.error(TOTAL, "28000", "The token has expired").hint


def test_vended_credentials_are_renewed_before_they_expire(db, store, tables):
    def vend():
        keys = ["s3.session-token-expires-at-ms", "gcs.oauth2.token-expires-at"]
        keys += ["adls.sas-token-expires-at-ms.lake"]
        (key,) = (key for key in keys if key[:2] == store.endpoint_property[:2])
        life = 1 if catalog.count("/tables/") == 1 else 3600
        return store.vend() | {key: str(int(1000 * (time.time() + life)))}

    with VendingCatalog(tables["large"], vend) as catalog:
        declare(db, store, {}, name="large", **catalog.options)
        store.proxy.delay(0.55, DATA_FILE, times=1)
        assert db.value(TOTAL) == LARGE_TOTAL
        assert catalog.count("/tables/") == 2
        assert {request.status for request in store.proxy.requests} <= {200, 206}


@pytest.mark.parametrize("module_store", ["minio"], indirect=True)
def test_vended_credentials_serve_on_while_the_catalog_is_down(db, store, tables):
    def vend():
        return store.vend() | {"s3.session-token-expires-at-ms": str(int(1000 * time.time()) + 999)}

    with VendingCatalog(tables["large"], vend) as catalog:
        declare(db, store, {}, name="large", **catalog.options)
        db.execute("SET iceberg_fdw.max_retries = 0")
        catalog.intercept(
            lambda _, forward: forward() if catalog.count("/tables/") == 1 else Response(502),
            "/tables/",
        )
        store.proxy.delay(0.55, DATA_FILE, times=1)
        assert db.value(TOTAL) == LARGE_TOTAL
        assert catalog.find("/tables/")[1].status == 502


@pytest.mark.parametrize("module_store", ["minio"], indirect=True)
def test_a_reply_that_vends_is_never_quoted(db, store, tables):
    with VendingCatalog(tables["orders"], store.vend) as catalog:
        vended = Response.of_json({"config": {"s3.secret-access-key": "hunter2"}}, 203)
        catalog.intercept(lambda *_: vended, "/tables/")
        declare(db, store, {}, **catalog.options)
        assert db.error(IDS).message.endswith("HTTP 203")


def test_a_vended_endpoint_gets_none_of_the_mappings_credentials(db, store, tables):
    with VendingCatalog(
        tables["orders"], lambda: {store.endpoint_property: store.proxy.url}
    ) as catalog:
        for login in store.logins.values():
            declare(db, store, login, **catalog.options, **{store.endpoint_option: None})
            assert store.endpoint_option in db.error(IDS, match="HTTP 40[13]").hint
        assert {credentials_of(request) for request in store.proxy.requests} == {""}


@pytest.mark.parametrize("module_store", ["azure", "gcs"], indirect=True)
def test_a_login_is_shared_and_renewed(db, store):
    login = store.login_server
    declare(db, store, store.logins["login"])
    assert db.column(IDS) == db.connect().column(IDS) == [1, 2]
    assert login.count() == 1

    store.proxy.fail(401, times=1)
    assert db.column(IDS) == db.connect().column(IDS) == [1, 2]
    assert login.count() == 2

    login.edit_json(lambda grant: grant.update(expires_in="0.2"), times=1)
    declare(db, store, store.logins["login"])
    store.proxy.delay(0.2, times=1)
    assert db.column(IDS) == [1, 2]
    assert login.count() == 4

    store.proxy.fail(401)
    db.error(IDS, "28000")
    assert login.count() == 5


@pytest.mark.parametrize("module_store", ["azure"], indirect=True)
def test_a_valid_token_outlasts_the_login_service(db, store):
    login = store.login_server
    db.execute("SET iceberg_fdw.max_retries = 0")

    def reads_late_in_a_life_of(life):
        """A life counts from the request, so a slow reply is due for renewal when it comes."""
        login.reset()
        login.clear()
        login.edit_json(lambda grant: grant.update(expires_in=life), times=1)
        login.delay(0.8 * life, times=1)
        login.intercept(lambda _, forward: forward() if login.count() == 1 else Response(503))
        declare(db, store, store.logins["login"])
        with contextlib.suppress(psycopg.OperationalError):
            return db.column(IDS) == [1, 2]
        return False

    life = next(filter(reads_late_in_a_life_of, (1, 5, 25)))  # a busy machine needs longer
    assert login.requests[1].status == 503
    db.error(f"SELECT pg_sleep({life / 5}); {IDS}", "08006", "obtain an Azure token")


@pytest.mark.parametrize("module_store", ["azure"], indirect=True)
def test_azure_paths_and_whose_account_they_name(db, store, tables):
    for prefix in [
        f"abfs://{store.container}@{store.HOST}",
        f"wasbs://{store.container}@lake.blob.core.windows.net",
        f"WASB://{store.container}@lake.blob.core.windows.net",
        f"abfs://{store.container}",
    ]:
        declare(
            db, store, warehouse=f"{prefix}/warehouse", azure_endpoint=f"{store.proxy.url}/lake"
        )
        assert db.column(IDS) == [1, 2]

    table = store.create_table("strange.orders", pa.schema([("id", pa.int64())]))
    (task,) = tables["orders"].scan().plan_files()
    table.add_files([task.file.file_path.replace("@lake.", "@other.")])
    for login in store.logins.values():
        server = declare(db, store, login)
        db.create_foreign_table(f"strange.{server}", server=server, table="orders")
        db.error(f"TABLE strange.{server}", "42501", 'that of account "lake"')
    assert store.proxy.count(r" /other/") == 0


@pytest.mark.parametrize("module_store", ["azure"], indirect=True)
def test_azure_credentials_go_to_no_host_that_only_metadata_names(db, store):
    """Each is refused before any request; the proxy on loopback would pass none on."""
    table = store.create_table("hosts.orders", {"id": [1]})
    with VendingCatalog(table, dict) as catalog:
        for account, host, words in [
            (None, store.HOST, "No option says which account"),
            ("mine", store.HOST, 'are for account "mine"'),
            ("lake", "lake.dfs.core.chinacloudapi.cn", 'are for account "lake" of core.windows'),
            ("lake", "lake.dfs.core.windows.net.test", "not one of Azure's"),
        ]:
            (snapshot,) = table.metadata.snapshots
            moved = snapshot.model_copy(update={"manifest_list": f"abfss://c@{host}/list.avro"})
            table.metadata = table.metadata.model_copy(update={"snapshots": [moved]})
            login = store.logins["sas"] | {"azure_account_name": account}
            options = {"azure_endpoint": None, "http_proxy": catalog.url}
            declare(db, store, login, **catalog.options, **options)
            db.error(IDS, "42501", words)


@pytest.mark.parametrize("module_store", ["azure"], indirect=True)
def test_the_forms_of_vended_azure_credentials(db, store, tables):
    sas, key = store.server.sas(store.container), store.server.key
    shared_key = "adls.auth.shared-key.account"
    for prefix, vended, applies in [
        ("", {"adls.sas-token.lake": sas}, True),
        ("", {"adls.sas-token.lake.blob.core.windows.net": sas}, True),
        ("", {"adls.sas-token": sas, "adls.account-name": "lake"}, True),
        ("", {f"{shared_key}.name": "lake", f"{shared_key}.key": key}, True),
        (store.location, {"adls.token": access_token(3600)}, True),
        ("", {"adls.connection-string.lake": f"{store.proxy.url}/lake?{sas}"}, True),
        ("abfss", {"adls.token": access_token(3600)}, False),
        ("", {"adls.sas-token": sas, "adls.account-name": "other"}, False),
        ("", {"adls.sas-token.other": sas}, False),
    ]:
        with VendingCatalog(tables["orders"], vended.copy) as catalog:
            catalog.prefix = prefix
            declare(db, store, {}, **catalog.options)
            if applies:
                assert db.column(IDS) == [1, 2]
            else:
                db.error(IDS, match="No credentials were sent")


@pytest.mark.parametrize("module_store", ["gcs"], indirect=True)
def test_a_service_account_key_cannot_choose_where_to_log_in(db, store):
    with Proxy(0) as dead_end:
        declare(db, store, store.logins["login"], gcs_token_uri=None, http_proxy=dead_end.url)
        assert "gcs_token_uri" in db.error(IDS, "HV024", "not Google's").hint
