"""What a fork takes from its source, and what it does again."""

import pytest

from mas_actors import ModelError, ModelReply, RunFailed, ToolError, Usage
from support.engine_world import ask, attempt, call, descend, each, loop, parallel, uses


def agent(name="Writer", system="Write.", more="output String"):
    return f'agent {name} {{ provider Model model "m" system "{system}" {more} }}'


LONG = (
    loop(12, call("Read", "look", given='f"look{n}"') + call("Pay", "pay", given='f"pay{n}"'))
    + ask("Payer", "payer")
    + descend()
    + parallel(call("Put", "left"), ask("Talker", "talker"))
    + each("wxyz", ask("Talker", "one", "context { item }"), "concurrency 2")
    + attempt(call("Pay", "declined"), call("Pay", "instead"))
    + call("Put", "flaky", "retry 1")
    + ask("Writer", "last", "context { payer, items }")
)


async def test_editing_the_last_prompt_of_forty_calls_costs_one(engine, world, flow, source, fork):
    def written(system):
        return flow(LONG, "last", agent(system=system), child=call("Pay", "inner"))

    world.replies["Payer"] = [uses("Pay", "a", "b"), ModelReply("paid", usage=Usage(7, 3, "0.25"))]
    world.on("declined", ToolError("no"))
    world.on("flaky", ValueError("once"))
    await source(written("Write."))
    assert len(world.calls) == 40

    world.replies["Writer"] = [ModelReply("shorter")]
    forked = await fork(written("Write less."))

    assert (forked.outcome, forked.calls) == ("shorter", ["Writer[1]"])
    view = await engine.show(forked.id)
    assert (view.spend.model_calls, view.spend.tool_calls, view.spend.cost) == (1, 0, "0")
    saved = view.spend.saved
    assert (saved.model_calls, saved.tool_calls, saved.cost) == (7, 32, "0.25")
    assert saved.tokens > 10
    assert sum(attempt.reused for attempt in view.attempts) == 38
    assert [run.id for run in await engine.runs(labels={"forked_from": "r"})] == [forked.id]
    assert (await engine.show("r")).output == "answer"
    assert (await fork(source=forked.id)).calls == []


@pytest.mark.parametrize(
    ("edited", "calls"),
    [
        (agent(system="Other."), 1),
        (agent(more="output String temperature 0.5"), 1),
        (agent(more="output String tools { allow Read }"), 1),
        (agent().replace('"m"', '"n"'), 1),
        (agent(more="output String limits { model_calls 3 }"), 0),
        ("/// A description that no model is sent.\n" + agent(), 0),
    ],
)
async def test_an_agent_is_asked_again_if_its_request_would_differ(
    flow, source, fork, edited, calls
):
    await source(flow(ask("Writer", "w"), "w", agent()))
    assert len((await fork(flow(ask("Writer", "w"), "w", edited))).calls) == calls


async def test_other_input_reaches_only_what_depends_on_it(world, flow, source, fork):
    body = call("Read", "fixed") + call("Read", "own", given="input")
    workflow = flow(body + ask("Talker", "a", "context { own }") + ask("Talker", "b"), "own.text")
    await source(workflow, "first")
    forked = await fork(input="second")
    assert (forked.outcome, forked.calls) == ("SECOND", ["second", "Talker[1]"])


async def test_a_long_prompt_is_compared_whole(flow, source, fork):
    await source(flow(ask("Talker", "a", "context { input }")), "x" * 5000 + "a")
    assert (await fork(input="x" * 5000 + "b")).calls == ["Talker[1]"]


async def test_an_agent_goes_its_own_way_from_the_first_result_that_differs(
    world, flow, source, fork
):
    def declared(output):
        return f"""tool ChildRead {{ input {{ name: String }} output {{ {output} }} effect read }}
            {agent(more="output String tools { allow Read allow ChildRead }")}"""

    world.replies["Writer"] = [uses("Read", "a"), uses("ChildRead", "b"), uses("Read", "c")]
    await source(flow(ask("Writer", "w"), "w", declared("text: String")))
    edited = flow(ask("Writer", "w"), "w", declared("text: String  note: String optional"))
    assert (await fork(edited)).calls == ["b"]
    world.on("b", lambda: {"text": "changed"})
    assert (await fork(edited)).calls == ["b", "Writer[3]", "Writer[4]"]


async def test_a_result_that_breaks_a_new_contract_is_not_reused(flow, source, fork):
    def with_contract(contract):
        tool = "tool ChildRead { input { name: String } output { text: String } effect read"
        return flow(call("ChildRead", "a"), declarations=f"{tool} {contract} }}")

    await source(with_contract(""))
    assert (await fork(with_contract('require output { output.text == "A" }'))).calls == []
    forked = await fork(with_contract('require output { output.text == "B" }'))
    assert (forked.calls, forked.outcome.code) == (["a"], "TMAS2004")


async def test_calls_are_found_where_an_edit_has_moved_them(flow, source, fork):
    def reading(items):
        return each(items, call("Read", "one", given="item"), result="one.text")

    await source(flow(reading("bc") + call("Pay", "old", given='"bill"'), 'join(items, "")'))
    edited = reading("acb") + attempt(call("Pay", "renamed", given='"bill"'))
    forked = await fork(flow(edited, 'join(items, "")'))
    assert (forked.outcome, forked.calls) == ("ACB", ["a"])


async def test_each_recorded_call_is_used_once_and_by_its_own_step(world, flow, source, fork):
    world.on("x", *(lambda n=n: {"text": f"{n}"} for n in range(1, 6)))
    polls = call("Read", "poll", given='"x"')
    await source(flow(each("ab", polls, result="poll.text")))
    edited = call("Read", "new", given='"x"') + each("abc", polls, result="poll.text")
    assert (await fork(flow(edited, 'new.text + join(items, "")'))).outcome == "3124"


async def test_from_keeps_all_before_and_nothing_after(world, flow, source, fork):
    def written(system):
        reader = agent(system=system, more="output String tools { allow Read }")
        first = ask("Writer", "first", f'context {{ tone: "{system}" }}')
        return flow(first + call("Read", "x") + ask("Writer", "w") + call("Read", "y"), "w", reader)

    world.replies["Writer"] = [uses("Read", "a"), uses("Read", "b")]
    await source(written("Old."))
    forked = await fork(written("New."), from_path="w/turn[2]")
    assert forked.calls == ["Writer[2]", "b", "Writer[3]", "y"]
    assert world.requests[-1].system.startswith("New.")
    assert (await fork(from_path="x")).calls[:2] == ["x", "Writer[1]"]


async def test_from_gives_other_input_nothing_that_was_about_the_old(flow, source, fork):
    body = call("Read", "x", given="input") + ask("Talker", "t", "context { x }")
    await source(flow(body + call("Read", "y")), "ann")
    assert (await fork(input="bob", from_path="y")).calls == ["bob", "Talker[1]", "y"]


async def test_a_turn_kept_under_a_new_prompt_brings_no_reasoning_or_token_count(
    world, flow, source, fork
):
    def written(system):
        return flow(
            ask("Writer", "w"), "w", agent("Writer", system, "output String tools { allow Read }")
        )

    world.replies["Writer"] = [ModelReply("", uses("Read", "a").tool_calls, Usage(5, 5), "signed")]
    await source(written("Old."))
    await fork(from_path="w/turn[2]")
    assert world.requests[-1].messages[1].opaque == "signed"
    await fork(written("New."), from_path="w/turn[2]")
    assert world.requests[-1].messages[1].opaque is None


async def test_a_caught_failure_is_kept_and_an_uncaught_one_is_tried_again(
    world, flow, source, fork
):
    caught = each("ab", attempt(call("Read", "x", "retry 1", "item")), result="outcome")
    body = caught + "try { " + ask("Talker", "t") + "} catch e {}" + call("Read", "last")
    world.on("b", ValueError("once"), ValueError("twice"))
    world.on("Talker[1]", ModelError("down"))
    world.on("last", ValueError("fatal"))
    assert isinstance(await source(flow(body, 'join(items, " ")')), RunFailed)

    forked = await fork()
    assert (forked.outcome, forked.calls) == ("passed TMAS2004", ["last"])
    forked = await fork(only_failed=True)
    assert (forked.outcome, forked.calls) == ("passed passed", ["b", "Talker[1]", "last"])


async def test_a_kept_failure_that_is_no_longer_caught_yields_to_a_resume(
    engine, world, flow, source, fork
):
    world.on("x", ToolError("no"))
    world.on("Talker[1]", ModelError("down"))
    await source(flow(attempt(call("Pay", "x")) + "try { " + ask("Talker", "t") + "} catch e {}"))
    forked = await fork(flow(call("Pay", "x") + ask("Talker", "t"), "t"))
    assert (forked.outcome.message, forked.calls) == ("no", [])
    with pytest.raises(RunFailed, match="down"):
        await engine.resume(forked.id)
    assert await engine.resume(forked.id) == "answer"


async def test_only_failed_keeps_successes_under_a_new_prompt_but_not_new_inputs(
    world, flow, source, fork
):
    def written(system):
        counter = agent("Counter", system, "output Int")
        item = attempt(ask("Counter", "n", "context { item }"))
        body = each("abc", item, result="outcome") + ask("Talker", "t", "context { items }")
        return flow(body, 'join(items, " ")', counter)

    async def complete(request):
        world.calls.append(f"{request.agent} {request.messages[0].text[-1]}")
        is_bad = request.messages[0].text.endswith("b") and request.system.startswith("Old.")
        return ModelReply("none" if is_bad else "1")

    world.complete = complete
    assert await source(written("Old.")) == "passed TMAS2004 passed"
    assert (await fork()).calls == []
    assert (await fork(only_failed=True)).calls == ["Counter b"] * 3
    forked = await fork(written("New."), only_failed=True)
    assert (forked.outcome, forked.calls) == ("passed passed passed", ["Counter b", "Talker ]"])


async def test_an_agent_that_needed_a_resume_to_answer_is_reused_whole(
    engine, world, flow, source, fork
):
    world.replies["Counter"] = [ModelReply("no")] * 4 + [ModelReply("7")]
    await source(flow(ask("Counter", "n"), 'f"{n}"', agent("Counter", more="output Int")))
    assert await engine.resume("r") == "7"
    forked = await fork()
    assert (forked.outcome, forked.calls) == ("7", [])


async def test_answers_signals_and_timers_are_reused_until_the_question_changes(
    engine, flow, source, fork
):
    def asking(prompt):
        racing = """race {
            branch { step s { receive String { signal "go" } save as s } let won = s }
            branch { sleep 7d let won = "nobody" } }"""
        question = f'step q {{ ask String {{ prompt "{prompt}" }} save as q }}'
        return flow(f"sleep 10ms {question} {racing}", "q + won")

    await source(asking("Why?"))
    await engine.respond("r", "because")
    await engine.signal("r", "go", "!")
    await engine.resume("r")
    forked = await fork()
    assert forked.outcome == "because!"
    assert (await engine.spend(forked.id)).saved.waits == 3
    assert [item.prompt for item in (await fork(asking("How?"))).asks] == ["How?"]


async def test_memory_is_read_as_the_source_read_it_and_gains_nothing_twice(
    engine, world, flow, source, fork
):
    def chat(system):
        step = ask("Writer", "w", 'context { input } memory if input == "bob" then "b" else "a"')
        return flow(step, "w", agent(system=system))

    def heard():
        return [message.text for message in world.requests[-1].messages][::2]

    await engine.run(chat("Old."), "first")
    await source(chat("Old."), "second")
    assert (await fork()).calls == []
    forked = await fork(chat("New."), from_path="w")
    assert heard() == ["input: first", "input: second"]
    await fork(chat("Newer."), source=forked.id)
    await fork(input="bob")
    assert heard() == ["input: bob"]
    await engine.run(chat("Old."), "third")
    assert heard() == ["input: first", "input: second", "input: third"]
    assert await engine.forget("b") == 1


async def test_from_gives_an_item_no_other_items_answer(world, flow, source, fork):
    def batch(items):
        return flow(each(items, ask("Talker", "t", "context { item }")) + call("Read", "last"))

    await source(batch("ab"))
    assert (await fork(batch("zab"), from_path="last")).calls == ["Talker[1]", "last"]
    assert world.requests[-1].messages[0].text == "item: z"


async def test_a_signal_is_not_reused_for_other_input(engine, flow, source, fork):
    await source(flow('step kg { receive String { signal "weighed" } save as kg }', "kg"), "pin")
    await engine.signal("r", "weighed", "0.001")
    await engine.resume("r")
    assert (await fork(input="piano")).asks[0].signal == "weighed"


async def test_a_comment_on_a_tools_type_changes_nothing(flow, source, fork):
    def declared(comment):
        tool = f"tool ChildPay {{ input {{ name: String }} output {{\n{comment}\ntext: String }} }}"
        return flow(call("ChildPay", "x"), declarations=tool)

    await source(declared(""))
    assert (await fork(declared("/// The receipt."))).outcome == "done"


@pytest.mark.parametrize(
    ("on_tool", "on_step", "calls"),
    [("", "", []), ('require output { output.text != "" }', "", ["x"]), ("", "timeout 9s", ["x"])],
)
async def test_a_caught_failure_is_not_kept_under_other_bounds(
    world, flow, source, fork, on_tool, on_step, calls
):
    def written(on_tool, on_step, other):
        tool = "tool ChildRead { input { name: String } output { text: String } effect read"
        body = attempt(call("ChildRead", "x", on_step)) + call("Read", "y", other)
        return flow(body, declarations=f"{tool} {on_tool} }}")

    world.on("x", ValueError())
    await source(written("", "", ""))
    assert (await fork(written(on_tool, on_step, "retry 1"))).calls == calls


async def test_an_answer_that_a_cap_forced_is_not_kept_once_that_is_raised(
    world, flow, source, fork
):
    def capped(calls):
        reader = agent(more="output String on_limit answer tools { allow Read }")
        return flow(ask("Writer", "w", f"limits {{ tool_calls {calls} }}"), "w", reader)

    world.replies["Writer"] = [uses("Read", "a")]
    await source(capped(1))
    assert (await fork()).calls == []
    assert (await fork(capped(5))).calls == ["Writer[2]"]
    assert world.requests[-1].tools
