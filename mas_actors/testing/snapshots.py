"""The state of any object, as flat facts that can be compared and shown."""

import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum
from inspect import isroutine
from itertools import zip_longest
from logging import Logger
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

from mas_actors.engine import Engine
from mas_compiler.text import shorten

# By where each is found, as in {"world.charges[0]": "'A-7'"}.
Snapshot: TypeAlias = dict[str, str]

MOST_SHOWN = 4
WIDTH = 80
_HIDDEN = "<an opaque "


class Change(NamedTuple):
    before: str | None
    after: str | None


Changes: TypeAlias = dict[str, Change]


def snapshot(value: object, name: str) -> Snapshot:
    return dict(_facts(value, name, (), set()))


def hidden_in(facts: Snapshot) -> list[str]:
    """The places whose state could change unseen."""
    return [place for place, fact in facts.items() if fact.startswith(_HIDDEN)]


def changes_between(before: Snapshot, after: Snapshot) -> Changes:
    return {
        place: Change(before.get(place), after.get(place))
        for place in before | after
        if before.get(place) != after.get(place)
    }


def combined(earlier: Changes, later: Changes) -> Changes:
    """What was undone again is no change."""
    total = dict(earlier)
    for place, change in later.items():
        total[place] = Change(earlier.get(place, change).before, change.after)
    return {place: change for place, change in total.items() if change.before != change.after}


def describe(changes: Changes) -> str:
    lines = [f"    {place}: {_in_words(change)}" for place, change in changes.items()]
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"    and {len(lines) - MOST_SHOWN} more"]
    return "\n".join(lines)


def _in_words(change: Change) -> str:
    """Long texts are shown from shortly before the first difference."""
    texts = [text or "absent" for text in change]
    differing = (at for at, pair in enumerate(zip_longest(*texts)) if pair[0] != pair[1])
    if (same := next(differing, 0)) > WIDTH // 2:
        texts = ["…" + text[same - WIDTH // 4 :] for text in texts]
    return " -> ".join(shorten(text, WIDTH) for text in texts)


def _facts(
    value: Any, place: str, within: tuple[int, ...], met: set[int]
) -> Iterator[tuple[str, str]]:
    """An object is described where it is first `met`, as the ways to it may be countless."""
    if id(value) in within or id(value) in met:
        return
    parts = _parts(value)
    if parts is not None:
        if not isinstance(value, Mapping | Sequence | Set):
            met.add(id(value))
        for step, part in parts:
            yield from _facts(part, place + step, (*within, id(value)), met)
    elif not _holds_no_effects(value):
        yield place, f"{_HIDDEN}{type(value).__name__}>" if _is_opaque(value) else repr(value)


def _holds_no_effects(value: object) -> bool:
    is_lock = hasattr(type(value), "acquire") and hasattr(type(value), "release")
    return is_lock or isroutine(value) or isinstance(value, type | Logger | ModuleType)


def _is_opaque(value: object) -> bool:
    """Such as a connection, a queue or a mock. A path may lead to any number of effects."""
    if isinstance(value, Path):
        return os.path.lexists(value)
    return repr(value).startswith("<") and not isinstance(value, Enum)


def _parts(value: Any) -> list[tuple[str, Any]] | None:
    match value:
        case Mapping():
            return [(f"[{key!r}]", item) for key, item in value.items()]
        case list() | tuple() | deque():
            return [(f"[{index}]", item) for index, item in enumerate(value)]
        case Set():
            return [(f"{{{item!r}}}", True) for item in value]
        case Enum() | type() | str() | int() | float():
            return None
        case Engine():
            return None  # The paths through its parts are too many to walk.
    # Python's own objects lead to event loops, loggers and from there to everything.
    is_pythons = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
    if is_pythons and not isinstance(value, SimpleNamespace):
        return None
    if not (hasattr(value, "__dict__") or hasattr(value, "__slots__")):
        return None
    state = object.__getstate__(value)
    members = state if isinstance(state, tuple) else (state,)  # Its dict, then its slots.
    return [(f".{name}", item) for some in members for name, item in (some or {}).items()]
