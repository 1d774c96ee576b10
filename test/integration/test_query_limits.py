"""The limits as a query meets them. test/unit/test_limits.py has each format's own."""

import json

import pytest

from support.endless import catalog_page, list_catalog, list_store, replying, store_page
from support.spec_table import SpecTable, arrow_table, field, list_of

MB = 2**20


def texts(folder, *lengths):
    """A table of one row, with a string of each length."""
    table = SpecTable(folder, [field(n + 1, f"c{n}", "string") for n in range(len(lengths))])
    row = {f"c{n}": "x" * length for n, length in enumerate(lengths)}
    table.commit(table.data([row, row], compression="zstd", write_statistics=False))
    return table


def test_the_cap_on_memory_is_over_all_columns_and_all_scans(db, tmp_path):
    texts(tmp_path / "t", *[4 * MB] * 4).attach(db)
    db.execute("SET iceberg_fdw.max_read_memory = '12MB'")
    one = "SELECT length(c0) FROM t"
    assert db.value(f"{one} LIMIT 1") == 4 * MB
    error = db.error("SELECT length(c0 || c1 || c2 || c3) FROM t", "53400", "max_read_memory")
    assert ".parquet" in error.context

    # Each of these scans stays open behind its first row.
    db.error(f"SELECT {', '.join([f'({one} LIMIT 1)'] * 4)}", "53400", "max_read_memory")

    # Neither errors nor finished scans leave anything counted.
    assert len(db.query(" UNION ALL ".join([one] * 10))) == 20
    db.execute("RESET iceberg_fdw.max_read_memory")
    assert db.value("SELECT length(c0 || c1 || c2 || c3) FROM t LIMIT 1") == 16 * MB


@pytest.mark.parametrize("declared", ["text[]", "jsonb", "text"])
def test_a_row_cannot_multiply_one_stored_string_past_the_cap(db, tmp_path, declared):
    table = SpecTable(tmp_path / "t", [field(1, "c", list_of(2, "string"))])
    rows = arrow_table(table.schemas[-1], [{"c": ["x" * 2**16] * 400}])
    file = table.data(rows, write_statistics=False)
    assert file["file_size_in_bytes"] < 2**16
    table.commit(file)
    table.attach(db, columns=f"c {declared}")
    assert db.value("SELECT pg_column_size(c) FROM t") > 25 * MB
    db.execute("SET iceberg_fdw.max_read_memory = '8MB'")
    db.error("SELECT pg_column_size(c) FROM t", "53400", "max_read_memory")


def test_a_default_list_has_a_limit_of_elements_in_a_batch(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "n", "int")], version=3)
    table.commit(table.data([{"n": n} for n in range(2000)]))
    table.evolve([field(1, "n", "int"), field(2, "c", list_of(3, "int"), default=[0] * 20_000)])
    table.attach(db)
    db.error("SELECT c FROM t", "54000", "limit of 16777216 elements")


def test_a_metadata_file_past_the_limit_is_not_read(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "c", "long")])
    table.attach(db)
    with (table.folder / "metadata/v2.metadata.json").open("wb") as file:
        file.truncate(513 * MB)
    db.error("TABLE t", "54000", "limit of 512 MB")


@pytest.mark.parametrize(
    ("page", "prepare", "limit"),
    [(catalog_page, list_catalog, 20_000), (store_page, list_store, 10_000)],
)
def test_a_listing_ends_at_its_limit_of_pages(db, page, prepare, limit):
    with replying(page) as url:
        db.error(prepare(db, url), "54000", f"limit of {limit} pages")


@pytest.mark.parametrize(
    ("page", "prepare", "megabytes"),
    [(catalog_page, list_catalog, 64), (store_page, list_store, 16)],
)
def test_a_page_of_a_listing_has_a_limit(db, page, prepare, megabytes):
    with replying(lambda n: page(n, "x" * megabytes * MB)) as url:
        db.error(prepare(db, url), "54000", f"limit of {megabytes} MB")


def test_a_catalogs_listing_ends_at_its_limit_of_entries(db):
    page = catalog_page("NEXT", *map(str, range(10_000)))
    with replying(lambda n: page.replace("NEXT", str(n))) as url:
        db.error(list_catalog(db, url), "54000", "limit of 1000000 entries")


@pytest.mark.parametrize(
    ("page", "prepare"), [(catalog_page, list_catalog), (store_page, list_store)]
)
def test_the_names_of_a_listing_count_toward_the_cap(db, page, prepare):
    db.execute("SET iceberg_fdw.max_read_memory = '4MB'")
    with replying(lambda n: page(n, *(f"{n}-{i}" + "x" * 500 for i in range(100)))) as url:
        db.error(prepare(db, url), "53400", "max_read_memory")


def test_namespaces_nest_only_so_deep(db):
    with replying(lambda n: json.dumps({"namespaces": [["n"] * n]})) as url:
        list_catalog(db, url)
        db.error("SELECT * FROM iceberg_tables('lake')", "54000", "limit of 32 levels")
