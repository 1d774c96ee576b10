"""A catalog or a store whose listings never end, and the statements that ask for them."""

import contextlib
import itertools
import json
import socketserver
import threading
from collections.abc import Callable, Iterator

from support.database import Session


@contextlib.contextmanager
def replying(reply: Callable[[int], str], metadata: bytes = b"") -> Iterator[str]:
    """A server whose nth answer is reply(n), but for a configuration and a metadata file.

    It is as bare as can be, since the proxies would take a minute for 20,000 pages.
    """
    numbers = itertools.count(1)

    def answer(request: bytes) -> bytes:
        if b"/v1/config" in request:
            return b"{}"
        return metadata if b".metadata.json " in request else reply(next(numbers)).encode()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):
                self.answer_all()

        def answer_all(self) -> None:
            for line in self.rfile:
                if line.startswith(b"GET "):
                    body = answer(line)
                elif line == b"\r\n":
                    head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n"
                    self.wfile.write(head.encode() + body)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def catalog_page(number: object, *names: str) -> str:
    tables = [{"namespace": ["n"], "name": name} for name in names]
    return json.dumps({"identifiers": tables, "next-page-token": str(number)})


def store_page(number: object, *names: str) -> str:
    objects = "".join(f"<Contents><Key>t/metadata/{name}</Key></Contents>" for name in names)
    token = f"<NextContinuationToken>{number}</NextContinuationToken>"
    return f"<ListBucketResult><IsTruncated>true</IsTruncated>{token}{objects}</ListBucketResult>"


def list_catalog(db: Session, url: str) -> str:
    db.create_server(catalog="rest", uri=url)
    return "IMPORT FOREIGN SCHEMA n FROM SERVER lake INTO public"


def list_store(db: Session, url: str) -> str:
    db.create_server(catalog="filesystem", s3_endpoint=url, s3_region="us-east-1")
    db.create_user_mapping(aws_access_key_id="id", aws_secret_access_key="secret")
    return "CREATE FOREIGN TABLE t () SERVER lake OPTIONS (location 's3://bucket/t')"
