"""What a template's bindings may change: choices among grants, and things that only narrow."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

from attrs import frozen

from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.grants import (
    Binding,
    CatalogDocument,
    RegistryDocument,
    TemplateDocument,
)
from mas_compiler.ir.codec import to_json
from mas_compiler.ir.limits import amount
from mas_compiler.ir.part import locate, walk
from mas_compiler.ir.types import spell_type
from mas_compiler.validator import Issue, Rule

Setting: TypeAlias = Literal["role", "profile", "adapter", "tools", "sources", "cap", "guard"]

_NAMES = ir.ListOf(ir.STRING)
_OF_AGENTS: dict[Setting, ir.Type] = {
    "role": ir.STRING,
    "profile": ir.STRING,
    "adapter": ir.STRING,
    "tools": _NAMES,
    "sources": _NAMES,
}
_WHAT_BINDS = (
    "a binding may set an agent's role, profile or adapter, narrow its tools or sources, "
    "lower a declared cap or a `max`, or set a Boolean constant in a guard"
)


@frozen
class Target:
    setting: Setting
    type: ir.Type


class Refusal(Exception):
    def __init__(self, rule: Rule, message: str, hint: str) -> None:
        self.rule, self.message, self.hint = rule, message, hint


def targets_in(document: ir.Document) -> dict[str, Target]:
    """Everything that may be bound, by pointer. Whatever is not here is refused."""
    pointers = locate(document)
    targets: dict[str, Target] = {}
    for part in walk(document):
        at = pointers[id(part)]
        match part:
            case ir.Agent():
                targets |= {
                    f"{at}/{name}": Target(name, type_) for name, type_ in _OF_AGENTS.items()
                }
            case ir.Limits():
                for cap, value in part.declared().items():
                    targets[f"{at}/{cap}"] = Target(
                        "cap", ir.INT if type(value) is int else ir.STRING
                    )
            case ir.Loop() | ir.Each():
                targets[f"{at}/max"] = Target("cap", ir.INT)
            case ir.Case(when=guard) | ir.Allow(when=ir.Part() as guard):
                for inner in walk(guard):
                    if isinstance(inner, ir.Constant) and isinstance(inner.value, bool):
                        targets[f"{pointers[id(inner)]}/value"] = Target("guard", ir.BOOL)
    return targets


def check_bindings(template: TemplateDocument) -> Iterator[Issue]:
    targets = targets_in(template.workflow)
    parameters = template.parameters.field_types
    bound: list[str] = []
    for binding in template.bindings:
        target, given = targets.get(binding.target), parameters.get(binding.parameter)
        if target is None:
            message = f"`{binding.target}` cannot be bound"
            yield Issue(Rule.GRANT, binding, message, _WHAT_BINDS, "/target")
        elif other := next((other for other in bound if _overlap(other, binding.target)), None):
            message = f"`{binding.target}` overlaps the binding of `{other}`"
            yield Issue(Rule.DUPLICATE, binding, message, "keep one of them", "/target")
        elif given is None:
            hint = suggest(binding.parameter, parameters, "add it to the template's parameters")
            message = f"unknown parameter `{binding.parameter}`"
            yield Issue(Rule.MISSING, binding, message, hint, "/parameter")
        elif given != target.type:
            message = f"`{binding.target}` takes `{spell_type(target.type)}`"
            hint = f"`{binding.parameter}` is `{spell_type(given)}`; change its type"
            yield Issue(Rule.TYPE, binding, message, hint, "/parameter")
        if target:
            bound.append(binding.target)


def _overlap(first: str, second: str) -> bool:
    return f"{first}/".startswith(f"{second}/") or f"{second}/".startswith(f"{first}/")


@frozen
class Editor:
    """Applies checked bindings to a workflow's JSON. `apply` raises `Refusal`."""

    data: dict[str, Any]
    registry: RegistryDocument
    catalog: CatalogDocument

    def apply(self, binding: Binding, target: Target, value: Any) -> None:
        *steps, member = binding.target.split("/")[1:]
        owner: Any = self.data
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            owner = owner[int(key) if isinstance(owner, list) else key]
        match target.setting:
            case "role":
                owner["system"] = _granted("role", value, self.registry.roles)
            case "adapter":
                adapters = self.registry.adapter_versions
                owner["adapter"] = {"id": value, "version": _granted("adapter", value, adapters)}
            case "profile":
                self._set_profile(owner, value)
            case "tools" | "sources":
                owner[member] = _narrowed(owner.get(member, []), value, member)
            case "cap":
                owner[member] = _lowered(member, owner[member], value)
            case "guard":
                owner[member] = value

    def _set_profile(self, agent: dict[str, Any], name: str) -> None:
        profile = _granted("profile", name, self.catalog.profiles)
        providers, definition = self.data["providers"], to_json(profile.definition)
        if providers.setdefault(profile.provider, definition) != definition:
            message = f"the workflow has another provider named `{profile.provider}`"
            raise Refusal(Rule.DUPLICATE, message, "rename it, or the profile's")
        if (agent["provider"], agent["model"]) != (profile.provider, profile.model):
            agent.pop("price", None)  # Another model's price would let a cap on cost be passed.
        agent |= {"provider": profile.provider, "model": profile.model}


def _granted(what: str, name: str, known: Any) -> Any:
    if name not in known:
        hint = suggest(name, known, f"the {what}s that were given are: {listing(known)}")
        raise Refusal(Rule.GRANT, f"no {what} `{name}` is granted", hint)
    return known[name]


def _narrowed(entries: list[dict[str, Any]], kept: list[str], what: str) -> list[dict[str, Any]]:
    by_name = {entry["name" if what == "tools" else "id"]: entry for entry in entries}
    for name in kept:
        if name not in by_name:
            message = f"`{name}` would be added to the agent's {what}"
            raise Refusal(Rule.GRANT, message, f"choose among {listing(by_name)}")
    return [entry for name, entry in by_name.items() if name in kept]


def _lowered(cap: str, present: Any, value: Any) -> Any:
    try:
        is_raised = amount(cap, value) > amount(cap, present)
    except ValueError as error:
        raise Refusal(Rule.CAP, f"`{cap}` {error}", "correct the parameter") from None
    if is_raised:
        raise Refusal(Rule.CAP, f"`{cap}` would rise above {present}", "a binding only lowers it")
    return value
