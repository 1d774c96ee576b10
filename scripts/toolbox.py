"""Fetches the pinned tools once into a cache folder that every checkout shares.

Each file in scripts/pins names one set of tools. A set's folder is named after a hash of its pins,
so changing a pin installs a new copy and leaves other checkouts alone. Only the standard library
may be imported at the top: this module runs before anything is installed.
"""

import asyncio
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
PUBLIC_CACHE = Path(f"/var/tmp/iceberg_fdw-tools-{os.getuid()}")

# Most modules are never imported, and the wheel that pip makes of pyspark is unpacked at once.
PIP_SHORTCUTS = [
    "--no-compile",
    "--use-pep517",
    "--config-settings=--build-option=--compression=stored",
]


def claim(folder: Path) -> Path:
    """Makes a folder in a place where anyone could have been first."""
    folder.mkdir(exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        sys.exit(f"{folder} belongs to another user")
    return folder


def cached(name: str, key: str, build: Callable[[Path], None], root: Path = CACHE) -> Path:
    """The folder that build() filled for this key. Concurrent callers wait for the first."""
    folder = root / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    complete = folder.with_suffix(".complete")
    root.mkdir(parents=True, exist_ok=True)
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
    """The lines of a pins file, without comments. "-r FILE" stands for that file's lines."""
    pins = []
    for line in (PINS / file_name).read_text().splitlines():
        if pin := line.partition("#")[0].strip():
            pins += read_pins(pin[3:]) if pin.startswith("-r ") else [pin]
    return pins


def venv(name: str) -> Path:
    """A Python environment with exactly the packages of pins/<name>.txt."""
    pins = read_pins(f"{name}.txt")

    def build(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [f"{folder}/bin/python", "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, *PIP_SHORTCUTS, *pins], check=True, stdout=sys.stderr)

    return cached(f"python-{name}", repr((sys.base_prefix, sys.version_info[:2], pins)), build)


def conda(name: str, is_public: bool = False) -> Path:
    """A prefix with the conda-forge packages of pins/<name>.conda. Needs the test environment.

    A public one can be run by the unprivileged user that stands in for root.
    """
    pins = read_pins(f"{name}.conda")

    async def install(folder: Path) -> None:
        import rattler

        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], pins, virtual_packages=machine)
        await rattler.install(records, folder, cache_dir=CACHE / "conda", show_progress=False)

    root = claim(PUBLIC_CACHE) if is_public and os.geteuid() == 0 else CACHE
    return cached(name, repr(pins), lambda folder: asyncio.run(install(folder)), root)


def npm(name: str) -> Path:
    """A folder whose node_modules has the packages of pins/<name>.npm, for conda("node")."""
    pins = read_pins(f"{name}.npm")

    def build(folder: Path) -> None:
        programs = conda("node") / "bin"
        options = [
            "--silent",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--no-update-notifier",
        ]
        env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
        command = [f"{programs}/npm", "install", f"--prefix={folder}", *options, *pins]
        subprocess.run(command, env=env, check=True, stdout=sys.stderr)

    return cached(f"npm-{name}", repr(pins), build)


def jars(name: str) -> Path:
    """A folder with the jars of pins/<name>.maven and those that they depend on."""
    pins = read_pins(f"{name}.maven")

    def build(folder: Path) -> None:
        tags = ("groupId", "artifactId", "version", "classifier")
        dependencies = "".join(
            "<dependency>"
            + "".join(f"<{t}>{part}</{t}>" for t, part in zip(tags, pin.split(":"), strict=False))
            + "</dependency>"
            for pin in pins
        )
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>iceberg_fdw</groupId>"
            f"<artifactId>{name}</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        command = ["mvn", "--batch-mode", "--quiet", goal, "-DoutputDirectory=."]
        subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)

    return cached(f"jars-{name}", repr(pins), build)


def java_classes(source: Path, class_path: str) -> Path:
    """A folder with the compiled classes of one Java file."""

    def build(folder: Path) -> None:
        command = ["javac", "-proc:none", "--release", "17", "-cp", class_path, "-d", str(folder)]
        subprocess.run([*command, source], check=True)

    return cached(f"classes-{source.stem}", class_path + source.read_text(), build)
