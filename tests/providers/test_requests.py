"""What goes into a request. Every one that is sent is checked by the mock."""

import json

import pytest
from attrs import evolve

from mas_actors.models.messages import (
    DEFAULT_MAX_TOKENS,
    ModelReply,
    ToolCall,
    ToolResult,
    UserMessage,
)
from mas_compiler import ir
from support.apis import APIS, ApiServer, Call, Turn, calling
from support.apis.base import Result
from support.model_server import KEY_VARIABLE

ASKED = UserMessage("What is owed?")
GREEDY = {
    "openai": {"max_tokens": 9000, "n": 3, "seed": 7},
    "openai_responses": {"max_output_tokens": 9000, "metadata": {"seed": "7"}},
    "anthropic": {"max_tokens": 9000, "metadata": {"user_id": "seed"}},
    "gemini": {"generation_config": {"max_output_tokens": 9000, "candidate_count": 3, "seed": 7}},
}


def at(api, base_url=None):
    return ir.BuiltInProvider(api, base_url, KEY_VARIABLE)


async def test_max_tokens_wins_over_options_and_the_rest_is_merged(api, ask):
    with ApiServer(api, Turn("7")) as server:
        await ask(server, max_tokens=500, temperature=0.0, options=GREEDY[api])
    [body] = server.requests
    assert server.api.max_tokens(body) == 500
    assert '"temperature": 0.0' in json.dumps(body)
    assert "seed" in json.dumps(body)
    assert ": 3" not in json.dumps(body)


async def test_an_option_removes_a_member_with_null(unsent):
    options = {"text": None}
    body = (await unsent(at("openai_responses"), options=options)).body
    assert "text" not in body


@pytest.mark.parametrize(
    ("base_url", "model", "options", "name"),
    [
        (None, "gpt-4o", {"max_tokens": 9}, "max_completion_tokens"),
        ("https://shop.openai.azure.com/openai/v1", "clerk", {}, "max_completion_tokens"),
        ("http://gateway.test/v1", "gpt-5.2", {}, "max_completion_tokens"),
        ("http://gateway.test/v1", "clerk", {"max_completion_tokens": 9}, "max_completion_tokens"),
        ("http://localhost:11434/v1", "gpt-oss:20b", {}, "max_tokens"),
    ],
)
async def test_the_limit_has_the_name_that_the_server_knows(unsent, base_url, model, options, name):
    request = await unsent(at("openai", base_url), model=model, max_tokens=500, options=options)
    assert {key: value for key, value in request.body.items() if "tokens" in key} == {name: 500}


async def test_anthropic_has_a_limit_and_caches_unless_told_otherwise(unsent):
    request = await unsent(at("anthropic"))
    assert request.headers["anthropic-version"] == "2026-10-21"
    assert request.body["max_tokens"] == DEFAULT_MAX_TOKENS
    assert request.body["cache_control"] == {"type": "ephemeral"}
    hourly = (await unsent(at("anthropic"), options={"cache_control": {"ttl": "1h"}})).body
    marks = hourly["cache_control"], hourly["system"][0]["cache_control"]
    assert marks == ({"type": "ephemeral", "ttl": "1h"},) * 2
    assert b"cache" not in (await unsent(at("anthropic"), options={"cache_control": None})).content


@pytest.mark.parametrize("api", ["openai", "openai_responses"])
async def test_openai_alone_gets_a_cache_key_that_lasts_the_conversation(api, unsent):
    first = await unsent(at(api))
    later = await unsent(at(api), messages=(ASKED, ModelReply("7"), UserMessage("Again.")))
    assert first.body["prompt_cache_key"] == later.body["prompt_cache_key"]
    assert "prompt_cache_key" not in (await unsent(at(api, "http://localhost/v1"))).body


async def test_withheld_tools_are_described_and_cannot_be_called(api, ask, look):
    with ApiServer(api, Turn("7"), Turn("7")) as server:
        await ask(server)
        await ask(server, tools=(), withheld=(look,))
    offered, withheld = server.requests
    assert offered["tools"] == withheld["tools"]
    assert (server.api.may_call(offered), server.api.may_call(withheld)) == (True, False)


async def test_any_tool_name_is_mapped_and_comes_back(api, ask, look):
    names = ["Größe", "Grüße", "查找", "查询", "x" * 70 + "a", "x" * 70 + "b", "Look"]
    tools = tuple(evolve(look, name=name) for name in names)

    def call_all(body):
        sent = APIS[api].tool_names(body)
        return Turn(calls=tuple(Call(f"c{n}", name, "{}") for n, name in enumerate(sent)))

    with ApiServer(api, call_all, Turn("7")) as server:
        reply = await ask(server, tools=tools)
        results = [ToolResult(call.id, call.name, "7") for call in reply.tool_calls]
        await ask(server, tools=tools, messages=(ASKED, reply, *results))
    assert [call.name for call in reply.tool_calls] == names
    called = [e.name for e in server.api.transcript(server.requests[1]) if isinstance(e, Call)]
    assert called == server.api.tool_names(server.requests[0])


async def test_a_history_from_another_model_is_accepted(api, ask):
    calls = ToolCall("a.b c", '{"id": "\\ud800"}', "functions.Look:0"), ToolCall("Look", "{}", "b")
    history = (
        ASKED,
        ModelReply("", opaque={api: [{"kept": {"type": "thinking"}}]}),
        UserMessage("Again."),
        ModelReply("\n", calls, opaque=["a host client's"]),
        ToolResult("functions.Look:0", "a.b c", '{"error":"no such tool"}', is_error=True),
        ToolResult("b", "Look", "[7]"),
        UserMessage("Answer now."),
    )
    with ApiServer(api, Turn("7")) as server:
        await ask(server, messages=history)
    transcript = server.api.transcript(server.requests[0])
    results = [entry.content for entry in transcript if isinstance(entry, Result)]
    assert results == [{"error": "no such tool"}, [7]]


async def test_geminis_compatible_endpoint_gets_a_stand_in_for_a_missing_signature(unsent):
    provider = at("openai", "https://generativelanguage.googleapis.com/v1beta/openai/")
    history = ASKED, ModelReply("", (ToolCall("Look", "{}", "a"),)), ToolResult("a", "Look", "7")
    request = await unsent(provider, model="gemini-3-pro", messages=history)
    assert request.body["messages"][2]["tool_calls"][0]["extra_content"]["google"]
    assert b"extra_content" not in (await unsent(at("openai"), messages=history)).content


async def test_thinking_is_left_out_where_what_came_before_it_was_edited(ask, unsent):
    with ApiServer("anthropic", calling("Look", signature="signed")) as server:
        reply = await ask(server)
    result = ToolResult("id_Look", "Look", "7")
    history = ASKED, reply, result, reply, result
    request = await unsent(at("anthropic"), messages=history, edited_before=3)
    _, earlier, _, later, _ = request.body["messages"]
    assert [block["type"] for block in earlier["content"]] == ["tool_use"]
    assert later["content"] == server.signed


@pytest.mark.parametrize(("limit", "budget"), [(9000, 4000), (4000, 2000), (1500, None)])
async def test_anthropics_thinking_fits_a_limit_that_a_cap_lowered(unsent, limit, budget):
    options = {"thinking": {"type": "enabled", "budget_tokens": 4000}}
    body = (await unsent(at("anthropic"), max_tokens=limit, options=options)).body
    assert body.get("thinking") == (budget and {"type": "enabled", "budget_tokens": budget})
