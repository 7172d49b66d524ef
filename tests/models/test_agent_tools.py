"""What a model may call, and what it is told."""

import json

import pytest

from mas_actors import RunFailed, ToolCall

DONE = '{"total": 7}'
QUERY = {"id": "A1", "customer": "ada-4711"}


def look(**arguments):
    return [ToolCall("Look", json.dumps(arguments))]


def error_told(model):
    result = model.requests[1].messages[-1]
    assert result.is_error
    return json.loads(result.content)["error"]


@pytest.mark.parametrize(("given", "offered"), [("yes", ["Look"]), ("no", [])])
async def test_a_guard_hides_and_denies_a_tool(
    run, clerk, client, events, looked_up, given, offered
):
    model = client(look(id="A1"), DONE)
    workflow = clerk(
        agent="input String", tools='allow Look when input == "yes"', step="input input"
    )
    await run(workflow, given, providers={"Chat": model})
    assert [tool.name for tool in model.requests[0].tools] == offered
    assert len(looked_up) == len(offered)
    assert len(await events("tool.denied")) == 1 - len(offered)


@pytest.mark.parametrize(
    ("calls", "event", "told"),
    [
        ([ToolCall("Pay")], "tool.denied", "not available"),
        (look(id=5), "contract.rejected", "`id`: expected a String"),
        (look(id="secret"), "contract.rejected", 'input.id != "secret"'),
    ],
)
async def test_a_denied_or_invalid_call_goes_back_undispatched(
    run, clerk, client, events, looked_up, calls, event, told
):
    model = client(calls, DONE)
    workflow = clerk(look='input { id: String } require input { input.id != "secret" }')
    assert await run(workflow, providers={"Chat": model}) == {"total": 7}
    assert told in error_told(model)
    assert (len(await events(event)), looked_up) == (1, [])


async def test_a_result_that_breaks_its_predicate_never_reaches_the_model(run, clerk, client):
    model = client(look(id="A1"), DONE)
    workflow = clerk(look="input { id: String } require output { output.total > 100 }")
    with pytest.raises(RunFailed, match=r"output\.total > 100"):
        await run(workflow, providers={"Chat": model})
    assert len(model.requests) == 1


async def test_a_tool_error_goes_back_to_the_model(run, clerk, client):
    model = client(look(id="missing"), DONE)
    await run(clerk(), providers={"Chat": model})
    assert error_told(model) == "there is no such order"


async def test_a_bound_argument_is_neither_seen_nor_chosen_by_the_model(
    run, clerk, client, looked_up
):
    model = client(look(id="A1", customer="eve"), DONE)
    workflow = clerk(
        given="Query",
        agent="input Query",
        look="input { id: String  customer: String }",
        tools="allow Look { customer: input.customer }",
        step="input input",
    )
    await run(workflow, QUERY, providers={"Chat": model})
    assert looked_up == [QUERY]
    assert list(model.requests[0].tools[0].input_schema["properties"]) == ["id"]
    assert QUERY["customer"] not in repr(model.requests)


async def test_doc_comments_reach_the_model(run, clerk, client):
    model = client(DONE)
    await run(
        clerk(look="input {\n/// As on the invoice.\nid: String }"), providers={"Chat": model}
    )
    [request] = model.requests
    assert request.tools[0].description == "Finds an order."
    assert request.tools[0].input_schema["properties"]["id"]["description"] == "As on the invoice."
    assert "What is owed." in request.system
    assert "In whole euros." in request.system


async def test_a_model_that_only_makes_bad_calls_is_stopped(run, clerk, client):
    model = client(*[look()] * 11)
    with pytest.raises(RunFailed, match="model_calls"):
        await run(clerk(), providers={"Chat": model})
    assert len(model.requests) == 10
