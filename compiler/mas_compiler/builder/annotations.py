"""Python annotations as IR types."""

import dataclasses
import enum
import inspect
from collections import abc
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints, is_typeddict
from uuid import UUID

import attrs
from attrs import frozen

from mas_compiler import ir
from mas_compiler.ir.codec import alternatives, digest
from mas_compiler.ir.declarations import unique_name
from mas_compiler.ir.types import BUILT_IN

NO_DEFAULT: Any = inspect.Parameter.empty
WRITTEN_AS_TEXT = (date, datetime, time, UUID, Path)

_SCALARS: dict[Any, ir.Type] = {
    str: ir.STRING,
    bool: ir.BOOL,
    int: ir.INT,
    float: ir.FLOAT,
    Decimal: ir.DECIMAL,
    **dict.fromkeys(WRITTEN_AS_TEXT, ir.STRING),
}
_LISTS = (list, tuple, set, frozenset, abc.Sequence, abc.Iterable, abc.Collection)
_ANYTHING = (Any, object, dict, abc.Mapping, NoneType, None, NO_DEFAULT)


class Unmappable(TypeError):
    """An annotation that no type of ours stands for."""


@frozen
class PythonField:
    """A class's field or a function's parameter. A computed default is `NO_DEFAULT` here."""

    name: str
    annotation: Any
    optional: bool
    default: Any = NO_DEFAULT
    description: str | None = None


@frozen
class Parameters:
    """A function's parameters, standing where the annotation of a record would."""

    fields: tuple[PythonField, ...]


def is_pydantic_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and hasattr(annotation, "model_validate")


def symbol_of(member: enum.Enum) -> str:
    return member.value if isinstance(member.value, str) else member.name


def bare(annotation: Any) -> Any:
    """Without `Annotated`, `NewType` or a `type` alias around it."""
    if get_origin(annotation) is Annotated:
        return bare(get_args(annotation)[0])
    if type(annotation).__name__ == "TypeAliasType":
        return bare(annotation.__value__)
    return bare(annotation.__supertype__) if hasattr(annotation, "__supertype__") else annotation


def fields_of(cls: Any) -> list[PythonField] | None:
    """`None` unless it is an attrs class, a dataclass, a Pydantic model or a `TypedDict`."""
    if isinstance(cls, Parameters):
        return list(cls.fields)
    if not isinstance(cls, type):
        return None
    if is_pydantic_model(cls):
        return [
            PythonField(
                name,
                f.annotation,
                not f.is_required(),
                _default(f.default, f.default_factory),
                f.description,
            )
            for name, f in cls.model_fields.items()  # type: ignore[attr-defined]
        ]
    if not (attrs.has(cls) or dataclasses.is_dataclass(cls) or is_typeddict(cls)):
        return None
    try:
        hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    except NameError as error:
        raise Unmappable(f"an annotation of `{cls.__name__}` cannot be read: {error}") from None
    return [
        PythonField(name, hints.get(name, Any), optional, default)
        for name, optional, default in _declared_fields(cls)
    ]


def _declared_fields(cls: Any) -> list[tuple[str, bool, Any]]:
    if attrs.has(cls):
        return [
            (
                f.name,
                f.default is not attrs.NOTHING,
                _default(f.default, getattr(f.default, "factory", None)),
            )
            for f in attrs.fields(cls)
        ]
    if is_typeddict(cls):
        return [(name, name in cls.__optional_keys__, NO_DEFAULT) for name in cls.__annotations__]
    missing = dataclasses.MISSING
    return [
        (
            f.name,
            (f.default, f.default_factory) != (missing, missing),
            _default(f.default, f.default_factory),
        )
        for f in dataclasses.fields(cls)
    ]


def _default(value: Any, factory: Any) -> Any:
    return factory() if factory in (list, dict, tuple) else plain_default(value)


def plain_default(value: Any) -> Any:
    """A default that a workflow can hold as a literal, else `NO_DEFAULT`."""
    is_marker = value is attrs.NOTHING or value is dataclasses.MISSING
    is_plain = isinstance(value, str | int | float | Decimal | enum.Enum | list | tuple | None)
    return value if is_plain and not is_marker else NO_DEFAULT


def docstring(owner: Any) -> str | None:
    text = vars(owner).get("__doc__") if isinstance(owner, type) else owner.__doc__
    # A dataclass with no docstring is given its signature as one.
    is_made_up = isinstance(owner, type) and str(text).startswith(f"{owner.__name__}(")
    return inspect.cleandoc(text) if text and not is_made_up else None


def _literal_name(symbols: tuple[str, ...]) -> str:
    """Made of the symbols, so that the same `Literal` has the same name in every workflow."""
    spelled = "|".join(symbols)
    is_readable = len(symbols) > 1 and len(spelled) <= 60 and all(map(str.isidentifier, symbols))
    return spelled if is_readable else f"Literal-{digest(list(symbols))[:8]}"


class TypeMapper:
    """Collects in `types` the declarations that the mapped annotations need."""

    def __init__(self) -> None:
        self.types: dict[str, ir.Schema | ir.Enum] = {}
        self._names: dict[Any, str] = {}

    def type_of(self, annotation: Any) -> ir.Type:
        annotation = bare(annotation)
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if isinstance(annotation, Parameters):
            return self.schema(list(annotation.fields))
        options = alternatives(annotation)
        if len(options) > 1:
            present = [option for option in options if option is not NoneType]
            inner = self.type_of(present[0]) if len(present) == 1 else ir.JSON
            return inner if inner == ir.JSON else ir.Nullable(inner)
        if getattr(origin, "_name", None) in ("Required", "NotRequired"):
            return self.type_of(args[0])
        if origin in _ANYTHING:
            return ir.JSON
        if origin in _SCALARS:
            return _SCALARS[origin]
        if origin in _LISTS:
            kinds = {arg for arg in args if arg is not Ellipsis}
            return ir.ListOf(self.type_of(kinds.pop() if len(kinds) == 1 else Any))
        if origin is Literal and all(isinstance(arg, str) for arg in args):
            return self._enum(annotation, _literal_name(args), args)
        if isinstance(annotation, type) and issubclass(annotation, enum.Enum):
            return self._enum(annotation, annotation.__name__, tuple(map(symbol_of, annotation)))
        return self._record(annotation)

    def schema(self, fields: list[PythonField], description: str | None = None) -> ir.Schema:
        return ir.Schema(tuple(map(self._field, fields)), description)

    def _field(self, field: PythonField) -> ir.Field:
        notes = get_args(field.annotation) if get_origin(field.annotation) is Annotated else ()
        description = next((note for note in notes if isinstance(note, str)), field.description)
        return ir.Field(field.name, self.type_of(field.annotation), field.optional, description)

    def _enum(self, annotation: Any, name: str, symbols: tuple[str, ...]) -> ir.Type:
        if annotation not in self._names:
            self.types[self._reserve(annotation, name)] = ir.Enum(symbols)
        return ir.Named(self._names[annotation])

    def _record(self, cls: Any) -> ir.Type:
        if cls not in self._names:
            fields = fields_of(cls)
            if fields is None:
                raise Unmappable(f"`{getattr(cls, '__name__', cls)}` cannot be a workflow's type")
            # The name comes first, so that the class may refer to itself.
            name = self._reserve(cls, cls.__name__)
            self.types[name] = self.schema(fields, docstring(cls))
        return ir.Named(self._names[cls])

    def _reserve(self, annotation: Any, name: str) -> str:
        self._names[annotation] = unique = unique_name(name, {*self._names.values(), *BUILT_IN})
        return unique
