"""`@tool`: a function that workflows and agents may call."""

import inspect
from collections.abc import Callable, Coroutine
from functools import update_wrapper
from types import NoneType
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, Unpack, cast, overload

from mas_compiler import ir
from mas_compiler.builder.annotations import Parameters, PythonField, bare, docstring, fields_of
from mas_compiler.builder.callees import Callee, Contracts, trace_contracts
from mas_compiler.builder.origins import span_of
from mas_compiler.builder.signatures import Signature
from mas_compiler.builder.symbolic import is_symbol, members
from mas_compiler.builder.trace import Trace, mistake, refuse_unknown_options, tracing

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


class ToolContext(Protocol):
    """What a tool gets as `ctx`, if it has a parameter of that name."""

    @property
    def run_id(self) -> str: ...

    @property
    def path(self) -> str: ...

    @property
    def attempt(self) -> int:
        """Counts from 1, across retries and restarts."""

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt at this call, and for no other call."""

    @property
    def cancelled(self) -> bool:
        """True once the call should stop. A thread has no other way to find out."""

    @property
    def deps(self) -> Any:
        """What the host gave the engine as `deps`."""


class ToolOptions(Contracts, total=False):
    """A workflow from a file declares these itself; then only `name` and `effect` are read."""

    name: str
    effect: ir.Effect
    retry: int
    timeout: str


class Tool(Callee, Generic[P, R]):
    """In a workflow, calling it adds a step. Anywhere else, that calls `function`."""

    kind = "tool"

    def __init__(self, function: Callable[..., Any], **options: Unpack[ToolOptions]) -> None:
        refuse_unknown_options("@tool", options, ToolOptions)
        update_wrapper(self, function, updated=())
        self.function = function
        self.name = options.get("name") or function.__name__
        self.effect = options.get("effect")
        self._declared = options
        self._signature = Signature(function)

    @property
    def signature(self) -> inspect.Signature:
        return self._signature.python

    @property
    def parameters(self) -> list[PythonField]:
        """Those that can be given by name, `ctx` among them."""
        return self._signature.parameters

    @property
    def returns(self) -> Any:
        return self._signature.returns

    @property
    def takes(self) -> Parameters:
        return Parameters(tuple(p for p in self.parameters if p.name != "ctx"))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if not tracing():
            return cast(R, self.function(*args, **kwargs))
        arguments = self._signature.arguments(args, kwargs, without="ctx")
        for parameter in self.parameters:
            # To Python, a `Literal` or a `StrEnum` is a string.
            if parameter.annotation is str and is_symbol(arguments.get(parameter.name)):
                arguments[parameter.name] = arguments[parameter.name].value
        given = members(arguments)
        return cast(R, self._step(ir.Task, self.returns, given))

    def lend(self, trace: Trace) -> "Tool[..., Any]":
        """Returns the first of this name that the trace met."""
        known: Tool[..., Any] = trace.functions.setdefault(self.name, self)
        if known.function != self.function:
            raise mistake(f"two different tools are named `{self.name}`", "rename one of them")
        return known

    def declare(self, trace: Trace) -> None:
        known = self.lend(trace)
        if self.name not in trace.sections["tools"] or known._declared != self._declared:
            trace.declare("tools", {self.name: trace.mapped(lambda: self._contract(trace))})

    def _contract(self, trace: Trace) -> ir.Tool:
        """A class that it returns is spelled out in place, as `.mail` writes a tool's output."""
        outputs = [] if self.returns is NoneType else fields_of(bare(self.returns))
        return ir.Tool(
            input=trace.mapper.schema(list(self.takes.fields)),
            output=trace.type_of(self.returns) if outputs is None else trace.mapper.schema(outputs),
            effect=self.effect or "effectful",
            retry=self._declared.get("retry"),
            timeout=self._declared.get("timeout"),
            description=docstring(self.function),
            origin=span_of(self.function),
            **trace_contracts(self._declared, self.takes, self.returns),
        )

    def __repr__(self) -> str:
        return f"<tool {self.name}>"


class _Decorator(Protocol):
    """A workflow sees the awaited result, and does not pass a `ctx` that comes first."""

    @overload
    def __call__(
        self, function: Callable[Concatenate[ToolContext, P], Coroutine[Any, Any, T]], /
    ) -> Tool[P, T]: ...
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, T]], /) -> Tool[P, T]: ...
    @overload
    def __call__(self, function: Callable[Concatenate[ToolContext, P], T], /) -> Tool[P, T]: ...
    @overload
    def __call__(self, function: Callable[P, T], /) -> Tool[P, T]: ...


@overload
def tool(
    function: Callable[Concatenate[ToolContext, P], Coroutine[Any, Any, T]], /
) -> Tool[P, T]: ...
@overload
def tool(function: Callable[P, Coroutine[Any, Any, T]], /) -> Tool[P, T]: ...
@overload
def tool(function: Callable[Concatenate[ToolContext, P], T], /) -> Tool[P, T]: ...
@overload
def tool(function: Callable[P, T], /) -> Tool[P, T]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> _Decorator: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Makes a function a tool, under `name` or its own. A plain `def` runs in a thread."""
    if function is None:
        return lambda function: Tool(function, **options)
    if not callable(function):
        raise TypeError(f"write @tool(name={function!r})")
    return Tool(function, **options)
