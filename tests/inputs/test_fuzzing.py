"""A parser gives a value that can be used and stored, or its own kind of refusal."""

from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from attrs import evolve

from inputs.mutation import chances, changed, damaged, torn, written
from mas_actors import CompileError, Refused, load
from mas_actors.integration import messages
from mas_actors.integration.scripts import scripts_in
from mas_actors.mcp.config import read_config
from mas_actors.models.http import connect
from mas_actors.models.messages import ModelError, ModelRequest, ToolResult, ToolSpec, UserMessage
from mas_actors.models.replies import reply_from_record, reply_to_record
from mas_compiler import ir
from mas_compiler.jsontext import encode_json
from mas_compiler.reply_selectors import compile_selector
from mas_compiler.values import Invalid
from support import EXAMPLES
from support.apis import APIS, Call, Turn

REFUND = EXAMPLES / "refund/refund.mail"
PROGRAMS = [Path(__file__).parents[1] / f"builder/{name}.mail" for name in ("waiting", "shipping")]

TURNS = [
    Turn("Paid in full."),
    Turn("Looking.", (Call("a", "Look", '{"id": 1.5}'), Call("b", "Look", "{}")), signature="c2ln"),
    Turn("No", stop="refused"),
    Turn("Cut", stop="cut_off"),
]
ERROR = {
    "error": {
        "type": "overloaded",
        "code": 429,
        "message": "later",
        "details": [{"retryDelay": "1s", "violations": [{"quotaId": "PerMinute"}]}],
    }
}
SCRIPT = [
    {"type": "tool_call", "tool": "TrackOrder", "args": {"order_id": "A1"}},
    {"type": "text", "text": "{}"},
    {"type": "text", "template": "last_tool_result"},
]
LINES = [
    {"type": "handshake", "protocol_version": 1},
    {"type": "load", "load_id": "l", "path": "a.mail"},
    {"type": "tool_response", "request_id": "request-1", "output": {"a": 1}},
    {"type": "tool_error", "request_id": "request-1", "error": "no"},
    {"type": "cancel", "execution_id": "e"},
    *[
        {
            "type": "run",
            "execution_id": "e",
            "path": "a.mail",
            "provider_config": {"providers": {"Chat": {"script": SCRIPT}}},
        }
    ]
    * 5,
]
SERVERS = {
    "mcpServers": {
        "git": {"command": "git-mcp", "args": ["-v", 1], "env": {"A": "${NONE:-b}"}, "cwd": "."},
        "web": {
            "type": "http",
            "url": "http://user:secret@127.0.0.1:1/mcp?key=secret",
            "headers": {"Authorization": "Bearer secret"},
            "startupTimeout": 1.5,
        },
    }
}


class Canned:
    """A transport that sends nothing."""

    response = None

    @asynccontextmanager
    async def send(self, request):
        yield self.response


def request_after(*history):
    look = ToolSpec("Look", "Finds.", {"type": "object", "properties": {}}, {})
    return ModelRequest("A", "m", "Be exact.", (UserMessage("?"), *history), (look,), {})


def damaged_response(api, random):
    turn, form = random.choice(TURNS), random.random()
    if form < 0.1:
        return httpx.Response(random.choice([200, 429, 500]), content=damaged(ERROR, random))
    if form < 0.5:
        return httpx.Response(200, content=damaged(api.body(turn), random))
    events = changed(list(api.events(turn)), random)
    events = events if isinstance(events, list) else [events]
    content = b"".join(b"data: %s\n\n" % written(event) for event in events)
    content = content.replace(b'"[DONE]"\n', b"[DONE]\n")
    content = torn(content, random) if form < 0.6 else content
    return httpx.Response(200, content=content, headers={"content-type": "text/event-stream"})


@pytest.mark.parametrize("api", [*APIS, "template"])
async def test_any_reply(api, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "not-a-real-key")
    if api == "template":
        [provider] = load(REFUND).document.providers.values()
    else:
        provider = ir.BuiltInProvider(api, "http://127.0.0.1:1", "MODEL_KEY", True)
    transport, mock = Canned(), APIS.get(api, APIS["openai"])
    model, outcomes = connect("Chat", provider, transport), set()
    for random in chances(150):
        transport.response, heard = damaged_response(mock, random), []
        try:
            request = evolve(request_after(), on_text=heard.append)
            record = reply_to_record(await model.complete(request))
        except (ModelError, Invalid) as error:
            outcomes.add("refused")
            encode_json(getattr(getattr(error, "usage", None), "input_tokens", None))
            continue
        outcomes.add("read")
        assert encode_json(record)
        assert all(isinstance(piece, str) for piece in heard)
        # Whatever was accepted is sent back in the next request.
        reply = reply_from_record(record)
        results = [ToolResult(call.id, call.name, "{}") for call in reply.tool_calls]
        transport.response = httpx.Response(200, json=mock.body(Turn("done")))
        assert (await model.complete(request_after(reply, *results))).text == "done"
    assert outcomes == {"read", "refused"}


def test_any_selector():
    body = {"a": [{"b": 1, "a": "b"}, None, [0], {"b": True}], "b": {"a": {}}}
    pieces = ["a", "b", ".", ".a", "[", "]", "[0]", "[*]", "[a=b]", "[b=1]", "=", "*", " ", "²"]
    found = 0
    for random in chances(2000):
        try:
            select = compile_selector("".join(random.choices(pieces, k=random.randint(0, 5))))
        except ValueError:
            continue
        found += len(select(body))
        assert None not in select(changed(body, random))
    assert found


def test_any_line_of_the_host_protocol():
    document, scripted = load(REFUND).document, 0
    for random in chances(1500):
        try:
            message = messages.decode(damaged(random.choice(LINES), random))
            if isinstance(message, messages.Run):
                scripted += len(scripts_in(message, document))
        except (messages.Unusable, Refused) as error:
            assert messages.encode("protocol_error", {"reason": messages.fitted(error)})  # noqa: PT017
    assert scripted


def test_any_file_of_mcp_servers():
    read = 0
    for random in chances(300):
        Path("mcp.json").write_bytes(damaged(SERVERS, random))
        try:
            read += len(read_config("mcp.json"))
        except Refused as refusal:
            assert "secret" not in str(refusal)  # noqa: PT017
    assert read


def assert_loads_or_explains(path):
    try:
        assert load(path).plan
    except CompileError as error:
        assert str(error).encode()  # noqa: PT017


def test_any_document_on_disk():
    documents = [load(path).to_json() for path in (REFUND, *PROGRAMS)]
    for random in chances(150):
        document = {k: v for k, v in random.choice(documents).items() if k != "version"}
        Path("w.json").write_bytes(damaged(document, random))
        assert_loads_or_explains("w.json")


def test_any_bytes_in_a_program():
    Path("local_model.mail").write_bytes(REFUND.with_name("local_model.mail").read_bytes())
    for random in chances(150):
        lines = random.choice([REFUND, *PROGRAMS]).read_bytes().splitlines(keepends=True)
        lines.insert(random.randrange(len(lines)), random.choice(lines))
        del lines[random.randrange(len(lines))]
        content = b"".join(lines)
        Path("w.mail").write_bytes(torn(content, random) if random.random() < 0.5 else content)
        assert_loads_or_explains("w.mail")
