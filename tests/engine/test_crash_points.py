"""A crash before and after every commit, and what recovery makes of it."""

import json
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from itertools import count

import attrs
import pytest

from mas_actors import Engine, RunWaiting, ToolError, tool
from support.engine_store import Crash, faulty
from support.engine_world import (
    World,
    ask,
    attempt,
    call,
    committed,
    descend,
    each,
    events_of,
    failure_of,
    forever,
    loop,
    parallel,
    uses,
)

EVERYTHING = (
    "limits { model_calls 6 }"
    + loop(2, call("Pay", "pay", given='f"pay{n}"') + call("Read", "look", given='f"look{n}"'))
    + ask("Payer", "payer")
    + descend()
    + parallel(call("Pay", "left"), call("Put", "right") + ask("Talker", "talker"))
    + each("xyz", call("Pay", "one", given="item"), "concurrency 2", "one.text")
    + attempt(call("Pay", "declined"), call("Pay", "instead"))
    + call("Put", "flaky", "retry 1")
)
RESULT = 'f"{rounds} {payer} {child} {left.text} {talker} {items[0]}{items[2]} {outcome}"'
PAYMENTS = ["pay1", "pay2", "a", "b", "inner", "left", "x", "y", "z", "declined", "instead"]


class Audited(World):
    """Notes each call that began before its intent was committed, or after its result was."""

    def __init__(self):
        super().__init__()
        self.replies["Payer"] = [uses("Pay", "a", "b")]
        self.events = []
        self.faults = []

    async def perform(self, name, ctx):
        if ctx:
            own = [e for e in self.events if e.path == ctx.path and e.kind.startswith("tool.")]
            last = own and (own[-1].kind, own[-1].data["attempt"])
            if "tool.completed" in [event.kind for event in own]:
                self.faults.append(f"{name} repeated")
            if last != ("tool.started", ctx.attempt) and not name.startswith("look"):
                self.faults.append(f"{name} began before its intent was committed")
        await super().perform(name, ctx)
        if name == "declined" or (name == "flaky" and ctx.attempt == 1):
            raise ToolError("no")


async def finish(engine, world, workflow, run_id):
    """As an operator would, who looks up what really happened."""
    while True:
        try:
            return await engine.run(workflow, "", run_id=run_id)
        except RunWaiting as waiting:
            for item in waiting.pending:
                name = item.args["name"]
                if name not in world.calls:
                    await engine.resolve(run_id, item.path, retry=True)
                elif name == "declined":
                    await engine.resolve(run_id, item.path, fail=True)
                else:
                    await engine.resolve(run_id, item.path, output={"text": name.upper()})


@pytest.mark.parametrize("when", ["before", "after"])
async def test_nothing_recorded_repeats_whichever_commit_is_the_last(db, flow, when):
    workflow = flow(EVERYTHING, RESULT, child=call("Pay", "inner"))
    for fatal in count(1):
        world, run_id = Audited(), f"r{fatal}"
        async with faulty(db) as store, world.engine(store) as engine:
            store.events = world.events
            store.crash(when, lambda _, fatal=fatal: store.writes == fatal)
            with suppress(Crash):
                await engine.run(workflow, "", run_id=run_id)
        if not store.has_crashed:
            break
        async with faulty(db) as second, world.engine(second) as engine:
            second.events = world.events
            output = await finish(engine, world, workflow, run_id)
            spend = (await engine.show(run_id)).spend
            events = await events_of(engine, run_id)

        assert output == "2 answer done LEFT answer XZ TMAS2004", fatal
        assert world.faults == [], fatal
        assert sorted(name for name in world.calls if name in PAYMENTS) == sorted(PAYMENTS), fatal
        kinds = Counter(event.kind for event in events)
        assert len(world.requests) <= spend.model_calls == kinds["model.requested"] <= 4, fatal
        assert (kinds["model.responded"], spend.activations) == (3, 16), fatal
        assert [event.seq for event in events] == list(range(1, len(events) + 1)), fatal
    assert fatal > 15


async def crash_after(kind, path, world, db, workflow):
    async with faulty(db) as store, world.engine(store) as engine:
        store.crash_after(kind, path)
        with pytest.raises(Crash):
            await engine.run(workflow, "", run_id="r")


async def test_a_crash_gives_no_fresh_retries_though_a_loop_was_summed_up(engine, world, db, flow):
    child = loop(5, call("Put", "put", given='f"{n}"'))
    workflow = flow(descend("retry 1"), child=child)
    world.on("2", ValueError("once"))
    world.on("5", ValueError("twice"))
    await crash_after("tool.started", "child/again[4]/put", world, db, workflow)
    assert "twice" in (await failure_of(engine.resume("r"))).message
    assert world.calls == ["1", "2", "2", "3", "4", "5"]


async def test_a_crash_gives_a_tool_no_fresh_retries(engine, world, db, flow):
    world.on("a", *[ValueError("no")] * 3)
    await crash_after("restart.scheduled", "a", world, db, flow(call("Put", "a", "retry 1")))
    await failure_of(engine.resume("r"))
    assert world.calls == ["a", "a"]


async def test_every_call_of_a_turn_has_one_result_after_a_crash(engine, world, db, flow):
    reply = attrs.evolve(uses("Read", "a", "b"), opaque={"signature": "s"})
    world.replies["Reader"] = [reply]
    world.hold("b")
    workflow = flow(ask("Reader", "reader"))
    await crash_after("tool.completed", "reader/turn[1]/call[1]", world, db, workflow)
    await engine.resume("r")

    _, asked, *results = world.requests[-1].messages
    assert [result.call_id for result in results] == [item.id for item in asked.tool_calls]
    assert [json.loads(result.content)["text"] for result in results] == ["A", "B"]
    assert asked.opaque == {"signature": "s"}
    assert (world.calls.count("a"), len(world.requests)) == (1, 2)


async def test_results_return_to_their_own_steps_with_speeds_reversed(world, db, flow):
    branches = [
        call("Put", f"{b}1") + call("Put", f"{b}2", given=f'{b}1.text + "2"') for b in "abc"
    ]
    workflow = flow(parallel(*branches), "a2.text + b2.text + c2.text")
    world.on("b1", world.after("A12"))
    world.on("c1", forever)
    world.on("B12", forever)
    async with world.engine(db) as engine:
        await engine.start(workflow, "", run_id="r")
        await world.started["B12"].wait()
        await committed(engine, "tool.completed", "a2")
    world.on("B12", world.after("C12"))
    async with world.engine(db) as engine:
        assert await engine.resume("r") == "A12B12C12"
    assert Counter(world.calls) == {"a1": 1, "A12": 1, "b1": 1, "B12": 2, "c1": 2, "C12": 1}


VALUES = """
enum Colour { Red, Green }
schema Mix { d: Decimal  f: Float  i: Int  c: Colour  j: Json  n: Nullable<Int>  l: List<Decimal> }
tool Make { input {} output { mix: Mix } effect idempotent }
tool Take { input { mix: Mix } output {} effect idempotent }
workflow Main {
  input Decimal  output Mix
  loop carry {
    params { n: Int = 1 } output Mix max 1
    step make { call Make {} save as made }
    break made.mix
    save as mix
  }
  step take { call Take { mix: mix } save as taken }
  finish with mix
}"""
MIX = {"d": Decimal("1.10"), "f": 2.0, "i": 2**63 - 1, "c": "Red", "n": None, "l": [Decimal(1)]}


def value_tools(j, taken):
    @tool(name="Make")
    async def make():
        return {"mix": MIX | {"j": j}}

    @tool(name="Take")
    async def take(mix):
        taken.append(mix)

    return [make, take]


@pytest.mark.parametrize("j", [{"a": [1, 1.0, "1", True, None]}, -0.0, 1e300, "é\0"], ids=repr)
async def test_values_keep_their_types_through_a_resume(db, mail, j):
    taken, workflow = [], mail(VALUES)
    async with faulty(db) as store, Engine(store, tools=value_tools(j, taken)) as engine:
        straight = await engine.run(workflow, "1")
        store.crash_after("tool.started", "take")
        with pytest.raises(Crash):
            await engine.run(workflow, "1", run_id="r")
    async with Engine(db, tools=value_tools(j, taken)) as engine:
        resumed, attached = await engine.resume("r"), await engine.run(workflow, "1", run_id="r")
    assert {repr(value) for value in (resumed, attached, *taken)} == {repr(straight)}


async def test_a_tool_cannot_change_a_result_that_it_has_returned(db, mail):
    kept = {"list": [1]}

    @tool(name="Take")
    async def take(mix):
        kept["list"].append(2)
        mix["j"]["list"].append(3)

    async with Engine(db, tools=[value_tools(kept, [])[0], take]) as engine:
        assert (await engine.run(mail(VALUES), "1"))["j"] == {"list": [1]}


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    "j",
    [{(1, 2): 3}, object(), float("nan"), 2**70, "\ud800", {"\ud800": 1}, nested(300)],
    ids=["tuple key", "object", "nan", "huge", "surrogate", "surrogate key", "deep"],
)
async def test_a_value_that_cannot_be_stored_fails_its_step_by_name(db, mail, j):
    async with Engine(db, tools=value_tools(j, [])) as engine:
        failure = await failure_of(engine.run(mail(VALUES), "1"))
    assert (failure.code, failure.path) == ("TMAS2004", "carry[1]/make")
    assert "mix" in failure.message
