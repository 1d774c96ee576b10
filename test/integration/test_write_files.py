"""The files that a write makes: their layout, metrics, order, sizes and number."""

import json
import math

import pyarrow.parquet as pq
import pytest

from support import sanitizers
from support.writable import WritableTables

NUMBERED = {"id": "long", "text": "string"}


@pytest.fixture(scope="module")
def tables(module_db, make_folder):
    return WritableTables(module_db, make_folder("files"))


def numbered(count, text="md5(n::text)"):
    return f"INSERT INTO {{t}} SELECT n, {text} FROM generate_series(1, {count}) n"


def footer(tables, name):
    (file,) = tables.files(name)
    return pq.read_metadata(file["file_path"])


def test_a_file_has_ids_dictionaries_statistics_and_page_indexes(tables):
    tables.create("layout", NUMBERED, properties={"write.parquet.row-group-limit": 45000})
    tables.both("layout", numbered(50000, "'kind ' || n % 3"))
    metadata, (file,) = footer(tables, "layout"), tables.files("layout")
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    assert [group.num_rows for group in groups] == [45000, 5000]
    assert file["split_offsets"] == [group.column(0).data_page_offset for group in groups]
    assert [f.metadata[b"PARQUET:field_id"] for f in metadata.schema.to_arrow_schema()] == [
        b"1",
        b"2",
    ]
    distinct, repeated = groups[0].column(0), groups[0].column(1)
    assert (distinct.has_dictionary_page, repeated.has_dictionary_page) == (False, True)
    assert (distinct.statistics.min, distinct.statistics.max) == (1, 45000)
    assert distinct.compression == "ZSTD"
    assert distinct.has_column_index and distinct.has_offset_index
    (scan,) = tables.db.scans("SELECT * FROM layout WHERE id = 30000", "ANALYZE, VERBOSE")
    assert (scan["Row Groups Pruned"], scan["Rows in Skipped Pages"]) == (1, 25000)
    pq.read_table(file["file_path"], page_checksum_verification=True)


def test_a_full_dictionary_gives_way_to_plain_pages(tables):
    properties = {"write.parquet.dict-size-bytes": 20000, "write.parquet.page-row-limit": 1000}
    tables.create("fallback", NUMBERED, properties=properties)
    tables.both("fallback", numbered(20000, "md5((n / 10)::text)"))
    chunk = footer(tables, "fallback").row_group(0).column(1)
    assert 0 < chunk.data_page_offset - chunk.dictionary_page_offset < 20000
    assert tables.db.value("SELECT count(*) FROM fallback WHERE text = md5('1999')") == 10


@pytest.mark.parametrize("codec", ["snappy", "gzip", "brotli", "lz4", "uncompressed"])
def test_the_table_chooses_the_codec(tables, codec):
    properties = {"write.parquet.compression-codec": codec, "write.parquet.compression-level": 5}
    tables.create(codec, NUMBERED, properties=properties)
    tables.both(codec, numbered(100))
    assert footer(tables, codec).row_group(0).column(0).compression.startswith(codec.upper())
    stored = pq.read_table(tables.files(codec)[0]["file_path"])
    assert stored["id"].to_pylist() == list(range(1, 101))


def test_a_bloom_filter_prunes_what_bounds_cannot(tables):
    properties = {"write.parquet.bloom-filter-enabled.column.text": "true"}
    tables.create(
        "bloom", NUMBERED, properties=properties | {"write.parquet.row-group-limit": 1000}
    )
    tables.both("bloom", numbered(5000))
    (scan,) = tables.db.scans("SELECT * FROM bloom WHERE text = md5('2500')", "ANALYZE, VERBOSE")
    assert (scan["Actual Rows"], scan["Row Groups Pruned"]) == (1, 4)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("write.parquet.compression-codec", "lzo"),
        ("write.parquet.page-size-bytes", "0"),
        ("write.target-file-size-bytes", "1GB"),
        ("write.metadata.metrics.default", "truncate(0)"),
    ],
)
def test_a_bad_property_is_named_by_the_statement(tables, key, value):
    name = key.replace(".", "_").replace("-", "_")
    tables.create(name, NUMBERED, properties={key: value})
    tables.db.execute("BEGIN")
    tables.db.error(f"INSERT INTO {name} VALUES (1)", "22023", key)
    tables.db.execute("ROLLBACK")


def test_metrics_follow_the_tables_modes(tables):
    columns = dict.fromkeys(["cut", "whole", "counted", "silent", "last"], "string")
    columns |= {"real": "double", "s": {"x": "int"}}
    modes = {"whole": "full", "counted": "counts", "silent": "none", "last": "truncate(1)"}
    properties = {f"write.metadata.metrics.column.{name}": mode for name, mode in modes.items()}
    tables.create("metrics", columns, properties=properties)
    text = "repeat('é', 15) || U&'\\D7FF' || 'z'"
    tables.both(
        "metrics",
        f"""INSERT INTO {{t}} SELECT {text}, {text}, 'a', 'a', U&'\\+10FFFF' || 'z',
            r::float8, s::jsonb
        FROM (VALUES ('NaN', '{{"x": 4}}'), ('NaN', NULL), ('NaN', NULL), ('0', NULL)) v (r, s)""",
    )
    (file,) = tables.files("metrics")
    assert file["value_counts"] == dict.fromkeys(["1", "2", "3", "5", "6", "8"], 4)
    assert (file["nan_value_counts"], file["null_value_counts"]["8"]) == ({"6": 3}, 3)
    whole, numbers = "é" * 15 + "\ud7ffz", {"6": "0", "8": "4"}
    assert file["lower_bounds"] == {"1": whole[:16], "2": whole, "5": "\U0010ffff"} | numbers
    assert file["upper_bounds"] == {"1": whole[:15] + "\ue000", "2": whole} | numbers
    assert not footer(tables, "metrics").row_group(0).column(5).statistics.has_min_max


def test_files_are_rolled_at_the_target_size(tables):
    tables.create("rolled", NUMBERED, properties={"write.target-file-size-bytes": 300_000})
    tables.both("rolled", numbered(60000))
    *full, _ = (file["file_size_in_bytes"] for file in tables.files("rolled"))
    assert len(full) >= 2
    assert all(200_000 < size < 360_000 for size in full)


def test_rows_are_in_the_tables_sort_order(tables):
    columns = {"id": "long", "text": "binary", "s": {"x": "double"}}
    order = ["truncate[100](id) desc nulls-last", "text", "s.x desc"]
    tables.create("ordered", columns, sorted_by=order)
    tables.db.execute("SET maintenance_work_mem = '1MB'")
    tables.both(
        "ordered",
        """INSERT INTO {t} SELECT nullif(n * 7919 % 1000 - 500, 3),
            (ARRAY['', '\\x00', '\\x0000', '\\x0001', '\\xff', NULL]::bytea[])[n % 6 + 1],
            jsonb_build_object('x', (ARRAY['NaN', n, -n, -0.5, NULL]::float8[])[n % 5 + 1])
        FROM generate_series(1, 20000) n""",
    )
    tables.db.execute("RESET maintenance_work_mem")
    assert tables.files("ordered")[0]["sort_order_id"] == 1
    keys = "SELECT floor(id / 100.0), text, (s->>'x')::float8 FROM"
    in_order = tables.db.text(
        f"{keys} heap.ordered ORDER BY 1 DESC NULLS LAST, 2 NULLS FIRST, 3 DESC"
    )
    assert tables.db.text(f"{keys} ordered") == in_order


def test_thousands_of_partitions_get_one_file_each_in_bounded_memory(tables):
    tables.create("spread", {"id": "long", "part": "int"}, partition_by=["part"])
    session = tables.db.connect()
    session.execute("SET maintenance_work_mem = '1MB'; SELECT * FROM spread")

    def peak_megabytes():
        with open(f"/proc/{session.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024

    before = peak_megabytes()
    session.execute("INSERT INTO spread SELECT n, n % 2000 FROM generate_series(1, 100000) n")
    # A sanitizer holds on to freed memory.
    assert peak_megabytes() - before < (256 if sanitizers.IS_WANTED else 64)
    counts = "SELECT count(*), min(record_count), max(record_count) FROM iceberg_files('spread')"
    assert tables.db.row(counts) == (2000, 50, 50)
    assert tables.db.column("SELECT id FROM spread WHERE part = 1999") == [
        *range(1999, 100000, 2000)
    ]


def test_partition_values_of_any_kind(tables):
    columns = {"text": "string", "real": "double", "s": {"raw": "binary"}, "key": "uuid"}
    tables.create("odd", columns, partition_by=["text", "real", "truncate[1](s.raw)", "key"])
    tables.both(
        "odd",
        """INSERT INTO {t} VALUES ('../../x', 'NaN', '{"raw": "\\\\x00ff"}', md5('')::uuid),
            (repeat('雪', 500), '-0', '{"raw": null}', NULL), ('', 0, NULL, NULL)""",
    )
    files = tables.files("odd")
    assert {str(path) for path in tables.stored_files("odd")} == {f["file_path"] for f in files}
    assert "\\x00" in [file["partition"]["truncate_1_s_raw"] for file in files]
    assert math.isnan(tables.db.value("SELECT real FROM odd WHERE text = '../../x'"))


def test_a_partition_value_must_fit_its_type(tables):
    tables.create("edge", {"n": "int"}, partition_by=["truncate[10](n)"])
    tables.db.error("INSERT INTO edge VALUES (-2147483648)", "22003", 'column "n"')


def test_an_unknown_transform_is_refused_in_a_spec_and_ignored_in_an_order(tables):
    tables.create("zspec", NUMBERED, partition_by=["zorder(id)"])
    tables.db.error("INSERT INTO zspec VALUES (1)", "0A000", 'partition field "zorder_id"')
    tables.create("zorder", NUMBERED, sorted_by=["zorder(id)"])
    tables.both("zorder", numbered(3))
    assert tables.files("zorder")[0]["sort_order_id"] == 0


def test_the_table_chooses_where_files_go(tables):
    folder = tables.location("placed") / "elsewhere"
    properties = {"write.data.path": folder, "write.object-storage.enabled": "true"}
    tables.create("placed", NUMBERED, partition_by=["id"], properties=properties)
    tables.both("placed", numbered(1))
    (path,) = folder.glob("[01]*/[01]*/[01]*/[01]*/id=1/*.parquet")
    assert tables.files("placed")[0]["file_path"] == str(path)


def test_a_reference_system_reaches_the_file(tables):
    tables.create("places", {"g": "geography(srid:4269, karney)"}, version=3)
    tables.both("places", "INSERT INTO {t} VALUES (NULL)")
    kind = json.loads(footer(tables, "places").schema.column(0).logical_type.to_json())
    assert (kind["crs"], kind["algorithm"]) == ("srid:4269", "karney")


def test_a_transactions_small_inserts_share_a_file(tables):
    tables.create("batch", NUMBERED)
    with tables.db.connection.transaction():
        for number in range(200):
            tables.db.execute(f"INSERT INTO batch VALUES ({number}, 'x')")
        assert tables.stored_files("batch") == set()
    assert [file["record_count"] for file in tables.files("batch")] == [200]


def test_held_rows_obey_reads_and_savepoints(tables):
    tables.create("held", {"id": "int"})
    db = tables.db
    db.execute("BEGIN; INSERT INTO held VALUES (1); SAVEPOINT a; INSERT INTO held VALUES (2)")
    assert sorted(db.column("SELECT id FROM held")) == [1, 2]
    db.execute("INSERT INTO held VALUES (3); ROLLBACK TO a; INSERT INTO held VALUES (4); RELEASE a")
    db.execute("DECLARE c CURSOR FOR SELECT id FROM held; INSERT INTO held VALUES (5)")
    assert sorted(db.column("FETCH ALL c")) == [1, 4]
    db.execute("SAVEPOINT b; INSERT INTO held VALUES (6); ROLLBACK TO b; COMMIT")
    assert sorted(db.column("SELECT id FROM held")) == [1, 4, 5]
    assert len(tables.stored_files("held")) == len(tables.files("held"))


def test_a_stable_function_sees_the_held_rows_of_earlier_statements_only(tables):
    tables.create("steady", {"id": "int"})
    tables.db.execute(
        """CREATE FUNCTION put() RETURNS int LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO steady VALUES (2); RETURN 2; END';
        CREATE FUNCTION seen() RETURNS int[] STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN ARRAY(SELECT id FROM steady); END'"""
    )
    with tables.db.connection.transaction():
        tables.db.execute("INSERT INTO steady VALUES (1)")
        assert tables.db.row("SELECT put(), seen()") == (2, [1])
        for _ in range(5):
            tables.db.execute("SELECT put()")
    assert sorted(file["record_count"] for file in tables.files("steady")) == [1, 1, 5]


def test_rows_of_released_savepoints_share_a_file(tables):
    tables.create("released", {"id!": "int"})
    tables.db.execute(
        """DO $$ BEGIN FOR n IN 1..300 LOOP
            BEGIN
                INSERT INTO released VALUES (n);
                PERFORM 1 / (n % 3);
            EXCEPTION WHEN division_by_zero THEN NULL;
            END;
        END LOOP; END $$"""
    )
    assert len(tables.files("released")) == 1
    kept = [n for n in range(300) if n % 3]
    assert tables.db.column("SELECT id FROM released ORDER BY id") == kept


def test_held_rows_are_written_once_they_are_many(tables):
    tables.create("many", NUMBERED)
    with tables.db.connection.transaction():
        for number in range(12):
            tables.db.execute(f"INSERT INTO many VALUES ({number}, repeat('x', 3000000))")
        assert len(tables.stored_files("many")) == 1
    assert tables.db.column("SELECT id FROM many ORDER BY id") == list(range(12))
