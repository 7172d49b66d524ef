"""The limits on one value, whether it comes from outside or an expression builds it.

A part that is used twice counts twice, as it will once it is stored. So sharing cannot hide a
value that is cheap to build and too large to write.
"""

from decimal import Decimal
from typing import Any

from mas_compiler.values import MAX_DECIMAL_DIGITS, MAX_VALUE_DEPTH, Invalid, Value, too_deep

MAX_VALUE_SIZE = 2**24
ITEM_SIZE = 8

_FIXED_SIZE = frozenset((int, float, bool, type(None)))


class Measured(list[Value]):
    """A list that knows its extent, so that a loop which adds to it pays only for what it adds."""

    __slots__ = ("depth", "size")
    depth: int
    size: int


class Tally:
    """The extent of a list whose items come one at a time."""

    def __init__(self) -> None:
        self._size = 0

    def add(self, item: Value) -> None:
        self._size += measured([item]).size
        check_size(self._size)


def check_size(size: int) -> None:
    if size > MAX_VALUE_SIZE:
        raise _too_large()


def admitted_size(value: Any) -> int:
    """Of a value from outside, whose depth is for its type's check to judge. Raises `Invalid`."""
    size, _ = _extent(value)
    if size > MAX_VALUE_SIZE:
        raise _too_large()
    return size


def _extent(value: Any, room: int = MAX_VALUE_SIZE, levels: int = 0) -> tuple[int, int]:
    """Its size and its depth. Raises `Invalid` as soon as the size is known to be past `room`."""
    size = depth = 0
    if isinstance(value, dict):
        parts: Any = value.values()
        for name in value:
            size += ITEM_SIZE + len(name) if isinstance(name, str) else ITEM_SIZE
    elif isinstance(value, Measured):
        return value.size, value.depth
    elif isinstance(value, (list, tuple)):
        parts, size = value, ITEM_SIZE * len(value)
    else:
        return _length(value), 0
    if size <= room and levels <= MAX_VALUE_DEPTH:
        for part in parts:
            if type(part) is str:
                size += len(part)
            elif type(part) not in _FIXED_SIZE:
                inner_size, inner_depth = _extent(part, room - size, levels + 1)
                size, depth = size + inner_size, max(depth, inner_depth)
    if size > room:
        raise _too_large()
    return size, depth + 1


def measured(items: list[Value]) -> Measured:
    return items if isinstance(items, Measured) else _knowing(items, *_extent(items))


def joined(left: list[Value], right: list[Value]) -> Measured:
    first, second = measured(left), measured(right)
    whole = _knowing(first, first.size + second.size, max(first.depth, second.depth))
    whole.extend(second)
    return whole


def measured_record(record: dict[str, Value]) -> dict[str, Value]:
    """Its lists keep their extents, for the next record that a loop makes of them."""
    for name, content in record.items():
        if isinstance(content, list):
            record[name] = measured(content)
    _enforce(*_extent(record))
    return record


def _knowing(items: list[Value], size: int, depth: int) -> Measured:
    _enforce(size, depth)
    copy = Measured(items)
    copy.size, copy.depth = size, depth
    return copy


def _enforce(size: int, depth: int) -> None:
    check_size(size)
    if depth > MAX_VALUE_DEPTH:
        raise too_deep()


def _length(scalar: object) -> int:
    if isinstance(scalar, Decimal):
        # It is stored without an exponent.
        text = str(scalar)
        return len(text) + (min(abs(scalar.adjusted()), MAX_DECIMAL_DIGITS) if "E" in text else 0)
    return len(scalar) if isinstance(scalar, str) else 0


def _too_large() -> Invalid:
    return Invalid(
        f"the value is larger than {MAX_VALUE_SIZE:,} characters, "
        f"counting {ITEM_SIZE} for each item or field"
    )
