"""The twin of everything.mail."""

import enum
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, NotRequired, TypedDict

import attrs
import pydantic

from mas_actors import (
    Agent,
    Limits,
    Provider,
    allow,
    child,
    contains,
    each,
    fail,
    ir,
    join,
    keep_if,
    largest,
    length,
    let,
    loop,
    not_,
    or_else,
    parallel,
    record,
    remainder,
    run_id,
    select,
    smallest,
    switch,
    tool,
    total,
    try_,
    when,
    workflow,
)


class Tier(enum.Enum):
    GOLD = "Gold"
    SILVER = "Silver"
    BRONZE = "Bronze"


@attrs.frozen
class Line:
    """One line of an order."""

    sku: Annotated[str, "The catalogue number."]
    count: int


class Order(TypedDict):
    customer: str
    tier: Tier
    lines: list[Line]
    weight: float
    coupon: str | None
    note: NotRequired[str]
    extra: Any


@dataclass
class Review:
    approved: bool
    advice: str


class Summary(pydantic.BaseModel):
    due: Decimal
    text: str


@dataclass
class Priced:
    amount: Decimal


@dataclass
class Paid:
    receipt: str


@tool(
    effect="read",
    retry=2,
    timeout="10s",
    require_input=lambda input: input.count > 0,
    require_output=lambda input, output: (output.amount >= 0) | (input.count == 0),
)
async def price(sku: str, count: int) -> Priced:
    """Prices one line."""
    return Priced(Decimal("1.50") * count)


@tool
def charge(customer: str, amount: Decimal) -> Paid:
    return Paid(f"{customer}:{amount}")


@workflow
def shipping(weight: float) -> Decimal:
    """Works out the postage."""
    return select(weight > 10, Decimal("9.90"), Decimal("4.90"))


main = Provider("Main", ir.SimulatedProvider())
editor = Agent("Editor", provider=main, model="small", description="Checks the wording.")
critic = Agent(
    "Critic",
    provider=main,
    model="large",
    system="Be strict.",
    input=Order,
    output=Review,
    require_input=lambda order: length(order["lines"]) > 0,
    require_output=lambda order, review: review.approved | (review.advice != ""),
    tools=[
        allow(
            price, bind=lambda order: {"count": 1}, when=lambda order: order["tier"] == Tier.GOLD
        ),
        editor,
        shipping,
    ],
    limits=Limits(model_calls=6),
)


@workflow(
    limits=Limits(tool_calls=200, time="10m"),
    require_input=lambda order: order["weight"] > 0.5,
    require_output=lambda order, summary: not_(summary.due < 0),
)
def checkout(order: Order) -> Summary:
    def price_line(line: Line) -> Decimal:
        priced = price(line.sku, line.count)
        return keep_if(priced.amount != 0, priced.amount)

    def ship() -> Decimal:
        postage = child(shipping).using(name="ship", retry=1, timeout="30s")(order["weight"])
        return let(largest(postage, Decimal("2.50")))

    amounts, rounded = parallel(
        lambda: each(
            order["lines"], price_line, max=20, concurrency=4, limits=Limits(tool_calls=60)
        ),
        ship,
    )
    off = switch(
        order["tier"], {Tier.GOLD: lambda: let(10), (Tier.SILVER, Tier.BRONZE): lambda: let(0)}
    )
    due = let((total(amounts) + rounded) * (100 - off) / 100)

    @loop(max=3, limits=Limits(model_calls=20))
    def revise(text: str, round: int) -> str:
        review = critic.using(name="review", limits=Limits(model_calls=8))(text, round, input=order)
        return when(
            review.approved & (remainder(round, 2) == 1),
            lambda: revise.done(text),
            elif_=[(contains([3, 4], round), lambda: fail("no draft was approved"))],
            otherwise=lambda: revise.again(text + review.advice, round + 1),
        )

    letter = revise(f"Dear {order['customer']}, you owe {due}.", 1)

    def pay() -> dict[str, str]:
        paid = when(
            due > 0,
            lambda: charge.using(name="if-true")(order["customer"], due),
            lambda: charge.using(name="if-false")(run_id(), -due),
            name="pay",
        )
        return {"receipt": let(paid.receipt), "status": let("paid")}

    outcome = try_(pay, lambda error: {"receipt": let(error.code), "status": let(error.message)})
    mention = or_else(order.get("note", order["coupon"]), order["lines"][0].sku)
    kind = select(order["extra"] == None, "plain", "special")  # noqa: E711
    parts = [letter, outcome["receipt"], outcome["status"], mention, kind]
    return record(Summary, due=smallest([due, Decimal(1000)]), text=join(parts, " "))
