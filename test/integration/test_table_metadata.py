"""Metadata files: their versions and variations, what is refused, and how columns match."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType, StringType

from support.table_files import TableFiles
from support.warehouse import append

IDS = "SELECT id FROM s.t ORDER BY id"
CORRUPT, UNSUPPORTED = "XX001", "0A000"


@pytest.fixture
def table(warehouse):
    table = warehouse.create_table("s.t", {"id": [1], "name": ["a"]})
    append(table, {"id": [2], "name": ["b"]})
    return table


@pytest.fixture
def files(table):
    return TableFiles(table)


def declare(db, warehouse):
    """Attaches the table without reading it."""
    warehouse.attach(db)
    db.create_foreign_table("s.t", "id bigint, name text")


@pytest.mark.parametrize("spelling", [-1, None, "absent"])
def test_no_current_snapshot_is_an_empty_table(db, warehouse, files, spelling):
    with files.edit_metadata() as metadata:
        metadata.update({"current-snapshot-id": spelling, "refs": {}})
        if spelling == "absent":
            del metadata["current-snapshot-id"], metadata["refs"]
    warehouse.attach(db, "s.t")
    assert db.column(IDS) == []
    assert db.value("SELECT count(*) FROM iceberg_snapshots('s.t')") == 2
    for view in ("files", "partitions", "manifests", "refs"):
        assert db.query(f"SELECT * FROM iceberg_{view}('s.t')") == []


def test_current_snapshot_need_not_be_the_newest(db, warehouse, table):
    table.manage_snapshots().rollback_to_snapshot(table.snapshots()[0].snapshot_id).commit()
    warehouse.attach(db, "s.t")
    assert db.column(IDS) == [1]


@pytest.mark.parametrize(
    "encode",
    [
        gzip.compress,
        lambda text: gzip.compress(text[:100]) + gzip.compress(text[100:]),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True).encode(),
        lambda text: text.replace(b"/", rb"\/").replace(b'"snapshots"', rb'"sn\u0061pshots"'),
    ],
    ids=["gzip", "gzip in two members", "byte-order mark", "sorted and indented", "escapes"],
)
def test_spellings_of_the_file(db, warehouse, files, encode):
    files.metadata.write_bytes(encode(files.metadata.read_bytes()))
    warehouse.attach(db, "s.t")
    assert db.column(IDS) == [1, 2]


def test_snapshot_id_past_63_bits_wraps_around(db, warehouse, table, files):
    text = files.metadata.read_text()
    written = f'id":{table.current_snapshot().snapshot_id}'
    files.metadata.write_text(text.replace(written, f'id":{2**64 - 5}'))
    warehouse.attach(db, "s.t")
    assert db.column(IDS) == [1, 2]
    assert db.value("SELECT snapshot_id FROM iceberg_refs('s.t')") == -5


def test_oldest_form_of_version_1(db, warehouse):
    rows = {"id": [1, 2], "name": ["a", "b"]}
    table = warehouse.create_table("s.t", rows, ["name"], {"format-version": "1"})
    with TableFiles(table).edit_metadata() as metadata:
        snapshot = metadata["snapshots"][0]
        oldest = {
            "format-version": 1,
            "location": metadata["location"],
            "last-updated-ms": 0,
            "schema": {"type": "struct", "fields": metadata["schemas"][0]["fields"]},
            "partition-spec": [{"name": "name", "transform": "identity", "source-id": 2}],
            "default-spec-id": metadata["default-spec-id"],
            "current-snapshot-id": snapshot["snapshot-id"],
            "snapshots": [
                {k: snapshot[k] for k in ("snapshot-id", "timestamp-ms", "manifest-list")}
            ],
        }
        metadata.clear()
        metadata.update(oldest)
    warehouse.attach(db, "s.t")
    assert db.column("SELECT id FROM s.t WHERE name = 'b'") == [2]
    assert db.scans("SELECT id FROM s.t WHERE name = 'b'")[0]["Files Pruned by Partition"] == 1
    assert db.row("SELECT name, type FROM iceberg_refs('s.t')") == ("main", "BRANCH")
    columns = "operation, summary, sequence_number"
    assert db.row(f"SELECT {columns} FROM iceberg_snapshots('s.t')") == (None, None, 0)


def nested_lists(depth):
    kind = "int"
    for level in range(depth):
        kind = {
            "type": "list",
            "element-id": 10 + level,
            "element-required": False,
            "element": kind,
        }
    return kind


def set_name_field(**changes):
    return lambda metadata: metadata["schemas"][0]["fields"][1].update(changes)


def set_members(members):
    return lambda metadata: metadata.update(members)


REFUSALS = {
    "version 4 is not supported": (UNSUPPORTED, set_members({"format-version": 4})),
    "encrypted": (UNSUPPORTED, set_members({"properties": {"encryption.key-id": "k"}})),
    "encrypted Iceberg": (UNSUPPORTED, lambda m: m["snapshots"][1].update({"key-id": "k"})),
    "views are not supported": (UNSUPPORTED, set_members({"view-uuid": "v"})),
    '"format-version" is missing': (CORRUPT, lambda m: m.pop("format-version")),
    '"format-version" is not an integer': (CORRUPT, set_members({"format-version": "2"})),
    "lacks its current schema 9": (CORRUPT, set_members({"current-schema-id": 9})),
    "lacks its current snapshot 9": (CORRUPT, set_members({"current-snapshot-id": 9})),
    "is out of range": (CORRUPT, set_members({"current-snapshot-id": 2**64})),
    "main branch is at snapshot 9": (
        CORRUPT,
        lambda m: m["refs"]["main"].update({"snapshot-id": 9}),
    ),
    "two snapshots with the id": (CORRUPT, lambda m: m["snapshots"].append(m["snapshots"][0])),
    '"manifest-list" is missing': (CORRUPT, lambda m: m["snapshots"][1].pop("manifest-list")),
    "two fields with the id 1": (CORRUPT, set_name_field(id=1)),
    "name mapping is not valid JSON": (
        CORRUPT,
        set_members({"properties": {"schema.name-mapping.default": "[{"}}),
    ),
    "nested more than 100 levels": ("54000", set_name_field(type=nested_lists(150))),
}


def test_refusals(db, warehouse, files):
    declare(db, warehouse)
    intact = files.metadata.read_bytes()
    for message, (sqlstate, change) in REFUSALS.items():
        files.metadata.write_bytes(intact)
        with files.edit_metadata() as metadata:
            change(metadata)
        report = db.error(IDS, sqlstate, message)
        assert files.metadata.name in report
        assert "s.t" in report


def test_file_cut_short(db, warehouse, files):
    declare(db, warehouse)
    intact = files.metadata.read_bytes()
    for content in (intact, gzip.compress(intact)):
        for length in range(0, len(content), 37):
            files.metadata.write_bytes(content[:length])
            db.error(IDS, CORRUPT)


def test_unknown_type_fails_only_what_uses_it(db, warehouse, files):
    with files.edit_metadata() as metadata:
        set_name_field(type="interval[day]")(metadata)
    warehouse.attach(db, "s.t")
    assert db.column(IDS) == [1, 2]
    assert len(db.query("SELECT * FROM iceberg_files('s.t'), iceberg_partitions('s.t')")) == 2
    for query in (
        "SELECT name FROM s.t",
        "SELECT id FROM s.t WHERE name IS NULL",
        "SELECT id FROM s.t WHERE name = 'a'",
        "SELECT count(name) FROM s.t",
    ):
        db.error(query, UNSUPPORTED, r'"name" has the Iceberg type "interval\[day\]"')


def test_long_history(db, warehouse, files):
    with files.edit_metadata() as metadata:
        first = metadata["snapshots"][0]
        summary = {**first["summary"], 'quote"d': "größe\n", "number": 5}
        metadata["snapshots"] += [
            {**first, "snapshot-id": number * 7919 % 20011, "summary": summary}
            for number in range(1, 20001)
        ]
    warehouse.attach(db, "s.t")
    assert db.column(IDS) == [1, 2]
    assert db.value("SELECT count(DISTINCT snapshot_id) FROM iceberg_snapshots('s.t')") == 20002
    del summary["operation"]
    assert (
        db.value("SELECT summary FROM iceberg_snapshots('s.t') WHERE snapshot_id = 7919") == summary
    )
    db.execute("SET iceberg_fdw.snapshot = '7919'")
    assert db.column(IDS) == [1]


def test_dropped_and_added_name_is_a_new_column_at_every_depth(db, warehouse):
    rows = {"id": [1], "name": ["old"], "point": [{"x": 1, "y": 2}], "path": [[{"x": 3, "y": 4}]]}
    table = warehouse.create_table("s.t", rows)
    with table.update_schema() as schema:
        schema.delete_column("name").delete_column("point.x").delete_column("path.element.x")
    with table.update_schema() as schema:
        schema.add_column("name", StringType()).add_column(("point", "x"), LongType())
        schema.add_column(("path", "x"), LongType()).rename_column("point.y", "z")
    warehouse.attach(db, "s.t")
    assert db.row("SELECT name, point, path FROM s.t") == (
        None,
        {"x": None, "z": 2},
        [{"x": None, "y": 4}],
    )
    assert db.column("SELECT id FROM s.t WHERE name IS NULL") == [1]


def test_files_without_ids_use_the_name_mapping(db, warehouse):
    rows = pa.table({"id": [1], "point": [{"x": 5}], "tags": [["a"]]})
    table = warehouse.create_table("s.t", rows.schema)
    path = warehouse.path / "s" / "t" / "imported 100%25.parquet"
    pq.write_table(rows.select(["tags", "point", "id"]), path)
    table.add_files([str(path)])
    with table.update_schema() as schema:
        schema.rename_column("id", "key").rename_column("point.x", "y")
    warehouse.attach(db, "s.t")
    assert db.row("SELECT key, point, tags FROM s.t") == (1, {"y": 5}, ["a"])


def test_metadata_files_of_the_corpus(db, corpus):
    db.create_server(catalog="filesystem", warehouse=corpus)
    paths = sorted((corpus / "metadata").glob("*.json"))
    assert paths
    for number, path in enumerate(paths):
        document = json.loads(path.read_text())
        name = f"public.t{number}"
        options = {"location": path.parent, "metadata_location": path.name}
        if "view-uuid" in document:
            db.create_foreign_table(name, "x int", **options)
            db.error(f"SELECT * FROM {name}", UNSUPPORTED, "views are not supported")
            continue
        db.create_foreign_table(name, **options)
        schemas = {schema["schema-id"]: schema for schema in document.get("schemas", [])}
        schema = schemas.get(document.get("current-schema-id")) or document["schema"]
        columns = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0"
        assert db.column(f"{columns} ORDER BY attnum", [name]) == [
            field["name"] for field in schema["fields"]
        ]
        assert db.query(f"SELECT snapshot_id, manifest_list FROM iceberg_snapshots('{name}')") == [
            (snapshot["snapshot-id"], snapshot["manifest-list"])
            for snapshot in document.get("snapshots", [])
        ]
        assert db.column(f"SELECT snapshot_id FROM iceberg_history('{name}')") == [
            entry["snapshot-id"] for entry in document.get("snapshot-log", [])
        ]
        properties = dict(db.query(f"SELECT * FROM iceberg_properties('{name}')"))
        assert properties == document.get("properties", {})
