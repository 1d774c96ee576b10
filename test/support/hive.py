"""A real Hive Metastore, from the jars that come with Spark."""

from pathlib import Path
from typing import Any

from pyiceberg.catalog.hive import HiveCatalog

import toolbox
from support.process import Daemon, free_port, port_is_open
from support.thrift_proxy import ThriftProxy
from support.warehouse import Warehouse


class Metastore:
    def __init__(self, folder: Path) -> None:
        self.warehouse = folder / "warehouse"
        self.warehouse.mkdir(parents=True)
        self.warehouse.chmod(0o777)
        self.port, self.sasl_port = free_port(), free_port()
        (spark_jars,) = toolbox.venv("spark").glob("lib/*/site-packages/pyspark/jars")
        jars = f"{spark_jars}/*"
        classes = toolbox.java_classes(Path(__file__).parent / "java/Metastore.java", jars)
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        arguments = [str(self.port), str(self.sasl_port), str(self.warehouse)]
        self._daemon = Daemon(
            [
                *java,
                f"-Djava.io.tmpdir={folder}",
                "-cp",
                f"{classes}:{jars}",
                "Metastore",
                *arguments,
            ],
            folder / "log",
            lambda: port_is_open(self.port),
        )

    def stop(self) -> None:
        self._daemon.stop()


class HiveWarehouse(Warehouse):
    """The metastore with only its database "default". PostgreSQL reaches it through `thrift`."""

    def __init__(self, metastore: Metastore) -> None:
        self.metastore = metastore
        self.thrift = ThriftProxy(metastore.port)
        uri = f"thrift://127.0.0.1:{metastore.port}"
        self._hive = HiveCatalog("hive", uri=uri, **{"hive.hive2-compatible": "true"})
        options = {"catalog": "hive", "uri": self.thrift.uri, "warehouse": metastore.warehouse}
        super().__init__(self._hive, str(metastore.warehouse), options)

    def call(self, method: str, *arguments: object) -> Any:
        """Calls the metastore directly, with the structs of hive_metastore.ttypes."""
        with self._hive._client as client:
            return getattr(client, method)(*arguments)

    def table(self, database: str, name: str) -> Any:
        return self.call("get_table", database, name)

    def stop(self) -> None:
        self.thrift.stop()
        for database in set(self.call("get_all_databases")) - {"default"}:
            self.call("drop_database", database, True, True)
