"""The workflows that the console's tests serve. A run is held up until a file appears."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from mas_actors import (
    Agent,
    Limits,
    ModelReply,
    ToolCall,
    Usage,
    allow,
    ask,
    each,
    receive,
    tool,
    workflow,
)

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


async def until_there_is(file):
    while not Path(file).exists():
        await asyncio.sleep(0.02)


@tool(effect="read")
async def look_up(gate: str) -> str:
    await until_there_is(f"{gate}.found")
    return MARKUP


@tool
async def credit(amount: Decimal) -> str:
    return "credited"


class Model:
    async def complete(self, request):
        usage = Usage(100, 20, Decimal("0.25"))
        if len(request.messages) > 1:
            return ModelReply(request.messages[-1].content, usage=usage)
        request.on_text("Let me ")
        request.on_text("<i>think</i>")
        await until_there_is(request.messages[0].text.split()[-1].strip('"') + ".thought")
        calls = (ToolCall("credit", '{"amount": "12.50"}'),)
        return ModelReply("Let me <i>think</i> again.", calls, usage)


clerk = Agent("Clerk", provider=Model(), model="small", tools=[allow(credit, approve=True)])


@workflow
def support(gate: str) -> str:
    look_up(gate)
    return clerk(gate)


@tool
async def pay(ledger: str, failures: int) -> str:
    with Path(ledger).open("a+") as file:
        file.write("x")
        if file.tell() <= failures:
            raise OSError("the line went dead")
    return "paid"


@workflow
def payment(ledger: str, failures: int) -> str:
    return pay(ledger, failures)


@dataclass
class Line:
    amount: Decimal
    parts: "list[Line] | None" = None


@dataclass
class Order:
    account: int
    speed: Literal["slow", "fast"]
    lines: list[Line]
    is_gift: bool
    discount: Decimal | None
    extra: Any
    note: str = "none"


@workflow
def ordering(number: int) -> Order:
    return ask(Order, f"Fill in order {number}", number)


@tool(effect="read")
async def double(number: int) -> int:
    return 2 * number


@workflow(limits=Limits(tool_calls=2, activations=5000))
def doubling(numbers: list[int]) -> list[int]:
    return each(numbers, double, max=5000)


@workflow
def delivery(parcel: str) -> int:
    return receive(int, "weighed")


@workflow
def weighing(parcels: list[str]) -> list[int]:
    return each(parcels, lambda _: receive(int, "weighed"), max=5, concurrency=5)


@workflow
def survey(topics: list[str]) -> list[str]:
    return each(topics, lambda topic: ask(str, topic), max=5, concurrency=5)


@tool(timeout="50ms")
def wire(gate: str) -> str:
    """Its first call outlives the timeout, in a thread."""
    with suppress(FileExistsError):
        Path(f"{gate}.began").touch(exist_ok=False)
        asyncio.run(until_there_is(f"{gate}.wired"))
    return "wired"


@workflow
def wiring(gate: str) -> str:
    return wire(gate)


def hide(name, value):
    return None
