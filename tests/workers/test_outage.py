import asyncio

import pytest

from mas_actors import Engine
from support.engine_world import call, program
from support.polling import eventually


@pytest.fixture
def db(cluster):
    return cluster.emptied()


async def test_a_database_restart_fails_no_run_and_moves_none(db, cluster, mail, world, caplog):
    workflow = mail(program(call("Pay", "first") + "sleep 10ms\n" + call("Pay", "second")))
    gate = world.hold("first")
    async with world.engine(db) as owner, world.engine(db, workflows=[workflow]):
        handle = await owner.start(workflow, "", run_id="r")
        await world.started["first"].wait()
        await asyncio.to_thread(cluster.stop)
        try:
            gate.set()
            await eventually(lambda: "runs wait until the database is back" in caplog.text)
        finally:
            await asyncio.to_thread(cluster.start)
        assert await handle.result() == "done"
    async with Engine(db) as reader:
        assert {attempt.status for attempt in (await reader.show("r")).attempts} == {"completed"}
    assert world.calls == ["first", "second"]
