"""A Python function's parameters and result."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, get_type_hints

from mas_compiler.builder.annotations import NO_DEFAULT, PythonField
from mas_compiler.builder.origins import users_frame
from mas_compiler.builder.trace import mistake
from mas_compiler.diagnostics import Span


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.python = inspect.signature(function)
        self._globals = getattr(inspect.unwrap(function), "__globals__", {})
        # Postponed annotations may name classes that are local to where it was decorated.
        local = users_frame().f_locals
        is_postponed = any(
            isinstance(hint, str) for hint in getattr(function, "__annotations__", {}).values()
        )
        self._locals = dict(local) if is_postponed and local is not self._globals else {}

    @cached_property
    def parameters(self) -> list[PythonField]:
        """Those that can be given by name."""
        return [
            PythonField(
                name,
                self._evaluated(parameter.annotation),
                parameter.default is not NO_DEFAULT,
                parameter.default,
            )
            for name, parameter in self.python.parameters.items()
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        ]

    @cached_property
    def returns(self) -> Any:
        return self._evaluated(self.python.return_annotation)

    def demand_annotations(self, what: str, origin: Span | None = None) -> None:
        for parameter in self.parameters:
            if parameter.annotation is NO_DEFAULT:
                hint = f"annotate it, as in `{parameter.name}: str`"
                raise mistake(f"{what} lacks a type for `{parameter.name}`", hint, origin)
        if self.returns is NO_DEFAULT:
            hint = "annotate it, as in `-> str`, or `-> None` if it gives nothing"
            raise mistake(f"{what} lacks a type for its result", hint, origin)

    def arguments(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        *,
        defaults: bool = False,
        without: str | None = None,
    ) -> dict[str, Any]:
        """A call's arguments by name, in the order of the parameters."""
        wanted = [p for name, p in self.python.parameters.items() if name != without]
        try:
            bound = self.python.replace(parameters=wanted).bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(parameter.name for parameter in wanted)
            raise mistake(str(error), f"it takes ({names})") from None
        if defaults:
            bound.apply_defaults()
        return dict(bound.arguments)

    def _evaluated(self, annotation: Any) -> Any:
        """One at a time, so that a name imported only for type checkers spoils no other."""
        holder = type("Holder", (), {"__annotations__": {"value": annotation}})
        try:
            return get_type_hints(holder, self._globals, self._locals, include_extras=True)["value"]
        except NameError:
            return annotation
