"""The limits on one value, whether it comes from outside or an expression builds it.

A part that is used twice counts twice, as it will once it is stored. So sharing cannot hide a
value that is cheap to build and too large to write.
"""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any
from weakref import WeakValueDictionary

from mas_compiler.values import MAX_DECIMAL_DIGITS, MAX_VALUE_DEPTH, Invalid, Value, too_deep

MAX_VALUE_SIZE = 2**24
ITEM_SIZE = 8

_WORTH_REMEMBERING = 512
_FIXED_SIZE = frozenset((int, float, bool, type(None)))


class _Measured:
    """A large value that knows its extent, so that a loop does not measure it at every turn."""

    size: int
    depth: int
    original: object


class _MeasuredList(_Measured, list[Value]):
    pass


class _MeasuredRecord(_Measured, dict[str, Value]):
    pass


# By the id of the original, which its copy keeps alive.
_copies: WeakValueDictionary[int, _Measured] = WeakValueDictionary()


class Tally:
    """Keeps a list whose items come one at a time within the limits."""

    def __init__(self) -> None:
        self._size = 0

    def add(self, item: Value) -> None:
        size, depth = _extent(item)
        self._size += ITEM_SIZE + size
        _enforce(self._size, depth + 1)


def check_size(size: int) -> None:
    if size > MAX_VALUE_SIZE:
        raise _too_large()


def known_size(value: Value) -> int:
    """Of a large text, list or record that an expression has built. It looks inside nothing."""
    if isinstance(value, _Measured):
        return value.size
    return len(value) if isinstance(value, str) else 0


def admitted_size(value: Any) -> int:
    """Of a value from outside, whose depth is for its type's check to judge. Raises `Invalid`."""
    size, _ = _extent(value)
    check_size(size)
    return size


def list_of(*items: Value) -> Value:
    return _measured([_measured(item) for item in items])


def record_of(fields: dict[str, Value]) -> Value:
    return _measured({name: _measured(content) for name, content in fields.items()})


def joined(left: list[Value], right: list[Value]) -> Value:
    (left_size, left_depth), (right_size, right_depth) = _extent(left), _extent(right)
    whole = _MeasuredList(left)
    whole.size, whole.depth = left_size + right_size, max(left_depth, right_depth)
    check_size(whole.size)
    whole.extend(right)
    return whole


def _measured(value: Value) -> Value:
    if type(value) not in (list, dict):
        return value
    if known := _copies.get(id(value)):
        return known
    size, depth = _extent(value)
    _enforce(size, depth)
    if size < _WORTH_REMEMBERING:
        return value
    copy = _MeasuredList(value) if isinstance(value, list) else _MeasuredRecord(value)
    copy.size, copy.depth, copy.original = size, depth, value
    _copies[id(value)] = copy
    return copy


def _extent(value: Any, room: int = MAX_VALUE_SIZE, level: int = 0) -> tuple[int, int]:
    """Its size and its depth. Raises `Invalid` as soon as its parts are known not to fit."""
    size = depth = 0
    parts: Iterable[Any]
    if isinstance(value, _Measured):
        return value.size, value.depth
    if isinstance(value, dict):
        parts = value.values()
        for name in value:
            size += ITEM_SIZE + len(name) if isinstance(name, str) else ITEM_SIZE
    elif isinstance(value, (list, tuple)):
        parts, size = value, ITEM_SIZE * len(value)
    else:
        return _length(value), 0
    if size <= room and level <= MAX_VALUE_DEPTH:
        for part in parts:
            if type(part) is str:
                size += len(part)
            elif type(part) not in _FIXED_SIZE:
                inner_size, inner_depth = _extent(part, room - size, level + 1)
                size, depth = size + inner_size, max(depth, inner_depth)
    if size > room:
        raise _too_large()
    return size, depth + 1


def _length(scalar: object) -> int:
    if isinstance(scalar, Decimal):
        # It is stored without an exponent.
        text = str(scalar)
        return len(text) + (min(abs(scalar.adjusted()), MAX_DECIMAL_DIGITS) if "E" in text else 0)
    return len(scalar) if isinstance(scalar, str) else 0


def _enforce(size: int, depth: int) -> None:
    check_size(size)
    if depth > MAX_VALUE_DEPTH:
        raise too_deep()


def _too_large() -> Invalid:
    return Invalid(
        f"the value is larger than {MAX_VALUE_SIZE:,} characters, "
        f"counting {ITEM_SIZE} for each item or field"
    )
