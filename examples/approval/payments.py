"""The tools of the reviewed refund, over a shop that lives in memory."""

from decimal import Decimal

from mas_actors import ToolContext, ToolError, tool

TOTALS = {"A1001": Decimal("42.50"), "A1002": Decimal("18.00")}


@tool(name="PriceOrder")
async def price_order(order_id: str) -> dict[str, Decimal]:
    if order_id not in TOTALS:
        raise ToolError(f"there is no order {order_id}")
    return {"total": TOTALS[order_id]}


@tool(name="IssueRefund")
def issue_refund(order_id: str, amount: Decimal, ctx: ToolContext) -> dict[str, str]:
    print(f"paying {amount} for order {order_id}")
    return {"receipt": f"{order_id}-{ctx.idempotency_key[:8]}"}
