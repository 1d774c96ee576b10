"""What a scan reads and how much memory it takes, counted and not timed."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.unit import dump_error

MEGABYTE = 2**20


def test_memory_does_not_grow_with_the_row_group(dump, tmp_path):
    peaks = []
    for rows in (200_000, 800_000):
        numbers = pa.array(range(rows))
        lists = pa.ListArray.from_arrays(pa.array(range(rows + 1), pa.int32()), numbers)
        table = pa.table({"n": numbers, "text": numbers.cast(pa.string()), "list": lists})
        pq.write_table(table, tmp_path / "t.parquet", row_group_size=rows)
        peaks.append(dump(tmp_path / "t.parquet", "--quiet", sanitize=False).summary["peak_memory"])
    assert peaks[1] < peaks[0] * 1.1 < 20 * MEGABYTE


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY"])
def test_batches_shrink_where_rows_are_wide(dump, tmp_path, encoding):
    table = pa.table({"c": ["narrow"] * 5000 + [f"{'x' * 50_000}{n}" for n in range(2000)]})
    options = {"use_dictionary": False, "column_encoding": encoding, "write_batch_size": 16}
    pq.write_table(table, tmp_path / "t.parquet", max_rows_per_page=5000, **options)
    found = dump(tmp_path / "t.parquet", "--quiet", sanitize=False)
    assert found.summary["peak_memory"] < 16 * MEGABYTE


def test_batches_shrink_where_lists_are_long(dump, tmp_path):
    offsets = pa.array(range(0, 10_000_001, 5000), pa.int32())
    lists = pa.ListArray.from_arrays(offsets, pa.repeat(7, 10_000_000))
    pq.write_table(pa.table({"c": lists}), tmp_path / "t.parquet")
    found = dump(tmp_path / "t.parquet", "--quiet", sanitize=False)
    assert found.summary["peak_memory"] < 4 * MEGABYTE


def test_only_wanted_columns_and_pages_are_read(dump, tmp_path):
    path = tmp_path / "t.parquet"
    table = pa.table({"a": range(400_000), "b": range(400_000)})
    pq.write_table(table, path, use_dictionary=False, compression="none")
    size = path.stat().st_size
    assert dump(path, "--quiet").summary["bytes_read"] < size
    assert dump(path, "--quiet", "--column", "a").summary["bytes_read"] < size / 2
    lookup = dump(path, "--rows", "333333:1")
    assert lookup.rows == [[333333, 333333]]
    assert lookup.summary["bytes_read"] < size / 5


def test_page_that_no_row_needs_is_not_decompressed(dump, tmp_path):
    path = tmp_path / "t.parquet"
    table = pa.table({"n": range(3000)})
    options = {"use_dictionary": False, "max_rows_per_page": 1000, "write_page_checksum": True}
    pq.write_table(table, path, **options)
    content = bytearray(path.read_bytes())
    content[500] ^= 1
    path.write_bytes(content)
    assert dump(path, "--rows", "1000:2000").column("n") == list(range(1000, 3000))
    assert "checksum" in dump_error(path, "--rows", "999:1")["error"]
