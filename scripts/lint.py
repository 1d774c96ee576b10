"""Checks the given files, or all. Every check runs, and any warning is a failure."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import layers

FOLDERS = ["src", "test", "bench", "scripts"]
MAKE = ["make", "--silent", "--no-print-directory"]
CORES = len(os.sched_getaffinity(0))


def passes(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *files]).returncode == 0


def layers_hold(files: list[Path]) -> bool:
    problems = [problem for file in files for problem in layers.problems(file)]
    print(*problems, sep="\n", end="\n" if problems else "")
    return not problems


def compiles_cleanly(sources: list[Path]) -> bool:
    """Compiles anew, since an object that is up to date may have been made with warnings."""
    make = [*MAKE, "--always-make", "--keep-going", f"--jobs={CORES}", "WERROR=1"]
    return passes(make, [source.with_suffix(".o") for source in sources])


def is_tidy(sources: list[Path]) -> bool:
    flags = subprocess.check_output([*MAKE, "print-cppflags"], text=True).splitlines()
    # What PostgreSQL's and the libraries' headers do is not ours to mend.
    flags = [re.sub(r"^-I(?=/)", "-isystem", flag) for flag in flags]

    def check(source: Path) -> bool:
        command = ["clang-tidy", "--quiet", str(source), "--", "-Wall", *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout or done.stderr, end="", flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(CORES) as pool:
        return all(list(pool.map(check, sources)))


def is_test(file: Path) -> bool:
    return file.parts[0] == "test" and file.parts[1] != "support"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite the files' layout instead")
    parser.add_argument("paths", nargs="*", default=FOLDERS, help="relative to the checkout")
    args = parser.parse_args()
    os.chdir(Path(__file__).resolve().parents[1])

    files = sorted(file for path in map(Path, args.paths) for file in [path, *path.rglob("*")])
    c = [file for file in files if file.suffix in (".c", ".h")]
    library = [file for file in c if file.parts[0] == "src"]
    sources = [file for file in library if file.suffix == ".c"]
    python = [file for file in files if file.suffix == ".py" or file == Path("scripts/run")]

    if args.format:
        imports = passes(["ruff", "check", "--quiet", "--select=I", "--fix"], python)
        layout = passes(["ruff", "format", "--quiet"], python) and passes(["clang-format", "-i"], c)
        return int(not (imports and layout))

    checks: dict[str, Callable[[], bool]] = {
        "clang-format": lambda: passes(["clang-format", "--dry-run", "--Werror"], c),
        "layer rule": lambda: layers_hold(library),
        "ruff format": lambda: passes(["ruff", "format", "--quiet", "--diff"], python),
        "ruff": lambda: passes(["ruff", "check", "--quiet"], python),
        "mypy": lambda: passes(["mypy"], [file for file in python if not is_test(file)]),
        "compiler warnings": lambda: compiles_cleanly(sources),
        "clang-tidy": lambda: is_tidy(sources),
    }
    failed = []
    for name, check in checks.items():
        print(f"lint: {name}", flush=True)
        if not check():
            failed.append(name)
    print(f"lint: FAILED: {', '.join(failed)}" if failed else "lint: all checks passed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
