"""iceberg_at: as a plain scan where the planner can make it one, and as a function elsewhere."""

from datetime import UTC, datetime

import pytest
from pyiceberg.types import StringType

from support.warehouse import append

# WITH ORDINALITY needs the function itself.
FORMS = pytest.mark.parametrize("form", ["", "WITH ORDINALITY"], ids=["scan", "function"])


@pytest.fixture(scope="module")
def history(module_db, module_warehouse):
    """Three snapshots with ids up to 2, 4 and 6, a tag on the first and a branch from it."""
    table = module_warehouse.create_table("public.t", {"id": [1, 2], "secret": ["a", "b"]})
    ids = [table.current_snapshot().snapshot_id]
    ids += [append(table, {"id": [n, n + 1], "secret": ["c", "d"]}) for n in (3, 5)]
    table.manage_snapshots().create_tag(ids[0], "first").create_branch(ids[0], "audit").commit()
    append(table, {"id": [99]}, branch="audit")
    module_warehouse.attach(module_db, "public.t")
    module_db.execute("CREATE TABLE wanted AS SELECT unnest(%s::bigint[]) AS snapshot", [ids])
    times = [table.snapshot_by_id(id).timestamp_ms / 1000 for id in ids]
    return ids, [datetime.fromtimestamp(time, UTC) for time in times]


@pytest.fixture
def session(module_db, history):
    """A connection that has not loaded the library."""
    return module_db.connect()


@FORMS
def test_selectors(session, history, form):
    ids, times = history

    def read(selector):
        return session.column(f"SELECT id FROM iceberg_at(NULL::t, {selector}) {form} ORDER BY 1")

    assert read(ids[1]) == [1, 2, 3, 4]
    assert read("ref => 'first'") == [1, 2]
    assert read("ref => 'audit', snapshot_id => NULL") == [1, 2, 99]
    assert read(f"as_of => '{times[1]}'") == [1, 2, 3, 4]
    assert read("as_of => now()") == [1, 2, 3, 4, 5, 6]
    assert read(f"(SELECT snapshot FROM wanted WHERE snapshot = {ids[0]})") == [1, 2]
    session.execute(f"SET iceberg_fdw.snapshot = '{ids[2]}'; SET iceberg_fdw.as_of = '1 day ago'")
    assert read("ref => 'first'") == [1, 2]


@FORMS
def test_bad_arguments(session, form):
    def refused(arguments, sqlstate, match):
        session.error(f"SELECT * FROM iceberg_at({arguments}) {form}", sqlstate, match)

    refused("NULL::t", "22023", "exactly one")
    refused("NULL::t, ref => NULL", "22023", "exactly one")
    refused("NULL::t, 1, 'first'", "22023", "exactly one")
    refused("NULL::t, ref => 'nope'", None, "nope")
    refused("NULL::t, 12345", None, "12345")
    refused("NULL::t, as_of => '2001-01-01'", None, "2001")
    refused("NULL::wanted, 1", "42809", "wanted")
    refused('NULL::"t$files", 1', "42809", "files")
    refused("'t', 1", "42804", "unknown")
    refused("'t'::regclass, 1", "42809", "NULL::")


def test_first_query_has_the_plan_of_a_plain_scan(session, history):
    ids, _ = history
    (at,) = session.scans(f"SELECT id FROM iceberg_at(NULL::t, {ids[1]}) WHERE id = 3")
    session.execute(f"SET iceberg_fdw.snapshot = '{ids[1]}'")
    (plain,) = session.scans("SELECT id FROM t WHERE id = 3")
    assert at["Actual Rows"] == 1
    assert str(ids[1]) in str(at)
    same = [key for key in plain if "Files" in key or key in ("Relation Name", "Plan Rows")]
    assert len(same) > 2
    assert [at[key] for key in same] == [plain[key] for key in same]


def test_one_query_compares_two_snapshots(db, lake):
    table = lake.create_table("public.t", {"id": [1, 2]})
    before = table.current_snapshot().snapshot_id
    append(table, {"id": [3]})
    lake.attach(db, "public.t")
    query = f"SELECT * FROM t EXCEPT SELECT * FROM iceberg_at(NULL::t, {before})"
    lake.rest.clear()
    assert db.column(query) == [3]
    assert lake.rest.table_loads() == 1
    assert len(db.scans(query)) == 2


@FORMS
def test_parameters_and_lateral_arguments(session, history, form):
    ids, _ = history
    session.execute("SET plan_cache_mode = force_generic_plan")
    session.execute(f"PREPARE q AS SELECT max(id) FROM iceberg_at(NULL::t, $1) {form}")
    assert [session.value(f"EXECUTE q({id})") for id in ids] == [2, 4, 6]

    at = f"iceberg_at(NULL::t, snapshot) {form}"
    for query in [
        f"SELECT max(id) FROM wanted, {at} WHERE id > 1 GROUP BY snapshot",
        f"SELECT (SELECT max(id) FROM {at}) FROM wanted",
        f"SELECT m FROM wanted, LATERAL (SELECT max(id) AS m FROM {at}) s",
        f"SELECT max(id) FROM wanted LEFT JOIN LATERAL (SELECT * FROM {at}) s ON id > 0"
        " GROUP BY snapshot",
        f"SELECT max(id) FROM wanted a FULL JOIN wanted b USING (snapshot), {at} GROUP BY snapshot",
        "SELECT n FROM wanted, generate_series(1, 7) n"
        f" WHERE EXISTS (SELECT FROM {at} WHERE id = n)"
        f" AND NOT EXISTS (SELECT FROM {at} WHERE id = n + 1)",
    ]:
        assert sorted(session.column(query)) == [2, 4, 6], query
        assert bool(session.scans(query, "VERBOSE")) == (form == ""), query


def test_other_places_in_a_query(session):
    at = "iceberg_at(NULL::t, ref => 'first')"
    assert session.column(f"SELECT {at}::text") == ["(1,a)", "(2,b)"]
    assert session.column(f"SELECT x::text FROM {at} x") == ["(1,a)", "(2,b)"]
    assert session.column(f"SELECT b FROM {at} x(a, b) WHERE a = 2") == ["b"]
    assert session.value(f"SELECT count(*) FROM ROWS FROM ({at}, generate_series(1, 3))") == 3
    assert session.value(f"WITH w AS MATERIALIZED (SELECT * FROM {at}) SELECT sum(id) FROM w") == 3
    assert session.column(f"SELECT id FROM {at} UNION ALL SELECT id FROM {at}") == [1, 2, 1, 2]
    session.execute(f"CREATE TEMP TABLE copy AS SELECT id, '' AS secret FROM {at}")
    session.execute(f"UPDATE copy SET secret = x.secret FROM {at} x WHERE x.id = copy.id")
    assert session.query("SELECT * FROM copy ORDER BY id") == [(1, "a"), (2, "b")]


def test_the_invoker_needs_the_privileges(module_db, history):
    at = "iceberg_at(NULL::t, ref => 'first')"
    stranger, partial = map(module_db.create_role, ["at_stranger", "at_partial"])
    module_db.execute(f"""
        GRANT SELECT (id) ON t TO at_partial;
        CREATE VIEW old AS SELECT id FROM {at};
        GRANT SELECT ON old TO PUBLIC;
    """)
    for query in [f"SELECT count(*) FROM {at}", f"SELECT {at}", "SELECT * FROM old"]:
        stranger.error(query, "42501")
    assert partial.column(f"SELECT id FROM {at}") == partial.column("TABLE old") == [1, 2]
    for query in [
        f"SELECT secret FROM {at}",
        f"SELECT x FROM {at} x",
        f"SELECT id FROM {at} WHERE secret = 'a'",
        f"SELECT id FROM {at} ORDER BY secret",
        f"SELECT 1 FROM {at} JOIN (SELECT 'a' AS secret) s USING (secret)",
        f"SELECT (SELECT secret) FROM {at}",
        f"SELECT secret FROM {at} WITH ORDINALITY",
        f"SELECT {at}",
    ]:
        partial.error(query, "42501")


@FORMS
def test_the_invokers_mapping_is_used(db, lake, form):
    lake.create_table("public.t", {"id": [1]})
    lake.require_token()
    lake.attach(db, "public.t")
    reader = db.create_role("reader")
    db.create_user_mapping("lake", "reader", token="not-valid")
    db.execute(f"CREATE VIEW v AS SELECT id FROM iceberg_at(NULL::t, ref => 'main') {form}")
    db.execute("GRANT SELECT ON t, v TO reader")
    assert db.value("TABLE v") == 1
    reader.error("TABLE v", match="401")


@FORMS
def test_a_table_that_changes_or_forbids_it(db, warehouse, form):
    table = warehouse.create_table("public.t", {"gone": [0], "id": [1]})
    first = table.current_snapshot().snapshot_id
    warehouse.attach(db, "public.t")
    query = f"SELECT to_jsonb(x) - 'ordinality' FROM iceberg_at(NULL::t, {first}) {form} x"
    table.update_schema().delete_column("gone").add_column("note", StringType()).commit()
    db.execute("SELECT iceberg_sync_schema('t')")
    assert db.value(query) == {"id": 1, "note": None}

    db.execute(f"PREPARE q AS SELECT id FROM iceberg_at(NULL::t, {first}) {form} WHERE id = 1")
    assert db.value("EXECUTE q") == 1
    db.execute("ALTER FOREIGN TABLE t ALTER id TYPE text")
    db.error("EXECUTE q", "42804")

    db.execute("ALTER FOREIGN TABLE t OPTIONS (ADD time_travel 'false')")
    db.error(query, match="time.travel")
