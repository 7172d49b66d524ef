"""A reply reads the same from every API, however it arrives."""

import json

import pytest

from mas_actors.models.messages import ToolCall, ToolResult, Usage, UserMessage
from support.apis import APIS, ApiServer, Call, Turn, calling, cut_up, event_stream
from support.apis.base import BILLED
from support.apis.responses import message
from support.model_server import DROP, HANG, Chunks, Reply

TEXT = "Zoë\u2028said\x85\u2029 «oui» 🫖\r\n\ndata: [DONE]\n\n \ufeff"
CALLS = Call("a", "Look", '{"id": "é🫖"}'), Call("b", "Look", '{"id": 0.5}')


async def test_text_calls_and_usage_are_read(api, stream, ask):
    heard = []
    with ApiServer(api, Turn(TEXT, CALLS, signature="c2ln")) as server:
        reply = await ask(server, stream, on_text=heard.append)
    assert (reply.text, reply.usage, reply.id, reply.model) == (TEXT, BILLED, "reply_1", "m1-2027")
    assert [json.loads(c.arguments) for c in reply.tool_calls] == [{"id": "é🫖"}, {"id": 0.5}]
    assert ("".join(heard), len(heard) > 1) == ((TEXT, True) if stream else ("", False))
    assert "🫖" not in str(reply.opaque)


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
async def test_a_stream_may_be_cut_at_every_byte(api, ask, newline):
    events = event_stream(APIS[api].events(Turn("é\u2028🫖")), newline)
    content = b"\xef\xbb\xbf" + events.removeprefix(b": a comment").strip()
    chunks = Chunks(bytes([byte]) for byte in content)
    with ApiServer(api, Reply(chunks, headers={"Content-Type": "text/event-stream"})) as server:
        reply = await ask(server)
    assert (reply.text, reply.usage, reply.id) == ("é\u2028🫖", BILLED, "reply_1")


async def test_a_server_may_ignore_stream(api, ask):
    with ApiServer(api, Reply(APIS[api].body(Turn("hi")))) as server:
        assert (await ask(server)).text == "hi"


async def test_unknown_events_and_finish_reasons_are_tolerated(api, ask):
    first, *rest = APIS[api].events(Turn("hi"))
    content = b"event: tick\ndata: 12:00\n\n" + event_stream([first, {"type": "new"}, "", *rest])
    for known in (b'"stop"', b'"end_turn"', b'"STOP"'):
        content = content.replace(known, b'"eos"')
    with ApiServer(api, cut_up(content)) as server:
        assert (await ask(server)).text == "hi"


@pytest.mark.parametrize(("api", "ending"), [("openai", HANG), ("anthropic", DROP)])
async def test_what_follows_the_last_event_does_not_matter(api, ask, ending):
    with ApiServer(api, cut_up(event_stream(APIS[api].events(Turn("hi"))), ending)) as server:
        assert (await ask(server)).text == "hi"


def chunks(*deltas):
    last = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    return cut_up(event_stream([*({"choices": [{"delta": delta}]} for delta in deltas), last]))


@pytest.mark.parametrize("place", [{}, {"index": 0}])
async def test_compatible_servers_may_not_number_their_calls(ask, place):
    calls = [place | {"id": id_, "function": {"name": "Look", "arguments": "{}"}} for id_ in "ab"]
    with ApiServer("openai", chunks(*({"tool_calls": [call]} for call in calls))) as server:
        reply = await ask(server)
    assert reply.tool_calls == (ToolCall("Look", "{}", "a"), ToolCall("Look", "{}", "b"))
    assert reply.usage is None


@pytest.mark.parametrize(
    ("api", "counts", "usage"),
    [
        ("anthropic", {"cache_creation_input_tokens": 5}, Usage(105, 30, None, 60, 5, 10)),
        ("openai", {"total_tokens": 150}, Usage(100, 50, None, 60, 0, 10)),
        ("openai", {"prompt_tokens": None}, None),
        ("openai_responses", {"input_tokens": -1}, None),
    ],
)
async def test_usage_is_all_that_was_billed_or_unknown(api, ask, counts, usage):
    body = APIS[api].body(Turn("hi"))
    with ApiServer(api, Reply(body | {"usage": body["usage"] | counts})) as server:
        assert (await ask(server)).usage == usage


async def test_commentary_is_no_part_of_the_answer_but_goes_back(ask):
    output = [message("Adding up.", "commentary"), message("7", "final_answer")]
    body = APIS["openai_responses"].body(Turn()) | {"output": output}
    with ApiServer("openai_responses", Reply(body), Turn("8")) as server:
        reply = await ask(server)
        await ask(server, messages=(UserMessage("?"), reply, UserMessage("Again.")))
    assert reply.text == "7"
    assert server.requests[1]["input"][1:3] == output


async def test_gemini_gets_back_its_ids_and_a_signature_on_empty_text(ask):
    [first, last] = APIS["gemini"].events(calling("Look"))
    [call] = first["candidates"][0]["content"]["parts"]
    call["functionCall"]["id"], call["thoughtSignature"] = "g1", "b25l"
    [closing] = last["candidates"][0]["content"]["parts"]
    closing["thoughtSignature"] = "dHdv"
    with ApiServer("gemini", cut_up(event_stream([first, last])), Turn("7")) as server:
        reply = await ask(server)
        await ask(server, messages=(UserMessage("?"), reply, ToolResult("g1", "Look", "7")))
    _, said, result = server.requests[1]["contents"]
    assert said["parts"] == [call, closing]
    assert result["parts"] == [
        {"functionResponse": {"id": "g1", "name": "Look", "response": {"output": 7}}}
    ]
