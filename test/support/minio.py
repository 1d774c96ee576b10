"""MinIO: a strict S3 with signatures and temporary credentials."""

import hashlib
import hmac
import itertools
import json
import secrets
import urllib.parse
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import toolbox
from support.process import Daemon, free_port

REGION = "us-east-1"
DOMAIN = "store.test"  # under which it takes a bucket's name from the host name


@dataclass(frozen=True)
class Credentials:
    access_key: str
    secret_key: str
    session_token: str | None = None

    def mapping_options(self) -> dict[str, str | None]:
        return {
            "aws_access_key_id": self.access_key,
            "aws_secret_access_key": self.secret_key,
            "aws_session_token": self.session_token,
        }

    def properties(self) -> dict[str, str]:
        """As Iceberg's clients and REST catalogs spell them."""
        keys = {"s3.access-key-id": self.access_key, "s3.secret-access-key": self.secret_key}
        return keys | ({"s3.session-token": self.session_token} if self.session_token else {})


def signature(
    secret: str,
    scope: str,
    method: str,
    target: str,
    headers: Mapping[str, str],
    body: bytes,
    dialect: str = "AWS4",
) -> str:
    """Signature Version 4 over all these headers, which are in order and hold the date."""
    path, _, query = target.partition("?")
    parameters = sorted(part.partition("=")[::2] for part in query.split("&") if part)
    query = "&".join(f"{name}={value}" for name, value in parameters)
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    parts = [method, path, query, lines, ";".join(headers), hashlib.sha256(body).hexdigest()]
    digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()
    now = headers["x-amz-date" if dialect == "AWS4" else "x-goog-date"]
    key = f"{dialect}{secret}".encode()
    for part in [*scope.split("/"), f"{dialect}-HMAC-SHA256\n{now}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class Minio:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.credentials = Credentials("tester", secrets.token_hex(16))
        self._bucket_numbers = itertools.count(1)
        program = toolbox.conda("minio") / "bin/minio"
        options = [f"--address=127.0.0.1:{self.port}", f"--certs-dir={folder}/certs", "--quiet"]
        env = {
            "MINIO_ROOT_USER": self.credentials.access_key,
            "MINIO_ROOT_PASSWORD": self.credentials.secret_key,
            "MINIO_SITE_REGION": REGION,
            "MINIO_DOMAIN": DOMAIN,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_API_ODIRECT": "off",
            "MINIO_CI_CD": "on",
        }
        self._daemon = Daemon(
            [program, "server", *options, folder / "data"], folder / "log", self._is_ready, env
        )

    def _is_ready(self) -> bool:
        try:
            self.request("GET", "/")
        except OSError:
            return False
        return True

    def stop(self) -> None:
        self._daemon.stop()

    def properties(self) -> dict[str, str]:
        """What an Iceberg client needs to reach this server directly."""
        return {"s3.endpoint": self.url, "s3.region": REGION, **self.credentials.properties()}

    def signed_headers(
        self, method: str, target: str, body: bytes, service: str = "s3"
    ) -> dict[str, str]:
        """The headers of a request with the root keys."""
        now = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": f"127.0.0.1:{self.port}", "x-amz-content-sha256": digest}
        headers["x-amz-date"] = now
        scope = f"{now[:8]}/{REGION}/{service}/aws4_request"
        signed = signature(self.credentials.secret_key, scope, method, target, headers, body)
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.credentials.access_key}/{scope},"
            f" SignedHeaders={';'.join(headers)}, Signature={signed}"
        )
        return headers

    def request(
        self, method: str, path: str, body: bytes = b"", service: str = "s3", query: str = ""
    ) -> bytes:
        """Sends a request signed with the root keys. The path is /bucket/key, not yet encoded."""
        target = f"{urllib.parse.quote(path)}?{query}".removesuffix("?")
        headers = self.signed_headers(method, target, body, service)
        request = urllib.request.Request(
            f"{self.url}{target}", body or None, headers, method=method
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return bytes(response.read())

    def create_bucket(self) -> str:
        name = f"bucket-{next(self._bucket_numbers)}"
        self.request("PUT", f"/{name}")
        return name

    def make_public(self, bucket: str) -> None:
        resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
        actions = ["s3:GetObject", "s3:ListBucket"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": resources}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        self.request("PUT", f"/{bucket}", policy.encode(), query="policy=")

    def temporary_credentials(self) -> Credentials:
        """New keys with a session token, from MinIO's own STS."""
        form = b"Action=AssumeRole&Version=2011-06-15&DurationSeconds=3600"
        reply = ElementTree.fromstring(self.request("POST", "/", form, "sts"))
        tags = ("AccessKeyId", "SecretAccessKey", "SessionToken")
        return Credentials(*(reply.findtext(f".//{{*}}{tag}", "") for tag in tags))
