"""Skipping Parquet pages, cold and from the cache, changes neither rows nor positions."""

import random

import pytest

from support.spec_table import SpecTable, field

ROWS = 60_000
FIELDS = [field(1, "id", "long"), field(2, "wave", "int"), field(3, "note", "string")]
SETTINGS = ("page_skipping", "bloom_filters", "dictionary_pruning")


def make_row(n):
    return {
        "id": n,
        "wave": None if n // 2500 % 7 == 3 else n % 9000 // 10 * 2,
        "note": None if n % 11 == 0 else f"note {n:06}",
    }


def condition(chance):
    n, wave = chance.randrange(ROWS), chance.randrange(1800)
    return chance.choice(
        [
            f"id = {n}",
            f"id IN ({n}, {chance.randrange(ROWS)})",
            f"id BETWEEN {n} AND {n + 3000}",
            f"wave = {wave}",
            f"wave IS NULL AND id < {n}",
            f"note = 'note {n:06}'",
            f"note LIKE 'note {n // 100:04}%'",
        ]
    )


@pytest.mark.parametrize(
    "layout",
    [
        {"dictionary_pagesize_limit": 50_000},
        {"write_page_index": True, "data_page_version": "2.0", "use_dictionary": False},
        {"write_page_index": True, "bloom_filter_options": {"wave": {"ndv": 1000}}},
    ],
    ids=["headers", "index", "bloom"],
)
def test_answers_under_deletes(db, tmp_path, layout):
    table = SpecTable(tmp_path / "t", FIELDS, version=3)
    pages = {"row_group_size": 35_000, "data_page_size": 10_000, "max_rows_per_page": 2000}
    data = table.data(list(map(make_row, range(ROWS))), write_batch_size=100, **pages, **layout)
    table.commit(data)
    table.commit(*table.deletion_vectors((data, range(0, ROWS, 3))))
    table.attach(db)
    plain = db.connect()
    for name in SETTINGS:
        plain.execute(f"SET iceberg_fdw.enable_{name} = off")

    chance = random.Random(1)
    for _ in range(40):
        where = chance.choice(["{}", "{}", "({}) OR ({})", "({}) AND ({})"])
        query = f"SELECT * FROM t WHERE {where} ORDER BY id"
        query = query.format(condition(chance), condition(chance))
        expected = plain.query(query)
        assert db.query(query) == db.query(query) == expected, query
        assert all(row == tuple(make_row(row[0]).values()) and row[0] % 3 for row in expected)

    lookup = "SELECT * FROM t WHERE id = 40001"
    assert db.scans(lookup)[0]["Rows in Skipped Pages"] >= 23_000
    assert plain.scans(lookup)[0].get("Rows in Skipped Pages", 0) == 0
    if "bloom_filter_options" in layout:
        absent = "SELECT * FROM t WHERE wave = 901"
        assert [one.scans(absent)[0]["Row Groups Pruned"] for one in (db, plain)] == [2, 0]
