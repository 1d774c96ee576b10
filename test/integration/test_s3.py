"""S3: signatures, keys, errors, and how few requests and how little memory a scan takes."""

import json
import random
import re
import threading
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from support.lake import S3Warehouse
from support.minio import DOMAIN, Credentials
from support.proxy import Proxy, Response, xml_error
from support.spec_table import SpecTable, field
from support.warehouse import append

IDS = "SELECT id FROM sales.orders ORDER BY id"
DATA_FILE = r"\.parquet"
MB = 1 << 20


@pytest.fixture
def orders(s3_warehouse):
    return s3_warehouse.create_table("sales.orders", {"id": [1, 2]})


def declare(db, warehouse, **options):
    warehouse.attach(db, **options)
    db.create_foreign_table("sales.orders", "id bigint")


def random_column(seed, rows):
    """Numbers that do not compress."""
    buffer = pa.py_buffer(random.Random(seed).randbytes(8 * rows))
    return pa.Array.from_buffers(pa.int64(), rows, [None, buffer])


def add_file(warehouse, name, data, **layout):
    """A table of one Parquet file with this layout."""
    table = warehouse.create_table(name, data.schema)
    path = f"{table.location()}/data/file.parquet"
    with table.io.new_output(path).create() as file:
        pq.write_table(data, file, compression="none", use_dictionary=False, **layout)
    table.add_files([path])


def checksum(table, columns):
    return f"SELECT {', '.join(f'bit_xor({column})' for column in columns)} FROM {table}"


def expected_checksum(data, columns):
    def xor(values):
        total = 0
        for value in values:
            total ^= value
        return total

    return tuple(xor(data[column].to_pylist()) for column in columns)


def bytes_sent(proxy):
    return sum(len(r.response.body) for r in proxy.find(DATA_FILE) if r.response)


@pytest.fixture(scope="module")
def large(minio):
    """Files that are too large to arrive whole, and what is in them."""
    warehouse = S3Warehouse(minio)
    data = {
        "tall": pa.table({f"c{n}": random_column(n, 500_000) for n in range(4)}),
        "wide": pa.table({f"c{n}": random_column(n, 100_000) for n in range(100)}),
    }
    data["sliced"] = data["tall"].select(["c0"])
    add_file(warehouse, "big.tall", data["tall"], data_page_size=8192, max_rows_per_page=1024)
    add_file(warehouse, "big.wide", data["wide"], data_page_size=16384)
    add_file(warehouse, "big.sliced", data["sliced"], row_group_size=2500)
    yield warehouse, data
    warehouse.stop()


@pytest.fixture
def big(db, large):
    warehouse, data = large
    warehouse.s3.reset()
    warehouse.attach(db, *(f"big.{name}" for name in data), metadata_views="none")
    warehouse.s3.clear()
    return warehouse.s3, data


def test_keys_are_opaque_and_signed_exactly(db, s3_warehouse):
    table = s3_warehouse.create_table("sales.a b+ü&=", {"id": [0]})
    names = ["a%2Fb", "c d+e", "f=g&h", "größe~(1)*"]
    for number, name in enumerate(names, 1):
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table({"id": [number]}), sink)
        path = f"{s3_warehouse.location}/{name}.parquet"
        s3_warehouse.minio.request("PUT", path.removeprefix("s3:/"), sink.getvalue().to_pybytes())
        table.add_files([path.replace("s3:", ["s3:", "s3a:", "s3n:"][number % 3])])
    s3_warehouse.attach(db, s3_path_style=None, s3_region=None)
    db.create_foreign_table("sales.orders", table="a b+ü&=")
    assert db.column(IDS) == [0, 1, 2, 3, 4]
    # PyIceberg cannot write these characters.
    odd = f"{s3_warehouse.location}/a?b#c"
    s3_warehouse.minio.request("PUT", odd[4:], table.metadata.model_dump_json().encode())
    db.create_foreign_table("odd", metadata_location=odd)
    assert db.value("SELECT count(*) FROM odd") == 5


def test_the_bucket_in_the_host_name(db, s3_warehouse, orders):
    """The name resolves nowhere: the request goes to the proxy on loopback, which passes it on."""
    proxy = s3_warehouse.s3

    def to_origin_form(request, _):
        target = request.target.removeprefix(f"http://{request.headers['host']}")
        return proxy.ask_upstream(request, target, request.headers)

    proxy.intercept(to_origin_form)
    options = {"s3_endpoint": f"http://{DOMAIN}", "s3_path_style": "false", "http_proxy": proxy.url}
    declare(db, s3_warehouse, **options)
    assert db.column(IDS) == [1, 2]
    assert {r.headers["host"] for r in proxy.requests} == {f"{s3_warehouse.bucket}.{DOMAIN}"}


def test_a_bucket_in_another_region_is_found_once(db, s3_warehouse, orders):
    def regions():
        return [r.headers["authorization"].split("/")[2] for r in s3_warehouse.s3.requests]

    declare(db, s3_warehouse, s3_region="eu-west-3")
    assert db.column(IDS) == db.column(IDS) == [1, 2]
    assert regions()[0] == "eu-west-3"
    assert set(regions()[1:]) == {"us-east-1"}

    # Amazon's own form, from a store that never settles on a region.
    s3_warehouse.s3.clear()
    moved = xml_error(301, "PermanentRedirect", "Use the specified endpoint.").body
    named = iter(["ap-south-1", "ca-west-1"])
    s3_warehouse.s3.intercept(lambda *_: Response(301, moved, {"x-amz-bucket-region": next(named)}))
    db.error(IDS, "HV000", "PermanentRedirect")
    assert regions() == ["us-east-1", "ap-south-1"]


def test_a_region_that_the_refusal_leaves_out_is_asked_for(db, s3_warehouse, orders):
    def amazon(request, forward):
        if request.method == "HEAD":
            return Response(400, b"", {"x-amz-bucket-region": "us-east-1"})
        if "/af-south-1/" in request.headers["authorization"]:
            return xml_error(400, "IllegalLocationConstraintException", "Incompatible.")
        return forward()

    s3_warehouse.s3.intercept(amazon)
    declare(db, s3_warehouse, s3_region="af-south-1")
    assert db.column(IDS) == db.column(IDS) == [1, 2]
    (asked,) = s3_warehouse.s3.find("^HEAD ")
    assert asked.path == f"/{s3_warehouse.bucket}"
    assert "authorization" not in asked.headers


def test_a_bucket_that_fits_no_host_name_goes_in_the_path(db, s3_warehouse, orders):
    declare(db, s3_warehouse, s3_path_style="false")
    assert db.column(IDS) == [1, 2], "the endpoint is an address"

    # The proxy opens no tunnel, so nothing leaves loopback; the error shows the URL.
    with Proxy(0) as dead_end:
        db.execute(f"ALTER SERVER lake OPTIONS (http_proxy '{dead_end.url}')")
        db.execute("ALTER SERVER lake OPTIONS (SET s3_endpoint 'https://store.test')")
        db.execute("SET iceberg_fdw.max_retries = 0")
        for name, bucket in [("plain", "a-b"), ("dotted", "a.b"), ("express", "a--use1-az4--x-s3")]:
            db.create_foreign_table(name, "id int", metadata_location=f"s3://{bucket}/x")
        assert "https://a-b.store.test/x" in db.error("TABLE plain").detail
        assert "https://store.test/a.b/x" in db.error("TABLE dotted").detail
        db.error("TABLE express", "0A000", "S3 Express")


def test_anonymous_access_ignores_the_environment(make_postgres, make_db, s3_warehouse, orders):
    keys = s3_warehouse.minio.credentials
    env = {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key}
    db = make_db(postgres=make_postgres(env=env))
    s3_warehouse.mapping_options = {}
    declare(db, s3_warehouse)
    assert "No keys were sent" in db.error(IDS, "42501", "AccessDenied").hint
    s3_warehouse.minio.make_public(s3_warehouse.bucket)
    assert db.column(IDS) == [1, 2]


def test_errors_name_their_cause(db, s3_warehouse, orders):
    root = s3_warehouse.minio.credentials
    for number, (options, sqlstate, words) in enumerate(
        [
            (
                {"mapping": Credentials("nobody", "x").mapping_options()},
                "28000",
                "InvalidAccessKey",
            ),
            (
                {"mapping": Credentials(root.access_key, "x").mapping_options()},
                "28000",
                "Signature",
            ),
            ({"warehouse": "s3://no-such-bucket"}, "58P01", "NoSuchBucket"),
            ({"warehouse": "s3://a?b"}, "HV024", "bucket name"),
        ]
    ):
        s3_warehouse.attach(db, server=f"s{number}", **options)
        db.create_foreign_table(f"t{number}", "id bigint", server=f"s{number}")
        assert root.access_key not in db.error(f"TABLE t{number}", sqlstate, words)
    declare(db, s3_warehouse)
    (task,) = orders.scan().plan_files()
    s3_warehouse.minio.request("PUT", task.file.file_path.removeprefix("s3:/"))
    db.error(IDS, "XX001", re.escape(task.file.file_path))
    orders.io.delete(task.file.file_path)
    db.error(IDS, "58P01", re.escape(task.file.file_path))


@pytest.mark.parametrize(
    "body",
    [
        b"<html>Welcome</html>",
        b"<ListBucketResult><Contents>",
        b'<!DOCTYPE a [<!ENTITY e "x">]><ListBucketResult>&e;</ListBucketResult>',
        b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        b"<a>" * 1000,
    ],
    ids=["html", "cut", "entities", "endless", "deep"],
)
def test_a_bad_listing_is_not_an_empty_one(db, s3_warehouse, body):
    declare(db, s3_warehouse)
    s3_warehouse.s3.fail(200, body=body)
    db.error(IDS, "08P01", "could not list")


def test_a_small_file_takes_one_request_on_a_kept_connection(db, s3_warehouse, orders):
    s3_warehouse.attach(db, "sales.orders")
    assert db.column(IDS) == db.column(IDS) == [1, 2]
    assert s3_warehouse.s3.count(DATA_FILE) == 2
    assert len({request.connection for request in s3_warehouse.s3.requests}) == 1


def test_requests_overlap_up_to_the_limit(db, s3_warehouse, orders):
    for number in range(3, 8):
        append(orders, [{"id": number}])
    s3_warehouse.attach(db, "sales.orders")
    db.execute("SET iceberg_fdw.max_concurrent_requests = 3")
    together = threading.Barrier(3, timeout=30)

    def meet(_, forward):
        together.wait()
        return forward()

    s3_warehouse.s3.intercept(meet, r"-m0\.avro", times=3)
    assert db.column(IDS) == list(range(1, 8))
    assert not together.broken
    assert len({request.connection for request in s3_warehouse.s3.requests}) == 3


def test_only_the_needed_columns_are_fetched_in_few_requests(db, big):
    proxy, data = big
    columns = ["c0", "c2"]
    assert db.row(checksum("big.tall", columns)) == expected_checksum(data["tall"], columns)
    assert proxy.count(DATA_FILE) <= 4
    assert bytes_sent(proxy) < 8.5 * MB


def test_small_row_groups_share_requests(db, big):
    proxy, data = big
    assert db.row(checksum("big.sliced", ["c0"])) == expected_checksum(data["sliced"], ["c0"])
    assert proxy.count(DATA_FILE) <= 12


def test_a_wide_row_group_is_read_within_a_budget(db, big):
    """80 MB in one row group."""
    proxy, data = big
    columns = data["wide"].column_names
    memory = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"
    idle = db.value(memory)
    db.execute("BEGIN; DECLARE c CURSOR FOR TABLE big.wide")
    for position in range(24_999, 100_000, 25_000):
        row = db.row("MOVE 24999 IN c; FETCH c")
        assert row == tuple(data["wide"][column][position].as_py() for column in columns)
        assert db.value(memory) - idle < 55 * MB
    db.execute("COMMIT")
    assert db.value(memory) - idle < 5 * MB
    assert bytes_sent(proxy) < 80 * MB
    assert proxy.count(DATA_FILE) <= 1000


def write_orc(path, data):
    pa.orc.write_table(data, path, compression="zstd")


def write_avro(path, data):
    fields = [
        {"name": c, "type": "long", "field-id": n} for n, c in enumerate(data.schema.names, 1)
    ]
    with open(path, "wb") as file:
        fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, data.to_pylist())


@pytest.mark.parametrize(
    ("file_format", "width", "rows", "most_requests"),
    [("PARQUET", 50, 100_000, 250), ("ORC", 6, 200_000, 12), ("AVRO", 2, 300_000, 4)],
)
def test_large_files_of_each_format(
    db, s3_warehouse, tmp_path, file_format, width, rows, most_requests
):
    """The Parquet file's pages are larger than all that the budget leaves to one column."""
    data = pa.table({f"c{n}": random_column(n, rows) for n in range(width)})
    names = data.column_names
    table = SpecTable(tmp_path / "t", [field(n, name, "long") for n, name in enumerate(names, 1)])
    table.properties["schema.name-mapping.default"] = json.dumps(
        [{"field-id": n, "names": [name]} for n, name in enumerate(names, 1)]
    )
    file = table.data(data, compression="none", use_dictionary=False, max_rows_per_page=rows)
    if file_format != "PARQUET":
        {"ORC": write_orc, "AVRO": write_avro}[file_format](file["file_path"], data)
    size = Path(file["file_path"]).stat().st_size
    table.commit(file | {"file_format": file_format, "file_size_in_bytes": size + 1})
    location = f"{s3_warehouse.location}/t"
    for path in filter(Path.is_file, table.folder.rglob("*")):
        key = f"{location}/{path.relative_to(table.folder)}"
        s3_warehouse.minio.request("PUT", key.removeprefix("s3:/"), path.read_bytes())
    s3_warehouse.attach(db)
    db.create_foreign_table("t", location=location, original_location=table.folder)

    assert db.row(checksum("t", names)) == expected_checksum(data, names)
    assert s3_warehouse.s3.count(DATA_FILE) <= most_requests
    assert bytes_sent(s3_warehouse.s3) < 1.3 * size
    wanted = tuple(data[name][rows - 7].as_py() for name in names)
    s3_warehouse.s3.truncate(DATA_FILE, times=3)
    assert db.row("SELECT * FROM t WHERE c0 = %s", wanted[:1]) == wanted


def test_an_idle_cursor_outlasts_the_timeout_and_its_connections(db, big):
    proxy, data = big
    db.execute("SET iceberg_fdw.request_timeout = '2s'; SET iceberg_fdw.max_retries = 0")
    db.execute("BEGIN; DECLARE c CURSOR FOR TABLE big.wide; FETCH c; SELECT pg_sleep(2.2)")
    proxy.close_connections()
    assert db.row("MOVE 99998 IN c; FETCH c")[-1] == data["wide"]["c99"][-1].as_py()


def test_wrong_replies_to_ranges_are_noticed(db, big):
    proxy, data = big
    query = checksum("big.tall", ["c1"])
    db.execute("SET iceberg_fdw.max_retries = 1")

    def of_windows(change):
        def handler(request, forward):
            response = forward()
            if not request.headers["range"].startswith("bytes=-"):
                change(response)
            return response

        return handler

    def shift(response):
        first, last, size = map(int, re.findall(r"\d+", response.headers["content-range"]))
        response.headers["content-range"] = f"bytes {first + 1}-{last + 1}/{size}"

    def whole(request, _):
        return Response(200, data_file(request))

    def data_file(request):
        headers = {k: v for k, v in request.headers.items() if k != "range"}
        return proxy.ask_upstream(request, request.target, headers).body

    for handler, sqlstate, words in [
        (of_windows(shift), "08P01", "range of bytes"),
        (of_windows(lambda r: r.headers.pop("content-range")), "08P01", "range of bytes"),
        (of_windows(lambda r: vars(r).update(status=200, body=r.body * 2)), "08P01", "Range"),
        (of_windows(lambda r: vars(r).update(status=200)), "58030", "changed"),
        (of_windows(lambda r: vars(r).update(body=r.body[:-1])), "08006", "expected .* bytes"),
        (of_windows(lambda r: r.headers.update(etag='"other"')), "58030", "changed"),
    ]:
        proxy.intercept(handler, DATA_FILE)
        db.error(query, sqlstate, words)
        proxy.reset()
    # A whole file in place of its end is of use.
    proxy.intercept(whole, DATA_FILE)
    proxy.clear()
    assert db.row(query) == expected_checksum(data["tall"], ["c1"])
    assert proxy.count(DATA_FILE) == 1
