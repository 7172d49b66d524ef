import functools
from dataclasses import dataclass
from enum import Enum

import pytest

from mas_actors import Engine, Refused, tool


@dataclass
class Other:
    other: int


class Size(Enum):
    SMALL = "Small"


def misspelt(valeu): ...
def needs_more(value, extra): ...
def needs_more_by_position(extra, /, value): ...
def by_position(value, /): ...
def takes_text(value: str): ...
def takes_texts(value: list[str]): ...
def takes_other(value: Other): ...
def takes_size(value: Size): ...
def gives_other(value) -> Other: ...
def gives_text(value) -> str: ...


@pytest.mark.parametrize(
    ("function", "takes", "message"),
    [
        (misspelt, "Int", "has no parameter `value`"),
        (needs_more, "Int", "requires `extra`"),
        (needs_more_by_position, "Int", "requires `extra`"),
        (by_position, "Int", "given by name"),
        (takes_text, "Int", "`Int` is not `String`"),
        (takes_texts, "List<Bool>", "`Bool` is not `String`"),
        (takes_other, "Line", "the field `other` is missing"),
        (takes_size, "Colour", "share no symbol"),
        (gives_other, "Int", "the field `value` is missing"),
        (gives_text, "Int", "does not return its declared output"),
    ],
)
async def test_a_signature_that_cannot_work_is_refused_before_the_run(
    call, db, function, takes, message
):
    line = {"price": "1", "colour": "Red", "day": ""}
    values = {"Int": 1, "List<Bool>": [], "Colour": "Red", "Line": line}
    with pytest.raises(Refused, match=f"tool `Work`.*{message}"):
        await call(function, values[takes], takes)
    async with Engine(db) as engine:
        assert await engine.runs() == []


async def test_every_problem_is_reported_at_once_for_unused_tools_too(mail, db):
    workflow = mail("""
        tool Find { input { note: String optional } output {} }
        tool Pay { input {} output {} }
        tool Send { input {} output {} }
        workflow Main { input Int  output Int  finish with input }""")
    tools = [tool(lambda note: {}, name="Find"), tool(lambda: None, name="Pay", effect="read")]
    async with Engine(db, tools=tools) as engine:
        with pytest.raises(
            Refused, match=r"(?s)default for `note`.*is `read`.*`Send` is not bound"
        ):
            await engine.run(workflow, 1)


async def test_defaults_and_plain_decorators_are_fine(call):
    async def work(value: float, factor=3):
        return {"value": repr(value * factor)}

    @functools.wraps(work)
    def logged(**arguments):
        return work(**arguments)

    assert await call(logged, 2, gives="String") == "6.0"


async def test_ctx_describes_the_call(call):
    def work(value, ctx):
        return {"value": [ctx.run_id, ctx.path, ctx.attempt, ctx.cancelled, ctx.deps]}

    assert await call(work, gives="Json", deps="pool") == ["r1", "work", 1, False, "pool"]
