"""A private certificate authority, and a certificate from it for a server on loopback."""

import ssl
from pathlib import Path

from support.process import run

LOOPBACK = "IP:127.0.0.1,DNS:localhost"
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self.ca_file = folder / "ca.pem"
        self._issue("ca", "-addext", "keyUsage=critical,keyCertSign")

    def _issue(self, name: str, *options: str) -> None:
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        run(["openssl", "req", "-x509", *NEW_KEY, *files, *options], cwd=self._folder)

    def server_files(self, name: str, names: str = LOOPBACK) -> tuple[Path, Path]:
        """The certificate and key of a server with these subject alternative names."""
        signer = ["-CA", "ca.pem", "-CAkey", "ca.key"]
        leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"]
        self._issue(name, *signer, *leaf)
        return self._folder / f"{name}.pem", self._folder / f"{name}.key"

    def server_context(self, names: str = LOOPBACK) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.server_files("server", names))
        return context
