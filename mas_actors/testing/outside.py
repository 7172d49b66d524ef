"""All that a simulated run reaches: tools, models and people."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias

from mas_actors.models.simulated import Scripts
from mas_actors.testing.answering import Answer, Respondent
from mas_actors.testing.ledger import Call
from mas_actors.testing.replies import Script, ScriptedAgents, name_of
from mas_actors.views import Pending
from mas_compiler import ir
from mas_compiler.ir.declarations import simple_name
from mas_compiler.workflow import Workflow

Make: TypeAlias = Callable[[], Awaitable[Any]]


class Outside(Protocol):
    """Each trial has its own. Either method may raise `Unexpected`."""

    async def serve(self, call: Call, make: Make) -> Any:
        """`make` calls what the engine has bound."""

    def answer(self, pending: Pending) -> Any:
        """The value, or `NO_ANSWER`."""


class StandIns:
    """The test's tools, replies and answers. `silenced` agents' own models are never asked."""

    def __init__(
        self,
        scripts: Mapping[str, Script],
        silenced: Collection[tuple[str, str]],
        answers: Mapping[str, Any] | Answer,
    ) -> None:
        self._agents = ScriptedAgents(scripts)
        self._silenced = {(simple_name(agent), simple_name(name)) for agent, name in silenced}
        self._respondent = Respondent(answers)

    async def serve(self, call: Call, make: Make) -> Any:
        if call.request and (call.name, call.intent.data["provider"]) in self._silenced:
            return self._agents.reply(call.path, call.request)
        return await make()

    def answer(self, pending: Pending) -> Any:
        return self._respondent.answer(pending)


def models_to_silence(
    workflow: Workflow[Any, Any], replied_for: Collection[str], options: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    """Each agent and provider, but for those with a script or a client in the test's `options`.

    A client that the workflow brings along is the real one, as far as anybody can tell.
    """
    scripts, clients = options.get("scripts") or {}, options.get("providers") or {}
    for plan in workflow.plan.agents:
        for model in plan.declared.models:
            is_served = (
                _has_any(scripts, plan.name, model.provider, plan.declared.provider)
                or _has_any(clients, model.provider)
                or isinstance(workflow.document.providers[model.provider], ir.SimulatedProvider)
            )
            if simple_name(plan.name) in replied_for or not is_served:
                yield plan.name, model.provider


def empty_scripts(replied_for: Collection[str], silenced: Iterable[tuple[str, str]]) -> Scripts:
    """Bound to one, a model needs no key and has no client. Other agents keep theirs."""
    return {agent if simple_name(agent) in replied_for else name: [] for agent, name in silenced}


def _has_any(given: Mapping[str, Any], *names: str) -> bool:
    known = set(map(name_of, given))
    return any(name in known or simple_name(name) in known for name in names)
