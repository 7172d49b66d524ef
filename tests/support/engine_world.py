"""Tools and a model whose every call a test can see, hold up or spoil."""

import asyncio
import inspect
import json
from collections import defaultdict

import pytest

from mas_actors import Engine, ModelReply, RunFailed, ToolCall, ToolResult, tool

DECLARATIONS = """
tool Read { input { name: String } output { text: String } effect read }
tool Put { input { name: String } output { text: String } effect idempotent }
tool Pay { input { name: String } output { text: String } }
provider Model { type simulated }
agent Talker { provider Model model "m" output String }
agent Reader { provider Model model "m" output String tools { allow Read } }
agent Payer { provider Model model "m" output String tools { allow Pay } }
"""
TOOLS = ("Read", "Put", "Pay", "ChildRead", "ChildPut", "ChildPay")


def program(body, result='"done"', declarations=""):
    return f"""{declarations} {DECLARATIONS}
        workflow Main {{ input String output String {body} finish with {result} }}"""


def call(tool, name, options="", given=None):
    """A step that is called `name`, saves as `name`, and passes its name unless `given`."""
    argument = given or f'"{name}"'
    return f"step {name} {{ call {tool} {{ name: {argument} }} {options} save as {name} }}\n"


def ask(agent, name, options=""):
    return f"step {name} {{ agent {agent} {options} save as {name} }}\n"


def descend(options=""):
    return f"step child {{ workflow Child.Main input input {options} save as child }}\n"


def parallel(*branches):
    return "parallel {" + "".join(f"branch {{ {branch} }}" for branch in branches) + "}\n"


def loop(times, body, options=""):
    return f"""loop again {{ params {{ n: Int = 1 }} output Int max {times} {options}
        {body}
        if n == {times} {{ break n }} else {{ continue {{ n: n + 1 }} }}
        save as rounds }}\n"""


def each(items, body, options="", result="item"):
    return f"""for item in {json.dumps(list(items))} max {len(items)} {options} {{
        {body} yield {result} save as items }}\n"""


def attempt(body, handler=""):
    return f"""try {{ {body} let outcome = "passed" }}
        catch err {{ {handler} let outcome = err.code }}\n"""


def uses(tool, *names):
    return ModelReply(tool_calls=tuple(ToolCall(tool, json.dumps({"name": n})) for n in names))


async def forever():
    await asyncio.Event().wait()


async def failure_of(awaitable):
    with pytest.raises(RunFailed) as caught:
        await awaitable
    return caught.value


async def events_of(engine, run_id="r"):
    return [event async for event in engine.events(run_id)]


async def committed(engine, kind, path, run_id="r"):
    async for event in engine.events(run_id, follow=True):
        if (event.kind, event.path) == (kind, path):
            return event
    raise AssertionError(f"the run ended without {kind} at {path}")


class World:
    """A call is known by its `name` argument; a model request by `Agent[turn]`.

    `on(name, *acts)` gives the next calls of that name an act each: an exception to raise, or a
    function to call. `replies` has each agent's replies by turn; past them it says "answer".
    """

    def __init__(self):
        self.calls = []
        self.contexts = defaultdict(list)
        self.requests = []
        self.replies = {}
        self.started = defaultdict(asyncio.Event)
        self.in_flight = self.most_in_flight = 0
        self._acts = defaultdict(list)

    def tools(self, replace=()):
        async def function(name: str, ctx):
            self.contexts[name].append(ctx)
            return await self.perform(name, ctx) or {"text": name.upper()}

        taken = [given.name for given in replace]
        return [*replace, *(tool(name=name)(function) for name in TOOLS if name not in taken)]

    def engine(self, db, replace=(), **options):
        tools = self.tools(replace)
        return Engine(db, **{"tools": tools, "providers": {"Model": self}, "grace": 0.02} | options)

    def on(self, name, *acts):
        self._acts[name] += acts

    def hold(self, name):
        """The next call of that name lasts until the event is set."""
        gate = asyncio.Event()

        async def wait():
            await gate.wait()

        self.on(name, wait)
        return gate

    def after(self, other, error=None):
        """An act that waits for another call to start."""

        async def act():
            await self.started[other].wait()
            if error:
                raise error

        return act

    def outlast(self, name):
        """The next call of that name succeeds only after it has been told to stop."""

        async def act():
            while not self.contexts[name][-1].cancelled:
                await asyncio.sleep(0)

        self.on(name, act)

    async def complete(self, request):
        self.requests.append(request)
        turn = sum(isinstance(message, ModelReply) for message in request.messages)
        await self.perform(f"{request.agent}[{turn + 1}]", None)
        replies = self.replies.get(request.agent, ())
        return replies[turn] if turn < len(replies) else ModelReply("answer")

    def results_seen(self):
        return [m for m in self.requests[-1].messages if isinstance(m, ToolResult)]

    async def perform(self, name, ctx):
        self.calls.append(name)
        self.started[name].set()
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            act = self._acts[name].pop(0) if self._acts[name] else None
            if isinstance(act, BaseException):
                raise act
            outcome = act and act()
            return await outcome if inspect.isawaitable(outcome) else outcome
        finally:
            self.in_flight -= 1
