"""A generated REST catalog of any number of tables, which holds back every reply.

It keeps nothing for a table that has not been committed to: a reply is a template with the table's
UUID in it, so half a million tables cost the catalog no memory and little time.
"""

import asyncio
import json
import sys
import urllib.request
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qsl

from bench.store import CONTROL, JSON, Reply, Service, json_reply, serve, start_server
from support.process import free_port

TABLES_PER_NAMESPACE = 1000
PAGE_SIZE = 500
UUID_PREFIX = "00000000-0000-4000-8000-"
NO_SUCH_TABLE = b'{"error": {"message": "not found", "type": "NoSuchTableException", "code": 404}}'


def name_of(number: int) -> str:
    return f"n{number // TABLES_PER_NAMESPACE:04}.t{number:07}"


class LinkCatalog:
    """The handle on the server. Each table starts with the metadata of `template`."""

    def __init__(self, log: Path, tables: int, template: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._daemon = start_server(__name__, port, log, str(tables), str(template))

    def _control(self, **change: object) -> Counter[str]:
        request = urllib.request.Request(self.url + CONTROL, headers={"X-Set": json.dumps(change)})
        with urllib.request.urlopen(request, timeout=60) as response:
            return Counter(json.load(response))

    def commit(self, number: int, metadata: Path) -> None:
        self._control(commit=[number, str(metadata)])

    def resize(self, tables: int) -> None:
        self._control(tables=tables)

    def requests(self) -> Counter[str]:
        """How many listings and loads there have been, and how many listings began at the top."""
        return self._control()

    def stop(self) -> None:
        self._daemon.stop()


def split_at_uuid(metadata: Path) -> list[bytes]:
    document = json.loads(metadata.read_text()) | {"table-uuid": f"{UUID_PREFIX}<number>"}
    reply = {"metadata-location": str(metadata), "metadata": document}
    return json.dumps(reply).encode().split(b"<number>")


class Generated(Service):
    def __init__(self, tables: int, template: Path) -> None:
        super().__init__()
        self.tables = tables
        self.template = split_at_uuid(template)
        self.committed: dict[int, list[bytes]] = {}
        self.counts: Counter[str] = Counter()

    def control(self, headers: dict[str, str]) -> Reply:
        change = json.loads(headers["x-set"])
        self.tables = change.get("tables", self.tables)
        if "commit" in change:
            number, metadata = change["commit"]
            self.committed[number] = split_at_uuid(Path(metadata))
        return json_reply(self.counts)

    def answer(self, method: str, target: str, headers: dict[str, str]) -> Reply:
        path, _, query = target.partition("?")
        match path.split("/")[2:]:
            case ["namespaces", _, "tables", table]:
                return self.load(int(table[1:]))
            case ["namespaces", namespace, "tables"]:
                return self.list_tables(namespace, int(dict(parse_qsl(query)).get("pageToken", 0)))
            case ["namespaces"]:
                return self.list_namespaces(is_top="parent=" not in query)
        return json_reply({"defaults": {}, "overrides": {}})

    def load(self, number: int) -> Reply:
        self.counts["loads"] += 1
        if number >= self.tables:
            return Reply(404, NO_SUCH_TABLE, dict(JSON))
        parts = self.committed.get(number, self.template)
        return Reply(200, (b"%012d" % number).join(parts), dict(JSON))

    def list_tables(self, namespace: str, offset: int) -> Reply:
        self.counts["listings"] += 1
        first = int(namespace[1:]) * TABLES_PER_NAMESPACE
        end = min(first + TABLES_PER_NAMESPACE, self.tables)
        numbers = range(first + offset, min(first + offset + PAGE_SIZE, end))
        entry = b'{"namespace": ["%s"], "name": "t%%07d"}' % namespace.encode()
        token = b'"%d"' % (offset + PAGE_SIZE) if numbers.stop < end else b"null"
        entries = b", ".join([entry % number for number in numbers])
        body = b'{"identifiers": [%s], "next-page-token": %s}' % (entries, token)
        return Reply(200, body, dict(JSON))

    def list_namespaces(self, is_top: bool) -> Reply:
        self.counts.update(listings=1, passes=is_top)
        firsts = range(0, self.tables if is_top else 0, TABLES_PER_NAMESPACE)
        return json_reply({"namespaces": [name_of(first).split(".")[:1] for first in firsts]})


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), Generated(int(sys.argv[2]), Path(sys.argv[3]))))
