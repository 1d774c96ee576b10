"""A read-only S3 and REST catalog over the generated tables, which holds back every reply.

MinIO, a catalog in Java and a proxy would compete with the engines for the cores. This is one event
loop in a process of its own, with no signature checks, so a request costs latency and little else.
"""

import asyncio
import json
import re
import sys
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

from bench.tables import BUCKET, DATA, NAMESPACE, Table, local_path
from support import CHECKOUT
from support.process import Daemon, free_port, port_is_open

LATENCY = 0.020
REGION = "us-east-1"
KEY = "bench"  # as access key and as secret: the store accepts any
BUCKET_PATH = BUCKET.removeprefix("s3:/")
CATALOG, CATALOG_WITHOUT_ETAGS, CONTROL = "/catalog", "/catalog-without-etags", "/control"
METADATA_FILE = re.compile(r"(.*)/metadata/v(\d+)\.metadata\.json")
LAST_MODIFIED = "Wed, 01 Jan 2025 00:00:00 GMT"
JSON = {"Content-Type": "application/json"}


def start_server(module: str, port: int, log: Path, *arguments: str) -> Daemon:
    command = [sys.executable, "-m", module, str(port), *arguments]
    env = {"PYTHONPATH": f"{CHECKOUT}:{CHECKOUT}/scripts:{CHECKOUT}/test"}
    return Daemon(command, log, lambda: port_is_open(port), env)


class Store:
    """The handle on the server."""

    def __init__(self, log: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._daemon = start_server(__name__, port, log)

    def _control(self, pointers: dict[str, str]) -> int:
        request = urllib.request.Request(
            self.url + CONTROL, headers={"X-Set": json.dumps(pointers)}
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return int(response.read())

    def publish(self, table: Table) -> None:
        """Makes this version the current one, as a commit does. Listings hide later versions."""
        self._control({table.name: table.metadata_location})

    def requests(self) -> int:
        """How many the engines have sent so far."""
        return self._control({})

    def stop(self) -> None:
        self._daemon.stop()


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, object] = field(default_factory=dict)


def json_reply(document: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(document).encode(), dict(JSON))


class Service:
    def __init__(self) -> None:
        self.requests = 0
        self.pointers: dict[str, str] = {}
        self.table_replies: dict[str, bytes] = {}

    def control(self, headers: dict[str, str]) -> Reply:
        for name, location in json.loads(headers["x-set"]).items():
            self.pointers[name] = location
            start = json.dumps({"metadata-location": location, "config": {}})[:-1].encode()
            metadata = local_path(location).read_bytes()
            self.table_replies[name] = b'%s, "metadata": %s}' % (start, metadata)
        return json_reply(self.requests)

    def answer(self, method: str, target: str, headers: dict[str, str]) -> Reply:
        self.requests += 1
        path, _, query = target.partition("?")
        path = unquote(path)
        if method not in ("GET", "HEAD"):
            return Reply(405)
        if path.startswith(CATALOG):
            root, _, resource = path.partition("/v1/")
            return self.catalog(resource, headers, has_etags=root == CATALOG)
        if path.rstrip("/") == BUCKET_PATH:
            return self.listing(dict(parse_qsl(query)).get("prefix", ""))
        return self.file(method, path.removeprefix(f"{BUCKET_PATH}/"), headers)

    def catalog(self, resource: str, headers: dict[str, str], has_etags: bool) -> Reply:
        tables = f"namespaces/{NAMESPACE}/tables"
        name = resource.removeprefix(f"{tables}/")
        if name in self.pointers:
            if not has_etags:
                return Reply(200, self.table_replies[name], dict(JSON))
            etag = f'"{hash(self.pointers[name]):x}"'
            if headers.get("if-none-match") == etag:
                return Reply(304, headers={"ETag": etag})
            return Reply(200, self.table_replies[name], {**JSON, "ETag": etag})
        documents: dict[str, Any] = {
            "config": {"defaults": {}, "overrides": {}},
            "namespaces": {"namespaces": [[NAMESPACE]]},
            f"namespaces/{NAMESPACE}": {"namespace": [NAMESPACE], "properties": {}},
            tables: {"identifiers": [{"namespace": [NAMESPACE], "name": n} for n in self.pointers]},
        }
        if resource in documents:
            return json_reply(documents[resource])
        error = {"message": "not found", "type": "NoSuchTableException", "code": 404}
        return json_reply({"error": error}, 404)

    def is_published(self, key: str) -> bool:
        if not (file := METADATA_FILE.fullmatch(f"{BUCKET}/{key}")):
            return True
        current = filter(None, map(METADATA_FILE.fullmatch, self.pointers.values()))
        return any(file[1] == other[1] and int(file[2]) <= int(other[2]) for other in current)

    def listing(self, prefix: str) -> Reply:
        """Of one folder's files, on one page."""
        folder = DATA / prefix if (DATA / prefix).is_dir() else (DATA / prefix).parent
        is_inside = folder.resolve().is_relative_to(DATA.resolve())
        keys = [str(path.relative_to(DATA)) for path in folder.glob("*.*")] if is_inside else []
        items = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{(DATA / key).stat().st_size}</Size>"
            '<LastModified>2025-01-01T00:00:00.000Z</LastModified><ETag>"1"</ETag></Contents>'
            for key in sorted(keys)
            if key.startswith(prefix) and self.is_published(key)
        )
        body = f"<ListBucketResult><IsTruncated>false</IsTruncated>{items}</ListBucketResult>"
        return Reply(200, body.encode(), {"Content-Type": "application/xml"})

    def file(self, method: str, key: str, headers: dict[str, str]) -> Reply:
        path = f"{DATA}/{key}"
        if ".." in key or not Path(path).is_file():
            return Reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        with open(path, "rb", buffering=0) as file:
            size = file.seek(0, 2)
            reply = Reply(200, headers={"ETag": '"1"', "Accept-Ranges": "bytes"})
            reply.headers["Last-Modified"] = LAST_MODIFIED
            start, end = 0, size
            if wanted := re.fullmatch(r"bytes=(\d*)-(\d*)", headers.get("range", "")):
                start = int(wanted[1]) if wanted[1] else max(0, size - int(wanted[2]))
                end = min(size, int(wanted[2]) + 1) if wanted[1] and wanted[2] else size
                if start >= size:
                    return Reply(416, b"<Error><Code>InvalidRange</Code></Error>")
                reply.status = 206
                reply.headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
            reply.headers["Content-Length"] = end - start
            if method == "GET":
                file.seek(start)
                reply.body = file.read(end - start)
        return reply


class Connection(asyncio.Protocol):
    """HTTP/1.1 with keep-alive, for requests without a body."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        loop = asyncio.get_running_loop()
        due = loop.time() + LATENCY
        *requests, self.received = (self.received + data).split(b"\r\n\r\n")
        for request in requests:
            first, *lines = request.decode().split("\r\n")
            method, target, _ = first.split(" ")
            headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
            if target == CONTROL:
                self.send(method, self.service.control(headers))
            else:
                loop.call_at(due, self.send, method, self.service.answer(method, target, headers))

    def send(self, method: str, reply: Reply) -> None:
        headers = {"Content-Length": len(reply.body), **reply.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 {reply.status} -\r\n{lines}\r\n".encode()
        if not self.transport.is_closing():
            self.transport.write(head if method == "HEAD" else head + reply.body)


async def serve(port: int, service: Service) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(service), "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), Service()))
