"""Builds and tests the extension on other major versions of PostgreSQL, from conda-forge.

Each version has its own copy of the checkout under build/, so no object file is shared.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import toolbox

CHECKOUT = Path(__file__).resolve().parents[1]
VERSIONS = sorted(pin.stem.partition("-")[2] for pin in toolbox.PINS.glob("postgresql-*.conda"))
SOURCES = ["Makefile", "iceberg_fdw.control", "pyproject.toml", "META.json", "LICENSE", "README.md"]
FOLDERS = ["bench", "docs", "expected", "scripts", "sql", "src", "test"]
PRODUCTS = {".o", ".d", ".so"}


def is_source(file: Path) -> bool:
    return file.is_file() and file.suffix not in PRODUCTS and "__pycache__" not in file.parts


def source_files(root: Path) -> set[Path]:
    found = [root / name for name in SOURCES]
    found += (file for folder in FOLDERS for file in (root / folder).rglob("*"))
    return {file.relative_to(root) for file in found if is_source(file)}


def mirror(copy: Path) -> None:
    """Keeps the files' times, and what was built from them."""
    files = source_files(CHECKOUT)
    for file in source_files(copy) - files:
        (copy / file).unlink()
    for file in files:
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(CHECKOUT / file, copy / file)
    if not (shared := copy.parent / "shared").is_symlink():
        shared.symlink_to("../../shared")


def passes(version: str, arguments: list[str]) -> bool:
    prefix = toolbox.conda(f"postgresql-{version}", is_public=True)
    copy = CHECKOUT / "build" / f"postgresql-{version}"
    mirror(copy)
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    env["PG_CONFIG"] = str(prefix / "bin/pg_config")

    # conda-forge builds on a C library old enough to have this header, which 18 then includes.
    env["CPATH"] = str(copy / "include")
    if not (header := copy / "include/xlocale.h").exists():
        header.parent.mkdir()
        header.write_text("#include <locale.h>\n")
    build = ["make", "--silent", f"--jobs={len(os.sched_getaffinity(0))}", "WERROR=1"]
    test = ["scripts/run", "pytest", *arguments]
    return all(subprocess.run(step, cwd=copy, env=env).returncode == 0 for step in (build, test))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", nargs="*", choices=VERSIONS, help="default: all")
    parser.add_argument("arguments", nargs="*", help="for pytest, after --")
    args = parser.parse_args()
    results = {version: passes(version, args.arguments) for version in args.versions or VERSIONS}
    for version, passed in results.items():
        print(f"PostgreSQL {version}: {'passed' if passed else 'FAILED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
