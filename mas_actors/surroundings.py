"""What the engine takes from its machine: the time, chance, and threads.

A simulation sets its own, for every task that it starts. Timers are the event loop's.
"""

import os
import random
import time as system
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import frozen

if TYPE_CHECKING:
    from mas_actors.actors.scope import Scope
    from mas_actors.journal.events import Event

Intercept: TypeAlias = Callable[["Scope", "Event", Callable[[], Awaitable[Any]]], Awaitable[Any]]


@frozen
class Surroundings:
    """`intercept` is given each tool call and model request to make, with its intent."""

    time: Callable[[], float] = system.time
    monotonic: Callable[[], float] = system.monotonic
    random: Callable[[], float] = random.random
    random_bytes: Callable[[int], bytes] = os.urandom
    has_tool_threads: bool = True
    intercept: Intercept | None = None


_REAL = Surroundings()

SURROUNDINGS = ContextVar("surroundings", default=_REAL)


def monotonic() -> float:
    return SURROUNDINGS.get().monotonic()
