from support.engine_store import faulty
from support.engine_world import call, failure_of


async def test_a_second_top_up_keeps_the_first(engine, flow):
    workflow = flow(
        "limits { tool_calls 1 activations 2 }" + "".join(call("Put", n) for n in "abc")
    )
    await failure_of(engine.run(workflow, "", run_id="r"))
    await engine.requeue("r", limits={"tool_calls": 3})
    await engine.requeue("r", limits={"activations": 3})
    assert await engine.resume("r") == "done"


async def test_a_top_up_that_races_a_claim_is_kept_for_the_next(engine, world, db, flow):
    workflow = flow("limits { tool_calls 1 }" + call("Put", "a") + call("Put", "b"))
    await engine.submit(workflow, "", run_id="r")

    async def top_up(events):
        store.before = None
        await engine.requeue("r", limits={"tool_calls": 2})

    async with faulty(db) as store, world.engine(store) as other:
        store.before = top_up
        await failure_of(other.resume("r"))
    assert await engine.resume("r") == "done"
