"""The count of what a fork has reused. It is kept with the run's spend, and so on its pages."""

from typing import Any

from mas_actors.actors.budget import Budget
from mas_actors.fork.recording import Recorded
from mas_actors.views import add_costs, tokens_in


def count_reuse(budget: Budget, call: Recorded) -> None:
    saved: dict[str, Any] = budget.accounts[-1].spent.setdefault("saved", {})
    if call.sort == "wait":
        saved["waits"] = saved.get("waits", 0) + 1
        return
    cap = f"{call.sort}_calls"
    # Against the caps on calls, or a fork could make the payment that its source was denied.
    budget.charge(cap, call.tries)
    saved[cap] = saved.get(cap, 0) + call.tries
    if call.sort == "model":
        bill = call.ending.data
        saved["tokens"] = saved.get("tokens", 0) + tokens_in(bill)
        saved["cost"] = add_costs(saved.get("cost", "0"), bill.get("cost", "0"))
