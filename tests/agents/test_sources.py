import json

import pytest

from mas_actors import Agent, Engine, Refused, RunWaiting, bounds, tool, workflow
from support.clients import Model, calling, results_in, said_by_user


def passages(request):
    return json.loads(said_by_user(request)[0].partition("passages: ")[2] or "[]")


async def test_cited_passages_join_the_prompt_up_to_their_length(db):
    def handbook(query: str) -> list[dict[str, str]]:
        return [{"citation": f"p{n}", "text": f"{query}!" * 3} for n in range(5)]

    model = Model(lambda _: "ok")
    reader = Agent("Reader", provider=model, model="m1", sources={handbook: 40})

    @workflow
    def read(topic: str) -> str:
        return reader(q=topic)

    async with Engine(db) as engine:
        await engine.run(read, "tax")
    assert passages(model.requests[0]) == [
        {"source": "handbook", "citation": "p0", "text": "q: tax!q: tax!q: tax!"},
        {"source": "handbook", "citation": "p1", "text": "q: tax!q: tax!q"},
    ]
    assert bounds(read).tool_calls == 1


async def test_what_was_read_or_unavailable_stays_so_after_a_restart(solo, engine_with):
    asked = []

    @tool(name="Down")
    def down(query):
        asked.append("Down")
        raise ConnectionError("no route")

    @tool(name="Up")
    def up(query):
        asked.append("Up")
        return [{"citation": "c", "text": f"reading {len(asked)}"}]

    model = Model(lambda request: "ok" if results_in(request) else calling("Look"))
    reading = solo("sources { Down max_chars 99  Up max_chars 99 }", tools="allow Look approve")
    async with engine_with(model, tools=[down, up]) as engine:
        with pytest.raises(RunWaiting):
            await engine.run(reading, "hi", run_id="r1")
    async with engine_with(model, tools=[down, up]) as engine:
        await engine.respond("r1", {"approved": True})
        assert await engine.resume("r1") == "ok"
        [caught] = [e async for e in engine.events("r1") if e.kind == "failure.caught"]
    assert asked == ["Down", "Up"]
    assert "no route" in caught.data["error"]["message"]
    assert passages(model.requests[1]) == [{"source": "Up", "citation": "c", "text": "reading 2"}]


async def test_a_source_must_be_bound_before_the_run(solo, engine_with):
    async with engine_with(Model(lambda _: "ok")) as engine:
        with pytest.raises(Refused, match="`Handbook` is not bound"):
            await engine.run(solo("sources { Handbook max_chars 9 }"), "hi")
