"""A stand-in for Google Cloud Storage: its ways of logging in, before MinIO's S3 protocol.

The emulators of that service check no credentials, and lack most of its XML API.
"""

import base64
import json
import re
import secrets
import time
from pathlib import Path

from support.minio import Minio, signature
from support.process import run
from support.proxy import Proxy, Request, Response, xml_error

HMAC_ID = "GOOG1ETESTER"
HMAC_SECRET = "hmac/secret+5d0e"
EMAIL = "reader@project.test"
AUTHORIZATION = re.compile(
    r"(AWS4|GOOG4)-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
)


def _unpack(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


class GoogleLogin(Proxy):
    """Exchanges the signed assertions of one service account for tokens."""

    def __init__(self, folder: Path) -> None:
        super().__init__(0)
        self.tokens: set[str] = set()
        self.token_uri = f"{self.url}/token"
        self._folder = folder
        run(["openssl", "genpkey", "-algorithm", "RSA", "-out", "key.pem"], cwd=folder)
        self.key = {
            "type": "service_account",
            "private_key_id": "key-1",
            "private_key": (folder / "key.pem").read_text(),
            "client_email": EMAIL,
            "token_uri": self.token_uri,
        }

    def issue(self) -> str:
        token = f"ya29.{secrets.token_hex(16)}"
        self.tokens.add(token)
        return token

    def serve(self, request: Request) -> Response:
        text, _, signed = request.form["assertion"].rpartition(".")
        header, claims = (json.loads(_unpack(part)) for part in text.split("."))
        (self._folder / "signature").write_bytes(_unpack(signed))
        verify = ["openssl", "dgst", "-sha256", "-prverify", "key.pem", "-signature", "signature"]
        run(verify, cwd=self._folder, input=text)
        if not (
            request.form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
            and header == {"alg": "RS256", "typ": "JWT", "kid": "key-1"}
            and (claims["iss"], claims["aud"]) == (EMAIL, "https://oauth2.googleapis.com/token")
            and claims["scope"] == "https://www.googleapis.com/auth/devstorage.read_write"
            and claims["iat"] <= time.time() < claims["exp"] <= claims["iat"] + 3600
        ):
            refusal = {"error": "invalid_grant", "error_description": "account not found"}
            return Response.of_json(refusal, 400)
        return Response.of_json({"access_token": self.issue(), "expires_in": 3599})


class GcsFront(Proxy):
    def __init__(self, minio: Minio, login: GoogleLogin) -> None:
        super().__init__(minio.port)
        self._minio = minio
        self._login = login

    def _refusal(self, request: Request) -> Response | None:
        given = request.headers.get("authorization")
        if given is None:
            return xml_error(403, "AccessDenied", "Access denied.")
        if len({name[:6] for name in request.headers} & {"x-amz-", "x-goog"}) > 1:
            words = "Requests cannot specify both x-amz and x-goog headers."
            return xml_error(400, "ExcessHeaderValues", words)
        if not (parts := AUTHORIZATION.fullmatch(given)):
            is_known = given.removeprefix("Bearer ") in self._login.tokens
            return None if is_known else xml_error(401, "AuthenticationRequired", "Log in.")
        dialect, key_id, scope, names, signed = parts.groups()
        headers = {name: request.headers[name] for name in names.split(";")}
        unsigned = [n for n in request.headers if n.startswith("x-") and n not in headers]
        expected = signature(
            HMAC_SECRET, scope, request.method, request.target, headers, request.body, dialect
        )
        if unsigned or (key_id, signed) != (HMAC_ID, expected):
            return xml_error(403, "SignatureDoesNotMatch", "Access denied.")
        return None

    def serve(self, request: Request) -> Response:
        if refusal := self._refusal(request):
            return refusal
        headers = self._minio.signed_headers(request.method, request.target, request.body)
        if "range" in request.headers:
            headers["range"] = request.headers["range"]
        if request.headers.get("x-goog-if-generation-match") == "0":
            headers["if-none-match"] = "*"
        return self.ask_upstream(request, request.target, headers)
