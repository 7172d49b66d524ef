"""One template, used twice: a public help desk that can only read, and a staff desk that can act.

Run it with `uv run examples/two_desks.py`. The same script drives both, and tries to unlock an
account. The public desk refuses the call, because its agent was never offered that tool.
"""

import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mas_actors import Agent, Engine, Limits, Registry, Template, tool, workflow

locked = {"u17"}


@tool(effect="read")
def is_locked(account: str) -> bool:
    """Says whether an account is locked."""
    return account in locked


@tool(effect="idempotent")
def unlock(account: str) -> str:
    """Unlocks an account."""
    locked.discard(account)
    return f"{account} is unlocked"


helper = Agent(
    "Helper",
    provider="Main",
    model="small",
    tools=[is_locked, unlock],
    limits=Limits(model_calls=8),
)


@workflow
def desk(question: str) -> str:
    return helper(question)


@dataclass
class Desk:
    role: str
    tools: list[str] | None = None
    model_calls: int | None = None


template = Template(
    desk,
    Desk,
    {
        "/agents/Helper/role": "role",
        "/agents/Helper/tools": "tools",
        "/agents/Helper/limits/model_calls": "model_calls",
    },
)
registry = Registry(
    roles={"public": "Explain what you find. Promise nothing.", "staff": "Fix what you find."},
    tools=[is_locked, unlock],
)
DESKS = {
    "public": template.instantiate(
        {"role": "public", "tools": ["is_locked"], "model_calls": 3}, registry=registry
    ),
    "staff": template.instantiate({"role": "staff"}, registry=registry),
}
SCRIPT = {
    "Helper": [
        {"type": "tool_call", "tool": "unlock", "args": {"account": "u17"}},
        {"type": "text", "template": "last_tool_result"},
    ]
}


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with Engine(Path(folder, "runs.db"), scripts=SCRIPT, registry=registry) as engine:
            for name, instance in DESKS.items():
                print(f"{name}: {await engine.run(instance, 'I cannot sign in to u17.')}")


if __name__ == "__main__":
    asyncio.run(main())
