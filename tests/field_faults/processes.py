"""Real processes that work on `main.mail`. They are forked from one that has done the importing."""

import asyncio
import multiprocessing
import os
import signal
from contextlib import suppress

from mas_actors import RunWaiting, load
from support.clients import assert_paired, results_in
from support.engine_store import faulty
from support.engine_victim import LedgerWorld
from support.ledger import Ledger

KILLED = -signal.SIGKILL

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["asyncpg", "mas_actors.engine", "mas_compiler.compile", "pytest"])


class _StrictWorld(LedgerWorld):
    async def complete(self, request):
        assert_paired(request.messages)
        Ledger("requests.jsonl").add(agent=request.agent, results=results_in(request))
        return await super().complete(request)


async def in_process(db, run_id="r", **options):
    """Gives `answers` by path, then takes the run as far as it goes. Returns the exit status.

    It is killed inside the call named `fatal`, or at `fatal_write`, such as `("before", 2)`.
    """
    process = _context.Process(target=_live, args=(db, run_id), kwargs=options, daemon=True)
    process.start()
    await asyncio.to_thread(process.join, 60)
    process.kill()
    return process.exitcode


def _live(*arguments, **options):
    asyncio.run(_work(*arguments, **options))


async def _work(db, run_id, *, replies=(), answers=(), fatal=None, fatal_write=None):
    async def die_if_due(_):
        if store.writes == fatal_write[1]:
            os.kill(os.getpid(), signal.SIGKILL)

    world = _StrictWorld(fatal)
    world.replies = dict(replies)
    async with faulty(db) as store, world.engine(store) as engine:
        if fatal_write:
            setattr(store, fatal_write[0], die_if_due)
        for path, value in dict(answers).items():
            await engine.respond(run_id, value, path)
        with suppress(RunWaiting):
            await engine.run(load("main.mail"), "", run_id=run_id)
