"""The tools of the support workflow, over accounts that live in memory."""

from collections import defaultdict
from decimal import Decimal

from mas_actors import tool

INVOICES = {"c7": [{"month": "May", "amount": "9.00"}, {"month": "May", "amount": "9.00"}]}
balances: dict[str, Decimal] = defaultdict(Decimal)


@tool(name="ListInvoices")
async def list_invoices(customer: str) -> dict[str, object]:
    return {"invoices": INVOICES.get(customer, [])}


@tool(name="AddCredit")
async def add_credit(customer: str, amount: Decimal) -> dict[str, Decimal]:
    balances[customer] += amount
    return {"balance": balances[customer]}
