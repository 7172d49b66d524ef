"""`@tool`: a function that workflows may call."""

import inspect
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, get_type_hints

from mas_compiler import ir
from mas_compiler.builder.annotations import NO_DEFAULT, PythonField

P = ParamSpec("P")
R = TypeVar("R")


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


class Tool(Generic[P, R]):
    """`effect` is `None` where the function leaves that to the workflow's declaration."""

    def __init__(
        self, function: Callable[..., Any], name: str | None, effect: ir.Effect | None
    ) -> None:
        update_wrapper(self, function, updated=())
        self.function = function
        self.name: str = name or function.__name__
        self.effect = effect

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self.function(*args, **kwargs)
        return result

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def parameters(self) -> list[PythonField]:
        """Those that can be given by name, `ctx` among them."""
        return [
            PythonField(name, self._evaluated(p.annotation), p.default is not NO_DEFAULT)
            for name, p in self.signature.parameters.items()
            if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        ]

    @cached_property
    def returns(self) -> Any:
        return self._evaluated(self.signature.return_annotation)

    def _evaluated(self, annotation: Any) -> Any:
        """One at a time, so that a name imported only for type checkers spoils no other."""
        holder = type("Holder", (), {"__annotations__": {"value": annotation}})
        namespace = getattr(inspect.unwrap(self.function), "__globals__", {})
        try:
            return get_type_hints(holder, namespace, include_extras=True)["value"]
        except NameError:
            return annotation

    def __repr__(self) -> str:
        return f"<tool {self.name}>"


def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    effect: ir.Effect | None = None,
) -> Any:
    """Makes a function a tool, under `name` or its own. A plain `def` runs in a thread."""
    if function is None:
        return lambda function: Tool(function, name, effect)
    if not callable(function):
        raise TypeError(f"write @tool(name={function!r})")
    return Tool(function, name, effect)
