"""Tools for `serve` processes. Each call is in the ledger, and its `name` says what it does."""

import asyncio
import os
import random
import signal
import time
from pathlib import Path

from mas_actors import tool
from support.ledger import Ledger


async def perform(name: str, ctx):
    where = {"run": ctx.run_id, "path": ctx.path, "attempt": ctx.attempt}
    Ledger().add(name=name, **where, key=ctx.idempotency_key, pid=os.getpid(), time=time.time())
    if name == "poison":
        os.kill(os.getpid(), signal.SIGKILL)
    if name.startswith("slow"):
        await asyncio.sleep(random.uniform(0, 0.1))
    while name == "held" and not Path(f"release-{os.getpid()}").exists():
        await asyncio.sleep(0.02)
    return {"text": name}


read, put, pay = (tool(name=name)(perform) for name in ("Read", "Put", "Pay"))
