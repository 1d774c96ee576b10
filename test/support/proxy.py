"""An HTTP proxy for a server on loopback, which records requests and injects faults and delays."""

import contextlib
import http.client
import itertools
import json
import re
import socket
import socketserver
import ssl
import struct
import sys
import threading
import time
import urllib.parse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

HOP_BY_HOP = {"connection", "keep-alive", "transfer-encoding", "expect"}


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    cut_after: int | None = None  # close the connection after this many bytes of the body
    resets: bool = False  # when it is closed, by a reset
    drip: tuple[int, float] | None = None  # send this many bytes at a time, so many seconds apart

    @classmethod
    def of_json(cls, value: object, status: int = 200) -> Self:
        return cls(status, json.dumps(value).encode(), {"content-type": "application/json"})

    def json(self) -> Any:
        return json.loads(self.body)


def xml_error(status: int, code: str, message: str) -> Response:
    """A refusal as object stores word it."""
    return Response(
        status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    )


@dataclass
class Request:
    method: str
    target: str  # the path and query, encoded as they were sent
    headers: dict[str, str]  # names in lower case
    body: bytes
    connection: int  # the same for requests that shared a connection
    response: Response | None = field(default=None, repr=False)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        return dict(urllib.parse.parse_qsl(self.body.decode()))

    @property
    def status(self) -> int | None:
        return self.response.status if self.response else None

    def matches(self, pattern: str) -> bool:
        """Patterns are regular expressions, searched in a line such as "GET /a/b?c=d"."""
        return re.search(pattern, f"{self.method} {self.target}") is not None


# A handler gets the request and a function that passes it on. None closes the connection.
Forward = Callable[[], Response | None]
Handler = Callable[[Request, Forward], Response | None]


@dataclass
class Rule:
    handler: Handler
    pattern: str
    times: int | None


class Gate:
    """Holds replies back until the test lets them go."""

    def __init__(self) -> None:
        self.reached = threading.Event()
        self.released = threading.Event()

    def wait_until_reached(self) -> None:
        assert self.reached.wait(60), "no request reached the gate"

    def release(self) -> None:
        self.released.set()


class Proxy:
    """Forwards to a port, Host header and all, so that S3 signatures stay valid.

    A rule applies to the requests that match its pattern, `times` times or (None) until reset().
    Earlier rules wrap later ones.
    """

    def __init__(
        self,
        upstream_port: int,
        tls: ssl.SSLContext | None = None,
        upstream_tls: ssl.SSLContext | None = None,
    ) -> None:
        self.requests: list[Request] = []
        self._upstream_port = upstream_port
        self._upstream_tls = upstream_tls
        self._rules: list[Rule] = []
        self._gates: list[Gate] = []
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._tls = tls
        self._switch = threading.Lock()
        self._is_accepting = False
        self.connection_numbers = itertools.count(1)
        self._server = _Server(self, tls, 0)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.accept_connections()

    def accept_connections(self) -> None:
        with self._switch:
            if not self._is_accepting:
                self._is_accepting = True
                self._server.server_activate()
                serve = partial(self._server.serve_forever, 0.02)
                threading.Thread(target=serve, daemon=True).start()

    def refuse_connections(self) -> None:
        """Closes those that are open, too. The port stays ours."""
        with self._switch:
            if self._is_accepting:
                self._is_accepting = False
                self._server.shutdown()
                self._server.server_close()
                self.close_connections()
                self._server = _Server(self, self._tls, self.port)

    def stop(self) -> None:
        """From now on, connections are refused."""
        self._stopped.set()
        self.reset()
        self.refuse_connections()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def close_connections(self) -> None:
        for connection in list(self._server.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def find(self, pattern: str = "") -> list[Request]:
        return [request for request in self.requests if request.matches(pattern)]

    def count(self, pattern: str = "") -> int:
        return len(self.find(pattern))

    def clear(self) -> None:
        """Forgets the recorded requests."""
        self.requests.clear()

    def reset(self) -> None:
        """Removes all rules and opens all gates."""
        with self._lock:
            self._rules.clear()
        for gate in self._gates:
            gate.release()

    def intercept(self, handler: Handler, pattern: str = "", times: int | None = None) -> None:
        with self._lock:
            self._rules.append(Rule(handler, pattern, times))

    def fail(
        self,
        status: int,
        pattern: str = "",
        times: int | None = None,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """Answers in the server's place."""
        self.intercept(lambda *_: Response(status, body, dict(headers or {})), pattern, times)

    def drop(self, pattern: str = "", times: int | None = None) -> None:
        """Closes the connection without an answer."""
        self.intercept(lambda *_: None, pattern, times)

    def edit(
        self, change: Callable[[Response], object], pattern: str = "", times: int | None = None
    ) -> None:
        """Lets a function change the server's reply in place."""

        def handler(_: Request, forward: Forward) -> Response | None:
            if response := forward():
                change(response)
            return response

        self.intercept(handler, pattern, times)

    def edit_json(
        self, change: Callable[[Any], object], pattern: str = "", times: int | None = None
    ) -> None:
        """Lets a function change the parsed body of a successful reply in place."""

        def change_body(response: Response) -> None:
            if response.status == 200:
                document = response.json()
                change(document)
                response.body = json.dumps(document).encode()

        self.edit(change_body, pattern, times)

    def truncate(self, pattern: str = "", times: int | None = None) -> None:
        """Promises the whole body, and closes the connection after half of it."""
        self.edit(lambda reply: setattr(reply, "cut_after", len(reply.body) // 2), pattern, times)

    def delay(self, seconds: float, pattern: str = "", times: int | None = None) -> None:
        self.edit(lambda _: self._stopped.wait(seconds), pattern, times)

    def hold(self, pattern: str = "", times: int | None = None) -> Gate:
        """Fetches the reply at once, but sends it only when the gate is released."""
        gate = Gate()
        self._gates.append(gate)

        def wait(_: Response) -> None:
            gate.reached.set()
            gate.released.wait()

        self.edit(wait, pattern, times)
        return gate

    def handle(self, request: Request) -> Response | None:
        forward: Forward = partial(self.serve, request)
        with self._lock:
            self.requests.append(request)
            for rule in reversed(self._rules):
                if rule.times != 0 and request.matches(rule.pattern):
                    rule.times = None if rule.times is None else rule.times - 1
                    forward = partial(rule.handler, request, forward)
        request.response = forward()
        return request.response

    def serve(self, request: Request) -> Response:
        """The reply when no rule steps in."""
        return self.ask_upstream(request, request.target, request.headers)

    def ask_upstream(self, request: Request, target: str, headers: Mapping[str, str]) -> Response:
        address = f"127.0.0.1:{self._upstream_port}"
        upstream = (
            http.client.HTTPSConnection(address, timeout=120, context=self._upstream_tls)
            if self._upstream_tls
            else http.client.HTTPConnection(address, timeout=120)
        )
        with contextlib.closing(upstream):
            sent = {name: value for name, value in headers.items() if name not in HOP_BY_HOP}
            upstream.request(request.method, target, request.body or None, sent)
            reply = upstream.getresponse()
            received = {k.lower(): v for k, v in reply.getheaders() if k.lower() not in HOP_BY_HOP}
            return Response(reply.status, reply.read(), received)


class _Server(socketserver.ThreadingTCPServer):
    """Has its port at once, but listens only after server_activate()."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, proxy: Proxy, tls: ssl.SSLContext | None, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Connection, bind_and_activate=False)
        self.server_bind()
        self.proxy = proxy
        self.connections: set[socket.socket] = set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients that hang up or refuse our certificate are what tests are about."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self._number = next(self.server.proxy.connection_numbers)
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def _exchange(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, body, self._number)
        response = self.server.proxy.handle(request)
        if response is None or response.cut_after is not None:
            self.close_connection = True
        if response is None:
            return
        if self.command != "HEAD" or "content-length" not in response.headers:
            response.headers["content-length"] = str(len(response.body))
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self._send_body(response.body[: response.cut_after], response.drip)
        if response.resets:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()

    def _send_body(self, body: bytes, drip: tuple[int, float] | None) -> None:
        size, pause = drip or (len(body) + 1, 0)
        for start in range(0, len(body), size):
            self.wfile.write(body[start : start + size])
            if pause:
                time.sleep(pause)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _exchange

    def log_message(self, format: str, *args: Any) -> None:
        """Proxy.requests is the log."""
