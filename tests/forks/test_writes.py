"""A fork repeats no effect of its source without a person's word."""

import pytest

from mas_actors import ModelReply, RunFailed, RunWaiting, ToolCall, ToolError
from support.engine_world import DECLARATIONS, ask, attempt, call, each, uses
from waits.helpers import NO, YES, pending_after

GO = 'step q { ask Bool { prompt "Go?" } save as q }'
BOSS = (
    'agent Boss { provider Model model "m" system "%s" output String tools { allow %s approve } }'
)


@pytest.mark.parametrize("tool", ["Pay", "Put"])
async def test_a_write_that_would_be_made_again_waits_for_approval(
    engine, world, flow, source, fork, tool
):
    await source(flow(call(tool, "x", given="input"), "x.text"), "ten")
    again, changed = await fork(from_path="x"), await fork(input="twenty")

    [same], [other] = again.asks, changed.asks
    assert (same.kind, same.path, same.tool, same.args) == ("approval", "x", tool, {"name": "ten"})
    assert same.reason == "this run is a fork of r, which made this very call"
    assert other.reason.endswith("made this call with other arguments")
    assert world.calls == ["ten"]

    await engine.respond(again.id, YES)
    await engine.respond(changed.id, NO)
    assert await engine.resume(again.id) == "TEN"
    with pytest.raises(RunFailed, match="a person refused"):
        await engine.resume(changed.id)
    assert world.calls == ["ten", "ten"]
    assert len({ctx.idempotency_key for ctx in world.contexts["ten"]}) == 2


@pytest.mark.parametrize(
    "edited",
    [
        call("Pay", "renamed", given='"more"'),
        call("Put", "x"),
        call("Pay", "x") + call("Pay", "twice", given='"x"'),
        call("Pay", "earlier") + call("Pay", "x"),
        ask("Payer", "payer"),
    ],
)
async def test_no_edit_disguises_a_repeat(world, flow, source, fork, edited):
    world.replies["Payer"] = [uses("Pay", "more")]
    await source(flow(call("Pay", "x")))
    forked = await fork(flow(edited))
    assert [item.kind for item in forked.asks] == ["approval"]
    assert set(forked.calls) <= {"Payer[1]"}


@pytest.mark.parametrize(("was", "now"), [("read", "effectful"), ("effectful", "read")])
async def test_a_tool_is_a_write_if_either_workflow_declares_it_one(flow, source, fork, was, now):
    def declared(effect):
        tool = "tool ChildRead { input { name: String } output { text: String }"
        return flow(call("ChildRead", "x"), declarations=f"{tool} effect {effect} }}")

    await source(declared(was))
    assert (await fork(declared(now))).asks[0].reason.endswith("this very call")


async def test_a_write_that_the_source_never_made_needs_no_approval(world, flow, source, fork):
    world.on("declined", ToolError("no"))
    await source(flow(call("Pay", "first") + call("Pay", "declined") + call("Pay", "later")))
    forked = await fork()
    assert (forked.outcome, forked.calls) == ("done", ["declined", "later"])


async def test_reused_calls_count_against_a_cap_on_calls(world, flow, source, fork):
    world.replies["Payer"] = [uses("Pay", "allowed", "one too many")]
    await source(flow(attempt(ask("Payer", "payer", "limits { tool_calls 1 }")), "outcome"))
    forked = await fork()
    assert (forked.outcome, forked.calls) == ("TMAS2009", [])


async def test_the_failed_items_of_a_batch_are_written_without_approval(world, flow, source, fork):
    def batch(items):
        item = attempt(call("Read", "got", given="item") + call("Pay", "pay", given="got.text"))
        return flow(each(items, item))

    world.on("a", ToolError("unreadable"))
    await source(batch("abc"))
    forked = await fork(only_failed=True)
    assert (forked.outcome, forked.calls) == ("done", ["a", "A"])
    # In another list, the first item may be the second one, changed.
    assert (await fork(batch("zac"), only_failed=True)).asks[0].args == {"name": "Z"}


@pytest.mark.parametrize(
    ("edited", "unasked"),
    [("Abc", ["A"]), ("zAcb", ["Z", "A"]), ("Bac", []), ("Ac", [])],
    ids=["corrected", "added-and-reordered", "a-paid-item-changed", "a-paid-item-gone"],
)
async def test_a_corrected_batch_asks_only_if_an_item_that_was_written_may_have_changed(
    mail, world, source, fork, edited, unasked
):
    item = attempt(call("Read", "got", given="item") + call("Pay", "pay", given='got.text + "!"'))
    batch = f"""{DECLARATIONS} schema Batch {{ names: List<String> }}
        workflow Main {{ input Batch output String
        for item in input.names max 9 concurrency 1 {{ {item} yield item save as items }}
        finish with "done" }}"""
    world.on("a", ToolError("unreadable"))
    world.on("B", lambda: {"text": "more"})
    await source(mail(batch), {"names": list("abc")})
    forked = await fork(input={"names": list(edited)}, only_failed=True)
    assert [name[:-1] for name in forked.calls if name.endswith("!")] == unasked
    assert isinstance(forked.outcome, RunWaiting) == (not unasked)


async def test_a_write_that_a_catch_made_up_for_waits_for_approval(world, flow, source, fork):
    steps = call("Read", "got", given="item") + call("Pay", "card", given="got.text")
    world.on("a", ToolError("unreadable"))
    world.on("B", ToolError("declined"))
    await source(flow(each("ab", attempt(steps, call("Put", "bank", given='item + "!"')))))
    forked = await fork(only_failed=True)
    assert forked.calls == ["a", "A"]
    assert forked.asks[0].reason.endswith("called `Put` instead when a write here failed")


async def test_an_idempotent_call_that_may_have_acted_goes_on_with_its_key(
    world, flow, source, fork
):
    world.on("x", TimeoutError(), TimeoutError())
    await source(flow(attempt(call("Put", "x", given="input")), "outcome"), "x")
    kept = await fork()
    second = await fork(source=kept.id, only_failed=True)
    assert (await fork(source=second.id, only_failed=True)).outcome == "passed"
    assert len(world.calls) == 3
    assert len({ctx.idempotency_key for ctx in world.contexts["x"]}) == 1
    assert (await fork(input="y")).asks[0].args == {"name": "y"}


async def test_resolutions_count_though_the_source_was_never_resumed(
    engine, world, flow, source, fork
):
    async def resolved(run_id, **how):
        world.on("x", ConnectionError())
        with pytest.raises(RunFailed):
            await engine.run(flow(call("Pay", "x"), "x.text"), "", run_id=run_id)
        await engine.resolve(run_id, **how)
        return await fork(source=run_id)

    forked = await resolved("paid", output={"text": "looked up"})
    assert (forked.outcome, forked.calls) == ("looked up", [])
    assert (await resolved("unpaid", retry=True)).calls == ["x"]
    assert (await resolved("unknown", fail=True)).asks[0].reason.endswith("this very call")


async def test_a_fork_of_a_fork_knows_the_writes_that_it_never_reached(flow, source, fork):
    paying = flow(call("Pay", "x"))
    await source(paying)
    idle = await fork(flow(call("Read", "other")))
    further = await fork(source=idle.id)
    assert (await fork(paying, source=further.id)).asks[0].tool == "Pay"


async def test_a_fork_whose_source_is_pruned_reuses_nothing_and_still_asks(
    engine, world, flow, source, fork
):
    body = call("Read", "look") + call("Pay", "x")
    await source(flow(body))
    forked = await fork(flow(GO + body))
    assert await engine.prune("0s") == 1
    await engine.respond(forked.id, True)
    with pytest.raises(RunWaiting, match="approval at x"):
        await engine.resume(forked.id)
    assert world.calls == ["look", "x", "look"]
    assert "warning" in [event.kind async for event in engine.events(forked.id)]


async def test_an_approval_is_reused_only_with_its_calls_result(engine, world, flow, source, fork):
    def written(system):
        return flow(ask("Boss", "boss"), "boss", BOSS % (system, "Pay"))

    world.replies["Boss"] = [uses("Pay", "paid", "declined", "refused")]
    world.on("declined", ToolError("no"))
    for item, answer in zip((await source(written("Old."))).pending, (YES, YES, NO), strict=True):
        await engine.respond("r", answer, item.path)
    await engine.resume("r")

    forked = await fork(written("New."))
    assert (forked.outcome, forked.calls) == ("answer", ["Boss[1]", "Boss[2]"])
    forked = await fork(only_failed=True)
    assert [item.args["name"] for item in forked.asks] == ["declined", "refused"]

    forked = await fork(from_path="boss/turn[1]/call[1]")
    assert forked.asks[0].reason.endswith("this very call")
    for item in forked.asks:
        await engine.respond(forked.id, YES, item.path)
    assert await engine.resume(forked.id) == "answer"
    assert world.calls.count("paid") == 2


async def test_the_approval_of_a_delegation_is_asked_for_again(engine, world, flow, source, fork):
    world.replies["Boss"] = [ModelReply(tool_calls=(ToolCall("Talker", '{"input": "hello"}'),))]
    await source(flow(ask("Boss", "boss"), "boss", BOSS % ("Lead.", "agent Talker")))
    await engine.respond("r", YES)
    await engine.resume("r")
    assert (await fork()).asks[0].tool == "Talker"


async def test_a_reused_answer_lets_no_other_write_through(engine, world, flow, source, fork):
    world.on("ten", ToolError("no funds"))
    await source(flow(GO + call("Pay", "x", given="input")), "ten")
    await engine.respond("r", True)
    with pytest.raises(RunFailed):
        await engine.resume("r")
    assert "was given the answers" in (await fork(input="million")).asks[0].reason
    assert (await fork()).calls == ["ten"]


async def test_a_write_that_was_declined_each_time_can_be_corrected(world, flow, source, fork):
    world.on("typo", ToolError("no"), ToolError("no"))
    await source(flow(call("Put", "x", "retry 1", "input")), "typo")
    assert world.calls == ["typo", "typo"]
    assert (await fork(input="right")).calls == ["right"]


async def test_an_unfinished_call_keeps_its_key_where_an_edit_has_moved_it(
    world, flow, source, fork
):
    world.on("x", TimeoutError())
    await source(flow(attempt(call("Put", "x"))))
    moved = await fork(flow(attempt(call("Put", "renamed", given='"x"'))))
    assert (await fork(source=moved.id, only_failed=True)).calls == ["x"]
    assert len({ctx.idempotency_key for ctx in world.contexts["x"]}) == 1


async def test_a_failed_idempotent_call_can_be_wrapped_in_a_try(world, flow, source, fork):
    world.on("x", TimeoutError())
    await source(flow(call("Put", "x")))
    assert (await fork(flow(attempt(call("Put", "x")), "outcome"))).outcome == "passed"
    assert len({ctx.idempotency_key for ctx in world.contexts["x"]}) == 1


async def test_a_write_made_on_a_resume_hides_none_of_an_earlier_source(
    engine, world, flow, source, fork
):
    world.on("x", ToolError("no"))
    await source(flow(attempt(call("Pay", "x")) + call("Pay", "y")))
    second = await fork(flow(call("Pay", "x")))
    with pytest.raises(RunWaiting):
        await engine.resume(second.id)
    await engine.respond(second.id, YES)
    await engine.resume(second.id)
    third = await fork(flow(call("Pay", "x") + call("Pay", "y")), source=second.id)
    assert third.asks[0].args == {"name": "y"}


async def test_forking_twice_does_not_launder_an_answer(engine, flow, source, fork):
    await source(flow(GO))
    await engine.respond("r", True)
    await engine.resume("r")
    second = await fork(flow(GO + call("Pay", "million")))
    await engine.cancel(second.id)
    assert "was given the answers" in (await fork(source=second.id)).asks[0].reason


@pytest.mark.parametrize("wait", ['ask Bool { prompt "Go?" }', 'receive Bool { signal "go" }'])
async def test_an_item_does_not_take_the_answer_that_was_given_for_another(
    engine, world, flow, source, fork, wait
):
    steps = call("Read", "got", given="item") + f"step go {{ {wait} save as go }}"
    world.on("a", ToolError("unreadable"))
    await source(flow(each("ab", attempt(steps + call("Pay", "pay", given="got.text")))))
    await (engine.signal("r", "go", True) if "signal" in wait else engine.respond("r", True))
    await engine.resume("r")
    forked = await fork(only_failed=True)
    assert ([item.path for item in forked.asks], forked.calls) == (["for-1[0]/try-1/go"], ["a"])


async def test_a_write_that_one_fork_made_is_not_made_again_by_another_or_by_the_source(
    engine, world, flow, source, fork
):
    world.on("a", ToolError("not today"))
    await source(flow(call("Read", "a") + call("Pay", "x")))
    first, second = await fork(), await fork()
    assert (first.outcome, [item.kind for item in second.asks]) == ("done", ["approval"])
    with pytest.raises(RunFailed, match=f"a write made by run {first.id}"):
        await engine.resume("r")
    assert world.calls.count("x") == 1


@pytest.mark.parametrize("payer", ["the source", "another fork"])
async def test_a_fork_does_not_repeat_a_write_that_was_made_after_it_began(
    engine, world, flow, source, fork, payer
):
    world.on("x", ToolError("declined"), ToolError("declined"))
    await source(flow(call("Pay", "x")))
    failed = await fork()
    waiting = await fork(flow(GO + call("Pay", "x")))
    await (engine.resume("r") if payer == "the source" else fork())
    assert world.calls == ["x"] * 3

    with pytest.raises(RunFailed, match="could repeat a write"):
        await engine.resume(failed.id)
    assert (await fork(source=failed.id)).asks[0].tool == "Pay"
    await engine.respond(waiting.id, True)
    if payer == "the source":
        assert await engine.resume(waiting.id) == "done"  # It reuses that payment.
    else:
        assert (await pending_after(engine.resume(waiting.id)))[0].tool == "Pay"
    assert world.calls == ["x"] * 3


async def test_forks_that_wrote_nothing_hinder_no_resume(engine, world, flow, source, fork):
    world.on("a", *[ToolError("not today")] * 2)
    await source(flow(call("Pay", "x") + call("Read", "a")))
    forked = await fork()
    assert [await engine.resume(run_id) for run_id in ("r", forked.id)] == ["done", "done"]
    assert world.calls.count("x") == 1
