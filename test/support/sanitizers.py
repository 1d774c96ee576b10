"""With SANITIZE_SERVER=1, every server runs the extension under ASan and UBSan."""

import os
import re
import shutil
from pathlib import Path

from support import CHECKOUT
from support.process import make, run

IS_WANTED = os.environ.get("SANITIZE_SERVER") == "1"
LIBRARY = "build/sanitized/iceberg_fdw.so"
STARTER = "build/sanitized/early_start.so"
QUARANTINE_MEGABYTES = 64  # of freed memory that is held back, to see its use

# The server never frees all at its exit, and measures its stack by the addresses of variables.
ASAN_OPTIONS = (
    "detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1"
    f":allocator_may_return_null=1:quarantine_size_mb={QUARANTINE_MEGABYTES}"
)


def install(server: Path, libraries: Path, pg_config: str) -> None:
    """Changes a private installation. The sanitizer's own library must be the first to load."""
    make(LIBRARY, STARTER, f"PG_CONFIG={pg_config}")
    shutil.copy(CHECKOUT / LIBRARY, libraries)
    starter = shutil.copy(CHECKOUT / STARTER, libraries)
    (runtime,) = re.findall(r"=> (\S*libasan\S*)", run(["ldd", CHECKOUT / LIBRARY]))
    plain = server.rename(server.with_name("postgres-plain"))
    server.write_text(
        f'#!/bin/sh\nexport LD_PRELOAD="{runtime} {starter} $LD_PRELOAD"\n'
        f'ASAN_OPTIONS={ASAN_OPTIONS} UBSAN_OPTIONS=print_stacktrace=1 exec "{plain}" "$@"\n'
    )
    server.chmod(0o755)
