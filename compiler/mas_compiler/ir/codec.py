"""Parts as JSON, and back. The classes' annotations are the only statement of the format."""

import re
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs
import orjson

from mas_compiler.diagnostics import MOST_ERRORS, CompileError, Diagnostic, listing, suggest
from mas_compiler.ir.limits import LARGEST_COUNT
from mas_compiler.ir.part import MAX_DEPTH, Part, members_of, per_class, pointer_step
from mas_compiler.ir.types import Named
from mas_compiler.text import is_unicode

P = TypeVar("P", bound=Part)

_SCALARS: dict[object, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    NoneType: "null",
}

# In UTF-8 JSON: a key's last character beyond U+FFFF, and the rest of that key.
_ASTRAL_KEY = rb'[\xf0-\xf4](?:[^"\\\xf0-\xf4]++|\\.)*+":'


def to_json(value: object) -> Any:
    """Members at their default are left out, so that a new member changes no old version."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Named):
        return value.name
    if isinstance(value, Part):
        members: dict[str, Any] = {"kind": value.kind} if value.kind else {}
        for member in members_of(type(value)):
            content = getattr(value, member.name)
            if member.default is attrs.NOTHING or not _is_default(content, member.default):
                members[member.name] = to_json(content)
        return members
    if isinstance(value, (tuple, list)):
        return [to_json(entry) for entry in value]
    if isinstance(value, Mapping):
        return {key: to_json(entry) for key, entry in value.items()}
    return value


def digest(data: Any) -> str:
    """SHA-256 over the RFC 8785 form of JSON without floats, which is what parts are written as."""
    import hashlib

    canonical = orjson.dumps(data, option=orjson.OPT_SORT_KEYS)
    # The RFC sorts keys as UTF-16, which differs from orjson's order only beyond U+FFFF.
    if not canonical.isascii() and re.search(_ASTRAL_KEY, canonical):
        import rfc8785

        canonical = rfc8785.dumps(data)
    return hashlib.sha256(canonical).hexdigest()


def from_json(cls: type[P], data: object) -> P:
    """Raises `CompileError` with a TMAS1001 for each place where the shape is wrong."""
    reader = _Reader()
    part: P = reader.read(_Shape(cls), data, "", 0)
    if reader.problems:
        raise CompileError(reader.problems)
    return part


@per_class
def annotations_of(cls: type[Part]) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {member.name: hints[member.name] for member in members_of(cls)}


def alternatives(annotation: Any) -> tuple[Any, ...]:
    is_union = get_origin(annotation) in (Union, UnionType)
    return get_args(annotation) if is_union else (annotation,)


def _is_default(content: object, default: object) -> bool:
    if content is default:
        return True
    return not content if isinstance(content, (tuple, list, dict)) else content == default


def _is_part(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Part)


def _describe(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return f"one of {listing(get_args(annotation))}"
    if get_origin(annotation) is tuple:
        return "an array"
    return "a type's name" if annotation is Named else _SCALARS.get(annotation, "an object")


class _Shape:
    """The JSON that an annotation allows. `items` is an array's, and `values` a mapping's."""

    def __init__(self, annotation: Any) -> None:
        self.options = alternatives(annotation)
        self.scalars = {option for option in self.options if option in _SCALARS}
        self.takes_name = Named in self.options
        self.classes = {cls.kind: cls for cls in self.options if _is_part(cls) and cls is not Named}
        self.literals: tuple[object, ...] = ()
        self.items: _Shape | None = None
        self.values: _Shape | None = None
        for option in self.options:
            origin, args = get_origin(option), get_args(option)
            if origin is Literal:
                self.literals += args
            elif origin is tuple:
                self.items = _Shape(args[0])
            elif origin is Mapping:
                self.values = _Shape(args[1])


_TEXT = _Shape(str)


@per_class
def _member_shapes(cls: type[Part]) -> dict[str, _Shape]:
    return {name: _Shape(annotation) for name, annotation in annotations_of(cls).items()}


@per_class
def _required_members(cls: type[Part]) -> tuple[str, ...]:
    return tuple(member.name for member in members_of(cls) if member.default is attrs.NOTHING)


class _Reader:
    def __init__(self) -> None:
        self.problems: list[Diagnostic] = []

    def read(self, shape: _Shape, data: object, at: str, depth: int) -> Any:
        if isinstance(data, dict):
            if shape.classes:
                return self._part(shape.classes, data, at, depth + 1)
            if shape.values:
                return self._mapping(shape.values, data, at, depth)
        elif isinstance(data, list):
            if item := shape.items:
                return tuple([self.read(item, x, f"{at}/{i}", depth) for i, x in enumerate(data)])
        elif isinstance(data, str) and not is_unicode(data):
            return self._refuse(at, "this text holds half of a surrogate pair", "remove it")
        elif type(data) is int and abs(data) > LARGEST_COUNT:
            return self._refuse(at, "this number is too large", "stay below 2^53")
        elif type(data) in shape.scalars or data in shape.literals:
            return data
        elif shape.takes_name and isinstance(data, str):
            return Named(data)
        expected = " or ".join(dict.fromkeys(map(_describe, shape.options)))
        return self._refuse(at, f"expected {expected}", "correct the value")

    def _mapping(self, shape: _Shape, data: dict[Any, Any], at: str, depth: int) -> Any:
        for key in data:
            self.read(_TEXT, key, at, depth)
        return {
            key: self.read(shape, entry, at + pointer_step(key), depth)
            for key, entry in data.items()
        }

    def _part(
        self, classes: dict[str | None, type[Part]], data: dict[Any, Any], at: str, depth: int
    ) -> Any:
        if depth > MAX_DEPTH:
            return self._refuse(at, f"nested more than {MAX_DEPTH} deep", "use `let` nodes")
        kind = data.get("kind")
        cls = classes[kind] if isinstance(kind, str) and kind in classes else classes.get(None)
        if cls is None:
            where = f"{at}/kind" if "kind" in data else at
            kinds = listing(map(str, classes))
            return self._refuse(where, "missing or unknown `kind`", f"use one of {kinds}")
        shapes = _member_shapes(cls)
        problems_before = len(self.problems)
        members = {}
        for name, content in data.items():
            if name in shapes:
                members[name] = self.read(shapes[name], content, f"{at}/{name}", depth)
            elif name != "kind" or not cls.kind:
                hint = suggest(str(name), shapes, f"the members are {listing(shapes)}")
                self._refuse(at + pointer_step(name), f"unknown member `{name}`", hint)
        for name in _required_members(cls):
            if name not in data:
                self._refuse(at, f"missing member `{name}`", "add it")
        return cls(**members) if len(self.problems) == problems_before else None

    def _refuse(self, at: str, message: str, hint: str) -> None:
        self.problems.append(Diagnostic("TMAS1001", message, hint, pointer=at))
        if len(self.problems) >= MOST_ERRORS:
            raise CompileError(self.problems)
