"""Between the engine's plain values and the host's own classes."""

import enum
from collections.abc import Callable
from copy import deepcopy
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from mas_compiler.builder.annotations import Parameters
from mas_compiler.builder.plain import is_pydantic_model, plain, symbol_of
from mas_compiler.jsontext import json_text
from mas_compiler.sizes import MAX_VALUE_SIZE, admitted_size
from mas_compiler.text import shorten
from mas_compiler.values import Invalid, Value

if TYPE_CHECKING:
    from cattrs import Converter

# A check can make a value larger: "1e999" becomes a thousand digits.
_SAFELY_SMALL = MAX_VALUE_SIZE // 256

# What each scalar may be made from. Left to itself, cattrs makes "None" of null, and 2 of 2.7.
_MADE_FROM: dict[type, tuple[type, ...]] = {
    str: (str, Decimal),
    bool: (bool,),
    int: (int, str),
    float: (float, int, Decimal),
}


def to_python(value: Value, annotation: Any) -> Any:
    """Raises `Invalid` where the class, or one of its validators, refuses the value."""
    try:
        return _converter().structure(value, annotation)
    except Exception as error:
        raise Invalid(f"{type(error).__name__}: {error}") from error


def check_by_class(value: Value, annotation: Any) -> None:
    """Raises `Invalid` if the host's own validators refuse the value. They get a copy."""
    if isinstance(annotation, Parameters):
        for field in (field for field in annotation.fields if field.name in value):
            check_by_class(value[field.name], field.annotation)
    elif annotation is not Any:
        to_python(deepcopy(value), annotation)


def from_python(value: Any, check: Callable[[Any], Value]) -> Value:
    """Most values are plain already, and pass without the cost of a conversion."""
    size = admitted_size(value)
    try:
        checked = check(value)
    except Invalid:
        converted = _made_plain(value)
        size = admitted_size(converted)
        checked = check(converted)
    if size > _SAFELY_SMALL:
        admitted_size(checked)
    return checked


def from_python_unmeasured(value: Any, check: Callable[[Any], Value]) -> Value:
    """For a type that has no large values."""
    try:
        return check(value)
    except Invalid:
        return check(_made_plain(value))


def _made_plain(value: Any) -> Any:
    try:
        return plain(value)
    except RecursionError:
        raise Invalid("the value contains itself, or is nested too deeply") from None


def _scalar(sources: tuple[type, ...], value: Value, cls: type) -> Any:
    if _is_enum(cls):
        return _member(value, cls)
    if type(value) not in sources:
        raise TypeError(f"`{cls.__name__}` cannot hold {shorten(json_text(value), 60)}")
    return cls(format(value, "f") if isinstance(value, Decimal) else value)


def _is_enum(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, enum.Enum)


def _member(symbol: str, cls: type[enum.Enum]) -> enum.Enum:
    for member in cls:
        if symbol in (symbol_of(member), member.name):
            return member
    raise ValueError(f"`{cls.__name__}` has no member {symbol!r}")


@cache
def _converter() -> "Converter":
    from cattrs import Converter
    from cattrs.strategies import configure_union_passthrough

    converter = Converter(detailed_validation=False)
    for scalar, sources in _MADE_FROM.items():
        converter.register_structure_hook(scalar, partial(_scalar, sources))
    configure_union_passthrough(str | bool | int | float | None, converter)
    converter.register_structure_hook(Decimal, lambda value, _: Decimal(str(value)))
    converter.register_structure_hook(UUID, lambda value, _: UUID(value))
    converter.register_structure_hook_func(lambda cls: cls is object, lambda value, _: value)
    for moment in (date, datetime, time):
        converter.register_structure_hook(moment, lambda value, cls: cls.fromisoformat(value))
    converter.register_structure_hook_func(_is_enum, _member)
    converter.register_structure_hook_func(
        is_pydantic_model, lambda value, cls: cls.model_validate(value, by_name=True)
    )
    return converter
