"""Structural paths, such as `review/loop[3]/draft`."""

import re
from collections.abc import Iterator

_INDEX = re.compile(r"\[[0-9]+\]")
_BOUNDARY = re.compile(r"[/\[]|$")


def is_within(path: str, scope: str) -> bool:
    """True of the scope itself too."""
    return not scope or f"{path}/".startswith((f"{scope}/", f"{scope}["))


def without_indexes(path: str) -> str:
    """The same for every iteration and item."""
    return _INDEX.sub("", path)


def scopes_around(path: str) -> Iterator[str]:
    """Each that the path is within, itself last."""
    for boundary in _BOUNDARY.finditer(path):
        yield path[: boundary.start()]


def indexed_scopes(path: str) -> Iterator[tuple[str, str]]:
    """Each loop or other scope around the path that has numbered parts, with the path's part."""
    for index in _INDEX.finditer(path):
        yield path[: index.start()], path[: index.end()]
