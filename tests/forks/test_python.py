"""A Python workflow's steps are numbered, so an edit gives some of them each other's paths."""

from itertools import count

import pytest

from mas_actors import (
    Agent,
    Model,
    ModelError,
    ModelReply,
    ToolCall,
    each,
    parallel,
    tool,
    try_,
    workflow,
)


@pytest.fixture
def steps(world):
    """`pay`, `poll` and `writer`. The last two answer otherwise each time."""
    numbers = count(1)

    @tool
    async def pay(name: str) -> str:
        await world.perform(name, None)
        return name.upper()

    @tool(effect="read")
    async def poll(name: str) -> str:
        await world.perform(name, None)
        return f"{name}{next(numbers)}"

    class Client:
        async def complete(self, request):
            name = request.messages[0].text.split()[-1]
            await world.perform(name, None)
            return ModelReply(f"{name}{next(numbers)}")

    return {"pay": pay, "poll": poll, "writer": Agent("Writer", provider=Client(), model="m")}


def calling(callee, names):
    @workflow
    def main(given: str) -> list[str]:
        return [callee(name) for name in names]

    return main


@pytest.mark.parametrize("callee", ["pay", "writer"])
@pytest.mark.parametrize("edited", ["bc", "ac", "cba"])
async def test_steps_that_are_removed_or_reordered_cost_nothing(
    source, fork, steps, callee, edited
):
    before = dict(zip("abc", await source(calling(steps[callee], "abc")), strict=True))
    forked = await fork(calling(steps[callee], edited))
    assert (forked.outcome, forked.calls) == ([before[name] for name in edited], [])


async def test_calls_that_are_alike_keep_their_order(source, fork, steps):
    await source(calling(steps["poll"], "xx"))
    assert (await fork(calling(steps["poll"], "zxx"))).outcome == ["z3", "x1", "x2"]


async def test_a_step_that_is_given_a_name_is_still_found(source, fork, steps):
    @workflow
    def main(given: str) -> list[str]:
        return [steps["pay"].using(name="deposit")("a"), steps["pay"]("b")]

    await source(calling(steps["pay"], "ab"))
    assert (await fork(main)).outcome == ["A", "B"]


@pytest.mark.parametrize(
    ("edited", "outcome"),
    [("zabc", ["z4", "a1", "b2", "c5"]), ("zbc", ["a1", "b2", "c4"]), ("zac", ["z4", "a1", "c5"])],
)
async def test_from_names_a_step_of_the_source_and_gives_no_step_anothers_answer(
    source, fork, steps, edited, outcome
):
    await source(calling(steps["writer"], "abc"))
    assert (await fork(calling(steps["writer"], edited), from_path="Writer-3")).outcome == outcome


async def test_from_redoes_its_path_and_not_its_twin(source, fork, steps):
    draft = calling(steps["writer"], "x")

    @workflow
    def twins(given: str) -> list[list[str]]:
        left, right = parallel(lambda: draft(given), lambda: draft(given))
        return [left, right]

    _, right = await source(twins)
    assert (await fork(from_path="main", workflow=twins)).outcome == [["x3"], right]


async def test_a_renamed_function_does_not_write_again_unasked(source, fork, steps):
    @tool
    def send_money(name: str) -> str:
        raise AssertionError("it was paid twice")

    await source(calling(steps["pay"], "a"))
    [asked] = (await fork(calling(send_money, "a"))).asks
    assert asked.reason.endswith("called `pay`, and this call may have taken its place")


async def test_a_batch_that_has_moved_needs_no_approval_for_its_failed_items(
    world, source, fork, steps
):
    def batch(*, checks_first):
        def settle(name):
            return try_(lambda: steps["pay"](steps["poll"](name)), lambda _: "failed")

        @workflow
        def main(names: list[str]) -> list[str]:
            if checks_first:
                each(["q"], steps["writer"], max=1)
            return each(names, settle, max=3, concurrency=1)

        return main

    world.on("a", ValueError())
    assert await source(batch(checks_first=False), ["a", "b"]) == ["failed", "B1"]
    assert (await fork(batch(checks_first=True), only_failed=True)).outcome == ["A3", "B1"]


async def test_passages_a_fallback_and_a_delegate_are_reused(engine, world, source, fork, steps):
    def handbook(query: str) -> list[dict[str, str]]:
        world.calls.append("handbook")
        return [{"citation": "p1", "text": "Be kind."}]

    boss = Agent(
        "Boss",
        provider=world,
        model="m",
        fallback=Model(world, "spare"),
        sources={handbook: 99},
        tools=[calling(steps["pay"], "a")],
    )

    @workflow
    def lead(topic: str) -> str:
        return boss(topic)

    world.on("Boss[1]", ModelError("gone"))
    world.replies["Boss"] = [ModelReply(tool_calls=(ToolCall("main", '{"input": "go"}'),))]
    await source(lead)
    assert world.calls == ["handbook", "Boss[1]", "Boss[1]", "a", "Boss[2]"]
    forked = await fork(lead)
    assert (forked.outcome, forked.calls) == ("answer", [])
    assert (await fork(lead, from_path="turn[2]")).calls == ["Boss[2]"]
    assert world.requests[-1].model == "spare"
