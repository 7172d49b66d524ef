import asyncio
import enum
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal

import attrs
import pydantic
import pytest

from mas_actors import (
    Agent,
    Engine,
    ModelReply,
    Refused,
    RunFailed,
    RunWaiting,
    ToolContext,
    Workflow,
    allow,
    child,
    each,
    fail,
    let,
    loop,
    or_else,
    parallel,
    quotient,
    record,
    tool,
    total,
    try_,
    when,
    workflow,
)


@tool(effect="read")
async def double(n: int) -> int:
    return 2 * n


@pytest.fixture
async def run(db):
    async with Engine(db) as engine:
        yield engine.run


class Recording:
    def __init__(self, answer):
        self.answer = answer
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        return ModelReply(self.answer)


class Colour(enum.Enum):
    RED = enum.auto()
    BLUE = enum.auto()


@attrs.frozen
class Paint:
    colour: Colour
    finish: Literal["matt", "gloss"]


@dataclass
class Job:
    due: date
    paints: list[Paint]
    coats: int = 2
    notes: list[str] = field(default_factory=list)


class Quote(pydantic.BaseModel):
    due: date
    price: Decimal


async def test_classes_of_every_kind_go_in_and_come_out(run):
    @tool
    def litres(paint: Paint, coats: int) -> int:
        return coats * (3 if paint.colour is Colour.RED else 1)

    @workflow
    def quote(job: Job) -> Quote:
        amounts = each(job.paints, lambda paint: litres(paint, job.coats), max=5)
        return record(Quote, due=job.due, price=total(amounts) * Decimal("9.90"))

    job = Job(date(2027, 3, 1), [Paint(Colour.RED, "matt"), Paint(Colour.BLUE, "gloss")])
    assert await run(quote, job) == Quote(due=job.due, price=Decimal("79.20"))


async def test_a_field_that_is_left_out_reads_as_its_default(run):
    @workflow
    def describe(job: Job) -> str:
        return f"{job.coats} coats, notes {job.notes}"

    assert await run(describe, {"due": "2027-03-01", "paints": []}) == "2 coats, notes []"


async def test_several_parameters_are_the_inputs_fields(run):
    @workflow
    def scale(n: int, by: int = 3) -> int:
        return n * by

    @workflow
    def twice(n: int) -> int:
        return scale(scale(n), by=10)

    assert await run(scale, {"n": 2}) == 6
    assert await run(twice, 2) == 60


async def test_steps_run_in_order_though_no_data_joins_them(run):
    seen = []

    @tool
    async def note(label: str, pause: float) -> None:
        await asyncio.sleep(pause)
        seen.append(label)

    @workflow
    def ordered() -> None:
        note("first", 0.03)
        note("second", 0.0)

    assert await run(ordered, {}) is None
    assert seen == ["first", "second"]


async def test_parallel_branches_overlap(run):
    meeting = asyncio.Barrier(2)

    @tool
    async def meet(label: str) -> str:
        await meeting.wait()
        return label

    @workflow
    def both() -> str:
        left, right = parallel(lambda: meet("a"), lambda: meet("b"))
        return left + right

    assert await run(both, {}) == "ab"


async def test_the_function_is_traced_once(run):
    traces = []

    @workflow
    def counted(n: int) -> int:
        traces.append(n)
        return double(n)

    assert [await run(counted, 1), await run(counted, 2)] == [2, 4]
    assert len(traces) == 1


async def test_inner_variables_do_not_capture_outer_ones_of_the_same_name(run):
    @workflow
    def table(input: list[int]) -> list[list[int]]:
        def row(n: int) -> list[int]:
            outer = n
            return each(input, lambda n: outer * 10 + n, max=3)

        return each(input, lambda input: row(input), max=3)

    assert await run(table, [1, 2]) == [[11, 12], [21, 22]]


async def test_branches_whose_results_go_unused_need_not_agree(run):
    @tool
    def shout(text: str) -> str:
        return text.upper()

    @workflow
    def either(n: int) -> int:
        when(n > 0, lambda: double(n), lambda: shout("none"))
        return n

    assert await run(either, 0) == 0


async def test_a_loop_ends_by_returning_and_continues_with_again(run):
    @workflow
    def power(limit: int) -> int:
        @loop(max=4)
        def grow(n: int = 1) -> int:
            bigger = double(n)
            return when(bigger >= limit, lambda: bigger, lambda: grow.again(bigger))

        return grow()

    assert await run(power, 9) == 16
    with pytest.raises(RunFailed, match="TMAS2009"):
        await run(power, 17)


async def test_fail_is_caught_with_its_message(run):
    @workflow
    def guarded(n: int) -> str:
        def risky() -> str:
            when(n < 0, lambda: fail(f"{n} is negative"))
            return "fine"

        return try_(risky, lambda error: f"{error.code}: {error.message}")

    assert await run(guarded, 1) == "fine"
    assert await run(guarded, -1) == "TMAS2012: -1 is negative"


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda xs: xs[-1], 7),
        (lambda xs: xs[1] // xs[0], 3),
        (lambda xs: xs[1] / Decimal(2), Decimal("3.5")),
        (lambda xs: let(xs[1] * Decimal("1.0")) / xs[0], Decimal("3.5")),
        (lambda xs: 10 - xs[0] * -xs[1] % 5, 10 - 2 * -7 % 5),
        (lambda xs: -xs[1] // xs[0], -7 // 2),
        (lambda xs: xs[1] % -xs[0], 7 % -2),
        (lambda xs: quotient(-xs[1], xs[0]), -3),
    ],
)
async def test_arithmetic(run, compute, expected):
    @workflow
    def calculate(xs: list[int]) -> Decimal:
        return compute(xs)

    assert await run(calculate, [2, 7]) == expected


async def test_an_agent_is_sent_labelled_context_and_docstrings_but_not_its_input(run):
    def lookup(ctx: ToolContext, word: str) -> str:
        """Looks a word up."""
        return word

    model = Recording('{"colour": "RED", "finish": "matt"}')
    painter = Agent("Painter", provider=model, model="m", input=str, output=Paint, tools=[lookup])

    @workflow
    def choose(room: str, owner: str) -> Paint:
        return painter(room, mood="calm", input=owner)

    assert await run(choose, {"room": "hall", "owner": "c42"}) == Paint(Colour.RED, "matt")
    [request] = model.requests
    assert request.messages[0].text == "room: hall\nmood: calm"
    [spec] = request.tools
    assert (spec.description, spec.input_schema["required"]) == ("Looks a word up.", ["word"])


async def test_a_workflow_from_a_file_can_be_a_child(run, mail):
    negate = mail("workflow Negate { input Int output Int finish with -input }")

    @workflow
    def outer(n: int) -> int:
        return child(negate)(double(n))

    assert await run(outer, 4) == -8


async def test_an_old_run_finishes_on_its_own_version_with_the_new_deploys_functions(db):
    @tool(name="pay")
    async def hanging(n: int) -> int:
        started.set()
        await asyncio.Event().wait()

    @tool(name="pay")
    async def working(n: int) -> int:
        return n

    started = asyncio.Event()

    def version(pay, bonus):
        @workflow
        def payout(n: int) -> int:
            return pay(n) + bonus

        return payout

    async with Engine(db, grace=0) as engine:
        await engine.start(version(hanging, 1), 10, run_id="r")
        await started.wait()
    async with Engine(db) as engine:
        with pytest.raises(RunWaiting):
            await engine.run(version(working, 2), 10, run_id="r")
        await engine.resolve("r", retry=True)
        assert await engine.run(version(working, 2), 10, run_id="r") == 11


def test_outside_a_workflow_a_tool_is_its_function():
    @tool
    def add(a: int, b: int) -> int:
        return a + b

    assert add(1, b=2) == 3


async def test_an_explicit_none_is_not_a_default_and_guards_see_what_the_tool_gets(db):
    @tool
    def purge(limit: int | None = 10) -> int:
        return limit or 0

    guarded = allow(purge, approve=lambda _, args: or_else(args.limit, 1000) > 10)
    cleaner = Agent("Cleaner", provider="P", model="m", tools=[guarded])

    @workflow
    def clean() -> str:
        return cleaner()

    def script(**args):
        call = {"type": "tool_call", "tool": "purge", "args": args}
        return {"Cleaner": [call, {"type": "text", "template": "last_tool_result"}]}

    async with Engine(db, scripts=script()) as engine:
        assert await engine.run(clean, {}) == "10"
    async with Engine(db, scripts=script(limit=None)) as engine:
        with pytest.raises(RunWaiting) as waiting:
            await engine.run(clean, {})
    assert waiting.value.pending[0].args == {"limit": None}


async def test_defaults_are_part_of_the_value(run):
    @dataclass
    class Backoff:
        seconds: int = 1

    @dataclass
    class Options:
        backoff: Backoff = field(default_factory=Backoff)
        retries: int | None = 5
        tags: list[str] = field(default_factory=lambda: ["a"])

    @workflow
    def is_default(options: Options) -> bool:
        return options == Options()

    assert await run(is_default, {}) is True
    assert await run(is_default, {"retries": None}) is False


class Payment(pydantic.BaseModel):
    amount: int = pydantic.Field(gt=0, le=100)


async def test_a_classs_own_constraints_hold_for_inputs_and_answers(db):
    clerk = Agent("Clerk", provider="P", model="m", output=Payment)

    @workflow
    def settle(request: Payment) -> int:
        return double(clerk(request).amount)

    replies = [{"type": "text", "text": f'{{"amount": {amount}}}'} for amount in (99999, 7)]
    async with Engine(db, scripts={"Clerk": replies}) as engine:
        assert await engine.run(settle, {"amount": 5}) == 14
        with pytest.raises(Refused, match="greater than 0"):
            await engine.run(settle, {"amount": -5})
    stored = Workflow.from_json(settle.to_json())
    async with Engine(db, scripts={"Clerk": replies}, tools=[double]) as engine:
        with pytest.raises(Refused, match="must pass a Python class"):
            await engine.run(stored, {"amount": 5})
    async with Engine(db, scripts={"Clerk": replies}, tools=[settle]) as engine:
        assert await engine.run(stored, {"amount": 5}) == 14


async def test_a_date_in_the_input_is_checked_before_the_run(run):
    @workflow
    def echo(job: Job) -> int:
        return job.coats

    with pytest.raises(Refused, match="isoformat"):
        await run(echo, {"due": "soon", "paints": []})


async def test_natural_python_that_is_right_is_taken(run):
    @tool
    def shout(text: str) -> str:
        return text.upper()

    def prompt(subject, extra=None):
        ending = "" if extra is None else f" and {extra}"
        return f"""
            paint {subject}{ending}.
        """.strip()

    @workflow
    def describe(paint: Paint, coats: int) -> str:
        loud, count = when(coats > 1, lambda: (shout(paint.finish), coats), lambda: ("plain", 1))
        return prompt(loud, count)

    given = {"paint": {"colour": "RED", "finish": "matt"}, "coats": 2}
    assert await run(describe, given) == "paint MATT and 2."
