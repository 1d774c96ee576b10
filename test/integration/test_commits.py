"""What a commit writes, on every catalog, and what it does when the catalog's answer is lost."""

import gzip
import json
import threading

import pyarrow as pa
import pytest
from pyiceberg.table import StaticTable

from support.backends import BACKENDS, only
from support.commits import COLUMNS, COMMIT, Written, attach_updatable
from support.freshness import in_background, set_ttl
from support.proxy import Response
from support.table_files import TableFiles, local
from support.writable import open_to_server

V3 = {"format-version": 3}
LINEAGE = f"""{COLUMNS}, row_id bigint OPTIONS (metadata_column 'row_id'),
              updated bigint OPTIONS (metadata_column 'last_updated_sequence_number')"""


@pytest.mark.parametrize(
    ("backend", "version"),
    [*((name, 2) for name in BACKENDS), ("rest", 3), ("jdbc", 3)],
    indirect=["backend"],
)
def test_every_kind_of_write_is_read_by_pyiceberg(db, backend, version):
    table = Written(db, backend.place, "t", ["region"], {"format-version": version})
    db.execute(f"BEGIN; {table.insert(1, 2, 3)}; {table.insert(4, 5, region='us')}; COMMIT")
    db.execute("UPDATE t SET amount = 7 WHERE id = 1")
    db.execute("DELETE FROM t WHERE id = 2")
    assert table.their_rows(row_filter="region = 'eu'") == [(1, "eu", 7), (3, "eu", 0)]
    db.execute("DELETE FROM t WHERE region = 'eu'")
    assert table.their_ids() == table.ids() == [4, 5]
    db.execute(f"BEGIN; TRUNCATE t; {table.insert(6)}; COMMIT")
    assert table.their_ids() == table.ids() == [6]
    assert table.operations() == ["append", "overwrite", "delete", "delete", "overwrite"]
    assert table.orphans() == set()

    snapshots = sorted(table.metadata()["snapshots"], key=lambda one: one["sequence-number"])
    totals = ["total-records", "total-data-files", "total-delete-files", "total-position-deletes"]
    assert [[int(one["summary"][key]) for key in totals] for one in snapshots] == [
        [5, 2, 0, 0],
        [6, 3, 1, 1],
        [6, 3, 1, 2],
        [2, 1, 0, 0],
        [1, 1, 0, 0],
    ]
    assert snapshots[0]["summary"]["changed-partition-count"] == "2"
    size = db.value("SELECT sum(file_size_in_bytes) FROM iceberg_files('t')")
    assert int(snapshots[-1]["summary"]["total-files-size"]) == size


@only("rest", "filesystem", "glue", "hive", "jdbc")
def test_an_append_that_loses_the_race_reuses_its_files(db, backend):
    table = Written(db, backend.place)
    db.execute(f"BEGIN; {table.insert(1)}")
    (ours,) = db.column("SELECT file_path FROM iceberg_files('t')")
    table.append(2)
    db.execute("COMMIT")
    assert table.their_ids() == [1, 2]
    assert ours in db.column("SELECT file_path FROM iceberg_files('t')")
    assert table.orphans() == set()

    db.execute("BEGIN; UPDATE t SET amount = 1 WHERE id = 1")
    db.connect().execute("DELETE FROM t WHERE id = 1")
    db.error("COMMIT", "40001")
    assert table.their_ids() == [2]
    assert table.orphans() == set()


@only("rest", "jdbc")
def test_a_table_that_follows_a_branch_commits_to_it(db, backend):
    table = Written(db, backend.place)
    first = table.append(1)
    with table.theirs() as theirs:
        theirs.manage_snapshots().create_branch(first, "audit", min_snapshots_to_keep=3).commit()
        theirs.manage_snapshots().create_tag(first, "start").commit()
    for ref in ("audit", "start", "missing"):
        table.alias(ref, ref=ref)

    db.execute(f"BEGIN; INSERT INTO audit VALUES (2); {table.insert(3)}")
    assert (db.column("SELECT id FROM audit ORDER BY id"), table.ids()) == ([1, 2], [1, 3])
    db.execute("COMMIT; DELETE FROM audit WHERE id = 1")
    audit = table.load().refs()["audit"]
    assert (table.their_ids(snapshot_id=audit.snapshot_id), table.their_ids()) == ([2], [1, 3])
    assert audit.min_snapshots_to_keep == 3
    assert len(table.load().history()) == 2
    db.error("INSERT INTO start VALUES (4)", "55000", 'tag "start"')
    db.error("INSERT INTO missing VALUES (4)", "42704", "missing")


@only("rest", "filesystem", "hive")
def test_a_commit_reaches_every_reader_whatever_its_ttl(db, backend):
    table = Written(db, backend.place)
    reader = set_ttl(db.create_role("ann", "SUPERUSER"))
    db.create_user_mapping(role="ann", **backend.place.mapping_options)
    set_ttl(db)
    assert table.ids() == table.ids(reader) == []
    table.append(1, 2)
    assert db.execute("DELETE FROM t WHERE id = 1").rowcount == 1
    assert table.ids() == table.ids(reader) == [2]


def test_a_small_commit_takes_few_requests(db, lake):
    table = Written(db, lake)
    db.execute(table.insert(1))
    lake.rest.clear()
    lake.s3.clear()
    db.execute(f"BEGIN; {table.insert(2)}; {table.insert(3)}; COMMIT")
    assert [request.method for request in lake.rest.requests] == ["GET", "POST"]
    assert [request.method for request in lake.s3.requests] == ["PUT"] * 3

    lake.rest.clear()
    assert table.ids(set_ttl(db)) == [1, 2, 3]
    assert (lake.rest.count(), lake.s3.count("GET .*/metadata/")) == (0, 0)


def entries_by_path(manifests):
    """With what they inherit filled in."""
    found = {}
    for manifest in manifests:
        inherited = dict.fromkeys(
            ["sequence_number", "file_sequence_number"], manifest["sequence_number"]
        )
        for entry in manifest["entries"]:
            known = {key: value for key, value in entry.items() if value is not None}
            file = {
                key: value for key, value in entry["data_file"].items() if value not in (None, [])
            }
            for key, value in file.items():
                if isinstance(value, list) and isinstance(value[0], dict):
                    file[key] = {pair["key"]: pair["value"] for pair in value}
            found[file["file_path"]] = inherited | known | {"status": None, "data_file": file}
    return found


def test_manifests_are_merged_without_losing_a_field(db, warehouse):
    columns = (
        f"{COLUMNS}, price numeric(20,2), at timestamptz, day date, key uuid, raw bytea, x float8"
    )
    parts = ["region", "price", "at", "day", "raw", "x", "bucket(3, key)"]
    table = Written(db, warehouse, "t", parts, {"commit.manifest.min-count-to-merge": 4}, columns)
    row = """{0}, 'r{0}', 0, -{0}.25, '1969-01-0{0}', '2025-01-0{0}',
             gen_random_uuid(), 'a{0}', {0}"""
    db.execute(f"INSERT INTO t VALUES ({row.format(1)}), ({row.format(2)})")
    db.execute("INSERT INTO t (id, x) VALUES (3, 'NaN')")
    with table.theirs() as theirs:
        rows = pa.Table.from_pylist(
            [{"id": 4, "region": "py", "x": -0.5}], theirs.schema().as_arrow()
        )
        theirs.append(rows)
    for manifest in TableFiles(table.load()).edit_manifests():
        manifest.files[0].update(sort_order_id=7)
    db.execute("SELECT flush_metadata_cache()")
    db.execute(f"INSERT INTO t VALUES ({row.format(5)})")
    before = table.manifests()
    assert len(before) == 4

    db.execute(f"INSERT INTO t VALUES ({row.format(6)})")
    added, merged = table.manifests()
    assert (added["added_files_count"], merged["existing_files_count"]) == (1, 5)
    assert (merged["sequence_number"], merged["min_sequence_number"]) == (5, 1)
    assert json.dumps(entries_by_path([merged]), default=str, sort_keys=True) == json.dumps(
        entries_by_path(before), default=str, sort_keys=True
    )
    for condition, ids in [
        ("region = 'r2'", [2]),
        ("region is null", [3]),
        ("price < -5.00", [5, 6]),
        ("at <= '1969-01-01T00:00:00+00:00'", [1]),
        ("x < 0", [4]),
    ]:
        assert table.their_ids(row_filter=condition, selected_fields=("id",)) == ids
        assert db.column(f"SELECT id FROM t WHERE {condition} ORDER BY id") == ids


@only("rest", "jdbc")
def test_row_ids_are_given_once_and_kept(db, backend):
    table = Written(
        db, backend.place, "t", [], V3 | {"commit.manifest.min-count-to-merge": 2}, LINEAGE
    )
    lineage = "SELECT id, row_id, updated FROM t ORDER BY id"
    db.execute(table.insert(1, 2))
    db.execute(f"BEGIN; {table.insert(5, 6)}; UPDATE t SET amount = 1 WHERE id IN (2, 6)")
    assert db.column("SELECT row_id FROM t ORDER BY id") == [0, 1, None, None]
    db.connect().execute(table.insert(3, 4))
    db.execute("COMMIT")
    rows = db.query(lineage)
    assert rows[:4] == [(1, 0, 1), (2, 1, 3), (3, 2, 2), (4, 3, 2)]
    assert len({row_id for _, row_id, _ in rows}) == 6

    db.execute(table.insert(7))
    assert db.query(lineage)[:6] == rows
    metadata = table.metadata()
    last = max(metadata["snapshots"], key=lambda snapshot: snapshot["sequence-number"])
    assert metadata["next-row-id"] == last["first-row-id"] + last["added-rows"]
    assert max(row_id for _, row_id, _ in rows) < last["first-row-id"] == db.query(lineage)[6][1]


def test_an_upgraded_table_keeps_its_old_files(db, warehouse):
    theirs = warehouse.create_table("sales.t", {"id": [1, 2]}, properties={"format-version": "1"})
    attach_updatable(db, warehouse)
    row_id = "row_id bigint OPTIONS (metadata_column 'row_id')"
    db.create_foreign_table("t", f"id bigint, {row_id}", namespace="sales")
    db.error("INSERT INTO t VALUES (3)", "0A000", "format version 1")

    with TableFiles(theirs).edit_list() as listing:
        listing.records[0].update(added_files_count=None, added_rows_count=None)
    theirs.transaction().upgrade_table_version(2).commit_transaction()
    db.execute("SELECT flush_metadata_cache(); INSERT INTO t VALUES (3)")
    db.execute("DELETE FROM t WHERE id = 1")
    assert sorted(theirs.refresh().scan().to_arrow()["id"].to_pylist()) == [2, 3]

    with TableFiles(theirs).edit_metadata() as metadata:
        metadata.update({"format-version": 3, "next-row-id": 0})
    db.execute("INSERT INTO t VALUES (4)")
    assert db.row("SELECT array_agg(id ORDER BY id), count(DISTINCT row_id) FROM t") == (
        [2, 3, 4],
        3,
    )


def test_unknown_members_of_the_metadata_stay(db, warehouse):
    table = Written(db, warehouse)
    db.execute(table.insert(1))
    with TableFiles(table.load()).edit_metadata() as metadata:
        for part in (
            metadata,
            metadata["refs"]["main"],
            metadata["snapshots"][0],
            metadata["schemas"][0],
        ):
            part['x-"ü"'] = {"big": 2**70, "list": [None]}
    db.execute(table.insert(2))

    after = table.metadata()
    (added,) = after["snapshots"][1:]
    metadata["refs"]["main"]["snapshot-id"] = added["snapshot-id"]
    changed = {"last-updated-ms", "last-sequence-number", "current-snapshot-id"}
    grown = {"snapshots", "snapshot-log", "metadata-log"}
    assert {key for key in after if after[key] != metadata.get(key)} == changed | grown
    assert all(after[key][:-1] == metadata[key] for key in grown)
    assert after["metadata-log"][-1]["timestamp-ms"] == metadata["last-updated-ms"]
    assert (warehouse.path / "sales/t/metadata/version-hint.text").read_text() == "3"


@only("filesystem", "jdbc")
def test_the_metadata_log_is_kept_short(db, backend):
    properties = {"previous-versions-max": 2, "delete-after-commit.enabled": True}
    table = Written(
        db, backend.place, "t", [], {f"write.metadata.{k}": v for k, v in properties.items()}
    )
    late = db.connect()
    late.execute(f"BEGIN; {table.insert(0)}")
    for number in range(1, 5):
        db.execute(table.insert(number))
    late.execute("COMMIT")
    assert table.their_ids() == [0, 1, 2, 3, 4]
    assert len(table.metadata()["metadata-log"]) == 2
    assert table.orphans() == set()


def test_metadata_goes_where_and_how_the_properties_say(db, jdbc):
    folder = jdbc.path / "elsewhere"
    properties = {"write.metadata.path": str(folder), "write.metadata.compression-codec": "gzip"}
    table = Written(db, jdbc, "t", [], properties)
    db.execute(table.insert(1))
    location = local(table.load().metadata_location)
    assert (location.parent, location.name[:6]) == (folder, "00001-")
    assert len(json.loads(gzip.decompress(location.read_bytes()))["snapshots"]) == 1
    assert StaticTable.from_metadata(str(location)).scan().count() == 1
    assert len(list(folder.iterdir())) == 4


def test_a_folder_that_another_catalog_keeps_is_not_written_to(db, jdbc):
    table = Written(db, jdbc)
    db.create_server("folders", catalog="filesystem", warehouse=jdbc.path, updatable="true")
    db.create_foreign_table("folder", COLUMNS, "folders", location=table.load().location())
    open_to_server(jdbc.path)
    db.error("INSERT INTO folder VALUES (1)", "0A000", "another catalog")


def test_a_store_without_conditional_writes_is_refused(db, s3_warehouse):
    table = Written(db, s3_warehouse)
    s3_warehouse.s3.intercept(
        lambda request, forward: Response(200) if "if-none-match" in request.headers else forward()
    )
    db.connect().error(table.insert(1), "0A000", "only if it is absent")
    assert table.orphans() == set()


def lose_reply(_, forward):
    forward()


def fail_after(status):
    return lambda _, forward: forward() and Response(status)


@pytest.mark.parametrize("fault", [lose_reply, fail_after(504), fail_after(409)])
def test_a_commit_that_was_made_is_found(db, lake, fault):
    table = Written(db, lake)
    table.append(1)

    def then_another(request, forward):
        reply = fault(request, forward)
        table.append(3)
        return reply

    lake.rest.intercept(then_another, COMMIT, times=1)
    db.execute(table.insert(2))
    assert (table.their_ids(), lake.rest.count(COMMIT)) == ([1, 2, 3], 1)
    assert table.orphans() == set()


def test_a_commit_that_can_no_longer_land_is_tried_again(db, lake):
    table = Written(db, lake)
    lake.rest.intercept(lambda *_: table.append(1) and None, COMMIT, times=1)
    db.execute(table.insert(2))
    assert (table.their_ids(), lake.rest.count(COMMIT)) == ([1, 2], 2)
    assert table.orphans() == set()


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_a_commit_that_may_still_land_keeps_its_files(db, lake, ending):
    table = Written(db, lake)
    delayed, arrived = [], threading.Event()
    lake.rest.intercept(lambda _, forward: delayed.append(forward) or arrived.set(), COMMIT)
    if ending == "timeout":
        with table.theirs() as theirs:
            properties = {"commit.status-check.total-timeout-ms": "200"}
            theirs.transaction().set_properties(properties).commit_transaction()
        report = db.error(table.insert(1), "08007")
    else:
        failing = in_background(db.error, table.insert(1), "57014")
        assert arrived.wait(60)
        db.connection.cancel()
        failing.result()
        (report,) = db.notices
    assert "outcome of the commit" in report
    assert table.their_ids() == []

    (forward,) = delayed
    assert forward().status == 200
    assert str(table.load().current_snapshot().snapshot_id) in report.hint
    assert table.their_ids() == table.ids() == [1]


def test_a_refused_commit_leaves_nothing(db, lake):
    table = Written(db, lake, properties={"commit.retry.num-retries": 2})
    for status, sqlstate, attempts in [(403, "42501", 1), (400, "55000", 1), (409, "40001", 3)]:
        lake.rest.reset()
        lake.rest.clear()
        lake.rest.fail(status, COMMIT)
        db.error(table.insert(1), sqlstate)
        assert lake.rest.count(COMMIT) == attempts
    assert table.orphans() == set()
    assert table.their_ids() == []
