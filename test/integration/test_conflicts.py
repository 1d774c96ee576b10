"""What another writer may commit between a statement and its transaction's commit."""

import pytest
from pyiceberg.types import StringType

from support.commits import Written
from support.table_files import TableFiles

UPDATE = "UPDATE t SET amount = 1 WHERE id = 1"
DELETE = "DELETE FROM t WHERE id = 1"
DROP_FILE = "DELETE FROM t WHERE region = 'eu'"
TRUNCATE = "TRUNCATE t"
INSERT = "INSERT INTO t VALUES (9)"


def append(table):
    table.append(1, 7)


def compact(table):
    with table.theirs() as theirs:
        theirs.overwrite(theirs.scan("region = 'eu'").to_arrow(), "region = 'eu'")


def roll_back(table):
    with table.theirs() as theirs:
        theirs.manage_snapshots().rollback_to_snapshot(theirs.history()[0].snapshot_id).commit()


def evolve(table):
    with table.theirs() as theirs:
        theirs.update_schema().add_column("note", StringType()).rename_column(
            "amount", "n"
        ).commit()
        theirs.update_spec().add_field("id", "bucket[2]").commit()


def require_region(table):
    with table.theirs() as theirs:
        change = theirs.update_schema(allow_incompatible_changes=True)
        change.update_column("region", required=True).commit()


def expire(table):
    table.append(7)
    with table.theirs() as theirs:
        old = theirs.snapshots()[:-1]
        with TableFiles(theirs).edit_metadata() as metadata:
            metadata["snapshots"] = metadata["snapshots"][-1:]
            metadata["snapshot-log"] = metadata["snapshot-log"][-1:]
        for snapshot in old:
            theirs.io.delete(snapshot.manifest_list)
    table.db.connect().execute("SELECT flush_metadata_cache()")


def recreate(table):
    table.place.catalog.drop_table("sales.t")
    table.db.connect().execute("SELECT iceberg_create_table('t')")


def upgrade(table):
    table.append(7)
    with TableFiles(table.load()).edit_metadata() as metadata:
        metadata.update({"format-version": 3, "next-row-id": 0})


def sql(statement):
    return lambda table: table.db.connect().execute(statement)


# Ours, theirs, and the ids afterwards or the words of the serialization failure.
CASES = {
    "update, append": (UPDATE, append, [1, 1, 2, 3, 4, 7]),
    "truncate, append": (TRUNCATE, append, [1, 7]),
    "delete, delete from another file": (DELETE, sql("DELETE FROM t WHERE id = 3"), [2, 4]),
    "update, update": (UPDATE, sql(UPDATE), "may have changed rows"),
    "drop, update": (DROP_FILE, sql(UPDATE), "may have changed rows"),
    "truncate, update": (TRUNCATE, sql(UPDATE), "may have changed rows"),
    "update, drop": (UPDATE, sql(DROP_FILE), "removed or rewritten"),
    "delete, compaction": (DELETE, compact, "removed or rewritten"),
    "truncate, compaction": (TRUNCATE, compact, "removed or rewritten"),
    "insert, compaction": (INSERT, compact, [1, 2, 3, 4, 9]),
    "delete, rollback": (DELETE, roll_back, "rolled back"),
    "insert, rollback": (INSERT, roll_back, [1, 2, 9]),
    "update, evolution": (UPDATE, evolve, [1, 2, 3, 4]),
    "insert, required field": (INSERT, require_region, '"region" has become required'),
    "delete, expiry": (DELETE, expire, [2, 3, 4, 7]),
    "insert, recreation": (INSERT, recreate, "created again"),
    "delete, upgrade": (DELETE, upgrade, "version 3"),
    "insert, upgrade": (INSERT, upgrade, [1, 2, 3, 4, 7, 9]),
}


def two_files(db, place, properties=None):
    table = Written(db, place, "t", ["region"], properties)
    db.execute(table.insert(1, 2))
    db.execute(table.insert(3, 4, region="us"))
    return table


@pytest.mark.parametrize("case", CASES)
def test_a_commit_in_between(db, warehouse, case):
    ours, theirs, expected = CASES[case]
    table = two_files(db, warehouse)
    table.alias("ours")
    db.execute(f"BEGIN; {ours.replace(' t', ' ours', 1)}")
    theirs(table)
    if isinstance(expected, str):
        before = table.their_ids()
        db.error("COMMIT", "40001", expected)
        assert (table.their_ids(), table.orphans()) == (before, set())
    else:
        db.execute("COMMIT")
        assert table.their_ids() == table.ids() == expected


@pytest.mark.parametrize("version", [2, 3])
def test_a_held_state_is_validated_from_its_first_use(db, warehouse, version):
    two_files(db, warehouse, {"format-version": version})
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
    db.connect().execute("DELETE FROM t WHERE id = 2")
    db.execute(UPDATE)
    db.error("COMMIT", "40001", "may have changed rows")

    db.execute(f"BEGIN; {UPDATE}")
    db.connect().execute(DELETE)
    db.error("TABLE t", "40001")


@pytest.mark.parametrize("by_property", [False, True])
def test_serializable_writes_conflict_with_rows_that_might_match(db, warehouse, by_property):
    level = {"write.update.isolation-level": "serializable"}
    table = two_files(db, warehouse, level if by_property else None)
    begin = "BEGIN" if by_property else "BEGIN ISOLATION LEVEL SERIALIZABLE"
    db.execute(f"{begin}; {UPDATE}")
    table.append(7)
    db.execute(f"COMMIT; {begin}; {UPDATE}")
    table.append(1, region="asia")
    db.error("COMMIT", "40001", "added rows")


def test_equality_deletes_conflict_where_they_may_apply(db, warehouse):
    table = two_files(db, warehouse)
    snapshots = []

    def delete_by_equality(number, region):
        """An appended file, declared to be an equality delete file."""
        snapshots.append(table.append(number, region=region))
        files = TableFiles(table.load())
        manifest = next(editing := files.edit_manifests())
        manifest.files[0].update(content=2, equality_ids=[1])
        next(editing)
        with files.edit_list() as listing:
            for record in listing.records:
                record["content"] |= record["added_snapshot_id"] in snapshots

    db.execute(f"BEGIN; {UPDATE}")
    delete_by_equality(2, "eu")
    delete_by_equality(1, "us")
    db.execute(f"COMMIT; BEGIN; {UPDATE}")
    delete_by_equality(1, "eu")
    db.error("COMMIT", "40001", "may have changed rows")
    assert table.ids() == [3, 4]
