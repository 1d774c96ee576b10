"""Runs the corpus's own checker on other engines' tables, if the corpus is beside the checkout."""

import subprocess
import sys

import pytest

from support import SHARED


@pytest.mark.timeout(900)
def test_check_corpus(corpus, db, record_property):
    done = subprocess.run(
        [sys.executable, SHARED / "tools/check-corpus", "--corpus", corpus / "iceberg"],
        env=db.postgres.client_env(db.name),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    record_property("report", done.stdout)
    assert done.returncode == 0, done.stdout
