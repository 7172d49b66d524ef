"""Nothing that goes wrong with one run may leave it, or others, stuck unseen."""

import sqlite3
from contextlib import closing

import pytest

from mas_actors import Engine, RunWaiting, StoreError
from support.engine_store import faulty
from support.engine_world import call, failure_of
from support.polling import eventually, reaches


async def test_a_damaged_run_does_not_starve_the_queue_behind_it(world, tmp_path, flow):
    db = tmp_path / "damaged.db"
    workflow = flow(call("Read", "a"))
    async with Engine(db) as client:
        await client.submit(workflow, "")
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute("UPDATE pages SET body = ?", (b"damaged",))
        healthy = await client.submit(workflow, "")
        async with world.engine(db, workflows=[workflow]):
            assert await healthy.result() == "done"


async def test_a_run_whose_write_was_refused_is_taken_up_again(world, db, flow):
    async def refuse_once(events):
        if "tool.completed" in [event.kind for event in events]:
            store.before = None
            raise StoreError("refused")

    workflow = flow(call("Put", "a"))
    async with Engine(db) as client, faulty(db) as store:
        store.before = refuse_once
        handle = await client.submit(workflow, "")
        async with world.engine(store, workflows=[workflow]):
            assert await handle.result() == "done"
    assert world.calls == ["a", "a"]


async def test_a_top_up_of_a_running_run_is_refused(engine, world, flow):
    world.hold("a")
    await engine.start(flow(call("Put", "a")), "", run_id="r")
    assert (await failure_of(engine.restart("r", limits={"tool_calls": 2}))).code == "TMAS2003"


async def test_a_passing_fault_in_a_workers_duty_stops_no_run(world, db, flow):
    async def out_of_files():
        store.claims.owners = owners
        raise OSError("too many open files")

    workflow, gate = flow(call("Pay", "a")), world.hold("a")
    async with faulty(db) as store:
        owners, store.claims.owners = store.claims.owners, out_of_files
        async with world.engine(store, workflows=[workflow]) as engine:
            handle = await engine.submit(workflow, "")
            await eventually(lambda: store.claims.owners is owners)
            gate.set()
            assert await handle.result() == "done"


async def test_a_run_behind_one_that_waits_for_a_person_says_so(engine, flow):
    workflow = flow('exclusive input step q { ask Bool { prompt "?" } save as q }')
    for run_id in ("first", "second"):
        with pytest.raises(RunWaiting) as waiting:
            await engine.run(workflow, "key", run_id=run_id)
    assert "exclusive key" in waiting.value.pending[0].reason


async def test_a_cancellation_that_is_not_awaited_needs_no_worker(engine, flow):
    await engine.submit(flow(call("Pay", "a")), "", run_id="r")
    await engine.cancel("r", wait=False)
    await reaches(engine, "r", "cancelled")


async def test_a_requeued_run_is_left_for_a_worker(engine, world, db, flow):
    workflow = flow(call("Put", "a"))
    world.on("a", RuntimeError("once"))
    await failure_of(engine.run(workflow, "", run_id="r"))
    await engine.requeue("r")
    assert [item.kind for item in (await engine.show("r")).pending] == ["worker"]
    async with world.engine(db, workflows=[workflow]):
        assert await engine.handle("r").result() == "done"
