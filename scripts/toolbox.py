"""Fetches the pinned tools once into a cache folder that every checkout shares.

Each file in scripts/pins names one set of tools. A set's folder is named after a hash of its pins,
so changing a pin installs a new copy and leaves other checkouts alone. Only the standard library
may be imported at the top: this module runs before anything is installed.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

PINS = Path(__file__).resolve().parent / "pins"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "iceberg_fdw"


def cached(name: str, key: str, build: Callable[[Path], None]) -> Path:
    """The folder that build() filled for this key. Concurrent callers wait for the first."""
    folder = CACHE / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    complete = folder.with_suffix(".complete")
    CACHE.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (complete.exists() and folder.exists()):
            print(f"Preparing {name} in {folder} (once)", file=sys.stderr, flush=True)
            complete.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder


def read_pins(file_name: str) -> list[str]:
    """The lines of a pins file, without comments."""
    lines = (line.partition("#")[0].strip() for line in (PINS / file_name).read_text().splitlines())
    return [line for line in lines if line]


def venv(name: str) -> Path:
    """A Python environment with exactly the packages of pins/<name>.txt."""
    pins = read_pins(f"{name}.txt")

    def build(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, *pins], check=True, stdout=sys.stderr)

    return cached(f"python-{name}", repr((sys.base_prefix, sys.version_info[:2], pins)), build)
