"""Waiting for what another task or process will do."""

import asyncio
import inspect
from time import monotonic


async def eventually(look, patience=30):
    """The first true value that `look` returns."""
    give_up_at = monotonic() + patience
    while True:
        found = look()
        if found := await found if inspect.isawaitable(found) else found:
            return found
        assert monotonic() < give_up_at, "it never happened"
        await asyncio.sleep(0.02)


async def becomes(look, wanted):
    async def is_wanted():
        return await look() == wanted

    await eventually(is_wanted)


async def reaches(engine, run_id, status):
    await becomes(lambda: engine.status(run_id), status)
