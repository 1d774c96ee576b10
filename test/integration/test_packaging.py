"""What is shipped: comments, versions, upgrade scripts and the Debian package."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support import CHECKOUT
from support.postgres import PG_CONFIG, pg_path
from support.process import run

VERSION = re.search(r"default_version = '(.*)'", (CHECKOUT / "iceberg_fdw.control").read_text())[1]

MEMBERS = """
    SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'iceberg_fdw')
      AND NOT EXISTS (SELECT FROM pg_depend part
                      WHERE (part.classid, part.objid) = (pg_depend.classid, pg_depend.objid)
                        AND part.deptype = 'i')"""


def test_every_object_has_a_comment(db):
    comments = dict(
        db.query(f"SELECT name, obj_description(objid, classid::regclass::name) FROM ({MEMBERS}) m")
    )
    assert "view iceberg_freshness" in comments
    assert [name for name, comment in comments.items() if not comment] == []


def test_all_places_name_one_version(db):
    meta = json.loads((CHECKOUT / "META.json").read_text())
    assert meta["version"] == meta["provides"]["iceberg_fdw"]["version"] == VERSION
    assert db.row(
        "SELECT iceberg_fdw_version(), extversion FROM pg_extension WHERE extname = 'iceberg_fdw'"
    ) == (VERSION, VERSION)


def definitions(db):
    """The extension's objects with their comments and grants, as pg_dump writes them."""
    members = db.column(f"SELECT name FROM ({MEMBERS}) m ORDER BY 1")
    for kind, identity in db.query(
        f"SELECT type, identity FROM ({MEMBERS}) m, pg_identify_object(classid, objid, 0)"
    ):
        db.execute(f"ALTER EXTENSION iceberg_fdw DROP {kind.replace('-', ' ')} {identity}")
    dump = run(["pg_dump", "--schema-only"], env=db.postgres.client_env(db.name))
    return members, sorted(line for line in dump.splitlines() if not line.startswith("\\"))


def upgraded_from(version, make_db, server):
    db = make_db(extension=False, postgres=server)
    db.execute(f"CREATE EXTENSION iceberg_fdw VERSION '{version}'")
    db.execute("ALTER EXTENSION iceberg_fdw UPDATE")
    return definitions(db)


def test_an_upgrade_gives_what_a_new_installation_has(make_postgres, make_db):
    """From each script in sql/released, and from a made-up one that shows that this can fail."""
    server = make_postgres()
    folder = server.folder / "install" / pg_path("sharedir").relative_to("/") / "extension"
    expected = definitions(make_db(postgres=server))
    for script in (CHECKOUT / "sql/released").glob("*.sql"):
        shutil.copy(script, folder)
        assert upgraded_from(script.stem.partition("--")[2], make_db, server) == expected

    change = "ALTER FUNCTION iceberg_fdw_version PARALLEL {};"
    present = (folder / f"iceberg_fdw--{VERSION}.sql").read_text()
    (folder / "iceberg_fdw--older.sql").write_text(present + change.format("UNSAFE"))
    for level, is_equal in (("SAFE", True), ("RESTRICTED", False)):
        (folder / f"iceberg_fdw--older--{VERSION}.sql").write_text(change.format(level))
        assert (upgraded_from("older", make_db, server) == expected) == is_equal


def test_the_debian_package_has_the_extension_and_names_its_libraries(postgres, tmp_path):
    if not str(pg_path("pkglibdir")).startswith("/usr/lib/postgresql/"):
        pytest.skip("this PostgreSQL is not from a Debian package")
    major = pg_path("pkglibdir").parent.name
    run(["scripts/deb", VERSION, tmp_path], cwd=CHECKOUT, env=os.environ | {"PG_CONFIG": PG_CONFIG})
    (package,) = tmp_path.glob(f"postgresql-{major}-iceberg-fdw_{VERSION}-1_*.deb")
    depends = run(["dpkg-deb", "--field", package, "Depends"])
    for needed in (f"postgresql-{major},", "libavro", "libcurl", "libjson-c", "libzstd"):
        assert needed in depends
    contents = run(["dpkg-deb", "--contents", package])
    for name in ("iceberg_fdw.so", "iceberg_fdw.control", f"--{VERSION}.sql", "/copyright"):
        assert re.search(rf"^-rw-r--r-- root/root .*{re.escape(name)}$", contents, re.MULTILINE)


def test_a_missing_library_is_named_by_its_package(tmp_path):
    """The compiler is shown all system headers but Avro's."""
    for header in os.scandir("/usr/include"):
        if not header.name.startswith("avro"):
            (tmp_path / header.name).symlink_to(header.path)
    multiarch = run(["gcc", "-print-multiarch"]).strip()
    compiler = f"CC=gcc -nostdinc -isystem {tmp_path} -isystem {tmp_path / multiarch}"
    done = subprocess.run(
        ["make", compiler, "check-packages"], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "apt-get install libavro-dev\n" in done.stderr
