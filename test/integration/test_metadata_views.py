"""The rows of the `$` views and their functions, compared with PyIceberg's inspect tables."""

import copy
import datetime as dt
import struct
from decimal import Decimal

import pyarrow as pa
import pytest

from support.table_files import TableFiles
from support.warehouse import append

VIEWS = (
    "snapshots",
    "files",
    "partitions",
    "history",
    "manifests",
    "refs",
    "properties",
    "metadata_log_entries",
)
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "region": pa.string(),
        "at": pa.timestamp("us"),
        "price": pa.decimal128(9, 2),
        "place": pa.struct({"x": pa.float64()}),
    }
)


def order(number, region, month, price):
    at = dt.datetime(2024, month, number, 12)
    price = price and Decimal(price)
    return {"id": number, "region": region, "at": at, "price": price, "place": {"x": number / 2}}


@pytest.fixture(scope="module")
def orders(module_db, module_warehouse):
    """Appends, a delete, a branch, a tag and a commit that was rolled back."""
    properties = {"owner": "Zoë", "comment": 'a "quoted"\nline'}
    table = module_warehouse.create_table("s.orders", SCHEMA, ["region", "month(at)"], properties)
    first = append(
        table, [order(1, "eu", 1, "1.50"), order(2, "us", 1, "2"), order(3, None, 2, "3")]
    )
    append(table, [order(4, "eu", 1, "0.25"), order(5, "eu", 1, "9"), order(6, "eu", 3, None)])
    append(table, [order(7, "eu", 1, None)])
    table.delete("region = 'us'")
    kept = table.current_snapshot().snapshot_id
    append(table, [order(8, "eu", 1, "8")])
    table.manage_snapshots().rollback_to_snapshot(kept).commit()
    table.manage_snapshots().create_tag(first, "first", max_ref_age_ms=1000).commit()
    table.manage_snapshots().create_branch(kept, "audit", 2000, 3000, 4).commit()
    module_warehouse.attach(module_db, "s.orders", metadata_views="all")
    return table


def rows_of(db, view, order_by=None):
    rows = db.dicts(
        f'SELECT * FROM s."orders${view}"' + (f" ORDER BY {order_by}" if order_by else "")
    )
    assert rows
    return rows


def inspected(arrow_table):
    """Its rows, with times in UTC as psycopg gives them."""

    def convert(value):
        return value.replace(tzinfo=dt.UTC) if isinstance(value, dt.datetime) else value

    return [{k: convert(v) for k, v in row.items()} for row in arrow_table.to_pylist()]


def as_json(value):
    if isinstance(value, dict):
        return {key: as_json(member) for key, member in value.items()}
    if isinstance(value, dt.datetime):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


def test_snapshots(module_db, orders):
    expected = inspected(orders.inspect.snapshots())
    for row, snapshot in zip(expected, orders.snapshots(), strict=True):
        row.update(summary=dict(row["summary"]), sequence_number=snapshot.sequence_number)
    assert rows_of(module_db, "snapshots") == expected


def test_history(module_db, orders):
    rows = rows_of(module_db, "history")
    assert rows == inspected(orders.inspect.history())
    assert [row["is_current_ancestor"] for row in rows].count(False) == 1


def test_refs(module_db, orders):
    expected = sorted(inspected(orders.inspect.refs()), key=lambda row: row["name"])
    assert rows_of(module_db, "refs", "name") == expected


def test_properties(module_db, orders):
    assert {r["key"]: r["value"] for r in rows_of(module_db, "properties")} == orders.properties


def test_metadata_log_entries(module_db, orders):
    expected = inspected(orders.inspect.metadata_log_entries())
    assert rows_of(module_db, "metadata_log_entries") == expected


def test_manifests(module_db, orders):
    rows = rows_of(module_db, "manifests")
    listed = orders.current_snapshot().manifests(orders.io)
    for row, expected, file in zip(
        rows, inspected(orders.inspect.manifests()), listed, strict=True
    ):
        for status in ("added", "existing", "deleted"):
            del expected[f"{status}_delete_files_count"]
            expected[f"{status}_rows_count"] = getattr(file, f"{status}_rows_count")
        assert row == expected


def test_files(module_db, orders):
    entries = {e["data_file"]["file_path"]: e for e in inspected(orders.inspect.entries())}
    expected_rows = sorted(inspected(orders.inspect.files()), key=lambda row: row["file_path"])
    rows = rows_of(module_db, "files", 'file_path COLLATE "C"')
    for row, expected in zip(rows, expected_rows, strict=True):
        for name in ("column_sizes", "value_counts", "null_value_counts", "nan_value_counts"):
            expected[name] = {str(key): count for key, count in expected[name]}
        for side in ("lower", "upper"):
            bounds, raw = row.pop(f"{side}_bounds"), dict(expected.pop(f"{side}_bounds"))
            assert set(bounds) == set(map(str, raw))
            assert bounds["1"] == str(struct.unpack("<q", raw[1])[0])
            assert bounds["3"] == expected["readable_metrics"]["at"][f"{side}_bound"].isoformat()
        metrics = row["readable_metrics"]
        assert metrics.pop("place.x")["value_count"] == row["record_count"]
        del expected["readable_metrics"]["place"]
        entry = entries[row["file_path"]]
        assert row == {
            **as_json(expected),
            "added_snapshot_id": entry["snapshot_id"],
            "data_sequence_number": entry["sequence_number"],
            "referenced_data_file": None,
        }


def test_partitions(module_db, orders):
    rows = rows_of(module_db, "partitions", "record_count DESC, partition->>'region'")
    assert sorted(
        (str(sorted(r["partition"].items())), *list(r.values())[1:4]) for r in rows
    ) == sorted(
        (
            str(sorted(r["partition"].items())),
            r["record_count"],
            r["file_count"],
            r["total_data_file_size_in_bytes"],
        )
        for r in inspected(orders.inspect.partitions())
    )
    counts = {"null_count": 0, "nan_count": None}
    assert rows[0]["data"] == {
        "id": {"min": 1, "max": 7, **counts},
        "at": {"min": "2024-01-01T12:00:00", "max": "2024-01-07T12:00:00", **counts},
        "price": {"min": 0.25, "max": 9, "null_count": 1, "nan_count": None},
    }


@pytest.mark.parametrize("view", VIEWS)
def test_function_and_single_columns_agree_with_the_view(module_db, orders, view):
    rows = rows_of(module_db, view)
    assert module_db.dicts(f"SELECT * FROM iceberg_{view}('s.orders')") == rows
    assert module_db.value(f'SELECT count(*) FROM s."orders${view}"') == len(rows)
    for name in rows[0]:
        column = module_db.column(f'SELECT "{name}" FROM s."orders${view}"')
        assert column == [row[name] for row in rows]


def test_function_that_is_left_early(module_db, orders):
    assert len(module_db.query("SELECT iceberg_files('s.orders') LIMIT 1")) == 1


def test_which_views_follow_time_travel(module_db, orders):
    def counts():
        views = [module_db.value(f'SELECT count(*) FROM s."orders${v}"') for v in VIEWS]
        assert views == [
            module_db.value(f"SELECT count(*) FROM iceberg_{v}('s.orders')") for v in VIEWS
        ]
        return dict(zip(VIEWS, views, strict=True))

    present = counts()
    with module_db.connection.transaction():
        module_db.execute("SET LOCAL iceberg_fdw.snapshot = 's.orders=first'")
        assert counts() == {**present, "files": 3, "partitions": 3, "manifests": 1}
        assert module_db.value('SELECT sum(record_count) FROM s."orders$partitions"') == 3


def test_functions_need_select_on_the_whole_table(db, warehouse):
    warehouse.create_table("s.t", {"id": [1], "secret": [2]})
    warehouse.attach(db, "s.t")
    reader = db.create_role("view_reader")
    db.execute("GRANT USAGE ON SCHEMA s TO PUBLIC; GRANT SELECT (id) ON s.t TO PUBLIC")
    for view in VIEWS:
        reader.error(f"SELECT * FROM iceberg_{view}('s.t')", "42501")
    db.execute("GRANT SELECT ON s.t TO PUBLIC")
    assert reader.value("SELECT record_count FROM iceberg_files('s.t')") == 1
    db.error("SELECT * FROM iceberg_files('pg_class')", "42809")


@pytest.mark.parametrize("source", ["iceberg_files('s.t')", 's."t$files"'])
def test_cached_snapshot_that_has_expired(db, warehouse, source):
    table = warehouse.create_table("s.t", {"id": [1]})
    warehouse.attach(db, "s.t", metadata_cache_ttl="1h")
    assert db.value("SELECT count(*) FROM iceberg_snapshots('s.t')") == 1
    expired = TableFiles(table).manifest_list
    append(table, {"id": [2]})
    expired.unlink()
    assert db.value("SELECT count(*) FROM iceberg_snapshots('s.t')") == 1
    assert db.value(f"SELECT count(*) FROM {source}") == 2


def test_declared_columns_match_by_name(db, warehouse):
    warehouse.create_table("s.t", {"id": [1, 2]})
    warehouse.attach(db, "s.t")
    options = {"metadata_view": "files", "metadata_of": "t"}
    db.create_foreign_table("s.some", "record_count bigint, spec_id int, content int", **options)
    db.execute("ALTER FOREIGN TABLE s.some DROP spec_id")
    assert db.row("SELECT * FROM s.some") == (2, 0)
    db.execute("ALTER FOREIGN TABLE s.some ALTER content TYPE text")
    db.error("SELECT * FROM s.some", "42804", '"content" .* integer, but is declared as text')
    db.execute("ALTER FOREIGN TABLE s.some RENAME content TO contents")
    assert "file_path" in db.error("SELECT * FROM s.some", "HV005", 'no column "contents"').hint


def test_text_is_converted_to_the_database_encoding(make_db, warehouse):
    warehouse.create_table("s.t", {"größe": ["süß"]}, properties={"owner": "Zoë"})
    db = make_db(options="ENCODING 'LATIN1' LOCALE 'C'")
    warehouse.attach(db, "s.t")
    assert db.row("SELECT value, octet_length(value) FROM iceberg_properties('s.t')") == ("Zoë", 3)
    assert db.value("""SELECT data->'größe'->>'min' FROM s."t$partitions" """) == "süß"


def test_delete_files_and_bounds_that_cannot_be_shown(db, warehouse):
    table = warehouse.create_table("s.t", {"id": [1], "name": ["a"], "gone": [5]})
    append(table, {"id": [2], "name": ["b"], "gone": [6]})
    with table.update_schema() as schema:
        schema.delete_column("gone")
    files = TableFiles(table)
    for manifest, change in zip(
        files.edit_manifests(),
        ({"content": 2, "equality_ids": [1, 2]}, {"upper_bounds": [{"key": 2, "value": b"\xc3"}]}),
        strict=True,
    ):
        manifest.files[0].update(change)
    with files.edit_list() as listing:
        listing.records[0]["content"] = 1
    warehouse.attach(db, "s.t")
    assert db.query('SELECT content, equality_ids, upper_bounds FROM s."t$files"') == [
        (2, [1, 2], {"1": "2", "2": "b", "3": "6"}),
        (0, None, {"2": None}),
    ]
    assert db.column("SELECT content FROM iceberg_manifests('s.t')") == [1, 0]
    partition, count, data = db.row('SELECT partition, file_count, data FROM s."t$partitions"')
    assert (partition, count, data["name"]["min"], data["name"]["max"]) == ({}, 1, "a", None)


def test_more_partitions_than_fit_in_memory(db, warehouse):
    """1,000 columns take 48 kB a partition, so that these need several walks."""
    files = TableFiles(warehouse.create_table("s.t", {"id": [0]}, ["id"]))
    with files.edit_metadata() as metadata:
        metadata["schemas"][0]["fields"] += [
            {"id": n, "name": f"c{n}", "type": "int", "required": False} for n in range(2, 1002)
        ]
    for manifest in files.edit_manifests():
        manifest.records = [copy.deepcopy(manifest.records[0]) for _ in range(2000)]
        for number, file in enumerate(manifest.files):
            file["partition"]["id"] = number % 1000
    with files.edit_list() as listing:
        listing.records[0]["added_files_count"] = 2000
    warehouse.attach(db)
    db.create_foreign_table("s.t", "id bigint")
    db.execute("""
        BEGIN; DECLARE rows CURSOR FOR
        SELECT (partition->'id')::int, file_count, data IS NULL FROM s."t$partitions" """)
    rows = db.query("FETCH 1 FROM rows")
    held = "SELECT total_bytes FROM pg_backend_memory_contexts WHERE name = 'iceberg partitions'"
    assert db.value(held) <= 32 * 2**20
    rows += db.query("FETCH ALL FROM rows")
    assert sorted(rows) == [(number, 2, False) for number in range(1000)]
