"""Builds and runs the programs in test/unit/tools, which use the decoders without a server."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from support import CHECKOUT
from support.process import make

TIMEOUT_SECONDS = 300


@functools.cache
def build_tool(name: str, sanitize: bool) -> Path:
    make("-C", "test/unit", name, *(["SANITIZE=1"] if sanitize else []))
    return CHECKOUT / "build" / ("unit-sanitized" if sanitize else "unit") / name


def run_tool(name: str, *arguments: object, sanitize: bool = True) -> list[Any]:
    """The lines that a tool prints, parsed as JSON. A crash or a sanitizer's report fails."""
    finished = subprocess.run(
        [build_tool(name, sanitize), *map(str, arguments)],
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
        # The leak check needs ptrace, which containers often deny.
        env={"ASAN_OPTIONS": "detect_leaks=0", **os.environ},
        check=False,
    )
    assert finished.returncode == 0, finished.stderr.decode(errors="replace")
    return [json.loads(line, parse_float=Decimal) for line in finished.stdout.splitlines()]


@dataclass
class Dump:
    """What dump_file printed for one file. Numbers with a fraction or exponent are Decimals."""

    schema: list[dict[str, Any]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    summary: dict[str, int] = field(default_factory=dict)
    error: dict[str, str] | None = None

    def column(self, name: str) -> list[Any]:
        index = self.columns.index(name)
        return [row[index] for row in self.rows]

    def types(self) -> dict[str, str | None]:
        return {column["name"]: column.get("type") for column in self.schema}


def dump_files(paths: list[Path], *options: object, sanitize: bool = True) -> list[Dump]:
    """Reads many files in one process. Each has rows, and then a summary or an error."""
    dumps = [Dump()]
    for line in run_tool("dump_file", *options, *paths, sanitize=sanitize):
        dump = dumps[-1]
        if isinstance(line, list):
            dump.positions.append(line[0])
            dump.rows.append(line[1:])
        elif "schema" in line:
            dump.schema, dump.columns = line["schema"], line["columns"]
        else:
            if "error" in line:
                dump.error = line
            else:
                dump.summary = line
            dumps.append(Dump())
    assert len(dumps) == len(paths) + 1
    return dumps[:-1]


def dump_file(path: Path, *options: object, sanitize: bool = True) -> Dump:
    """Reads a file that must be readable."""
    [dump] = dump_files([path], *options, sanitize=sanitize)
    assert dump.error is None, dump.error
    return dump


def dump_error(path: Path, *options: object) -> dict[str, str]:
    """The error that reading a file must raise: error, sqlstate, detail, hint and context."""
    [dump] = dump_files([path], *options)
    assert dump.error is not None, f"{path} was read without an error"
    return dump.error
