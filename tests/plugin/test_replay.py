"""Runs that a real engine stored, replayed under a workflow that may have changed."""

import asyncio
from pathlib import Path

import pytest

from mas_actors import (
    Engine,
    ModelError,
    ModelReply,
    Refused,
    RunFailed,
    RunWaiting,
    StoreError,
    ToolCall,
    ToolError,
    ToolResult,
    Usage,
    tool,
)
from mas_actors.testing import Violation, export_run

DESK = """
tool Price { input { order: String } output { total: Decimal } effect read }
tool Pay { input { order: String  amount: Decimal } output { receipt: String } }
tool Note { input { text: String } output { } effect idempotent }
provider Model { type host }
agent Clerk {
  provider Model  model "large"  fallback Model "small"
  system "Be fair."  output String  tools { allow Price approve }
}
workflow Desk {
  input String  output String
  step judge { agent Clerk context { input } save as verdict }
  step price { call Price { order: input } save as order }
  step agree { ask Bool { prompt f"Pay {order.total}?" } save as agreed }
  try { step lost { call Price { order: "lost" } save as lost } } catch error {
    step note { call Note { text: error.message } save as noted }
  }
  step pay { call Pay { order: input, amount: order.total } save as paid }
  finish with f"{verdict}: {paid.receipt}"
}"""
ORDER = "A-7 " + "x" * 3000


class Model:
    async def complete(self, request):
        if request.model == "large":
            raise ModelError("down")
        if isinstance(request.messages[-1], ToolResult):
            return ModelReply("fair", usage=Usage(10, 2), opaque="private thoughts")
        return ModelReply(tool_calls=(ToolCall("Price", '{"order": "A-7"}'),))


def Price(order):
    if order == "lost":
        raise KeyError(order)
    return {"total": "42.50"}


TOOLS = [Price, tool(name="Pay")(lambda order, amount: {"receipt": "R1"})]
TOOLS.append(tool(name="Note")(lambda text: None))


async def record(database, workflow):
    async with Engine(database, tools=TOOLS, providers={"Model": Model()}) as engine:
        for answer in ({"approved": True}, True):
            with pytest.raises(RunWaiting):
                await engine.run(workflow, ORDER, run_id="r1")
            await engine.respond("r1", answer, by="the manager")
        assert await engine.resume("r1") == "fair: R1"


@pytest.fixture
def saved(mail, db, tmp_path):
    asyncio.run(record(db, mail(DESK)))
    export_run(db, "r1", "runs/desk.json")
    return tmp_path / "runs/desk.json"


async def test_a_run_is_replayed_from_its_database_with_nothing_bound(replay, mail, either_db):
    await record(either_db, mail(DESK))
    trial = replay(mail(DESK), either_db, "r1")
    assert (trial.output, trial.run.spend.tool_calls) == ("fair: R1", 5)
    assert trial.calls_to("Note") == [{"text": "tool `Price` raised KeyError: 'lost'"}]


def test_a_saved_run_calls_no_tool_and_allows_what_asks_nothing_new(replay, mail, saved):
    text = saved.read_text()
    assert "the manager" not in text
    assert "private thoughts" not in text
    saved.write_bytes(b"\xef\xbb\xbf" + text.strip().replace("\n", "\r\n").encode())
    edited = DESK.replace('f"{verdict}: {paid.receipt}"', "paid.receipt").replace("fair.", "kind.")
    forbidden = tool(name="Pay")(lambda order, amount: pytest.fail("it was called"))
    assert replay(mail(edited), saved, tools=[forbidden], ignore=["Clerk"]).output == "R1"


@pytest.mark.parametrize(
    ("old", "new", "report"),
    [
        ("amount: order.total", "amount: 1", r"at `pay`.*\s+args\['amount'\]: '42.50' -> '1'"),
        ("Be fair.", "Be kind.", r"at `judge/turn\[1\]`.*\s.*'Be fair.' -> 'Be kind.'"),
        ("context { input }", "context { order: input }", r"prompt: 'input: A-7.* -> 'order: A-7"),
        ("Pay {order", "Send {order", r"at `agree`.*\s+prompt: 'Pay 42.50\?' -> 'Send 42.50\?'"),
        ("step pay", "step send", "at `send`: `Pay` is called, where that run made no such call"),
        ("step agree", "step check", "at `check`: it waits for input, and that run did not"),
        ("step note", "// step note", "no longer does what run r1 did at `.*note`"),
        ("receipt: String", "receipt: String  id: Int", "at `pay`: .* no longer valid"),
    ],
)
def test_a_difference_is_named_with_its_path(replay, mail, saved, old, new, report):
    assert old in DESK
    with pytest.raises(Violation, match=report):
        replay(mail(DESK.replace(old, new)), saved)


def test_a_difference_past_the_stored_start_of_a_prompt_is_noticed(replay, mail, saved):
    saved.write_text(saved.read_text().replace('x",\n  "events"', 'y",\n  "events"'))
    with pytest.raises(Violation, match=r"at `judge/turn\[1\]`.* the end of a long prompt"):
        replay(mail(DESK), saved)


SIBLINGS = """
tool Work { input { name: String } output { } effect read }
workflow Main {
  input String  output String
  parallel {
    branch { step bad { call Work { name: "bad" } save as bad } }
    branch {
      step a { call Work { name: "a" } save as a }
      step b { call Work { name: "b" } save as b }
      step c { call Work { name: "c" } save as c }
      step slow { call Work { name: "slow" } save as slow }
      step never { call Work { name: "never" } save as never }
    }
  }
  finish with "done"
}"""


async def test_a_failure_stops_its_siblings_where_it_did(replay, mail, db):
    reached = asyncio.Event()

    async def Work(name):
        if name == "slow":
            reached.set()
            await asyncio.Event().wait()
        if name == "bad":
            await reached.wait()
            raise ToolError("no stock")

    async with Engine(db, tools=[Work]) as engine:
        with pytest.raises(RunFailed):
            await engine.run(mail(SIBLINGS), "", run_id="r1")
    error = replay(mail(SIBLINGS), db, "r1").run.error
    assert (error.message, error.path.rpartition("/")[2]) == ("no stock", "bad")

    edited = SIBLINGS.replace("parallel {", 'if input == "" { fail "new" }  parallel {')
    with pytest.raises(Violation, match=r"failed at `.*bad`.* no stock\nand .* now fails .* new"):
        replay(mail(edited), db, "r1")


async def test_each_retry_is_replayed_but_not_what_a_resume_made_good(replay, mail, db):
    tries = []

    def Work(name):
        tries.append(name)
        if len(tries) < 4:
            raise ToolError(f"try {len(tries)}")

    start = SIBLINGS.index("parallel")
    step = 'step a { call Work { name: "a" } retry 1 save as a } finish with "done" }'
    workflow = mail(SIBLINGS[:start] + step)
    async with Engine(db, tools=[Work]) as engine:
        with pytest.raises(RunFailed):
            await engine.run(workflow, "", run_id="r1")
        await engine.resume("r1")
    calls = replay(workflow, db, "r1").calls
    assert [str(call.error) for call in calls] == ["try 3", "None"]


async def test_a_fork_is_replayed_with_what_it_reused(replay, mail, db):
    await record(db, mail(DESK))
    async with Engine(db, tools=TOOLS, providers={"Model": Model()}) as engine:
        await (await engine.fork("r1", run_id="r2")).result()
    assert replay(mail(DESK), db, "r2").output == "fair: R1"


def test_what_cannot_be_replayed_is_refused(replay, mail, saved, db, tmp_path):
    Path("other.json").write_text("[]")
    for source, cause in {db: "UTF-8", "other.json": "not a run", "gone": "no such file"}.items():
        with pytest.raises(Refused, match=f"cannot replay .*{cause}"):
            replay(mail(DESK), tmp_path / source)
    with pytest.raises(Refused, match="there is no run 'r9'"):
        replay(mail(DESK), db, "r9")
    with pytest.raises(StoreError, match="there is no database"):
        replay(mail(DESK), tmp_path / "gone.db", "r1")
    assert not Path("gone.db").exists()
