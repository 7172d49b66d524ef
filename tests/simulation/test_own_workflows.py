"""The simulation as a workflow's author uses it."""

import asyncio

import pytest

from mas_actors import ModelReply, Refused, Usage, tool, workflow
from mas_actors.testing import Fault, Simulation
from support.engine_world import World, ask

REFUND = """
tool Refund { input { order: String } output { receipt: String } }
provider Model { type simulated }
agent Clerk { provider Model model "m" output String tools { allow Refund approve } }
workflow Main {
  input String output String
  sleep 30d
  step decide { agent Clerk save as decision }
  finish with decision
}"""
SCRIPTS = {
    "Clerk": [
        {"type": "tool_call", "tool": "Refund", "args": {"order": "7"}},
        {"type": "text", "text": "refunded"},
    ]
}


def test_a_script_an_approval_a_long_sleep_and_a_plain_function_under_faults(mail):
    refunds = []

    def Refund(order):
        refunds.append(order)
        return {"receipt": "r1"}

    simulation = Simulation(
        mail(REFUND), "", tools=[Refund], scripts=SCRIPTS, answer=lambda _: {"approved": True}
    )
    for trial in simulation.everywhere("crash after", "freeze after", "cancel"):
        made = [call.args for call in trial.calls if call.name == "Refund"]
        if trial.run.status == "cancelled":
            assert trial.struck[0].kind == "cancel"
        else:
            assert (trial.run.output, made) == ("refunded", [{"order": "7"}]), trial.replay
    assert set(refunds) == {"7"}


def test_a_run_that_nobody_answers_is_left_waiting(mail):
    tools = [tool(name="Refund")(lambda order: {"receipt": order})]
    trial = Simulation(mail(REFUND), "", tools=tools, scripts=SCRIPTS).run()
    assert [item.kind for item in trial.run.pending] == ["approval"]


def test_a_python_workflow_brings_its_tools_and_an_idempotent_one_keeps_its_key():
    keys = []

    @tool(effect="idempotent")
    async def ship(order: str, ctx) -> str:
        keys.append(ctx.idempotency_key)
        await asyncio.sleep(5)
        return "shipped"

    @workflow
    def shipping(order: str) -> str:
        return ship(order)

    repeats = 0
    for trial in Simulation(shipping, "7").everywhere("crash after"):
        assert trial.run.output == "shipped"
        assert len(set(keys[-len(trial.calls) :])) == 1
        repeats += len(trial.calls) - 1
    assert repeats


def test_what_the_engine_refuses_is_raised_as_it_is(mail, simulated):
    with pytest.raises(Refused, match="Refund"):
        Simulation(mail(REFUND), "", scripts=SCRIPTS).run()
    for seed in range(3):
        with pytest.raises(Refused, match="input"):
            Simulation(mail(REFUND), 7, tools=[tool(name="Refund")(lambda order: 1)]).run(seed)
    with pytest.raises(ValueError, match="crash before"):
        Fault("crash", 1)


async def test_it_works_from_a_test_that_has_an_event_loop(simulated):
    assert simulated("").run().run.output == "done"


def test_a_cap_on_tokens_holds_however_many_requests_are_lost(simulated):
    class Wordy(World):
        async def complete(self, request):
            return ModelReply("answer", usage=Usage(10, request.max_tokens))

    body = "limits { tokens 3000 }" + ask("Talker", "first") + ask("Talker", "second")
    trials = list(simulated(body, world=Wordy()).everywhere("crash after", "freeze after"))
    assert 0 < max(trial.run.spend.tokens for trial in trials) <= 3000
