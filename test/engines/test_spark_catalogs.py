"""Spark shares the jdbc catalog and a metastore with PostgreSQL. Too slow for every run."""

from pathlib import Path

import toolbox
from loopback import on_loopback
from support.spark import run_script

ENGINES = """
    GRANT USAGE ON SCHEMA iceberg_catalog TO engines;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA iceberg_catalog TO engines;
    ALTER ROLE engines SET search_path = iceberg_catalog
"""


def test_each_reads_and_writes_the_others_tables(db, jdbc, hive, monkeypatch):
    db.create_role("engines")
    db.execute(ENGINES)
    for name, place in [("lake", jdbc), ("hms", hive)]:
        place.attach(db, server=name, updatable="true", metadata_views="none")
        db.create_foreign_table(f"{name}.orders", "id bigint", name, namespace="sales")
        db.execute(f"SELECT iceberg_create_table('{name}.orders')")
        db.execute(f"INSERT INTO {name}.orders VALUES (1)")

    monkeypatch.setenv("SPARK_DIST_CLASSPATH", f"{toolbox.jars('postgresql-jdbc')}/*")
    with on_loopback(db.postgres) as port:
        url = f"jdbc:postgresql://127.0.0.1:{port}/{db.name}"
        metastore = f"thrift://127.0.0.1:{hive.metastore.port}"
        run_script(Path(__file__).with_name("spark_turn.py"), url, metastore, jdbc.path)

    for name in ("lake", "hms"):
        db.notices.clear()
        db.execute(f"IMPORT FOREIGN SCHEMA sales EXCEPT (orders) FROM SERVER {name} INTO {name}")
        assert any('"sales.seen"' in notice for notice in db.notices)
        db.execute(f"INSERT INTO {name}.copy VALUES (2)")
        assert sorted(db.column(f"TABLE {name}.orders")) == [1, 10]
        assert sorted(db.column(f"TABLE {name}.copy")) == [1, 2, 10]
