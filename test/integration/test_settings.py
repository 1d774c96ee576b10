"""Settings that are given before the library is loaded."""

SHOW_TTL = "SHOW iceberg_fdw.metadata_cache_ttl"


def test_a_plain_user_sets_them_before_the_library_is_loaded(db, warehouse):
    warehouse.create_table("sales.orders", {"id": [1]})
    warehouse.attach(db, "sales.orders")
    alice = db.create_role("alice")
    db.execute("GRANT USAGE ON SCHEMA sales TO alice; GRANT SELECT ON sales.orders TO alice")
    given = {
        "metadata_cache_ttl": ("300s", "5min"),
        "metadata_cache_enabled": ("false", "off"),
        "request_timeout": ("2000", "2s"),
        "max_retries": ("1", "1"),
        "max_concurrent_requests": ("3", "3"),
        "enable_pushdown": ("no", "off"),
        "max_delete_memory": ("2048", "2MB"),
    }
    for name, (value, _) in given.items():
        alice.execute(f"SET iceberg_fdw.{name} = '{value}'")
    assert alice.value(SHOW_TTL) == "300s", "the library was loaded too early for this test"
    assert alice.column("SELECT id FROM sales.orders") == [1]
    for name, (_, shown) in given.items():
        assert alice.value(f"SHOW iceberg_fdw.{name}") == shown
    assert alice.notices == []


def test_role_and_database_settings_keep_their_source(db):
    source = "SELECT setting, source FROM pg_settings WHERE name = 'iceberg_fdw.metadata_cache_ttl'"
    db.execute(f"ALTER DATABASE {db.name} SET iceberg_fdw.metadata_cache_ttl = '1s'")
    assert db.connect().row(f"LOAD 'iceberg_fdw'; {source}") == ("1000", "database")
    db.create_role("alice", "SUPERUSER")
    db.execute("ALTER ROLE alice SET iceberg_fdw.metadata_cache_ttl = '2s'")
    assert db.connect("alice").row(f"LOAD 'iceberg_fdw'; {source}") == ("2000", "user")


def test_a_misspelled_setting_is_reported_when_the_library_loads(db):
    session = db.connect()
    session.execute("SET iceberg_fdw.metadata_ttl = '1s'; LOAD 'iceberg_fdw'")
    assert any("iceberg_fdw.metadata_ttl" in notice for notice in session.notices)
