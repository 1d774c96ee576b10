"""INSERT, COPY, UPDATE, DELETE and TRUNCATE behave as on a heap table, or are refused by name."""

import datetime
import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.spec_table import SpecTable, arrow_table, field
from support.warehouse import append
from support.writable import WritableTables, open_to_server

names = (f"t{number}" for number in itertools.count())

COLUMNS = {"id": "int", "part": "int", "text": "string"}
ROWS = "SELECT n, n % 3, 'row ' || n FROM generate_series(1, {}) n"
DELETES = 1


@pytest.fixture(scope="module")
def tables(module_db, make_folder):
    return WritableTables(module_db, make_folder("commands"))


def filled(tables, count=300, **options):
    name = next(names)
    tables.create(name, COLUMNS, **{"partition_by": ["part"]} | options)
    tables.both(name, f"INSERT INTO {{t}} {ROWS.format(count)}")
    return name


STATEMENTS = [
    "INSERT INTO {t} (id) VALUES (1000), (1001) RETURNING *",
    "UPDATE {t} SET text = upper(text), part = part + 1 WHERE id % 10 = 0 RETURNING id, text",
    "DELETE FROM {t} WHERE text LIKE 'row 1_' RETURNING *",
    "UPDATE {t} SET text = NULL WHERE text = 'row 25'",
    "UPDATE {t} t SET id = t.id + 5000 FROM (VALUES (31), (31), (32)) v (n) WHERE t.id = n",
    "DELETE FROM {t} t USING generate_series(1, 6) n WHERE t.id = 40 + n / 2 RETURNING t.id",
    "UPDATE {t} a SET text = b.text FROM {t} b WHERE b.id = a.id + 1 AND a.id BETWEEN 51 AND 58",
    "DELETE FROM {t} WHERE id IN (SELECT max(id) FROM {t} GROUP BY part)",
    "INSERT INTO {t} SELECT id + 10000, part, text FROM {t} WHERE id < 100",
    "WITH gone AS (DELETE FROM {t} WHERE id < 5 RETURNING *) INSERT INTO {t} SELECT * FROM gone",
    "WITH a AS (DELETE FROM {t} WHERE id = 201) UPDATE {t} SET text = '' WHERE id = 204",
    "UPDATE {t} SET (id, part, text) = (-id, 7, 'all') WHERE id = 77",
    "UPDATE {t} SET id = 0 WHERE false",
    "DELETE FROM {t} WHERE part = 2",
]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("in_one_transaction", [False, True])
def test_statements_do_what_they_do_to_a_heap(tables, version, in_one_transaction):
    name = filled(tables, version=version)
    tables.db.execute("BEGIN" if in_one_transaction else "SELECT")
    try:
        for statement in STATEMENTS:
            tables.both(name, statement)
    finally:
        tables.db.execute("COMMIT")
    assert tables.differences(name) == []
    deletes = tables.files(name, DELETES)
    assert {file["file_format"] for file in deletes} == {"PARQUET" if version == 2 else "PUFFIN"}
    assert len({file["referenced_data_file"] for file in deletes}) == len(deletes)
    tables.both(name, "TRUNCATE {t}")
    assert tables.files(name) == tables.files(name, DELETES) == []


@pytest.mark.parametrize("join", ["hashjoin", "mergejoin", "nestloop"])
def test_rows_keep_their_identity_through_any_join(tables, join):
    name, session = filled(tables), tables.db.connect()
    for other in {"hashjoin", "mergejoin", "nestloop"} - {join}:
        session.execute(f"SET enable_{other} = off")
    for table in (name, f"heap.{name}"):
        keys = "(SELECT DISTINCT n * 7 AS n FROM generate_series(1, 30) n) keys"
        session.execute(f"UPDATE {table} SET text = 'joined' FROM {keys} WHERE id = n")
    assert tables.differences(name) == []


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_of_every_density_are_merged(tables, version):
    name = filled(tables, 300_000, version=version, partition_by=[])
    conditions = ["id % 1000 = 0", "id < 70000 AND id % 2 = 0", "id BETWEEN 140000 AND 270000"]
    for table, condition in itertools.product((name, f"heap.{name}"), conditions):
        tables.db.execute(f"DELETE FROM {table} WHERE {condition}")
    sums = "SELECT count(*), sum(id), sum(hashint4(id)) FROM {}"
    left = tables.db.row(sums.format(name))
    assert left == tables.db.row(sums.format(f"heap.{name}"))
    assert [file["record_count"] for file in tables.files(name, DELETES)] == [300_000 - left[0]]


def test_a_file_whose_rows_all_match_is_dropped_unread(tables):
    name = filled(tables)
    (scan,) = tables.db.scans(f"DELETE FROM {name} WHERE part = 1", "ANALYZE, VERBOSE")
    assert scan["Files Read"] == 0
    assert tables.db.execute(f"DELETE FROM {name} WHERE part = 2 AND id > 0").rowcount == 100
    assert [file["partition"] for file in tables.files(name)] == [{"part": 0}]
    assert tables.files(name, DELETES) == []


@pytest.mark.parametrize("version", [2, 3])
def test_a_file_without_rows_left_is_dropped_with_its_deletes(tables, version):
    name = filled(tables, version=version)
    tables.both(name, "DELETE FROM {t} WHERE id % 6 = 0", "DELETE FROM {t} WHERE id % 3 = 0")
    assert (len(tables.files(name)), tables.files(name, DELETES)) == (2, [])


def attach_spec_table(tables, table, declared=""):
    name = next(names)
    open_to_server(table.folder)
    tables.db.create_foreign_table(name, declared, "writable", location=table.folder)
    return name


def test_a_vector_takes_in_the_position_deletes_of_version_2(tables):
    table = SpecTable(tables.location("upgraded"), [field(1, "id", "int")])
    first, second = (table.data([{"id": n} for n in range(at, at + 10)]) for at in (0, 10))
    table.commit(first, second)
    table.commit(table.position_deletes((first, [0, 1]), (second, [0])))
    table.commit(table.equality_deletes([{"id": 2}]))
    table.version = 3
    table.publish()
    name = attach_spec_table(tables, table)
    tables.db.execute(f"DELETE FROM {name} WHERE id = 5")
    left = [n for n in range(20) if n not in (0, 1, 2, 5, 10)]
    assert tables.db.column(f"SELECT id FROM {name} ORDER BY id") == left
    vectors = [file for file in tables.files(name, DELETES) if file["file_format"] == "PUFFIN"]
    assert [file["record_count"] for file in vectors] == [3]


def test_update_copies_what_it_does_not_assign_in_icebergs_own_types(tables):
    fields = [field(1, "id", "int"), field(2, "at", "timestamp_ns"), field(3, "unseen", "string")]
    table = SpecTable(tables.location("exact"), fields, version=3)
    rows = {"id": [1, 2], "at": [1_000_000_001, 2_000_000_002], "unseen": ["a", "b"]}
    table.commit(table.data(pa.table(rows, schema=arrow_table(fields, []).schema)))
    table.evolve([*fields, field(4, "added", "int", default=7)])
    lineage = "".join(
        f", {kind} bigint OPTIONS (metadata_column '{kind}')"
        for kind in ("row_id", "last_updated_sequence_number")
    )
    name = attach_spec_table(tables, table, f"id integer, at timestamp{lineage}")
    for _ in range(2):
        tables.db.execute(f"UPDATE {name} SET id = id * 10 WHERE id > 1")
    second = datetime.datetime(1970, 1, 1, 0, 0, 2)
    assert tables.db.row(f"SELECT * FROM {name} WHERE id > 1") == (200, second, 1, 3)
    (new,) = (file for file in tables.files(name) if file["record_count"] == 1)
    stored = pq.read_table(new["file_path"])
    assert stored["at"].cast(pa.int64()).to_pylist() == [2_000_000_002]
    assert stored.select(["unseen", "added"]).to_pylist() == [{"unseen": "b", "added": 7}]
    tables.db.error(f"UPDATE {name} SET row_id = 5", "428C9", 'metadata column "row_id"')
    tables.db.error(f"INSERT INTO {name} (row_id) VALUES (5)", "428C9", 'metadata column "row_id"')


def test_update_copies_a_variant_byte_for_byte(tables):
    def member(name):
        return pa.field(name, pa.binary(), nullable=False)

    columns = [("id", pa.int32()), ("v", pa.struct([member("metadata"), member("value")]))]
    schema = pa.schema(
        pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})
        for number, (name, kind) in enumerate(columns, 1)
    )
    a_date = {"metadata": b"\x01\x00\x00", "value": b"\x2c\x01\x00\x00\x00"}
    fields = [field(1, "id", "int"), field(2, "v", "variant")]
    table = SpecTable(tables.location("variants"), fields, version=3)
    table.commit(table.data(pa.table({"id": [1], "v": [a_date]}, schema=schema)))
    name = attach_spec_table(tables, table)
    assert tables.db.value(f"UPDATE {name} SET id = 2 RETURNING v") == "1970-01-02"
    (file,) = tables.files(name)
    assert pq.read_table(file["file_path"])["v"].to_pylist() == [a_date]


def copy_in(db, table, rows):
    with db.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def test_triggers_see_and_change_rows(tables):
    name = filled(tables)
    tables.db.execute(
        """CREATE TABLE seen (tab text, what text, total bigint);
        CREATE FUNCTION before() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF coalesce(NEW.id, OLD.id) % 2 = 0 THEN RETURN NULL; END IF;
            IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
            NEW.text := TG_OP; RETURN NEW;
        END $$;
        CREATE FUNCTION after() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            EXECUTE format('INSERT INTO seen SELECT %L, %L, sum(id) FROM %s',
                TG_TABLE_SCHEMA, concat(TG_OP, OLD, NEW), TG_RELID::regclass);
            RETURN NULL;
        END $$"""
    )
    events = "INSERT OR UPDATE OR DELETE ON {t}"
    for table in (name, f"heap.{name}"):
        on = events.replace("{t}", table)
        tables.db.execute(
            f"CREATE TRIGGER a BEFORE {on} FOR EACH ROW EXECUTE FUNCTION before();"
            f"CREATE TRIGGER b AFTER {on} FOR EACH ROW EXECUTE FUNCTION after();"
            f"CREATE TRIGGER c AFTER {on} EXECUTE FUNCTION after()"
        )
        copy_in(tables.db, table, [(601, 1, "a"), (602, 1, "b")])
    tables.both(
        name,
        "INSERT INTO {t} VALUES (501, 1), (502, 2) RETURNING *",
        "UPDATE {t} SET id = id + 1000 WHERE id < 5 RETURNING *",
        "DELETE FROM {t} WHERE id BETWEEN 10 AND 13",
    )
    seen = "SELECT what, total FROM seen WHERE tab = %s ORDER BY 1, 2"
    assert tables.db.query(seen, ["public"]) == tables.db.query(seen, ["heap"]) != []


def test_a_write_that_fails_in_a_function_is_forgotten(tables):
    name = filled(tables)
    tables.db.execute(
        f"""CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM 1 / 0; END';
        CREATE TRIGGER fails AFTER INSERT ON {name} EXECUTE FUNCTION fail();
        CREATE FUNCTION add() RETURNS int LANGUAGE sql AS 'INSERT INTO {name} VALUES (0); SELECT 1';
        DO $$ DECLARE n integer; BEGIN
            BEGIN n := add(); EXCEPTION WHEN division_by_zero THEN NULL; END;
            ASSERT (SELECT min(id) FROM {name}) = 1;
        END $$"""
    )
    assert tables.differences(name) == []


def test_a_row_cannot_be_changed_twice_by_one_statement(tables):
    name = filled(tables)
    twice = f"WITH a AS (DELETE FROM {name} WHERE id = 1) UPDATE {name} SET text = '' WHERE id = 1"
    tables.db.error(twice, "27000", "already changed")
    assert tables.differences(name) == []


def test_duplicates_are_deleted_by_file_and_position_but_not_by_ctid(tables):
    db, name = tables.db, filled(tables, 9)
    db.execute(f"INSERT INTO {name} SELECT * FROM {name}")
    db.execute(f"CREATE TABLE above (); ALTER FOREIGN TABLE {name} INHERIT above")
    for statement in (
        f"DELETE FROM {name} WHERE ctid NOT IN (SELECT min(ctid) FROM {name} GROUP BY id)",
        f"WITH d AS (DELETE FROM {name} a USING {name} b WHERE a.ctid < b.ctid) SELECT",
        "DELETE FROM above WHERE ctid IN (SELECT ctid FROM above LIMIT 1)",
    ):
        db.error(statement, "0A000", "ctid does not identify a row")
    place = "file text OPTIONS (metadata_column 'file'), pos bigint OPTIONS (metadata_column 'pos')"
    tables.attach("placed", name, f"id integer, {place}")
    db.execute(
        "DELETE FROM placed a USING placed b"
        " WHERE a.id = b.id AND (a.file, a.pos) < (b.file, b.pos)"
    )
    assert tables.differences(name) == []


def test_rows_are_routed_and_moved_into_foreign_partitions(tables):
    db = tables.db
    tables.create("cold", COLUMNS, declared="text text, id integer, part integer")
    db.execute(
        """CREATE TABLE parent (id integer, part integer, text text) PARTITION BY RANGE (id);
        CREATE TABLE hot PARTITION OF parent FOR VALUES FROM (100) TO (MAXVALUE);
        ALTER TABLE parent ATTACH PARTITION cold FOR VALUES FROM (MINVALUE) TO (100);
        INSERT INTO parent VALUES (1, 0, 'a'), (101, 0, 'b')"""
    )
    copy_in(db, "parent", [(2, 0, "c"), (102, 1, "d")])
    db.execute("UPDATE parent SET id = id % 100 + 10 WHERE part = 0")
    assert db.query("DELETE FROM parent WHERE id IN (12, 102) RETURNING text") == [("c",), ("d",)]
    assert db.query("SELECT id, text FROM cold ORDER BY text") == [(11, "a"), (11, "b")]
    db.error("UPDATE parent SET id = 500", "23514", "partition constraint")
    db.error("INSERT INTO cold (id) VALUES (500)", "23514", "partition constraint")
    db.error("INSERT INTO parent VALUES (1) ON CONFLICT DO NOTHING", "0A000", "ON CONFLICT")


def test_a_parents_policies_check_the_rows_that_are_written(tables):
    db = tables.db
    tables.create("guarded", COLUMNS)
    tenant = db.create_role("tenant")
    db.execute(
        """CREATE TABLE shared (LIKE guarded) PARTITION BY RANGE (id);
        CREATE TABLE recent PARTITION OF shared FOR VALUES FROM (100) TO (MAXVALUE);
        ALTER TABLE shared ATTACH PARTITION guarded DEFAULT;
        ALTER TABLE shared ENABLE ROW LEVEL SECURITY;
        CREATE POLICY sees ON shared FOR SELECT USING (true);
        CREATE POLICY adds ON shared FOR INSERT WITH CHECK (part = 1);
        CREATE POLICY changes ON shared FOR UPDATE USING (true) WITH CHECK (part = 2);
        GRANT ALL ON shared TO tenant"""
    )
    tenant.execute("INSERT INTO shared VALUES (1, 1), (101, 1)")
    for statement in [
        "INSERT INTO shared VALUES (2, 2)",
        "UPDATE shared SET text = 'in place' WHERE id = 1",
        "UPDATE shared SET id = 3 WHERE id = 101",
    ]:
        tenant.error(statement, "42501", "row-level security")
    merge = "MERGE INTO shared USING (VALUES (4)) v (n) ON id = 500"
    tenant.error(f"{merge} WHEN NOT MATCHED THEN INSERT VALUES (n, 2)", "0A000", "MERGE")
    tenant.execute("UPDATE shared SET id = id % 100 + part, part = 2")
    assert db.query("SELECT id, part FROM guarded") == [(2, 2), (2, 2)]


def test_the_foreign_tables_own_constraints_and_generated_columns_hold(tables):
    declared = "id integer CHECK (id > 0), part integer GENERATED ALWAYS AS (id * 2) STORED"
    tables.create("checked", COLUMNS, declared=declared)
    tables.db.execute("INSERT INTO checked VALUES (1); UPDATE checked SET id = 4")
    tables.db.error("INSERT INTO checked VALUES (0)", "23514")
    tables.db.error("UPDATE checked SET id = 0", "23514")
    assert tables.db.query("SELECT * FROM checked") == [(4, 8)]


def commands(name):
    return [
        f"INSERT INTO {name} DEFAULT VALUES",
        f"DELETE FROM {name}",
        f"TRUNCATE {name}",
    ]


def is_insertable(db, name):
    table = "FROM information_schema.tables WHERE table_schema = 'public' AND table_name = %s"
    return db.value(f"SELECT is_insertable_into {table}", [name]) == "YES"


def test_what_cannot_be_written_is_refused_by_name(tables):
    db, name = tables.db, filled(tables)
    snapshot = db.value(f"SELECT snapshot_id FROM iceberg_snapshots('{name}')")
    tables.attach("locked", name, updatable="false")
    tables.attach("pinned", name, snapshot_id=snapshot)
    tables.create("old", COLUMNS, version=1)
    db.execute(f"SELECT iceberg_create_metadata_views('{name}', '{{refs}}')")
    refusals = {
        "locked": ("55000", '"updatable"'),
        "pinned": ("55000", '"snapshot_id"'),
        "old": ("0A000", "version 1"),
        f'"{name}$refs"': ("42809", "metadata view"),
    }
    for table, refusal in refusals.items():
        for command in commands(table):
            db.error(command, *refusal)
    assert [is_insertable(db, t) for t in (name, "locked", f"{name}$refs")] == [True, False, False]
    db.error(f"INSERT INTO {name} VALUES (1) ON CONFLICT DO NOTHING", "0A000", "ON CONFLICT")
    traveller = db.connect()
    traveller.execute(f"SET iceberg_fdw.snapshot = '{snapshot}'")
    for command in [*commands(name), f"UPDATE {name} SET id = 0"]:
        traveller.error(command, match="time travel")
    assert tables.differences(name) == []


def test_explain_writes_nothing(tables):
    name = filled(tables)
    before = tables.metadata_file(name)
    assert f"Update on {name}" in tables.db.explain(f"UPDATE {name} SET id = 0")
    assert f"Insert on {name}" in tables.db.explain(f"INSERT INTO {name} VALUES (0)")
    assert tables.metadata_file(name) == before


def test_local_files_take_pg_write_server_files(db, tmp_path):
    tables = WritableTables(db, tmp_path)
    tables.create("t", COLUMNS)
    owner = db.create_role("ingest", "IN ROLE pg_read_server_files")
    db.execute("ALTER SERVER writable OWNER TO ingest; ALTER FOREIGN TABLE t OWNER TO ingest")
    owner.error("INSERT INTO t VALUES (1)", "42501", "pg_write_server_files")
    db.execute("GRANT pg_write_server_files TO ingest")
    owner.execute("INSERT INTO t VALUES (1)")
    assert db.column("SELECT id FROM t") == [1]


def test_a_large_file_reaches_s3_in_parts_and_is_updated_there(db, lake):
    table = lake.create_table("sales.blobs", pa.schema({"id": pa.int64(), "raw": pa.binary()}))
    append(table, [{"id": 0}])
    lake.attach(db, "sales.blobs", updatable="true")
    piece = "sha512((n * 1000 + k)::text::bytea)"
    noise = f"(SELECT string_agg({piece}, '') FROM generate_series(1, 100) k)"
    db.execute(f"INSERT INTO sales.blobs SELECT n, {noise} FROM generate_series(1, 3000) n")
    assert any("partNumber=2" in request.target for request in lake.s3.requests)
    db.execute("UPDATE sales.blobs SET id = -id WHERE id IN (0, 2999)")
    rows = table.refresh().scan("id <= 0").to_arrow().sort_by("id").to_pylist()
    assert [(row["id"], len(row["raw"] or b"")) for row in rows] == [(-2999, 6400), (0, 0)]
