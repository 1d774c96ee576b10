"""The limits of docs/limits.md that take a gigabyte or half a minute to reach."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastavro import writer

from support.endless import list_store, replying, store_page
from support.spec_table import SpecTable, field, list_of
from support.unit import dump_files

MB = 2**20


def test_a_stores_listing_ends_at_its_limit_of_entries(db):
    page = store_page("NEXT", *map(str, range(10_000)))
    with replying(lambda n: page.replace("NEXT", str(n))) as url:
        db.error(list_store(db, url), "54000", "limit of 5000000 entries")


def test_a_walk_ends_at_its_limit_of_pages(db, lake):
    table = lake.create_table("n.t", pa.schema([("id", pa.int64())]))
    lake.attach(db, "n.t")
    with replying(store_page, table.metadata.model_dump_json().encode()) as url:
        db.execute(f"ALTER SERVER lake OPTIONS (SET s3_endpoint '{url}', ADD updatable 'true')")
        walk = "CALL iceberg_remove_orphan_files('n.t', dry_run => true)"
        db.error(walk, "54000", "limit of 200000 pages")


def test_a_rest_catalogs_reply_for_a_table(db):
    with replying(lambda _: json.dumps({"metadata": "x" * 512 * MB})) as url:
        db.create_server(catalog="rest", uri=url)
        create = "CREATE FOREIGN TABLE t () SERVER lake OPTIONS (namespace 'n', table 't')"
        db.error(create, "54000", "limit of 512 MB")


def test_a_value_as_json(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "c", list_of(2, "string"))])
    table.commit(table.data([{"c": ["x" * 2**16] * 4100}], write_statistics=False))
    table.attach(db, columns="c jsonb")
    db.error("SELECT pg_column_size(c) FROM t", "54000", "limit of 256 MB of JSON")


def variant(path):
    value = bytes([16 << 2]) + (512 * MB).to_bytes(4, "little") + b"x" * 512 * MB
    kind = pa.struct([pa.field("metadata", pa.binary(), nullable=False), ("value", pa.binary())])
    column = pa.array([{"metadata": b"\1\0\0", "value": value}], kind)
    pq.write_table(pa.table({"v": column}), path, use_dictionary=False, write_statistics=False)


def avro_record(path):
    """Each NULL is stored in a byte, and takes 50 once decoded."""

    def record(name, **types):
        fields = [{"name": key, "type": kind} for key, kind in types.items()]
        return {"type": "record", "name": name, "fields": fields}

    items = ["null", record("item", **dict.fromkeys("abcdef", "long"))]
    with path.open("wb") as file:
        writer(file, record("row", c={"type": "array", "items": items}), [{"c": [None] * 12 * MB}])


@pytest.mark.parametrize(("name", "write"), [("f.parquet", variant), ("f.avro", avro_record)])
def test_one_decoded_row(tmp_path, name, write):
    write(tmp_path / name)
    [dump] = dump_files([tmp_path / name], "--quiet", sanitize=False)
    assert dump.error["sqlstate"] == "54000"
    assert "limit of 512 MB" in dump.error["error"]
