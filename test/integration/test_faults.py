"""Every fault, once and lasting, on every kind of request. See support/faults.py."""

import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fastavro
import pyarrow as pa
import pytest

from support.catalog_proxy import CONFIG_REQUEST, LOAD_TABLE, TOKEN_REQUEST
from support.faults import Target, try_all_faults
from support.freshness import cache_stats
from support.glue import action_of
from support.spec_table import SpecTable, arrow_table, field
from support.stores import S3Store

ID = field(1, "id", "long")
SUM = "SELECT count(*), sum(id) FROM {}"
LISTING = "SELECT namespace, table_name FROM iceberg_tables('{}') ORDER BY 1, 2"
TABLES = [("a", "one"), ("a", "two"), ("b", "three")]


@pytest.fixture
def survive(caching_postgres, make_db, record_property):
    """Tries the targets side by side, since most of their time is waiting."""
    db = make_db(postgres=caching_postgres)

    def run(targets):
        with ThreadPoolExecutor(len(targets)) as pool:
            results = list(pool.map(try_all_faults, [db.connect() for _ in targets], targets))
        good = sum((counts for counts, _ in results), Counter())
        bad = [failure for _, failures in results for failure in failures]
        assert not bad, "\n\n".join(bad)
        assert cache_stats(db)["pinned_entries"] == 0
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in sorted(good.items()))
        record_property(
            "report", f"{good.total()} on {len(targets)} kinds of request: {outcomes}\n"
        )

    return run


def matching(pattern):
    return lambda request: request.matches(pattern)


def catalog_targets(place, upstream, reads, listings):
    """The last two give, by name, what tells each kind of request."""
    for namespace, name in TABLES:
        place.create_table((namespace, name), {"id": [1, 2]})

    def declare_listing(session, name, url):
        place.attach(session, server=name, uri=url, metadata_views="none")
        return LISTING.format(name)

    def declare_table(session, name, url):
        declare_listing(session, name, url)
        session.create_foreign_table(name, "id bigint", name, namespace="a", table="one")
        return SUM.format(name)

    return [
        *(Target(name, upstream, test, declare_table, [(2, 3)]) for name, test in reads.items()),
        *(Target(name, upstream, test, declare_listing, TABLES) for name, test in listings.items()),
    ]


def test_a_rest_catalog(survive, make_lake, tmp_path):
    lake = make_lake(local_root=tmp_path)
    lake.require_oauth2()
    lake.rest.page_size = 1
    lake.rest.overrides["prefix"] = "needed"
    reads = {"token": TOKEN_REQUEST, "config": CONFIG_REQUEST, "load table": LOAD_TABLE}
    listings = {
        "namespaces": r"/namespaces(\?(?!.*parent)|$)",
        "tables": r"/a/tables(\?|$)",
        "a later page": r"/a/tables\?.*pageToken=[^&]",
    }
    tests = ({name: matching(p) for name, p in kinds.items()} for kinds in (reads, listings))
    survive(catalog_targets(lake, lake.rest, *tests))


def test_glue(survive, glue):
    def calling(action):
        return lambda request: action_of(request) == action

    listings = {action: calling(action) for action in ("GetDatabases", "GetTables")}
    survive(catalog_targets(glue, glue.endpoint, {"GetTable": calling("GetTable")}, listings))


def write_table(folder):
    """Returns its files by kind, and its count and sum. Each older version has other rows."""
    table = SpecTable(folder, [ID], version=3)
    ids = random.Random(1).sample(range(1 << 40), 110_000)
    large = pa.table([ids], schema=arrow_table([ID], []).schema)
    files = {"data": table.data(large, use_dictionary=False, compression="none")}
    small = table.data([{"id": -1}, {"id": -2}])
    table.commit(files["data"], small)
    files["position deletes"] = table.position_deletes((files["data"], [0]))
    files["equality deletes"] = table.equality_deletes([{"id": ids[1]}])
    (files["deletion vector"],) = table.deletion_vectors((small, [0]))
    table.commit(*list(files.values())[1:])
    paths = {kind: Path(file["file_path"]) for kind, file in files.items()}
    paths["metadata file"] = folder / "metadata/v3.metadata.json"
    snapshot = json.loads(paths["metadata file"].read_text())["snapshots"][-1]
    paths["manifest list"] = Path(snapshot["manifest-list"])
    with paths["manifest list"].open("rb") as listed:
        manifests = [Path(manifest["manifest_path"]) for manifest in fastavro.reader(listed)]
    paths["manifest"], paths["delete manifest"] = manifests
    return paths, [(len(ids) - 1, sum(ids[2:]) - 2)]


def reaches_the_end(request, size):
    first, last = re.findall(r"(\d*)-(\d*)", request.headers.get("range", "0-"))[0]
    return not (first and last) or int(last) >= size - 1


# SeaweedFS would repeat MinIO's cases, in which the proxy makes the faults.
@pytest.mark.parametrize("module_store", ["minio", "azure", "gcs"], indirect=True)
def test_a_store(survive, store, tmp_path):
    folder, location = tmp_path / "t", f"{store.location}/faults"
    paths, answer = write_table(folder)
    for file in filter(Path.is_file, folder.rglob("*")):
        store.put(f"{location}/{file.relative_to(folder)}", file.read_bytes())

    def declare(session, name, url):
        store.attach(session, server=name, **{store.endpoint_option: url})
        options = {"location": location, "original_location": folder}
        session.create_foreign_table(name, "id bigint", name, **options)
        return SUM.format(name)

    def target(name, test, file=b""):
        return Target(name, store.proxy, test, declare, answer, file)

    data = paths.pop("data")
    content, is_data = data.read_bytes(), matching(data.name)
    targets = [
        target("listing", matching("prefix=")),
        target("footer", lambda r: is_data(r) and reaches_the_end(r, len(content)), content),
        target("range", lambda r: is_data(r) and not reaches_the_end(r, len(content)), content),
    ]
    # The kinds of whole file differ only in code that all stores share.
    if not isinstance(store, S3Store):
        paths = {"manifest": paths["manifest"]}
    for kind, path in paths.items():
        is_ranged = path.suffix in (".parquet", ".puffin")
        targets.append(target(kind, matching(f"/{path.name}"), path.read_bytes() * is_ranged))
    survive(targets)
