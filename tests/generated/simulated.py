"""Generated workflows in the simulation, with the reference as the judge of their results."""

import json
from itertools import islice
from random import Random

from generated import world
from generated.reference import Failed, Mishaps, permitted_outcomes
from generated.strategies import THEMES, document_from
from mas_actors import ModelError, ModelReply, ToolCall, ToolResult, Workflow, tool
from mas_actors.testing import NO_ANSWER, Simulation, Violation
from mas_actors.worker import GIVEN_UP_AFTER

MOST_OUTCOMES = 500
CANCELLED, KILLS_WORKERS = "TMAS2010", "TMAS2013"


class Model:
    async def complete(self, request):
        number = json.loads(request.messages[0].text)["input"]
        told = [message for message in request.messages if isinstance(message, ToolResult)]
        results = [None if result.is_error else int(result.content) for result in told]
        offered = [spec.name for spec in request.tools]
        turn = 1 + sum(isinstance(message, ModelReply) for message in request.messages)
        try:
            move = world.model_move(request.model, number, offered, turn, results)
        except world.ModelDown:
            raise ModelError("down") from None
        calls = tuple(ToolCall(name, json.dumps({"input": given})) for name, given in move.calls)
        return ModelReply("" if calls else json.dumps(move.answer), calls)


def _tool(name):
    async def call(input, ctx):
        return world.tool_result(name, input, ctx.attempt)

    return tool(name=name)(call)


TOOLS = [_tool(name) for name in world.TOOLS]


def answer(pending):
    if pending.kind == "approval":
        return {"approved": world.is_approved(pending.args["input"])}
    if pending.kind == "input":
        return world.response_to(pending.context["number"])
    return NO_ANSWER if pending.signal == world.NEVER_SENT else world.SIGNALLED


def simulation_of(workflow, number, **options):
    # With a grace that no freeze outlasts, a call's result is the same whenever it comes.
    bound = {"tools": TOOLS, "providers": {"Host": Model()}, "grace": 3600}
    return Simulation(workflow, number, answer=answer, **bound | options)


class Case:
    """The workflow and input that a number stands for. Each theme has its turn."""

    def __init__(self, number):
        chance, themes = Random(number), list(THEMES.values())
        self.document = document_from(chance, themes[number % len(themes)])
        self._edges = {}
        self.input = chance.randint(0, 11)
        self.simulation = simulation_of(Workflow.from_ir(self.document), self.input)

    def judge(self, trial):
        """False if the reference has too many histories to tell."""
        run, kinds = trial.run, [fault.kind for fault in trial.struck]
        result = Failed(run.error.code, run.error.path) if run.error else run.output
        if result == Failed(CANCELLED, "") and "cancel" in kinds:
            return True
        claims = sum(event.kind == "execution.resumed" for event in trial.events)
        if result == Failed(KILLS_WORKERS, "") and min(claims, len(kinds)) >= GIVEN_UP_AFTER:
            return True
        mishaps = Mishaps.of(trial.events)
        outcomes = permitted_outcomes(self.document, self.input, mishaps, self._edges)
        is_over = run.status in ("completed", "failed")
        if is_over and any(o.result == result for o in islice(outcomes, MOST_OUTCOMES)):
            return True
        if is_over and next(outcomes, None):
            return False
        broken = f"the reference does not permit a run that is {run.status} with {result}"
        raise Violation([broken], trial.seed, trial.faults)
