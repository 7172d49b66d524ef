"""The base of every IR class, and the ways to go through a tree of them."""

from collections.abc import Callable, Container, Iterator, Mapping
from functools import cache
from operator import attrgetter
from types import NoneType
from typing import Any, ClassVar, Literal, TypeVar, cast, get_origin

import attrs
from attrs import field, frozen

from mas_compiler.diagnostics import Span

MAX_DEPTH = 100

T = TypeVar("T")
P = TypeVar("P", bound="Part")

_SCALARS = frozenset((str, int, bool, NoneType))
_EMPTY = ()
_SCALAR_ANNOTATIONS = (str, int, bool, str | None, int | None, str | bool | None, tuple[str, ...])


@frozen
class Part:
    """A piece of a document. `origin` says where it was written, and is never stored."""

    kind: ClassVar[str | None] = None
    origin: Span | None = field(default=None, eq=False, repr=False, kw_only=True)

    def __init_subclass__(cls) -> None:
        # attrs compiles these for each class that has none of its own, which slows every import.
        for method in ("__eq__", "__hash__", "__repr__"):
            if method not in vars(cls):
                setattr(cls, method, getattr(Part, method))

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        content = _content_getter(type(self))
        return content(self) == content(other)

    def __hash__(self) -> int:
        return hash(_content_getter(type(self))(self))

    def __repr__(self) -> str:
        members = (f"{m.name}={getattr(self, m.name)!r}" for m in members_of(type(self)))
        return f"{type(self).__name__}({', '.join(members)})"


def per_class(compute: Callable[[type[Part]], T]) -> Callable[[type[Part]], T]:
    return cast(Callable[[type[Part]], T], cache(compute))


@per_class
def members_of(cls: type[Part]) -> tuple["attrs.Attribute[Any]", ...]:
    return tuple(member for member in attrs.fields(cls) if member.name != "origin")


@per_class
def _content_getter(cls: type[Part]) -> Callable[[object], object]:
    return attrgetter("kind", *(member.name for member in members_of(cls)))


@per_class
def _nesting_members(cls: type[Part]) -> tuple[str, ...]:
    not_scalar = (m for m in members_of(cls) if m.type not in _SCALAR_ANNOTATIONS)
    return tuple(m.name for m in not_scalar if get_origin(m.type) is not Literal)


@per_class
def _setters(cls: type[Part]) -> tuple[tuple[str, Callable[[Part, object], None]], ...]:
    """Parts have no validators, so a copy can fill its slots directly, which is quicker."""
    return tuple((m.name, getattr(cls, m.name).__set__) for m in members_of(cls))


_set_origin = vars(Part)["origin"].__set__


def altered(part: P, **changes: Any) -> P:
    """`attrs.evolve`, for the passes that copy every node."""
    copy = object.__new__(type(part))
    _set_origin(copy, changes.get("origin", part.origin))
    for name, set_member in _setters(type(part)):
        set_member(copy, changes[name] if name in changes else getattr(part, name))
    return copy


def pointer_step(key: object) -> str:
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def children(*parts: Part) -> list[Part]:
    """The parts directly inside these."""
    found: list[Part] = []
    for part in parts:
        for name in _nesting_members(type(part)):
            value = getattr(part, name)
            if not value:
                continue
            if isinstance(value, Part):
                found.append(value)
            elif isinstance(value, (tuple, dict)):
                for entry in value if isinstance(value, tuple) else value.values():
                    if isinstance(entry, Part):
                        found.append(entry)
    return found


def walk(root: Part) -> Iterator[Part]:
    """Every part of the tree, in no promised order."""
    pending = [root]
    while pending:
        part = pending.pop()
        yield part
        pending += children(part)


def locate(root: Part) -> dict[int, str]:
    """The JSON Pointer of every part, by its `id()`."""
    pointers = {id(root): ""}
    for part in walk(root):
        for name in _nesting_members(type(part)):
            for steps, child in _entries(getattr(part, name)):
                if isinstance(child, Part):
                    pointers[id(child)] = f"{pointers[id(part)]}/{name}{steps}"
    return pointers


def _entries(value: object) -> list[tuple[str, object]]:
    if not isinstance(value, tuple | dict):
        return [("", value)]
    entries = enumerate(value) if isinstance(value, tuple) else value.items()
    return [(pointer_step(key), entry) for key, entry in entries]


def too_deep(root: Part, *, shared: bool = False) -> Part | None:
    """A part nested past the limit that keeps every recursive pass within Python's stack.

    Where parts are `shared`, as in an inferred type, each is counted once to keep levels narrow.
    """
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := children(*level)):
            return None
        if shared:
            level = list({id(part): part for part in level}.values())
    return level[0]


def unshared(value: T) -> T:
    """A copy in which no part appears twice, as the validator needs."""
    copy: T = rewrite(value, (), lambda _: None)
    return copy


def rewrite(value: Any, kinds: Container[type], replace: Callable[[Any], Any]) -> Any:
    """A copy that shares no part. What `replace` returns for a value of these `kinds` stands in."""
    if type(value) in kinds and (replacement := replace(value)) is not None:
        return replacement
    if isinstance(value, Part):
        copy = object.__new__(type(value))
        _set_origin(copy, value.origin)
        for name, set_member in _setters(type(value)):
            member = getattr(value, name)
            if type(member) not in _SCALARS and member is not _EMPTY:
                member = rewrite(member, kinds, replace)
            set_member(copy, member)
        return copy
    if isinstance(value, tuple):
        return tuple([rewrite(entry, kinds, replace) for entry in value])
    if isinstance(value, Mapping):
        return {key: rewrite(entry, kinds, replace) for key, entry in value.items()}
    return value
