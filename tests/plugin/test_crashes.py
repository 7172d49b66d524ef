"""What `crash_everywhere` catches, and what it must not blame."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from queue import Queue
from threading import Lock
from unittest.mock import Mock
from uuid import uuid4

import pytest

from mas_actors import ToolError, parallel, tool, workflow
from mas_actors.testing import Fault, Violation


@dataclass(slots=True)
class Bank:
    balance: int = 100
    receipts: dict = field(default_factory=dict)
    asked: Counter = field(default_factory=Counter)
    lock: object = field(default_factory=Lock)


def calling(function, effect="idempotent"):
    pay = tool(name="pay", effect=effect)(function)

    @workflow
    def paying(order: str) -> str:
        return pay(order)

    return paying


def twice_at_once(function):
    pay = tool(name="pay", effect="idempotent")(function)

    @workflow
    def paying(order: str) -> str:
        first, second = parallel(lambda: pay("a"), lambda: pay("b"))
        return f"{first} {second}"

    return paying


def careless(ctx, order: str) -> str:
    ctx.deps.balance -= 1
    return "paid"


def careful(ctx, order: str) -> str:
    if ctx.idempotency_key not in ctx.deps.receipts:
        ctx.deps.balance -= 1
        ctx.deps.receipts[ctx.idempotency_key] = uuid4().hex
    return ctx.deps.receipts[ctx.idempotency_key]


def test_the_report_says_how_to_see_the_run_again(crash_everywhere, simulate):
    with pytest.raises(Violation, match=re.escape("world.balance: 99 -> 98")) as caught:
        crash_everywhere(calling(careless), "a", world=Bank)
    again = eval(f"dict({str(caught.value).rpartition(' and ')[2]})", {"Fault": Fault})
    assert simulate(calling(careless), "a", world=Bank, **again).world.balance == 98


def refuses_a_repeat(ctx, order: str) -> str:
    if order in ctx.deps.receipts:
        raise ToolError("already paid")
    return ctx.deps.receipts.setdefault(order, "paid")


def answers_otherwise(ctx, order: str) -> str:
    is_new, ctx.deps.receipts[order] = order not in ctx.deps.receipts, True
    return "paid" if is_new else "unchanged"


async def marks_it_done_too_late(ctx, order: str) -> str:
    async def debit():
        ctx.deps.balance -= 1

    if order not in ctx.deps.receipts:
        await asyncio.gather(debit())
        ctx.deps.receipts[order] = "paid"
    return "paid"


def says_that_nothing_happened(ctx, order: str) -> str:
    ctx.deps.balance -= 1
    raise ToolError("the bank timed out")


@pytest.mark.parametrize(
    ("function", "effect", "report"),
    [
        (careless, "read", r"declared `read`.* changed the world:\s+world.balance: 100 -> 99"),
        (refuses_a_repeat, "idempotent", "raised ToolError.*where the first had succeeded"),
        (answers_otherwise, "idempotent", "result: 'paid' -> 'unchanged'"),
        (marks_it_done_too_late, "idempotent", r"99 -> 98\s.* crash after a part of the call"),
        (says_that_nothing_happened, "effectful", "changed the world and then raised ToolError"),
    ],
)
def test_a_false_declaration_is_caught(crash_everywhere, function, effect, report):
    with pytest.raises(Violation, match=report):
        crash_everywhere(calling(function, effect), "a", world=Bank, expect=None)


def test_random_ids_and_calls_that_overlap_are_not_blamed(crash_everywhere):
    async def slow(ctx, order: str) -> str:
        await asyncio.sleep(0.01)
        receipt = careful(ctx, order)
        await asyncio.sleep(0.01)
        return receipt

    trials = crash_everywhere(twice_at_once(slow), "", world=Bank)
    assert {trial.world.balance for trial in trials} == {98}
    assert max(len(trial.calls) for trial in trials) == 4


def test_an_effectful_tool_needs_no_world_and_is_never_repeated(crash_everywhere):
    def pay(order: str) -> str:
        return "paid"

    trials = crash_everywhere(calling(pay, "effectful"), "a")
    assert {(trial.output, len(trial.calls)) for trial in trials} == {("paid", 1)}
    assert all(trial.struck for trial in trials)


def test_effects_leaves_out_a_fakes_bookkeeping(crash_everywhere):
    def counted(ctx, order: str) -> str:
        ctx.deps.asked[order] += 1
        return careful(ctx, order)

    trials = crash_everywhere(calling(counted), "a", world=Bank, effects=lambda bank: bank.balance)
    assert max(trial.world.asked["a"] for trial in trials) == 2


def elsewhere(order: str) -> str:
    return "paid"


@pytest.mark.parametrize(
    ("function", "effect", "options", "lack"),
    [
        (elsewhere, "idempotent", {}, "the test has no world"),
        (elsewhere, "read", {}, "the test has no world"),
        (careless, "idempotent", {"deps": Bank()}, "the test has no world"),
        (elsewhere, "read", {"world": Bank}, "it takes no `ctx`"),
        (elsewhere, "idempotent", {"world": Bank}, "it changed nothing"),
        (careless, "idempotent", {"world": Bank, "effects": lambda b: b.receipts}, "it changed no"),
    ],
)
def test_it_never_passes_for_lack_of_sight(crash_everywhere, function, effect, options, lack):
    with pytest.raises(Violation, match=f"tool `pay`.* cannot be seen: {lack}"):
        crash_everywhere(calling(function, effect), "a", **options)


@pytest.mark.parametrize("part", [Queue, Mock, Path.cwd])
def test_a_part_of_the_world_that_hides_its_state_is_refused(crash_everywhere, part):
    def peek(ctx, order: str) -> str:
        return "nothing"

    with pytest.raises(Violation, match=re.escape("effects on `world['sent']` cannot be seen")):
        crash_everywhere(calling(peek, "read"), "a", world=lambda: {"sent": part()})


def test_a_world_whose_objects_all_know_each_other_is_read_once(crash_everywhere):
    def town():
        banks = [Bank() for _ in range(30)]
        for bank in banks:
            bank.receipts = {"branches": banks.copy()}
        return banks[0]

    with pytest.raises(Violation, match=re.escape("world.balance: 99 -> 98")):
        crash_everywhere(calling(careless), "a", world=town)


def test_trust_excuses_what_is_unseen_and_nothing_that_is_seen(crash_everywhere):
    assert crash_everywhere(calling(elsewhere, "read"), "a", trust=["pay"])
    with pytest.raises(Violation, match="changed the world"):
        crash_everywhere(calling(careless, "read"), "a", world=Bank, trust=["pay"])


def test_a_run_that_fails_with_no_crash_proves_nothing(crash_everywhere):
    with pytest.raises(Violation, match="the run is failed") as caught:
        crash_everywhere(calling(careless), "a", world=dict)
    assert isinstance(caught.value.__cause__, AttributeError)
