"""Selectors pick values out of a provider's reply: `content[type=text].text`."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Select: TypeAlias = Callable[[Any], list[Any]]
_Segment: TypeAlias = Callable[[Any], Iterable[Any]]

_NAME = r"[^.\[\]=*\s]+"
_SEGMENT = re.compile(
    rf"""(?:^|(?<=.)\.)(?P<name>{_NAME})
       | \[(?: (?P<index>[0-9]{{1,9}}) | \* | (?P<key>{_NAME})=(?P<value>[^\]]+) )\]""",
    re.VERBOSE,
)


def compile_selector(path: str) -> Select:
    """A function from a JSON value to its matches, nulls aside. Raises `ValueError`."""
    segments: list[_Segment] = []
    position = 0
    while position < len(path) or not segments:
        match = _SEGMENT.match(path, position)
        if not match:
            raise ValueError(f"cannot be read from character {position + 1} on")
        segments.append(_segment(match))
        position = match.end()

    def select(root: Any) -> list[Any]:
        found = [root]
        for segment in segments:
            found = [inner for value in found for inner in segment(value) if inner is not None]
        return found

    return select


def _segment(match: re.Match[str]) -> _Segment:
    if name := match["name"]:
        return lambda value: [_member(value, name)]
    if match["index"]:
        index = int(match["index"])
        return lambda value: _items(value)[index : index + 1]
    if key := match["key"]:
        wanted = match["value"]
        return lambda value: [item for item in _items(value) if _has(item, key, wanted)]
    return _items


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _has(item: Any, key: str, wanted: str) -> bool:
    content = _member(item, key)
    spelled = str(content).lower() if isinstance(content, int) else content
    return bool(spelled == wanted)
