"""Every fault of a network or a server, tried on one kind of request.

Each must end in the right rows or a clear error. The query after it must work, with whatever the
fault has left in the caches.
"""

import enum
import itertools
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psycopg

from support.database import Report, Session
from support.proxy import Forward, Proxy, Request, Response

PAGE = b"<!DOCTYPE html>\n<html><body><h1>Down for maintenance</h1><hr></body></html>\n"
HTML = {"content-type": "text/html"}

# Runs out only where a fault is meant to outlast it, unless the machine is very busy.
SHORT_TIMEOUT = "250ms"

_numbers = itertools.count(1)


class Nature(enum.Enum):
    PASSING = "is retried"
    SLOW = "is retried, once the timeout has run out"
    THROTTLING = "is retried until the timeout"
    MISLEADING = "looks like an answer"
    CANCEL = "lasts until the query is cancelled"


@dataclass(frozen=True)
class Meeting:
    """A request that a fault has met."""

    forward: Forward
    file: bytes
    proxy: Proxy
    session: Session
    is_lasting: bool
    over: threading.Event

    def reply(self) -> Response:
        response = self.forward()
        assert response is not None
        return response


def _refuse(meeting: Meeting) -> None:
    """The server goes down over this request, so that the next attempt cannot connect."""
    if not meeting.over.is_set():
        meeting.proxy.refuse_connections()
    if not meeting.is_lasting:
        meeting.over.wait(0.02)
        meeting.proxy.accept_connections()


def _stall(meeting: Meeting) -> None:
    meeting.over.wait()


def _cancel(meeting: Meeting) -> None:
    meeting.session.connection.cancel()
    meeting.over.wait()


def _changed(**changes: Callable[[bytes], Any]) -> Callable[[Meeting], Response]:
    """The real reply, with fields that are worked out from its body."""

    def change(meeting: Meeting) -> Response:
        response = meeting.reply()
        vars(response).update({name: make(response.body) for name, make in changes.items()})
        return response

    return change


def _ignore_range(meeting: Meeting) -> Response:
    response = meeting.reply()
    response.headers.pop("content-range", None)
    response.status, response.body = 200, meeting.file
    return response


def _half(body: bytes) -> int:
    return len(body) // 2


FAULTS: dict[str, tuple[Nature, Callable[[Meeting], Response | None]]] = {
    "refused": (Nature.PASSING, _refuse),
    "closed": (Nature.PASSING, lambda _: None),
    "reset": (Nature.PASSING, _changed(cut_after=_half, resets=lambda _: True)),
    "cut short": (Nature.PASSING, _changed(cut_after=_half)),
    "500": (Nature.PASSING, lambda _: Response(500)),
    "502 with a page": (Nature.PASSING, lambda _: Response(502, PAGE, dict(HTML))),
    "503": (Nature.THROTTLING, lambda _: Response(503)),
    "429": (Nature.THROTTLING, lambda _: Response(429)),
    "stall": (Nature.SLOW, _stall),
    "drip": (Nature.SLOW, _changed(drip=lambda _: (1, 0.1))),
    "200 with a page": (Nature.MISLEADING, lambda _: Response(200, PAGE, dict(HTML))),
    "half a body": (Nature.MISLEADING, _changed(body=lambda body: body[: _half(body)])),
    "no body": (Nature.MISLEADING, _changed(body=lambda _: b"")),
    "vanished": (Nature.MISLEADING, lambda _: Response(404, PAGE, dict(HTML))),
    "range ignored": (Nature.MISLEADING, _ignore_range),
    "cancelled": (Nature.CANCEL, _cancel),
}


@dataclass(frozen=True)
class Target:
    """A kind of request, and a query that makes it."""

    name: str
    upstream: Proxy
    is_met: Callable[[Request], object]
    # Makes a server of that name, for which nothing is cached, on that URL. Returns the query.
    declare: Callable[[Session, str, str], str]
    answer: list[tuple[Any, ...]]
    file: bytes = b""  # if the request is for a range: of what


def _ask(session: Session, sql: str) -> list[tuple[Any, ...]] | Report:
    try:
        return session.query(sql)
    except psycopg.Error as error:
        if error.diag.severity_nonlocalized != "ERROR":
            raise
        return Report.of(error.diag)


def _check_error(report: Report, fault: str, is_lasting: bool) -> None:
    nature, _ = FAULTS[fault]
    if nature is Nature.CANCEL:
        assert report.sqlstate == "57014", report
        return
    assert is_lasting or nature is Nature.MISLEADING, f"it was not retried:\n{report}"
    assert report.sqlstate[:2] == "08" or nature is Nature.MISLEADING, report
    assert report.sqlstate not in ("XX000", "57014"), report
    # A link would drop the table, and IMPORT leave it out.
    is_absence = report.sqlstate in ("HV00R", "HV00Q")
    assert not (is_absence and fault == "vanished"), f"a gateway's page was believed:\n{report}"
    assert re.search(r"faulty_\d+", str(report)), f"no table or server is named:\n{report}"


def _try_fault(
    session: Session, proxy: Proxy, target: Target, fault: str, is_lasting: bool
) -> str | None:
    """How the query ended; None if it timed out before it met the fault."""
    nature, misbehave = FAULTS[fault]
    sql = target.declare(session, f"faulty_{next(_numbers)}", proxy.url)
    over, met = threading.Event(), list[Request]()

    def handler(request: Request, forward: Forward) -> Response | None:
        if not target.is_met(request) or (met and not is_lasting):
            return forward()
        met.append(request)
        return misbehave(Meeting(forward, target.file, proxy, session, is_lasting, over))

    is_timed = nature is Nature.SLOW or (nature is Nature.THROTTLING and is_lasting)
    session.execute(f"SET iceberg_fdw.max_retries = {1 if is_lasting else 6}")
    session.execute(f"SET iceberg_fdw.request_timeout = '{SHORT_TIMEOUT if is_timed else '1min'}'")
    proxy.intercept(handler)
    try:
        outcome = _ask(session, sql)
    finally:
        proxy.reset()
        over.set()
        proxy.accept_connections()
        session.execute("RESET iceberg_fdw.max_retries; RESET iceberg_fdw.request_timeout")
    if not met and is_timed:
        return None
    assert met, "the query made no such request"
    if isinstance(outcome, Report):
        _check_error(outcome, fault, is_lasting)
    else:
        assert outcome == target.answer, f"wrong rows: {outcome}"
    after = _ask(session, sql)
    assert after == target.answer, f"the next query gave {after}"
    return "clear errors" if isinstance(outcome, Report) else "right answers"


def try_all_faults(session: Session, target: Target) -> tuple[Counter[str], list[str]]:
    """Counts of the good outcomes, and a description of each bad one."""
    good, bad = Counter[str](), []
    session.execute("SET iceberg_fdw.metadata_cache_ttl = '1h'")
    with Proxy(target.upstream.port) as proxy:
        for fault, is_lasting in itertools.product(FAULTS, (False, True)):
            if (fault == "cancelled" and is_lasting) or (
                fault == "range ignored" and not target.file
            ):
                continue
            attempts = (_try_fault(session, proxy, target, fault, is_lasting) for _ in range(10))
            try:
                good[next(filter(None, attempts))] += 1
            except AssertionError as error:
                bad.append(
                    f"{target.name}, {fault}, {'lasting' if is_lasting else 'once'}: {error}"
                )
            proxy.clear()
            target.upstream.clear()
    return good, bad
