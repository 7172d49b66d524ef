"""Between the engine's plain values and the host's own classes."""

import enum
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from uuid import UUID

from mas_compiler.builder.annotations import is_pydantic_model, symbol_of
from mas_compiler.values import Invalid, Value

if TYPE_CHECKING:
    from cattrs import Converter


def to_python(value: Value, annotation: Any) -> Any:
    """Raises `Invalid` where the class, or one of its validators, refuses the value."""
    try:
        return _converter().structure(value, annotation)
    except Exception as error:
        raise Invalid(f"{type(error).__name__}: {error}") from error


def from_python(value: Any, check: Callable[[Any], Value]) -> Value:
    """Most values are plain already, and pass without the cost of a conversion."""
    try:
        return check(value)
    except Invalid:
        pass
    try:
        plain = _converter().unstructure(value)
    except RecursionError:
        raise Invalid("the value contains itself") from None
    return check(plain)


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

    as_lists: dict[type, Callable[[Any], Any]] = dict.fromkeys((set, frozenset), list)
    converter = Converter(detailed_validation=False, unstruct_collection_overrides=as_lists)
    configure_union_passthrough(str | bool | int | float | None, converter)
    converter.register_structure_hook(Decimal, lambda value, _: Decimal(str(value)))
    converter.register_structure_hook(UUID, lambda value, _: UUID(value))
    converter.register_structure_hook_func(lambda cls: cls is object, lambda value, _: value)
    converter.register_unstructure_hook(UUID, str)
    converter.register_unstructure_hook(PurePath, str)
    for moment in (date, datetime, time):
        converter.register_structure_hook(moment, lambda value, cls: cls.fromisoformat(value))
        converter.register_unstructure_hook(moment, lambda value: value.isoformat())
    converter.register_structure_hook_func(_is_enum, _member)
    converter.register_unstructure_hook_func(_is_enum, symbol_of)
    converter.register_structure_hook_func(
        is_pydantic_model, lambda value, cls: cls.model_validate(value, by_name=True)
    )
    converter.register_unstructure_hook_func(
        is_pydantic_model, lambda model: converter.unstructure(dict(model))
    )
    return converter
