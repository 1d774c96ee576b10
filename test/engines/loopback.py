"""PostgreSQL on a TCP port, for clients in Java."""

import contextlib
import socket
import socketserver
import threading

from support.postgres import PORT


def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)


@contextlib.contextmanager
def on_loopback(postgres):
    """A port that leads to the server's socket, which the JDBC driver cannot use."""

    def relay(client, *_):
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(f"{postgres.data}/.s.PGSQL.{PORT}")
            threading.Thread(target=copy, args=[upstream, client], daemon=True).start()
            copy(client, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()
