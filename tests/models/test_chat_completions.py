import json
import socket
from decimal import Decimal
from pathlib import Path

import pytest

from mas_actors import Refused, RunFailed
from support.model_server import (
    KEY,
    ModelServer,
    Reply,
    answer,
    call,
    chat_violations,
    completion,
    provider_at,
)

BILL = {"total": 7}


async def test_a_tool_call_and_its_result_go_back_in_the_history(run, clerk):
    with ModelServer(call("Look", id="A1"), answer(BILL)) as server:
        assert await run(clerk(server.provider)) == BILL
    function = {"name": "Look", "arguments": '{"id": "A1"}'}
    assert server.requests[1]["model"] == "m1"
    assert server.requests[1]["messages"][1:] == [
        {"role": "user", "content": "input: A1"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "id_Look", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "id_Look", "content": '{"total":7}'},
    ]


async def test_text_is_sent_as_it_is_and_no_tools_means_no_key(run, clerk):
    text = 'Zoë said "$model" \\ {x} 🫖'
    with ModelServer(answer(text)) as server:
        assert await run(clerk(server.provider, tools="", output="String"), text) == text
    assert server.requests[0]["messages"][1]["content"] == f"input: {text}"
    assert "tools" not in server.requests[0]


async def test_settings_are_sent_only_when_set_and_no_option_lifts_the_limit(run, clerk):
    settings = 'max_tokens 500  temperature 0  options { "limit" { "most" 9000  "seed" 7 } }'
    members = '"temperature" $temperature  "limit" { "most" $max_tokens }'
    with ModelServer(answer(BILL), answer(BILL), check=lambda *request: ()) as server:
        provider = server.provider.replace('"temperature" 0', members)
        await run(clerk(provider))
        await run(clerk(provider, agent=settings), run_id="r2")
    bare, full = server.requests
    assert (bare.keys(), bare["limit"]) == ({"model", "messages", "tools", "limit"}, {})
    assert (full["max_tokens"], full["temperature"]) == (500, 0)
    assert full["limit"] == {"most": 500, "seed": 7}


async def test_usage_is_selected_where_the_server_gives_it(run, clerk, events):
    details = {"prompt_tokens_details": {"cached_tokens": 4}}
    usage = {"prompt_tokens": 9, "completion_tokens": 2, **details}
    counted = Reply(answer(BILL).body | {"usage": usage})
    with ModelServer(call("Look", id="A1"), counted) as server:
        await run(clerk(server.provider))
    usages = [event.data.get("usage") for event in await events("model.responded")]
    assert usages == [None, {"input": 9, "output": 2, "cached": 4}]


async def test_broken_arguments_are_corrected_and_never_sent_back(run, clerk, looked_up):
    tries = ['{"id": "A', '["A1"]', "", '{"id": "A1"}']
    replies = [completion(calls=[("same", "Look", arguments)]) for arguments in tries]
    with ModelServer(*replies, answer(BILL)) as server:
        await run(clerk(server.provider))
    told = [request["messages"][-1]["content"] for request in server.requests[1:]]
    assert "not valid JSON" in told[0]
    assert "must be a JSON object" in told[1]
    assert "`id`: this field is required" in told[2]
    assert looked_up == [{"id": "A1"}]


async def test_calls_without_distinct_ids_run_in_order_and_each_gets_a_result(
    run, clerk, looked_up
):
    ids = ["call_2", "call_2", "", None]
    calls = [(id_, "Look", json.dumps({"id": str(n)})) for n, id_ in enumerate(ids)]
    with ModelServer(completion("Looking.", calls), answer(BILL)) as server:
        await run(clerk(server.provider))
    assert [arguments["id"] for arguments in looked_up] == ["0", "1", "2", "3"]


async def test_arguments_given_as_an_object_keep_their_digits(run, clerk, looked_up):
    reply = json.dumps(completion(calls=[("c", "Look", "@")]).body)
    reply = reply.replace('"@"', '{"id": 0.10000000000000000001}')
    with ModelServer(Reply(reply), answer(BILL)) as server:
        await run(clerk(server.provider, look="input { id: Decimal }"))
    assert looked_up == [{"id": Decimal("0.10000000000000000001")}]


async def test_an_empty_answer_is_repaired_without_sending_an_empty_message(run, clerk):
    with ModelServer(answer(""), answer(BILL)) as server:
        assert await run(clerk(server.provider)) == BILL


async def test_passing_faults_are_retried_and_every_request_is_counted(run, clerk, events):
    faults = Reply("slow down", 429, {"Retry-After": 0}), Reply("oops", 500)
    with ModelServer(*faults, answer(BILL)) as server:
        assert await run(clerk(server.provider)) == BILL
    assert server.requests == [server.requests[0]] * 3
    assert len(await events("model.requested")) == 3


async def test_retries_stop_at_the_cap_on_model_calls(run, clerk):
    with ModelServer(otherwise=Reply("oops", 503)) as server, pytest.raises(RunFailed) as failed:
        await run(clerk(server.provider, agent="limits { model_calls 2 }"))
    assert (failed.value.code, len(server.requests)) == ("TMAS2009", 2)


async def test_a_server_that_is_down_is_named_after_three_tries(run, clerk, events):
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{never_listening.getsockname()[1]}"
        with pytest.raises(RunFailed, match=f"no reply from {url}"):
            await run(clerk(provider_at(url)))
    assert len(await events("model.failed")) == 3


UNUSABLE = {
    "refused": (Reply("no such model", 404), "001", "HTTP 404: 'no such model'"),
    "redirect": (Reply("", 307, {"Location": "/elsewhere"}), "001", "HTTP 307"),
    "html": (Reply("<html>Welcome</html>"), "002", "not JSON"),
    "error in a 200": (Reply({"error": "quota"}), "002", "neither text nor a tool call.*quota"),
    "text not a string": (completion([{"text": "hi"}]), "002", "other than a string"),
    "nameless call": (completion(calls=[("c", None, "{}")]), "002", "no name"),
    "no calls": (completion("hi", finish_reason="tool_calls"), "002", "found none"),
    "cut-off answer": (completion('{"total": 7}', finish_reason="length"), "005", "'length'"),
    "cut-off call": (completion(None, [("c", "Look", '{"id": "A"}')], "length"), "005", "'length'"),
    "filtered": (completion("", finish_reason="content_filter"), "004", "'content_filter'"),
    "other reason": (completion("hi", finish_reason="bored"), "002", "'bored'"),
    "too large": (answer("x" * 4 * 2**20), "003", "larger than 4 MiB"),
}


@pytest.mark.parametrize(("reply", "code", "message"), UNUSABLE.values(), ids=UNUSABLE)
async def test_an_unusable_reply_fails_the_run_at_once(run, clerk, looked_up, reply, code, message):
    with ModelServer(reply) as server, pytest.raises(RunFailed, match=message) as failed:
        await run(clerk(server.provider))
    assert (failed.value.code, looked_up) == (f"MAIL-PROVIDER-{code}", [])


async def test_a_reply_of_exactly_4_mib_is_read(run, clerk):
    with ModelServer(Reply(json.dumps(answer(BILL).body).ljust(4 * 2**20))) as server:
        assert await run(clerk(server.provider)) == BILL


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize("quoted", [KEY, KEY.replace("/", "\\/").replace("+", "\\u002B")])
async def test_a_key_that_the_server_quotes_is_never_stored(run, clerk, db, status, quoted):
    with (
        ModelServer(Reply(f'{{"error": "bad key {quoted}"}}', status)) as server,
        pytest.raises(RunFailed, match=r"bad key \[key\]"),
    ):
        await run(clerk(server.provider))
    stored = Path(db).read_bytes()
    assert b"bad key" in stored
    assert KEY[-10:].encode() not in stored


def test_the_mock_notices_a_call_with_no_result():
    asking = call("Look").body["choices"][0]["message"] | {"content": ""}
    body = {"model": "m", "tools": [], "messages": [asking, {"role": "user", "content": "?"}]}
    headers = {"Authorization": "Bearer other", "Content-Type": "application/json"}
    assert list(chat_violations("/v1/chat/completions", headers, body))[:3] == [
        "wrong Authorization header",
        "an empty list of tools",
        "no result for ['id_Look']",
    ]


async def test_a_templates_own_text_and_members_count_under_a_cap(run, clerk):
    def capped(server, member):
        provider = server.provider.replace('"model"', f'{member} "model"', 1)
        return clerk(provider, agent="limits { tokens 2500 }")

    with ModelServer() as server:
        with pytest.raises(RunFailed, match="cap `tokens`"):
            await run(capped(server, f'"preamble" "{"x" * 3000}"'))
        with pytest.raises(Refused, match="`n`"):
            await run(capped(server, '"n" 3'), run_id="r2")
