"""The base of every IR class, and the ways to go through a tree of them."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, TypeVar, cast

import attrs
from attrs import field, frozen

from mas_compiler.diagnostics import Span

MAX_DEPTH = 100

T = TypeVar("T")


@frozen
class Part:
    """A piece of a document. `origin` says where it was written, and is never stored."""

    kind: ClassVar[str | None] = None
    origin: Span | None = field(default=None, eq=False, repr=False, kw_only=True)


def per_class(compute: Callable[[type[Part]], T]) -> Callable[[type[Part]], T]:
    return cast(Callable[[type[Part]], T], cache(compute))


@per_class
def members_of(cls: type[Part]) -> tuple["attrs.Attribute[Any]", ...]:
    return tuple(member for member in attrs.fields(cls) if member.name != "origin")


def pointer_step(key: object) -> str:
    return "/" + str(key).replace("~", "~0").replace("/", "~1")


def children(part: Part) -> Iterator[tuple[str, object, Part]]:
    """Each part directly inside this one: its member, its index or key there, and itself."""
    for member in members_of(type(part)):
        value = getattr(part, member.name)
        if isinstance(value, Part):
            yield member.name, None, value
        elif isinstance(value, tuple | dict):
            entries = enumerate(value) if isinstance(value, tuple) else value.items()
            for key, entry in entries:
                if isinstance(entry, Part):
                    yield member.name, key, entry


def walk(root: Part) -> Iterator[Part]:
    """Every part of the tree, in no promised order."""
    pending = [root]
    while pending:
        part = pending.pop()
        yield part
        pending += [child for _, _, child in children(part)]


def locate(root: Part) -> dict[int, str]:
    """The JSON Pointer of every part, by its `id()`."""
    pointers = {id(root): ""}
    for part in walk(root):
        for member, key, child in children(part):
            entry = "" if key is None else pointer_step(key)
            pointers[id(child)] = f"{pointers[id(part)]}/{member}{entry}"
    return pointers


def too_deep(root: Part) -> Part | None:
    """A part nested past the limit that keeps every recursive pass within Python's stack."""
    level = [root]
    for _ in range(MAX_DEPTH):
        # Inferred types share their parts, and counting each once keeps the levels narrow.
        below = {id(child): child for part in level for _, _, child in children(part)}
        if not below:
            return None
        level = list(below.values())
    return level[0]


def unshared(value: T) -> T:
    """A copy in which no part appears twice, as the validator needs."""
    return rewrite(value, lambda _: None)


def rewrite(value: T, replace: Callable[[Any], Any]) -> T:
    """A copy that shares no part. Where `replace` returns something, that stands in."""

    def copy(item: Any) -> Any:
        if (replacement := replace(item)) is not None:
            return replacement
        if isinstance(item, Part):
            members = {m.name: copy(getattr(item, m.name)) for m in members_of(type(item))}
            return type(item)(**members, origin=item.origin)
        if isinstance(item, tuple):
            return tuple([copy(entry) for entry in item])
        if isinstance(item, Mapping):
            return {key: copy(entry) for key, entry in item.items()}
        return item

    result: T = copy(value)
    return result
