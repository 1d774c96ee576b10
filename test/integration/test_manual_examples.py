"""Runs the manual's SQL in psql: a page's blocks in order, each in a connection of its own.

A page starts where the README's first SQL ends, with the server `lake` and the schema `analytics`.
Addresses, keys and snapshot ids in a block are replaced by those of the test's own servers.
"""

import contextlib
import json
import re
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow.fs import FileSelector

from support.database import Database, literal, options_clause
from support.filesystem_catalog import FilesystemCatalog
from support.gcs import GoogleLogin
from support.lake import Lake, S3Warehouse
from support.manual import PAGES, quoted
from support.minio import REGION
from support.postgres import Postgres
from support.proxy import Proxy, Response
from support.stores import s3_files
from support.warehouse import append

EXAMPLE_SNAPSHOT = "7263921832639218321"
ROLES = "CREATE ROLE analysts; CREATE ROLE dashboard"

# These only define a server and a mapping for a service that no test can have. They run as they
# are written, which makes no request.
ONLY_DEFINED = {
    "services.md#polaris",
    "services.md#unity-catalog",
    "services.md#lakekeeper",
    "services.md#nessie",
    "services.md#aws-glue",
    "services.md#glues-rest-endpoint",
    "services.md#s3-tables",
    "services.md#seaweedfs",
    "stores.md#the-servers-own-aws-identity",
    "stores.md#azure",
    "stores.md#google-cloud-storage",
}
DEFINITIONS = re.compile(r"(\s*(--.*|\\set .*|CREATE (SERVER|USER MAPPING) [^;]*;))+\s*")

# What a block takes for granted.
NO_TABLES = "DROP SCHEMA analytics CASCADE"
PREPARATIONS = {
    "README.md#iceberg_fdw": f"{NO_TABLES}; DROP EXTENSION iceberg_fdw CASCADE",
    "catalogs.md#filesystem": "CREATE SCHEMA sales",
    "hive.md#hive-metastore": NO_TABLES,
    "limits.md#memory": "CREATE DATABASE sales",
    "linking.md#linking-a-catalog": NO_TABLES,
    "linking.md#patterns": "CALL iceberg_unlink('lake')",
    "linking.md#privileges": "CALL iceberg_unlink('lake')",
    "maintenance.md#maintenance": """
        ALTER SERVER lake OPTIONS (updatable 'true');
        CREATE SCHEMA sales;
        CREATE FOREIGN TABLE sales.events (event_time timestamptz) SERVER lake;
        SELECT iceberg_create_table('sales.events');
        INSERT INTO sales.events VALUES (now());
        INSERT INTO sales.events VALUES (now())""",
    "maintenance.md#compacting": "INSERT INTO sales.events VALUES (now())",
    "tables.md#importing-a-namespace": f"""
        {NO_TABLES}; CREATE SCHEMA analytics; CREATE SCHEMA sales; CREATE SCHEMA logs""",
    "tables.md#creating-one-table": "DROP FOREIGN TABLE analytics.orders",
    "time-travel.md#restricting-it": "CREATE SCHEMA reports",
    "transactions.md#transactions": """
        ALTER SERVER lake OPTIONS (updatable 'true');
        CREATE FOREIGN TABLE analytics.events (id bigint, event_time timestamptz, kind text)
            SERVER lake;
        SELECT iceberg_create_table('analytics.events')""",
    "writing.md#writing": """
        CREATE SCHEMA staging; CREATE TABLE staging.orders AS TABLE analytics.orders;
        \\copy staging.orders TO 'orders.csv' CSV HEADER""",
}

COLUMNS = {
    "id": pa.int64(),
    "region": pa.string(),
    "status": pa.string(),
    "day": pa.date32(),
    "ordered_at": pa.timestamp("us", "UTC"),
    "grandTotal": pa.decimal128(12, 2),
}
OTHER_TABLES = (
    "analytics.orders_archive",
    "eu.sales.orders",
    "eu.sales.refunds",
    "logs.day_1",
    "logs.debug",
    "sales.orders",
)


def orders(*ids):
    values = ("eu", "open", date(2019, 5, 1), datetime(2019, 5, 1, tzinfo=UTC), Decimal("9.99"))
    rows = [dict(zip(COLUMNS, (number, *values), strict=True)) for number in ids]
    return pa.Table.from_pylist(rows, schema=pa.schema(COLUMNS))


@contextlib.contextmanager
def stocked_lake(rest_server, tables):
    lake = Lake(rest_server)
    lake.require_oauth2("app", "...")
    lake.vend_credentials()
    table = lake.create_table("analytics.orders", orders(1, 2))
    first = table.current_snapshot().snapshot_id
    append(table, orders(42))
    table.manage_snapshots().create_branch(first, "audit").commit()
    table.manage_snapshots().create_tag(first, "end-of-2024").commit()
    append(table, orders(7), branch="audit")
    for name in tables:
        lake.create_table(name, orders(1))
    yield lake
    lake.stop()


@pytest.fixture(scope="module")
def shared_lake(rest_server):
    with stocked_lake(rest_server, OTHER_TABLES) as lake:
        yield lake


@pytest.fixture
def lake(request, rest_server, page):
    """A page that writes has its own."""
    if any(
        "updatable" in sql + PREPARATIONS.get(name, "") for name, sql in page.examples().items()
    ):
        with stocked_lake(rest_server, ()) as own:
            yield own
    else:
        yield request.getfixturevalue("shared_lake")


@pytest.fixture(scope="module")
def folders(minio, make_folder):
    """A filesystem catalog on S3, and in `backup` a local copy of its table sales.orders."""
    warehouse = S3Warehouse(minio)
    warehouse.create_table("sales.orders", orders(1))
    elsewhere = FilesystemCatalog(f"s3://{warehouse.bucket}/elsewhere", **minio.properties())
    elsewhere.create_table("events", pa.schema(COLUMNS)).append(orders(1))
    backup = make_folder("backup")
    files = s3_files(minio.url, minio.credentials)
    for file in files.get_file_info(FileSelector(f"{warehouse.bucket}/warehouse", recursive=True)):
        if file.is_file:
            copy = backup / file.path.partition("/sales/")[2]
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(files.open_input_file(file.path).read())
    yield warehouse.bucket, backup
    warehouse.stop()


@pytest.fixture(scope="module")
def workplace(make_folder):
    """The folder in which psql runs."""
    folder = make_folder("psql")
    with GoogleLogin(folder) as login:
        (folder / "service-account.json").write_text(json.dumps(login.key))
    return folder


@pytest.fixture(scope="module")
def outside():
    """The server's proxy for every host but loopback. It forwards nothing."""
    with Proxy(0) as proxy:
        proxy.intercept(lambda request, forward: Response(403))
        yield proxy


@pytest.fixture(scope="module")
def server(make_folder, outside):
    """Of their own, since examples create roles and alter the system."""
    env = {"http_proxy": outside.url, "https_proxy": outside.url, "no_proxy": "127.0.0.1"}
    with Postgres(make_folder("postgres"), {"statement_timeout": "120s"}, env) as postgres:
        with Database(postgres) as db:
            db.execute(ROLES)
        yield postgres


@pytest.fixture
def stand_ins(request, page, lake, folders):
    """What takes the place of each made-up value."""
    bucket, backup = folders
    keys = lake.minio.credentials
    first = lake.catalog.load_table("analytics.orders").refs()["end-of-2024"].snapshot_id
    values = {
        "https://catalog.example.com": lake.rest.url,
        "s3://lake/": f"s3://{bucket}/",
        "s3://bucket/": f"s3://{lake.bucket}/",
        "'/backup/": f"'{backup}/",
        "aws_access_key_id '...'": f"aws_access_key_id {literal(keys.access_key)}",
        "aws_secret_access_key '...'": f"aws_secret_access_key {literal(keys.secret_key)}",
        "eu-west-1": REGION,
        EXAMPLE_SNAPSHOT: str(first),
    }
    if page.name == "hive.md":
        hive = request.getfixturevalue("hive")
        hive.create_table("analytics.orders", {"id": [1]})
        addresses = f"'{hive.thrift.uri},{hive.thrift.uri}', local_root '{hive.location}'"
        values["'thrift://hms-1:9083,thrift://hms-2:9083'"] = addresses
    return values


def on_loopback(sql, stand_ins, lake):
    """Each new server also gets the test's S3, and its keys for a role that has no mapping."""
    for made_up, real in stand_ins.items():
        sql = sql.replace(made_up, real)
    assert not re.search(r"\b(?!s3:)\w+://(?!127\.0\.0\.1:)", sql), "it names another host"
    keys = options_clause(lake.minio.credentials.mapping_options())
    return re.sub(
        r"(CREATE SERVER (\w+) [^;]*)\);",
        rf"\1, s3_endpoint '{lake.s3.url}'); CREATE USER MAPPING FOR PUBLIC SERVER \2 {keys};",
        sql,
    )


def psql(db, folder, name, script):
    command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1"]
    env = db.postgres.client_env(db.name)
    done = subprocess.run(
        command, input=script, env=env, cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{name}:\n{done.stderr}"
    assert "WARNING" not in done.stderr, f"{name}:\n{done.stderr}"


def check_usable(db, name, new_servers):
    for server in new_servers:
        steps = db.query("SELECT step, status, detail FROM iceberg_check_server(%s)", [server])
        assert steps[-1][:2] == ("read a file", "ok"), f"{name}: {steps}"
    for table in db.column("SELECT rel::text FROM iceberg_freshness"):
        db.execute(f"TABLE {table}")


EXAMPLE_PAGES = {name: page for name, page in PAGES.items() if page.examples()}


@pytest.mark.parametrize("page", EXAMPLE_PAGES.values(), ids=EXAMPLE_PAGES)
def test_the_examples_run(page, server, outside, lake, stand_ins, workplace):
    with Database(server) as db:
        lake.attach(db)
        db.execute("CREATE SCHEMA analytics")
        db.execute("IMPORT FOREIGN SCHEMA analytics FROM SERVER lake INTO analytics")
        for name, sql in page.examples().items():
            new_servers = re.findall(r"CREATE SERVER (\w+)", sql)
            drops = "".join(f"DROP SERVER IF EXISTS {new} CASCADE;" for new in new_servers)
            psql(db, workplace, f"before {name}", drops + PREPARATIONS.get(name, ""))
            if name in ONLY_DEFINED:
                assert DEFINITIONS.fullmatch(sql), f"{name} might make a request"
                psql(db, workplace, name, sql)
            else:
                psql(db, workplace, name, on_loopback(sql, stand_ins, lake))
                check_usable(db, name, new_servers)
    assert outside.requests == []


def test_the_lists_name_only_examples_that_exist():
    names = {name for page in PAGES.values() for name in page.examples()}
    assert {*ONLY_DEFINED, *PREPARATIONS} <= names


def test_the_equivalents_of_other_engines_commands_run(server, rest_server):
    page = PAGES["other-engines.md"]
    cells = [line.split("|")[3] for line in page.prose().splitlines() if line.startswith("|")]
    calls = {text for text in quoted(" ".join(cells)) if re.search(r"[ ($]", text)}
    assert len(calls) > 15
    with stocked_lake(rest_server, ()) as lake, Database(server) as db:
        first = str(lake.catalog.load_table("analytics.orders").refs()["end-of-2024"].snapshot_id)
        lake.attach(db, updatable="true")
        db.create_foreign_table("s.t", namespace="analytics", table="orders")
        db.execute("CALL iceberg_link('lake')")
        for call in sorted(calls):
            sql = call if call.startswith(("SELECT", "CALL", "SET")) else f"SELECT * FROM {call}"
            db.execute("RESET ALL; SET search_path = s, public")
            db.execute(sql.replace("123", first).replace("...", "now()").replace("5 min", "0 min"))
