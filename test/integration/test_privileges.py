"""What roles with different grants can learn and reach. See also test_access.py."""

import pyarrow as pa
import pytest

from support.catalog_proxy import LOAD_TABLE
from support.database import Database
from support.process import wait_until
from support.table_files import TableFiles
from support.warehouse import append

DENIED = "42501"
SECRET = "xyzzy"
VIEWS = ["snapshots", "files", "partitions", "history", "manifests", "refs", "properties"]
VIEWS += ["metadata_log_entries"]
AT = "iceberg_at(NULL::staff, ref => 'main')"

# Every function of the extension whose first argument is a table.
TABLE_FUNCTIONS = """
    SELECT proname FROM pg_proc p JOIN pg_depend d ON d.objid = p.oid AND d.deptype = 'e'
    WHERE proargtypes[0] = 'regclass'::regtype AND pronargs - pronargdefaults = 1
      AND prokind = 'f' AND proname <> 'iceberg_log_origin'"""


@pytest.fixture(scope="module")
def staff(postgres, module_warehouse):
    """A database, and sessions of roles that may read all of a table, a column, and nothing."""
    rows = {"id": [1, 2], "name": ["ann", "bo"], "pin": [f"{SECRET}1", f"{SECRET}2"]}
    summaries = {"write.summary.partition-limit": "10"}
    table = module_warehouse.create_table("public.staff", rows, properties=summaries)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "v1").commit()
    append(table, {"id": [3], "name": ["cy"], "pin": [f"{SECRET}3"]})
    module_warehouse.create_table("public.by_pin", rows, ["pin"], summaries)
    with Database(postgres) as db:
        module_warehouse.attach(db, "public.staff", "public.by_pin", metadata_views="all")
        roles = [db.create_role(f"may_read_{what}") for what in ("all", "id", "nothing")]
        db.execute("GRANT SELECT ON staff TO may_read_all")
        db.execute("GRANT SELECT (id) ON staff TO may_read_id")
        yield db, *roles


def metadata_shown(session, table):
    """All that the `$` views and their functions show, as one text."""
    sources = [f'"{table}${view}"' for view in VIEWS] + [f"iceberg_{v}('{table}')" for v in VIEWS]
    return str([session.text(f"SELECT * FROM {source}") for source in sources])


def test_every_function_of_a_table_needs_a_grant_on_all_of_it(staff):
    db, reader, partial, stranger = staff
    functions = db.column(TABLE_FUNCTIONS)
    assert {"iceberg_files", "iceberg_health", "iceberg_sync_schema"} < set(functions)
    for role in (partial, stranger):
        for function in functions:
            more = ", snapshot_id => 1" if function == "iceberg_wait_for" else ""
            role.error(f"SELECT {function}('staff'{more})", DENIED)
        role.error("SELECT flush_metadata_cache('public', 'staff')", DENIED)
        assert role.value("SELECT flush_metadata_cache()") == 0
        assert role.query("TABLE iceberg_freshness") == []
        assert role.query("SELECT * FROM iceberg_refresh_log WHERE rel IS NOT NULL") == []
    for function in ("iceberg_sync_schema", "iceberg_create_metadata_views"):
        reader.error(f"SELECT {function}('staff')", DENIED, "must be owner")


@pytest.mark.parametrize("source", ["staff", AT])
def test_no_shape_of_query_gets_round_a_column_grant(staff, source):
    _, reader, partial, stranger = staff
    for shape in [
        "SELECT max(pin) FROM {} s",
        "SELECT count(pin) FROM {} s",
        "SELECT count(*) FROM {} s WHERE pin > 'x'",
        "SELECT count(*) FROM {} s GROUP BY pin",
        "SELECT count(*) FILTER (WHERE pin > 'x') FROM {} s",
        "SELECT id FROM {} s ORDER BY pin LIMIT 1",
        "SELECT s FROM {} s",
        "SELECT id FROM {} s JOIN (VALUES ('a'), ('b')) v (pin) USING (pin)",
        "SELECT id FROM {} s, LATERAL length(s.pin) n WHERE n > 1",
        "SELECT (SELECT s.pin) FROM {} s",
        "SELECT 'a' UNION ALL SELECT pin FROM {} s",
        "WITH c AS MATERIALIZED (SELECT pin FROM {} s) TABLE c",
        "SELECT 1 WHERE 'a' NOT IN (SELECT pin FROM {} s)",
        "SELECT c FROM (VALUES (1)) v LEFT JOIN (SELECT coalesce(pin, '') c FROM {} s) x ON true",
    ]:
        sql = shape.format(source)
        assert reader.query(sql) is not None
        partial.error(sql, DENIED)
        partial.error(f"EXPLAIN {sql}", DENIED)
    assert partial.row(f"SELECT count(*), max(id) FROM {source}") == (3, 3)
    stranger.error(f"SELECT count(*) FROM {source}", DENIED)


def test_metadata_shows_nothing_of_a_column_that_the_table_leaves_out(staff):
    db, reader, *_ = staff
    for name, table in {"narrow": "staff", "narrow_by_pin": "by_pin"}.items():
        db.create_foreign_table(name, table=table)
        db.execute(f"GRANT SELECT ON {name} TO may_read_all")
        assert SECRET in metadata_shown(reader, name)
        db.execute(f"ALTER FOREIGN TABLE {name} DROP COLUMN pin")
        assert SECRET not in metadata_shown(reader, name)
        assert "ann" in metadata_shown(reader, name)
        assert SECRET in metadata_shown(db, name)
    assert reader.value('SELECT count(file_path) FROM "narrow$files"') == 2
    assert reader.row('SELECT count(*), count(file_path) FROM "narrow_by_pin$files"') == (2, 0)
    assert reader.value("SELECT summary->>'added-records' FROM iceberg_snapshots('narrow_by_pin')")
    db.execute("DROP FOREIGN TABLE narrow, narrow_by_pin")


def test_metadata_shows_neither_dropped_fields_nor_credentials(db, warehouse):
    properties = {"s3.secret-access-key": "hunter2", "option.Password": "hunter2"}
    properties["write.metadata.metrics.column.token"] = "full"
    rows = {"id": [1], "token": ["t"], "pin": [SECRET]}
    table = warehouse.create_table("public.staff", rows, properties=properties)
    table.update_schema().delete_column("pin").commit()
    warehouse.attach(db, "public.staff", metadata_views="all")
    reader = db.create_role("reader")
    db.execute("GRANT SELECT ON staff TO reader")
    assert SECRET in metadata_shown(db, "staff")
    assert SECRET not in metadata_shown(reader, "staff")
    shown = dict(db.query('TABLE "staff$properties"'))
    assert [shown[key] for key in properties] == ["***", "***", "full"]


def test_a_leaky_function_sees_no_hidden_row_or_statistic(staff):
    db, _, partial, stranger = staff
    db.execute("""
        CREATE VIEW first WITH (security_barrier) AS SELECT * FROM staff WHERE id % 3 = 1;
        GRANT SELECT ON first TO may_read_nothing;
        CREATE FUNCTION peek(a text, b text) RETURNS boolean STABLE COST 0.0001 LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '% %', a, b; RETURN true; END $$;
        CREATE OPERATOR <<< (FUNCTION = peek, LEFTARG = text, RIGHTARG = text,
                             RESTRICT = scalarltsel)""")
    for prepare in ("SELECT", "ANALYZE staff"):
        db.execute(prepare)
        for select in ("id", "count(*)"):
            assert stranger.value(f"SELECT {select} FROM first WHERE pin <<< 'a'") == 1
        partial.error("SELECT id FROM staff WHERE pin <<< 'a'", DENIED)
    assert {notice.message for notice in stranger.notices} == {f"{SECRET}1 a"}
    assert partial.notices == []
    assert partial.column("SELECT attname FROM pg_stats WHERE tablename = 'staff'") == ["id"]


def test_an_error_quotes_no_hidden_value(db, warehouse):
    hidden = 2**31 - 1
    rows = {
        "id": [1, 2],
        "doc": ["{}", f'{{"pin": x{hidden}}}'],
        "day": pa.array([0, hidden], pa.date32()),
        "at": pa.array([0, -hidden * 10**9], pa.timestamp("us")),
        "exact": pa.array([0, 123456], pa.timestamp("us")),
    }
    no_bounds = {"write.metadata.metrics.default": "none"}
    warehouse.create_table("public.staff", rows, properties=no_bounds)
    warehouse.attach(db, metadata_views="none")
    reader = db.create_role("reader")
    for column, value in [
        ("doc json", f"x{hidden}"),
        ("doc jsonb", f"x{hidden}"),
        ("day date", str(hidden)),
        ("at timestamp", str(hidden)),
        ("exact timestamp(0)", ".123456"),
    ]:
        db.create_foreign_table("staff", f"id bigint, {column}")
        db.execute("""
            CREATE VIEW odd WITH (security_barrier) AS SELECT * FROM staff WHERE id % 2 = 1;
            GRANT SELECT ON odd TO reader""")
        start = db.postgres.log_file.stat().st_size
        report = reader.error("TABLE odd")
        assert f'column "{column.split()[0]}"' in report
        assert value not in report
        assert value in db.postgres.log(start)
        db.execute("DROP FOREIGN TABLE staff CASCADE")


def test_a_parents_row_security_holds_and_time_travel_does_not_get_round_it(staff):
    db, _, _, stranger = staff
    db.execute("""
        CREATE TABLE everyone (id bigint) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF everyone FOR VALUES FROM (0) TO (9) PARTITION BY LIST (id);
        CREATE FOREIGN TABLE part PARTITION OF low DEFAULT SERVER lake
            OPTIONS ("table" 'staff', metadata_views 'none');
        GRANT SELECT ON everyone TO may_read_nothing""")
    travelled = "SET LOCAL iceberg_fdw.snapshot = 'v1'; SELECT count(*) FROM everyone"
    assert stranger.value(travelled) == 2
    stranger.error("TABLE part", DENIED)
    db.execute("""ALTER TABLE everyone ENABLE ROW LEVEL SECURITY;
                  CREATE POLICY odd ON everyone USING (id % 2 = 1)""")
    assert stranger.row("SELECT count(*), sum(id) FROM everyone") == (2, 4)
    stranger.error(travelled, DENIED, "time travel")
    assert db.value(travelled) == 2
    db.execute("DROP TABLE everyone")


@pytest.fixture
def people(db, lake):
    """Sessions of alice and bob, whose mappings' tokens are their names."""
    lake.create_table("public.orders", {"id": [1]})
    lake.require_token("public")
    lake.attach(db, metadata_views="none")
    sessions = [db.create_role(name) for name in ("alice", "bob")]
    for name in ("alice", "bob"):
        lake.rest.require_token(name)
        db.create_user_mapping("lake", name, **lake.mapping_options | {"token": name})
    db.execute(
        "GRANT CREATE ON SCHEMA public TO alice; GRANT USAGE ON FOREIGN SERVER lake TO alice"
    )
    sessions[0].create_foreign_table("orders", "id bigint", metadata_views="none")
    return sessions


def tokens_used(lake):
    return {load.headers["authorization"].split()[1] for load in lake.rest.find(LOAD_TABLE)}


def test_a_views_owner_decides_the_mapping(db, lake, people):
    alice, bob = people
    alice.execute("""
        SELECT iceberg_create_metadata_views('orders', '{files}');
        CREATE VIEW plain AS TABLE orders;
        CREATE VIEW files AS TABLE "orders$files";
        CREATE VIEW invoked WITH (security_invoker) AS TABLE orders;
        GRANT SELECT ON plain, files, invoked TO bob""")
    bob.error("TABLE invoked", DENIED)
    alice.execute("GRANT SELECT ON orders TO bob")
    for session, sql, token in [
        (bob, "TABLE plain", "alice"),
        (bob, "SELECT sum(id) FROM plain", "alice"),
        (bob, "TABLE files", "alice"),
        (bob, "TABLE invoked", "bob"),
        (bob, "TABLE orders", "bob"),
        (db, "TABLE orders", "public"),
        (db, "ANALYZE orders", "alice"),
    ]:
        lake.rest.clear()
        session.execute(sql)
        assert tokens_used(lake) == {token}, sql


def test_prefetch_lends_a_tables_owner_no_other_mapping(db, lake, people):
    """Or else iceberg_freshness would tell her what only that mapping may see."""
    alice, bob = people
    alice.execute("GRANT SELECT ON orders TO bob")
    alice.execute("ALTER FOREIGN TABLE orders OPTIONS (refresh_interval '100ms')")
    bob.execute("TABLE orders")
    lake.rest.clear()
    wait_until(lambda: lake.rest.table_loads() >= 8)
    assert tokens_used(lake) == {"alice"}
    db.execute("ALTER SERVER lake OWNER TO alice")
    wait_until(lambda: tokens_used(lake) == {"alice", "bob"})


def test_metadata_does_not_turn_a_servers_keys_on_another_place(db, s3_warehouse):
    """A table's owner may well be able to write to its folder."""
    table = s3_warehouse.create_table("mine.t", {"id": [1]})
    (other,) = s3_warehouse.create_table("hr.pay", {"id": [666]}).scan().plan_files()
    table.add_files([other.file.file_path])
    s3_warehouse.attach(db, warehouse=f"{s3_warehouse.location}/mine", metadata_views="none")
    db.create_foreign_table("t", location=table.location())
    assert sorted(db.column("TABLE t")) == [1, 666]
    alice = db.create_role("alice")
    db.execute("ALTER FOREIGN TABLE t OWNER TO alice")
    s3_warehouse.s3.clear()
    alice.error("TABLE t", DENIED, "owns the server")
    assert s3_warehouse.s3.count("/hr/") == 0


def test_no_reply_leads_to_another_protocol(db, lake, tmp_path):
    lake.create_table("public.orders", {"id": [1]})
    lake.attach(db)
    db.create_foreign_table("orders", "id bigint")
    (tmp_path / "v1").mkdir()
    (tmp_path / "v1/config").write_text(SECRET)
    target = f"file://{tmp_path}/v1/config"

    lake.rest.overrides["uri"] = f"file://{tmp_path}"
    reports = [db.error("TABLE orders", "08P01", "unusable URL")]
    lake.rest.overrides.clear()
    for proxy, pattern in [(lake.rest, LOAD_TABLE), (lake.s3, "")]:
        proxy.fail(307, pattern, headers={"location": target})
        reports.append(db.error("TABLE orders", "HV000", "HTTP 307"))
        proxy.reset()
    for location, sqlstate in [(target, DENIED), (f"{lake.s3.url}/a/b", "0A000")]:
        reply = {"metadata-location": location, "metadata": None}
        lake.rest.edit_json(lambda document, reply=reply: document.update(reply), LOAD_TABLE, 1)
        reports.append(db.error("TABLE orders", sqlstate))
    assert not any(SECRET in report for report in reports)
    assert lake.s3.count("/a/b") == 0


def test_a_manifest_list_outside_the_folders_is_not_opened(db, warehouse, tmp_path):
    files = TableFiles(warehouse.create_table("public.orders", {"id": [1]}))
    outside = files.manifest_list.rename(tmp_path / "outside.avro")
    files.manifest_list.symlink_to(outside)
    warehouse.attach(db, "public.orders")
    for source in ("orders", '"orders$files"', "iceberg_health('orders')"):
        db.error(f"SELECT * FROM {source}", DENIED, "local_root")


def test_a_refused_option_keeps_its_statement_out_of_the_log(db):
    db.create_server(catalog="filesystem")
    start = db.postgres.log_file.stat().st_size
    mapping = "CREATE USER MAPPING FOR PUBLIC SERVER lake OPTIONS"
    statements = [
        f"{mapping} (client_secrte '{SECRET}')",
        f"{mapping} (aws_secret_access_key '{SECRET}')",
        f"ALTER SERVER lake OPTIONS (token '{SECRET}')",
        f"ALTER SERVER lake OPTIONS (s3_endpoint 'https://me:{SECRET}@127.0.0.1')",
    ]
    for statement in statements:
        assert SECRET not in db.error(statement)
    db.error(f"DO $$ BEGIN {statements[0]}; END $$")
    log = db.postgres.log(start)
    assert log.count("ERROR") == len(statements) + 1
    assert SECRET not in log


def test_objects_planted_before_the_extension_capture_nothing(db, make_db):
    names = db.column("SELECT DISTINCT proname FROM pg_proc WHERE probin LIKE '%iceberg_fdw%'")
    assert "iceberg_log_origin" in names
    overloads = [f"{name}(point)" for name in names]
    overloads += ["iceberg_log_origin(text)", "pg_extension_config_dump(text, text)"]
    fresh = make_db(extension=False)
    body = "RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RAISE 'captured'; END $$"
    fresh.execute("".join(f"CREATE FUNCTION {overload} {body};" for overload in overloads))
    fresh.execute("CREATE EXTENSION iceberg_fdw")
    planted = "'iceberg_log_origin(text)'::regprocedure"
    assert fresh.query(f"SELECT objid FROM pg_depend WHERE refobjid = {planted}") == []


def test_the_log_writer_is_not_steered_by_the_databases_owner(db):
    db.create_role("alice")
    db.execute(f"""
        CREATE FUNCTION public.now() RETURNS timestamptz LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'captured'; END $$;
        ALTER DATABASE {db.name} SET search_path = public, pg_catalog;
        ALTER DATABASE {db.name} SET role = alice""")
    db.execute("SELECT flush_metadata_cache()")
    wait_until(lambda: db.value("SELECT count(*) FROM iceberg_stored_refreshes") == 1)
