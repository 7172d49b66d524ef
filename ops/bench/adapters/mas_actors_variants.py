"""mas-actors counting with other kinds of tool than its default, an effectful coroutine."""

from contextlib import AbstractAsyncContextManager

import application
from adapters import Adapter, Database, mas_actors
from mas_actors import load, tool


@tool(name="Increment")
def increment_in_thread(n: int) -> dict[str, int]:
    return {"n": application.increment_now(n)}


def open_adapter(
    database: Database, reading: bool = False, synchronous: bool = False
) -> AbstractAsyncContextManager[Adapter]:
    counter = load(mas_actors.WORKFLOWS / ("reading_counter.mail" if reading else "counter.mail"))
    increment = increment_in_thread if synchronous else mas_actors.increment
    return mas_actors.open_adapter(database, counter, increment)
