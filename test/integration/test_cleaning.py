"""Expiring snapshots, removing orphan files and rolling back."""

import gzip
import json
import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.backends import only
from support.spec_table import SpecTable, field
from support.warehouse import append
from support.writable import open_to_server, share

DAY = 86400
NO_MINIMUM = "SET iceberg_fdw.min_retention = 0"
EXPIRE = "CALL iceberg_expire_snapshots('t', '0')"
ORPHANS = "CALL iceberg_remove_orphan_files('t', '0')"


def snapshot_ids(db):
    return db.column("SELECT snapshot_id FROM iceberg_snapshots('t') ORDER BY sequence_number")


def ids(db, source="t"):
    return db.column(f"SELECT id FROM {source} ORDER BY id")


class Local:
    """A table of PyIceberg's with four snapshots, each of which replaced all rows, as t."""

    def __init__(self, db, warehouse):
        self.table = warehouse.create_table("public.t", {"id": [0]})
        for number in (1, 2, 3):
            self.table.delete()
            append(self.table, {"id": [number]})
        self.appends = [s.snapshot_id for s in self.table.snapshots()[::2]]
        self.folder = Path(self.table.location())
        open_to_server(self.folder)
        warehouse.attach(db, "public.t", updatable="true")
        db.execute(NO_MINIMUM)

    def files(self, pattern="*"):
        return {path for path in self.folder.rglob(pattern) if path.is_file()}

    def edit_metadata(self, change):
        newest = max(self.files("v*.metadata.json"), key=lambda file: int(file.name[1:-14]))
        metadata = json.loads(newest.read_text())
        change(metadata)
        newest.with_name(f"v{int(newest.name[1:-14]) + 1}.metadata.json").write_text(
            json.dumps(metadata)
        )

    def put(self, name, age=0, content=b"x"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (0, path.stat().st_mtime - age))
        open_to_server(self.folder)
        return path


@pytest.fixture
def local(db, warehouse):
    return Local(db, warehouse)


@only("rest", "glue", "filesystem", "jdbc", "hive")
def test_maintenance_on_every_catalog(db, backend):
    place = backend.place
    table = place.create_table("sales.t", {"id": [1]})
    first = table.current_snapshot().snapshot_id
    last = append(table, {"id": [2]})
    share(table)
    place.attach(db, "sales.t", updatable="true", metadata_cache_ttl="1h")
    db.execute(f"SET search_path = sales, public; {NO_MINIMUM}")
    for snapshot, expected in ((first, [1]), (last, [1, 2])):
        db.execute(f"CALL iceberg_rollback('t', {snapshot})")
        assert ids(db) == expected
        assert table.refresh().current_snapshot().snapshot_id == snapshot

    old_files = db.column("SELECT file_path FROM iceberg_files('t')")
    for statement in ("CALL iceberg_optimize('t')", EXPIRE, ORPHANS):
        db.execute(statement)
    assert ids(db) == sorted(table.refresh().scan().to_arrow()["id"].to_pylist()) == [1, 2]
    assert [s.snapshot_id for s in table.snapshots()] == snapshot_ids(db)
    assert len(table.snapshots()) == 1
    assert not any(table.io.new_input(path).exists() for path in old_files)


def test_expiry_deletes_exactly_what_only_old_snapshots_use(db, local):
    statistics = [local.put(f"metadata/{n}.stats") for n in (0, 3)]
    entries = [
        {"snapshot-id": local.appends[n], "statistics-path": str(path), "file-size-in-bytes": 1}
        for n, path in zip((0, 3), statistics, strict=True)
    ]
    local.edit_metadata(lambda metadata: metadata.update({"partition-statistics": entries}))
    before = local.files()
    db.execute("CALL iceberg_expire_snapshots('t')")
    db.execute("CALL iceberg_expire_snapshots('t', '0', dry_run => true)")
    assert (local.files(), len(snapshot_ids(db))) == (before, 7)
    named = {Path(n.message.split('"')[1]) for n in db.notices if n.message.startswith("would del")}

    db.execute(EXPIRE)
    assert "expired 6 snapshots" in db.notices[-1]
    assert before - local.files() == named
    assert (ids(db), snapshot_ids(db)) == ([3], local.appends[3:])
    assert len(local.files("*.parquet")) == 1
    manifest_count = db.value("SELECT count(*) FROM iceberg_manifests('t')")
    assert len(local.files("*.avro")) == 1 + manifest_count
    assert local.files("*.stats") == {statistics[1]}


def test_branches_and_tags_keep_their_snapshots(db, local):
    def ref(number, kind, **policy):
        policy = {name.replace("_", "-"): value for name, value in policy.items()}
        return {"snapshot-id": local.appends[number], "type": kind, **policy}

    refs = {
        "kept": ref(0, "tag"),
        "lapsed": ref(1, "tag", max_ref_age_ms=1),
        "work": ref(2, "branch", min_snapshots_to_keep=2),
    }
    local.edit_metadata(lambda metadata: metadata["refs"].update(refs))
    history = snapshot_ids(db)
    db.execute(EXPIRE)
    assert snapshot_ids(db) == [history[0], history[3], history[4], history[6]]
    assert db.column("SELECT name FROM iceberg_refs('t') ORDER BY 1") == ["kept", "main", "work"]
    db.execute(ORPHANS)
    for name, expected in (("kept", [0]), ("work", [2]), ("main", [3])):
        assert ids(db, f"iceberg_at(NULL::t, ref => '{name}')") == expected
    assert len(local.files("*.parquet")) == 3


@pytest.mark.parametrize(
    ("policy", "left"),
    [
        ({"history.expire.min-snapshots-to-keep": "3"}, 3),
        ({"history.expire.max-snapshot-age-ms": "9000000"}, 7),
    ],
)
def test_the_tables_own_policy_holds(db, local, policy, left):
    local.edit_metadata(lambda metadata: metadata["properties"].update(policy))
    db.execute(EXPIRE)
    assert len(snapshot_ids(db)) == left


def test_only_old_unknown_files_in_the_tables_folders_are_orphans(db, local):
    lost = ("data/a=1/lost.parquet", "data/_b=1/lost.parquet", "metadata/lost.avro")
    orphans = {local.put(name, 8 * DAY) for name in lost}
    local.put("data/young.parquet", 6 * DAY)
    for name in (
        "notes.txt",
        "data/.lost.crc",
        "data/_delta_log/0.json",
        "../t2/data/other.parquet",
    ):
        local.put(name, 8 * DAY)
    for path in local.files("*-*") - orphans:
        os.utime(path, (0, 1))
    before = local.files()
    db.execute("CALL iceberg_remove_orphan_files('t', dry_run => true)")
    assert local.files() == before
    assert all(any(str(path) in notice for notice in db.notices) for path in orphans)
    db.execute("CALL iceberg_remove_orphan_files('t')")
    assert before - local.files() == orphans
    assert "deleted 3 orphan files" in db.notices[-1]


def test_other_spellings_of_a_local_path_are_no_orphans(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "id", "long")])
    (table.folder / "data").mkdir()
    (table.folder / "link").symlink_to("data")
    files = [table.data([{"id": n}]) for n in range(4)]
    for file, spelling in zip(
        files, ["file:{}/data", "file://{}/data", "{}//data", "{}/link"], strict=True
    ):
        name = Path(shutil.move(file["file_path"], table.folder / "data")).name
        file["file_path"] = f"{spelling.format(table.folder)}/{name}"
    table.commit(*files)
    (table.folder / "data/lost").touch()
    open_to_server(table.folder)
    table.attach(db)
    db.execute(f"ALTER SERVER files OPTIONS (ADD updatable 'true'); {NO_MINIMUM}")
    db.execute(ORPHANS)
    assert (ids(db), len(list((table.folder / "data").iterdir()))) == ([0, 1, 2, 3], 4)


def test_s3a_and_s3_are_one_path(db, lake):
    location = lake.create_table("public.first", {"id": [0]}).location().replace("first", "t")
    data_path = {"write.data.path": location.replace("s3:", "s3a:") + "/data"}
    table = lake.create_table("public.t", {"id": [1]}, properties=data_path)
    lake.attach(db, "public.t", updatable="true")
    assert db.value("SELECT file_path FROM iceberg_files('t')").startswith("s3a:")
    with table.io.new_output(f"{table.location()}/data/lost").create() as file:
        file.write(b"x")
    db.execute(NO_MINIMUM)
    db.execute(ORPHANS)
    assert "deleted 1 orphan files" in db.notices[-1]
    assert ids(db) == [1]


def test_orphans_are_removed_from_every_store(db, store):
    table = store.create_table(f"cleaned.t{uuid.uuid4().hex}", {"id": [1]})
    known = store.paths(table.location())
    for name in ("data/p=a b/lost+1.parquet", "metadata/lost.avro"):
        store.put(f"{table.location()}/{name}", b"x")
    store.attach(db, updatable="true")
    db.create_foreign_table("t", namespace="cleaned", table=table.name()[-1])
    db.execute(NO_MINIMUM)
    store.proxy.clear()
    db.execute("CALL iceberg_remove_orphan_files('t', '0', dry_run => true)")
    assert store.proxy.count("^(PUT|DELETE) ") == 0
    db.execute(ORPHANS)
    assert (store.paths(table.location()), ids(db)) == (known, [1])


@pytest.mark.parametrize("call", [EXPIRE, ORPHANS])
def test_nothing_is_deleted_in_doubt(db, local, call):
    local.put("data/lost.parquet", DAY)
    db.execute("SET iceberg_fdw.metadata_cache_enabled = off")

    def check(sqlstate, message=None):
        before = local.files()
        db.error(call, sqlstate, message)
        assert local.files() == before

    current = local.table.current_snapshot()
    for path in map(
        Path, (current.manifest_list, current.manifests(local.table.io)[0].manifest_path)
    ):
        content = path.read_bytes()
        path.unlink()
        check("58P01")
        path.write_bytes(content[:-40])
        check("XX001")
        path.write_bytes(content)

    local.edit_metadata(lambda m: m["snapshots"][-1]["summary"].update({"total-data-files": "2"}))
    check("XX001", "fewer files")
    local.edit_metadata(lambda metadata: metadata["properties"].update({"gc.enabled": "false"}))
    check("55000", "gc.enabled")


def test_a_folder_that_another_table_uses_has_no_orphans(db, local):
    lost = local.put("data/theirs.parquet", DAY)
    theirs = gzip.compress(json.dumps({"table-uuid": str(uuid.uuid4())}).encode())
    local.put("data/metadata/00003-a.gz.metadata.json", content=theirs)
    db.error(ORPHANS, "55000", "shares its folder")
    assert lost.exists()


def test_files_outside_the_table_outlive_their_snapshots(db, local, warehouse):
    imported = warehouse.path / "imported.parquet"
    pq.write_table(pa.table({"id": [9]}), imported)
    local.table.add_files([str(imported)])
    local.table.delete()
    open_to_server(warehouse.path)
    db.execute(EXPIRE)
    assert "left alone 1 files" in db.notices[-1]
    assert (imported.exists(), local.files("*.parquet")) == (True, set())


def test_a_snapshot_that_is_tagged_meanwhile_keeps_its_files(db, lake):
    table = lake.create_table("public.t", {"id": [1]})
    first = table.current_snapshot().snapshot_id
    table.delete()
    append(table, {"id": [2]})
    lake.attach(db, "public.t", updatable="true")
    db.execute(NO_MINIMUM)
    gate = lake.s3.hold(r"^GET .*metadata\.json", times=1)
    with ThreadPoolExecutor() as pool:
        expiry = pool.submit(db.execute, EXPIRE)
        gate.wait_until_reached()
        table.manage_snapshots().create_tag(first, "late").commit()
        append(table, {"id": [3]})
        gate.release()
        expiry.result()
    assert "expired 1 snapshots" in db.notices[-1]
    assert (ids(db), ids(db, "iceberg_at(NULL::t, ref => 'late')")) == ([2, 3], [1])


def test_on_jdbc_an_expiry_is_rolled_back_with_its_transaction(db, jdbc):
    table = jdbc.create_table("sales.t", {"id": [1]})
    first = table.current_snapshot().snapshot_id
    table.delete()
    share(table)
    jdbc.attach(db, "sales.t", updatable="true")
    db.execute(f"SET search_path = sales, public; {NO_MINIMUM}")
    db.execute(f"BEGIN; {EXPIRE}")
    assert len(snapshot_ids(db)) == 1
    db.error(ORPHANS, "25001")
    db.execute("ROLLBACK")
    assert ids(db, f"iceberg_at(NULL::t, snapshot_id => {first})") == [1]


def test_who_may_maintain_and_when(db, local):
    calls = [EXPIRE, ORPHANS, "CALL iceberg_optimize('t')"]
    calls.append(f"CALL iceberg_rollback('t', {local.appends[0]})")
    writer = db.create_role("may_write")
    db.execute("GRANT ALL ON t TO may_write")
    before = local.files()
    for call in calls:
        writer.error(call, "42501", "must be owner")
        db.error(call.replace("'t'", "NULL"), "22004")
        for setup, sqlstate in {
            "SET TRANSACTION READ ONLY": "25006",
            "INSERT INTO t VALUES (7)": "25001",
            "ALTER FOREIGN TABLE t OPTIONS (ADD updatable 'false')": "55000",
        }.items():
            db.execute(f"BEGIN; {setup}")
            db.error(call, sqlstate)
            db.execute("ROLLBACK")
    db.error("CALL iceberg_rollback('t', 5)", "42704", "no snapshot 5")
    db.error(EXPIRE.replace("'0'", "'-1 s'"), "22023", "negative")
    db.execute("RESET iceberg_fdw.min_retention")
    for call in (EXPIRE, ORPHANS):
        db.error(call.replace("'0'", "'6 days 23 hours'"), "22023", "minimum of 7d")
    assert local.files() == before
