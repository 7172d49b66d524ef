"""Parts as JSON, and back. The classes' annotations are the only statement of the format."""

import hashlib
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs

from mas_compiler.diagnostics import CompileError, Diagnostic, listing, suggest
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


def to_json(value: object) -> Any:
    """Members at their default are left out, so that a new member changes no old version."""
    if isinstance(value, Named):
        return value.name
    if isinstance(value, Part):
        members: dict[str, Any] = {"kind": value.kind} if value.kind else {}
        for member in members_of(type(value)):
            content = getattr(value, member.name)
            if not _is_default(member, content):
                members[member.name] = to_json(content)
        return members
    if isinstance(value, tuple | list):
        return [to_json(entry) for entry in value]
    if isinstance(value, Mapping):
        return {key: to_json(entry) for key, entry in value.items()}
    return value


def digest(data: Any) -> str:
    """SHA-256 over the data's RFC 8785 form."""
    import rfc8785

    return hashlib.sha256(rfc8785.dumps(data)).hexdigest()


def from_json(cls: type[P], data: object) -> P:
    """Raises `CompileError` with a TMAS1001 for each place where the shape is wrong."""
    reader = _Reader()
    part: P = reader.read(cls, data, "", 0)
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


def _is_default(member: "attrs.Attribute[Any]", content: object) -> bool:
    if isinstance(content, tuple | list | dict):
        return not content and member.default is not attrs.NOTHING
    return bool(content == member.default)


def _is_part(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Part)


def _describe(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return f"one of {listing(get_args(annotation))}"
    if get_origin(annotation) is tuple:
        return "an array"
    return "a type's name" if annotation is Named else _SCALARS.get(annotation, "an object")


class _Reader:
    def __init__(self) -> None:
        self.problems: list[Diagnostic] = []

    def read(self, annotation: Any, data: object, at: str, depth: int) -> Any:
        options = alternatives(annotation)
        if isinstance(data, str) and not is_unicode(data):
            return self._refuse(at, "this text holds half of a surrogate pair", "remove it")
        if type(data) is int and abs(data) > LARGEST_COUNT:
            return self._refuse(at, "this number is too large", "stay below 2^53")
        for option in options:
            origin, args = get_origin(option), get_args(option)
            if option is type(data) or (origin is Literal and data in args):
                return data
            if option is Named and isinstance(data, str):
                return Named(data)
            if origin is tuple and isinstance(data, list):
                return tuple(self._entries(args[0], dict(enumerate(data)), at, depth).values())
            if origin is Mapping and isinstance(data, dict):
                for key in data:
                    self.read(str, key, at, depth)
                return self._entries(args[1], data, at, depth)
        classes = [option for option in options if _is_part(option) and option is not Named]
        if classes and isinstance(data, dict):
            return self._part(classes, data, at, depth + 1)
        expected = " or ".join(dict.fromkeys(map(_describe, options)))
        return self._refuse(at, f"expected {expected}", "correct the value")

    def _entries(self, annotation: Any, data: dict[Any, Any], at: str, depth: int) -> Any:
        return {
            key: self.read(annotation, entry, at + pointer_step(key), depth)
            for key, entry in data.items()
        }

    def _part(self, classes: list[type[Part]], data: dict[Any, Any], at: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            return self._refuse(at, f"nested more than {MAX_DEPTH} deep", "use `let` nodes")
        cls = next((cls for cls in classes if cls.kind in (None, data.get("kind"))), None)
        if cls is None:
            where = f"{at}/kind" if "kind" in data else at
            kinds = listing(str(cls.kind) for cls in classes)
            return self._refuse(where, "missing or unknown `kind`", f"use one of {kinds}")
        annotations = annotations_of(cls)
        problems_before = len(self.problems)
        members = {}
        for name, content in data.items():
            if name in annotations:
                members[name] = self.read(annotations[name], content, f"{at}/{name}", depth)
            elif name != "kind" or not cls.kind:
                hint = suggest(str(name), annotations, f"the members are {listing(annotations)}")
                self._refuse(at + pointer_step(name), f"unknown member `{name}`", hint)
        for member in members_of(cls):
            if member.default is attrs.NOTHING and member.name not in data:
                self._refuse(at, f"missing member `{member.name}`", "add it")
        return cls(**members) if len(self.problems) == problems_before else None

    def _refuse(self, at: str, message: str, hint: str) -> None:
        self.problems.append(Diagnostic("TMAS1001", message, hint, pointer=at))
