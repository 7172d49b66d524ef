"""`each` and `loop`."""

from collections.abc import Callable, Sequence
from functools import partial
from types import GenericAlias
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar, cast

from attrs import frozen

from mas_compiler import ir
from mas_compiler.builder.control import parameter_name, trace_block
from mas_compiler.builder.functions import or_else
from mas_compiler.builder.signatures import Signature
from mas_compiler.builder.symbolic import Symbolic, annotation_of, item_of, lift, members, stand_in
from mas_compiler.builder.trace import Leave, current, here, mistake

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


@frozen
class _Filtered:
    condition: ir.Expression
    value: Any


def keep_if(condition: bool, value: T) -> T:
    """Return it from the function of an `each`, to leave out the items that fail the test.

    With `value != None` as the test, the list's items are known not to be `None`.
    """
    test = lift(condition)
    if isinstance(value, Symbolic) and test == lift(value != None):  # noqa: E711
        # The IR drops null from a type only at `??`, whose right side the test keeps unread.
        never = stand_in(ir.Index(lift([]), lift(0), origin=here()), Any)
        value = or_else(value, never)
    return cast(T, _Filtered(test, value))


def each(
    items: Sequence[T],
    body: Callable[[T], R],
    *,
    max: int,
    concurrency: int = 1,
    limits: ir.Limits | None = None,
) -> list[R]:
    """The results, in the items' order. A list longer than `max` fails before any item starts."""

    def ending(value: Any) -> ir.End | None:
        if isinstance(value, _Filtered):
            return ir.Yield(lift(value.value), value.condition, origin=here())
        return None if value is None else ir.Yield(lift(value), origin=here())

    trace = current()
    node_id, over = trace.ids.next("for"), lift(items)
    with trace.variables(parameter_name(body, "item")) as [variable]:
        item = stand_in(ir.Variable(variable), item_of(items), variable)
        traced = trace_block(partial(body, item), None, ending)
    node = ir.Each(node_id, variable, over, max, traced.block, concurrency, limits, origin=here())
    kept = traced.value.value if isinstance(traced.value, _Filtered) else traced.value
    return stand_in(trace.add(node), GenericAlias(list, annotation_of(kept)), "results")


class Loop(Generic[P, R]):
    """Call it to start. Inside it, `again` continues, and `done` or a `return` ends it."""

    def __init__(self, function: Callable[P, R], max: int, limits: ir.Limits | None) -> None:
        self._function = function
        self._signature = Signature(function)
        self._max = max
        self._limits = limits
        self._variables: dict[str, str] | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        trace, signature, name = current(), self._signature, self._function.__name__
        if self._variables is not None:
            raise mistake("a loop cannot call itself", f"continue with `{name}.again(…)`")
        signature.demand_annotations(f"loop `{name}`")
        node_id, first = trace.step_id(name), signature.arguments(args, kwargs, defaults=True)
        with trace.variables(*first) as variables:
            self._variables = dict(zip(first, variables, strict=True))
            try:
                params, body = self._trace(self._variables, first)
            finally:
                self._variables = None
        output = trace.type_of(signature.returns)
        node = ir.Loop(node_id, output, self._max, body, params, self._limits, origin=here())
        return stand_in(trace.add(node), signature.returns, name)

    def again(self, *args: P.args, **kwargs: P.kwargs) -> NoReturn:
        """Goes on to the next iteration, with these parameters."""
        variables = self._innermost()
        given = self._signature.arguments(args, kwargs, defaults=True)
        params = members({variables[name]: value for name, value in given.items()})
        raise Leave(ir.Continue(params, origin=here()))

    def done(self, value: R) -> NoReturn:
        """Ends the loop from inside a branch."""
        self._innermost()
        raise Leave(_breaking(value))

    def _innermost(self) -> dict[str, str]:
        if current().loop is not self or self._variables is None:
            hint = "it cannot cross another loop, `each` or `parallel`: decide after those"
            raise mistake(f"this is not directly inside loop `{self._function.__name__}`", hint)
        return self._variables

    def _trace(
        self, variables: dict[str, str], first: dict[str, Any]
    ) -> tuple[tuple[ir.Parameter, ...], ir.Block]:
        params, inside = [], {}
        for parameter in self._signature.parameters:
            name, annotation = parameter.name, parameter.annotation
            type_, initial = current().type_of(annotation), lift(first[name])
            params.append(ir.Parameter(variables[name], type_, initial, origin=here()))
            inside[name] = stand_in(ir.Variable(variables[name]), annotation, name)
        body: Callable[..., Any] = self._function
        return tuple(params), trace_block(partial(body, **inside), self, _breaking).block


def loop(*, max: int, limits: ir.Limits | None = None) -> Callable[[Callable[P, R]], Loop[P, R]]:
    """Makes a function a bounded loop. Its parameters carry values between iterations."""
    return lambda function: Loop(function, max, limits)


def _breaking(value: Any) -> ir.Break:
    return ir.Break(lift(value), origin=here())
