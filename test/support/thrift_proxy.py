"""A Thrift proxy for a metastore on loopback, which records calls and injects faults."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Any

from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TMessageType, TType
from thrift.transport.TTransport import TMemoryBuffer

from support.proxy import Gate


@dataclass(frozen=True)
class Message:
    method: str
    sequence: int
    encoded: bytes

    def answer(self, body: Any, kind: int = TMessageType.REPLY) -> bytes:
        """A reply to this call, from a generated result struct or a TApplicationException."""
        buffer = TMemoryBuffer()
        protocol = TBinaryProtocol(buffer)
        protocol.writeMessageBegin(self.method, kind, self.sequence)
        body.write(protocol)
        return bytes(buffer.getvalue())


# A handler gets the call and a function that passes it on. None closes the connection.
Handler = Callable[[Message, Callable[[], bytes]], bytes | None]


class _Recorder:
    """As much of a Thrift transport as reading needs."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self.stream = stream
        self.seen = bytearray()

    def readAll(self, count: int) -> bytes:
        data = self.stream.read(count)
        if len(data) < count:
            raise ConnectionAbortedError
        self.seen += data
        return data


def _read_message(stream: BufferedIOBase) -> Message:
    recorder = _Recorder(stream)
    protocol = TBinaryProtocol(recorder)
    method, _, sequence = protocol.readMessageBegin()
    protocol.skip(TType.STRUCT)
    return Message(method, sequence, bytes(recorder.seen))


class ThriftProxy:
    def __init__(self, upstream_port: int) -> None:
        self.calls: list[str] = []
        self.connections: list[socket.socket] = []
        self._upstream_port = upstream_port
        self._rules: dict[str, tuple[Handler, float]] = {}
        self._gates: list[Gate] = []
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve)
        self._server.daemon_threads = True
        self.uri = f"thrift://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def _serve(self, client: socket.socket, *_: object) -> Any:
        self.connections.append(client)
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._upstream_port)) as upstream,
            client.makefile("rb") as calls,
            upstream.makefile("rb") as replies,
        ):

            def forward() -> bytes:
                upstream.sendall(call.encoded)
                return _read_message(replies).encoded

            while True:
                call = _read_message(calls)
                self.calls.append(call.method)
                if (reply := self._handler_of(call.method)(call, forward)) is None:
                    return
                client.sendall(reply)

    def _handler_of(self, method: str) -> Handler:
        handler, times = self._rules.pop(method, (lambda _, forward: forward(), 1))
        if times > 1:
            self._rules[method] = (handler, times - 1)
        return handler

    def intercept(self, method: str, handler: Handler, times: float = float("inf")) -> None:
        self._rules[method] = (handler, times)

    def drop(self, method: str, times: float = float("inf"), applied: bool = False) -> None:
        """Closes the connection without an answer, before or after passing the call on."""

        def handler(_: Message, forward: Callable[[], bytes]) -> None:
            if applied:
                forward()

        self.intercept(method, handler, times)

    def hold(self, method: str, times: float = 1) -> Gate:
        """Passes the call on at once, but its reply only when the gate is released."""
        gate = Gate()
        self._gates.append(gate)

        def handler(_: Message, forward: Callable[[], bytes]) -> bytes:
            reply = forward()
            gate.reached.set()
            gate.released.wait()
            return reply

        self.intercept(method, handler, times)
        return gate

    def reset(self) -> None:
        """Removes all rules, opens all gates and forgets the calls."""
        self._rules.clear()
        self.calls.clear()
        for gate in self._gates:
            gate.release()

    def close_connections(self) -> None:
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def stop(self) -> None:
        """From now on, connections are refused."""
        self._server.shutdown()
        self._server.server_close()
        self.close_connections()
        self.reset()
