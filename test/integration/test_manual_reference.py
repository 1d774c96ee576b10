"""The manual names all that the extension has and nothing else, and its links lead somewhere."""

import re

import pytest

from support import CHECKOUT
from support.manual import PAGES, Page, quoted

OPTIONS, REFERENCE = PAGES["options.md"], PAGES["reference.md"]

MEMBERS = """
    SELECT objid FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
    WHERE d.deptype = 'e' AND e.extname = 'iceberg_fdw' AND d.classid = '{}'::regclass"""
ROUTINES = f"FROM pg_proc WHERE oid IN ({MEMBERS.format('pg_proc')})"
RELATIONS = f"FROM pg_class WHERE oid IN ({MEMBERS.format('pg_class')})"

# Names that look like the extension's: its own, its `jdbc` catalog's, and other engines'.
OTHER_NAMES = {
    "iceberg_fdw",
    "iceberg_catalog",
    "iceberg_namespace_properties",
    "iceberg_type",
    "iceberg_metadata_async_prefetch_period_ms",
    "iceberg_metadata_staleness_ms",
    "iceberg_snapshot_id",
    "iceberg_table_cache_refresh_interval_sec",
    "iceberg_timestamp_ms",
}


def listed(page, heading):
    """The names in the first column, sorted, so that one that stands twice is a difference."""
    return sorted(name.split("(")[0] for row in page.rows(heading) for name in quoted(row[0]))


def settings(db):
    db.execute("SELECT iceberg_fdw_version()")
    rows = db.query("SELECT name, boot_val, unit FROM pg_settings WHERE name ^@ 'iceberg_fdw.'")
    return {name.removeprefix("iceberg_fdw."): (default, unit) for name, default, unit in rows}


def objects(db):
    return db.column(
        f"SELECT proname {ROUTINES} UNION ALL SELECT relname {RELATIONS} UNION ALL"
        f" SELECT evtname FROM pg_event_trigger WHERE oid IN ({MEMBERS.format('pg_event_trigger')})"
    )


@pytest.mark.parametrize(
    ("heading", "owner"),
    [
        ("Server", "SERVER"),
        ("User mapping", "MAPPING"),
        ("Foreign table", "TABLE"),
        ("Column", "COLUMN"),
    ],
)
def test_options_are_listed(heading, owner):
    source = (CHECKOUT / "src/options/option_table.c").read_text()
    assert listed(OPTIONS, heading) == sorted(re.findall(rf'\{{"(\w+)",\s+{owner}\(', source))


def test_import_options_are_listed(db, warehouse):
    warehouse.attach(db)
    error = db.error("IMPORT FOREIGN SCHEMA a FROM SERVER lake INTO public OPTIONS (x '')", "HV00D")
    assert listed(OPTIONS, "IMPORT FOREIGN SCHEMA") == sorted(re.findall(r'"(\w+)"', error.hint))


def test_settings_are_listed_with_their_defaults(module_db):
    actual = settings(module_db)
    assert listed(OPTIONS, "Settings") == sorted(actual)
    for names, shown, _ in OPTIONS.rows("Settings"):
        for name in quoted(names):
            default, unit = actual[name]
            if unit:
                read = "pg_size_bytes(%s)" if unit.endswith("B") else "%s::interval"
                assert module_db.value(f"SELECT {read} = {read}", [shown, default + unit]), name
            else:
                assert shown == default, name


def test_objects_are_listed(module_db):
    for heading, query in {
        "Procedures": f"SELECT proname {ROUTINES} AND prokind = 'p'",
        "Views": f"SELECT relname {RELATIONS} AND relkind = 'v'",
    }.items():
        assert listed(REFERENCE, heading) == sorted(module_db.column(query))
    headings = ("Functions", "Procedures", "Views", "Internal objects")
    names = [name for heading in headings for name in listed(REFERENCE, heading)]
    assert sorted(names) == sorted(objects(module_db))


@pytest.mark.parametrize(
    ("heading", "kind"), [("Functions", "FUNCTION"), ("Procedures", "PROCEDURE")]
)
def test_signatures_are_right(db, heading, kind):
    """PostgreSQL reads each signature, and must print it as it prints the real one's inputs."""
    db.execute("CREATE SCHEMA documented")
    for row in REFERENCE.rows(heading):
        (signature,) = quoted(row[0])
        result = "RETURNS void" if kind == "FUNCTION" else ""
        db.execute(f"CREATE {kind} documented.{signature} {result} LANGUAGE sql AS ''")
        name = signature.split("(")[0]
        shown, actual = db.row(
            "SELECT pg_get_function_arguments(%s::regproc), pg_get_function_arguments(%s::regproc)",
            [f"documented.{name}", f"public.{name}"],
        )
        assert shown == re.sub(r"(^|, )OUT .*", "", actual), name


def test_result_types_are_right(module_db):
    for call, result, *_ in REFERENCE.rows("Functions"):
        name = quoted(call)[0].split("(")[0]
        actual = module_db.value("SELECT pg_get_function_result(%s::regproc)", [name])
        if not actual.startswith(("SETOF", "TABLE")):
            assert quoted(result)[:1] == ([] if actual == "void" else [actual]), name


def test_columns_are_described(module_db):
    """On the page that the row of a view or function links to."""
    columns = {
        "Views": """SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass""",
        "Functions": """
            SELECT name FROM pg_proc, unnest(proargnames, proargmodes) a (name, mode)
            WHERE oid = %s::regproc AND mode IN ('o', 't')""",
    }
    for heading, query in columns.items():
        for row in REFERENCE.rows(heading):
            name = quoted(row[0])[0].split("(")[0]
            pages = [PAGES[page].prose() for page in re.findall(r"\]\(([\w.-]+)", " ".join(row))]
            described = set(quoted(" ".join([*row, *pages])))
            assert set(module_db.column(query, [name])) - described == set(), name


def test_no_page_names_what_does_not_exist(module_db):
    known = {*objects(module_db), *OTHER_NAMES, *(f"iceberg_fdw.{s}" for s in settings(module_db))}
    for page in PAGES.values():
        names = re.findall(r"\biceberg_(?:fdw\.)?[a-z_]*[a-z]\b", page.text())
        files = {name for name in names if name.endswith((".control", ".so"))}
        assert set(names) - files - known == set(), page.name


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_resolve(page):
    for link in page.links():
        file, _, anchor = link.partition("#")
        target = page.path.parent / file if file else page.path
        assert target.exists(), link
        assert not anchor or anchor in Page(target).anchors(), link


def test_the_readme_links_to_each_page():
    linked = {link.removeprefix("docs/") for link in PAGES["README.md"].links()}
    assert set(PAGES) - linked == {"README.md"}
