"""Runs a workflow on the engine, while a seed decides the order in which its calls finish."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress
from tempfile import TemporaryDirectory

from generated import world
from mas_actors import Engine, ModelError, ModelReply, RunFailed, ToolCall, ToolResult, tool
from mas_stores import Store
from support.traces import Traces

# Enough turns of the event loop for a result to rise through nested actors, and start more.
TURNS_TO_SETTLE = 25


class WatchedStore(Store):
    """Commits are all that happens outside the event loop, so they must be waited out."""

    def __init__(self, database):
        super().__init__(database)
        self.writing = asyncio.Lock()

    async def write(self, commits):
        async with self.writing:
            await super().write(commits)

    async def quiet(self):
        turns = 0
        while turns < TURNS_TO_SETTLE:
            turns = 0 if self.writing.locked() else turns + 1
            async with self.writing:
                pass
            await asyncio.sleep(0)


class Outside:
    """The tools and the model client. They count calls, and hold each until it is released."""

    def __init__(self):
        self.traces = Traces()
        self.calls = Counter()
        self.most_in_flight = 0
        self._held = []
        self._arrival = asyncio.Event()

    def tools(self):
        return [self._tool(name) for name in world.TOOLS]

    def _tool(self, name):
        async def call(input, ctx):
            await self._hold(("tool_calls", ctx.path, input))
            return world.tool_result(name, input, ctx.attempt)

        return tool(name=name)(call)

    async def complete(self, request):
        number = json.loads(request.messages[0].text)["input"]
        turn = 1 + sum(isinstance(message, ModelReply) for message in request.messages)
        told = [message for message in request.messages if isinstance(message, ToolResult)]
        results = [None if result.is_error else int(result.content) for result in told]
        offered = [spec.name for spec in request.tools]
        await self._hold(("model_calls", f"{request.agent}/turn[{turn}]", number))
        try:
            move = world.model_move(request.model, number, offered, turn, results)
        except world.ModelDown:
            raise ModelError("down") from None
        calls = tuple(ToolCall(name, json.dumps({"input": given})) for name, given in move.calls)
        return ModelReply("" if calls else json.dumps(move.answer), calls)

    async def _hold(self, call):
        self.calls[call] += 1
        release = asyncio.Event()
        self._held.append(release)
        self.most_in_flight = max(self.most_in_flight, len(self._held))
        self._arrival.set()
        try:
            await release.wait()
        finally:
            self._held.remove(release)

    async def release_in_random_order(self, store, chance):
        while True:
            await self._arrival.wait()
            await store.quiet()
            if not self._held:
                self._arrival.clear()
                continue
            # Now and then two finish in the same turn of the loop.
            how_many = min(chance.choice([1, 1, 1, 2]), len(self._held))
            for release in chance.sample(self._held, how_many):
                release.set()


def run_shuffled(workflow, number, seed):
    """The run as `engine.show` gives it, and what the outside saw of it."""
    with TemporaryDirectory() as folder:
        return asyncio.run(_run(f"{folder}/runs.db", workflow, number, seed))


async def _run(database, workflow, number, seed):
    outside = Outside()
    store = await WatchedStore.open(database)
    releasing = asyncio.create_task(outside.release_in_random_order(store, random.Random(seed)))
    try:
        bound = {"tools": outside.tools(), "providers": {"Host": outside}}
        async with Engine(store, tracer_provider=outside.traces.provider, **bound) as engine:
            with suppress(RunFailed):
                await (await engine.start(workflow, number, run_id="run")).result()
            return await engine.show("run"), outside
    finally:
        releasing.cancel()
        await store.close()
