"""Whole runs against each API. The mock checks every request, and that calls have results."""

import json
import logging
from pathlib import Path

import pytest

from mas_actors import Engine, RunFailed, tool
from support.apis import APIS, ApiServer, Call, Turn, calling, cut_up, event_stream
from support.apis.base import Result
from support.command import started
from support.model_server import DROP, HANG, KEY, Reply

CLERK = """
schema Bill { total: Int  note: String optional }
/// Finds an order.
tool Look { input { id: String } output { total: Int } effect idempotent }
agent Clerk { provider Chat  model "m1"  output Bill  tools { allow Look } }
workflow Main {
  input String  output Bill
  step work { agent Clerk context { input } save as bill }
  finish with bill
}"""
STUCK_ON_B = """
import sys, threading
from mas_actors import tool

@tool
def Look(id):
    if id == "B":
        print("stuck", file=sys.stderr, flush=True)
        threading.Event().wait()
    return {"total": 1}
"""
BILL = Turn('{"total": 14, "note": null}')


def looks(*ids):
    return tuple(Call(f"id_{id_}", "Look", json.dumps({"id": id_})) for id_ in ids)


def results_in(server):
    transcript = server.api.transcript(server.requests[-1])
    return [entry.content for entry in transcript if isinstance(entry, Result)]


@pytest.fixture
def looked_up():
    return []


@pytest.fixture
def run(db, mail, looked_up):
    """Runs `r1`, or goes on with it. Returns its output and its events."""

    @tool(name="Look")
    async def look(id):
        looked_up.append(id)
        return {"total": 7}

    async def run_clerk(server):
        async with Engine(db, tools=[look]) as engine:
            output = await engine.run(mail(server.provider + CLERK), "A", run_id="r1")
            return output, [event async for event in engine.events("r1")]

    return run_clerk


async def test_a_conversation_with_tools_ends_in_a_typed_answer(api, stream, run, looked_up):
    turns = (
        Turn("Looking, Zoë 🫖", looks("A", "B"), signature="b25l"),
        Turn("", (*looks("C"), Call("id_x", "Guess", "{}")), signature="dHdv"),
        Turn("Fourteen."),
        BILL,
    )
    with ApiServer(api, *turns, stream=stream) as server:
        output, events = await run(server)
    assert (output, looked_up) == ({"total": 14}, ["A", "B", "C"])
    *found, denied = results_in(server)
    assert (found, list(denied)) == ([{"total": 7}] * 3, ["error"])
    usages = [event.data["usage"] for event in events if event.kind == "model.responded"]
    assert usages == [{"input": 100, "output": 30, "cached": 60, "reasoning": 10}] * 4


async def test_bad_arguments_do_not_poison_the_conversation(api, run, looked_up):
    tries = '{"id": "A', '["A"]', '{"id": "A"}'
    turns = [Turn(calls=(Call("same", "Look", arguments),)) for arguments in tries]
    if api == "gemini":
        # Its types have no room for such arguments, but a gateway may pass them on.
        body = json.dumps(APIS[api].body(calling("Look")))
        turns[:2] = [Reply(body.replace("{}", bad)) for bad in (json.dumps(tries[0]), tries[1])]
    with ApiServer(api, *turns, BILL) as server:
        await run(server)
    broken, array, valid = results_in(server)
    assert "not valid JSON" in broken["error"]
    assert "must be a JSON object" in array["error"]
    assert (valid, looked_up) == ({"total": 7}, ["A"])


async def test_a_killed_run_keeps_its_signatures_and_answers_each_call_once(
    api, run, db, looked_up
):
    arguments = "--id", "r1", "--input", '"A"', "--db", db, "--tools", "stuck.py"
    with ApiServer(api, Turn("Looking.", looks("A", "B"), signature="c2lnbmVk"), BILL) as server:
        Path("main.mail").write_text(server.provider + CLERK)
        Path("stuck.py").write_text(STUCK_ON_B)
        with started("run", "main.mail", *arguments) as process:
            process.read_until("stuck")
        output, _ = await run(server)
    assert (output, looked_up) == ({"total": 14}, ["B"])
    assert results_in(server) == [{"total": 1}, {"total": 7}]
    assert "c2lnbmVk" in json.dumps(server.requests[1])


async def test_a_call_in_a_stream_that_broke_is_never_run(run, looked_up):
    broken = cut_up(event_stream(APIS["anthropic"].events(calling("Look", id="A"))[:-1]), DROP)
    with ApiServer("anthropic", broken, BILL) as server:
        output, _ = await run(server)
    assert (output, looked_up, server.requests[1]) == ({"total": 14}, [], server.requests[0])


async def test_a_key_that_is_echoed_reaches_neither_the_journal_nor_the_log(api, run, db, caplog):
    caplog.set_level(logging.DEBUG)
    refused = Reply({"error": {"message": f"bad key {KEY}"}}, 401)
    with (
        ApiServer(api, Turn(f"I saw {KEY}"), refused) as server,
        pytest.raises(RunFailed, match=r"HTTP 401: 'bad key \[key\]'"),
    ):
        await run(server)
    stored = Path(db).read_bytes()
    assert b"I saw [key]" in stored
    assert KEY[-10:].encode() not in stored + caplog.text.encode()


async def test_text_streamed_before_a_cancellation_is_kept_whole(db, mail):
    # It ends as the key begins, so its last letter is held back while the stream lasts.
    events = APIS["openai"].events(Turn("Five of the ten pieces"))[:6]
    with ApiServer("openai", cut_up(event_stream(events), HANG)) as server:
        async with Engine(db, tools=[tool(name="Look")(lambda id: None)]) as engine:
            handle, text = await engine.start(mail(server.provider + CLERK), "A"), ""
            async for event in handle.events():
                text += event.data["text"] if event.kind == "model.delta" else ""
                if text == "Five of the ten piece":
                    break
            await handle.cancel()
            [aborted] = [e.data async for e in handle.events() if e.kind == "model.aborted"]
            assert (await engine.show(handle.id)).output is None
    assert aborted == {"text": "Five of the ten pieces", "incomplete": True}
