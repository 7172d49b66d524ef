"""Any string or number comes back unchanged from both databases, or is refused by name."""

import json
import sys
from decimal import Decimal
from pathlib import Path

import httpx
import pytest

from mas_actors import Engine, ModelReply, Refused, RunWaiting, tool
from mas_compiler.jsontext import parse_json
from support.clients import Model, calling, results_in, said_by_user
from support.command import mas

TEXTS = ["", "\0", "a\0b", "\\u0000", "e\u0301é", "\ufeff\uffff\U0010ffff", "\r\n\u2028", "'%s$1?"]
INTS = [0, -(2**63), 2**63 - 1, 2**53 + 1]
FLOATS = [-0.0, 0.1, 1.0, 5e-324, sys.float_info.max, 1e22, 2.0**63, 2.0**64]
DECIMALS = ["-0.0", "1.50", "0." + "0" * 999 + "1", "9" * 1000 + "." + "9" * 1000]
SAMPLE = {
    "texts": TEXTS,
    "ints": INTS,
    "floats": FLOATS,
    "decimals": list(map(Decimal, DECIMALS)),
    "any": {text: [text, *INTS, *FLOATS] for text in TEXTS},
}
JOURNEY = """
schema S { texts: List<String> ints: List<Int> floats: List<Float>
  decimals: List<Decimal> any: Json }
tool Echo { input { s: S } output { s: S } }
workflow W { input S  output List<S>
  step echo { call Echo { s: input } save as echoed }
  for s in [echoed.s] max 1 { yield s save as each }
  loop l { params { s: S = input } output List<S> max 1
    step answer { ask S { prompt "?" context { s } } save as answer }
    step signal { receive S { signal "s" } save as signal }
    break [s, answer, signal]
    save as waited }
  finish with [input, echoed.s] + each + waited }"""

LONG = "12345678901234567890123.4567890123456789010"
NUMBERS = f"[{LONG}, 0.1, 1e-30, {10**30}]"
EXACT = [LONG, "0.1", f"0.{'0' * 29}1", str(10**30)]
SAME = "workflow W { input List<Decimal> output List<Decimal> finish with input }"


@tool(name="Echo")
async def echo(s):
    return {"s": s}


async def test_values_survive_every_way_in_and_a_resume(either_db, mail):
    workflow, labels = mail(JOURNEY), {"e\u0301 🫖": "'%_\\\"é"}
    async with Engine(either_db, tools=[echo]) as engine:
        straight = await engine.start(workflow, SAMPLE, run_id="straight")
        with pytest.raises(RunWaiting):
            await engine.run(workflow, SAMPLE, run_id="resumed", labels=labels)
        while not (await engine.show("straight")).pending:
            pass
        for run_id in ("straight", "resumed"):
            await engine.signal(run_id, "s", SAMPLE)
        await engine.respond("straight", SAMPLE)
        results = [await straight.result()]
    async with Engine(either_db, tools=[echo]) as engine:
        await engine.respond("resumed", SAMPLE)
        results += [
            await engine.resume("resumed"),
            await engine.run(workflow, SAMPLE, run_id="resumed"),
        ]
        assert [run.labels for run in await engine.runs(labels=labels)] == [labels]
    # `==` would take 0.0 for -0.0, and 1.5 for 1.50.
    assert list(map(repr, results)) == [repr([SAMPLE] * 6)] * 3


async def test_memory_keeps_any_text_under_any_key(either_db, mail):
    workflow = mail("""provider P { type host } agent A { provider P model "m" output String }
        workflow W { input String output String
          step a { agent A context { input } memory input save as a } finish with a }""")
    model = Model(lambda request: f"<{said_by_user(request)[-1]}>")
    async with Engine(either_db, providers={"P": model}) as engine:
        for text in filter(str.strip, TEXTS):
            answer = await engine.run(workflow, text)
            await engine.run(workflow, text)
            first, reply, second = model.requests[-1].messages
            assert (first.text, reply.text) == (second.text, answer)


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("texts", ["\ud800"], "half of a surrogate pair"),
        ("any", {"\udc00": 1}, "half of a surrogate pair"),
        ("ints", [2**63], "64-bit"),
        ("floats", [float("inf")], "finite"),
        ("decimals", ["1e1000"], "at most 1000 digits"),
        ("any", parse_json(LONG), "Json would round the number 1234"),
        ("any", parse_json("1e-400"), "Json would round"),
    ],
)
async def test_what_cannot_be_kept_is_refused_by_name(db, mail, field, value, problem):
    async with Engine(db, tools=[echo]) as engine:
        with pytest.raises(Refused, match=f"`{field}.*{problem}"):
            await engine.run(mail(JOURNEY), SAMPLE | {field: value})


async def test_json_takes_a_double_however_it_is_printed(db, mail):
    workflow = mail("workflow W { input Json output Json finish with input }")
    given = parse_json("[0.10000000000000001, 0.1000000000000000055511, 0.10000000000000000000]")
    async with Engine(db) as engine:
        assert await engine.run(workflow, given) == [0.1] * 3


def test_decimals_are_exact_on_the_command_line():
    Path("w.mail").write_text(SAME)
    assert mas("run", "w.mail", "--input", NUMBERS).json == EXACT


async def test_decimals_are_exact_over_http(db, mail):
    async with Engine(db, workflows=[mail(SAME)]) as engine:
        transport = httpx.ASGITransport(engine.asgi(token="a-long-enough-token"))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            created = await client.post(
                "/v1/runs",
                content=f'{{"workflow": "W", "id": "r", "input": {NUMBERS}}}',
                headers={
                    "authorization": "Bearer a-long-enough-token",
                    "content-type": "application/json",
                },
            )
        assert created.status_code == 201
        [first, *_] = [event async for event in engine.events("r")]
    assert first.data["input"] == EXACT


AGENT = """provider P { type host }
    tool Echo { input { s: TYPE } output { s: TYPE } }
    agent A { provider P model "m" output TYPE tools { allow Echo } }
    workflow W { input Int output TYPE step a { agent A save as a } finish with a }"""


@pytest.mark.parametrize("is_scripted", [False, True])
async def test_decimals_are_exact_in_a_models_arguments_and_answer(db, mail, is_scripted):
    replies = iter([calling("Echo", f'{{"s": {NUMBERS}}}'), ModelReply(NUMBERS)])
    script = parse_json(f"""[{{"type": "tool_call", "tool": "Echo", "args": {{"s": {NUMBERS}}}}},
        {{"type": "text", "text": "{NUMBERS}"}}]""")
    model = {"providers": {"P": Model(lambda _: next(replies))}}
    async with Engine(
        db, tools=[echo], **{"scripts": {"A": script}} if is_scripted else model
    ) as engine:
        answer = await engine.run(mail(AGENT.replace("TYPE", "List<Decimal>")), 1, run_id="r")
        [call] = [event async for event in engine.events("r") if event.kind == "tool.started"]
    assert [format(number, "f") for number in answer] == call.data["args"]["s"] == EXACT


async def test_a_parted_surrogate_pair_is_joined_and_half_of_one_reaches_no_tool(db, mail):
    replies = iter([calling("Echo", '{"s": "\ud83e"}'), ModelReply("\ud83e\uded6")])
    model = Model(lambda _: next(replies))
    async with Engine(db, tools=[echo], providers={"P": model}) as engine:
        assert await engine.run(mail(AGENT.replace("TYPE", "String")), 1) == "🫖"
    [result] = results_in(model.requests[-1])
    assert "`s`: the text holds half of a surrogate pair" in json.loads(result)["error"]
