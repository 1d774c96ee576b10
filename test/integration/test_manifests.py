"""Manifests and manifest lists as other writers leave them, and damaged ones."""

import random

import pyarrow.parquet as pq
import pytest

from support.table_files import METRICS, TableFiles, edit_avro, local
from support.warehouse import append

ROWS = [(1, "eu"), (2, "us"), (3, "eu"), (4, "asia")]
SELECT = "SELECT id, region FROM s.t ORDER BY id"
CORRUPT, UNSUPPORTED = "XX001", "0A000"


def two_commits(warehouse, version=2):
    first = {"id": [1, 2], "region": ["eu", "us"]}
    table = warehouse.create_table("s.t", first, ["region"], {"format-version": str(version)})
    append(table, {"id": [3, 4], "region": ["eu", "asia"]})
    return table


@pytest.fixture
def table(warehouse):
    return two_commits(warehouse)


@pytest.fixture
def files(table):
    return TableFiles(table)


def assert_reads_and_prunes(db, warehouse, files_pruned=2):
    warehouse.attach(db, "s.t")
    assert db.query(SELECT) == ROWS
    query = "SELECT id FROM s.t WHERE region = 'eu' ORDER BY id"
    assert db.column(query) == [1, 3]
    assert db.scans(query)[0]["Files Pruned by Partition"] == files_pruned


def inherited(db):
    columns = "DISTINCT data_sequence_number, added_snapshot_id"
    return db.query(f"SELECT {columns} FROM iceberg_files('s.t') ORDER BY 1")


def test_without_field_ids(db, warehouse, files):
    for manifest in files.edit_manifests():
        manifest.drop_ids()
    with files.edit_list() as listing:
        listing.drop_ids()
        listing.field("added_files_count")["name"] = "added_data_files_count"
        for record in listing.records:
            record["added_data_files_count"] = record["added_files_count"]
    assert_reads_and_prunes(db, warehouse)
    assert db.column("SELECT added_data_files_count FROM iceberg_manifests('s.t')") == [2, 2]
    assert db.value("SELECT max(upper_bounds->>'1') FROM iceberg_files('s.t')") == "4"


@pytest.mark.parametrize("how", ["null", "absent"])
def test_snapshot_ids_and_sequence_numbers_are_inherited(db, warehouse, table, files, how):
    for manifest in files.edit_manifests():
        for name in ("snapshot_id", "sequence_number", "file_sequence_number"):
            for entry in manifest.records:
                entry[name] = None
            if how == "absent":
                manifest.drop_field(name)
    assert_reads_and_prunes(db, warehouse)
    assert inherited(db) == [(s.sequence_number, s.snapshot_id) for s in table.snapshots()]


def test_written_sequence_numbers_are_kept(db, warehouse, files):
    with edit_avro(files.manifests[0]) as manifest:
        for entry in manifest.records:
            entry.update(sequence_number=0, snapshot_id=77)
    warehouse.attach(db, "s.t")
    assert inherited(db)[0] == (0, 77)


def test_version_1_manifests_in_a_version_2_table(db, warehouse):
    table = two_commits(warehouse, version=1)
    with table.transaction() as transaction:
        transaction.upgrade_table_version(2)
    append(table, {"id": [5], "region": ["eu"]})
    warehouse.attach(db, "s.t")
    assert db.column("SELECT id FROM s.t WHERE region = 'eu' ORDER BY id") == [1, 3, 5]
    assert [number for number, _ in inherited(db)] == [0, 0, 1]


def test_snapshot_that_lists_its_manifests_itself(db, warehouse):
    files = TableFiles(two_commits(warehouse, version=1))
    with files.edit_metadata() as metadata:
        del metadata["snapshots"][-1]["manifest-list"]
        metadata["snapshots"][-1]["manifests"] = [str(path) for path in files.manifests]
    assert_reads_and_prunes(db, warehouse)
    assert db.column("SELECT path FROM iceberg_manifests('s.t')") == list(map(str, files.manifests))


def test_null_partition_tuple_is_unknown(db, warehouse, files):
    for manifest in files.edit_manifests():
        field = manifest.field("data_file", "partition")
        field["type"] = ["null", field["type"]]
        for file in manifest.files:
            file["partition"] = None
    assert_reads_and_prunes(db, warehouse, files_pruned=0)


def test_maps_whose_entries_may_be_null(db, warehouse, files):
    for manifest in files.edit_manifests():
        manifest.drop_ids()
        for name in METRICS:
            pairs = manifest.record_type("data_file", name)
            pairs["items"] = ["null", pairs["items"]]
            for file in manifest.files:
                file[name].insert(0, None)
    assert_reads_and_prunes(db, warehouse)
    assert db.scans("SELECT * FROM s.t WHERE id = 3")[0]["Files Pruned by Metrics"] == 3


def test_list_without_counts_and_with_wrong_sizes(db, warehouse, files):
    for manifest in files.edit_manifests():
        for file, size in zip(manifest.files, (1, 10**9), strict=True):
            file["file_size_in_bytes"] = size
    with files.edit_list() as listing:
        for field in listing.schema["fields"]:
            if field["name"].endswith("_count"):
                field["type"] = ["null", field["type"]]
                for record in listing.records:
                    record.update({field["name"]: None, "manifest_length": 5})
    assert_reads_and_prunes(db, warehouse)
    assert db.column("SELECT added_rows_count FROM iceberg_manifests('s.t')") == [None, None]


def test_uncounted_records(db, warehouse, files):
    for manifest in files.edit_manifests():
        for file in manifest.files:
            file["record_count"] = -1
    assert_reads_and_prunes(db, warehouse)
    assert db.value("SELECT count(*) FROM s.t") == 4
    assert db.column("SELECT DISTINCT record_count FROM iceberg_partitions('s.t')") == [None]


def test_file_without_rows_is_not_opened(db, warehouse, files):
    with edit_avro(files.manifests[0]) as manifest:
        for file in manifest.files:
            file.update(record_count=0, file_path=file["file_path"] + ".absent")
    warehouse.attach(db, "s.t")
    assert db.query(SELECT) == ROWS[:2]


def test_deleted_entries_are_not_read(db, warehouse, table):
    table.delete("region = 'us'")
    warehouse.attach(db, "s.t")
    assert db.column("SELECT id FROM s.t ORDER BY id") == [1, 3, 4]
    assert db.value("SELECT count(*) FROM iceberg_files('s.t')") == 3


def test_identity_values_come_from_the_manifest(db, warehouse):
    rows = {"id": [1, 2, 3], "n": [0, 7, None], "b": [False, True, None], "s": ["", "x", None]}
    table = warehouse.create_table("s.t", rows, ["n", "b", "s"])
    for task in table.scan().plan_files():
        path = local(task.file.file_path)
        pq.write_table(pq.ParquetFile(path).read(["id"]), path)
    warehouse.attach(db, "s.t")
    assert db.query("SELECT * FROM s.t ORDER BY id") == list(zip(*rows.values(), strict=True))
    assert db.column("SELECT id FROM s.t WHERE n = 0 AND NOT b AND s = ''") == [1]


def test_first_row_ids_are_inherited_in_turn(db, warehouse):
    rows = {"id": [1, 2, 3, 4, 5, 6], "part": [1, 1, 2, 3, 3, 4]}
    files = TableFiles(warehouse.create_table("s.t", rows, ["part"]))
    for manifest in files.edit_manifests():
        manifest.add_field(("data_file",), "first_row_id", 142, "long")
        manifest.records.sort(key=lambda entry: entry["data_file"]["partition"]["part"])
        manifest.files[1]["first_row_id"] = 50
    with files.edit_list() as listing:
        listing.add_field((), "first_row_id", 520, "long")
        listing.records[0]["first_row_id"] = 1000
    with files.edit_metadata() as metadata:
        metadata.update({"format-version": 3, "next-row-id": 1006})
    warehouse.attach(db, "s.t")
    db.execute("ALTER FOREIGN TABLE s.t ADD row_id bigint OPTIONS (metadata_column 'row_id')")
    assert db.column("SELECT row_id FROM s.t ORDER BY id") == [1000, 1001, 50, 1002, 1003, 1004]
    assert db.column("SELECT row_id FROM s.t WHERE part = 4") == [1004]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"status": 7}, "unknown status 7"),
        ({"content": 9}, "unknown content 9"),
        ({"content": 1}, "listed as holding data files"),
        ({"content": 2}, "no equality ids"),
        ({"file_path": ""}, '"file_path" is missing'),
        ({"file_path": "a\0b"}, "not UTF-8 text"),
        ({"record_count": -5}, "negative record count"),
    ],
    ids=str,
)
def test_invalid_entry(db, warehouse, files, change, message):
    with edit_avro(files.manifests[0]) as manifest:
        (manifest.records if "status" in change else manifest.files)[0].update(change)
    warehouse.attach(db, "s.t")
    report = db.error(SELECT, CORRUPT, message)
    assert files.manifests[0].name in report
    assert "s.t" in report


def test_existing_entry_whose_sequence_number_cannot_be_known(db, warehouse, files):
    with edit_avro(files.manifests[0]) as manifest:
        manifest.records[0].update(status=0, sequence_number=None)
    with files.edit_list() as listing:
        listing.records[0]["min_sequence_number"] = 1
    warehouse.attach(db, "s.t")
    db.error(SELECT, CORRUPT, "without a sequence number")


def test_unknown_spec(db, warehouse, files):
    with files.edit_list() as listing:
        listing.records[0]["partition_spec_id"] = 42
    warehouse.attach(db, "s.t")
    db.error(SELECT, CORRUPT, "no partition spec with the id 42")


def test_encrypted_manifest(db, warehouse, files):
    with files.edit_list() as listing:
        listing.records[0]["key_metadata"] = b"key"
    warehouse.attach(db, "s.t")
    db.error(SELECT, UNSUPPORTED, "encrypted")


def cut_behind_block(path, blocks):
    with edit_avro(path, block_size=1):
        pass
    content = path.read_bytes()
    marker = content[-16:]
    path.write_bytes(marker.join(content.split(marker)[: blocks + 1]) + marker)


def test_manifest_cut_between_blocks(db, warehouse, files):
    cut_behind_block(files.manifests[0], 1)
    warehouse.attach(db, "s.t")
    db.error(SELECT, CORRUPT, "has 1 live files, but its manifest list says 2")


def test_an_error_names_the_table_once(db, warehouse, files):
    warehouse.attach(db, "s.t")
    files.manifests[0].write_bytes(b"damaged")
    for query in (SELECT, "SELECT sum(id) FROM s.t", "SELECT * FROM iceberg_files('s.t')"):
        assert db.error(query, CORRUPT).context.count('foreign table "s.t"') == 1


def test_list_cut_behind_its_header(db, warehouse, files):
    cut_behind_block(files.manifest_list, 0)
    warehouse.attach(db, "s.t")
    db.error(SELECT, CORRUPT, "is empty, but the snapshot added files")


def test_list_cut_between_blocks(db, warehouse, files):
    intact = files.manifest_list.read_bytes()
    cut_behind_block(files.manifest_list, 1)
    warehouse.attach(db, "s.t")
    report = db.error(SELECT, CORRUPT, "has 2 files, but should have 4")
    assert files.manifest_list.name in report.hint
    files.manifest_list.write_bytes(intact)
    assert db.query(SELECT) == ROWS


def test_short_list_of_an_operation_that_may_remove_files_warns(db, warehouse, files):
    cut_behind_block(files.manifest_list, 1)
    with files.edit_metadata() as metadata:
        metadata["snapshots"][-1]["summary"]["operation"] = "overwrite"
    warehouse.attach(db, "s.t")
    assert db.query(SELECT) == ROWS[2:]
    assert "has 2 files, but should have 4" in db.notices[-1].message


def test_wrong_totals_in_a_summary_refuse_nothing(db, warehouse, files):
    with files.edit_metadata() as metadata:
        for snapshot in metadata["snapshots"]:
            snapshot["summary"].update({"total-data-files": "9", "total-delete-files": "9"})
    warehouse.attach(db, "s.t")
    db.notices.clear()
    assert db.query(SELECT) == ROWS
    assert db.notices == []


def test_one_kind_of_file_in_place_of_the_other(db, warehouse, files):
    listing, manifest = files.manifest_list.read_bytes(), files.manifests[0].read_bytes()
    warehouse.attach(db, "s.t")
    files.manifest_list.write_bytes(manifest)
    db.error(SELECT, CORRUPT, "not a manifest list")
    files.manifest_list.write_bytes(listing)
    files.manifests[0].write_bytes(listing)
    db.error(SELECT, CORRUPT, "not a manifest")


@pytest.mark.parametrize("target", ["metadata", "list", "manifest"])
def test_random_damage_gives_rows_or_a_clean_error(db, warehouse, files, target):
    path = {"metadata": files.metadata, "list": files.manifest_list}.get(target, files.manifests[0])
    if target != "metadata":
        with edit_avro(path):  # uncompressed, so that the damage reaches the records
            pass
    warehouse.attach(db, "s.t")
    db.execute("""
        SET iceberg_fdw.metadata_cache_enabled = off;
        CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
        BEGIN EXECUTE query; RETURN 'rows'; EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE; END $$""")
    views = ("snapshots", "files", "partitions", "history", "manifests", "metadata_log_entries")
    queries = [f"SELECT * FROM iceberg_{view}('s.t')" for view in views]
    queries.append("SELECT * FROM s.t WHERE region = 'eu' AND id > 0")
    intact = path.read_bytes()
    records_start = 0 if target == "metadata" else intact.index(intact[-16:])
    chance = random.Random(target)
    outcomes = set()
    for _ in range(150):
        damaged = bytearray(intact)
        place = chance.randrange(chance.choice((0, records_start)), len(intact))
        damaged[place] = chance.choice((chance.randrange(256), *b'0-"{]'))
        path.write_bytes(damaged)
        outcomes.update(db.column("SELECT outcome(q) FROM unnest(%s::text[]) q", [queries]))
    assert {"rows", CORRUPT} <= outcomes
    assert "XX000" not in outcomes
