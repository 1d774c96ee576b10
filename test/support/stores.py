"""Every kind of object store behind one interface, for tests that must hold on all of them."""

import json
import secrets
import urllib.parse
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow.fs
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import Table
from pyiceberg.typedef import EMPTY_DICT, Properties

from support import azurite, gcs
from support.filesystem_catalog import FilesystemCatalog
from support.minio import Credentials, Minio
from support.proxy import Proxy, Request, Response
from support.warehouse import Warehouse

Options = Mapping[str, object]


class OneStoreIO(PyArrowFileIO):
    """Takes every path to one file system, whatever its scheme and host."""

    def __init__(self, files: Any) -> None:
        super().__init__()
        self.fs_by_scheme = lambda *_: files

    @staticmethod
    def parse_location(location: str, properties: Properties = EMPTY_DICT) -> tuple[str, str, str]:
        scheme, _, rest = location.partition("://")
        authority, slash, key = rest.partition("/")
        return scheme, authority, f"{authority.partition('@')[0]}{slash}{key}"


class Store(Warehouse):
    """A filesystem catalog in a new bucket, which PostgreSQL reaches through `proxy`."""

    endpoint_option: str
    endpoint_property: str  # under which a catalog vends the endpoint
    logins: dict[str, Options]  # each kind of user mapping that works; the first is the default
    bad_logins: dict[str, Options]  # by the words of their refusal
    throttle_code = "SlowDown"
    login_server: Proxy | None = None

    def __init__(self, location: str, files: Any, proxy: Proxy, **options: object) -> None:
        self.files = files
        self.proxy = proxy
        options |= {"catalog": "filesystem", "warehouse": location, "metadata_views": "none"}
        catalog = FilesystemCatalog(location, OneStoreIO(files))
        super().__init__(catalog, location, options | {self.endpoint_option: proxy.url})
        self.mapping_options = dict(next(iter(self.logins.values())))

    def vend(self) -> dict[str, str]:
        """New credentials, as a REST catalog spells them."""
        raise NotImplementedError

    def only(self, login: Options) -> Options:
        """A mapping for attach() that has nothing of the default one."""
        return {**dict.fromkeys(self.mapping_options), **login}

    def key(self, path: str) -> str:
        """What `files` calls a path."""
        return OneStoreIO.parse_location(path)[2]

    def put(self, path: str, content: bytes) -> None:
        with self.files.open_output_stream(self.key(path), compression=None) as stream:
            stream.write(content)

    def paths(self, folder: str) -> set[str]:
        """The files under a folder, relative to it."""
        found = self.files.get_file_info(pyarrow.fs.FileSelector(self.key(folder), recursive=True))
        return {file.path.removeprefix(f"{self.key(folder)}/") for file in found if file.is_file}

    def proxies(self) -> list[Proxy]:
        return [self.proxy, *filter(None, [self.login_server])]


class S3Store(Store):
    endpoint_option = "s3_endpoint"
    endpoint_property = "s3.endpoint"

    def __init__(
        self, url: str, keys: Credentials, issue: Callable[[], Credentials] | None
    ) -> None:
        """`issue` gives temporary keys, if the server has any."""
        self._issue = issue or (lambda: keys)
        self.logins = {"keys": keys.mapping_options()}
        if issue:
            self.logins["session"] = issue().mapping_options()
        self.bad_logins = {
            "InvalidAccessKeyId": Credentials("nobody", "hunter2").mapping_options(),
            "SignatureDoesNotMatch": Credentials(keys.access_key, "hunter2").mapping_options(),
        }
        files = s3_files(url, keys)
        bucket = f"store-{secrets.token_hex(4)}"
        files.create_dir(bucket)
        super().__init__(f"s3://{bucket}/warehouse", files, Proxy(int(url.rpartition(":")[2])))

    def vend(self) -> dict[str, str]:
        return self._issue().properties()


def s3_files(url: str, keys: Credentials) -> Any:
    return pyarrow.fs.S3FileSystem(
        endpoint_override=url,
        allow_bucket_creation=True,
        region="us-east-1",
        access_key=keys.access_key,
        secret_key=keys.secret_key,
    )


class AzureStore(Store):
    HOST = f"{azurite.ACCOUNT}.dfs.core.windows.net"
    endpoint_option = "azure_endpoint"
    endpoint_property = f"adls.connection-string.{HOST}"
    throttle_code = "ServerBusy"

    def __init__(self, server: azurite.Azurite) -> None:
        self.server = server
        self.container = server.create_container()
        self.login_server = azurite.EntraLogin()
        self.logins = {
            "key": {"azure_account_key": server.key},
            "sas": {"azure_sas_token": f"?{server.sas(self.container)}"},
            "unencoded": {"azure_sas_token": urllib.parse.unquote(server.sas(self.container))},
            "login": azurite.PRINCIPAL,
        }
        self.bad_logins = {
            "InvalidAuthenticationInfo": {"azure_account_key": "hunter2="},
            "not in base64": {"azure_account_key": "hunter2!"},
            "HTTP 403": {"azure_sas_token": f"{server.sas(self.container)}hunter2"},
            "AADSTS7000215": azurite.PRINCIPAL | {"azure_client_secret": "hunter2"},
        }
        super().__init__(
            f"abfss://{self.container}@{self.HOST}/warehouse",
            server.files,
            Proxy(server.port, upstream_tls=server.tls),
            azure_authority_host=self.login_server.url,
        )
        self._vended = 0

    def vend(self) -> dict[str, str]:
        self._vended += 1
        return {
            f"adls.sas-token.{self.HOST}": self.server.sas(self.container, life=3600 + self._vended)
        }


class GcsStore(Store):
    endpoint_option = "gcs_endpoint"
    endpoint_property = "gcs.service.host"

    def __init__(self, minio: Minio, folder: Path) -> None:
        self.google = self.login_server = gcs.GoogleLogin(folder)
        hmac = {"gcs_access_key_id": gcs.HMAC_ID, "gcs_secret_access_key": gcs.HMAC_SECRET}
        self.logins = {
            "hmac": hmac,
            "token": {"gcs_token": self.google.issue()},
            "login": self.key_with(),
        }
        self.bad_logins = {
            "SignatureDoesNotMatch": hmac | {"gcs_secret_access_key": "hunter2"},
            "AuthenticationRequired": {"gcs_token": "hunter2"},
            "invalid_grant: account not found": self.key_with(client_email="nobody"),
            "not an RSA key": self.key_with(private_key="hunter2"),
            "not a JSON object": {"gcs_service_account_key": "/keys/hunter2.json"},
        }
        super().__init__(
            f"gs://{minio.create_bucket()}/warehouse",
            s3_files(minio.url, minio.credentials),
            gcs.GcsFront(minio, self.google),
            gcs_token_uri=self.google.token_uri,
        )

    def key_with(self, **changes: str) -> Options:
        return {"gcs_service_account_key": json.dumps(self.google.key | changes, indent=2)}

    def vend(self) -> dict[str, str]:
        return {"gcs.oauth2.token": self.google.issue()}


class VendingCatalog(Proxy):
    """A REST catalog of one table, for stores that the reference server is not set up for."""

    def __init__(self, table: Table, vend: Callable[[], Mapping[str, str]]) -> None:
        super().__init__(0)
        self.table = table
        self.vend = vend
        self.prefix = table.location()
        self.options = {"catalog": "rest", "uri": self.url, "warehouse": None}

    def serve(self, request: Request) -> Response:
        if request.path.endswith("/v1/config"):
            return Response.of_json({})
        return Response.of_json(
            {
                "metadata-location": self.table.metadata_location,
                "metadata": json.loads(self.table.metadata.model_dump_json()),
                "storage-credentials": [{"prefix": self.prefix, "config": self.vend()}],
            }
        )
