"""Ambient AWS credentials. Every service that could be asked is a mock on loopback, or MinIO."""

import itertools
import os
import time
from datetime import UTC, datetime

import pytest

from support.database import Database
from support.lake import S3Warehouse
from support.postgres import Postgres
from support.proxy import Proxy, Response, xml_error

IDS = "SELECT id FROM sales.orders ORDER BY id"
ROLE = "arn:aws:iam::123456789012:role/reader"
ROLES = "/latest/meta-data/iam/security-credentials/"

changes = itertools.count(1)


class Services(Proxy):
    """STS, a container's agent and the instance metadata service. The keys are MinIO's."""

    def __init__(self, minio):
        super().__init__(minio.port)
        self.minio = minio
        self.life = 3600
        self.issued = []

    def keys(self):
        keys = self.minio.temporary_credentials()
        self.issued.append(keys.access_key)
        expiry = datetime.fromtimestamp(time.time() + self.life, UTC).isoformat()
        return {
            "AccessKeyId": keys.access_key,
            "SecretAccessKey": keys.secret_key,
            "Token": keys.session_token,
            "Expiration": expiry.replace("+00:00", "Z"),
        }

    def web_identity(self, form):
        if (form["RoleArn"], form["WebIdentityToken"]) != (ROLE, "web+token"):
            refusal = xml_error(400, "InvalidIdentityToken", f"Bad: {form['WebIdentityToken']}")
            return Response(400, b"<ErrorResponse>%s</ErrorResponse>" % refusal.body)
        keys = self.keys()
        keys["SessionToken"] = keys.pop("Token")
        members = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        return Response(
            200, f"<R><Result><Credentials>{members}</Credentials></Result></R>".encode()
        )

    def serve(self, request):
        headers = request.headers
        if request.form.get("Action") == "AssumeRole":
            return super().serve(request)
        if request.form.get("Action") == "AssumeRoleWithWebIdentity":
            return self.web_identity(request.form)
        if request.path == "/container" and headers.get("authorization") == "pod-token":
            return Response.of_json(self.keys())
        if request.matches("^PUT /latest/api/token$"):
            return Response(
                200 if "x-aws-ec2-metadata-token-ttl-seconds" in headers else 400, b"v2"
            )
        if headers.get("x-aws-ec2-metadata-token") != "v2":
            return Response(401)
        if request.path == f"{ROLES}reader":
            return Response.of_json({"Code": "Success", **self.keys()})
        return Response(200, b"reader\n") if request.path == ROLES else Response(404)


@pytest.fixture(scope="module")
def bucket(minio):
    warehouse = S3Warehouse(minio)
    warehouse.create_table("sales.orders", {"id": [1, 2]})
    warehouse.mapping_options = {"use_ambient_credentials": "true"}
    yield warehouse
    warehouse.stop()


@pytest.fixture
def services(minio):
    with Services(minio) as mock:
        yield mock


@pytest.fixture(scope="module")
def server(make_folder):
    settings = {"statement_timeout": "120s", "iceberg_fdw.data_cache_size": "0"}
    with Postgres(make_folder("postgres"), settings) as postgres:
        yield postgres


@pytest.fixture
def start(server, services, bucket, make_db):
    """Restarts the server with these variables, and none of those that the tests were run with."""

    def start(**variables) -> Database:
        server.server_env = {name: "" for name in os.environ if name.startswith("AWS_")} | {
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{services.url}/",
            "AWS_ENDPOINT_URL_STS": services.url,
            "AWS_METADATA_SERVICE_TIMEOUT": "60",
            **{f"AWS_{name.upper()}": str(value) for name, value in variables.items()},
        }
        server.restart()
        db = make_db(postgres=server)
        bucket.attach(db)
        db.create_foreign_table("sales.orders", "id bigint")
        bucket.s3.reset()
        bucket.s3.clear()
        return db

    return start


def keys_used(bucket):
    sent = (request.headers["authorization"] for request in bucket.s3.requests)
    return list(dict.fromkeys(text.partition("=")[2].partition("/")[0] for text in sent))


def forget_keys(db):
    """Any change of the options does."""
    db.execute(f"ALTER SERVER lake OPTIONS (SET s3_path_style 'true{' ' * next(changes)}')")


def test_the_environment_needs_a_superuser_to_set_and_to_own(start, services, minio):
    keys = minio.temporary_credentials()
    db = start(
        access_key_id=keys.access_key,
        secret_access_key=keys.secret_key,
        session_token=keys.session_token,
    )
    db.execute("SET iceberg_fdw.metadata_cache_ttl = '1h'")
    assert db.column(IDS) == [1, 2]
    assert services.requests == []

    bob = db.create_role("bob")
    db.execute("GRANT USAGE ON FOREIGN SERVER lake TO bob")
    create = "CREATE USER MAPPING FOR bob SERVER lake OPTIONS (use_ambient_credentials 'on')"
    bob.error(create, "42501", "Only a superuser")
    db.execute(create)
    bob.error("ALTER USER MAPPING FOR bob SERVER lake OPTIONS (token 'x')", "42501")
    db.execute("ALTER SERVER lake OWNER TO bob")
    db.error(IDS, "42501", "must be a superuser")


def test_instance_keys_are_shared_and_renewed(start, services, bucket):
    db = start()
    assert db.column(IDS) == db.connect().column(IDS) == [1, 2]
    assert keys_used(bucket) == services.issued[:1] == services.issued

    expired = xml_error(400, "ExpiredToken", "The provided token has expired.")
    bucket.s3.fail(400, r"\.parquet", times=1, body=expired.body)
    services.life = 1
    assert db.column(IDS) == [1, 2]
    assert keys_used(bucket) == services.issued
    assert len(services.issued) == 2

    services.life = 3600
    db.execute("SELECT pg_sleep(1.7)")
    assert db.column(IDS) == [1, 2]
    assert keys_used(bucket) == services.issued
    assert len(services.issued) == 3

    forget_keys(db)
    services.fail(404, f"{ROLES}$")
    assert "needs a role" in db.error(IDS, "28000", "instance metadata service").hint

    services.clear()
    db.execute(
        "ALTER USER MAPPING FOR PUBLIC SERVER lake OPTIONS (SET use_ambient_credentials 'no')"
    )
    db.error(IDS, "42501", "No keys were sent")
    assert services.requests == []


def test_web_identity(start, services, bucket, tmp_path):
    token = tmp_path / "token"
    db = start(role_arn=ROLE, web_identity_token_file=token, role_session_name="pg")
    db.error(IDS, "F0000", "No such file")
    token.write_text("old+token")
    assert "old+token" not in db.error(IDS, "28000", "InvalidIdentityToken: Bad")
    token.write_text("web+token\n")
    assert db.column(IDS) == [1, 2]
    assert keys_used(bucket) == services.issued
    assert services.requests[-1].form["RoleSessionName"] == "pg"

    for code in ("Throttling", "IDPCommunicationError"):  # STS sends both with status 400
        refusal = b"<ErrorResponse>%s</ErrorResponse>" % xml_error(400, code, "Later.").body
        forget_keys(db)
        services.fail(400, times=1, body=refusal)
        assert db.column(IDS) == [1, 2]
        forget_keys(db)
        services.fail(400, times=1, body=refusal)
        db.error(f"SET LOCAL iceberg_fdw.max_retries = 0; {IDS}", "08006", code)


def test_a_container(start, services, bucket, tmp_path):
    (tmp_path / "token").write_text("pod-token\n")
    db = start(
        container_credentials_full_uri=f"{services.url}/container",
        container_authorization_token_file=tmp_path / "token",
    )
    services.edit_json(lambda keys: keys.pop("AccessKeyId"), times=1)
    report = db.error(IDS, "28000", "holds no keys")
    assert services.requests[0].response.json()["SecretAccessKey"] not in report
    assert db.column(IDS) == [1, 2]
    assert keys_used(bucket) == services.issued[1:]


def test_profiles(start, services, bucket, minio, tmp_path):
    credentials, config, token = (tmp_path / name for name in ("credentials", "config", "token"))
    db = start(
        profile="lake",
        shared_credentials_file=credentials,
        config_file=config,
        ec2_metadata_disabled="true",
    )
    db.error(IDS, "28000", 'profile "lake" leads to no credentials')
    config.write_text("[profile lake]\nregion = us-east-1")
    db.error(IDS, "28000", "no ambient AWS credentials")
    config.write_text("[profile lake]\ncredential_process = /bin/true")
    db.error(IDS, "0A000", "credential_process")
    config.write_text(f"[profile lake]\nrole_arn = {ROLE}\nsource_profile = lake")
    db.error(IDS, "28000", "leads to no credentials")
    assert services.requests == []

    root = minio.credentials
    keys = (
        f"aws_access_key_id={root.access_key} # ours\r\naws_secret_access_key = {root.secret_key}"
    )
    credentials.write_text(f"[default]\naws_access_key_id = other\n[ base ]\n{keys}\n")
    token.write_text("web+token")
    for text, action in [
        (f"[profile lake]\n{keys}\ns3 =\n  aws_access_key_id = nested\n[lake]\nrole_arn = x", None),
        (f"[profile lake]\nrole_arn = {ROLE}\nsource_profile = base", "AssumeRole"),
        (
            f"[profile lake]\nrole_arn = {ROLE}\nweb_identity_token_file = {token}",
            "AssumeRoleWithWebIdentity",
        ),
    ]:
        config.write_text(text)
        forget_keys(db)
        services.clear()
        bucket.s3.clear()
        assert db.column(IDS) == [1, 2]
        assert [request.form["Action"] for request in services.requests] == [action] * bool(action)
        assert (keys_used(bucket) == [root.access_key]) == (action is None)
