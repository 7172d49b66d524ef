"""`history` and `on_limit answer`."""

import json

import pytest

from mas_actors import Agent, Engine, ModelReply, RunFailed, ToolCall, Usage, UserMessage, workflow
from support.clients import Model, calling, results_in, said_by_user


def size_of(request):
    texts = [request.system]
    for message in request.messages:
        texts += [getattr(message, "text", ""), getattr(message, "content", "")]
        texts += [call.name + call.arguments for call in getattr(message, "tool_calls", ())]
    return len("".join(texts))


def looking(turns, size):
    look = calling("Look", json.dumps({"size": size}))
    model = Model(lambda _: "ok" if len(model.requests) > turns else look)
    return model


@pytest.mark.parametrize(("history", "keeps_every_call"), [(30000, True), (4000, False)])
async def test_150_turns_stay_within_history(solo, engine_with, history, keeps_every_call):
    model = looking(150, 900)
    workflow = solo(f"history {history} limits {{ model_calls 200 tool_calls 200 }}")
    async with engine_with(model) as engine:
        assert await engine.run(workflow, "the task") == "ok"
    for request in model.requests[1:]:
        assert size_of(request) <= history
        assert request.messages[0] == UserMessage("input: the task")
        assert len(json.loads(results_in(request)[-1])) == 900
    assert (len(results_in(model.requests[-1])) == 150) == keeps_every_call
    assert "elided" in results_in(model.requests[-1])[0] or not keeps_every_call


async def test_the_start_of_the_prompt_seldom_changes_and_edits_are_told(solo, engine_with):
    model = looking(100, 600)
    async with engine_with(model) as engine:
        await engine.run(solo("history 30000 limits { model_calls 200 tool_calls 200 }"), "go")
    edits = 0
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        if after.messages[: len(before.messages)] != before.messages:
            edits += 1
            assert after.edited_before == len(after.messages)
    assert 0 < edits <= 10


async def test_results_too_large_for_the_history_are_cut_to_valid_json(solo, engine_with):
    calls = tuple(ToolCall("Look", json.dumps({"size": size})) for size in (90000, 30, 60000))
    model = Model(lambda request: "ok" if results_in(request) else ModelReply(tool_calls=calls))
    async with engine_with(model) as engine:
        await engine.run(solo("history 3000"), "go")
    first, short, last = map(json.loads, results_in(model.requests[-1]))
    assert 2000 < size_of(model.requests[-1]) <= 3000
    assert len(short) == 30
    assert first.keys() == last.keys() == {"too_long_so_only_the_start"}


async def test_a_prompt_that_cannot_fit_fails_before_it_is_sent(solo, engine_with):
    model = Model(lambda _: "ok")
    async with engine_with(model) as engine:
        with pytest.raises(RunFailed, match="`history` of agent `Solo` is 1000"):
            await engine.run(solo("history 1000"), "x" * 2000)
    assert not model.requests


def tireless(calls=1):
    def reply(request):
        usage = Usage(400 + 50 * len(request.messages), 20)
        asked = (ToolCall("Look"),) * calls if request.tools else ()
        return ModelReply("what I have", asked, usage)

    return Model(reply)


@pytest.mark.parametrize(
    ("agent", "limits", "requests"),
    [
        ("limits { model_calls 3 }", "", 3),
        ("", "model_calls 2", 2),
        ("limits { tool_calls 2 }", "", 3),
        ("limits { tool_rounds 1 }", "", 2),
        ("", "tokens 4000", 4),
    ],
)
async def test_on_limit_answer_withholds_tools_from_the_last_request(
    solo, engine_with, agent, limits, requests
):
    model = tireless()
    async with engine_with(model) as engine:
        workflow = solo(f"on_limit answer {agent}", limits=limits)
        assert await engine.run(workflow, "go") == "what I have"
        assert len(model.requests) == requests
        assert [tool.name for tool in model.requests[-1].withheld] == ["Look"]
        with pytest.raises(RunFailed, match="TMAS2009"):
            await engine.run(solo(agent, limits=limits), "go")


async def test_calls_past_the_cap_are_denied_so_that_the_agent_can_answer(solo, engine_with):
    model = tireless(calls=3)
    async with engine_with(model) as engine:
        assert await engine.run(solo("on_limit answer limits { tool_calls 2 }"), "go")
    assert ["error" in result for result in results_in(model.requests[-1])] == [False, False, True]


async def test_a_withheld_tool_is_not_run_even_if_the_model_calls_it(solo, engine_with):
    async with engine_with(Model(lambda _: calling("Look"))) as engine:
        with pytest.raises(RunFailed, match="model_calls"):
            await engine.run(solo("on_limit answer limits { model_calls 2 }"), "go", run_id="r1")
        assert (await engine.show("r1")).spend.tool_calls == 1


async def test_a_remembered_exchange_is_dropped_whole_with_its_repairs(db):
    model = Model(lambda request: "7" if "cannot be used" in said_by_user(request)[-1] else "no")
    counter = Agent("Counter", provider=model, model="m1", output=int, history=3000)

    @workflow
    def count(text: str) -> int:
        return counter(text, memory="ann")

    async with Engine(db) as engine:
        for text in ("a" * 1500, "b" * 1500):
            await engine.run(count, text)
    assert ["b" * 1500 in text for text in said_by_user(model.requests[2])] == [True]
