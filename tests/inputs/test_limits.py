"""Past a stated limit there is a clear refusal, within 1 GiB. Up to it, there is a result."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mas_actors import Engine, ModelReply, Refused, RunFailed, RunWaiting, Usage, tool
from support.clients import Model

MOST = 2**24
LARGE, DEEP = "larger than 16,777,216", "nested more than 100 deep"


def program(body, given="String"):
    return f"""schema Pair {{ a: Nullable<Pair>  b: Nullable<Pair>  text: String }}
        workflow W {{ input {given}  output Int  {body}  finish with 1 }}"""


def doubling(first, double, times=60):
    steps = (f"let v{n + 1} = {double.replace('#', f'v{n}')}" for n in range(times))
    return program(f"let v0 = {first}\n" + "\n".join(steps))


def looping(type_, first, following):
    return program(f"""loop l {{ params {{ v: {type_} = {first} }} output Int max 9000
        continue {{ v: {following} }} save as n }}""")


MEGABYTE = f'let m = "{"x" * 2**20}"  let xs = {list(range(2000))}'
PAIR = f'Pair {{ a: null, b: null, text: "{"x" * 1000}" }}'
HALF = f'{MEGABYTE} let h = f"{"{m}" * 8}"'
FIELDS = [f"f{number}" for number in range(200)]
PROGRAMS = {
    "many large items": (program(f"{HALF} let l = [{', '.join(['h + m'] * 200)}]"), LARGE),
    "many large parts": (program(f'{HALF} let f = f"{"{h + m}" * 200}"'), LARGE),
    "many large fields": (
        f"schema Wide {{ {': String '.join(FIELDS)}: String }}"
        + program(f"{HALF} let w = Wide {{ {': h + m '.join(FIELDS)}: h + m }}"),
        LARGE,
    ),
    "text": (doubling("input", "# + #"), LARGE),
    "format": (doubling("input", 'f"{#}{#}"'), LARGE),
    "wide format": (program(f'{MEGABYTE} let l = [m] let f = f"{"{l}" * 40}"'), LARGE),
    "list": (doubling("[input]", "# + #"), LARGE),
    "shared lists": (doubling("[input]", "[#, #]", 40), LARGE),
    "shared records": (doubling(PAIR, "Pair { a: #, b: #, text: input }"), LARGE),
    "loop": (looping("List<String>", '["many letters"]', "v + v"), LARGE),
    "chain": (looping("Pair", PAIR, "Pair { a: v, b: null, text: input }"), DEEP),
    "results": (
        program(f'{MEGABYTE} for x in xs max 2000 {{ yield f"{{m}}{{x}}" save as ys }}'),
        LARGE,
    ),
    "many lists of results": (
        program(
            HALF + "".join(f" for x in [1] max 1 {{ yield h + m save as {f} }}" for f in FIELDS)
        ),
        "`trace_bytes`",
    ),
    "long source": (" " * (MOST + 1), "longer than 16 MiB"),
    "tokens": ("(" * MOST, "at most 1,000,000 words"),
    "strays": ("; " * 2**20, "1000 errors"),
    "nesting": (program(f"let x = {'(' * 100_000}"), "nested"),
}
INPUTS = {
    "long input": (lambda: b" " * (2 * MOST + 1), "longer than 32 MiB"),
    "many items": (lambda: b"[" + b"[]," * 3_000_000 + b"[]]", "more than 2,097,152 items"),
    "large input": (lambda: b'["' + b"1" * MOST + b'"]', LARGE),
    "exponents": (lambda: json.dumps(["1e999"] * 20_000).encode(), LARGE),
    "deep input": (lambda: b"[" * 1_000_000, "nested too deeply"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_refusals_fit_in_a_gibibyte():
    commands = {}
    for name, (source, _) in PROGRAMS.items():
        Path(f"{name}.mail").write_text(source)
        commands[name] = ["run", f"{name}.mail", "--input", '"some text"']
    Path("takes.mail").write_text(program("", "List<Decimal>"))
    for name, (content, _) in INPUTS.items():
        Path(f"{name}.json").write_bytes(content())
        commands[name] = ["run", "takes.mail", "--input", f"@{name}.json"]
    finished = subprocess.run(
        [sys.executable, Path(__file__).with_name("capped.py"), json.dumps(commands)],
        capture_output=True,
        # Each thread's own arena would reserve address space that it never uses.
        env=os.environ | {"MALLOC_ARENA_MAX": "1"},
    )
    assert finished.returncode == 0, finished.stderr.decode()[-2000:]
    told = dict(map(json.loads, finished.stdout.splitlines()))
    cases = PROGRAMS | INPUTS
    assert {name: told[name] for name, (_, words) in cases.items() if words not in told[name]} == {}


def shared(levels):
    value = ["x" * 10_000]
    for _ in range(levels):
        value = [value, value]
    return value


async def test_an_input_may_reach_the_limit_and_not_pass_it(db, mail):
    workflow = mail("workflow W { input String output Int finish with len(input) }")
    async with Engine(db) as engine:
        assert await engine.run(workflow, "x" * MOST) == MOST
        with pytest.raises(Refused, match=LARGE):
            await engine.run(workflow, "x" * (MOST + 1))


async def test_a_large_part_is_measured_once_however_often_it_is_used(db, mail, monkeypatch):
    measured = []
    monkeypatch.setattr("mas_compiler.sizes._length", lambda scalar: measured.append(scalar) or 1)
    workflow = mail("""schema Rows { rows: List<Decimal> } schema Turn { of: Rows  n: Decimal }
        workflow W { input Rows output Int
          for n in input.rows max 500 {
            let turn = Turn { of: input, n: n } yield turn.n save as ns }
          finish with len(ns) }""")
    async with Engine(db) as engine:
        assert await engine.run(workflow, {"rows": list(range(500))}) == 500
    assert 500 <= len(measured) <= 5 * 500


async def test_an_answer_or_a_signal_that_is_too_large_changes_nothing(db, mail):
    workflow = mail("""workflow W { input Int output Json
        step a { ask Json { prompt "?" } save as a }
        step b { receive Json { signal "s" } save as b }
        finish with [a, b] }""")
    async with Engine(db) as engine:
        with pytest.raises(RunWaiting):
            await engine.run(workflow, 1, run_id="r")
        with pytest.raises(Refused, match=LARGE):
            await engine.respond("r", shared(60))
        with pytest.raises(Refused, match=LARGE):
            await engine.signal("r", "s", shared(60))
        await engine.respond("r", 1)
        await engine.signal("r", "s", 2)
        assert await engine.resume("r") == [1, 2]


async def test_an_effect_whose_result_is_too_large_is_neither_forgotten_nor_repeated(db, mail):
    calls = []

    @tool(name="Pay")
    async def pay():
        calls.append("paid")
        return {"log": shared(60)}

    workflow = mail("""tool Pay { input {} output { log: Json } }
        workflow W { input Int output Json
          try { step p { call Pay {} save as p } let log = p.log } catch e { let log = null }
          finish with log }""")
    async with Engine(db, tools=[pay]) as engine:
        with pytest.raises(RunFailed, match="TMAS2006"):
            await engine.run(workflow, 1, run_id="r")
        with pytest.raises(RunWaiting) as waiting:
            await engine.resume("r")
        [pending] = waiting.value.pending
        assert "returned an invalid result: the value is " + LARGE in pending.reason
        await engine.resolve("r", output={"log": "short"})
        assert await engine.resume("r") == "short"
    assert calls == ["paid"]


async def test_a_hosts_reply_that_is_too_large_is_refused_and_still_billed(db, mail):
    workflow = mail("""provider P { type host } agent A { provider P model "m" output String }
        workflow W { input Int output String step a { agent A save as a } finish with a }""")
    model = Model(lambda _: ModelReply("x" * (4 * 2**20 + 1), usage=Usage(5, 7)))
    async with Engine(db, providers={"P": model}) as engine:
        with pytest.raises(RunFailed, match="larger than 4 MiB"):
            await engine.run(workflow, 1, run_id="r")
        [failed] = [event async for event in engine.events("r") if event.kind == "model.failed"]
    assert failed.data["usage"] == {"input": 5, "output": 7}
