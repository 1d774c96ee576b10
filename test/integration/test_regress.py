"""Runs the pg_regress suite of sql/ and expected/ against the throwaway server."""

import subprocess

from support import CHECKOUT


def test_pg_regress(postgres, record_property):
    assert list(CHECKOUT.glob("expected/*.out")), "pg_regress has no tests to run"
    done = subprocess.run(
        ["make", "--silent", "--no-print-directory", "installcheck"],
        cwd=CHECKOUT,
        env=postgres.client_env(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    record_property("report", done.stdout)
    differences = CHECKOUT / "regression.diffs"
    assert done.returncode == 0, differences.read_text() if differences.exists() else done.stdout
