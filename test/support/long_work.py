"""Queries that each spend their time in one phase of the work, and the tables that they read.

`rows` sets their size. Right answers follow from it, so that no engine is needed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from support.database import Session
from support.spec_table import (
    EQUALITY_DELETES,
    FILE_PATH_ID,
    POS_ID,
    POSITION_DELETES,
    Json,
    SpecTable,
    arrow_table,
    field,
    list_of,
)

LAYOUT_VERSION = 1  # raise it when the files change
ID, NAME = field(1, "id", "long"), field(2, "name", "string")
CODECS = ("none", "snappy", "lz4", "zstd", "gzip", "brotli")
SHUFFLE = 7919  # a prime, by which ids are put out of order
NESTED_LOOPS = "SET enable_hashjoin = off; SET enable_mergejoin = off"
HASH_JOINS = "SET enable_nestloop = off; SET enable_mergejoin = off"


@dataclass(frozen=True)
class Work:
    name: str
    table: str
    sql: str
    answer: int
    settings: str = "RESET ALL"


def is_cancelled(session: Session, sql: str, milliseconds: int = 0) -> bool:
    """Runs the statement under that timeout. False if it got to its end."""
    # A timeout that comes at the very end strikes the next statement, so here is one.
    timeout = "SET LOCAL statement_timeout ="
    try:
        session.execute(f"{timeout} {milliseconds}; {sql}; {timeout} 0; SELECT")
    except psycopg.errors.QueryCanceled:
        return True
    return False


def _shuffled(count: int) -> pa.Array:
    """The numbers below `count`."""
    spread = pc.multiply(pa.arange(0, count), SHUFFLE)
    return pc.subtract(spread, pc.multiply(pc.divide(spread, count), count))


def _names(ids: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise("customer", pc.cast(ids, pa.string()), "-")


def _columns(*columns: tuple[Json, pa.Array]) -> pa.Table:
    schema = arrow_table([described for described, _ in columns], []).schema
    return pa.table([values for _, values in columns], schema=schema)


def _one_page(rows: int) -> dict[str, Any]:
    sizes = dict.fromkeys(["row_group_size", "max_rows_per_page"], rows)
    return {**sizes, "data_page_size": 1 << 30, "use_dictionary": False}


def _write_page(codec: str, rows: int, folder: Path) -> None:
    table = SpecTable(folder, [ID])
    level = 1 if codec in ("gzip", "brotli") else None
    options = {"compression": codec, "compression_level": level, **_one_page(2 * rows)}
    table.commit(table.data(_columns((ID, pa.arange(0, 2 * rows))), **options))


def _write_customers(rows: int, folder: Path, **options: Any) -> tuple[SpecTable, Json]:
    table, ids = SpecTable(folder, [ID, NAME], version=3), _shuffled(rows)
    file = table.data(_columns((ID, ids), (NAME, _names(ids))), **options)
    table.commit(file)
    return table, file


def _write_dictionary(rows: int, folder: Path) -> None:
    options = {"use_dictionary": True, "dictionary_pagesize_limit": 1 << 30}
    _write_customers(rows, folder, **_one_page(rows) | options)


def _write_deltas(rows: int, folder: Path) -> None:
    encodings = {"id": "DELTA_BINARY_PACKED", "name": "DELTA_BYTE_ARRAY"}
    _write_customers(rows, folder, column_encoding=encodings, **_one_page(rows))


def _write_long_list(rows: int, folder: Path) -> None:
    ids = field(1, "ids", list_of(2, "long"))
    table, values = SpecTable(folder, [ids]), pa.arange(0, rows // 5)
    table.commit(table.data(_columns((ids, pa.ListArray.from_arrays([0, len(values)], values)))))


def _write_small_groups(rows: int, folder: Path) -> None:
    _write_customers(rows, folder, row_group_size=200)


def _write_positions(rows: int, folder: Path) -> None:
    table, file = _write_customers(rows, folder)
    paths = (field(FILE_PATH_ID, "file_path", "string"), pa.repeat(file["file_path"], rows // 2))
    positions = (field(POS_ID, "pos", "long"), pc.multiply(_shuffled(rows // 2), 2))
    table.commit(table.data(_columns(paths, positions)) | {"content": POSITION_DELETES})


def _write_vector(rows: int, folder: Path) -> None:
    table, file = _write_customers(rows, folder)
    table.commit(*table.deletion_vectors((file, range(0, rows, 2))))


def _write_keys(key: Json, rows: int, folder: Path) -> None:
    table, _ = _write_customers(rows, folder)
    ids = pc.multiply(_shuffled(rows // 2), 2)
    file = table.data(_columns((key, ids if key is ID else _names(ids))))
    table.commit(file | {"content": EQUALITY_DELETES, "equality_ids": [key["id"]]})


def _write_delete_files(rows: int, folder: Path) -> None:
    """One manifest of data files and one of deletes, none of which a count has to open."""
    table = SpecTable(folder, [ID, NAME])
    file = table.data([{"id": 1}]) | {"partition": {"id": 1}}
    gone = table.equality_deletes([{"id": 0}])
    table.commit(*(gone | {"partition": {"id": -n}} for n in range(rows // 50)))
    table.commit(*[file] * (rows // 50))


WRITERS: dict[str, Callable[[int, Path], Any]] = {
    **{f"page_{codec}": partial(_write_page, codec) for codec in CODECS},
    "customers": _write_customers,
    "dictionary": _write_dictionary,
    "deltas": _write_deltas,
    "long_list": _write_long_list,
    "small_groups": _write_small_groups,
    "positions": _write_positions,
    "vector": _write_vector,
    "id_keys": partial(_write_keys, ID),
    "name_keys": partial(_write_keys, NAME),
    "delete_files": _write_delete_files,
}


def _decoding(rows: int) -> Iterator[Work]:
    for codec in CODECS:
        name, table = f"One page of {16 * rows / 1e6:g} MB, {codec}", f"page_{codec}"
        yield Work(name, table, f"SELECT sum(id) FROM {table}", rows * (2 * rows - 1))
    last = f"SELECT sum(id) FROM {{}} WHERE name = 'customer-{rows - 1}'"
    for name, table in [
        (f"A dictionary of {rows:,} strings", "dictionary"),
        (f"A page of {rows:,} delta-encoded strings", "deltas"),
        (f"A footer of {rows // 200:,} row groups", "small_groups"),
    ]:
        yield Work(name, table, last.format(table), rows - 1)
    sql = "SELECT cardinality(ids) FROM long_list"
    yield Work(f"A list of {rows // 5:,} elements", "long_list", sql, rows // 5)


def _deleting(rows: int) -> Iterator[Work]:
    for name, table in [
        ("position deletes", "positions"),
        ("positions in a deletion vector", "vector"),
        ("equality deletes by bigint", "id_keys"),
        ("equality deletes by text", "name_keys"),
    ]:
        yield Work(f"{rows // 2:,} {name}", table, f"SELECT count(id) FROM {table}", rows // 2)
    name = f"Manifests of {rows // 50:,} data and delete files each"
    yield Work(name, "delete_files", "SELECT count(*) FROM delete_files", rows // 50)


def _computing(rows: int) -> Iterator[Work]:
    def work(name: str, sql: str, answer: int, settings: str = "RESET ALL") -> Work:
        return Work(name, "customers", sql, answer, settings)

    tenth = rows // 10
    groups = "SELECT count(*) FROM (SELECT {}, sum(id) FROM customers WHERE id < {} GROUP BY 1) t"
    hashing = "SET enable_sort = off"
    yield work(f"Aggregating into {tenth:,} groups", groups.format("id", tenth), tenth, hashing)
    yield work("The same by text", groups.format("name", tenth), tenth, hashing)
    yield work("A filter that no row passes", "SELECT count(*) FROM customers WHERE name ~ 'x'", 0)
    top = f"SELECT max(id) FROM (SELECT id FROM customers ORDER BY id LIMIT {rows // 1000}) top"
    yield work("ORDER BY with LIMIT", top, rows // 1000 - 1)
    rescans = f"""SELECT sum((SELECT count(name) FROM (SELECT name FROM customers WHERE id = n
                  OFFSET 0) found)) FROM generate_series({rows // 2 + 1}, {rows // 2 + 30}) n"""
    yield work(f"Filling a rescan store with {rows:,} rows", rescans, 30, NESTED_LOOPS)
    join = "SELECT count(*) FROM customers a JOIN customers b USING (id) WHERE b.id % 100 = 0"
    yield work("A join filter", join, rows // 100, HASH_JOINS)


def all_work(rows: int) -> list[Work]:
    return [*_decoding(rows), *_deleting(rows), *_computing(rows)]
