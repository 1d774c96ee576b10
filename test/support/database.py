"""Connections and throwaway databases, with short ways to ask and to expect."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import psycopg
from psycopg import sql as quoting

from support.postgres import SUPERUSER, Postgres
from support.process import run, wait_until

Parameters = Sequence[Any] | Mapping[str, Any] | None
Row = tuple[Any, ...]


def identifier(*parts: str) -> str:
    return quoting.Identifier(*parts).as_string()


def literal(value: object) -> str:
    return quoting.Literal(str(value)).as_string()


def options_clause(options: Mapping[str, object]) -> str:
    """OPTIONS (...) for those that are not None, or nothing."""
    given = [f"{identifier(k)} {literal(v)}" for k, v in options.items() if v is not None]
    return f"OPTIONS ({', '.join(given)})" if given else ""


def text_rows(cursor: psycopg.Cursor[Row]) -> list[tuple[str | None, ...]]:
    """The rows as PostgreSQL prints them."""
    result = cursor.pgresult
    assert result is not None
    rows = (
        [result.get_value(row, column) for column in range(result.nfields)]
        for row in range(result.ntuples)
    )
    return [tuple(None if v is None else bytes(v).decode() for v in row) for row in rows]


@dataclass(frozen=True)
class Report:
    """An error or a notice. As a string it has all its parts, and `in` searches them."""

    severity: str
    sqlstate: str
    message: str
    detail: str
    hint: str
    context: str

    @classmethod
    def of(cls, diag: psycopg.errors.Diagnostic) -> Self:
        parts = (diag.severity_nonlocalized, diag.sqlstate, diag.message_primary)
        more = (diag.message_detail, diag.message_hint, diag.context)
        return cls(*(part or "" for part in parts + more))

    def __str__(self) -> str:
        more = {"DETAIL": self.detail, "HINT": self.hint, "CONTEXT": self.context}
        lines = [f"{label}: {text}" for label, text in more.items() if text]
        return "\n".join([f"{self.severity}: {self.message}", *lines])

    def __contains__(self, text: str) -> bool:
        return text in str(self)


class Session:
    """One connection in autocommit mode. Parameters (%s) are filled in by the client."""

    def __init__(self, conninfo: str) -> None:
        self.connection = psycopg.connect(
            conninfo, autocommit=True, cursor_factory=psycopg.ClientCursor, client_encoding="UTF8"
        )
        self.pid = self.connection.info.backend_pid
        self.notices: list[Report] = []
        self.connection.add_notice_handler(lambda diag: self.notices.append(Report.of(diag)))

    def close(self) -> None:
        self.connection.close()

    def execute(self, sql: str, parameters: Parameters = None) -> psycopg.Cursor[Row]:
        """Runs one or more statements. The cursor stands at the last one's result."""
        cursor = self.connection.execute(sql.encode(), parameters)
        while cursor.nextset():
            pass
        return cursor

    def query(self, sql: str, parameters: Parameters = None) -> list[Row]:
        return self.execute(sql, parameters).fetchall()

    def row(self, sql: str, parameters: Parameters = None) -> Row:
        (only,) = self.query(sql, parameters)
        return only

    def value(self, sql: str, parameters: Parameters = None) -> Any:
        (only,) = self.row(sql, parameters)
        return only

    def column(self, sql: str, parameters: Parameters = None) -> list[Any]:
        return [only for (only,) in self.query(sql, parameters)]

    def dicts(self, sql: str, parameters: Parameters = None) -> list[dict[str, Any]]:
        cursor = self.execute(sql, parameters)
        names = [column.name for column in cursor.description or []]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def text(self, sql: str, parameters: Parameters = None) -> list[tuple[str | None, ...]]:
        return text_rows(self.execute(sql, parameters))

    def error(self, sql: str, sqlstate: str | None = None, match: str | None = None) -> Report:
        """Expects an ERROR, with this SQLSTATE and this pattern somewhere in its text.

        A lost connection never passes, and neither does an internal error that was not asked for.
        """
        try:
            self.execute(sql)
        except psycopg.Error as error:
            report = Report.of(error.diag)
            if report.severity != "ERROR":
                raise
        else:
            raise AssertionError(f"no error from: {sql}")
        as_expected = report.sqlstate == sqlstate if sqlstate else report.sqlstate != "XX000"
        assert as_expected, f"unexpected SQLSTATE {report.sqlstate}:\n{report}"
        assert re.search(match or "", str(report)), f"{match!r} is not in:\n{report}"
        return report

    def explain(self, sql: str, options: str = "COSTS OFF") -> str:
        return "\n".join(self.column(f"EXPLAIN ({options}) {sql}"))

    def scans(self, sql: str, options: str = "ANALYZE") -> list[dict[str, Any]]:
        """The Foreign Scan nodes of EXPLAIN's JSON form."""
        nodes = [self.value(f"EXPLAIN ({options}, FORMAT JSON) {sql}")[0]["Plan"]]
        for node in nodes:
            nodes.extend(node.get("Plans", []))
        return [node for node in nodes if node["Node Type"] == "Foreign Scan"]

    def create_server(self, name: str = "lake", **options: object) -> None:
        wrapper = "FOREIGN DATA WRAPPER iceberg_fdw"
        self.execute(f"CREATE SERVER {identifier(name)} {wrapper} {options_clause(options)}")

    def create_user_mapping(
        self, server: str = "lake", role: str = "PUBLIC", **options: object
    ) -> None:
        clause = options_clause(options)
        self.execute(f"CREATE USER MAPPING FOR {role} SERVER {identifier(server)} {clause}")

    def create_foreign_table(
        self, name: str, columns: str = "", server: str = "lake", **options: object
    ) -> None:
        """Creates "schema.table" and its schema if need be. Without columns they are inferred."""
        schema, _, table = name.rpartition(".")
        if schema and not self.value("SELECT to_regnamespace(%s)", [identifier(schema)]):
            self.execute(f"CREATE SCHEMA {identifier(schema)}")
        self.execute(
            f"CREATE FOREIGN TABLE {identifier(*filter(None, [schema, table]))} ({columns})"
            f" SERVER {identifier(server)} {options_clause(options)}"
        )


class Database(Session):
    """A new database and a superuser's connection to it. Leaving `with` drops it and its roles."""

    _numbers = itertools.count(1)

    def __init__(
        self, postgres: Postgres, name: str = "", options: str = "", extension: bool = True
    ) -> None:
        self.postgres = postgres
        self.name = name or f"test_{next(self._numbers)}"
        self._sessions: list[Session] = [self]
        self._roles: list[str] = []
        self._administer(f"CREATE DATABASE {self.name} TEMPLATE template0 {options}")
        super().__init__(postgres.conninfo(self.name))
        if extension:
            self.execute("CREATE EXTENSION iceberg_fdw")

    def _administer(self, *statements: str) -> None:
        with psycopg.connect(self.postgres.conninfo(), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement.encode())

    def connect(self, user: str = SUPERUSER) -> Session:
        """Another connection, closed with the database."""
        self._sessions.append(Session(self.postgres.conninfo(self.name, user)))
        return self._sessions[-1]

    def create_role(self, name: str, attributes: str = "") -> Session:
        """Creates a role without privileges and logs in as it."""
        self.execute(f"CREATE ROLE {identifier(name)} LOGIN {attributes}")
        self._roles.append(name)
        return self.connect(name)

    def create_word_collation(self) -> None:
        """Creates "words", from ICU. conda-forge's PostgreSQL 16 has none, so there from libc."""
        has_icu = self.value("SELECT EXISTS (SELECT FROM pg_collation WHERE collname ~ 'x-icu')")
        source = "provider = icu, locale = 'en'" if has_icu else "locale = 'C.UTF-8'"
        self.execute(f"CREATE COLLATION IF NOT EXISTS words ({source})")

    def run(self, *command: str, input: str | None = None) -> str:
        """Runs a client program such as pg_dump against this database, and returns its output."""
        return run(command, input=input, env=self.postgres.client_env(self.name))

    def psql(self, script: str) -> str:
        return self.run("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", input=script)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for session in self._sessions:
            session.close()
        wait_until(self.postgres.is_ready, "PostgreSQL to accept connections")
        self._administer(
            f"DROP DATABASE IF EXISTS {self.name} (FORCE)",
            *(f"DROP ROLE IF EXISTS {identifier(role)}" for role in self._roles),
        )
