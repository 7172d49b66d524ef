"""What a host grants. Given a registry or a catalog, a workflow may ask for nothing more."""

from collections.abc import Iterable, Iterator, Mapping

from attrs import field, frozen

from mas_compiler import ir
from mas_compiler.ir.declarations import SECTIONS
from mas_compiler.ir.limits import spell_cap
from mas_compiler.ir.part import walk
from mas_compiler.validator import Issue, Rule

_ALWAYS_GRANTED = {"json": "1", "text": "1", "markdown": "1"}


@frozen
class Binding(ir.Part):
    """A template's parameter, and the JSON Pointer of what it sets in the workflow."""

    parameter: str
    target: str


@frozen
class TemplateDocument(ir.Part):
    workflow: ir.Document
    parameters: ir.Schema
    bindings: tuple[Binding, ...] = ()


@frozen
class RegistryDocument(ir.Part):
    """Each section is a set, by id. `adapters` gives versions, `sources` their `max_chars`."""

    roles: Mapping[str, str] = field(factory=dict)
    types: Mapping[str, ir.Schema | ir.Enum] = field(factory=dict)
    tools: Mapping[str, ir.Tool] = field(factory=dict)
    adapters: Mapping[str, str] = field(factory=dict)
    sources: Mapping[str, int] = field(factory=dict)
    templates: Mapping[str, TemplateDocument] = field(factory=dict)
    subgraphs: Mapping[str, ir.Document] = field(factory=dict)

    @property
    def adapter_versions(self) -> Mapping[str, str]:
        return {**_ALWAYS_GRANTED, **self.adapters}


@frozen
class Profile(ir.Part):
    """A model. The provider's whole definition is pinned, as its name alone proves nothing."""

    provider: str
    definition: ir.Provider
    model: str


def _as_set(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))


@frozen
class CatalogDocument(ir.Part):
    profiles: Mapping[str, Profile] = field(factory=dict)
    tools: tuple[str, ...] = field(default=(), converter=_as_set)
    sources: tuple[str, ...] = field(default=(), converter=_as_set)
    limits: ir.Limits | None = None


def beyond_registry(document: ir.Document, registry: RegistryDocument) -> Iterator[Issue]:
    for name, tool in document.tools.items():
        registered = registry.tools.get(name)
        if registered and registered.effect != tool.effect:
            yield _refusal(
                tool, f"tool `{name}` is `{registered.effect}` in the registry", "/effect"
            )
        elif registered != tool:
            yield _differs("tool", name, tool, registered)
    for name, declared in document.types.items():
        if registry.types.get(name, declared) != declared:
            yield _differs("type", name, declared, registry.types[name])
    for name, agent in document.agents.items():
        yield from _agent_beyond_registry(name, agent, registry)
    for name, graph in document.workflows.items():
        subgraph = registry.subgraphs.get(name)
        if name != document.entry and not (subgraph and _embeds(document, subgraph)):
            yield _differs("workflow", name, graph, subgraph)


def _agent_beyond_registry(
    name: str, agent: ir.Agent, registry: RegistryDocument
) -> Iterator[Issue]:
    # A role is known by its content, so no workflow can borrow a role's id for other words.
    if agent.system is not None and agent.system not in registry.roles.values():
        yield _refusal(agent, f"the instructions of agent `{name}` are no role's", "/system")
    pin = agent.adapter
    if registry.adapter_versions.get(pin.id) != pin.version:
        message = f"the registry has no adapter `{pin.id}` of version {pin.version}"
        yield _refusal(agent, message, "/adapter")
    for source in agent.sources:
        if source.id not in registry.sources:
            yield _differs("source", source.id, source, None)
        elif source.max_chars > (most := registry.sources[source.id]):
            message = f"the registry gives source `{source.id}` {most} characters"
            yield Issue(Rule.CAP, source, message, "lower it", "/max_chars")


def _embeds(document: ir.Document, subgraph: ir.Document) -> bool:
    """A subgraph is the same only if all that it uses is the same too."""
    return all(
        getattr(document, section).get(name) == declared
        for section in SECTIONS
        for name, declared in getattr(subgraph, section).items()
    )


def beyond_catalog(document: ir.Document, catalog: CatalogDocument) -> Iterator[Issue]:
    for name, tool in document.tools.items():
        if name not in catalog.tools:
            yield _refusal(tool, f"the catalog does not allow tool `{name}`")
    models = {(profile.definition, profile.model) for profile in catalog.profiles.values()}
    for name, agent in document.agents.items():
        if any((document.providers[m.provider], m.model) not in models for m in agent.models):
            message = f"no profile in the catalog has the provider and model of agent `{name}`"
            yield _refusal(agent, message, "/model")
        for source in agent.sources:
            if source.id not in catalog.sources:
                yield _refusal(source, f"the catalog does not allow source `{source.id}`")
    ceilings = catalog.limits.caps() if catalog.limits else {}
    for limits in (part for part in walk(document) if isinstance(part, ir.Limits)):
        for cap, value in limits.caps().items():
            if value > ceilings.get(cap, value):
                message = f"the catalog allows `{cap}` up to {spell_cap(cap, ceilings[cap])}"
                yield Issue(Rule.CAP, limits, message, "lower it", f"/{cap}")


def _differs(what: str, name: str, subject: ir.Part, registered: object) -> Issue:
    problem = "differs from the registry's" if registered else "is not in the registry"
    return _refusal(subject, f"{what} `{name}` {problem}")


def _refusal(subject: ir.Part, message: str, member: str = "") -> Issue:
    return Issue(
        Rule.GRANT, subject, message, "use what the host grants, or ask it for more", member
    )
