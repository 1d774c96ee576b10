"""Installs from a clone, the source archive and the .deb in new Debian roots, as the README says.

Each installation then runs the README's first SQL. Needs root; run it with `make test-install`.
"""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

import toolbox
from support import CHECKOUT
from support.process import run

SUITE = "bookworm"
pytestmark = pytest.mark.timeout(1800)


class Root:
    """Its commands have their own mounts and processes, which end with them."""

    def __init__(self, folder):
        def bootstrap(base):
            run(["debootstrap", "--variant=minbase", SUITE, base / "root"])

        self.folder = folder / "root"
        run(["cp", "-a", toolbox.cached("debian", SUITE, bootstrap) / "root", folder])
        shutil.copy("/etc/resolv.conf", self.folder / "etc")

        # A package must not start its server on the machine's port 5432.
        policy = self.folder / "usr/sbin/policy-rc.d"
        policy.write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)
        self.run("apt-get update")

    def attempt(self, script):
        mounts = "mount -t proc proc /proc; mount -t tmpfs tmpfs /dev/shm"
        isolate = ["unshare", "--mount", "--pid", "--fork", "chroot", self.folder]
        env = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
        command = [*isolate, "sh", "-ec", f"{mounts}; {script}"]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def run(self, script):
        done = self.attempt(script)
        assert done.returncode == 0, f"{script}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done.stdout

    def install(self, packages):
        self.run(f"apt-get install --yes --no-install-recommends {packages}")


@pytest.fixture
def first_use(lake):
    """Runs the README's first SQL in a root, with only the catalog's address and login changed."""
    lake.create_table("analytics.orders", {"id": range(4321)})
    lake.require_oauth2("app", "...")
    lake.vend_credentials()
    sql = re.search(r"```sql\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]

    def check(root):
        (root.folder / "tmp/first.sql").write_text(
            sql.replace("https://catalog.example.com", lake.rest.url)
        )
        output = root.run("""
            cluster=$(pg_lsclusters --no-header | cut -d ' ' -f 1,2)
            pg_ctlcluster -o '-c listen_addresses=' $cluster start
            cd /tmp
            su postgres -c 'createdb first && psql -v ON_ERROR_STOP=1 -Atf first.sql first'
            su postgres -c 'dropdb --force first'
            pg_ctlcluster $cluster stop""")
        assert "4321" in output.splitlines()

    return check


def test_each_way_to_install_runs_the_first_query(make_folder, first_use):
    builder = Root(make_folder("builder"))
    builder.install("git make postgresql")
    run(["git", "clone", "--bare", "--no-local", CHECKOUT, builder.folder / "srv/origin.git"])
    builder.run("git clone file:///srv/origin.git /root/clone")
    advice = builder.attempt("cd /root/clone; make").stderr
    builder.install(re.search(r"sudo apt-get install (.*libavro-dev.*)", advice)[1])
    builder.run("cd /root/clone; make -j$(nproc); make install")
    first_use(builder)

    builder.run("cd /root/clone; make deb dist; make uninstall")
    made = builder.folder / "root/clone/build"
    (archive,) = made.glob("*.zip")
    assert f"{archive.stem}/META.json" in zipfile.ZipFile(archive).namelist()
    builder.install("unzip")
    builder.run(f"""
        cd /root; unzip -q clone/build/{archive.name}; rm -r clone/src
        cd {archive.stem}; make -j$(nproc); make install""")
    first_use(builder)

    user = Root(make_folder("user"))
    (package,) = made.glob("*.deb")
    shutil.copy(package, user.folder / "tmp")
    user.install(Path("/tmp", package.name))
    first_use(user)
