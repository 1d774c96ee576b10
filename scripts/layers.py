"""The layer rule: what each folder of src/ may include."""

import re
from collections.abc import Iterator
from pathlib import Path

# Top down. A folder includes only from itself and from those after it.
LAYERS = [
    "fdw",
    "functions",
    "upkeep",
    "link",
    "workers",
    "ddl",
    "exec",
    "commit",
    "resolve",
    "evidence",
    "catalog",
    "table",
    "format",
    "storage",
    "options",
    "cache",
    "base",
]

# These include only each other, and of PostgreSQL only what the unit tests' shim can stand in for:
# allocation, errors, the interrupt check, and helpers that need no server.
PORTABLE = {"table", "format", "base"}
PORTABLE_POSTGRES = re.compile(
    r"postgres\.h|miscadmin\.h|utils/memutils\.h|lib/(stringinfo|simplehash|sort_template|qunique)\.h"
    r"|(common|port)/\w+\.h|mb/pg_wchar\.h"
)

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def include_problem(layer: str, header: str) -> str | None:
    target = header.split("/")[0]
    if header.startswith("."):
        return "name headers by their path under src/"
    # PostgreSQL has folders named catalog and storage too.
    if not Path("src", header).exists():
        allowed = layer not in PORTABLE or PORTABLE_POSTGRES.fullmatch(header)
        return None if allowed else f"{layer}/ must work without a PostgreSQL server"
    if target not in LAYERS or LAYERS.index(target) < LAYERS.index(layer):
        return f"{target}/ is not below {layer}/"
    if layer in PORTABLE and target not in PORTABLE:
        return f"{layer}/ may include only {', '.join(sorted(PORTABLE))}"
    return None


def problems(file: Path) -> Iterator[str]:
    """A line for each breach of the rule in a file under src/."""
    layer = file.parts[1]
    if layer not in LAYERS:
        yield f"{file}: not in one of the layers listed in scripts/layers.py"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if include and (problem := include_problem(layer, include[1])):
            yield f'{file}:{number}: cannot include "{include[1]}": {problem}'
