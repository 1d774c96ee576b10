"""Options and files as people type them and editors save them."""

import json

from support.table_files import TableFiles

BOM = b"\xef\xbb\xbf"


def test_spaces_slashes_and_case_in_options(db, lake, warehouse, s3_warehouse):
    for number, place in enumerate([lake, warehouse, s3_warehouse]):
        location = place.create_table("sales.orders", {"id": [number]}).location()
        given = place.server_options
        places = [name for name in ("uri", "warehouse", "s3_endpoint") if name in given]
        options = {name: f" \t{given[name]}// \r\n" for name in places}
        options["catalog"] = f" {given['catalog'].upper()} "
        keys = {name: f" {value}\n" for name, value in place.mapping_options.items() if value}
        place.attach(db, server=f"s{number}", mapping=keys, **options)
        names = [{"namespace": "sales", "table": "orders"}]
        if place is not lake:
            names.append({"location": f" {location.replace('s3:', 'S3:')}/ "})
        for name in names:
            db.create_foreign_table("t", server=f"s{number}", **name)
            assert db.column("TABLE t") == [number]
            db.execute("DROP FOREIGN TABLE t")


def test_files_saved_on_windows(db, warehouse):
    path = TableFiles(warehouse.create_table("public.orders", {"id": [1]})).metadata
    text = json.dumps(json.loads(path.read_text()), indent=2) + "\n"
    saved = BOM + text.replace("\n", "\r\n").encode()
    path.write_bytes(saved)
    warehouse.attach(db, "public.orders")
    assert db.column("TABLE orders") == [1]

    # Only in a large folder is the hint read, and only it leads across a gap in the versions.
    for number in range(1001):
        (path.parent / f"{number}.crc").touch()
    assert db.column("TABLE orders") == [1]
    (path.parent / "v50.metadata.json").write_bytes(saved)
    (path.parent / "version-hint.text").write_bytes(BOM + b"50\r\n")
    assert db.scans("TABLE orders", "VERBOSE")[0]["Metadata File"].endswith("/v50.metadata.json")
