"""Sections on writing, beside PyIceberg's append. Each engine has tables of its own."""

import contextlib
import io
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from bench import report, tpch_tables
from bench.engines import Engine, Engines
from bench.measure import PeakMemory, Run, Timing, WarmUp, check_answer, time_queries, timed
from bench.report import OURS
from support.database import Row, Session, literal
from support.lake import Lake, RestServer
from support.minio import Minio
from support.warehouse import LocalWarehouse, Warehouse
from support.writable import open_to_server

PEER = "PyIceberg"
SUMS = "SELECT count(*), sum(l_extendedprice), max(l_shipdate), sum(length(l_comment)) FROM {}"
BATCH_ROWS = 1000
COMMITS_PER_RUN = 10


def our_table(session: Session, warehouse: Warehouse, name: str, source: Path) -> None:
    """An empty table with PyIceberg's default settings, and the schema of a Parquet file."""
    warehouse.create_table(f"bench.{name}", pq.read_schema(source))
    if isinstance(warehouse, LocalWarehouse):
        open_to_server(warehouse.path)
    session.execute(f"DROP FOREIGN TABLE IF EXISTS bench.{name}")
    session.create_foreign_table(f"bench.{name}", server="target")


def attach(session: Session, warehouse: Warehouse) -> None:
    session.execute("DROP SERVER IF EXISTS target CASCADE")
    warehouse.attach(session, server="target", updatable="true", metadata_views="none")


def nothing_from(work: Callable[[], object]) -> Run:
    def run() -> list[Row]:
        work()
        return []

    return timed(run)


class Load:
    """Each run fills a new table, whose rows and size are then looked at."""

    def __init__(self, engines: Engines, session: Session, peer: Engine, source: Path) -> None:
        self.session, self.peer, self.source = session, peer, source
        self.warehouse = LocalWarehouse(engines.scratch / "load")
        self.megabytes: dict[str, float] = {}
        attach(session, self.warehouse)
        peer.call("write_to", self.warehouse.location)

    def _inspect(self, engine: str, name: str) -> None:
        expected = self.session.row(SUMS.format("lineitem"))
        check_answer(engine, self.session.row(SUMS.format(f"bench.{name}")), expected)
        folder = self.warehouse.path / "bench" / name
        self.megabytes[engine] = sum(f.stat().st_size for f in folder.glob("data/*")) / 2**20
        shutil.rmtree(folder)

    def ours(self, statement: str, _: int) -> Run:
        our_table(self.session, self.warehouse, "ours", self.source)
        run = nothing_from(partial(self.session.execute, statement))
        self._inspect(OURS, "ours")
        return run

    def theirs(self, method: str, arguments: tuple[object, ...], _: int) -> Run:
        our_table(self.session, self.warehouse, "theirs", self.source)
        run = self.peer.call(method, "bench.theirs", *arguments)
        self._inspect(PEER, "theirs")
        return run


def write_csv(files: list[Path], path: Path) -> None:
    with pyarrow.csv.CSVWriter(path, pq.read_schema(files[0])) as writer:
        for file in files:
            writer.write_table(pq.read_table(file))


def load(engines: Engines) -> None:
    """From memory, each engine starts with the rows in its own form: a heap, or an Arrow table."""
    table = tpch_tables.iceberg_table("lineitem", engines.scale)
    files, csv = tpch_tables.data_files(table), engines.scratch / "lineitem.csv"
    write_csv(files, csv)
    insert = "INSERT INTO bench.ours SELECT * FROM lineitem"
    copy = f"COPY bench.ours FROM {literal(csv)} (FORMAT csv, HEADER)"
    with contextlib.ExitStack() as stack:
        stack.callback(csv.unlink)
        peer = stack.enter_context(engines.start([PEER], table, cores=1, timeout=600))[PEER]
        session = stack.enter_context(contextlib.closing(Session(engines.db.postgres.conninfo())))
        session.execute("CREATE EXTENSION iceberg_fdw; CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        stack.callback(session.execute, "DROP EXTENSION iceberg_fdw CASCADE")
        session.execute("SELECT pg_prewarm('lineitem')")
        work = Load(engines, session, peer, files[0])
        peer.call("keep_rows", files, None)
        with PeakMemory(session.pid) as peak:
            work.ours(insert, 0)
        title = f"Loading TPC-H lineitem at scale factor {engines.scale:g} on one core"
        with report.Comparison(title) as comparison:
            queries = {OURS: partial(work.ours, insert), PEER: partial(work.theirs, "append", ())}
            comparison.add("From memory", time_queries(queries, engines.runs), target=1)
            queries = {
                OURS: partial(work.ours, copy),
                PEER: partial(work.theirs, "append_csv", (csv,)),
            }
            comparison.add("From a CSV file", time_queries(queries, engines.runs, WarmUp.NEVER))
    report_footprint(work.megabytes, peak.megabytes)


def report_footprint(sizes: dict[str, float], peak: float) -> None:
    is_small = report.verdict("within 10%", sizes[OURS] <= 1.1 * sizes[PEER])
    report.print_table(
        "What that load takes",
        ["MB", OURS, PEER, "Target"],
        [
            ["Data files", report.number(sizes[OURS]), report.number(sizes[PEER]), is_small],
            ["The backend's own memory", f"{peak:.0f}", "", report.verdict("512", peak < 512)],
        ],
    )


def time_commits(
    engines: Engines, session: Session, peer: Engine, source: Path
) -> dict[str, Timing]:
    """Our rows come from the client as CSV, and PyIceberg has its own in Arrow."""
    text = io.BytesIO()
    pyarrow.csv.write_csv(pq.read_table(source).slice(0, BATCH_ROWS), text)

    def copy() -> None:
        command = "COPY bench.ours FROM STDIN (FORMAT csv, HEADER)"
        with session.connection.cursor().copy(command) as stream:
            stream.write(text.getvalue())

    queries = {
        OURS: lambda _: nothing_from(copy),
        PEER: lambda _: peer.call("append", "bench.theirs"),
    }
    timings = time_queries(queries, COMMITS_PER_RUN * engines.runs)
    for name, table in ((OURS, "ours"), (PEER, "theirs")):
        if timings[name].has_time:
            found = session.row(f"SELECT count(l_comment) FROM bench.{table}")
            check_answer(name, found, ((len(timings[name].runs) + 1) * BATCH_ROWS,))
    return timings


def small_commits(engines: Engines) -> None:
    table = tpch_tables.iceberg_table("lineitem", engines.scale)
    source = tpch_tables.data_files(table)[0]
    with contextlib.ExitStack() as stack:
        minio = Minio(engines.scratch / "commits-minio")
        stack.callback(minio.stop)
        server = RestServer(engines.scratch / "commits-rest", minio)
        stack.callback(server.stop)
        lake, local = Lake(server), LocalWarehouse(engines.scratch / "commits")
        stack.callback(lake.stop)
        peer = stack.enter_context(engines.start([PEER], table, cores=1))[PEER]
        peer.call("keep_rows", [source], BATCH_ROWS)
        session = engines.session()

        # Both reach the catalog through the proxy, which names its warehouse, and MinIO directly.
        lake.server_options["s3_endpoint"] = minio.properties()["s3.endpoint"]
        rest = minio.properties() | {"uri": lake.rest.url}
        targets = {
            "A local folder": (local, local.location),
            "REST and S3 on loopback": (lake, rest),
        }
        with report.Comparison(f"Committing a batch of {BATCH_ROWS:,} rows") as comparison:
            for label, (warehouse, catalog) in targets.items():
                attach(session, warehouse)
                for name in ("ours", "theirs"):
                    our_table(session, warehouse, name, source)
                peer.call("write_to", catalog)
                comparison.add(label, time_commits(engines, session, peer, source), target=1)
