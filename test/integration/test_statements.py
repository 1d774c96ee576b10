"""What a statement is: it asks the catalog once for a table, and sees one state of it."""

import psycopg
import pytest

from support.freshness import COUNT, ORDERS, add_row, cache_stats, create_pause, run_around, set_ttl

FUNCTIONS = f"""
    CREATE FUNCTION count_stable() RETURNS bigint STABLE LANGUAGE plpgsql
        AS $$ BEGIN RETURN ({COUNT}); END $$;
    CREATE FUNCTION count_stable_sql() RETURNS bigint STABLE LANGUAGE sql AS $$ {COUNT} $$;
    CREATE FUNCTION count_volatile() RETURNS bigint VOLATILE LANGUAGE plpgsql
        AS $$ BEGIN RETURN ({COUNT}); END $$;
    CREATE TABLE seen (step serial, n bigint)
"""
RECORD = f"INSERT INTO seen (n) {COUNT}"


@pytest.fixture
def orders(db, warehouse):
    table = warehouse.create_table(ORDERS, {"id": [1, 2]})
    warehouse.attach(db, ORDERS)
    db.execute(FUNCTIONS)
    create_pause(db)
    return table


@pytest.fixture(params=["rest", "filesystem"])
def lookups(request, db):
    """Sets up the table. Its value counts the look-ups of the pointer since it was last called."""
    is_rest = request.param == "rest"
    place = request.getfixturevalue("lake" if is_rest else "s3_warehouse")
    proxy = place.rest if is_rest else place.s3
    pattern = "/tables/" if is_rest else r"^(?!.*\.(avro|parquet))"
    place.create_table(ORDERS, {"id": [1, 2]})
    place.attach(db, ORDERS)
    db.execute(FUNCTIONS)

    # On a filesystem, one look-up may take several requests.
    proxy.clear()
    db.execute(f"SELECT iceberg_refresh('{ORDERS}')")
    requests_each = proxy.count(pattern)
    assert requests_each == 1 if is_rest else 1 <= requests_each <= 3
    proxy.clear()

    def take():
        count = proxy.count(pattern)
        proxy.clear()
        return count / requests_each

    return take


ONE_STATEMENT = [
    COUNT,
    f"SELECT * FROM {ORDERS} a JOIN {ORDERS} b USING (id)",
    f"SELECT (SELECT max(id) FROM {ORDERS} WHERE id <= g) FROM generate_series(1, 5) g",
    f"""SELECT * FROM {ORDERS}, sales."orders$snapshots", iceberg_files('{ORDERS}')""",
    f"SELECT count(*) FROM iceberg_snapshots('{ORDERS}'), iceberg_files('{ORDERS}')",
    f"SELECT count_stable(), count_stable_sql() FROM {ORDERS}",
    "SELECT count_stable(), count_stable_sql() FROM generate_series(1, 10)",
    f"EXPLAIN {COUNT}",
    f"EXPLAIN ANALYZE {COUNT}",
    RECORD,
    f"WITH written AS ({RECORD} RETURNING n) SELECT * FROM written, {ORDERS}",
    f"CREATE TEMP TABLE copied ON COMMIT DROP AS SELECT * FROM {ORDERS}",
    f"COPY (SELECT * FROM {ORDERS}) TO '/dev/null'",
    f"DECLARE c CURSOR FOR SELECT * FROM {ORDERS}; FETCH 1 FROM c; FETCH ALL FROM c",
    f"DO $$ BEGIN PERFORM * FROM {ORDERS}; END $$",
    "SELECT count_volatile()",
]


def test_ttl_zero_costs_one_lookup_per_statement(db, lookups):
    """Each is run as a connection's first statement, which loads the library, and again."""
    costs = {}
    for sql in ONE_STATEMENT:
        session = db.connect()
        for run in ("first", "second"):
            session.execute(sql)
            costs[sql, run] = lookups()
        session.close()
    assert {case: cost for case, cost in costs.items() if cost != 1} == {}


def test_a_stable_function_that_the_planner_evaluates_shares_the_state(db, lookups):
    db.execute(f"SELECT * FROM {ORDERS} WHERE id < count_stable()")
    assert lookups() == 1


@pytest.mark.parametrize("plans", ["force_custom_plan", "force_generic_plan", "auto"])
def test_prepared_statements_cost_one_lookup(db, lookups, plans):
    db.execute(f"SET plan_cache_mode = {plans}")
    db.execute(f"PREPARE named (int) AS {COUNT} WHERE id > $1")
    cursor = psycopg.Cursor(db.connection)
    for _ in range(7):
        db.execute("EXECUTE named(0)")
        assert lookups() == 1
        for sql in (COUNT, RECORD):
            for prepare in (False, True):
                cursor.execute(f"{sql} WHERE id > %s", [0], prepare=prepare)
                assert lookups() == 1, (sql, prepare)


def test_inside_the_ttl_no_connection_asks(db, lookups):
    for session in (set_ttl(db), set_ttl(db.connect())):
        for sql in ONE_STATEMENT:
            session.execute(sql)
    assert lookups() == 0


def test_a_prepared_statement_sees_a_commit_on_its_tenth_run(db, orders):
    db.execute(f"PREPARE counted AS {COUNT}")
    cursor = psycopg.Cursor(db.connection)
    for run in range(1, 11):
        if run == 10:
            add_row(orders)
        expected = 3 if run == 10 else 2
        assert db.value("EXECUTE counted") == expected
        cursor.execute(f"{COUNT} WHERE id > %s", [0], prepare=True)
        assert cursor.fetchone() == (expected,)


COMMANDS = {
    "string": f"{RECORD}; SELECT pause(); {RECORD}",
    "loop": f"DO $$ BEGIN FOR i IN 1..2 LOOP {RECORD}; PERFORM pause(); END LOOP; END $$",
    "dynamic": f"DO $$ BEGIN EXECUTE '{RECORD}'; PERFORM pause(); EXECUTE '{RECORD}'; END $$",
    "commit": f"DO $$ BEGIN {RECORD}; COMMIT; PERFORM pause(); {RECORD}; END $$",
    "expression": """DO $$ DECLARE a int; b int; BEGIN
        a := count_stable(); b := pause(); b := count_stable();
        INSERT INTO seen (n) VALUES (a), (b); END $$""",
    "plan only": f"""DO $$ BEGIN
        {RECORD}; EXECUTE 'EXPLAIN {COUNT}'; PERFORM pause(); {RECORD}; END $$""",
    "failed plan": f"""DO $$ DECLARE waited bool; BEGIN
        {RECORD};
        BEGIN
            PERFORM FROM {ORDERS} WHERE id = 1 / (0 * length(current_user));
        EXCEPTION WHEN division_by_zero THEN NULL; END;
        waited := pg_advisory_xact_lock_shared(1) IS NULL;
        {RECORD}; END $$""",
    "folded function": f"""ALTER FUNCTION count_stable IMMUTABLE;
        DO $$ DECLARE a int; waited bool; BEGIN
        a := count_stable();
        waited := pg_advisory_xact_lock_shared(1) IS NULL;
        INSERT INTO seen (n) VALUES (a), (({COUNT})); END $$""",
    "sql function": f"""CREATE FUNCTION f() RETURNS void VOLATILE LANGUAGE sql
        AS $$ {RECORD}; SELECT pause(); {RECORD} $$; SELECT f()""",
    "volatile function": f"""INSERT INTO seen (n)
        SELECT count_volatile() + pause() FROM {ORDERS}""",
    "procedure": f"""CREATE PROCEDURE p(bigint) LANGUAGE plpgsql
        AS $$ BEGIN {RECORD}; PERFORM pause(); {RECORD}; END $$; CALL p(count_stable())""",
}


@pytest.mark.parametrize("kind", COMMANDS)
def test_each_command_sees_new_commits(db, orders, kind):
    run_around(db, db.connect(), COMMANDS[kind], lambda: add_row(orders))
    assert db.column("SELECT n FROM seen ORDER BY step") == [2, 3]


def test_a_polling_loop_sees_a_commit(db, orders):
    loop = f"DO $$ BEGIN WHILE ({COUNT}) < 3 LOOP PERFORM pause(); END LOOP; END $$"
    session = db.connect()
    run_around(db, session, loop, lambda: add_row(orders))
    assert session.value(COUNT) == 3


def test_one_statement_sees_one_state(db, orders):
    sql = f"""SELECT count_stable(), pause(), count_stable(), count_stable_sql(), ({COUNT}),
        (SELECT count(*) FROM sales."orders$snapshots"),
        (SELECT count(*) FROM iceberg_snapshots('{ORDERS}')), count_volatile()"""
    assert run_around(db, db.connect(), sql, lambda: add_row(orders)) == [(2, 0, 2, 2, 2, 1, 1, 3)]


def test_a_refresh_leaves_its_own_statement_alone(db, orders):
    set_ttl(db).execute(COUNT)
    newest = add_row(orders)
    assert db.row(f"SELECT iceberg_refresh('{ORDERS}'), ({COUNT})") == (newest, 2)
    assert db.value(COUNT) == 3


def test_a_cursor_keeps_its_state(db, orders):
    db.execute(f"BEGIN; DECLARE c CURSOR WITH HOLD FOR SELECT id, count_stable() FROM {ORDERS}")
    add_row(orders)
    assert db.value(COUNT) == 3
    assert db.query("FETCH 1 FROM c") == [(1, 2)]
    db.execute("SELECT flush_metadata_cache(); COMMIT")
    assert db.query("FETCH ALL FROM c") == [(2, 2)]


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_transaction_keeps_the_state_of_its_first_use(db, orders, isolation):
    db.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    add_row(orders)
    db.execute("SAVEPOINT s")
    assert db.value(COUNT) == 3
    db.execute("ROLLBACK TO s")
    newest = add_row(orders)
    assert db.row(f"SELECT ({COUNT}), count_volatile()") == (3, 3)
    assert "transaction" in db.explain(COUNT)

    assert db.value(f"SELECT iceberg_refresh('{ORDERS}')") == newest
    assert db.notices[-1].severity == "WARNING"
    assert "this transaction keeps its state" in db.notices[-1]
    assert db.value(COUNT) == 3
    db.execute(f"SET iceberg_fdw.snapshot = '{newest}'")
    db.error(COUNT, "42704", match="A new transaction sees later commits")
    db.execute("ROLLBACK")
    assert db.value(COUNT) == 4


def test_reading_writes_nothing(db, orders):
    db.execute("BEGIN READ ONLY")
    db.execute(f"{COUNT}; SELECT iceberg_refresh('{ORDERS}'), flush_metadata_cache()")
    assert db.value("SELECT pg_current_xact_id_if_assigned()") is None


def test_a_finished_statement_holds_neither_xmin_nor_pins(db, orders):
    session = db.connect()
    session.execute(COUNT)
    session.execute("BEGIN")
    for sql in ONE_STATEMENT:
        session.execute(f"{sql}; CLOSE ALL" if sql.startswith("DECLARE") else sql)
        xmin = db.value("SELECT backend_xmin FROM pg_stat_activity WHERE pid = %s", [session.pid])
        assert (xmin, cache_stats(db)["pinned_entries"]) == (None, 0), sql


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_long_loop_does_not_grow(db, orders, isolation):
    """Measured from when the list of a statement's last 1,000 scans is full."""
    memory = "(SELECT sum(total_bytes) FROM pg_backend_memory_contexts)"
    db.execute(f"BEGIN ISOLATION LEVEL {isolation}")
    db.execute(f"""DO $$ DECLARE n bigint; BEGIN FOR i IN 1..900 LOOP
        n := count_stable() + count_volatile();
        EXECUTE '{COUNT}';
        IF i IN (400, 900) THEN INSERT INTO seen (n) VALUES ({memory}); END IF;
        END LOOP; END $$""")
    early, late = db.column("SELECT n FROM seen ORDER BY step")
    assert late - early < 200_000


def test_a_parallel_worker_never_resolves(db, orders):
    setting = "force_parallel_mode"
    if db.connection.info.server_version >= 160000:
        setting = "debug_parallel_query"
    db.execute(f"SET {setting} = on; ALTER FUNCTION count_stable PARALLEL SAFE")
    assert db.value(COUNT) == 2
    db.error("SELECT count_stable()", "25000", match=f'"{ORDERS}" in a parallel worker')
