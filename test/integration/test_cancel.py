"""A cancel ends a query in any phase, and leaves nothing behind. How soon is for `make bench`.

Cancels that meet a wait are in test_faults.py, test_http.py and test_cache.py.
"""

import pytest

from support.freshness import cache_stats
from support.long_work import CODECS, WRITERS, all_work, is_cancelled

ROWS = 30_000
ROWS_FOR_STEPS = 1_100_000  # a page of these is decompressed in steps


def cancel_ever_later(db, work):
    """Until the query gets to its end. Returns how often it was cancelled."""
    db.execute(work.settings)
    cancels = 0
    while True:
        db.execute("SELECT flush_metadata_cache()")
        if not is_cancelled(db, work.sql, 2**cancels):
            break
        cancels += 1
        assert cache_stats(db)["pinned_entries"] == 0, work.name
    assert db.value(work.sql) == work.answer, work.name
    return cancels


def create_tables(db, folder, rows, names):
    db.create_server(catalog="filesystem", metadata_views="none")
    for name in names:
        WRITERS[name](rows, folder / name)
        db.create_foreign_table(name, location=folder / name)


def test_every_phase(db, tmp_path):
    create_tables(db, tmp_path, ROWS, WRITERS)
    cancels = {work.name: cancel_ever_later(db, work) for work in all_work(ROWS)}
    assert any(cancels.values())
    (rescans,) = (work for work in all_work(ROWS) if "rescan store" in work.name)
    assert db.scans(rescans.sql)[0]["Rescans from Stored Rows"] > 0


@pytest.mark.parametrize("codec", CODECS[1:])
def test_a_page_that_is_decompressed_in_steps(db, tmp_path, codec):
    (work,) = (work for work in all_work(ROWS_FOR_STEPS) if work.table == f"page_{codec}")
    create_tables(db, tmp_path, ROWS_FOR_STEPS, [work.table])
    assert cancel_ever_later(db, work) > 0
