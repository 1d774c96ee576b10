"""The filesystem catalog: which metadata file is current, in local folders and on S3."""

import gzip
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.warehouse import append

VERSION = "SELECT value FROM iceberg_properties('sales.orders') WHERE key = 'mark'"


class Folder:
    """A table's metadata folder, into which marked copies of one real file are written."""

    def __init__(self, warehouse):
        self.warehouse = warehouse
        table = warehouse.create_table("sales.orders", {"id": [1]})
        self.metadata = json.loads(table.metadata.model_dump_json())
        self.location = f"{table.location()}/metadata"
        self.io = table.io
        for name in ("v1.metadata.json", "v2.metadata.json", "version-hint.text"):
            self.remove(name)

    def put(self, name, content):
        path = f"{self.location}/{name}"
        if hasattr(self.warehouse, "minio"):
            self.warehouse.minio.request("PUT", path.removeprefix("s3:/"), content)
        else:
            Path(path).write_bytes(content)

    def commit(self, name, table_uuid=None):
        """The file's mark is its name."""
        changes = {"properties": {"mark": name}}
        if table_uuid:
            changes["table-uuid"] = table_uuid
        text = json.dumps(self.metadata | changes).encode()
        self.put(name, gzip.compress(text) if ".gz" in name else text)

    def remove(self, name):
        self.io.delete(f"{self.location}/{name}")


@pytest.fixture(params=["warehouse", "s3_warehouse"])
def any_warehouse(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def folder(db, any_warehouse):
    any_warehouse.attach(db, metadata_views="none")
    db.create_foreign_table("sales.orders", "id bigint")
    return Folder(any_warehouse)


def named(number):
    return f"{number:05}-{uuid.uuid4()}.metadata.json"


def test_every_name_and_any_hint(db, folder):
    hints = [None, b"9\n", b"v9", b"00003-abc", b"999", b"", b"\xff\x00junk"]
    names = ["v9.metadata.json", "v10.metadata.json", "v11.gz.metadata.json"]
    names += ["v12.metadata.json.gz", "v20.metadata.json", named(21), f"{named(22)}.gz"]
    for hint, name in zip(hints, names, strict=True):
        folder.commit(name)
        if hint is not None:
            folder.put("version-hint.text", hint)
        assert db.value(VERSION) == name
    assert "listing" in db.explain("TABLE sales.orders")


def test_files_that_are_no_commits_are_ignored(db, folder):
    folder.commit("v3.metadata.json")
    staged = "12345678-1234-4234-8234-123456789012.metadata.json"
    for name in (staged, ".v4.metadata.json.crc", "v5.metadata.json.tmp", "vfinal.metadata.json"):
        folder.commit(name)
    assert db.value(VERSION) == "v3.metadata.json"


def test_two_highest_files_are_ambiguous(db, folder):
    first, second = named(1), named(1)
    folder.commit(first)
    assert db.value(VERSION) == first
    folder.commit(second)
    report = db.error(VERSION, "HV000", "ambiguous")
    assert first in report and second in report and "metadata_location" in report.hint
    # Once the table has moved on, one of the two was only a failed commit.
    folder.commit(third := named(2))
    assert db.value(VERSION) == third


@pytest.mark.parametrize("numbers", [[0], [0, 1, 2, 3, 4, 5]])
def test_two_tables_in_one_folder_are_ambiguous(db, folder, numbers):
    for number in (2, 3):
        folder.commit(named(number))
    db.execute(VERSION)
    other = str(uuid.uuid4())
    folder.commit(named(0))
    for number in numbers:
        folder.commit(named(number), other)
    db.error(VERSION, "HV000", "different UUIDs")


def test_old_files_are_deleted_past_the_known_one(db, folder):
    folder.commit("v1.metadata.json")
    assert db.value(VERSION) == "v1.metadata.json"
    folder.commit("v7.metadata.json")
    folder.put("v6.metadata.json", b"damaged, but not current")
    folder.remove("v1.metadata.json")
    assert db.value(VERSION) == "v7.metadata.json"
    folder.put("v8.metadata.json", b'{"format-version": 2, "table-')
    assert "v8.metadata.json" in db.error(VERSION, "XX001")


def test_dropped_and_recreated(db, any_warehouse):
    any_warehouse.create_table("sales.orders", {"id": [1]})
    any_warehouse.attach(db)
    db.create_foreign_table("sales.orders", "id bigint")
    assert db.column("TABLE sales.orders") == [1]
    any_warehouse.catalog.drop_table("sales.orders")
    any_warehouse.create_table("sales.orders", {"id": [2]})
    assert db.column("TABLE sales.orders") == [2]
    any_warehouse.catalog.drop_table("sales.orders")
    db.error("TABLE sales.orders", "HV00R", "sales.db/orders")


def test_namespace_folders(db, any_warehouse):
    for name in [("a", "plain"), ("a.db", "hive"), ("a", "b", "nested"), ("a.b.db", "deep")]:
        any_warehouse.create_table(name, {"id": [len(name[-1])]})
    any_warehouse.attach(db, metadata_views="none", warehouse=f"{any_warehouse.location}/")
    db.execute("IMPORT FOREIGN SCHEMA a FROM SERVER lake INTO public")
    assert db.value("SELECT count(*) FROM pg_foreign_table") == 2
    db.execute('IMPORT FOREIGN SCHEMA "a.b" FROM SERVER lake INTO public')
    assert db.row("SELECT * FROM plain, hive, nested, deep") == (5, 4, 6, 4)
    db.error("IMPORT FOREIGN SCHEMA nowhere FROM SERVER lake INTO public", "HV00Q")
    any_warehouse.create_table(("a.db", "plain"), {"id": [0]})
    db.error("TABLE plain", "HV000", "ambiguous")


def test_location_and_metadata_location(db, any_warehouse):
    table = any_warehouse.create_table("sales.orders", {"id": [1]})
    pinned = table.metadata_location
    append(table, [{"id": 2}])
    any_warehouse.attach(db, warehouse=None)
    relative = "./metadata/v2.metadata.json"
    db.create_foreign_table("live", location=f"{table.location()}/")
    db.create_foreign_table("relative", location=table.location(), metadata_location=relative)
    db.create_foreign_table("absolute", metadata_location=pinned)
    counts = [db.value(f"SELECT count(*) FROM {t}") for t in ("live", "relative", "absolute")]
    assert counts == [2, 1, 1]
    table.io.delete(pinned)
    db.error("TABLE relative", "HV00R", "v2.metadata.json")
    db.error("CREATE FOREIGN TABLE nameless () SERVER lake", "HV00J", "no warehouse")


def test_a_current_pointer_costs_at_most_two_requests(db, s3_warehouse):
    s3_warehouse.create_table("sales.orders", {"id": [1]})
    s3_warehouse.attach(db, "sales.orders")
    s3_warehouse.s3.clear()
    db.execute(VERSION)
    assert 0 < s3_warehouse.s3.count() <= 2


def test_a_large_folder_is_listed_once_and_then_searched(db, folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: folder.put(f"snap-{n}.avro", b""), range(1001)))
    proxy = getattr(folder.warehouse, "s3", None)

    def check(name, most_requests=None):
        if proxy:
            proxy.clear()
        assert db.value(VERSION) == name
        if proxy and most_requests:
            assert proxy.count() <= most_requests
            assert proxy.count("continuation-token") == 0

    folder.commit("v98.metadata.json")
    check("v98.metadata.json")
    assert not proxy or proxy.count("continuation-token") == 1
    check("v98.metadata.json", 2)
    folder.commit("v99.metadata.json")
    check("v99.metadata.json")
    check("v99.metadata.json", 2)
    for name in ("v100.gz.metadata.json", "v101.metadata.json"):
        folder.commit(name)
    check("v101.metadata.json", 6)
    # Only the hint tells of a jump.
    folder.commit("v1000.metadata.json")
    folder.put("version-hint.text", b"1000\n")
    check("v1000.metadata.json", 3)
    # The known file and the hinted one are gone.
    folder.commit("v1005.metadata.json")
    folder.remove("v1000.metadata.json")
    check("v1005.metadata.json")
    folder.commit("v1005.gz.metadata.json")
    db.error(VERSION, "HV000", "ambiguous")
