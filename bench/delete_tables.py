"""A script for Spark: writes the tables of the delete sections, and the right answers."""

import json
import sys
from pathlib import Path

from support.spark import Spark

COLUMNS = ("id", "a", "b", "c")
SUMS = f"SELECT count(*), {', '.join(f'sum({name})' for name in COLUMNS)} FROM {{table}}"


def create(spark: Spark, name: str, version: int, ids: str) -> None:
    spark.sql(
        f"CREATE TABLE db.{name} USING iceberg TBLPROPERTIES ('format-version' = '{version}',"
        " 'write.delete.mode' = 'merge-on-read', 'write.distribution-mode' = 'none') AS"
        " SELECT id, pmod(hash(id, 1), 50) AS a, pmod(hash(id, 2), 10000) AS b,"
        f" pmod(hash(id, 3), 10000000) AS c FROM {ids}"
    )


def sums(spark: Spark, table: str) -> list[int]:
    return list(spark.sql(SUMS.format(table=table)).first())


def one_percent(spark: Spark, rows: int) -> dict[str, list[int]]:
    """The same rows four times, and the same 1% of them deleted in three ways."""
    versions = {"clean": 2, "positions": 2, "vectors": 3, "equality": 2}
    for name, version in versions.items():
        create(spark, name, version, f"range(0, {rows}, 1, 6)")
    doomed = "pmod(hash(id, 4), 100) = 0"
    spark.sql(f"DELETE FROM db.positions WHERE {doomed}")
    spark.sql(f"DELETE FROM db.vectors WHERE {doomed}")
    spark.delete_by_equality("db.equality", "id", f"SELECT id FROM db.clean WHERE {doomed}")
    left = sums(spark, f"db.clean WHERE NOT {doomed}")
    return dict.fromkeys(versions, left) | {"clean": sums(spark, "db.clean")}


def many_keys(spark: Spark, keys: int) -> dict[str, list[int]]:
    """The keys are the even numbers, and the rows are spread over the same range."""
    create(spark, "many_keys", 2, f"range(0, {2 * keys}, 7, 2)")
    left = sums(spark, "db.many_keys WHERE id % 2 = 1")
    spark.delete_by_equality("db.many_keys", "id", f"SELECT id FROM range(0, {2 * keys}, 2)")
    return {"many_keys": left}


def main(kind: str, size: str, folder: str) -> None:
    write = {"one_percent": one_percent, "many_keys": many_keys}[kind]
    Path(folder, "answers.json").write_text(json.dumps(write(Spark(Path(folder)), int(size))))


if __name__ == "__main__":
    main(*sys.argv[1:])
