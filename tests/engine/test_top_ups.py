from support.engine_world import call, failure_of


async def test_a_second_top_up_keeps_the_first(engine, flow):
    workflow = flow(
        "limits { tool_calls 1 activations 2 }" + "".join(call("Put", n) for n in "abc")
    )
    await failure_of(engine.run(workflow, "", run_id="r"))
    await engine.requeue("r", limits={"tool_calls": 3})
    await engine.requeue("r", limits={"activations": 3})
    assert await engine.resume("r") == "done"
