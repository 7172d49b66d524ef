"""A planner asks questions, researchers answer them side by side, and a critic sends drafts back.

Run it with `uv run examples/research.py`. A script stands in for the models.
"""

import asyncio
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mas_actors import Agent, Engine, Limits, each, loop, tool, when, workflow

LIBRARY = {
    "tides": "The Moon's pull raises two tides a day.",
    "turbines": "A tidal turbine makes power on both the flood and the ebb.",
}


@dataclass
class Plan:
    questions: list[str]


@dataclass
class Report:
    title: str
    body: str


@dataclass
class Review:
    approved: bool
    advice: str = ""


@tool(effect="read")
async def search(query: str) -> list[str]:
    """Finds passages in the library."""
    return [passage for topic, passage in LIBRARY.items() if topic in query.lower()]


planner = Agent("Planner", provider="Main", model="large", output=Plan)
researcher = Agent("Researcher", provider="Main", model="small", tools=[search])
writer = Agent("Writer", provider="Main", model="large", output=Report)
critic = Agent("Critic", provider="Main", model="large", output=Review, system="Be strict.")


@workflow(limits=Limits(model_calls=60, time="10m"))
def research(topic: str) -> Report:
    plan = planner(topic)
    notes = each(plan.questions, researcher, max=30, concurrency=5)

    @loop(max=3)
    def revise(draft: Report) -> Report:
        review = critic(draft)
        return when(
            review.approved,
            lambda: draft,
            lambda: revise.again(writer(draft, review.advice, notes=notes)),
        )

    return revise(writer(topic, notes=notes))


def answer(**fields: object) -> dict[str, str]:
    return {"type": "text", "text": json.dumps(fields)}


SCRIPT = {
    "Planner": [answer(questions=["What makes tides?", "How do turbines use them?"])],
    "Researcher": [
        {"type": "tool_call", "tool": "search", "args": {"query": "tides"}},
        {"type": "tool_call", "tool": "search", "args": {"query": "turbines"}},
        {"type": "text", "template": "last_tool_result"},
        {"type": "text", "template": "last_tool_result"},
    ],
    "Writer": [
        answer(title="Tidal power", body="The Moon makes tides."),
        answer(title="Tidal power", body="The Moon makes tides, and turbines use them both ways."),
    ],
    "Critic": [answer(approved=False, advice="Say how they make power."), answer(approved=True)],
}


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with Engine(Path(folder, "runs.db"), scripts=SCRIPT) as engine:
            print(await engine.run(research, "tidal power"))


if __name__ == "__main__":
    asyncio.run(main())
