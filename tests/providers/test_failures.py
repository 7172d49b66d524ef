"""Each way in which a request fails has its own code, and says what was billed."""

import json
import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from mas_actors.models.messages import (
    BAD_REPLY,
    CUT_OFF,
    MODEL_FAILED,
    MODEL_REFUSED,
    NOTHING_BILLED,
    REPLY_TOO_LARGE,
    STREAM_BROKE,
    Usage,
)
from support.apis import APIS, ApiServer, Call, Turn, cut_up, event_stream
from support.apis.base import BILLED
from support.model_server import DROP, KEY, Chunks, ModelServer, Reply

CALL = (Call("a", "Look", '{"id": "A1"}'),)
STREAMED = {"Content-Type": "text/event-stream"}


def outcome(error):
    return error.code, error.retry_after, error.usage


@pytest.mark.parametrize(("stop", "code"), [("cut_off", CUT_OFF), ("refused", MODEL_REFUSED)])
async def test_output_that_stopped_early_is_billed_and_not_used(api, stream, failure, stop, code):
    with ApiServer(api, Turn("So far", CALL, stop)) as server:
        assert outcome(await failure(server, stream=stream)) == (code, None, BILLED)


@pytest.mark.parametrize(
    ("api", "stop"),
    [
        ("gemini", "MALFORMED_FUNCTION_CALL"),
        ("anthropic", "schema_enforcement_failed"),
        ("anthropic", "pause_turn"),
        ("anthropic", "tool_use"),
        ("openai", "tool_calls"),
    ],
)
async def test_a_turn_that_misfired_may_be_asked_again(api, failure, stop):
    with ApiServer(api, Turn("So far", () if "tool" in stop else CALL, stop)) as server:
        assert outcome(await failure(server)) == (BAD_REPLY, 0, BILLED)


async def test_a_limit_that_a_compatible_server_hides_is_still_a_cut_off(failure):
    with ApiServer("openai_responses", Turn("So far")) as server:
        assert outcome(await failure(server, max_tokens=30)) == (CUT_OFF, None, BILLED)


REFUSALS = {
    "openai": {"choices": [{"delta": {"refusal": "I must not."}, "finish_reason": "stop"}]},
    "openai_responses": {
        "type": "response.completed",
        "response": {
            "output": [
                {"type": "message", "content": [{"type": "refusal", "refusal": "I must not."}]}
            ]
        },
    },
    "gemini": {"promptFeedback": {"blockReason": "OTHER", "blockReasonMessage": "I must not."}},
}


@pytest.mark.parametrize("api", REFUSALS)
async def test_a_refusal_in_words_is_quoted(api, failure):
    with ApiServer(api, cut_up(event_stream([REFUSALS[api]]))) as server:
        error = await failure(server)
    assert (error.code, error.retry_after) == (MODEL_REFUSED, None)
    assert "I must not." in str(error)


@pytest.mark.parametrize("ending", [(), (DROP,), (b'data: {"ty',), (b"data: [DONE]\n\n",)])
async def test_a_stream_that_stops_short_broke(api, failure, ending):
    events = APIS[api].events(Turn("So far", CALL))
    content = event_stream(events[: -3 if api == "openai" else -1])
    heard = []
    with ApiServer(api, cut_up(content, *ending)) as server:
        assert outcome(await failure(server, on_text=heard.append)) == (STREAM_BROKE, 0, None)
    assert "".join(heard) == "So far"


@pytest.mark.parametrize(
    ("kind", "retry_after"), [("overloaded_error", 0), ("invalid_request_error", None)]
)
async def test_an_error_inside_a_stream_broke_it(api, failure, kind, retry_after):
    first, *rest = APIS[api].events(Turn("So far"))
    event = APIS[api].error_event({"type": kind, "message": f"No good: {KEY}"})
    with ApiServer(api, cut_up(event_stream([first, event, *rest]))) as server:
        error = await failure(server)
    assert outcome(error) == (STREAM_BROKE, retry_after, None)
    assert "No good: [key]" in str(error)


async def test_a_failed_response_tells_what_it_billed(failure):
    usage = {"input_tokens": 5, "output_tokens": 2}
    response = {"error": {"code": "server_error", "message": "Oops"}, "usage": usage}
    content = event_stream([{"type": "response.failed", "response": response}])
    with ApiServer("openai_responses", cut_up(content)) as server:
        assert outcome(await failure(server)) == (STREAM_BROKE, 0, Usage(5, 2))


def error(status, headers=None, **members):
    return Reply({"error": {"message": "No.", **members}}, status, headers or {})


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}
WAITS = {
    "bad request": (error(400), None),
    "timeout": (error(408), 0),
    "overloaded": (error(529), 0),
    "seconds": (error(429, {"Retry-After": "7"}), 7),
    "milliseconds": (error(429, {"Retry-After": "7", "retry-after-ms": "250"}), 0.25),
    "past date": (error(503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), 0),
    "nonsense": (error(503, {"Retry-After": "nan"}), 0),
    "a day": (error(503, {"Retry-After": "86400"}), 300),
    "told to": (error(400, {"x-should-retry": "true"}), 0),
    "told not to": (error(500, {"x-should-retry": "false"}), None),
    "delay": (error(429, details=[{"retryDelay": "45.8s"}]), 45.8),
    "daily quota": (error(429, details=[DAILY, {"retryDelay": "3s"}]), None),
    "no credit": (error(429, code="insufficient_quota"), None),
    "spend limit": (error(429, details={"error_code": "enforced_spend_limit_reached"}), None),
    "redirect": (error(307, {"Location": "/elsewhere"}), None),
}


@pytest.mark.parametrize(("reply", "wait"), WAITS.values(), ids=WAITS)
async def test_a_status_tells_whether_and_when_to_retry(failure, reply, wait):
    with ApiServer("openai", reply) as server:
        raised = await failure(server)
    assert outcome(raised) == (MODEL_FAILED, wait, NOTHING_BILLED)
    assert str(raised) == f"HTTP {reply.status}: 'No.'"


async def test_retry_after_may_be_a_date(failure, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    reply = error(429, {"Retry-After": formatdate(1_800_000_030, usegmt=True)})
    with ApiServer("openai", reply) as server:
        assert (await failure(server)).retry_after == 30


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply("<html>", 504), (MODEL_FAILED, 0, None)),
        (DROP, (MODEL_FAILED, 0, None)),
        (Reply(Chunks([b"{", DROP]), 503), (MODEL_FAILED, 0, NOTHING_BILLED)),
        (error(400, code="content_filter"), (MODEL_REFUSED, None, NOTHING_BILLED)),
        (error(200, code=402), (MODEL_FAILED, None, None)),
        (Reply([]), (BAD_REPLY, None, None)),
        (Reply({"choices": 1, "output": 1, "content": 1}), (BAD_REPLY, None, None)),
    ],
)
async def test_other_failures(api, failure, reply, expected):
    with ApiServer(api, reply) as server:
        assert outcome(await failure(server)) == expected


async def test_a_server_that_wants_a_key_is_explained_where_none_is_declared(failure):
    with ModelServer(error(401), check=lambda *request: ()) as server:
        keyless = SimpleNamespace(type="openai", base_url=server.url)
        assert "no key was sent" in str(await failure(keyless, key_variable=None))


async def test_a_server_that_is_down_billed_nothing_and_its_query_is_not_shown(failure):
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{never_listening.getsockname()[1]}/v1?token=private"
        raised = await failure(SimpleNamespace(type="openai", base_url=url))
    assert outcome(raised) == (MODEL_FAILED, 0, NOTHING_BILLED)
    assert "private" not in str(raised)


def megabytes_of(member, count):
    event = {"choices": [{"delta": {member: "x" * 2**20}, "finish_reason": "stop"}]}
    return [event_stream([event])] * count


@pytest.mark.parametrize(
    "chunks",
    [megabytes_of("content", 5), megabytes_of("reasoning_content", 5), [b"x" * 2**20] * 65],
    ids=["text", "reasoning", "endless line"],
)
async def test_a_stream_is_bounded(failure, chunks):
    with ApiServer("openai", Reply(Chunks(chunks), headers=STREAMED)) as server:
        assert (await failure(server)).code == REPLY_TOO_LARGE


async def test_a_key_that_is_echoed_in_pieces_is_masked(api, ask):
    heard = []
    turn = Turn(f"It is {KEY}, not sk-", (Call("a", "Look", json.dumps({"id": KEY})),))
    with ApiServer(api, turn) as server:
        reply = await ask(server, on_text=heard.append)
    assert reply.text == "".join(heard) == "It is [key], not sk-"
    assert json.loads(reply.tool_calls[0].arguments) == {"id": "[key]"}
