"""Spark's turn on both catalogs. Arguments: the JDBC URL, the metastore's URI, a warehouse."""

import sys
from pathlib import Path

from support.spark import Spark

url, metastore, warehouse = sys.argv[1:]
catalog = "org.apache.iceberg.spark.SparkCatalog"
settings = {
    "spark.sql.catalog.lake.type": "jdbc",
    "spark.sql.catalog.lake.uri": url,
    "spark.sql.catalog.lake.jdbc.user": "engines",
    "spark.sql.catalog.hms": catalog,
    "spark.sql.catalog.hms.type": "hive",
    "spark.sql.catalog.hms.uri": metastore,
    "spark.hadoop.fs.permissions.umask-mode": "000",
}
spark = Spark(Path(warehouse), settings)
for name in ("lake", "hms"):
    spark.sql(f"INSERT INTO {name}.sales.orders SELECT id * 10 FROM {name}.sales.orders")
    spark.sql(f"CREATE TABLE {name}.sales.copy USING iceberg AS SELECT * FROM {name}.sales.orders")
    spark.sql(f"CREATE VIEW {name}.sales.seen AS SELECT 1 AS one")
