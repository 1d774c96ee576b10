"""The freshness contract, checked against recorded histories; and that the check can fail."""

import time

import pytest

from support.history import POINTS, violations
from support.history_run import Run, Sabotage

SEED = 4
SECONDS = 20

# A slow machine gets this long for what a run needs to show.
PATIENCE = 90

MUST_HAPPEN = [
    *(f"reads from {source}" for source in ("catalog", "cache", "stale", "transaction")),
    *(f"errors {sqlstate}" for sqlstate in ("08006", "28000", "42501")),
    *("commits", "refreshes", "flushes", "waits", "reads behind the newest commit"),
]

BREAKS = {
    Sabotage.REPLAY: {1, 4},
    Sabotage.LONG_TTL: {1, 8},
    Sabotage.SPLIT_STATEMENTS: {2},
    Sabotage.READ_COMMITTED: {3},
    Sabotage.OTHER_SERVER: {5},
    Sabotage.HIDDEN_WARNINGS: {6},
    Sabotage.SHARED_MAPPING: {7},
}


def record(run, is_enough, least=0):
    start = time.monotonic()

    def is_over(history):
        elapsed = time.monotonic() - start
        return elapsed > PATIENCE or (elapsed >= least and is_enough(history))

    return run.record(is_over)


def missing(history):
    tally = history.tally()
    return [kind for kind in MUST_HAPPEN if not tally[kind]]


def test_the_contract_holds(db, make_lake, tmp_path):
    run = Run(db, make_lake(local_root=tmp_path), SEED)
    history = record(run, lambda history: not missing(history), SECONDS)
    assert violations(history) == {}
    assert missing(history) == []


def test_each_point_has_a_way_to_break_it():
    assert set().union(*BREAKS.values()) == set(POINTS)


@pytest.mark.parametrize("sabotage", BREAKS, ids=lambda sabotage: sabotage.name.lower())
def test_the_check_fails_when_the_contract_is_broken(db, make_lake, tmp_path, sabotage):
    run = Run(db, make_lake(local_root=tmp_path), SEED, sabotage)
    history = record(run, lambda history: BREAKS[sabotage] <= violations(history).keys())
    assert BREAKS[sabotage] <= violations(history).keys()
