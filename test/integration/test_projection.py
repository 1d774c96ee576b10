"""Fields that a file lacks or spells differently, and the metadata columns."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.spec_table import SpecTable, arrow_table, field, list_of, map_of, struct_of

ID = field(1, "id", "long")

# A type, a default in the specification's JSON form, and PostgreSQL's output.
DEFAULTS = [
    ("boolean", False, "f"),
    ("int", -34, "-34"),
    ("long", -(2**63), "-9223372036854775808"),
    ("float", 0.1, "0.1"),
    ("double", 1e300, "1e+300"),
    ("decimal(30,2)", "2E+20", "200000000000000000000.00"),
    ("decimal(4,2)", "-14.20", "-14.20"),
    ("date", "1969-02-28", "1969-02-28"),
    ("time", "22:31", "22:31:00"),
    ("timestamp", "2017-11-16T22:31:08.123456", "2017-11-16 22:31:08.123456"),
    ("timestamptz_ns", "2017-11-16T22:31:08.123456789+00:00", "2017-11-16 22:31:08.123456+00"),
    ("string", "größe", "größe"),
    ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
    ("binary", "000102FF", "\\x000102ff"),
    (list_of(101, "int"), [1, None], "{1,NULL}"),
    (map_of(102, "string", "int"), {"keys": ["a"], "values": [1]}, '{"a": 1}'),
    (struct_of(field(104, "x", "int", 5), field(105, "y", "int")), {}, '{"x": 5, "y": null}'),
    (struct_of(field(106, "x", "int", 5)), None, None),
]


def test_old_files_read_a_new_field_as_its_default(db, tmp_path):
    table = SpecTable(tmp_path / "t", [ID], version=3)
    table.commit(table.data([{"id": i} for i in range(5000)]))
    added = [field(i + 2, f"c{i}", kind, default) for i, (kind, default, _) in enumerate(DEFAULTS)]
    table.evolve([ID, *added])
    table.attach(db)
    outputs = [output for _, _, output in DEFAULTS]
    assert db.text("SELECT * FROM t WHERE id = 4999") == [("4999", *outputs)]
    assert db.value("SELECT count(*) FROM t WHERE c1 = -34 AND c11 IS NOT NULL") == 5000
    assert db.value("SELECT count(*) FROM t WHERE c1 IS NULL") == 0


def test_a_default_fills_a_field_at_depth_but_no_stored_null(db, tmp_path):
    def schema(*members):
        return [field(1, "items", list_of(2, struct_of(*members)))]

    table = SpecTable(tmp_path / "t", schema(field(3, "a", "int")), version=3)
    table.commit(table.data([{"items": [{"a": 1}, None]}]))
    table.commit(table.data(arrow_table(schema(field(4, "a", "int")), [{"items": [{"a": None}]}])))
    table.evolve(schema(field(4, "a", "int", 9)))
    table.attach(db)
    assert db.column("SELECT items FROM t") == [[{"a": 9}, None], [{"a": None}]]


def test_a_malformed_default_is_an_error(db, tmp_path):
    table = SpecTable(tmp_path / "t", [ID], version=3)
    table.commit(table.data([{"id": 1}]))
    table.evolve([ID, field(2, "day", "date", "2023-02-30")])
    table.attach(db)
    db.error("SELECT * FROM t", "XX001", match='default of field "day"')


def test_identity_values_come_from_the_manifest(db, tmp_path):
    fields = [ID, field(2, "n", "int", 7), field(3, "flag", "boolean"), field(4, "s", "string")]
    table = SpecTable(tmp_path / "t", fields, version=3)
    for i, values in enumerate([(0, False, ""), (None, None, None)]):
        partition = dict(zip(("n", "flag", "s"), values, strict=True))
        table.commit(table.data(arrow_table([ID], [{"id": i}]), partition))
    table.attach(db)
    assert db.query("SELECT * FROM t") == [(0, 0, False, ""), (1, None, None, None)]
    assert db.column("SELECT id FROM t WHERE n = 0 AND NOT flag AND s = ''") == [0]


def test_files_without_ids_need_the_name_mapping(db, tmp_path):
    point = struct_of(field(4, "x", "long"), field(5, "unmapped", "int"))
    table = SpecTable(tmp_path / "t", [ID, field(2, "points", list_of(3, point))])
    data = table.data(pa.table({"pts": [[{"unmapped": 1, "old_x": 2}]], "key": [3]}))
    table.commit(data)
    table.attach(db)
    assert data["file_path"] in db.error("SELECT * FROM t", "HV005", match="name mapping")

    element = {"field-id": 3, "names": ["element"], "fields": [{"field-id": 4, "names": ["old_x"]}]}
    mapping = [
        {"field-id": 1, "names": ["id", "key"]},
        {"field-id": 2, "names": ["pts"], "fields": [element]},
    ]
    table.properties["schema.name-mapping.default"] = json.dumps(mapping)
    table.publish()
    assert db.row("SELECT * FROM t") == (3, [{"x": 2, "unmapped": None}])


def test_a_mapping_from_before_the_ids_were_assigned_is_matched_by_name(db, tmp_path):
    table = SpecTable(
        tmp_path / "t", [field(1, "s", struct_of(field(3, "x", "long"))), field(2, "n", "long")]
    )
    depth_first = [
        {"field-id": 1, "names": ["s"], "fields": [{"field-id": 2, "names": ["x"]}]},
        {"field-id": 3, "names": ["n"]},
    ]
    table.properties["schema.name-mapping.default"] = json.dumps(depth_first)
    table.commit(table.data(pa.table({"s": [{"x": 1}], "n": [2]})))
    table.attach(db)
    assert db.row("SELECT * FROM t") == ({"x": 1}, 2)


def test_metrics_of_a_column_that_the_mapping_hides_prune_no_nulls(db, warehouse):
    table = warehouse.create_table("s.t", pa.schema({"a": pa.int64(), "b": pa.int64()}))
    pq.write_table(pa.table({"a": [1], "b": [2]}), path := warehouse.path / "imported.parquet")
    table.add_files([str(path)])
    mapping = json.dumps([{"field-id": 1, "names": ["a"]}])
    table.transaction().set_properties(
        {"schema.name-mapping.default": mapping}
    ).commit_transaction()
    warehouse.attach(db, "s.t")
    assert db.query("SELECT * FROM s.t WHERE b IS NULL") == [(1, None)]


def test_columns_match_by_exact_name_first(db, tmp_path):
    names = ["Id", "id", "Größe", "Twin", "TWIN"]
    table = SpecTable(tmp_path / "t", [field(i + 1, n, "int") for i, n in enumerate(names)])
    table.commit(table.data([{name: i for i, name in enumerate(names)}]))
    again = "again int OPTIONS (column_name 'Id'), by_id int OPTIONS (field_id '5')"
    table.attach(db, "t", f'id int, "GRößE" int, twin int, {again}')
    assert db.row('SELECT id, "GRößE", again, by_id FROM t') == (1, 2, 0, 4)
    db.error("SELECT twin FROM t", "42703", match='no single field named "twin"')


@pytest.fixture
def with_metadata_columns(db, tmp_path):
    table = SpecTable(tmp_path / "t", [ID, field(2, "region", "string")], version=3)
    kinds = {"file": "text", "pos": "bigint", "partition": "jsonb", "snapshot_id": "bigint"}
    kinds |= {"row_id": "bigint", "last_updated_sequence_number": "bigint"}
    columns = [
        f"\"{name}\" {kind} OPTIONS (metadata_column '{name}')" for name, kind in kinds.items()
    ]
    table.attach(db, "t", ", ".join(["id bigint", *columns]))
    return table


def test_metadata_columns(db, with_metadata_columns):
    table = with_metadata_columns
    first = table.data([{"id": i} for i in range(10_000)], {"region": "eu"}, row_group_size=3000)
    table.commit(first)
    second = table.data([{"id": -1}])
    table.commit(second, table.position_deletes((first, [9000])))
    assert db.query("SELECT * FROM t WHERE id IN (-1, 9000, 9001)") == [
        (9001, first["file_path"], 9001, {"region": "eu"}, 1, 9001, 1),
        (-1, second["file_path"], 0, {}, 2, 10_000, 2),
    ]
    assert db.column("SELECT id FROM t WHERE pos = 0 AND snapshot_id = 1") == [0]


def test_rewritten_rows_keep_their_lineage(db, with_metadata_columns):
    table = with_metadata_columns
    table.version = 2
    table.commit(table.data([{"id": 0}]))
    table.version = 3
    stored = [ID, field(2147483540, "r", "long"), field(2147483539, "s", "long")]
    rows = [{"id": 1, "r": 70, "s": 1}, {"id": 2, "r": 71}, {"id": 3}]
    table.commit(table.data(arrow_table(stored, rows)))
    assert db.query("SELECT id, row_id, last_updated_sequence_number FROM t") == [
        (0, None, None),
        (1, 70, 1),
        (2, 71, 2),
        (3, 2, 2),
    ]


@pytest.mark.parametrize(
    ("change", "named"),
    [({"key_metadata": b"k"}, "encrypted"), ({"file_format": "LANCE"}, "LANCE")],
)
def test_unsupported_files_are_refused_by_name(db, tmp_path, change, named):
    table = SpecTable(tmp_path / "t", [ID])
    table.commit(data := table.data([{"id": 1}]) | change)
    table.attach(db)
    assert data["file_path"] in db.error("SELECT * FROM t", "0A000", match=named)


@pytest.mark.parametrize("stored", ["decimal(9,0)", "int"])
def test_a_wide_decimal_that_a_file_holds_as_int32(db, tmp_path, stored):
    """Parquet's statistics for it are little-endian, unlike Iceberg's bounds for a decimal."""
    numbers = [-256, -1, 1, 255, 256, 65536]
    table = SpecTable(tmp_path / "t", [field(1, "v", "decimal(38,0)")])
    rows = arrow_table([field(1, "v", stored)], [{"v": n} for n in numbers])
    file = table.data(rows, row_group_size=1, store_decimal_as_integer=True)
    assert pq.ParquetFile(file["file_path"]).schema.column(0).physical_type == "INT32"
    table.commit(file)
    table.attach(db)
    assert db.column("SELECT v FROM t ORDER BY v") == numbers
    for condition, expected in [("= 256", [256]), ("< 0", [-256, -1]), ("> 1e20", [])]:
        assert db.column(f"SELECT v FROM t WHERE v {condition} ORDER BY v") == expected
    assert db.scans("SELECT v FROM t WHERE v = 256")[0]["Row Groups Pruned"] == 5
