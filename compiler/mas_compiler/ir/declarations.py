"""Tools, agents and workflows, and the self-contained document that holds them."""

import json
from collections.abc import Container, Mapping
from itertools import count
from typing import Any, Literal, TypeAlias

from attrs import field, frozen

from mas_compiler.ir.expressions import Expression, Member
from mas_compiler.ir.limits import Limits
from mas_compiler.ir.nodes import Block, Parameter
from mas_compiler.ir.part import Part, members_of
from mas_compiler.ir.providers import Provider
from mas_compiler.ir.types import STRING, Enum, Field, ListOf, Schema, Type, Types, definition

Effect: TypeAlias = Literal["read", "idempotent", "effectful"]
CalleeKind: TypeAlias = Literal["tool", "agent", "workflow"]


@frozen(kw_only=True)
class Contracted(Part):
    """`require_input` sees `input`; `require_output` sees `input` and `output`."""

    description: str | None = None
    require_input: Expression | None = None
    require_output: Expression | None = None


@frozen
class Tool(Contracted):
    input: Schema
    output: Type
    effect: Effect = "effectful"
    retry: int | None = None
    timeout: str | None = None


@frozen
class Approve(Part):
    """A person approves each call first, or each for which `when` holds of `input` and `args`."""

    when: Expression | None = None
    expires: str | None = None


@frozen
class Allow(Part):
    """Something an agent may call. `when` and `bind` see the agent's `input`."""

    name: str
    calls: CalleeKind = "tool"
    when: Expression | None = None
    bind: tuple[Member, ...] = ()
    approve: Approve | None = None


@frozen
class AdapterPin(Part):
    """Which message adapter turns an agent's context into its user message."""

    id: str
    version: str = "1"


@frozen
class ContextSource(Part):
    """A host's function, whose passages join the prompt."""

    id: str
    max_chars: int


@frozen
class Price(Part):
    """For a million tokens, as decimals. `cached` and `cache_write` are parts of the input."""

    input: str
    output: str
    cached: str | None = None
    cache_write: str | None = None


@frozen
class Model(Part):
    """`options` is a JSON object, as text, that joins each request."""

    provider: str
    model: str
    max_tokens: int | None = field(default=None, kw_only=True)
    temperature: str | None = field(default=None, kw_only=True)
    options: str | None = field(default=None, kw_only=True)
    price: Price | None = field(default=None, kw_only=True)


@frozen
class Agent(Contracted):
    """With `host_checked`, its answers must also pass a class that the host binds.

    `history` is the most characters in a request. `max_tokens` to `price` are as in `Model`.
    """

    provider: str
    model: str
    output: Type
    input: Type | None = None
    system: str | None = None
    tools: tuple[Allow, ...] = ()
    limits: Limits | None = None
    adapter: AdapterPin = AdapterPin("text")
    sources: tuple[ContextSource, ...] = ()
    host_checked: bool = False
    max_tokens: int | None = None
    temperature: str | None = None
    options: str | None = None
    price: Price | None = None
    fallback: Model | None = None
    history: int | None = None
    on_limit: Literal["fail", "answer"] = "fail"

    @property
    def models(self) -> tuple[Model, ...]:
        """Its own, and then its fallback."""
        members = {member.name: getattr(self, member.name) for member in members_of(Model)}
        own = Model(**members, origin=self.origin)
        return (own, self.fallback) if self.fallback else (own,)


@frozen
class Graph(Contracted):
    """A workflow. The initial values of `state` may use `input`.

    Runs with the same `exclusive` key, of any workflow, go one at a time.
    """

    input: Type
    output: Type
    body: Block
    state: tuple[Parameter, ...] = ()
    limits: Limits | None = None
    exclusive: Expression | None = None


Callee: TypeAlias = Tool | Agent | Graph


SECTIONS = ("workflows", "types", "tools", "providers", "agents")


@frozen
class Document(Part):
    """A workflow with everything that it uses, so that it runs on its own."""

    entry: str
    workflows: Mapping[str, Graph]
    types: Mapping[str, Schema | Enum] = field(factory=dict)
    tools: Mapping[str, Tool] = field(factory=dict)
    providers: Mapping[str, Provider] = field(factory=dict)
    agents: Mapping[str, Agent] = field(factory=dict)

    def section(self, calls: CalleeKind) -> Mapping[str, Callee]:
        if calls == "tool":
            return self.tools
        return self.agents if calls == "agent" else self.workflows


# A source is called as a tool is. One that hangs must not hold its agent up for long.
SOURCE_CONTRACT = Tool(
    input=Schema((Field("query", STRING),)),
    output=ListOf(Schema((Field("citation", STRING), Field("text", STRING)))),
    effect="read",
    timeout="30s",
)


def options_text(options: Mapping[str, Any]) -> str:
    return json.dumps(options, ensure_ascii=False, separators=(",", ":"))


def unique_name(name: str, taken: Container[str]) -> str:
    """A second declaration of `Judge`, from another module, is kept as `Judge.2`."""
    candidates = (name if number == 1 else f"{name}.{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def simple_name(name: str) -> str:
    """The name as its author wrote it."""
    return name.partition(".")[0]


def takes_fields(callee: Callee, types: Types) -> bool:
    return callee.input is not None and isinstance(definition(callee.input, types), Schema)


def parameters_of(callee: Callee, types: Types) -> Schema:
    """What a model passes when it calls: a record's fields, else one argument, `input`."""
    input_type = callee.input or STRING
    shape = definition(input_type, types)
    return shape if isinstance(shape, Schema) else Schema((Field("input", input_type),))
