"""The limits as a query meets them. test/unit/test_limits.py has each format's own."""

import pytest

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


def test_a_metadata_file_past_the_limit_is_not_read(db, tmp_path):
    table = SpecTable(tmp_path / "t", [field(1, "c", "long")])
    table.attach(db)
    with (table.folder / "metadata/v2.metadata.json").open("wb") as file:
        file.truncate(513 * MB)
    db.error("TABLE t", "54000", "limit of 512 MB")
