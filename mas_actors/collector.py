"""Spaces out Python's cycle collections while an engine is open.

Runs make many objects that live for a commit or two, and no cycles. At Python's own pace, searching
them takes up to half of the engine's time, and a larger share the more runs there are.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 10_000

# What the versions of Python start with. Any other number is the host's choice, and stands.
_DEFAULTS = (700, 2000)

_open_engines: list[int] = []


@contextmanager
def collecting_less_often() -> Iterator[None]:
    before = _open_engines[0] if _open_engines else gc.get_threshold()[0]
    _open_engines.append(before)
    if gc.get_threshold()[0] in _DEFAULTS:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        _open_engines.pop()
        if not _open_engines and gc.get_threshold()[0] == OBJECTS_BETWEEN_COLLECTIONS:
            gc.set_threshold(before)
