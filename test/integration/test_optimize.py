"""iceberg_optimize: the same rows in fewer files, whatever others commit meanwhile."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.commits import Written
from support.spec_table import SpecTable, field
from support.warehouse import append
from support.writable import WritableTables, open_to_server

numbers = itertools.count()
COLUMNS = {"id!": "long", "region": "string", "fine": "timestamp_ns", "point": {"x": ["int"]}}
ROWS = """SELECT i, 'r' || i % 3, timestamp '2025-01-01' + i * interval '1 h',
                 jsonb_build_object('x', ARRAY[i, NULL]) FROM generate_series({}, {}) i"""


@pytest.fixture(scope="module")
def tables(module_db, make_folder):
    return WritableTables(module_db, make_folder("writable"))


def fill(tables, commits=4, **layout):
    name = f"t{next(numbers)}"
    tables.create(name, COLUMNS, **layout)
    for i in range(commits):
        tables.both(name, "INSERT INTO {t} " + ROWS.format(i * 30, i * 30 + 29))
    return name


def operations(db, name):
    return db.column(f"SELECT operation FROM iceberg_snapshots('{name}') ORDER BY sequence_number")


@pytest.mark.parametrize("version", [2, 3])
def test_small_files_and_deletes_become_a_file_for_each_partition(tables, version):
    db, name = tables.db, fill(tables, version=version, partition_by=["region"])
    tables.both(name, "DELETE FROM {t} WHERE id % 7 = 0", "UPDATE {t} SET id = -id WHERE id < 9")
    assert tables.files(name, content=1)
    db.notices.clear()
    db.execute(f"CALL iceberg_optimize('{name}')")
    assert tables.differences(name) == []
    assert (len(tables.files(name)), tables.files(name, content=1)) == (3, [])
    assert "Data files replaced: 15, written: 3." in db.notices[-1]

    db.execute(f"CALL iceberg_optimize('{name}')")
    assert "nothing to optimize" in db.notices[-1]
    assert operations(db, name).count("replace") == 1


def test_undeclared_fields_and_row_lineage_survive(tables):
    db, name = tables.db, fill(tables, version=3)
    tables.both(name, "UPDATE {t} SET region = 'new' WHERE id % 10 = 0")
    lineage = ", ".join(
        f"{kind} bigint OPTIONS (metadata_column '{kind}')"
        for kind in ("row_id", "last_updated_sequence_number")
    )
    tables.attach("narrow", name, f"id bigint, {lineage}")
    before = db.query("SELECT * FROM narrow ORDER BY id")
    db.execute("CALL iceberg_optimize('narrow')")
    assert len(tables.files(name)) == 1
    assert db.query("SELECT * FROM narrow ORDER BY id") == before
    assert tables.differences(name) == []


def test_a_filter_chooses_files_and_keeps_all_their_rows(tables):
    db, name = tables.db, fill(tables, partition_by=["region"])
    db.execute("CALL iceberg_optimize(%s, %s)", [name, "region = lower('R1') AND id <> 4"])
    counts = f"SELECT partition->>'region', file_count FROM iceberg_partitions('{name}') ORDER BY 1"
    assert db.query(counts) == [("r0", 4), ("r1", 1), ("r2", 4)]
    assert tables.differences(name) == []
    for text, sqlstate in {
        "id % 2 = 0": "22023",
        "id IN (SELECT 1)": "22023",
        "true FROM pg_class": "22023",
        "true; DROP TABLE x": "42601",
        "missing = 1": "42703",
        "id": "42804",
    }.items():
        db.error(f"CALL iceberg_optimize('{name}', '{text}')", sqlstate)
    assert operations(db, name).count("replace") == 1


def test_each_call_of_a_procedure_sees_what_the_last_did(tables):
    name = fill(tables, partition_by=["region"])
    calls = f"CALL iceberg_optimize('{name}', $f$region = 'r1'$f$); CALL iceberg_optimize('{name}')"
    tables.db.execute(f"DO $$ BEGIN {calls}; END $$")
    assert (len(tables.files(name)), tables.differences(name)) == (3, [])


def test_full_files_stay_and_their_manifests_are_merged(tables):
    db, name = tables.db, fill(tables, properties={"write.target-file-size-bytes": 1000})
    files = tables.files(name)
    db.execute(f"CALL iceberg_optimize('{name}')")
    assert tables.files(name) == files
    assert db.value(f"SELECT count(*) FROM iceberg_manifests('{name}')") == 1
    assert tables.differences(name) == []


def attach_writable(db, table, name):
    open_to_server(table.folder)
    table.attach(db, name)
    db.execute("ALTER SERVER files OPTIONS (ADD updatable 'true')")


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_of_other_engines_are_dropped_only_when_no_file_needs_them(db, tmp_path, version):
    """Random histories with every kind of delete, optimized a part at a time in small batches."""
    chance = random.Random(version)
    table = SpecTable(tmp_path / "t", [field(1, "id", "long"), field(2, "p", "int")], version)
    data = []
    for _ in range(8):
        p = chance.randrange(3)
        data.append(table.data([{"id": chance.randrange(40), "p": p} for _ in range(30)], {"p": p}))
        if version == 2:
            targets = [(f, chance.sample(range(30), 2)) for f in data if f["partition"]["p"] == p]
            by_position = [table.position_deletes(*targets[-chance.randint(1, 3) :])]
        else:
            by_position = table.deletion_vectors((data[-1], chance.sample(range(30), 3)))
        keys = [{"id": chance.randrange(40)} for _ in range(2)]
        table.commit(
            data[-1], *by_position, table.equality_deletes(keys, chance.choice([{}, {"p": p}]))
        )
    attach_writable(db, table, "t")
    rows = "SELECT * FROM t ORDER BY 1, 2"
    delete_count = "SELECT count(*) FROM iceberg_files('t') WHERE content > 0"
    expected, counts = db.query(rows), [db.value(delete_count)]
    db.execute("SET iceberg_fdw.optimize_batch_size = '1kB'")
    for condition in ("p = 1", "p = 0", None):
        db.execute("CALL iceberg_optimize('t', %s)", [condition])
        assert db.query(rows) == expected
        counts.append(db.value(delete_count))
    assert counts[0] > counts[1] > counts[2] > counts[3] == 0
    assert operations(db, "t").count("replace") > 3


@pytest.mark.parametrize("change", ["append", "delete", "rollback"])
def test_a_commit_during_the_rewrite(db, lake, change):
    table = lake.create_table("public.t", {"id": [1, 2]})
    first = table.current_snapshot().snapshot_id
    append(table, {"id": [3, 4]})
    lake.attach(db, "public.t", updatable="true")
    gate = lake.s3.hold(r"^PUT .*\.parquet", times=1)
    with ThreadPoolExecutor() as pool:
        optimizer = db.connect()
        if change == "append":
            outcome = pool.submit(optimizer.execute, "CALL iceberg_optimize('t')")
        else:
            outcome = pool.submit(optimizer.error, "CALL iceberg_optimize('t')", "40001")
        gate.wait_until_reached()
        if change == "append":
            append(table, {"id": [5]})
        elif change == "delete":
            db.execute("DELETE FROM t WHERE id = 2")
        else:
            db.execute(f"CALL iceberg_rollback('t', {first})")
        gate.release()
        outcome.result()
    expected = {"append": [1, 2, 3, 4, 5], "delete": [1, 3, 4], "rollback": [1, 2]}[change]
    assert db.column("SELECT id FROM t ORDER BY id") == expected
    assert sorted(table.refresh().scan().to_arrow()["id"].to_pylist()) == expected
    assert ("replace" in operations(db, "t")) == (change == "append")


def test_a_rollback_between_two_batches_stops_the_second(db, lake):
    """The last batch drops the delete files that the earlier ones have made needless."""
    table = lake.create_table("public.t", {"id": list(range(1000))})
    planned_on = append(table, {"id": list(range(1000, 2000))})
    lake.attach(db, "public.t", updatable="true")
    optimizer = db.connect()
    optimizer.execute("SET iceberg_fdw.optimize_batch_size = '1kB'")
    gate = lake.s3.hold(r"^PUT .*\.parquet", times=1)
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(optimizer.error, "CALL iceberg_optimize('t')", "40001", "rolled back")
        gate.wait_until_reached()
        second_gate = lake.s3.hold(r"^PUT .*\.parquet", times=1)
        gate.release()
        second_gate.wait_until_reached()
        db.execute(f"CALL iceberg_rollback('t', {planned_on})")
        second_gate.release()
        outcome.result()
    assert table.refresh().current_snapshot().snapshot_id == planned_on


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_on_jdbc_a_batch_follows_the_uncommitted_one_before_it(db, jdbc, isolation):
    table = Written(db, jdbc)
    for number in range(4):
        db.execute(table.insert(number))
    db.execute("SET iceberg_fdw.optimize_batch_size = '1kB'")
    db.execute(f"BEGIN ISOLATION LEVEL {isolation}; CALL iceberg_optimize('t'); COMMIT")
    assert table.operations().count("replace") > 1
    assert table.their_ids() == [0, 1, 2, 3]
