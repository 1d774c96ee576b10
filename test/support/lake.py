"""Warehouses behind real servers. PyIceberg writes directly; PostgreSQL reads through proxies."""

import ssl
from pathlib import Path

from pyiceberg.catalog.rest import RestCatalog

import toolbox
from support.catalog_proxy import CatalogProxy
from support.filesystem_catalog import FilesystemCatalog
from support.minio import REGION, Minio
from support.process import Daemon, free_port, port_is_open
from support.proxy import Proxy
from support.tls import Authority
from support.warehouse import Warehouse


class RestServer:
    """Iceberg's reference REST server, with its files on MinIO or in local folders."""

    def __init__(self, folder: Path, minio: Minio) -> None:
        folder.mkdir()
        self.minio = minio
        self.port = free_port()
        jars = f"{toolbox.jars('rest-catalog')}/*"
        classes = toolbox.java_classes(Path(__file__).parent / "java/RestCatalog.java", jars)
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", f"-Djava.io.tmpdir={folder}"]
        properties = {**minio.properties(), "s3.path-style-access": "true", "client.region": REGION}
        arguments = [str(self.port), "catalog.db", *(f"{k}={v}" for k, v in properties.items())]
        self._daemon = Daemon(
            [*java, "-cp", f"{classes}:{jars}", "RestCatalog", *arguments],
            folder / "log",
            lambda: port_is_open(self.port),
        )

    def stop(self) -> None:
        self._daemon.stop()


def _s3_options(proxy: Proxy) -> dict[str, object]:
    return {"s3_endpoint": proxy.url, "s3_region": REGION, "s3_path_style": "true"}


class S3Warehouse(Warehouse):
    """A filesystem catalog in a new bucket."""

    def __init__(self, minio: Minio, tls: Authority | None = None) -> None:
        self.minio = minio
        self.bucket = minio.create_bucket()
        self.s3 = Proxy(minio.port, tls.server_context() if tls else None)
        location = f"s3://{self.bucket}/warehouse"
        options = {"catalog": "filesystem", "warehouse": location, **_s3_options(self.s3)}
        options["ca_file"] = tls.ca_file if tls else None
        catalog = FilesystemCatalog(location, **minio.properties())
        super().__init__(catalog, location, options, minio.credentials.mapping_options())

    def stop(self) -> None:
        self.s3.stop()


class Lake(Warehouse):
    """An empty REST catalog, whose tables go to a new bucket or else to a local folder."""

    def __init__(
        self, server: RestServer, tls: Authority | None = None, local_root: Path | None = None
    ) -> None:
        self.minio = server.minio
        self.bucket = self.minio.create_bucket()
        location = str(local_root or f"s3://{self.bucket}/warehouse")
        context: ssl.SSLContext | None = tls.server_context() if tls else None
        self.rest = CatalogProxy(server.port, {"X-Catalog": location}, context)
        self.s3 = Proxy(self.minio.port, context)
        direct = {"uri": f"http://127.0.0.1:{server.port}", "header.X-Catalog": location}
        options = {"catalog": "rest", "uri": self.rest.url, **_s3_options(self.s3)}
        options |= {"ca_file": tls.ca_file if tls else None, "local_root": local_root}
        catalog = RestCatalog("lake", **direct, **self.minio.properties())
        super().__init__(catalog, location, options, self.minio.credentials.mapping_options())

    def require_token(self, token: str = "static-token-5f1c") -> None:
        """Like the two methods below, this also changes what attach() puts in the mapping."""
        self.rest.require_token(token)
        self.mapping_options["token"] = token

    def require_oauth2(self, client_id: str = "app", client_secret: str = "s3cret +&=9d2e") -> None:
        self.rest.require_oauth2(client_id, client_secret)
        self.mapping_options |= {"client_id": client_id, "client_secret": client_secret}

    def vend_credentials(self, extra: dict[str, str] | None = None) -> None:
        """Only the catalog says where the storage is, with new temporary keys in each reply."""
        storage = {"s3.endpoint": self.s3.url, "s3.path-style-access": "true"}
        storage |= {"client.region": REGION, "s3.region": REGION, **(extra or {})}
        self.rest.vend = lambda: self.minio.temporary_credentials().properties() | storage
        self.server_options |= dict.fromkeys(_s3_options(self.s3))
        self.mapping_options |= dict.fromkeys(self.minio.credentials.mapping_options())

    def stop(self) -> None:
        self.rest.stop()
        self.s3.stop()
