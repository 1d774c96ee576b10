"""Random transactions and maintenance on a table that evolves, compared with a heap table."""

import json
import random

import pytest

from support.writable import WritableTables

COLUMNS = {"id": "int", "p": "int", "text": "string", "dropped": "int"}


def part(number, source, transform):
    return {"name": f"f{number}", "field-id": number, "source-id": source, "transform": transform}


def partition_by(*fields):
    def change(metadata):
        specs = metadata["partition-specs"]
        metadata.update({"default-spec-id": len(specs), "last-partition-id": 1003})
        specs.append({"spec-id": len(specs), "fields": fields})

    return change


def widen_and_drop(metadata):
    first, second, text, _ = metadata["schemas"][0]["fields"]
    fields = [first | {"type": "long"}, second | {"type": "long"}, text]
    metadata["schemas"].append({"type": "struct", "schema-id": 1, "fields": fields})
    metadata["current-schema-id"] = 1


CHANGES = [
    partition_by(part(1002, 1, "bucket[3]")),
    widen_and_drop,
    partition_by(),
    lambda metadata: metadata.update({"format-version": 3, "next-row-id": 0}),
    partition_by(part(1000, 2, "void"), part(1003, 1, "truncate[40]")),
]


def evolve(tables, change):
    newest = tables.metadata_file("t")
    metadata = json.loads(newest.read_text())
    change(metadata)
    number = int(newest.name[1:].partition(".")[0])
    newest.with_name(f"v{number + 1}.metadata.json").write_text(json.dumps(metadata))
    tables.db.execute("SELECT iceberg_refresh('t')")


def random_statement(chance):
    n = chance.randrange(100)
    insert = f"INSERT INTO {{t}} SELECT i, nullif(i % 4, 3) FROM generate_series({n}, {n + 25}) i"
    conditions = [
        f"id BETWEEN {n} AND {n + 9}",
        f"p = {n % 9}",
        f"p IS NULL AND id < {n}",
        f"id IN (SELECT id + 1 FROM {{t}} WHERE id % 13 = {n % 13})",
    ]
    changes = [
        "UPDATE {t} SET text = concat(text, 'u') WHERE ?",
        "UPDATE {t} SET p = (p + 1) % 4 WHERE ?",
        "DELETE FROM {t} WHERE ?",
        "WITH d AS (DELETE FROM {t} WHERE ? RETURNING *) INSERT INTO {t} SELECT id + 1, p FROM d",
    ]
    return chance.choice([insert, insert, *changes]).replace("?", chance.choice(conditions))


def run_transaction(tables, chance):
    tables.db.execute("BEGIN")
    for _ in range(4):
        tables.db.execute("SAVEPOINT s")
        tables.both("t", random_statement(chance), random_statement(chance))
        tables.db.execute("ROLLBACK TO s" if chance.random() < 0.2 else "RELEASE s")
    tables.db.execute("COMMIT")


def maintain(db, condition):
    db.execute("CALL iceberg_optimize('t', %s)", [condition])
    db.execute("CALL iceberg_expire_snapshots('t', '0')")
    db.execute("CALL iceberg_remove_orphan_files('t', '0')")
    assert "deleted 0 orphan files" in db.notices[-1]


@pytest.mark.parametrize("seed", range(2))
def test_rows_survive_any_history(db, tmp_path, seed):
    tables, chance = WritableTables(db, tmp_path), random.Random(seed)
    tables.create(
        "t",
        COLUMNS,
        partition_by=["p", "dropped"],
        properties={"commit.manifest.min-count-to-merge": 3},
        declared="id bigint, p bigint, text text",
    )
    db.execute("SET iceberg_fdw.min_retention = 0; SET iceberg_fdw.optimize_batch_size = '4kB'")
    for change in CHANGES:
        run_transaction(tables, chance)
        evolve(tables, change)
        run_transaction(tables, chance)
        maintain(db, chance.choice(["p = 1", "id < 30"]))
        assert tables.differences("t") == []
    maintain(db, None)
    assert (tables.differences("t"), tables.files("t", content=1)) == ([], [])
    tables.attach("lineage", "t", "id bigint OPTIONS (metadata_column 'row_id')")
    row_count, id_count = db.row("SELECT count(*), count(DISTINCT id) FROM lineage")
    assert row_count == id_count > 0
