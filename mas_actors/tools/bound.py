"""A function bound to a tool's contract."""

import inspect
from collections.abc import Callable
from concurrent.futures import Future
from decimal import Decimal
from functools import partial
from typing import Any

from mas_actors.tools.conversion import from_python, from_python_unmeasured, to_python
from mas_actors.tools.threads import Threads
from mas_compiler import ir
from mas_compiler.builder.annotations import NO_DEFAULT
from mas_compiler.builder.tools import Tool
from mas_compiler.plan.model import ToolPlan
from mas_compiler.values import Invalid, Value

_HELD_AS: dict[ir.Type, type] = {
    ir.STRING: str,
    ir.BOOL: bool,
    ir.INT: int,
    ir.DECIMAL: Decimal,
    ir.FLOAT: float,
}


class BoundTool:
    def __init__(self, tool: Tool[..., Any], plan: ToolPlan, threads: Threads) -> None:
        fields = {field.name: field.type for field in plan.declared.input.fields}
        annotations = {parameter.name: parameter.annotation for parameter in tool.parameters}
        self.function: Callable[..., Any] = tool.function
        self.is_async = inspect.iscoroutinefunction(tool.function)
        self.wants_context = "ctx" in annotations and "ctx" not in fields
        self._contract = plan.contract
        self._threads = threads
        self._is_flat = all(type_ in _HELD_AS for type_ in fields.values())
        self._gives_nothing = plan.declared.output == ir.Schema()
        self._convert = from_python_unmeasured if _is_small(plan.declared.output) else from_python
        self._conversions = {
            name: annotation
            for name, annotation in annotations.items()
            if name in fields and not _is_held_as(fields[name], annotation)
        }

    def arguments(self, args: Value) -> dict[str, Any]:
        """A copy, so that a tool which changes its arguments changes nothing in the run."""
        arguments: dict[str, Any] = (
            dict(args) if self._is_flat else self._contract.check_input(args)
        )
        for name, annotation in self._conversions.items():
            try:
                if name in arguments:
                    arguments[name] = to_python(arguments[name], annotation)
            except Invalid as invalid:
                raise invalid.within(f".{name}") from None
        return arguments

    def output(self, run_id: str, args: Value, returned: Any) -> Value:
        if returned is None and self._gives_nothing:
            returned = {}
        return self._convert(returned, partial(self._contract.accept, run_id, args))

    async def in_thread(self, arguments: dict[str, Any], running: "Future[None]") -> Any:
        """`running` lasts until the thread ends, which may be long after this is cancelled."""

        def call() -> Any:
            if not running.set_running_or_notify_cancel():
                return None
            try:
                return self.function(**arguments)
            finally:
                running.set_result(None)

        returned = await self._threads.run(call)
        # A plain decorator around a coroutine function looks synchronous from outside.
        return await returned if inspect.isawaitable(returned) else returned


def _is_small(type_: ir.Type) -> bool:
    if isinstance(type_, ir.Schema):
        return all(_is_small(field.type) for field in type_.fields)
    return type_ in (ir.BOOL, ir.INT, ir.DECIMAL, ir.FLOAT)


def _is_held_as(type_: ir.Type, annotation: Any) -> bool:
    # A string is an annotation that could not be evaluated.
    return annotation in (NO_DEFAULT, Any, _HELD_AS.get(type_)) or isinstance(annotation, str)
