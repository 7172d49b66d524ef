"""Finds the client and the price of each model that a workflow's agents use."""

from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from mas_actors import errors
from mas_actors.journal.totals import Totals
from mas_actors.models.adapters import AS_JSON, BUILT_IN_ADAPTERS, MessageAdapter
from mas_actors.models.billing import Billing
from mas_actors.models.bound import BoundAgent, BoundModel
from mas_actors.models.gate import Gate
from mas_actors.models.host import HostModel
from mas_actors.models.messages import ModelClient
from mas_actors.models.simulated import Script, ScriptedModel, Scripts, SimulatedModel, read_scripts
from mas_actors.models.unseen import Unseen
from mas_compiler import ir
from mas_compiler.ir.declarations import simple_name
from mas_compiler.ir.limits import Caps
from mas_compiler.plan.model import AgentPlan
from mas_compiler.text import composed
from mas_compiler.validator.calls import agents_under
from mas_compiler.workflow import Workflow

if TYPE_CHECKING:
    from mas_actors.models.http import Transport

T = TypeVar("T")


class ModelBinder:
    def __init__(
        self,
        clients: Mapping[str, ModelClient],
        scripts: Scripts,
        adapters: Iterable[MessageAdapter],
        ceilings: Caps,
        resources: AsyncExitStack,
    ) -> None:
        self._clients = dict(clients)
        self._scripts = read_scripts(scripts)
        self._adapters = {(a.id, a.version): a for a in (*BUILT_IN_ADAPTERS, *adapters)}
        self._ceilings = ceilings
        self._resources = resources
        self._gates: dict[tuple[str, ir.Provider], Gate] = {}
        self._unseen: dict[tuple[object, ...], Unseen] = {}

    def bind(
        self,
        workflow: Workflow[Any, Any],
        lent: Mapping[str, ModelClient | Script],
        answers: Mapping[str, Any],
    ) -> dict[str, BoundAgent]:
        """Raises `Refused`. `answers` has the classes that check agents' answers."""
        plans = workflow.plan.agents
        scripts = {name: it for name, it in lent.items() if isinstance(it, Script)} | self._scripts
        clients = {name: it for name, it in lent.items() if not isinstance(it, Script)}
        clients |= self._clients
        everyone = {plan.name for plan in plans}
        capped = {
            cap: everyone if cap in self._ceilings else agents_under(cap, workflow.findings)
            for cap in ("tokens", "cost")
        }
        agents = {}
        for plan in plans:
            caps = [cap for cap, names in capped.items() if plan.name in names]
            models = [
                self._bind_model(plan, model, workflow.document, scripts, clients, caps)
                for model in plan.declared.models
            ]
            adapter = self._adapter(plan, models[0])
            agents[plan.name] = BoundAgent(plan, models, adapter, _answer_class(plan, answers))
        return agents

    def _bind_model(
        self,
        plan: AgentPlan,
        model: ir.Model,
        document: ir.Document,
        scripts: Mapping[str, Script],
        clients: Mapping[str, ModelClient],
        caps: list[str],
    ) -> BoundModel:
        name, provider = model.provider, document.providers[model.provider]
        billing = Billing(model, provider)
        # An agent's script stands in for its fallback too, which would otherwise be paid for.
        if script := _first_named(scripts, plan.name, name, plan.declared.provider):
            tariff = billing.tariff(is_scripted=True)
            return BoundModel(model, provider, partial(ScriptedModel, script), tariff)
        client = _host_client(name, provider, clients) or self._own_client(name, provider)
        tariff, gate = billing.tariff(), self._gate(name, provider)
        if caps and not isinstance(client, SimulatedModel):
            billing.refuse_if_unbounded(plan.name, caps, tariff)
        # What one agent's bills show serves all who use that model alike.
        is_hosts = isinstance(client, HostModel)
        alike = simple_name(name), provider, is_hosts, model.model, model.options
        unseen = self._unseen.setdefault(alike, billing.unseen(is_hosts=is_hosts))
        return BoundModel(model, provider, lambda _: client, tariff, gate, unseen)

    def _own_client(self, name: str, provider: ir.Provider) -> ModelClient:
        if not isinstance(provider, ir.BuiltInProvider | ir.HttpProvider):
            return SimulatedModel()
        from mas_actors.models.http import connect

        return connect(simple_name(name), provider, self._transport)

    def _gate(self, name: str, provider: ir.Provider) -> Gate | None:
        """Workflows that declare a provider alike share its limits."""
        if not (provider.concurrency or provider.requests_per_minute or provider.tokens_per_minute):
            return None
        return self._gates.setdefault((simple_name(name), provider), Gate(provider))

    def _adapter(self, plan: AgentPlan, model: BoundModel) -> MessageAdapter:
        pin = plan.declared.adapter
        adapter = self._adapters.get((pin.id, pin.version))
        if adapter is None:
            message = f"agent `{plan.name}` needs message adapter `{pin.id}` version {pin.version}"
            raise errors.Refused(errors.NOT_GRANTED, f"{message}; pass it in `adapters`")
        # The simulated model reads its arguments out of the message.
        return AS_JSON if isinstance(model.client(Totals()), SimulatedModel) else adapter

    @cached_property
    def _transport(self) -> "Transport":
        # httpx takes longer to import than all the rest of the engine.
        from mas_actors.models.http import Transport

        transport = Transport()
        self._resources.push_async_callback(transport.close)
        return transport


def _first_named(given: Mapping[str, T], *names: str) -> T | None:
    spellings = (spelling for name in names for spelling in (name, simple_name(name)))
    known = {composed(name): value for name, value in given.items()}
    return next((known[name] for name in map(composed, spellings) if name in known), None)


def _host_client(
    name: str, provider: ir.Provider, clients: Mapping[str, ModelClient]
) -> ModelClient | None:
    client = _first_named(clients, name)
    if client is None and not isinstance(provider, ir.HostProvider):
        return None
    if client is None or not callable(getattr(client, "complete", None)):
        message = f"provider `{name}` needs a client with `async def complete(request)`"
        raise errors.Refused(errors.NOT_GRANTED, f"{message} in `providers`, or a script")
    return HostModel(client)


def _answer_class(plan: AgentPlan, answers: Mapping[str, Any]) -> Any:
    if plan.declared.host_checked and plan.name not in answers:
        message = (
            f"the answers of agent `{plan.name}` must pass a Python class; "
            "pass the workflow that defines it in `tools`, or its module with --tools"
        )
        raise errors.Refused(errors.NOT_GRANTED, message)
    return answers[plan.name] if plan.declared.host_checked else None
