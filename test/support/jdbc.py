"""A JDBC catalog in a test's own database, which PyIceberg writes through SQLAlchemy."""

from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog
from sqlalchemy import URL

from support.database import Database
from support.postgres import PORT, SUPERUSER
from support.warehouse import Warehouse


def sql_catalog(
    db: Database, folder: Path, name: str = "lake", schema: str = "iceberg_catalog"
) -> SqlCatalog:
    """It creates the tables if the schema lacks them. Dropping the database disconnects it."""
    query = {"host": str(db.postgres.data), "port": str(PORT), "options": f"-csearch_path={schema}"}
    uri = URL.create("postgresql+psycopg", SUPERUSER, database=db.name, query=query)
    return SqlCatalog(name, uri=uri.render_as_string(), warehouse=str(folder))


class JdbcWarehouse(Warehouse):
    """The catalog "lake" in schema iceberg_catalog, with its files in a local folder."""

    def __init__(self, db: Database, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o777)
        self.path = path
        db.create_server("founder", catalog="jdbc")
        db.execute("SELECT iceberg_create_catalog('founder'); DROP SERVER founder")
        self._sql = sql_catalog(db, path)
        options = {"catalog": "jdbc", "catalog_name": "lake", "warehouse": path}
        super().__init__(self._sql, str(path), options)

    def stop(self) -> None:
        self._sql.engine.dispose()
