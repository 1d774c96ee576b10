"""ORC and Avro data files read by a server, where the table's schema decides what is wanted."""

import io
import re
import subprocess
from decimal import Decimal
from uuid import UUID

import fastavro
import pytest

from support import CHECKOUT
from support.orc_builder import Column, OrcFile, message, signed, varint, zigzag
from support.spec_table import DATA, SpecTable, field

FIELDS = [field(1, "id", "long"), field(2, "other", "long")]


def attach(db, folder, fields, file_format, data, rows):
    table = SpecTable(folder / "t", fields)
    path = table.folder / f"data.{file_format}"
    path.write_bytes(data)
    table.commit(
        {
            "content": DATA,
            "file_path": str(path),
            "file_format": file_format.upper(),
            "partition": {},
            "record_count": rows,
            "file_size_in_bytes": len(data),
        }
    )
    table.attach(db)


def orc_column(field_id, kind, streams=None, **options):
    return Column(kind, streams or {}, attributes={"iceberg.id": str(field_id)}, **options)


def avro_file(other_type, rows, **options):
    fields = [
        {"name": "id", "type": "long", "field-id": 1},
        {"name": "other", "type": other_type, "field-id": 2},
    ]
    out = io.BytesIO()
    fastavro.writer(out, {"type": "record", "name": "row", "fields": fields}, rows, **options)
    return out.getvalue()


def orc_file(other, **options):
    columns = {"id": orc_column(1, "long", {"data": signed([4])}), "other": other}
    return OrcFile(1, columns, **options).encode()


UNREADABLE = {
    "ORC union": ("orc", orc_file(orc_column(2, "union", children={"a": Column("long")})), "union"),
    "ORC encryption": (
        "orc",
        orc_file(orc_column(2, "long"), footer={10: message({3: message({1: 2})})}),
        "encrypted",
    ),
    "Avro union": ("avro", avro_file(["long", "string"], [{"id": 4, "other": "x"}]), "union"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_unreadable_column_is_refused_only_when_wanted(db, tmp_path, name):
    file_format, data, word = UNREADABLE[name]
    attach(db, tmp_path, FIELDS, file_format, data, 1)
    assert db.column("SELECT id FROM t") == [4]
    assert f"data.{file_format}" in db.error("SELECT other FROM t", "0A000", match=word)


def test_decimal_without_a_scale_takes_the_tables(db, tmp_path):
    column = orc_column(2, "decimal", {"data": varint(zigzag(123456789)), "secondary": signed([8])})
    attach(db, tmp_path, [field(2, "other", "decimal(12,9)")], "orc", orc_file(column), 1)
    assert db.value("SELECT other FROM t") == Decimal("1.23456789")


def test_avro_uuid_that_is_stored_as_text(db, tmp_path):
    value = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
    fields = [field(1, "id", "long"), field(2, "other", "uuid")]
    texts = [str(value), None, str(value).upper()]
    data = avro_file(["null", "string"], [{"id": n, "other": t} for n, t in enumerate(texts)])
    attach(db, tmp_path, fields, "avro", data, 3)
    assert db.column("SELECT other FROM t ORDER BY id") == [value, None, value]
    assert db.column(f"SELECT id FROM t WHERE other = '{value}' ORDER BY id") == [0, 2]

    db.execute("DROP FOREIGN TABLE t")
    data = avro_file("string", [{"id": 1, "other": "x" * 36}])
    attach(db, tmp_path / "bad", fields, "avro", data, 1)
    assert "data.avro" in db.error("SELECT other FROM t", "XX001", match="not a uuid")


def test_avro_file_cut_at_a_block_boundary_is_an_error(db, tmp_path):
    sync = bytes(range(16))
    rows = [{"id": n, "other": n} for n in range(3)]
    data = avro_file("long", rows, sync_interval=1, sync_marker=sync)
    attach(db, tmp_path, FIELDS, "avro", data[: data.rindex(sync, 0, -1) + len(sync)], 3)
    assert "data.avro" in db.error("SELECT id FROM t", "XX001")


def test_avro_c_is_used_only_for_schemas(db):
    """Its other functions reach json_object(), which in a server is PostgreSQL's."""

    def inspect(*command):
        return subprocess.check_output([*command, CHECKOUT / "iceberg_fdw.so"], text=True)

    imported = set(re.findall(r"\bavro_\w+", inspect("nm", "--dynamic", "--undefined-only")))
    assert "avro_schema_from_json_length" in imported
    assert [name for name in imported if re.search("to_json|^avro_(value|file|datum)", name)] == []
    libraries = re.findall(r"NEEDED.*\[lib(json-c|avro|jansson)\.", inspect("readelf", "--dynamic"))
    assert libraries == ["json-c", "avro"]
