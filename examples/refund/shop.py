"""The tools of the refund workflow, over a shop that lives in memory."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from mas_actors import ToolContext, ToolError, tool


@dataclass
class Order:
    total: Decimal
    delivery: str


ORDERS = {
    "A1001": Order(Decimal("42.50"), "Damaged"),
    "A1002": Order(Decimal("18.00"), "OnTime"),
}
checks: Counter[str] = Counter()


def find(order_id: str) -> Order:
    if order_id not in ORDERS:
        raise ToolError(f"there is no order {order_id}")
    return ORDERS[order_id]


# Fields that a tool's contract does not declare are dropped, so the model never sees the total.
@tool(name="TrackOrder")
async def track_order(order_id: str) -> Order:
    return find(order_id)


@tool(name="PriceOrder")
async def price_order(order_id: str) -> Order:
    return find(order_id)


@tool(name="IssueRefund")
def issue_refund(order_id: str, amount: Decimal, ctx: ToolContext) -> dict[str, str]:
    return {"receipt": f"{order_id}-{ctx.idempotency_key[:8]}"}


@tool(name="CheckRefund")
async def check_refund(receipt: str) -> dict[str, bool]:
    """This bank settles a refund by the second time that it is asked."""
    checks[receipt] += 1
    return {"settled": checks[receipt] >= 2}
