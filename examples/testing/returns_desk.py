"""A returns desk with one bug, which only a crash shows. `pytest` in this folder finds it."""

from dataclasses import dataclass
from decimal import Decimal

from mas_actors import Agent, Provider, ToolContext, ask, fail, not_, sleep, tool, when, workflow


@dataclass
class Verdict:
    refund: bool
    reason: str


@tool(effect="read")
def look_up(ctx: ToolContext, order: str) -> Decimal:
    """What was paid for an order."""
    return ctx.deps.price_of(order)


# The bug: the shop drops a repeated refund only if it is given `key=ctx.idempotency_key`.
@tool(effect="idempotent")
def pay_back(ctx: ToolContext, order: str, amount: Decimal) -> str:
    return ctx.deps.refund(order, amount)


@tool
def write_to_customer(ctx: ToolContext, order: str, text: str) -> None:
    ctx.deps.send(order, text)


judge = Agent(
    "Judge",
    provider=Provider("Main", "openai"),
    model="gpt-5-mini",
    system="Refund an order that arrived damaged. Refuse any other.",
    output=Verdict,
    tools=[look_up],
)


@workflow
def take_back(order: str, complaint: str) -> str:
    verdict = judge(order, complaint)
    when(not_(verdict.refund), lambda: fail(verdict.reason))
    amount = look_up(order)
    agreed = ask(bool, f"Refund {amount}?", name="manager", expires="48h")
    when(not_(agreed), lambda: fail("the manager declined"))
    receipt = pay_back(order, amount)
    sleep("7d")
    write_to_customer(order, f"Has refund {receipt} arrived?")
    return receipt
