"""Scripts, and the simulated provider."""

import pytest

from mas_actors import Engine, Refused, RunFailed

LOOK = {"type": "tool_call", "tool": "Look", "args": {"id": "B2"}, "text": "Looking."}
LAST_RESULT = {"type": "text", "template": "last_tool_result"}
QUERY = {"id": "A1", "customer": "ada"}


async def test_the_simulated_provider_calls_a_tool_with_the_context(run, clerk, looked_up):
    assert await run(clerk(given="Query"), QUERY) == {"total": 7}
    assert looked_up == [{"id": "A1"}]


async def test_with_no_tool_it_answers_from_the_context(run, clerk):
    assert await run(clerk(given="Query", output="Query", tools=""), QUERY) == QUERY


async def test_each_run_starts_at_the_top_of_the_script(db, clerk):
    scripts = {"Clerk": [LOOK, LAST_RESULT]}

    async def Look(id):
        return {"total": len(id)}

    async with Engine(db, tools=[Look], scripts=scripts) as engine:
        assert [await engine.run(clerk(), given) for given in "ab"] == [{"total": 2}] * 2


async def test_an_agents_script_comes_before_its_providers(run, clerk):
    scripts = {name: [{"type": "text", "text": name}] for name in ("Chat", "Clerk")}
    assert await run(clerk(output="String"), scripts=scripts) == "Clerk"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([LOOK], "ran out after 1"),
        ([{"type": "text", "text": "{}"}], "ran out.*`total`: this field is required"),
        ([LAST_RESULT], "needs a tool result"),
    ],
)
async def test_a_script_that_cannot_go_on_fails_the_run(run, clerk, steps, message):
    with pytest.raises(RunFailed, match=message):
        await run(clerk(), scripts={"Clerk": steps})


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (LOOK, "a list of replies"),
        (["hello"], r"Clerk\[0\].*expected an object"),
        ([LOOK, {"type": "txt"}], r"Clerk\[1\].*`type`"),
        ([{"type": "tool_call"}], "needs its `tool`"),
        ([{"type": "text"}], "either `text` or `template`"),
        ([{"type": "text", "text": {"total": 7}}], "`text`: expected a String"),
        ([{"type": "tool_call", "tool": "Look", "arg": {}}], "did you mean `args`"),
    ],
)
def test_a_bad_script_is_refused_by_place(db, steps, message):
    with pytest.raises(Refused, match=message):
        Engine(db, scripts={"Clerk": steps})
