"""Remote data on local disk, pages in shared memory, and the requests that they save."""

import os
import random
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.lake import S3Warehouse
from support.postgres import pg_path
from support.process import run, wait_until

DATA_FILE = r"\.parquet"
CACHE_FILE = "base/pgsql_tmp_iceberg_fdw.cache"
MB = 1 << 20
BACKUP = ("--format=tar", "--wal-method=none", "--checkpoint=fast", "--no-sync")
ROWS = 400_000
TOTAL = "SELECT sum(value) FROM s.{}"


def make_data(seed, rows=ROWS):
    values = pa.py_buffer(random.Random(seed).randbytes(8 * rows))
    return pa.table(
        {"key": range(rows), "value": pa.Array.from_buffers(pa.int64(), rows, [None, values])}
    )


def total(data):
    return sum(data["value"].to_pylist())


def put_file(table, data, **layout):
    path = f"{table.location()}/data/file.parquet"
    with table.io.new_output(path).create(overwrite=True) as file:
        pq.write_table(data, file, **layout)
    return path


def add_table(warehouse, name, data, **layout):
    table = warehouse.create_table(f"s.{name}", data.schema)
    table.add_files([put_file(table, data, **layout)])
    return table


DATA = make_data(1)


@pytest.fixture
def db(caching_postgres, make_db):
    return make_db(postgres=caching_postgres)


@pytest.fixture(scope="module")
def files(minio):
    warehouse = S3Warehouse(minio)
    add_table(warehouse, "plain", DATA, compression="zstd")
    add_table(warehouse, "indexed", DATA, use_dictionary=False, write_page_index=True)
    add_table(warehouse, "grouped", DATA, use_dictionary=False, row_group_size=ROWS // 2)
    yield warehouse
    warehouse.stop()


def attach(db, files):
    files.s3.reset()
    files.attach(db, "s.plain", "s.indexed", "s.grouped", metadata_cache_ttl="1h")
    files.s3.clear()
    return files.s3


def requests_of_scan(session, s3, table="plain"):
    s3.clear()
    assert session.value(TOTAL.format(table)) == total(DATA)
    return s3.count(DATA_FILE)


def look_up(db, table, key):
    found = db.column(f"SELECT value FROM s.{table} WHERE key = {key}")
    assert found == [DATA["value"][key].as_py()]


def resize(db, size):
    db.execute(f"ALTER SYSTEM SET iceberg_fdw.data_cache_size = '{size}'")
    db.execute("SELECT pg_reload_conf()")
    wait_until(lambda: db.value("SHOW iceberg_fdw.data_cache_size") == size)


def test_a_warm_lookup_makes_no_request(db, files):
    s3 = attach(db, files)
    look_up(db, "plain", 5)
    s3.clear()
    other = db.connect()
    for key in (5, 19_999, 20_000, 250_000, 250_001, ROWS - 1, 5):
        look_up(other, "plain", key)
    assert s3.requests == []
    (scan,) = db.scans("SELECT value FROM s.plain WHERE key = 250000")
    assert scan["Rows in Skipped Pages"] == ROWS - 20_000
    assert db.value("SELECT pinned_entries FROM iceberg_cache_stats") == 0


def test_a_page_index_spares_most_of_the_download(db, files):
    s3 = attach(db, files)
    look_up(db, "indexed", 250_000)
    assert sum(len(r.response.body) for r in s3.find(DATA_FILE)) < MB * 0.6
    look_up(db, "indexed", 3)
    s3.clear()
    look_up(db, "indexed", 250_001)
    assert s3.requests == []
    assert requests_of_scan(db, s3, "indexed") > 0


def test_what_a_query_left_unread_is_not_requested_again(db, files):
    s3 = attach(db, files)
    queries = ["SELECT * FROM s.plain LIMIT 1", "SELECT * FROM s.indexed WHERE value = 17"]
    answers = [db.query(query) for query in queries]
    look_up(db, "grouped", 1)
    s3.clear()
    assert [db.query(query) for query in queries] == answers
    assert s3.count("/(plain|indexed)/") == 0


def test_cached_pages_spare_local_reads(db, warehouse):
    table = add_table(warehouse, "t", DATA, compression="zstd")
    warehouse.attach(db, "s.t", metadata_cache_ttl="1h")
    query = "SELECT value FROM s.t WHERE key = 30000"
    cold, warm = (db.scans(query)[0]["Bytes Read"] for _ in range(2))
    assert warm < cold / 10
    look_up(db, "t", 30_001)

    other = make_data(2)
    put_file(table, other, compression="zstd", max_rows_per_page=7000)
    assert db.value(query) == other["value"][30_000].as_py()


@pytest.mark.parametrize("enabled", [True, False])
def test_the_next_row_group_is_requested_ahead(db, files, enabled):
    s3 = attach(db, files)
    db.execute(f"SET iceberg_fdw.enable_read_ahead = {enabled}")
    db.execute("BEGIN; DECLARE c CURSOR FOR SELECT value FROM s.grouped; MOVE 100000 IN c")
    if enabled:
        # Requests advance while the scan does. These steps stay inside the first group.
        steps = iter(["FETCH 2000 IN c"] * 45)
        wait_until(lambda: db.query(next(steps, "SELECT 1")) and s3.count(DATA_FILE) == 3)
    else:
        assert s3.count(DATA_FILE) == 2
    db.execute("MOVE ALL IN c; COMMIT")
    assert s3.count(DATA_FILE) == 3


def test_many_columns_and_groups_come_back_from_the_cache(db, s3_warehouse):
    data = pa.table({f"c{n}": make_data(n, 60_000)["value"] for n in range(12)})
    add_table(s3_warehouse, "t", data, use_dictionary=False, row_group_size=17_000)
    s3_warehouse.attach(db, "s.t")
    chance = random.Random(1)
    for _ in range(8):
        names = chance.sample(data.column_names, chance.randint(1, 6))
        query = f"SELECT {', '.join(f'sum({name})' for name in names)} FROM s.t"
        expected = tuple(sum(data[name].to_pylist()) for name in names)
        assert db.row(query) == expected
        s3_warehouse.s3.clear()
        assert db.row(query) == expected
        assert s3_warehouse.s3.count(DATA_FILE) == 0


def test_flush_and_bypass(db, files):
    s3 = attach(db, files)
    db.execute("SET iceberg_fdw.metadata_cache_enabled = off")
    cold = requests_of_scan(db, s3)
    db.execute("RESET iceberg_fdw.metadata_cache_enabled")
    assert [requests_of_scan(db, s3), requests_of_scan(db, s3)] == [cold, 0]
    db.execute("SET iceberg_fdw.metadata_cache_enabled = off")
    assert requests_of_scan(db, s3) == cold
    db.execute("SELECT flush_metadata_cache('s', 'plain')")
    db.execute("RESET iceberg_fdw.metadata_cache_enabled")
    assert [requests_of_scan(db, s3), requests_of_scan(db, s3)] == [cold, 0]


def test_nothing_is_served_under_another_mapping(db, files):
    s3 = attach(db, files)
    cold = requests_of_scan(db, s3)
    alice = db.create_role("alice")
    db.execute("GRANT USAGE ON SCHEMA s TO alice; GRANT SELECT ON s.plain TO alice")
    assert requests_of_scan(alice, s3) == 0
    db.create_user_mapping("lake", "alice", **files.mapping_options)
    s3.fail(403, DATA_FILE)
    alice.error(TOTAL.format("plain"), match="403")
    s3.reset()
    assert requests_of_scan(alice, s3) == cold > 0


def test_a_path_that_is_committed_again_is_another_file(db, s3_warehouse):
    layout = {"compression": "none", "use_dictionary": False}
    table = add_table(s3_warehouse, "t", make_data(1, 10), **layout)
    s3_warehouse.attach(db, "s.t")
    assert db.value(TOTAL.format("t")) == total(make_data(1, 10))
    table.delete()
    table.add_files([put_file(table, make_data(2, 10), **layout)])
    assert db.value(TOTAL.format("t")) == total(make_data(2, 10))


def test_two_versions_of_a_file_are_never_mixed(db, s3_warehouse):
    layout = {"compression": "none", "use_dictionary": False}
    table = add_table(s3_warehouse, "t", DATA, **layout)
    s3_warehouse.attach(db, "s.t")
    assert db.value("SELECT sum(key) FROM s.t") == sum(range(ROWS))
    put_file(table, make_data(2), **layout)
    db.error(TOTAL.format("t"), match="changed while it was being read")
    assert db.value(TOTAL.format("t")) == total(make_data(2))


def test_the_file_through_restart_damage_backup_and_resizing(make_postgres, make_db, files):
    server = make_postgres(
        {"wal_level": "replica", "max_wal_senders": "2", "iceberg_fdw.data_cache_size": "1GB"}
    )
    db = make_db(postgres=server)
    s3 = attach(db, files)
    file = server.data / CACHE_FILE
    cold = requests_of_scan(db, s3)

    backup = server.folder / "backup"
    run([pg_path("bindir") / "pg_basebackup", "-d", server.conninfo(), "-D", backup, *BACKUP])
    with tarfile.open(backup / "base.tar") as archive:
        assert [name for name in archive.getnames() if "iceberg" in name] == []

    server.restart()
    db = db.connect()
    assert requests_of_scan(db, s3) == 0

    # What a power cut can leave: sectors that were never written, and a file that ends early.
    chance = random.Random(1)
    size = file.stat().st_size
    with file.open("r+b") as damaged:
        for _ in range(10):
            damaged.seek(chance.randrange(size - 3 * MB, size - 512))
            damaged.write(bytes(512))
    assert [requests_of_scan(db, s3) > 0, requests_of_scan(db, s3)] == [True, 0]
    os.truncate(file, size - MB)
    assert [requests_of_scan(db, s3) > 0, requests_of_scan(db, s3)] == [True, 0]
    with file.open("r+b") as damaged:
        damaged.seek(24)
        damaged.write(chance.randbytes(size - 24))
    assert requests_of_scan(db, s3) == cold

    resize(db, "2MB")
    for table in ("plain", "indexed", "plain"):
        assert requests_of_scan(db, s3, table) > 0
        assert MB < file.stat().st_size <= 2 * MB
    resize(db, "0")
    assert [requests_of_scan(db, s3), requests_of_scan(db, s3)] == [cold, cold]
    assert file.stat().st_size < 100

    # A file that takes no writes.
    resize(db, "1GB")
    file.unlink()
    file.symlink_to("/dev/full")
    assert [requests_of_scan(db, s3), requests_of_scan(db, s3)] == [cold, cold]
