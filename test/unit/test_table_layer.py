"""Transforms and the decoders of table metadata, without a server."""

import gzip
import json
import random
from decimal import Decimal

import fastavro
import pytest

from support.table_files import TableFiles, edit_avro
from support.unit import run_tool
from support.warehouse import LocalWarehouse

# From the specification, and then at the edges of periods.
VECTORS = [
    ("hash", "int", "34", 2017239379),
    ("hash", "long", "34", 2017239379),
    ("hash", "decimal(9,2)", "14.20", -500754589),
    ("hash", "date", "2017-11-16", -653330422),
    ("hash", "time", "22:31:08", -662762989),
    ("hash", "timestamp", "2017-11-16T22:31:08", -2047944441),
    ("hash", "timestamp", "2017-11-16T22:31:08.000001", -1207196810),
    ("hash", "timestamptz", "2017-11-16T14:31:08-08:00", -2047944441),
    ("hash", "timestamptz", "2017-11-16T14:31:08.000001-08:00", -1207196810),
    ("hash", "timestamp_ns", "2017-11-16T22:31:08", -2047944441),
    ("hash", "timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810),
    ("hash", "timestamptz_ns", "2017-11-16T14:31:08.000001001-08:00", -1207196810),
    ("hash", "string", "iceberg", 1210000089),
    ("hash", "uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340),
    ("hash", "fixed[4]", "00010203", -188683207),
    ("hash", "binary", "00010203", -188683207),
    ("truncate[10]", "int", "1", 0),
    ("truncate[10]", "int", "-1", -10),
    ("truncate[10]", "long", "-1", -10),
    ("truncate[50]", "decimal(9,2)", "10.65", Decimal("10.50")),
    ("truncate[3]", "string", "iceberg", "ice"),
    ("truncate[3]", "binary", "0102030405", r"\x010203"),
    ("truncate[3]", "string", "🧊öße", "🧊öß"),
    ("bucket[16]", "date", "2017-11-16", (-653330422 & 0x7FFFFFFF) % 16),
    ("year", "date", "1969-12-31", -1),
    ("year", "timestamptz", "2025-01-01T00:30:00+01:00", 54),
    ("month", "date", "1968-12-31", -13),
    ("month", "timestamp", "2024-02-29T23:59:59.999999", 54 * 12 + 1),
    ("day", "timestamp_ns", "1969-12-31T23:59:59.999999999", "1969-12-31"),
    ("hour", "timestamp", "1969-12-31T23:00:00", -1),
    ("hour", "timestamp_ns", "1970-01-01T00:59:59.999999999", 0),
    ("void", "int", "1", None),
]


def test_transforms():
    lines = run_tool("transform", *(word for vector in VECTORS for word in vector[:3]))
    assert [(*v[:3], line["result"]) for v, line in zip(VECTORS, lines, strict=True)] == VECTORS


@pytest.fixture
def files(tmp_path):
    rows = {"id": [1, 2, 3], "region": ["eu", "us", None], "tags": [["a"], [], None]}
    mapping = json.dumps([{"field-id": 1, "names": ["id"], "fields": []}])
    properties = {"schema.name-mapping.default": mapping}
    return TableFiles(LocalWarehouse(tmp_path).create_table("s.t", rows, ["region"], properties))


def test_long_history_takes_little_more_memory_than_its_file(files):
    with files.edit_metadata() as metadata:
        first = metadata["snapshots"][0]
        metadata["snapshots"] += [{**first, "snapshot-id": number} for number in range(20000)]
    (decoded,) = run_tool("decode_table", "metadata", files.metadata)
    size = files.metadata.stat().st_size
    assert decoded["count"] == 20001
    assert decoded["blob_size"] < 0.6 * size
    assert decoded["peak_memory"] < 3 * size


@pytest.mark.parametrize("kind", ["metadata", "list", "manifest"])
def test_damage_is_decoded_or_refused(files, tmp_path, kind):
    path = {"metadata": files.metadata, "list": files.manifest_list}.get(kind, files.manifests[0])
    if kind != "metadata":
        with edit_avro(path):  # uncompressed, so that the damage reaches the records
            pass
    intact = path.read_bytes()
    records_start = 0 if kind == "metadata" else intact.index(intact[-16:])
    chance = random.Random(kind)
    copies = [tmp_path / f"damaged{number}" for number in range(500)]
    for copy in copies:
        damaged = bytearray(intact)
        place = chance.randrange(chance.choice((0, records_start)), len(intact))
        damaged[place] = chance.choice((chance.randrange(256), chance.choice(b'01-"{]\\')))
        copy.write_bytes(damaged)
    sqlstates = [line.get("sqlstate") for line in run_tool("decode_table", kind, *copies)]
    assert len(sqlstates) == len(copies)
    assert {None, "XX001"} <= set(sqlstates)
    assert "XX000" not in sqlstates


def test_every_metadata_file_and_manifest_of_the_corpus(corpus_files):
    expected = {"metadata": {}, "list": {}, "manifest": {}}
    tables = corpus_files / "iceberg"
    for path in [*corpus_files.glob("metadata/Table*"), *tables.glob("**/*.metadata.json")]:
        text = path.read_bytes()
        document = json.loads(gzip.decompress(text) if text.startswith(b"\x1f\x8b") else text)
        if "format-version" in document:  # BigQuery's first file is only a placeholder
            expected["metadata"][path] = len(document.get("snapshots", []))
    for path in tables.glob("**/metadata/*.avro"):
        with path.open("rb") as stream:
            reader = fastavro.reader(stream)
            names = {field["name"] for field in reader.writer_schema["fields"]}
            live = sum(record.get("status") != 2 for record in reader)
        expected["manifest" if "data_file" in names else "list"][path] = live
    for kind, counts in expected.items():
        lines = run_tool("decode_table", kind, *counts)
        assert counts
        assert {p: line.get("count", line) for p, line in zip(counts, lines, strict=True)} == counts
