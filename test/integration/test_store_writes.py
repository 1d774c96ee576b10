"""Writing to every store: whole files, parts, create-if-absent and cleaning up."""

import itertools

import pyarrow as pa
import pytest

from support.proxy import Response, xml_error
from support.stores import VendingCatalog
from support.writable import WritableTables

PART = r"^PUT .*[?&](partNumber=|comp=block&)"
COMPLETION = r"^(POST .*uploadId=|PUT .*comp=blocklist)"
VERSION_FILE = r"^PUT .*/v\d+\.metadata\.json"
PART_SIZE = 8 << 20

numbers = itertools.count()


class Target:
    """An empty table, as the foreign table t."""

    def __init__(self, db, store, login=None):
        self.db = db
        self.store = store
        self.name = f"written.t{next(numbers)}"
        schema = pa.schema([("id", pa.int64()), ("pad", pa.string())])
        layout = {"compression-codec": "uncompressed", "row-group-size-bytes": str(1 << 20)}
        properties = {f"write.parquet.{key}": value for key, value in layout.items()}
        self.location = store.create_table(self.name, schema, properties=properties).location()
        db.execute("DROP SERVER IF EXISTS lake CASCADE")
        store.attach(db, mapping=login and store.only(login), updatable="true")
        db.create_foreign_table("t", namespace="written", table=self.name.partition(".")[2])

    def insert_kilobytes(self, count, value="i"):
        rows = f"SELECT {value}, repeat(md5(i::text), 32) FROM generate_series(1, {count}) i"
        return f"INSERT INTO t {rows}"

    def load(self):
        return self.store.catalog.load_table(self.name)

    def ids(self):
        """As another engine reads them."""
        return sorted(self.load().scan(selected_fields=("id",)).to_arrow()["id"].to_pylist())

    def files(self):
        return self.store.paths(self.location)


@pytest.fixture
def target(module_db, store):
    return Target(module_db, store)


def test_each_kind_of_credentials_writes(module_db, store):
    for login in store.logins.values():
        target = Target(module_db, store, login)
        module_db.execute("INSERT INTO t VALUES (1), (2), (3)")
        assert target.ids() == module_db.column("SELECT id FROM t ORDER BY id") == [1, 2, 3]
        assert not [name for name in target.files() if name.endswith(".probe")]


def test_a_large_file_goes_in_parts_through_faults(target, store):
    store.proxy.drop(PART, times=1)
    store.proxy.intercept(lambda _, forward: forward() and None, COMPLETION, times=1)
    target.db.execute(target.insert_kilobytes(9000))
    sizes = [len(request.body) for request in store.proxy.find(PART) if request.status]
    (task,) = target.load().scan().plan_files()
    assert sizes == [PART_SIZE, task.file.file_size_in_bytes - PART_SIZE]
    assert target.ids() == list(range(1, 9001))
    assert target.db.value("SELECT count(*) FROM t WHERE pad = repeat(md5(id::text), 32)") == 9000


def test_a_failed_statement_leaves_no_file_and_no_upload(target, store):
    before = target.files()
    target.db.execute("BEGIN; INSERT INTO t VALUES (1); SELECT count(*) FROM t")
    assert target.files() > before
    target.db.error(target.insert_kilobytes(12000, "1 / (i - 12000)"), "22012")
    target.db.execute("ROLLBACK")
    assert store.proxy.count(PART) == 1
    assert target.files() == before
    opened = store.proxy.count(r"^POST .*\?uploads")
    assert [request.status for request in store.proxy.find("^DELETE .*uploadId")] == [204] * opened


@pytest.mark.parametrize("module_store", ["minio"], indirect=True)
def test_an_error_inside_a_reply_of_200_is_no_success(target, store):
    failure = xml_error(200, "InternalError", "We encountered an internal error.")
    store.proxy.intercept(lambda *_: Response(200, b"  \n" + failure.body), COMPLETION)
    target.db.error(target.insert_kilobytes(9000), match="InternalError")
    assert target.ids() == []


@pytest.mark.parametrize("module_store", ["minio"], indirect=True)
def test_files_get_the_encryption_that_the_catalog_asks_for(target, store):
    """MinIO has no key service here, so it checks the signature and then refuses."""
    name, wanted = "x-amz-server-side-encryption", {"s3.sse.type": "KMS", "s3.sse.key": "key-1"}
    with VendingCatalog(target.load(), lambda: store.vend() | wanted) as catalog:
        target.db.execute("DROP SERVER lake CASCADE")
        store.attach(target.db, updatable="true", **catalog.options)
        target.db.create_foreign_table("t", "id bigint, pad text")
        for kilobytes, start in [(1, "^PUT "), (9000, r"^POST .*\?uploads")]:
            store.proxy.clear()
            target.db.error(target.insert_kilobytes(kilobytes), match="KMS is not configured")
            (request,) = (request for request in store.proxy.requests if name in request.headers)
            assert request.matches(start)
            assert request.headers[name] == "aws:kms"
            assert request.headers[f"{name}-aws-kms-key-id"] == "key-1"
        wanted["s3.sse.type"] = "custom"
        target.db.error(target.insert_kilobytes(1), "0A000", 'type "custom"')


@pytest.mark.filterwarnings("ignore:Parquet writer option")
def test_of_two_commits_of_one_version_only_one_wins(target, store):
    def another_writer_comes_first(_, forward):
        target.load().append(pa.table({"id": [1], "pad": ["x"]}))
        return forward()

    store.proxy.intercept(another_writer_comes_first, VERSION_FILE, times=1)
    target.db.execute("INSERT INTO t VALUES (2)")
    lost, won = (request.status for request in store.proxy.find(VERSION_FILE))
    assert lost in (409, 412)
    assert won in (200, 201)
    assert target.ids() == [1, 2]

    store.proxy.intercept(lambda _, forward: forward() and None, VERSION_FILE, times=1)
    target.db.execute("INSERT INTO t VALUES (3)")
    assert target.ids() == [1, 2, 3], "a commit whose reply was lost counts once"


def test_local_files_take_the_permissions_of_their_folder(db, tmp_path):
    tables = WritableTables(db, tmp_path)
    tables.create("t", {"id": "long"})
    db.execute("INSERT INTO t VALUES (1)")
    (file,) = tables.stored_files("t")
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o664, 0o777)
    assert not list(tables.location("t").rglob(".*")), "a draft is left"
