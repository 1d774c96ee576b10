"""Pages, bloom filters and dictionaries rule rows out, and never one that matches."""

import math
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parquet_builder import BYTE_ARRAY, INT32, REQUIRED, UTF8, Chunk, data_page, ints, leaf, strings
from parquet_builder import write_file as build_file
from support.unit import dump_files
from test_parquet_damage import CLEAN, damaged, write_all

ROWS = 6000


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("dictionary", [False, True])
def test_other_columns_keep_in_step(dump, tmp_path, version, index, dictionary):
    """Pages are cut by size, so that every column ends them at other rows."""
    path = tmp_path / "t.parquet"
    table = {
        "key": [None if 3000 <= n < 3400 else n % 1500 for n in range(ROWS)],
        "text": [None if n % 7 == 0 else f"{n}" * (n % 5) for n in range(ROWS)],
        "list": [[n] * (n % 4) for n in range(ROWS)],
        "struct": [{"a": n} if n % 3 else None for n in range(ROWS)],
    }
    pq.write_table(
        pa.table(table),
        path,
        row_group_size=4000,
        data_page_size=200,
        write_batch_size=7,
        dictionary_pagesize_limit=3000,
        data_page_version=version,
        write_page_index=index,
        use_dictionary=dictionary,
    )
    everything = dump(path).rows
    for where, passes in {
        "eq:777": lambda key: key == 777,
        "lt:3": lambda key: key is not None and key < 3,
        "ge:1499": lambda key: key is not None and key >= 1499,
        "null": lambda key: key is None,
    }.items():
        found = dump(path, "--where", f"key:{where}")
        assert found.rows == [everything[n] for n in found.positions]
        assert set(found.positions) >= {n for n, key in enumerate(table["key"]) if passes(key)}
        assert len(found.positions) < ROWS / 4
    assert len(dump(path, "--where", "key:eq:777", "--no-skipping").rows) == ROWS


def test_a_page_index_leads_straight_to_the_page(dump, tmp_path):
    path = tmp_path / "t.parquet"
    options = {"use_dictionary": False, "compression": "none", "max_rows_per_page": 1000}
    table = pa.table({"a": range(200_000), "b": range(200_000)})
    pq.write_table(table, path, write_page_index=True, **options)
    found = dump(path, "--where", "a:eq:123456")
    assert found.positions == found.column("b") == list(range(123_000, 124_000))
    assert found.summary["bytes_read"] < 32_000


@pytest.mark.parametrize("index", [False, True])
def test_a_page_may_hold_nan_beyond_its_bounds(dump, tmp_path, index):
    path = tmp_path / "t.parquet"
    table = pa.table({"c": [1.0, math.nan, 7.0, 8.0, -0.0, -0.0]})
    pq.write_table(table, path, max_rows_per_page=2, write_page_index=index)
    assert {1, 2, 3} <= set(dump(path, "--where", "c:gt:5").positions)
    assert dump(path, "--where", "c:eq:0").positions == [4, 5]


@pytest.mark.parametrize(
    ("footer", "positions"),
    [
        ({7: [{1: {}}]}, [1]),
        ({}, [0, 1]),
        ({6: b"parquet-mr version 1.9.0", 7: [{1: {}}]}, [0, 1]),
    ],
)
def test_bounds_of_pages_need_a_known_order(dump, tmp_path, footer, positions):
    def page(value):
        return data_page(1, strings(value), more={5: {1: 1, 2: 0, 5: {5: value, 6: value}}})

    column = leaf("c", REQUIRED, BYTE_ARRAY, {6: UTF8})
    path = build_file(tmp_path / "t", column, 2, Chunk(2, page(b"a") + page(b"z")), more=footer)
    assert dump(path, "--where", "c:eq:z").positions == positions


def test_pages_without_statistics_are_read(dump, tmp_path):
    pages = Chunk(2, data_page(1, ints(1)) + data_page(1, ints(2)))
    path = build_file(tmp_path / "t", leaf("c", REQUIRED, INT32), 2, pages)
    assert dump(path, "--where", "c:eq:2").column("c") == [1, 2]


def as_uuid(number):
    return uuid.UUID(int=number + 1000)


# A type, the value for a number, and how dump_file spells it.
MEMBERS = {
    "int16": (pa.int16(), lambda n: n - 20, str),
    "long": (pa.int64(), lambda n: (n - 20) * 2**40, str),
    "text": (pa.string(), lambda n: "é" * n + "x" * (n % 3), str),
    "decimal": (pa.decimal128(7, 2), lambda n: Decimal(n - 20) / 4, "{:.2f}".format),
    "wide": (pa.decimal128(30, 0), lambda n: Decimal((n - 20) * 10**22), "{:f}".format),
    "uuid": (pa.uuid(), lambda n: as_uuid(n).bytes, lambda b: str(uuid.UUID(bytes=b))),
}


@pytest.mark.parametrize("kind", MEMBERS)
@pytest.mark.parametrize("by", ["bloom filter", "dictionary"])
def test_groups_that_lack_a_value_are_skipped(dump, tmp_path, kind, by):
    arrow_type, value, spell = MEMBERS[kind]
    path = tmp_path / "t.parquet"
    table = pa.table({"c": pa.array(map(value, range(40)), arrow_type)})
    bloom = {"use_dictionary": False, "bloom_filter_options": {"c": {"ndv": 100, "fpp": 0.001}}}
    options = bloom if by == "bloom filter" else {}
    pq.write_table(table, path, row_group_size=4, write_statistics=False, **options)
    for n in (0, 1, 3, 7, 18, 20, 39):
        found = dump(path, "--where", f"c:eq:{spell(value(n))}")
        assert n in found.positions
        assert found.summary["groups_pruned"] == 9
    assert len(dump(path, "--where", f"c:ne:{spell(value(0))}").rows) == 40
    assert len(dump(path, "--where", f"c:eq:{spell(value(0))}", "--no-skipping").rows) == 40


def test_a_dictionary_that_was_given_up_proves_nothing(dump, tmp_path):
    path = tmp_path / "t.parquet"
    options = {"dictionary_pagesize_limit": 100, "write_batch_size": 10, "write_statistics": False}
    pq.write_table(pa.table({"c": range(500)}), path, **options)
    assert 499 in dump(path, "--where", "c:eq:499").positions


def test_zero_is_found_whatever_its_sign(dump, tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"c": [-0.0]}), path, bloom_filter_options={"c": {"ndv": 10}})
    assert dump(path, "--where", "c:eq:0").positions == [0]


@pytest.mark.parametrize("index", [False, True])
def test_damage_gives_rows_or_a_clean_error(tmp_path, index):
    path = tmp_path / "t.parquet"
    table = pa.table({"k": range(200), "s": [f"{n}" for n in range(200)], "l": [[1, 2]] * 200})
    bloom = {"k": {"ndv": 20}}
    pq.write_table(
        table, path, max_rows_per_page=20, write_page_index=index, bloom_filter_options=bloom
    )
    content = path.read_bytes()
    rng = random.Random(index)
    paths = write_all(tmp_path, [damaged(rng, content, 4, len(content)) for _ in range(600)])
    errors = [d.error for d in dump_files(paths, "--quiet", "--where", "k:eq:111") if d.error]
    assert errors
    # The damage may also hit the column's name or type.
    unclean = [e for e in errors if e["sqlstate"] not in CLEAN | {"42703"}]
    assert [e for e in unclean if "is not of type" not in e["error"]] == []
