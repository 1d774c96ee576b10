"""Who may reach what, the paths of moved tables, and local files."""

import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.warehouse import LocalWarehouse, append

DENIED = "42501"


@pytest.fixture
def alice(db):
    session = db.create_role("alice")
    db.execute("GRANT CREATE ON SCHEMA public TO alice")
    db.execute("GRANT USAGE ON FOREIGN DATA WRAPPER iceberg_fdw TO alice")
    return session


@pytest.fixture
def outside(tmp_path):
    """A table beside the warehouse, in a folder whose name starts like the warehouse's."""
    return LocalWarehouse(tmp_path / "warehouse2").create_table("hr.pay", {"id": [666]})


def data_file(table):
    (task,) = table.scan().plan_files()
    return task.file.file_path


def test_local_options_need_a_privileged_server_owner(db, alice, warehouse, authority):
    table = warehouse.create_table("public.orders", {"id": [1]})
    options = {"warehouse": warehouse.path, "local_root": warehouse.path}
    for option, value in (options | {"ca_file": authority.ca_file}).items():
        alice.create_server(option, catalog="filesystem", **{option: value})
        alice.create_foreign_table(option, "id bigint", server=option, location=table.location())
        alice.error(f"TABLE {option}", DENIED, f'option "{option}"')
    alice.error("IMPORT FOREIGN SCHEMA public FROM SERVER warehouse INTO public", DENIED)
    db.execute("GRANT pg_read_server_files TO alice; SET iceberg_fdw.metadata_cache_ttl = '1h'")
    assert db.column("TABLE warehouse") == db.column("TABLE local_root") == [1]
    # The rule is checked at each use, also of what is cached, and whoever asks.
    db.execute("REVOKE pg_read_server_files FROM alice")
    db.error("TABLE warehouse", DENIED)


def test_a_local_location_stays_under_the_servers_folders(db, alice, warehouse, outside):
    inside = warehouse.create_table("sales.orders", {"id": [1]}).location()
    warehouse.attach(db, metadata_views="none")
    db.execute("GRANT USAGE ON FOREIGN SERVER lake TO alice")
    (warehouse.path / "link").symlink_to(outside.location())
    alice.create_foreign_table("allowed", location=f"file://{inside}")
    assert alice.column("TABLE allowed") == [1]
    pinned = os.path.relpath(outside.metadata_location, inside)
    for number, options in enumerate(
        [
            {"location": outside.location()},
            {"location": f"{warehouse.path}/../warehouse2/hr/pay"},
            {"location": f"{warehouse.path}/missing/../../warehouse2/hr/pay"},
            {"location": f"{warehouse.path}2/missing"},
            {"location": warehouse.path / "link"},
            {"metadata_location": outside.metadata_location},
            {"location": inside, "metadata_location": pinned},
        ]
    ):
        alice.create_foreign_table(f"t{number}", "id bigint", **options)
        alice.error(f"TABLE t{number}", DENIED, "pg_read_server_files")
    alice.create_foreign_table("up", "id bigint", namespace='"..".warehouse2.hr', table="pay")
    alice.error("TABLE up", "42602")
    db.error("TABLE t0", DENIED)
    db.execute("GRANT pg_read_server_files TO alice")
    assert alice.column("TABLE t0") == [666]


def test_a_remote_location_stays_under_the_warehouse(db, alice, s3_warehouse):
    inside = s3_warehouse.create_table("sales.orders", {"id": [1]}).location()
    s3_warehouse.create_table("sales2.pay", {"id": [666]})
    sales = f"{s3_warehouse.location}/sales"
    s3_warehouse.attach(db, warehouse=sales, metadata_views="none")
    db.execute("GRANT USAGE ON FOREIGN SERVER lake TO alice")
    alice.create_foreign_table("allowed", location=inside.replace("s3:", "s3a:"))
    assert alice.column("TABLE allowed") == [1]
    s3_warehouse.s3.clear()
    alice.create_foreign_table("beside", "id bigint", location=f"{sales}2/pay")
    alice.create_foreign_table("dots", "id bigint", location=f"{sales}/../sales2/pay")
    for name in ("beside", "dots"):
        alice.error(f"TABLE {name}", DENIED, "owns the server")
    assert s3_warehouse.s3.requests == []
    db.execute("ALTER SERVER lake OWNER TO alice")
    assert alice.column("TABLE beside") == [666]


@pytest.mark.parametrize("way", ["plain", "dots", "link"])
def test_metadata_names_no_local_file_outside(db, warehouse, outside, way):
    table = warehouse.create_table("sales.orders", outside.schema())
    secret = warehouse.path.parent / "secret.parquet"
    pq.write_table(pa.table({"id": [666]}), secret)
    (warehouse.path / "link.parquet").symlink_to(secret)
    paths = {"plain": secret, "dots": warehouse.path / "../secret.parquet"}
    table.add_files([str(paths.get(way, warehouse.path / "link.parquet"))])
    warehouse.attach(db, "sales.orders")
    db.error("TABLE sales.orders", DENIED, "local_root")
    db.execute(f"ALTER SERVER lake OPTIONS (local_root '{warehouse.path.parent}')")
    assert db.column("TABLE sales.orders") == [666]


def test_a_rest_catalog_names_local_files_only_under_local_root(db, make_lake, tmp_path):
    lake = make_lake(local_root=tmp_path)
    tmp_path.chmod(0o777)
    table = lake.create_table("sales.orders", {"id": [1]})
    lake.attach(db, "sales.orders")
    assert db.column("TABLE sales.orders") == [1]
    db.execute("ALTER SERVER lake OPTIONS (DROP local_root)")
    db.error("TABLE sales.orders", DENIED, "local_root")
    db.create_foreign_table("placed", "id bigint", location=table.location())
    db.error("TABLE placed", "HV00D", "filesystem")


def test_a_warehouse_behind_a_link(db, warehouse, tmp_path):
    warehouse.create_table("sales.orders", {"id": [1]})
    (tmp_path / "link").symlink_to(warehouse.path)
    warehouse.attach(db, "sales.orders", warehouse=f"file:{tmp_path}/link")
    assert db.column("TABLE sales.orders") == [1]


def test_only_regular_readable_files_are_read(db, warehouse):
    path = data_file(warehouse.create_table("sales.orders", {"id": [1]}))
    warehouse.attach(db, "sales.orders")
    os.chmod(path, 0)
    db.error("TABLE sales.orders", DENIED, "Permission denied")
    os.remove(path)
    db.error("TABLE sales.orders", "58P01", os.path.basename(path))
    os.mkfifo(path)
    db.error("TABLE sales.orders", "42809", "not a regular file")


def test_local_paths_are_opaque(db, warehouse):
    regions = ["a b", "100%", "%41", "x+y/z"]
    warehouse.create_table("sales.orders", {"region": regions}, partition_by=["region"])
    warehouse.attach(db, "sales.orders")
    assert sorted(db.column("TABLE sales.orders")) == sorted(regions)


def test_a_table_copied_from_s3_never_goes_back(db, s3_warehouse, tmp_path):
    table = s3_warehouse.create_table("sales.orders", {"id": [1]})
    snapshot = table.current_snapshot()
    manifests = [manifest.manifest_path for manifest in snapshot.manifests(table.io)]
    for path in [table.metadata_location, snapshot.manifest_list, *manifests, data_file(table)]:
        copy = tmp_path / "copy" / path.removeprefix(f"{table.location()}/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(s3_warehouse.minio.request("GET", path.removeprefix("s3:/")))
    s3_warehouse.attach(db)
    original = table.location().replace("s3:", "s3n:") + "/"
    db.create_foreign_table("copy", location=tmp_path / "copy", original_location=original)
    assert db.column("TABLE copy") == [1]
    wrong = table.location().removesuffix("ders")
    db.create_foreign_table("wrong", location=tmp_path / "copy", original_location=wrong)
    db.error("TABLE wrong", "HV024", "outside original_location")
    assert s3_warehouse.s3.requests == []


def test_a_table_copied_into_its_own_folder(db, warehouse, tmp_path):
    table = warehouse.create_table("sales.orders", {"id": [1]})
    original = table.location()
    shutil.move(original, tmp_path / "moved")
    shutil.copytree(tmp_path / "moved", f"{original}/backup")
    warehouse.attach(db)
    db.create_foreign_table(
        "t", location=f"{original}/backup", original_location=f"file:{original}"
    )
    assert db.column("TABLE t") == [1]


def test_many_open_scans_and_subtransactions(make_postgres, make_db, warehouse):
    db = make_db(postgres=make_postgres({"max_files_per_process": "64"}))
    properties = {
        "write.parquet.row-group-limit": "5000",
        "write.parquet.compression-codec": "zstd",
    }
    table = warehouse.create_table("sales.orders", {"id": [0]}, properties=properties)
    table.delete()
    append(table, {"id": range(20000)})
    warehouse.attach(db, "sales.orders")
    cursors = [f"c{number}" for number in range(100)]
    db.execute("BEGIN")
    for cursor in cursors:
        db.execute(f"DECLARE {cursor} CURSOR FOR TABLE sales.orders")
        db.execute(f"SAVEPOINT s; FETCH {cursor}; ROLLBACK TO s; RELEASE s")
    for cursor in cursors:
        assert db.value(f"MOVE 19998 IN {cursor}; FETCH {cursor}") == 19999
    db.execute("COMMIT")
