import pytest

from mas_actors import RunWaiting
from support.engine_world import events_of

HOUR = 3600
YES, NO = {"approved": True}, {"approved": False, "reason": "too much"}

GATED = """
agent Gated { provider Model model "m" output String tools { allow Pay approve expires 1h } }
agent Boss { provider Model model "m" output String
  tools { allow agent Deputy  allow Pay approve } }
agent Deputy { provider Model model "m" input String output String tools { allow Pay approve } }
"""


def question(name, options="", answer="String"):
    return f'step {name} {{ ask {answer} {{ prompt "{name}" {options} }} save as {name} }}\n'


def receive(name, options="", signal="news"):
    return f'step {name} {{ receive String {{ signal "{signal}" {options} }} save as {name} }}\n'


def race(*branches):
    return "race {" + "".join(f"branch {{ {branch} }}" for branch in branches) + "}\n"


async def pending_after(awaitable):
    with pytest.raises(RunWaiting) as waiting:
        await awaitable
    return waiting.value.pending


async def paths_of(engine, kind):
    return [event.path for event in await events_of(engine) if event.kind == kind]


async def opened(engine, name):
    """The path of the wait of that name, once it can be answered."""
    async for event in engine.events("r", follow=True):
        if event.kind == "wait.opened" and event.path.endswith(name):
            return event.path
    raise AssertionError(f"the run ended without waiting at {name}")
