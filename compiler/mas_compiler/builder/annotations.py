"""Python annotations as IR types."""

import dataclasses
import enum
import inspect
from collections import abc
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from types import NoneType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)
from uuid import UUID

import attrs
from attrs import frozen

from mas_compiler import ir
from mas_compiler.builder.plain import is_pydantic_model, plain, symbol_of
from mas_compiler.ir.codec import alternatives, digest
from mas_compiler.ir.declarations import unique_name
from mas_compiler.ir.types import BUILT_IN, takes_null
from mas_compiler.jsontext import json_text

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
    """A class's field or a function's parameter. `factory` makes its default, if that is made."""

    name: str
    annotation: Any
    optional: bool
    default: Any = NO_DEFAULT
    factory: Any = None
    description: str | None = None


@frozen
class Parameters:
    """A function's parameters, standing where the annotation of a record would."""

    fields: tuple[PythonField, ...]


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
        declared = cls.model_fields.items()  # type: ignore[attr-defined]
        return [
            PythonField(
                name, f.annotation, not f.is_required(), f.default, f.default_factory, f.description
            )
            for name, f in declared
        ]
    if not (attrs.has(cls) or dataclasses.is_dataclass(cls) or is_typeddict(cls)):
        return None
    try:
        hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    except NameError as error:
        raise Unmappable(f"an annotation of `{cls.__name__}` cannot be read: {error}") from None
    if is_typeddict(cls):
        return [PythonField(name, hint, _may_lack(cls, name, hint)) for name, hint in hints.items()]
    return [_attribute(field, hints.get(field.name, Any)) for field in _attributes(cls)]


def _may_lack(typed_dict: Any, name: str, hint: Any) -> bool:
    """`__optional_keys__` does not see a marker in a postponed annotation."""
    if get_origin(hint) in (Required, NotRequired):
        return get_origin(hint) is NotRequired
    return name in typed_dict.__optional_keys__


def _attributes(cls: Any) -> Any:
    return attrs.fields(cls) if attrs.has(cls) else dataclasses.fields(cls)


def _attribute(field: Any, hint: Any) -> PythonField:
    default = field.default
    factory = getattr(default, "factory", getattr(field, "default_factory", None))
    if callable(factory):
        return PythonField(field.name, hint, True, factory=factory)
    if default is attrs.NOTHING or default is dataclasses.MISSING:
        return PythonField(field.name, hint, False)
    return PythonField(field.name, hint, True, default)


def _default_json(field: PythonField, type_: ir.Type) -> str | None:
    """`None` where a workflow cannot hold the default: it is no JSON, or differs each time."""
    default = field.default
    try:
        if fields_of(field.factory) is not None:
            return "{}"  # The class's own defaults fill it in.
        if field.factory:
            is_collection = isinstance(type_, ir.ListOf) or type_ == ir.JSON
            if not is_collection or (default := field.factory()) != field.factory():
                return None
        if not field.optional or (default is None and not takes_null(type_)):
            return None
        return json_text(plain(sorted(default) if isinstance(default, abc.Set) else default))
    except TypeError:
        return None


def checks_itself(annotation: Any) -> bool:
    """Whether a class in it has validators or constraints, which no type of ours can hold."""
    return any(map(_has_checks, _annotations_in(annotation)))


def is_stricter_than_its_type(annotation: Any) -> bool:
    """A `date` is one such, as its type is `String`."""
    return any(_has_checks(a) or a in WRITTEN_AS_TEXT for a in _annotations_in(annotation))


def _annotations_in(root: Any) -> list[Any]:
    found = [bare(root)]
    for annotation in found:
        fields = fields_of(annotation) or ()
        inner = map(bare, [*get_args(annotation), *(field.annotation for field in fields)])
        found += [new for new in inner if new not in found]
    return found


def _has_checks(cls: Any) -> bool:
    if is_pydantic_model(cls):
        decorators = cls.__pydantic_decorators__
        has_constraints = any(field.metadata for field in cls.model_fields.values())
        return bool(has_constraints or decorators.field_validators or decorators.model_validators)
    if isinstance(cls, type) and attrs.has(cls):
        has_validators = any(field.validator or field.converter for field in attrs.fields(cls))
        return has_validators or hasattr(cls, "__attrs_post_init__")
    return isinstance(cls, type) and hasattr(cls, "__post_init__")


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
            if len(present) > 1 and any(fields_of(bare(option)) for option in present):
                raise Unmappable("a union of classes cannot be a type; use one class with an enum")
            inner = self.type_of(present[0]) if len(present) == 1 else ir.JSON
            return inner if inner == ir.JSON else ir.Nullable(inner)
        if origin in (Required, NotRequired):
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
        type_ = self.type_of(field.annotation)
        return ir.Field(field.name, type_, field.optional, description, _default_json(field, type_))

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
