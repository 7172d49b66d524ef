"""A branch's function runs once, now, however often a run takes it. So it must change nothing."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from logging import Logger
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from attrs import frozen

from mas_compiler.builder.origins import is_users, span_of
from mas_compiler.builder.trace import mistake

# Past this many items only a collection's size is compared, so that a lookup table costs little.
MOST_COMPARED = 200


@frozen(eq=False)
class _Held:
    """What a variable or an object holds. `name` is the variable that leads to it."""

    name: str
    holder: object
    contents: list[object]
    size: int

    def is_as(self, other: "_Held") -> bool:
        ours, theirs = list(map(id, self.contents)), list(map(id, other.contents))
        return self.size == other.size and ours == theirs


@contextmanager
def unchanged_by(function: Callable[..., Any]) -> Iterator[None]:
    """Compares the Python values that the function can reach, before it runs and after."""
    before = _reachable(function)
    yield
    after = _reachable(function)
    for place, held in before.items():
        if place in after and not held.is_as(after[place]):
            message = f"this function changes `{held.name}`, which happens once, not in each run"
            hint = "return the value, and use what `when`, `each` or the loop gives"
            raise mistake(message, hint, span_of(getattr(function, "func", function)))


def _reachable(root: object) -> dict[tuple[int, str], _Held]:
    found: dict[tuple[int, str], _Held] = {}
    pending, seen = [("", root)], set()
    while pending:
        name, value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, FunctionType) and is_users(value.__code__):
            for variable, content in _variables(value):
                found[id(value), variable] = _Held(variable, value, [content], 0)
                pending.append((variable, content))
        elif (contents := _contents(value)) is not None:
            size = len(value) if isinstance(value, dict | list | set | deque) else 0
            found[id(value), ""] = _Held(name, value, contents, size)
            pending += [(name, content) for content in contents]
    return found


def _variables(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has not been assigned yet.
            yield name, cell.cell_contents
    for name in _names_in(function.__code__) & function.__globals__.keys():
        yield name, function.__globals__[name]


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)


def _contents(value: object) -> list[object] | None:
    """`None` for what is not looked into: code, modules, and the builder's own objects."""
    match value:
        case partial():
            return [value.func]
        case MethodType():
            return [value.__func__, value.__self__]
        case dict():
            return [*islice(value, MOST_COMPARED), *islice(value.values(), MOST_COMPARED)]
        case list() | tuple() | set() | deque():
            return list(islice(value, MOST_COMPARED))
        case type() | ModuleType() | FunctionType() | Logger():
            return None
    if type(value).__module__.startswith("mas_"):
        return None
    attributes = getattr(value, "__dict__", None) or getattr(type(value), "__slots__", ())
    return [getattr(value, name, None) for name in attributes] or None
