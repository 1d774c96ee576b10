"""Adds to a plain REST catalog what deployed ones have: logins, ETags, pages, vending, signing."""

import base64
import hashlib
import json
import re
import secrets
import ssl
import time
import urllib.parse
from collections.abc import Callable, Mapping

from support.minio import Credentials
from support.proxy import Proxy, Request, Response
from support.signatures import sign_for_s3, signature_fault

LOAD_TABLE = r"^GET .*/namespaces/[^/]+/tables/[^/?]+(\?|$)"
TOKEN_REQUEST = r"^POST .*/(oauth/tokens|token)$"
SIGN_REQUEST = r"^POST .*/sign$"
CONFIG_REQUEST = r"^GET /v1/config(\?|$)"


def error_response(status: int, kind: str, message: str) -> Response:
    return Response.of_json({"error": {"message": message, "type": kind, "code": status}}, status)


class CatalogProxy(Proxy):
    """Every feature is off until its attribute is set, which a test may do at any time."""

    def __init__(
        self, upstream_port: int, headers: Mapping[str, str], tls: ssl.SSLContext | None = None
    ) -> None:
        self._upstream_headers = dict(headers)
        # Bearer tokens with their expiry, and OAuth2 clients with their secrets.
        self._tokens: dict[str, float] | None = None
        self._clients: dict[str, str] = {}
        self.token_lifetime = 3600
        # The reply to /v1/config. A prefix in it is then required, encoded or not, in every path.
        self.defaults: dict[str, str] = {}
        self.overrides: dict[str, str] = {}
        self.etags = False
        self.page_size: int | None = None
        # Makes storage properties for a table's reply, if the client asks for vended credentials.
        self.vend: Callable[[], dict[str, str]] | None = None
        self.vend_in_config = False  # the older place, rather than storage-credentials
        # The keys, service and region of the AWS signature that every call must have.
        self.sigv4: tuple[Credentials, str, str] | None = None
        self.signing_keys: Credentials | None = None  # with which it signs requests to S3
        super().__init__(upstream_port, tls)

    def require_token(self, token: str) -> None:
        self._tokens = {**(self._tokens or {}), token: float("inf")}

    def require_oauth2(self, client_id: str, client_secret: str) -> None:
        self._tokens = self._tokens or {}
        self._clients[client_id] = client_secret

    def revoke_tokens(self) -> None:
        self._tokens = {}

    def table_loads(self) -> int:
        return self.count(LOAD_TABLE)

    def serve(self, request: Request) -> Response:
        if request.matches(TOKEN_REQUEST):
            return self._issue_token(request)
        if not self._is_authorized(request):
            return error_response(401, "NotAuthorizedException", "Not authorized")
        if self.sigv4 and (fault := signature_fault(request, *self.sigv4)):
            refusal = Response.of_json({"message": "Not signed as it must be"}, 403)
            refusal.headers["x-amzn-errortype"] = f"{fault}:internal"
            return refusal
        if self.signing_keys and request.matches(SIGN_REQUEST):
            return self._sign(request, self.signing_keys)
        if request.matches(CONFIG_REQUEST):
            return Response.of_json({"defaults": self.defaults, "overrides": self.overrides})
        path = self._without_prefix(request.path)
        if path is None:
            return error_response(404, "NotFoundException", f"No route for {request.path}")
        if request.method == "GET" and re.fullmatch(r"/v1/namespaces(/[^/]+/tables)?", path):
            return self._list(request, path)
        if request.method == "GET" and re.search(r"/tables/[^/]+/credentials$", path):
            return self._credentials(request, path.removesuffix("/credentials"))
        response = self._forward(request, path)
        if response.status == 200 and request.matches(LOAD_TABLE):
            return self._decorate_table(request, response)
        return response

    def _forward(self, request: Request, path: str) -> Response:
        query = {k: v for k, v in request.query.items() if k not in ("pageToken", "pageSize")}
        target = f"{path}?{urllib.parse.urlencode(query)}" if query else path
        headers = {"content-type": "application/json", **self._upstream_headers}
        return self.ask_upstream(request, target, headers)

    def _is_authorized(self, request: Request) -> bool:
        if self._tokens is None:
            return True
        header = "original-authorization" if self.sigv4 else "authorization"
        scheme, _, token = request.headers.get(header, "").partition(" ")
        return scheme == "Bearer" and self._tokens.get(token, 0) > time.monotonic()

    def _issue_token(self, request: Request) -> Response:
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        client, secret = form.get("client_id", ""), form.get("client_secret", "")
        scheme, _, basic = request.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            pair = base64.b64decode(basic).decode().split(":", 1)
            client, secret = map(urllib.parse.unquote_plus, pair)
        if form.get("grant_type") != "client_credentials":
            return Response.of_json({"error": "unsupported_grant_type"}, 400)
        if self._tokens is None or self._clients.get(client) != secret:
            refusal = {"error": "invalid_client", "error_description": "Unknown client or secret"}
            return Response.of_json(refusal, 401)
        token = f"issued-{secrets.token_hex(12)}"
        self._tokens[token] = time.monotonic() + self.token_lifetime
        grant = {"access_token": token, "token_type": "bearer", "expires_in": self.token_lifetime}
        return Response.of_json(grant)

    def _sign(self, request: Request, keys: Credentials) -> Response:
        asked = json.loads(request.body)
        shown = {name: ",".join(values) for name, values in asked["headers"].items()}
        signed = sign_for_s3(keys, asked["region"], asked["method"], asked["uri"], shown)
        headers = {name: [value] for name, value in signed.items()}
        response = Response.of_json({"uri": asked["uri"], "headers": headers})
        response.headers["cache-control"] = "private" if asked["method"] == "GET" else "no-cache"
        return response

    def _without_prefix(self, path: str) -> str | None:
        prefix = {**self.defaults, **self.overrides}.get("prefix", "")
        parts = re.fullmatch(r"/v1/(?:(.+?)/)??((?:namespaces|tables|transactions)(?:/.*)?)", path)
        if not parts or urllib.parse.unquote(parts[1] or "") != urllib.parse.unquote(prefix):
            return None
        return f"/v1/{parts[2]}"

    def _list(self, request: Request, path: str) -> Response:
        """A full page always has a next one, which may be empty."""
        response = self._forward(request, path)
        if response.status != 200 or self.page_size is None:
            return response
        key = "identifiers" if path.endswith("/tables") else "namespaces"
        start = int(request.query.get("pageToken", "").removeprefix("at +/=") or 0)
        page = response.json()[key][start : start + self.page_size]
        token = f"at +/={start + len(page)}" if len(page) == self.page_size else None
        return Response.of_json({key: page, "next-page-token": token})

    def _credentials(self, request: Request, table_path: str) -> Response:
        response = self._forward(request, table_path)
        if response.status != 200:
            return response
        location = response.json()["metadata"]["location"]
        vended = [{"prefix": location, "config": self.vend()}] if self.vend else []
        return Response.of_json({"storage-credentials": vended})

    def _decorate_table(self, request: Request, response: Response) -> Response:
        table = response.json()
        etag = f'"{hashlib.sha256(table["metadata-location"].encode()).hexdigest()[:16]}"'
        if self.etags and request.headers.get("if-none-match") == etag:
            return Response(304, headers={"etag": etag})
        delegation = request.headers.get("x-iceberg-access-delegation", "")
        if self.vend and "vended-credentials" in delegation:
            if self.vend_in_config:
                table["config"] = self.vend()
            else:
                location = table["metadata"]["location"]
                table["storage-credentials"] = [{"prefix": location, "config": self.vend()}]
        if self.signing_keys and delegation:
            table["config"] = {**table.get("config", {}), "s3.remote-signing-enabled": "true"}
        response = Response.of_json(table)
        if self.etags:
            response.headers["etag"] = etag
        return response
