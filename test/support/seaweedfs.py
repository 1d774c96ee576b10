"""SeaweedFS: a third party's REST catalog in the manner of S3 Tables, and its S3."""

import itertools
import json
import secrets
from pathlib import Path

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pyiceberg.catalog.rest import RestCatalog

import toolbox
from support.minio import REGION, Credentials
from support.process import Daemon, free_port, port_is_open
from support.proxy import Proxy
from support.warehouse import Warehouse

PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


class Seaweed:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        ports = {name: free_port() for name in [*PORTS, "s3.port.iceberg"]}
        self._ports = ports
        self.catalog_port = ports["s3.port.iceberg"]
        self.s3_url = f"http://127.0.0.1:{ports['s3.port']}"
        self.credentials = keys = Credentials("tester", secrets.token_hex(16))
        self._bucket_numbers = itertools.count(1)
        self._tables = botocore.session.Session().create_client(
            "s3tables",
            REGION,
            endpoint_url=self.s3_url,
            config=Config(retries={"max_attempts": 0}),
            **keys.mapping_options(),
        )
        identity = {"name": "admin", "actions": ["Admin", "Read", "Write", "List"]}
        secret = {"accessKey": keys.access_key, "secretKey": keys.secret_key}
        config = {"identities": [{**identity, "credentials": [secret]}]}
        (folder / "s3.json").write_text(json.dumps(config))
        options = {
            **ports,
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.peers": "none",  # no election to wait for
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 16,
            "volume.max": 1000,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.config": "s3.json",
        }
        command = [str(toolbox.conda("seaweedfs") / "bin/weed"), "server", "-s3"]
        command += [f"-{name}={value}" for name, value in options.items()]
        self._daemon = Daemon(command, folder / "log", self._is_ready)

    def _is_ready(self) -> bool:
        try:
            return port_is_open(self.catalog_port) and bool(self._tables.list_table_buckets())
        except (BotoCoreError, ClientError):
            return False

    def create_table_bucket(self) -> str:
        name = f"tables-{next(self._bucket_numbers)}"
        self._tables.create_table_bucket(name=name)
        return name

    def stop(self) -> None:
        self._daemon.stop()
        for name, port in self._ports.items():
            # No option moves these.
            Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)


class SeaweedWarehouse(Warehouse):
    """A new table bucket. Its catalog takes only signed calls; PostgreSQL's go through `rest`."""

    def __init__(self, server: Seaweed) -> None:
        bucket = server.create_table_bucket()
        keys = server.credentials
        self.rest = Proxy(server.catalog_port)
        properties = {
            "uri": f"http://127.0.0.1:{server.catalog_port}",
            "prefix": bucket,
            "rest.sigv4-enabled": "true",
            "rest.signing-name": "s3",
            "rest.signing-region": REGION,
            "client.region": REGION,
            "client.access-key-id": keys.access_key,
            "client.secret-access-key": keys.secret_key,
            "s3.endpoint": server.s3_url,
            "s3.region": REGION,
        }
        catalog = RestCatalog("seaweed", **properties, **keys.properties())
        options = {"uri": self.rest.url, "prefix": bucket, "sigv4_service": "s3"}
        options |= {"s3_endpoint": server.s3_url, "s3_region": REGION}
        super().__init__(catalog, f"s3://{bucket}", options, keys.mapping_options())

    def stop(self) -> None:
        self.rest.stop()
