"""What depends on the clock, where the simulation's makes it exact."""

import asyncio

import pytest

from mas_actors import tool
from mas_actors.testing import Simulation
from support.engine_world import World, call, program, uses


def slow_payer(mail, options, seconds):
    """An agent that makes three payments, each approved first."""

    @tool(name="Put")
    async def put(name):
        await asyncio.sleep(seconds)
        return {"text": name}

    agent = 'agent Slow { provider Model model "m" output String tools { allow Put approve } }'
    world = World()
    world.replies["Slow"] = [uses("Put", name) for name in "abc"]
    source = program(f"step slow {{ agent Slow {options} save as slow }}", declarations=agent)
    bound = {"tools": world.tools([put]), "providers": {"Model": world}}
    return Simulation(mail(source), "", answer=lambda _: {"approved": True}, **bound)


@pytest.mark.parametrize(
    ("options", "code"),
    [("timeout 10s", "TMAS2011"), ("timeout 13s", None), ("timeout 10s retry 1", None)],
)
def test_a_timeout_adds_up_across_waits_and_starts_again_for_a_retry(mail, options, code):
    error = slow_payer(mail, options, 4).run().run.error
    assert (error and error.code) == code


def test_a_worker_that_wakes_without_its_run_starts_no_call(simulated):
    simulation = simulated("".join(call("Read", name) for name in "abcdef"))
    takeovers = 0
    for seed in range(2):
        for trial in simulation.everywhere("freeze after", seed=seed):
            workers = [made.worker for made in trial.calls]
            if len(set(workers)) > 1:
                takeovers += 1
                since = workers[workers.index(next(w for w in workers if w != workers[0])) :]
                assert workers[0] not in since, trial.replay
    assert takeovers
