"""AWS Glue, emulated by moto in this process, with the checks and the paging that moto lacks."""

import functools
import itertools
import json
import threading
from pathlib import Path
from typing import Any

import botocore.session
from botocore.validate import ParamValidator
from pyiceberg.catalog.glue import GlueCatalog

from support.minio import Credentials
from support.proxy import Proxy, Request, Response
from support.signatures import signature_fault
from support.warehouse import Warehouse

REGION = "eu-west-1"
KEYS = Credentials("AKIAGLUETESTER", "glue-secret-7c41", "glue-session-90ab")
LISTINGS = {"GetTables": "TableList", "GetDatabases": "DatabaseList"}

_accounts = itertools.count(100_000_000_000)
_moto_lock = threading.Lock()


@functools.cache
def _session() -> Any:
    return botocore.session.Session()


def glue_error(kind: str, message: str, status: int = 400) -> Response:
    return Response.of_json({"__type": kind, "Message": message}, status)


def action_of(request: Request) -> str:
    return request.headers.get("x-amz-target", "").removeprefix("AWSGlue.")


class GlueEndpoint(Proxy):
    """One account's catalog. Requests are held to botocore's signature and its model of the API."""

    def __init__(self, account: str) -> None:
        self._account = account
        self.page_size = 100
        super().__init__(0)

    def actions(self) -> list[str]:
        return [action_of(request) for request in self.requests]

    def serve(self, request: Request) -> Response:
        if fault := signature_fault(request, KEYS, "glue", REGION):
            return glue_error(fault, "The request is not signed as it must be")
        action, body = action_of(request), json.loads(request.body)
        shape = _session().get_service_model("glue").operation_model(action).input_shape
        if (report := ParamValidator().validate(body, shape)).has_errors():
            return glue_error("ValidationException", report.generate_report())
        with _moto_lock:
            if action == "UpdateTable" and self._is_stale(body):
                return glue_error("ConcurrentModificationException", "Update table failed")
            response = self._ask_moto(action, body)
        if response.status == 200 and action in LISTINGS:
            return self._page(response.json()[LISTINGS[action]], LISTINGS[action], body)
        return response

    def _ask_moto(self, action: str, body: dict[str, Any]) -> Response:
        # Imported late, since that takes a second.
        from moto.core.request import Request as MotoRequest
        from moto.glue.responses import GlueResponse

        headers = {"X-Amz-Target": f"AWSGlue.{action}", "x-moto-account-id": self._account}
        request = MotoRequest.from_values(
            base_url=self.url,
            method="POST",
            headers=headers,
            content_type="application/x-amz-json-1.1",
            data=json.dumps(body),
        )
        status, _, reply = GlueResponse.dispatch(request, request.url, request.headers)
        return Response(status, reply.encode() if isinstance(reply, str) else reply)

    def _is_stale(self, update: dict[str, Any]) -> bool:
        name = {"DatabaseName": update["DatabaseName"], "Name": update["TableInput"]["Name"]}
        table = self._ask_moto("GetTable", name).json().get("Table")
        return bool(table) and update.get("VersionId", table["VersionId"]) != table["VersionId"]

    def _page(self, entries: list[Any], key: str, body: dict[str, Any]) -> Response:
        start = int(body.get("NextToken", 0))
        end = start + min(self.page_size, body.get("MaxResults", 100))
        more = {"NextToken": str(end)} if end <= len(entries) else {}
        return Response.of_json({key: entries[start:end], **more})


class GlueWarehouse(Warehouse):
    """An empty catalog with local files. PostgreSQL goes through `endpoint`, `client` does not."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        account = str(next(_accounts))
        self.endpoint = GlueEndpoint(account)
        self._direct = GlueEndpoint(account)
        self.client = _session().create_client(
            "glue", REGION, endpoint_url=self._direct.url, **KEYS.mapping_options()
        )
        catalog = GlueCatalog("glue", self.client, warehouse=str(folder))
        options = {"catalog": "glue", "uri": self.endpoint.url, "sigv4_region": REGION}
        super().__init__(
            catalog, str(folder), {**options, "warehouse": folder}, KEYS.mapping_options()
        )

    def stop(self) -> None:
        self.endpoint.stop()
        self._direct.stop()
