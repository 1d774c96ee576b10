"""What a transaction sees of its own writes, and what its end leaves of them."""

import pytest

from support.backends import only
from support.commits import COLUMNS, COMMIT, Written
from support.freshness import cache_stats, set_ttl
from support.process import wait_until

PARALLEL = """SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0;
              SET LOCAL min_parallel_table_scan_size = 0;
              SET LOCAL parallel_leader_participation = off"""


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_transaction_reads_its_own_writes(db, warehouse, version, isolation):
    table = Written(db, warehouse, "t", ["region"], {"format-version": version})
    db.create_foreign_table("same", COLUMNS, location=warehouse.path / "sales/t")
    other = db.connect()
    db.execute(table.insert(1, 2, 3))
    (first,) = db.column("SELECT snapshot_id FROM iceberg_snapshots('t')")

    db.execute(f"BEGIN ISOLATION LEVEL {isolation}; {table.insert(4, 5, region='us')}")
    db.execute("DELETE FROM same WHERE id IN (1, 4); UPDATE t SET amount = 9 WHERE id IN (2, 5)")
    db.execute("UPDATE same SET amount = amount + 1 WHERE id = 2")
    rows = [(2, "eu", 10), (3, "eu", 0), (5, "us", 9)]
    assert db.query("TABLE t ORDER BY id") == db.query("TABLE same ORDER BY id") == rows
    assert db.row("SELECT count(*), max(id) FROM t") == (3, 5)
    assert db.value("SELECT count(*) FROM iceberg_at(NULL::t, ref => 'main') WHERE amount > 0") == 2
    assert db.value(f"SELECT sum(id) FROM iceberg_at(NULL::t, snapshot_id => {first})") == 6
    files = db.query('SELECT file_path, record_count FROM "t$files" ORDER BY 1')
    assert table.ids(other) == [1, 2, 3]

    db.execute("COMMIT")
    assert table.their_rows() == rows
    assert other.query('SELECT file_path, record_count FROM "t$files" ORDER BY 1') == files
    assert table.operations() == ["append", "overwrite"]
    assert table.orphans() == set()


def test_parallel_workers_read_them_too(db, warehouse):
    table = Written(db, warehouse, "t", ["region"])
    fill = "INSERT INTO t SELECT i, i % 3, 0 FROM generate_series({}, {}) i"
    db.execute(fill.format(1, 20_000))
    db.execute(f"BEGIN; {fill.format(20_001, 40_000)}; DELETE FROM t WHERE id % 7 = 0; {PARALLEL}")
    assert "Workers Launched: 2" in db.explain("SELECT id FROM t", "ANALYZE")
    expected = [number for number in range(1, 40_001) if number % 7]
    assert sorted(db.column("SELECT id FROM t")) == expected
    db.execute("COMMIT")
    assert table.their_ids() == expected


def test_later_statements_see_other_writers_unless_the_state_is_held(db, warehouse):
    table = Written(db, warehouse)
    db.execute(f"BEGIN; {table.insert(1)}")
    table.append(2)
    assert table.ids() == [1, 2]
    db.execute(f"COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; {table.insert(3)}")
    table.append(4)
    assert table.ids() == [1, 2, 3]
    db.execute("COMMIT")
    assert table.ids() == [1, 2, 3, 4]


def test_a_statement_and_a_cursor_do_not_see_later_writes(db, warehouse):
    table = Written(db, warehouse)
    db.execute(f"BEGIN; {table.insert(1)}; DECLARE c CURSOR WITH HOLD FOR SELECT id FROM t")
    db.execute("INSERT INTO t SELECT id + 1 FROM t; INSERT INTO t SELECT id + 2 FROM t")
    added = "WITH added AS (INSERT INTO t VALUES (5) RETURNING id)"
    assert db.value(f"{added} SELECT (SELECT count(*) FROM t WHERE id <= added.id) FROM added") == 4
    db.execute("DELETE FROM t WHERE id = 1; COMMIT")
    assert db.column("FETCH ALL c") == [1]
    assert table.their_ids() == [2, 3, 4, 5]
    assert table.operations() == ["append"]
    assert table.orphans() == set()


def test_nothing_uncommitted_is_cached(make_postgres, make_db, lake):
    db = make_db(postgres=make_postgres({"iceberg_fdw.data_cache_size": "8MB"}))
    table = Written(db, lake)
    db.execute(table.insert(1, 2))
    for _ in range(3):
        assert table.ids() == [1, 2]
    db.execute(f"BEGIN; {table.insert(3)}; DELETE FROM t WHERE id = 1")
    before = cache_stats(db)["entries"]
    for _ in range(3):
        lake.s3.clear()
        assert table.ids() == [2, 3]
        assert len({request.path for request in lake.s3.find("GET .*/data/")}) == 2
    assert cache_stats(db)["entries"] == before
    assert table.ids(set_ttl(db.connect())) == [1, 2]
    db.execute("ROLLBACK")
    assert table.ids(set_ttl(db)) == [1, 2]


@only("rest", "jdbc")
def test_rollbacks_remove_their_files(db, backend):
    table = Written(db, backend.place)
    db.execute(table.insert(1, 2))
    stored = table.stored_files()

    def write(session, number):
        session.execute(f"{table.insert(number)}; UPDATE t SET amount = 1 WHERE id = 1")

    db.execute("BEGIN")
    write(db, 3)
    kept = table.stored_files()
    db.execute("SAVEPOINT a; SAVEPOINT b")
    write(db, 4)
    db.execute("RELEASE b; TRUNCATE t")
    assert (table.ids(), table.stored_files() > kept) == ([], True)
    db.execute("ROLLBACK TO a")
    assert (table.ids(), table.stored_files()) == ([1, 2, 3], kept)
    db.error("SELECT 1 / 0", "22012")
    db.execute("ROLLBACK")
    assert (table.ids(), table.stored_files()) == ([1, 2], stored)

    for ending in (
        lambda s: s.close(),
        lambda s: db.execute(f"SELECT pg_terminate_backend({s.pid})"),
    ):
        session = db.connect()
        session.execute("BEGIN")
        write(session, 5)
        assert table.stored_files() > stored
        ending(session)
        wait_until(lambda: table.stored_files() == stored, "the files to go")

    db.execute("""DO $$ BEGIN FOR i IN 6..9 LOOP
                      BEGIN INSERT INTO t VALUES (i); PERFORM FROM t WHERE i > 7;
                            PERFORM 1 / (i % 2);
                      EXCEPTION WHEN division_by_zero THEN END;
                  END LOOP; END $$""")
    assert table.their_ids() == [1, 2, 7, 9]
    assert (table.operations(), table.orphans()) == (["append", "append"], set())


def test_inserts_in_savepoints_share_a_file_and_bounded_memory(db, warehouse):
    table = Written(db, warehouse)
    db.execute("""BEGIN; DO $$ BEGIN FOR i IN 1..2000 LOOP
                      BEGIN INSERT INTO t VALUES (i); PERFORM 1 / (i % 10);
                      EXCEPTION WHEN division_by_zero THEN END;
                  END LOOP; END $$""")
    writes = "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'iceberg_fdw write'"
    assert db.value(writes) <= 2
    db.execute("COMMIT")
    assert table.their_ids() == [number for number in range(1, 2001) if number % 10]
    assert db.value("SELECT count(*) FROM iceberg_files('t')") == 1


@only("filesystem", "jdbc")
def test_a_procedure_commits_as_it_goes(db, backend):
    table = Written(db, backend.place)
    db.execute("""DO $$ BEGIN FOR i IN 1..3 LOOP
                      INSERT INTO t SELECT count(*) * 10 + i FROM t;
                      IF i = 2 THEN ROLLBACK; ELSE COMMIT; END IF;
                  END LOOP; END $$""")
    assert (table.their_ids(), table.operations()) == ([1, 13], ["append", "append"])


def test_a_rollback_survives_a_store_that_is_down(db, lake):
    table = Written(db, lake)
    db.execute(f"BEGIN; {table.insert(1)}; TABLE t")
    lake.s3.drop()
    db.execute("ROLLBACK")
    assert ["could not remove 1 of 1 files" in notice for notice in db.notices] == [True]
    lake.s3.reset()
    assert (table.ids(), len(table.orphans())) == ([], 1)


def test_what_a_transaction_may_not_do(db, warehouse):
    table = Written(db, warehouse)
    first = table.append(1)
    db.error(f"BEGIN; {table.insert(2)}; PREPARE TRANSACTION 'p'", "0A000", "cannot PREPARE")
    for setting in (f"snapshot = '{first}'", "snapshot = 'public.t=main'", "as_of = '0 s ago'"):
        for write in (table.insert(2), "DELETE FROM t", "TRUNCATE t"):
            db.error(f"SET LOCAL iceberg_fdw.{setting}; {write}", "55000", "during time travel")
    table.alias("pinned", snapshot_id=first)
    db.error("INSERT INTO pinned VALUES (2)", "55000", "snapshot_id")

    db.create_role("ann", "SUPERUSER")
    db.create_user_mapping(role="ann", token="another")
    two_users = f"{table.insert(2)}; SET LOCAL ROLE ann; {table.insert(3)}"
    db.error(two_users, "0A000", "two different user mappings")
    assert (table.their_ids(), table.orphans()) == ([1], set())

    db.execute(f"INSERT INTO t SELECT id + 1 FROM iceberg_at(NULL::t, snapshot_id => {first})")
    db.execute(f"BEGIN; {table.insert(3)}; DROP FOREIGN TABLE t")
    table.append(4)
    db.execute("COMMIT")
    assert table.their_ids() == [1, 2, 3, 4]


def test_jdbc_commits_with_postgresql(db, jdbc):
    first, second = Written(db, jdbc, "first"), Written(db, jdbc, "second")
    other = db.connect()
    db.execute(f"CREATE TABLE heap (id int); {first.insert(1)}; {second.insert(1)}")
    writes = "BEGIN; INSERT INTO heap VALUES (2); UPDATE first SET id = 2; UPDATE second SET id = 2"

    # One of the two is the second to be committed.
    for loser in (first, second):
        db.execute(writes)
        other.execute(f"UPDATE {loser.name} SET amount = amount + 1")
        db.error("COMMIT", "40001")
        assert (first.their_ids(), second.their_ids(), db.query("TABLE heap")) == ([1], [1], [])
        assert first.orphans() == second.orphans() == set()

    db.execute(f"{writes}; COMMIT")
    ids = "SELECT pg_current_xact_id_if_assigned(), count(DISTINCT xmin::text) FROM"
    rows = "(SELECT xmin FROM heap UNION ALL SELECT xmin FROM iceberg_catalog.iceberg_tables) s"
    assert db.row(f"{ids} {rows}") == (None, 1)
    assert (first.their_ids(), second.their_ids()) == ([2], [2])

    entries = cache_stats(db)["entries"]
    db.execute("BEGIN")
    third = Written(db, jdbc, "third")
    db.execute(third.insert(1))
    assert (third.ids(), cache_stats(db)["entries"]) == ([1], entries)
    db.execute("ROLLBACK")
    assert not jdbc.catalog.table_exists("sales.third")
    assert [path for path in jdbc.path.rglob("third/**/*") if path.is_file()] == []


def test_the_second_of_two_tables_fails(db, lake):
    first, second = Written(db, lake, "first"), Written(db, lake, "second")
    db.execute(f"CREATE TABLE heap (id int); {second.insert(1)}")
    writes = f"BEGIN; INSERT INTO heap VALUES (2); {first.insert(2)}; DELETE FROM second"

    # A conflict that exists by then stops both.
    db.execute(writes)
    db.connect().execute("UPDATE second SET amount = 1")
    db.error("COMMIT", "40001")
    assert (first.their_ids(), db.notices) == ([], [])

    lake.rest.fail(403, f"{COMMIT}second")
    report = db.error(f"{writes}; COMMIT", "40003", "only in part")
    assert report.detail.startswith('It was committed to "public.first". Then, for "public.second"')
    assert (first.their_ids(), second.their_ids(), db.query("TABLE heap")) == ([2], [1], [])
    assert first.orphans() == second.orphans() == set()


def test_postgresql_fails_before_iceberg_commits(db, warehouse):
    table = Written(db, warehouse)
    db.execute("CREATE TABLE heap (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    db.error(f"BEGIN; {table.insert(1)}; INSERT INTO heap VALUES (1), (1); COMMIT", "23505")

    other = db.connect()
    for session, number in ((db, 1), (other, 2)):
        session.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {table.insert(number)}; TABLE heap")
    for session, number in ((db, 1), (other, 2)):
        session.execute(f"INSERT INTO heap VALUES ({number})")
    db.execute("COMMIT")
    other.error("COMMIT", "40001", "read/write dependencies")
    assert (table.their_ids(), table.orphans()) == ([1], set())
