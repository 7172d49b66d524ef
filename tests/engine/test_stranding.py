"""Nothing that goes wrong with one run may leave it, or others, stuck unseen."""

import sqlite3
from contextlib import closing

from mas_actors import Engine, StoreError
from support.engine_store import faulty
from support.engine_world import call, failure_of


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
