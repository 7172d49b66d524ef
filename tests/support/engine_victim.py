"""A process that runs `main.mail` as run `r`, and kills itself in the call that is named."""

import asyncio
import json
import os
import signal
import sys

from mas_actors import load
from support import ROOT
from support.engine_world import World
from support.ledger import Ledger


class LedgerWorld(World):
    def __init__(self, fatal=None):
        super().__init__()
        self._fatal = fatal

    async def perform(self, name, ctx):
        Ledger().add(name=name, key=ctx and ctx.idempotency_key, attempt=ctx and ctx.attempt)
        if name == self._fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return await super().perform(name, ctx)


async def killed_in(fatal, db, scripts=None):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", __name__, fatal, db, json.dumps(scripts)),
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
    )
    assert await process.wait() == -signal.SIGKILL


async def main(fatal, db, scripts):
    async with LedgerWorld(fatal).engine(db, scripts=json.loads(scripts)) as engine:
        await engine.run(load("main.mail"), "", run_id="r")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
