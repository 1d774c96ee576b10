"""Time and memory at the usual size of each thing that has a limit, and at ten times that size."""

import json
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from bench import report
from bench.engines import Engines
from bench.measure import PeakMemory, check_answer
from support.spec_table import Json, SpecTable, field, list_of, struct_of

FACTOR = 10

# Above FACTOR, for the noise of timing and for arrays that grow by doubling.
MOST_TIME, MOST_MEMORY = 13, 15

MEGABYTE = 2**20
NUMBER = [field(1, "c", "long")]
TEXT = [field(1, "c", "string")]


@dataclass
class Work:
    """A query on the table `t`, and its one value."""

    table: SpecTable
    sql: str
    answer: object


def loaded(folder: Path, fields: list[Json], rows: Any, **options: Any) -> SpecTable:
    table = SpecTable(folder, fields)
    table.commit(table.data(rows, **options))
    return table


def map_names(table: SpecTable) -> None:
    """Lets the table read files without field ids."""

    def entries(fields: list[Json]) -> list[Json]:
        return [
            {"field-id": f["id"], "names": [f["name"]]}
            | ({"fields": entries(f["type"]["fields"])} if "fields" in f["type"] else {})
            for f in fields
        ]

    table.properties["schema.name-mapping.default"] = json.dumps(entries(table.schemas[-1]))


def snapshots(folder: Path, count: int) -> Work:
    table = loaded(folder, NUMBER, [{"c": 7}])
    path = folder / "metadata/v2.metadata.json"
    metadata = json.loads(path.read_text())
    (first,) = metadata["snapshots"]
    metadata["snapshots"] += [first | {"snapshot-id": number + 2} for number in range(count)]
    path.write_text(json.dumps(metadata))
    return Work(table, "SELECT c FROM t", 7)


def manifest_entries(folder: Path, count: int) -> Work:
    table = SpecTable(folder, NUMBER)
    file = table.data([{"c": 7}])
    table.commit(*(file | {"file_path": f"{folder}/{number}.parquet"} for number in range(count)))
    return Work(table, "SELECT count(*) FROM t", count)


def listed_files(folder: Path, count: int) -> Work:
    table = loaded(folder, NUMBER, [{"c": 7}])
    for number in range(count):
        (folder / f"metadata/{number}.avro").touch()
    return Work(table, "SELECT c FROM t", 7)


def mapped_fields(folder: Path, count: int) -> Work:
    """Found by name, which is the slower way. In a struct, since a table has 1,600 at most."""
    members = [field(number + 2, f"f{number}", "long") for number in range(count)]
    table = SpecTable(folder, [field(1, "c", struct_of(*members))])
    map_names(table)
    table.commit(table.data(pa.table({"c": [{member["name"]: 1 for member in members}]})))
    return Work(table, "SELECT count(*) FROM t, jsonb_object_keys(c)", count)


def nesting(folder: Path, depth: int) -> Work:
    kind: Any = "long"
    rows = 50_000
    values = pa.array(range(rows))
    for level in range(depth):
        kind = struct_of(field(level + 2, "c", kind))
        values = pa.StructArray.from_arrays([values], ["c"])
    table = SpecTable(folder, [field(1, "c", kind)])
    map_names(table)
    table.commit(table.data(pa.table({"c": values})))
    return Work(table, "SELECT count(c -> 'c') FROM t", rows)


def row_groups(folder: Path, count: int) -> Work:
    table = loaded(folder, NUMBER, [{"c": 1}] * count, row_group_size=1)
    return Work(table, "SELECT sum(c) FROM t", count)


def list_length(folder: Path, count: int) -> Work:
    table = loaded(folder, [field(1, "c", list_of(2, "long"))], [{"c": range(count)}])
    return Work(table, "SELECT cardinality(c) FROM t", count)


def texts(folder: Path, size: int, file_format: str, write: Callable[[Path, Any], None]) -> Work:
    """Strings of `size` bytes in all, which `write` puts into one page or block."""
    length = 256
    rows = pa.table({"c": [f"{number:0{length}}" for number in range(size // length)]})
    table = SpecTable(folder, TEXT)
    map_names(table)
    file = table.data(rows.slice(0, 0))
    path = Path(file["file_path"])
    write(path, rows)
    described = {"record_count": len(rows), "file_size_in_bytes": path.stat().st_size}
    table.commit(file | described | {"file_format": file_format})
    return Work(table, "SELECT sum(length(c)) FROM t", len(rows) * length)


def parquet_page(folder: Path, size: int) -> Work:
    def write(path: Path, rows: Any) -> None:
        one_page = {"data_page_size": 2 * size, "max_rows_per_page": size}
        pq.write_table(rows, path, compression="zstd", use_dictionary=False, **one_page)

    return texts(folder, size, "PARQUET", write)


def orc_block(folder: Path, size: int) -> Work:
    def write(path: Path, rows: Any) -> None:
        unit = 64 * 1024
        block = max(size // unit, 1) * unit
        orc.write_table(rows, path, compression="zstd", compression_block_size=block)

    return texts(folder, size, "ORC", write)


def avro_block(folder: Path, size: int) -> Work:
    def write(path: Path, rows: Any) -> None:
        schema = {"type": "record", "name": "r", "fields": [{"name": "c", "type": "string"}]}
        with path.open("wb") as out:
            fastavro.writer(out, schema, rows.to_pylist(), "deflate", sync_interval=2 * size)

    return texts(folder, size, "AVRO", write)


def compression_ratio(folder: Path, length: int) -> Work:
    """What is stored hardly grows with a string of one letter."""
    options = {"compression": "zstd", "write_statistics": False}
    table = loaded(folder, TEXT, [{"c": "x" * length}], **options)
    return Work(table, "SELECT octet_length(c) FROM t", length)


# Each with a size at the upper end of what is usual.
WORKLOADS: dict[str, tuple[Callable[[Path, int], Work], int]] = {
    "Snapshots in the metadata": (snapshots, 10_000),
    "Entries in a manifest": (manifest_entries, 20_000),
    "Files in a listing": (listed_files, 10_000),
    "Fields": (mapped_fields, 1000),
    "Levels of nesting": (nesting, 9),
    "Row groups in a footer": (row_groups, 1000),
    "Elements in a list": (list_length, 200_000),
    "Bytes in a Parquet page": (parquet_page, 4 * MEGABYTE),
    "Bytes in an ORC block": (orc_block, MEGABYTE // 2),
    "Bytes in an Avro block": (avro_block, 4 * MEGABYTE),
    "Bytes from a few stored ones": (compression_ratio, 4 * MEGABYTE),
}


def cpu_milliseconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def measure(engines: Engines, name: str, work: Work) -> tuple[float, float]:
    """The processor time and the peak memory of a new backend's query, with nothing cached."""
    engines.foreign_table(name, work.table.folder)
    times, peaks = [], []
    for _ in range(engines.runs):
        session = engines.session()
        session.execute("SET iceberg_fdw.metadata_cache_enabled = off")
        start = cpu_milliseconds(session.pid)
        with PeakMemory(session.pid) as peak:
            check_answer(name, session.row(re.sub(r"\bt\b", name, work.sql)), (work.answer,))
        times.append(cpu_milliseconds(session.pid) - start)
        peaks.append(peak.megabytes)
        session.close()
    return statistics.median(times), statistics.median(peaks)


def tenfold(engines: Engines) -> None:
    """A scale above 1 has no effect, since it would pass the limits."""
    lines = []
    for label, (build, usual) in WORKLOADS.items():
        usual = max(round(usual * min(engines.scale, 1)), 1)
        names = {size: f"{build.__name__}_{size}" for size in (usual, usual * FACTOR)}
        (time, peak), (long_time, high_peak) = (
            measure(engines, name, build(engines.scratch / name, size))
            for size, name in names.items()
        )
        figures = [time, long_time, long_time / time, peak, high_peak, high_peak / peak]
        is_met = long_time <= MOST_TIME * time and high_peak <= MOST_MEMORY * peak
        verdict = report.verdict(f"{MOST_TIME}, {MOST_MEMORY}", is_met)
        lines.append([label, f"{usual:,}", *map(report.number, figures), verdict])
    report.print_table(
        f"Processor time and peak memory of a cold query, at the usual size and {FACTOR} times it",
        ["", "Usual", "ms", "Tenfold", "Ratio", "MB", "Tenfold", "Ratio", "Highest ratios"],
        lines,
    )
