"""Agents, their providers, and what they are allowed to call."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Literal, TypeVar, Unpack, overload

from attrs import field, frozen

from mas_compiler import ir
from mas_compiler.builder.annotations import NO_DEFAULT, is_stricter_than_its_type
from mas_compiler.builder.callees import Callee, Contracts, compute, trace_contracts
from mas_compiler.builder.models import Model, ModelOptions, declare_provider, settings_of
from mas_compiler.builder.symbolic import context_of, lift, members
from mas_compiler.builder.tools import Tool
from mas_compiler.builder.trace import Trace, here, refuse_unknown_options
from mas_compiler.builder.workflows import Child
from mas_compiler.diagnostics import Span
from mas_compiler.workflow import Workflow

Out = TypeVar("Out")


@frozen
class Allowed:
    callee: Callee
    when: Callable[[Any], bool] | None = None
    bind: Callable[[Any], Mapping[str, Any]] | None = None
    approve: bool | Callable[[Any, Any], bool] = False
    expires: str | None = None
    origin: Span = field(factory=here)


def allow(
    callee: Callable[..., Any] | Workflow[Any, Any],
    *,
    when: Callable[[Any], bool] | None = None,
    bind: Callable[[Any], Mapping[str, Any]] | None = None,
    approve: bool | Callable[[Any, Any], bool] = False,
    expires: str | None = None,
) -> Allowed:
    """`when` and `bind` take the agent's input. The model never sees a bound argument.

    With `approve`, a person approves each call first, or each for which it holds of the input
    and the arguments. The request `expires` after a duration.
    """
    if expires and not approve:
        raise TypeError("`expires` is how long an approval may take, so it needs `approve`")
    if isinstance(callee, Workflow):
        callee = Child(callee)
    offered = callee if isinstance(callee, Callee) else Tool(callee)
    return Allowed(offered, when, bind, approve, expires)


class AgentOptions(Contracts, ModelOptions, total=False):
    """`input` is the type of what feeds contracts, guards and bound arguments.

    `sources` gives the most characters that each may add to the prompt.
    """

    system: str
    description: str
    input: Any
    tools: Iterable[Callable[..., Any] | Workflow[Any, Any] | Allowed]
    limits: ir.Limits
    adapter: str | ir.AdapterPin
    sources: Mapping[Callable[..., Any], int]
    fallback: Model
    history: int
    on_limit: Literal["fail", "answer"]


class Agent(Callee, Generic[Out]):
    """`provider` is a name that the host binds, a `Provider`, or a model client itself."""

    kind = "agent"

    @overload
    def __init__(
        self,
        name: str,
        *,
        provider: object,
        model: str,
        output: type[Out],
        **options: Unpack[AgentOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: "Agent[str]",
        name: str,
        *,
        provider: object,
        model: str,
        **options: Unpack[AgentOptions],
    ) -> None: ...
    def __init__(
        self,
        name: str,
        *,
        provider: object,
        model: str,
        output: Any = str,
        **options: Unpack[AgentOptions],
    ) -> None:
        refuse_unknown_options("an Agent", options, AgentOptions)
        self.name = name
        self._provider = provider
        self._model = model
        self._output = output
        self._declared = options
        self._origin = here()
        offered = options.get("tools", ())
        self._allowed = [tool if isinstance(tool, Allowed) else allow(tool) for tool in offered]

    def __call__(
        self,
        *context: object,
        input: object = NO_DEFAULT,
        memory: str | None = None,
        **labelled: object,
    ) -> Out:
        """The model is sent the context, each value under its label, and never `input`.

        With `memory`, it continues the conversation that is kept under that key.
        """
        given = None if input is NO_DEFAULT else lift(input)
        key = None if memory is None else lift(memory)
        shown = context_of(context, labelled)
        result: Out = self._step(ir.AgentCall, self._output, given, shown, key)
        return result

    def declare(self, trace: Trace) -> None:
        # A copy from `using` shares its options with the original, and is the same agent.
        if trace.agents.get(self.name) is self._declared:
            return
        options, takes = self._declared, self._declared.get("input")
        adapter, fallback = options.get("adapter", "text"), options.get("fallback")
        agent = ir.Agent(
            provider=declare_provider(self._provider, f"{self.name}Model", trace),
            model=self._model,
            output=trace.type_of(self._output),
            input=trace.type_of(takes) if takes else None,
            system=options.get("system"),
            tools=tuple(_allowance(allowed, takes, trace) for allowed in self._allowed),
            limits=options.get("limits"),
            adapter=ir.AdapterPin(adapter) if isinstance(adapter, str) else adapter,
            description=options.get("description"),
            host_checked=trace.mapped(lambda: is_stricter_than_its_type(self._output)),
            sources=tuple(_source(*given, trace) for given in options.get("sources", {}).items()),
            fallback=fallback.declare(f"{self.name}Fallback", trace) if fallback else None,
            history=options.get("history"),
            on_limit=options.get("on_limit", "fail"),
            origin=self._origin,
            **settings_of(options),
            **trace_contracts(options, takes, self._output),
        )
        trace.declare("agents", {self.name: agent})
        trace.agents[self.name] = options
        if agent.host_checked:
            trace.answers[self.name] = self._output

    def __repr__(self) -> str:
        return f"<agent {self.name}>"


def _source(function: Callable[..., Any], max_chars: int, trace: Trace) -> ir.ContextSource:
    source = function if isinstance(function, Tool) else Tool(function)
    source.lend(trace)
    return ir.ContextSource(source.name, max_chars)


def _allowance(allowed: Allowed, takes: Any, trace: Trace) -> ir.Allow:
    allowed.callee.declare(trace)
    guard = None
    if callable(allowed.approve):
        guard = compute(allowed.approve, lift, input=takes, args=allowed.callee.takes)
    approve = ir.Approve(guard, allowed.expires, origin=allowed.origin)
    return ir.Allow(
        name=allowed.callee.name,
        calls=allowed.callee.kind,
        when=compute(allowed.when, lift, input=takes) if allowed.when else None,
        bind=compute(allowed.bind, members, input=takes) if allowed.bind else (),
        approve=approve if allowed.approve else None,
        origin=allowed.origin,
    )
