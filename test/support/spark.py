"""Real Spark with Iceberg's runtime, on a filesystem catalog in a local folder.

Spark has a Python environment of its own. run_script() starts a script there, and that script
makes a Spark object.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import toolbox
from support import CHECKOUT
from support.process import run

EQUALITY_DELETES = Path(__file__).parent / "java/EqualityDeletes.java"

SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "hadoop",
    "spark.sql.catalog.lake.cache-enabled": "false",
    "spark.sql.defaultCatalog": "lake",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
}


def recipe(script: Path) -> str:
    """All that decides what a script writes, as a key to cache its output under."""
    pins = [toolbox.PINS / "spark.txt", toolbox.PINS / "spark.maven"]
    return "".join(file.read_text() for file in [script, Path(__file__), EQUALITY_DELETES, *pins])


def run_script(script: Path, *arguments: str | Path) -> None:
    environment = toolbox.venv("spark")
    (spark_home,) = environment.glob("lib/*/site-packages/pyspark")
    (runtime,) = toolbox.jars("spark").glob("*.jar")
    classes = toolbox.java_classes(EQUALITY_DELETES, f"{runtime}:{spark_home}/jars/*")
    with tempfile.TemporaryDirectory() as folder:
        env = {
            "PYTHONPATH": f"{CHECKOUT}/scripts:{CHECKOUT}/test",
            "PYSPARK_PYTHON": f"{environment}/bin/python",
            "PYSPARK_SUBMIT_ARGS": f"--driver-class-path '{runtime}:{classes}' pyspark-shell",
            "SPARK_HOME": str(spark_home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": folder,
            "TZ": "UTC",
        }
        run([environment / "bin/python", script, *arguments], cwd=folder, env=os.environ | env)


class Spark:
    def __init__(self, warehouse: Path, settings: dict[str, str] | None = None) -> None:
        from pyspark.sql import SparkSession

        config = {**SETTINGS, "spark.sql.catalog.lake.warehouse": str(warehouse)}
        self.session: Any = SparkSession.builder.config(map=config | (settings or {})).getOrCreate()
        self.java: Any = self.session._jvm

    def sql(self, statement: str) -> Any:
        return self.session.sql(statement)

    def java_table(self, name: str) -> Any:
        """The table as an object of Iceberg's Java API."""
        util = self.java.org.apache.iceberg.spark.Spark3Util
        return util.loadIcebergTable(self.session._jsparkSession, name)

    def delete_by_equality(
        self,
        name: str,
        keys: str,
        rows: str,
        file_format: str = "parquet",
        spec_id: int | None = None,
        upsert: bool = False,
    ) -> None:
        """Deletes by the comma-separated key columns of a query's rows: see EqualityDeletes."""
        self.sql(f"CREATE TABLE staging.rows USING iceberg AS {rows}")
        table, staged = self.java_table(name), self.java_table("staging.rows")
        spec_id = table.spec().specId() if spec_id is None else spec_id
        self.java.EqualityDeletes.commit(table, staged, keys, file_format, spec_id, upsert)
        self.sql("DROP TABLE staging.rows")
