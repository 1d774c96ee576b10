"""Runs fuzz targets one after the other, each for some processor time, and carries on after faults.

Each target's corpus, faults, log and running totals stay in build/fuzz/TARGET for the next run.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from fuzz import TARGETS, kept_inputs, write_seeds
from support import CHECKOUT

MAX_INPUT_BYTES = 16384
MAX_FAULTS = 20

# Time on the clock, so it is far above the limit on processor time in libfuzzer.c.
HANG_SECONDS = 60

ENVIRONMENT = {
    # The leak check needs ptrace, which containers often deny; a leak shows as growing memory.
    "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=32:malloc_context_size=4:handle_abort=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    **os.environ,
}


@dataclass
class Totals:
    cpu_seconds: float = 0
    inputs: int = 0
    edges: int = 0


class Campaign:
    def __init__(self, target: str) -> None:
        self.target = target
        self.folder = CHECKOUT / "build/fuzz" / target
        self.corpus = self.folder / "corpus"
        self.faults = self.folder / "faults"
        self.program = self.folder / "fuzzer"
        self.record = self.folder / "totals.json"
        self.totals = Totals(**json.loads(self.record.read_text()) if self.record.exists() else {})

    def prepare(self) -> None:
        """The program is a copy, so that work on the sources can go on."""
        name = f"fuzz_{self.target}"
        make = ["make", "-s", "-C", str(CHECKOUT / "test/unit"), "FUZZ=1", name]
        subprocess.run(make, check=True)
        write_seeds(self.target, self.corpus)
        for path in kept_inputs(self.target):
            shutil.copy(path, self.corpus)
        self.faults.mkdir(exist_ok=True)
        shutil.copy(CHECKOUT / "build/unit-fuzz" / name, self.program)

    def run_once(self, seconds: float) -> bool:
        """False if a fault ended the run, whose report is then put beside its input."""
        log = self.folder / "log"
        options = {
            "max_len": MAX_INPUT_BYTES,
            "timeout": HANG_SECONDS,
            "report_slow_units": HANG_SECONDS,
            "artifact_prefix": f"{self.faults}/",
            "print_final_stats": 1,
            "reload": 0,
        }
        command = [self.program, *(f"-{key}={value}" for key, value in options.items())]
        with log.open("wb") as out:
            fuzzer = subprocess.Popen(
                [*command, self.corpus], stdout=out, stderr=out, env=ENVIRONMENT
            )
            try:
                while fuzzer.poll() is None and (used := cpu_seconds(fuzzer.pid)) < seconds:
                    time.sleep(0.2)
            finally:
                fuzzer.terminate()
                fuzzer.wait()
                text = log.read_text(errors="replace")
                self.add_to_totals(used, text)
        fault = re.search(r"Test unit written to (.*)", text)
        if fault:
            Path(f"{fault[1]}.txt").write_text(re.sub(r"(?m)^#\d+\t.*\n", "", text))
        elif used < seconds:
            sys.exit(f"The fuzzer ended early; see {log}")
        return not fault

    def add_to_totals(self, seconds: float, log: str) -> None:
        self.totals.cpu_seconds += seconds
        self.totals.inputs += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", log)))
        self.totals.edges = int([self.totals.edges, *re.findall(r" cov: (\d+)", log)][-1])
        self.record.write_text(json.dumps(asdict(self.totals)))

    def run(self, seconds: float) -> int:
        """Returns the number of faults."""
        goal = self.totals.cpu_seconds + seconds
        faults = 0
        while self.totals.cpu_seconds < goal and faults < MAX_FAULTS:
            faults += not self.run_once(goal - self.totals.cpu_seconds)
        return faults


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="for each target")
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    args = parser.parse_args()
    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"no target {', '.join(sorted(unknown))}")

    found = 0
    for target in args.targets:
        campaign = Campaign(target)
        campaign.prepare()
        faults = campaign.run(args.seconds)
        totals = campaign.totals
        print(
            f"{target}: {f'{faults} FAULTS in {campaign.faults}' if faults else 'no fault'}; so far"
            f" {totals.cpu_seconds:.0f} s, {totals.inputs:,} inputs, {totals.edges:,} edges",
            flush=True,
        )
        found += faults
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main())
