"""The tree of actors, and how runs start and stop."""

import asyncio
from itertools import pairwise

import attrs
import pytest

from mas_actors import Engine
from support.engine_world import (
    ask,
    attempt,
    call,
    committed,
    descend,
    each,
    failure_of,
    parallel,
    uses,
)


def run_tasks():
    """Every task but the test's own and the engine's few that last."""
    names = (task.get_coro().__qualname__ for task in asyncio.all_tasks())
    return [name for name in names if "Actor." in name or "Strands." in name]


async def test_each_actor_has_a_task_a_frozen_message_and_derived_tokens(engine, world, flow):
    world.replies["Reader"] = [uses("ChildRead", "a")]
    world.hold("a")
    await engine.start(flow(descend(), child=ask("Reader", "reader")), "")
    await world.started["a"].wait()

    line = engine.actors()
    while line[-1].children:
        [child] = line[-1].children
        line.append(child)
    assert [(actor.kind, actor.path) for actor in line] == [
        ("run", ""),
        ("workflow", "child"),
        ("agent", "child/reader"),
        ("tool", "child/reader/turn[1]/call[1]"),
    ]
    assert len({actor.task for actor in line} & asyncio.all_tasks()) == 4
    for actor in line:
        with pytest.raises(attrs.exceptions.FrozenInstanceError):
            setattr(actor.message, attrs.fields(type(actor.message))[0].name, None)
    for parent, child in pairwise(line):
        assert parent.budget in ancestors(child.budget)
        assert parent.cancellation in ancestors(child.cancellation)


def ancestors(token):
    return [token.parent, *ancestors(token.parent)] if token.parent else []


@pytest.mark.parametrize("from_elsewhere", [False, True])
@pytest.mark.parametrize(
    ("body", "held"),
    [
        (call("Read", "a"), ["a"]),
        (call("Pay", "a"), ["a"]),
        (parallel(call("Put", "a"), call("Pay", "b"), ask("Talker", "c")), ["a", "b", "Talker[1]"]),
        (ask("Reader", "reader"), ["a"]),
        (each("abc", call("Read", "read", given="item"), "concurrency 2"), ["a", "b"]),
        (attempt(call("Read", "a"), call("Pay", "never")), ["a"]),
    ],
    ids=["read", "effect", "parallel", "agent", "for", "try"],
)
async def test_cancelling_leaves_no_task(engine, world, db, flow, body, held, from_elsewhere):
    world.replies["Reader"] = [uses("Read", "a")]
    for name in held:
        world.hold(name)
    handle = await engine.start(flow(body + call("Pay", "later")), "", run_id="r")
    for name in held:
        await world.started[name].wait()
    calls = list(world.calls)
    assert run_tasks()

    async with Engine(db) as other:
        await (other if from_elsewhere else engine).cancel("r")

    assert (await failure_of(handle.result())).code == "TMAS2010"
    assert (run_tasks(), engine.actors(), world.in_flight, world.calls) == ([], [], 0, calls)
    view = await engine.show("r")
    assert view.status == "cancelled"
    assert "running" not in [item.status for item in view.attempts]


async def test_a_closed_engine_leaves_no_task_at_all(world, db, flow):
    before = asyncio.all_tasks()
    world.hold("a")
    async with world.engine(db) as engine:
        await engine.start(flow(parallel(call("Pay", "a"), call("Read", "b"))), "")
        await world.started["a"].wait()
    assert asyncio.all_tasks() == before


@pytest.mark.parametrize("error", [ValueError("bug"), SystemExit(1), asyncio.CancelledError()])
async def test_one_runs_crash_touches_no_other(engine, world, flow, error):
    workflow = flow(call("Read", "a", given="input"), "a.text")
    gate = world.hold("good")
    world.on("bad", error)
    good = await engine.start(workflow, "good")
    assert (await failure_of(engine.run(workflow, "bad"))).code == "TMAS2004"
    gate.set()
    assert await good.result() == "GOOD"


async def test_cancelling_an_await_leaves_the_run_going(engine, world, flow):
    gate = world.hold("a")
    waiter = asyncio.create_task(engine.run(flow(call("Pay", "a"), "a.text"), "", run_id="r"))
    await world.started["a"].wait()
    waiter.cancel()
    await asyncio.wait([waiter])
    gate.set()
    assert (await committed(engine, "execution.ended", "")).data["output"] == "A"


async def test_leaving_the_engine_releases_its_runs(world, db, flow):
    world.hold("b")
    async with world.engine(db) as engine:
        await engine.start(flow(call("Pay", "a") + call("Put", "b"), "b.text"), "", run_id="r")
        await world.started["b"].wait()
    async with world.engine(db) as engine:
        view = await engine.show("r")
        assert (view.status, [item.kind for item in view.pending]) == ("queued", ["worker"])
        assert await engine.resume("r") == "B"
    assert world.calls == ["a", "b", "b"]


async def test_an_effect_may_finish_while_the_engine_closes(world, db, flow):
    world.outlast("a")
    async with world.engine(db, grace=60) as engine:
        await engine.start(flow(call("Pay", "a") + call("Pay", "b")), "", run_id="r")
        await world.started["a"].wait()
    assert world.calls == ["a"]
    async with world.engine(db) as engine:
        assert await engine.resume("r") == "done"
    assert world.calls == ["a", "b"]


async def test_workers_share_submitted_runs_and_do_each_once(world, db, flow):
    workflow = flow(call("Pay", "a", given="input"), "a.text")
    names = [f"n{number}" for number in range(20)]
    async with Engine(db) as client:
        handles = [await client.submit(workflow, name) for name in names]
        assert {run.status for run in await client.runs()} == {"queued"}
        async with world.engine(db, workflows=[workflow]), world.engine(db, workflows=[workflow]):
            assert [await handle.result() for handle in handles] == [n.upper() for n in names]
    assert sorted(world.calls) == sorted(names)


async def test_a_queued_run_is_cancelled_without_its_tools(db, flow):
    async with Engine(db) as client:
        handle = await client.submit(flow(call("Pay", "a")), "", run_id="r")
        await handle.cancel()
        view = await client.show("r")
    assert (view.status, view.attempts) == ("cancelled", [])
