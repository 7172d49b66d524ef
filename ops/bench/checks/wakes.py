"""How soon a conversation wakes when it has woken a thousand times, and when it is new."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from statistics import median
from time import perf_counter

from adapters import Database
from adapters.mas_actors import WORKFLOWS, lookup
from application import tally
from checks.bench import Bench, show_ratio
from figures import Readings
from loads import expect
from mas_actors import Engine, ModelReply, ModelRequest, RunWaiting, ToolCall, load
from meter import Meter

AGE = 1000
SAMPLES = 30
AS_FAST = 1.25
OLD, NEW = "ms when old", "ms when new"

Nudge = Callable[[Engine, str], Awaitable[object]]


class Model:
    """It calls a tool whenever it is offered one."""

    def __init__(self) -> None:
        self.calls = 0

    async def complete(self, request: ModelRequest) -> ModelReply:
        self.calls += 1
        calls = (ToolCall(name="Lookup", arguments="{}"),) if request.tools else ()
        return ModelReply(text=secrets.token_hex(100), tool_calls=calls)


async def say(engine: Engine, run_id: str) -> None:
    await engine.signal(run_id, "message", secrets.token_hex(100))


async def approve(engine: Engine, run_id: str) -> None:
    await engine.respond(run_id, {"approved": True})


async def wake_times(source: str, nudge: Nudge, database: Database) -> Readings:
    workflow, model, meter = load(WORKFLOWS / source), Model(), Meter()
    tally.message_bytes = 200

    async def begin(run_id: str) -> None:
        with suppress(RunWaiting):
            await engine.run(workflow, run_id, run_id=run_id)

    async def wake(run_id: str) -> float:
        """Milliseconds from sending the news until the run waits again."""
        calls_before, started = model.calls, perf_counter()
        await nudge(engine, run_id)
        with suppress(RunWaiting):
            await engine.resume(run_id)
        expect("model calls in one wake", model.calls - calls_before, 1)
        return 1000 * (perf_counter() - started)

    old_times, new_times = [], []
    async with Engine(database, tools=[lookup], providers={"Host": model}) as engine:
        await begin("old")
        for _ in range(AGE):
            await wake("old")
        async with meter.running():
            for run_id in (f"new-{number}" for number in range(SAMPLES)):
                await begin(run_id)
                new_times.append(await wake(run_id))
                old_times.append(await wake("old"))
    expect("tool calls", tally.lookups, AGE + 2 * SAMPLES if nudge is approve else 0)
    return {OLD: median(old_times), NEW: median(new_times)} | meter.readings


def wakes(bench: Bench) -> None:
    """The thousandth wake against the first"""
    conversations = {
        "a loop of signals, with memory": partial(wake_times, "chat.mail", say),
        "one agent, approved at every turn": partial(wake_times, "supervised.mail", approve),
    }
    for what, work in conversations.items():
        # Once is enough: the figures are medians already.
        found = bench.stalls[f"waking {what}"] = bench.job(work)()
        detail = f"{found[OLD]:.1f} ms; new, {found[NEW]:.1f} ms"
        show_ratio(what, found[OLD] / found[NEW], detail, most=AS_FAST)
