"""The small C libraries in support/c, which a server preloads or loads beside ours."""

from pathlib import Path

from support.postgres import pg_path
from support.process import run


def build_library(name: str, folder: Path) -> Path:
    """Compiles support/c/<name>.c into a folder that the server can read."""
    library, source = folder / f"{name}.so", Path(__file__).parent / f"c/{name}.c"
    headers = [f"-I{pg_path(which)}" for which in ("includedir-server", "includedir")]
    run(["cc", "-D_GNU_SOURCE", *headers, "-shared", "-fPIC", "-o", library, source, "-ldl"])
    return library


def resolver_environment(folder: Path) -> dict[str, str]:
    """For a server to which slow.test never resolves, and all other .test names are loopback."""
    return {"LD_PRELOAD": str(build_library("resolver", folder)), "no_proxy": "*"}
