"""Short ways to link a catalog, and to see what the link has made of it."""

import json
import re
import uuid
from collections.abc import Sequence

import pyarrow as pa

from support.catalog_proxy import LOAD_TABLE
from support.database import Session
from support.lake import Lake
from support.process import wait_until
from support.proxy import Forward, Request, Response

EMPTY = pa.schema([("id", pa.int64())])
SYNC = "CALL iceberg_sync_link('lake')"
LIST_TABLES = r"^GET .*/tables(\?|$)"
LIST_TOP = r"^GET .*/namespaces$"


def link(db: Session, arguments: str = "", interval: str | None = None) -> None:
    """Without an interval, only iceberg_sync_link changes anything."""
    more = f", {arguments}" if arguments else ""
    call = f"CALL iceberg_link('lake', sync_interval => %s{more.replace('%', '%%')})"
    db.execute(call, [interval])


def linked(db: Session) -> dict[str, str]:
    """Each linked foreign table as "schema.table", with the Iceberg table that it stands for."""
    rows = db.query("""
        SELECT nspname || '.' || relname,
               (SELECT string_agg(option_value, '.' ORDER BY option_name)
                FROM pg_options_to_table(ftoptions) WHERE option_name IN ('namespace', 'table'))
        FROM pg_foreign_table JOIN pg_class c ON c.oid = ftrelid
        JOIN pg_namespace n ON n.oid = relnamespace WHERE 'linked=true' = ANY (ftoptions)""")
    return dict(rows)


def schemas(db: Session) -> set[str]:
    """But for those that every test's database has."""
    names = db.column("SELECT nspname FROM pg_namespace WHERE nspname NOT LIKE 'pg\\_%'")
    return set(names) - {"public", "information_schema", "iceberg_catalog"}


def columns(db: Session, table: str) -> list[str]:
    return db.column(
        """SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
           WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
        [table],
    )


def oid(db: Session, table: str) -> int | None:
    found: int | None = db.value("SELECT to_regclass(%s)::oid", [table])
    return found


def problems(db: Session) -> dict[str, str]:
    """The state of each "namespace.table", or "namespace", that iceberg_links reports."""
    rows = db.query("""SELECT concat_ws('.', namespace, table_name), state FROM iceberg_links
                       WHERE namespace IS NOT NULL""")
    return dict(rows)


def link_state(db: Session, column: str = "state") -> object:
    return db.value(f"SELECT {column} FROM iceberg_links WHERE namespace IS NULL")


def await_passes(db: Session, count: int = 1) -> None:
    """Until the worker has begun and ended so many passes over the catalog."""
    for _ in range(count):
        now = db.value("SELECT clock_timestamp()")
        begun = f"last_attempt_at > '{now}'"
        wait_until(lambda: link_state(db, begun), "a pass to begin")  # noqa: B023
        start = link_state(db, "last_attempt_at")
        over = f"last_attempt_at > '{start}' OR last_success_at > '{start}'"
        wait_until(lambda: link_state(db, over), "a pass to end")  # noqa: B023


def multiply(lake: Lake, name: str, copies: Sequence[str]) -> None:
    """Has the proxy show further tables beside a real one, each with its columns."""
    table = lake.catalog.load_table(name)
    namespace = name.rpartition(".")[0]
    metadata = json.loads(table.metadata.model_dump_json())

    def load(request: Request, forward: Forward) -> Response | None:
        copy = request.path.rpartition("/")[2]
        if copy not in copies:
            return forward()
        own = {**metadata, "table-uuid": str(uuid.uuid5(table.metadata.table_uuid, copy))}
        return Response.of_json({"metadata-location": table.metadata_location, "metadata": own})

    lake.rest.intercept(load, LOAD_TABLE)
    lake.rest.edit_json(
        lambda page: page["identifiers"].extend(
            {"namespace": [namespace], "name": copy} for copy in copies
        ),
        rf"/namespaces/{re.escape(namespace)}/tables(\?|$)",
    )
