"""Fixtures of the tests that need no server. They run the decoders under ASan and UBSan."""

import pytest

from support import SHARED
from support.unit import build_tool, dump_file


@pytest.fixture(scope="session")
def dump():
    """dump(path, *options) reads a Parquet, ORC or Avro file; see tools/dump_file.c."""
    build_tool("dump_file", True)
    return dump_file


@pytest.fixture(scope="session")
def corpus_files():
    if not (SHARED / "corpus").is_dir():
        pytest.skip(f"no corpus at {SHARED / 'corpus'}")
    return SHARED / "corpus"
