import pytest

from mas_actors import REDACTED, Engine, RunFailed, RunWaiting, ToolError, tool

SECRET = "Wilhelmina"
EVERYTHING = """
provider Sim { type simulated }
tool Look { input { name: String } output { name: String } effect read }
tool Flaky { input { name: String } output { name: String } effect read retry 1 }
schema Found { name: String }
agent Clerk { provider Sim  model "m"  output Found  tools { allow Look approve } }
workflow Main {
  input String  output String
  loop twice {
    params { name: String = input }  output String  max 2
    if name == input { continue { name: name + "!" } } else { break name }
    save as looped
  }
  try { step flaky { call Flaky { name: input } save as never } } catch error { let seen = 1 }
  step note { receive String { signal "note" } save as note }
  step clerk { agent Clerk context { input } save as found }
  finish with found.name
}"""
SCRIPT = [
    {"type": "tool_call", "tool": "Look", "args": {"name": SECRET}, "text": SECRET},
    {"type": "tool_call", "tool": "Look", "args": {"name": [SECRET]}},
    {"type": "text", "text": f'"{SECRET}"'},
    {"type": "text", "text": f'{{"name": "{SECRET}"}}'},
]


@tool(name="Look")
async def look(name):
    return {"name": name}


@tool(name="Flaky")
async def flaky(name):
    raise ToolError(f"{name} is unknown")


def withholds(name, value):
    return REDACTED


def raises(name, value):
    raise ValueError(value)


def forgets_to_return(name, value):
    pass


def gives_no_json(name, value):
    return {"kept": value, "hidden": REDACTED}


def vandalises(name, value):
    if isinstance(value, dict | list):
        value.clear()
    return REDACTED


async def shown(engine, run_id):
    events = [event async for event in engine.events(run_id)]
    return repr([await engine.show(run_id), await engine.runs(), events])


@pytest.mark.parametrize("hook", [withholds, raises, forgets_to_return, gives_no_json, vandalises])
async def test_nothing_gets_past_the_hook_and_replay_is_whole(either_db, mail, hook, caplog):
    options = {"tools": [look, flaky], "scripts": {"Clerk": SCRIPT}}
    async with Engine(either_db, redact=hook, **options) as engine:
        with pytest.raises(RunWaiting):
            await engine.run(mail(EVERYTHING), SECRET, run_id="r1")
        await engine.signal("r1", "note", SECRET)
        with pytest.raises(RunWaiting) as waiting:
            await engine.resume("r1")
        [approval] = waiting.value.pending
        assert (approval.tool, approval.args) == ("Look", None)
        assert approval.to_json()["absent"] == {"args": "redacted"}
        assert SECRET not in await shown(engine, "r1")
        await engine.respond("r1", {"approved": True, "reason": SECRET})
        assert await engine.resume("r1") == SECRET
        assert await engine.resume("r1") == SECRET
        assert SECRET not in await shown(engine, "r1") + caplog.text
        assert (await engine.show("r1")).absent == {"output": "redacted", "cost": "not-configured"}
    async with Engine(either_db) as engine:
        assert (await engine.show("r1")).output == SECRET


@pytest.mark.parametrize(
    ("ending", "absent", "pending"),
    [
        ("wait", {}, [{"prompt": "redacted", "context": "redacted"}]),
        ("fail", {"error": "redacted"}, []),
        ("crash", {"error": "redacted"}, [{"args": "redacted", "reason": "redacted"}]),
    ],
)
async def test_questions_and_errors_are_covered(either_db, refund, pay, ending, absent, pending):
    async with Engine(either_db, tools=[pay], redact=withholds) as engine:
        with pytest.raises((RunFailed, RunWaiting)):
            await engine.run(refund, {"customer": SECRET, "ending": ending}, run_id="r1")
        assert SECRET not in await shown(engine, "r1")
        view = await engine.show("r1")
    assert view.absent == {"output": "not-run"} | absent
    assert [item.absent for item in view.pending] == pending


async def test_a_hook_may_mask_part_of_a_payload(db, refund, pay):
    def mask(name, value):
        return value.replace(SECRET, "W.") if name == "output" else value

    async with Engine(db, tools=[pay], redact=mask) as engine:
        await engine.run(refund, {"customer": SECRET, "ending": "pay"}, run_id="r1")
        view = await engine.show("r1")
    assert (view.output, view.absent) == ("paid W.", {})
