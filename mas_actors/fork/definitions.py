"""Which tools and agents two workflows define alike, as far as a call's result can depend on it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

from attrs import evolve

from mas_compiler import ir
from mas_compiler.ir.codec import to_json
from mas_compiler.ir.declarations import simple_name
from mas_compiler.ir.nodes import Vertex
from mas_compiler.ir.part import Part, members_of, walk
from mas_compiler.ir.providers import Paced
from mas_compiler.json_schema import json_schema
from mas_compiler.plan.model import AgentPlan, ToolPlan
from mas_compiler.workflow import Workflow

# `("tool", name)`, `("model", an agent's name)`, `("step", name)`, or `WHOLE_RUN`.
Key: TypeAlias = tuple[str, str]

WHOLE_RUN: Key = "run", ""

_HOW_IT_IS_REACHED = {"key_variable", "stream", *(member.name for member in members_of(Paced))}
_BOUNDS = ("limits", "retry", "timeout", "require_output")


def defined_alike(old: Workflow[Any, Any], new: Workflow[Any, Any]) -> set[Key]:
    before = dict(_definitions(old))
    return {key for key, definition in _definitions(new) if before.get(key) == definition}


def with_changed_bounds(old: Workflow[Any, Any], new: Workflow[Any, Any]) -> set[Key]:
    """What has other limits, retries, timeouts or contracts. `WHOLE_RUN` is for any workflow's."""
    return {key for key, _, _ in set(_bounds(old)) ^ set(_bounds(new))}


def tools_called(workflow: Workflow[Any, Any]) -> set[str]:
    by_steps = {part.tool for part in walk(workflow.document) if isinstance(part, ir.Task)}
    offered = (offer.callee for agent in workflow.plan.agents for offer in agent.offers)
    return by_steps | {callee.name for callee in offered if isinstance(callee, ToolPlan)}


def _bounds(workflow: Workflow[Any, Any]) -> Iterator[tuple[Key, str, object]]:
    document, plan = workflow.document, workflow.plan
    parts: list[tuple[Key, Part]] = [
        *((("tool", name), tool.declared) for name, tool in plan.tools.items()),
        *((("model", simple_name(agent.name)), agent.declared) for agent in plan.agents),
        *((("step", part.id), part) for part in walk(document) if isinstance(part, Vertex)),
    ]
    for key, part in parts:
        for name in _BOUNDS:
            if bound := getattr(part, name, None):
                yield key, name, bound
    for graph in document.workflows.values():
        yield WHOLE_RUN, "limits", graph.limits


def _definitions(workflow: Workflow[Any, Any]) -> Iterator[tuple[Key, object]]:
    document, plan = workflow.document, workflow.plan
    for name, tool in plan.tools.items():
        sides = tool.declared.input, tool.declared.output
        schemas = [_without_comments(json_schema(side, document.types)) for side in sides]
        yield ("tool", name), (schemas, tool.declared.effect)
    # The journal has an agent's name as it was written, which two modules may share.
    namesakes: defaultdict[Key, dict[str, object]] = defaultdict(dict)
    for agent in plan.agents:
        key = "model", simple_name(agent.name)
        namesakes[key][agent.name] = _what_its_model_is_sent(agent, document)
    yield from namesakes.items()


def _without_comments(schema: object) -> object:
    """A tool is not sent the comments on its types."""
    if isinstance(schema, list):
        return [_without_comments(entry) for entry in schema]
    if not isinstance(schema, dict):
        return schema
    comment = "description" if isinstance(schema.get("description"), str) else None
    return {name: _without_comments(value) for name, value in schema.items() if name != comment}


def _what_its_model_is_sent(agent: AgentPlan, document: ir.Document) -> object:
    declared = agent.declared
    tools = [
        (offer.name, offer.callee.declared.description, offer.parameters.json_schema)
        for offer in agent.offers
    ]
    models = [_model(model, document) for model in declared.models]
    # Such an agent is sent no tools once it nears a cap.
    limits = agent.caps if declared.on_limit == "answer" else None
    return declared.system, agent.output.json_schema, tools, models, declared.history, limits


def _model(model: ir.Model, document: ir.Document) -> object:
    members = to_json(document.providers[model.provider]).items()
    provider = {name: value for name, value in members if name not in _HOW_IT_IS_REACHED}
    return evolve(model, provider="", price=None), provider
