"""Effects whose outcome is unknown."""

import asyncio
import threading
from contextlib import suppress

import pytest

from mas_actors import Refused, RunWaiting, tool
from support.engine_store import Crash, faulty
from support.engine_world import ask, attempt, call, failure_of, forever, parallel, uses


@pytest.mark.parametrize(
    ("act", "options"),
    [(ValueError("lost"), ""), (lambda: {"text": 1}, ""), (forever, "timeout 10ms")],
    ids=["exception", "invalid result", "timeout"],
)
async def test_no_catch_and_no_resume_passes_an_uncertain_call(engine, world, flow, act, options):
    world.on("a", act)
    workflow = flow(attempt(call("Pay", "a", options), call("Pay", "again")), "outcome")
    failure = await failure_of(engine.run(workflow, "", run_id="r"))
    assert failure.code == "TMAS2006"
    with pytest.raises(RunWaiting):
        await engine.resume("r")
    await engine.resolve("r", output={"text": ""})
    assert await engine.resume("r") == "passed"
    assert world.calls == ["a"]


async def test_a_call_resolved_as_failed_can_be_caught(engine, world, flow):
    world.on("a", ValueError("lost"))
    await failure_of(engine.run(flow(attempt(call("Pay", "a")), "outcome"), "", run_id="r"))
    await engine.resolve("r", fail=True)
    assert await engine.resume("r") == "TMAS2004"


async def test_no_model_hears_of_an_uncertain_call(engine, world, flow):
    world.replies["Payer"] = [uses("Pay", "a"), uses("Pay", "a")]
    world.on("a", ValueError("lost"))
    assert (await failure_of(engine.run(flow(ask("Payer", "payer")), ""))).code == "TMAS2006"
    assert world.calls == ["Payer[1]", "a"]


async def test_a_siblings_failure_is_not_caught_until_the_effect_is_resolved(engine, world, flow):
    world.on("a", forever)
    world.on("b", *[world.after("a", ValueError("broken"))] * 2)
    body = attempt(parallel(call("Pay", "a"), call("Read", "b")), call("Pay", "undo"))
    failure = await failure_of(engine.run(flow(body, "outcome"), "", run_id="r"))
    assert "broken" in failure.message
    assert "undo" not in world.calls
    await engine.resolve("r", output={"text": ""})
    assert await engine.resume("r") == "TMAS2004"
    assert (world.calls.count("a"), world.calls.count("undo")) == (1, 1)


async def test_a_recorded_failure_is_not_caught_past_a_lost_effect(engine, world, db, flow):
    world.on("a", forever)
    world.on("b", world.after("a", ValueError("broken")))
    body = attempt(parallel(call("Pay", "a"), call("Read", "b")), call("Pay", "undo"))

    def has_failure(events):
        return "tool.failed" in [event.kind for event in events]

    async with faulty(db) as store, world.engine(store, grace=0.3) as first:
        store.crash("after", has_failure)
        with pytest.raises(Crash):
            await first.run(flow(body), "", run_id="r")
    with suppress(RunWaiting):
        await engine.resume("r")
    assert [item.kind for item in (await engine.show("r")).pending] == ["resolution"]
    assert sorted(world.calls) == ["a", "b"]


async def test_an_effect_keeps_its_grace_when_a_sibling_meets_a_bug(world, db, flow, monkeypatch):
    def bug(*arguments):
        raise RuntimeError("bug")

    world.outlast("a")
    world.on("b", world.after("a"))
    workflow = flow(attempt(parallel(call("Pay", "a"), call("Read", "b") + ask("Talker", "c"))))
    async with world.engine(db, grace=60) as engine:
        with monkeypatch.context() as patch:
            patch.setattr("mas_actors.actors.agent.Conversation", bug)
            failure = await failure_of(engine.run(workflow, "", run_id="r"))
        assert (failure.code, failure.message) == ("TMAS2000", "the engine met RuntimeError: bug")
        assert await engine.resume("r") == "done"
    assert world.calls.count("a") == 1


async def test_each_uncertain_call_is_resolved_once_by_path_with_a_valid_result(world, db, flow):
    workflow = flow(parallel(call("Pay", "a"), call("Pay", "b")), "a.text + b.text")
    world.on("a", forever)
    world.on("b", forever)
    async with world.engine(db) as engine:
        await engine.start(workflow, "", run_id="r")
        await world.started["a"].wait()
        await world.started["b"].wait()
    async with world.engine(db) as engine:
        assert (await failure_of(engine.resolve("r", fail=True))).code == "TMAS2007"
        assert (await failure_of(engine.resolve("r", "a", output={"text": 1}))).code == "TMAS2004"
        with pytest.raises(TypeError):
            await engine.resolve("r", "a", retry=True, fail=True)
        await engine.resolve("r", "b", output={"text": "2"})
        assert (await failure_of(engine.resolve("r", "b", retry=True))).code == "TMAS2007"
        with pytest.raises(RunWaiting) as waiting:
            await engine.resume("r")
        assert [item.path for item in waiting.value.pending] == ["a"]
        await engine.resolve("r", output={"text": "1"})
        assert await engine.resume("r") == "12"
        assert (await failure_of(engine.resolve("r", retry=True))).code == "TMAS2003"


async def test_a_resolution_that_arrives_while_a_sibling_works_is_not_lost(world, db, flow):
    world.on("a", forever)
    world.on("b", forever)
    async with world.engine(db) as engine:
        await engine.start(flow(parallel(call("Pay", "a"), call("Put", "b"))), "", run_id="r")
        await world.started["a"].wait()
        await world.started["b"].wait()
    gate = world.hold("b")
    async with world.engine(db) as engine:
        handle = await engine.restart("r")
        await engine.resolve("r", retry=True)
        gate.set()
        assert await handle.result(through_waits=False) == "done"


@pytest.mark.parametrize("force", [False, True])
async def test_a_retry_is_refused_while_the_first_thread_runs(world, db, flow, force):
    release, calls = threading.Event(), []

    @tool(name="Pay")
    def pay(name: str):
        calls.append(name)
        if len(calls) == 1:
            loop.call_soon_threadsafe(world.started[name].set)
            release.wait()
        return {"text": "paid"}

    loop = asyncio.get_running_loop()
    try:
        async with world.engine(db, replace=[pay]) as engine:
            await engine.start(flow(call("Pay", "a"), "a.text"), "", run_id="r")
            await world.started["a"].wait()
        async with world.engine(db, replace=[pay]) as engine:
            assert (await failure_of(engine.resolve("r", retry=True))).code == "TMAS2006"
            if not force:
                release.set()
            while (await engine.show("r")).status == "needs_resolution":
                with suppress(Refused):
                    await engine.resolve("r", retry=True, force=force)
            assert await engine.resume("r") == "paid"
    finally:
        release.set()
    assert calls == ["a", "a"]
