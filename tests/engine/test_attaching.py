"""Finding a run again: attaching, resuming, following and showing it."""

import pytest

from mas_actors import Engine, ModelError, ToolError
from support.engine_world import ask, attempt, call, failure_of, uses


async def test_the_same_id_attaches_while_running_and_after(engine, world, flow):
    workflow, gate = flow(call("Pay", "a"), "a.text"), world.hold("a")
    handles = [await engine.start(workflow, "in", run_id="r") for _ in range(2)]
    gate.set()
    assert [await handle.result() for handle in handles] == ["A", "A"]
    assert await engine.run(flow(call("Pay", "edited")), "in", run_id="r") == "A"
    assert world.calls == ["a"]


async def test_other_input_or_another_workflow_is_refused(engine, world, flow, mail):
    workflow = flow(call("Read", "a"))
    other = mail("workflow Other { input String output String finish with input }")
    await engine.run(workflow, "in", run_id="r")
    for start in (engine.run, engine.submit):
        assert (await failure_of(start(workflow, "other", run_id="r"))).code == "TMAS2001"
        assert (await failure_of(start(other, "in", run_id="r"))).code == "TMAS2001"
    assert world.calls == ["a"]


async def test_a_failed_run_stays_failed_until_resumed(engine, world, flow):
    world.on("caught", ToolError("first"))
    world.on("b", ToolError("second"))
    workflow = flow(attempt(call("Pay", "caught")) + call("Pay", "a") + call("Pay", "b"), "outcome")
    for _ in range(2):
        failure = await failure_of(engine.run(workflow, "", run_id="r"))
        assert (failure.code, failure.message, failure.path) == ("TMAS2004", "second", "b")
    assert await engine.resume("r") == "TMAS2004"
    assert world.calls == ["caught", "a", "b", "b"]
    assert (await engine.show("r")).error is None


async def test_a_failed_model_call_repeats_no_payment(engine, world, flow):
    world.replies["Payer"] = [uses("Pay", "a")]
    world.on("Payer[2]", ModelError("busy", retry_after=0), ModelError("down"))
    await failure_of(engine.run(flow(ask("Payer", "payer")), "", run_id="r"))
    assert await engine.resume("r") == "done"
    assert world.calls == ["Payer[1]", "a", *["Payer[2]"] * 3]


@pytest.mark.parametrize("operation", ["show", "resume", "cancel"])
async def test_an_unknown_run_is_refused(engine, operation):
    assert (await failure_of(getattr(engine, operation)("nobody"))).code == "TMAS2002"


async def test_events_stream_while_the_run_goes_and_from_any_number(engine, world, db, flow):
    gate = world.hold("b")
    await engine.start(flow(call("Pay", "a") + call("Read", "b")), "", run_id="r")
    streamed = []
    async with Engine(db) as reader:
        async for event in reader.events("r", follow=True):
            streamed.append(event)
            if (event.kind, event.path) == ("tool.started", "b"):
                gate.set()
        for after in range(len(streamed) + 2):
            assert [event async for event in reader.events("r", after=after)] == streamed[after:]
    step = ["activation.started", "tool.started", "tool.completed", "activation.confirmed"]
    kinds = ["execution.created", "execution.started", *step, *step, "execution.ended"]
    assert [(event.seq, event.kind) for event in streamed] == list(enumerate(kinds, 1))


async def test_show_lists_spend_and_attempts(engine, world, flow):
    world.replies["Reader"] = [uses("Read", "a")]
    world.on("b", ValueError("once"))
    await engine.run(flow(ask("Reader", "reader") + call("Put", "b", "retry 1")), "", run_id="r")
    view = await engine.show("r")
    assert (view.status, view.output, view.pending) == ("completed", "done", [])
    assert (view.spend.model_calls, view.spend.tool_calls, view.spend.activations) == (2, 3, 2)
    assert [(item.path, item.kind, item.status) for item in view.attempts] == [
        ("reader", "agent", "completed"),
        ("reader/turn[1]", "model", "completed"),
        ("reader/turn[1]/call[1]", "tool", "completed"),
        ("reader/turn[2]", "model", "completed"),
        ("b", "tool", "failed"),
        ("b", "tool", "completed"),
    ]


async def test_filters_and_ids_are_matched_literally(engine, flow):
    odd = "x' OR '1'='1"
    await engine.run(flow(""), "", run_id=odd)
    assert await engine.runs(workflow=odd) == []
    assert (await failure_of(engine.runs(status=odd))).code == "TMAS2004"
    assert [run.id for run in await engine.runs(workflow="Main", status="completed")] == [odd]


async def test_attaching_adds_labels_and_refuses_to_change_one(engine, flow):
    await engine.run(flow(""), "", run_id="r", labels={"shop": "a"})
    await engine.submit(flow(""), "", run_id="r", labels={"customer": "c1"})
    changing = engine.run(flow(""), "", run_id="r", labels={"customer": "c2"})
    assert (await failure_of(changing)).code == "TMAS2001"
    assert (await engine.show("r")).labels == {"shop": "a", "customer": "c1"}
