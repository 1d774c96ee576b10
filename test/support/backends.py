"""Every kind of catalog behind one interface, for tests that must hold on all of them.

The fixture `backend` gives each in turn. To add one, write a fixture that gives an empty Warehouse,
and describe it in BACKENDS. To test only some, pass their names to only().
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest

from support.warehouse import Warehouse


@dataclass(frozen=True)
class Traits:
    fixture: str
    # How many requests PostgreSQL has made of the catalog, given what the fixture gave. None if
    # the catalog is not reached over the network.
    count_requests: Callable[[Any], int] | None
    round_trips: int = 1  # the most that a warm statement with TTL 0 may make
    nests: bool = True  # a namespace can have several levels
    caches_pointers: bool = True
    odd_names: tuple[str, ...] = ("Mixed Case", "größe", 'it\'s "so"; --', "50%_a+b&c=d", "select")


BACKENDS = {
    "rest": Traits("lake", lambda lake: lake.rest.count()),
    "seaweedfs": Traits("seaweed", lambda store: store.rest.count(), odd_names=("1_st", "select")),
    "glue": Traits(
        "glue", lambda glue: glue.endpoint.count(), nests=False, odd_names=("größe-1", "select")
    ),
    "filesystem": Traits("s3_warehouse", lambda store: store.s3.count("metadata"), round_trips=2),
    "jdbc": Traits("jdbc", None, caches_pointers=False),
    "hive": Traits(
        "hive", lambda hive: len(hive.thrift.calls), nests=False, odd_names=("1_st", "select")
    ),
}


@dataclass(frozen=True)
class Backend:
    name: str
    traits: Traits
    place: Warehouse

    def requests_of(self, action: Callable[[], object]) -> int:
        """How many requests reach the catalog while the action runs."""
        count = self.traits.count_requests or (lambda _: 0)
        before = count(self.place)
        action()
        return count(self.place) - before


def only(*names: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("backend", names, indirect=True)
