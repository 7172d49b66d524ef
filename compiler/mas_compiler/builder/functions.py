"""What Python spells with keywords or built-ins that a symbolic value cannot take part in."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, ParamSpec, TypeVar

from mas_compiler import ir
from mas_compiler.builder.annotations import fields_of
from mas_compiler.builder.symbolic import annotation_of, binary, item_of, lift, record_of, stand_in
from mas_compiler.builder.trace import here

P = ParamSpec("P")
T = TypeVar("T")
Number = TypeVar("Number", int, float, Decimal)
Ordered = TypeVar("Ordered", int, float, Decimal, str)


def length(value: Sequence[Any]) -> int:
    return _apply("len", int, value)


def total(numbers: Sequence[Number]) -> Number:
    return _apply("sum", item_of(numbers), numbers)


def smallest(first: Sequence[Ordered] | Ordered, /, *others: Ordered) -> Ordered:
    """Of one list, or of several values."""
    return _apply("min", annotation_of(first) if others else item_of(first), first, *others)


def largest(first: Sequence[Ordered] | Ordered, /, *others: Ordered) -> Ordered:
    """Of one list, or of several values."""
    return _apply("max", annotation_of(first) if others else item_of(first), first, *others)


def join(parts: Sequence[str], separator: str) -> str:
    return _apply("join", str, parts, separator)


def contains(items: Sequence[T], item: T) -> bool:
    return binary("in", item, items)


def quotient(dividend: int, divisor: int) -> int:
    """Rounded toward zero, as `.mail`'s `/` is. Python's `//` rounds down."""
    return binary("/", dividend, divisor)


def remainder(dividend: Number, divisor: Number) -> Number:
    """What `quotient` leaves, as `.mail`'s `%` is."""
    return binary("%", dividend, divisor)


def not_(condition: bool) -> bool:
    return stand_in(ir.Unary("not", lift(condition), origin=here()), bool)


def or_else(value: T | None, fallback: T) -> T:
    """`value`, unless it is absent or `None`."""
    return binary("??", value, fallback)


def select(condition: bool, then: T, otherwise: T) -> T:
    """One of two values. To call something in only one case, use `when`."""
    expression = ir.Conditional(lift(condition), lift(then), lift(otherwise), origin=here())
    return stand_in(expression, annotation_of(then))


def run_id() -> str:
    return stand_in(ir.RunId(origin=here()), str)


def record(cls: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Builds a record without calling its class, as one that validates its fields needs."""
    names = [field.name for field in fields_of(cls) or ()]
    return stand_in(record_of(cls, dict(zip(names, args, strict=False)) | kwargs), cls)


def _apply(function: str, annotation: Any, *args: Any) -> Any:
    return stand_in(ir.Apply(function, tuple(map(lift, args)), origin=here()), annotation)
