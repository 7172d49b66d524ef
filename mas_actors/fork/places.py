"""Which item of which list a call is for. Unlike its path, that holds when steps are edited."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from mas_actors.journal.journal import Journal
from mas_actors.journal.paths import indexed_scopes

# For each `for` around the call, outermost first: the fingerprint of its list, then the index.
Place: TypeAlias = tuple[str, ...]


def place_of(path: str, list_at: Callable[[str], str | None]) -> Place:
    place: Place = ()
    for loop, item in indexed_scopes(path):
        if digest := list_at(loop):
            place += digest, item.removeprefix(loop)
    return place


def place_in(journal: Journal, path: str) -> Place:
    """Of a call that a run has come to."""

    def list_at(loop: str) -> str | None:
        start = journal.latest("loop", loop)
        return start.data.get("digest") if start else None

    return place_of(path, list_at)


def lists_and_items(place: Place) -> Iterator[tuple[Place, Place]]:
    for end in range(2, len(place) + 1, 2):
        yield place[: end - 1], place[:end]


def places_around(place: Place) -> list[Place]:
    """The whole run, and each list and item down to this one."""
    return [place[:end] for end in range(len(place) + 1)]
