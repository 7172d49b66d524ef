"""Branches, parallel work and failure. Each function that is passed in is traced once."""

import enum
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NoReturn, TypeVar, overload

from attrs import frozen

from mas_compiler import ir
from mas_compiler.builder.plain import symbol_of
from mas_compiler.builder.side_effects import unchanged_by
from mas_compiler.builder.symbolic import annotation_of, label_of, lift, stand_in
from mas_compiler.builder.trace import Leave, current, here, mistake
from mas_compiler.sequence import Sequence

T = TypeVar("T")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")


@frozen
class Caught:
    """What `try_` hands to its handler."""

    code: str
    message: str
    path: str


@frozen
class Traced:
    """A block, and what its function returned. One that `leaves` never reaches its end."""

    block: ir.Block
    value: Any
    leaves: bool


def yielding(value: Any) -> ir.End | None:
    if isinstance(value, tuple):
        value = {str(index): item for index, item in enumerate(value)}
    return None if value is None else ir.Yield(lift(value), origin=here())


def trace_block(
    body: Callable[[], Any], loop: object, ending: Callable[[Any], ir.End | None] = yielding
) -> Traced:
    """For a block that a run may skip or repeat."""
    with unchanged_by(body):
        return trace_body(body, loop, ending)


def trace_body(
    body: Callable[[], Any], loop: object, ending: Callable[[Any], ir.End | None]
) -> Traced:
    sequence = Sequence()
    with current().inside(sequence, loop):
        try:
            value = body()
        except Leave as leave:
            return Traced(sequence.block(leave.end, here()), None, leaves=True)
        return Traced(sequence.block(ending(value), here()), value, leaves=False)


def parameter_name(function: Callable[..., Any], otherwise: str) -> str:
    names = inspect.signature(function).parameters if inspect.isfunction(function) else {}
    return next(iter(names), otherwise)


@overload
def when(condition: bool, then: Callable[[], object], *, name: str | None = None) -> None: ...
@overload
def when(
    condition: bool,
    then: Callable[[], T],
    otherwise: Callable[[], T],
    *,
    elif_: Iterable[tuple[bool, Callable[[], T]]] = (),
    name: str | None = None,
) -> T: ...
def when(
    condition: bool,
    then: Callable[[], Any],
    otherwise: Callable[[], Any] = lambda: None,
    *,
    elif_: Iterable[tuple[bool, Callable[[], Any]]] = (),
    name: str | None = None,
) -> Any:
    """Runs one branch, and gives its result."""
    cases = [(lift(guard), body) for guard, body in [(condition, then), *elif_]]
    return _choice(name or current().ids.next("if"), cases, otherwise)


def switch(
    subject: object,
    cases: Mapping[Any, Callable[[], T]],
    otherwise: Callable[[], T] | None = None,
) -> T:
    """On an enum, a string or an integer. A tuple as a key matches any of its values."""

    def label(value: Any) -> ir.Expression:
        is_symbol = isinstance(value, enum.Enum)
        return ir.Symbol(symbol_of(value), origin=here()) if is_symbol else lift(value)

    def guard(key: Any) -> ir.Expression:
        labels = tuple(map(label, key if isinstance(key, tuple) else [key]))
        return ir.Binary("in", lift(subject), ir.Items(labels, origin=here()), origin=here())

    guarded = [(guard(key), body) for key, body in cases.items()]
    return _choice(current().ids.next("switch"), guarded, otherwise)


def try_(body: Callable[[], T], handler: Callable[[Caught], T]) -> T:
    """Cancellation, an uncertain call and an enclosing budget's end cannot be caught."""
    trace = current()
    node_id = trace.ids.next("try")
    attempt = trace_block(body, trace.loop)
    with trace.variables(parameter_name(handler, "error")) as [variable]:
        caught = stand_in(ir.Variable(variable), Caught, variable)
        handling = trace_block(partial(handler, caught), trace.loop)
    node = ir.Try(node_id, attempt.block, variable, handling.block, origin=here())
    return merged(node, [attempt, handling])


def fail(message: str) -> NoReturn:
    trace = current()
    trace.add(ir.Fail(trace.ids.next("fail"), lift(message), origin=here()))
    raise Leave(None)


def let(value: T) -> T:
    """Computes a value here, once. Any other expression is computed where it is used."""
    trace = current()
    result = trace.add(ir.Let(trace.ids.next("let"), lift(value), origin=here()))
    return stand_in(result, annotation_of(value), label_of(value))


@overload
def parallel(a: Callable[[], A], b: Callable[[], B], /) -> tuple[A, B]: ...
@overload
def parallel(a: Callable[[], A], b: Callable[[], B], c: Callable[[], C], /) -> tuple[A, B, C]: ...
@overload
def parallel(*branches: Callable[[], T]) -> tuple[T, ...]: ...
def parallel(*branches: Callable[[], Any]) -> tuple[Any, ...]:
    """Runs the branches at the same time. The first failure cancels the rest."""
    trace = current()
    if trace.sequence is None:
        raise mistake("a contract or guard cannot run branches", "do this in the workflow")
    failed = []

    def build(branch: Callable[[], Any]) -> Any:
        with trace.inside(trace.sequence, None):
            try:
                return branch()
            except Leave as leave:
                failed.append(leave)

    results = trace.sequence.side_by_side(partial(build, branch) for branch in branches)
    if failed:
        raise failed[0]
    return tuple(results)


def _choice(
    node_id: str,
    cases: list[tuple[ir.Expression, Callable[[], Any]]],
    otherwise: Callable[[], Any] | None,
) -> Any:
    bodies = [body for _, body in cases] + ([otherwise] if otherwise else [])
    if not all(map(callable, bodies)):
        hint = "write `lambda: …`, so that only the branch that is taken runs; or use `select`"
        raise mistake("a branch must be a function", hint)
    branches = [trace_block(body, current().loop) for body in bodies]
    guarded = zip(cases, branches, strict=False)
    traced_cases = tuple(ir.Case(guard, branch.block) for (guard, _), branch in guarded)
    default = branches[-1].block if otherwise else None
    return merged(ir.Switch(node_id, traced_cases, default, origin=here()), branches)


def merged(node: ir.Node, branches: list[Traced]) -> Any:
    result = current().add(node)
    if all(branch.leaves for branch in branches):
        raise Leave(None)
    values = [branch.value for branch in branches if branch.value is not None]
    if values and isinstance(values[0], tuple):
        items = [
            (ir.Get(result, str(index), origin=here()), v) for index, v in enumerate(values[0])
        ]
        return tuple(stand_in(get, annotation_of(item), label_of(item)) for get, item in items)
    return stand_in(result, annotation_of(values[0]), label_of(values[0])) if values else None
