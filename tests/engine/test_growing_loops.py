"""A loop that gathers its results carries a value that grows with every iteration."""

import pytest

from support.engine_store import Crash, faulty
from support.engine_world import call

NOTE = "x" * 2000


@pytest.fixture
def gathering(flow):
    def for_iterations(count):
        body = f"""loop gather {{ params {{ notes: List<String> = [] }} output Int max {count}
            {call("Put", "a", given='f"{len(notes)} {input}"')}
            if len(notes) + 1 == {count} {{ break len(notes) + 1 }}
            continue {{ notes: notes + [a.text] }}
            save as gathered }}"""
        return flow(body, 'f"{gathered}"')

    return for_iterations


async def test_twice_the_iterations_take_about_twice_the_bytes(world, db, gathering):
    sizes = []
    for count in (60, 120):
        async with faulty(db) as store, world.engine(store) as engine:
            assert await engine.run(gathering(count), NOTE) == str(count)
            sizes.append(store.bytes_written)
    assert sizes[1] < 2.5 * sizes[0]


async def test_it_resumes_between_checkpoints_and_repeats_nothing(world, db, gathering):
    workflow = gathering(30)
    for iteration in (2, 3, 11, 27):
        async with faulty(db) as store, world.engine(store) as engine:
            store.crash_after("tool.completed", f"gather[{iteration}]/a")
            with pytest.raises(Crash):
                await engine.run(workflow, NOTE, run_id="r")
    async with world.engine(db) as engine:
        assert await engine.resume("r") == "30"
        events = [event async for event in engine.events("r") if event.kind == "loop.iteration"]
    assert [event.data["iteration"] for event in events] == list(range(1, 31))
    assert [int(name.split()[0]) for name in world.calls] == list(range(30))
