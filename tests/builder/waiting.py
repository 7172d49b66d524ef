"""The twin of waiting.mail."""

from dataclasses import dataclass

from mas_actors import Agent, Provider, allow, ask, ir, let, race, receive, sleep, tool, workflow


@dataclass
class Ticket:
    customer: str
    amount: int


@dataclass
class Paid:
    receipt: str


@tool
def pay(customer: str, amount: int) -> Paid: ...


@tool
def close(customer: str) -> Paid: ...


clerk = Agent(
    "Clerk",
    provider=Provider("Main", ir.SimulatedProvider()),
    model="small",
    input=Ticket,
    tools=[
        allow(
            pay,
            bind=lambda ticket: {"customer": ticket.customer},
            approve=lambda ticket, args: args.amount > ticket.amount,
            expires="1h",
        ),
        allow(close, approve=True),
    ],
)


@workflow(exclusive=lambda ticket: ticket.customer)
def refund(ticket: Ticket) -> str:
    def give_up() -> str:
        sleep("24h")
        return let("silence")

    note = receive(str, "note", expires="7d", name="note")
    sleep("5m")
    verdict = race(
        lambda: ask(str, f"Refund {ticket.amount}?", note, expires="48h", name="review"),
        lambda: receive(str, "recall", name="recall"),
        give_up,
    )
    return clerk.using(name="clerk")(verdict=verdict, input=ticket)
