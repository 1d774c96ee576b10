"""The demo shows what it says, and the way into psql that it ends with works."""

import re
import shutil
import sys

from support import CHECKOUT
from support.process import run


def test_demo(tmp_path):
    link = tmp_path / "demo"
    demo = [sys.executable, CHECKOUT / "scripts/demo.py", "--link", link]
    try:
        output = run(demo)
        psql = run([*demo, "--psql"], input="SELECT max(customer) FROM analytics.orders;")
    finally:
        shutil.rmtree(link.resolve(), ignore_errors=True)

    setup, at_once, with_ttl, history, time_travel, *_ = re.split(r"\n=+\n", output)[1:]
    assert "Ada" in setup and "Barbara" not in setup
    assert "Barbara" in at_once
    assert re.findall(r"(\d) +\| [\d.]+\n", with_ttl) == ["5", "5", "6"]
    assert history.count("| append") == 3
    assert "Ada" in time_travel and "Barbara" not in time_travel
    assert "make demo-psql" in output
    assert "Yukihiro" in psql
