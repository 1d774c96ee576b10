"""Azurite, Microsoft's emulator of Azure Blob Storage, and a stand-in for Entra ID's login."""

import base64
import hmac
import json
import secrets
import ssl
import time
import urllib.parse
from pathlib import Path

import pyarrow.fs

import toolbox
from support.process import Daemon, free_port, port_is_open
from support.proxy import Proxy, Request, Response
from support.tls import Authority

ACCOUNT = "lake"
SAS_VERSION = "2020-10-02"
PRINCIPAL = {
    "azure_tenant_id": "tenant.test",
    "azure_client_id": "app",
    "azure_client_secret": "s3cret +&=77c1",
}


class Azurite:
    """It speaks TLS, without which it takes no tokens. Proxies before it speak plain HTTP."""

    def __init__(self, folder: Path, authority: Authority) -> None:
        folder.mkdir()
        self.port = free_port()
        self.key = base64.b64encode(secrets.token_bytes(64)).decode()
        self.tls = ssl.create_default_context(cafile=authority.ca_file)
        certificate, private_key = authority.server_files("azurite")
        program = toolbox.npm("azurite") / "node_modules/.bin/azurite-blob"
        options = ["--blobHost", "127.0.0.1", "--blobPort", str(self.port), "--disableTelemetry"]
        options += ["--inMemoryPersistence", "--silent", "--skipApiVersionCheck"]
        options += ["--oauth", "basic", "--cert", str(certificate), "--key", str(private_key)]
        self._daemon = Daemon(
            [toolbox.conda("node") / "bin/node", program, *options],
            folder / "log",
            lambda: port_is_open(self.port),
            {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{self.key}"},
        )
        self._direct = Proxy(self.port, upstream_tls=self.tls)
        host = f"127.0.0.1:{self._direct.port}"
        self.files = pyarrow.fs.AzureFileSystem(
            ACCOUNT,
            account_key=self.key,
            blob_storage_authority=host,
            dfs_storage_authority=host,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )

    def stop(self) -> None:
        self._direct.stop()
        self._daemon.stop()

    def create_container(self) -> str:
        name = f"container-{secrets.token_hex(4)}"
        self.files.create_dir(name)
        return name

    def sas(self, container: str, permissions: str = "racwdl", life: float = 3600) -> str:
        """A shared access signature for one container."""
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + life))
        resource = f"/blob/{ACCOUNT}/{container}"
        text = "\n".join(
            [permissions, "", expiry, resource, *[""] * 3, SAS_VERSION, "c", *[""] * 6]
        )
        signature = hmac.digest(base64.b64decode(self.key), text.encode(), "sha256")
        fields = {"sv": SAS_VERSION, "sr": "c", "sp": permissions, "se": expiry}
        return urllib.parse.urlencode(fields | {"sig": base64.b64encode(signature)})


def access_token(life: float) -> str:
    """Azurite checks a token's issuer, audience and times, but not its signature."""
    now = time.time()
    claims = {"iss": "https://sts.windows.net/tenant/", "aud": "https://storage.azure.com"}
    times = {"iat": now - 60, "nbf": now - 60, "exp": now + life}
    parts = [{"alg": "RS256", "typ": "JWT"}, claims | times]
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return f"{b'.'.join(encoded).decode()}.{secrets.token_hex(16)}"


class EntraLogin(Proxy):
    """The client-credentials flow, for PRINCIPAL."""

    def __init__(self) -> None:
        super().__init__(0)

    def serve(self, request: Request) -> Response:
        expected = {
            "grant_type": "client_credentials",
            "scope": "https://storage.azure.com/.default",
            "client_id": PRINCIPAL["azure_client_id"],
            "client_secret": PRINCIPAL["azure_client_secret"],
        }
        path = f"/{PRINCIPAL['azure_tenant_id']}/oauth2/v2.0/token"
        if (request.method, request.path, request.form) != ("POST", path, expected):
            words = "AADSTS7000215: Invalid client secret provided."
            return Response.of_json({"error": "invalid_client", "error_description": words}, 401)
        return Response.of_json({"access_token": access_token(3600), "expires_in": 3599})
