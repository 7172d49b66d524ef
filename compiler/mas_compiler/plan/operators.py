"""What operators and functions do to values. The validator has given both sides one type."""

import decimal
import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import reduce

from mas_compiler.jsontext import json_text
from mas_compiler.sizes import check_size, joined
from mas_compiler.values import LARGEST_INT, MAX_DECIMAL_DIGITS, SMALLEST_INT, Invalid, Value


def _context(digits: int) -> decimal.Context:
    """Our own, so that a host's settings cannot change a replayed result. Results can be stored."""
    return decimal.Context(
        prec=digits,
        rounding=decimal.ROUND_HALF_EVEN,
        Emax=MAX_DECIMAL_DIGITS - 1,
        Emin=digits - MAX_DECIMAL_DIGITS - 1,
        traps=[decimal.Overflow, decimal.InvalidOperation],
    )


# Only a quotient can go on for ever, so only a quotient is cut short.
_DECIMAL = _context(MAX_DECIMAL_DIGITS)
_QUOTIENT = _context(34)

_Binary = Callable[[Value, Value], Value]


def _arithmetic(on_ints: _Binary, on_floats: _Binary, on_decimals: _Binary) -> _Binary:
    def apply(left: Value, right: Value) -> Value:
        if type(left) is int:
            if SMALLEST_INT <= (whole := on_ints(left, right)) <= LARGEST_INT:
                return whole
            raise Invalid("overflow: the result does not fit in a 64-bit Int")
        if type(left) is float:
            if math.isfinite(real := on_floats(left, right)):
                return real
            raise Invalid("overflow: the result does not fit in a Float")
        try:
            # Written out in full, as it will be once it has been stored, and never as -0.
            return Decimal(format(on_decimals(left, right), "zf"))
        except decimal.DecimalException:
            raise Invalid("overflow: the result does not fit in a Decimal") from None

    return apply


def _dividing(apply: _Binary) -> _Binary:
    def checked(left: Value, right: Value) -> Value:
        if not right:
            raise Invalid("division by zero")
        return apply(left, right)

    return checked


def _quotient(left: int, right: int) -> int:
    """Toward zero, as `Decimal`'s remainder assumes."""
    size = abs(left) // abs(right)
    return size if (left < 0) == (right < 0) else -size


def _remainder(left: int, right: int) -> int:
    return left - right * _quotient(left, right)


_add_numbers = _arithmetic(operator.add, operator.add, _DECIMAL.add)
_subtract = _arithmetic(operator.sub, operator.sub, _DECIMAL.subtract)


def _add(left: Value, right: Value) -> Value:
    if isinstance(left, str):
        check_size(len(left) + len(right))
        return left + right
    return joined(left, right) if isinstance(left, list) else _add_numbers(left, right)


def negate(number: Value) -> Value:
    return _subtract(type(number)(0), number)


def same(left: Value, right: Value) -> bool:
    """Python's `==`, except that in `Json` values, true is not 1."""
    return bool(left == right) and _bools_agree(left, right)


def _bools_agree(left: Value, right: Value) -> bool:
    """Of two equal values."""
    if left is right or type(left) is str:
        return True
    if isinstance(left, list):
        return all(map(_bools_agree, left, right))
    if isinstance(left, dict):
        return all(map(_bools_agree, left.values(), map(right.get, left)))
    return isinstance(left, bool) == isinstance(right, bool)


def _is_among(item: Value, items: list[Value]) -> bool:
    return any(_bools_agree(item, other) for other in items if item == other)


def item_at(items: list[Value], index: int) -> Value:
    if not 0 <= index < len(items):
        raise Invalid(f"bad index: there is no item {index} in a list of {len(items)}")
    return items[index]


def as_text(value: Value) -> str:
    if isinstance(value, str):
        return value
    return format(value, "f") if isinstance(value, Decimal) else json_text(value)


def join(parts: list[str], separator: str) -> str:
    check_size(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
    return separator.join(parts)


def concatenate(*parts: Value) -> str:
    texts, size = [], 0
    for part in parts:
        texts.append(as_text(part))
        size += len(texts[-1])
        check_size(size)
    return "".join(texts)


def total(numbers: list[Value], zero: Value) -> Value:
    return reduce(_add_numbers, numbers, zero)


def _extreme(pick: Callable[[list[Value]], Value]) -> Callable[..., Value]:
    def apply(*args: Value) -> Value:
        if candidates := args[0] if len(args) == 1 else list(args):
            return pick(candidates)
        raise Invalid(f"`{pick.__name__}` of an empty list")

    return apply


BINARY: dict[str, _Binary] = {
    "==": same,
    "!=": lambda left, right: not same(left, right),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": _is_among,
    "+": _add,
    "-": _subtract,
    "*": _arithmetic(operator.mul, operator.mul, _DECIMAL.multiply),
    "/": _dividing(_arithmetic(_quotient, operator.truediv, _QUOTIENT.divide)),
    "%": _dividing(_arithmetic(_remainder, math.fmod, _DECIMAL.remainder)),
}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "len": len,
    "min": _extreme(min),
    "max": _extreme(max),
    "join": join,
}
