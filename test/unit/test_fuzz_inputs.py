"""Runs each fuzz target, without the fuzzer, on its seeds and inputs that once showed a fault."""

import pytest

from fuzz import TARGETS, kept_inputs, write_seeds
from support.unit import run_tool


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_and_kept_inputs_show_no_fault(tmp_path, target):
    inputs = write_seeds(target, tmp_path) + kept_inputs(target)
    assert len(run_tool(f"fuzz_{target}", *inputs)) == len(inputs) > 0
