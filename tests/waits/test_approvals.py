"""A person's say over the calls that a model asks for."""

import json

from mas_actors import ModelReply, ToolCall, ToolError
from support.engine_world import ask, call, events_of, failure_of, parallel, uses
from waits.helpers import GATED, HOUR, NO, YES, opened, paths_of, pending_after

DELEGATION = ToolCall("Deputy", json.dumps({"input": "go"}))


async def test_each_answer_reaches_its_own_call_across_restarts(world, flow, db):
    world.replies["Gated"] = [uses("Pay", "a", "b", "c")]
    workflow = flow(ask("Gated", "g"), "g", GATED)
    async with world.engine(db) as engine:
        a, b, c = pending = await pending_after(engine.run(workflow, "in", run_id="r"))
        shown = [(item.kind, item.tool, item.args) for item in pending]
        assert shown == [("approval", "Pay", {"name": name}) for name in "abc"]
        await engine.respond("r", YES, c.path, by="carol")
        await engine.respond("r", NO, a.path, by="alice")
        assert await pending_after(engine.resume("r")) == (b,)
        assert world.calls == ["Gated[1]"]
    async with world.engine(db) as engine:
        await engine.respond("r", YES, by="bob")
        assert await engine.resume("r") == "answer"
        answered = [event for event in await events_of(engine) if event.kind == "wait.answered"]
    givers = [(event.path, event.data["by"]) for event in answered]
    assert givers == [(a.path, "alice"), (c.path, "carol"), (b.path, "bob")]
    assert world.calls == ["Gated[1]", "b", "c", "Gated[2]"]
    assert "too much" in str(world.results_seen()[0])


async def test_an_approval_does_not_cover_the_same_call_made_again(world, flow, store):
    world.replies["Gated"] = [uses("Pay", "a"), uses("Pay", "a")]
    async with world.engine(store) as engine:
        await pending_after(engine.run(flow(ask("Gated", "g"), "g", GATED), "in", run_id="r"))
        await engine.respond("r", YES)
        [again] = await pending_after(engine.resume("r"))
        assert again.expires_at
        store.skipped += 2 * HOUR
        assert await engine.resume("r") == "answer"
    assert world.calls.count("a") == 1
    assert "in time" in str(world.results_seen()[1])


async def test_the_guard_and_the_person_see_bound_arguments(engine, world, flow):
    agent = """agent Bound { provider Model model "m" input String output String
        tools { allow Pay { name: input } approve when args.name == "big" } }"""
    world.replies["Bound"] = [ModelReply(tool_calls=(ToolCall("Pay", '{"name": "small"}'),))]
    workflow = flow(ask("Bound", "g", "input input"), "g", agent)
    assert await engine.run(workflow, "little") == "answer"
    [asked] = await pending_after(engine.run(workflow, "big", run_id="r"))
    assert asked.args == {"name": "big"}
    await engine.respond("r", YES)
    await engine.resume("r")
    assert [name for name in world.calls if "[" not in name] == ["little", "big"]


async def test_a_delegated_agents_approval_survives_a_restart(world, flow, db):
    world.replies = {"Boss": [ModelReply(tool_calls=(DELEGATION,))], "Deputy": [uses("Pay", "a")]}
    async with world.engine(db) as engine:
        workflow = flow(ask("Boss", "g"), "g", GATED)
        [asked] = await pending_after(engine.run(workflow, "in", run_id="r"))
        assert (asked.tool, asked.args) == ("Pay", {"name": "a"})
    async with world.engine(db) as engine:
        await engine.respond("r", YES)
        assert await engine.resume("r") == "answer"
        assert (await engine.show("r")).spend.tool_calls == 2
    assert world.calls == ["Boss[1]", "Deputy[1]", "a", "Deputy[2]", "Boss[2]"]
    assert "answer" in str(world.results_seen())


async def test_an_approval_given_during_an_earlier_call_is_recorded_once(engine, world, flow):
    calls = (DELEGATION, *uses("Pay", "b", "c").tool_calls)
    world.replies = {"Boss": [ModelReply(tool_calls=calls)], "Deputy": [uses("Pay", "a")]}
    workflow = flow(ask("Boss", "g"), "g", GATED)
    b, c, a = await pending_after(engine.run(workflow, "in", run_id="r"))
    await engine.respond("r", YES, b.path)
    await engine.respond("r", YES, a.path)
    assert await pending_after(engine.resume("r")) == (c,)
    await engine.respond("r", YES)
    assert await engine.resume("r") == "answer"
    assert await paths_of(engine, "wait.answered") == [b.path, a.path, c.path]


async def test_an_approved_call_is_made_while_a_sibling_still_runs(engine, world, flow):
    world.replies["Gated"] = [uses("Pay", "a")]
    gate = world.hold("slow")
    workflow = flow(parallel(ask("Gated", "g"), call("Pay", "slow")), "g", GATED)
    handle = await engine.start(workflow, "in", run_id="r")
    await engine.respond("r", YES, await opened(engine, "call[1]"))
    await world.started["Gated[2]"].wait()
    gate.set()
    assert await handle.result() == "answer"
    assert sorted(world.calls) == ["Gated[1]", "Gated[2]", "a", "slow"]


async def test_an_approval_that_expired_while_the_run_was_failed_is_asked_again(world, flow, store):
    world.replies["Gated"] = [uses("Pay", "a")]
    workflow = flow(parallel(ask("Gated", "g"), call("Read", "bad")), "g", GATED)
    async with world.engine(store) as engine:

        async def fail_once_asked():
            await opened(engine, "")
            raise ToolError("no")

        world.on("bad", fail_once_asked)
        await failure_of(engine.run(workflow, "in", run_id="r"))
        store.skipped += 2 * HOUR
        [asked] = await pending_after(engine.resume("r"))
        await engine.respond("r", YES, asked.path)
        assert await engine.resume("r") == "answer"
    assert world.calls.count("a") == 1
