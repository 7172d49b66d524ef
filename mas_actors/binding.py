"""Binds what a workflow declares to what the host has, before anything is spent."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from attrs import Factory, frozen

from mas_actors import errors
from mas_actors.journal.totals import Totals
from mas_actors.models.adapters import AS_JSON, BUILT_IN_ADAPTERS, MessageAdapter
from mas_actors.models.bound import BoundAgent
from mas_actors.models.keys import find_key
from mas_actors.models.messages import ModelClient
from mas_actors.models.simulated import ScriptedModel, Scripts, SimulatedModel, read_scripts
from mas_actors.tools.binder import ToolBinder
from mas_actors.tools.bound import BoundTool
from mas_compiler import ir
from mas_compiler.ir.declarations import simple_name
from mas_compiler.ir.part import walk
from mas_compiler.plan.model import AgentPlan
from mas_compiler.workflow import PythonParts, Workflow

if TYPE_CHECKING:
    from mas_actors.models.http import Transport
    from mas_compiler.registry import Catalog, Registry


@frozen
class Bindings:
    tools: Mapping[str, BoundTool] = Factory(dict)
    agents: Mapping[str, BoundAgent] = Factory(dict)


class Binder:
    def __init__(
        self,
        tools: Iterable[Callable[..., Any] | Workflow[Any, Any]],
        mcp: Any,
        providers: Mapping[str, ModelClient],
        scripts: Scripts,
        adapters: Iterable[MessageAdapter],
        grantors: Iterable["Registry | Catalog"],
    ) -> None:
        self._grantors = tuple(grantors)
        self.resources = AsyncExitStack()
        offered = list(tools)
        self._lenders = [given.python for given in offered if isinstance(given, Workflow)]
        self._tools = ToolBinder((f for f in offered if not isinstance(f, Workflow)), mcp)
        self._providers = dict(providers)
        self._scripts = read_scripts(scripts)
        self._adapters = {(a.id, a.version): a for a in (*BUILT_IN_ADAPTERS, *adapters)}
        self._bound: WeakKeyDictionary[Workflow[Any, Any], tuple[PythonParts, Bindings]] = (
            WeakKeyDictionary()
        )

    async def open(self) -> None:
        await self._tools.open(self.resources)

    def bind(self, workflow: Workflow[Any, Any], lent: PythonParts) -> Bindings:
        """Raises `Refused`. Functions and keys are captured now, and never looked up again.

        What the host gave the engine comes before what a workflow in Python has `lent`.
        """
        if workflow not in self._bound or self._bound[workflow][0] is not lent:
            self._refuse_what_is_not_granted(workflow)
            _refuse_what_cannot_run(workflow.document)
            lenders = [*self._lenders, lent]
            functions = {name: tool for parts in lenders for name, tool in parts.tools.items()}
            clients = {name: client for parts in lenders for name, client in parts.clients.items()}
            answers = {name: cls for parts in lenders for name, cls in parts.answers.items()}
            tools = self._tools.bind(workflow, functions)
            agents = {}
            for plan in workflow.plan.agents:
                client, adapter = self._model_for(plan, workflow, clients | self._providers)
                agents[plan.name] = BoundAgent(plan, client, adapter, _answer_class(plan, answers))
            self._bound[workflow] = lent, Bindings(tools, agents)
        return self._bound[workflow][1]

    def _refuse_what_is_not_granted(self, workflow: Workflow[Any, Any]) -> None:
        if refusals := [
            found for grantor in self._grantors for found in grantor.refusals(workflow)
        ]:
            raise errors.Refused(refusals[0].code, "\n".join(found.message for found in refusals))

    def _model_for(
        self, plan: AgentPlan, workflow: Workflow[Any, Any], clients: Mapping[str, ModelClient]
    ) -> tuple[Callable[[Totals], ModelClient], MessageAdapter]:
        pin, provider = plan.declared.adapter, plan.declared.provider
        adapter = self._adapters.get((pin.id, pin.version))
        if adapter is None:
            message = f"agent `{plan.name}` needs message adapter `{pin.id}` version {pin.version}"
            raise errors.Refused(errors.NOT_GRANTED, f"{message}; pass it in `adapters`")
        for name in (plan.name, simple_name(plan.name), provider, simple_name(provider)):
            if name in self._scripts:
                return partial(ScriptedModel, name, self._scripts[name]), adapter
        client = self._client(provider, workflow.document.providers[provider], clients)

        def same_for_every_run(totals: Totals) -> ModelClient:
            return client

        # The simulated model reads its arguments out of the message.
        is_simulated = isinstance(client, SimulatedModel)
        return same_for_every_run, AS_JSON if is_simulated else adapter

    def _client(
        self, name: str, provider: ir.Provider, clients: Mapping[str, ModelClient]
    ) -> ModelClient:
        client = clients.get(name, clients.get(simple_name(name)))
        if client is not None and callable(getattr(client, "complete", None)):
            return client
        if client is not None or isinstance(provider, ir.HostProvider):
            message = f"provider `{name}` needs a client with `async def complete(request)`"
            raise errors.Refused(errors.NOT_GRANTED, f"{message} in `providers`, or a script")
        if isinstance(provider, ir.SimulatedProvider):
            return SimulatedModel()
        assert isinstance(provider, ir.HttpProvider)
        key = find_key(provider.key_variable, simple_name(name))
        from mas_actors.models.http import HttpModel

        return HttpModel(provider, key, self._transport)

    @cached_property
    def _transport(self) -> "Transport":
        # httpx takes longer to import than all the rest of the engine.
        from mas_actors.models.http import Transport

        transport = Transport()
        self.resources.push_async_callback(transport.close)
        return transport


def _answer_class(plan: AgentPlan, answers: Mapping[str, Any]) -> Any:
    if plan.declared.host_checked and plan.name not in answers:
        message = (
            f"the answers of agent `{plan.name}` must pass a Python class; "
            "pass the workflow that defines it in `tools`, or its module with --tools"
        )
        raise errors.Refused(errors.NOT_GRANTED, message)
    return answers[plan.name] if plan.declared.host_checked else None


def _refuse_what_cannot_run(document: ir.Document) -> None:
    """Running without these would quietly break a promise that the workflow makes."""
    for part in walk(document):
        match part:
            case ir.ContextSource():
                what = "read context sources"
            case ir.Limits() if part.tokens is not None or part.cost is not None:
                what = "enforce a cap on `tokens` or `cost`"
            case _:
                continue
        raise errors.Refused(errors.CANNOT_RUN, f"this version of the engine cannot {what}")
