"""As a script, has DuckDB read test_write_engines.py's tables, or Spark read and change them."""

import datetime
import json
import math
import pickle
import sys
from decimal import Decimal
from pathlib import Path


def as_in_jsonb(value):
    """A peer's value in the form that to_jsonb() gives it."""
    match value:
        case dict():
            return {str(as_in_jsonb(key)): as_in_jsonb(item) for key, item in value.items()}
        case list() | tuple():
            return [as_in_jsonb(item) for item in value]
        case bytes() | bytearray():
            return f"\\x{value.hex()}"
        case float():
            return Decimal(value) if math.isfinite(value) else json.dumps(value)
        case datetime.datetime() | datetime.time():
            text = value.replace(tzinfo=None).isoformat(timespec="microseconds")
            return text.rstrip("0").rstrip(".")
        case None | bool() | int() | Decimal():
            return value
    return str(value)


def filtered_ids(table, filters):
    """One query, in which each filter has a scan of its own."""
    scans = (f"SELECT {n} AS n, id FROM {table} WHERE {sql}" for n, sql in enumerate(filters))
    return " UNION ALL ".join(scans)


def ask_duckdb(folder, tables):
    from support.duck import connect_duckdb

    connection = connect_duckdb("avro", "iceberg")
    connection.execute("SET TimeZone = 'UTC'; SET threads = 1")
    for name, plan in tables.items():
        scan = f"iceberg_scan('{plan['metadata']}')"
        rows = as_in_jsonb(connection.execute(f"FROM {scan}").fetchall())
        yield name, (rows, connection.execute(filtered_ids(scan, plan["filters"])).fetchall())


def ask_spark(folder, tables):
    from spark_tables import collect
    from support.spark import Spark

    spark = Spark(
        folder,
        {
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.sql.codegen.wholeStage": "false",
        },
    )
    for name, plan in tables.items():
        table = f"db.{name}"
        rows = collect(spark.sql(f"SELECT * FROM {table}"))
        ids = collect(spark.sql(filtered_ids(table, plan["filters"])))
        lineage = f"SELECT id, _row_id, _last_updated_sequence_number FROM {table}"
        yield name, (rows, ids, collect(spark.sql(lineage)) if plan["has_lineage"] else None)
        for statement in plan["changes"]:
            spark.sql(statement.replace("{t}", table))


def main(engine, folder):
    tables = json.loads(Path(folder, f"{engine}.json").read_text())
    answers = {"spark": ask_spark, "duckdb": ask_duckdb}[engine](Path(folder), tables)
    Path(folder, f"{engine}.pickle").write_bytes(pickle.dumps(dict(answers)))


if __name__ == "__main__":
    main(*sys.argv[1:])
