"""Position deletes, deletion vectors and equality deletes, by the specification's rules."""

import random
from decimal import Decimal
from pathlib import Path

import pytest

from support.spec_table import SpecTable, arrow_table, field, struct_of

FIELDS = [field(1, "id", "long"), field(2, "region", "string"), field(3, "note", "string")]


@pytest.fixture
def table(tmp_path):
    return SpecTable(tmp_path / "t", FIELDS, version=3)


def rows(ids, region=None):
    return [{"id": i, "region": region, "note": f"note {i}"} for i in ids]


def ids(db, where="true"):
    return db.column(f"SELECT id FROM t WHERE {where} ORDER BY id")


def delete_positions(table, kind, *targets):
    if kind == "vector":
        return table.deletion_vectors(*targets)
    return [table.position_deletes(*targets)]


@pytest.mark.parametrize("kind", ["file", "vector"])
def test_position_counts_from_the_start_of_the_file_whatever_was_skipped(db, table, kind):
    data = table.data(rows(range(100_000)), row_group_size=7_000)
    deleted = [0, 4095, 4096, 70_001, *range(80_000, 86_000), 99_999]
    table.commit(data)
    table.commit(*delete_positions(table, kind, (data, deleted)))
    table.attach(db)
    assert ids(db) == sorted(set(range(100_000)) - set(deleted))
    assert ids(db, "id BETWEEN 70000 AND 70002") == [70_000, 70_002]
    (scan,) = db.scans("SELECT id FROM t WHERE id BETWEEN 70000 AND 70002")
    assert (scan["Row Groups"], scan["Row Groups Pruned"]) == (15, 14)


@pytest.mark.parametrize("kind", ["file", "vector"])
def test_one_delete_file_for_many_data_files_is_read_once(db, table, kind):
    files = [table.data(rows(range(n * 10, n * 10 + 10))) for n in range(30)]
    table.commit(*files)
    table.commit(*delete_positions(table, kind, *[(f, [n % 10]) for n, f in enumerate(files)]))
    table.attach(db)
    assert ids(db) == [i for i in range(300) if i % 10 != i // 10 % 10]
    (scan,) = db.scans("SELECT id FROM t")
    assert (scan["Files Read"], scan["Delete Files Read"]) == (30, 1)


def test_count_ignores_deletes_that_dangle_or_repeat(db, table):
    data, never_added = table.data(rows(range(10))), table.data(rows(range(10)))
    table.commit(data)
    table.commit(table.position_deletes((data, [1, 1, 2, 500]), (never_added, [3, 4])))
    table.commit(table.position_deletes((data, [2, 2**62])), table.equality_deletes([{"id": 1}]))
    table.attach(db)
    assert db.value("SELECT count(*) FROM t") == 8


def test_paths_match_exactly_unless_the_manifest_gives_no_scheme(db, table):
    bare, qualified = table.data(rows([0, 1])), table.data(rows([2, 3]))
    as_named = [
        (f | {"file_path": "hdfs://name-node" + f["file_path"]}, [0]) for f in (bare, qualified)
    ]
    table.commit(bare, qualified | {"file_path": "file://" + qualified["file_path"]})
    table.commit(table.position_deletes(*as_named))
    table.attach(db)
    assert ids(db) == [1, 2, 3]


def test_sequence_rules_differ_between_positions_and_keys(db, table):
    data = table.data(rows([1, 2, 3]))
    later = table.data(rows([4, 5]))
    table.commit(data, table.position_deletes((data, [0]), (later, [0])))
    table.commit(table.data(rows([6])), table.equality_deletes([{"id": i} for i in (2, 5, 6)]))
    table.commit(later)
    table.attach(db)
    assert ids(db) == [3, 4, 5, 6]


def test_a_rewritten_file_keeps_its_old_sequence_number(db, table):
    table.commit(table.data(rows([1])))
    table.commit(table.equality_deletes([{"id": 2}]))
    table.commit(table.data(rows([2, 3])) | {"sequence_number": 1})
    table.attach(db)
    assert ids(db) == [1, 3]


def test_a_vector_replaces_the_position_files_of_its_data_file(db, table):
    first, second = table.data(rows([0, 1, 2])), table.data(rows([3, 4, 5]))
    table.commit(first, second)
    table.commit(table.position_deletes((first, [0]), (second, [0])))
    table.commit(*table.deletion_vectors((first, [1])))
    table.attach(db)
    assert ids(db) == [0, 2, 4, 5]


def test_equality_deletes_keep_to_their_partition_unless_unpartitioned(db, table):
    table.commit(*[table.data(rows([1, 2, 3], r), {"region": r}) for r in ("eu", "us", None)])
    table.commit(table.data(rows([1, 2, 3], "eu")))
    table.commit(table.equality_deletes([{"id": 1}], {"region": "eu"}))
    table.commit(table.equality_deletes([{"id": 2}], {"region": None}))
    table.commit(table.equality_deletes([{"id": 3}]))
    table.attach(db)
    assert db.query("SELECT region, id FROM t ORDER BY 1, 2") == [
        *[("eu", 1), ("eu", 2), ("eu", 2)],
        *[("us", 1), ("us", 2), (None, 1)],
    ]


def test_keys_are_read_when_not_selected_or_dropped_since(db, table):
    table.commit(table.data(rows([1, 2, 3])))
    table.commit(table.equality_deletes([{"note": "note 2"}]))
    table.attach(db)
    assert ids(db) == [1, 3]
    table.evolve([*FIELDS[:2], field(4, "note", "string")])
    assert ids(db) == [1, 3]
    assert db.value("SELECT count(*) FROM t") == 2


def test_a_key_may_exist_only_in_the_partition_tuple(db, table):
    only_ids = arrow_table(FIELDS[:1], [{"id": 1}, {"id": 2}])
    table.commit(table.data(only_ids, {"region": "eu"}), table.data(only_ids, {"region": "us"}))
    table.commit(table.equality_deletes([{"id": 1, "region": "eu"}]))
    table.commit(table.equality_deletes([{"id": 2}], {"region": "us"}, ids=[1, 2]))
    table.attach(db)
    assert db.query("SELECT region, id FROM t ORDER BY 1") == [("eu", 2), ("us", 1)]


def test_null_equals_null_in_keys(db, table):
    data = [(None, "a", "x"), (0, "a", "y"), (1, None, "z"), (1, "", "w"), (2, None, "v")]
    table.commit(table.data([dict(zip(("id", "region", "note"), r, strict=True)) for r in data]))
    table.commit(table.equality_deletes([{"id": None}]))
    table.commit(table.equality_deletes([{"id": 1, "region": None}]))
    table.attach(db)
    assert db.column("SELECT note FROM t ORDER BY 1") == ["v", "w", "y"]


def test_other_columns_of_a_delete_file_are_no_keys(db, table):
    table.commit(table.data(rows([1, 2])))
    table.commit(table.equality_deletes([{"id": 1, "note": "another"}], ids=[1]))
    table.attach(db)
    assert ids(db, "note LIKE 'note%'") == [2]


def test_49995_equality_deletes_on_50000_rows_leave_five(db, table):
    kept = [0, 4096, 25_000, 49_998, 49_999]
    table.commit(table.data(rows(range(50_000))))
    table.commit(table.equality_deletes([{"id": i} for i in range(50_000) if i not in kept]))
    table.attach(db)
    assert ids(db) == kept


def test_keys_that_are_nested_promoted_or_nanoseconds(db, tmp_path):
    def schema(width, precision):
        inner = struct_of(field(3, "k", width), field(4, "other", "string"))
        return [
            field(1, "id", "int"),
            field(2, "s", inner),
            field(5, "price", f"decimal({precision},2)"),
            field(6, "at", "timestamp_ns"),
        ]

    table = SpecTable(tmp_path / "t", schema("int", 9), version=3)
    data = [
        {"id": i, "s": {"k": i, "other": "x"} if i else None, "price": Decimal(i), "at": 1000 + i}
        for i in range(6)
    ]
    table.commit(table.data(data))
    table.evolve(schema("long", 30))
    table.commit(table.equality_deletes([{"s": {"k": 1}}, {"s": {"k": None}}], ids=[3]))
    table.commit(table.equality_deletes([{"price": Decimal(2)}]))
    table.commit(table.equality_deletes([{"at": 1003}]))
    table.attach(db)
    assert db.query("SELECT id, s->>'other' FROM t") == [(4, "x"), (5, "x")]


def test_deletes_beyond_the_memory_bound_are_a_clear_error(db, table):
    table.commit(table.data(rows(range(10))))
    table.commit(table.equality_deletes([{"id": i} for i in range(5, 200_000)]))
    table.attach(db)
    db.execute("SET iceberg_fdw.max_delete_memory = '1MB'")
    db.error("SELECT count(*) FROM t", "53400", match="max_delete_memory")
    db.execute("RESET iceberg_fdw.max_delete_memory")
    assert db.value("SELECT count(*) FROM t") == 5


def test_damaged_deletes_are_errors_that_name_the_file(db, tmp_path):
    def negative(table, data):
        return table.position_deletes((data, [-1]))

    def lacking_its_key(table, data):
        return table.equality_deletes([{"note": "x"}], ids=[1])

    def of_no_field(table, data):
        return table.equality_deletes([{"note": "x"}], ids=[77])

    def flipped_bit(table, data):
        (vector,) = table.deletion_vectors((data, [1]))
        content = bytearray(Path(vector["file_path"]).read_bytes())
        content[vector["content_offset"] + vector["content_size_in_bytes"] - 6] ^= 2
        Path(vector["file_path"]).write_bytes(content)
        return vector

    def beyond_the_end(table, data):
        return table.deletion_vectors((data, [1]))[0] | {"content_offset": 10_000}

    for damage in (negative, lacking_its_key, of_no_field, flipped_bit, beyond_the_end):
        table = SpecTable(tmp_path / damage.__name__, FIELDS, version=3)
        data = table.data(rows(range(5)))
        table.commit(data)
        table.commit(deletes := damage(table, data))
        table.attach(db, damage.__name__)
        report = db.error(f"SELECT * FROM {damage.__name__}", "XX001")
        assert deletes["file_path"] in report
        assert f"public.{damage.__name__}" in report


@pytest.mark.parametrize("seed", range(5))
def test_a_random_history_matches_a_model(db, table, seed):
    chance = random.Random(seed)
    files, with_vector, expected = [], set(), {}
    for number in range(1, 26):
        region = chance.choice(["eu", "us", None])
        partition = chance.choice([{"region": region}, {}])
        action = chance.choice(["add", "add", "keys", "positions", "vector"]) if files else "add"
        if action == "add":
            new = rows([chance.choice([None, *range(30)]) for _ in range(20)], region)
            files.append((table.data(new, partition, row_group_size=8), dict(enumerate(new))))
            table.commit(files[-1][0])
        elif action == "keys":
            names = chance.choice([["id"], ["note"], ["id", "region"]])
            keys = [{n: r[n] for n in names} for r in rows(chance.sample(range(30), 3), region)]
            table.commit(table.equality_deletes(keys, partition))
            for file, live in files:
                if partition in ({}, file["partition"]):
                    for p in [p for p, r in live.items() if {n: r[n] for n in names} in keys]:
                        del live[p]
        else:
            file, live = chance.choice(files)
            if file["file_path"] in with_vector:
                table.commit()
            else:
                for position in chance.sample(range(20), 4):
                    live.pop(position, None)
                gone = sorted(set(range(20)) - set(live))
                table.commit(*delete_positions(table, action, (file, gone)))
                with_vector |= {file["file_path"]} if action == "vector" else set()
        expected[number] = [tuple(r.values()) for _, live in files for r in live.values()]

    table.attach(db)
    for number, want in expected.items():
        db.execute(f"SET iceberg_fdw.snapshot = '{number}'")
        assert sorted(db.query("SELECT * FROM t"), key=str) == sorted(want, key=str)
        filtered = [r for r in want if r[1] == "eu" and r[0] is not None and r[0] < 15]
        found = db.query("SELECT * FROM t WHERE region = 'eu' AND id < 15")
        assert sorted(found) == sorted(filtered)
