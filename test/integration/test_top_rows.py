"""ORDER BY with LIMIT reads only the files that can hold the first rows."""

import random

import pytest

from support.spec_table import SpecTable, field
from support.warehouse import append


@pytest.fixture
def events(db, warehouse):
    """Thirty files of overlapping ranges with ties, in no order; one of them has NULLs."""
    chance = random.Random(2)
    table = None
    for part in chance.sample(range(30), 30):
        at = [part * 100 + chance.randrange(120) for _ in range(200)] + [None] * (3 * (part == 7))
        rows = {"at": at, "n": [part * 1000 + i for i in range(len(at))]}
        if table is None:
            table = warehouse.create_table("s.events", rows)
        else:
            append(table, rows)
    warehouse.attach(db, "s.events")
    db.execute("CREATE TABLE heap AS SELECT * FROM s.events")


def test_the_first_rows_are_postgresqls(db, events):
    for order in ("at", "at DESC", "at NULLS FIRST", "at DESC NULLS LAST"):
        for where in ("true", "at < 2000", "n > 25000 OR n < 50", "n % 2 = 0", "at IS NULL"):
            for limit in ("LIMIT 1", "LIMIT 4 OFFSET 2", "LIMIT 3000"):
                query = f"SELECT * FROM {{}} WHERE {where} ORDER BY {order}, n {limit}"
                assert db.query(query.format("s.events")) == db.query(query.format("heap")), query
        ties = f"SELECT * FROM {{}} ORDER BY {order} FETCH FIRST 5 ROWS WITH TIES"
        assert set(db.query(ties.format("s.events"))) == set(db.query(ties.format("heap")))


def test_files_are_skipped_by_their_bounds(db, events):
    def files_read(order):
        return db.scans(f"SELECT * FROM s.events ORDER BY {order} LIMIT 10")[0]["Files Read"]

    assert (files_read("at"), files_read("at DESC NULLS LAST"), files_read("at DESC")) == (1, 1, 2)
    db.execute("SET iceberg_fdw.enable_top_rows = off")
    assert files_read("at") == 30


def test_nanoseconds_tie_within_their_microsecond(db, tmp_path):
    fields = [field(1, "at", "timestamp_ns"), field(2, "n", "int")]
    table = SpecTable(tmp_path / "t", fields, version=3)
    table.commit(table.data([{"at": 1999, "n": 2}]), table.data([{"at": 1000, "n": 1}]))
    table.attach(db)
    assert db.value("SELECT n FROM t ORDER BY at DESC, n LIMIT 1") == 1
