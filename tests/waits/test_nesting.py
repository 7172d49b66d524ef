"""Every kind of wait, inside everything that can hold one."""

import asyncio

import pytest

from mas_actors import ToolError, Workflow
from support.engine_world import (
    attempt,
    call,
    committed,
    descend,
    each,
    failure_of,
    loop,
    parallel,
)
from waits.helpers import HOUR, opened, paths_of, pending_after, question, race, receive

ASK_THEN_PAY = call("Pay", "before") + question("q") + call("Pay", "after", given="q")
NESTINGS = {
    "alone": (ASK_THEN_PAY, None),
    "if": (f'if input == "in" {{ {ASK_THEN_PAY} }}', None),
    "for": (each("a", ASK_THEN_PAY, "concurrency 2"), None),
    "loop": (loop(1, ASK_THEN_PAY), None),
    "try": (attempt(ASK_THEN_PAY), None),
    "catch": (attempt('if input == "in" { fail "no" }', ASK_THEN_PAY), None),
    "race": (race("sleep 1ms " + ASK_THEN_PAY, receive("never")), None),
    "child": (descend("retry 1 timeout 1m"), ASK_THEN_PAY.replace("Pay", "Put")),
    "all": (loop(1, attempt(each("a", parallel(descend(), call("Read", "r"))))), ASK_THEN_PAY),
}


@pytest.mark.parametrize("nesting", NESTINGS)
async def test_a_question_parks_the_run_and_an_answer_wakes_it(engine, world, flow, nesting):
    body, child = NESTINGS[nesting]
    handle = await engine.start(flow(body, child=child), "in", run_id="r")
    path = await opened(engine, "q")
    [asked] = await pending_after(handle.result(through_waits=False))
    assert (asked.kind, asked.path, asked.prompt) == ("input", path, "q")
    assert engine.actors() == []
    await engine.respond("r", "yes")
    assert await handle.result() == "done"
    assert [name for name in world.calls if name != "r"] == ["before", "yes"]


@pytest.mark.parametrize("nesting", NESTINGS)
async def test_a_branch_goes_on_while_its_sibling_still_runs(engine, world, flow, nesting):
    body, child = NESTINGS[nesting]
    gate = world.hold("slow")
    workflow = flow(parallel(body, call("Pay", "slow")), child=child)
    handle = await engine.start(workflow, "in", run_id="r")
    await engine.respond("r", "yes", await opened(engine, "q"))
    await world.started["yes"].wait()
    gate.set()
    assert await handle.result() == "done"
    assert sorted(name for name in world.calls if name != "r") == ["before", "slow", "yes"]
    assert await paths_of(engine, "execution.suspended") == []


async def test_timers_expiry_and_signals_reach_a_run_that_is_busy(engine, world, flow, db):
    gate = world.hold("slow")
    body = parallel(
        "sleep 20ms " + call("Pay", "woke"),
        attempt(question("q", "expires 30ms"), call("Pay", "expired")),
        receive("s") + call("Pay", "heard", given="s"),
        call("Pay", "slow"),
    )
    handle = await engine.start(flow(body), "in", run_id="r")
    await world.started["woke"].wait()
    await world.started["expired"].wait()
    async with world.engine(db) as other:
        await other.signal("r", "news", "hello")
    await world.started["hello"].wait()
    gate.set()
    assert await handle.result() == "done"


async def test_items_of_a_for_are_answered_in_any_order(engine, flow):
    workflow = flow(each("abc", question("q"), "concurrency 2", "item + q"), 'join(items, " ")')
    first, second = await pending_after(engine.run(workflow, "in", run_id="r"))
    await engine.respond("r", "2", second.path)
    still, third = await pending_after(engine.resume("r"))
    assert still == first
    await engine.respond("r", "3", third.path)
    await engine.respond("r", "1", first.path)
    assert await engine.resume("r") == "a1 b2 c3"


async def test_each_case_of_a_multi_select_asks_its_own_question(engine):
    asking = {"kind": "interaction", "id": "q", "response": "String"}
    asking["prompt"] = {"kind": "variable", "name": "input"}

    def block(node):
        return {
            "nodes": [node],
            "end": {"kind": "yield", "value": {"kind": "result", "node": node["id"]}},
        }

    case = {"when": {"kind": "constant", "value": True}, "body": block(asking)}
    select = {"kind": "switch", "id": "s", "mode": "multi-select", "cases": [case, case]}
    select["default"] = block(asking)
    graph = {"input": "String", "output": {"kind": "list", "of": "String"}, "body": block(select)}
    workflow = Workflow.from_json({"entry": "W", "workflows": {"W": graph}})
    first, second = await pending_after(engine.run(workflow, "in", run_id="r"))
    await engine.respond("r", "second", second.path)
    await engine.respond("r", "first", first.path)
    assert await engine.resume("r") == ["first", "second"]


async def test_a_parked_run_holds_no_task_and_no_claim(world, flow, store):
    workflow = flow(parallel(question("a"), receive("b"), race("sleep 1h", question("c"))))
    async with world.engine(store) as engine:
        pending = await pending_after(engine.run(workflow, "in", run_id="r"))
        assert sorted(item.kind for item in pending) == ["input", "input", "signal", "timer"]
        run = await store.run("r")
        assert (run.status, run.owner, engine.actors()) == ("waiting_for_input", None, [])
        assert not [task for task in asyncio.all_tasks() if "Actor" in repr(task.get_coro())]


@pytest.mark.parametrize("wait", [question("q"), receive("q")])
async def test_what_arrives_just_as_the_run_parks_is_not_lost(world, flow, store, db, wait):
    async def tell_first(events):
        if events[-1].kind == "execution.suspended":
            store.before = None
            await (other.respond("r", "yes") if "ask" in wait else other.signal("r", "news", "yes"))

    async with world.engine(store) as engine, world.engine(db) as other:
        store.before = tell_first
        workflow = flow(parallel(wait, call("Pay", "a") + call("Pay", "b")), "q")
        assert await engine.run(workflow, "in", run_id="r") == "yes"
        assert store.before is None


async def test_waiting_spends_no_time(world, flow, store):
    body = "limits { time 1m } " + descend("limits { time 30s } timeout 30s")
    async with world.engine(store) as engine:
        await pending_after(engine.run(flow(body, child=question("q")), "in", run_id="r"))
        store.skipped += HOUR
        await engine.respond("r", "yes")
        assert await engine.resume("r") == "done"


async def test_a_sleep_beside_a_busy_sibling_spends_none_of_its_own_time(engine, world, flow):
    gate = world.hold("slow")
    body = parallel(descend("limits { time 400ms }"), call("Pay", "slow"))
    handle = await engine.start(flow(body, child="sleep 500ms"), "in", run_id="r")
    await committed(engine, "activation.confirmed", "child")
    gate.set()
    assert await handle.result() == "done"


async def test_a_caught_failure_withdraws_only_the_questions_under_it(engine, world, flow):
    world.on("bad", ToolError("no"))
    body = parallel(attempt(parallel(question("inner"), call("Pay", "bad"))), question("outer"))
    [left] = await pending_after(engine.run(flow(body), "in", run_id="r"))
    [withdrawn] = await paths_of(engine, "wait.withdrawn")
    assert (left.prompt, withdrawn.endswith("inner")) == ("outer", True)
    assert (await failure_of(engine.respond("r", "late", withdrawn))).code == "TMAS2007"


async def test_a_resumed_run_keeps_its_open_questions(engine, world, flow):
    world.on("bad", ToolError("no"))
    workflow = flow(parallel(question("q"), call("Pay", "bad")), "q")
    await failure_of(engine.run(workflow, "in", run_id="r"))
    assert (await engine.show("r")).pending == []
    assert (await failure_of(engine.respond("r", "early"))).code == "TMAS2007"
    await pending_after(engine.resume("r"))
    await engine.respond("r", "yes")
    assert await engine.resume("r") == "yes"
    assert await paths_of(engine, "wait.opened") == ["q"]


async def test_a_resume_asks_again_all_that_expired_before_it(world, flow, store):
    workflow = flow(parallel(question("a", "expires 1h"), question("b", "expires 2h")), "a + b")
    async with world.engine(store) as engine:
        await pending_after(engine.run(workflow, "in", run_id="r"))
        store.skipped += 1.5 * HOUR
        failure = await failure_of(engine.run(workflow, "in", run_id="r"))
        assert (failure.code, failure.path) == ("TMAS2007", "a")
        store.skipped += HOUR
        for asked in await pending_after(engine.resume("r")):
            await engine.respond("r", asked.path.upper(), asked.path)
        assert await engine.resume("r") == "AB"


async def test_a_retry_asks_again_what_expired_and_keeps_what_was_answered(world, flow, store):
    child = question("a") + race(question("b", "expires 1h"), question("c"))
    async with world.engine(store) as engine:
        await pending_after(engine.run(flow(descend("retry 1"), child=child), "in", run_id="r"))
        await engine.respond("r", "yes")
        await pending_after(engine.resume("r"))
        store.skipped += 2 * HOUR
        b, c = await pending_after(engine.resume("r"))
        assert (b.prompt, c.prompt) == ("b", "c")
        await engine.respond("r", "yes", c.path)
        assert await engine.resume("r") == "done"
    choices = [event.data["cases"] for event in store.events if event.kind == "branch.selected"]
    assert choices == [[0], [1]]


@pytest.mark.parametrize("sibling", ["Read", "sleep 1h"])
async def test_cancelling_withdraws_questions(world, flow, store, sibling):
    world.hold("slow")
    body = parallel(question("q"), call("Read", "slow") if sibling == "Read" else sibling)
    async with world.engine(store) as engine:
        await engine.start(flow(body), "in", run_id="r")
        await opened(engine, "q")
        assert await engine.cancel("r")
        assert "q" in await paths_of(engine, "wait.withdrawn")
        assert await store.waits.pending((await store.run("r")).key) == []
        assert (await failure_of(engine.respond("r", "late"))).code == "TMAS2007"


async def test_a_fault_in_reading_answers_leaves_an_effect_its_grace(world, flow, store):
    async def broken(run, seqs):
        del store.waits.by_seq
        gate.set()
        raise RuntimeError("broken")

    gate = world.hold("slow")
    async with world.engine(store, grace=30) as engine:
        workflow = flow(parallel(question("q"), call("Pay", "slow")))
        handle = await engine.start(workflow, "in", run_id="r")
        await world.started["slow"].wait()
        store.waits.by_seq = broken
        await engine.respond("r", "yes")
        assert "RuntimeError: broken" in (await failure_of(handle.result())).message
        assert await engine.resume("r") == "done"
    assert world.calls == ["slow"]
