"""The fixtures of all tests. Each server starts when the first test asks for it."""

import contextlib
import itertools
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import SHARED
from support.azurite import Azurite
from support.backends import BACKENDS, Backend
from support.database import Database
from support.glue import GlueWarehouse
from support.hive import HiveWarehouse, Metastore
from support.jdbc import JdbcWarehouse
from support.lake import Lake, RestServer, S3Warehouse
from support.libraries import resolver_environment
from support.minio import Minio
from support.postgres import Postgres
from support.process import make_scratch
from support.seaweedfs import Seaweed, SeaweedWarehouse
from support.stores import AzureStore, GcsStore, S3Store
from support.tls import Authority
from support.warehouse import LocalWarehouse

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

SERVER_SETTINGS = {
    # A query that hangs fails its own test instead of stopping the run.
    "statement_timeout": "120s",
    # Every read reaches the proxies that count and break it. test_data_cache.py has the cache on.
    "iceberg_fdw.data_cache_size": "0",
}

# The files with long tests start first, so that no core is idle at the end of a run.
LONGEST_FILES = [
    "test_spark.py",
    "test_faults.py",
    "test_write_engines.py",
    "test_stores.py",
    "test_check_corpus.py",
    "test_many_writers.py",
    "test_history.py",
    "test_join_property.py",
]

folder_numbers = itertools.count(1)


def pytest_addoption(parser):
    parser.addoption("--keep", action="store_true", help="keep the tables and the servers' logs")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def pytest_terminal_summary(terminalreporter):
    """Shows what other test programs, such as pg_regress, reported."""
    for passed in terminalreporter.getreports("passed"):
        if report := dict(passed.user_properties).get("report"):
            terminalreporter.section(passed.head_line)
            terminalreporter.write(report)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A crash fails the test that caused it, and a failed test shows the server's log."""
    offsets = {server: server.log_file.stat().st_size for server in Postgres.running}
    try:
        return (yield)
    finally:
        for server in list(Postgres.running):
            log = server.log(offsets.get(server, 0))
            item.add_report_section("call", "server log", log[-3000:])
            server.check_log()


@pytest.fixture(autouse=True)
def _no_crash_in_teardown():
    yield
    for server in Postgres.running:
        server.check_log()


@pytest.fixture(scope="session")
def scratch(pytestconfig):
    """The run's temporary folder. Unlike pytest's own, the server can read it."""
    folder = make_scratch()
    yield folder
    if pytestconfig.getoption("keep"):
        print(f"\nKept {folder}")
    else:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def make_folder(scratch):
    """Makes an empty folder that the server can read."""

    def make(name="folder") -> Path:
        folder = scratch / f"{next(folder_numbers)}-{re.sub(r'[^A-Za-z0-9]+', '_', name)[:24]}"
        folder.mkdir()
        return folder

    return make


@pytest.fixture
def tmp_path(make_folder, request):
    """Replaces pytest's fixture of this name, whose folders the server cannot read."""
    return make_folder(request.node.name)


@pytest.fixture(scope="session")
def corpus(scratch):
    """A copy of the optional corpus that the server can read."""
    if not (SHARED / "corpus").is_dir():
        pytest.skip("there is no corpus in ../shared")
    copy = scratch / "corpus"
    shutil.copytree(SHARED / "corpus", copy, copy_function=shutil.copyfile)
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        folder.chmod(0o755)
    return copy


@pytest.fixture(scope="session")
def postgres(scratch):
    with Postgres(scratch / "postgres", SERVER_SETTINGS) as server:
        yield server


@pytest.fixture(scope="module")
def caching_postgres(make_folder):
    """Unlike the usual server, it has the data cache on."""
    with Postgres(make_folder("postgres"), {"statement_timeout": "120s"}) as server:
        yield server


@pytest.fixture
def make_postgres(make_folder):
    """Starts a server for this test alone, with its own settings and environment."""
    with contextlib.ExitStack() as stack:

        def make(settings=None, env=None) -> Postgres:
            server = Postgres(make_folder("postgres"), SERVER_SETTINGS | (settings or {}), env)
            stack.callback(server.check_log)
            return stack.enter_context(server)

        yield make


@pytest.fixture(scope="session")
def resolver_env(scratch):
    """For make_postgres: slow.test never resolves, and other names under .test are loopback."""
    return resolver_environment(scratch)


@pytest.fixture
def make_db(request, make_postgres):
    """Makes another database: options are those of CREATE DATABASE."""
    with contextlib.ExitStack() as stack:

        def make(options="", extension=True, postgres=None) -> Database:
            server = postgres or request.getfixturevalue("postgres")
            return stack.enter_context(Database(server, options=options, extension=extension))

        yield make


@pytest.fixture
def db(postgres, make_db):
    """A superuser's connection to a new database that has the extension."""
    return make_db()


@pytest.fixture(scope="module")
def module_db(postgres):
    """Like db, but shared by a module's tests, which should then only read."""
    with Database(postgres) as database:
        yield database


@pytest.fixture
def warehouse(tmp_path):
    return LocalWarehouse(tmp_path / "warehouse")


@pytest.fixture(scope="module")
def module_warehouse(make_folder):
    return LocalWarehouse(make_folder("warehouse"))


@pytest.fixture(scope="session")
def minio(scratch):
    server = Minio(scratch / "minio")
    yield server
    server.stop()


@pytest.fixture(scope="session")
def rest_server(scratch, minio):
    server = RestServer(scratch / "rest", minio)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def authority(scratch):
    return Authority(scratch / "tls")


@pytest.fixture
def s3_warehouse(minio):
    warehouse = S3Warehouse(minio)
    yield warehouse
    warehouse.stop()


@pytest.fixture
def make_lake(rest_server):
    """Makes a REST catalog: with tls=authority over HTTPS, with local_root=folder off S3."""
    with contextlib.ExitStack() as stack:

        def make(tls=None, local_root=None) -> Lake:
            lake = Lake(rest_server, tls, local_root)
            stack.callback(lake.stop)
            return lake

        yield make


@pytest.fixture
def lake(make_lake):
    return make_lake()


@pytest.fixture
def jdbc(db, tmp_path):
    warehouse = JdbcWarehouse(db, tmp_path / "warehouse")
    yield warehouse
    warehouse.stop()


@pytest.fixture(scope="session")
def metastore(scratch):
    server = Metastore(scratch / "metastore")
    yield server
    server.stop()


@pytest.fixture
def hive(metastore):
    warehouse = HiveWarehouse(metastore)
    yield warehouse
    warehouse.stop()


@pytest.fixture
def glue(tmp_path):
    warehouse = GlueWarehouse(tmp_path / "warehouse")
    yield warehouse
    warehouse.stop()


@pytest.fixture(scope="session")
def seaweed_server(scratch):
    server = Seaweed(scratch / "seaweed")
    yield server
    server.stop()


@pytest.fixture
def seaweed(seaweed_server):
    warehouse = SeaweedWarehouse(seaweed_server)
    yield warehouse
    warehouse.stop()


@pytest.fixture(params=BACKENDS)
def backend(request):
    traits = BACKENDS[request.param]
    return Backend(request.param, traits, request.getfixturevalue(traits.fixture))


@pytest.fixture(scope="session")
def azurite(scratch, authority):
    server = Azurite(scratch / "azurite", authority)
    yield server
    server.stop()


@pytest.fixture(scope="module", params=["minio", "seaweedfs", "azure", "gcs"])
def module_store(request, minio, make_folder):
    """Each kind of object store in turn."""
    if request.param == "azure":
        made = AzureStore(request.getfixturevalue("azurite"))
    elif request.param == "gcs":
        made = GcsStore(minio, make_folder("google"))
    elif request.param == "seaweedfs":
        server = request.getfixturevalue("seaweed_server")
        made = S3Store(server.s3_url, server.credentials, None)
    else:
        made = S3Store(minio.url, minio.credentials, minio.temporary_credentials)
    yield made
    for proxy in made.proxies():
        proxy.stop()


@pytest.fixture
def store(module_store):
    """The module's store, with no rule and no request on its proxies."""
    for proxy in module_store.proxies():
        proxy.reset()
        proxy.clear()
    return module_store
