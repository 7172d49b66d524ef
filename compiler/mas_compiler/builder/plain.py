"""Python objects as the dicts, lists and scalars that the value checker takes."""

import dataclasses
import enum
from collections.abc import Mapping, Set
from datetime import date, time
from pathlib import PurePath
from typing import Any
from uuid import UUID

import attrs


def is_pydantic_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and hasattr(annotation, "model_validate")


def symbol_of(member: enum.Enum) -> str:
    return member.value if isinstance(member.value, str) else member.name


def plain(value: Any) -> Any:
    """By what the value is: annotations may be wrong, or name classes that are out of reach."""
    match value:
        case enum.Enum():
            return symbol_of(value)
        case date() | time():
            return value.isoformat()
        case UUID() | PurePath():
            return str(value)
        case Mapping():
            return {_plain_key(key): plain(content) for key, content in value.items()}
        case list() | tuple() | Set():
            return [plain(item) for item in value]
    names = _field_names(value)
    return value if names is None else {name: plain(getattr(value, name)) for name in names}


def _plain_key(key: Any) -> Any:
    text = plain(key)
    return text if isinstance(text, str) else key


def _field_names(value: Any) -> list[str] | None:
    cls: Any = type(value)
    if is_pydantic_model(cls):
        return [*cls.model_fields, *(value.model_extra or ()), *cls.model_computed_fields]
    if attrs.has(cls):
        return list(attrs.fields_dict(cls))
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return None
